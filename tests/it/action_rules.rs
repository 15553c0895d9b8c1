//! Signed rules about what agents do, and the hook that enforces them.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    only_the_operators_key_changes_rules,
    the_pretool_hook_denies_a_tool_call,
    a_rule_that_is_accepted_can_match
);

fn add(site: &Site, id: &str, kind: &str, severity: &str, matcher: Value) -> Run {
    site.run(&[
        "rules",
        "add",
        "--id",
        id,
        "--sign",
        "--kind",
        kind,
        "--severity",
        severity,
        "--reason",
        "not here",
        "--matcher",
        &matcher.to_string(),
    ])
}

fn only_the_operators_key_changes_rules(site: Site) {
    let force = json!({ "command_substring": "--force" });
    add(&site, "A", "bash", "warn", force.clone()).fails(4, "rules keygen");
    site.run(&["rules", "keygen"]).ok();
    add(&site, "A", "bash", "warn", json!({ "glob": "*" })).fails(2, "unknown field `glob`");
    add(&site, "A", "bash", "warn", force.clone()).ok();
    add(&site, "B", "bash", "escalate", json!({ "command_regex": "push" })).ok();
    add(&site, "C", "network_request", "refuse", json!({ "host": "*.Example.com" })).ok();
    add(
        &site,
        "D",
        "process_spawn",
        "refuse",
        json!({ "binary": "cargo", "args_contain": "build", "disk_free_min_gib": 20 }),
    )
    .ok();
    add(&site, "E", "bash", "log", json!({ "command_substring": "ls" })).ok();
    let daemon = site.serve();
    let decision =
        |action: Value| daemon.agent("bot").call("check_agent_action", action)["decision"]["decision"].take();
    let build = json!({ "kind": "process_spawn", "binary": "/usr/bin/cargo", "args": ["build"] });
    for (action, due) in [
        (json!({ "kind": "bash", "command": "git push --force" }), "escalate"),
        (json!({ "kind": "bash", "command": "rm --force x" }), "warn"),
        (json!({ "kind": "bash", "command": "ls" }), "allow"),
        (json!({ "kind": "network_request", "host": "a.b.EXAMPLE.com." }), "refuse"),
        (json!({ "kind": "filesystem_write", "path": "/tmp/x" }), "allow"),
        (with(build.clone(), json!({ "disk_free_gib": 19 })), "refuse"),
        (with(build, json!({ "disk_free_gib": 21 })), "allow"),
    ] {
        assert_eq!(decision(action.clone()), due, "{action}");
    }
    site.run(&["governance", "check-action", "--kind", "bash", "--command", "git push"]).fails(4, "rule B");

    let old = site.json(&["rules", "list"])["rules"][1].take();
    site.run(&["rules", "remove", "--id", "B"]).ok();
    daemon.put("/rules", json!({ "rule": old, "signature": old["signature_b64"] })).refused(409, "CONFLICT");
    daemon
        .put(
            "/rules",
            json!({ "rule": with(old.clone(), json!({ "version": 9 })), "signature": old["signature_b64"] }),
        )
        .refused(403, "ATTESTATION_FAILED");
    let stranger = Site::on_sqlite().set("URL", &daemon.url);
    stranger.run(&["rules", "keygen"]).ok();
    stranger.run(&["rules", "disable", "--id", "A"]).fails(4, "not signed by the operator's key");

    site.sql("UPDATE action_rules SET terms = replace(terms, '\"warn\"', '\"refuse\"')");
    assert_eq!(
        site.json(&["rules", "check", "--kind", "bash", "--payload", r#"{"command":"x --force"}"#])["decision"]
            ["decision"],
        "allow"
    );
    assert_eq!(site.json(&["rules", "list"])["rules"][0]["attest_level"], "invalid");
    site.run(&["verify-audit-trail"]).fails(1, "problems found: 1");
}

fn the_pretool_hook_denies_a_tool_call(site: Site) {
    site.run(&["rules", "keygen"]).ok();
    site.run(&["governance", "install-defaults", "--yes"]).ok();
    add(&site, "A", "bash", "refuse", json!({ "command_substring": "rm -rf" })).ok();
    add(&site, "B", "bash", "warn", json!({ "command_substring": "sudo" })).ok();
    site.run(&["rules", "disable", "--id", "R001"]).ok();
    let decide = |site: &Site, input: String| {
        let said = site.run_with_input(&["governance", "check-action", "--from-pretool-stdin"], input).ok();
        let output = said.parse::<Value>().map(|mut said| said["hookSpecificOutput"].take());
        output.map_or(said, |output| {
            (output["hookEventName"] == "PreToolUse").then(|| text(&output["permissionDecision"])).unwrap()
        })
    };
    let call = |tool: &str, input: Value| {
        json!({ "tool_name": tool, "tool_input": input, "cwd": "/var/log" }).to_string()
    };
    #[cfg(unix)]
    std::os::unix::fs::symlink("/var/tmp/nowhere", site.path("innocent")).unwrap();
    for (input, due) in [
        (call("Bash", json!({ "command": "cd / && rm -rf *" })), "deny"),
        (
            format!(
                "\u{feff}{}\r\n",
                call("Bash", json!({ "command": "rm -rf HALF" })).replace("HALF", r"\ud83d \\ud83d")
            ),
            "deny",
        ),
        (call("PowerShell", json!({ "command": "rm -rf C:" })), "deny"),
        (call("Monitor", json!({ "command": "rm -rf /", "description": "Watch" })), "deny"),
        (call("Bash", json!({ "command": "sudo ls" })), "ask"),
        (call("Bash", json!({ "command": "ls" })), ""),
        (call("Write", json!({ "file_path": "/var/tmp/a/b.txt" })), "deny"),
        (call("Edit", json!({ "file_path": "../tmp/./b.txt" })), "deny"),
        (call("NotebookEdit", json!({ "notebook_path": "/private/tmp/n.ipynb" })), "deny"),
        (
            call("MultiEdit", json!({ "file_path": site.path("innocent/file") })),
            if cfg!(unix) { "deny" } else { "" },
        ),
        (call("Write", json!({ "file_path": "/var/tmpfile" })), ""),
        (call("Read", json!({ "file_path": "/var/tmp/x" })), ""),
        ("not JSON".to_owned(), ""),
    ] {
        assert_eq!(decide(&site, input.clone()), due, "{input}");
    }
    site.configure("broken =");
    assert_eq!(decide(&site, call("Bash", json!({ "command": "ls" }))), "deny");
}

fn a_rule_that_is_accepted_can_match(site: Site) {
    let typo = site.path("typo.db");
    let hook = ["--db", typo.to_str().unwrap(), "governance", "check-action", "--from-pretool-stdin"];
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } });
    assert!(site.run_with_input(&hook, call.to_string()).ok().contains("there is no store"));
    site.run(&["rules", "keygen"]).ok();
    for glob in ["*.env", "~/.ssh/**"] {
        add(&site, "A", "filesystem_write", "refuse", json!({ "glob": glob })).fails(2, "start it with");
    }
    let id = text(&site.json(&["store", "-T", "Plan", "-c", "x", "-n", "a/b"])["id"]);
    add(
        &site,
        "B",
        "custom",
        "refuse",
        json!({ "kind": "memory_write", "tier": "long", "namespace_glob": "*" }),
    )
    .ok();
    site.run(&["promote", &id]).fails(4, "the rule B");
}
