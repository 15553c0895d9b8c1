//! Captures coding agents' sessions, and passes what they learned to the next session through pages, handoffs
//! and briefings.
//!
//! Everything here is stored as memories. Pages are in the project's namespace. The records behind them
//! (sessions, observations, handoffs) are in its `_sessions` sub-namespace, which ordinary reads skip.
//! Because records are memories, they get access control, history, replication and erasure without tables of
//! their own.

pub mod briefing;
mod briefing_selection;
pub mod deletion;
mod failures;
pub mod finalization;
pub mod handoffs;
pub mod ingestion;
pub mod listing;
pub mod observation;
pub mod project_ref;
pub(crate) mod record;
pub mod reminders;
pub mod repositories;
pub mod session;
pub(crate) mod summary;
mod text_budget;
mod work_context;
pub mod workstreams;

use std::sync::Arc;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::{App, Op, RequestContext};
use ai_memory_engine::write::authorship::Authorship;

use crate::pages::{consolidation, improvement};
use session::Session;

pub use ingestion::MAX_OBSERVATIONS_PER_REQUEST;
pub use project_ref::{FOLDER_FIELD, Project, ProjectRef};
pub use record::{NewRecord, Record, RecordLabel, derive_id, is_own_or_shared};

pub const EXAMPLE_PROJECT: &str = "shop/billing";
pub(crate) const EXAMPLE_PATH: &str = "decisions/integer-cents.md";
pub(crate) const EXAMPLE_ID: &str = "5d2c8e71-4b9a-8f30-9c16-a7e3b0d4f852";
/// How many times [`retry_on_conflict`] runs an attempt before it returns the conflict.
const MAX_ATTEMPTS: usize = 8;

/// Configures an operation whose input has a [`ProjectRef`]: clients supply their checkout's project, and
/// `namespace` and `-n` are aliases of `project`.
pub fn with_project_options(op: Op) -> Op {
    op.in_a_checkout().aliases(&[("namespace", "project")]).shorts(&[('n', "project")])
}

fn is_write_conflict(error: &Error) -> bool {
    matches!(error.code, Code::Conflict | Code::VersionConflict)
}

/// Runs a read-modify-write `attempt`, and runs it again if a concurrent write made its commit fail.
pub(crate) async fn retry_on_conflict<T, F: Future<Output = Result<T>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        match attempt().await {
            Err(error) if is_write_conflict(&error) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Runs LLM consolidation and auto-improvement, where enabled, on the sessions that ended in this process.
/// Each session is reviewed with its owner's permissions.
pub async fn review_ended_sessions(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, ids) in app.review_queue.drain() {
        outcome = outcome.and(review_sessions(app, tenant, &ids).await);
    }
    outcome
}

async fn review_sessions(app: &Arc<App>, tenant: TenantId, ids: &[String]) -> Result<()> {
    let settings = &app.config.sessions;
    let mut outcome = Ok(());
    let curator = RequestContext::for_curator(app, tenant).await?;
    for session in Record::<Session>::load(&curator, ids).await? {
        let mut ctx = curator.on_behalf_of(&session.memory.state.owner);
        let authorship = Authorship::unsigned();
        ctx.caller = ctx.caller.without_admin_view();
        if settings.consolidate {
            let options = consolidation::ConsolidateSessionOptions::default();
            outcome = outcome.and(
                consolidation::consolidate_session(&ctx, &session, &options, &authorship).await.map(drop),
            );
        }
        if settings.auto_improve {
            let limits = improvement::AutoImproveRequest::default();
            outcome = outcome
                .and(improvement::review_session(&ctx, &session, &limits, &authorship).await.map(drop));
        }
        ctx.replicate().await;
    }
    outcome
}
