//! The `check_duplicate` operation, which finds the stored memory that is most like a text.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, rules};
use ai_memory_search::ranking::similar::{self, SimilarityHit};
use ai_memory_search::{Filter, Query, prepare_scan};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};
use crate::embedding::TenantEmbedder;
use crate::recall::filters::FilterParams;
use crate::recall::hits::{load_visible, round_score, top_hits};
use crate::recall::retrieval::RecallMode;

const DEFAULT_THRESHOLD: f64 = 0.85;
const LOWEST_THRESHOLD: f64 = 0.5;
/// How many of the best keyword matches are compared with the text.
const MAX_KEYWORD_CANDIDATES: usize = 20;

pub const CHECK_DUPLICATE: OpId<CheckDuplicateRequest, CheckDuplicateResponse> = OpId::new("check_duplicate");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            CHECK_DUPLICATE,
            Access::Read,
            "Find the stored memory that is most like a text",
            check_duplicate,
        )
        .reads_a_project()
        .route(Method::Post, "/check_duplicate")
        .for_users()
        .tool(Family::Power)
        .command("check-duplicate", &[])
        .example(json!({ "title": "Prices are integer cents", "content": "Floats drift on long invoices." })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct CheckDuplicateRequest {
    /// The title of the memory to check.
    title: Option<String>,
    /// The text of the memory to check.
    content: String,
    /// Look only in this namespace.
    namespace: Option<String>,
    /// The minimum similarity for a duplicate. The default is 0.85, and values below 0.5 count as 0.5.
    threshold: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct CheckDuplicateResponse {
    is_duplicate: bool,
    threshold: f64,
    nearest: Option<SimilarMemory>,
    /// The id of `nearest`, if it is a duplicate.
    suggested_merge: Option<String>,
    candidates_scanned: usize,
    /// How similarity was measured: by the fraction of shared words or, in `hybrid` mode, by the vectors'
    /// cosine similarity if that is higher.
    mode: RecallMode,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SimilarMemory {
    pub id: String,
    pub title: String,
    pub namespace: String,
    /// The similarity, from 0 to 1.
    pub similarity: f64,
}

impl SimilarMemory {
    /// Summarises those of the `similar` memories that are among the `loaded` ones.
    pub(super) fn list(similar: &[SimilarityHit], loaded: &[Memory]) -> Vec<Self> {
        let summary = |(id, similarity): &SimilarityHit| {
            Some(Self::new(loaded.iter().find(|it| it.id == *id)?, *similarity))
        };
        similar.iter().filter_map(summary).collect()
    }

    fn new(memory: &Memory, similarity: f32) -> Self {
        let fields = memory.fields();
        Self {
            id: memory.id.clone(),
            title: fields.title.clone(),
            namespace: fields.namespace.clone(),
            similarity: round_score(similarity),
        }
    }
}

async fn check_duplicate(
    ctx: RequestContext,
    input: CheckDuplicateRequest,
) -> Result<CheckDuplicateResponse> {
    rules::content(&input.content)?;
    let title = input.title.unwrap_or_else(|| ai_memory_core::model::title_for(&input.content));
    rules::title(&title)?;
    let threshold = input.threshold.unwrap_or(DEFAULT_THRESHOLD);
    rules::require(threshold <= 1.0, "threshold", "must be at most 1")?;
    let threshold = threshold.max(LOWEST_THRESHOLD);
    let filter = FilterParams::in_namespace(input.namespace).into_index_filter(&ctx)?;

    let mut candidates = Vec::new();
    let mut scanned = 0;
    let mut mode = RecallMode::Keyword;

    if let Some(embedding) = TenantEmbedder::serving(&ctx).await?
        && let Some(meaning) = embedding.embed_text(&title, &input.content).await
    {
        let (view, _) = embedding.current_view(&filter).await?;
        prepare_scan(&view, &filter, Some(&meaning)).await?;
        let (closest, compared) = similar::by_meaning(&view, &filter, &meaning, 1);
        candidates = load_summaries(&ctx, &filter, closest).await?;
        scanned = compared;
        mode = RecallMode::Hybrid;
    }
    // Also compare by keywords, which finds a copy that has no vector or that the model may not read.
    let text = format!("{title}\n{}", input.content);
    let matches = top_hits(&ctx, &Query::any_word(&text), &filter, MAX_KEYWORD_CANDIDATES).await?;
    scanned = scanned.max(matches.len());
    candidates.extend(matches.iter().map(|found| {
        let fields = found.memory.fields();
        SimilarMemory::new(
            &found.memory,
            similar::overlap(&text, &format!("{}\n{}", fields.title, fields.content)),
        )
    }));
    let nearest = candidates.into_iter().max_by(|a, b| a.similarity.total_cmp(&b.similarity));
    let suggested_merge =
        nearest.as_ref().filter(|nearest| nearest.similarity >= threshold).map(|nearest| nearest.id.clone());
    Ok(CheckDuplicateResponse {
        is_duplicate: suggested_merge.is_some(),
        threshold,
        nearest,
        suggested_merge,
        candidates_scanned: scanned,
        mode,
    })
}

async fn load_summaries(
    ctx: &RequestContext,
    filter: &Filter,
    similar: Vec<SimilarityHit>,
) -> Result<Vec<SimilarMemory>> {
    let ids: Vec<String> = similar.iter().map(|(id, _)| id.clone()).collect();
    Ok(SimilarMemory::list(&similar, &load_visible(ctx, filter, &ids).await?))
}
