//! The forget sweep: episodic pages that nobody reads go to the archive, and much later for good.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Memory, PAGE_FAMILIES, Page, TenantId, Time};
use ai_memory_engine::app::{App, Call, Method, Op, With};
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::{self, Refusals};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::PageHead;
use crate::sessions::place::{Place, Project};
use crate::sessions::{EXAMPLE_PROJECT, placed};

const LEAST_RETENTION: f64 = 0.2;
const FADED: &str = "faded";
const ROWS_PER_COMMIT: usize = 500;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "forget_sweep",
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
pub(crate) struct DryRun {
    /// Change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Default, Serialize, ToSchema)]
struct Swept {
    archived: usize,
    /// How many had faded long ago, and are now erased.
    purged: usize,
    /// The first 100 of both.
    pages: Vec<PageHead>,
    dry_run: bool,
    #[serde(flatten)]
    refusals: Refusals,
}

async fn forget_sweep(call: Call, With(place, DryRun { dry_run }): With<Place, DryRun>) -> Result<Swept> {
    let project = place.resolve(&call)?;
    // A read that has not been folded yet may be keeping a page.
    call.app.fold_accesses(call.caller.tenant).await?;
    sweep(&call, Some(project), dry_run).await
}

pub async fn sweep_unasked(app: &Arc<App>, tenant: TenantId) -> Result<()> {
    // A tenant that is suspended admits no caller.
    match Call::of_the_curator(app, tenant).await {
        Ok(call) if app.config.sessions.sweep => sweep(&call, None, false).await.map(drop),
        Err(error) if error.is_ours() => Err(error),
        _ => Ok(()),
    }
}

fn fate(call: &Call, memory: &Memory, now: Time) -> Option<Alteration> {
    let purged_before = now.minus_days(call.app.config.sessions.purge_after_days);
    match memory.archival(now) {
        Some(it) => (it.reason == FADED && it.at <= purged_before && call.caller.controls(memory))
            .then_some(Alteration::Purge),
        None => {
            // Whoever brought it back from the archive wants it, however old it is.
            let was_just_touched = now.days_since(memory.updated_at) < 1.0 && memory.fields().version > 1;
            let has_faded = Page::of(memory.fields()).retention(memory, now)? < LEAST_RETENTION;
            (has_faded && !was_just_touched && call.caller.may_change(memory))
                .then(|| Alteration::Archive { reason: FADED.to_owned() })
        }
    }
}

async fn sweep(call: &Call, project: Option<Project>, dry_run: bool) -> Result<Swept> {
    let query = call.caller.viewer().restrict(memories::of_families(memories::select(), PAGE_FAMILIES));
    let query = query.and_if("(namespace || '') = ?", project.map(|project| project.0));
    let (mut pages, mut swept) =
        (memories::Pages::of_few(query, ROWS_PER_COMMIT), Swept { dry_run, ..Swept::default() });
    while let Some(rows) = pages.next(call.read().await?).await? {
        let now = Time::now();
        let (mut doomed, changes): (Vec<_>, Vec<_>) = rows
            .iter()
            .filter_map(|it| {
                Some((it, MemoryChange::alter_unchanged(&call.caller, it, fate(call, it, now)?)))
            })
            .unzip();
        if !dry_run {
            let outcomes = write::commit_all(call, changes).await?;
            swept.refusals.note(&outcomes);
            doomed = doomed
                .into_iter()
                .zip(outcomes)
                .filter(|(_, outcome)| outcome.is_ok())
                .map(|(it, _)| it)
                .collect();
        }
        let archived = doomed.iter().filter(|it| it.is_live(now)).count();
        (swept.archived, swept.purged) = (swept.archived + archived, swept.purged + doomed.len() - archived);
        swept.pages.extend(doomed.into_iter().take(MAX_LISTED - swept.pages.len()).map(Into::into));
    }
    Ok(swept)
}
