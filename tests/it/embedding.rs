//! Vectors keep up with writes, replicas, outages and changes of model.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::models::FakeEmbedder;
use crate::support::*;

on_both_databases!(
    a_store_or_an_edit_is_recalled_by_meaning_at_once,
    replicas_see_each_others_writes_and_deletes_at_once,
    a_bulk_load_is_embedded_in_the_background,
    a_recall_does_not_wait_for_a_store_that_is_not_answered_yet,
    health_shows_the_backlog_while_the_model_loads,
    an_outage_falls_back_to_words_and_is_caught_up,
    vectors_of_different_models_never_meet,
    reembed_changes_the_model_while_serving_and_resumes,
    a_cancelled_change_of_model_stays_cancelled,
    one_shot_commands_leave_no_backlog,
    the_past_is_recalled_by_its_own_meaning,
    rankings_survive_the_snapshot
    ; slow:
    filters_are_exact_among_many_closer_rows,
);

fn fillers(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| json!({ "title": format!("Filler f{n}x"), "content": format!("filler g{n}x") }))
}

fn a_store_or_an_edit_is_recalled_by_meaning_at_once(site: Site) {
    let embedder = FakeEmbedder::start();
    let daemon = embedder.serving(&site).serve_unsigned();
    let stored = daemon.post("/memories", json!({ "title": "Pet", "content": "cat" })).expect(201);
    assert_eq!((&stored["embed_status"], site.count("vectors")), (&json!("indexed"), 1));
    let answer = daemon.recalled("tac", json!({}));
    assert_eq!((titles(&answer), &answer["mode"]), (vec!["Pet".to_owned()], &json!("hybrid")));
    assert!(daemon.recall_with("tac", json!({ "match_by": "words" })).is_empty());
    assert!(daemon.recall("unrelated").is_empty());

    let path = format!("/memories/{}", text(&stored["id"]));
    let before = embedder.times_embedded("first-384", "Pet");
    daemon.put(&path, json!({ "priority": 9 })).ok();
    assert_eq!(embedder.times_embedded("first-384", "Pet"), before);
    daemon.put(&path, json!({ "content": "dog" })).ok();
    assert_eq!((daemon.recall("god"), daemon.recall("tac")), (vec!["Pet".to_owned()], vec![]));
    daemon.store_with("Pet", "rat", json!({ "on_conflict": "merge" }));
    assert_eq!((daemon.recall("tar"), daemon.recall("god")), (vec!["Pet".to_owned()], vec![]));
    daemon.delete(&path).ok();
    assert_eq!(site.count("vectors"), 0);
}

fn replicas_see_each_others_writes_and_deletes_at_once(site: Site) {
    let embedder = FakeEmbedder::start();
    let replica = |name: &str| {
        embedder.serving(&site).set("INDEX_DIR", site.path(name).to_str().unwrap()).serve_unsigned()
    };
    let replicas = [replica("one"), replica("two")];
    for round in 0..10 {
        let (writer, reader) = (&replicas[round % 2], &replicas[1 - round % 2]);
        let id = writer.store("Pet", &format!("cat{round}"));
        assert_eq!(reader.recall(&format!("{round}tac")), ["Pet"]);
        writer.delete(&format!("/memories/{id}")).ok();
        assert!(reader.recall(&format!("{round}tac")).is_empty());
    }
}

fn health_shows_the_backlog_while_the_model_loads(site: Site) {
    let embedder = FakeEmbedder::start();
    embedder.behaviour.lock().is_loading = true;
    let daemon = embedder.serving(&site).serve_unsigned();
    daemon.store_all(fillers(20));
    let health = daemon.get("/health").ok();
    assert_eq!((&health["embedder"]["state"], &health["embedding_backlog"]), (&json!("loading"), &json!(20)));

    embedder.behaviour.lock().is_loading = false;
    daemon.wait_until_embedded();
    assert_eq!(site.count("vectors"), 20);
}

fn a_bulk_load_is_embedded_in_the_background(site: Site) {
    let embedder = FakeEmbedder::start();
    embedder.behaviour.lock().stalls_batches_of = Some("first-384");
    let daemon = embedder.serving(&site).serve_unsigned();
    let odd =
        [json!({ "title": "Pet", "content": "cat" }), json!({ "title": "Refused", "content": "poison ivy" })];
    daemon.store_all(fillers(97).chain(odd).chain([json!({ "title": "Fatal", "content": "venom" })]));
    eventually("health shows the backlog", || daemon.get("/health").ok()["embedding_backlog"] == 100);
    eventually("recall says what it could not compare", || {
        daemon.recalled("cat", json!({}))["unembedded"] == 100
    });
    assert_eq!(daemon.recall("cat"), ["Pet"]);

    embedder.behaviour.lock().stalls_batches_of = None;
    eventually("all but one are embedded", || daemon.get("/health").ok()["embedding_backlog"] == 1);
    embedder.behaviour.lock().takes_venom = true;
    daemon.wait_until_embedded();
    assert_eq!(daemon.recalled("tac", json!({})).get("unembedded"), None);
    assert_eq!(daemon.recall("tac")[0], "Pet");
    assert_eq!(daemon.recall("ivy")[0], "Refused");
    let copy = daemon.post("/check_duplicate", json!({ "title": "Refused", "content": "poison ivy" })).ok();
    assert_eq!(copy["is_duplicate"], true);
    assert!(!daemon.log().contains("poison"));
}

fn a_recall_does_not_wait_for_a_store_that_is_not_answered_yet(site: Site) {
    let embedder = FakeEmbedder::start();
    let daemon = embedder.serving(&site).serve_unsigned();
    daemon.wait_until_embedded();
    daemon.store("Old", "cat");
    embedder.behaviour.lock().holds = Some("first-384");
    std::thread::scope(|scope| {
        scope.spawn(|| daemon.store("New", "cat"));
        eventually("the store waits for the embedder", || embedder.behaviour.lock().held > 0);
        let meanwhile = daemon.recalled("tac", json!({}));
        embedder.behaviour.lock().holds = None;
        assert_has(&meanwhile, json!({ "mode": "hybrid", "count": 1, "unembedded": 1 }));
    });
    assert_eq!(sorted(daemon.recall("tac")), ["New", "Old"]);
}

fn an_outage_falls_back_to_words_and_is_caught_up(site: Site) {
    let embedder = FakeEmbedder::start();
    embedder.behaviour.lock().is_down = true;
    let daemon = embedder.serving(&site).serve_unsigned();
    for (pet, backwards) in [("cat", "tac"), ("dog", "god")] {
        embedder.behaviour.lock().is_down = true;
        let stored = daemon.post("/memories", json!({ "title": pet, "content": pet })).expect(201);
        assert_eq!(stored["embed_status"], "pending");
        assert_has(&daemon.recalled(pet, json!({})), json!({ "mode": "keyword", "count": 1 }));
        let health = daemon.get("/health").ok();
        assert_has(&health, json!({ "status": "ok", "tier": "keyword", "embedder_ready": false }));
        assert_eq!(health["embedder"]["state"], "unavailable");

        embedder.behaviour.lock().is_down = false;
        daemon.wait_until_embedded();
        assert_eq!(daemon.recall(backwards), [pet]);
        assert_has(&daemon.get("/health").ok(), json!({ "tier": "semantic", "embedder_ready": true }));
    }
    assert!(daemon.log().contains("first-384, which is unavailable: it answered 503"), "{}", daemon.log());
}

fn filters_are_exact_among_many_closer_rows(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site).set("EMBED_MODEL", "first-48");
    let (daemon, sketching) = (site.serve_unsigned(), site.set("INDEX_MAX_EXACT_SCAN", "0").serve_unsigned());
    let wanted = json!({ "namespace": "wanted", "tags": ["wanted"], "tier": "long", "priority": 9, "kind": "decision" });
    for batch in 0..20 {
        daemon.store_all((0..1000).map(
            |n| json!({ "title": format!("{batch}x{n}"), "content": "cat cat cat cat", "tier": "mid" }),
        ));
        daemon.wait_until_embedded();
    }
    daemon.store_all(
        (0..8).map(|n| with(json!({ "title": format!("Wanted {n}"), "content": "cat cat" }), wanted.clone())),
    );
    assert!(daemon.recall("tac").iter().all(|title| !title.starts_with("Wanted")));
    let expected = Vec::from_iter((0..8).map(|n| format!("Wanted {n}")));
    for filter in [
        json!({ "namespace": "wanted" }),
        json!({ "tags": "wanted" }),
        json!({ "tier": "long" }),
        json!({ "min_priority": 9 }),
        json!({ "kinds": ["decision"] }),
    ] {
        for api in [&daemon, &sketching] {
            assert_eq!(sorted(api.recall_with("tac", with(json!({ "limit": 8 }), filter.clone()))), expected);
        }
    }
}

#[test]
#[ignore = "slow: .ci/full runs it"]
fn sketches_keep_the_best_and_spare_most_comparisons() {
    const ROWS: usize = 4096;
    let (embedder, mut dice) = (FakeEmbedder::start(), StdRng::seed_from_u64(2));
    embedder.behaviour.lock().has_dense_vectors = true;
    let site = embedder.serving(&Site::on_sqlite());
    let mut words = |count: usize| {
        Vec::from_iter((0..count).map(|_| format!("w{}x", dice.random_range(0..300)))).join(" ")
    };
    let loader = site.serve_unsigned();
    // All share two words, so that their vectors lean one way. Some have a vector for each sentence.
    loader.store_all((0..ROWS).map(|n| {
        let more = if n % 64 == 0 { ". Nothing else happened on that day".repeat(20) } else { String::new() };
        let (content, tag) = (format!("tea pot {}{more}", words(6)), format!("third{}", n % 3));
        json!({ "title": format!("n{n}x"), "content": content, "tags": [tag] })
    }));
    loader.wait_until_embedded();
    let with_one_segment = |name: &str| site.set("INDEX_DIR", site.path(name).to_str().unwrap());
    let exact = with_one_segment("exact").serve_unsigned();
    let sketching = with_one_segment("sketching").set("INDEX_MAX_EXACT_SCAN", "1000").serve_unsigned();

    for terms in
        [json!({ "match_by": "meaning" }), json!({}), json!({ "match_by": "meaning", "tags": "third1" })]
    {
        let mut kept = 0;
        for _ in 0..30 {
            let question = format!("tea pot {}", words(4));
            let [best, found] = [&exact, &sketching].map(|api| api.recall_with(&question, terms.clone()));
            kept += best.iter().filter(|title| found.contains(title)).count();
        }
        assert!(kept >= 285, "{kept} of 300 with {terms}");
    }
    let copy = exact.get("/search?q=n77x").ok()["results"][0].take();
    let check =
        |api: &Api| api.post("/check_duplicate", json!({ "title": "x77n", "content": copy["content"] })).ok();
    assert_has(&check(&exact), json!({ "suggested_merge": copy["id"], "candidates_scanned": ROWS }));
    let checked = check(&sketching);
    assert_eq!(checked["nearest"], check(&exact)["nearest"]);
    assert!(checked["candidates_scanned"].as_u64().unwrap() < ROWS as u64 / 4, "{checked}");
}

fn vectors_of_different_models_never_meet(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site);
    let first = site.serve_unsigned();
    first.store_all(fillers(40).chain([json!({ "title": "Pet", "content": "cat" })]));
    first.wait_until_embedded();
    first.stop();
    for model in ["second-768", "third-768"] {
        embedder.behaviour.lock().stalls_batches_of = Some(model);
        let daemon = site.set("EMBED_MODEL", model).serve_unsigned();
        eventually("it starts from nothing", || daemon.recalled("cat", json!({}))["unembedded"] == 41);
        assert_eq!((daemon.recall("cat"), daemon.recall("tac")), (vec!["Pet".to_owned()], vec![]));
        embedder.behaviour.lock().stalls_batches_of = None;
        daemon.wait_until_embedded();
        assert_eq!(daemon.recall("tac"), ["Pet"]);
    }
    assert_eq!(site.count("vectors"), 3 * 41);
    assert_has(
        &site.set("EMBED_MODEL", "third-768").json(&["reembed"]),
        json!({ "embedded": 0, "done": true }),
    );
    assert_eq!(site.count("vectors"), 41);
}

fn reembed_changes_the_model_while_serving_and_resumes(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site);
    let daemon = site.serve_unsigned();
    daemon.store_all(fillers(39).chain([json!({ "title": "Pet", "content": "cat" })]));
    daemon.wait_until_embedded();
    site.run(&["reembed", "--model", "unknown"]).fails(6, "has the model `unknown`");
    assert_has(
        &site.json(&["reembed", "--model", "second-256", "--dry-run"]),
        json!({ "remaining": 40, "embedded": 0 }),
    );

    // One at a time gets through, and the daemon's own batches do not.
    embedder.behaviour.lock().stalls_batches_of = Some("second-256");
    let mut remaining = Value::Null;
    eventually("a step is taken", || {
        remaining =
            daemon.post("/reembed", json!({ "model": "second-256", "batch": 1 })).body["remaining"].clone();
        !remaining.is_null()
    });
    assert_eq!(remaining, 39);
    assert_eq!(
        (daemon.recall("tac"), embedder.times_embedded("second-256", "tac")),
        (vec!["Pet".to_owned()], 0)
    );
    daemon.store("Other pet", "dog");
    drop(daemon);

    embedder.behaviour.lock().stalls_batches_of = None;
    assert_has(
        &site.json(&["reembed", "--batch", "7"]),
        json!({ "embedded": 40, "remaining": 0, "serving": "second-256" }),
    );
    let daemon = site.serve_unsigned();
    assert_eq!(
        (daemon.recall("god"), embedder.times_embedded("second-256", "god")),
        (vec!["Other pet".to_owned()], 1)
    );
    assert_eq!(
        (site.count("vectors"), &daemon.get("/health").ok()["embedder"]["model"]),
        (41, &json!("second-256"))
    );
    daemon.agent("bo").post("/reembed", json!({})).refused(403, "FORBIDDEN");
}

fn a_cancelled_change_of_model_stays_cancelled(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site);
    site.json(&["store", "-T", "Pet", "-c", "cat"]);
    embedder.behaviour.lock().holds = Some("second-256");
    std::thread::scope(|scope| {
        let change = scope.spawn(|| site.run(&["reembed", "--model", "second-256"]));
        eventually("its last step has begun", || embedder.behaviour.lock().held > 0);
        site.json(&["reembed", "--model", "first-384"]);
        embedder.behaviour.lock().holds = None;
        change.join().unwrap().fails(5, "another model");
    });
    let health = site.json(&["health"]);
    assert_eq!(
        (&health["embedder"]["model"], &health["embedding_backlog"]),
        (&json!("first-384"), &json!(0))
    );
}

fn one_shot_commands_leave_no_backlog(site: Site) {
    let embedder = FakeEmbedder::start();
    let ollama =
        embedder.serving(&site).set("EMBED_BACKEND", "ollama").set("EMBED_BASE_URL", &embedder.server.url);
    site.json(&["store", "-T", "Pet", "-c", "cat"]);
    assert_eq!(titles(&ollama.json(&["recall", "tac"])), ["Pet"]);
    let rows = site.write("rows.json", json!(Vec::from_iter(fillers(100))).to_string());
    ollama.json(&["bulk", &rows]);
    assert_eq!(site.count("vectors"), 101);

    embedder.behaviour.lock().key = Some("sesame");
    let refused = ollama.run(&["recall", "cat"]);
    assert!(refused.stderr.contains("check AI_MEMORY_EMBED_API_KEY"), "{}", refused.stderr);
    assert!(refused.ok().contains("Pet"));
    assert_eq!(ollama.set("EMBED_API_KEY", "sesame").json(&["recall", "tac"])["mode"], "hybrid");
}

fn the_past_is_recalled_by_its_own_meaning(site: Site) {
    let embedder = FakeEmbedder::start();
    let daemon = embedder.serving(&site).serve_unsigned();
    let id = daemon.store("Pet", "cat");
    let then = json!({ "as_of": daemon.memory(&id)["updated_at"] });
    daemon.put(&format!("/memories/{id}"), json!({ "content": "dog" })).ok();
    let long = daemon.store_with(
        "Long",
        &"A sentence that is long enough. ".repeat(300),
        json!({ "namespace": "b" }),
    );
    let later = json!({ "as_of": daemon.memory(&long)["updated_at"], "namespace": "global" });
    daemon.put(&format!("/memories/{long}"), json!({ "content": "short" })).ok();
    daemon.put(&format!("/memories/{id}"), json!({ "content": "dog again" })).ok();
    let answer = daemon.recalled("god", later);
    assert_eq!((titles(&answer), answer.get("unembedded")), (vec!["Pet".to_owned()], None));
    assert_eq!(column(&daemon.recalled("tac", then.clone())["memories"], "content"), ["cat"]);
    assert!(daemon.recall_with("god", then).is_empty());
}

fn rankings_survive_the_snapshot(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site).set("INDEX_MAX_TAIL", "7");
    let daemon = site.serve_unsigned();
    let mut last = daemon.store("First", "cat");
    for n in 0..40 {
        let more = json!({ "metadata": { "session_id": format!("s{}", n % 3) }, "entity_id": format!("e{}", n % 4) });
        let id =
            daemon.store_with(&format!("Note {n}"), &format!("w{}x v{}x u{}x", n % 5, n % 7, n % 2), more);
        if n % 6 == 0 {
            daemon.link(&id, "supersedes", &last);
        }
        last = id;
    }
    let rankings = |api: &Api| {
        ["x1w v2x", "u0x cat", "x3v"].map(|query| {
            let rows = &api.recalled(query, json!({ "limit": 30 }))["memories"];
            assert!(rows.as_array().unwrap().len() > 5);
            Vec::from_iter(
                rows.as_array().unwrap().iter().map(|row| (row["title"].clone(), row["score"].clone())),
            )
        })
    };
    eventually("there is a snapshot", || site.files().iter().any(|file| file.ends_with("manifest")));
    let before = rankings(&daemon);
    drop(daemon);
    assert_eq!(rankings(&site.serve_unsigned()), before);
    assert_eq!(
        rankings(&site.set("INDEX_DIR", site.path("anew").to_str().unwrap()).serve_unsigned()),
        before
    );
}
