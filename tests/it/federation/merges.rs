//! Edits of one memory at several sites are merged by field, against their common ancestor.

use serde_json::{Value, json};

use super::{edit, has, path};
use crate::support::mcp::Mcp;
use crate::support::mesh::Mesh;
use crate::support::{Site, assert_has, sorted, text};

on_both_databases!(
    edits_of_different_fields_all_hold,
    a_true_conflict_is_marked_in_every_format_and_outlasts_a_purge_of_the_archive,
    a_third_sites_older_edit_does_not_undo_a_newer_one,
    edits_hold_through_one_partition_after_another,
    a_text_that_was_written_in_private_stays_private,
);

#[track_caller]
fn assert_everywhere(mesh: &Mesh, id: &str, expected: Value) {
    mesh.all().for_each(|place| assert_has(&mesh[place].memory(id), expected.clone()));
}

fn edits_of_different_fields_all_hold(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let more = json!({ "tier": "mid", "tags": ["draft", "kept"], "metadata": { "a": 0, "b": 0 } });
    let [id, promoted, used] =
        ["Deploy day", "Rota", "Used"].map(|title| mesh[0].store_with(title, "Monday", more.clone()));
    mesh.heal();
    mesh.split();
    mesh[0]
        .put(
            &path(&id),
            json!({ "content": "Tuesday", "tags": ["kept", "new"], "metadata": { "a": 1, "b": 0 } }),
        )
        .ok();
    mesh[1].put(&path(&id), json!({ "tags": ["draft", "kept", "ops"], "metadata": { "a": 0, "b": 2 } })).ok();
    mesh[0].post(&format!("/memories/{promoted}/promote"), json!({})).ok();
    mesh[1].put(&path(&promoted), json!({ "priority": 9 })).ok();
    // What ten recalls do to the priority is no edit of it.
    mesh[0].put(&path(&used), json!({ "priority": 2 })).ok();
    (0..10).for_each(|_| drop(mesh[1].recall("used")));
    mesh[1].post("/gc", json!({})).ok();
    edit(&mesh[1], &used, "Friday");
    mesh.heal();

    assert_everywhere(
        &mesh,
        &id,
        json!({ "content": "Tuesday", "tags": ["kept", "ops", "new"], "rival_revisions": null }),
    );
    assert_has(&mesh[1].memory(&id)["metadata"], json!({ "a": 1, "b": 2 }));
    assert_everywhere(&mesh, &promoted, json!({ "tier": "long", "expires_at": null, "priority": 9 }));
    assert_everywhere(&mesh, &used, json!({ "content": "Friday", "priority": 3, "rival_revisions": null }));
    assert!(mesh.all().all(|place| mesh[place].recall("tuesday") == ["Deploy day"]));
    assert_eq!(mesh[0].get("/conflicts").ok()["count"], 0);
    mesh.assert_trails_verify();

    mesh[1]
        .put(&path(&id), json!({ "content": "Stale", "expected_version": 2 }))
        .refused(409, "VERSION_CONFLICT");
    edit(&mesh[1], &id, "Monday");
    mesh.heal();
    assert_everywhere(&mesh, &id, json!({ "content": "Monday", "rival_revisions": null }));
    mesh.assert_trails_verify();
}

fn a_true_conflict_is_marked_in_every_format_and_outlasts_a_purge_of_the_archive(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let more = json!({ "namespace": "project", "kind": "decision" });
    let [id, shelved] = ["Rota", "Shelved"].map(|title| mesh[0].store_with(title, "Ana", more.clone()));
    mesh.heal();
    mesh.split();
    mesh[0].put(&path(&id), json!({ "content": "Bo", "tags": ["ops"] })).ok();
    edit(&mesh[1], &id, "Cy");
    edit(&mesh[0], &shelved, "Corrected");
    mesh[1].post("/archive", json!({ "ids": [shelved] })).ok();
    mesh.heal();
    assert_everywhere(&mesh, &id, json!({ "content": "Cy", "tags": ["ops"] }));
    assert_everywhere(&mesh, &shelved, json!({ "content": "Corrected", "archived_at": null }));

    let cli = mesh.cli(0);
    for command in
        [&["recall", "rota"][..], &["list"], &["get", &id], &["boot"], &["context"], &["query", "rota"]]
    {
        let said = cli.run(command).ok();
        assert!(said.contains("[in conflict"), "{command:?}: {said}");
    }
    let table = mesh[0].clone().try_call("recall", json!({ "context": "rota" })).unwrap();
    assert!(table.contains(&format!("in_conflict:{id}")), "{table}");

    // An edit may undo what the rival did, and resolves nothing.
    mesh[0].put(&path(&id), json!({ "tags": [] })).ok();
    mesh.heal();
    assert_everywhere(&mesh, &id, json!({ "content": "Cy", "tags": [] }));
    mesh[0].post("/archive", json!({ "ids": [id] })).ok();
    assert_has(&mesh[0].delete("/archive?all=true").ok(), json!({ "purged": 0, "kept_in_conflict": 1 }));
    mesh.heal();
    let listed = mesh[1].get("/conflicts").ok()["conflicts"].take();
    let ids = listed.as_array().unwrap().iter().map(|conflict| text(&conflict["versions"][0]["id"]));
    assert_eq!(sorted(ids.collect()), sorted(vec![id.clone(), shelved]));
    assert!(!has(&mesh[1], &id));
    mesh.assert_trails_verify();
}

fn edits_hold_through_one_partition_after_another(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let id = mesh[0].store("Deploy day", "Day 0");
    mesh.heal();
    let mut versions = Vec::new();
    for round in 1..=4 {
        let (writer, other) = (&mesh[round % 2], &mesh[1 - round % 2]);
        mesh.split();
        edit(writer, &id, &format!("Day {round}"));
        other.put(&path(&id), json!({ "priority": round })).ok();
        mesh.heal();
        let due = json!({ "content": format!("Day {round}"), "priority": round, "rival_revisions": null });
        assert_everywhere(&mesh, &id, due);
        versions.push((mesh[0].memory(&id), jiff::Timestamp::now()));
    }
    assert!(versions.is_sorted_by(|(one, _), (next, _)| one["version"].as_i64() < next["version"].as_i64()));
    for (then, time) in versions {
        let recalled = mesh[1].recalled("deploy day", json!({ "as_of": time.to_string() }));
        assert_has(
            &recalled["memories"][0],
            json!({ "content": then["content"], "priority": then["priority"] }),
        );
    }
    mesh.assert_trails_verify();
}

fn a_text_that_was_written_in_private_stays_private(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let id = mesh[0].store_with("Salaries", "To do", json!({ "scope": "private" }));
    mesh.heal();
    mesh.split();
    edit(&mesh[0], &id, "Ana earns 90");
    mesh[1].put(&path(&id), json!({ "metadata": { "scope": "collective" } })).ok();
    mesh.heal();
    mesh[1].post(&format!("/conflicts/{id}/resolve"), json!({})).ok();
    let kept = mesh[1].memory(&id);
    assert_eq!([&kept["content"], &kept["metadata"]["scope"]], ["Ana earns 90", "private"]);
    mesh.heal();
    mesh.assert_trails_verify();
}

fn a_third_sites_older_edit_does_not_undo_a_newer_one(site: Site) {
    let mesh = Mesh::of(site, 3, "writes = 1");
    let id = mesh[0].store("Deploy day", "Monday");
    mesh.heal();
    mesh.split();
    edit(&mesh[0], &id, "Tuesday");
    mesh.probe(1).deliver(&mesh.probe(0).dump());
    edit(&mesh[0], &id, "Wednesday");
    mesh[1].put(&path(&id), json!({ "priority": 9 })).ok();
    mesh[2].put(&path(&id), json!({ "tags": ["ops"] })).ok();
    mesh.heal();
    assert_everywhere(
        &mesh,
        &id,
        json!({ "content": "Wednesday", "priority": 9, "tags": ["ops"], "rival_revisions": null }),
    );
    mesh.assert_trails_verify();
}
