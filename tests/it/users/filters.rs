//! Filters on metadata, and pages of a recall.

use super::*;

on_both_databases!(filters_apply_before_the_cut_on_every_read, a_callers_own_keys_have_no_effect);

fn a_callers_own_keys_have_no_effect(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (app, other) = (acme.writer("support"), acme.writer("sales"));
    let own = json!({ "scope": "collective", "agent_id": "bot 7", "target_agent_id": "sales", "family": 1 });
    let id = text(&say_with(&app, "ana", "Thanks for the refund", json!({ "metadata": own }))["turns"][0]);
    let ana = app.header("x-user-id", "ana");
    assert_has(&ana.memory(&id)["metadata"], own.clone());
    assert_eq!(ana.memory(&id)["own_metadata"], own);
    assert_eq!(ana.recall_with("refund", json!({ "filters": { "agent_id": "bot 7" } })).len(), 1);
    assert_eq!(held(&other, "ana").len(), 0);
    ana.put(&format!("/memories/{id}"), json!({ "own_metadata": { "scope": "billing" } })).ok();
    assert_has(
        &ana.memory(&id)["metadata"],
        json!({ "scope": "billing", "agent_id": "support", "role": "user" }),
    );
}

fn filters_apply_before_the_cut_on_every_read(site: Site) {
    let daemon = site.serve_unsigned();
    // The rows of the team `web` are the worst matches, and the last in a list.
    daemon.store_all((0..300).map(|n| {
        let (team, padding) = if n < 6 { ("web", " and many other words".repeat(9)) } else { ("api", String::new()) };
        json!({ "title": format!("Row {n}"), "content": format!("Deploy step {n}{padding}"), "metadata": { "team": team, "n": n } })
    }));
    let rows = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|n| format!("Row {n}")));
    for (filters, expected) in [
        (json!({ "team": "web", "n": { "gte": 3 } }), rows(&[3, 4, 5])),
        (json!({ "or": [{ "n": { "in": [0, 299] } }, { "plan": { "exists": true } }] }), rows(&[0, 299])),
        (json!({ "not": { "n": { "gt": 1 } } }), rows(&[0, 1])),
    ] {
        let query = format!("limit=3&filters={}", encoded(&filters.to_string()));
        assert_eq!(sorted(daemon.recall_with("deploy", json!({ "filters": filters, "limit": 3 }))), expected);
        assert_eq!(sorted(titles(&daemon.get(&format!("/search?q=deploy&{query}")).ok())), expected);
        assert_eq!(sorted(titles(&daemon.get(&format!("/memories?{query}")).ok())), expected);
    }
    let web = format!("/memories?limit=4&filters={}", encoded(r#"{"team": "web"}"#));
    let cursor = text(&daemon.get(&web).ok()["next_cursor"]);
    for next in [format!("cursor={cursor}"), "offset=4".to_owned()] {
        assert_eq!(titles(&daemon.get(&format!("{web}&{next}")).ok()), rows(&[1, 0]));
    }
    daemon
        .post("/recall", json!({ "context": "deploy", "filters": { "team": { "is": "web" } } }))
        .blames("filters.team.is");

    let page = |offset: usize| daemon.recall_with("deploy step", json!({ "limit": 40, "offset": offset }));
    assert_eq!(
        sorted((0..8).flat_map(|number| page(40 * number)).collect()),
        sorted(rows(&Vec::from_iter(0..300)))
    );
}
