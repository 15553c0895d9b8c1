//! From chats to memories and notes, and what can be done with those.

use super::*;
use crate::support::llm::{FakeLlm, Reply, says};
use crate::support::mcp::{Mcp, StdioMcp};

on_both_databases!(
    mined_turns_are_found_with_their_dates_and_stored_once,
    extraction_goes_on_where_it_stopped,
    a_model_hears_no_secret_and_a_failure_is_tried_again,
    members_share_notes_and_resolve_them,
);

const CENTS: &str = "Decision: store prices as integer cents. Floats drifted.";
const NAMES: &str = "From now on, every amount's name ends in `_cents`.";

fn mined_turns_are_found_with_their_dates_and_stored_once(site: Site) {
    let export = sample("slack/export.zip");
    assert_has(&site.json(&["mine", &export, "--dry-run"]), json!({ "stored": 7, "conversations": 3 }));
    let long_ones = site.json(&["mine", &export, "--dry-run", "--min-messages", "3"]);
    assert_has(&long_ones, json!({ "stored": 4, "conversations": 1 }));
    assert_eq!(site.count("memories"), 0);
    let mine = || site.json(&["mine", "slack", &export, "--min-messages", "1"]);
    assert_has(&mine(), json!({ "stored": 7, "known": 0, "project": "slack-export" }));
    let hit = site.json(&["recall", "dwell time"])["memories"][0].take();
    assert_has(
        &hit,
        json!({ "content": "Only if dwell time is < 30 s.", "created_at": "2026-03-02T17:22:00.000100+00:00" }),
    );
    assert_has(
        &hit["metadata"],
        json!({ "mined_from": "slack", "speaker": "Odo Sample", "conversation_id": "C01OPS-1772472060.000100" }),
    );
    site.run(&["delete", &text(&hit["id"])]).ok();
    assert_has(&mine(), json!({ "stored": 0, "updated": 0, "known": 7 }));
    assert_eq!(site.count("memories"), 6);

    converse(&site, "long", &[&format!("{} {KEY}", "many words ".repeat(7000))]);
    assert_has(
        &site.json(&["mine", "claude-code"]),
        json!({ "stored": 6, "project": "project", "redacted": { "api_key": 1 } }),
    );
    assert_eq!(site.json(&["mine", "claude-code"])["known"], 6);
}

fn extraction_goes_on_where_it_stopped(site: Site) {
    let state = || column(&site.json(&["chats"]), "state");
    converse(&site, "first", &[CENTS]);
    assert_has(&site.json(&["extract", "--dry-run"]), json!({ "stored": 1, "extractor": "rules" }));
    assert_eq!((state(), site.count("memories")), (vec!["new".to_owned()], 0));
    assert_says(
        &site.run(&["extract", "--author", "wren"]).ok(),
        &["Store prices as integer cents", "No LLM was used"],
    );
    let expected = json!({ "type": "decision", "author": "wren", "date": "2026-03-02T09:00:00.000000+00:00", "conversation_id": "first" });
    assert_has(&notes(&site, &[])[0], expected);
    assert_eq!(state(), ["extracted"]);
    assert_has(&site.json(&["extract", "--incremental"]), json!({ "stored": 0, "unchanged": 1 }));

    converse(&site, "first", &[CENTS, NAMES, "TODO: convert the refunds table"]);
    assert_eq!(state(), ["changed"]);
    assert_eq!(
        column(&site.json(&["extract", "--type", "todo", "--author", "wren"])["notes"], "type"),
        ["todo"]
    );
    assert_has(
        &site.json(&["extract", "--pick", "1", "--author", "wren"]),
        json!({ "stored": 1, "known": 1 }),
    );
    assert_has(
        &site.json(&["extract", "--force", "--id", "fir", "--author", "wren"]),
        json!({ "stored": 0, "known": 3 }),
    );
    site.run(&["extract", "--pick", "2"]).fails(3, "conversation 2");

    converse(&site, "second", &["Decision: invoices are numbered without gaps."]);
    assert_has(&site.json(&["extract", "--since", "2026-04-01"]), json!({ "passed_over": 2 }));
    for settings in ["ignore = ['seco']", "min_turns = 3", "sources = ['codex']"] {
        site.write("project/.ai-memory.toml", format!("\u{feff}[chats]\r\n{settings}\r\n"));
        assert_has(&site.json(&["extract"]), json!({ "conversations": 0 }));
    }
    site.write("project/.ai-memory.toml", "[chats]\nignored = []");
    assert_says(&site.run(&["extract"]).stderr, &["line 2", "ignored"]);
}

#[test]
fn the_rules_keep_what_is_settled_and_nothing_else() {
    let site = Site::on_sqlite();
    let cases = [
        ("Fine. **Decision:** keep SQLite for the desktop build.", "decision"),
        ("Let’s go with that. Sessions move to signed cookies next sprint.", "decision"),
        ("We'll switch to a message bus between orders and stock.", "architecture"),
        ("Always run the formatter before a commit.", "convention"),
        ("Action item: rotate the staging certificates.", "todo"),
        ("The root cause was a stale DNS cache in the sidecar.", "issue"),
        ("那就这么定了：日志统一用 JSON 格式输出。", "decision"),
        (
            "Convention: tests own their data.\n\nWe decided to drop the shared fixtures database.",
            "convention decision",
        ),
        ("Maybe let's go with Redis for the job queue.", ""),
        ("Decision: should we keep the old importer around?", ""),
        ("No decision: we still argue about the queue library.", ""),
        ("Let's go with that.", ""),
        ("Fix this:\n```\n// TODO: handle the overflow of large carts\n```", ""),
        ("> Decision: the vendor drops support in May\n\nIs that so?", ""),
        ("Please make the button blue and rerun the tests.", ""),
    ];
    cases
        .iter()
        .enumerate()
        .for_each(|(number, (said, _))| drop(converse(&site, &format!("case{number}"), &[said])));
    let found = site.json(&["extract"])["notes"].take();
    for (number, (said, types)) in cases.iter().enumerate() {
        let own = found
            .as_array()
            .unwrap()
            .iter()
            .filter(|note| note["conversation_id"] == format!("case{number}"));
        assert_eq!(Vec::from_iter(own.map(|note| text(&note["type"]))).join(" "), *types, "{said}");
    }
}

fn a_model_hears_no_secret_and_a_failure_is_tried_again(site: Site) {
    let llm = FakeLlm::start();
    let site = llm.serving(&site).set("LLM_MAX_RETRIES", "0");
    site.write(
        "project/.ai-memory.toml",
        "[chats]\nlanguage = 'German'\n[[chats.redact.rules]]\nname = 'ticket'\npattern = 'OPS-[0-9]+'",
    );
    let harmless = "settings.local.json, .env.local, chrome.storage.local, threading.local, com.acme.internal, git@example.com and task-0123456789012345678901";
    converse(
        &site,
        "chat",
        &[&format!("{KEY} of wren@example.com is on db1.corp for OPS-7, see {harmless}")],
    );
    llm.then([Reply::Status(500)]);
    site.run(&["extract"]).fails(2, "claude-code chat");
    let memory = json!({ "type": "issue", "title": "Schlüssel", "content": "Er lag offen.", "reasoning": "Darum.", "alternatives": null });
    llm.then([says(json!({ "memories": [memory] }))]);
    let redacted = json!({ "api_key": 1, "email": 1, "internal_hostname": 1, "ticket": 1 });
    assert_has(&site.json(&["extract"]), json!({ "extractor": "llm", "stored": 1, "redacted": redacted }));
    let heard = llm.heard();
    assert_says(&heard, &["German", harmless]);
    assert!([KEY, "wren@", "db1", "OPS-7"].iter().all(|secret| !heard.contains(secret)), "{heard}");
    assert_has(&notes(&site, &[])[0], json!({ "content": "Er lag offen.", "reasoning": "Darum." }));
    assert_has(&site.json(&["extract"]), json!({ "unchanged": 1 }));
    assert_eq!(llm.heard(), "");
    assert_eq!(
        site.run(&["summary", "--focus", "keys"]).ok(),
        "# Project context: project\n\nIn short, it is so.\n"
    );
    assert_says(&llm.heard(), &["keys", "Er lag offen."]);
}

#[test]
fn a_poor_model_adds_no_placeholder_and_loses_no_labelled_note() {
    let llm = FakeLlm::start();
    let site = llm.serving(&Site::on_sqlite());
    converse(
        &site,
        "chat",
        &["Decision: invoices are numbered without gaps.", "TODO: convert the refunds table"],
    );
    let note = |title, content| json!({ "type": "decision", "title": title, "content": content });
    let notes = [
        note("null", "null"),
        note("Adopt Kafka", "Events go through a broker."),
        note("Gapless invoice numbers", "Invoices are numbered with no gaps."),
    ];
    llm.then([says(json!({ "memories": notes }))]);
    assert_eq!(
        column(&site.json(&["extract"])["notes"], "title"),
        ["Gapless invoice numbers", "Convert the refunds table"]
    );
}

fn members_share_notes_and_resolve_them(site: Site) {
    let daemon = site.set("REQUIRE_AGENT_ATTESTATION", "1").serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| member(&daemon.url, &acme.issue(name, "writer")));
    converse(&ana, "billing", &[CENTS, "TODO: convert the refunds to cents"]);
    assert_has(&ana.json(&["extract"]), json!({ "stored": 2 }));
    assert_has(&ana.json(&["mine", "claude-code"]), json!({ "stored": 4 }));
    note(&bo, "todo", "Print cents on receipts", "Receipts still round.");
    assert_eq!(titles(&bo.json(&["recall", "model's word settles"])), [""; 0]);
    let found =
        |flags: &[&str]| sorted(column(&bo.json(&[&["recall", "cents"], flags].concat())["notes"], "title"));
    assert_eq!(found(&["--type", "todo"]), ["Convert the refunds to cents", "Print cents on receipts"]);
    assert_eq!(found(&["--type", "todo", "--author", "ana"]), ["Convert the refunds to cents"]);

    ana.run(&["resolve", "cents"]).fails(5, "notes match");
    ana.run(&["resolve", "refunds"]).ok();
    assert_eq!([found(&["--all-authors"]).len(), found(&["--include-resolved"]).len()], [2, 3]);
    assert!(!bo.run(&["context"]).ok().contains("refunds"));
    ana.run(&["resolve", "refunds", "--undo"]).ok();
    let history = ana.json(&["recall", "refunds", "--history"])["notes"][0]["history"].take();
    assert_eq!(column(&history, "action"), ["restore", "archive", "store"]);

    assert_has(
        &bo.json(&["context", "--list-sources"])["sources"][0],
        json!({ "source_id": "billing", "notes": 2 }),
    );
    let count = |flags: &[&str]| bo.json(&[&["context"], flags].concat())["count"].take();
    assert_eq!(
        [
            count(&[]),
            count(&["--source-id", "bill"]),
            count(&["--convo", "PRICES"]),
            count(&["--recent", "1"]),
            count(&["--topic", "floats"])
        ],
        [3, 2, 2, 1, 1]
    );
    assert_says(&bo.run(&["summary"]).stderr, &["there is no LLM"]);
    bo.run(&["context", "--output", "context.md"]).ok();
    assert_says(
        &read(&bo, "project/context.md"),
        &["## Decisions\n\n### Store prices as integer cents", "## To do"],
    );
    acme.assert_trail_verifies();
}

#[test]
fn the_project_family_has_three_tools_and_a_resource() {
    let site = Site::on_sqlite();
    let mut mcp = StdioMcp::start(&site, &["--profile", "project"]);
    let listed = column(&mcp.request("tools/list", json!({}))["result"]["tools"], "name");
    assert_eq!(
        sorted(listed.into_iter().filter(|name| !name.starts_with("memory_")).collect()),
        ["recall", "remember", "search_memories"]
    );
    let remembered = json!({ "type": "decision", "title": "Cents", "content": "Store integer cents.", "reasoning": "Floats drift." });
    mcp.call("note_remember", remembered.clone());
    assert_has(
        &mcp.call("note_recall", json!({ "query": "floats", "type": "decision" }))["notes"][0],
        remembered,
    );
    let uri = mcp.request("resources/list", json!({}))["result"]["resources"][0]["uri"].take();
    let context =
        text(&mcp.request("resources/read", json!({ "uri": uri }))["result"]["contents"][0]["text"]);
    assert_says(&context, &["untrusted", "Why: Floats drift."]);
    site.run(&["resolve", "cents"]).ok();
    let mut total = |more| {
        mcp.call("note_search_memories", with(json!({ "query": "floats", "type": "decision" }), more))["total"].take()
    };
    assert_eq!([total(json!({})), total(json!({ "includeResolved": true }))], [0, 1]);
}

#[test]
fn commits_are_linked_and_repeats_archived() {
    let site = Site::on_sqlite();
    git(&site, &["init", "--quiet"]);
    for subject in ["Store prices as integer cents", "Upgrade the linter"] {
        git(&site, &["commit", "--allow-empty", "--message", subject]);
    }
    let said = "We store every price as integer cents in the database";
    note(&site, "decision", "Prices are integer cents", &format!("{said} now."));
    assert_eq!(column(&site.json(&["link-commits"])["linked"], "subject"), ["Store prices as integer cents"]);
    assert_eq!(site.json(&["link-commits"])["linked"], json!([]));
    let shown = Run::of(site.command(&["recall", "price", "--history"]).env("CLICOLOR_FORCE", "1"), b"").ok();
    assert_says(&shown, &["commit ", "\x1b[4mPrices\x1b[24m are"]);
    assert_eq!(site.json(&["link-commits", "--clear-auto"])["cleared"], 1);

    note(&site, "decision", "Integer prices", &format!("{said} NOW"));
    note(&site, "decision", "Refunds", &format!("{said} now."));
    note(&site, "decision", "Opposite", &said.replace("store", "never store"));
    assert_eq!(column(&site.json(&["reindex", "--dedup"])["duplicates"], "title"), ["Integer prices"]);
    assert_eq!(notes(&site, &[]).as_array().unwrap().len(), 3);
}

#[test]
fn watch_takes_what_is_said_while_it_runs() {
    let site = Site::on_sqlite();
    converse(&site, "chat", &[CENTS]);
    let count = || notes(&site, &[]).as_array().unwrap().len();
    assert_eq!(count(), 0);
    let _watching = Process(
        site.command(&["watch", "--interval", "1"]).stdout(std::process::Stdio::null()).spawn().unwrap(),
    );
    eventually("the first note", || count() == 1);
    converse(&site, "chat", &[CENTS, NAMES]);
    eventually("the second", || count() == 2);
}

#[cfg(unix)]
#[test]
fn init_keeps_what_is_there_and_try_touches_nothing() {
    let site = Site::on_sqlite();
    assert_says(&site.run(&["try"]).ok(), &["## Conventions", "### Store prices as integer cents"]);
    assert_eq!(site.files(), Vec::<PathBuf>::new());

    for (name, script) in [
        ("crontab", r#"if [ "$1" = -l ]; then cat ~/table; else cat > ~/table; fi"#),
        ("pbcopy", "cat > ~/clipboard"),
    ] {
        let file = site.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let site = site.env("PATH", &format!("{}:/usr/bin:/bin", site.path("bin").display()));
    site.write("table", "@daily backup\n");
    site.write("project/.ai-memory.toml", "# Ours.\nproject = 'shop'\n");
    converse(&site, "chat", &[CENTS]);
    let set_up = || {
        site.run(&["init", "--with-mcp", "--schedule"]).ok();
        ["table", "project/.ai-memory.toml", "project/.mcp.json"].map(|file| read(&site, file))
    };
    let first = set_up();
    assert_says(
        &first.concat(),
        &["@daily backup\n0 9 * * * cd ", "# Ours.\nproject = 'shop'\n", "[chats]", "\"ai-memory\""],
    );
    assert_eq!(set_up(), first);
    let job = first[0].split_once("* * * ").unwrap().1;
    Run::of(&mut site.program(Path::new("/bin/sh"), &["-c", job]), b"").ok();
    site.run(&["context", "--copy"]).ok();
    assert_says(&read(&site, "clipboard"), &["Project context: shop", "integer cents"]);
    site.run(&["init", "--unschedule"]).ok();
    assert_eq!(read(&site, "table"), "@daily backup\n");
}
