//! The event stream.

use serde_json::json;

use crate::support::events::Stream;
use crate::support::*;

on_both_databases!(
    a_client_that_resumes_on_another_replica_sees_each_event_once_in_order,
    a_stream_tells_only_what_its_caller_may_see,
    a_cursor_from_another_history_is_reset,
    without_a_cursor_the_latest_events_are_given
);

fn a_client_that_resumes_on_another_replica_sees_each_event_once_in_order(site: Site) {
    let replicas = [site.serve_unsigned(), site.serve_unsigned()];
    let (mut stream, mut heard) = (Stream::from_now(&replicas[0], "/events"), Vec::new());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..60 {
                replicas[number % 2].store(&format!("Note {number}"), "x");
            }
            // One entry of the journal will tell of all their expiries.
            replicas[0].store_all(
                (0..300).map(
                    |number| json!({ "title": format!("Brief {number}"), "content": "x", "ttl_secs": 1 }),
                ),
            );
            eventually("they have expired", || replicas[0].get("/memories?limit=1000").ok()["count"] == 60);
            replicas[1].post("/gc", json!({})).ok();
        });
        for turn in 1..=60 {
            heard.extend(stream.take(11));
            stream = Stream::open(&replicas[turn % 2].header("last-event-id", &stream.last_id), "/events");
        }
    });
    assert_eq!(stream.next().unwrap().0, "ready");
    let journal = site.sql("SELECT subjects FROM journal WHERE kind = 'memory' ORDER BY position").join(" ");
    assert_eq!(column(&json!(heard), "memory_id").join(" "), journal);
    assert_eq!((&heard[59]["title"], &heard[659]["event"]), (&json!("Note 59"), &json!("memory_expire")));
    let page = site.json(&["events", "--after", &text(&heard[399]["id"]), "--limit", "2"]);
    assert_has(
        &page,
        json!({ "events": heard[400..402], "next_cursor": heard[401]["id"], "has_more": true }),
    );
}

fn a_stream_tells_only_what_its_caller_may_see(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, issued) = (acme.writer("ana"), acme.issue("bo", "reader"));
    let (bo, shared) = (
        daemon.key(&text(&issued["key"])),
        json!({ "scope": "collective", "namespace": "shop", "tier": "mid" }),
    );
    let (mut his, mut operators) = (
        Stream::from_now(&bo, "/events"),
        Stream::from_now(&acme.operator, "/events?tenant=acme&types=memory_delete"),
    );
    Tenant::create(&daemon, "other").admin.store_with("Theirs", "x", shared.clone());
    let [private, late] = ["Private", "Secret title"].map(|title| ana.store(title, "x"));
    let [one, two] = ["One", "Two"].map(|title| ana.store_with(title, "x", shared.clone()));
    ana.link(&one, "related_to", &private);
    ana.link(&one, "related_to", &two);
    ana.post("/kg/invalidate", json!({ "source_id": one, "target_id": two })).ok();
    ana.post(&format!("/memories/{one}/promote"), json!({})).ok();
    ana.put(&format!("/memories/{late}"), json!({ "title": "Open", "scope": "collective" })).ok();
    ana.post("/consolidate", json!({ "ids": [one, two], "title": "Both" })).expect(201);
    let doomed = ana.store_with("Doomed", "x", shared);
    [&private, &doomed].iter().for_each(|id| drop(ana.delete(&format!("/memories/{id}")).ok()));

    let due = "store store link_created link_invalidated promote update archive archive consolidated link_created link_created store delete";
    let due: Vec<String> = due.split(' ').map(|name| format!("memory_{name}")).collect();
    for heard in [json!(his.take(due.len())), bo.get("/events/page?since=2020-01-01").ok()["events"].take()] {
        assert_eq!(column(&heard, "event"), due);
        assert!(
            ![&*private, "Secret title", "Theirs"].iter().any(|hidden| heard.to_string().contains(*hidden)),
            "{heard}"
        );
    }
    assert_eq!(column(&json!(operators.take(2)), "memory_id"), [private, doomed]);
    bo.get("/events?types=gossip").blames("types[0]");
    bo.header("last-event-id", "7").get("/events").blames("after");
    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    ana.store_with("After", "x", json!({ "scope": "collective" }));
    assert!(his.next().is_none());
}

fn a_cursor_from_another_history_is_reset(site: Site) {
    let (daemon, elsewhere) = (site.serve_unsigned(), Site::on_sqlite());
    elsewhere.run(&["store", "-T", "There", "-c", "x"]).ok();
    daemon.store("Here", "x");
    let mut stream = Stream::open(
        &daemon.header("last-event-id", &text(&elsewhere.json(&["events"])["next_cursor"])),
        "/events",
    );
    assert_eq!(stream.next().unwrap().0, "reset");
    daemon.store("Next", "x");
    assert_eq!(stream.take(1)[0]["title"], "Next");
}

fn without_a_cursor_the_latest_events_are_given(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.agent("bo").store("His", "x");
    let rows: Vec<_> = (0..300).map(|n| json!({ "title": format!("n{n}"), "content": "x" })).collect();
    daemon.agent("cy").post("/memories/bulk", json!(rows)).ok();
    let latest = |agent: &str| daemon.agent(agent).get("/events/page?limit=2").ok()["events"].take();
    assert_eq!(column(&latest("bo"), "title"), ["His"]);
    assert_eq!(column(&latest("cy"), "title"), ["n298", "n299"]);
}
