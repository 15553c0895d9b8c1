//! A person's or a workload's machine, and a team's daemon.

use serde_json::json;

use crate::support::certificates::Authority;
use crate::support::issuer::{Issuer, Key};
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(with_no_flags_a_member_recalls_and_corrects_anothers_decision);

fn with_no_flags_a_member_recalls_and_corrects_anothers_decision(site: Site) {
    let authority = Authority::new("acme");
    let leaf = authority.issue();
    site.run(&["tenants", "create", "acme"]).ok();
    site.run(&["projects", "create", "shop", "--members", "ana,bo", "--tenant", "acme"]).ok();
    let keys =
        ["ana", "bo"].map(|name| site.run(&["keys", "create", "--tenant", "acme", "--principal", name]).ok());
    let strict = site.set("REQUIRE_AGENT_ATTESTATION", "1");
    let daemon = strict.serve_with(&[
        "--tls-cert",
        &site.write("cert", leaf.cert),
        "--tls-key",
        &site.write("key", leaf.key),
    ]);
    let [ana, bo] = keys.map(|key| {
        let laptop = Site::on_sqlite();
        laptop.run_with_input(&["login", "--url", &daemon.url], &key).fails(6, "--ca-cert");
        let authority = laptop.write("ca.pem", authority.pem());
        laptop.run_with_input(&["login", "--url", &daemon.url, "--ca-cert", &authority], key + "\r\n").ok();
        laptop
    });
    assert!(ana.run(&["projects", "use", "shpo"]).stderr.contains("none of your projects"));
    assert_eq!(ana.run(&["projects", "use", "shop"]).stderr, "");
    // As a clone would have it, and above the folder that he works in.
    bo.write(".ai-memory.toml", std::fs::read(ana.path("project/.ai-memory.toml")).unwrap());

    let stored = ana.json(&["store", "-T", "Queue", "-c", "We use Redis for the job queue"]);
    assert_has(&stored, json!({ "namespace": "shop", "tier": "long", "attest_level": "agent_attested" }));
    ana.run(&["store", "-T", "Doubt", "-c", "I distrust the job queue", "--scope", "private"]).ok();

    let mut agent = StdioMcp::start(&bo, &[]);
    agent.initialize("codex");
    assert_eq!(titles(&agent.call("recall", json!({ "context": "job queue" }))), ["Queue"]);
    agent.call("update", json!({ "id": stored["id"], "content": "We use NATS for the job queue" }));
    let own = agent.call("store", json!({ "title": "Retries", "content": "Three at most" }));
    assert!(own["namespace"] == "shop" && text(&own["agent_id"]).starts_with("ai:codex"), "{own}");

    let corrected = ana.json(&["get", &text(&stored["id"])]);
    assert_has(
        &corrected,
        json!({ "content": "We use NATS for the job queue", "owner": "ana", "signed_by": "bo" }),
    );
    assert!(ana.run(&["history", &text(&stored["id"])]).ok().contains("update by bo through ai:codex"));
    assert_eq!(titles(&ana.json(&["recall", "retries"])), ["Retries"]);
    assert!(!ana.path("data").exists(), "nothing went to a local store");
    assert_eq!(site.json(&["verify-audit-trail", "--tenant", "acme"])["ok"], true);
}

#[test]
fn a_login_is_private_goes_to_its_own_daemon_alone_and_ends_with_its_key() {
    let (site, laptop) = (Site::on_sqlite(), Site::on_sqlite());
    let (daemon, keyless) = (site.set("API_KEY", "fleet").serve(), Site::on_sqlite().serve());
    let key = site.json(&["keys", "create", "--principal", "ana"]);
    let login = ["login", "--url", &daemon.url];
    laptop.run(&["login"]).fails(2, "--url");
    laptop.run(&login).fails(2, "--key-file");
    laptop.run_with_input(&login, "wrong").fails(4, "wrong");
    laptop.run_with_input(&login, "fleet").fails(4, "one principal");
    assert!(laptop.files().is_empty());

    let with_variable = laptop.set("API_KEY", &text(&key["key"]));
    with_variable.run(&login).ok();
    with_variable
        .run(&["delete", &text(&with_variable.json(&["store", "-T", "Signed", "-c", "x"])["id"])])
        .ok();
    laptop.run(&["login", "--key-file", &laptop.write("key.txt", text(&key["key"]))]).ok();
    assert_eq!((site.count("signing_keys"), site.count("signing_keys WHERE revoked_at IS NULL")), (2, 1));
    let profile = laptop.path("config/ai-memory/login.toml");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&profile.metadata().unwrap()) & 0o777, 0o600);
    laptop.run(&["identity", "enroll-lineage"]).ok();
    laptop.run(&["identity", "succeed"]).ok();
    laptop
        .write("project/.ai-memory.toml", format!("\u{feff}project = 'shop'\r\nurl = '{}'\r\n", keyless.url));
    assert_eq!(laptop.json(&["store", "-T", "Signed", "-c", "x"])["namespace"], "shop");
    assert_eq!(site.count("memories"), 1, "a repository cannot choose the daemon");
    assert_eq!(laptop.json(&["whoami", "--url", &keyless.url])["credential"], "keyless");
    assert_eq!(laptop.json(&["whoami", "--db", "own.db"])["credential"], "local");

    let saved = std::fs::read(&profile).unwrap();
    std::fs::write(&profile, "damaged").unwrap();
    laptop.run(&["store", "-T", "Astray", "-c", "x"]).fails(1, "log in again");
    std::fs::write(&profile, saved).unwrap();
    laptop.run(&["logout"]).ok();
    assert_eq!(site.count("signing_keys WHERE revoked_at IS NULL"), 0);
    assert_eq!(laptop.json(&["whoami"])["credential"], "local");
}

#[test]
fn a_workloads_token_file_is_read_anew_for_each_call() {
    let (site, pod, issuer) = (Site::on_sqlite(), Site::on_sqlite(), Issuer::start(Key::ec()));
    site.configure(issuer.settings(""));
    let daemon = site.serve();
    pod.write("project/token", issuer.token(json!({})) + "\n");
    pod.run(&["login", "--url", &daemon.url, "--token-file", "token"]).ok();
    let mut agent = StdioMcp::start(&pod, &[]);
    pod.write("project/token", issuer.token(json!({ "exp": 1 })));
    assert!(agent.try_call("list", json!({})).unwrap_err().contains("expired"));
    pod.write("project/token", issuer.token(json!({})));
    assert_eq!(
        agent.call("store", json!({ "title": "Built", "content": "x" }))["attest_level"],
        "agent_attested"
    );
}

#[test]
fn the_device_flow_logs_in_and_processes_share_its_refresh_token() {
    let (site, laptop, issuer) = (Site::on_sqlite(), Site::on_sqlite(), Issuer::start(Key::ec()));
    site.configure(issuer.settings("client_id = 'cli'"));
    let daemon = site.serve();
    let login = laptop.run(&["login", "--url", &daemon.url]);
    assert!(
        login.stderr.contains("https://login.example/device") && login.stderr.contains("WDJB-MJHT"),
        "{}",
        login.stderr
    );
    assert!(login.ok().contains("as ana"));
    std::thread::scope(|scope| {
        for title in ["One", "Two", "Three"] {
            let laptop = &laptop;
            scope.spawn(move || {
                assert_eq!(laptop.json(&["store", "-T", title, "-c", "x"])["attest_level"], "agent_attested")
            });
        }
    });
    issuer.state.lock().tokens_given = 0;
    laptop.run(&["list"]).fails(4, "login` again");
}
