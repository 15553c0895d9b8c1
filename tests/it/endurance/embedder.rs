//! An embedder that is flooded, limits our rate, or fails for a while.

use serde_json::json;

use crate::support::models::{FakeEmbedder, MINI_LM, with_models};
use crate::support::*;

on_both_databases!(
    a_rate_limit_slows_a_backlog_and_wastes_nothing,
    a_passing_error_leaves_no_memory_without_meaning;
    slow: one_tenants_backlog_holds_up_no_other,
);

fn a_rate_limit_slows_a_backlog_and_wastes_nothing(site: Site) {
    let embedder = FakeEmbedder::start();
    let daemon = embedder.serving(&site).serve_unsigned();
    let api = daemon.agent("ana");
    api.store("Pets", "a cat");
    daemon.wait_until_embedded();
    embedder.behaviour.lock().throttles_every = Some(2);
    let story = |number| {
        String::from_iter((0..90).map(|line| format!("Story {number} has a line {line} about rain. ")))
    };
    api.store_all(
        (0..4).map(|number| json!({ "title": format!("Story {number}"), "content": story(number) })),
    );
    eventually("the backlog is gone", || {
        assert_eq!(daemon.get("/health").ok()["embedder_ready"], true);
        daemon.get("/health").ok()["embedding_backlog"] == 0
    });
    let mut paid = embedder.behaviour.lock().seen.clone();
    paid.retain(|(_, text)| text.contains("Story"));
    assert_eq!(std::collections::BTreeSet::from_iter(&paid).len(), paid.len(), "a text was paid for twice");
    assert_eq!(api.recall("tac"), ["Pets"]);
}

fn a_passing_error_leaves_no_memory_without_meaning(site: Site) {
    let embedder = FakeEmbedder::start();
    let daemon = embedder.serving(&site).serve_unsigned();
    let api = daemon.agent("ana");
    let status = |content: &str| {
        api.post("/memories", json!({ "title": content, "content": content })).expect(201)["embed_status"]
            .take()
    };
    eventually("the model is there", || status("a dog") == "indexed");
    assert_eq!([status("a cat with venom"), status("some poison")], ["pending", "skipped"]);
    assert_eq!(status("a bird"), "indexed");
    embedder.behaviour.lock().takes_venom = true;
    daemon.wait_until_embedded();
    assert_eq!(api.recall("tac"), ["a cat with venom"]);
}

fn one_tenants_backlog_holds_up_no_other(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let daemon = site.serve_tenants();
    let [noisy, quiet] = ["noisy", "quiet"].map(|name| Tenant::create(&daemon, name).writer("bot"));
    let status = |api: &Api, title: &str, content: &str| {
        api.post("/memories", json!({ "title": title, "content": content })).expect(201)["embed_status"]
            .take()
    };
    eventually("the model is there", || status(&quiet, "Ready", "yes") == "indexed");
    for number in 0..24 {
        let largest = String::from_iter(
            (0..1200).map(|line| format!("Report {number} says that valve {line} is in order today. ")),
        );
        assert_eq!(status(&noisy, &format!("Report {number}"), &largest), "pending");
    }
    quiet.store("Pets", "The kitten sleeps on the sofa");
    eventually("it is found by meaning", || quiet.recall("young cat").contains(&"Pets".to_owned()));
    eventually("some of the backlog is saved", || site.count("vectors") > 2);
    assert!(site.count("vectors") < 26, "the backlog was worked off first");
}
