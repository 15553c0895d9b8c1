//! `run` and `wrap`, with shell scripts for agents. tests/agents has the real ones.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

on_both_databases!(a_workstream_outlives_each_session, a_workstream_has_one_writer);

/// It prints its arguments and what its start is told, takes $PROMPT, and is killed before its end.
const AGENT: &str = r#"#!/bin/sh
agent=$(basename "$0"); id=$agent-$$
case "$1" in --resume|resume|--session) id=$2;; esac
echo "arguments: $*"; echo "variable: $BRIEF"
[ -n "$PROMPT" ] || exit 0
file=$HOME/$id.jsonl; touch "$file"
tell() { printf '{"hook_event_name":"%s","session_id":"%s","transcript_path":"%s"%s}' "$1" "$id" "$file" "$2" | "$OURS" hook "$agent"; }
tell SessionStart
tell UserPromptSubmit ",\"prompt\":\"$PROMPT\""
if [ "$agent" = claude ]; then
  for role in user assistant; do
    echo "{\"type\":\"$role\",\"message\":{\"content\":\"<ai-memory-history>ocelot</ai-memory-history>$role: $PROMPT\"}}" >> "$file"
  done
fi
tell Stop ",\"last_assistant_message\":\"Did: $PROMPT\""
echo > "$HOME/started"
for _ in $(seq 600); do [ -e "$HOME/hold" ] || break; sleep 0.1; done
exit "${CODE:-0}"
"#;

fn with_agents(site: Site) -> Site {
    for name in ["claude", "opencode", "codex", "gemini", "aider"] {
        std::fs::set_permissions(site.write(&format!("bin/{name}"), AGENT), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    site.env("PATH", &format!("{}:/usr/local/bin:/usr/bin:/bin", site.path("bin").display()))
        .env("OURS", env!("CARGO_BIN_EXE_ai-memory"))
}

fn a_workstream_outlives_each_session(site: Site) {
    let site = with_agents(laptop(site));
    let git = |words: &[&str]| Run::of(&mut site.program("git".as_ref(), words), b"").ok();
    git(&["init", "-b", "trunk"]);
    git(&[
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        "commit",
        "--allow-empty",
        "-m",
        "Start the shop",
    ]);
    site.write("project/tax.rs", "");
    let run = |prompt: &str, words: &[&str]| site.env("PROMPT", prompt).run(&[&["run"], words].concat());

    let first = site.env("CODE", "42").env("PROMPT", &format!("Round the tax with {KEY}")).run(&[
        "run",
        "claude-code",
        "--model",
        "big",
        "--json",
    ]);
    assert_eq!((first.code, first.stderr.as_str()), (42, ""));
    assert_says(&first.stdout, &["arguments: --model big --json\n"]);
    let second = run("Now refunds", &["--yolo", "opencode"]).ok();
    assert_says(
        &second,
        &[
            "arguments: --auto\n",
            "Handoff from claude-code",
            "claude-code, assistant: assistant: Round the tax with [REDACTED",
        ],
    );
    assert_says(&second, &["code 42. On trunk at ", "Start the shop. Uncommitted: ?? tax.rs"]);

    let third = run("Sum it up", &["claude"]).ok();
    assert_says(
        &third,
        &[
            "arguments: --resume claude-",
            "opencode, user: Now refunds",
            "opencode, assistant: Did: Now refunds",
        ],
    );
    assert!(!third.contains("claude-code, user"), "it has seen its own: {third}");
    assert_says(
        &run("Anew", &["--fresh", "claude"]).ok(),
        &["arguments: \n", "claude-code, user: user: Round the tax"],
    );
    assert_says(&run("Mine", &["claude", "--continue"]).ok(), &["arguments: --continue\n"]);

    let name = text(&site.json(&["workstreams"])["workstreams"][0]["name"]);
    let ledger = site.json(&["workstreams", "show", &name, "--limit", "100"]);
    assert_eq!(column(&ledger["entries"], "role"), ["user", "assistant", "checkpoint"].repeat(5));
    assert!(!ledger.to_string().contains("ocelot") && !ledger.to_string().contains("Zq8"), "{ledger}");
    assert_says(&site.run(&["query", "uncommitted trunk"]).ok(), &["checkpoint"]);

    assert!(!run("Elsewhere", &["--new", "search", "claude"]).ok().contains("The workstream"));
    assert_says(&run("On", &["opencode"]).ok(), &["arguments: \n", "user: Elsewhere"]);
    assert_says(&run("Back", &["--workstream", &name, "opencode"]).ok(), &["arguments: --session opencode-"]);
    run("In Codex", &["codex"]).ok();
    let resumed = run("", &["codex", "-m", "big", "exec", "-s", "read-only", "Go on"]).ok();
    assert_says(&resumed, &["arguments: -m big exec -s read-only resume codex-", " Go on\n"]);
    run("", &["--new", "search", "claude"]).fails(5, "already");
    run("", &["--workstream", "serach", "claude"]).fails(3, "`serach`");
    run("", &["codex"]).fails(0, "ai-memory install codex");
    run("", &["kiro"]).fails(3, "`kiro-cli`");
    run("", &["zed"]).fails(2, "no hooks");
}

fn a_workstream_has_one_writer(site: Site) {
    let daemon = site.set("MAX_LEASE_SECS", "6").serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| {
        with_agents(member(&daemon.url, &acme.issue(name, "writer")))
            .env("PROMPT", &format!("By {name}"))
            .set("CAPTURE_SHARE", "1")
    });
    let hold = ana.write("hold", "");
    let running =
        ana.command(&["run", "--new", "refunds", "opencode"]).stdout(std::process::Stdio::null()).spawn();
    let mut running = Process(running.unwrap());
    eventually("the agent works", || ana.path("started").exists());
    let lease = format!("/leases/{}", text(&bo.json(&["workstreams"])["workstreams"][0]["action_id"]));
    let (api, began) = (acme.writer("bo"), jiff::Timestamp::now().as_second());
    eventually("the lease is renewed", || {
        api.get(&lease).ok()["lease"]["heartbeat_at"].as_i64() > Some(began)
    });
    for rival in [&ana, &bo] {
        rival.run(&["run", "--workstream", "refunds", "claude"]).fails(5, "is in use");
    }

    // Ctrl-C is the agent's to answer, and a termination is passed on.
    for signal in ["INT", "TERM"] {
        Run::of(&mut ana.program("sh".as_ref(), &["-c", &format!("kill -{signal} {}", running.0.id())]), b"")
            .ok();
    }
    assert_eq!(running.0.wait().unwrap().code(), Some(143));
    std::fs::remove_file(hold).unwrap();
    assert_says(
        &bo.run(&["run", "--workstream", "refunds", "opencode"]).ok(),
        &["arguments: \n", "opencode, user: By ana", "code 143"],
    );

    let (ana, refunds) = (acme.writer("ana"), text(&bo.json(&["workstreams"])["workstreams"][0]["id"]));
    for (session, project, more) in
        [("private", "shop", json!({ "private": true })), ("nested", "diary", json!({}))]
    {
        crate::support::sessions::work(&ana, project, session, "An ocelot", more);
        let append = json!({ "agent": "codex", "session_id": session, "observed": true, "entries": [{ "key": "1", "role": "user", "text": "An ocelot" }] });
        assert_eq!(ana.post(&format!("/workstreams/{refunds}/ledger"), append).ok()["stored"], 0);
    }
    acme.assert_trail_verifies();
}

#[test]
fn wrap_passes_the_briefing_as_each_program_takes_it() {
    let site = with_agents(Site::on_sqlite());
    let wrap = |words: &[&str]| site.run(&[&["wrap"], words].concat()).ok();
    assert_says(&wrap(&["aider", "--", "--yes"]), &["arguments: --yes\n"]);
    site.run(&["store", "-T", "Money", "-c", "Cents; $(touch pwned)"]).ok();
    site.run(&["handoffs", "begin", "Half done"]).ok();
    assert_says(&site.run(&["boot"]).ok(), &["Half done", "Cents"]);
    assert_eq!(site.json(&["boot"])["memories"][0]["title"], json!("Money"));
    site.run(&["wrap", "missing"]).fails(3, "`missing`");
    assert_says(
        &wrap(&["claude-code", "--", "-p", "Hi"]),
        &["arguments: --append-system-prompt <ai-memory-history>", "Half done", "$(touch pwned)", "-p Hi\n"],
    );
    assert!(!wrap(&["claude"]).contains("Half done") && !site.path("project/pwned").exists());
    assert_says(&wrap(&["codex"]), &["arguments: -c developer_instructions=\"<ai-memory-history>"]);
    assert_says(
        &wrap(&["claude", "--append-system-prompt=Mine"]),
        &["arguments: --append-system-prompt=<ai", "history>\n\nMine\n"],
    );
    assert_says(&wrap(&["gemini", "-p", "Hi"]), &["arguments: -p <ai", "history>\n\nHi\n"]);
    assert_says(&wrap(&["opencode", "run", "Hi"]), &["arguments: run <ai", "history>\n\n Hi\n"]);
    assert_says(&wrap(&["aider", "--system-flag", "--read"]), &["arguments: --read <ai"]);
    assert_says(&wrap(&["aider", "--system-env", "BRIEF"]), &["arguments: \nvariable: <ai"]);
    assert_says(&wrap(&["aider", "--no-boot"]), &["arguments: \n"]);
    site.run(&["--db", "/dev/null/x", "wrap", "aider"]).fails(0, "without a briefing");
}
