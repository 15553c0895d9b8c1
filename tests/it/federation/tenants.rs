//! Tenants that are made after sites have federated, and a site that has lost its store.

use serde_json::json;

use crate::support::mesh::Mesh;
use crate::support::*;

on_both_databases!(a_new_tenant_is_replicated_or_reported, an_empty_site_is_not_ready_until_it_is_filled);

fn sharing(site: Site, share: &str) -> Mesh {
    let mut mesh = Mesh::plan(site, 2, "writes = 1");
    mesh.shares.extend([(0, 1), (1, 0)].map(|pair| (pair, share.to_owned())));
    mesh.started()
}

fn a_new_tenant_is_replicated_or_reported(site: Site) {
    let mut mesh = sharing(site, r#"{ tenant = "default" }"#);
    mesh.heal();
    let key = text(&Tenant::create(mesh.daemon(0), "acme").issue("ana", "writer")["key"]);
    mesh.daemon(0).key(&key).store("Plan", "x");
    let verdict = mesh[0].get("/federation/verify").ok();
    assert!(
        verdict["ok"] == false && verdict.to_string().contains("`acme` is replicated to no peer"),
        "{verdict}"
    );
    mesh.cli(0).run(&["doctor", "--fail-on-warn"]).fails(1, "warnings");

    mesh.shares.values_mut().for_each(|share| *share = r#"{ tenant = "*" }"#.to_owned());
    for place in mesh.all() {
        mesh.kill(place);
        mesh.start(place);
    }
    let later = text(&Tenant::create(mesh.daemon(1), "later").issue("bo", "writer")["key"]);
    mesh.daemon(1).key(&later).store("Later plan", "x");
    mesh.heal();
    assert_eq!(mesh.daemon(1).key(&key).recall("plan"), ["Plan"]);
    assert_eq!(mesh.daemon(0).key(&later).recall("plan"), ["Later plan"]);
}

fn an_empty_site_is_not_ready_until_it_is_filled(site: Site) {
    let mut mesh = sharing(site.clone(), r#"{ tenant = "*" }"#);
    let key = text(&Tenant::create(mesh.daemon(1), "acme").issue("ana", "writer")["key"]);
    mesh.daemon(1).key(&key).store("Plan", "x");
    mesh.heal();
    mesh.kill(0);
    mesh.split();
    mesh.nodes[0].site = site.empty_like();
    mesh.start(0);

    let ana = mesh.daemon(0).key(&key);
    ana.post("/recall", json!({ "context": "plan" })).refused(503, "UNAVAILABLE");
    assert_eq!(mesh.daemon(0).fetch("/readyz").status, 503);
    mesh.reconnect();
    eventually("it is ready", || mesh.daemon(0).fetch("/readyz").status == 200);
    assert_eq!(ana.recall("plan"), ["Plan"]);
}
