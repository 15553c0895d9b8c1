//! A newer memory that replaces a hit goes before it, with no link made by hand.

use serde_json::json;

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::models::{MINI_LM, with_models};
use crate::support::*;

on_both_databases!(
    a_changed_fact_goes_first_with_a_model_or_without,
    every_hit_is_checked_and_lookalikes_are_left_alone,
    what_cannot_be_returned_outdates_nothing,
    a_plain_restatement_counts_in_a_session_and_in_any_language,
    reported_and_outdated_memories_are_marked_in_every_format,
);

const OLD: [&str; 2] = ["Staging DB port", "Staging Postgres listens on port 5433."];
const NEW: [&str; 2] = ["After the move", "Staging Postgres now listens on port 6432."];
const QUESTION: &str = "What port does the staging DB use?";

fn a_changed_fact_goes_first_with_a_model_or_without(site: Site) {
    for (site, namespace) in [(Some(site.clone()), "words"), (with_models(&site, &[MINI_LM]), "meaning")] {
        let Some(site) = site else { continue };
        let daemon = site.serve_unsigned();
        let here = || json!({ "namespace": namespace });
        let old = daemon.store_with(OLD[0], OLD[1], here());
        daemon.store_with("Lunch", "The canteen opens at noon.", here());
        let before_the_change = daemon.memory(&old);
        let stored =
            daemon.post("/memories", with(json!({ "title": NEW[0], "content": NEW[1] }), here())).expect(201);
        assert_eq!(
            stored["may_replace"],
            json!([{ "id": old, "title": OLD[0], "content": OLD[1] }]),
            "{namespace}"
        );
        assert_eq!(daemon.memory(&old), before_the_change);

        let found = daemon.recalled(QUESTION, here());
        assert_eq!(titles(&found), [NEW[0], OLD[0]], "{namespace}");
        assert_eq!(found["memories"][1]["possibly_outdated_by"], json!([stored["id"]]));
        assert!(found["memories"][0].get("possibly_outdated_by").is_none());
        assert_eq!(daemon.recall_with(QUESTION, with(here(), json!({ "limit": 1 }))), [NEW[0]]);
        assert_eq!(daemon.recall_with("What port did the staging DB use before?", here()), [OLD[0], NEW[0]]);
    }
}

fn every_hit_is_checked_and_lookalikes_are_left_alone(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let daemon = site.serve_unsigned();
    let notes = [
        ["Backup schedule", "The orders database is backed up every night."],
        ["Backup retention", "Backups of the orders database are kept for 14 days."],
        ["Read timeout", "The gateway's read timeout is 30 seconds."],
        ["Job queue", "Background jobs run on Sidekiq."],
        ["Connect timeout", "The gateway's connect timeout is 2 seconds."],
        ["Queue proposal", "Bo proposed running background jobs on Solid Queue. It was rejected."],
        ["Audit follow-up", "Backups of the orders database are now kept for 90 days."],
    ];
    for [title, content] in notes {
        daemon.store(title, content);
    }
    let outdated = |question: &str| {
        let found = daemon.recalled(question, json!({}))["memories"].take();
        let marked = found.as_array().unwrap().iter().filter(|hit| hit.get("possibly_outdated_by").is_some());
        (text(&found[0]["title"]), Vec::from_iter(marked.map(|hit| text(&hit["title"]))))
    };
    assert_eq!(
        outdated("What is the backup schedule of the orders database?"),
        ("Backup schedule".to_owned(), vec!["Backup retention".to_owned()])
    );
    for (question, title) in [
        ("What is the gateway's read timeout?", "Read timeout"),
        ("What do background jobs run on?", "Job queue"),
    ] {
        let (first, marked) = outdated(question);
        assert!(first == title && marked.iter().all(|it| it == "Backup retention"), "{first}, {marked:?}");
    }
}

fn a_plain_restatement_counts_in_a_session_and_in_any_language(site: Site) {
    let daemon = site.serve_unsigned();
    let in_session = json!({ "metadata": { "session_id": "s1" } });
    let cases = [
        ("upload limit", ["The upload limit is 5 MB.", "The upload limit is now 20 MB."], &in_session, true),
        (
            "Zeitlimit",
            ["Das Zeitlimit ist 30 Sekunden.", "Das Zeitlimit ist jetzt 60 Sekunden."],
            &json!({}),
            true,
        ),
        ("steps", ["I walked 5000 steps today.", "I walked 7000 steps today."], &in_session, false),
    ];
    for (question, [old, new], more, is_a_change) in cases {
        let [old, _] = [old, new].map(|content| daemon.store_with(content, content, more.clone()));
        let found = daemon.recalled(question, json!({}))["memories"].take();
        let old = found.as_array().unwrap().iter().find(|hit| hit["id"] == old).unwrap();
        assert_eq!(old.get("possibly_outdated_by").is_some(), is_a_change, "{question}");
    }
}

fn what_cannot_be_returned_outdates_nothing(site: Site) {
    let daemon = site.serve_unsigned();
    let [ana, bo] = ["ana", "bo"].map(|name| daemon.agent(name));
    ana.store_with(OLD[0], OLD[1], json!({ "namespace": "shop", "scope": "collective", "tags": ["db"] }));
    bo.store_with(NEW[0], NEW[1], json!({ "namespace": "shop", "scope": "private" }));
    ana.store_with("In the blog", NEW[1], json!({ "namespace": "blog" }));
    let is_marked =
        |api: &Api, more| api.recalled(QUESTION, more).to_string().contains("possibly_outdated_by");
    assert!(is_marked(&bo, json!({})));
    assert!(!is_marked(&bo, json!({ "tags": ["db"] })), "a filter applies to replacements too");
    assert!(!is_marked(&ana, json!({})), "neither a hidden memory nor another project's outdates one");
}

fn reported_and_outdated_memories_are_marked_in_every_format(site: Site) {
    let site = site.set("AGENT_ID", "ana");
    let store = |[title, content]: [&str; 2]| text(&site.json(&["store", "-T", title, "-c", content])["id"]);
    let wrong =
        store(["Staging DB port, staging DB host", "The staging DB has no port, since it uses a socket."]);
    site.run(&["pages", "feedback", &wrong, "wrong"]).ok();
    let [old, new] = [OLD, NEW].map(store);

    let found = site.json(&["recall", "staging port"]);
    assert_eq!(column(&found["memories"], "id"), [&*new, &*old, &*wrong]);
    assert_eq!(found["memories"][2]["feedback"], "wrong");
    assert_eq!(column(&site.json(&["recall", "staging port", "--limit", "1"])["memories"], "id"), [&*new]);
    let outdated = format!("[possibly outdated by {new:.8}]");
    for command in
        [&["recall", "staging port"][..], &["query", "staging port"], &["notes", "list", "staging port"]]
    {
        let shown = site.run(command).ok();
        assert!(shown.contains(&outdated) && shown.contains("[reported wrong]"), "{command:?}: {shown}");
    }
    for command in [&["get", &wrong][..], &["list"]] {
        assert!(site.run(command).ok().contains("[reported wrong]"), "{command:?}");
    }
    assert!(!site.run(&["briefing"]).ok().contains("socket"));
    let mut mcp = StdioMcp::start(&site, &[]);
    let table = mcp.try_call("recall", json!({ "context": "staging port" })).unwrap();
    let summary = table.lines().find(|line| line.starts_with("count:")).unwrap();
    let ids_after =
        |mark: &str| summary.split('|').find_map(|part| part.strip_prefix(mark)).unwrap_or_default();
    assert!(ids_after("possibly_outdated:").contains(&old) && ids_after("wrong:") == wrong, "{summary}");
    mcp.close();
}
