//! The forget sweep, which archives episodic pages that nobody reads, and purges them after
//! `sessions.purge_after_days`.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Memory, PAGE_FAMILY_PREFIX, Page, TenantId, Time};
use ai_memory_engine::app::{App, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::{self, Refusals};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::PageHead;
use crate::sessions::project_ref::{Project, ProjectRef};
use crate::sessions::{EXAMPLE_PROJECT, with_project_options};

const MIN_RETENTION: f64 = 0.2;
const FADED_REASON: &str = "faded";
const ROWS_PER_COMMIT: usize = 500;

pub const FORGET_SWEEP: OpId<With<ProjectRef, DryRunOption>, ForgetSweepResponse> = OpId::new("forget_sweep");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            FORGET_SWEEP,
            Access::Write,
            "Archive the episodic pages that have faded",
            forget_sweep,
        ))
        .route(Method::Post, "/pages/sweep")
        .tool(Family::Sessions)
        .command("forget-sweep", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct DryRunOption {
    /// Report what would change, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Default, Serialize, ToSchema)]
pub struct ForgetSweepResponse {
    archived: usize,
    /// The number of pages that faded long ago and were erased by this sweep.
    purged: usize,
    /// The first 100 pages that were archived or purged.
    pages: Vec<PageHead>,
    dry_run: bool,
    #[serde(flatten)]
    refusals: Refusals,
}

async fn forget_sweep(
    ctx: RequestContext,
    With(project_ref, DryRunOption { dry_run }): With<ProjectRef, DryRunOption>,
) -> Result<ForgetSweepResponse> {
    let project = project_ref.resolve(&ctx)?;
    // Buffered access counts are written first, because a recent read may be what keeps a page from fading.
    ctx.app.flush_accesses(ctx.caller.tenant).await?;
    sweep(&ctx, Some(project), dry_run).await
}

/// Runs the forget sweep over a whole tenant as a background job, if `sessions.sweep` is enabled.
pub async fn sweep_in_background(app: &Arc<App>, tenant: TenantId) -> Result<()> {
    // A suspended tenant refuses every caller, the curator included. It is skipped, and only server errors
    // are reported.
    match RequestContext::for_curator(app, tenant).await {
        Ok(ctx) if app.config.sessions.sweep => sweep(&ctx, None, false).await.map(drop),
        Err(error) if error.is_server_error() => Err(error),
        _ => Ok(()),
    }
}

/// Decides whether the sweep archives or purges a page. `None` leaves it alone.
fn sweep_action(ctx: &RequestContext, memory: &Memory, now: Time) -> Option<Alteration> {
    let purged_before = now.minus_days(ctx.app.config.sessions.purge_after_days);
    match memory.archival(now) {
        Some(it) => (it.reason == FADED_REASON && it.at <= purged_before && ctx.caller.controls(memory))
            .then_some(Alteration::Purge),
        None => {
            // A page that was changed in the last day is spared however old it is, because someone may have
            // just restored it from the archive.
            let was_just_touched = now.days_since(memory.updated_at) < 1.0 && memory.fields().version > 1;
            let has_faded = Page::from_fields(memory.fields()).retention(memory, now)? < MIN_RETENTION;
            (has_faded && !was_just_touched && ctx.caller.may_change(memory))
                .then(|| Alteration::Archive { reason: FADED_REASON.to_owned() })
        }
    }
}

async fn sweep(ctx: &RequestContext, project: Option<Project>, dry_run: bool) -> Result<ForgetSweepResponse> {
    let query = ctx.caller.viewer().restrict(memories::of_families(memories::select(), PAGE_FAMILY_PREFIX));
    let query = query.and_if("(namespace || '') = ?", project.map(|project| project.0));
    let mut pages = memories::Pager::for_selective_query(query, ROWS_PER_COMMIT);
    let mut response = ForgetSweepResponse { dry_run, ..ForgetSweepResponse::default() };
    while let Some(rows) = pages.next(ctx.read().await?).await? {
        let now = Time::now();
        let (mut affected, changes): (Vec<_>, Vec<_>) = rows
            .iter()
            .filter_map(|it| {
                Some((it, MemoryChange::alter_if_unchanged(&ctx.caller, it, sweep_action(ctx, it, now)?)))
            })
            .unzip();
        if !dry_run {
            let outcomes = write::commit_all(ctx, changes).await?;
            response.refusals.record(&outcomes);
            affected = affected
                .into_iter()
                .zip(outcomes)
                .filter(|(_, outcome)| outcome.is_ok())
                .map(|(it, _)| it)
                .collect();
        }
        let archived = affected.iter().filter(|it| it.is_live(now)).count();
        response.archived += archived;
        response.purged = response.purged + affected.len() - archived;
        response.pages.extend(affected.into_iter().take(MAX_LISTED - response.pages.len()).map(Into::into));
    }
    Ok(response)
}
