//! Standards, policies and permission rules.

use serde_json::{Value, json};

use crate::support::governance::*;
use crate::support::mcp::{Mcp, on_every_transport};
use crate::support::*;

on_both_databases!(
    every_guard_stops_a_write_on_every_way_in,
    each_level_admits_whom_it_says,
    the_nearest_policy_rules_and_standards_are_inherited,
    nobody_slips_out_from_under_a_policy,
    permission_rules_have_a_precedence_and_modes,
    a_writers_policy_takes_nobody_by_surprise
);

/// Tries to write in `vault` as `bo`, in every way there is. Returns what each way said.
fn try_every_way(site: &Site, daemon: &Daemon, [own, other, outside]: &[String; 3]) -> Vec<(String, String)> {
    let (bo, cli, write) = (daemon.agent("bo"), site.set("AGENT_ID", "bo"), note("New", "vault"));
    let foreign = json!({ "memories": [with(write.clone(), json!({ "id": "imported" }))] });
    let mut said = Vec::new();
    for (path, body) in [
        ("/memories", write.clone()),
        ("/memories", with(note("Own", "vault"), json!({ "content": "Merged", "on_conflict": "merge" }))),
        ("/memories/bulk", json!([write])),
        ("/import", foreign.clone()),
        ("/entities", json!({ "canonical_name": "New", "namespace": "vault" })),
        ("/consolidate", json!({ "ids": [own, other], "title": "New", "namespace": "vault" })),
        ("/resolve", json!({ "winner_id": outside, "loser_id": own })),
        (&format!("/memories/{own}/undo"), json!({})),
        (&format!("/memories/{other}/promote"), json!({ "to_namespace": "vault" })),
    ] {
        said.push((format!("POST {path}"), bo.post(path, body).body.to_string()));
    }
    for (id, patch) in [(own, json!({ "content": "Edited" })), (outside, json!({ "namespace": "vault" }))] {
        said.push((format!("PUT {patch}"), bo.put(&format!("/memories/{id}"), patch).body.to_string()));
    }
    for (mut client, transport) in
        on_every_transport(site, daemon, "bo").into_iter().zip(["stdio", "/sse", "/mcp"])
    {
        let write = note(&format!("New over {transport}"), "vault");
        for (tool, input) in [
            ("store", with(write.clone(), json!({ "content": "Alone" }))),
            ("bulk_store", json!({ "memories": [write] })),
        ] {
            said.push((
                format!("{tool} over {transport}"),
                client.try_call(tool, input).unwrap_or_else(|refusal| refusal),
            ));
        }
    }
    for (place, cli) in [("local", cli.clone()), ("remote", cli.set("URL", &daemon.url))] {
        for (arguments, input) in [
            (&["store", "-T", "New", "-c", "x", "-n", "vault"][..], &write),
            (&["bulk", "-"], &write),
            (&["import"], &foreign),
        ] {
            let run = cli.run_with_input(&[&["--json"], arguments].concat(), input.to_string());
            said.push((format!("{place} CLI {}", arguments[0]), run.stdout + &run.stderr));
        }
    }
    said
}

fn every_guard_stops_a_write_on_every_way_in(site: Site) {
    let site = site.set("ADMIN_AGENT_IDS", "bo,boss");
    let ids = {
        let daemon = site.serve_unsigned();
        let bo = daemon.agent("bo");
        let ids = [("Own", "vault"), ("Other", "vault/below"), ("Outside", "yard")]
            .map(|(title, namespace)| bo.store_with(title, "x", json!({ "namespace": namespace })));
        bo.put(&format!("/memories/{}", ids[0]), json!({ "content": "Edited before" })).ok();
        ids
    };
    site.run(&["rules", "keygen"]).ok();
    let required = "[hooks]\nenforce_mode = 'enforce'\nrequired_events = ['pre_store']";
    let rule =
        "[[permissions.rules]]\nnamespace_pattern = 'vault/**'\nop = 'memory_store'\ndecision = 'deny'";
    let signed_rule = [
        "rules",
        "add",
        "--id",
        "W1",
        "--kind",
        "custom",
        "--reason",
        "closed",
        "--matcher",
        r#"{"kind":"memory_write"}"#,
    ];
    let guards: [(&str, &str, Vec<String>, Value); 9] = [
        ("a permission rule forbids", rule, vec![], Value::Null),
        ("requires a pre_store hook", required, vec![], Value::Null),
        (
            "requires a pre_store hook",
            required,
            vec![hook("pre_store", "namespace = 'elsewhere'", "true")],
            Value::Null,
        ),
        ("hook failed", required, vec![hook("pre_store", "fail_mode = 'open'", "exit 1")], Value::Null),
        (
            "hook refused this: no",
            "",
            vec![answering("pre_store", "namespace = 'vault'", json!({ "action": "deny", "reason": "no" }))],
            Value::Null,
        ),
        ("lets only registered agents", "", vec![], json!({ "write": "registered" })),
        ("requires the scope", "", vec![], json!({ "write": "any", "required_scope": "team" })),
        ("requires approval", "", vec![], json!({ "write": "approve" })),
        ("the rule W1 forbids", "", vec![], Value::Null),
    ];
    for (refusal, config, hooks, policy) in guards {
        site.configure(config);
        install(&site, &hooks);
        let daemon = site.serve_unsigned();
        if !policy.is_null() {
            govern(&daemon.agent("boss"), "vault", policy);
        } else if refusal.contains("W1") {
            site.run(&signed_rule).ok();
        }
        let (before, said) =
            ((site.count("revisions"), site.count("links")), try_every_way(&site, &daemon, &ids));
        assert_eq!(said.len(), 23);
        for (way, said) in said {
            assert!(said.contains(refusal), "{way} did not say `{refusal}`: {said}");
        }
        assert_eq!((site.count("revisions"), site.count("links")), before, "{refusal}");
    }
    site.run(&["rules", "disable", "--id", "W1"]).ok();
    site.run(&["namespace", "clear-standard", "-n", "vault"]).ok();
    let before = site.count("revisions");
    try_every_way(&site, &site.serve_unsigned(), &ids);
    assert!(site.count("revisions") > before + 12, "with no guard, these ways must write");
}

fn each_level_admits_whom_it_says(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    govern(&ana, "owned", json!({ "write": "owner" }));
    govern(&ana, "members", json!({ "write": "registered", "promote": "approve", "delete": "approve" }));
    ana.post("/memories", note("Hers", "owned")).expect(201);
    bo.post("/memories", note("His", "owned")).refused(403, "GOVERNANCE_REFUSED");
    bo.post("/memories", note("His", "members")).refused(403, "GOVERNANCE_REFUSED");
    bo.post("/agents", json!({ "agent_id": "bo", "agent_type": "human" })).expect(201);
    let id = bo.store_with("His", "x", json!({ "namespace": "members", "tier": "mid" }));
    let path = format!("/memories/{id}");
    bo.put(&path, json!({ "content": "Edited" })).ok();
    for (action, answer) in [
        ("promote", bo.post(&format!("{path}/promote"), json!({}))),
        ("promote", bo.put(&path, json!({ "tier": "long" }))),
        ("delete", bo.delete(&path)),
        ("archive", bo.post("/archive", json!({ "ids": [id] }))),
        ("archive", bo.put(&path, json!({ "namespace": "yard" }))),
        ("archive", bo.put(&path, json!({ "expires_at": time_in(1) }))),
    ] {
        assert_has(&answer.expect(202), json!({ "status": "pending", "action": action, "memory_id": id }));
    }
    assert_has(
        &daemon.post("/forget", json!({ "namespace": "members" })).ok(),
        json!({ "deleted": 0, "refused": 1 }),
    );
    assert_has(&bo.memory(&id), json!({ "version": 2, "tier": "mid" }));
    assert_eq!(daemon.post("/forget", json!({ "namespace": "owned" })).ok()["deleted"], 1);
}

fn the_nearest_policy_rules_and_standards_are_inherited(site: Site) {
    let daemon = site.serve_unsigned();
    let (bo, writes) = (daemon.agent("bo"), |namespace: &str| {
        daemon.agent("bo").post("/memories", note(namespace, namespace)).status
    });

    govern(&daemon, "acme", json!({ "write": "any" }));
    govern(&daemon, "acme/law", json!({ "write": "approve", "inherit": false }));
    let plain = govern(&daemon, "acme/web", Value::Null);
    daemon.post("/namespaces/shop/standard", json!({ "id": plain, "parent": "acme/web" })).expect(201);
    daemon.post("/namespaces/acme%2Fweb/standard", json!({ "id": plain, "parent": "acme" })).expect(201);
    govern(&daemon, "*", json!({ "write": "registered" }));
    assert_eq!(
        ["yard", "acmeish", "acme/web/ui", "acme/law", "acme/law/drafts", "shop/cart"].map(writes),
        [403, 403, 201, 202, 201, 201]
    );

    let shown = bo.get("/namespaces?namespace=shop/cart&inherit=true").ok();
    assert_has(
        &shown,
        json!({ "standard_id": null, "governed_by": "acme", "chain": ["*", "acme", "acme/web", "shop", "shop/cart"], "count": 4 }),
    );
    assert_eq!(
        column(&bo.recalled("anything", json!({ "namespace": "acme/web/ui" }))["standards"], "namespace"),
        ["*", "acme", "acme/web"]
    );
    assert!(
        bo.clone()
            .try_call("session_start", json!({ "namespace": "acme" }))
            .unwrap()
            .contains("|Standard of acme|Be brief")
    );
    daemon
        .put(&format!("/memories/{plain}"), json!({ "scope": "private" }))
        .refused(403, "GOVERNANCE_REFUSED");
    daemon.delete(&format!("/memories/{plain}")).ok();
    assert_has(
        &bo.get("/namespaces/shop/standard").ok(),
        json!({ "standard_id": null, "parent": "acme/web" }),
    );
    for (policy, field) in [
        (json!({ "delete": "any" }), "governance.write"),
        (json!({ "write": "any", "approver": "boss" }), "governance.approver"),
        (json!({ "write": "any", "approver": { "consensus": 2, "of": ["a", "A"] } }), "governance.approver"),
    ] {
        let id = &shown["standards"][0]["standard_id"];
        daemon.post("/namespaces/x/standard", json!({ "id": id, "governance": policy })).blames(field);
    }
}

fn nobody_slips_out_from_under_a_policy(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    let standard = govern(&acme.admin, "vault", json!({ "write": "approve" }));
    ana.post("/memories", note("Hers", "garden")).expect(201);
    let lax = json!({ "id": bo.store("Lax", "x"), "governance": { "write": "any" } });
    for namespace in ["vault", "vault%2Fbelow", "garden", "*"] {
        bo.post(&format!("/namespaces/{namespace}/standard"), lax.clone()).refused(403, "FORBIDDEN");
    }
    bo.delete("/namespaces/vault/standard").refused(403, "FORBIDDEN");
    bo.post("/namespaces/shed/standard", json!({ "id": standard })).refused(403, "FORBIDDEN");
    bo.post("/namespaces/shed/standard", lax).expect(201);
    acme.admin.delete(&format!("/memories/{standard}")).ok();
    held(&acme.admin, "Even an admin waits", "vault");
    acme.assert_trail_verifies();
}

fn permission_rules_have_a_precedence_and_modes(site: Site) {
    let rule = |namespace: &str, op: &str, agent: &str, decision: &str| {
        format!(
            "[[permissions.rules]]\nnamespace_pattern = '{namespace}'\nop = '{op}'\nagent_pattern = '{agent}'\ndecision = '{decision}'\nreason = 'house rule'\n"
        )
    };
    site.configure(
        [
            rule("hr/**", "memory_store", "*", "ask"),
            rule("hr/**", "*", "ana", "allow"),
            rule("hr/*", "memory_delete", "*", "deny"),
        ]
        .concat(),
    );
    let store = |site: &Site, agent: &str, namespace: &str| {
        site.run(&["--json", "store", "-T", agent, "-c", "x", "-n", namespace, "--agent-id", agent])
    };
    for namespace in ["hr", "hr/pay/2031"] {
        store(&site, "acme/bot", namespace).fails(4, "house rule");
    }
    let [near, deep] = ["hr/pay", "hr/pay/2031"]
        .map(|namespace| text(&store(&site, "ana", namespace).ok().parse::<Value>().unwrap()["id"]));
    site.run(&["delete", &near, "--agent-id", "ana"]).fails(4, "house rule");
    site.run(&["delete", &deep, "--agent-id", "ana"]).ok();
    assert!(store(&site.set("PERMISSIONS_MODE", "advisory"), "bo", "hr").stderr.contains("advisory"));
    assert_eq!(store(&site.set("PERMISSIONS_MODE", "off"), "cy", "hr").stderr, "");
    assert_eq!(site.count("memories"), 3);
    site.configure(rule("hr", "memory_stor", "*", "deny"));
    site.run(&["list"]).fails(1, "unknown op `memory_stor`");
}

fn a_writers_policy_takes_nobody_by_surprise(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, cy) = (acme.writer("ana"), acme.writer("cy"));
    let id = cy.store("Rules", "x");
    let set = |namespace: &str, policy: Value| {
        cy.post("/namespaces", json!({ "namespace": namespace, "id": id, "governance": policy }))
    };
    for (namespace, write) in
        [("global", "owner"), ("_messages", "owner"), ("_shared", "any"), ("trap", "approve")]
    {
        set(namespace, json!({ "write": write })).refused(403, "FORBIDDEN");
    }
    set("team", Value::Null).expect(201);
    ana.post("/memories", note("Hers", "team")).expect(201);
    set("team", json!({ "write": "owner" })).refused(403, "FORBIDDEN");

    assert_eq!(
        set("shop/x", json!({ "write": "owner", "delte": "any" })).expect(201)["ignored_keys"],
        json!(["delte"])
    );
    set("shop/y", json!({ "write": "any", "approver": { "consensus": 2, "off": ["ana"] } })).expect(400);
    govern(&acme.admin, "shop", json!({ "write": "approve" }));
    held(&cy, "Still under the admin's", "shop/x");
    ana.post("/memories", note("And under his", "shop/x")).refused(403, "GOVERNANCE_REFUSED");
}
