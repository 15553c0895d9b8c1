//! Replacing a signing key on the word of the one before.

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::*;

on_both_databases!(a_key_is_succeeded_and_a_lost_one_recovered, only_the_right_key_extends_a_lineage);

fn a_key_is_succeeded_and_a_lost_one_recovered(site: Site) {
    let ana = site.set("AGENT_ID", "ana");
    let signs = |title| {
        assert_eq!(ana.json(&["store", "-T", title, "-c", "x", "--sign"])["attest_level"], "agent_attested")
    };
    ana.run(&["identity", "generate", "--bind"]).ok();
    signs("First");
    ana.run(&["identity", "succeed"]).fails(5, "enroll-lineage");
    ana.run(&["identity", "enroll-lineage"]).ok();
    ana.run(&["identity", "register-recovery-key", "--output", "safe.key"]).ok();
    ana.run(&["identity", "succeed"]).ok();
    signs("Second");

    std::fs::remove_file(site.path("config/ai-memory/keys/ana.priv")).unwrap();
    let lineage = ana.json(&["identity", "succeed", "--recovery-key", "safe.key"]);
    assert_eq!(column(&lineage["records"], "step"), ["genesis", "recovery_key", "succession", "recovery"]);
    signs("Third");
    assert_eq!(site.count("signing_keys WHERE revoked_at IS NULL"), 1);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
    site.sql("DELETE FROM key_lineage WHERE position = 4");
    assert!(site.run(&["verify-audit-trail"]).stdout.contains("key_lineage ana#4"));
}

fn only_the_right_key_extends_a_lineage(site: Site) {
    let daemon = site.serve_unsigned();
    let (api, first) = (daemon.agent("ana"), Agent::enrolled(&daemon, "ana"));
    let [second, recovery, thief] = [(); 3].map(|()| Agent::new("ana"));
    let add = |signer: &Agent, step, next: &Agent| {
        api.post(
            "/agents/ana/lineage",
            signer.vouch(&api.get("/agents/ana/lineage").ok()["head"], step, next),
        )
        .status
    };
    assert_eq!(add(&thief, "genesis", &thief), 403, "a key that is not bound");
    assert_eq!([add(&first, "genesis", &first), add(&first, "recovery_key", &recovery)], [201, 201]);
    assert_eq!(add(&thief, "succession", &thief), 403);
    assert_eq!(add(&first, "recovery_key", &thief), 403, "a stolen key must not take the way back too");
    assert_eq!(add(&first, "succession", &second), 201);
    assert_eq!(add(&first, "succession", &thief), 403, "a key that was succeeded");
    daemon.delete("/agents/ana/pubkey").ok();
    assert_eq!(add(&second, "succession", &thief), 403, "a key that was revoked");
    assert_eq!(add(&recovery, "recovery", &first), 409, "a revocation is final");
    api.post("/memories", thief.sign_request("store", json!({ "title": "Forged", "content": "x" })))
        .refused(403, "ATTESTATION_FAILED");
}
