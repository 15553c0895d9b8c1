//! Leases and verdicts across sites.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::agent::{Agent, DEFAULT_TENANT};
use crate::support::coordination::*;
use crate::support::issuer::{Issuer, Key};
use crate::support::mesh::Mesh;
use crate::support::*;

on_both_databases!(
    a_lost_sites_actions_are_adopted_after_its_leases,
    what_is_said_at_one_site_holds_at_another,
    what_a_lost_site_had_ended_stays_as_it_ended,
    a_forwarded_caller_has_the_same_rights_and_name
    ; slow:
    no_lease_has_two_holders_across_partitions,
);

fn is_over_before(earlier: &Value, later: &Value) -> bool {
    earlier["expires_at_ms"].as_i64().unwrap() <= later["acquired_at_ms"].as_i64().unwrap()
}

fn no_lease_has_two_holders_across_partitions(site: Site) {
    let mesh = Mesh::of(site, 2, "timeout_ms = 1500");
    let workers = ["ana", "bo", "cy", "di"].map(|name| mesh.issue(0, name));
    let ids = [0, 0, 1, 1].map(|home| action(&mesh[home], "Contested", json!({})));
    mesh.heal();
    let apis: Vec<Api> = workers.iter().enumerate().map(|(number, key)| key(&mesh, number % 2)).collect();
    mesh.split();
    claim(&apis[1], json!({ "id": ids[0] })).refused(503, "UNAVAILABLE");
    assert_eq!(claim(&apis[1], json!({ "ttl_secs": 1 })).expect(202)["action"]["id"], ids[2]);
    mesh.heal();
    assert_eq!(claim(&apis[1], json!({ "id": ids[0], "ttl_secs": 1 })).ok()["lease"]["holder"], "bo");

    let is_over = AtomicBool::new(false);
    let contend = |api: &Api| {
        let turns = ids.iter().cycle().take_while(|_| !is_over.load(Relaxed));
        let answers = turns
            .map(|id| claim(api, json!({ "id": id, "ttl_secs": 1 })))
            .inspect(|_| std::thread::sleep(Duration::from_millis(30)));
        answers
            .filter(|answer| answer.status < 300)
            .map(|mut answer| answer.body["lease"].take())
            .collect::<Vec<_>>()
    };
    let granted: Vec<Value> = std::thread::scope(|scope| {
        let racers: Vec<_> = apis.iter().map(|api| scope.spawn(|| contend(api))).collect();
        for round in 0..8 {
            if round % 2 == 0 {
                mesh.split()
            } else {
                mesh.reconnect()
            }
            std::thread::sleep(Duration::from_secs(2));
        }
        is_over.store(true, Relaxed);
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });
    let by_fence: BTreeMap<_, _> =
        granted.iter().map(|lease| ((text(&lease["action_id"]), lease["fence"].as_i64()), lease)).collect();
    assert!(by_fence.len() == granted.len() && granted.len() > 2 * ids.len(), "{granted:?}");
    for (earlier, later) in by_fence.values().zip(by_fence.values().skip(1)) {
        let is_apart = is_over_before(earlier, later);
        assert!(earlier["action_id"] != later["action_id"] || is_apart, "{earlier} overlaps {later}");
    }
    mesh.heal();
    mesh.assert_trails_verify();
    eprintln!("{} leases were granted", granted.len());
}

fn a_lost_sites_actions_are_adopted_after_its_leases(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "timeout_ms = 1500");
    mesh.preamble = "[coordination]\nmax_lease_secs = 5".to_owned();
    let mut mesh = mesh.started();
    let [ana, bo] = ["ana", "bo"].map(|name| mesh.issue(0, name));
    action(&mesh[1], "Orphan", json!({}));
    mesh.heal();
    mesh.split();
    let (old, lost) =
        (claim(&ana(&mesh, 1), json!({})).expect(202), text(&mesh[1].get("/federation/status").ok()["site"]));
    mesh.kill(1);
    assert_eq!(claim(&bo(&mesh, 0), json!({})).refused(503, "UNAVAILABLE")["home"], lost);
    assert_eq!(mesh.cli(0).json(&["federation", "adopt", &lost])["adopted"], 1);

    let new = claim(&bo(&mesh, 0), json!({ "wait_secs": 25 })).expect(202);
    assert!(is_over_before(&old["lease"], &new["lease"]), "{old} overlaps {new}");
    assert!(old["lease"]["fence"].as_i64() < new["lease"]["fence"].as_i64());
    for to in ["in_progress", "done"] {
        advance(&bo(&mesh, 0), &new, to).expect(202);
    }
    mesh.start(1);
    mesh.heal();
    advance(&ana(&mesh, 1), &old, "in_progress").expect(409);
    assert_has(
        &mesh[1].get("/actions?namespace=fleet").ok()["actions"][0],
        json!({ "state": "done", "claimed_by": "bo" }),
    );
    mesh.assert_trails_verify();
}

fn what_is_said_at_one_site_holds_at_another(site: Site) {
    let (mesh, key) = (Mesh::of(site, 2, ""), Agent::new("ana"));
    let ana = mesh.issue(0, "ana");
    ana(&mesh, 0).put("/agents/ana/pubkey", key.binding(DEFAULT_TENANT)).ok();
    let gate = checkpoint(&mesh[0], json!({}));
    mesh.heal();
    let sent = ana(&mesh, 1)
        .post("/signals", key.sign_request("signal_send", json!({ "namespace": "fleet", "subject": "Go" })))
        .ok();
    let (path, verdict) =
        (format!("/checkpoints/{gate}/resolve"), json!({ "id": gate, "state": "resolved" }));
    assert_eq!(
        ana(&mesh, 1).post(&path, key.sign_request("checkpoint_resolve", verdict.clone())).ok()["attest_level"],
        "agent_attested"
    );
    mesh[0].post(&path, verdict).expect(409);
    mesh.heal();
    assert_eq!(
        mesh[0].post(&format!("/signals/{}/read", text(&sent["id"])), json!({})).ok()["verified"],
        true
    );
    assert_eq!(mesh[1].get(&format!("/checkpoints/{gate}")).ok()["verified"], true);
    assert_eq!(mesh[1].get("/events/page?types=checkpoint_resolve").ok()["events"][0]["checkpoint_id"], gate);

    let (probe, stranger) = (mesh.probe(0), Mesh::of(Site::on_sqlite(), 1, ""));
    let records = probe.records("coordination");
    for (kind, said, forged) in [
        ("signal", "\"Go\"", "\"Stop\""),
        ("checkpoint", "Ship it?", "Pay?"),
        ("checkpoint", "\"resolved\"", "\"rejected\""),
    ] {
        let genuine = records.iter().find(|record| record["row"]["kind"] == kind).unwrap();
        let mut record = genuine.clone();
        record["row"]["body"] = text(&genuine["row"]["body"]).replace(said, forged).into();
        probe.is_refused(&record, "not what was made or signed");
        stranger.probe(0).is_refused(genuine, "not bound to `ana`");
        if kind == "signal" {
            record["row"]["body"] = text(&record["row"]["body"]).replace("\"proof\"", "\"lost\"").into();
            probe.is_refused(&record, "can never change");
        }
    }
}

fn what_a_lost_site_had_ended_stays_as_it_ended(site: Site) {
    let mut mesh = Mesh::of(site, 2, "timeout_ms = 1500");
    let path = format!("/checkpoints/{}", checkpoint(&mesh[1], json!({})));
    let lost = text(&mesh[1].get("/federation/status").ok()["site"]);
    mesh.heal();
    mesh.split();
    mesh[1].post(&format!("{path}/resolve"), json!({ "state": "rejected" })).expect(202);
    mesh.kill(1);
    mesh.cli(0).json(&["federation", "adopt", &lost]);
    mesh[0].post(&format!("{path}/resolve"), json!({ "state": "resolved" })).expect(202);
    mesh.start(1);
    mesh.heal();
    assert_eq!(mesh[0].get(&path).ok()["checkpoint"]["state"], "rejected");
}

fn a_forwarded_caller_has_the_same_rights_and_name(site: Site) {
    let (issuer, mut mesh) = (Issuer::start(Key::ec()), Mesh::plan(site, 2, ""));
    let groups = r#"
        groups_claim = "groups"
        groups = [
            { name = "eng", tenant = "default", projects = ["shop"] },
            { name = "guests", tenant = "default", grants = [{ namespace = "sandbox", permission = "write" }] },
        ]"#;
    mesh.preamble = issuer.settings(groups);
    let mesh = mesh.started();
    mesh[0].post("/projects", json!({ "name": "shop" })).expect(201);
    let [open, _] =
        ["fleet", "shop"].map(|namespace| action(&mesh[0], namespace, json!({ "namespace": namespace })));
    mesh.heal();
    let abroad =
        |group: &str| mesh.daemon(1).bearer(&issuer.token(json!({ "sub": group, "groups": [group] })));
    assert_eq!(abroad("guests").get("/whoami").ok()["confined"], true);
    claim(&abroad("guests"), json!({ "id": open })).expect(404);
    let claimed = claim(&abroad("eng"), json!({ "namespace": "shop", "holder": "w1" })).ok();
    assert_has(&claimed["lease"], json!({ "holder": "eng", "agent": "w1" }));
    finish(&abroad("eng"), &claimed);

    let through = |args: &[&str]| mesh.site(1).json(args);
    assert_eq!(through(&["leases", "acquire", &open, "--holder", "w2"])["lease"]["holder"], "w2");
    assert_eq!(through(&["leases", "release", &open, "--holder", "w2"])["released"], true);
}
