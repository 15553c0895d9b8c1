//! What recall weighs beside a memory's own words. None of it needs a model.

use serde_json::{Value, json};

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(
    an_answer_is_found_by_its_question,
    links_and_entities_bring_their_memories,
    neighbours_obey_the_filter_and_reveal_nothing_hidden,
    a_successor_comes_before_what_it_supersedes,
    a_date_in_the_question_counts,
    context_tokens_reorder_and_add_nothing,
    as_of_recalls_what_was_known_then,
    observations_record_what_was_returned_and_cited,
);

fn explained(api: &Api, context: &str, more: Value) -> Vec<(String, Value)> {
    let answer = api.recalled(context, with(json!({ "explain": true }), more));
    let rows = answer["memories"].as_array().unwrap().iter().map(|row| {
        let sum: f64 = row["explain"].as_object().unwrap().values().map(|part| part.as_f64().unwrap()).sum();
        assert!((sum - row["score"].as_f64().unwrap()).abs() < 0.002, "{row}");
        (text(&row["title"]), row["explain"].clone())
    });
    rows.collect()
}

fn is_positive(part: &Value) -> bool {
    part.as_f64().unwrap() > 0.0
}

fn an_answer_is_found_by_its_question(site: Site) {
    let daemon = site.serve_unsigned();
    let turns = [
        "Hello.",
        "Hi.",
        "Nice day.",
        "Indeed.",
        "Which broker did we buy?",
        "Kafka.",
        "Good.",
        "Bye.",
        "Bye!",
    ];
    for (n, turn) in turns.iter().enumerate() {
        daemon.store_with(&format!("T{n}"), turn, json!({ "metadata": { "session_id": 1 } }));
        daemon.store_with(&format!("Other {n}"), "Lunch.", json!({ "metadata": { "session_id": "two" } }));
        daemon.store_with(
            &format!("Elsewhere {n}"),
            "Tea.",
            json!({ "namespace": "b", "metadata": { "session_id": 1 } }),
        );
    }
    let hits = explained(&daemon, "the broker we bought", json!({}));
    let found = Vec::from_iter(hits.iter().map(|(title, _)| title.clone()));
    assert_eq!(found[..2], ["T4", "T5"]);
    assert_eq!(sorted(found), ["T2", "T3", "T4", "T5", "T6"]);
    assert!(is_positive(&hits[1].1["session"]) && !is_positive(&hits[1].1["words"]));
    assert_eq!(daemon.search("broker"), ["T4"]);
    assert!(daemon.recall("zeppelin").is_empty());
    assert!(site.run(&["recall", "broker", "--explain"]).ok().contains("+ standing 0."));
}

fn links_and_entities_bring_their_memories(site: Site) {
    let daemon = site.serve_unsigned();
    let outage = daemon.store_with("Outage", "Checkout was down.", json!({ "entity_id": "payments" }));
    let cause = daemon.store("Cause", "An expired certificate.");
    daemon.store_with("Owner", "Team Blue runs it.", json!({ "entity_id": "payments" }));
    daemon.store_with("Lunch", "At noon.", json!({ "entity_id": "office" }));
    assert_eq!(daemon.recall("checkout"), ["Outage", "Owner"]);
    daemon.link(&cause, "related_to", &outage);
    let hits = explained(&daemon, "checkout", json!({}));
    assert_eq!(Vec::from_iter(hits.iter().map(|(title, _)| title)), ["Outage", "Cause", "Owner"]);
    assert!(is_positive(&hits[1].1["links"]) && is_positive(&hits[2].1["entities"]));
    daemon
        .send(reqwest::Method::DELETE, "/links", Some(json!({ "source_id": cause, "target_id": outage })))
        .ok();
    assert_eq!(daemon.recall("checkout"), ["Outage", "Owner"]);
}

fn neighbours_obey_the_filter_and_reveal_nothing_hidden(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let tied = |more: Value| with(json!({ "metadata": { "session_id": "s" }, "entity_id": "e" }), more);
    let open =
        ana.store_with("Question", "Which broker?", tied(json!({ "scope": "collective", "tags": ["keep"] })));
    let alone = explained(&bo, "broker kafka", json!({}));
    let hidden = ana.store_with("Answer", "Kafka.", tied(json!({ "scope": "private" })));
    ana.link(&hidden, "supersedes", &open);

    assert_eq!(ana.recall("broker"), ["Answer", "Question"]);
    assert_eq!(ana.recall_with("broker", json!({ "tags": "keep" })), ["Question"]);
    assert_eq!(explained(&bo, "broker kafka", json!({})), alone);
    assert!(!bo.recalled("broker", json!({})).to_string().contains(&hidden));
    assert!(bo.recall("kafka").is_empty());
}

fn a_successor_comes_before_what_it_supersedes(site: Site) {
    let daemon = site.serve_unsigned();
    let leeds = daemon.store_with("Office is in Leeds", "The office is in Leeds.", json!({ "priority": 10 }));
    let york = daemon.store("Office is in York", "We are in York now.");
    assert_eq!(daemon.recall("where is the office"), ["Office is in Leeds", "Office is in York"]);
    daemon.link(&york, "supersedes", &leeds);
    let answer = daemon.recalled("where is the office", json!({}));
    assert_eq!(titles(&answer), ["Office is in York", "Office is in Leeds"]);
    assert_eq!(answer["memories"][1]["superseded_by"], json!([york]));

    let mut mcp = StdioMcp::start(&site, &[]);
    let explained_over_mcp = mcp.call("recall", json!({ "context": "office", "explain": true }));
    assert!(is_positive(&explained_over_mcp["memories"][0]["explain"]["successor"]));
    let table =
        daemon.post("/recall", json!({ "context": "office", "format": "toon_compact" })).ok().to_string();
    assert!(table.contains(&format!("superseded:{leeds}")), "{table}");

    let remote = daemon.store("All remote", "Everyone works from home.");
    daemon.link(&remote, "supersedes", &york);
    assert_eq!(daemon.recall_with("leeds", json!({ "limit": 1 })), ["All remote"]);
    assert!(is_positive(&explained(&daemon, "leeds", json!({}))[0].1["successor"]));
    daemon.link(&leeds, "supersedes", &remote);
    assert_eq!(daemon.recall("leeds").len(), 3);
}

fn a_date_in_the_question_counts(site: Site) {
    let daemon = site.serve_unsigned();
    for day in ["2024-03-05", "2024-06-11", "2024-09-17"] {
        daemon.store(&format!("Deploy {day}"), "We deployed.");
    }
    assert_eq!(daemon.recall("what did we deploy in June?")[0], "Deploy 2024-06-11");
    assert_eq!(daemon.recall("deploy on the 4th of March")[0], "Deploy 2024-03-05");
    let hits = explained(&daemon, "what happened this week?", json!({}));
    assert!(hits.len() == 3 && is_positive(&hits[0].1["date"]));
    assert!(daemon.recall("what happened three weeks ago?").is_empty());
}

fn context_tokens_reorder_and_add_nothing(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store("One", "The pool holds twenty connections.");
    daemon.store("Two", "The pool holds twenty swimmers.");
    daemon.store("Three", "Connections and swimmers.");
    assert_eq!(daemon.recall_with("pool", json!({ "context_tokens": ["connection"] })), ["One", "Two"]);
    assert_eq!(daemon.recall_with("pool", json!({ "context_tokens": ["swimmer", "towel"] })), ["Two", "One"]);
}

fn as_of_recalls_what_was_known_then(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let [edited, superseded, deleted, withdrawn] = ["Edited", "Superseded", "Deleted", "Withdrawn"]
        .map(|title| ana.store_with(title, "The office is in Leeds.", json!({ "scope": "collective" })));
    let then = json!({ "as_of": ana.memory(&withdrawn)["updated_at"] });
    ana.put(&format!("/memories/{edited}"), json!({ "content": "The office is in York." })).ok();
    ana.put(&format!("/memories/{withdrawn}"), json!({ "metadata": { "scope": "private" } })).ok();
    ana.delete(&format!("/memories/{deleted}")).ok();
    ana.link(&edited, "supersedes", &superseded);
    ana.store_with("Later", "The office has a cat.", json!({ "scope": "collective" }));

    let past = bo.recalled("office", then.clone());
    assert_eq!(titles(&past), ["Superseded", "Edited"]);
    assert_eq!(column(&past["memories"], "content"), ["The office is in Leeds."; 2]);
    assert_eq!(sorted(ana.recall_with("leeds", then.clone())), ["Edited", "Superseded", "Withdrawn"]);
    assert!(ana.recall_with("york", then).is_empty());
    assert!(ana.recall_with("office", json!({ "as_of": "2020-01-01T00:00:00Z" })).is_empty());
    assert_eq!(ana.recall_with("office", json!({ "as_of": "2999-01-01T00:00:00Z" })), ana.recall("office"));
}

fn observations_record_what_was_returned_and_cited(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let [first, second] = [("Kafka", "Kafka."), ("Queue", "Kafka, they say.")]
        .map(|(title, content)| ana.store(title, content));
    let recall_id = ana.recalled("kafka", json!({}))["recall_id"].clone();
    ana.store_with(
        "Plan",
        "Use it.",
        json!({ "recall_id": recall_id, "cited_memory_ids": [second, second] }),
    );
    bo.store_with("Meddling", "Me too.", json!({ "recall_id": recall_id, "cited_memory_ids": [first] }));

    let observed =
        |api: &Api, query: Value| api.post("/memory_recall_observations", query).ok()["observations"].clone();
    let all = observed(&ana, json!({ "recall_id": recall_id }));
    assert_has(&all[0], json!({ "memory_id": first, "rank": 1, "consumed": false, "retriever": "keyword" }));
    assert_has(&all[1], json!({ "memory_id": second, "rank": 2, "consumed": true }));
    assert_eq!(column(&observed(&ana, json!({ "consumed": true })), "memory_id"), [second]);
    assert_eq!(column(&observed(&ana, json!({ "consumed": false })), "memory_id"), [first]);
    assert_eq!(observed(&ana, json!({ "since": time_in(60) })), json!([]));
    assert_eq!(observed(&bo, json!({})), json!([]));

    site.sql("UPDATE recalls SET observed_at = 0");
    site.json(&["gc"]);
    assert_eq!(site.count("recalls"), 0);
}
