//! The `search` operation, which finds the memories that contain all of the given words.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, MemoryView, rules};
use ai_memory_search::{Filter, Lifetime, Query};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::remove_field;
use crate::app::{Method, Op, OpId, RequestContext, With};
use crate::recall::filters::{AuthorFilter, FilterParams};
use crate::recall::hits::{LoadedHit, round_score, top_hits};
use crate::recall::query_hooks::HookQuery;

pub const SEARCH: OpId<With<SearchRequest, With<FilterParams, AuthorFilter>>, SearchResponse> =
    OpId::new("search");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(SEARCH, Access::Read, "Find the memories that have all of these words", search)
            .reads_a_project()
            .route(Method::Get, "/search")
            .for_users()
            .aliases(&[("q", "query")])
            .table("results")
            .tool(Family::Core)
            .tool_response(|answer, _| remove_field("memories", answer))
            .command("search", &["query"])
            .example(json!({ "query": "integer cents" })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct SearchRequest {
    /// The words to find. `OR` and `NOT` are operators.
    pub query: Option<String>,
    /// Only from exactly this source. `query` is then optional.
    pub source_uri: Option<String>,
    /// 20 by default.
    pub limit: Option<usize>,
    /// Also search archived and expired memories.
    #[serde(default)]
    pub include_archived: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ScoredMemory {
    #[serde(flatten)]
    pub memory: MemoryView,
    /// The score by which the hits are ordered, from 0 to 1. Scores are comparable only within one response.
    pub score: f64,
    /// The part of a long `content` that matches best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
}

impl ScoredMemory {
    pub(crate) fn new(LoadedHit { memory, hit }: LoadedHit, query: &Query) -> Self {
        let passage =
            ai_memory_search::best_passage(&memory.fields().content, query, &hit.sentence_similarities);
        let memory = MemoryView { superseded_by: hit.superseded_by, ..memory.into() };
        Self { memory, score: round_score(hit.parts.total()), passage }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SearchResponse {
    pub results: Vec<ScoredMemory>,
    /// A copy of `results`, for the Python SDK of ai-memory 0.10.
    pub memories: Vec<ScoredMemory>,
    pub count: usize,
    pub query: String,
}

async fn search(
    ctx: RequestContext,
    With(input, With(mut filters, author)): With<SearchRequest, With<FilterParams, AuthorFilter>>,
) -> Result<SearchResponse> {
    let hook_query = HookQuery {
        query: input.query.unwrap_or_default(),
        namespace: filters.namespace,
        limit: input.limit,
    };
    let hook_query = hook_query.run_pre_hooks(&ctx, HookEvent::PreSearch).await?;
    let text = hook_query.query.clone();
    filters.namespace = hook_query.namespace.clone();
    let source_uri = input.source_uri.filter(|uri| !uri.is_empty());
    let query = match (text.trim(), &source_uri) {
        ("", None) => {
            return Err(Error::invalid(
                "query",
                "is required, as `query` or `q`, unless source_uri is given",
            ));
        }
        ("", Some(_)) => Query::everything(),
        _ => Query::all_words(rules::query("query", &text)?),
    };
    let agent = author.agent_id.filter(|id| !id.is_empty());
    let filter = Filter {
        agent,
        source_uri,
        lifetime: Lifetime::including_archived(input.include_archived),
        ..filters.into_index_filter(&ctx)?
    };
    let found = top_hits(&ctx, &query, &filter, ctx.page_size(hook_query.limit, 20)).await?;
    hook_query.run_post_hooks(&ctx, HookEvent::PostSearch, &found).await;
    let results: Vec<_> = found.into_iter().map(|found| ScoredMemory::new(found, &query)).collect();
    Ok(SearchResponse { count: results.len(), memories: results.clone(), results, query: text })
}
