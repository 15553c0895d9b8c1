//! Which recalled memories were of use.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Time, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::recalls::{self, Cite};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Call, Method, Op};

const MAX_CITED: usize = 100;
const RECALLS_PER_PAGE: usize = 200;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "recall_observations",
            Access::Read,
            "List what your recalls returned, and which of it was cited",
            observations,
        )
        .route(Method::Post, "/memory_recall_observations")
        .tool(Family::Meta)
        .command("recall-observations", &[])
        .example(json!({ "consumed": true })),
    ]
}

/// What a new memory drew on.
#[derive(Deserialize, ToSchema)]
pub struct Citing {
    /// The recall that this memory draws on.
    recall_id: Option<String>,
    /// Which of that recall's memories it draws on.
    #[serde(default)]
    cited_memory_ids: Vec<String>,
}

impl Citing {
    pub fn check(self, call: &Call) -> Result<Option<Cite>> {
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
        Ok(Some(Cite { recall_id, principal: call.caller.principal.clone(), memory_ids }))
    }
}

#[derive(Deserialize, ToSchema)]
struct RecallObservations {
    /// Only this recall.
    recall_id: Option<String>,
    /// Only the memories that a later store cited, or only those that none did.
    consumed: Option<bool>,
    /// Only recalls at or after this time.
    since: Option<Time>,
    /// Only recalls at or before this time.
    until: Option<Time>,
    /// 200 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Observations {
    /// The newest recall first.
    observations: Vec<Observation>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Observation {
    recall_id: String,
    memory_id: String,
    /// The recall's `mode`.
    retriever: String,
    /// From 1.
    rank: usize,
    score: f64,
    consumed: bool,
    observed_at: Time,
}

async fn observations(call: Call, input: RecallObservations) -> Result<Observations> {
    call.app.recalls.save(call.caller.tenant, &call.app.writer).await?;
    let limit = call.page_size(input.limit, 200);
    let own = Some(&call.caller.principal).filter(|_| !call.caller.sees_all());
    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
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
    Ok(Observations { count: observations.len(), observations })
}
