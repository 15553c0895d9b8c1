//! What hooks capture is its owner's, on any of their machines.

use serde_json::json;

use super::*;
use crate::sessions::payloads::Session;
use crate::sessions::{assert_says, flush, member, shop};

on_both_databases!(a_teammate_gets_only_what_was_handed_over, sharing_sessions_is_a_setting);

fn work(laptop: &Site) {
    let session = Session::new(laptop, "claude-code");
    session.start();
    session.prompt("Draft my marmot resignation letter");
    session.tool("Bash", json!({ "command": "psql -c 'select marmot'" }), json!("marmot rows: 14"));
    session.end();
    flush(laptop);
}

/// All that its user's agent can be told of the project, with the briefing last, since that takes a handoff.
fn told(laptop: &Site) -> String {
    let reads: [&[&str]; 7] = [
        &["query", "marmot"],
        &["recall", "marmot"],
        &["search", "marmot"],
        &["list", "-n", "shop/_sessions"],
        &["handoffs"],
        &["sessions", "list"],
        &["pages", "list"],
    ];
    let answers = String::from_iter(reads.map(|read| laptop.json(read).to_string()));
    answers + &Session::new(laptop, "codex").start()
}

fn a_teammate_gets_only_what_was_handed_over(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, her_other, bo] =
        ["ana", "ana", "bo"].map(|name| member(&daemon.url, &acme.issue(name, "writer")));
    work(&ana);
    let handoff = json!({ "project": "shop", "summary": "Refunds are half done.", "shared": true });
    acme.writer("ana").post("/handoffs", handoff).expect(201);

    let his = told(&bo);
    assert!(!his.contains("resignation") && !his.contains("marmot rows"), "{his}");
    assert_says(&his, &["Refunds are half done."]);
    assert_says(&Session::new(&her_other, "codex").start(), &["marmot resignation letter"]);
    acme.assert_trail_verifies();
}

fn sharing_sessions_is_a_setting(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| member(&daemon.url, &acme.issue(name, "writer")));
    // A repository that someone cloned cannot choose it.
    ana.write("project/.ai-memory.toml", "project = 'shop'\n[capture]\nshare = true\n");
    let event = Session::new(&ana, "codex").event("UserPromptSubmit", json!({ "prompt": "Hello" }));
    assert_says(&ana.run_with_input(&["hook", "codex"], event.to_string()).stderr, &["`share`"]);
    ana.write("project/.ai-memory.toml", "project = 'shop'\n");
    work(&ana.set("CAPTURE_SHARE", "1"));
    assert_says(&told(&bo), &["marmot resignation letter"]);
}
