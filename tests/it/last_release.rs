//! The store, backup and export that the release with schema 11 wrote open whole.

use serde_json::{Value, json};

use crate::support::{Site, assert_has, column, run_sql, sorted, text, titles};
use crate::upgrades::assert_includes;

on_both_databases!(
    a_store_opens_whole,
    a_backup_is_restored_whole,
    an_export_is_imported_whole,
    what_it_shared_unasked_is_its_owners_again
);

const EXPORT: &str = include_str!("../fixtures/schema-11.json");
/// Two of the fixture's memories expired at this time.
const EXPIRED_AT: &str = "2027-01-01T11:38:00Z";

fn prepared(site: Site) -> Site {
    let site = site.set("AUDIT_TRUSTED_KEYS", "w-dYrgaMbuYG-65m2o-ekcNFuyGGhnA7f8yUcNa9FZA").with_clock();
    site.move_clock((crate::support::seconds_from_now(&EXPIRED_AT.into()) + 60).max(0));
    site
}

fn a_store_opens_whole(site: Site) {
    let site = prepared(site);
    if site.is_postgres() {
        drop(run_sql(&site.store_url(), include_str!("../fixtures/schema-11.sql")).unwrap())
    } else {
        drop(site.write("data/ai-memory/memory.db", include_bytes!("../fixtures/schema-11.db")))
    }
    assert_has_the_second_tenant(&site);
    assert_is_the_fixture(&site);
}

fn a_backup_is_restored_whole(site: Site) {
    let site = prepared(site);
    let file = site.write("old.db", include_bytes!("../fixtures/schema-11-backup.db"));
    site.run(&["restore", "--from", &file, "--skip-verify"]).ok();
    assert_has_the_second_tenant(&site);
    assert_is_the_fixture(&site);
}

fn an_export_is_imported_whole(site: Site) {
    let site = prepared(site);
    site.run_with_input(&["import"], EXPORT).ok();
    assert_is_the_fixture(&site);
}

/// In that release, Bo could read Ana's session, and the reflections on a memory that she had made private.
fn what_it_shared_unasked_is_its_owners_again(site: Site) {
    let site = site.set("AUDIT_TRUSTED_KEYS", "m7IecIg6-GUUbSFv5GLd6ZLag0fNj5CDyYefcwhe60c").with_clock();
    site.move_clock(crate::support::seconds_from_now(&"2027-01-02T05:41:55Z".into()));
    let file = site.write("old.db", include_bytes!("../fixtures/schema-11-team.db"));
    site.run(&["restore", "--from", &file, "--skip-verify"]).ok();
    let daemon = site.serve_tenants();
    let [ana, bo] = ["ana", "bo"]
        .map(|name| daemon.key(&text(&site.json(&["keys", "create", "--principal", name])["key"])));
    let reads = [
        "/briefing?project=shop",
        "/handoffs?project=shop",
        "/sessions/observations?project=shop&session_id=s",
        "/recall?context=marmot",
        "/memories?namespace=shop/_sessions",
    ];
    for read in reads {
        let knows = [&ana, &bo].map(|api| api.get(read).body.to_string().to_lowercase().contains("marmot"));
        assert_eq!(knows, [true, false], "{read}");
    }
    assert_eq!(
        column(&bo.get("/handoffs?project=shop").ok()["handoffs"], "title"),
        ["Refunds are half done."]
    );
    assert_eq!(sorted(bo.recall("cents")), ["Hers on Prices", "His on Prices", "Prices"]);
    assert_eq!(site.json(&["verify-audit-trail"])["problems"], json!([]));
}

fn assert_has_the_second_tenant(site: &Site) {
    assert_eq!(titles(&site.json(&["list", "--tenant", "acme"])), ["Acme plan"]);
    assert_eq!(column(&site.json(&["keys", "list", "--tenant", "acme"])["keys"], "principal"), ["bo"]);
    assert_eq!(site.json(&["verify-audit-trail", "--tenant", "acme"])["ok"], true);
}

fn assert_is_the_fixture(site: &Site) {
    let trail = site.json(&["verify-audit-trail", "--tenant", "default"]);
    assert_has(&trail, json!({ "ok": true, "memories_checked": 19 }));
    let (now, mut then): (Value, Value) = (site.json(&["export"]), EXPORT.parse().unwrap());
    // That release showed the older text of a memory that one site had corrected and another had tagged.
    let merged =
        then["memories"].as_array_mut().unwrap().iter_mut().find(|it| it["title"] == "Deploy day").unwrap();
    *merged = crate::support::with(
        merged.take(),
        json!({ "content": "Tuesday", "version": 3, "rival_revisions": null }),
    );
    ["links", "memories", "archived", "records"]
        .iter()
        .for_each(|part| assert_includes(&now[part], &then[part]));
    assert_eq!(
        column(&site.json(&["conflicts"])["conflicts"][0]["versions"], "content"),
        ["Cy is on call", "Bo is on call"]
    );

    let recalled = |query: &str| column(&site.json(&["recall", query])["memories"], "content");
    assert!(
        recalled("drip lines in July")
            .contains(&"Run them for twenty minutes at dawn. Skip days with rain.".into())
    );
    assert_eq!(site.json(&["entity-get-by-alias", "--alias", "till"])["canonical_name"], "Payment service");
    assert_what_was_taken_in_is_known(&site.set("AGENT_ID", "ana"));
    assert_the_first_repository_keeps_its_name(site);
    assert_one_command_rescues_the_expiring(site);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn assert_what_was_taken_in_is_known(ana: &Site) {
    let turn = "capture-turn --host-session-id s1 --host-turn-index 0 --role user -n shop -c";
    assert_eq!(ana.json(&Vec::from_iter(turn.split(' ').chain(["Where do refunds go?"])))["dedup_hit"], true);
    ana.write("notes/MEMORY.md", "# Shop memory\n\nInvoices are numbered by year.\n");
    assert_has(
        &ana.json(&["import", ana.path("notes").to_str().unwrap(), "-n", "shop"]),
        json!({ "known": 1, "stored": 0 }),
    );
    for (folder, text, outcome) in [("notes", "By month.", "updated"), ("other", "Use npm.", "stored")] {
        ana.write(&format!("{folder}/MEMORY.md"), text);
        let path = ana.path(folder);
        assert_eq!(ana.json(&["import", path.to_str().unwrap(), "-n", "shop", "--overwrite"])[outcome], 1);
    }
}

fn assert_the_first_repository_keeps_its_name(site: &Site) {
    for (folder, found) in [("one/api", 1), ("two/api", 0)] {
        site.write(&format!("{folder}/.git/HEAD"), "");
        site.in_folder(folder).run(&["store", "A fact"]).ok();
        assert_eq!(site.in_folder(folder).json(&["search", "build command"])["count"], found);
    }
}

fn assert_one_command_rescues_the_expiring(site: &Site) {
    let diagnosis = || {
        let checks = site.json(&["doctor"])["checks"].take();
        text(&checks.as_array().unwrap().iter().find(|check| check["name"] == "lifetimes").unwrap()["detail"])
    };
    assert!(diagnosis().starts_with("1 mid-term memories from before the upgrade will expire, and 1 have"));
    site.run(&["gc"]).ok();
    assert_eq!(
        sorted(column(&site.json(&["make-lasting", "--dry-run"])["rows"], "title")),
        ["Expired decision", "Expiring decision"]
    );
    assert_has(&site.json(&["make-lasting"]), json!({ "expiring": 1, "expired": 1 }));
    assert_eq!(diagnosis(), "no memory expires unasked");
    assert_eq!(site.count("memories WHERE expires_at IS NOT NULL"), 1);
    assert_eq!(
        sorted(column(&site.json(&["archive", "list"])["archived"], "title")),
        ["Put away", "Scratch"]
    );
}
