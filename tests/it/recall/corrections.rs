//! `supersedes` on a store, and the LLM's judgement of what a store replaces.

use serde_json::{Value, json};

use crate::support::llm::{FakeLlm, says};
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(
    a_store_supersedes_on_every_surface,
    a_correction_that_is_refused_stores_nothing,
    going_back_to_an_earlier_text_makes_no_cycle,
    an_llm_links_what_it_finds_replaced,
);

fn successors(found: &Value) -> Vec<(String, Value)> {
    let hits = found["memories"].as_array().unwrap().iter();
    hits.map(|hit| (text(&hit["content"]), hit["superseded_by"].clone())).collect()
}

fn a_store_supersedes_on_every_surface(site: Site) {
    let site = site.set("AGENT_ID", "ana");
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    let row = |content: &str, old: &str| json!({ "title": "Release day", "content": content, "namespace": "shop", "supersedes": [old] });
    let first = ana.store_with("Release day", "We release on Monday.", json!({ "namespace": "shop" }));

    let by_rest = ana.post("/memories", row("Tuesday.", &first[..8])).expect(201);
    assert_eq!((&by_rest["supersedes"], by_rest.get("may_replace")), (&json!([first]), None));
    let in_bulk =
        ana.post("/memories/bulk", json!([row("Wednesday.", &text(&by_rest["id"]))])).ok()["results"][0]
            .take();
    assert_eq!(in_bulk["supersedes"], json!([by_rest["id"]]));
    let mut mcp = StdioMcp::start(&site, &[]);
    let by_mcp = mcp
        .call("store", json!({ "content": "Thursday.", "namespace": "shop", "supersedes": in_bulk["id"] }));
    mcp.close();
    let by_cli = site.json(&["store", "Friday.", "-n", "shop", "--supersedes", &text(&by_mcp["id"])]);

    let found = ana.recalled("release on Monday", json!({ "namespace": "shop" }));
    let after = |next: &Value| json!([next["id"]]);
    let expected = [
        ("Friday.", Value::Null),
        ("Thursday.", after(&by_cli)),
        ("Wednesday.", after(&by_mcp)),
        ("Tuesday.", after(&in_bulk)),
        ("We release on Monday.", after(&by_rest)),
    ];
    assert_eq!(successors(&found), expected.map(|(content, ids)| (content.to_owned(), ids)));
    assert!(found["memories"][0].get("weak").is_none(), "what replaces an answer is an answer");
    let of_the_past = ana.recalled("Did we release on Monday originally?", json!({ "namespace": "shop" }));
    assert_has(&of_the_past["memories"][0], json!({ "id": first, "superseded_by": [by_rest["id"]] }));
    site.run(&["verify-audit-trail"]).ok();
}

fn a_correction_that_is_refused_stores_nothing(site: Site) {
    let daemon = site.serve_unsigned();
    let [ana, bo] = ["ana", "bo"].map(|name| daemon.agent(name));
    let shared = ana.store_with("Shared", "Deploys are on Monday.", json!({ "scope": "collective" }));
    let private = ana.store_with("Private", "My day off is Friday.", json!({ "scope": "private" }));
    let own = bo.store("Own", "Lunch is at noon.");
    let correct = |ids: Value| bo.post("/memories", json!({ "content": "A correction", "supersedes": ids }));
    correct(json!([own, shared])).refused(403, "FORBIDDEN");
    correct(json!([own, private])).refused(404, "NOT_FOUND");
    correct(json!([""])).blames("supersedes");
    correct(json!(vec![&own; 21])).blames("supersedes");
    assert_eq!([site.count("memories"), site.count("links")], [3, 0]);
}

fn going_back_to_an_earlier_text_makes_no_cycle(site: Site) {
    let store = |content: &str, more: &[&str]| site.json(&[&["store", content], more].concat());
    let id = |stored: Value| text(&stored["id"]);
    let thirty = id(store("The gateway's timeout is 30 seconds.", &[]));
    let sixty = id(store("The gateway's timeout is now 60 seconds.", &[]));
    let again = store("The gateway's timeout is 30 seconds.", &[]);
    assert_eq!(
        (&again["action"], column(&again["may_replace"], "id")),
        (&json!("known"), vec![sixty.clone()])
    );

    // Storing a text again confirms what it replaces, and adds no memory.
    assert_eq!(id(store("The gateway's timeout is now 60 seconds.", &["--supersedes", &thirty])), sixty);
    let ninety = id(store("Make that 90.", &["--supersedes", &sixty]));
    let back = id(store("The gateway's timeout is 30 seconds.", &["--supersedes", &ninety]));
    let found = site.json(&["recall", "gateway timeout"])["memories"].take();
    assert_eq!(column(&found, "id"), [back, ninety, sixty, thirty]);
    assert!(found[0].get("superseded_by").is_none(), "{found}");
}

fn an_llm_links_what_it_finds_replaced(site: Site) {
    let llm = FakeLlm::start();
    let daemon = llm.serving(&site).serve_unsigned();
    let change_in = |namespace: &str, more: Value| {
        let here = json!({ "namespace": namespace });
        let old = daemon.store_with(
            "Log retention",
            "Application logs are kept for 14 days.",
            with(here.clone(), more),
        );
        let new =
            json!({ "title": "After the audit", "content": "Application logs are now kept for 90 days." });
        let stored = daemon.post("/memories", with(new, here)).expect(201);
        let links = daemon.get(&format!("/links/{old}")).ok()["links"].take();
        (stored, column(&links, "relation"))
    };
    llm.then([says(json!({ "replaced": [1] })), says(json!({ "replaced": [] }))]);

    let (stored, relations) = change_in("yes", json!({}));
    assert_eq!(
        (column(&stored["replaced"], "title"), relations),
        (vec!["Log retention".to_owned()], vec!["supersedes".to_owned()])
    );
    assert_eq!(llm.asked().len(), 1, "only the store that may replace something asks");
    let (stored, relations) = change_in("no", json!({}));
    assert!(
        stored.get("replaced").or(stored.get("may_replace")).is_none() && relations.is_empty(),
        "{stored}"
    );
    llm.then([says(json!({ "replaced": [7] }))]);
    let (stored, relations) = change_in("confused", json!({}));
    assert!(
        stored["llm_error"].is_string() && stored["may_replace"].is_array() && relations.is_empty(),
        "{stored}"
    );

    llm.asked();
    let (stored, _) = change_in("secret", json!({ "classification": "secret" }));
    assert!(stored["may_replace"].is_array() && llm.asked().is_empty(), "{stored}");
}
