//! Tends a tenant's memories, in steps that can each be rolled back. It is bound by governance like any
//! writer, and compares only memories that have the same readers.

pub mod likeness;
mod merging;
mod pass;
mod rollback;
pub mod schedule;
pub mod steps;
mod survey;
mod work;

use ai_memory_core::config;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op};
use ai_memory_engine::assistant;
use ai_memory_store::auth::{Access, Credential};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use pass::{PassReport, Terms};
use steps::StepKind;

/// The subject whose home is the one site that curates a tenant.
const HOME: &str = "curator";
/// With one answer of the LLM's on top, a pass still ends within a request's time.
const SECONDS_WHEN_SERVED: u64 = 20;

pub fn ops() -> Vec<Op> {
    let at_home =
        |input: &Object| input.get("take_over").is_none_or(|it| it != true).then(|| HOME.to_owned());
    vec![
        Op::new("curate", Access::Admin, "Run a pass of the curator now", curate)
            .route(Method::Post, "/curator/passes")
            .at_home(at_home)
            .example(json!({ "dry_run": true })),
        Op::new("curator_steps", Access::Admin, "List what the curator has done, newest first", steps::list)
            .route(Method::Get, "/curator/steps")
            .at_home(|_| Some(HOME.to_owned())),
        Op::new("curator_rollback", Access::Admin, "Undo steps of the curator", rollback::roll_back)
            .route(Method::Post, "/curator/rollback")
            .at_home(|_| Some(HOME.to_owned()))
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

/// The admin's call, with the curator as its caller.
async fn on_behalf_of(admin: &Call) -> Result<Call> {
    admin.land_riders().await?;
    Ok(admin.branch(Call::of_the_curator(&admin.app, admin.caller.tenant).await?.caller, None))
}

#[derive(Deserialize, ToSchema)]
struct Curate {
    /// List the steps, change nothing, and call no LLM.
    #[serde(default)]
    dry_run: bool,
    /// The most steps to try. This and the next two are the settings' by default.
    max_ops: Option<usize>,
    /// Only in and below these.
    include_namespaces: Option<Vec<String>>,
    exclude_namespaces: Option<Vec<String>>,
    /// Only steps of these kinds.
    only: Option<Vec<StepKind>>,
    /// Make this the site that curates the tenant.
    #[serde(default)]
    take_over: bool,
}

async fn curate(admin: Call, input: Curate) -> Result<PassReport> {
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
    let (call, settings) = (on_behalf_of(&admin).await?, admin.app.config.curator.clone());
    if input.take_over {
        call.commit(schedule::TakeOver).await?;
    }
    let settings = config::Curator {
        max_ops: input.max_ops.unwrap_or(settings.max_ops),
        include_namespaces: input.include_namespaces.unwrap_or(settings.include_namespaces),
        exclude_namespaces: input.exclude_namespaces.unwrap_or(settings.exclude_namespaces),
        ..settings
    };
    let mut terms = Terms { dry_run: input.dry_run, ..Terms::of(settings) };
    if call.app.llm.is_none() && input.only.iter().flatten().any(|kind| kind.needs_an_llm()) {
        return Err(assistant::missing());
    }
    terms.kinds = input.only.unwrap_or(terms.kinds);
    terms.seconds = (admin.caller.credential() != Credential::Local).then_some(SECONDS_WHEN_SERVED);
    pass::run(&call, &terms).await
}
