//! Schedules one curator pass per tenant and interval, however many replicas and sites there are. The
//! tenant's write lock picks one replica, and the curator's home picks one site.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::model::{SYSTEM, TenantId, TenantStatus};
use ai_memory_engine::app::{App, RequestContext};
use ai_memory_store::acl::tenants;
use ai_memory_store::args;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{SingleChange, WriteTxn};
use ai_memory_store::tables::homes::{self, Home};

use super::pass::{self, PassOptions};
use super::{HOME_SUBJECT, steps};

/// The id and status of the special row in `curator_steps` that records when the last pass began.
const SCHEDULE_ROW: &str = "schedule";

/// How long the background job waits between checks for a due pass.
pub fn poll_interval(app: &App) -> Duration {
    (app.config.curator.interval() / 4).min(Duration::from_secs(60))
}

pub async fn run_due_passes(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for tenant in tenants::all(&app.db).await?.into_iter().filter(|it| it.status == TenantStatus::Active) {
        let ran = run_if_due(app, tenant.id).await;
        outcome = outcome
            .and(ran.map_err(|error| error.with_context_note(format_args!("in the tenant {}", tenant.name))));
    }
    outcome
}

async fn run_if_due(app: &Arc<App>, tenant: TenantId) -> Result<()> {
    let claim_pass =
        ClaimPass { interval: app.config.curator.interval(), is_federated: app.mesh.is_enabled() };
    if !claim_pass.is_due(&mut app.db.read(tenant).await?, &app.db.site()).await? {
        return Ok(());
    }
    app.mesh.wait_until_caught_up().await?;
    let ctx = RequestContext::for_curator(app, tenant).await?;
    if ctx.commit(claim_pass).await? {
        let report = pass::run(&ctx, &PassOptions::from_settings(app.config.curator.clone())).await?;
        tracing::info!(%tenant, "the curator read {} memories, and took {} steps", report.memories_scanned, report.done);
    }
    Ok(())
}

/// Claims the next scheduled pass for this process, if one is due.
struct ClaimPass {
    interval: Duration,
    is_federated: bool,
}

impl ClaimPass {
    async fn is_due(&self, conn: &mut Conn, site: &str) -> Result<bool> {
        if self.is_federated && homes::find(conn, HOME_SUBJECT).await?.is_some_and(|home| home.site != site) {
            return Ok(false);
        }
        let last = conn.optional(steps::TABLE.select().push(" AND id = ?").bind(SCHEDULE_ROW)).await?;
        let now = conn.now().await?;
        Ok(last
            .map(|row| row.time("stamp"))
            .transpose()?
            .is_none_or(|last| now.seconds_since(last) >= self.interval.as_secs_f64()))
    }
}

impl SingleChange for ClaimPass {
    /// Whether this process should run the pass.
    type Outcome = bool;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<bool> {
        let site = txn.site().to_owned();
        if !self.is_due(txn.conn(), &site).await? {
            return Ok(false);
        }
        // Another site may be claiming the home at the same time, so the first claim runs no pass. By the
        // next interval the sites will have exchanged their claims.
        let claims = self.is_federated && homes::find(txn.conn(), HOME_SUBJECT).await?.is_none();
        if claims {
            homes::claim(txn, SYSTEM, HOME_SUBJECT.to_owned()).await?;
        }
        let now = txn.conn().now().await?;
        txn.stage(steps::TABLE.upsert(vec![args![SCHEDULE_ROW, "", "", "", SCHEDULE_ROW, now, ""]]));
        Ok(!claims)
    }
}

/// Makes this site the home of the tenant's curator.
pub(super) struct TakeOver;

impl SingleChange for TakeOver {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let epoch = homes::find(txn.conn(), HOME_SUBJECT).await?.map_or(1, |home| home.epoch + 1);
        Home { subject: HOME_SUBJECT.to_owned(), site: txn.site().to_owned(), epoch }
            .put(txn, SYSTEM, "adopt");
        Ok(())
    }
}
