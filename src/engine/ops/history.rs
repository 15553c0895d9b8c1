use ai_memory_core::error::Result;
use ai_memory_core::model::{AttestLevel, Family, Fields, Memory, Revision, Time};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::revisions::{self, Shown};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;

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
struct Paging {
    /// 50 by default.
    limit: Option<usize>,
    /// How many to skip.
    offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct History {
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

async fn history(call: Call, With(target, paging): With<ById, Paging>) -> Result<History> {
    let (head, viewer) = (target.find(&call).await?, call.caller.viewer());
    let (limit, offset) = (call.page_size(paging.limit, 50), paging.offset.unwrap_or(0));
    // Sharing a memory does not share what it said while it was private. Handing it over does.
    let is_owner = head.state.owner == call.caller.principal;
    let is_visible =
        |past: &Revision| is_owner || viewer.sees(&Memory { state: past.state.clone(), ..head.clone() });
    let (mut conn, mut revisions, mut to_skip) = (call.read().await?, Vec::new(), offset);
    for start in (0..).step_by(ROWS_PER_QUERY) {
        let mut page = revisions::page(&mut conn, &head.id, ROWS_PER_QUERY, start).await?;
        let is_last = page.len() < ROWS_PER_QUERY;
        page.retain(|past| is_visible(&past.revision));
        to_skip -= page.drain(..to_skip.min(page.len())).count();
        revisions.extend(page.into_iter().take(limit - revisions.len()).map(past_revision));
        if is_last || revisions.len() == limit {
            break;
        }
    }
    Ok(History { id: head.id, count: revisions.len(), revisions })
}

pub(crate) fn past_revision(Shown { id: revision, revision: past, .. }: Shown) -> PastRevision {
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
