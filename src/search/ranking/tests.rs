//! Tests of the ranking, on an index that is built in memory.

use ai_memory_core::model::{Memory, Time, Usage, Zone};
use ai_memory_store::auth::Viewer;
use serde_json::json;

use crate::{Filter, Indexable, Query, View, rank};

const NOW: &str = "2026-06-15T12:00:00Z";

/// A memory whose id is its title.
fn memory(title: &str, content: &str) -> Memory {
    let state = json!({ "owner": "ana", "born_in": "shop", "accesses_seen": 0, "fields": {
            "title": title, "content": content, "created_at": "2026-01-01T00:00:00Z",
            "namespace": "shop", "tier": "long", "tags": [], "priority": 5, "confidence": 1.0,
            "confidence_source": "default", "source": "api", "memory_kind": "observation", "lifecycle_state": "open",
            "metadata": {}, "citations": [], "reflection_depth": 0, "version": 1, "cid": "",
    }});
    Memory {
        id: title.to_owned(),
        revision: title.to_owned(),
        updated_at: "2026-01-01T00:00:00Z".parse().unwrap(),
        state: serde_json::from_value(state).unwrap(),
        usage: Usage::default(),
        rivals: None,
        merged: Vec::new(),
    }
}

fn filter() -> Filter {
    Filter { now: NOW.parse().unwrap(), ..Filter::new(Viewer::owned_by("ana")) }
}

fn question(text: &str) -> Query {
    Query::question(text, NOW.parse().unwrap(), &Zone::default())
}

fn ranked(memories: &[Memory], query: &Query, filter: &Filter, limit: usize) -> Vec<String> {
    let rows: Vec<Indexable> = memories.iter().cloned().map(Indexable::from_memory).collect();
    rank(&View::from_rows(&rows), query, filter, limit).hits.into_iter().map(|hit| hit.id).collect()
}

#[test]
fn a_rare_word_outweighs_a_common_one() {
    let mut memories: Vec<Memory> =
        (0..20).map(|number| memory(&format!("n{number}"), "the invoice is late")).collect();
    memories.push(memory("rare", "the quokka is late"));
    assert_eq!(ranked(&memories, &question("invoice quokka"), &filter(), 1), ["rare"]);
}

#[test]
fn more_of_the_words_rank_higher_and_none_is_no_hit() {
    let memories = [
        memory("one", "redis restarts"),
        memory("both", "redis eviction policy"),
        memory("none", "lunch menu"),
    ];
    assert_eq!(ranked(&memories, &question("redis eviction"), &filter(), 10), ["both", "one"]);
    assert_eq!(ranked(&memories, &Query::all_words("redis eviction"), &filter(), 10), ["both"]);
}

#[test]
fn a_date_in_the_question_prefers_that_day() {
    let on = |title: &str, time: &str| {
        let mut memory = memory(title, "the deploy failed");
        memory.state.fields.created_at = time.parse::<Time>().unwrap().into();
        memory
    };
    let memories = [on("first", "2026-03-02T09:00:00Z"), on("second", "2026-06-14T09:00:00Z")];
    assert_eq!(ranked(&memories, &question("which deploy failed on 2 March 2026?"), &filter(), 1), ["first"]);
    assert_eq!(ranked(&memories, &question("which deploy failed yesterday?"), &filter(), 1), ["second"]);
}

#[test]
fn a_filter_applies_before_the_limit() {
    let mut memories: Vec<Memory> =
        (0..200).map(|number| memory(&format!("n{number}"), "redis eviction")).collect();
    let mut tagged = memory("tagged", "redis, among many other things that this long text is about");
    tagged.state.fields.tags = vec!["ops".to_owned()];
    memories.push(tagged);
    let only_tagged = Filter { tags: vec!["ops".to_owned()], ..filter() };
    assert_eq!(ranked(&memories, &question("redis eviction"), &only_tagged, 1), ["tagged"]);
}

#[test]
fn expired_memories_and_private_ones_of_others_are_not_found() {
    let [own, mut expired, mut others] = ["own", "expired", "others"].map(|title| memory(title, "redis"));
    expired.state.fields.set_deadline("2026-02-01T00:00:00Z".parse().unwrap());
    others.state.owner = "bo".to_owned();
    assert_eq!(ranked(&[own, expired, others], &question("redis"), &filter(), 10), ["own"]);
}

/// Upper bounds let the ranking skip most memories, which must never change its result.
#[test]
fn the_best_few_are_the_start_of_the_whole_ranking() {
    let words = ["redis", "queue", "invoice", "deploy", "retry", "cache", "tenant"];
    let text = |number: usize| {
        (1..=number % 9 + 1).map(|step| words[number * step % words.len()]).collect::<Vec<_>>().join(" ")
    };
    let memories: Vec<Memory> = (0..500)
        .map(|number| {
            let mut memory = memory(&format!("n{number}"), &text(number));
            memory.state.fields.priority = (number % 10 + 1) as u8;
            memory
        })
        .collect();
    for text in ["redis retry", "deploy cache tenant", "invoice"] {
        let all = ranked(&memories, &question(text), &filter(), memories.len());
        assert_eq!(ranked(&memories, &question(text), &filter(), 5), all[..5], "{text}");
    }
}
