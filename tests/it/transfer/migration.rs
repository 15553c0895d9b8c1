use serde_json::json;

use crate::support::tables::{assert_same, dump, fill};
use crate::support::*;

#[test]
fn a_site_moves_to_postgres_and_back_row_for_row() {
    let Some(cluster) = Site::on_postgres() else { return };
    let laptop = Site::on_sqlite();
    let daemon = laptop.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    fill(&laptop, &acme, "marzipan");
    Tenant::create(&daemon, "gone").operator.delete("/tenants/gone?confirm=true").ok();
    daemon.stop();
    let (cluster, url) = (cluster.with_keys_of(&laptop), laptop.store_url());

    assert_eq!(cluster.json(&["migrate", "--from", &url, "--dry-run"])["tenants"][1]["memories"], 608);
    assert_eq!(cluster.count("tenants"), 1);
    for _ in 0..2 {
        cluster.run(&["migrate", "--from", &url]).ok();
        assert_same(&dump(&laptop), &dump(&cluster));
    }
    let daemon = cluster.serve_tenants();
    acme.admin.at(&daemon.url).store("On Postgres", "x");
    daemon.stop();

    let moved = dump(&cluster);
    laptop
        .run(&["migrate", "--to", &cluster.store_url()])
        .fails(5, "writes to the tenant `acme` that the source lacks");
    for back in [laptop.clone(), Site::on_sqlite().with_keys_of(&laptop)] {
        back.run(&["migrate", "--from", &cluster.store_url(), "--to", &back.store_url()]).ok();
        assert_same(&moved, &dump(&back));
        assert_eq!(back.json(&["verify-audit-trail", "--tenant", "acme"])["memories_checked"], 609);
    }
}

#[test]
fn a_migration_never_overwrites_another_store_or_makes_up_its_source() {
    let (one, other) = (Site::on_sqlite(), Site::on_sqlite());
    one.run(&["migrate", "--to", "new.db"]).fails(3, "not found");
    for site in [&one, &other] {
        site.run(&["store", "-T", "t", "-c", "c"]).ok();
    }
    let before = dump(&other);
    one.run(&["migrate", "--to", &other.store_url()]).fails(5, "use an empty database");
    assert_same(&before, &dump(&other));
    one.run(&["migrate", "--to", &one.store_url()]).fails(2, "the source itself");
    one.run(&["migrate", "--to", "mysql://ana:hunter2@127.0.0.1/x"]).fails(1, "must start with postgres://");
    one.run(&["migrate", "--to", "new.db", "--namespace", "shop"]).fails(2, "export --namespace");
    one.run(&["migrate", "--to", "new.db", "--dry-run"]).ok();
    assert!(!one.path("project/new.db").exists());
}

#[test]
fn schema_init_makes_an_empty_store_once() {
    for site in [Site::on_sqlite()].into_iter().chain(Site::on_postgres()) {
        let report = site.json(&["schema-init", "--embedding-dim", "384"]);
        assert_has(
            &report,
            json!({ "schema": site.count("_sqlx_migrations"), "site": site.sql("SELECT id FROM site")[0] }),
        );
        assert_eq!(site.json(&["schema-init"]), report);
    }
}
