//! Where each agent keeps its settings, and the format in which it expects our MCP server and hooks.

use std::path::PathBuf;

use ai_memory_core::files::{expand_home, path_from_env_or, read_text};
use ai_memory_core::model::into_object;
use anyhow::Result;
use serde_json::{Value, json};

use super::{HookPurpose, SettingsEntry};
use crate::workstation::agent::Agent;

const TIMEOUT_SECS: u32 = 5;
/// The timeout of a `SessionEnd` hook. Codex allows no more than this.
const SESSION_END_TIMEOUT_SECS: u32 = 3;
const DEFAULT_SERVER_KEYS: &[&str] = &["mcpServers"];
const STORE_VARIABLES: &str = "CONFIG DB STORE_URL STORE_URL_FILE URL API_KEY API_KEY_FILE CA_CERT KEY_DIR TENANT AGENT_ID DEFAULT_NAMESPACE TIER";
const BRIDGE: &str = include_str!("bridge.js");

/// Locates one agent's settings files, and builds the entries to install in them.
pub struct AgentSettings {
    pub agent: Agent,
    /// The command that runs ai-memory, with the flags that select its store.
    pub program: Vec<String>,
    /// The root of the checkout whose project-level settings are meant. `None` means the user's settings.
    pub project: Option<PathBuf>,
}

fn settings_folder() -> PathBuf {
    dirs::config_dir().unwrap_or_else(|| expand_home("~/.config"))
}

/// The XDG configuration folder, for agents that use it on macOS too.
fn xdg_folder() -> PathBuf {
    if cfg!(windows) { settings_folder() } else { path_from_env_or("XDG_CONFIG_HOME", "~/.config") }
}

impl AgentSettings {
    /// Chooses between the user's and the project's settings file. An empty `of_project` means that the agent
    /// has no project-level file, and gives `None` for a project.
    fn user_or_project_file(&self, of_user: PathBuf, of_project: &str) -> Option<PathBuf> {
        self.project
            .as_ref()
            .map_or(Some(of_user), |root| (!of_project.is_empty()).then(|| root.join(of_project)))
    }

    /// The folder of the agent's user-level settings.
    pub fn folder(&self) -> PathBuf {
        match self.agent {
            Agent::ClaudeCode => path_from_env_or("CLAUDE_CONFIG_DIR", "~/.claude"),
            Agent::Codex => path_from_env_or("CODEX_HOME", "~/.codex"),
            Agent::Cursor => expand_home("~/.cursor"),
            Agent::GeminiCli => path_from_env_or("GEMINI_CLI_HOME", "~").join(".gemini"),
            Agent::Opencode => path_from_env_or("XDG_CONFIG_HOME", "~/.config").join("opencode"),
            Agent::KimiCode => path_from_env_or("KIMI_CODE_HOME", "~/.kimi-code"),
            Agent::Kiro => expand_home("~/.kiro"),
            Agent::Devin => xdg_folder().join("devin"),
            Agent::CommandCode => expand_home("~/.commandcode"),
            Agent::Pi => path_from_env_or("PI_CODING_AGENT_DIR", "~/.pi/agent"),
            Agent::Vscode => settings_folder().join("Code/User"),
            Agent::CopilotCli => path_from_env_or("COPILOT_HOME", "~/.copilot"),
            Agent::ClaudeDesktop => settings_folder().join("Claude"),
            Agent::Zed => xdg_folder().join("zed"),
            Agent::Windsurf => expand_home("~/.codeium/windsurf"),
            Agent::Cline => path_from_env_or("CLINE_DIR", "~/.cline"),
            Agent::Continue => expand_home("~/.continue"),
            Agent::Openclaw => expand_home("~/.openclaw"),
            Agent::GrokCli => expand_home("~/.grok"),
        }
    }

    fn command_args(&self, more: &[&str]) -> Vec<String> {
        self.program.iter().cloned().chain(more.iter().map(|word| (*word).to_owned())).collect()
    }

    fn command_line(&self, more: &[&str]) -> Result<String> {
        // Backslashes are replaced because agents run hooks through a POSIX shell, even on Windows.
        let plain = |word: String| if cfg!(windows) { word.replace('\\', "/") } else { word };
        Ok(shlex::try_join(
            Vec::from_iter(self.command_args(more).into_iter().map(plain)).iter().map(String::as_str),
        )?)
    }

    pub fn server_file(&self) -> Option<PathBuf> {
        let (in_folder, of_project) = match self.agent {
            Agent::ClaudeCode => {
                return self.user_or_project_file(
                    path_from_env_or("CLAUDE_CONFIG_DIR", "~").join(".claude.json"),
                    ".mcp.json",
                );
            }
            Agent::Codex => ("config.toml", ".codex/config.toml"),
            Agent::Cursor => ("mcp.json", ".cursor/mcp.json"),
            Agent::GeminiCli => ("settings.json", ".gemini/settings.json"),
            Agent::Opencode => {
                let plain =
                    self.user_or_project_file(self.folder().join("opencode.json"), "opencode.json")?;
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
        self.user_or_project_file(self.folder().join(in_folder), of_project)
    }

    /// Whether another installed agent still needs our server entry. Claude Code and Command Code share a
    /// project's `.mcp.json`.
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

    pub fn server_entry(&self, profile: &str) -> SettingsEntry {
        let words = self.command_args(&["mcp", "--profile", profile]);
        let with = |more: Value| {
            into_object(json!({ "command": words[0], "args": words[1..] }))
                .into_iter()
                .chain(into_object(more))
                .collect::<Value>()
        };
        match self.agent {
            Agent::Codex => {
                // Codex passes only the listed variables to an MCP server. Without them, the server could use
                // a different store than the hooks do.
                let ours = STORE_VARIABLES.split(' ').map(|name| format!("AI_MEMORY_{name}"));
                let all = Vec::from_iter(ours.chain(["XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(String::from)));
                SettingsEntry::TomlServer(with(json!({ "env_vars": all })))
            }
            Agent::GrokCli => SettingsEntry::TomlServer(with(json!({}))),
            Agent::Opencode => SettingsEntry::Server(&["mcp"], json!({ "type": "local", "command": words })),
            Agent::CommandCode => {
                SettingsEntry::Server(DEFAULT_SERVER_KEYS, with(json!({ "transport": "stdio" })))
            }
            // Without direct exposure, Pi does not tell the model about the tools.
            Agent::Pi => SettingsEntry::Server(DEFAULT_SERVER_KEYS, with(json!({ "exposure": "direct" }))),
            Agent::Vscode => SettingsEntry::Server(&["servers"], with(json!({ "type": "stdio" }))),
            Agent::CopilotCli => {
                SettingsEntry::Server(DEFAULT_SERVER_KEYS, with(json!({ "type": "local", "tools": ["*"] })))
            }
            Agent::Zed => SettingsEntry::Server(&["context_servers"], with(json!({}))),
            Agent::Openclaw => SettingsEntry::Server(&["mcp", "servers"], with(json!({}))),
            _ => SettingsEntry::Server(DEFAULT_SERVER_KEYS, with(json!({}))),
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
        self.user_or_project_file(self.folder().join(in_folder), of_project)
    }

    /// The agent events that we install hooks for. Only events that add information are included, since each
    /// one starts a process.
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

    pub fn hooks_entry(&self) -> Result<SettingsEntry> {
        let own_words = ["hook", self.agent.into()];
        let command = self.command_line(&own_words)?;
        let timeout = |event: &str| match self.agent {
            Agent::GeminiCli => 1000 * TIMEOUT_SECS,
            _ if event == "SessionEnd" => SESSION_END_TIMEOUT_SECS,
            _ => TIMEOUT_SECS,
        };
        let by_event = |version, entry: &dyn Fn(u32) -> Value| SettingsEntry::Hooks {
            is_bare: self.agent == Agent::Devin && self.project.is_some(),
            version,
            entries: self.events().map(|event| (event, entry(timeout(event)))).collect(),
            purpose: HookPurpose::Capture,
        };
        let plugin = |handlers: &str| {
            SettingsEntry::WholeFile(
                BRIDGE.replace("[/* command */]", &json!(self.command_args(&own_words)).to_string())
                    + "\n"
                    + handlers,
            )
        };
        Ok(match self.agent {
            Agent::Opencode => plugin(include_str!("opencode.js")),
            Agent::Pi => plugin(include_str!("pi.js")),
            Agent::Cursor => by_event(Some(1), &|timeout| json!({ "command": command, "timeout": timeout })),
            Agent::KimiCode => SettingsEntry::TomlHooks(
                self.events()
                    .map(|event| json!({ "event": event, "command": command, "timeout": timeout(event) }))
                    .collect(),
            ),
            Agent::Kiro => {
                let hook = |event| json!({ "name": format!("ai-memory install: {event}"), "trigger": event, "action": { "type": "command", "command": command }, "timeout": timeout(event) });
                SettingsEntry::WholeFile(format!(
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

    /// Returns the Claude Code hook that checks the operator's action rules before each command or file
    /// write.
    pub fn rules_hook_entry(&self) -> Result<SettingsEntry> {
        let command = self.command_line(&["governance", "check-action", "--from-pretool-stdin"])?;
        let entry = json!({ "matcher": "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit", "hooks": [{ "type": "command", "command": command }] });
        Ok(SettingsEntry::Hooks {
            is_bare: false,
            version: None,
            entries: vec![("PreToolUse", entry)],
            purpose: HookPurpose::Rules,
        })
    }
}
