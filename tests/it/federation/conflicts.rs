//! What sites do to one memory, or one title, without knowing of each other.

use serde_json::{Value, json};

use super::{edit, has, past, path};
use crate::support::mesh::Mesh;
use crate::support::*;

on_both_databases!(
    both_edits_are_kept_until_someone_chooses,
    a_memory_made_private_stays_so_whatever_is_edited_elsewhere,
    a_reader_must_pass_every_version,
    a_right_that_was_taken_away_is_not_won_back_by_an_edit,
    an_expiring_version_does_not_take_a_lasting_one_with_it,
    one_title_at_two_sites_keeps_both_memories,
);

fn conflicts(api: &Api) -> Vec<Value> {
    api.get("/conflicts").ok()["conflicts"].as_array().unwrap().clone()
}

fn resolve(api: &Api, id: &str, choice: Value) -> Answer {
    api.post(&format!("/conflicts/{id}/resolve"), choice)
}

fn both_edits_are_kept_until_someone_chooses(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let id = mesh[0].store("Deploy day", "Monday");
    mesh.heal();
    mesh.split();
    ["Tuesday", "Wednesday"].iter().for_each(|day| drop(edit(&mesh[0], &id, day)));
    edit(&mesh[1], &id, "Friday");
    mesh.heal();
    assert_eq!(conflicts(&mesh[0]), conflicts(&mesh[1]));
    assert_eq!(column(&conflicts(&mesh[0])[0]["versions"], "content"), ["Friday", "Wednesday"]);
    assert_eq!(mesh[0].search("friday"), ["Deploy day"]);

    mesh[0].put(&path(&id), json!({ "priority": 9 })).ok();
    mesh.heal();
    let versions = conflicts(&mesh[1])[0]["versions"].take();
    assert_eq!(
        mesh[1].memory(&id)["rival_revisions"],
        json!([versions[1]["revision"]]),
        "an edit resolves nothing"
    );
    let (cli, wednesday) = (mesh.cli(1), text(&versions[1]["revision"]));
    let listed = cli.run(&["conflicts"]).ok();
    assert!(listed.contains("Wednesday") && listed.contains(&wednesday[..8]), "{listed}");
    cli.run(&["conflicts", "resolve", &id, "--revision", "nothing"]).fails(2, "revision");
    cli.run(&["conflicts", "resolve", &id[..8], "--revision", &wednesday[..8]]).ok();
    mesh.heal();
    for place in mesh.all() {
        assert_has(
            &mesh[place].memory(&id),
            json!({ "content": "Wednesday", "version": 4, "rival_revisions": null }),
        );
        assert_eq!((conflicts(&mesh[place]).len(), past(&mesh[place], &id).len()), (0, 6));
    }
    mesh.assert_trails_verify();
}

fn a_memory_made_private_stays_so_whatever_is_edited_elsewhere(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let (ana, bo) = (mesh.issue(0, "ana"), mesh.issue(0, "bo"));
    mesh[0].post("/projects", json!({ "name": "shop", "members": ["ana", "bo"] })).expect(201);
    let [id, purged] = ["Salaries", "Bonus"]
        .map(|title| ana(&mesh, 0).store_with(title, "quince", json!({ "namespace": "shop" })));
    mesh.heal();
    mesh.split();
    for id in [&id, &purged] {
        ana(&mesh, 0).put(&path(id), json!({ "scope": "private" })).ok();
        edit(&bo(&mesh, 1), id, "quince, corrected");
    }
    ana(&mesh, 0).put(&path(&purged), json!({ "tags": ["marzipan"] })).ok();
    edit(&bo(&mesh, 1), &purged, "quince, again");
    mesh.heal();
    mesh[0].post("/purge", json!({ "text": "marzipan" })).ok();
    mesh.heal();
    for place in mesh.all() {
        let bo = bo(&mesh, place);
        assert!(
            !has(&bo, &id)
                && !has(&bo, &purged)
                && bo.recall("quince").is_empty()
                && conflicts(&bo).is_empty()
        );
        assert_eq!(bo.get("/memories").ok()["count"], 0);
        bo.get(&format!("/memories/{id}/history")).refused(404, "NOT_FOUND");
        resolve(&bo, &id, json!({})).refused(404, "NOT_FOUND");
        assert_eq!(ana(&mesh, place).memory(&id)["content"], "quince, corrected");
    }
    assert_eq!(resolve(&ana(&mesh, 1), &id, json!({})).ok()["resolved"], "edits");
    mesh.heal();
    assert_eq!(bo(&mesh, 0).recall("quince"), ["Salaries"], "its owner chose the shared version");
    mesh.assert_trails_verify();
}

/// Every pair of these, as the two sites' edits. Each reader's access is first seen with each edit alone.
fn a_reader_must_pass_every_version(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let ana = mesh.issue(0, "acme/web/ana");
    let readers = ["acme/web/bo", "acme/ops/cy", "zeta/di", "bot"].map(|name| mesh.issue(0, name));
    mesh[0].post("/grants", json!({ "principal": "bot", "namespace": "acme/web" })).expect(201);
    let edits = [
        json!({ "scope": "private" }),
        json!({ "scope": "team" }),
        json!({ "scope": "unit" }),
        json!({ "scope": "collective" }),
        json!({ "scope": "collective", "classification": "secret" }),
        json!({ "scope": "collective", "namespace": "elsewhere" }),
        json!({ "metadata": { "target_agent_id": "zeta/di" } }),
    ];
    let pairs: Vec<_> = edits.iter().flat_map(|one| edits.iter().map(move |other| [one, other])).collect();
    let store = |number: usize| {
        ana(&mesh, 0).store_with(&number.to_string(), "quince", json!({ "namespace": "acme/web" }))
    };
    let ids: Vec<String> = (0..pairs.len()).map(store).collect();
    mesh.heal();
    mesh.split();
    for (id, pair) in ids.iter().zip(&pairs) {
        mesh.all().for_each(|place| drop(ana(&mesh, place).put(&path(id), pair[place].clone()).ok()));
    }
    let seen_by = |api: Api| {
        let listed = sorted(column(&api.get("/memories?limit=100").ok()["memories"], "id"));
        assert_eq!(listed, sorted(column(&api.get("/search?q=quince&limit=100").ok()["results"], "id")));
        listed
    };
    let before = readers.each_ref().map(|reader| [0, 1].map(|place| seen_by(reader(&mesh, place))));
    mesh.heal();
    for (reader, [first, second]) in readers.iter().zip(before) {
        let after = seen_by(reader(&mesh, 0));
        assert_eq!(after, seen_by(reader(&mesh, 1)));
        assert!(after.iter().all(|id| first.contains(id) && second.contains(id)));
        let agreed = ids.iter().zip(&pairs).filter(|(id, [one, other])| one == other && first.contains(id));
        assert!(agreed.map(|(id, _)| assert!(after.contains(id))).count() > 0);
    }
    assert_eq!(seen_by(ana(&mesh, 0)).len(), ids.len());
}

fn one_title_at_two_sites_keeps_both_memories(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let (ana, bo) = (mesh.issue(0, "ana"), mesh.issue(0, "bo"));
    mesh.heal();
    mesh.split();
    let ids = [0, 1].map(|place| ana(&mesh, place).store("Rota", &format!("From site {place}")));
    ana(&mesh, 0).store("Diary", "Hers");
    bo(&mesh, 1).store("Diary", "His");
    mesh.heal();
    for place in mesh.all() {
        assert!(conflicts(&mesh[place]).is_empty());
        let found = ana(&mesh, place).get("/search?q=rota").ok();
        assert_eq!(column(&found["results"], "id"), [ids[1].as_str(), &ids[0]], "the newer is first");
        assert_eq!(mesh[place].search("diary").len(), 2);
    }
}

fn a_right_that_was_taken_away_is_not_won_back_by_an_edit(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let (ana, bo, _) = (mesh.issue(0, "ana"), mesh.issue(0, "bo"), mesh.issue(0, "cy"));
    let store =
        |title| ana(&mesh, 0).store_with(title, "x", json!({ "scope": "collective", "namespace": title }));
    let [lowered, revoked, handed_over] = ["lowered", "revoked", "handed"].map(store);
    let grant = |id: &str, permission| {
        ana(&mesh, 0)
            .post(&format!("/memories/{id}/grant"), json!({ "agent_id": "bo", "permission": permission }))
            .ok()
    };
    [&lowered, &revoked].iter().for_each(|id| drop(grant(id, "write")));
    mesh.heal();
    mesh.split();
    grant(&lowered, "read");
    ana(&mesh, 0).post(&format!("/memories/{revoked}/revoke"), json!({ "agent_id": "bo" })).ok();
    mesh[0].post("/reown", json!({ "namespace": "handed", "to": "cy" })).ok();
    let former = [(bo(&mesh, 1), &lowered), (bo(&mesh, 1), &revoked), (ana(&mesh, 1), &handed_over)];
    former.iter().for_each(|(api, id)| drop(edit(api, id, "While it was allowed")));
    mesh.heal();
    for (api, id) in former {
        api.put(&path(id), json!({ "content": "Afterwards" })).refused(403, "FORBIDDEN");
        resolve(&api, id, json!({})).refused(403, "FORBIDDEN");
        api.delete(&path(id)).refused(403, "FORBIDDEN");
        assert_eq!(resolve(&mesh[1], id, json!({})).ok()["resolved"], "edits");
    }
}

fn an_expiring_version_does_not_take_a_lasting_one_with_it(site: Site) {
    let mut mesh = Mesh::plan(site, 3, "writes = 1\nrepair_interval_secs = 1");
    mesh.preamble = "archive_on_gc = false".to_owned();
    let mesh = mesh.started();
    let id = mesh[0].store_with("Rota", "x", json!({ "tier": "mid" }));
    mesh.heal();
    mesh.split();
    mesh[0].put(&path(&id), json!({ "content": "Meant to last", "tier": "long" })).ok();
    mesh[1].put(&path(&id), json!({ "expires_at": time_in(2) })).ok();
    mesh.probe(2).deliver(&[mesh.probe(0).dump(), mesh.probe(1).dump()].concat());
    eventually("it has expired", || !has(&mesh[2], &id));
    mesh.all().for_each(|place| drop(mesh[place].post("/gc", json!({})).ok()));
    assert_eq!(mesh.site(1).count("memories"), 0);
    mesh.heal();
    let listed = conflicts(&mesh[0]);
    for place in mesh.all() {
        assert_eq!(conflicts(&mesh[place]), listed, "at site {place}");
        assert!(!has(&mesh[place], &id), "at site {place}");
    }
    resolve(&mesh[1], &id, json!({ "revision": listed[0]["versions"][1]["revision"] })).ok();
    mesh.heal();
    assert!(mesh.all().all(|place| mesh[place].memory(&id)["content"] == "Meant to last"));
    mesh.assert_trails_verify();
}
