//! Every operation in the catalog, called by those who have no right to what it names.
//!
//! Each intruder makes the same call on two daemons. Only one of them has the victim's memories and
//! tenant, so any difference between the answers is a leak, be it a count, a warning or an error.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::support::examples::{EXAMPLE_USER, ExampleCall, PRIVATE_WORD, Scene, example_calls, serve};
use crate::support::mcp::{Mcp, SseMcp, post_mcp};
use crate::support::*;

on_both_databases!(
    no_route_reveals_or_changes_anothers,
    no_tool_reveals_or_changes_anothers,
    no_stream_is_anothers,
    no_end_user_reveals_or_changes_anothers,
    no_fellow_member_or_admin_reads_what_is_derived_archived_or_captured
);

/// Whether the call succeeded, and all that it said.
type Surface = fn(&ExampleCall, &Api) -> (bool, String);

fn over_rest(call: &ExampleCall, api: &Api) -> (bool, String) {
    let Answer { status, body, .. } = call.send(api);
    (status < 300, format!("{status} {body}"))
}

fn over_mcp(call: &ExampleCall, api: &Api) -> (bool, String) {
    let params = json!({ "name": crate::support::mcp::tool_name(call.tool.as_ref().unwrap()), "arguments": call.input });
    let Answer { status, body, .. } =
        post_mcp(api, &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
    (body["result"]["isError"] == false, format!("{status} {body}"))
}

fn no_route_reveals_or_changes_anothers(site: Site) {
    let shown = check(site, over_rest, example_calls());
    assert!(
        shown.is_superset(
            &["get", "list", "recall", "search", "history", "tenant_export"].map(String::from).into()
        ),
        "{shown:?}"
    );
}

fn no_tool_reveals_or_changes_anothers(site: Site) {
    let mut calls = example_calls();
    calls.retain(|call| call.tool.is_some() && !call.id.contains("_by_"));
    let shown = check(site, over_mcp, calls);
    assert!(
        shown.is_superset(&["get", "list", "recall", "search", "history"].map(String::from).into()),
        "{shown:?}"
    );
}

/// What differs between any two daemons: ids, hashes, keys and times.
fn without_noise(said: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let (times, bytes) =
            (r"\d{4}-\d\d-\d\dT[\d:.+]+|\b\d{10}(\d{3})?\b|elapsed_ms\D+\d+", r"\[((\\n| )*\d{1,3},?){32,}");
        Regex::new(&format!(r"{times}|{bytes}|[\w-]{{36,}}|\b[0-9a-f]{{16,}}|(victim|decoy)-\w+")).unwrap()
    });
    NOISE.replace_all(said, "…").into_owned()
}

/// Returns the operations that showed the private word to their rightful caller.
fn check(site: Site, surface: Surface, calls: Vec<ExampleCall>) -> BTreeSet<String> {
    let other_site = site.empty_like();
    let (full, bare, mut shown) = (serve(&site), serve(&other_site), BTreeSet::new());
    for (number, call) in calls.iter().enumerate() {
        let victim = Scene::new(&full, &format!("victim-{number}"), call).furnished(call);
        let decoy = Scene::new(&bare, &format!("decoy-{number}"), call);
        let call = &victim.aim(call);
        let in_their_tenant = call.with(json!({ "tenant": victim.tenant.name }));
        // An admin, and of the same name as the victim.
        let outsiders = [&full, &bare]
            .map(|daemon| Tenant::create(daemon, &format!("other-{number}")).member("scribe", "admin"));
        let colleagues =
            |principal, role| [&victim, &decoy].map(|scene| scene.tenant.member(principal, role));
        let (writers, readers, own_reader) = (
            colleagues("mallory", "writer"),
            colleagues("rita", "reader"),
            victim.tenant.member("scribe", "reader"),
        );
        let journal =
            |query: &str| victim.tenant.admin.get(&format!("/audit?{query}")).ok()["entries"].take();
        let start = journal("limit=1")[0]["position"].clone();

        let (is_public, is_read) = (call.access == "public", call.access == "read");
        for (who, callers, call, may_succeed) in [
            ("no key", &[(*full).clone(), (*bare).clone()], call, is_public),
            ("an outsider who names the tenant", &outsiders, &in_their_tenant, is_public),
            ("an outsider", &outsiders, call, call.access != "operator"),
            ("a reader", &readers, call, is_public || is_read),
            ("a colleague", &writers, call, is_public || is_read || call.access == "write"),
        ] {
            let [(succeeded, said), (_, said_without_victim)] =
                callers.each_ref().map(|api| surface(call, api));
            assert!(may_succeed || !succeeded, "{} by {who}: {said}", call.id);
            assert!(!said.contains(PRIVATE_WORD), "{} by {who}: {said}", call.id);
            assert_eq!(without_noise(&said), without_noise(&said_without_victim), "{} by {who}", call.id);
        }
        assert_eq!(
            surface(call, &own_reader).0,
            is_public || is_read,
            "{} with the owner's reader key",
            call.id
        );

        // The trail ties every row to an entry, so what has no entry has not changed.
        for entry in journal(&format!("after={start}"))
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["kind"] != "usage")
        {
            let subjects = text(&entry["subjects"]);
            let is_the_victims =
                subjects.contains("scribe") || victim.memory_ids.iter().any(|id| subjects.contains(id));
            assert!(entry["actor"] == "mallory" && !is_the_victims, "{} made {entry}", call.id);
        }
        victim.tenant.assert_trail_verifies();

        let (succeeded, said) = surface(call, victim.rightful(call));
        assert!(succeeded, "{} by its rightful caller: {said}", call.id);
        shown.extend(said.contains(PRIVATE_WORD).then(|| call.id.clone()));
    }
    shown
}

/// The intruders are the same application as the victim: calling for another end user, by header, token and
/// input, and calling for none.
fn no_end_user_reveals_or_changes_anothers(site: Site) {
    let other_site = site.empty_like();
    let (full, bare, mut shown) = (serve(&site), serve(&other_site), BTreeSet::new());
    let (for_users, others): (Vec<_>, Vec<_>) = example_calls()
        .into_iter()
        .partition(|call| call.fields.contains(&"user_id".to_owned()) || call.id == "bulk_store");
    let surfaces_of = |call: &ExampleCall| -> &[Surface] {
        if call.tool.is_some() { &[over_rest, over_mcp] } else { &[over_rest] }
    };

    let operator = full.key(OPERATOR_TOKEN).header("x-user-id", "bo");
    for call in others.iter().filter(|call| call.access != "public") {
        for surface in surfaces_of(call) {
            let (_, said) = surface(call, &operator);
            assert!(said.contains("cannot be called for an end user"), "{}: {said}", call.id);
        }
    }

    for (number, call) in for_users.iter().enumerate() {
        let scenes = [(&full, "victim"), (&bare, "decoy")]
            .map(|(daemon, name)| Scene::new(daemon, &format!("{name}-{number}"), call));
        let application = scenes.each_ref().map(|scene| scene.owner.clone());
        let by_header = application.each_ref().map(|api| api.header("x-user-id", "bo"));
        let by_token = [0, 1].map(|at| {
            [&full, &bare][at]
                .bearer(&text(&application[at].post("/users/bo/token", json!({})).expect(201)["token"]))
        });
        let [victim, _decoy] = scenes;
        let victim = victim.for_user(EXAMPLE_USER).furnished(call);
        let call = &victim.aim(call);
        let (as_victim, as_bo) =
            (call.with(json!({ "user_id": EXAMPLE_USER })), call.with(json!({ "user_id": "bo" })));
        let held =
            || without_noise(&application[0].get(&format!("/users/{EXAMPLE_USER}/export")).ok().to_string());
        let before = held();
        let mut intruders = vec![
            ("a header that names the victim", &by_header, &as_victim),
            ("a token that names the victim", &by_token, &as_victim),
            ("another's token", &by_token, &as_bo),
            ("another's id", &application, &as_bo),
        ];
        intruders.extend(call.input["user_id"].is_null().then_some(("no user", &application, call)));
        for (who, callers, call) in intruders {
            for surface in surfaces_of(call) {
                let [(succeeded, said), (_, said_without_victim)] =
                    callers.each_ref().map(|api| surface(call, api));
                assert!(!said.contains(PRIVATE_WORD), "{} by {who}: {said}", call.id);
                assert!(!(succeeded && who.ends_with("the victim")), "{} by {who}: {said}", call.id);
                assert_eq!(without_noise(&said), without_noise(&said_without_victim), "{} by {who}", call.id);
            }
        }
        assert_eq!(held(), before, "{}", call.id);
        let (succeeded, said) = over_rest(call, &victim.owner);
        assert!(succeeded, "{} for its own user: {said}", call.id);
        shown.extend(said.contains(PRIVATE_WORD).then(|| call.id.clone()));
        victim.tenant.assert_trail_verifies();
    }
    let expected =
        ["get", "list", "recall", "search", "history", "user_context", "user_export", "document_get"];
    assert!(shown.is_superset(&expected.map(String::from).into()), "{shown:?}");
}

/// The ids of what `scribe` has in the project `shop`, and keeps from its other members.
fn kept_from_the_project(scribe: &Api) -> Vec<String> {
    let store = |title: &str, more| {
        let content = format!("Prices are integer cents, says the {PRIVATE_WORD}");
        scribe.store_with(
            &format!("{title} {PRIVATE_WORD}"),
            &content,
            with(json!({ "namespace": "shop" }), more),
        )
    };
    let [hidden, erased] = ["Hidden", "Erased"].map(|title| store(title, json!({})));
    let mut ids = Vec::from_iter([&hidden, &erased].map(|source| {
        let insight = json!({ "source_ids": [source], "title": format!("On {source}"), "content": format!("Prices, {PRIVATE_WORD}") });
        text(&scribe.post("/memory_reflect", insight).ok()["id"])
    }));
    scribe.put(&format!("/memories/{hidden}"), json!({ "scope": "private" })).ok();
    scribe.delete(&format!("/memories/{erased}")).ok();
    ids.push(store("Archived", json!({ "scope": "private", "classification": "secret" })));
    scribe.post("/archive", json!({ "ids": [ids[2]] })).ok();
    sessions::work(scribe, "shop", "a41f", &format!("Why are prices integers, {PRIVATE_WORD}?"), json!({}));
    let mut records = scribe.get("/memories?namespace=shop/_sessions").ok()["memories"].take();
    let records = records.as_array_mut().unwrap();
    records.retain(|it| it.to_string().contains(PRIVATE_WORD));
    assert!(records.len() >= 2, "a prompt and a handoff");
    ids.extend(records.iter().map(|it| text(&it["id"])));
    ids.push(text(&scribe.get("/page?project=shop&path=sessions/a41f").ok()["id"]));
    ids
}

fn no_fellow_member_or_admin_reads_what_is_derived_archived_or_captured(site: Site) {
    let (daemon, mut shown_to_an_admin) = (serve(&site), BTreeSet::new());
    let mut scene = None;
    for (number, call) in example_calls().iter().filter(|call| call.access != "operator").enumerate() {
        let (tenant, mallory, ids) = &*scene.get_or_insert_with(|| {
            let tenant = Tenant::create(&daemon, &format!("team-{number}"));
            tenant
                .admin
                .post("/projects", json!({ "name": "shop", "members": ["scribe", "mallory", "boss"] }))
                .expect(201);
            let (mallory, ids) = (tenant.writer("mallory"), kept_from_the_project(&tenant.writer("scribe")));
            (tenant, mallory, ids)
        });
        let aimed_at = |id: &String| {
            let mut input = call.input.clone();
            for field in &call.fields {
                input[field] = match field.as_str() {
                    "project" | "namespace" => json!("shop"),
                    "name" if call.id.starts_with("tenant_") => json!(tenant.name),
                    "url" => json!(format!("{}/livez", daemon.url)),
                    "include_archived" | "include_superseded" => json!(true),
                    "ids" | "source_ids" | "memory_ids" if !input[field].is_null() => json!([id]),
                    "id" | "id_a" | "id_b" | "memory_id" | "source_id" | "target_id" | "source_memory_id"
                    | "reflection_id" | "handoff_id" => json!(id),
                    _ => continue,
                };
            }
            call.with(input)
        };
        let mut calls = Vec::from_iter(ids.iter().map(aimed_at));
        calls.dedup_by(|one, other| one.input == other.input);
        let journal = |query: &str| {
            tenant.operator.get(&format!("/audit?tenant={}&{query}", tenant.name)).ok()["entries"].take()
        };
        let start = journal("limit=1")[0]["position"].clone();
        let surfaces: &[Surface] = if call.tool.is_some() { &[over_rest, over_mcp] } else { &[over_rest] };
        for (call, surface) in
            calls.iter().flat_map(|call| surfaces.iter().map(move |surface| (call, surface)))
        {
            let (_, said) = surface(call, mallory);
            assert!(!said.contains(PRIVATE_WORD), "{} by a member: {said}", call.id);
            if surface(call, &tenant.admin).1.contains(PRIVATE_WORD) {
                let is_on_record = journal(&format!("after={start}&kind=disclosure&actor=boss")) != json!([]);
                assert!(is_on_record, "{} showed an admin private text, with no entry", call.id);
                shown_to_an_admin.insert(call.id.clone());
            }
        }
        // A call that has changed something may have hidden what the next would show.
        if column(&journal(&format!("after={start}")), "kind").iter().any(|kind| kind != "usage") {
            scene = None;
        }
    }
    assert_eq!(Vec::from_iter(shown_to_an_admin), ["tenant_export"]);
}

fn no_stream_is_anothers(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    let ana = acme.writer("ana");
    ana.store("Hers", PRIVATE_WORD);
    let mut stream = SseMcp::connect(&ana);
    let listing =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "memory_list" } });
    for (intruder, status) in [(other.writer("ana"), 404), (acme.writer("bo"), 404), ((*daemon).clone(), 401)]
    {
        stream.sender = intruder;
        stream.post(&listing).expect(status);
    }
    stream.sender = ana;
    assert_eq!(titles(&stream.call("list", json!({}))), ["Hers"]);
}
