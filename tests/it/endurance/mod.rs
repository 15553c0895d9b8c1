//! Staying up, and losing nothing, when input, neighbours, disks, clocks and servers misbehave.

mod clock;
mod database_server;
mod embedder;
mod expansive_input;
mod store_file;

use serde_json::Value;

use crate::support::Site;

/// Its exit code, and the check of this name.
fn diagnosis(site: &Site, name: &str) -> (i32, Value) {
    let run = site.run(&["--json", "doctor"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    (
        run.code,
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone(),
    )
}
