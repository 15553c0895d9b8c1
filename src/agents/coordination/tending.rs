//! What happens with nobody asking: leases run out, and checkpoints meet their conditions and deadlines.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{SYSTEM, TenantId, Time};
use ai_memory_engine::app::{App, Call};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, Commit, Cursor, SingleChange};
use ai_memory_store::tables::coordination::{Happening, Record};
use ai_memory_store::tables::homes::Origins;

use super::action::Action;
use super::checkpoints::Checkpoint;
use super::edges::UNMET;
use super::origins;

const RECORDS_PER_COMMIT: usize = 256;

/// Whether the checkpoint in `coordination` has what it waits for. A signal counts if it came in time, is no request, and the
/// checkpoint's maker may read it.
fn is_met(query: Sql) -> Sql {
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
        .push(UNMET)
        .push(" LIMIT 1) IS NULL ELSE FALSE END")
}

/// The ids of the records at home here that are due, each with whether its condition is met.
async fn due(conn: &mut Conn, origins: &Origins, now: Time) -> Result<Vec<(String, bool)>> {
    let query = is_met(Sql::new("SELECT id, is_met FROM (SELECT id, due_at, "));
    let query = query
        .push(" AS is_met FROM coordination WHERE tenant_id = @tenant AND due_at IS NOT NULL")
        .and_among("site", origins.at_home());
    let query =
        query.push(") AS watched WHERE due_at <= ? OR is_met LIMIT ?").bind(now).bind(RECORDS_PER_COMMIT);
    conn.map(query, |row| Ok((row.get("id")?, row.get("is_met")?))).await
}

/// For an operation whose answer depends on it, since a one-shot command has no background.
pub(super) async fn catch_up(call: &Call) -> Result<()> {
    tend(&call.app, call.caller.tenant).await.map(drop)
}

/// Says when the next thing is due, if any is.
async fn tend(app: &Arc<App>, tenant: TenantId) -> Result<Option<Time>> {
    loop {
        let mut conn = app.db.read(tenant).await?;
        let earliest = Sql::new(
            "SELECT MIN(due_at) AS due_at FROM coordination WHERE tenant_id = @tenant AND due_at IS NOT NULL",
        );
        let Some(next) = conn.one(earliest).await?.optional_time("due_at")? else { return Ok(None) };
        let (origins, now) = (Origins::load(&mut conn, &app.db.site()).await?, conn.now().await?);
        if due(&mut conn, &origins, now).await?.is_empty() {
            return Ok(Some(next));
        }
        drop(conn);
        if app.writer.commit(tenant, Tending(app.clone())).await? == 0 {
            return Ok(Some(next));
        }
    }
}

struct Tending(Arc<App>);

impl SingleChange for Tending {
    /// How many records it changed.
    type Outcome = usize;

    async fn decide(&self, commit: &mut Commit) -> Result<usize> {
        let (origins, now) = (origins(commit).await?, commit.conn().now().await?);
        let due: HashMap<String, bool> = due(commit.conn(), &origins, now).await?.into_iter().collect();
        let mut actions = Record::<Action>::all(
            commit.conn(),
            Record::<Action>::select().push(" AND id").within(due.keys()),
        )
        .await?;
        actions.retain_mut(|action| action.body.lapse(now));
        for action in &mut actions {
            action.advance(commit, origins.epoch_here(&action.site)?);
        }
        Record::put_all(&actions, commit, SYSTEM, Happening::LeaseExpire)?;
        let mut checkpoints = Record::<Checkpoint>::all(
            commit.conn(),
            Record::<Checkpoint>::select().push(" AND id").within(due.keys()),
        )
        .await?;
        for checkpoint in &mut checkpoints {
            checkpoint.advance(commit, origins.epoch_here(&checkpoint.site)?);
            super::checkpoints::close_by_itself(checkpoint, &self.0, commit, due[&checkpoint.id], now)?;
        }
        Ok(actions.len() + checkpoints.len())
    }
}

/// Tends every tenant, and looks only at those whose journal has moved or whose time has come. Each replica may
/// do so, since the commit decides.
#[derive(Default)]
pub struct Watch(HashMap<TenantId, (Cursor, Option<Time>)>);

impl Watch {
    pub async fn make_rounds(&mut self, app: &Arc<App>) -> Result<()> {
        let (mut known, mut outcome) = (std::mem::take(&mut self.0), Ok(()));
        for (tenant, head) in journal::heads(&app.db).await? {
            let is_quiet = |(seen, next): &(Cursor, Option<Time>)| {
                *seen == head && next.is_none_or(|next| next > Time::now())
            };
            match known.remove(&tenant).filter(is_quiet) {
                Some(quiet) => drop(self.0.insert(tenant, quiet)),
                None => {
                    outcome = outcome
                        .and(tend(app, tenant).await.map(|next| _ = self.0.insert(tenant, (head, next))))
                }
            }
        }
        outcome
    }
}
