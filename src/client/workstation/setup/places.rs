//! Where each program keeps its settings, and in what shape it takes ours.

use std::path::PathBuf;

use ai_memory_core::files::{chosen_by, expand_home, read_text};
use ai_memory_core::model::members;
use anyhow::Result;
use serde_json::{Value, json};

use super::{Piece, Purpose};
use crate::workstation::agent::Agent;

const TIMEOUT_SECS: u32 = 5;
/// Codex takes no more for a session's end.
const TIMEOUT_OF_AN_END_SECS: u32 = 3;
const STANDARD: &[&str] = &["mcpServers"];
const STORE_VARIABLES: &str = "CONFIG DB STORE_URL STORE_URL_FILE URL API_KEY API_KEY_FILE CA_CERT KEY_DIR TENANT AGENT_ID DEFAULT_NAMESPACE TIER";
const BRIDGE: &str = include_str!("bridge.js");

pub struct Places {
    pub agent: Agent,
    /// Our program, and the flags that choose its store.
    pub program: Vec<String>,
    /// The root of the checkout whose own settings are meant, instead of the user's.
    pub project: Option<PathBuf>,
}

fn settings_folder() -> PathBuf {
    dirs::config_dir().unwrap_or_else(|| expand_home("~/.config"))
}

/// These use it on macOS too.
fn xdg_folder() -> PathBuf {
    if cfg!(windows) { settings_folder() } else { chosen_by("XDG_CONFIG_HOME", "~/.config") }
}

impl Places {
    /// `None` if the agent has no such file of a project's.
    fn file(&self, of_user: PathBuf, of_project: &str) -> Option<PathBuf> {
        self.project
            .as_ref()
            .map_or(Some(of_user), |root| (!of_project.is_empty()).then(|| root.join(of_project)))
    }

    /// The user's folder of the agent's settings.
    fn folder(&self) -> PathBuf {
        match self.agent {
            Agent::ClaudeCode => chosen_by("CLAUDE_CONFIG_DIR", "~/.claude"),
            Agent::Codex => chosen_by("CODEX_HOME", "~/.codex"),
            Agent::Cursor => expand_home("~/.cursor"),
            Agent::GeminiCli => chosen_by("GEMINI_CLI_HOME", "~").join(".gemini"),
            Agent::Opencode => chosen_by("XDG_CONFIG_HOME", "~/.config").join("opencode"),
            Agent::KimiCode => chosen_by("KIMI_CODE_HOME", "~/.kimi-code"),
            Agent::Kiro => expand_home("~/.kiro"),
            Agent::Devin => xdg_folder().join("devin"),
            Agent::CommandCode => expand_home("~/.commandcode"),
            Agent::Pi => chosen_by("PI_CODING_AGENT_DIR", "~/.pi/agent"),
            Agent::Vscode => settings_folder().join("Code/User"),
            Agent::CopilotCli => chosen_by("COPILOT_HOME", "~/.copilot"),
            Agent::ClaudeDesktop => settings_folder().join("Claude"),
            Agent::Zed => xdg_folder().join("zed"),
            Agent::Windsurf => expand_home("~/.codeium/windsurf"),
            Agent::Cline => chosen_by("CLINE_DIR", "~/.cline"),
            Agent::Continue => expand_home("~/.continue"),
            Agent::Openclaw => expand_home("~/.openclaw"),
            Agent::GrokCli => expand_home("~/.grok"),
        }
    }

    fn words(&self, more: &[&str]) -> Vec<String> {
        self.program.iter().cloned().chain(more.iter().map(|word| (*word).to_owned())).collect()
    }

    fn command_line(&self, more: &[&str]) -> Result<String> {
        // Agents run hooks through a POSIX shell on Windows too.
        let plain = |word: String| if cfg!(windows) { word.replace('\\', "/") } else { word };
        Ok(shlex::try_join(
            Vec::from_iter(self.words(more).into_iter().map(plain)).iter().map(String::as_str),
        )?)
    }

    pub fn server_file(&self) -> Option<PathBuf> {
        let (in_folder, of_project) = match self.agent {
            Agent::ClaudeCode => {
                return self.file(chosen_by("CLAUDE_CONFIG_DIR", "~").join(".claude.json"), ".mcp.json");
            }
            Agent::Codex => ("config.toml", ".codex/config.toml"),
            Agent::Cursor => ("mcp.json", ".cursor/mcp.json"),
            Agent::GeminiCli => ("settings.json", ".gemini/settings.json"),
            Agent::Opencode => {
                let plain = self.file(self.folder().join("opencode.json"), "opencode.json")?;
                return Some(
                    Some(plain.with_extension("jsonc"))
                        .filter(|file| file.exists() && !plain.exists())
                        .unwrap_or(plain),
                );
            }
            Agent::KimiCode => ("mcp.json", ".kimi-code/mcp.json"),
            Agent::Kiro => ("settings/mcp.json", ".kiro/settings/mcp.json"),
            Agent::Devin => ("mcp_config.json", ".devin/mcp_config.json"),
            Agent::CommandCode => ("mcp.json", ".mcp.json"),
            Agent::Pi => ("mcp.json", ".pi/mcp.json"),
            Agent::Vscode => ("mcp.json", ".vscode/mcp.json"),
            Agent::CopilotCli => ("mcp-config.json", ".github/mcp.json"),
            Agent::ClaudeDesktop => ("claude_desktop_config.json", ""),
            Agent::Zed => ("settings.json", ".zed/settings.json"),
            Agent::Windsurf => ("mcp_config.json", ""),
            Agent::Cline => ("data/settings/cline_mcp_settings.json", ""),
            Agent::Continue => ("mcpServers/ai-memory.json", ".continue/mcpServers/ai-memory.json"),
            Agent::Openclaw => ("openclaw.json", ""),
            Agent::GrokCli => ("config.toml", ".grok/config.toml"),
        };
        self.file(self.folder().join(in_folder), of_project)
    }

    /// In a project, two agents read one file of servers.
    pub fn is_server_used_by_another(&self) -> bool {
        let other = match self.agent {
            Agent::ClaudeCode => Agent::CommandCode,
            Agent::CommandCode => Agent::ClaudeCode,
            _ => return false,
        };
        let hooks = Self { agent: other, program: Vec::new(), project: self.project.clone() }.hooks_file();
        self.project.is_some()
            && hooks
                .and_then(|file| read_text(&file).ok())
                .is_some_and(|text| text.contains(&format!("hook {other}")))
    }

    pub fn server(&self, profile: &str) -> Piece {
        let words = self.words(&["mcp", "--profile", profile]);
        let with = |more: Value| {
            members(json!({ "command": words[0], "args": words[1..] }))
                .into_iter()
                .chain(members(more))
                .collect::<Value>()
        };
        match self.agent {
            Agent::Codex => {
                // It starts a server with no other variables, which would then use another store than the hooks.
                let ours = STORE_VARIABLES.split(' ').map(|name| format!("AI_MEMORY_{name}"));
                let all = Vec::from_iter(ours.chain(["XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(String::from)));
                Piece::TomlServer(with(json!({ "env_vars": all })))
            }
            Agent::GrokCli => Piece::TomlServer(with(json!({}))),
            Agent::Opencode => Piece::Server(&["mcp"], json!({ "type": "local", "command": words })),
            Agent::CommandCode => Piece::Server(STANDARD, with(json!({ "transport": "stdio" }))),
            // Otherwise Pi does not tell the model of the tools.
            Agent::Pi => Piece::Server(STANDARD, with(json!({ "exposure": "direct" }))),
            Agent::Vscode => Piece::Server(&["servers"], with(json!({ "type": "stdio" }))),
            Agent::CopilotCli => Piece::Server(STANDARD, with(json!({ "type": "local", "tools": ["*"] }))),
            Agent::Zed => Piece::Server(&["context_servers"], with(json!({}))),
            Agent::Openclaw => Piece::Server(&["mcp", "servers"], with(json!({}))),
            _ => Piece::Server(STANDARD, with(json!({}))),
        }
    }

    pub fn hooks_file(&self) -> Option<PathBuf> {
        let (in_folder, of_project) = match self.agent {
            Agent::ClaudeCode => ("settings.json", ".claude/settings.json"),
            Agent::Codex => ("hooks.json", ".codex/hooks.json"),
            Agent::Cursor => ("hooks.json", ".cursor/hooks.json"),
            Agent::GeminiCli => ("settings.json", ".gemini/settings.json"),
            Agent::Opencode => ("plugins/ai-memory.js", ".opencode/plugins/ai-memory.js"),
            Agent::KimiCode => ("config.toml", ""),
            Agent::Kiro => ("hooks/ai-memory.json", ".kiro/hooks/ai-memory.json"),
            Agent::Devin => ("config.json", ".devin/hooks.v1.json"),
            Agent::CommandCode => ("settings.json", ".commandcode/settings.json"),
            Agent::Pi => ("extensions/ai-memory.js", ".pi/extensions/ai-memory.js"),
            _ => return None,
        };
        self.file(self.folder().join(in_folder), of_project)
    }

    /// Only those that tell us something new, since each costs the agent a process.
    fn events(&self) -> impl Iterator<Item = &'static str> {
        let events = match self.agent {
            Agent::ClaudeCode | Agent::KimiCode => {
                "SessionStart UserPromptSubmit PostToolUse PostToolUseFailure PreCompact PostCompact Stop SessionEnd"
            }
            Agent::Codex => {
                "SessionStart UserPromptSubmit PostToolUse PreCompact PostCompact Stop SessionEnd"
            }
            Agent::Cursor => {
                "sessionStart beforeSubmitPrompt postToolUse postToolUseFailure afterAgentResponse preCompact stop sessionEnd"
            }
            Agent::GeminiCli => "SessionStart BeforeAgent AfterTool AfterAgent SessionEnd",
            Agent::Kiro => "SessionStart UserPromptSubmit PostToolUse Stop SessionEnd",
            Agent::Devin => "SessionStart UserPromptSubmit PostToolUse PostCompaction Stop SessionEnd",
            _ => "SessionStart PostToolUse Stop",
        };
        events.split(' ')
    }

    pub fn hooks(&self) -> Result<Piece> {
        let own_words = ["hook", self.agent.into()];
        let command = self.command_line(&own_words)?;
        let timeout = |event: &str| match self.agent {
            Agent::GeminiCli => 1000 * TIMEOUT_SECS,
            _ if event == "SessionEnd" => TIMEOUT_OF_AN_END_SECS,
            _ => TIMEOUT_SECS,
        };
        let by_event = |version, entry: &dyn Fn(u32) -> Value| Piece::Hooks {
            is_bare: self.agent == Agent::Devin && self.project.is_some(),
            version,
            entries: self.events().map(|event| (event, entry(timeout(event)))).collect(),
            purpose: Purpose::Capture,
        };
        let plugin = |handlers: &str| {
            Piece::WholeFile(
                BRIDGE.replace("[/* command */]", &json!(self.words(&own_words)).to_string())
                    + "\n"
                    + handlers,
            )
        };
        Ok(match self.agent {
            Agent::Opencode => plugin(include_str!("opencode.js")),
            Agent::Pi => plugin(include_str!("pi.js")),
            Agent::Cursor => by_event(Some(1), &|timeout| json!({ "command": command, "timeout": timeout })),
            Agent::KimiCode => Piece::TomlHooks(
                self.events()
                    .map(|event| json!({ "event": event, "command": command, "timeout": timeout(event) }))
                    .collect(),
            ),
            Agent::Kiro => {
                let hook = |event| json!({ "name": format!("ai-memory install: {event}"), "trigger": event, "action": { "type": "command", "command": command }, "timeout": timeout(event) });
                Piece::WholeFile(format!(
                    "{:#}\n",
                    json!({ "version": "v1", "hooks": Vec::from_iter(self.events().map(hook)) })
                ))
            }
            _ => by_event(
                None,
                &|timeout| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
            ),
        })
    }

    /// Has Claude Code ask the operator's rules before it runs a command or writes a file.
    pub fn rules_hook(&self) -> Result<Piece> {
        let command = self.command_line(&["governance", "check-action", "--from-pretool-stdin"])?;
        let entry = json!({ "matcher": "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit", "hooks": [{ "type": "command", "command": command }] });
        Ok(Piece::Hooks {
            is_bare: false,
            version: None,
            entries: vec![("PreToolUse", entry)],
            purpose: Purpose::Rules,
        })
    }
}
