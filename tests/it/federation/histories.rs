//! Scripted histories, one for each rule by which sites merge.

use serde_json::{Value, json};

use super::{edit, has, past, path};
use crate::support::agent::{Agent, DEFAULT_TENANT};
use crate::support::mesh::Mesh;
use crate::support::probe::{all_bounds, child_of, now};
use crate::support::proxy::Line;
use crate::support::*;

on_both_databases!(
    a_delete_beats_an_edit_and_outlasts_restarts,
    a_signed_create_replayed_after_its_delete_changes_nothing,
    reads_at_one_site_keep_a_memory_alive_at_another,
    a_text_that_was_asked_for_in_vain_is_found_by_a_repair,
    a_site_restored_from_an_old_backup_rejoins,
    a_key_works_at_both_sites_until_it_is_revoked_at_one,
    a_revocation_beats_what_was_done_without_knowing_of_it,
    a_purge_reaches_every_site,
    an_edit_follows_a_stamp_from_a_fast_clock,
    a_callers_edit_beats_a_later_one_from_the_background,
    a_key_is_replaced_at_its_home_site_alone,
    a_succession_begun_at_two_sites_comes_to_one_chain,
);

const ALONE: &str = "writes = 1";

fn a_delete_beats_an_edit_and_outlasts_restarts(site: Site) {
    let mut mesh = Mesh::of(site, 3, ALONE);
    let (id, other) = (mesh[1].store("Gate", "marzipan"), mesh[1].store("Other", "x"));
    mesh.heal();
    mesh.set_lines_of(0, Line::Cut);
    mesh[1].delete(&path(&id)).ok();
    edit(&mesh[0], &id, "more marzipan");
    mesh[0].link(&other, "related_to", &id);
    mesh.heal();
    for place in mesh.all() {
        mesh.kill(place);
        mesh.start(place);
    }
    mesh.heal();
    for place in mesh.all() {
        assert!(!has(&mesh[place], &id) && mesh.site(place).count("links") == 0);
        eventually("its words are nowhere", || mesh.site(place).places_holding("marzipan").is_empty());
    }
    mesh.assert_trails_verify();
}

fn a_signed_create_replayed_after_its_delete_changes_nothing(site: Site) {
    let mesh = Mesh::of(site, 2, ALONE);
    let (ana, signer) = (mesh.issue(0, "ana"), Agent::new("ana"));
    ana(&mesh, 0).put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).ok();
    let signed = |title| signer.sign_request("store", json!({ "title": title, "content": "x" }));
    let store_and_delete = |request: &Value| {
        let id = text(&ana(&mesh, 1).post("/memories", request.clone()).expect(201)["id"]);
        ana(&mesh, 1).delete(&path(&id)).ok();
        id
    };
    mesh.heal();
    let known = signed("Known");
    store_and_delete(&known);
    mesh.heal();
    ana(&mesh, 0).post("/memories", known).refused(409, "REPLAYED");

    mesh.split();
    let (unknown, half_known) = (signed("Unknown"), signed("Half known"));
    let (id, other_id) = (store_and_delete(&unknown), store_and_delete(&half_known));
    assert_eq!(ana(&mesh, 0).post("/memories", unknown).expect(201)["id"], id, "it cannot know yet");
    let mut tombstones = mesh.probe(1).records("tombstone");
    tombstones.retain(|tombstone| tombstone["row"]["id"] == other_id);
    mesh.probe(0).deliver(&tombstones);
    ana(&mesh, 0).post("/memories", half_known).refused(409, "REPLAYED");
    mesh.heal();
    assert!(mesh.all().all(|place| mesh[place].get("/memories").ok()["count"] == 0));
    mesh.assert_trails_verify();
}

fn reads_at_one_site_keep_a_memory_alive_at_another(site: Site) {
    let mut mesh = Mesh::plan(site, 3, ALONE);
    mesh.start_with(1, &format!("ttl.mid_ttl_secs = 8\n{}", mesh.config(1)));
    mesh.start(2);
    mesh.start_with(0, &format!("archive_on_gc = false\n{}", mesh.config(0)));
    let anchor = mesh[1].store("Anchor", "Anchor");
    let [read, unread] =
        ["Read", "Unread"].map(|title| mesh[1].store_with(title, title, json!({ "tier": "mid" })));
    mesh[1].link(&anchor, "related_to", &read);
    [&read, &unread].iter().for_each(|id| drop(mesh[1].put(&path(id), json!({ "priority": 6 })).ok()));
    mesh.heal();
    mesh.split();
    assert_eq!(mesh[1].recall_with("read", json!({ "limit": 1 })), ["Read"]);
    mesh[1].post("/gc", json!({})).ok();
    eventually("both expire elsewhere", || !has(&mesh[0], &unread));
    for place in [0, 2] {
        assert_eq!(mesh[place].post("/gc", json!({})).ok()["collected"], 2);
    }
    assert_eq!(mesh.site(0).count("revisions WHERE body IS NULL"), 4);

    mesh.heal();
    for place in mesh.all() {
        eventually("the one that was read is back", || has(&mesh[place], &read));
        assert_eq!(
            (mesh[place].memory(&read)["access_count"].take(), past(&mesh[place], &read).len()),
            (json!(1), 2)
        );
        assert_eq!(mesh[place].get(&format!("/links/{anchor}")).ok()["count"], 1);
        assert!(!has(&mesh[place], &unread));
    }
    assert_eq!(
        mesh.site(0).count("revisions WHERE body IS NULL"),
        2,
        "the other stays dropped, and the digests agree"
    );
    mesh[2].post(&format!("/archive/{unread}/restore"), json!({})).ok();
    eventually("a restore brings that back too", || {
        has(&mesh[0], &unread) && past(&mesh[0], &unread).len() == 3
    });
    mesh.assert_trails_verify();
}

fn a_text_that_was_asked_for_in_vain_is_found_by_a_repair(site: Site) {
    let mut mesh = Mesh::plan(site, 2, ALONE);
    mesh.preamble = "archive_on_gc = false\nttl.mid_ttl_secs = 3".to_owned();
    let mesh = mesh.started();
    let id = mesh[1].store_with("Read", "x", json!({ "tier": "mid" }));
    mesh.split();
    mesh.probe(0).deliver(&mesh.probe(1).dump());
    assert_eq!(mesh[1].recall("read"), ["Read"]);
    eventually("it expires elsewhere", || !has(&mesh[0], &id));
    mesh.all().for_each(|place| drop(mesh[place].post("/gc", json!({})).ok()));
    assert_eq!(mesh.probe(0).push(&mesh.probe(1).records("usage"))["wants"][0]["parts"], json!([id]));
    let digest =
        |place| mesh.probe(place).ask("digest", json!({ "bounds": all_bounds(), "now": time_in(0) })).ok();
    assert!(digest(0)["records"] == digest(1)["records"] && digest(0) != digest(1));
    mesh.reconnect();
    mesh[0].post("/federation/repair", json!({})).ok();
    assert!(has(&mesh[0], &id) && digest(0) == digest(1));
}

fn a_site_restored_from_an_old_backup_rejoins(site: Site) {
    let mut mesh = Mesh::of(site, 2, "");
    let issued = mesh[0].post("/keys", json!({ "principal": "ana" })).expect(201);
    let (deleted, edited) = (mesh[0].store("Deleted", "x"), mesh[0].store("Edited", "old"));
    mesh.heal();
    mesh.kill(0);
    let backup = mesh.site(0).copy();
    mesh.start(0);
    mesh[0].delete(&path(&deleted)).ok();
    mesh[0].delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    edit(&mesh[0], &edited, "new");
    eventually("the peer has read it all", || {
        mesh[0].get("/federation/status").ok()["peers"][0]["lag_there"] == 0
    });

    mesh.kill(0);
    mesh.nodes[0].site = backup;
    mesh.start(0);
    mesh.daemon(0).key(&text(&issued["key"])).get("/memories").refused(401, "UNAUTHORIZED");
    assert!(!has(&mesh[0], &deleted));
    assert_eq!(past(&mesh[0], &edited), ["new", "old"]);
    // Its journal now has other entries where the peer has read, and this one is not pushed.
    mesh.split();
    let later =
        text(&mesh[0].post("/memories", json!({ "title": "Later", "content": "x" })).expect(202)["id"]);
    mesh.heal();
    assert!(has(&mesh[1], &later));
    eventually("the peer has noticed", || mesh.daemon(1).log().contains("starting over with the peer oslo"));
    mesh.assert_trails_verify();
}

fn a_key_works_at_both_sites_until_it_is_revoked_at_one(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    for (issuing, revoking) in [(0, 1), (1, 0)] {
        let name = format!("ana{issuing}");
        let (issued, signer) =
            (mesh[issuing].post("/keys", json!({ "principal": name })).expect(201), Agent::new(&name));
        let ana = |place| mesh.daemon(place).key(&text(&issued["key"]));
        ana(issuing).put(&format!("/agents/{name}/pubkey"), signer.binding(DEFAULT_TENANT)).ok();
        let store = |place| {
            let write = json!({ "title": "Hers", "content": "x", "on_conflict": "version" });
            ana(place).post("/memories", signer.sign_request("store", write))
        };
        mesh.all().for_each(|place| assert_eq!(store(place).expect(201)["attest_level"], "agent_attested"));
        mesh[revoking].delete(&format!("/agents/{name}/pubkey")).ok();
        mesh.all().for_each(|place| drop(store(place).refused(403, "ATTESTATION_FAILED")));
        mesh[revoking].delete(&format!("/keys/{}", text(&issued["id"]))).ok();
        mesh.all().for_each(|place| drop(store(place).refused(401, "UNAUTHORIZED")));
    }
    mesh.assert_trails_verify();
}

fn a_revocation_beats_what_was_done_without_knowing_of_it(site: Site) {
    let mesh = Mesh::of(site, 2, ALONE);
    let grant = |place: usize, permission| {
        mesh[place]
            .post("/grants", json!({ "principal": "bot", "namespace": "shop", "permission": permission }))
            .expect(201)
    };
    let (ana, signer) = (mesh.issue(0, "ana"), Agent::new("ana"));
    ana(&mesh, 0).put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).ok();
    grant(0, "read");
    mesh.heal();
    mesh.split();
    mesh[0].delete("/grants?principal=bot&namespace=shop").ok();
    mesh[0].post("/principals/ana/disable", json!({})).ok();
    grant(1, "write");
    ana(&mesh, 1).post("/agents", json!({ "agent_id": "ana", "agent_type": "ai:scribe" })).expect(201);
    mesh[1].put("/principals/ana", json!({ "clearance": "secret" })).ok();
    let write = signer.sign_request("store", json!({ "title": "In good faith", "content": "x" }));
    let id = text(&ana(&mesh, 1).post("/memories", write).expect(201)["id"]);
    mesh.heal();
    for place in mesh.all() {
        assert_eq!(mesh[place].get("/grants").ok()["count"], 0);
        ana(&mesh, place).get("/memories").refused(401, "UNAUTHORIZED");
        let standing = mesh[place].get("/principals").ok()["principals"][0].take();
        assert!(standing["clearance"] == "secret" && standing["disabled_at"].is_string(), "{standing}");
        assert_eq!(mesh[place].memory(&id)["signed_by"], "ana", "what a site accepted, all keep");
    }
    grant(1, "read");
    mesh.heal();
    assert_eq!(mesh[0].get("/grants").ok()["count"], 1, "one who knows of it can grant anew");
    mesh.assert_trails_verify();
}

fn a_purge_reaches_every_site(site: Site) {
    let mut mesh = Mesh::plan(site, 3, ALONE);
    mesh.start(0);
    mesh.start(1);
    let (ana, signer) = (mesh.issue(1, "ana"), Agent::new("ana"));
    ana(&mesh, 1).put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).ok();
    let write = json!({ "title": "Door", "content": "It is marzipan", "source_uri": "uri:marzipan" });
    let whole = text(&ana(&mesh, 1).post("/memories", signer.sign_request("store", write)).expect(201)["id"]);
    let middle = mesh[1].store("Gate", "Unset");
    ["marzipan", "Changed"].iter().for_each(|content| drop(edit(&mesh[1], &middle, content)));
    eventually("the peer has it", || has(&mesh[0], &middle) && past(&mesh[0], &middle).len() == 3);
    assert_eq!(mesh[0].recall("marzipan"), ["Door"]);
    let stale = mesh.probe(0).records("revision");
    assert_eq!(mesh[1].post("/purge", json!({ "text": "marzipan" })).ok()["purged"], 2);
    mesh.start(2);
    mesh.heal();
    for place in mesh.all() {
        mesh.probe(place).deliver(&stale);
        assert_has(&mesh[place].memory(&whole), json!({ "content": "It is [purged]", "signed_by": null }));
        assert_eq!(past(&mesh[place], &middle), ["Changed", "Changed", "Unset"]);
        assert_eq!(mesh[place].get("/conflicts").ok()["count"], 0);
        eventually("the text is nowhere", || mesh.site(place).places_holding("marzipan").is_empty());
    }
    mesh.assert_trails_verify();
}

fn an_edit_follows_a_stamp_from_a_fast_clock(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    mesh.heal();
    mesh.site(1).sql(&format!("UPDATE tenants SET clock = {}", now() + 306_000_000));
    let id = mesh[1].store("Early", "x");
    assert!(has(&mesh[0], &id) && mesh.quarantine(0).is_empty());
    edit(&mesh[0], &id, "From the slower clock");
    mesh.heal();
    assert_eq!(past(&mesh[1], &id), ["From the slower clock", "x"]);

    let key = mesh[1].post("/keys", json!({ "principal": "ana" })).expect(201);
    mesh.site(1).sql(&format!("UPDATE tenants SET clock = {}", now() + (1 << 45)));
    mesh[1].delete(&path(&id)).ok();
    mesh[1].delete(&format!("/keys/{}", text(&key["id"]))).ok();
    assert!(!has(&mesh[0], &id), "what is final waits for no clock");
    mesh.daemon(0).key(&text(&key["key"])).get("/memories").refused(401, "UNAUTHORIZED");
    assert_eq!(mesh[0].get("/doctor").ok()["warnings"], 0);
}

fn a_callers_edit_beats_a_later_one_from_the_background(site: Site) {
    let mesh = Mesh::of(site, 1, "");
    let id = mesh[0].store("Rota", "First");
    let first = mesh.probe(0).records("revision").remove(0);
    edit(&mesh[0], &id, "By a caller");
    mesh.probe(0).deliver(&[child_of(&first, 60_000_000, |body| {
        (body["principal"], body["state"]["fields"]["content"]) = (json!("system"), json!("By the system"));
    })]);
    assert_eq!(mesh[0].memory(&id)["content"], "By a caller");
    assert_eq!(mesh[0].get("/conflicts").ok()["count"], 1);
    mesh.assert_trails_verify();
}

fn a_key_is_replaced_at_its_home_site_alone(site: Site) {
    let mut mesh = Mesh::of(site, 2, ALONE);
    let (ana, bo, keys) = (mesh.issue(0, "ana"), mesh.issue(0, "bo"), ["ana"; 3].map(Agent::new));
    let lineage = |api: &Api| api.get("/agents/ana/lineage").ok();
    let step = |api: &Api, old: usize, step, new: usize| {
        api.post("/agents/ana/lineage", keys[old].vouch(&lineage(api)["head"], step, &keys[new]))
    };
    ana(&mesh, 0).put("/agents/ana/pubkey", keys[0].binding(DEFAULT_TENANT)).ok();
    step(&ana(&mesh, 0), 0, "genesis", 0).expect(201);
    mesh.heal();
    let succession = keys[0].vouch(&lineage(&mesh[1])["head"], "succession", &keys[1]);
    bo(&mesh, 1).post("/agents/ana/lineage", succession).refused(403, "FORBIDDEN");
    step(&ana(&mesh, 1), 2, "succession", 1).refused(403, "ATTESTATION_FAILED");
    let answer = step(&ana(&mesh, 1), 0, "succession", 1).expect(201);
    assert_eq!(lineage(&mesh[1])["head"], answer["head"]);
    assert_eq!(mesh.site(0).sql("SELECT actor FROM journal WHERE action = 'succession'"), ["ana"]);

    let home = text(&mesh[0].get("/federation/status").ok()["site"]);
    mesh.cli(1).run(&["federation", "adopt", &home]).fails(5, "still answers");
    mesh.kill(0);
    assert_eq!(step(&ana(&mesh, 1), 1, "succession", 2).refused(503, "UNAVAILABLE")["home"], home);
    assert_eq!(mesh.cli(1).json(&["federation", "adopt", &home])["adopted"], 1);
    step(&ana(&mesh, 1), 1, "succession", 2).expect(201);
    mesh.start(0);
    mesh.heal();
    assert_eq!(lineage(&mesh[0]), lineage(&mesh[1]));
    mesh.assert_trails_verify();
}

fn a_succession_begun_at_two_sites_comes_to_one_chain(site: Site) {
    let mesh = Mesh::of(site, 2, ALONE);
    let (ana, keys) = (mesh.issue(0, "ana"), ["ana"; 5].map(Agent::new));
    let lineage = |place: usize| mesh[place].get("/agents/ana/lineage").ok();
    let step = |place: usize, old: usize, step, new: usize| {
        let record = keys[old].vouch(&lineage(place)["head"], step, &keys[new]);
        ana(&mesh, place).post("/agents/ana/lineage", record).expect(201);
    };
    ana(&mesh, 0).put("/agents/ana/pubkey", keys[0].binding(DEFAULT_TENANT)).ok();
    mesh.heal();
    mesh.split();
    for place in mesh.all() {
        step(place, 0, "genesis", 0);
        step(place, 0, "succession", place + 1);
    }
    step(1, 2, "succession", 4);
    mesh.heal();
    assert_eq!(lineage(0), lineage(1));
    assert_eq!(column(&lineage(1)["records"], "step"), ["genesis", "succession"]);
    step(1, 1, "succession", 3);
    mesh.heal();
    assert_eq!(column(&lineage(1)["records"], "step"), ["genesis", "succession", "succession"]);
    eventually("nothing is held back", || mesh.all().all(|place| mesh.quarantine(place).is_empty()));
    mesh.assert_trails_verify();
}
