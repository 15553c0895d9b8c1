//! A SQLite file that is moved, removed or damaged, and a database that takes no more.

use std::fs;
use std::io::{Seek, SeekFrom, Write};

use serde_json::json;

use super::diagnosis;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

const STORE: &str = "data/ai-memory/memory.db";

#[test]
fn no_write_is_acknowledged_into_a_file_that_is_gone() {
    let mishaps: [fn(&Site) -> std::io::Result<()>; 4] = [
        |site| fs::rename(site.path(STORE), site.path("moved.db")),
        |site| fs::remove_dir_all(site.path("data")),
        |site| fs::remove_file(site.path(&format!("{STORE}-wal"))),
        |site| {
            fs::copy(site.path(STORE), site.path("copy.db"))
                .and(fs::rename(site.path("copy.db"), site.path(STORE)))
        },
    ];
    for mishap in mishaps {
        let site = Site::on_sqlite();
        let (daemon, mut agent) = (site.serve_unsigned(), StdioMcp::start(&site, &[]));
        let write = |title: &str| json!({ "title": title, "content": "x" });
        daemon.store("Before", "x");
        agent.call("store", write("Also before"));
        mishap(&site).unwrap();

        let refusal = daemon.post("/memories", write("After")).refused(503, "UNAVAILABLE");
        assert!(text(&refusal["error"]).contains("moved, removed or replaced"), "{refusal}");
        assert!(agent.try_call("store", write("After")).unwrap_err().contains("moved, removed or replaced"));
        daemon.get("/health").expect(503);
        eventually("it is not ready", || daemon.fetch("/readyz").status == 503);
    }
}

#[test]
fn a_file_that_is_put_back_is_used_again() {
    let site = Site::on_sqlite();
    let daemon = site.serve_unsigned();
    daemon.store("Before", "x");
    fs::rename(site.path(STORE), site.path("moved.db")).unwrap();
    eventually("it is not ready", || daemon.fetch("/readyz").status == 503);
    site.run(&["doctor"]).fails(1, "may hold its newest writes");
    fs::rename(site.path("moved.db"), site.path(STORE)).unwrap();
    eventually("it is ready", || daemon.fetch("/readyz").status == 200);
    daemon.store("After", "x");
    drop(daemon);
    assert_eq!(sorted(titles(&site.json(&["list", "--all-projects"]))), ["After", "Before"]);
}

#[test]
fn doctor_finds_damage_and_restore_keeps_the_damaged_files() {
    let site = Site::on_sqlite();
    let backups = site.path("backups").display().to_string();
    site.run(&["store", "Backed up"]).ok();
    site.run(&["backup", "--to", &backups]).ok();
    let page: u64 =
        site.sql("SELECT CAST(rootpage AS TEXT) FROM sqlite_schema WHERE name = 'links'")[0].parse().unwrap();
    let size: usize = site.sql("SELECT CAST(page_size AS TEXT) FROM pragma_page_size")[0].parse().unwrap();
    site.serve_unsigned().store("Only in the log", "marmot");
    let mut file = fs::File::options().write(true).open(site.path(STORE)).unwrap();
    file.seek(SeekFrom::Start((page - 1) * size as u64)).and(file.write_all(&vec![0; size])).unwrap();

    let copy = site.empty_like();
    for name in [STORE.to_owned(), format!("{STORE}-wal")] {
        copy.write(&name, fs::read(site.path(&name)).unwrap());
    }
    let (code, check) = diagnosis(&copy, "integrity");
    assert_eq!((code, &check["status"]), (1, &json!("fail")));

    let aside = text(&site.json(&["restore", "--from", &backups])["set_aside"]);
    assert_eq!(titles(&site.json(&["list"])), ["Backed up"]);
    assert!(site.places_holding("marmot").contains(&format!("{aside}/memory.db-wal")));
    assert_eq!(diagnosis(&site, "integrity").0, 0);
}

/// A limit on the size of files fails a write as a full disk does.
#[test]
fn a_full_disk_fails_doctor_and_readiness() {
    let site = Site::on_sqlite();
    site.run(&["store", "Before"]).ok();
    let full = site.limited("trap '' XFSZ; ulimit -f 2048");
    let daemon = full.serve_unsigned();
    let is_refused = |number: &i32| {
        let write = json!({ "title": number.to_string(), "content": format!("{number} ").repeat(5000) });
        daemon.post("/memories", write).status != 201
    };
    let stored = (0..200).find(is_refused).unwrap();
    eventually("it is not ready", || {
        is_refused(&1000);
        daemon.fetch("/readyz").status == 503
    });
    daemon.get("/health").expect(503);
    let (code, check) = diagnosis(&full, "database");
    assert_eq!((code, &check["status"]), (1, &json!("fail")));
    drop(daemon);
    assert_eq!(site.count("memories"), 1 + stored as usize);
}
