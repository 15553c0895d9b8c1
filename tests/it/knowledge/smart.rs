//! What the LLM does for recalls and stores.

use super::*;
use crate::support::llm::{Reply, says};
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::models::FakeEmbedder;

on_both_databases!(
    a_recall_is_expanded_and_reordered_or_goes_on_without,
    tags_and_contradictions_are_asked_for,
    a_store_updates_and_retires_only_its_siblings,
    a_bad_verdict_changes_nothing_else,
    kinds_refine_only_the_default,
    atoms_take_the_place_and_the_readers_of_their_source,
    policies_atomise_at_once_or_later,
    a_text_is_ingested_by_stages_and_never_lost,
    personas_have_versions_and_their_sources_readers,
    summaries_are_written_or_done_without,
    what_the_model_cannot_carry_over_is_not_replaced,
);

const OLD: &str = "The billing service deploys on Tuesdays, after the tests have passed.";
const NEW: &str = "The billing service does not deploy on Tuesdays any more, but on Fridays.";

fn store(api: &Api, title: &str, content: &str, more: Value) -> Value {
    api.post("/memories", with(json!({ "title": title, "content": content }), more)).expect(201)
}

fn verdicts(all: &[(&str, &str, &str)]) -> Reply {
    let verdict = |(id, verb, text): &(&str, &str, &str)| json!({ "candidate_id": id, "verb": verb, "merged_content": text });
    says(json!({ "verdicts": Value::from_iter(all.iter().map(verdict)) }))
}

fn a_recall_is_expanded_and_reordered_or_goes_on_without(site: Site) {
    let Stage { llm, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    ana.store("Prices", "Prices, prices and prices");
    ana.store("Lists", "Some lists have prices among many other things");
    ana.store("Units", "We count in cents");
    bob.store("Bob's prices", "Prices by the quokka");
    assert_eq!(ana.recall("prices"), ["Prices", "Lists"]);
    assert_eq!(llm.heard(), "");

    let expanded = ana.recalled("prices", json!({ "expand": true }));
    assert_eq!(
        (sorted(titles(&expanded)), texts(&expanded["expanded_terms"]).len()),
        (["Lists", "Prices", "Units"].map(String::from).into(), 2)
    );
    llm.then([says(json!({ "ranking": [2] }))]);
    let reordered = ana.recalled("prices", json!({ "llm_rerank": true, "limit": 1 }));
    assert_eq!((titles(&reordered), &reordered["llm_reranked"]), (vec!["Lists".to_owned()], &json!(true)));
    assert!(!llm.heard().contains("quokka"));

    for replies in [
        [Reply::Status(500), says(json!({ "ranking": [2, 7] }))],
        [says(""), says(json!({ "ranking": [0] }))],
    ] {
        llm.then(replies);
        let plain = ana.recalled("prices", json!({ "expand": true, "llm_rerank": true }));
        assert_eq!(titles(&plain), ["Prices", "Lists"]);
        assert!(plain["llm_error"].is_string() && plain["llm_reranked"].is_null(), "{plain}");
    }
    let always = llm.serving(&site).set("LLM_EXPAND_QUERIES", "1").serve_tenants();
    assert_eq!(ana.at(&always.url).recall("prices").len(), 3);
    assert_eq!(ana.at(&always.url).recall_with("prices", json!({ "expand": false })).len(), 2);
}

fn tags_and_contradictions_are_asked_for(site: Site) {
    let Stage { llm, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    let old = ana.store_with("Deploy day", OLD, json!({ "tags": ["Billing"], "scope": "collective" }));
    assert_has(
        &bob.post("/auto_tag", json!({ "memory_id": old })).ok(),
        json!({ "tags": ["money-matters", "billing"], "memory_id": old }),
    );
    assert_eq!(bob.post("/auto_tag", json!({ "title": "T", "content": "C" })).ok()["tags"][1], "billing");
    bob.post(&format!("/memories/{old}/auto_tag"), json!({})).refused(403, "FORBIDDEN");
    let tagged = ana.post(&format!("/memories/{old}/auto_tag"), json!({})).ok();
    assert_has(&tagged, json!({ "new_tags": ["money-matters"], "all_tags": ["Billing", "money-matters"] }));

    let (new, pair) = (ana.store("New deploy day", NEW), |a: &str, b: &str| json!({ "id_a": a, "id_b": b }));
    assert_has(
        &ana.post("/detect_contradiction", pair(&old, &new)).ok(),
        json!({ "contradicts": true, "memory_b": { "id": new, "title": "New deploy day" } }),
    );
    llm.then([says("No.")]);
    assert_eq!(ana.post("/detect_contradiction", pair(&old, &new)).ok()["contradicts"], false);
    llm.asked();
    bob.post("/detect_contradiction", pair(&old, &new)).expect(404);
    assert_eq!(llm.heard(), "");

    let links = |api: &Api| api.get("/contradictions?topic=deploy").ok()["links"].take();
    assert_eq!((&links(&ana)[0]["synthesized"], links(&bob)), (&json!(true), json!([])));
    ana.link(&new, "contradicts", &old);
    assert_eq!(
        links(&ana),
        json!([{ "source_id": new, "target_id": old, "relation": "contradicts", "synthesized": false }])
    );
    ana.get("/contradictions").blames("topic");
}

fn a_store_updates_and_retires_only_its_siblings(site: Site) {
    let Stage { llm, acme, ana, bob, daemon: _daemon } = Stage::on(&site.set("AUTONOMOUS_HOOKS", "1"));
    let first = store(&ana, "Deploy day", OLD, json!({}));
    assert_eq!(first["auto_tags"], json!(["money-matters", "billing"]));
    let (old, rota) = (text(&first["id"]), ana.store("Rota", "Tuesdays are busy"));
    let quokka = format!("{OLD} So says the quokka.");
    ana.store_with("Told to all", &quokka, open_to_all());
    bob.store("Bob's", &quokka);
    llm.asked();

    llm.then([verdicts(&[("c1", "update", "It deploys on Fridays."), ("c2", "delete", "")])]);
    let stored = store(&ana, "New day", NEW, json!({ "tags": ["own"] }));
    assert_eq!(stored["synthesis"], json!({ "updated": [old], "archived": [rota] }));
    let asked = llm.asked();
    assert!(asked.len() == 1 && !asked[0].body.to_string().contains("quokka"));
    assert_eq!(
        (ana.memory(&old)["content"].take(), ana.memory(&text(&stored["id"]))["content"].take()),
        (json!("It deploys on Fridays."), json!(NEW))
    );
    assert!(is_hidden_from(&ana, &rota));
    ana.post(&format!("/memories/{old}/undo"), json!({})).ok();
    assert_eq!(ana.memory(&old)["content"], OLD);

    store(&ana, "Forced", NEW, json!({ "tags": ["own"], "force": true }));
    store(&ana, "Short", "Tuesdays", json!({}));
    assert_eq!(llm.heard(), "");
    govern(&acme.admin, "pairs", json!({ "legacy_per_pair_classifier": true }));
    let earlier = ana.store_with("Day", OLD, in_namespace("pairs"));
    assert_eq!(
        store(&ana, "New day", NEW, in_namespace("pairs"))["confirmed_contradictions"],
        json!([earlier])
    );
    acme.assert_trail_verifies();
}

fn a_bad_verdict_changes_nothing_else(site: Site) {
    let Stage { llm, acme, ana, bob, daemon: _daemon } = Stage::on(&site.set("AUTONOMOUS_HOOKS", "1"));
    let olds = ["One", "Two"].map(|title| ana.store_with(title, OLD, json!({ "tags": ["own"] })));
    let bobs = bob.store("Bob's", OLD);
    for reply in [
        verdicts(&[("c1", "update", "Changed"), ("c9", "delete", "")]),
        verdicts(&[(&bobs, "delete", "")]),
        verdicts(&[("c1", "delete", ""), ("c2", "delete", "")]),
        verdicts(&[("c1", "update", "Changed"), ("c1", "delete", "")]),
        verdicts(&[("c1", "update", " ")]),
        verdicts(&[("c1", "update", SECRET)]),
        verdicts(&[("c1", "burn", "")]),
        Reply::CutOff("{"),
    ] {
        llm.then([reply]);
        let stored = store(&ana, "New", NEW, json!({ "tags": ["own"] }));
        assert!(stored["synthesis_failed"] == true && stored["llm_error"].is_string(), "{stored}");
        olds.iter().for_each(|old| assert_eq!(ana.memory(old)["version"], 1));
        ana.delete(&format!("/memories/{}", text(&stored["id"]))).ok();
    }
    bob.memory(&bobs);

    govern(&acme.admin, "guarded", json!({ "delete": "approve", "synthesis_failure_mode": "block_write" }));
    let (old, write) = (
        ana.store_with("Old", OLD, in_namespace("guarded")),
        json!({ "title": "New", "content": NEW, "namespace": "guarded" }),
    );
    llm.then([says("Pardon?")]);
    ana.post("/memories", write.clone()).refused(502, "MODEL_FAILED");
    llm.then([verdicts(&[("c1", "delete", "")])]);
    assert!(text(&ana.post("/memories", write).expect(201)["llm_error"]).contains("approval"));
    ana.memory(&old);
}

fn kinds_refine_only_the_default(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    govern(&acme.admin, "regex", json!({ "auto_classify_kind": "regex_only" }));
    govern(&acme.admin, "llm", json!({ "auto_classify_kind": "regex_then_llm" }));
    let kind = |namespace: &str, content: &str, kind: Value| {
        let more = json!({ "namespace": namespace, "kind": kind, "on_conflict": "version" });
        text(&ana.memory(&ana.store_with("Note", content, more))["memory_kind"])
    };
    for (namespace, content, expected) in [
        ("off", "We decided to use cents", "observation"),
        ("regex", "We decided to use cents", "decision"),
        ("regex", "Never use floats", "instruction"),
        ("regex", "Cents are small", "observation"),
        ("llm", "The API went down", "event"),
    ] {
        assert_eq!(kind(namespace, content, Value::Null), expected, "{content}");
    }
    assert_eq!(kind("llm", "We decided to use cents", json!("observation")), "observation");
    assert_eq!(llm.heard(), "");
    assert_eq!(kind("llm", "Cents are small", Value::Null), "claim");
    llm.then([says(json!({ "kind": "reflection" }))]);
    assert_eq!(kind("llm", "Cents are small", Value::Null), "observation");
}

fn atoms_take_the_place_and_the_readers_of_their_source(site: Site) {
    let Stage { llm, acme, ana, bob, daemon: _daemon } = Stage::on(&site);
    let citations = json!([{ "uri": "doc:handbook", "accessed_at": "2025-01-01T00:00:00Z" }]);
    let source = ana.store_with(
        "Handbook",
        &long_text(),
        json!({ "citations": citations, "tier": "long", "metadata": { "family": "core" } }),
    );
    ana.post(&format!("/memories/{source}/grant"), json!({ "agent_id": "bob" })).ok();
    let atomise =
        |api: &Api, more: Value| api.post("/memory_atomise", with(json!({ "memory_id": source }), more));
    atomise(&bob, json!({})).refused(403, "FORBIDDEN");
    atomise(&ana, json!({ "max_atom_tokens": 49 })).blames("max_atom_tokens");
    assert_eq!(atomise(&ana, json!({ "max_atom_tokens": 1000 })).ok()["source_too_small"], true);
    for facts in [
        json!(["One"]),
        json!(Vec::from_iter((0..11).map(|number| number.to_string()))),
        json!(["One", long_text()]),
    ] {
        llm.then([says(json!({ "facts": facts }))]);
        atomise(&ana, json!({})).refused(502, "MODEL_FAILED");
    }
    assert_eq!(ana.recall("refunds"), ["Handbook"]);

    let atoms = texts(&atomise(&ana, json!({})).ok()["atom_ids"]);
    let (atom, start) = (bob.memory(&atoms[1]), long_text().find("Refunds").unwrap());
    assert_has(
        &atom,
        json!({ "content": "Refunds take a week.", "citations": citations, "tier": "long", "owner": "ana" }),
    );
    assert_eq!(
        (&atom["metadata"]["atom_source_id"], &atom["source_span"]),
        (&json!(source), &json!({ "start": start, "end": start + 20 }))
    );
    assert_eq!(atom["metadata"]["family"], "core");
    assert!(is_hidden_from(&acme.writer("cat"), &atoms[1]));
    assert_eq!(ana.recall("refunds"), ["Refunds take a week."]);
    assert!(ana.recall_with("refunds", json!({ "include_archived": true })).contains(&"Handbook".to_owned()));
    assert_eq!(sorted(texts(&atomise(&ana, json!({})).ok()["existing_atom_ids"])), sorted(atoms.clone()));
    assert_eq!(atomise(&ana, json!({ "force_re_atomise": true })).ok()["atom_count"], 4);
    assert!(is_hidden_from(&ana, &atoms[1]) && ana.recall("refunds") == ["Refunds take a week."]);
    acme.assert_trail_verifies();
}

fn policies_atomise_at_once_or_later(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    for mode in ["synchronous", "deferred"] {
        govern(&acme.admin, mode, json!({ "auto_atomise_mode": mode, "auto_atomise_threshold_cl100k": 250 }));
    }
    assert!(store(&ana, "Short", &long_text()[..600], in_namespace("synchronous"))["atom_ids"].is_null());
    assert_eq!(texts(&store(&ana, "Long", &long_text(), in_namespace("synchronous"))["atom_ids"]).len(), 4);
    llm.then([Reply::Status(500)]);
    let kept = store(&ana, "Kept", &long_text(), in_namespace("synchronous"));
    assert!(kept["llm_error"].is_string() && !is_hidden_from(&ana, &text(&kept["id"])));
    assert_eq!(acme.admin.post("/curator/passes", json!({ "only": ["atomise"] })).ok()["done"], 1);

    assert!(store(&ana, "Later", &long_text(), in_namespace("deferred"))["atom_ids"].is_null());
    ana.store_all([json!({ "title": "In bulk", "content": long_text(), "namespace": "deferred" })]);
    eventually("both are split", || ana.get("/memories?namespace=deferred").ok()["count"] == 8);
    let one_shot = llm.serving(&site).set("TENANT", "acme");
    one_shot.run(&["store", "-T", "By a command", "-c", &long_text(), "-n", "deferred/cli"]).ok();
    assert_eq!(one_shot.json(&["list", "-n", "deferred/cli"])["count"], 4);
}

fn a_text_is_ingested_by_stages_and_never_lost(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["ana"] })).expect(201);
    let known = ana.store_with("Known", "Invoices round up", in_namespace("shop"));
    ana.store_with(
        "Mine",
        "Invoices round, says the quokka",
        json!({ "namespace": "shop", "scope": "private" }),
    );
    let content = "Invoices round once. Refunds take a week.";
    let ingest = |more: Value| {
        ana.post("/ingest_multistep", with(json!({ "content": content, "namespace": "shop" }), more))
    };

    let done = ingest(json!({ "pipeline_variant": "four_step" })).ok();
    assert_eq!(column(&done["stages"], "stage"), ["load_context", "classify", "enrich", "emit"]);
    assert_eq!(
        (&done["stages"][0]["output"]["related"], &done["prompt_cache_consistent"]),
        (&json!([known]), &json!(true))
    );
    let asked = llm.asked();
    let prefix = |asked: &llm::Asked| (asked.body["messages"][0].clone(), asked.data.clone());
    assert!(
        asked.len() == 3
            && asked
                .iter()
                .all(|it| prefix(it) == prefix(&asked[0]) && !it.body.to_string().contains("quokka"))
    );
    let fact = ana.memory(&texts(&done["ingested_memory_ids"])[1]);
    assert_has(
        &fact,
        json!({ "content": "Refunds take a week.", "memory_kind": "claim", "tags": ["money-matters", "billing"] }),
    );
    assert_eq!(fact["metadata"]["scope"], "project");

    llm.then([says(json!({ "facts": [] }))]);
    let failed = ingest(json!({})).ok();
    assert!(failed["llm_error"].is_string());
    assert_eq!(ana.memory(&texts(&failed["ingested_memory_ids"])[0])["content"], content);
    assert_eq!(
        column(&ingest(json!({ "pipeline_override": { "stages": ["emit"] } })).ok()["stages"], "stage"),
        ["emit"]
    );
    ingest(json!({ "pipeline_override": { "stages": ["emit", "fts"] } })).blames("pipeline_override");
}

fn personas_have_versions_and_their_sources_readers(site: Site) {
    let Stage { llm, acme, ana, bob, daemon: _daemon } = Stage::on(&site);
    let shared = ana.store_with("Seen", "A review", json!({ "namespace": "people", "scope": "collective" }));
    let (subject, read) = (json!({ "entity_id": "reviewer", "namespace": "people" }), |api: &Api| {
        api.get("/persona?entity_id=reviewer").ok()["persona"].take()
    });
    ana.post("/persona", subject.clone()).refused(404, "NOT_FOUND");
    let marked = reflect(&ana, &[&shared], "Terse", json!({ "entity_id": "reviewer" }));
    let naming = reflect(&ana, &[&shared], "The reviewer is quick", json!({}));
    reflect(&ana, &[&shared], "Something else", json!({}));
    reflect(
        &bob,
        &[&bob.store_with("Own", "x", in_namespace("people"))],
        "The reviewer is a quokka",
        json!({}),
    );

    assert_eq!(ana.post("/persona", subject.clone()).ok()["namespace_scope"], "single");
    assert!(!llm.heard().contains("quokka"));
    assert_has(
        &read(&bob),
        json!({ "version": 1, "body_md": "In short, it is so.", "sources": [marked, naming] }),
    );
    reflect(
        &ana,
        &[&ana.store_with("Private", "x", in_namespace("people"))],
        "The reviewer is ill",
        json!({}),
    );
    let second = ana.post("/persona", subject).ok()["persona"].take();
    assert_has(
        &ana.memory(&text(&second["id"])),
        json!({ "title": "__persona_reviewer_v2", "memory_kind": "persona" }),
    );
    assert_eq!((read(&ana), read(&bob)), (second, Value::Null));
    assert_eq!(
        ana.post("/persona", json!({ "entity_id": "reviewer" })).ok()["persona"]["namespace"],
        "global"
    );

    govern(&acme.admin, "people", json!({ "auto_persona_trigger_every_n_memories": 2 }));
    let made = (0..4).map(|number| {
        let insight = json!({ "source_ids": [shared], "title": format!("Note {number}"), "content": "x", "entity_id": "tester" });
        ana.post("/memory_reflect", insight).ok()["persona_id"].is_string()
    });
    assert_eq!(Vec::from_iter(made), [false, true, false, true]);
}

fn what_the_model_cannot_carry_over_is_not_replaced(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site.set("AUTONOMOUS_HOOKS", "1"));
    let (content, quiet) =
        (format!("Use the secret: prod-db-v2. {}", long_text()), json!({ "tags": ["own"], "force": true }));
    let [id, other] = ["Settings", "Other"].map(|title| ana.store_with(title, &content, quiet.clone()));
    let offload = text(&ana.post("/offloads", json!({ "content": long_text() })).expect(201)["memory_id"]);
    let insight = reflect(&ana, &[&other], "Insight", json!({ "content": long_text() }));
    for whole in [&id, &offload, &insight] {
        ana.post("/memory_atomise", json!({ "memory_id": whole })).blames("memory_id");
    }
    ana.post("/consolidate", json!({ "ids": [id, offload], "title": "Both" })).blames("ids");
    ana.post("/share", json!({ "source_memory_id": offload, "target_agent_id": "bob" }))
        .blames("source_memory_id");
    let joined = ana.post("/consolidate", json!({ "ids": [id, other], "title": "Both" })).expect(201);
    assert!(text(&joined["content"]).contains("prod-db-v2") && joined["llm_error"].is_string());
    let ingested = ana.post("/ingest_multistep", json!({ "content": content })).ok();
    assert_eq!(ingested["ingested_memory_ids"], json!([ingested["source_id"]]));
    assert_eq!(llm.heard(), "");

    let lasting = ana.store_with("Old", OLD, with(quiet, json!({ "tier": "long", "namespace": "ops" })));
    llm.then([verdicts(&[("c1", "delete", "")])]);
    assert_eq!(
        store(&ana, "New", NEW, json!({ "tier": "short", "namespace": "ops" }))["synthesis_failed"],
        true
    );
    ana.memory(&lasting);
    llm.asked();
    acme.operator
        .post("/ingest_multistep", json!({ "content": NEW, "namespace": "ops", "tenant": "acme" }))
        .ok();
    assert_eq!(llm.asked()[0].data["already_known"], json!([]));
}

fn summaries_are_written_or_done_without(site: Site) {
    let Stage { llm, ana, daemon: _daemon, .. } = Stage::on(&site);
    let merge = |title: &str| {
        ana.post(
            "/consolidate",
            json!({ "ids": [ana.store("A", "One"), ana.store("B", "Two")], "title": title }),
        )
        .expect(201)
    };
    assert_eq!(merge("By the LLM")["content"], "In short, it is so.");
    llm.then([says(json!({ "text": "" }))]);
    let joined = merge("Joined");
    assert!(joined["content"] == "## A\nOne\n\n## B\nTwo" && joined["llm_error"].is_string(), "{joined}");

    assert_eq!(ana.post("/session/start", json!({})).ok()["summary"], "In short, it is so.");
    assert!(ana.post("/session/start", json!({ "summarise": false })).ok()["summary"].is_null());
    llm.then([Reply::Status(500)]);
    let plain = ana.post("/session/start", json!({})).ok();
    assert!(plain["count"] == 2 && plain["llm_error"].is_string());
}

#[test]
fn without_an_llm_two_tools_say_that_they_are_locked() {
    let mut server = StdioMcp::start(&Site::on_sqlite(), &[]);
    let id = server.call("store", json!({ "title": "Long", "content": long_text() }))["id"].take();
    for (tool, input) in
        [("atomise", json!({ "memory_id": id })), ("ingest_multistep", json!({ "content": "Text" }))]
    {
        let locked = server.call(tool, input);
        assert!(
            locked["tier-locked"].is_string()
                && locked["current_tier"] == "keyword"
                && locked["required_tier"] == "smart"
        );
    }
    assert!(server.try_call("auto_tag", json!({ "id": id })).unwrap_err().contains("needs an LLM"));
}

#[test]
fn an_intent_with_no_known_word_is_matched_by_its_meaning() {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&Site::on_sqlite());
    let chosen = |intent| site.json(&["smart-load", intent]);
    assert_has(
        &chosen("evihcra erotser"),
        json!({ "chosen_family": "archive", "chosen_family_source": "embedder" }),
    );
    assert_has(&chosen("zebra"), json!({ "chosen_family": "core", "chosen_family_source": "fallback" }));
}
