//! The operator's hooks.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::governance::*;
use crate::support::*;

on_both_databases!(
    every_event_fires_in_both_modes,
    a_modified_write_is_no_longer_signed,
    hooks_modify_and_deny_in_order_of_priority,
    a_hook_that_fails_is_open_or_closed,
    a_daemon_hook_stays_and_is_restarted,
    no_detour_leads_past_a_hook,
    a_stray_line_is_nobodys_answer
);

const PAIRED: &str =
    "store recall search delete promote link consolidate governance_decision transcript_store reflect";
const SINGLE: &str = "pre_archive pre_recall_expand pre_compaction on_compaction_rollback on_index_eviction pre_signal_send post_signal_ack";

fn heard(log: &str) -> Vec<Value> {
    std::fs::read_to_string(log).unwrap().lines().filter_map(|line| line.parse().ok()).collect()
}

fn every_event_fires_in_both_modes(site: Site) {
    let paired = PAIRED.split(' ').flat_map(|name| [format!("pre_{name}"), format!("post_{name}")]);
    let events: BTreeSet<String> = paired.chain(SINGLE.split(' ').map(Into::into)).collect();
    assert_eq!(events.len(), 27);
    for mode in ["exec", "daemon"] {
        let site = site.empty_like().set("INDEX_MEMORY_BUDGET_MB", "0");
        let log = site.write("heard.log", "");
        let script = format!("while read -r line; do printf '%s\\n' \"$line\" >> {log}; echo; done");
        install(
            &site,
            &Vec::from_iter(events.iter().map(|event| hook(event, &format!("mode = '{mode}'"), &script))),
        );
        let daemon = site.serve_tenants();
        let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
        let ana = acme.writer("ana");
        let [one, two, three, four] = ["reflection", "conversation", "claim", "event"]
            .map(|kind| ana.store_with(kind, "x", json!({ "kind": kind, "tier": "mid" })));
        ana.link(&one, "related_to", &two);
        ana.post(&format!("/memories/{one}/promote"), json!({})).ok();
        ana.post("/consolidate", json!({ "ids": [one, two], "title": "Both" })).expect(201);
        ana.post("/archive", json!({ "ids": [three] })).ok();
        ana.delete(&format!("/memories/{four}")).ok();
        ana.search("both");
        ana.post(&format!("/signals/{}/ack", coordination::signal(&ana, json!({}))), json!({})).ok();
        ana.store_all(
            ["A", "B", "C"].map(|title| with(note(title, "vault"), json!({ "tags": ["db"], "tier": "mid" }))),
        );
        govern(&acme.admin, "vault", json!({ "write": "approve" }));
        assert_eq!(ana.post("/auto_consolidate", json!({})).ok()["consolidated"], 0);
        acme.admin.post(&format!("/pending/{}/approve", held(&ana, "Held", "vault")), json!({})).ok();
        eventually("all 27 have fired", || {
            ana.recall("both");
            other.admin.recall("both");
            heard(&log).iter().map(|input| text(&input["event"])).collect::<BTreeSet<_>>() == events
        });
        let stored = heard(&log).into_iter().find(|input| input["event"] == "post_store").unwrap();
        assert_has(
            &stored["payload"],
            json!({ "id": one, "title": "reflection", "tenant": "acme", "principal": "ana" }),
        );
    }
}

fn a_modified_write_is_no_longer_signed(site: Site) {
    let modifying = |namespace: &str, delta: Value| {
        answering(
            "pre_store",
            &format!("namespace = '{namespace}'"),
            json!({ "action": "modify", "delta": delta }),
        )
    };
    install(
        &site,
        &[modifying("changed", json!({ "tags": ["hooked"] })), modifying("same", json!({ "priority": 5 }))],
    );
    let daemon = site.serve();
    let (signer, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let writes = [
        signer.sign_request("store", note("A", "changed")),
        signer.sign_write(note("B", "changed")),
        signer.sign_request("store", note("C", "same")),
    ];
    let stored = json!(writes.clone().map(|write| ana.post("/memories", write).expect(201)));
    assert_eq!(column(&stored, "attest_level"), ["claimed", "claimed", "agent_attested"]);
    ana.post("/memories", writes[0].clone()).refused(409, "REPLAYED");
    let id = text(&stored[2]["id"]);
    let moved = ana
        .put(
            &format!("/memories/{id}"),
            signer.sign_request("update", json!({ "id": id, "namespace": "changed" })),
        )
        .ok();
    assert_has(&moved, json!({ "tags": ["hooked"], "signed_by": null }));
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn hooks_modify_and_deny_in_order_of_priority(site: Site) {
    let log = site.write("heard.log", "");
    let modify = |event: &str, settings: &str, delta: Value| {
        answering(event, settings, json!({ "action": "modify", "delta": delta }))
    };
    install(
        &site,
        &[
            hook("pre_store", "priority = 1", &format!("cat >> {log}; env >> {log}.env")),
            modify("pre_store", "priority = 9", json!({ "content": "Rewritten", "tier": "short" })),
            answering(
                "pre_store",
                "priority = 5\nnamespace = 'legal/**'",
                json!({ "action": "deny", "reason": "on hold", "code": 451 }),
            ),
            answering("pre_store", "enabled = false", json!({ "action": "deny" })),
            answering("post_store", "", json!({ "action": "deny" })),
            modify("pre_recall", "", json!({ "query": "rewritten" })),
            modify("pre_link", "", json!({ "relation": "advances" })),
            answering("pre_search", "", json!({ "action": "ask_user", "prompt": "Sure?" })),
            answering("pre_delete", "", json!({ "action": "deny", "reason": "never" })),
        ],
    );
    let daemon = site.set("HMAC_SECRET", "marzipan").serve_unsigned();
    let [one, two] = ["One", "Two"].map(|title| daemon.store(title, "Original"));
    assert_has(&daemon.memory(&one), json!({ "content": "Rewritten", "tier": "short" }));
    assert!(
        text(&daemon.post("/memories", note("Case", "legal/2031")).refused(451, "HOOK_DENIED")["error"])
            .contains("on hold")
    );
    assert_eq!(
        Vec::from_iter(heard(&log).iter().map(|input| text(&input["payload"]["content"]))),
        ["Rewritten"; 2]
    );
    assert!(!std::fs::read_to_string(format!("{log}.env")).unwrap().contains("marzipan"));
    assert_eq!(daemon.recall("anything").len(), 2);
    assert_eq!(
        daemon.post("/links", json!({ "source_id": one, "target_id": two })).expect(201)["relation"],
        "advances"
    );
    daemon.get("/search?q=one").refused(403, "HOOK_DENIED");
    site.run(&["delete", &one]).fails(4, "never");
    assert_eq!(daemon.get("/hooks").ok()["hooks"].as_array().unwrap().len(), 9);

    for (broken, saying) in [
        ("fail_mod = 'closed'", "unknown field `fail_mod`"),
        ("timeout_ms = 30001", "timeout_ms"),
        ("namespace = '['", "unclosed"),
    ] {
        install(&site, &[hook("pre_store", broken, "true")]);
        site.run(&["list"]).fails(1, saying);
    }
    site.write(
        "config/ai-memory/hooks.toml",
        format!("\u{feff}{}", answering("pre_store", "", json!({ "action": "deny" })).replace('\n', "\r\n")),
    );
    site.run(&["store", "-T", "t", "-c", "c"]).fails(4, "hook refused");
}

fn a_hook_that_fails_is_open_or_closed(site: Site) {
    let faults = [
        ("late", "timeout_ms = 100", "exec sleep 30"),
        ("later", "timeout_ms = 30000", "exec sleep 30"),
        ("crash", "", "exit 3"),
        ("junk", "", "echo maybe"),
        ("flood", "", "exec yes"),
        ("overreach", "", r#"echo '{"action":"modify","delta":{"owner":"me"}}'"#),
    ];
    let of = |mode: &'static str| {
        faults.map(|(name, settings, script)| {
            hook(
                "pre_store",
                &format!("namespace = '{mode}/{name}'\nfail_mode = '{mode}'\n{settings}"),
                script,
            )
        })
    };
    install(&site, &[of("open"), of("closed")].concat());
    let daemon =
        site.set("HOOKS_ENFORCE_MODE", "advisory").set("HOOKS_REQUIRED_EVENTS", "pre_store").serve_unsigned();
    std::thread::scope(|scope| {
        for (name, ..) in faults {
            for (mode, status) in [("open", 201), ("closed", 503)] {
                let daemon = &daemon;
                scope.spawn(move || {
                    daemon.post("/memories", note("Note", &format!("{mode}/{name}"))).expect(status)
                });
            }
        }
    });
    daemon.store("Uncovered", "x");
    assert!(daemon.log().contains("requires a pre_store hook") && daemon.log().contains("ran out of time"));
    assert_eq!(
        (site.count("memories"), daemon.metric(r#"hook_runs_total{event="pre_store",outcome="failed"}"#)),
        (7, Some(12.0))
    );
}

fn a_daemon_hook_stays_and_is_restarted(site: Site) {
    let script = r#"while read -r line; do case "$line" in *Crash*) exit;; *Slow*) sleep 2;; esac
        n=$((n + 1)); echo "{\"action\":\"modify\",\"delta\":{\"content\":\"answer $n\"}}"; done"#;
    install(&site, &[hook("pre_store", "mode = 'daemon'\ntimeout_ms = 1500", script)]);
    let daemon = site.serve_unsigned();
    let contents = ["A", "B", "Slow", "C", "Crash", "D"]
        .map(|title| text(&daemon.memory(&daemon.store(title, "as sent"))["content"]));
    assert_eq!(contents, ["answer 1", "answer 2", "as sent", "answer 4", "as sent", "answer 1"]);
}

fn no_detour_leads_past_a_hook(site: Site) {
    let deny = |event: &str, settings: &str| answering(event, settings, json!({ "action": "deny" }));
    let moving = json!({ "action": "modify", "delta": { "namespace": "legal" } });
    install(
        &site,
        &[
            deny("pre_promote", ""),
            deny("pre_delete", ""),
            deny("pre_store", "priority = 9\nnamespace = 'legal'"),
            answering("pre_store", "namespace = 'in'", moving),
        ],
    );
    site.configure("[storage]\narchive_on_gc = false");
    let daemon = site.serve_unsigned();
    daemon.post("/memories", note("Moved", "in")).refused(403, "HOOK_DENIED");
    let id =
        daemon.store_with("Plan", "x", json!({ "namespace": "shop", "expires_at": "2099-01-01T00:00:00Z" }));
    let merge = |more| {
        daemon.post("/memories", with(with(note("Plan", "shop"), json!({ "on_conflict": "merge" })), more))
    };
    merge(json!({ "tier": "long" })).refused(403, "HOOK_DENIED");
    merge(json!({ "ttl_secs": 1 })).refused(403, "HOOK_DENIED");
    daemon
        .put(&format!("/memories/{id}"), json!({ "expires_at": "2098-01-01T00:00:00Z" }))
        .refused(403, "HOOK_DENIED");
    merge(json!({})).expect(201);
    assert!(text(&daemon.memory(&id)["expires_at"]).starts_with("2099"));
    let later = with(
        daemon.memory(&id),
        json!({ "expires_at": null, "updated_at": jiff::Timestamp::now().to_string() }),
    );
    let errors = daemon.post("/import", json!({ "memories": [later] })).ok()["errors"].take();
    assert!(text(&errors[0]).contains("which a hook must see"), "{errors}");
}

fn a_stray_line_is_nobodys_answer(site: Site) {
    let said = site.path("said");
    let script = format!(
        r#"while read -r line; do case $line in *TODO*) echo '{{"action":"deny"}}';; *) echo '{{}}'; sleep 0.2; echo; touch {};; esac; done"#,
        said.display()
    );
    install(&site, &[hook("pre_store", "mode = 'daemon'", &script)]);
    let daemon = site.serve_unsigned();
    daemon.store("Fine", "x");
    eventually("the hook has spoken unasked", || std::fs::exists(&said).unwrap());
    daemon.post("/memories", note("TODO", "shop")).refused(403, "HOOK_DENIED");
}
