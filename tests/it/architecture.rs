//! The rules of docs/architecture.md that the compiler cannot hold.

use std::path::{Path, PathBuf};

use regex::Regex;

/// From the bottom up. A module may import only those before it, which also rules out cycles.
const MODULES: [&str; 43] = [
    "error",
    "telemetry",
    "files",
    "followed",
    "tls",
    "model",
    "config",
    "hooks",
    "outbound",
    "inference",
    "llm",
    "db",
    "journal", // base
    "roster",
    "access",
    "records",
    "search",
    "replication",
    "federation",
    "app",
    "assistant",
    "governance",
    "memory", // core
    "graph",
    "knowledge",
    "events",
    "webhooks",
    "coordination",
    "sessions",
    "notes",
    "browsing",
    "transfer",
    "admin",
    "audit",   // features
    "catalog", // catalog
    "workstation",
    "client",
    "ui",
    "mcp",
    "http", // surfaces
    "daemon",
    "bench",
    "cli", // entry
];

/// Libraries, and the only modules that may know of them.
const CONFINED: [(&str, &[&str]); 9] = [
    // Tests can set only the one clock. A log line bears the machine's time, to match other programs' logs.
    ("Timestamp::now(", &["model", "telemetry"]),
    ("Zoned::now(", &[]),
    ("SystemTime::now(", &[]),
    ("sqlx::", &["db"]),
    ("axum::", &["http", "mcp", "daemon"]),
    ("rmcp::", &["mcp", "http"]),
    ("clap::", &["cli"]),
    ("begin_write(", &["db", "journal"]),
    ("begin_long_write(", &["db", "journal"]),
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The top-level modules that `source` names, through `crate::` or enough `super::` to leave its own.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let root = format!(r"(?:\bcrate::|(?:\bsuper::){{{depth}}})(\{{[^;]*;|\w+)");
    let heads = Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap();
    let mut imported = Vec::new();
    for found in Regex::new(&root).unwrap().captures_iter(source) {
        imported.extend(
            heads
                .captures_iter(&found[1])
                .map(|head| head[1].to_owned())
                .filter(|name| MODULES.contains(&name.as_str())),
        );
    }
    imported
}

fn violations(module: &str, depth: usize, source: &str) -> Vec<String> {
    let rank = |name: &str| {
        MODULES
            .iter()
            .position(|known| *known == name)
            .unwrap_or_else(|| panic!("give `{name}` its place in MODULES"))
    };
    let upward = imports(source, depth).into_iter().filter(|import| rank(import) > rank(module));
    let confined = CONFINED
        .iter()
        .filter(|(word, homes)| source.contains(word) && !homes.contains(&module))
        .map(|(word, _)| word.to_string());
    let sql_on_a_surface =
        (rank(module) >= rank("catalog") && source.contains("Sql::")).then(|| "SQL".to_owned());
    upward.chain(confined).chain(sql_on_a_surface).collect()
}

#[test]
fn imports_point_down_the_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for file in sources(&root) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap();
        if !matches!(module, "lib" | "main") {
            let depth = relative.iter().filter(|part| *part != "mod").count();
            let source = std::fs::read_to_string(&file).unwrap();
            found.extend(
                violations(module, depth, &source)
                    .into_iter()
                    .map(|what| format!("{} uses {what}", relative.display())),
            );
        }
    }
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn the_check_catches_each_way_of_pointing_up() {
    assert_eq!(violations("db", 2, "use crate::memory::store;"), ["memory"]);
    assert_eq!(violations("search", 2, "use crate::{\n    db::Sql,\n    http,\n};"), ["http"]);
    assert_eq!(violations("model", 2, "fn f() { super::super::cli::run() }"), ["cli"]);
    assert_eq!(violations("memory", 2, "use axum::Json; use super::search;"), ["axum::"]);
    assert_eq!(violations("http", 2, "Sql::new(\"SELECT 1\")"), ["SQL"]);
}
