//! What an agent is told while it works, and the process that makes that quick.

use serde_json::json;

use super::payloads::Session;
use super::*;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::models::{MINI_LM, with_models};

on_both_databases!(
    a_prompt_brings_what_is_relevant_once,
    a_first_edit_and_a_failure_bring_what_names_them,
    a_briefing_leads_with_rules_and_decisions_however_old,
);

const ROUNDING: &str = "Refund amounts are rounded down to whole cents.";

fn store(site: &Site, content: &str, more: &[&str]) -> String {
    text(&site.json(&[&["store", content], more].concat())["id"])
}

fn a_prompt_brings_what_is_relevant_once(site: Site) {
    let site = laptop(site);
    let session = Session::new(&site, "claude-code");
    session.start();
    let old = store(&site, "Refund amounts are rounded to the nearest euro.", &[]);
    store(&site, ROUNDING, &["--supersedes", &old]);
    store(&site, "The office plants are watered on Mondays.", &[]);
    store(&site, "Refund amounts are rounded up in the other shop.", &["-n", "other"]);

    assert_eq!(session.told_on("Rename the logo file"), "");
    assert_eq!(session.told_on("yes, go on"), "");
    let told = session.told_on("How are refund amounts rounded?");
    assert_says(&told, &["<ai-memory-history>", ROUNDING]);
    assert!(["euro", "plants", "other shop"].iter().all(|it| !told.contains(it)), "{told}");
    assert_eq!(session.told_on("How are refund amounts rounded?"), "");
    assert_says(&Session::new(&site, "gemini-cli").told_on("How are refund amounts rounded?"), &[ROUNDING]);

    let briefed = Session::new(&site, "codex");
    assert_says(&briefed.start(), &[ROUNDING]);
    assert_eq!(briefed.told_on("How are refund amounts rounded?"), "", "the briefing has said it");
    let off = site.set("CAPTURE_REMIND", "0");
    assert_eq!(Session::new(&off, "codex").told_on("How are refund amounts rounded?"), "");
}

fn a_first_edit_and_a_failure_bring_what_names_them(site: Site) {
    let site = laptop(site);
    store(&site, "Never edit schema.gen.ts by hand, since codegen overwrites it.", &[]);
    store(&site, "`make seed` needs the database from docker compose.", &[]);
    let session = Session::new(&site, "claude-code");
    let edit = |file: &str| {
        session.told_at("PostToolUse", json!({ "tool_name": "Edit", "tool_input": { "file_path": file } }))
    };
    let fail = |command: &str| {
        let call =
            json!({ "tool_name": "Bash", "tool_input": { "command": command }, "error": "Exit code 2" });
        session.told_at("PostToolUseFailure", call)
    };
    assert_eq!((edit("src/cart.ts"), fail("ls missing")), Default::default());
    assert_says(&fail("cd api && make seed 2>&1"), &["docker compose"]);
    assert_says(&edit("src/api/schema.gen.ts"), &["codegen overwrites it"]);
    store(&site, "Prices in cart.ts are integers.", &[]);
    assert_eq!(edit("src/cart.ts"), "", "only a file's first edit is an occasion");
    let patch = "*** Begin Patch\n*** Update File: a/logo.svg\n*** Update File: b/cart.ts\n*** End Patch";
    let call = json!({ "tool_name": "apply_patch", "tool_input": { "command": patch } });
    assert_says(&Session::new(&site, "codex").told_at("PostToolUse", call), &["are integers"]);
}

fn a_briefing_leads_with_rules_and_decisions_however_old(site: Site) {
    store(&site, "Migrations are never edited.", &["--kind", "instruction"]);
    store(&site, "The queue is a Postgres table.", &["--kind", "decision"]);
    let chat = crate::notes::converse(&site, "c1", &["Where is the wombat?"]);
    site.run(&["mine", chat.to_str().unwrap(), "-n", "project", "--min-messages", "1"]).ok();
    assert!(!text(&site.json(&["briefing"])["text"]).contains("wombat"));
    let rows = (0..100).map(|n| {
        format!("{}\n", json!({ "content": format!("Build {n} passed"), "title": format!("Build {n}") }))
    });
    site.run_with_input(&["bulk", "-"], String::from_iter(rows)).ok();
    let titles = column(&site.json(&["briefing"])["memories"], "title");
    assert_says(&titles[..2].join("|"), &["Migrations are never edited", "|The queue is a Postgres table"]);
}

#[test]
fn a_search_that_misses_its_deadline_says_nothing_and_loses_no_event() {
    let site = Site::on_sqlite();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let stalled = site.set("URL", &format!("http://{}", silent.local_addr().unwrap()));
    site.configure("[capture]\nremind_timeout_ms = 50\nretry_secs = 0\n");
    assert_eq!(Session::new(&stalled, "codex").told_on("How are refund amounts rounded?"), "");
    assert_eq!(stalled.json(&["spool"])["waiting"], 1);
}

#[test]
fn hooks_and_mcp_servers_share_one_process_that_holds_the_model() {
    let Some(site) = with_models(&laptop(Site::on_sqlite()), &[MINI_LM]) else { return };
    let sockets = || {
        let entries =
            std::fs::read_dir(site.path("data/ai-memory/run")).unwrap().map(|entry| entry.unwrap().path());
        Vec::from_iter(entries.filter(|path| path.extension().is_none()))
    };
    let [mut writer, mut reader] = [(); 2].map(|()| StdioMcp::start(&site, &["--profile", "agent"]));
    let rule = "We use pnpm as our package manager, not npm.";
    assert_eq!(
        writer.call("store", json!({ "content": rule, "namespace": "project" }))["embed_status"],
        "indexed"
    );
    assert_eq!(reader.call("recall", json!({ "context": "installing dependencies" }))["mode"], "hybrid");
    assert_says(
        &Session::new(&site, "codex").told_on("npm install lodash, or which package manager?"),
        &[rule],
    );
    let [socket] = &sockets()[..] else { panic!("{:?}", sockets()) };

    std::fs::remove_file(socket).unwrap();
    assert_eq!(reader.call("recall", json!({ "context": "pnpm" }))["count"], 1, "another one is started");
    assert!(reader.try_call("get", json!({ "id": "00000000" })).unwrap_err().contains("NOT_FOUND"));
}
