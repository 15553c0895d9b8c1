//! Uses the user's own coding agent as a language model. The prompt holds stored text, so each run is in an empty
//! folder, without tools, hooks or MCP servers, and leaves nothing in the agent's history.

use std::path::Path;
use std::process::Stdio;

use ai_memory_core::config::AgentProgram;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Chat, Completion, Failure};

const CODEX_FEATURES: &str = "hooks shell_tool view_image multi_agent goals apps plugins tool_suggest image_generation \
                              sleep_tool memories shell_snapshot";
const CODEX_SETTINGS: [&str; 8] = [
    r#"web_search="disabled""#,
    "project_doc_max_bytes=0",
    "agents.enabled=false",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "notify=[]",
    "tools.experimental_request_user_input.enabled=false",
];

pub async fn complete(agent: AgentProgram, model: Option<&str>, chat: &Chat) -> Result<Completion, Failure> {
    let completing = async {
        let folder = tempfile::Builder::new().prefix("ai-memory-llm-").tempdir()?;
        let run = Run { folder: folder.path(), model, chat };
        match agent {
            AgentProgram::ClaudeCode => run.claude_code().await,
            AgentProgram::Codex => run.codex().await,
            AgentProgram::GeminiCli => run.gemini_cli().await,
        }
    };
    let text = completing.await.map_err(|cause| format!("{cause:#}"))?;
    Ok(Completion { text, is_cut_off: false, tokens: None })
}

struct Run<'a> {
    folder: &'a Path,
    model: Option<&'a str>,
    chat: &'a Chat,
}

impl Run<'_> {
    async fn claude_code(&self) -> Result<String> {
        let mut command = self.command("claude");
        command.args(["-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"]);
        command.args(["--no-session-persistence", "--system-prompt", &self.chat.system]);
        // Otherwise `@FILE` in the prompt would send that file to the model.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        self.ask(command, &[]).await
    }

    async fn codex(&self) -> Result<String> {
        let mut settings = Vec::from(CODEX_SETTINGS.map(String::from));
        settings.extend(CODEX_FEATURES.split(' ').map(|feature| format!("features.{feature}=false")));
        // An empty table of servers does not stop those in the user's settings. Each must be turned off by name.
        let servers = self.json_from("codex", &["mcp", "list", "--json"]).await?;
        let servers =
            servers.as_array().into_iter().flatten().map(|it| format!("{}={{enabled=false}}", it["name"]));
        settings.push(format!("mcp_servers={{{}}}", Vec::from_iter(servers).join(",")));
        // The remaining tools come from Codex's description of each model.
        let mut catalog = self.json_from("codex", &["debug", "models"]).await?;
        let models =
            catalog.get_mut("models").and_then(Value::as_array_mut).context("`codex` lists no models")?;
        for model in models.iter_mut().filter(|model| model.is_object()) {
            for key in ["tool_mode", "multi_agent_version", "apply_patch_tool_type"] {
                model[key] = Value::Null;
            }
            model["experimental_supported_tools"] = json!([]);
            model["supports_search_tool"] = false.into();
        }
        settings
            .push(format!("model_catalog_json={}", json!(self.write("models.json", &catalog.to_string())?)));
        settings
            .push(format!("model_instructions_file={}", json!(self.write("system.md", &self.chat.system)?)));
        let mut command = self.command("codex");
        command.args(["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        self.ask(command, &["-"]).await
    }

    async fn gemini_cli(&self) -> Result<String> {
        // Gemini's API is known to refuse an empty list of tools. This one can list only the run's own folder.
        let settings = json!({
            "tools": { "core": ["list_directory"] },
            "hooksConfig": { "enabled": false },
            "skills": { "enabled": false },
            "experimental": { "enableAgents": false },
            "context": { "includeDirectoryTree": false },
        });
        std::fs::create_dir(self.folder.join(".gemini"))?;
        self.write(".gemini/settings.json", &settings.to_string())?;
        let session = uuid::Uuid::new_v4().to_string();
        let mut command = self.command("gemini");
        command.env("GEMINI_SYSTEM_MD", self.write("system.md", &self.chat.system)?);
        command.args(["-e", "none", "--allowed-mcp-server-names", "none", "--session-id", &session]);
        let reply = self.ask(command, &["-p", ""]).await;
        // Gemini CLI always saves the conversation.
        self.command("gemini").args(["--delete-session", &session]).output().await.ok();
        reply
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).env("AI_MEMORY_CAPTURE", "0").env("TMPDIR", self.folder);
        // Gemini CLI reads a folder's settings only if it trusts the folder.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        command
    }

    fn write(&self, name: &str, text: &str) -> Result<String> {
        let file = self.folder.join(name);
        std::fs::write(&file, text)?;
        Ok(file.to_string_lossy().into_owned())
    }

    async fn json_from(&self, program: &str, arguments: &[&str]) -> Result<Value> {
        let output = self
            .command(program)
            .args(arguments)
            .output()
            .await
            .with_context(|| format!("cannot run `{program}`"))?;
        serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`{program} {}` failed", arguments.join(" ")))
    }

    /// Runs the agent with the prompt on stdin, and returns its reply. A failure does not quote the agent's output,
    /// which may repeat the prompt.
    async fn ask(&self, mut command: Command, last_arguments: &[&str]) -> Result<String> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        command
            .args(self.model.map(|model| format!("--model={model}")))
            .args(last_arguments)
            .stdin(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot run `{program}`"))?;
        let mut input = child.stdin.take().context("the agent has no stdin")?;
        // The fixed start keeps a prompt from being taken for a slash command.
        let prompt = format!("Request:\n{}", self.chat.user);
        let writing = async move { input.write_all(prompt.as_bytes()).await };
        let (_, output) = tokio::join!(writing, child.wait_with_output());
        let output = output?;
        ensure!(
            output.status.success(),
            "`{program}` ended with {}; check that it is logged in",
            output.status
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
