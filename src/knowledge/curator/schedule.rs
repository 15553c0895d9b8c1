//! One pass for each tenant in each interval, however many replicas and sites there are. The tenant's journal
//! lock decides among replicas, and its home among sites.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::model::{SYSTEM, TenantId, TenantStatus};
use ai_memory_engine::app::{App, Call};
use ai_memory_store::acl::tenants;
use ai_memory_store::args;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{Commit, SingleChange};
use ai_memory_store::tables::homes::{self, Home};

use super::pass::{self, Terms};
use super::{HOME, steps};

/// The id and status of the row among the steps that says when the last pass began.
const SCHEDULE: &str = "schedule";

pub fn pause(app: &App) -> Duration {
    (app.config.curator.interval() / 4).min(Duration::from_secs(60))
}

pub async fn run_those_due(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for tenant in tenants::all(&app.db).await?.into_iter().filter(|it| it.status == TenantStatus::Active) {
        let ran = run_if_due(app, tenant.id).await;
        outcome = outcome.and(ran.map_err(|error| error.amid(format_args!("in the tenant {}", tenant.name))));
    }
    outcome
}

async fn run_if_due(app: &Arc<App>, tenant: TenantId) -> Result<()> {
    let turn = Turn { interval: app.config.curator.interval(), is_federated: app.mesh.is_enabled() };
    if !turn.is_due(&mut app.db.read(tenant).await?, &app.db.site()).await? {
        return Ok(());
    }
    app.mesh.until_caught_up().await?;
    let call = Call::of_the_curator(app, tenant).await?;
    if call.commit(turn).await? {
        let report = pass::run(&call, &Terms::of(app.config.curator.clone())).await?;
        tracing::info!(%tenant, "the curator read {} memories, and took {} steps", report.memories_scanned, report.done);
    }
    Ok(())
}

struct Turn {
    interval: Duration,
    is_federated: bool,
}

impl Turn {
    async fn is_due(&self, conn: &mut Conn, site: &str) -> Result<bool> {
        if self.is_federated && homes::find(conn, HOME).await?.is_some_and(|home| home.site != site) {
            return Ok(false);
        }
        let (last, now) = (
            conn.optional(steps::TABLE.select().push(" AND id = ?").bind(SCHEDULE)).await?,
            conn.now().await?,
        );
        Ok(last
            .map(|row| row.time("stamp"))
            .transpose()?
            .is_none_or(|last| now.seconds_since(last) >= self.interval.as_secs_f64()))
    }
}

impl SingleChange for Turn {
    /// Whether the pass is this process's to run.
    type Outcome = bool;

    async fn decide(&self, commit: &mut Commit) -> Result<bool> {
        let site = commit.site().to_owned();
        if !self.is_due(commit.conn(), &site).await? {
            return Ok(false);
        }
        // Another site may be claiming it too. By the next turn, they have heard of each other.
        let claims = self.is_federated && homes::find(commit.conn(), HOME).await?.is_none();
        if claims {
            homes::claim(commit, SYSTEM, HOME.to_owned()).await?;
        }
        let now = commit.conn().now().await?;
        commit.stage(steps::TABLE.upsert(vec![args![SCHEDULE, "", "", "", SCHEDULE, now, ""]]));
        Ok(!claims)
    }
}

pub(super) struct TakeOver;

impl SingleChange for TakeOver {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let epoch = homes::find(commit.conn(), HOME).await?.map_or(1, |home| home.epoch + 1);
        Home { subject: HOME.to_owned(), site: commit.site().to_owned(), epoch }.put(commit, SYSTEM, "adopt");
        Ok(())
    }
}
