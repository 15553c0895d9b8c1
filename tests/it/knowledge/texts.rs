//! Offloaded texts, transcripts and captured turns.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::support::agent::Agent;

on_both_databases!(
    an_offloaded_text_comes_back_exactly_until_it_expires,
    a_purge_reaches_into_compressed_files,
    a_turn_is_captured_once,
    transcripts_are_replayed_through_reflections,
    a_transcript_is_mined_archived_and_then_deleted,
);

fn replay(api: &Api, id: &str, more: Value) -> Value {
    api.post("/memory_replay", with(json!({ "memory_id": id }), more)).ok()["transcripts"].take()
}

fn turn(index: usize, role: &str, content: &str) -> Value {
    json!({ "host_session_id": "s1", "host_turn_index": index, "role": role, "content": content, "host_kind": "codex" })
}

fn an_offloaded_text_comes_back_exactly_until_it_expires(site: Site) {
    let Stage { llm: _llm, acme, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    let offload = |content: &str, ttl: Option<u32>| {
        ana.post("/offloads", json!({ "content": content, "ttl_seconds": ttl }))
    };
    let deref = |api: &Api, stored: &Value| api.get(&format!("/offloads/{}", text(&stored["ref_id"])));
    // The SHA-256 of `abc` starts with ba7816bf8f01cfea.
    let brief = offload("abc", Some(1)).expect(201);
    assert_has(&brief, json!({ "ref_id": "ofl_XJ4BNP4PAHH6U", "namespace": "auto" }));
    let log = "\u{1b}[31mé\r\n".repeat((1 << 20) / 9);
    let lasting = offload(&log, None).expect(201);
    assert_eq!(offload(&log, Some(1)).expect(201), lasting);
    deref(&bob, &lasting).expect(404);
    offload(&"x".repeat((1 << 20) + 1), None).blames("content");
    offload(SECRET, None).refused(400, "SECRET_DETECTED");
    offload("x", Some(0)).blames("ttl_seconds");

    eventually("the brief one expires", || deref(&ana, &brief).status == 404);
    acme.admin.post("/gc", json!({})).ok();
    assert_eq!(site.count("memories"), 1);
    assert!(deref(&ana, &lasting).ok()["content"] == log);
    acme.assert_trail_verifies();

    let reference = site.run(&["offload", &site.write("log.txt", "one\r\ntwo")]).ok();
    assert_eq!(site.run(&["deref", reference.trim()]).ok(), "one\r\ntwo");
    site.run(&["deref", reference.trim(), "--out", "back.txt"]).ok();
    assert_eq!(std::fs::read(site.path("project/back.txt")).unwrap(), b"one\r\ntwo");
}

fn a_purge_reaches_into_compressed_files(site: Site) {
    let Stage { llm: _llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    let content = format!("{} and then hunter22 was said", "talk ".repeat(400));
    let transcript = text(&ana.post("/transcripts", json!({ "content": content })).expect(201)["id"]);
    let offloaded = text(&ana.post("/offloads", json!({ "content": content })).expect(201)["ref_id"]);
    acme.admin.post("/purge", json!({ "text": "hunter22" })).ok();
    let replayed = text(&replay(&ana, &transcript, json!({}))[0]["content"]);
    assert!(!replayed.contains("hunter22") && replayed.ends_with("was said"), "{replayed}");
    assert!(text(&ana.get(&format!("/offloads/{offloaded}")).expect(409)["error"]).contains("hash"));
    assert_eq!(site.count("revisions WHERE body IS NOT NULL"), 2);
    acme.assert_trail_verifies();
}

fn a_turn_is_captured_once(site: Site) {
    let (host, stranger) = (Agent::new("host"), Agent::new("stranger"));
    let Stage { llm: _llm, ana, bob, daemon: _daemon, .. } =
        Stage::on(&site.set("HOST_KEYS", &host.public_key()));
    let statuses = std::thread::scope(|scope| {
        let senders = [(); 6].map(|()| {
            scope.spawn(|| ana.post("/capture_turn", turn(1, "assistant", "Floats drift.")).status)
        });
        senders.map(|sender| sender.join().unwrap().to_string())
    });
    assert_eq!(sorted(statuses.into()), ["200", "200", "200", "200", "200", "201"]);
    let again = ana.post("/capture_turn", turn(1, "assistant", "Floats drift.")).ok();
    assert_has(&again, json!({ "dedup_hit": true, "layer": "L4" }));
    let id = text(&again["memory_id"]);
    let tags = ["host:codex", "role:assistant"];
    assert_has(
        &ana.memory(&id),
        json!({ "content": "Floats drift.", "tier": "long", "source": "host", "tags": tags, "memory_kind": "observation" }),
    );
    bob.post("/capture_turn", with(turn(1, "assistant", "Bob's"), json!({ "metadata": open_to_all() })))
        .expect(201);

    let signed = |by: &Agent, content: &str| {
        let proof = json!({ "host_signature_b64": by.sign(b"s1\x000\x00user\x00Why?"), "host_pubkey_b64": by.public_key() });
        ana.post("/capture_turn", with(turn(0, "user", content), proof))
    };
    signed(&stranger, "Why?").refused(403, "ATTESTATION_FAILED");
    signed(&host, "Why not?").refused(403, "ATTESTATION_FAILED");
    assert_eq!(signed(&host, "Why?").expect(201)["attest_level"], "host_signed");
    assert_has(
        &replay(&ana, &id, json!({}))[0],
        json!({ "content": "user: Why?\n\nassistant: Floats drift.\n\n", "span_start": 12 }),
    );
    ana.delete(&format!("/memories/{id}")).ok();
    ana.post("/capture_turn", turn(1, "assistant", "Floats drift.")).ok();
    assert!(is_hidden_from(&ana, &id));
}

fn transcripts_are_replayed_through_reflections(site: Site) {
    site.configure("[[permissions.rules]]\nnamespace_pattern = 'sealed'\nop = 'replay'\ndecision = 'deny'");
    let Stage { llm: _llm, acme, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    let fact = ana.store_with("Fact", "Floats drift", open_to_all());
    let store = |more: Value| {
        ana.post(
            "/transcripts",
            with(json!({ "content": "user: Why? Floats drift", "memory_ids": [fact] }), more),
        )
    };
    let short = text(&store(json!({})).expect(201)["id"]);
    let long =
        store(json!({ "content": "talk ".repeat(30_000), "spans": { &fact: { "start": 5, "end": 9 } } }))
            .expect(201);
    assert!(long["original_size"] == 150_000 && long["compressed_size"].as_u64() < Some(200));
    store(json!({ "spans": { &fact: { "start": 5, "end": 999 } } })).blames("spans");
    let sealed = text(&store(in_namespace("sealed")).expect(201)["id"]);
    ana.post("/memory_replay", json!({ "memory_id": sealed })).refused(403, "GOVERNANCE_REFUSED");

    let second = reflect(&ana, &[&reflect(&ana, &[&fact], "First", json!({}))], "Second", json!({}));
    let replayed = replay(&ana, &second, json!({}));
    assert_eq!(column(&replayed, "id"), [short.clone(), text(&long["id"])]);
    assert_has(
        &replayed[0],
        json!({ "content": "user: Why? Floats drift", "span_start": 11, "span_end": 23, "source_memory_id": fact }),
    );
    assert_has(&replayed[1], json!({ "content": null, "truncated": true, "span_start": 5 }));
    assert_eq!(text(&replay(&ana, &fact, json!({ "verbose": true }))[1]["content"]).len(), 150_000);
    assert_eq!(
        [replay(&ana, &second, json!({ "depth": 1 })), replay(&bob, &second, json!({}))],
        [json!([]), json!([])]
    );

    let packed = acme
        .operator
        .get(&format!("/memories/{fact}/forensic-bundle?include_transcripts=true&tenant=acme"))
        .ok();
    assert_eq!(packed["memories"], 4);
    site.run(&[
        "verify-forensic-bundle",
        &site.write("case.tar", STANDARD.decode(text(&packed["bundle"])).unwrap()),
    ])
    .ok();
}

fn a_transcript_is_mined_archived_and_then_deleted(site: Site) {
    let lives = "[transcripts.namespaces.'brief/**']\ndefault_ttl_secs = 1\n[transcripts.namespaces.'brief/gone']\ndefault_ttl_secs = 1\narchive_grace_secs = 0";
    site.configure(format!("{lives}\n[transcripts.namespaces.mined]\nauto_extract = true"));
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    let store = |namespace: &str| {
        ana.post("/transcripts", json!({ "content": "Floats drift. Cents do not.", "namespace": namespace }))
            .expect(201)
    };
    let mined = store("mined");
    assert!(mined["expires_at"].is_null());
    let fact = texts(&mined["extracted_memory_ids"]).remove(1);
    assert_has(
        &ana.memory(&fact),
        json!({ "content": "Cents do not.", "tier": "long", "priority": 5, "expires_at": null }),
    );
    assert_has(&replay(&ana, &fact, json!({}))[0], json!({ "id": mined["id"], "span_start": 14 }));
    llm.then([llm::says("")]);
    assert!(store("mined")["llm_error"].is_string());

    let [kept, gone] = ["brief/kept", "brief/gone"].map(|namespace| text(&store(namespace)["id"]));
    eventually("they expire", || is_hidden_from(&ana, &gone));
    acme.admin.post("/gc", json!({})).ok();
    assert_eq!(replay(&ana, &kept, json!({}))[0]["content"], "Floats drift. Cents do not.");
    ana.post("/memory_replay", json!({ "memory_id": gone })).expect(404);
}
