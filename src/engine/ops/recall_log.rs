//! The recall log: which memories each recall returned, and which of them a later store cited.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Time, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::recalls::{self, RecordCitations};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};

const MAX_CITED: usize = 100;
const RECALLS_PER_PAGE: usize = 200;

pub const RECALL_OBSERVATIONS: OpId<RecallObservationsRequest, RecallObservationsResponse> =
    OpId::new("recall_observations");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            RECALL_OBSERVATIONS,
            Access::Read,
            "List what your recalls returned, and which of it was cited",
            list_recall_log,
        )
        .route(Method::Post, "/memory_recall_observations")
        .tool(Family::Meta)
        .command("recall-observations", &[])
        .example(json!({ "consumed": true })),
    ]
}

/// What a new memory drew on.
#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct CitationParams {
    /// The recall that this memory draws on.
    pub recall_id: Option<String>,
    /// Which of that recall's memories it draws on.
    #[serde(default)]
    pub cited_memory_ids: Vec<String>,
}

impl CitationParams {
    pub fn validate(self, ctx: &RequestContext) -> Result<Option<RecordCitations>> {
        let mut memory_ids = self.cited_memory_ids;
        let names_recall = memory_ids.is_empty() || self.recall_id.as_ref().is_some_and(|id| !id.is_empty());
        rules::require(names_recall, "recall_id", "is required with `cited_memory_ids`")?;
        let Some(recall_id) = self.recall_id.filter(|id| !id.is_empty() && !memory_ids.is_empty()) else {
            return Ok(None);
        };
        rules::short_text("recall_id", &recall_id)?;
        rules::require(
            memory_ids.len() <= MAX_CITED,
            "cited_memory_ids",
            format_args!("has more than {MAX_CITED}"),
        )?;
        memory_ids.iter().try_for_each(|id| rules::memory_id("cited_memory_ids", id))?;
        memory_ids.sort_unstable();
        memory_ids.dedup();
        Ok(Some(RecordCitations { recall_id, principal: ctx.caller.principal.clone(), memory_ids }))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RecallObservationsRequest {
    /// Return only the results of the recall with this id.
    recall_id: Option<String>,
    /// If true, return only memories that a later store cited. If false, only uncited ones.
    consumed: Option<bool>,
    /// Only recalls at or after this time.
    since: Option<Time>,
    /// Only recalls at or before this time.
    until: Option<Time>,
    /// The most rows to return. The default is 200.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct RecallObservationsResponse {
    /// The memories that recalls returned, newest recall first.
    observations: Vec<Observation>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Observation {
    recall_id: String,
    memory_id: String,
    /// The recall's `mode`.
    retriever: String,
    /// The memory's position in the recall's results, starting at 1.
    rank: usize,
    score: f64,
    consumed: bool,
    observed_at: Time,
}

async fn list_recall_log(
    ctx: RequestContext,
    input: RecallObservationsRequest,
) -> Result<RecallObservationsResponse> {
    ctx.app.recalls.save(ctx.caller.tenant, &ctx.app.writer).await?;
    let limit = ctx.page_size(input.limit, 200);
    let own = Some(&ctx.caller.principal).filter(|_| !ctx.caller.sees_all());
    let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let mut observations = Vec::new();
    for offset in (0usize..).step_by(RECALLS_PER_PAGE) {
        let mut query = recalls::select()
            .and_if("principal = ?", own)
            .and_if("id = ?", input.recall_id.as_ref().filter(|id| !id.is_empty()))
            .and_if("observed_at >= ?", input.since)
            .and_if("observed_at <= ?", input.until);
        if input.consumed == Some(true) {
            query =
                query.push(" AND id IN (SELECT recall_id FROM recall_citations WHERE tenant_id = @tenant)");
        }
        let query =
            query.push(" ORDER BY observed_at DESC, id LIMIT ? OFFSET ?").bind(RECALLS_PER_PAGE).bind(offset);
        let page = conn.map(query, recalls::decode).await?;
        if page.is_empty() {
            break;
        }
        let cited: HashSet<[String; 3]> = recalls::citations(&mut conn, &page).await?.into_iter().collect();
        for recall in page {
            let rows = recall.hits.into_iter().zip(1..).map(|((memory_id, score), rank)| Observation {
                consumed: cited.contains(&[recall.id.clone(), recall.principal.clone(), memory_id.clone()]),
                recall_id: recall.id.clone(),
                retriever: recall.retriever.clone(),
                observed_at: recall.observed_at,
                memory_id,
                rank,
                score,
            });
            observations
                .extend(rows.filter(|row| input.consumed.is_none_or(|consumed| consumed == row.consumed)));
        }
        if observations.len() >= limit {
            break;
        }
    }
    observations.truncate(limit);
    Ok(RecallObservationsResponse { count: observations.len(), observations })
}
