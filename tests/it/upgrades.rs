//! Migrations, and the stores of earlier builds.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use serde_json::{Value, json};

use crate::support::tables::{assert_same, dump};
use crate::support::*;

on_both_databases!(
    processes_that_start_together_migrate_once,
    a_failed_migration_leaves_no_trace_and_no_lock,
    a_kill_during_migration_strands_nothing,
    a_newer_schema_is_used_if_it_allows_and_refused_untouched_if_not,
    a_replica_serves_through_an_additive_migration_and_restarts_on_it,
    a_replica_stops_using_a_schema_that_has_outgrown_it,
    histories_from_before_schema_4_get_their_parents,
);

/// What a later build leaves behind of its migration.
const LATER: &str = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                     SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";

fn processes_that_start_together_migrate_once(site: Site) {
    thread::scope(|scope| {
        for number in 0..6 {
            let site = &site;
            scope.spawn(move || site.run(&["store", "-T", &number.to_string(), "-c", "x"]).ok());
        }
    });
    assert_eq!(["site", "tenants", "memories"].map(|table| site.count(table)), [1, 1, 6]);
    assert_eq!(site.count("(SELECT DISTINCT signer FROM journal) AS signers"), 1);
}

/// Leaves a store of ours with no tables.
fn empty(site: &Site) {
    site.run(&["health"]).ok();
    if site.is_postgres() {
        run_sql(&site.store_url(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public").unwrap();
    } else {
        site.sql(
            &site.sql("SELECT 'DROP TABLE ' || name || ';' FROM sqlite_schema WHERE type = 'table'").concat(),
        );
    }
}

fn a_failed_migration_leaves_no_trace_and_no_lock(site: Site) {
    empty(&site);
    site.sql("CREATE TABLE tombstones (in_the_way TEXT)");
    site.run(&["health"]).fails(1, "migration failed");
    assert!(run_sql(&site.inspection_url, "SELECT id FROM site").is_err());
    site.sql("DROP TABLE tombstones");
    site.run(&["store", "-T", "After", "-c", "x"]).ok();
}

fn a_kill_during_migration_strands_nothing(site: Site) {
    for delay in [0, 2, 5, 10, 20] {
        empty(&site);
        let mut command = site.set("LOG", "info").command(&["health"]);
        let mut starting = Process(
            command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped()).spawn().unwrap(),
        );
        let mut log = std::io::BufRead::lines(std::io::BufReader::new(starting.0.stderr.take().unwrap()));
        assert!(log.any(|line| line.unwrap().contains("migrating")));
        thread::sleep(std::time::Duration::from_millis(delay));
        drop(starting);
        site.run(&["store", "-T", "After", "-c", "survivor"]).ok();
        assert_eq!(site.json(&["search", "survivor"])["count"], 1);
    }
}

fn a_newer_schema_is_used_if_it_allows_and_refused_untouched_if_not(site: Site) {
    site.run(&["store", "-T", "Old", "-c", "x"]).ok();
    site.sql(&format!("ALTER TABLE memories ADD COLUMN later TEXT; {LATER}"));
    site.run(&["store", "-T", "Rolled back", "-c", "x"]).ok();
    // It would leave out the column that it does not know.
    site.run(&["backup"]).fails(1, "use the newer build");
    assert!(site.run(&["doctor"]).ok().contains("a newer build's"));
    site.sql("UPDATE site SET oldest_usable_schema = 9999");
    site.run(&["store", "-T", "Too old", "-c", "x"]).fails(1, "from a newer ai-memory");
    assert_eq!((site.count("memories"), site.count("journal")), (2, 2));
}

fn a_replica_serves_through_an_additive_migration_and_restarts_on_it(site: Site) {
    let (daemon, is_over, stored) = (site.serve_unsigned(), AtomicBool::new(false), AtomicUsize::new(0));
    let wait_for_more = || {
        let so_far = stored.load(SeqCst);
        eventually("more is stored", || stored.load(SeqCst) >= so_far + 20);
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_for_more();
            // Like the product's own, it takes the writers' lock before any other.
            let lock =
                if site.is_postgres() { "BEGIN; LOCK tenants IN EXCLUSIVE MODE" } else { "BEGIN IMMEDIATE" };
            let additions = ["memories", "revisions", "tombstones"]
                .map(|it| format!("ALTER TABLE {it} ADD COLUMN later TEXT;"));
            site.sql(&format!(
                "{lock}; {} CREATE TABLE later (id TEXT); {LATER}; COMMIT",
                additions.concat()
            ));
            wait_for_more();
            is_over.store(true, SeqCst);
        });
        while !is_over.load(SeqCst) && stored.load(SeqCst) < 5000 {
            let title = format!("Note{}", stored.load(SeqCst));
            daemon.store(&title, "x");
            assert_eq!(daemon.search(&title), [title]);
            stored.fetch_add(1, SeqCst);
        }
    });
    daemon.fetch("/readyz").ok();
    daemon.stop();
    site.serve_unsigned().store("Restarted", "x");
    assert_eq!(site.json(&["verify-audit-trail"])["memories_checked"], stored.load(SeqCst) + 1);
}

fn a_replica_stops_using_a_schema_that_has_outgrown_it(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store("Before", "x");
    site.sql(&format!("{LATER}; UPDATE site SET oldest_usable_schema = 9999"));
    let before = dump(&site);
    let refusal =
        daemon.post("/memories", json!({ "title": "After", "content": "x" })).refused(503, "UNAVAILABLE");
    assert!(text(&refusal["error"]).contains("upgrade ai-memory"));
    eventually("it is unready", || daemon.fetch("/readyz").status == 503);
    daemon.get("/memories").refused(503, "UNAVAILABLE");
    daemon.fetch("/livez").ok();
    daemon.stop();
    site.run(&["serve", "--port", "0"]).fails(1, "from a newer ai-memory");
    assert_same(&before, &dump(&site));
}

fn histories_from_before_schema_4_get_their_parents(site: Site) {
    let id = text(&site.json(&["store", "-T", "Rota", "-c", "1", "-n", "shop"])["id"]);
    site.run(&["update", &id, "-c", "2", "-n", "moved"]).ok();
    site.run(&["update", &id, "-c", "3"]).ok();
    let outlines = || site.sql("SELECT parents || ' ' || born_in FROM revisions ORDER BY stamp");
    let before = outlines();
    site.sql("DROP INDEX memories_by_names; DROP INDEX memories_by_family; DROP INDEX memories_with_rivals");
    // Schema 13 replaces these two with indexes that name its new column.
    for index in ["memories_by_priority", "memories_by_namespace"] {
        site.sql(&format!("DROP INDEX {index}; CREATE INDEX {index} ON memories (tenant_id)"));
    }
    site.sql("DROP INDEX memories_by_user");
    for table in [
        "departures",
        "standards",
        "precedents",
        "action_rules",
        "pending",
        "subscriptions",
        "dead_letters",
        "coordination",
        "llm_usage",
        "curator_steps",
        "sign_ins",
        "receipts",
        "receipt_quotes",
        "user_tokens",
        "erasures",
    ] {
        site.sql(&format!("DROP TABLE {table}"));
    }
    let added = [
        "revisions.parents",
        "revisions.born_in",
        "memories.rivals",
        "memories.merged_revisions",
        "site.has_stale_heads",
        "principals.changed_at",
        "grants.known_revocation",
        "project_members.known_revocation",
        "memories.names",
        "memories.user_id",
        "links.valid_from",
        "links.valid_until",
        "links.invalidated_at",
        "links.signer",
        "links.signature",
    ];
    added
        .iter()
        .for_each(|column| drop(site.sql(&format!("ALTER TABLE {}", column.replace('.', " DROP COLUMN ")))));
    site.sql("DROP TABLE homes; DROP TABLE peer_cursors; DROP TABLE quarantine; DROP TABLE job_leases; DELETE FROM _sqlx_migrations WHERE version >= 4");
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
    assert!(outlines() == before && before[2].len() == "shop".len() + 65);
}

/// A later build may say more of a memory, but nothing less and nothing else.
#[track_caller]
pub fn assert_includes(now: &Value, then: &Value) {
    match then {
        Value::Object(members) => members.iter().for_each(|(name, then)| assert_includes(&now[name], then)),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{now}");
            items.iter().enumerate().for_each(|(place, then)| assert_includes(&now[place], then));
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn a_store_of_an_earlier_schema_is_migrated_only_on_purpose() {
    let (site, bytes) = (Site::on_sqlite(), include_bytes!("../fixtures/schema-11.db"));
    site.write("data/ai-memory/memory.db", bytes);
    site.run(&["doctor"]).fails(1, "has schema 11, and this build would migrate it");
    site.run(&["backup"]).fails(1, "the build that it was last used with");
    assert_eq!(site.count("_sqlx_migrations"), 11);
}

#[test]
fn a_backup_of_an_earlier_schema_is_restored_and_left_as_it_is() {
    let (site, bytes) = (Site::on_sqlite(), include_bytes!("../fixtures/schema-11.db"));
    let file = site.write("old.db", bytes);
    site.run(&["restore", "--from", &file, "--skip-verify"]).ok();
    assert_eq!(titles(&site.json(&["list", "--tenant", "acme"])), ["Acme plan"]);
    assert!(std::fs::read(&file).unwrap() == bytes);
}

#[test]
fn config_migrate_moves_flat_keys_and_keeps_comments_and_meaning() {
    let site = Site::on_sqlite();
    site.run(&["config", "migrate"]).fails(3, "config.toml");
    let old = "\u{feff}api_key = 'open sesame'\r\n# Where notes go\r\ndefault_namespace = 'shop' # for now\r\nllm_model = 'm'\r\n\
               archive_on_gc = true\r\n\r\n[storage]\r\narchive_on_gc = false\r\n";
    let file = site.write_private("config/ai-memory/config.toml", old);
    assert!(!site.run(&["config", "migrate", "--dry-run"]).ok().contains("sesame"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), old);

    let report = site.json(&["config", "migrate"]);
    assert_eq!(std::fs::read_to_string(text(&report["original"])).unwrap(), old);
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        "api_key = 'open sesame'\r\nschema_version = 2\r\n\r\n[storage]\r\narchive_on_gc = false\r\n# Where notes go\r\n\
         default_namespace = 'shop' # for now\r\n\r\n[llm]\r\nmodel = 'm'\r\n"
    );
    assert_eq!(site.json(&["store", "-T", "t", "-c", "c"])["namespace"], "shop");
    assert_eq!(site.json(&["config", "migrate"])["changes"], json!([]));
    site.configure("archive_max_days = 30");
    assert_eq!(site.run(&["list"]).stderr, "");
    site.configure("api_key = open sesame");
    assert!(!site.run(&["config", "migrate"]).fails(1, "line 1").contains("sesame"));
}
