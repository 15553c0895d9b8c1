//! Consolidating, resolving, undoing and passing memories on.

use serde_json::json;

use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    consolidation_is_whole_keeps_lineage_and_widens_no_audience,
    auto_consolidation_groups_by_tag_and_readers,
    resolving_and_undoing,
    mail_reaches_only_its_reader,
    a_goal_moves_only_along_its_states,
    reworking_takes_nothing_from_others_and_shows_them_nothing,
    mail_is_sent_only_where_it_arrives
);

fn consolidation_is_whole_keeps_lineage_and_widens_no_audience(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo, shared) =
        (daemon.agent("ana"), daemon.agent("bo"), json!({ "namespace": "shop", "scope": "collective" }));
    let cents = ana.store_with(
        "Cents",
        "Prices are cents",
        with(shared.clone(), json!({ "tags": ["money"], "priority": 8, "metadata": { "ticket": 7 } })),
    );
    let tax = ana.store_with("Tax", "Tax is rounded last", with(shared.clone(), json!({ "tags": ["tax"] })));
    let (his, private) = (
        bo.store_with("His", "x", shared.clone()),
        ana.store_with("Private", "x", json!({ "namespace": "shop", "classification": "secret" })),
    );
    ana.recall("cents tax");
    daemon.post("/gc", json!({})).ok();

    ana.post("/consolidate", json!({ "ids": [cents, his], "title": "Money" })).refused(403, "FORBIDDEN");
    ana.post("/consolidate", json!({ "ids": [cents, cents], "title": "Money" })).blames("ids");
    assert_eq!((ana.get("/memories").ok()["count"].take(), site.count("links")), (json!(4), 0));

    let id =
        text(&ana.post("/consolidate", json!({ "ids": [cents, tax], "title": "Cents" })).expect(201)["id"]);
    let merged = bo.memory(&id);
    assert_has(
        &merged,
        json!({ "tier": "long", "priority": 8, "tags": ["money", "tax"], "access_count": 2, "namespace": "shop" }),
    );
    assert_has(
        &merged["metadata"],
        json!({ "ticket": 7, "derived_from": [cents, tax], "consolidated_from_agents": ["ana"] }),
    );
    assert_eq!(bo.recall("rounded"), ["Cents"]);
    let sources = bo.get(&format!("/memories/{id}/lineage")).ok()["nodes"].take();
    assert_eq!((column(&sources, "id"), &sources[0]["archived"]), (vec![cents.clone(), tax], &json!(true)));

    let narrow = ana.clone().call(
        "consolidate",
        json!({ "ids": [id, private], "title": "All", "summary": "In short", "namespace": "shop" }),
    );
    assert_has(
        &ana.memory(&text(&narrow["id"])),
        json!({ "content": "In short", "classification": "secret" }),
    );
    assert_eq!(
        (&narrow["scope"], titles(&bo.get("/memories").ok())),
        (&json!("private"), vec!["His".into()])
    );
    ana.post(&format!("/archive/{cents}/restore"), json!({})).ok();
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn auto_consolidation_groups_by_tag_and_readers(site: Site) {
    let store = |title: &str, more: &[&str]| {
        site.run(&[&["store", "-T", title, "-c", title, "-n", "shop", "-t", "mid"], more].concat()).ok()
    };
    ["A", "B", "C"].iter().for_each(|title| drop(store(title, &["--tags", "db,ops"])));
    ["D", "E"].iter().for_each(|title| drop(store(title, &["--tags", "ops"])));
    store("Shared", &["--tags", "db", "--scope", "collective"]);
    store("Hers", &["--tags", "db", "--agent-id", "ana"]);
    assert_has(
        &site.json(&["auto-consolidate", "--dry-run"])["groups"][0],
        json!({ "tag": "db", "count": 3, "id": null }),
    );
    assert_eq!(site.json(&["auto-consolidate"])["consolidated"], 3);
    assert_eq!(sorted(titles(&site.json(&["list"]))), ["Consolidated: db", "D", "E", "Hers", "Shared"]);
    assert_eq!(site.json(&["auto-consolidate"])["groups"], json!([]));
}

fn resolving_and_undoing(site: Site) {
    let daemon = site.serve_unsigned();
    let (old, new) =
        (daemon.store("Queue", "The queue is Kafka"), daemon.store("Queue now", "We moved to NATS"));
    let his = daemon.agent("bo").store_with("His", "x", json!({ "scope": "collective" }));
    let hers = daemon.agent("ana").store("Hers", "x");
    for (winner, loser) in [(&hers, &his), (&his, &hers)] {
        daemon
            .agent("ana")
            .post("/resolve", json!({ "winner_id": winner, "loser_id": loser }))
            .refused(403, "FORBIDDEN");
    }
    assert_eq!((site.count("links"), site.count("revisions")), (0, 4));
    site.run(&["resolve", &new, &old]).ok();
    assert_has(&daemon.memory(&old), json!({ "priority": 1, "confidence": 0.1 }));
    assert_eq!(
        (daemon.memory(&new)["access_count"].take(), daemon.recall("Kafka")),
        (json!(1), vec!["Queue now".into(), "Queue".into()])
    );

    assert_eq!(site.json(&["undo-edit", &new])["applied"], false);
    site.run(&["update", &new, "-c", "A slip"]).ok();
    site.run(&["update", &new, "-p", "9"]).ok();
    assert_has(
        &site.json(&["undo-edit", &new, "--dry-run"]),
        json!({ "applied": false, "content": "We moved to NATS", "version": 3 }),
    );
    site.run(&["undo-edit", &new]).ok();
    assert_has(&daemon.memory(&new), json!({ "content": "We moved to NATS", "priority": 9, "version": 4 }));
}

fn mail_reaches_only_its_reader(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let [ana, bo, cy] = ["ana", "bo", "cy"].map(|name| acme.writer(name));
    ana.agent("helper")
        .post("/notify", json!({ "target_agent_id": "bo", "title": "Review", "payload": "First" }))
        .expect(201);
    ana.post("/notify", json!({ "to": "bo", "subject": "Review", "body": "Second" })).expect(201);
    let messages = bo.get("/inbox?unread_only=true&mark_read=true&limit=1").ok()["messages"].take();
    assert_has(&messages[0], json!({ "from": "ana", "title": "Review", "payload": "Second", "read": false }));
    assert_eq!(
        column(&bo.clone().call("inbox", json!({ "unread_only": true }))["messages"], "payload"),
        ["First"]
    );
    assert_eq!(
        (bo.get("/inbox").ok()["count"].take(), bo.get("/conflicts").ok()["count"].take()),
        (json!(2), json!(0))
    );
    cy.get("/inbox?agent_id=bo").refused(403, "FORBIDDEN");

    let diary = ana.store("Diary", "Marzipan");
    cy.post("/share", json!({ "source_memory_id": diary, "target_agent_id": "cy" }))
        .refused(404, "NOT_FOUND");
    assert_eq!(
        ana.post("/share", json!({ "source_memory_id": diary, "target_agent_id": "bo" })).ok()["target_namespace"],
        "_shared/ana→bo"
    );
    assert_eq!(
        (bo.recall("marzipan"), cy.get("/memories").ok()["count"].take()),
        (vec!["Diary".into()], json!(0))
    );
}

fn a_goal_moves_only_along_its_states(site: Site) {
    let daemon = site.serve_unsigned();
    let [goal, plan, step] =
        ["goal", "plan", "step"].map(|kind| daemon.store_with(kind, "x", json!({ "kind": kind })));
    daemon.link(&goal, "decomposes_into", &plan);
    daemon.link(&plan, "decomposes_into", &step);
    let statuses = ["done", "active", "blocked", "done", "active", "done", "active"]
        .map(|state| daemon.put(&format!("/memories/{step}"), json!({ "lifecycle_state": state })).status);
    assert_eq!(statuses, [409, 200, 200, 409, 200, 200, 409]);
    let parts =
        daemon.post("/kg/query", json!({ "source_id": goal, "max_depth": 2 })).ok()["memories"].take();
    assert_eq!(column(&parts, "lifecycle_state"), ["open", "done"]);
}

fn reworking_takes_nothing_from_others_and_shows_them_nothing(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["ana", "bo"] })).expect(201);
    let ids = ["shop", "shop/infra"]
        .map(|namespace| ana.store_with("Hers", "x", json!({ "namespace": namespace })));
    bo.post("/consolidate", json!({ "ids": ids, "title": "His" })).refused(403, "FORBIDDEN");
    for title in ["One", "Two", "Three"] {
        ana.store_with(title, "x", json!({ "kind": "step", "tags": ["sprint"] }));
    }
    assert_eq!(ana.post("/auto_consolidate", json!({})).ok()["consolidated"], 0);

    let path = format!("/memories/{}", ana.store("Draft", "Private words"));
    ana.put(&path, json!({ "content": "Clean", "scope": "collective" })).ok();
    ana.post(&format!("{path}/undo"), json!({})).expect(409);
}

fn mail_is_sent_only_where_it_arrives(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let notify =
        |to: &str| ana.post("/notify", json!({ "to": to, "subject": "Review", "body": "The zebra" }));
    notify("nobdy").blames("target_agent_id");
    notify("bo").expect(201);
    assert_eq!(ana.recall("zebra"), ["Review"]);
    // Marking writes every access that is due.
    ana.get("/inbox?mark_read=true").ok();
    assert_eq!(bo.get("/inbox?unread_only=true").ok()["count"], 1);

    let share = |id: &str| ana.post("/share", json!({ "source_memory_id": id, "target_agent_id": "bo" }));
    share(&ana.store_with("Hush", "x", json!({ "classification": "secret" }))).blames("target_agent_id");
    let brief = ana.store_with("Brief", "x", json!({ "ttl_secs": 600 }));
    assert_eq!(
        bo.memory(&text(&share(&brief).ok()["shared_memory_id"]))["expires_at"],
        ana.memory(&brief)["expires_at"]
    );
}
