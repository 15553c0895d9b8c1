//! A tenant with something in every table, and all that a store holds.

use serde_json::json;

use super::agent::Agent;
use super::{Site, Tenant, sorted, text, with};

/// From the schema, so that a table which export, erasure or a backup has not heard of fails a test.
pub fn tenant_tables(site: &Site) -> Vec<String> {
    site.sql(if site.is_postgres() {
        "SELECT table_name::text FROM information_schema.columns WHERE column_name = 'tenant_id' ORDER BY 1"
    } else {
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%tenant_id%' ORDER BY 1"
    })
}

/// Puts a row in every table.
pub fn fill(site: &Site, tenant: &Tenant, word: &str) {
    let (ana, signer) = (tenant.writer("ana"), Agent::new("ana"));
    ana.put("/agents/ana/pubkey", signer.binding(&tenant.id)).ok();
    let head = ana.get("/agents/ana/lineage").ok()["head"].take();
    ana.post("/agents/ana/lineage", signer.vouch(&head, "genesis", &signer)).expect(201);
    ana.store_all((0..600).map(|number| json!({ "title": format!("Note {number}"), "content": word })));
    let write = json!({ "title": "Signed", "content": word });
    let signed = ana
        .header("idempotency-key", "signed")
        .post("/memories", signer.sign_request_with("store", write, json!({ "tenant": tenant.id })))
        .expect(201);
    let recalled = ana.recalled(word, json!({}));
    let citing =
        json!({ "recall_id": recalled["recall_id"], "cited_memory_ids": [recalled["memories"][0]["id"]] });
    ana.link(&ana.store_with("Citing", word, citing), "related_to", &text(&signed["id"]));
    ana.delete(&format!("/memories/{}", ana.store("Deleted", word))).ok();
    ana.put(&format!("/memories/{}", text(&signed["id"])), json!({ "tags": ["edited"] })).ok();
    ana.post("/archive", json!({ "ids": [ana.store("Archived", word)] })).ok();
    tenant.admin.post("/projects", json!({ "name": word, "members": ["ana"] })).expect(201);
    tenant.admin.post("/grants", json!({ "principal": "bot", "namespace": word })).expect(201);
    tenant.admin.put("/quota", json!({ "principal": "bot", "max_links_per_day": 1 })).ok();
    tenant.admin.post("/keys", json!({ "principal": word, "name": word })).expect(201);
    super::governance::govern(&tenant.admin, "vault", json!({ "write": "approve" }));
    let held = ["Passed", "Waits"].map(|title| {
        ana.post("/memories", json!({ "title": title, "content": word, "namespace": "vault" })).expect(202)
    });
    tenant
        .admin
        .post(&format!("/pending/{}/approve", text(&held[0]["pending_id"])), json!({ "remember": "forever" }))
        .ok();
    super::coordination::action(&ana, word, json!({}));
    tenant.admin.post("/gc", json!({})).ok();
    let (id, bookmark) = (&tenant.id, "'paris', 'in', '{}'");
    site.sql(&format!("INSERT INTO peer_cursors VALUES ('{id}', {bookmark}, NULL)"));
    site.sql(&format!("INSERT INTO quarantine VALUES ('{id}', {bookmark}, '{{}}', 'x', 0, 0)"));
    let bytes = if site.is_postgres() { "'\\x00'" } else { "x'00'" };
    // It asks for nothing, so no table changes while it is being compared.
    ana.post(
        "/subscriptions",
        json!({ "url": "https://receiver.invalid", "secret": word, "agent_filter": "nobody" }),
    )
    .expect(201);
    ana.post("/offloads", json!({ "content": word })).expect(201);
    let said = json!({ "messages": [{ "role": "user", "content": format!("I like {word}.") }] });
    for user in ["bea", "cy"] {
        let input = with(said.clone(), json!({ "user_id": user }));
        let signed = signer.sign_request_with("user_messages", input, json!({ "tenant": tenant.id }));
        ana.post(&format!("/users/{user}/messages"), signed).expect(201);
    }
    ana.post("/users/bea/token", json!({ "ttl_secs": 3600 })).expect(201);
    ana.delete("/users/cy").ok();
    site.sql(&format!("INSERT INTO llm_usage VALUES ('{id}', '2026-01-01', 1, 40)"));
    site.sql(&format!(
        "INSERT INTO curator_steps VALUES ('{id}', 's', 'p', 'tag', 'x', 'nothing', 0, '{{}}')"
    ));
    site.run(&["rules", "keygen"]).ok();
    site.run(&["rules", "enable", "--id", "R001", "--tenant", &tenant.name]).ok();
    site.sql(&format!("INSERT INTO dead_letters VALUES ('{id}', 's', 'e', 'memory_store', 'x', 3, 0, NULL)"));
    site.sql(&format!("INSERT INTO vectors VALUES ('{}', '{}', 1, {bytes})", tenant.id, text(&signed["id"])));
}

/// Every row of every tenant, and the site's id, in words that are the same on both databases.
pub fn dump(site: &Site) -> Vec<String> {
    let rows_of = |table: String| {
        let cells = site.sql(&if site.is_postgres() { format!(
            "SELECT CASE data_type WHEN 'bytea' THEN 'upper(encode(' || column_name || ', ''hex''))' \
             ELSE column_name || '::text' END FROM information_schema.columns WHERE table_name = '{table}' ORDER BY column_name"
        ) } else { format!(
            "SELECT CASE type WHEN 'BLOB' THEN 'nullif(hex(' || name || '), '''')' ELSE name END \
             FROM pragma_table_info('{table}') ORDER BY name"
        ) });
        let cells: String = cells.iter().map(|cell| format!(" || '|' || coalesce({cell}, 'NULL')")).collect();
        sorted(site.sql(&format!("SELECT '{table}'{cells} FROM {table}")))
    };
    sorted(tenant_tables(site))
        .into_iter()
        .chain(["tenants".into(), "site".into()])
        .flat_map(rows_of)
        .collect()
}

#[track_caller]
pub fn assert_same(one: &[String], other: &[String]) {
    assert_eq!(one.iter().zip(other).find(|(one, other)| one != other), None);
    assert_eq!(one.len(), other.len());
}
