//! The `history` operation, which lists a memory's revisions.

use ai_memory_core::error::Result;
use ai_memory_core::model::{AttestLevel, Family, Fields, Memory, Revision, Time};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::revisions::{self, DecodedRevision};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{EXAMPLE_ID, Method, Op, RequestContext, With};
use crate::lookup::MemoryIdParams;

const ROWS_PER_QUERY: usize = 64;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("history", Access::Read, "List what a memory said at each version, newest first", history)
            .route(Method::Get, "/memories/{id}/history")
            .tool(Family::Other)
            .command("history", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct HistoryRequest {
    /// 50 by default.
    limit: Option<usize>,
    /// How many to skip.
    offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct HistoryResponse {
    id: String,
    revisions: Vec<PastRevision>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct PastRevision {
    revision: String,
    parents: Vec<String>,
    /// `store`, `merge`, `update`, `promote`, `archive`, `restore`, `grant`, `revoke`, `reown`, `resolve`, `purge`
    /// or `import`.
    action: String,
    /// The agent that made this revision.
    author: String,
    /// The principal behind that agent.
    principal: String,
    updated_at: Time,
    attest_level: AttestLevel,
    /// The signature, its key's id, and what is needed to verify it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    proof: Option<ai_memory_core::model::Proof>,
    #[serde(flatten)]
    fields: Fields,
}

async fn history(
    ctx: RequestContext,
    With(target, paging): With<MemoryIdParams, HistoryRequest>,
) -> Result<HistoryResponse> {
    let head = target.find(&ctx).await?;
    let viewer = ctx.caller.viewer();
    let limit = ctx.page_size(paging.limit, 50);
    let offset = paging.offset.unwrap_or(0);
    // Sharing a memory does not reveal the revisions from when it was private. Only its owner sees all of
    // them, including after a change of owner.
    let is_owner = head.state.owner == ctx.caller.principal;
    let is_visible =
        |past: &Revision| is_owner || viewer.sees(&Memory { state: past.state.clone(), ..head.clone() });
    let mut conn = ctx.read().await?;
    let mut revisions = Vec::new();
    let mut to_skip = offset;
    for start in (0..).step_by(ROWS_PER_QUERY) {
        let mut page = revisions::page(&mut conn, &head.id, ROWS_PER_QUERY, start).await?;
        let is_last = page.len() < ROWS_PER_QUERY;
        page.retain(|past| is_visible(&past.revision));
        to_skip -= page.drain(..to_skip.min(page.len())).count();
        revisions.extend(page.into_iter().take(limit - revisions.len()).map(to_past_revision));
        if is_last || revisions.len() == limit {
            break;
        }
    }
    Ok(HistoryResponse { id: head.id, count: revisions.len(), revisions })
}

pub(crate) fn to_past_revision(
    DecodedRevision { id: revision, revision: past, .. }: DecodedRevision,
) -> PastRevision {
    PastRevision {
        revision,
        parents: past.parents,
        action: past.action,
        author: past.agent,
        principal: past.principal,
        updated_at: past.stamp,
        attest_level: past.state.attest_level(),
        proof: past.proof,
        fields: past.state.fields,
    }
}
