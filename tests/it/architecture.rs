//! The rules of docs/design/architecture.md that the crates' manifests cannot hold.

use std::path::Path;

/// Pieces of code, each with the only folders under `src/` in which it may appear.
const CONFINED: [(&str, &[&str]); 10] = [
    // Tests can set only the one clock. A log line bears the machine's time, to match other programs' logs.
    ("Timestamp::now(", &["core/model", "core/telemetry"]),
    ("Zoned::now(", &[]),
    ("SystemTime::now(", &[]),
    ("sqlx::", &["store/db"]),
    ("axum::", &["server"]),
    ("rmcp::", &["server/mcp", "server/http"]),
    ("clap::", &["cli"]),
    ("begin_write(", &["store/db", "store/journal"]),
    ("begin_long_write(", &["store/db", "store/journal"]),
    ("Sql::", &["store", "search", "federation", "engine", "knowledge", "agents", "admin", "browse"]),
];

fn misplaced(file: &Path, source: &str) -> Vec<&'static str> {
    let is_allowed = |folders: &[&str]| folders.iter().any(|folder| file.starts_with(folder));
    let found = CONFINED.iter().filter(|(code, folders)| source.contains(code) && !is_allowed(folders));
    found.map(|(code, _)| *code).collect()
}

/// Each Rust file under `src/`, as its path from there and its text.
fn sources() -> Vec<(std::path::PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        .map(|file| (file.strip_prefix(&root).unwrap().to_owned(), std::fs::read_to_string(&file).unwrap()))
        .collect()
}

#[test]
fn the_clock_sql_and_protocols_stay_in_their_folders() {
    let mut found = Vec::new();
    for (file, source) in sources() {
        found.extend(misplaced(&file, &source).iter().map(|code| format!("{} has {code}", file.display())));
    }
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn the_check_catches_code_that_is_out_of_place() {
    assert_eq!(misplaced(Path::new("engine/ops/store.rs"), "use axum::Json;"), ["axum::"]);
    assert_eq!(misplaced(Path::new("server/http/rest.rs"), "Sql::new(\"SELECT 1\")"), ["Sql::"]);
    assert_eq!(misplaced(Path::new("store/auth/caller.rs"), "sqlx::query"), ["sqlx::"]);
}

/// The lines that compare an operation's name with text, or ask the catalog for one by a literal name.
fn names_matched_as_text(source: &str) -> Vec<&str> {
    let matching = regex::Regex::new(r#"\bop\.name\b[^;{]*(==|!=)\s*\(?"|"\s*(==|!=) op\.name|match op\.name|matches!\(op\.name|op_named\(""#).unwrap();
    source.lines().filter(|line| matching.is_match(line)).collect()
}

#[test]
fn operations_are_told_apart_by_their_ids() {
    for line in [
        r#"if op.name == "store" {"#,
        "match op.name {",
        r#"op_named("recall")"#,
        r#"(op.name, field) == ("store", "content")"#,
    ] {
        assert_eq!(names_matched_as_text(line), [line]);
    }
    for (file, source) in sources() {
        assert_eq!(names_matched_as_text(&source), Vec::<&str>::new(), "in {}", file.display());
    }
}
