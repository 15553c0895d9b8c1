//! The operator's hooks, as an operation meets them.

use ai_memory_core::config::{Enforcement, Hook, HookEvent};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Act, Approver, Object, members};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::tables::pending::Hold;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::holding;
use crate::app::{App, Call, Input, Method, Nothing, Op};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("hook_list", Access::Operator, "List the hooks that this process has loaded", list)
            .route(Method::Get, "/hooks")
            .command("hooks", &[]),
    ]
}

#[derive(Serialize, ToSchema)]
struct LoadedHooks {
    enforce_mode: Enforcement,
    required_events: Vec<HookEvent>,
    hooks: Vec<Hook>,
}

async fn list(call: Call, _: Nothing) -> Result<LoadedHooks> {
    let settings = call.app.config.hooks.clone();
    Ok(LoadedHooks {
        enforce_mode: settings.enforce_mode,
        required_events: settings.required_events,
        hooks: settings.defined,
    })
}

/// Returns what the hooks have changed of the payload's `editable` members.
pub async fn before(
    app: &App,
    caller: &Caller,
    event: HookEvent,
    editable: &[&str],
    payload: impl FnOnce() -> Value,
) -> Result<Object> {
    if !app.hooks.heed(event) {
        return Ok(Object::new());
    }
    let payload = with_caller(caller, payload());
    let [namespace, id] =
        ["namespace", "id"].map(|field| payload.get(field).and_then(Value::as_str).map(String::from));
    let ruling = app.hooks.consult(event, payload, editable).await?;
    for (held_by, prompt) in ruling.questions {
        let reason = format!("a {event} hook asks: {prompt}");
        let Some((action, namespace)) = act_of(event).zip(namespace.clone()) else {
            return Err(Error::new(Code::HookDenied, format!("{reason} Nobody can answer here")));
        };
        let hold = Hold { action, namespace, memory_id: id.clone(), approver: Approver::default(), held_by };
        holding::raise(caller, hold, reason)?;
    }
    Ok(ruling.delta)
}

pub async fn after(app: &App, caller: &Caller, event: HookEvent, payload: impl FnOnce() -> Value) {
    if app.hooks.heed(event) {
        app.hooks.tell(event, with_caller(caller, payload())).await;
    }
}

/// Reads a delta. One that is invalid is no fault of the caller's.
pub fn amendment<T: Input>(delta: &Object) -> Result<T> {
    T::decode(delta).map_err(misamended)
}

pub fn misamended(cause: Error) -> Error {
    Error::new(Code::Unavailable, format!("a hook made a change that is invalid: {cause}"))
}

fn with_caller(caller: &Caller, payload: Value) -> Object {
    let Caller { principal, agent, surface, roster, .. } = caller;
    let who = json!({ "tenant": roster.tenant.name, "principal": principal, "agent_id": agent, "surface": surface });
    members(payload).into_iter().chain(members(who)).collect()
}

fn act_of(event: HookEvent) -> Option<Act> {
    Some(match event {
        HookEvent::PreStore | HookEvent::PreReflect | HookEvent::PreTranscriptStore => Act::Store,
        HookEvent::PreDelete => Act::Delete,
        HookEvent::PreArchive => Act::Archive,
        HookEvent::PrePromote => Act::Promote,
        HookEvent::PreLink => Act::Link,
        HookEvent::PreConsolidate => Act::Consolidate,
        _ => return None,
    })
}
