//! From what an agent hands its hook to an observation that is safe to write down.

mod exclusion;
mod tools;

use std::io::Read;
use std::path::PathBuf;

use ai_memory_agents::sessions::observation::{Observation, ObservationKind};
use ai_memory_core::files;
use ai_memory_core::model::{Time, digest, fence, json_size, lenient_json};
use anyhow::Context;
use serde_json::{Value, json};

use super::agent::Agent;
use super::chats;
use super::checkout::Checkout;

/// Cursor opens this as it launches, and nobody works in it.
const NO_SESSION: &str = "empty-state-draft";

const MAX_EVENT_BYTES: usize = 64 << 20;

pub struct Event {
    pub agent: Agent,
    pub kind: ObservationKind,
    pub session_id: String,
    name: String,
    payload: Value,
}

/// `None` if it is no JSON, and an error if it is past the limits.
pub fn read_payload(mut input: impl Read) -> anyhow::Result<Option<Value>> {
    let mut bytes = Vec::new();
    input.by_ref().take(MAX_EVENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // An agent that is still writing would get a broken pipe.
    std::io::copy(&mut input, &mut std::io::sink())?;
    anyhow::ensure!(bytes.len() <= MAX_EVENT_BYTES, "the event is larger than {} MiB", MAX_EVENT_BYTES >> 20);
    let text = files::decode_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    drop(bytes);
    json_size::check(text.as_bytes(), json_size::MAX_IN_A_REQUEST)?;
    Ok(lenient_json::parse(text.as_bytes()))
}

/// The first of these members that is text, and not empty.
fn first_text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object[key].as_str().filter(|text| !text.is_empty()))
}

/// The texts in a value, one to a line. As JSON, an escape would run into the secret after it and hide its shape.
fn texts_in(value: &Value) -> String {
    let joined = |parts: &mut dyn Iterator<Item = &Value>| {
        Vec::from_iter(parts.map(texts_in).filter(|text| !text.is_empty())).join("\n")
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
            // A password is known by its name.
            let named = |(key, value): (&String, &Value)| {
                Some(texts_in(value)).filter(|text| !text.is_empty()).map(|text| format!("{key}: {text}"))
            };
            Vec::from_iter(members.iter().filter_map(named)).join("\n")
        }
        _ => String::new(),
    }
}

impl Event {
    /// `name` is for a payload that does not say which event it is. `None` for one that belongs to no session.
    pub fn of(installed_for: Agent, payload: Value, name: Option<&str>) -> anyhow::Result<Option<Self>> {
        // These two also run the hooks that were installed for Claude Code.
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
        Ok((session_id != NO_SESSION).then_some(Self { agent, kind, session_id, name, payload }))
    }

    pub fn cwd(&self) -> PathBuf {
        let root = self.payload["workspace_roots"][0].as_str();
        // Cursor writes `/c:/…` on Windows.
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

    pub fn follows_a_compaction(&self) -> bool {
        self.payload["source"] == "compact"
    }

    /// Whether its agent may run two of our hooks for it.
    pub fn may_come_twice(&self) -> bool {
        matches!(self.agent, Agent::Cursor | Agent::Devin)
    }

    /// An agent that does not always say when a session ends has each turn's end stand for that.
    pub fn stands_for_the_end(&self) -> bool {
        self.kind == ObservationKind::Stop
            && matches!(self.agent, Agent::KimiCode | Agent::Kiro | Agent::CommandCode)
    }

    /// `None` if it is excluded.
    pub fn observation(&self, checkout: &Checkout) -> Option<Observation> {
        let said = |keys: &[&str]| first_text(&self.payload, keys).unwrap_or_default().to_owned();
        let (text, tool) = match self.kind {
            ObservationKind::UserPrompt => {
                // Gemini CLI hands back what a hook has injected.
                (
                    chats::typed(&fence::without_element(
                        &texts_in(&self.payload["prompt"]),
                        "hook_context",
                    ))?
                    .to_owned(),
                    None,
                )
            }
            ObservationKind::PreToolUse | ObservationKind::PostToolUse => {
                let call = tools::Call::of(self);
                if exclusion::excludes(checkout, &call) {
                    return None;
                }
                let (text, tool) = call.observed(checkout);
                (text, Some(tool))
            }
            ObservationKind::PostCompaction if checkout.capture.assistant => {
                (said(&["compact_summary", "summary"]), None)
            }
            ObservationKind::Stop if checkout.capture.assistant => {
                (said(&["last_assistant_message", "prompt_response", "text"]), None)
            }
            ObservationKind::Notification => (said(&["message"]), None),
            _ => (String::new(), None),
        };
        let mut observation =
            Observation { key: String::new(), kind: self.kind, at: Some(Time::now()), text, tool }
                .made_safe();
        observation.key = self.key(&observation);
        Some(observation)
    }

    /// The same prompt twice is two events, unless the agent's own ids say otherwise.
    fn key(&self, observation: &Observation) -> String {
        let call_id = first_text(&self.payload, &["tool_use_id", "tool_call_id"]);
        let turn_id =
            first_text(&self.payload, &["generation_id", "prompt_id"]).filter(|_| self.may_come_twice());
        if call_id.or(turn_id).is_none() {
            return hex::encode(rand::random::<[u8; 16]>());
        }
        let facts = json!([self.name, call_id, turn_id, observation.text, observation.tool]).to_string();
        digest("ai-memory/observation/v1", &[facts.as_bytes()]).to_hex()[..32].to_owned()
    }

    /// What the hook prints: with a text, in the form in which its agent takes that into its context.
    pub fn answer(&self, text: &str) -> String {
        match self.agent {
            Agent::Cursor if self.kind == ObservationKind::UserPrompt => json!({ "continue": true }).to_string(),
            _ if text.is_empty() => String::new(),
            Agent::Cursor => json!({ "additional_context": text }).to_string(),
            Agent::KimiCode | Agent::Kiro => text.to_owned(),
            _ => json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } }).to_string(),
        }
    }
}
