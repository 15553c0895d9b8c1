//! The `make_lasting` operation, which makes permanent the memories that are in the mid tier only because an
//! earlier release defaulted to it.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Fields, MAX_LISTED, Memory, Tier, Time, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};
use crate::write::authorship::Authorship;
use crate::write::change::MemoryChange;
use crate::write::{self, Refusals};

const ROWS_PER_COMMIT: usize = 1000;

pub const MAKE_LASTING: OpId<MakeLastingRequest, MakeLastingResponse> = OpId::new("make_lasting");

pub fn ops() -> Vec<Op> {
    let summary = "Keep for good the memories that an earlier release made mid-term, expired ones too";
    vec![
        Op::new(MAKE_LASTING, Access::Admin, summary, make_lasting)
            .route(Method::Post, "/make_lasting")
            .scans()
            .command("make-lasting", &[])
            .prints("{expiring} memories will no longer expire, and {expired} are back from the archive"),
    ]
}

/// Narrows a query to the mid-tier memories that an earlier release wrote. They are recognised by having an
/// expiry but no `expiry_source`, which this release always records.
fn expiring_by_default(query: Sql) -> Sql {
    query.push(
        " AND tier = 'mid' AND expires_at IS NOT NULL AND (archived_at IS NULL OR archived_at = expires_at) \
         AND replace(state, '\"expiry_source\"', '') = state",
    )
}

/// Counts the tenant's memories that `make_lasting` would keep, as (not yet expired, already expired).
pub async fn count(conn: &mut Conn) -> Result<(i64, i64)> {
    let query = Sql::new(
        "SELECT COUNT(*) AS total, COUNT(CASE WHEN expires_at <= ? THEN 1 END) AS expired \
         FROM memories WHERE tenant_id = @tenant",
    );
    let row = conn.one(expiring_by_default(query.bind(Time::now()))).await?;
    let total: i64 = row.get("total")?;
    let expired: i64 = row.get("expired")?;
    Ok((total - expired, expired))
}

#[derive(Deserialize, ToSchema)]
pub struct MakeLastingRequest {
    /// Only this namespace.
    namespace: Option<String>,
    /// List the memories that would be made permanent, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize, ToSchema)]
pub struct MakeLastingResponse {
    /// The number of affected memories that had not yet expired.
    expiring: usize,
    /// The number of affected memories that had already expired.
    expired: usize,
    dry_run: bool,
    /// The first 100 affected memories that you may read.
    rows: Vec<KeptMemory>,
    #[serde(flatten)]
    refusals: Refusals,
}

#[derive(Serialize, ToSchema)]
#[schema(as = KeptMemory)]
struct KeptMemory {
    id: String,
    title: String,
    namespace: String,
}

async fn make_lasting(
    ctx: RequestContext,
    MakeLastingRequest { namespace, dry_run }: MakeLastingRequest,
) -> Result<MakeLastingResponse> {
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let caller = ctx.caller.with_admin_view();
    let now = Time::now();
    let query = expiring_by_default(caller.owned_viewer().restrict(memories::select()));
    let mut pages = memories::Pager::new(query.and_if("namespace = ?", namespace), ROWS_PER_COMMIT);
    let mut answer = MakeLastingResponse { dry_run, ..MakeLastingResponse::default() };
    while let Some(mut page) = pages.next(ctx.read().await?).await? {
        if !dry_run {
            let keep = |memory: &Memory| {
                MemoryChange::amend(&caller, memory, "promote", Authorship::unsigned(), |fields| {
                    fields.tier = Tier::Long;
                    fields.expire_by_tier(None);
                })
            };
            let outcomes = write::commit_all(&ctx, page.iter().map(keep).collect()).await?;
            answer.refusals.record(&outcomes);
            page = page
                .into_iter()
                .zip(outcomes)
                .filter_map(|(memory, done)| done.ok().map(|_| memory))
                .collect();
        }
        for memory in page {
            *if memory.is_live(now) { &mut answer.expiring } else { &mut answer.expired } += 1;
            let is_listed = answer.rows.len() < MAX_LISTED && ctx.caller.viewer().sees(&memory);
            let Fields { title, namespace, .. } = memory.state.fields;
            answer.rows.extend(is_listed.then_some(KeptMemory { id: memory.id, title, namespace }));
        }
    }
    Ok(answer)
}
