//! The journal as evidence.

use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    ordinary_use_leaves_a_trail_that_verifies_and_can_be_queried,
    tampering_with_the_journal_is_found_and_located,
    the_site_does_not_vouch_for_an_entry_that_was_slipped_in_before_its_own,
    tampering_with_a_row_is_found_and_located,
    a_head_kept_elsewhere_reveals_a_cut_tail,
    a_forensic_bundle_verifies_offline_and_shows_any_change,
    each_role_countersigns_its_entries,
);

/// Each problem's name, and its position or else its subject.
fn problems(site: &Site, command: &[&str]) -> Vec<(String, String)> {
    let run = site.run(&[command, &["--json"]].concat());
    let verdict: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    assert_eq!(
        (verdict["ok"] == true, run.code),
        (verdict["problems"] == json!([]), (verdict["ok"] != true).into())
    );
    let place =
        |found: &Value| found["subject"].as_str().map_or_else(|| found["position"].to_string(), Into::into);
    verdict["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| (text(&found["problem"]), place(found)))
        .collect()
}

#[track_caller]
fn finds(site: &Site, command: &[&str], expected: &[(&str, &str)]) {
    let found = problems(site, command);
    assert_eq!(
        found.iter().map(|(problem, place)| (problem.as_str(), place.as_str())).collect::<Vec<_>>(),
        expected
    );
}

/// Runs `check` on a store that `statement` has changed, and then puts the table back.
fn tampered(site: &Site, table: &str, statement: &str, check: impl FnOnce()) {
    site.sql(&format!("CREATE TABLE kept AS SELECT * FROM {table}; {statement}"));
    check();
    site.sql(&format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept; DROP TABLE kept"));
}

fn store(site: &Site, title: &str) -> String {
    text(&site.json(&["store", "-T", title, "-c", "Pay 10 euros"])["id"])
}

const CHAIN: &[&str] = &["verify-signed-events-chain"];
const TRAIL: &[&str] = &["verify-audit-trail"];

fn ordinary_use_leaves_a_trail_that_verifies_and_can_be_queried(site: Site) {
    site.run(&[TRAIL[0], "--db", "typo.db"]).fails(3, "typo.db");
    let daemon = site.serve_unsigned();
    let (ana, signer) = (daemon.agent("ana"), agent::Agent::enrolled(&daemon, "ana"));
    ana.post("/memories", signer.sign_write(json!({ "title": "Signed", "content": "x", "confidence": 0.1 })))
        .expect(201);
    ana.post(
        "/memories",
        signer.sign_write(json!({ "title": "Signed", "content": "y", "on_conflict": "merge" })),
    )
    .expect(201);
    ana.store_all((0..600).map(|number| json!({ "title": format!("Note {number}"), "content": "filler" })));
    let [popular, brief, doomed] = [("Popular", 3600), ("Brief", 1), ("Doomed", 3600)].map(|(title, ttl)| {
        ana.store_with(title, "marzipan", json!({ "ttl_secs": ttl, "namespace": "a/b" }))
    });
    ana.link(&popular, "related_to", &doomed);
    ana.post(&format!("/memories/{popular}/promote"), json!({ "to_namespace": "a" })).ok();
    for _ in 0..4 {
        (0..3).for_each(|_| drop(ana.recall_with("popular", json!({ "limit": 2 }))));
        daemon.post("/gc", json!({})).ok();
    }
    ana.delete(&format!("/memories/{doomed}")).ok();
    eventually("one has expired", || {
        daemon.post("/gc", json!({})).status == 200 && daemon.get("/audit?action=expire").ok()["count"] == 1
    });
    let verdict = site.json(TRAIL);
    assert_has(
        &verdict,
        json!({ "ok": true, "memories_checked": 604, "entries_checked": site.count("journal") }),
    );

    finds(&site, &[CHAIN[0], "--since", "300"], &[]);

    let actions = |query: &str| column(&daemon.get(&format!("/audit?{query}")).ok()["entries"], "action");
    assert_eq!(actions(&format!("subject={doomed}")), ["delete", "link", "store"]);
    assert_eq!(actions(&format!("subject={brief}&actor=ana")), ["store"]);
    assert_eq!(actions("after=0&limit=5"), ["register", "bind_key", "store", "spend", "merge"]);
    assert_eq!(actions("before=3&kind=signing_key"), ["bind_key"]);
    assert!(actions(&format!("since={}", time_in(60))).is_empty());
    assert!(!site.run(&["audit", "list", "--limit", "1000", "--json"]).ok().contains("marzipan"));
}

fn tampering_with_the_journal_is_found_and_located(site: Site) {
    (1..=6).for_each(|number| drop(store(&site, &format!("Note {number}"))));
    let swap = "UPDATE journal SET position = 0 WHERE position = 2; UPDATE journal SET position = 2 WHERE position = 5; \
                UPDATE journal SET position = 5 WHERE position = 0";
    for (statement, expected) in [
        ("UPDATE journal SET actor = 'bo' WHERE position = 3", &[("entry_altered", "3")][..]),
        ("UPDATE journal SET stamp = stamp - 1 WHERE position = 1", &[("entry_altered", "1")]),
        ("DELETE FROM journal WHERE position = 4", &[("entries_missing", "4")]),
        ("DELETE FROM journal WHERE position < 3", &[("entries_missing", "1")]),
        ("DELETE FROM journal WHERE position = 6", &[("tail_cut", "6")]),
        (
            swap,
            &[("entry_altered", "2"), ("entry_altered", "3"), ("entry_altered", "5"), ("entry_altered", "6")],
        ),
        ("UPDATE journal SET signature = NULL WHERE position = 2", &[("commit_unsigned", "2")]),
        ("UPDATE journal SET signature = hash WHERE position = 2", &[("signature_invalid", "2")]),
    ] {
        tampered(&site, "journal", statement, || {
            finds(&site, CHAIN, expected);
            assert_eq!(problems(&site, TRAIL)[0].1, expected[0].1);
        });
    }
    tampered(&site, "journal", "UPDATE journal SET actor = 'bo' WHERE position = 3", || {
        finds(&site, &[CHAIN[0], "--since", "2"], &[("entry_altered", "3")]);
        finds(&site, &[CHAIN[0], "--since", "3"], &[]);
        finds(&site, &[TRAIL[0], "--since", &time_in(0)], &[]);
    });

    site.run(&[CHAIN[0], "--since", "7"]).fails(2, "ends at 6");
    site.run(&["tenants", "create", "acme"]).ok();
    tampered(&site, "journal", "UPDATE journal SET actor = 'bo' WHERE kind = 'tenant'", || {
        assert!(site.run(TRAIL).stdout.contains("acme"));
        finds(&site, TRAIL, &[("entry_altered", "1")]);
        finds(&site, &[TRAIL[0], "--tenant", "default"], &[]);
    });

    // Whoever can write to the database can also run the binary, but not with the site's key.
    let intruder = site.set("KEY_DIR", site.path("other-keys").to_str().unwrap());
    store(&intruder, "Planted");
    store(&site, "Later");
    finds(&site, CHAIN, &[("signer_untrusted", "7")]);
    let key = intruder.run(&["identity", "export-pub", "--agent-id", "daemon"]).ok();
    finds(&site.set("AUDIT_TRUSTED_KEYS", &key), TRAIL, &[]);
}

fn the_site_does_not_vouch_for_an_entry_that_was_slipped_in_before_its_own(site: Site) {
    // The forger picks the clock, and so the stamp that the site's next commit will have.
    let future = &format!("UPDATE tenants SET clock = {}", crate::support::probe::now() + 3_600_000_000);
    store(&site, "Honest");
    site.sql(future);
    store(&site.set("KEY_DIR", site.path("other-keys").to_str().unwrap()), "Planted");
    site.sql(&format!("UPDATE journal SET signer = NULL, signature = NULL WHERE position = 2; {future}"));
    store(&site, "Later");
    assert_eq!(site.count("journal WHERE stamp = (SELECT stamp FROM journal WHERE position = 2)"), 2);
    finds(&site, TRAIL, &[("signature_invalid", "3")]);
}

fn tampering_with_a_row_is_found_and_located(site: Site) {
    let (id, other) = (store(&site, "Invoice"), store(&site, "Other"));
    site.run(&["update", &id, "-c", "Pay 20 euros"]).ok();
    site.run(&["link", &id, &other]).ok();
    let key = format!("api_keys {}", text(&site.json(&["keys", "create", "--principal", "ana"])["id"]));
    let (altered, link) = ([("memory_altered", id.as_str())], format!("links {id}>related_to>{other}"));
    let (row, revisions) =
        (format!("WHERE id = '{id}'"), format!("WHERE memory_id = '{id}' AND body LIKE '%Pay 10%'"));
    for (table, statement, expected) in [
        (
            "memories",
            format!("UPDATE memories SET state = replace(state, 'Pay 20', 'Pay 90') {row}"),
            &altered[..],
        ),
        ("memories", format!("UPDATE memories SET scope = 'collective' {row}"), &altered),
        ("memories", format!("UPDATE memories SET archived_at = 1 {row}"), &altered),
        ("memories", format!("UPDATE memories SET state = 'broken' {row}"), &altered),
        ("memories", format!("DELETE FROM memories {row}"), &[("memory_missing", id.as_str())]),
        (
            "memories",
            format!("UPDATE memories SET id = 'new' {row}"),
            &[("memory_added", "new"), ("memory_missing", &id)],
        ),
        (
            "revisions",
            format!("UPDATE revisions SET body = replace(body, 'Pay 10', 'Pay 90') {revisions}"),
            &altered,
        ),
        ("revisions", format!("UPDATE revisions SET body = NULL {revisions}"), &altered),
        ("revisions", format!("DELETE FROM revisions {revisions}"), &altered),
        ("api_keys", "UPDATE api_keys SET role = 'admin'".into(), &[("row_altered", &key)]),
        ("links", "DELETE FROM links".into(), &[("row_missing", &link)]),
        (
            "grants",
            format!("INSERT INTO grants VALUES ('{}', 'ana', 'hr', 'read', 1, NULL)", agent::DEFAULT_TENANT),
            &[("row_added", "grants ana#hr")],
        ),
    ] {
        tampered(&site, table, &statement, || finds(&site, TRAIL, expected));
    }
    finds(&site, TRAIL, &[]);

    site.sql(&format!("CREATE TABLE hoard AS SELECT * FROM revisions WHERE memory_id = '{other}'"));
    site.run(&["delete", &other]).ok();
    finds(&site, TRAIL, &[]);
    site.sql("INSERT INTO revisions SELECT * FROM hoard");
    finds(&site, TRAIL, &[("memory_added", &other)]);
}

fn a_head_kept_elsewhere_reveals_a_cut_tail(site: Site) {
    store(&site, "Kept");
    let cut = store(&site, "Cut");
    let head = site.run(&["audit", "head", "--json"]).ok();
    let file = site.write("head.json", format!("\u{feff}{}", head.replace('\n', "\r\n")));
    let against_head = [TRAIL[0], "--head", &file];
    finds(&site.set("URL", &site.serve().url), &against_head, &[]);
    site.sql(&format!(
        "DELETE FROM journal WHERE position = 2; DELETE FROM memories WHERE id = '{cut}'; DELETE FROM revisions WHERE memory_id = '{cut}';
         UPDATE tenants SET journal_position = 1, journal_hash = (SELECT hash FROM journal)"
    ));
    finds(&site, TRAIL, &[]);
    finds(&site, &against_head, &[("tail_cut", "2")]);
    store(&site, "Grown again");
    finds(&site, &against_head, &[("tail_cut", "2")]);
    site.write("head.json", head.replace("\"position\": 2", "\"position\": 1"));
    site.run(&against_head).fails(2, "head: was altered");
}

fn a_forensic_bundle_verifies_offline_and_shows_any_change(site: Site) {
    site.run(&["identity", "generate", "--agent-id", "ana", "--bind"]).ok();
    let rows =
        r#"{"title": "Source", "content": "Seen 10 times"} {"title": "Unrelated", "content": "liquorice"}"#;
    let ana = site.set("AGENT_ID", "ana");
    let source: Value =
        serde_json::from_str(&ana.run_with_input(&["bulk", "-", "--sign", "--json"], rows).ok()).unwrap();
    let id = store(&ana, "Insight");
    ana.run(&["update", &id, "-c", "Pay 20 euros", "--sign"]).ok();
    ana.run(&["link", &id, &text(&source["ids"][0]), "-r", "reflects_on"]).ok();
    let export = || {
        let report = site.json(&["export-forensic-bundle", "--memory-id", &id[..8], "--include-reflections"]);
        (std::fs::read(text(&report["file"])).unwrap(), text(&report["signer"]))
    };
    let (bundle, signer) = export();
    assert!(bundle == export().0, "the same records give the same bytes");
    assert!(!String::from_utf8_lossy(&bundle).contains("liquorice"));

    let elsewhere = Site::on_sqlite();
    let file = elsewhere.write("bundle.tar", &bundle);
    let verify = ["verify-forensic-bundle", &file, "--pubkey", &signer];
    assert_has(
        &elsewhere.json(&verify),
        json!({ "ok": true, "revisions": 3, "agent_signatures": 2, "signer_is_trusted": true }),
    );
    assert!(elsewhere.run(&verify[..2]).stderr.contains("anyone could have made"));
    finds(
        &elsewhere,
        &[verify[0], &file, "--pubkey", &agent::Agent::new("other").public_key()],
        &[("signer_untrusted", "manifest.json")],
    );
    let mut changed = bundle.clone();
    changed[bundle.windows(6).position(|bytes| bytes == b"Pay 20").unwrap() + 4] = b'9';
    elsewhere.write("bundle.tar", changed);
    finds(&elsewhere, &verify, &[("file_altered", &format!("memories/{id}.json"))]);
    elsewhere.write("bundle.tar", "not a tar file");
    elsewhere.run(&verify).fails(1, "no forensic bundle");
    assert_eq!(elsewhere.files().len(), 1, "no database was made");

    // A bundle cannot launder what was changed in the store before it was made.
    site.sql("UPDATE revisions SET body = replace(body, 'Pay 10', 'Pay 90')");
    elsewhere.write("bundle.tar", export().0);
    finds(&elsewhere, &verify, &[("memory_altered", &id)]);
}

fn each_role_countersigns_its_entries(site: Site) {
    site.configure("[capabilities]\nenabled = true\n[capabilities.issuers.ops]\nmax_op = \"write\"\n");
    let mut separated = site.set("REQUIRE_ROLE_SEPARATION", "1");
    for role in ["recorder", "judge", "stopper"] {
        separated.run(&["list"]).fails(1, "needs a recorder, a judge and a stopper key");
        let folder = site.path(role).display().to_string();
        site.run(&["identity", "generate", "--agent-id", role, "--key-dir", &folder]).ok();
        separated = separated.set(&format!("{}_KEY_DIR", role.to_uppercase()), &folder);
    }
    site.run(&["capability", "keygen", "ops"]).ok();
    let token = site.run(&["capability", "mint", "ops", "--expires-in-secs", "600"]).ok();
    store(&separated.set("CAPABILITY", &token), "Lent");
    separated.run(&["grants", "add", "ana", "shop"]).ok();
    separated.run(&["principals", "disable", "ana"]).ok();
    let countersigned =
        site.sql("SELECT action FROM journal WHERE countersignature IS NOT NULL ORDER BY position");
    assert_eq!(countersigned, ["allow", "settle", "grant", "disable"]);
    finds(&separated, TRAIL, &[]);

    let stranger = agent::Agent::new("judge").public_key();
    separated.set("JUDGE_PUBKEY", &stranger).run(&["list"]).fails(1, "not the one that is pinned");
    finds(&site.set("JUDGE_PUBKEY", &stranger), CHAIN, &[("countersignature_invalid", "1")]);
    // The site's key alone is not enough to hand out a right unseen.
    site.run(&["principals", "enable", "ana"]).ok();
    finds(&separated, CHAIN, &[("countersignature_invalid", "6")]);
}
