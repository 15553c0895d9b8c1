use std::thread;

use serde_json::{Value, json};

use super::exported;
use crate::support::agent::Agent;
use crate::support::mesh::Mesh;
use crate::support::tables::{assert_same, dump, fill};
use crate::support::*;

on_both_databases!(
    an_export_imports_into_an_empty_store_as_its_equal,
    an_export_that_is_taken_amid_writes_imports_whole,
    another_tenant_gets_the_memories_without_their_signatures,
    an_edited_export_is_imported_as_edited_and_a_forged_one_refused,
    an_import_brings_back_nothing_that_was_deleted,
    an_import_keeps_to_the_operators_rules,
    a_strangers_export_brings_no_key_unasked,
);

fn an_export_imports_into_an_empty_store_as_its_equal(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    fill(&site, &acme, "marzipan");
    // A history that takes more than one page.
    let long = acme.admin.store("Long", "hunter2");
    for number in 0..70 {
        acme.admin.put(&format!("/memories/{long}"), json!({ "content": format!("{number:.>64000}") })).ok();
    }
    site.run_with_input(&["purge", "--tenant", "acme"], "hunter2").ok();
    let streamed = acme.admin.get("/export").ok();
    assert_eq!(
        (streamed["count"].as_u64(), streamed["archived"].as_array().map(Vec::len)),
        (Some(608), Some(1))
    );
    assert!(!streamed.to_string().contains("api_key"));
    acme.writer("ana").get("/export").refused(403, "FORBIDDEN");

    let (other, file) = (site.empty_like(), site.write("acme.json", streamed.to_string()));
    assert_has(&other.json(&["import", &file]), json!({ "imported": 609, "links": 2, "with_history": true }));
    assert_same(&exported(&site, "acme"), &exported(&other, "acme"));
    let signed =
        streamed["memories"].as_array().unwrap().iter().find(|memory| memory["title"] == "Signed").unwrap();
    let history = |site: &Site| site.json(&["history", &text(&signed["id"]), "--tenant", "acme"]);
    assert_eq!(history(&other), history(&site));
    assert!(history(&other)["revisions"][1]["proof"]["signature"].is_string());
    assert_eq!(other.json(&["verify-audit-trail", "--tenant", "acme"])["memories_checked"], 609);

    let before = dump(&other);
    other.run(&["import", &file]).fails(2, "give --tenant acme");
    assert_has(&other.json(&["import", &file, "--tenant", "acme"]), json!({ "imported": 0, "links": 0 }));
    assert_same(&before, &dump(&other));
}

fn an_export_that_is_taken_amid_writes_imports_whole(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store_all((0..1500).map(|number| json!({ "title": format!("Note {number}"), "content": "x" })));
    let export = thread::scope(|scope| {
        let mut exporting = None;
        let mut last = daemon.store("First", "x");
        for number in 0..2000 {
            let agent = Agent::enrolled(&daemon, &format!("agent-{number}"));
            let write = agent.sign_request("store", json!({ "title": "Signed", "content": "x" }));
            let id = text(&daemon.agent(&agent.id).post("/memories", write).expect(201)["id"]);
            daemon.link(&id, "related_to", &last);
            last = id;
            // The export starts once the writes are under way, so that it cannot be over before the first.
            if exporting.get_or_insert_with(|| scope.spawn(|| site.run(&["export"]).ok())).is_finished() {
                break;
            }
        }
        exporting.unwrap().join().unwrap()
    });
    let other = site.empty_like();
    other.run_with_input(&["import"], export).ok();
    assert!(other.json(&["verify-audit-trail"])["memories_checked"].as_u64().unwrap() > 1501);
}

/// With a signed memory of Ana's that links to an archived one.
fn small_export(site: &Site) -> (String, Value) {
    site.run(&["identity", "generate", "--agent-id", "ana", "--bind"]).ok();
    let store = |title, namespace| {
        text(
            &site.json(&[
                "store",
                "--agent-id",
                "ana",
                "--sign",
                "-T",
                title,
                "-c",
                "We use NATS",
                "-n",
                namespace,
            ])["id"],
        )
    };
    let (id, old) = (store("Queue", "shop/ops"), store("Old", "shopping"));
    site.run(&["link", &id, &old]).ok();
    site.run(&["forget", "-n", "shopping"]).ok();
    (id, site.json(&["export"]))
}

fn another_tenant_gets_the_memories_without_their_signatures(site: Site) {
    let (id, export) = small_export(&site);
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let boss = site.set("URL", &daemon.url).set("API_KEY", &text(&acme.issue("boss", "admin")["key"]));
    let run = boss.run_with_input(&["import"], export.to_string());
    assert!(run.stderr.contains("another tenant's export") && run.ok().contains("2 memories and 1 links"));
    let memory = acme.admin.memory(&id);
    assert_has(
        &memory,
        json!({ "owner": "boss", "signed_by": null, "created_at": export["memories"][0]["created_at"] }),
    );
    assert_has(&memory["metadata"], json!({ "attest_level": "claimed", "imported_from_agent_id": "ana" }));
    assert_eq!(column(&acme.admin.get("/archive").ok()["archived"], "title"), ["Old"]);
    acme.admin.post("/import", json!({ "records": export["records"] })).blames("tenant_id");
    acme.assert_trail_verifies();

    let part = site.json(&["export", "--namespace", "shop"]);
    assert_has(
        &part,
        json!({ "memories": export["memories"], "archived": [], "links": [], "records": null }),
    );
}

fn an_edited_export_is_imported_as_edited_and_a_forged_one_refused(site: Site) {
    let (id, export) = small_export(&site);
    let whole = site.empty_like().serve();
    assert_has(&whole.post("/import", export.clone()).ok(), json!({ "imported": 2, "errors": [] }));
    assert_eq!(whole.memory(&id)["signed_by"], "ana");

    let (mut edited, other) = (export.clone(), site.empty_like());
    edited["memories"][0]["content"] = "We use Kafka".into();
    assert!(other.run_with_input(&["import"], edited.to_string()).stderr.contains("was edited"));
    assert_has(&other.json(&["get", &id]), json!({ "content": "We use Kafka", "signed_by": null }));

    let (mut cut, other) = (export.clone(), site.empty_like());
    cut["records"].as_array_mut().unwrap().retain(|record| record["kind"] != "revision");
    assert_has(
        &other.json(&["import", &site.write("cut.json", cut.to_string())]),
        json!({ "imported": 2, "with_history": false }),
    );

    let (mut forged, other) = (export.clone(), site.empty_like());
    forged["records"] = export["records"].to_string().replace("NATS", "Kafka").parse().unwrap();
    other.run_with_input(&["import"], forged.to_string()).fails(2, "differs from its digest");
    assert_eq!(other.count("revisions"), 0);
}

fn an_import_brings_back_nothing_that_was_deleted(site: Site) {
    let (id, export) = small_export(&site);
    site.run(&["delete", &id]).ok();
    for export in [with(export.clone(), json!({ "records": [] })), export] {
        assert!(site.run_with_input(&["import"], export.to_string()).ok().contains("0 memories and 0 links"));
        site.run(&["get", &id]).fails(3, "not found");
    }
}

fn a_strangers_export_brings_no_key_unasked(site: Site) {
    let stranger = site.empty_like();
    let planted =
        json!({ "agent_pubkey": Agent::new("boss").public_key(), "agent_type": "system" }).to_string();
    stranger.run(&["store", "-n", "_agents", "-T", "agent:boss", "-c", "x", "--metadata", &planted]).ok();
    let (id, export) = small_export(&stranger);
    site.run(&["store", "-T", "Mine", "-c", "x"]).ok();
    let before = dump(&site);
    site.run_with_input(&["import"], export.to_string()).fails(2, "would change keys or rights");
    assert_same(&before, &dump(&site));

    let plain = site.empty_like();
    plain.run_with_input(&["import", "--no-history", "--trust-source"], export.to_string()).ok();
    assert_eq!((plain.count("memories"), plain.count("signing_keys")), (3, 0));

    site.run_with_input(&["import", "--trust-source"], export.to_string()).ok();
    assert_eq!(site.json(&["get", &id])["signed_by"], "ana");
    stranger.run(&["delete", &id]).ok();
    assert!(site.run_with_input(&["import"], stranger.run(&["export"]).ok()).ok().contains("and 1 deletes"));
}

fn an_import_keeps_to_the_operators_rules(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let row = |id: &str, content: &str| json!({ "id": id, "title": id, "content": content });
    acme.operator.put("/quota", json!({ "tenant": "acme", "max_storage_bytes": 200 })).ok();
    let rows =
        [row("small", "x"), row("large", &"x".repeat(200)), row("secret", "AKIAIOSFODNN7EXAMPLE"), json!(7)];
    let answer = acme.admin.post("/import", json!({ "memories": rows })).ok();
    let blamed = answer["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| text(error).split(':').next().unwrap().to_owned());
    assert_eq!(
        (answer["imported"].as_u64(), Vec::from_iter(blamed).join(",")),
        (Some(1), "secret,a memory,large".into())
    );
    acme.admin.post("/import", json!({ "memories": vec![row("a", "x"); 1001] })).blames("memories");

    let key = json!({ "tenant_id": acme.id, "records": [{ "kind": "api_key", "row": {} }] });
    acme.admin.post("/import", key.clone()).refused(403, "FORBIDDEN");
    let key = with(key, json!({ "tenant": "acme" }));
    assert!(
        text(&acme.operator.post("/import", key.clone()).ok()["errors"][0]).contains("imports no `api_key`")
    );
    acme.operator.put("/quota", json!({ "tenant": "acme", "max_storage_bytes": 1 })).ok();
    acme.operator.post("/import", key).refused(429, "QUOTA_EXCEEDED");
    let strict = site.set("REQUIRE_AGENT_ATTESTATION", "1").serve();
    acme.admin
        .at(&strict.url)
        .post("/import", json!({ "memories": [row("b", "x")] }))
        .refused(403, "ATTESTATION_FAILED");
}

#[test]
fn an_import_waits_for_its_quorum_and_reaches_the_peers() {
    let (id, export) = small_export(&Site::on_sqlite());
    let mesh = Mesh::of(Site::on_sqlite(), 2, "catchup_interval_secs = 3600");
    assert_eq!(mesh[0].post("/import", export).ok()["quorum_acks"], 2);
    let plain = json!({ "id": "old-1", "title": "t", "content": "c", "updated_at": "2020-01-01T00:00:00Z", "access_count": 3 });
    assert_eq!(mesh[0].post("/import", json!({ "memories": [plain] })).ok()["quorum_acks"], 2);
    assert_eq!(
        (&mesh[1].memory(&id)["signed_by"], &mesh[1].memory("old-1")["access_count"]),
        (&"ana".into(), &3.into())
    );
    assert!(mesh.agrees());
    mesh.assert_trails_verify();
}

#[test]
fn files_as_people_save_them_are_read_and_broken_ones_change_nothing() {
    let (_, export) = small_export(&Site::on_sqlite());
    let pretty = format!("\u{feff}{export:#}").replace('\n', "\r\n");
    let from_powershell: Vec<u8> = pretty.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [pretty.as_bytes(), &from_powershell] {
        assert!(Site::on_sqlite().run_with_input(&["import"], bytes).ok().contains("with their history"));
    }
    let site = Site::on_sqlite();
    for (input, complaint) in [
        (&pretty[..pretty.len() - 40], "is no complete export"),
        ("", "is no complete export"),
        ("{}", "has no `memories`"),
        (r#"{"memories": 3}"#, "`memories` to be an array"),
        (&site.run(&["tenants", "export", "default"]).ok(), "reads what `export` writes"),
    ] {
        site.run_with_input(&["import"], input).fails(2, complaint);
    }
    site.run(&["import", "nowhere.json"]).fails(2, "cannot be read");
    site.run(&["import", site.path("data/ai-memory/memory.db").to_str().unwrap()])
        .fails(2, "a store of ours");
    assert_eq!(site.count("revisions"), 0);
    site.run(&["export", "--db", "nowhere.db"]).fails(3, "not found");
    assert!(site.run_with_input(&["import"], export["memories"].to_string()).ok().contains("1 memories"));

    let rows = json!([{ "id": "nul", "title": "a", "content": "\0" }, { "id": "fine", "title": "b", "content": "x" }]);
    site.run_with_input(&["import"], rows.to_string()).fails(2, "\"nul\": content");
    site.run(&["export", "-o", site.path("data/ai-memory/memory.db").to_str().unwrap()])
        .fails(2, "is a database");
    assert_eq!(site.count("memories"), 2);
}
