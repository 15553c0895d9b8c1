//! The curator maintains a tenant's memories in steps, each of which can be rolled back. Governance policies
//! apply to it as to any writer, and it compares only memories that have the same readers.

mod changes;
mod merging;
pub mod pass;
mod planning;
pub mod rollback;
pub mod schedule;
pub mod similarity;
pub mod steps;

use ai_memory_core::config;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::assistant;
use ai_memory_store::auth::{Access, Credential};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use pass::{CurateResponse, PassOptions};
use rollback::{CuratorRollbackRequest, CuratorRollbackResponse};
use steps::{CuratorStepsRequest, CuratorStepsResponse, StepKind};

/// The key in the `homes` table that names the one site which curates a tenant.
const HOME_SUBJECT: &str = "curator";
/// How long a pass that was requested over the network may keep starting steps. This leaves time for one more
/// LLM reply before the request times out.
const REQUEST_TIME_LIMIT_SECS: u64 = 20;

pub const CURATE: OpId<CurateRequest, CurateResponse> = OpId::new("curate");
pub const CURATOR_STEPS: OpId<CuratorStepsRequest, CuratorStepsResponse> = OpId::new("curator_steps");
pub const CURATOR_ROLLBACK: OpId<CuratorRollbackRequest, CuratorRollbackResponse> =
    OpId::new("curator_rollback");

pub fn ops() -> Vec<Op> {
    let at_home =
        |input: &Object| input.get("take_over").is_none_or(|it| it != true).then(|| HOME_SUBJECT.to_owned());
    vec![
        Op::new(CURATE, Access::Admin, "Run a pass of the curator now", curate)
            .route(Method::Post, "/curator/passes")
            .at_home(at_home)
            .example(json!({ "dry_run": true })),
        Op::new(CURATOR_STEPS, Access::Admin, "List what the curator has done, newest first", steps::list)
            .route(Method::Get, "/curator/steps")
            .at_home(|_| Some(HOME_SUBJECT.to_owned())),
        Op::new(CURATOR_ROLLBACK, Access::Admin, "Undo steps of the curator", rollback::roll_back)
            .route(Method::Post, "/curator/rollback")
            .at_home(|_| Some(HOME_SUBJECT.to_owned()))
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

/// Returns a context for the admin's request in which the curator is the caller.
async fn curator_context(admin: &RequestContext) -> Result<RequestContext> {
    admin.flush_commit_hooks().await?;
    Ok(admin.fork(RequestContext::for_curator(&admin.app, admin.caller.tenant).await?.caller, None))
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct CurateRequest {
    /// List the steps, change nothing, and call no LLM.
    #[serde(default)]
    pub dry_run: bool,
    /// The most steps to try. This, `include_namespaces` and `exclude_namespaces` default to the curator's
    /// settings.
    pub max_ops: Option<usize>,
    /// Curate only in and below these namespaces.
    pub include_namespaces: Option<Vec<String>>,
    pub exclude_namespaces: Option<Vec<String>>,
    /// Run only steps of these kinds.
    pub only: Option<Vec<StepKind>>,
    /// Make this the site that curates the tenant.
    #[serde(default)]
    pub take_over: bool,
}

async fn curate(admin: RequestContext, input: CurateRequest) -> Result<CurateResponse> {
    for (field, namespaces) in
        [("include_namespaces", &input.include_namespaces), ("exclude_namespaces", &input.exclude_namespaces)]
    {
        namespaces.iter().flatten().try_for_each(|namespace| rules::namespace(field, namespace))?;
    }
    rules::require(
        !(input.take_over && input.dry_run),
        "take_over",
        "changes something, and so is no dry run",
    )?;
    let ctx = curator_context(&admin).await?;
    let settings = admin.app.config.curator.clone();
    if input.take_over {
        ctx.commit(schedule::TakeOver).await?;
    }
    let settings = config::Curator {
        max_ops: input.max_ops.unwrap_or(settings.max_ops),
        include_namespaces: input.include_namespaces.unwrap_or(settings.include_namespaces),
        exclude_namespaces: input.exclude_namespaces.unwrap_or(settings.exclude_namespaces),
        ..settings
    };
    let mut options = PassOptions { dry_run: input.dry_run, ..PassOptions::from_settings(settings) };
    if ctx.app.llm.is_none() && input.only.iter().flatten().any(|kind| kind.needs_llm()) {
        return Err(assistant::no_llm_error());
    }
    options.kinds = input.only.unwrap_or(options.kinds);
    options.time_limit_secs =
        (admin.caller.credential() != Credential::Local).then_some(REQUEST_TIME_LIMIT_SECS);
    pass::run(&ctx, &options).await
}
