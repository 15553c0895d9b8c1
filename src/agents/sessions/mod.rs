//! What coding agents did, and what the next one needs to know of it.
//!
//! All of it is memories. Pages lie in the project's namespace. The records behind them lie in the one below it,
//! `_sessions`, where no ordinary read looks, and so have a memory's rights, history, replication and erasure.

pub mod briefing;
pub mod ending;
pub mod handoffs;
pub mod listing;
pub mod observation;
pub mod observing;
pub(crate) mod place;
pub(crate) mod record;
pub mod repositories;
pub(crate) mod session;
pub(crate) mod summary;
mod text_budget;
mod thread;
pub mod withdrawal;
pub mod workstreams;

use std::sync::Arc;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::{App, Call, Op};
use ai_memory_engine::write::authorship::Authorship;

use crate::pages::{consolidation, improvement};
use session::Session;

pub use observing::MAX_PER_REQUEST;
pub use place::{FOLDER, Place, Project};
pub use record::{Label, NewRecord, Record, concerns, id_from};

pub const EXAMPLE_PROJECT: &str = "shop/billing";
pub(crate) const EXAMPLE_PATH: &str = "decisions/integer-cents.md";
pub(crate) const EXAMPLE_ID: &str = "5d2c8e71-4b9a-8f30-9c16-a7e3b0d4f852";
/// A change that lost a race is decided anew so many times.
const ATTEMPTS: usize = 8;

/// For an operation that takes a `Place`.
pub fn placed(op: Op) -> Op {
    op.in_a_checkout().aliases(&[("namespace", "project")]).shorts(&[('n', "project")])
}

fn is_a_lost_race(error: &Error) -> bool {
    matches!(error.code, Code::Conflict | Code::VersionConflict)
}

/// For work that reads, decides and commits.
pub(crate) async fn until_it_lands<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if is_a_lost_race(&error) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Has the LLM go over the sessions that ended in this process, each for its owner.
pub async fn review_the_ended(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, ids) in app.reviewing.take() {
        outcome = outcome.and(review(app, tenant, &ids).await);
    }
    outcome
}

async fn review(app: &Arc<App>, tenant: TenantId, ids: &[String]) -> Result<()> {
    let (settings, mut outcome) = (&app.config.sessions, Ok(()));
    let curator = Call::of_the_curator(app, tenant).await?;
    for session in Record::<Session>::load(&curator, ids).await? {
        let (mut call, authorship) = (curator.for_owner(&session.memory.state.owner), Authorship::of_copy());
        call.caller = call.caller.without_oversight();
        if settings.consolidate {
            let wishes = consolidation::Wishes::default();
            outcome = outcome.and(consolidation::run(&call, &session, &wishes, &authorship).await.map(drop));
        }
        if settings.auto_improve {
            let bounds = improvement::Bounds::default();
            outcome = outcome.and(improvement::run(&call, &session, &bounds, &authorship).await.map(drop));
        }
        call.replicate().await;
    }
    outcome
}
