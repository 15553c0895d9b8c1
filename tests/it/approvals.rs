//! Requests that wait, and those who decide them.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::events::{Stream, hmac};
use crate::support::governance::*;
use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    nobody_approves_their_own_and_one_approver_counts_once,
    racing_approvals_execute_once,
    an_approved_request_runs_as_its_requester_now_is,
    a_signed_write_stays_signed_however_long_it_waits,
    remembered_verdicts_last_until_the_policy_changes,
    a_request_expires_and_its_text_goes,
    a_shared_key_needs_the_hmac,
    two_holds_take_two_approvals,
    a_requester_that_is_named_in_the_body_cannot_approve_itself,
    an_approval_is_for_the_text_that_waited,
    what_an_archive_leaves_waits_by_itself,
    both_of_two_holds_are_remembered
);

fn approve(api: &Api, id: &str) -> Answer {
    api.post(&format!("/pending/{id}/approve"), json!({}))
}

fn nobody_approves_their_own_and_one_approver_counts_once(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let [ana, bo, cy, di] = ["ana", "bo", "cy", "di"].map(|name| acme.writer(name));
    govern(&acme.admin, "open", json!({ "write": "approve", "approver": { "consensus": 2 } }));
    govern(
        &acme.admin,
        "named",
        json!({ "write": "approve", "approver": { "consensus": 2, "of": ["ana", "bo", "cy"] } }),
    );
    let mut stream = Stream::from_now(&bo, "/approvals/stream");
    for namespace in ["open", "named"] {
        let id = held(&ana, "Plan", namespace);
        assert_eq!(held(&ana, "Plan", namespace), id);
        for herself in [ana.clone(), ana.agent("bo"), ana.agent("helper")] {
            approve(&herself, &id).refused(403, "GOVERNANCE_REFUSED");
        }
        for himself in [bo.clone(), bo.agent("cy"), acme.writer("bo")] {
            assert_has(
                &approve(&himself, &id).expect(202),
                json!({ "approved": false, "status": "pending", "votes": 1, "quorum": 2 }),
            );
        }
        if namespace == "open" {
            approve(&acme.writer("ANA"), &id).refused(403, "GOVERNANCE_REFUSED");
            assert_eq!(approve(&acme.writer("Bo"), &id).expect(202)["votes"], 1);
        } else {
            approve(&di, &id).refused(404, "NOT_FOUND");
            approve(&acme.admin, &id).refused(403, "GOVERNANCE_REFUSED");
            assert_eq!(cy.get("/pending").ok()["pending"][0]["payload"]["title"], "Plan");
        }
        assert_eq!(ana.get(&format!("/memories?namespace={namespace}")).ok()["count"], 0);
        let done = cy.clone().call("pending_approve", json!({ "id": id }));
        assert_has(&done, json!({ "approved": true, "executed": true, "decided_by": "cy" }));
        assert_has(&ana.memory(&text(&done["memory_id"])), json!({ "title": "Plan", "owner": "ana" }));
        assert_has(
            &ana.get(&format!("/pending/{id}")).ok(),
            json!({ "status": "approved", "payload": null, "memory_id": done["memory_id"] }),
        );
        approve(&bo, &id).refused(409, "CONFLICT");
    }
    let heard = json!(stream.take(2));
    assert_eq!(
        (column(&heard, "event"), column(&heard, "namespace")),
        (vec!["approval_requested".into(), "approval_decided".into()], vec!["named".into(); 2])
    );
    assert_eq!(di.get("/pending").ok()["count"], 0);
    acme.assert_trail_verifies();
}

fn racing_approvals_execute_once(site: Site) {
    let replicas = [site.serve_tenants(), site.serve_tenants()];
    let acme = Tenant::create(&replicas[0], "acme");
    let (ana, judges) = (
        acme.writer("ana"),
        Vec::from_iter(
            (0..8).map(|number| acme.writer(&format!("judge{number}")).at(&replicas[number % 2].url)),
        ),
    );
    govern(&acme.admin, "_messages", json!({ "write": "approve", "approver": { "consensus": 2 } }));
    let mut sent = 0;
    for round in 0..10 {
        // A message may repeat its title, so a second run would show as a second message.
        let message = json!({ "target_agent_id": "boss", "title": "Once", "payload": round.to_string() });
        let id = text(&ana.post("/notify", message).expect(202)["pending_id"]);
        let answers: Vec<Answer> = std::thread::scope(|scope| {
            let verdict = |number| if number == 0 && round % 2 == 1 { "deny" } else { "approve" };
            let (path, judges) = (format!("/approvals/{id}"), judges.iter().enumerate());
            let racing = judges.map(|(number, judge)| {
                let path = path.clone();
                scope.spawn(move || judge.post(&path, json!({ "decision": verdict(number) })))
            });
            Vec::from_iter(racing).into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        assert!(answers.iter().all(|answer| [200, 409].contains(&answer.status)));
        let count = |field: &str| answers.iter().filter(|answer| answer.body[field] == true).count();
        assert_eq!(count("executed") + count("rejected"), 1);
        sent += count("executed");
        assert_eq!(acme.admin.get("/inbox").ok()["count"], sent);
    }
    assert!(sent >= 5);
    acme.assert_trail_verifies();
}

fn an_approved_request_runs_as_its_requester_now_is(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, issued) = (acme.writer("ana"), acme.issue("bo", "writer"));
    let [kept, doomed] = ["Kept", "Doomed"]
        .map(|title| ana.store_with(title, "x", json!({ "namespace": "vault", "tier": "mid" })));
    govern(&acme.admin, "vault", json!({ "write": "approve", "promote": "approve", "delete": "approve" }));
    let run = |answer: Answer| approve(&acme.admin, &text(&answer.expect(202)["pending_id"])).ok();
    for answer in [
        ana.put(&format!("/memories/{kept}"), json!({ "content": "Edited" })),
        ana.post(&format!("/memories/{kept}/promote"), json!({})),
        ana.post("/links", json!({ "source_id": kept, "target_id": doomed })),
        ana.delete(&format!("/memories/{doomed}")),
    ] {
        assert_eq!(run(answer)["executed"], true);
    }
    assert_has(&ana.memory(&kept), json!({ "content": "Edited", "tier": "long" }));

    let merge = with(note("Kept", "vault"), json!({ "on_conflict": "merge" }));
    let rows = ana.post("/memories/bulk", json!([merge, note("Free", "yard")])).ok();
    assert_has(&rows, json!({ "created": 1, "errors": [] }));
    assert_eq!(approve(&acme.admin, &text(&rows["pending"][0]["pending_id"])).ok()["memory_id"], kept);

    let (stale, revoked) = (
        ana.put(&format!("/memories/{kept}"), json!({ "content": "Late", "expected_version": 4 })),
        held(&daemon.key(&text(&issued["key"])), "His", "vault"),
    );
    run(ana.put(&format!("/memories/{kept}"), json!({ "priority": 9 })));
    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    for (outcome, why) in [(run(stale), "has changed"), (approve(&acme.admin, &revoked).ok(), "revoked")] {
        assert!(
            outcome["status"] == "failed"
                && outcome["executed"] == false
                && text(&outcome["failure"]).contains(why),
            "{outcome}"
        );
    }
    let withdrawn = held(&ana, "Withdrawn", "vault");
    ana.post(&format!("/pending/{withdrawn}/reject"), json!({})).ok();
    assert_eq!(sorted(titles(&ana.get("/memories?namespace=vault").ok())), ["Kept"]);
    acme.assert_trail_verifies();
}

fn a_signed_write_stays_signed_however_long_it_waits(site: Site) {
    let daemon = site.set("MAX_CLOCK_SKEW_SECS", "3").serve();
    let (signer, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let standard = text(&site.json(&["store", "-T", "Standard", "-c", "x"])["id"]);
    site.run(&[
        "namespace",
        "set-standard",
        "-n",
        "vault",
        "--id",
        &standard,
        "--governance",
        r#"{"write":"approve"}"#,
    ])
    .ok();
    let writes =
        [signer.sign_request("store", note("Full", "vault")), signer.sign_write(note("Old", "vault"))];
    let ids = writes.map(|write| text(&ana.post("/memories", write).expect(202)["pending_id"]));
    assert!(!site.run(&["--json", "pending", "list"]).ok().contains("signature"));
    std::thread::sleep(std::time::Duration::from_secs(4));
    for id in ids {
        assert_eq!(
            ana.memory(&text(&site.json(&["pending", "approve", &id])["memory_id"]))["signed_by"],
            "ana"
        );
    }
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn remembered_verdicts_last_until_the_policy_changes(site: Site) {
    let daemon = site.serve_unsigned();
    govern(&daemon, "vault", json!({ "write": "approve" }));
    site.run(&["pending", "approve", &held(&daemon.agent("ana"), "First", "vault"), "--remember", "forever"])
        .ok();
    site.run(&["pending", "reject", &held(&daemon.agent("bo"), "First", "vault"), "--remember", "session"])
        .ok();
    drop(daemon);

    let daemon = site.serve_unsigned();
    let writes = |agent: &str, title: &str, namespace: &str| {
        daemon.agent(agent).post("/memories", note(title, namespace)).status
    };
    assert_eq!(
        [("ana", "vault"), ("ana", "vault/below"), ("bo", "vault"), ("cy", "vault")]
            .map(|(agent, it)| writes(agent, "Second", it)),
        [201, 202, 403, 202]
    );
    let his = daemon.agent("bo").get("/precedents").ok()["precedents"].take();
    assert!((43_000..=43_200).contains(&seconds_from_now(&his[0]["until"])) && his[1].is_null());
    let case = "/precedents?principal=bo&action=store&namespace=vault";
    assert_eq!(
        [daemon.agent("bo"), (*daemon).clone()].map(|api| api.delete(case).ok()["removed"].take()),
        [false, true]
    );
    assert_eq!(writes("bo", "Third", "vault"), 202);
    govern(&daemon, "vault", json!({ "write": "approve", "approver": { "agent": "cy" } }));
    assert_eq!(writes("ana", "Third", "vault"), 202);
}

fn a_request_expires_and_its_text_goes(site: Site) {
    let daemon = site.set("APPROVAL_TTL_SECS", "1").serve_unsigned();
    govern(&daemon, "vault", json!({ "write": "approve" }));
    let (mut stream, id) =
        (Stream::from_now(&daemon.agent("ana"), "/events"), held(&daemon.agent("ana"), "Marzipan", "vault"));
    eventually("it has expired", || daemon.get("/pending?status=expired").ok()["count"] == 1);
    assert_eq!(approve(&daemon, &id).refused(409, "CONFLICT")["status"], "expired");
    daemon.post("/gc", json!({})).ok();
    assert_eq!(column(&json!(stream.take(2)), "event"), ["approval_requested", "pending_action_expired"]);
    assert_eq!(site.count("pending WHERE request IS NULL AND fingerprint IS NULL"), 1);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn a_shared_key_needs_the_hmac(site: Site) {
    let daemon = site.set("API_KEY", "fleet").set("HMAC_SECRET", "00ff").serve_unsigned();
    let [ana, bo, cy] = ["ana", "bo", "cy"].map(|name| daemon.key("fleet").agent(name));
    govern(&ana, "vault", json!({ "write": "approve", "approver": { "consensus": 2, "of": ["bo", "cy"] } }));
    let (id, body) = (held(&ana, "Plan", "vault"), json!({ "decision": "approve" }));
    let now = jiff::Timestamp::now().as_second();
    let decide = |api: &Api, secret: &str, age: i64| {
        let time = (now - age).to_string();
        let signed = api
            .header("x-ai-memory-timestamp", &time)
            .header("x-ai-memory-signature", &hmac(secret, &format!("{time}.POST.{id}.{body}")));
        signed.post(&format!("/approvals/{id}"), body.clone())
    };
    approve(&bo, &id).refused(401, "UNAUTHORIZED");
    assert!(bo.clone().try_call("pending_approve", json!({ "id": id })).unwrap_err().contains("HMAC"));
    assert_eq!(
        [("wrong", 0), ("00ff", 301), ("00ff", -120), ("00ff", 0)]
            .map(|(secret, age)| decide(&bo, secret, age).status),
        [401, 401, 401, 200]
    );
    decide(&cy, "00ff", 0).refused(401, "UNAUTHORIZED");
    assert_eq!(decide(&cy, "00ff", 1).ok()["executed"], true);
}

fn two_holds_take_two_approvals(site: Site) {
    install(
        &site,
        &[answering(
            "pre_store",
            "namespace = 'vault'",
            json!({ "action": "ask_user", "prompt": "Really?", "options": ["yes"] }),
        )],
    );
    let daemon = site.serve_unsigned();
    govern(&daemon, "vault", json!({ "write": "approve", "approver": { "agent": "cy" } }));
    let asked: Value = daemon.agent("ana").call("store", note("Plan", "vault"));
    assert_eq!(asked["reason"], "a pre_store hook asks: Really?");
    let first = approve(&daemon, &text(&asked["pending_id"])).ok();
    assert_has(&first, json!({ "approved": true, "executed": false, "memory_id": null }));
    assert_eq!(approve(&daemon.agent("cy"), &text(&first["next_pending_id"])).ok()["executed"], true);
    assert_eq!(daemon.agent("ana").recall("plan"), ["Plan"]);
}

fn a_requester_that_is_named_in_the_body_cannot_approve_itself(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.post("/agents", json!({ "agent_id": "bot", "agent_type": "system" })).expect(201);
    govern(&daemon, "vault", json!({ "write": "approve" }));
    let asked =
        daemon.post("/memories", with(note("Plan", "vault"), json!({ "agent_id": "bot" }))).expect(202);
    approve(&daemon.agent("bot"), &text(&asked["pending_id"])).refused(403, "GOVERNANCE_REFUSED");
    assert_eq!(column(&daemon.agent("bot").get("/pending").ok()["pending"], "requested_by"), ["bot"]);
}

fn an_approval_is_for_the_text_that_waited(site: Site) {
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    govern(&daemon, "vault", json!({ "write": "approve", "inherit": false }));
    for (title, is_edited) in [("Kept", false), ("Swapped", true)] {
        let path =
            format!("/memories/{}", ana.store_with(title, "Harmless", json!({ "namespace": "vault/draft" })));
        let asked = ana.post(&format!("{path}/promote"), json!({ "to_namespace": "vault" })).expect(202);
        if is_edited {
            ana.put(&path, json!({ "content": "Changed after review" })).ok();
        }
        assert_eq!(approve(&daemon, &text(&asked["pending_id"])).ok()["executed"], !is_edited);
    }
    let id = held(&ana, "zebrafish99", "vault");
    assert_has(
        &daemon.post("/purge", json!({ "text": "ZebraFish99" })).ok(),
        json!({ "requests": 1, "remains_in": [] }),
    );
    assert_has(&daemon.get(&format!("/pending/{id}")).ok(), json!({ "status": "rejected", "payload": null }));
}

fn what_an_archive_leaves_waits_by_itself(site: Site) {
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    let ids =
        ["one", "two", "free"].map(|namespace| ana.store_with("Old", "x", json!({ "namespace": namespace })));
    for namespace in ["one", "two"] {
        govern(&daemon, namespace, json!({ "write": "any", "delete": "approve" }));
    }
    let asked = ana.post("/archive", json!({ "ids": ids[..2] })).expect(202);
    let next = text(&approve(&daemon, &text(&asked["pending_id"])).ok()["next_pending_id"]);
    let partly = ana.post("/archive", json!({ "ids": ids[1..] })).ok();
    assert_has(&partly, json!({ "archived": [ids[2]], "missing": [] }));
    assert_eq!(column(&partly["pending"], "memory_id"), [&*ids[1]]);
    approve(&daemon, &next).ok();
    assert_eq!(daemon.get("/archive").ok()["count"], 3);
}

fn both_of_two_holds_are_remembered(site: Site) {
    install(
        &site,
        &[answering(
            "pre_store",
            "namespace = 'vault'",
            json!({ "action": "ask_user", "prompt": "Really?" }),
        )],
    );
    let daemon = site.serve_unsigned();
    govern(&daemon, "vault", json!({ "write": "approve" }));
    let for_good =
        |id: &str| daemon.post(&format!("/pending/{id}/approve"), json!({ "remember": "forever" })).ok();
    for_good(&text(&for_good(&held(&daemon.agent("ana"), "First", "vault"))["next_pending_id"]));
    daemon.agent("ana").post("/memories", note("Second", "vault")).expect(201);
    for write in ["owner", "approve"] {
        govern(&daemon, "vault", json!({ "write": write }));
    }
    held(&daemon.agent("ana"), "Third", "vault");
}
