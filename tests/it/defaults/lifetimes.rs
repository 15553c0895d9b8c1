use serde_json::json;

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Site, assert_has, seconds_from_now, text, time_in};

on_both_databases!(
    a_memory_with_no_tier_lasts_however_it_is_stored,
    an_answer_says_when_its_memory_will_expire,
    no_use_extends_or_lifts_a_deadline,
    a_lower_tier_is_refused_rather_than_ignored,
    a_repeat_has_the_lifetime_that_it_asks_for,
);

const DAY: i64 = 86_400;

fn a_memory_with_no_tier_lasts_however_it_is_stored(site: Site) {
    let site = site.with_clock();
    let daemon = site.serve_unsigned();
    let id = daemon.store("Over REST", "quince");
    daemon.store_all([json!({ "content": "A quince in bulk" })]);
    site.run(&["store", "A quince from the CLI"]).ok();
    StdioMcp::start(&site, &[]).call("store", json!({ "content": "A quince over MCP" }));
    daemon.post("/memory_reflect", json!({ "source_ids": [id], "content": "Quinces recur" })).ok();
    daemon.post("/notify", json!({ "to": "bo", "payload": "Your quince is here" })).expect(201);
    daemon.post("/transcripts", json!({ "content": "We talked of quinces" })).expect(201);
    daemon
        .post("/handoffs", json!({ "project": "shop", "summary": "Half of the quinces are picked" }))
        .expect(201);
    daemon.store_with("Chosen", "quince", json!({ "tier": "mid" }));

    site.move_clock(800 * DAY);
    assert_eq!(daemon.post("/gc", json!({})).ok()["collected"], 1);
    assert_eq!(site.count("memories WHERE expires_at IS NULL AND archived_at IS NULL"), 8);
}

fn an_answer_says_when_its_memory_will_expire(site: Site) {
    let daemon = site.serve_unsigned();
    let stored = daemon.post("/memories", json!({ "content": "Lasting" })).expect(201);
    assert_has(&stored, json!({ "tier": "long", "expires_at": null }));
    let (short, id) = (json!({ "content": "Passing", "tier": "short" }), &stored["id"]);
    let answers = [
        daemon.post("/memories", short.clone()).expect(201),
        daemon.post("/memories/bulk", json!([{ "content": "In bulk", "tier": "short" }])).ok()["results"][0]
            .take(),
        StdioMcp::start(&site, &[]).call("store", short),
        daemon.post("/notify", json!({ "to": "bo", "payload": "Soon", "tier": "short" })).expect(201),
        daemon.post("/memory_reflect", json!({ "source_ids": [id], "content": "Hm", "tier": "short" })).ok(),
        daemon.post("/offloads", json!({ "content": "A log", "ttl_seconds": 6 * 3600 })).expect(201),
    ];
    for answer in answers {
        assert!((6 * 3600 - seconds_from_now(&answer["expires_at"])).abs() < 120, "{answer}");
    }
    assert!(site.run(&["store", "-t", "mid", "For a week"]).ok().contains("it expires in 6d"));
    assert!(!site.run(&["store", "For good"]).ok().contains("expires"));
}

fn no_use_extends_or_lifts_a_deadline(site: Site) {
    let site = site.with_clock();
    let daemon = site.serve_unsigned();
    let mut ids = Vec::new();
    for tier in [json!("short"), json!("mid"), json!(null)] {
        for (field, value) in [("ttl_secs", json!(900)), ("expires_at", json!(time_in(900)))] {
            ids.push(daemon.store_with(
                &format!("{tier} {field}"),
                "quince",
                json!({ "tier": tier, field: value }),
            ));
        }
    }
    ids.push(daemon.store_with("Edited", "quince", json!({ "tier": "mid" })));
    daemon.put(&format!("/memories/{}", ids[6]), json!({ "expires_at": time_in(900) })).ok();
    daemon.post("/archive", json!({ "ids": [ids[0]] })).ok();
    daemon.post(&format!("/archive/{}/restore", ids[0]), json!({})).ok();
    let by_tier = daemon.store_with("By its tier", "quince", json!({ "tier": "mid" }));
    let deadlines = || Vec::from_iter(ids.iter().map(|id| text(&daemon.memory(id)["expires_at"])));
    let given = deadlines();

    (0..6).for_each(|_| assert_eq!(daemon.recall("quince").len(), 8));
    daemon.post("/gc", json!({})).ok();
    assert_eq!(deadlines(), given);
    assert_has(&daemon.memory(&by_tier), json!({ "tier": "long", "expires_at": null }));
    site.move_clock(901);
    assert_eq!(daemon.recall("quince"), ["By its tier"]);
    assert_has(&site.json(&["make-lasting"]), json!({ "expiring": 0, "expired": 0 }));
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn a_repeat_has_the_lifetime_that_it_asks_for(site: Site) {
    let daemon = site.serve_unsigned();
    let store = |ttl_secs: Option<i64>| {
        daemon.post("/memories", json!({ "content": "Quince", "ttl_secs": ttl_secs }))
    };
    let id = text(&store(Some(1000)).expect(201)["id"]);
    for ttl_secs in [DAY, 500] {
        assert!((ttl_secs - seconds_from_now(&store(Some(ttl_secs)).body["expires_at"])).abs() < 120);
    }
    let table = StdioMcp::start(&site, &[]).try_call("list", json!({})).unwrap();
    assert!(table.contains(&format!("has_deadline:{id}")), "{table}");
    assert!(store(None).body["expires_at"].is_null());
    assert_eq!(site.count("memories WHERE expires_at IS NULL"), 1);
}

fn a_lower_tier_is_refused_rather_than_ignored(site: Site) {
    let id = text(&site.json(&["store", "Lasting"])["id"]);
    site.run(&["update", &id, "-t", "short", "-p", "9"]).fails(2, "cannot be lowered");
    assert_has(&site.json(&["get", &id]), json!({ "tier": "long", "priority": 5 }));
}
