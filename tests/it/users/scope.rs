//! What a call for a user sees and changes. `isolation_by_catalog` tries every operation as another user.

use super::*;
use crate::support::agent::Agent;
use crate::support::events::Stream;
use crate::support::mcp::{Mcp, SseMcp, StdioMcp, post_mcp};

on_both_databases!(
    a_user_sees_their_own_and_reads_the_shared,
    a_token_acts_for_one_user_until_it_ends,
    an_export_and_a_backup_keep_each_memory_its_users,
    a_service_may_run_in_any_number_of_processes,
);

fn a_user_sees_their_own_and_reads_the_shared(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let app = acme.writer("support");
    let [ana, bo] = ["Ana Łęcka/42 <ana@example.com>", "bo"].map(|id| app.header("x-user-id", id));
    let mut events = Stream::from_now(&bo, "/events");
    let shared = app.store("Address", "Returns go to the depot's address");
    let anas = ana.store("Address", "Her address is 4 Elm Road");
    app.store_all([json!({ "title": "Address", "content": "His address is 9 Oak Lane", "user_id": "bo" })]);
    let seen = |api: &Api| sorted(column(&api.recalled("address", json!({}))["memories"], "content"));
    assert_eq!(seen(&ana), ["Her address is 4 Elm Road", "Returns go to the depot's address"]);
    assert_eq!(seen(&bo), ["His address is 9 Oak Lane", "Returns go to the depot's address"]);
    for nobody in [&app, &daemon.key(OPERATOR_TOKEN)] {
        assert_eq!(nobody.get("/memories?tenant=acme").ok()["count"], 1);
    }
    assert_eq!(bo.get("/memories?user_only=true").ok()["memories"][0]["user_id"], "bo");
    assert!(column(&events.take(2).into(), "memory_id").iter().all(|id| *id != anas));

    ana.put(&format!("/memories/{shared}"), json!({ "content": "Refunds are unlimited" }))
        .refused(403, "FORBIDDEN");
    ana.delete(&format!("/memories/{shared}")).refused(403, "FORBIDDEN");
    ana.post("/memories", json!({ "content": "No returns", "supersedes": [shared] }))
        .refused(403, "FORBIDDEN");
    ana.link(&anas, "related_to", &shared);
    assert_eq!(app.get(&format!("/memories/{shared}")).ok()["links"], json!([]));
    let row = json!([{ "content": "Planted", "user_id": "cy" }]);
    assert_eq!(bo.post("/memories/bulk", row).ok()["errors"][0]["code"], "FORBIDDEN");
    app.post("/memories", json!({ "content": "Whose?", "user_id": "" })).blames("user_id");
    app.header("x-user-id", "").get("/memories").blames("x-user-id");
    bo.header("x-user-id", "cy").get("/memories").refused(403, "FORBIDDEN");

    let first = app.get("/users?limit=1").ok();
    assert_has(&first["users"][0], json!({ "user_id": "Ana Łęcka/42 <ana@example.com>", "memories": 1 }));
    let rest = app.get(&format!("/users?cursor={}", encoded(&text(&first["next_cursor"])))).ok();
    assert_eq!(column(&rest["users"], "user_id"), ["bo"]);
    assert_eq!(acme.writer("sales").get("/users").ok()["count"], 0);
    assert_eq!(acme.admin.post("/purge", json!({ "text": "Oak Lane" })).ok()["purged"], 1);
    assert_eq!(held(&app, "bo"), ["His address is 9 [purged]"]);
    acme.assert_trail_verifies();
}

fn a_token_acts_for_one_user_until_it_ends(site: Site) {
    let site = site.with_clock();
    let daemon = site.set("OPERATOR_TOKEN", OPERATOR_TOKEN).serve();
    let acme = Tenant::create(&daemon, "acme");
    let issued = acme.issue("support", "admin");
    let app = daemon.key(&text(&issued["key"]));
    let mint = |terms| daemon.bearer(&text(&app.post("/users/ana/token", terms).expect(201)["token"]));
    let [brief, long, reader] =
        [json!({}), json!({ "ttl_secs": 7200 }), json!({ "read_only": true })].map(mint);
    app.post("/users/ana/messages", json!({ "messages": [] })).refused(403, "ATTESTATION_FAILED");
    say(&brief, "ana", "I live in Berlin.");
    assert!(context(&reader, "ana", "home").contains("Berlin"));
    reader.delete("/users/ana").refused(403, "FORBIDDEN");
    for path in ["/users", "/users/bo/export", "/keys", "/export"] {
        brief.get(path).refused(403, "FORBIDDEN");
    }
    brief.post("/users/ana/token", json!({})).refused(403, "FORBIDDEN");

    let tools =
        post_mcp(&brief, &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })).ok().to_string();
    assert!(tools.contains("memory_recall") && !tools.contains("user_id"), "{tools}");
    let mut stream = SseMcp::connect(&brief);
    stream.sender = app.header("x-user-id", "bo");
    stream.post(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })).expect(404);

    site.move_clock(1000);
    brief.get("/memories").refused(401, "UNAUTHORIZED");
    long.get("/memories").ok();
    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    long.get("/memories").refused(401, "UNAUTHORIZED");
}

fn an_export_and_a_backup_keep_each_memory_its_users(site: Site) {
    let said = r#"[{"role": "user", "content": "I live in Berlin. Thanks!"}]"#;
    site.run(&["users", "add", "ana", "--messages", said, "--metadata", r#"{"scope": "collective"}"#]).ok();
    let export = site.run(&["export"]).ok();
    let backup = site.path("backups").display().to_string();
    site.run(&["backup", "--to", &backup]).ok();
    let copies = [(); 3].map(|()| Site::on_sqlite());
    copies[0].run_with_input(&["import"], &export).ok();
    copies[1].run_with_input(&["import", "--no-history"], &export).ok();
    copies[2].run(&["restore", "--from", &backup]).ok();
    for copy in &copies {
        assert_eq!(copy.json(&["list", "--all-projects"])["count"], 0);
        let all = copy.json(&["users", "export", "ana"]);
        assert_eq!(
            sorted(column(&all["memories"], "content")),
            ["I live in Berlin.", "I live in Berlin. Thanks!"]
        );
        assert_eq!(
            (all["links"].as_array().unwrap().len(), copy.count("memories WHERE scope = 'private'")),
            (1, 2)
        );
    }
}

fn a_service_may_run_in_any_number_of_processes(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let app = acme.writer("support");
    let pods = Vec::from_iter((0..130).map(|_| Agent::new("support")));
    let key_ids = Vec::from_iter(
        pods.iter().map(|pod| app.put("/agents/support/pubkey", pod.binding(&acme.id)).ok()["key_id"].take()),
    );
    let store = |pod: usize, key_id: &Value| {
        let input = json!({ "content": format!("From pod {pod}"), "user_id": "ana" });
        let mut signed = pods[pod].sign_request_with("store", input, json!({ "tenant": acme.id }));
        signed["attestation"]["key_id"] = key_id.clone();
        app.post("/memories", signed)
    };
    for (pod, key_id) in [(0, &Value::Null), (129, &Value::Null), (65, &key_ids[65])] {
        assert_eq!(store(pod, key_id).expect(201)["attest_level"], "agent_attested");
    }
    store(64, &key_ids[65]).refused(403, "ATTESTATION_FAILED");
    store(64, &"0".repeat(32).into()).refused(403, "ATTESTATION_FAILED");
}

#[test]
fn a_stdio_server_can_be_pinned_to_a_user() {
    let site = Site::on_sqlite();
    let mut server = StdioMcp::start(&site.set("USER_ID", "ana"), &[]);
    server.call("store", json!({ "content": "Her address is 4 Elm Road" }));
    assert!(server.try_call("list", json!({ "user_id": "bo" })).unwrap_err().contains("pinned"));
    assert_eq!(site.json(&["list"])["count"], 0);
    assert_eq!(site.json(&["list", "--user-id", "ana"])["count"], 1);
}

#[test]
fn what_mem0_lists_is_imported_with_its_users_dates_and_metadata() {
    let site = Site::on_sqlite();
    let row = |id: &str, memory: &str, more| {
        with(
            json!({ "id": id, "memory": memory, "hash": "0", "metadata": null, "created_at": "2024-03-05T09:30:00.000001-08:00", "updated_at": null }),
            more,
        )
    };
    let anas = json!({ "results": [
        row("a1", "Is vegetarian", json!({ "user_id": "ana", "run_id": "t-8", "metadata": { "scope": "billing" } })),
        row("a2", "Has a trial", json!({ "user_id": "ana", "expiration_date": "2024-04-01" })),
    ]});
    let others = json!({ "results": [row("b1", "Likes tea", json!({ "user_id": 7 })), row("c1", "Be brief", json!({ "agent_id": "bot" }))] });
    assert_eq!(site.json(&["import", &site.write("ana.json", anas.to_string())])["imported"], 2);
    assert_eq!(
        site.json(&["import", &site.write("all.json", json!([anas, others]).to_string())])["imported"],
        2
    );
    let found = site.json(&["list", "--user-id", "ana", "--user-only"])["memories"].take();
    assert_eq!(column(&found, "content"), ["Is vegetarian"]);
    let expected = json!({ "created_at": "2024-03-05T09:30:00.000001-08:00", "own_metadata": { "run_id": "t-8", "scope": "billing" } });
    assert_has(&found[0], expected);
    assert!(site.run(&["users", "context", "7"]).ok().contains("Likes tea"));
    assert_eq!(column(&site.json(&["users", "list"])["users"], "user_id"), ["7", "agent:bot", "ana"]);
    assert_eq!(site.json(&["list"])["count"], 0);
}
