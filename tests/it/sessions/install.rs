//! Other programs' settings. tests/agents has the real programs read them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::*;

/// Each with the file of its server, and of its hooks.
const AGENTS: [(&str, &str, &str); 19] = [
    ("claude-code", ".claude.json", ".claude/settings.json"),
    ("codex", ".codex/config.toml", ".codex/hooks.json"),
    ("cursor", ".cursor/mcp.json", ".cursor/hooks.json"),
    ("gemini-cli", ".gemini/settings.json", ".gemini/settings.json"),
    ("opencode", "config/opencode/opencode.json", "config/opencode/plugins/ai-memory.js"),
    ("kimi-code", ".kimi-code/mcp.json", ".kimi-code/config.toml"),
    ("kiro", ".kiro/settings/mcp.json", ".kiro/hooks/ai-memory.json"),
    ("devin", "config/devin/mcp_config.json", "config/devin/config.json"),
    ("command-code", ".commandcode/mcp.json", ".commandcode/settings.json"),
    ("pi", ".pi/agent/mcp.json", ".pi/agent/extensions/ai-memory.js"),
    ("vscode", "config/Code/User/mcp.json", ""),
    ("copilot-cli", ".copilot/mcp-config.json", ""),
    ("claude-desktop", "config/Claude/claude_desktop_config.json", ""),
    ("zed", "config/zed/settings.json", ""),
    ("windsurf", ".codeium/windsurf/mcp_config.json", ""),
    ("cline", ".cline/data/settings/cline_mcp_settings.json", ""),
    ("continue", ".continue/mcpServers/ai-memory.json", ""),
    ("openclaw", ".openclaw/openclaw.json", ""),
    ("grok-cli", ".grok/config.toml", ""),
];
const OURS: &str = env!("CARGO_BIN_EXE_ai-memory");

fn snapshot(site: &Site) -> BTreeMap<PathBuf, String> {
    let files = site
        .files()
        .into_iter()
        .filter(|file| file.extension().is_none_or(|ending| ending != "before-ai-memory"));
    files.map(|file| (file.clone(), std::fs::read_to_string(file).unwrap())).collect()
}

fn contents(site: &Site, file: &str) -> String {
    std::fs::read_to_string(site.path(file)).unwrap()
}

fn parsed(site: &Site, file: &str) -> Value {
    serde_json::from_str(&contents(site, file)).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn each_previews_installs_once_and_leaves_no_trace() {
    let (json, toml) = (
        "\u{feff}// Mine\r\n{\r\n\t\"theme\": 'dark', /* why */\r\n\t\"version\": 1.00,\r\n}\r\n",
        "# Mine\r\nmodel = 'big' # why\r\n",
    );
    for ((agent, server, hooks), has_settings) in
        AGENTS.into_iter().flat_map(|agent| [(agent, false), (agent, true)])
    {
        let site = Site::on_sqlite();
        let shared = Vec::from_iter(
            [server, hooks]
                .into_iter()
                .filter(|file| has_settings && !file.is_empty() && !file.contains("ai-memory")),
        );
        shared
            .iter()
            .for_each(|file| drop(site.write(file, if file.ends_with("toml") { toml } else { json })));
        let before = snapshot(&site);
        assert_says(&site.run(&["install", agent]).ok(), &[server, hooks, "Nothing was written"]);
        assert_eq!(snapshot(&site), before);

        site.run(&["install", agent, "--apply"]).ok();
        assert_says(&contents(&site, server), &["ai-memory", OURS, "\"mcp\""]);
        assert!(
            hooks.is_empty() || ["hook", agent].iter().all(|word| contents(&site, hooks).contains(word)),
            "{agent}"
        );
        for file in &shared {
            let text = contents(&site, file);
            assert!(
                text.contains("Mine") && text.contains("why") && !text.replace("\r\n", "").contains('\n'),
                "{text:?}"
            );
            assert_eq!(contents(&site, &format!("{file}.before-ai-memory")), before[&site.path(file)]);
        }
        let installed = snapshot(&site);
        assert_eq!(site.run(&["install", agent, "--apply"]).ok(), "Nothing to change.\n");
        site.run(&["install", agent, "--uninstall"]).ok();
        assert_eq!(snapshot(&site), installed);
        site.run(&["install", agent, "--uninstall", "--apply"]).ok();
        assert_eq!(snapshot(&site), before, "{agent}");
    }
}

#[test]
fn others_entries_stay_and_ours_keep_their_place() {
    let site = Site::on_sqlite();
    let group = |commands: &[&str]| json!({ "hooks": Vec::from_iter(commands.iter().map(|it| json!({ "type": "command", "command": it }))) });
    let (old, others) =
        ("'/old place/ai-memory' --db x hook claude-code", "ai-memory hook claude-code && say done");
    let hooks = json!({ "Stop": [group(&[old]), group(&[others])], "SessionEnd": [group(&["say bye", old])], "Notification": [group(&[old])], "Own": [] });
    site.write(".claude/settings.json", format!("{:#}", json!({ "hooks": hooks })));
    let servers = json!({ "ai-memory": { "command": "old", "args": [], "env": { "A": "1" } }, "other": { "env": { "KEY": KEY } } });
    site.write(".claude.json", json!({ "mcpServers": servers }).to_string());
    assert!(!site.run(&["install", "claude-code"]).ok().contains(KEY), "a preview shows no key");

    site.run(&["install", "claude-code", "--apply", "--db", "my store.db"]).ok();
    site.run(&["install", "claude-code", "--apply", "--hook", "pretool"]).ok();
    let (store, hooks) =
        (site.path("project/my store.db"), parsed(&site, ".claude/settings.json")["hooks"].take());
    let entry =
        json!({ "command": OURS, "args": ["--db", store, "mcp", "--profile", "agent"], "env": { "A": "1" } });
    assert_eq!(
        parsed(&site, ".claude.json")["mcpServers"],
        with(servers.clone(), json!({ "ai-memory": entry }))
    );
    assert_eq!(
        [&hooks["Stop"][1], &hooks["SessionEnd"][0], &hooks["Notification"]],
        [&group(&[others]), &group(&["say bye"]), &Value::Null]
    );
    assert_says(&text(&hooks["PreToolUse"][0]["hooks"][0]["command"]), &["--from-pretool-stdin"]);

    let event =
        json!({ "hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Through the shell" });
    Run::of(
        &mut site.program("sh".as_ref(), &["-c", &text(&hooks["Stop"][0]["hooks"][0]["command"])]),
        event.to_string().as_bytes(),
    )
    .ok();
    eventually("it is in that store", || site.json(&["status", "--db", "my store.db"])["observations"] == 1);

    site.run(&["install", "claude-code", "--apply", "--uninstall"]).ok();
    assert_eq!(
        parsed(&site, ".claude/settings.json")["hooks"],
        json!({ "Stop": [group(&[others])], "SessionEnd": [group(&["say bye"])], "Own": [] })
    );
    assert_eq!(parsed(&site, ".claude.json")["mcpServers"], json!({ "other": servers["other"] }));
}

#[test]
fn each_gets_its_own_shape() {
    let site = Site::on_sqlite();
    site.write("project/.git/HEAD", "");
    site.write("project/opencode.jsonc", "{}");
    site.write(
        "project/.codex/config.toml",
        "mcp_servers = { other = { command = 'x' }, ai-memory = { command = 'old' } }\n",
    );
    for agent in ["cursor", "gemini", "opencode", "devin", "vscode", "codex"] {
        site.run(&["install", agent, "--project", "--apply"]).ok();
    }
    let at = |file: &str, pointer| {
        parsed(&site, &format!("project/{file}")).pointer(pointer).cloned().unwrap_or_default()
    };
    assert_eq!(at(".cursor/hooks.json", "/version"), 1);
    assert_eq!(
        at(".cursor/hooks.json", "/hooks/sessionStart"),
        json!([{ "command": "ai-memory hook cursor", "timeout": 5 }])
    );
    assert_eq!(at(".gemini/settings.json", "/hooks/BeforeAgent/0/hooks/0/timeout"), 5000);
    assert_eq!(at(".codex/hooks.json", "/hooks/SessionEnd/0/hooks/0/timeout"), 3);
    assert_eq!(at(".devin/hooks.v1.json", "/SessionStart/0/hooks/0/command"), "ai-memory hook devin");
    assert_eq!(
        at("opencode.jsonc", "/mcp/ai-memory"),
        json!({ "type": "local", "command": ["ai-memory", "mcp", "--profile", "agent"] })
    );
    assert_eq!(at(".vscode/mcp.json", "/servers/ai-memory/args"), json!(["mcp", "--profile", "agent"]));
    let mut codex: Value = toml::from_str(&contents(&site, "project/.codex/config.toml")).unwrap();
    assert_eq!(
        codex["mcp_servers"]["ai-memory"].as_object_mut().unwrap().remove("env_vars").unwrap()[1],
        "AI_MEMORY_DB"
    );
    assert_eq!(
        codex["mcp_servers"],
        json!({ "other": { "command": "x" }, "ai-memory": { "command": "ai-memory", "args": ["mcp", "--profile", "agent"] } })
    );
    site.run(&["install", "windsurf", "--project"]).fails(2, "no such settings");
    site.run(&["--config", "ours.toml", "install", "codex"]).fails(2, "names the agent's file");
    for words in [&["claude"][..], &["command-code"], &["command-code", "--uninstall"]] {
        site.run(&[&["install", "--project", "--apply"], words].concat()).ok();
    }
    assert_eq!(at(".mcp.json", "/mcpServers/ai-memory/command"), "ai-memory", "Claude Code still needs it");
    for (agent, file, remote) in [
        ("zed", "config/zed/settings.json", r#"{"context_servers":{"ai-memory":{"url":"u"}}}"#),
        ("grok", ".grok/config.toml", "[mcp_servers.ai-memory]\nurl = 'u'"),
    ] {
        site.write(file, remote);
        site.run(&["install", agent, "--apply"]).fails(2, "is a remote one");
        site.run(&["install", agent, "--apply", "--uninstall"]).ok();
        assert_eq!(contents(&site, file), remote);
    }
    site.run(&["install", "emacs"]).fails(2, "claude-code, codex");
    site.run(&["install", "zed", "--store-url", "postgres://ana:pw@db"]).fails(2, "config.toml");
}

#[test]
fn a_file_that_cannot_be_understood_stops_every_write() {
    for broken in
        ["{\"hooks\": ", "[]", "{\"hooks\": []}", "{\"hooks\": {\"Stop\": {}}}", "{\"a\": 1 \"b\": 2}"]
    {
        let site = Site::on_sqlite();
        site.write(".claude/settings.json", broken);
        let before = snapshot(&site);
        site.run(&["install", "claude-code", "--apply"]).fails(2, "settings.json was left as it is");
        assert_eq!(snapshot(&site), before);
    }
}

#[cfg(unix)]
#[test]
fn a_named_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let site = Site::on_sqlite();
    let real = site.write("dotfiles/zed.json", "{}");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, site.path("link.json")).unwrap();
    site.run(&["install", "zed", "--config", "~/link.json", "--apply"]).ok();
    assert_eq!(
        parsed(&site, "dotfiles/zed.json")["context_servers"]["ai-memory"]["args"],
        json!(["mcp", "--profile", "agent"])
    );
    assert!(
        site.path("link.json").is_symlink()
            && std::fs::metadata(real).unwrap().permissions().mode() & 0o777 == 0o640
    );
    site.env("CLAUDE_CONFIG_DIR", "~/work").run(&["install", "claude-code", "--apply"]).ok();
    assert!(site.path("work/.claude.json").exists() && site.path("work/settings.json").exists());
}
