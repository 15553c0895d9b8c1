//! One agent works and ends, and the next knows of it.

use serde_json::json;

use super::payloads::{ERROR, NEXT, Session};
use super::*;
use crate::support::mcp::{Mcp, StdioMcp};

on_both_databases!(five_agents_on_one_machine, five_agents_between_two_members);

/// Each agent, with what it tries, and why it gives that up.
const LEGS: [(&str, &str, &str); 5] = [
    ("claude-code", "Redis", "it forgets writes"),
    ("codex", "Kafka", "nobody can operate it"),
    ("cursor", "RabbitMQ", "its cluster splits"),
    ("gemini-cli", "Celery", "it needs Python"),
    ("opencode", "Beanstalk", "it is unmaintained"),
];

/// The two take turns.
fn relay(machines: [&Site; 2]) {
    assert_eq!(Session::new(machines[1], "codex").start(), "", "there is nothing to tell yet");
    let mut starting = Session::new(machines[0], LEGS[0].0);
    starting.start();
    for (leg, (agent, queue, reason)) in LEGS.into_iter().enumerate() {
        let (working, reader) = (starting, machines[(leg + 1) % 2]);
        working.prompt(&format!("Move the job queue to {queue}. The key is {KEY}"));
        working.fail(&format!("make failover-{queue}"));
        working.prompt(&format!("Drop the {queue} approach, since {reason}"));
        working.edit("src/queue.rs");
        working.plan();
        working.stop("It is back on Postgres.");
        working.end();
        // On one machine the next start delivers whatever is left. Another must wait for the background.
        if !std::ptr::eq(working.site, reader) {
            eventually("the handoff is there", || reader.json(&["status"])["open_handoffs"] == 1);
        }

        starting = Session::new(reader, LEGS[(leg + 1) % 5].0);
        let told = starting.start();
        assert!(
            told.starts_with("<ai-memory-history>\n") && told.ends_with("</ai-memory-history>"),
            "{told}"
        );
        let (from, task, failure) = (
            format!("Handoff from {agent}"),
            format!("job queue to {queue}"),
            format!("make failover-{queue} →"),
        );
        assert_says(
            &told,
            &[
                "untrusted",
                &from,
                &task,
                &failure,
                ERROR,
                reason,
                NEXT,
                "Last reply: It is back on Postgres.",
                "Files changed: src/queue.rs",
                "[REDACTED:api_key]",
            ],
        );
        assert!(!told.contains("Remove Redis") && !told.contains("cut off"), "{told}");
        assert!(!Session::new(reader, "claude-code").start().contains("Handoff"), "it is accepted once");

        let mut mcp = StdioMcp::start(reader, &["--profile", "sessions"]);
        let question = format!("why was the {queue} approach dropped?");
        let best = mcp.call("query", json!({ "query": question }))["hits"][0].take();
        assert_eq!(best["path"], format!("sessions/{}.md", working.id));
        assert_says(&text(&best["snippet"]), &[reason]);
        assert_says(
            &text(&mcp.call("recall", json!({ "context": question }))["memories"][0]["content"]),
            &[reason],
        );
        assert_eq!(mcp.call("handoff_accept", json!({}))["status"], "consumed_by_hook");
    }
    for site in machines {
        flush(site);
        assert_eq!(
            [KEY, &KEY[13..], "ana@example.com"].map(|secret| site.places_holding(secret)).concat(),
            [""; 0]
        );
    }
    assert_eq!(machines[0].json(&["list"])["count"], 5, "only the pages are on show");
}

fn five_agents_on_one_machine(site: Site) {
    let site = laptop(site);
    relay([&site, &site]);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn five_agents_between_two_members(site: Site) {
    let daemon = site.set("OPERATOR_TOKEN", OPERATOR_TOKEN).set("REQUIRE_AGENT_ATTESTATION", "1").serve();
    let acme = shop(&daemon);
    let [ana, bo, stranger] = ["ana", "bo", "cy"]
        .map(|name| member(&daemon.url, &acme.issue(name, "writer")).set("CAPTURE_SHARE", "1"));
    relay([&ana, &bo]);
    assert_eq!(site.places_holding(&KEY[13..]), [""; 0]);
    acme.assert_trail_verifies();

    let outside = Session::new(&stranger, "codex");
    assert_eq!((outside.start().as_str(), &stranger.json(&["query", "Redis"])["count"]), ("", &json!(0)));
    outside.prompt("Plant this in the shop");
    outside.end();
    flush(&stranger);
    assert!(!Session::new(&ana, "codex").start().contains("Plant"), "a stranger's session stays its own");
}

#[test]
fn the_other_agents_get_it_in_their_own_ways() {
    let site = laptop(Site::on_sqlite());
    let kimi = Session::new(&site, "kimi-code");
    assert_eq!((kimi.start(), kimi.prompt("Try Redis")), Default::default());
    kimi.fail("make kimi");
    kimi.end();

    let kiro = Session::new(&site, "kiro");
    assert_says(&kiro.start(), &["Handoff from kimi-code", "cut off: Try Redis", ERROR]);
    kiro.fail("make kiro");
    kiro.stop("");

    let command_code = Session::new(&site, "command-code");
    assert_says(&command_code.start(), &["Handoff from kiro", "make kiro"]);
    command_code.edit("a.rs");
    command_code.stop("");

    let kimi = Session::new(&site, "kimi-code");
    assert_eq!(kimi.start(), "");
    assert!(kimi.prompt("Go on").starts_with("<ai-memory-history>"));
    assert_eq!(kimi.prompt("And on"), "", "only the first prompt carries it");
    kimi.end();

    // It runs Claude Code's hooks, and says where it is only in a variable.
    let devin = site.env("DEVIN_PROJECT_DIR", site.path("project").to_str().unwrap());
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "tangy-peony" });
    assert_says(&hook(&devin, "claude-code", &start), &["Handoff from kimi-code"]);
    assert_eq!(hook(&devin, "devin", &start), "");
    flush(&site);
    assert_eq!(site.json(&["sessions", "show", "tangy-peony"])["agent"], "devin");
}

#[test]
fn cursor_counts_once_though_it_runs_claude_codes_hooks_too() {
    let site = laptop(Site::on_sqlite());
    site.run(&["handoffs", "begin", "Half done", "--next-steps", "Round, then sum"]).ok();
    let cursor = Session::new(&site, "cursor");
    let twice = |name, more| {
        ["claude-code", "cursor"].map(|agent| hook(&site, agent, &cursor.event(name, Value::clone(&more))))
    };
    assert_eq!(twice("SessionStart", json!({ "conversation_id": "empty-state-draft" })), ["", ""]);
    let [first, second] = twice("SessionStart", json!({}));
    assert!(
        first.starts_with("{\"additional_context\"")
            && first.contains("- Round, then sum")
            && second.is_empty(),
        "{first}{second}"
    );
    assert_eq!(twice("UserPromptSubmit", json!({ "prompt": "Go on" }))[0], "{\"continue\":true}\n");
    twice("UserPromptSubmit", json!({ "prompt": "Go on", "generation_id": "g2" }));
    assert_eq!(cursor.stored(), ["Go on", "Go on"]);
    assert_eq!(column(&site.json(&["sessions"])["sessions"], "agent"), ["cursor"]);
}
