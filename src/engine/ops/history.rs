//! The `history` operation, which lists a memory's revisions.

use ai_memory_core::error::Result;
use ai_memory_core::model::{AttestLevel, Family, Fields, Memory, Revision, Time};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::revisions::{self, DecodedRevision};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use crate::lookup::MemoryIdParams;

const ROWS_PER_QUERY: usize = 64;

pub const HISTORY: OpId<With<MemoryIdParams, HistoryRequest>, HistoryResponse> = OpId::new("history");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(HISTORY, Access::Read, "List what a memory said at each version, newest first", history)
            .route(Method::Get, "/memories/{id}/history")
            .for_users()
            .tool(Family::Other)
            .command("history", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct HistoryRequest {
    /// The most revisions to return. The default is 50.
    pub limit: Option<usize>,
    /// The number of revisions to skip.
    pub offset: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HistoryResponse {
    pub id: String,
    pub revisions: Vec<PastRevision>,
    pub count: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PastRevision {
    pub revision: String,
    pub parents: Vec<String>,
    /// The change that made this revision: `store`, `merge`, `update`, `promote`, `archive`, `restore`,
    /// `grant`, `revoke`, `reown`, `resolve`, `purge` or `import`.
    pub action: String,
    /// The agent that made this revision.
    pub author: String,
    /// The principal that the authoring agent acted for.
    pub principal: String,
    pub updated_at: Time,
    pub attest_level: AttestLevel,
    /// The signature, its key's id, and what is needed to verify it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub proof: Option<ai_memory_core::model::Proof>,
    #[serde(flatten)]
    pub fields: Fields,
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
