//! Garbage collection. Reads hide an expired memory at once, so collection only does the bookkeeping and
//! frees the space.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    AttachmentKind, Family, Memory, RECORD_FAMILY_PREFIX, SYSTEM, SourceChange, TenantId, Time,
};
use ai_memory_federation::replication::derived;
use ai_memory_store::auth::{Access, QuotaMeter};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::{self, Entry, RecordKind, SingleChange, WriteTxn};
use ai_memory_store::tables::{self, departures, memories, recalls};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::{App, Method, Op, OpId, RequestContext};
use crate::governance;

const ROWS_PER_COMMIT: usize = 1024;

pub const GC: OpId<GcRequest, GcResponse> = OpId::new("gc");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(GC, Access::Admin, "Move expired memories to the archive now", gc)
            .route(Method::Post, "/gc")
            .tool(Family::Lifecycle)
            .command("gc", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct GcRequest {
    /// Count the memories that would be collected, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct GcResponse {
    collected: usize,
    /// The same number as `collected`, under the name used by the REST API of ai-memory 0.10.
    expired_deleted: usize,
    dry_run: bool,
}

async fn gc(ctx: RequestContext, GcRequest { dry_run }: GcRequest) -> Result<GcResponse> {
    let collected = if dry_run {
        ctx.app.flush_accesses(ctx.caller.tenant).await?;
        ctx.read().await?.all(SweepTarget::Expired.ids(Time::now())).await?.len()
    } else {
        collect(&ctx.app, ctx.caller.tenant).await?
    };
    Ok(GcResponse { collected, expired_deleted: collected, dry_run })
}

/// Collects a tenant's garbage, and returns how many memories had newly expired.
pub async fn collect(app: &App, tenant: TenantId) -> Result<usize> {
    // Save buffered accesses first, because a recent recall may have extended a memory's expiry.
    app.flush_accesses(tenant).await?;
    let storage = &app.config.storage;
    let now = Time::now();
    let confirmed = confirmed_time(app, tenant).await?;
    if confirmed >= now {
        app.writer.commit(tenant, recalls::PruneRecalls).await?;
        app.writer.commit(tenant, PruneDepartures).await?;
        governance::pending::expire(app, tenant).await?;
    }
    let erasing = |target| Sweep { target, cutoff: confirmed, keeps_text: false };
    sweep(app, tenant, Sweep { target: SweepTarget::ExpiredTooEarly, cutoff: now, keeps_text: true }).await?;
    let expiring = if storage.archives() {
        Sweep { target: SweepTarget::Expired, cutoff: now, keeps_text: true }
    } else {
        erasing(SweepTarget::Expired)
    };
    let expired = sweep(app, tenant, expiring).await?;
    if let Some(days) = storage.archive_days() {
        sweep(app, tenant, erasing(SweepTarget::ArchivedFor { days })).await?;
    }
    sweep(app, tenant, erasing(SweepTarget::ExpiredSessionRecords)).await?;
    erase_expired_files(app, tenant, confirmed).await?;
    Ok(expired)
}

/// The cutoff time for erasing data. It is normally now, but lags for an hour after an idle period or a clock
/// jump, so that a wrong clock erases nothing.
pub async fn confirmed_time(app: &App, tenant: TenantId) -> Result<Time> {
    let now = Time::now();
    let mut conn = app.db.read(tenant).await?;
    let confirmed = journal::confirmed_time(&mut conn).await?;
    if confirmed < now && !journal::has_recent_entry(&mut conn).await? {
        drop(conn);
        app.writer.commit(tenant, Entry::new(SYSTEM, RecordKind::Usage, "note_time", Vec::new())).await?;
    }
    Ok(confirmed)
}

/// Erases expired offloads and transcripts once any grace period is over. They are large, so they do not stay
/// in the archive like other memories.
async fn erase_expired_files(app: &App, tenant: TenantId, cutoff: Time) -> Result<()> {
    for carrier in [AttachmentKind::Offload, AttachmentKind::Transcript] {
        let query =
            memories::of_family(memories::select(), &carrier.family()).push(" AND archived_at = expires_at");
        let mut pages = memories::Pager::for_selective_query(query, ROWS_PER_COMMIT);
        while let Some(page) = pages.next(app.db.read(tenant).await?).await? {
            let is_past_grace = |memory: &Memory| {
                let fields = memory.fields();
                let transcripts = &app.config.transcripts;
                let grace = if carrier == AttachmentKind::Offload {
                    0
                } else {
                    transcripts.grace_secs(&fields.namespace)
                };
                fields.attachment_kind().is_some()
                    && fields.expires_at.is_some_and(|end| end.plus_seconds(grace) <= cutoff)
            };
            let ids = Vec::from_iter(page.into_iter().filter(is_past_grace).map(|memory| memory.id));
            if !ids.is_empty() {
                app.writer
                    .commit(tenant, Sweep { target: SweepTarget::ExpiredIds(ids), cutoff, keeps_text: false })
                    .await?;
            }
        }
    }
    Ok(())
}

async fn sweep(app: &App, tenant: TenantId, sweep: Sweep) -> Result<usize> {
    // Check for work before taking the write lock. In a large store the scan can be slow and usually finds
    // nothing, so writers should not wait for it.
    if app.db.read(tenant).await?.optional(sweep.ids(1)).await?.is_none() {
        return Ok(0);
    }
    let mut total = 0;
    loop {
        let swept = app.writer.commit(tenant, sweep.clone()).await?;
        total += swept;
        if swept < ROWS_PER_COMMIT {
            return Ok(total);
        }
    }
}

#[derive(Clone)]
enum SweepTarget {
    Expired,
    /// Memories that were marked as expired too early, by a clock that ran fast.
    ExpiredTooEarly,
    ExpiredIds(Vec<String>),
    /// Expired session records. By then, pages hold whatever was worth keeping from them.
    ExpiredSessionRecords,
    ArchivedFor {
        days: u32,
    },
}

impl SweepTarget {
    fn ids(&self, now: Time) -> Sql {
        let query = Sql::new("SELECT id FROM memories WHERE tenant_id = @tenant");
        match self {
            Self::Expired => query.push(" AND archived_at IS NULL AND expires_at <= ?").bind(now),
            Self::ExpiredTooEarly => query.push(" AND archived_at = expires_at AND expires_at > ?").bind(now),
            Self::ExpiredIds(ids) => query.push(" AND archived_at = expires_at AND id").in_list(ids),
            Self::ExpiredSessionRecords => memories::of_families(query, RECORD_FAMILY_PREFIX)
                .push(" AND archived_at = expires_at AND expires_at <= ?")
                .bind(now),
            // Skills are exempt, so that their archived earlier versions stay readable.
            Self::ArchivedFor { days } => query
                .push(" AND archived_at <= ? AND COALESCE(family, '') <> ?")
                .bind(now.minus_days(*days))
                .bind(AttachmentKind::Skill.family()),
        }
    }
}

#[derive(Clone)]
struct Sweep {
    target: SweepTarget,
    cutoff: Time,
    keeps_text: bool,
}

impl Sweep {
    fn ids(&self, limit: usize) -> Sql {
        // Never erase a memory that has rivals. Only its head has expired, and a rival version may have been
        // meant to last.
        let spared = if self.keeps_text { "" } else { " AND rivals IS NULL" };
        self.target.ids(self.cutoff).push(spared).push(" LIMIT ?").bind(limit)
    }
}

impl SingleChange for Sweep {
    type Outcome = usize;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<usize> {
        let ids: Vec<String> = txn.conn().map(self.ids(ROWS_PER_COMMIT), |row| row.get("id")).await?;
        let count = ids.len();
        if count > 0 {
            let mark =
                Sql::new("UPDATE memories SET archived_at = expires_at WHERE tenant_id = @tenant AND id");
            let (action, statements) = if let SweepTarget::ExpiredTooEarly = self.target {
                let unmark =
                    Sql::new("UPDATE memories SET archived_at = NULL WHERE tenant_id = @tenant AND id");
                txn.stage([unmark.in_list(&ids)]);
                txn.record(Entry::new(SYSTEM, RecordKind::Usage, "rebuild", ids));
                return Ok(count);
            } else if self.keeps_text {
                (tables::EXPIRE, vec![mark.in_list(&ids)])
            } else {
                let mut meter = QuotaMeter::default();
                let query = memories::select().push(" AND id").in_list(&ids);
                let (_, dropped) = memories::load_skipping_corrupt(txn.conn(), query).await?;
                for memory in dropped.iter() {
                    meter.release(&memory.state);
                }
                meter.stage(txn);
                let changes = dropped
                    .iter()
                    .filter_map(|it| Some((it.id.clone(), SourceChange::for_archive_purge(it)?)));
                let goes_too = |id: &str| ids.iter().any(|dropped| dropped == id).then_some(None);
                let consequences =
                    derived::propagate_changes(txn.conn(), Vec::from_iter(changes), goes_too).await?;
                derived::stage(txn, consequences)?;
                (tables::DROP_EXPIRED, tables::drop_expired(&ids))
            };
            txn.stage(statements);
            txn.record(Entry::new(SYSTEM, RecordKind::Memory, action, ids));
        }
        Ok(count)
    }
}

struct PruneDepartures;

impl SingleChange for PruneDepartures {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        txn.stage([departures::prune(), ai_memory_federation::replication::erasures::prune(Time::now())]);
        Ok(())
    }
}
