use std::thread;

use serde_json::json;

use super::exported;
use crate::support::agent::Agent;
use crate::support::mesh::Mesh;
use crate::support::tables::{assert_same, dump, fill};
use crate::support::*;

on_both_databases!(
    a_backup_restores_into_an_empty_store_as_its_equal,
    backups_and_restores_amid_writes_are_whole,
    a_restore_takes_back_writes_but_no_delete_or_revocation,
    a_restored_site_gets_back_from_its_peer_what_came_later,
);

fn back_up(site: &Site) -> String {
    text(&site.json(&["backup"])["file"])
}

fn a_backup_restores_into_an_empty_store_as_its_equal(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    fill(&site, &acme, "marzipan");
    let (file, mut before) = (back_up(&site), dump(&site));

    // As in a new cluster, the daemon is running before anyone can restore.
    let other = site.empty_like().with_keys_of(&site);
    let waiting = other.serve_tenants();
    assert_has(&other.json(&["restore", "--from", &file]), json!({ "replaced": null }));
    let mut after = dump(&other);
    assert_eq!(after.extract_if(.., |row| row.starts_with("journal|restore|")).count(), 2);
    [&mut before, &mut after].into_iter().for_each(|rows| rows.retain(|row| !row.starts_with("tenants|")));
    // A restore ends users' tokens, since a user may have been erased after the backup.
    assert_eq!(before.extract_if(.., |row| row.starts_with("user_tokens|")).count(), 1);
    assert_same(&before, &after);
    assert_same(&exported(&site, "acme"), &exported(&other, "acme"));

    let admin = acme.admin.at(&waiting.url);
    let id = admin.store("Afterwards", "x");
    let site_id = &site.sql("SELECT id FROM site")[0];
    assert_eq!(other.count(&format!("revisions WHERE memory_id = '{id}' AND body LIKE '%{site_id}%'")), 1);
    assert_eq!(other.json(&["verify-audit-trail", "--tenant", "acme"])["memories_checked"], 609);
}

fn backups_and_restores_amid_writes_are_whole(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store_all((0..1200).map(|number| json!({ "title": format!("Note {number}"), "content": "x" })));
    let (acknowledged, replaced) = thread::scope(|scope| {
        let working = scope.spawn(|| text(&site.json(&["restore", "--from", &back_up(&site)])["replaced"]));
        let numbers = (0..5000).take_while(|_| !working.is_finished());
        let ids: Vec<String> = numbers.map(|number| daemon.store(&format!("Amid {number}"), "x")).collect();
        (ids, working.join().unwrap())
    });
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
    assert_eq!(daemon.search("1199"), ["Note 1199"]);
    // Whatever the restore took back is in the file that it left.
    site.run(&["sync", &replaced, "--direction", "pull"]).ok();
    assert_eq!(site.count("memories"), 1200 + acknowledged.len());
}

fn a_restore_takes_back_writes_but_no_delete_or_revocation(site: Site) {
    let daemon = site.serve_tenants();
    let [acme, gone, paused] = ["acme", "gone", "paused"].map(|name| Tenant::create(&daemon, name));
    let (issued, signer) = (acme.issue("ana", "writer"), Agent::new("ana"));
    let ana = daemon.key(&text(&issued["key"]));
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    let [edited, deleted, purged] =
        ["Edited", "Deleted", "Purged"].map(|title| acme.admin.store(title, &format!("{title}word")));
    gone.admin.store("Theirs", "liquorice");
    let file = back_up(&site);

    acme.admin.put(&format!("/memories/{edited}"), json!({ "content": "Vandalised" })).ok();
    acme.admin.delete(&format!("/memories/{deleted}")).ok();
    site.run_with_input(&["purge", "--tenant", "acme"], "Purgedword").ok();
    let write = signer.sign_request_with(
        "store",
        json!({ "title": "Later", "content": "x" }),
        json!({ "tenant": acme.id }),
    );
    ana.post("/memories", write.clone()).expect(201);
    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    let newer_key = acme.writer("ana");
    gone.operator.delete("/tenants/gone?confirm=true").ok();
    paused.operator.post("/tenants/paused/suspend", json!({})).ok();
    let newer = Tenant::create(&daemon, "newer");
    assert_eq!(acme.admin.search("vandalised"), ["Edited"]);

    assert_eq!(
        site.json(&["restore", "--from", &file, "--discard-replaced"])["left_alone"],
        json!([gone.id, "newer"])
    );
    assert_eq!(
        (acme.admin.search("vandalised"), acme.admin.search("editedword")),
        (vec![], vec!["Edited".into()])
    );
    acme.admin.get(&format!("/memories/{deleted}")).refused(404, "NOT_FOUND");
    assert!(!acme.admin.get(&format!("/memories/{purged}/history")).body.to_string().contains("Purgedword"));
    assert_eq!(newer_key.get("/memories").ok()["count"], 0);
    newer_key.post("/memories", write).refused(409, "REPLAYED");
    for (api, status) in [(&ana, 401), (&gone.admin, 401), (&paused.admin, 403), (&newer.admin, 200)] {
        api.get("/memories").expect(status);
    }
    acme.assert_trail_verifies();

    site.run(&["restore", "--from", &file, "--exact"]).ok();
    assert_eq!(acme.admin.memory(&deleted)["content"], "Deletedword");
    for (api, status) in [(&ana, 200), (&gone.admin, 200), (&paused.admin, 200), (&newer_key, 401)] {
        eventually("its key is as it was", || api.get("/memories").status == status);
    }
    [acme, gone].iter().for_each(Tenant::assert_trail_verifies);
}

fn a_restored_site_gets_back_from_its_peer_what_came_later(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    let deleted = mesh[0].store("Deleted", "x");
    let file = back_up(mesh.site(0));
    mesh[0].delete(&format!("/memories/{deleted}")).ok();
    mesh[0].store("Later", "x");
    mesh.split();
    mesh.site(0).run(&["restore", "--from", &file]).ok();
    assert_eq!(mesh[0].get("/memories").ok()["count"], 0);
    mesh.heal();
    assert_eq!(titles(&mesh[0].get("/memories").ok()), ["Later"]);
    mesh.assert_trails_verify();
}

#[test]
fn old_backups_are_pruned_and_a_damaged_one_is_refused() {
    let site = Site::on_sqlite();
    site.run(&["backup"]).fails(3, "not found");
    site.run(&["restore", "--from", "backups"]).fails(3, "not found");
    let bystander = site.write("project/backups/ai-memory-notes.db", "not a backup");
    let take = |title: &str| {
        site.run(&["store", "-T", title, "-c", "x"]).ok();
        text(&site.json(&["backup", "--keep", "2"])["file"])
    };
    let [first, second, third] = ["1", "2", "3"].map(take);
    assert_eq!(
        [&first, &second, &third, &bystander].map(|file| std::fs::exists(file).unwrap()),
        [false, true, true, true]
    );
    assert_eq!(std::fs::read_dir(site.path("project/backups")).unwrap().count(), 5);
    assert_eq!(site.json(&["restore", "--from", "backups"])["from"], third);

    let before = dump(&site);
    std::fs::copy(&second, &third).unwrap();
    site.run(&["restore", "--from", "backups"]).fails(1, "differs from its checksum");
    site.run(&["restore", "--from", &bystander]).fails(1, "--skip-verify");
    site.run(&["restore", "--from", &bystander, "--skip-verify"]).fails(1, "not a database");
    let bytes = std::fs::read(&second).unwrap();
    site.run(&["restore", "--from", &site.write("cut.db", &bytes[..bytes.len() / 2]), "--skip-verify"])
        .fails(1, "cut.db");
    site.run(&["backup", "--url", "http://127.0.0.1:1"]).fails(2, "the database itself");
    assert_same(&before, &dump(&site));
}

#[test]
fn a_store_that_was_lost_does_not_push_out_its_own_backups() {
    let site = Site::on_sqlite();
    site.run(&["store", "-T", "Precious", "-c", "x"]).ok();
    let (file, store) = (back_up(&site), site.path("data/ai-memory/memory.db"));
    let mut bytes = std::fs::read(&store).unwrap();
    bytes[8192..].fill(0x55);
    std::fs::write(&store, bytes).unwrap();
    assert!(site.json(&["restore", "--from", "backups"])["set_aside"].is_string());

    std::fs::remove_file(store).unwrap();
    site.run(&["health"]).ok();
    assert_eq!(site.json(&["backup", "--keep", "1"])["pruned"], 0);
    site.run(&["restore", "--from", "backups"]).fails(2, file.rsplit('/').next().unwrap());
    site.run(&["restore", "--from", &file]).ok();
    assert_eq!(titles(&site.json(&["list"])), ["Precious"]);
}
