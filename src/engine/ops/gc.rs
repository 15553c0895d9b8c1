//! Expired memories are hidden at once. Collection only does the bookkeeping, and frees the space.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Carrier, Family, Memory, RECORD_FAMILIES, SYSTEM, SourceChange, TenantId, Time};
use ai_memory_federation::replication::derived;
use ai_memory_store::auth::{Access, Meter};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::{self, Commit, Entry, RecordKind, SingleChange};
use ai_memory_store::tables::{self, departures, memories, recalls};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::{App, Call, Method, Op};
use crate::governance;

const ROWS_PER_COMMIT: usize = 1024;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("gc", Access::Admin, "Move expired memories to the archive now", gc)
            .route(Method::Post, "/gc")
            .tool(Family::Lifecycle)
            .command("gc", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Gc {
    /// Count them, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct Collected {
    collected: usize,
    /// The same number, under its name in the REST API of ai-memory 0.10.
    expired_deleted: usize,
    dry_run: bool,
}

async fn gc(call: Call, Gc { dry_run }: Gc) -> Result<Collected> {
    let collected = if dry_run {
        call.app.fold_accesses(call.caller.tenant).await?;
        call.read().await?.all(Due::Expired.ids(Time::now())).await?.len()
    } else {
        collect(&call.app, call.caller.tenant).await?
    };
    Ok(Collected { collected, expired_deleted: collected, dry_run })
}

/// Returns how many memories had newly expired.
pub async fn collect(app: &App, tenant: TenantId) -> Result<usize> {
    // A recall that has not been folded yet may be keeping a memory alive.
    app.fold_accesses(tenant).await?;
    let (storage, now, confirmed) = (&app.config.storage, Time::now(), confirmed_time(app, tenant).await?);
    if confirmed >= now {
        app.writer.commit(tenant, recalls::Prune).await?;
        app.writer.commit(tenant, PruneDepartures).await?;
        governance::pending::expire(app, tenant).await?;
    }
    let erasing = |due| Sweep { due, by: confirmed, keeps_text: false };
    sweep(app, tenant, Sweep { due: Due::MarkedEarly, by: now, keeps_text: true }).await?;
    let expiring = if storage.archives() {
        Sweep { due: Due::Expired, by: now, keeps_text: true }
    } else {
        erasing(Due::Expired)
    };
    let expired = sweep(app, tenant, expiring).await?;
    if let Some(days) = storage.archive_days() {
        sweep(app, tenant, erasing(Due::ArchivedFor { days })).await?;
    }
    sweep(app, tenant, erasing(Due::SpentRecords)).await?;
    drop_spent_files(app, tenant, confirmed).await.map(|()| expired)
}

/// The time by which things may be erased. After an idle spell or a jump of the clock, it stays behind for an hour.
pub async fn confirmed_time(app: &App, tenant: TenantId) -> Result<Time> {
    let (now, mut conn) = (Time::now(), app.db.read(tenant).await?);
    let confirmed = journal::confirmed_time(&mut conn).await?;
    if confirmed < now && !journal::has_witnessed_now(&mut conn).await? {
        drop(conn);
        app.writer.commit(tenant, Entry::new(SYSTEM, RecordKind::Usage, "note_time", Vec::new())).await?;
    }
    Ok(confirmed)
}

/// Offloads and transcripts are bulky, so those that have expired do not wait in the archive like other memories.
async fn drop_spent_files(app: &App, tenant: TenantId, by: Time) -> Result<()> {
    for carrier in [Carrier::Offload, Carrier::Transcript] {
        let query =
            memories::of_family(memories::select(), &carrier.family()).push(" AND archived_at = expires_at");
        let mut pages = memories::Pages::of_few(query, ROWS_PER_COMMIT);
        while let Some(page) = pages.next(app.db.read(tenant).await?).await? {
            let is_spent = |memory: &Memory| {
                let (fields, transcripts) = (memory.fields(), &app.config.transcripts);
                let grace =
                    if carrier == Carrier::Offload { 0 } else { transcripts.grace_secs(&fields.namespace) };
                fields.carrier().is_some()
                    && fields.expires_at.is_some_and(|end| end.plus_seconds(grace) <= by)
            };
            let ids = Vec::from_iter(page.into_iter().filter(is_spent).map(|memory| memory.id));
            if !ids.is_empty() {
                app.writer
                    .commit(tenant, Sweep { due: Due::ExpiredAmong(ids), by, keeps_text: false })
                    .await?;
            }
        }
    }
    Ok(())
}

async fn sweep(app: &App, tenant: TenantId, sweep: Sweep) -> Result<usize> {
    // Looking can take long in a large store, and mostly finds nothing, so writers do not wait for it.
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
enum Due {
    Expired,
    /// As expired, by a clock that ran fast.
    MarkedEarly,
    ExpiredAmong(Vec<String>),
    /// Of sessions. What they were worth is in pages by then.
    SpentRecords,
    ArchivedFor {
        days: u32,
    },
}

impl Due {
    fn ids(&self, now: Time) -> Sql {
        let query = Sql::new("SELECT id FROM memories WHERE tenant_id = @tenant");
        match self {
            Self::Expired => query.push(" AND archived_at IS NULL AND expires_at <= ?").bind(now),
            Self::MarkedEarly => query.push(" AND archived_at = expires_at AND expires_at > ?").bind(now),
            Self::ExpiredAmong(ids) => query.push(" AND archived_at = expires_at AND id").within(ids),
            Self::SpentRecords => memories::of_families(query, RECORD_FAMILIES)
                .push(" AND archived_at = expires_at AND expires_at <= ?")
                .bind(now),
            // A skill's earlier versions stay readable.
            Self::ArchivedFor { days } => query
                .push(" AND archived_at <= ? AND COALESCE(family, '') <> ?")
                .bind(now.minus_days(*days))
                .bind(Carrier::Skill.family()),
        }
    }
}

#[derive(Clone)]
struct Sweep {
    due: Due,
    by: Time,
    keeps_text: bool,
}

impl Sweep {
    fn ids(&self, limit: usize) -> Sql {
        // Only the head has run out. Another version may have been meant to last.
        let spared = if self.keeps_text { "" } else { " AND rivals IS NULL" };
        self.due.ids(self.by).push(spared).push(" LIMIT ?").bind(limit)
    }
}

impl SingleChange for Sweep {
    type Outcome = usize;

    async fn decide(&self, commit: &mut Commit) -> Result<usize> {
        let ids: Vec<String> = commit.conn().map(self.ids(ROWS_PER_COMMIT), |row| row.get("id")).await?;
        let count = ids.len();
        if count > 0 {
            let mark =
                Sql::new("UPDATE memories SET archived_at = expires_at WHERE tenant_id = @tenant AND id");
            let (action, statements) = if let Due::MarkedEarly = self.due {
                let unmark =
                    Sql::new("UPDATE memories SET archived_at = NULL WHERE tenant_id = @tenant AND id");
                commit.stage([unmark.within(&ids)]);
                commit.record(Entry::new(SYSTEM, RecordKind::Usage, "rebuild", ids));
                return Ok(count);
            } else if self.keeps_text {
                (tables::EXPIRE, vec![mark.within(&ids)])
            } else {
                let mut meter = Meter::default();
                let query = memories::select().push(" AND id").within(&ids);
                let (_, dropped) = memories::readable(commit.conn(), query).await?;
                dropped.iter().for_each(|memory| meter.release(&memory.state));
                meter.stage(commit);
                let changes = dropped
                    .iter()
                    .filter_map(|it| Some((it.id.clone(), SourceChange::of_clearing_away(it)?)));
                let goes_too = |id: &str| ids.iter().any(|dropped| dropped == id).then_some(None);
                let consequences =
                    derived::consequences(commit.conn(), Vec::from_iter(changes), goes_too).await?;
                derived::stage(commit, consequences)?;
                (tables::DROP_EXPIRED, tables::drop_expired(&ids))
            };
            commit.stage(statements);
            commit.record(Entry::new(SYSTEM, RecordKind::Memory, action, ids));
        }
        Ok(count)
    }
}

struct PruneDepartures;

impl SingleChange for PruneDepartures {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        commit.stage([departures::prune()]);
        Ok(())
    }
}
