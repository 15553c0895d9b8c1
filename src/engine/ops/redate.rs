//! The `redate` operation, which repairs the future dates that a fast clock wrote.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{AttachmentKind, Fields, Page, Time};
use ai_memory_store::auth::Access;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, Cursor, RewindClock};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};
use crate::write::change::{Alteration, MemoryChange};

const ROWS_PER_COMMIT: usize = 500;
const ENTRIES_PER_PAGE: usize = 5000;

pub const REDATE: OpId<RedateRequest, RedateResponse> = OpId::new("redate");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(REDATE, Access::Admin, "Mend the dates that a fast clock put in the future", redate)
            .route(Method::Post, "/redate")
            .command("redate", &[])
            .prints("found {dated_ahead} memories dated in the future in the tenant {tenant}, and redated {redated}"),
    ]
}

fn future_dated(query: Sql) -> Sql {
    query
        .push(" AND (created_at > ? OR updated_at > ?)")
        .bind(Time::max_plausible())
        .bind(Time::max_plausible())
}

pub async fn count(conn: &mut Conn) -> Result<i64> {
    conn.one(future_dated(Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")))
        .await?
        .get("count")
}

#[derive(Deserialize, ToSchema)]
pub struct RedateRequest {
    /// Count the future-dated memories, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct RedateResponse {
    tenant: String,
    dated_ahead: usize,
    redated: usize,
    dry_run: bool,
}

async fn redate(ctx: RequestContext, RedateRequest { dry_run }: RedateRequest) -> Result<RedateResponse> {
    let ctx = ctx.with_admin_view().with_all_users();
    let query = future_dated(Sql::new("SELECT id FROM memories WHERE tenant_id = @tenant"));
    let ids: Vec<String> = ctx.read().await?.map(query, |row| row.get("id")).await?;
    let mut redated = 0;
    if !dry_run {
        ctx.commit(RewindClock).await?;
        let dates = estimate_dates(&ctx, HashSet::from_iter(&ids)).await?;
        for ids in ids.chunks(ROWS_PER_COMMIT) {
            let alteration = |id| Alteration::Redate(dates.get(id).copied().unwrap_or_else(Time::now));
            let changes = ids.iter().map(|id| MemoryChange::alter(&ctx.caller, id, alteration(id)));
            redated += crate::write::commit_skipping_deleted(&ctx, changes.collect()).await?;
        }
    }
    Ok(RedateResponse {
        tenant: ctx.caller.acl.tenant.name.clone(),
        dated_ahead: ids.len(),
        redated,
        dry_run,
    })
}

/// Estimates when each memory was really created: just after the last plausible stamp before its first
/// journal entry. This keeps the memories in their original order.
async fn estimate_dates(ctx: &RequestContext, ids: HashSet<&String>) -> Result<HashMap<String, Time>> {
    let mut dates = HashMap::new();
    let mut cursor = Cursor::default();
    let mut latest = None::<Time>;
    while dates.len() < ids.len() {
        let entries = journal::page(&mut ctx.read().await?, cursor, ENTRIES_PER_PAGE).await?;
        let Some((last, _)) = entries.last() else { break };
        cursor = *last;
        for (_, entry) in &entries {
            latest =
                latest.map(Time::just_after).max(Some(entry.stamp).filter(|it| *it <= Time::max_plausible()));
            for id in entry.subjects.split(' ').map(String::from).filter(|id| ids.contains(id)) {
                dates.entry(id).or_insert_with(|| latest.unwrap_or_else(Time::now));
            }
        }
    }
    Ok(dates)
}

/// Replaces the future dates in `fields` with `date`. An expiry that the fast clock set keeps its full
/// duration, counted from now.
pub(crate) fn fix_future_dates(fields: &mut Fields, date: Time) {
    let created_at = fields.created_at.instant;
    let horizon = Time::max_plausible();
    if created_at > horizon {
        fields.created_at = date.into();
        if let Some(end) = fields.expires_at.as_mut().filter(|end| **end > created_at) {
            *end = Time::from_micros(Time::now().micros() + (end.micros() - created_at.micros()));
        }
    }
    if fields.restated_at() > Some(horizon) {
        fields.restate(date);
    }
    // Sessions, handoffs and pages also keep timestamps in their metadata labels.
    let labels = fields
        .metadata
        .iter_mut()
        .filter(|(key, _)| [AttachmentKind::LABEL, Page::KEY].contains(&key.as_str()));
    let mut left = Vec::from_iter(labels.filter_map(|(_, label)| label.as_object_mut()));
    while let Some(members) = left.pop() {
        for (key, value) in members {
            if (key == "at" || key.ends_with("_at"))
                && Time::deserialize(&*value).is_ok_and(|it| it > horizon)
            {
                *value = date.to_string().into();
            } else if let Value::Object(inner) = value {
                left.push(inner);
            }
        }
    }
}
