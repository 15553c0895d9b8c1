//! Converts the payload that an agent passes to its hook into an observation that is safe to store.

mod exclusion;
mod tools;

use std::io::Read;
use std::path::PathBuf;

use ai_memory_agents::sessions::observation::{Observation, ObservationKind, sanitize_text};
use ai_memory_core::files;
use ai_memory_core::model::{Time, digest, fence, json_size, lenient_json};
use anyhow::Context;
use serde_json::{Value, json};

use super::agent::Agent;
use super::chats;
use super::checkout::Checkout;

/// The id of a placeholder session that Cursor opens at launch. Nobody works in it, so its events are
/// ignored.
const CURSOR_PLACEHOLDER_SESSION: &str = "empty-state-draft";

const MAX_EVENT_BYTES: usize = 64 << 20;

/// An event that a coding agent reported to its hook.
pub struct AgentHookEvent {
    pub agent: Agent,
    pub kind: ObservationKind,
    pub session_id: String,
    name: String,
    payload: Value,
}

/// Reads a hook's payload. Returns `None` if it is not JSON, and an error if it exceeds the size limits.
pub fn read_payload(mut input: impl Read) -> anyhow::Result<Option<Value>> {
    let mut bytes = Vec::new();
    input.by_ref().take(MAX_EVENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // The rest of the input is drained, so that an agent that is still writing does not get a broken pipe.
    std::io::copy(&mut input, &mut std::io::sink())?;
    anyhow::ensure!(bytes.len() <= MAX_EVENT_BYTES, "the event is larger than {} MiB", MAX_EVENT_BYTES >> 20);
    let text = files::decode_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    drop(bytes);
    json_size::check(text.as_bytes(), json_size::MAX_REQUEST_PARSED_BYTES)?;
    Ok(lenient_json::parse(text.as_bytes()))
}

/// Returns the first of these fields that is a non-empty string.
fn first_text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object[key].as_str().filter(|text| !text.is_empty()))
}

/// Extracts the strings in a JSON value, one per line. Serialized JSON would not do, because an escape such
/// as `\n` directly before a secret would stop the secret's pattern from matching.
fn flatten_text(value: &Value) -> String {
    let joined = |parts: &mut dyn Iterator<Item = &Value>| {
        Vec::from_iter(parts.map(flatten_text).filter(|text| !text.is_empty())).join("\n")
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(&mut items.iter()),
        Value::Object(part)
            if part.contains_key("type") && (part.contains_key("text") || part.contains_key("data")) =>
        {
            value["text"].as_str().unwrap_or_default().to_owned()
        }
        Value::Object(members) => {
            // Keys are kept beside their values, because a password can only be recognised by its key.
            let named = |(key, value): (&String, &Value)| {
                Some(flatten_text(value)).filter(|text| !text.is_empty()).map(|text| format!("{key}: {text}"))
            };
            Vec::from_iter(members.iter().filter_map(named)).join("\n")
        }
        _ => String::new(),
    }
}

impl AgentHookEvent {
    /// Parses a hook's payload. `name` is the event's name, for a payload that does not include one. Returns
    /// `None` for an event of Cursor's placeholder session.
    pub fn parse(installed_for: Agent, payload: Value, name: Option<&str>) -> anyhow::Result<Option<Self>> {
        // Cursor and Devin also run the hooks that were installed for Claude Code, so they are detected from
        // the payload and the environment.
        let agent = match installed_for {
            _ if payload.get("cursor_version").is_some() => Agent::Cursor,
            Agent::ClaudeCode
                if payload.get("transcript_path").is_none()
                    && std::env::var_os("DEVIN_PROJECT_DIR").is_some() =>
            {
                Agent::Devin
            }
            agent => agent,
        };
        let name = first_text(&payload, &["hook_event_name"])
            .or(name)
            .context("the event has no hook_event_name")?
            .replace(['-', '_'], "")
            .to_lowercase();
        let kind = match name.as_str() {
            "sessionstart" | "agentspawn" => ObservationKind::SessionStart,
            "userpromptsubmit" | "userprompt" | "beforesubmitprompt" | "beforeagent" => {
                ObservationKind::UserPrompt
            }
            "pretooluse" | "beforetool" => ObservationKind::PreToolUse,
            "posttooluse" | "posttoolusefailure" | "aftertool" => ObservationKind::PostToolUse,
            "precompact" | "precompress" => ObservationKind::PreCompact,
            "postcompact" | "postcompaction" => ObservationKind::PostCompaction,
            "notification" => ObservationKind::Notification,
            "stop" | "afteragent" | "afteragentresponse" => ObservationKind::Stop,
            "sessionend" => ObservationKind::SessionEnd,
            _ => ObservationKind::Other,
        };
        let session_id = first_text(&payload, &["conversation_id", "session_id", "sessionId", "sessionID"])
            .context("the event has no session_id")?
            .to_owned();
        Ok((session_id != CURSOR_PLACEHOLDER_SESSION).then_some(Self {
            agent,
            kind,
            session_id,
            name,
            payload,
        }))
    }

    pub fn cwd(&self) -> PathBuf {
        let root = self.payload["workspace_roots"][0].as_str();
        // On Windows, Cursor puts a slash before the drive letter, as in `/c:/…`.
        let root = root.map(|root| {
            root.strip_prefix('/').filter(|rest| cfg!(windows) && rest.get(1..2) == Some(":")).unwrap_or(root)
        });
        let stated = root.or(first_text(&self.payload, &["cwd"])).map(PathBuf::from);
        stated
            .or(std::env::var_os("DEVIN_PROJECT_DIR").map(Into::into))
            .unwrap_or_else(|| std::env::current_dir().unwrap_or_default())
    }

    pub fn transcript(&self) -> Option<&str> {
        first_text(&self.payload, &["transcript_path"])
    }

    /// The reply with which the agent ended its turn.
    pub fn reply(&self) -> Option<String> {
        let reply = first_text(&self.payload, &["last_assistant_message", "prompt_response", "text"]);
        reply.filter(|_| self.kind == ObservationKind::Stop).map(sanitize_text)
    }

    /// Whether a script runs the agent, as with `claude -p`. Gemini CLI gives its hooks no sign of that.
    pub fn is_scripted(&self) -> bool {
        match self.agent {
            Agent::ClaudeCode => {
                std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it == chats::SCRIPTED_ENTRY_POINT)
                    || std::env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|it| it == "0")
            }
            Agent::Codex => self.transcript().is_some_and(|path| chats::Source::is_codex_exec(path.as_ref())),
            _ => self.payload["scripted"] == true,
        }
    }

    /// Whether the agent adds a hook's output at this event to its context.
    pub fn takes_reminders(&self) -> bool {
        match self.agent {
            Agent::ClaudeCode | Agent::Codex | Agent::GeminiCli | Agent::Opencode => true,
            Agent::KimiCode | Agent::Kiro | Agent::Devin | Agent::Pi => {
                self.kind == ObservationKind::UserPrompt
            }
            _ => false,
        }
    }

    pub fn follows_compaction(&self) -> bool {
        self.payload["source"] == "compact"
    }

    /// Whether the agent may report this event twice, by running both its own hooks and Claude Code's.
    pub fn may_be_duplicated(&self) -> bool {
        matches!(self.agent, Agent::Cursor | Agent::Devin)
    }

    /// Whether to treat this end of a turn as the end of the session too. Some agents do not reliably report
    /// a session's end.
    pub fn implies_session_end(&self) -> bool {
        self.kind == ObservationKind::Stop
            && matches!(self.agent, Agent::KimiCode | Agent::Kiro | Agent::CommandCode)
    }

    /// Converts the event into a redacted observation. Returns `None` if it is an excluded tool call, or a
    /// prompt that the user did not type.
    pub fn observation(&self, checkout: &Checkout) -> Option<Observation> {
        let text_field = |keys: &[&str]| first_text(&self.payload, keys).unwrap_or_default().to_owned();
        let mut kind = self.kind;
        let (text, tool) = match self.kind {
            ObservationKind::UserPrompt => {
                // Gemini CLI includes the context that a hook injected in the prompt, so that context is
                // removed.
                (
                    chats::user_text(&fence::without_element(
                        &flatten_text(&self.payload["prompt"]),
                        "hook_context",
                    ))?
                    .into_owned(),
                    None,
                )
            }
            ObservationKind::PreToolUse | ObservationKind::PostToolUse => {
                let tool_call = tools::ToolCall::from_event(self);
                if exclusion::is_excluded_call(checkout, &tool_call) {
                    return None;
                }
                if let Some(answers) = tool_call.answers() {
                    kind = ObservationKind::UserPrompt;
                    (answers, None)
                } else {
                    let (text, tool) = tool_call.into_tool_use(checkout);
                    (text, Some(tool))
                }
            }
            ObservationKind::PostCompaction if checkout.capture.assistant => {
                (text_field(&["compact_summary", "summary"]), None)
            }
            ObservationKind::Stop if checkout.capture.assistant => (self.reply().unwrap_or_default(), None),
            ObservationKind::Notification => (text_field(&["message"]), None),
            _ => (String::new(), None),
        };
        let mut observation =
            Observation { text, tool, ..Observation::new(String::new(), kind, Some(Time::now())) }
                .sanitized();
        observation.key = self.idempotency_key(&observation);
        Some(observation)
    }

    /// Returns the key by which the server deduplicates this event. The key is random unless the agent
    /// supplied a tool call or turn id, since the same prompt sent twice is normally two events.
    fn idempotency_key(&self, observation: &Observation) -> String {
        let call_id = first_text(&self.payload, &["tool_use_id", "tool_call_id"]);
        let turn_id =
            first_text(&self.payload, &["generation_id", "prompt_id"]).filter(|_| self.may_be_duplicated());
        if call_id.or(turn_id).is_none() {
            return hex::encode(rand::random::<[u8; 16]>());
        }
        let facts = json!([self.name, call_id, turn_id, observation.text, observation.tool]).to_string();
        digest("ai-memory/observation/v1", &[facts.as_bytes()]).to_hex()[..32].to_owned()
    }

    /// Returns what the hook should print. A non-empty `text` is wrapped in the format that makes this agent
    /// add it to its context.
    pub fn hook_output(&self, text: &str) -> String {
        match self.agent {
            Agent::Cursor if self.kind == ObservationKind::UserPrompt => {
                json!({ "continue": true }).to_string()
            }
            _ if text.is_empty() => String::new(),
            Agent::Cursor => json!({ "additional_context": text }).to_string(),
            Agent::KimiCode | Agent::Kiro => text.to_owned(),
            _ => {
                let event = first_text(&self.payload, &["hook_event_name"])
                    .filter(|_| self.kind != ObservationKind::SessionStart);
                let output =
                    json!({ "hookEventName": event.unwrap_or("SessionStart"), "additionalContext": text });
                json!({ "hookSpecificOutput": output }).to_string()
            }
        }
    }
}
