//! The sweep of coordination records: it expires leases, and closes checkpoints whose condition is met or
//! whose deadline has passed.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{SYSTEM, TenantId, Time};
use ai_memory_engine::app::{App, RequestContext};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, Cursor, SingleChange, WriteTxn};
use ai_memory_store::tables::coordination::{CoordinationEvent, Record};
use ai_memory_store::tables::homes::OriginHomes;

use super::action::Action;
use super::checkpoints::Checkpoint;
use super::edges::UNMET_CONDITION;
use super::load_origins;

const RECORDS_PER_COMMIT: usize = 256;

/// Appends an SQL expression for whether the condition of the checkpoint in the row `coordination` is met. A
/// signal counts if it arrived before the deadline, is not a request, and is readable by the checkpoint's
/// creator.
fn push_condition_met(query: Sql) -> Sql {
    query
        .push(
            "CASE label WHEN 'external_signal' THEN (SELECT 1 FROM coordination AS signal \
             WHERE signal.tenant_id = @tenant AND signal.parent = coordination.parent AND signal.kind = 'signal' \
             AND signal.label <> 'request' \
             AND (signal.born_in || '') = coordination.born_in AND signal.created_at <= coordination.due_at \
             AND signal.owner = COALESCE(coordination.target, signal.owner) \
             AND coordination.owner IN (signal.owner, COALESCE(signal.target, coordination.owner)) LIMIT 1) IS NOT NULL \
             WHEN 'condition_predicate' THEN (SELECT 1 FROM coordination AS edge WHERE edge.tenant_id = @tenant \
             AND edge.parent = coordination.id AND edge.kind = 'edge' LIMIT 1) IS NOT NULL \
             AND (SELECT 1 FROM coordination AS edge WHERE edge.tenant_id = @tenant AND edge.parent = coordination.id",
        )
        .push(UNMET_CONDITION)
        .push(" LIMIT 1) IS NULL ELSE FALSE END")
}

/// Finds the records whose home is this site and that need sweeping. Returns each id with whether its
/// condition is met.
async fn find_due(conn: &mut Conn, origins: &OriginHomes, now: Time) -> Result<Vec<(String, bool)>> {
    let query = push_condition_met(Sql::new("SELECT id, is_met FROM (SELECT id, due_at, "));
    let query = query
        .push(" AS is_met FROM coordination WHERE tenant_id = @tenant AND due_at IS NOT NULL")
        .and_in_unindexed("site", origins.origins_homed_here());
    let query =
        query.push(") AS watched WHERE due_at <= ? OR is_met LIMIT ?").bind(now).bind(RECORDS_PER_COMMIT);
    conn.map(query, |row| Ok((row.get("id")?, row.get("is_met")?))).await
}

/// Sweeps the caller's tenant now. Operations whose result depends on the sweep call this, because a one-shot
/// CLI command has no background jobs.
pub(super) async fn run_now(ctx: &RequestContext) -> Result<()> {
    sweep_tenant(&ctx.app, ctx.caller.tenant).await?;
    Ok(())
}

/// Sweeps a tenant until nothing is due, and returns the earliest due time that it last read, if there is
/// one.
async fn sweep_tenant(app: &Arc<App>, tenant: TenantId) -> Result<Option<Time>> {
    loop {
        let mut conn = app.db.read(tenant).await?;
        let earliest = Sql::new(
            "SELECT MIN(due_at) AS due_at FROM coordination WHERE tenant_id = @tenant AND due_at IS NOT NULL",
        );
        let Some(next) = conn.one(earliest).await?.optional_time("due_at")? else { return Ok(None) };
        let origins = OriginHomes::load(&mut conn, &app.db.site()).await?;
        let now = conn.now().await?;
        if find_due(&mut conn, &origins, now).await?.is_empty() {
            return Ok(Some(next));
        }
        drop(conn);
        if app.writer.commit(tenant, SweepDue(app.clone())).await? == 0 {
            return Ok(Some(next));
        }
    }
}

struct SweepDue(Arc<App>);

impl SingleChange for SweepDue {
    /// The number of records that were changed.
    type Outcome = usize;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<usize> {
        let origins = load_origins(txn).await?;
        let now = txn.conn().now().await?;
        let due: HashMap<String, bool> = find_due(txn.conn(), &origins, now).await?.into_iter().collect();
        let mut actions =
            Record::<Action>::all(txn.conn(), Record::<Action>::select().push(" AND id").in_list(due.keys()))
                .await?;
        actions.retain_mut(|action| action.body.expire_lease(now));
        for action in &mut actions {
            action.advance(txn, origins.epoch_here(&action.site)?);
        }
        Record::put_all(&actions, txn, SYSTEM, CoordinationEvent::LeaseExpire)?;
        let mut checkpoints = Record::<Checkpoint>::all(
            txn.conn(),
            Record::<Checkpoint>::select().push(" AND id").in_list(due.keys()),
        )
        .await?;
        for checkpoint in &mut checkpoints {
            checkpoint.advance(txn, origins.epoch_here(&checkpoint.site)?);
            super::checkpoints::close_automatically(checkpoint, &self.0, txn, due[&checkpoint.id], now)?;
        }
        Ok(actions.len() + checkpoints.len())
    }
}

/// The background job that sweeps all tenants. It skips a tenant unless its journal has advanced or its next
/// due time has passed. Every replica may run it, because the write transaction checks again what is due.
#[derive(Default)]
pub struct Sweeper(HashMap<TenantId, (Cursor, Option<Time>)>);

impl Sweeper {
    pub async fn sweep_all(&mut self, app: &Arc<App>) -> Result<()> {
        let mut known = std::mem::take(&mut self.0);
        let mut outcome = Ok(());
        for (tenant, head) in journal::heads(&app.db).await? {
            let is_quiet = |(seen, next): &(Cursor, Option<Time>)| {
                *seen == head && next.is_none_or(|next| next > Time::now())
            };
            match known.remove(&tenant).filter(is_quiet) {
                Some(quiet) => drop(self.0.insert(tenant, quiet)),
                None => {
                    outcome = outcome.and(
                        sweep_tenant(app, tenant).await.map(|next| _ = self.0.insert(tenant, (head, next))),
                    )
                }
            }
        }
        outcome
    }
}
