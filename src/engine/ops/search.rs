use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, MemoryView, rules};
use ai_memory_search::{Filter, Lifetime, Query};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::without;
use crate::app::{Call, Method, Op, With};
use crate::recall::asking::Asking;
use crate::recall::filters::{Author, Filters};
use crate::recall::hits::{Found, best, rounded};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("search", Access::Read, "Find the memories that have all of these words", search)
            .reads_a_project()
            .route(Method::Get, "/search")
            .aliases(&[("q", "query")])
            .table("results")
            .tool(Family::Core)
            .tool_answer(|answer, _| without("memories", answer))
            .command("search", &["query"])
            .example(json!({ "query": "integer cents" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Search {
    /// The words to find. `OR` and `NOT` are operators.
    query: Option<String>,
    /// Only from exactly this source. `query` is then optional.
    source_uri: Option<String>,
    /// 20 by default.
    limit: Option<usize>,
    /// Also search archived and expired memories.
    #[serde(default)]
    include_archived: bool,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct ScoredMemory {
    #[serde(flatten)]
    pub memory: MemoryView,
    /// From 0 to 1, and comparable within one answer only.
    pub score: f64,
    /// The part of a long `content` that matches best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) passage: Option<String>,
}

impl ScoredMemory {
    pub(crate) fn new(Found { memory, hit }: Found, query: &Query) -> Self {
        let passage = ai_memory_search::best_passage(&memory.fields().content, query, &hit.sentences);
        let memory = MemoryView { superseded_by: hit.superseded_by, ..memory.into() };
        Self { memory, score: rounded(hit.parts.total()), passage }
    }
}

#[derive(Serialize, ToSchema)]
struct Results {
    results: Vec<ScoredMemory>,
    /// The same rows, where the Python SDK of ai-memory 0.10 looks for them.
    memories: Vec<ScoredMemory>,
    count: usize,
    query: String,
}

async fn search(
    call: Call,
    With(input, With(mut filters, author)): With<Search, With<Filters, Author>>,
) -> Result<Results> {
    let asking =
        Asking { query: input.query.unwrap_or_default(), namespace: filters.namespace, limit: input.limit };
    let asking = asking.amended_by(&call, HookEvent::PreSearch).await?;
    let text = asking.query.clone();
    filters.namespace = asking.namespace.clone();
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
        ..filters.for_index(&call)?
    };
    let found = best(&call, &query, &filter, call.page_size(asking.limit, 20)).await?;
    asking.announce(&call, HookEvent::PostSearch, &found).await;
    let results: Vec<_> = found.into_iter().map(|found| ScoredMemory::new(found, &query)).collect();
    Ok(Results { count: results.len(), memories: results.clone(), results, query: text })
}
