//! Who is a peer, and what a peer may do.

use reqwest::Method;
use serde_json::{Value, json};

use super::{edit, has, path};
use crate::support::agent::{Agent, DEFAULT_TENANT};
use crate::support::mesh::{EVERYTHING, Mesh, peer};
use crate::support::probe::{Probe, all_bounds, body_of, child_of, now, seal};
use crate::support::*;

on_both_databases!(
    what_is_not_shared_stays_at_home,
    a_peer_is_held_to_its_tenants_and_namespaces,
    a_forged_signature_is_refused_and_blocks_nothing,
    no_peer_can_replace_a_key,
    a_signed_memory_waits_for_its_key,
    a_malformed_record_is_refused_alone,
);

const SHOP: &str = r#"{ tenant = "default", namespaces = ["shop"] }"#;
const ACME: &str = "7d0f3c52-6a1e-4b8d-9c27-5e4f1a0b3d68";

fn store_in(api: &Api, namespace: &str, title: &str) -> String {
    api.store_with(title, title, json!({ "namespace": namespace }))
}

fn with_row(record: &Value, more: Value) -> Value {
    with(record.clone(), json!({ "row": with(record["row"].clone(), more) }))
}

fn what_is_not_shared_stays_at_home(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "local_tenants = ['other']");
    // Moved before there were peers.
    let moved = text(&mesh.site(0).json(&["store", "-T", "Moved", "-c", "x", "-n", "shop"])["id"]);
    mesh.site(0).run(&["update", &moved, "-n", "hr", "-c", "liquorice"]).ok();
    let share = |way| {
        format!(
            r#"{SHOP}, {{ tenant = "default", namespaces = ["news"], direction = "{way}" }}, {{ tenant = "{ACME}" }}"#
        )
    };
    mesh.shares.insert((0, 1), share("send"));
    mesh.shares.insert((1, 0), format!(r#"{EVERYTHING}, {{ tenant = "{ACME}" }}"#));
    let mesh = mesh.started();
    assert!(
        text(&mesh[0].get("/federation/status").ok()["peers"][0]["detail"])
            .contains("tenants create NAME --id")
    );
    mesh.cli(0).run(&["tenants", "create", "acme", "--id", ACME]).ok();
    mesh.heal();

    let (shared, news) = (store_in(&mesh[0], "shop/billing", "Shared"), store_in(&mesh[0], "news", "Sent"));
    let home = mesh[0]
        .post("/memories", json!({ "title": "Home", "content": "liquorice", "namespace": "shopping" }))
        .expect(201);
    assert_eq!(home.get("quorum_acks"), None);
    mesh[0].link(&shared, "related_to", &text(&home["id"]));
    mesh[0].delete(&path(&store_in(&mesh[0], "hr", "Deleted"))).ok();
    mesh[0].post("/keys", json!({ "principal": "ana" })).expect(201);
    let in_acme = mesh[0].store_with("In acme", "x", json!({ "tenant": "acme" }));
    Tenant::create(mesh.daemon(0), "other").admin.store("Theirs", "liquorice");
    mesh[0].put(&path(&shared), json!({ "namespace": "hr" })).refused(409, "CONFLICT");
    mesh[0].put(&path(&text(&home["id"])), json!({ "namespace": "shop" })).refused(409, "CONFLICT");
    mesh[0].put(&path(&shared), json!({ "namespace": "shop/tax" })).ok();
    assert_eq!(edit(&mesh[0], &moved, "more liquorice").get("quorum_acks"), None);
    mesh.heal();
    assert!(
        has(&mesh[1], &shared) && has(&mesh[1], &news) && has(&mesh[1], &format!("{in_acme}?tenant=acme"))
    );
    assert!(!has(&mesh[1], &moved) && mesh.site(1).places_holding("liquorice").is_empty());
    assert_eq!(["links", "tombstones", "api_keys"].map(|table| mesh.site(1).count(table)), [0; 3]);
    assert_eq!(mesh[1].put(&path(&news), json!({ "content": "One way" })).expect(202)["reason"], "refused");
    assert_eq!(
        (mesh[0].memory(&news)["content"].take(), mesh.quarantine(0).len()),
        (json!("Sent"), 0),
        "it was never sent"
    );

    // More is shared without a restart, and what was passed over follows.
    mesh.site(0).configure(mesh.config(0).replace(&share("send"), &mesh.shares[&(1, 0)]));
    eventually("the rest has come", || has(&mesh[1], &text(&home["id"])) && has(&mesh[1], &moved));
    mesh.heal();
    mesh.assert_trails_verify();
}

fn a_peer_is_held_to_its_tenants_and_namespaces(site: Site) {
    let (mut mesh, source) = (Mesh::plan(site, 1, ""), Mesh::of(Site::on_sqlite(), 1, ""));
    mesh.probe_share = SHOP.to_owned();
    let mesh = mesh.started();
    let (probe, other) = (mesh.probe(0), Tenant::create(mesh.daemon(0), "other"));
    let elsewhere = Probe { tenant: other.id.clone(), ..mesh.probe(0) };
    for message in ["changes", "describe", "lacking", "fetch", "push", "digest", "list", "forward"] {
        assert!(
            text(&elsewhere.ask(message, json!({})).refused(403, "FORBIDDEN")["error"])
                .contains("not enrolled")
        );
    }
    let (secret, shared) = (store_in(&mesh[0], "hr", "Salaries"), store_in(&mesh[0], "shop", "Prices"));
    mesh[0].post("/keys", json!({ "principal": "ana" })).expect(201);
    let dumped = probe.dump();
    assert_eq!(
        column(&dumped.iter().map(|record| record["row"].clone()).collect(), "memory_id"),
        [shared.as_str()]
    );
    let keys = json!([{ "key": { "kind": "revision", "parts": [secret] } }, { "key": { "kind": "principal", "parts": ["ana"] } }]);
    assert_eq!(probe.fetch(&keys), Vec::<Value>::new());
    let changes = probe.ask("changes", json!({ "bounds": all_bounds(), "limit": 100 })).ok();
    assert_eq!(changes["summaries"].as_array().unwrap().len(), 1);
    assert_eq!(probe.ask("digest", json!({ "bounds": all_bounds(), "now": time_in(0) })).ok()["records"], 1);

    store_in(&source[0], "hr", "Planted");
    source[0].post("/keys", json!({ "principal": "mallory", "role": "admin" })).expect(201);
    probe.is_refused(&source.probe(0).records("revision")[0], "not enrolled for `hr`");
    probe.is_refused(&source.probe(0).records("api_key")[0], "not trusted for identity");
    probe.is_refused(
        &child_of(&dumped[0], 1, |body| body["state"]["fields"]["namespace"] = json!("hr")),
        "not enrolled",
    );
    let tombstone =
        |born_in| json!({ "kind": "tombstone", "row": { "id": secret, "born_in": born_in, "stamp": now() } });
    probe.is_refused(&tombstone("hr"), "not enrolled");
    probe.is_refused(&tombstone("shop"), "born in another namespace");
    let link = json!({ "source_id": shared, "target_id": secret, "relation": "supersedes", "created_at": now(), "observed_by": "x", "removed_at": null,
        "valid_from": null, "valid_until": null, "invalidated_at": null, "signer": null, "signature": null });
    probe.is_refused(&json!({ "kind": "link", "row": link }), "not enrolled");
    probe.ask("forward", json!({})).refused(403, "FORBIDDEN");
    assert!(has(&mesh[0], &secret) && mesh[0].get("/memories").ok()["count"] == 2);
    assert_eq!(mesh.quarantine(0).len(), 5);
}

/// A site, and the records of another at which `ana` has signed two memories.
fn with_signed_records(site: Site) -> (Mesh, Mesh) {
    let source = Mesh::of(Site::on_sqlite(), 1, "");
    let (ana, signer) = (source.issue(0, "ana")(&source, 0), Agent::new("ana"));
    ana.put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).ok();
    ana.post(
        "/agents/ana/lineage",
        signer.vouch(&ana.get("/agents/ana/lineage").ok()["head"], "genesis", &signer),
    )
    .expect(201);
    ana.post("/memories", signer.sign_request("store", json!({ "title": "Request", "content": "Pay Bo" })))
        .expect(201);
    ana.post("/memories", signer.sign_write(json!({ "title": "Write", "content": "Pay Bo" }))).expect(201);
    (Mesh::of(site, 1, ""), source)
}

fn a_forged_signature_is_refused_and_blocks_nothing(site: Site) {
    let (mesh, source) = with_signed_records(site);
    let probe = mesh.probe(0);
    probe.deliver(&source.probe(0).records("signing_key"));
    for genuine in source.probe(0).records("revision") {
        let id = text(&genuine["row"]["memory_id"]);
        let altered = |change: &dyn Fn(&mut Value)| {
            let mut body = body_of(&genuine);
            change(&mut body);
            seal(&id, &body)
        };
        let forged = altered(&|body| body["proof"]["signature"] = Agent::new("ana").sign(b"anything").into());
        probe.is_refused(&forged, "by no key of its author");
        probe.is_refused(&altered(&|body| body["state"]["fields"]["content"] = json!("Pay Mallory")), "");
        probe
            .is_refused(&altered(&|body| body["state"]["fields"]["title"] = json!("Other")), "another write");
        probe.is_refused(&altered(&|body| body["state"]["owner"] = json!("mallory")), "another write");
        probe.is_refused(&altered(&|body| body["proof"] = Value::Null), "no signature");
        probe.is_refused(&seal("another-memory", &body_of(&genuine)), "another write");
        let mut swapped = genuine.clone();
        swapped["text"]["body"] = text(&genuine["text"]["body"]).replace("Pay Bo", "Pay Cy").into();
        probe.is_refused(&swapped, "differs from its digest");

        let receipt = probe.push(&[forged, genuine.clone()]);
        assert_eq!((&receipt["changed"], receipt["refused"].as_array().unwrap().len()), (&json!(1), 1));
        let rewrite = |body: &mut Value| body["state"]["fields"]["content"] = json!("Pay Mallory");
        probe.is_refused(&child_of(&genuine, 1, rewrite), "no signature");
        assert_has(&mesh[0].memory(&id), json!({ "content": "Pay Bo", "signed_by": "ana" }));

        // Behind a revision without its text, the claim cannot be checked, and so is not shown.
        let mut gap = child_of(&genuine, 1, rewrite);
        let behind = child_of(&gap, 1, |body| body["state"]["fields"]["priority"] = json!(2));
        gap["text"].take();
        probe.deliver(&[gap, behind]);
        assert_has(&mesh[0].memory(&id), json!({ "content": "Pay Mallory", "signed_by": null }));
        let history = mesh[0].get(&format!("/memories/{id}/history")).ok();
        assert_eq!(column(&history["revisions"], "attest_level"), ["claimed", "agent_attested"]);
        probe.deliver(&[child_of(&genuine, 9, |body| body["state"]["fields"]["priority"] = json!(9))]);
        assert_has(
            &mesh[0].memory(&id),
            json!({ "content": "Pay Mallory", "priority": 9, "signed_by": null }),
        );
        let versions = mesh[0].get("/conflicts").ok()["conflicts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["versions"].clone())
            .find(|it| it[0]["id"] == id);
        let versions = versions.unwrap();
        assert_eq!(column(&versions, "content"), ["Pay Mallory"; 2], "the head is shown as readers get it");
        assert_eq!(column(&versions, "attest_level"), ["claimed"; 2]);
    }
    mesh.assert_trails_verify();
}

fn no_peer_can_replace_a_key(site: Site) {
    let (mesh, source) = with_signed_records(site);
    let probe = mesh.probe(0);
    probe.deliver(&source.probe(0).dump());
    let [signing, api, lineage] =
        ["signing_key", "api_key", "lineage"].map(|kind| probe.records(kind).remove(0));
    let mallorys = hex::encode(ed25519_dalek::SigningKey::from_bytes(&[7; 32]).verifying_key());
    probe.is_refused(&with_row(&signing, json!({ "public_key": mallorys })), "can never be replaced");
    probe.is_refused(
        &with_row(&signing, json!({ "public_key": mallorys, "principal": "bo" })),
        "not the id of this public key",
    );
    probe.is_refused(&with_row(&api, json!({ "hash": mallorys })), "can never be replaced");
    probe.is_refused(&with_row(&api, json!({ "role": "admin" })), "can never be replaced");
    probe.is_refused(&with_row(&lineage, json!({ "public_key": mallorys })), "can never be replaced");
    probe.is_refused(
        &with_row(&lineage, json!({ "public_key": mallorys, "position": 2, "step": "succession" })),
        "must be signed",
    );
    let taken = Tenant::create(mesh.daemon(0), "other").issue("cy", "reader")["id"].take();
    probe.is_refused(&with_row(&api, json!({ "id": taken })), "is taken");
    let caller = json!({
        "principal": "x", "agent": "x", "role": "admin", "surface": "rest",
        "grants": [], "projects": [], "is_confined": false, "sees_all": true,
    });
    let forward = json!({ "operation": "key_create", "input": { "principal": "mallory" }, "caller": caller });
    assert_eq!(probe.ask("forward", forward).ok()["Err"]["code"], "FORBIDDEN");

    mesh[0].post("/principals/ana/disable", json!({})).ok();
    let revoked = probe.dump();
    assert_eq!(probe.push(&source.probe(0).dump())["changed"], 0);
    assert_eq!(probe.dump(), revoked);
}

fn a_signed_memory_waits_for_its_key(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "writes = 1");
    mesh.shares.insert((0, 1), r#"{ tenant = "default", identity = false }"#.to_owned());
    let mesh = mesh.started();
    let (ana, signer) = (mesh.issue(1, "ana")(&mesh, 1), Agent::new("ana"));
    ana.put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).ok();
    let signed = signer.sign_request("store", json!({ "title": "Signed", "content": "x" }));
    let id = text(&ana.post("/memories", signed).expect(201)["id"]);
    edit(&ana, &id, "y");
    let behind = ana.store("Behind it", "x");
    let revisions_held =
        || mesh.quarantine(0).iter().filter(|held| text(&held["record"]).contains(&id)).count();
    eventually("the rest has passed it", || has(&mesh[0], &behind) && revisions_held() == 2);
    assert!(
        !has(&mesh[0], &id)
            && mesh.cli(0).run(&["federation", "quarantine"]).ok().contains("not bound to `ana`")
    );
    agent::enrol(&mesh[0], "ana", &signer.public_key());
    eventually("both are taken", || revisions_held() == 0);
    assert_eq!(mesh[0].memory(&id)["content"], "y");
}

/// Each column of each kind, with each wrong value.
fn a_malformed_record_is_refused_alone(site: Site) {
    let (mesh, source) = with_signed_records(site);
    let ids = [source[0].store("One", "quince"), source[0].store("Two", "x")];
    source[0].link(&ids[0], "related_to", &ids[1]);
    source[0].recall("quince");
    source[0].post("/gc", json!({})).ok();
    source[0].delete(&path(&source[0].store("Gone", "x"))).ok();
    source[0].post("/projects", json!({ "name": "shop", "members": ["ana"] })).expect(201);
    source[0].post("/grants", json!({ "principal": "bot", "namespace": "shop" })).expect(201);
    let (probe, mut samples) = (mesh.probe(0), source.probe(0).dump());
    probe.deliver(&samples);
    samples.dedup_by_key(|record| record["kind"].clone());
    assert_eq!(samples.len(), 13);
    let mut wrong = Vec::new();
    for sample in &samples {
        for column in sample["row"].as_object().unwrap().keys() {
            let values = [json!(-1), json!(i64::MAX), json!("\u{1f}"), json!([1]), json!(0.5)];
            wrong.extend(values.map(|value| with_row(sample, json!({ column: value }))));
        }
        wrong.extend([
            with_row(sample, json!({ "from_a_newer_site": 1 })),
            with(sample.clone(), json!({ "row": {} })),
        ]);
    }
    let revision =
        probe.records("revision").into_iter().find(|record| record["row"]["memory_id"] == ids[0]).unwrap();
    for (field, value) in [
        ("content", json!("a\0b")),
        ("priority", json!(200)),
        ("tags", json!(["a\u{1f}b"])),
        ("version", json!(i64::MAX)),
        ("metadata", json!({ "x": "\0" })),
    ] {
        wrong.push(child_of(&revision, 1, |body| body["state"]["fields"][field] = value));
    }
    wrong.extend([child_of(&revision, 0, |_| {}), json!({ "kind": "hologram", "parts": ["h1"], "row": {} })]);
    let receipt = probe.push(&wrong);
    assert_eq!((&receipt["changed"], receipt["refused"].as_array().unwrap().len()), (&json!(0), wrong.len()));
    for message in ["changes", "describe", "lacking", "fetch", "push", "digest", "list", "forward"] {
        probe.ask(message, json!({ "keys": 1, "bounds": "all" })).refused(400, "VALIDATION_FAILED");
    }
    assert!(
        receipt["refused"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["key"] == json!({ "kind": "hologram", "parts": ["h1"] }))
    );
    probe.ask("push", json!({ "records": vec![&samples[0]; 2001] })).blames("records");
    mesh.assert_trails_verify();
}

#[test]
fn only_a_pinned_certificate_opens_the_routes_for_peers_and_it_opens_no_other() {
    let mesh = Mesh::of(Site::on_sqlite(), 1, "");
    let (url, stranger) = (&mesh.nodes[0].peer_url, mesh.authority.issue());
    let hello = |own| Probe::new(url, &mesh.authority, own, DEFAULT_TENANT).try_send("hello", &json!({}));
    assert_eq!(hello(Some(&mesh.probe)).unwrap().ok()["tenants"][0]["id"], DEFAULT_TENANT);
    assert!(hello(None).is_err());
    hello(Some(&stranger)).unwrap().refused(403, "FORBIDDEN");
    let with_a_key = mesh[0].at(url).through(mesh.authority.client(Some(&stranger)));
    Answer::of(with_a_key.raw(Method::POST, "/peer/v1/hello")).unwrap().refused(403, "FORBIDDEN");
    Answer::of(mesh[0].raw(Method::POST, "/peer/v1/hello")).unwrap().refused(404, "NOT_FOUND");
    let as_a_peer = mesh[0].at(url).through(mesh.probe(0).client);
    as_a_peer.get("/memories").refused(404, "NOT_FOUND");
    let newer = Answer::of(as_a_peer.raw(Method::POST, "/peer/v2/hello")).unwrap().refused(404, "NOT_FOUND");
    assert!(text(&newer["error"]).contains("speaks /peer/v1"));
}

#[test]
fn on_the_main_listener_a_peer_is_no_client_and_a_client_no_peer() {
    let mesh = Mesh::plan(Site::on_sqlite(), 1, "");
    let (site, clients) = (mesh.site(0), certificates::Authority::new("clients"));
    site.configure(mesh.config(0).replace("port = 0", ""));
    site.run(&["serve", "--port", "0"]).fails(1, "only over TLS");
    let site = site
        .set("TLS_CERT", &site.path("site.crt").to_string_lossy())
        .set("TLS_KEY", &site.path("site.key").to_string_lossy());
    let client = clients.issue();
    let statuses = |daemon: &Api, own| {
        let api = daemon.through(mesh.authority.client(own));
        let requests = [api.raw(Method::GET, "/api/v1/memories"), api.raw(Method::POST, "/peer/v1/hello")];
        requests.map(|request| {
            request.header("ai-memory-site", "x").send().map_or(0, |answer| answer.status().as_u16())
        })
    };
    let of_all = |daemon: &Api| [None, Some(&client), Some(&mesh.probe)].map(|own| statuses(daemon, own));
    assert_eq!(of_all(&site.serve()), [[200, 403], [200, 403], [403, 200]]);
    let guarded = site.serve_tenants();
    assert_eq!(of_all(&guarded), [[401, 403], [401, 403], [401, 200]]);
    assert_eq!(statuses(&guarded.key(OPERATOR_TOKEN), None), [200, 403]);
    let demanding = site.set("TLS_CLIENT_CA", &site.write("clients.pem", clients.pem())).serve_tenants();
    assert_eq!(of_all(&demanding.key(OPERATOR_TOKEN)), [[0, 0], [200, 403], [403, 200]]);
}

#[test]
fn a_certificate_is_rotated_without_a_restart_and_an_unpinned_server_gets_nothing() {
    let mesh = Mesh::of(Site::on_sqlite(), 2, "");
    let (old, new) = (&mesh.nodes[1].leaf, mesh.authority.issue());
    let pin = |leaves: &[_]| {
        let entry = |leaves| peer("paris", Some(&mesh.proxy(0, 1).url), leaves, EVERYTHING);
        mesh.site(0).configure(mesh.config(0).replace(&entry(&[old]), &entry(leaves)));
    };
    let store = |place: usize| {
        mesh[place].post("/memories", json!({ "title": "Note", "content": "x", "on_conflict": "version" }))
    };
    let both_answer = |status| mesh.all().all(|place| store(place).status == status);
    assert!(both_answer(201));

    pin(&[&new]);
    eventually("open connections are refused too", || both_answer(202));
    let detail = text(&mesh[0].get("/federation/status").ok()["peers"][0]["detail"]);
    assert!(detail.contains(&format!("{}, is not pinned", old.fingerprint)), "{detail}");
    assert!(!has(&mesh[1], &text(&store(0).body["id"])));

    pin(&[old, &new]);
    eventually("the old one works again", || both_answer(201));
    mesh.site(1).write("site.crt", &new.cert);
    mesh.site(1).write("site.key", &new.key);
    eventually("the new one is in use", || {
        ["reloaded the peers", "reloaded the TLS"].iter().all(|line| mesh.daemon(1).log().contains(line))
    });
    assert!(both_answer(201));
    pin(&[&new]);
    eventually("the old pin is gone", || mesh.daemon(0).log().matches("reloaded the peers").count() == 3);
    mesh.site(0).configure("[[federation.peers");
    eventually("a broken file is noticed", || {
        mesh.daemon(0).log().contains("keeping the peers as they were")
    });
    assert!(both_answer(201));
}
