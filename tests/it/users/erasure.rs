//! Erasing a user, from every table, file and site.

use super::*;
use crate::support::agent::Agent;
use crate::support::mesh::Mesh;
use crate::support::probe::all_bounds;
use crate::support::proxy::Line;

on_both_databases!(
    an_erasure_leaves_neither_the_text_nor_the_id,
    an_erasure_covers_what_a_cut_off_site_took_meanwhile,
);

const ANA: &str = "ana.zebu4917@example.com";

fn assert_is_nowhere(site: &Site, words: &[&str]) {
    for word in words {
        assert_eq!(site.places_holding(word), [""; 0], "{word}");
    }
}

fn an_erasure_leaves_neither_the_text_nor_the_id(site: Site) {
    let site = site.set("INDEX_MAX_TAIL", "1");
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["support", "billing"] })).expect(201);
    let [app, billing, outsider] = ["support", "billing", "sales"].map(|name| acme.writer(name));
    let (ana, signer) = (app.header("x-user-id", ANA), Agent::new("support"));
    app.store("Hours", "We open at nine");
    say(&app, "bo", "I live in Oslo.");
    say(&app.header("idempotency-key", "1"), ANA, "I live in Marzipanburg.");
    let [edited, archived, deleted] = ["One", "Two", "Three"].map(|title| ana.store(title, "marzipan"));
    ana.put(&format!("/memories/{edited}"), json!({ "content": "nougat" })).ok();
    ana.post("/archive", json!({ "ids": [archived] })).ok();
    ana.delete(&format!("/memories/{deleted}")).ok();
    ana.post("/documents", json!({ "title": "Lease", "content": "marzipan" })).expect(201);
    billing.store_with("Card", "marzipan", json!({ "namespace": "shop", "user_id": ANA }));
    app.put("/agents/support/pubkey", signer.binding(&acme.id)).ok();
    let signed = signer.sign_request_with(
        "store",
        json!({ "content": "marzipan", "user_id": ANA }),
        json!({ "tenant": acme.id }),
    );
    app.post("/memories", signed).expect(201);
    let token = daemon.bearer(&text(&app.post(&path(ANA, "/token"), json!({})).expect(201)["token"]));
    assert_eq!(token.search("marzipan").len(), 3);
    assert_eq!(column(&app.get(&path(ANA, "/export")).ok()["revisions"], "content"), ["marzipan"; 2]);

    assert_eq!(outsider.delete(&path(ANA, "")).ok()["memories"], 0);
    token.get("/memories").ok();
    let receipt = app.header("idempotency-key", "2").delete(&path(ANA, "")).ok();
    assert!(receipt["memories"] == 7 && receipt["not_covered"].to_string().contains("backups"), "{receipt}");
    assert_is_nowhere(&site, &["zebu4917", "arzipan", "nougat"]);
    assert!(!daemon.log().contains("zebu4917"));
    token.get("/memories").refused(401, "UNAUTHORIZED");
    assert_eq!((ana.search("marzipan").len(), held(&app, "bo").len(), ana.search("nine").len()), (0, 2, 1));
    assert_eq!(
        acme.admin.get("/audit?kind=erasure&actor=support").ok()["entries"][0]["subjects"],
        receipt["receipt_id"]
    );
    acme.assert_trail_verifies();
}

#[test]
fn a_restore_brings_back_nothing_of_an_erased_user() {
    let site = Site::on_sqlite();
    let daemon = site.serve_unsigned();
    say(&daemon.header("idempotency-key", "1"), ANA, "I live in Marzipanburg.");
    let ana = daemon.header("x-user-id", ANA);
    ana.delete(&format!("/memories/{}", ana.store("Deleted", "marzipan"))).ok();
    let token = daemon.bearer(&text(&daemon.post(&path(ANA, "/token"), json!({})).expect(201)["token"]));
    let backups = tempfile::tempdir().unwrap();
    let folder = backups.path().to_str().unwrap();
    site.run(&["backup", "--to", folder]).ok();
    daemon.delete(&path(ANA, "")).ok();
    site.run(&["restore", "--from", folder, "--discard-replaced"]).ok();
    token.get("/memories").refused(401, "UNAUTHORIZED");
    assert_is_nowhere(&site, &["zebu4917", "arzipan"]);
}

/// SQLite moves rows between pages as a table grows, and may leave copies of them behind.
#[test]
fn no_page_of_a_busy_file_keeps_an_erased_user() {
    let site = Site::on_sqlite();
    let daemon = site.serve_unsigned();
    let user = |number: usize| format!("{}{number:04}@example.com", ["zebu", "kept"][number % 2]);
    daemon.store_all((0..4000).map(|row| {
        let user = user(row * 7919 % 400);
        json!({ "title": format!("Note {row}"), "content": format!("{user} {}", "said this. ".repeat(row % 40)), "user_id": user })
    }));
    (0..400).step_by(2).for_each(|number| drop(daemon.delete(&path(&user(number), "")).ok()));
    assert_is_nowhere(&site, &["zebu"]);
    // Later writes must not carry them from the cache into the log.
    daemon.store_all(
        (0..400).map(|row| json!({ "content": format!("Later {row}"), "user_id": user(2 * row + 1) })),
    );
    assert_is_nowhere(&site, &["zebu"]);
    assert_eq!(site.sql("PRAGMA integrity_check"), ["ok"]);
}

fn an_erasure_covers_what_a_cut_off_site_took_meanwhile(site: Site) {
    let mesh = Mesh::of(site, 3, "writes = 1");
    let only_there = "cy.zebu4917@example.com";
    say(&mesh[0], ANA, "I live in Marzipanburg.");
    say(&mesh[0], "bo", "I live in Oslo.");
    mesh.heal();
    assert_eq!(held(&mesh[2], ANA).len(), 2);
    mesh.set_lines_of(2, Line::Cut);
    mesh[2].store_with("Before", "marzipan", json!({ "user_id": ANA }));
    mesh[2].store_with("Only there", "marzipan", json!({ "user_id": only_there }));
    for user in [ANA, only_there] {
        assert_eq!(mesh[0].delete(&path(user, "")).ok()["peers"], json!(["paris", "quito", "probe"]));
    }
    assert_is_nowhere(mesh.site(0), &["zebu4917", "arzipan"]);
    say(&mesh[2], ANA, "I own a marzipan shop.");
    eventually("the second site has heard", || mesh.site(1).count("erasures") == 2);
    say(&mesh[1], ANA, "Hello again");

    // The erasure reaches the third site only through the second.
    mesh.set_line(1, 2, Line::Open);
    eventually("the third site has heard", || mesh.site(2).count("erasures") == 2);
    mesh.heal();
    for place in mesh.all() {
        assert_eq!(
            (held(&mesh[place], ANA), held(&mesh[place], "bo").len()),
            (vec!["Hello again".to_owned()], 2)
        );
        eventually("no file has it", || {
            [only_there, "arzipan"].iter().all(|it| mesh.site(place).places_holding(it).is_empty())
        });
    }
    mesh.assert_trails_verify();
}

#[test]
fn a_peer_that_knows_nothing_of_users_is_sent_none_of_their_memories() {
    let mesh = Mesh::of(Site::on_sqlite(), 1, "writes = 1");
    let shared = mesh[0].store("Hours", "We open at nine");
    say(&mesh[0], ANA, "I live in Berlin.");
    mesh[0].delete("/users/bo").ok();
    let subjects = |bounds: Value| {
        let page =
            mesh.probe(0).ask("changes", json!({ "bounds": bounds, "after": null, "limit": 100 })).ok();
        Vec::from_iter(page["summaries"].as_array().unwrap().iter().map(|it| text(&it["key"]["parts"][0])))
    };
    assert_eq!(subjects(json!({ "namespaces": [""], "identity": true })), [shared]);
    assert_eq!(subjects(all_bounds()).len(), 5);
}
