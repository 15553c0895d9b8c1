//! Runs the operator's hooks for an event, one after another.

mod program;

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::{self, Enforcement, FailMode, HookEvent};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Object;
use ai_memory_core::telemetry::metrics::METRICS;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use program::Program;

pub use program::run_once;

const MAX_MESSAGE_BYTES: usize = 1024;

/// The programs that the operator has configured to run on events. They are unrelated to the hooks that
/// agents call.
pub struct OperatorHooks {
    /// The enabled hooks, highest priority first.
    programs: Vec<Arc<Program>>,
    required: Vec<HookEvent>,
    is_enforced: bool,
}

#[derive(Deserialize, strum::IntoStaticStr)]
#[serde(tag = "action", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Reply {
    Allow,
    Modify {
        delta: Object,
    },
    Deny {
        reason: Option<String>,
        code: Option<u16>,
    },
    #[serde(alias = "ask")]
    AskUser {
        prompt: String,
    },
}

/// The combined result of an event's hooks, when none of them denied it.
#[derive(Default)]
pub struct HookOutcome {
    /// The members of the payload that the hooks changed.
    pub delta: Object,
    /// The name and question of each hook that asks for a person's decision.
    pub questions: Vec<(String, String)>,
}

impl OperatorHooks {
    pub fn new(settings: &config::Hooks) -> Self {
        let mut enabled: Vec<_> = settings.defined.iter().filter(|hook| hook.is_enabled()).cloned().collect();
        enabled.sort_by_key(|hook| std::cmp::Reverse(hook.priority));
        let required = settings.required_events.iter().filter(|_| settings.enforce_mode != Enforcement::Off);
        Self {
            programs: enabled.into_iter().map(|hook| Arc::new(Program::new(hook))).collect(),
            required: required.copied().collect(),
            is_enforced: settings.enforce_mode == Enforcement::Enforce,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty() && self.required.is_empty()
    }

    /// Whether any hook is enabled or required for this event. If not, the caller can skip building the
    /// payload.
    pub fn handles(&self, event: HookEvent) -> bool {
        self.required.contains(&event) || self.programs_for(event).next().is_some()
    }

    pub fn handles_in(&self, event: HookEvent, namespace: &str) -> bool {
        (self.is_enforced && self.required.contains(&event))
            || self.programs_for(event).any(|program| program.hook.covers(Some(namespace)))
    }

    fn programs_for(&self, event: HookEvent) -> impl Iterator<Item = &Arc<Program>> {
        self.programs.iter().filter(move |program| program.hook.event == event)
    }

    /// Runs the hooks for an event that they cannot deny or modify, and ignores the result.
    pub async fn notify(&self, event: HookEvent, payload: Object) {
        self.run(event, payload, &[]).await.ok();
    }

    /// Runs the hooks for an event in order of priority, and fails if one denies it. A hook may modify only
    /// the `editable` members of the payload.
    pub async fn run(&self, event: HookEvent, mut payload: Object, editable: &[&str]) -> Result<HookOutcome> {
        let original = payload.clone();
        let deadline = Instant::now() + event.deadline();
        let mut outcome = HookOutcome::default();
        let mut waiting = Vec::from_iter(self.programs_for(event));
        let covers = |program: &Program, payload: &Object| {
            program.hook.covers(payload.get("namespace").and_then(Value::as_str))
        };
        // Search from the start each time: a hook that was skipped must run if a later one moves the memory
        // into its namespace.
        while let Some(next) = waiting.iter().position(|program| covers(program, &payload)) {
            let program = waiting.remove(next);
            let reply = invoke(program, &payload, deadline)
                .await
                .and_then(|reply| validate_reply(reply, event, editable));
            METRICS
                .hook_runs
                .with_label_values(&[event.into(), reply.as_ref().map_or("failed", <&str>::from)])
                .inc();
            match reply {
                Ok(Reply::Allow) => {}
                Ok(Reply::Modify { delta }) => {
                    payload.extend(delta.into_iter().filter(|(_, value)| !value.is_null()))
                }
                Ok(Reply::Deny { reason, code }) => return Err(denial(event, reason, code)),
                Ok(Reply::AskUser { prompt }) => {
                    outcome.questions.push((program.name(), truncate_message(prompt)))
                }
                Err(cause) => self.handle_failure(program, &cause)?,
            }
        }
        if self.required.contains(&event)
            && !self.programs_for(event).any(|program| covers(program, &payload))
        {
            let message = format!("the operator requires a {event} hook, and none is enabled here");
            tracing::warn!("{message}");
            if self.is_enforced {
                return Err(Error::new(Code::Unavailable, message));
            }
        }
        payload.retain(|field, value| original.get(field) != Some(value));
        Ok(HookOutcome { delta: payload, ..outcome })
    }

    /// Logs a hook's failure, and fails the operation if the hook is fail-closed. The cause is for the
    /// operator, and is not returned to the caller.
    fn handle_failure(&self, program: &Program, cause: &str) -> Result<()> {
        let event = program.hook.event;
        tracing::warn!("the {event} hook {} failed: {cause}", program.hook.command.display());
        let is_closed = program.hook.fail_mode == FailMode::Closed
            || (self.is_enforced && self.required.contains(&event));
        if is_closed && event.decides() {
            Err(Error::new(Code::Unavailable, format!("a {event} hook failed, so nothing was done")))
        } else {
            Ok(())
        }
    }
}

async fn invoke(program: &Arc<Program>, payload: &Object, chain_deadline: Instant) -> Result<Reply, String> {
    let own_deadline = program.hook.timeout_ms.map(|timeout| Instant::now() + Duration::from_millis(timeout));
    let deadline = own_deadline.map_or(chain_deadline, |own| own.min(chain_deadline));
    let line = format!("{}\n", json!({ "event": program.hook.event, "payload": payload }));
    let output = timeout_at(deadline, program.exchange(line)).await.map_err(|_| "it ran out of time")?;
    let text = output
        .and_then(|bytes| ai_memory_core::files::decode_text(&bytes))
        .map_err(|cause| format!("{cause:#}"))?;
    // The parser's error is dropped, because it could quote a memory.
    let unreadable = |_| "its answer is not the JSON of an action".to_owned();
    match Some(text.trim()).filter(|text| !text.is_empty()).map(serde_json::from_str::<Object>) {
        None => Ok(Reply::Allow),
        Some(Ok(members)) if members.is_empty() => Ok(Reply::Allow),
        Some(members) => {
            members.and_then(|members| serde_json::from_value(members.into())).map_err(unreadable)
        }
    }
}

/// Checks a hook's reply against the event. If hooks cannot decide the event, any reply counts as `allow`,
/// and a delta may have only `editable` members.
fn validate_reply(reply: Reply, event: HookEvent, editable: &[&str]) -> Result<Reply, String> {
    match &reply {
        _ if !event.decides() => Ok(Reply::Allow),
        Reply::Modify { delta } if delta.keys().any(|field| !editable.contains(&field.as_str())) => {
            Err(format!("its delta may have only: [{}]", editable.join(", ")))
        }
        _ => Ok(reply),
    }
}

fn denial(event: HookEvent, reason: Option<String>, code: Option<u16>) -> Error {
    let reason = reason.map_or_else(|| "it gave no reason".to_owned(), truncate_message);
    let status = code.filter(|code| (400..600).contains(code)).unwrap_or(Code::HookDenied.http_status());
    Error::new(Code::HookDenied, format!("a {event} hook refused this: {reason}")).with("hook_code", status)
}

fn truncate_message(mut words: String) -> String {
    words.truncate(words.floor_char_boundary(MAX_MESSAGE_BYTES));
    words.replace('\0', "")
}
