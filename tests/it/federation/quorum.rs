//! Pushing to a quorum, and catching up.

use serde_json::{Value, json};

use super::{edit, has, past, path};
use crate::support::agent::{Agent, DEFAULT_TENANT};
use crate::support::mcp::post_mcp;
use crate::support::mesh::{EVERYTHING, Mesh, peer};
use crate::support::proxy::Line;
use crate::support::*;

on_both_databases!(
    two_of_three_carry_on_and_one_alone_says_so,
    what_has_its_quorum_is_at_the_peer_already,
    a_silent_peer_holds_up_nothing_while_the_quorum_can_be_met,
    a_peer_is_added_or_removed_and_w_changed_without_a_restart,
    two_urls_for_one_site_count_once,
    a_push_brings_what_its_records_wait_for,
    changes_travel_through_a_third_site_and_then_stop,
    replicas_of_a_site_are_one_site,
    a_repair_finds_what_no_journal_tells_of;
    slow: a_new_site_catches_up_by_itself,
);

/// Nothing arrives but by a push.
const NO_PULLS: &str = "catchup_interval_secs = 3600";

fn note(title: &str) -> Value {
    json!({ "title": title, "content": "x" })
}

fn two_of_three_carry_on_and_one_alone_says_so(site: Site) {
    let mut mesh = Mesh::of(site, 3, "");
    mesh.kill(2);
    let met = mesh[0].post("/memories", note("One down")).expect(201);
    assert_eq!(met["quorum_acks"], 2);
    assert!(has(&mesh[1], &text(&met["id"])));

    mesh.kill(1);
    let missed = mesh[0].post("/memories", note("Two down")).expect(202);
    assert_has(
        &missed,
        json!({ "quorum_met": false, "acks": 1, "needed": 2, "reason": "unreachable", "durability": "local" }),
    );
    assert!(has(&mesh[0], &text(&missed["id"])));
    let cli = mesh.cli(0);
    assert!(cli.run(&["store", "-T", "By hand", "-c", "x"]).stderr.contains("only 1 of the 2 sites"));
    let params = json!({ "name": "memory_store", "arguments": note("By a model") });
    let told =
        post_mcp(&mesh[0], &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
            .ok();
    assert!(text(&told["result"]["content"][0]["text"]).contains(r#""quorum_met": false"#), "{told}");

    let status = cli.json(&["federation", "status"]);
    assert_has(&status["peers"][0], json!({ "name": "paris", "reachable": false, "lag": null }));
    assert_eq!(mesh[0].metric(r#"peer_up{peer="paris"}"#), Some(0.0));
    assert_eq!(mesh[0].metric(r#"quorum_writes_total{outcome="missed"}"#), Some(3.0));
    cli.run(&["federation", "verify"]).fails(1, "problems found: 2");
    cli.run(&["doctor", "--fail-on-warn"]).fails(1, "warnings");
    assert_eq!(mesh.daemon(0).fetch("/metrics").status, 401);

    mesh.start(1);
    mesh.start(2);
    assert!(has(&mesh[2], &text(&missed["id"])), "a site that starts catches up before it serves");
    mesh.heal();
    eventually("nothing lags", || {
        let paris = cli.json(&["federation", "status"])["peers"][0].take();
        (&paris["reachable"], &paris["lag"], &paris["lag_there"]) == (&json!(true), &json!(0), &json!(0))
    });
    assert_eq!(mesh[0].metric(r#"peer_up{peer="paris"}"#), Some(1.0));
    assert_eq!(mesh[0].get("/health").ok()["federation_enabled"], true);
}

fn what_has_its_quorum_is_at_the_peer_already(site: Site) {
    let mesh = Mesh::of(site, 2, NO_PULLS);
    mesh.heal();
    for (here, there) in [(0, 1), (1, 0)] {
        let (name, project) = (format!("ana{here}"), format!("shop{here}"));
        let (ana, signer) = (mesh.issue(here, &name), Agent::new(&name));
        let (writer, reader) = (ana(&mesh, here), ana(&mesh, there));
        writer.put(&format!("/agents/{name}/pubkey"), signer.binding(DEFAULT_TENANT)).ok();
        mesh[here].post("/projects", json!({ "name": project, "members": [name] })).expect(201);
        assert_eq!(column(&reader.get("/projects").ok()["projects"], "name"), [project.as_str()]);

        let write = json!({ "title": "Queue", "content": "We use NATS", "namespace": project });
        let id =
            text(&writer.post("/memories", signer.sign_request("store", write.clone())).expect(201)["id"]);
        writer
            .post("/memories", signer.sign_write(with(write, json!({ "title": "Old envelope" }))))
            .expect(201);
        writer
            .put(
                &path(&id),
                signer.sign_request("update", json!({ "id": id, "title": "Broker", "tags": ["infra"] })),
            )
            .ok();
        assert_has(&reader.memory(&id), json!({ "title": "Broker", "signed_by": name, "version": 2 }));
        let other = writer.store("Retries", "Thrice");
        writer.link(&id, "related_to", &other);
        assert_eq!(reader.get(&format!("/links/{id}")).ok()["count"], 1);
        assert_eq!(reader.recall("thrice"), ["Retries", "Broker"]);
        writer.delete(&format!("/links?source_id={id}&target_id={other}")).ok();
        assert_eq!(reader.get(&format!("/links/{id}")).ok()["count"], 0);
        writer.post("/archive", json!({ "ids": [id] })).ok();
        assert!(!has(&reader, &id));
        writer.delete(&path(&other)).ok();
        assert_eq!(reader.recall("thrice"), Vec::<String>::new());
        let bytes = |api: &Api| {
            api.post("/quota/status", json!({ "agent_id": name })).ok()["current_storage_bytes"].take()
        };
        assert!(bytes(&writer).as_i64() > Some(0) && bytes(&writer) == bytes(&reader));
    }
    mesh.assert_trails_verify();
}

fn a_silent_peer_holds_up_nothing_while_the_quorum_can_be_met(site: Site) {
    // Were any write to wait for the silent site, this would take ten minutes.
    let mut mesh = Mesh::of(site, 3, "timeout_ms = 600000");
    mesh.heal();
    mesh.set_lines_of(1, Line::Silent);
    for number in 0..20 {
        assert_eq!(mesh[0].post("/memories", note(&number.to_string())).expect(201)["quorum_acks"], 2);
    }
    mesh.settings = "timeout_ms = 200".to_owned();
    mesh.kill(0);
    mesh.set_lines_of(0, Line::Silent);
    mesh.start(0);
    assert_eq!(mesh[0].post("/memories", note("Late")).expect(202)["reason"], "timeout");
    mesh.heal();
    assert_eq!(mesh[1].get("/memories?limit=50").ok()["count"], 21);
}

fn a_peer_is_added_or_removed_and_w_changed_without_a_restart(site: Site) {
    let mut mesh = Mesh::plan(site, 3, "writes = 1");
    mesh.shares.insert((0, 2), String::new());
    let mut mesh = mesh.started();
    let acks = |mesh: &Mesh| {
        let answer = mesh[0].post("/memories", with(note("Note"), json!({ "on_conflict": "version" })));
        (answer.status, answer.body.get("quorum_acks").or(answer.body.get("acks")).and_then(Value::as_u64))
    };
    assert_eq!(acks(&mesh), (201, Some(1)));
    (mesh.settings, mesh.shares) = ("writes = 3".to_owned(), [].into());
    mesh.site(0).configure(mesh.config(0));
    eventually("all three count", || acks(&mesh) == (201, Some(3)));
    mesh.shares.insert((0, 2), String::new());
    mesh.site(0).configure(mesh.config(0));
    eventually("the peer is gone, and W is not lowered for it", || acks(&mesh) == (202, Some(2)));
    assert!(
        text(&mesh[2].get("/federation/status").ok()["peers"][0]["detail"]).contains("pinned for no peer")
    );
}

fn two_urls_for_one_site_count_once(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "");
    mesh.start(1);
    let again = peer("paris-again", Some(&mesh.nodes[1].peer_url), &[&mesh.nodes[1].leaf], EVERYTHING);
    mesh.settings = "writes = 3".to_owned();
    mesh.start_with(0, &(mesh.config(0) + &again));
    let missed = mesh[0].post("/memories", note("Twice")).expect(202);
    assert_has(&missed, json!({ "acks": 2, "needed": 3, "reason": "id_drift" }));
    assert!(
        text(&mesh[0].get("/federation/status").ok()["peers"][2]["detail"]).contains("same site as paris")
    );
}

fn a_push_brings_what_its_records_wait_for(site: Site) {
    let mesh = Mesh::of(site, 2, &format!("{NO_PULLS}\nrepair_interval_secs = 3600"));
    mesh.heal();
    eventually("both have caught up", || {
        mesh.all()
            .all(|place| mesh[place].get("/federation/status").ok()["peers"][0]["caught_up_at"].is_string())
    });
    mesh.split();
    let (ana, signer) =
        (text(&mesh[0].post("/keys", json!({ "principal": "ana" })).expect(202)["key"]), Agent::new("ana"));
    let ana = mesh.daemon(0).key(&ana);
    ana.put("/agents/ana/pubkey", signer.binding(DEFAULT_TENANT)).expect(202);
    let [first, second] = ["First", "Second"].map(|title| {
        text(&ana.post("/memories", signer.sign_request("store", note(title))).expect(202)["id"])
    });
    ana.put(&path(&first), json!({ "content": "y" })).expect(202);
    mesh.reconnect();
    ana.link(&second, "related_to", &first);
    assert_eq!(edit(&ana, &first, "z")["quorum_acks"], 2);
    assert_eq!(past(&mesh[1], &first), ["z", "y", "x"]);
    assert_eq!(mesh[1].memory(&second)["signed_by"], "ana");
    assert_eq!(mesh.quarantine(1), Vec::<Value>::new());
}

fn changes_travel_through_a_third_site_and_then_stop(site: Site) {
    let mut mesh = Mesh::plan(site, 3, "writes = 1");
    mesh.shares.extend([((0, 2), String::new()), ((2, 0), String::new())]);
    let mesh = mesh.started();
    let (kept, gone) = (mesh[0].store("Kept", "x"), mesh[2].store("Gone", "x"));
    eventually("both have crossed", || has(&mesh[2], &kept) && has(&mesh[0], &gone));
    mesh[0].delete(&path(&gone)).ok();
    mesh.heal();
    assert!(!has(&mesh[2], &gone));
    let entries = || mesh.all().map(|place| mesh.site(place).count("journal")).collect::<Vec<_>>();
    let caught_up = || mesh[1].get("/federation/status").ok()["peers"][0]["caught_up_at"].take();
    for _ in 0..2 {
        let before = caught_up();
        eventually("another round has passed", || caught_up() != before);
    }
    assert_eq!(entries(), [3, 3, 3]);
}

fn a_new_site_catches_up_by_itself(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "writes = 1");
    mesh.start(1);
    mesh[1]
        .store_all((0..2500).map(|number| json!({ "title": format!("Note {number}"), "content": "quince" })));
    // A history that no one push can hold.
    let long = mesh[1].store("Long", "0");
    (1..=80).for_each(|number| drop(edit(&mesh[1], &long, &format!("{number} {}", "medlar ".repeat(9000)))));
    mesh.start(0);
    mesh.heal();
    assert_eq!((mesh[0].get("/stats").ok()["total"].take(), past(&mesh[0], &long).len()), (json!(2501), 81));
    assert_eq!(mesh[0].recall("medlar"), ["Long"]);
    mesh.assert_trails_verify();
}

fn replicas_of_a_site_are_one_site(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    let replica = mesh.site(0).serve_tenants();
    let id = text(&replica.key(OPERATOR_TOKEN).post("/memories", note("By the replica")).expect(201)["id"]);
    assert!(has(&mesh[1], &id));
    // A command on the store itself is a replica too.
    assert_eq!(mesh.site(0).json(&["store", "-T", "By a command", "-c", "x"])["quorum_acks"], 2);
    mesh.split();
    mesh[1].post("/memories/bulk", (0..300).map(|number| note(&number.to_string())).collect()).expect(202);
    mesh.heal();
    assert_eq!(mesh.site(0).count("journal WHERE action = 'replicate'"), 300);
    mesh.assert_trails_verify();
}

fn a_repair_finds_what_no_journal_tells_of(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    let id = mesh[1].store("Lost here", "x");
    mesh[1].store_all((0..600).map(|number| note(&number.to_string())));
    eventually("the first comparison is over", || {
        mesh.all().all(|place| mesh.site(place).count("peer_cursors WHERE repaired_at IS NOT NULL") == 1)
            && mesh[0].get("/federation/status").ok()["peers"][0]["lag"] == 0
    });
    mesh.site(0).sql(&format!(
        "DELETE FROM revisions WHERE memory_id = '{id}'; DELETE FROM memories WHERE id = '{id}'"
    ));
    let found = mesh[0].get("/federation/verify").ok();
    assert_has(
        &found["compared"][0],
        json!({ "equal": false, "lacking_here": 1, "lacking_there": 0, "records_there": 601 }),
    );
    assert_ne!(found["compared"][0]["digest_here"], found["compared"][0]["digest_there"]);
    assert_has(
        &mesh.cli(0).json(&["federation", "repair"])["compared"][0],
        json!({ "equal": true, "repaired": 1 }),
    );
    assert!(has(&mesh[0], &id) && mesh.agrees());
}
