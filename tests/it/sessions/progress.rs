//! What an automatic handoff says of where the work stands, and which sessions get it.

use serde_json::json;

use super::payloads::Session;
use super::*;
use crate::notes::git;

on_both_databases!(a_handoff_has_the_task_the_open_steps_and_what_is_still_broken);

fn repository(site: Site) -> Site {
    let site = laptop(site);
    git(&site, &["init", "--quiet", "--initial-branch", "refunds"]);
    git(&site, &["commit", "--quiet", "--allow-empty", "-m", "Begin"]);
    site
}

fn a_handoff_has_the_task_the_open_steps_and_what_is_still_broken(site: Site) {
    let site = repository(site);
    let session = Session::new(&site, "claude-code");
    for prompt in ["hi", "Add refunds to the billing service", "yes", "ok", "go on", "1", "commit and push"] {
        session.prompt(prompt);
    }
    for (id, subject) in [("1", "Add the refunds table"), ("2", "Round the tax"), ("3", "Mail the receipt")] {
        session.tool("TaskCreate", json!({ "subject": subject }), json!({ "task": { "id": id } }));
    }
    for (id, status) in [("1", "completed"), ("2", "in_progress"), ("3", "deleted")] {
        session.tool("TaskUpdate", json!({ "taskId": id, "status": status }), json!({ "success": true }));
    }
    let answers = json!({ "answers": { "Which currency?": "Euros" } });
    session.tool("AskUserQuestion", answers.clone(), answers);
    session.fail("cargo test refunds");
    session.fail("make lint");
    session.tool("Bash", json!({ "command": "cargo test 2>&1 | tail" }), json!({ "stdout": "ok" }));
    site.write("project/refunds.rs", "");
    session.stop("The table is done. The tax is next.");
    session.end();

    let told = Session::new(&site, "codex").start();
    assert_says(
        &told,
        &[
            "Next:\n- Round the tax\nThe task: Add refunds to the billing service\nThen asked:\n- Which currency? → Euros\n",
            "Last reply: The table is done. The tax is next.",
            "make lint →",
            "On refunds at ",
            "Uncommitted: ?? refunds.rs",
        ],
    );
    assert!(!told.contains("cargo test"), "{told}");
}

#[test]
fn a_session_that_was_killed_still_says_where_its_reply_left_off() {
    let site = repository(Site::on_sqlite());
    let killed = Session::new(&site, "claude-code");
    killed.write_transcript(&[
        ("user", json!("Add refunds")),
        ("assistant", json!("Now I will round the tax.")),
    ]);
    killed.prompt("Add refunds");
    assert_says(
        &Session::new(&site, "codex").start(),
        &["has not ended", "Last reply: Now I will round the tax."],
    );
}

#[test]
fn each_worktree_keeps_its_own_handoff() {
    let site = repository(Site::on_sqlite());
    let places = ["project", "project/.worktrees/tax", "search"];
    for place in &places[1..] {
        git(&site, &["worktree", "add", "--quiet", site.path(place).to_str().unwrap()]);
    }
    let at = |place: &str, more: Value| with(json!({ "cwd": site.path(place) }), more);
    for (number, place) in places.iter().enumerate() {
        let session = Session::new(&site, "codex");
        session.send("SessionStart", at(place, json!({})));
        session.send("UserPromptSubmit", at(place, json!({ "prompt": format!("Mend module {number}") })));
        session.send("SessionEnd", at(place, json!({})));
    }
    for (number, place) in places.iter().enumerate().rev() {
        let told = Session::new(&site, "codex").send("SessionStart", at(place, json!({})));
        assert_says(&told, &[&format!("The task: Mend module {number}")]);
        assert_eq!(told.matches("The task:").count(), 1, "{told}");
    }
}

#[test]
fn a_scripted_run_neither_takes_a_handoff_nor_leaves_one() {
    let site = laptop(Site::on_sqlite());
    let attended = Session::new(&site, "claude-code");
    attended.prompt("Add refunds to the billing service");
    attended.end();

    let scripted = site.env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    let [claude, codex] = [Session::new(&scripted, "claude-code"), Session::new(&site, "codex")];
    let meta = json!({ "type": "session_meta", "payload": { "id": codex.id, "source": "exec" } });
    site.write(&format!("{}.jsonl", codex.id), format!("{meta}\n"));
    for script in [&claude, &codex] {
        assert!(!script.start().contains("Handoff"));
        script.prompt("Write a commit message");
        script.end();
    }
    let told = Session::new(&site, "gemini-cli").start();
    assert_says(&told, &["Handoff from claude-code", "The task: Add refunds"]);
    assert!(!told.contains("commit message"), "{told}");
    assert!(site.json(&["sessions", "show", &claude.id])["path"].is_string(), "it still has its page");
}
