//! Runs the operator's hooks before and after operations, and lists them.

use ai_memory_core::config::{Enforcement, Hook, HookEvent};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Act, Approver, Object, into_object};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::tables::pending::Hold;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::holding;
use crate::app::{App, Input, Method, NoInput, Op, OpId, RequestContext};

pub const HOOK_LIST: OpId<NoInput, HookListResponse> = OpId::new("hook_list");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(HOOK_LIST, Access::Operator, "List the hooks that this process has loaded", list)
            .route(Method::Get, "/hooks")
            .command("hooks", &[]),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HookListResponse {
    pub enforce_mode: Enforcement,
    pub required_events: Vec<HookEvent>,
    pub hooks: Vec<Hook>,
}

async fn list(ctx: RequestContext, _: NoInput) -> Result<HookListResponse> {
    let settings = ctx.app.config.hooks.clone();
    Ok(HookListResponse {
        enforce_mode: settings.enforce_mode,
        required_events: settings.required_events,
        hooks: settings.defined,
    })
}

/// Runs the operator's hooks for an event that precedes an action. They may deny the action or require
/// approval. Returns their changes to the payload's `editable` fields.
pub async fn run_pre_hooks(
    app: &App,
    caller: &Caller,
    event: HookEvent,
    editable: &[&str],
    payload: impl FnOnce() -> Value,
) -> Result<Object> {
    if !app.hooks.handles(event) {
        return Ok(Object::new());
    }
    let payload = with_caller(caller, payload());
    let [namespace, id] =
        ["namespace", "id"].map(|field| payload.get(field).and_then(Value::as_str).map(String::from));
    let ruling = app.hooks.run(event, payload, editable).await?;
    for (held_by, prompt) in ruling.questions {
        let reason = format!("a {event} hook asks: {prompt}");
        let Some((action, namespace)) = act_of(event).zip(namespace.clone()) else {
            return Err(Error::new(Code::HookDenied, format!("{reason} Nobody can answer here")));
        };
        let hold = Hold { action, namespace, memory_id: id.clone(), approver: Approver::default(), held_by };
        holding::require_approval(caller, hold, reason)?;
    }
    Ok(ruling.delta)
}

pub async fn run_post_hooks(app: &App, caller: &Caller, event: HookEvent, payload: impl FnOnce() -> Value) {
    if app.hooks.handles(event) {
        app.hooks.notify(event, with_caller(caller, payload())).await;
    }
}

/// Decodes the changes that hooks have made. An invalid change is reported as a server error, since it is not
/// the caller's fault.
pub fn decode_delta<T: Input>(delta: &Object) -> Result<T> {
    T::decode(delta).map_err(invalid_delta_error)
}

pub fn invalid_delta_error(cause: Error) -> Error {
    Error::new(Code::Unavailable, format!("a hook made a change that is invalid: {cause}"))
}

fn with_caller(caller: &Caller, payload: Value) -> Object {
    let Caller { principal, agent, surface, acl, .. } = caller;
    let who =
        json!({ "tenant": acl.tenant.name, "principal": principal, "agent_id": agent, "surface": surface });
    into_object(payload).into_iter().chain(into_object(who)).collect()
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
