//! The `browse` operation, which lists memories or searches them as the user types, and `inspect`, which
//! reads one.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Kind, MemoryView, Tier, Time, rules, truncate_with_ellipsis};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::recall::hits::{Assessment, LoadedHit, round_score};
use ai_memory_engine::recall::query_hooks::HookQuery;
use ai_memory_engine::recall::retrieval::{RecallMode, RetrievalRequest, retrieve};
use ai_memory_search::{Explanation, Filter, Lifetime};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{EXCERPT_BYTES, MemoryCard, NamespaceFilter, list_newest};

const MAX_HITS: usize = 50;

pub const BROWSE: OpId<With<NamespaceFilter, BrowseRequest>, BrowseResponse> = OpId::new("browse");
pub const INSPECT: OpId<MemoryIdParams, InspectResponse> = OpId::new("inspect");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(BROWSE, Access::Read, "List the last changed memories, or rank them as recall would", browse)
            .excluding(&[("query", &["cursor"])])
            .route(Method::Get, "/browse")
            .example(json!({ "query": "pric", "namespace": "shop" })),
        Op::new(INSPECT, Access::Read, "Read a live or archived memory, with what you may do to it", inspect)
            .route(Method::Get, "/browse/{id}")
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct BrowseRequest {
    /// A question or keywords. The last word may be incomplete, unless a space follows it.
    query: Option<String>,
    kind: Option<Kind>,
    tier: Option<Tier>,
    tag: Option<String>,
    /// Only memories that this agent wrote.
    agent: Option<String>,
    /// Only memories that this principal owns.
    owner: Option<String>,
    /// Only memories created at or after this time.
    since: Option<Time>,
    /// List archived and expired memories instead of live ones.
    #[serde(default)]
    archived: bool,
    /// The most memories to return: 30 by default, and at most 50 with a query.
    limit: Option<usize>,
    /// The previous page's `next_cursor`. A search with `query` returns only one page.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BrowsedMemory)]
struct BrowsedMemory {
    #[serde(flatten)]
    card: MemoryCard,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<Explanation>,
    #[serde(flatten)]
    assessment: Assessment,
    /// In a search, the ids of the memories that supersede this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    superseded_by: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct BrowseResponse {
    memories: Vec<BrowsedMemory>,
    next_cursor: Option<String>,
    /// The recall mode that the search used. Null without a query.
    mode: Option<RecallMode>,
}

async fn browse(
    ctx: RequestContext,
    With(subtree, mut input): With<NamespaceFilter, BrowseRequest>,
) -> Result<BrowseResponse> {
    for (field, text) in [("tag", &mut input.tag), ("agent", &mut input.agent), ("owner", &mut input.owner)] {
        text.take_if(|text| text.is_empty());
        text.iter().try_for_each(|text| rules::short_text(field, text))?;
    }
    match input.query.take().filter(|query| !query.trim().is_empty()) {
        Some(query) => rank(&ctx, subtree, query, input).await,
        None => list(&ctx, &subtree, &input).await,
    }
}

async fn list(
    ctx: &RequestContext,
    subtree: &NamespaceFilter,
    input: &BrowseRequest,
) -> Result<BrowseResponse> {
    let narrow = |query| {
        let query = if input.archived { memories::archived } else { memories::live }(query, Time::now());
        let query = memories::tagged(subtree.restrict_to_visible(ctx, query)?, input.tag.as_deref())
            .and_if("tier = ?", input.tier.map(|tier| tier.to_string()))
            .and_if("agent = ?", input.agent.as_ref())
            .and_if("owner = ?", input.owner.as_ref())
            .and_if("created_at >= ?", input.since);
        let named = input.kind.map(|kind| format!(r#""memory_kind":"{kind}""#));
        Ok(named.iter().fold(query, |query, named| memories::state_contains(query, named)))
    };
    let (mut page, next_cursor) =
        list_newest(ctx, narrow, input.cursor.as_deref(), ctx.page_size(input.limit, 30)).await?;
    page.retain(|memory| input.kind.is_none_or(|kind| memory.fields().memory_kind == kind));
    let rows = page.iter().map(|memory| BrowsedMemory {
        card: MemoryCard::new(ctx, memory),
        score: None,
        explain: None,
        assessment: Assessment::default(),
        superseded_by: Vec::new(),
    });
    Ok(BrowseResponse { memories: rows.collect(), next_cursor, mode: None })
}

async fn rank(
    ctx: &RequestContext,
    NamespaceFilter { namespace }: NamespaceFilter,
    query: String,
    input: BrowseRequest,
) -> Result<BrowseResponse> {
    rules::query("query", &query)?;
    let hook_query =
        HookQuery { query, namespace, limit: input.limit }.run_pre_hooks(ctx, HookEvent::PreSearch).await?;
    let filter = Filter {
        namespace_prefix: NamespaceFilter { namespace: hook_query.namespace.clone() }.prefix()?.to_owned(),
        lifetime: if input.archived { Lifetime::Archived } else { Lifetime::Live },
        kinds: Vec::from_iter(input.kind),
        tier: input.tier,
        tags: Vec::from_iter(input.tag),
        agent: input.agent,
        owner: input.owner,
        since: input.since,
        ..Filter::new(ctx.caller.viewer())
    };
    let text = rules::query("query", &hook_query.query)?;
    let limit = hook_query.limit.unwrap_or(30).min(MAX_HITS);
    let is_unfinished = !hook_query.query.ends_with(char::is_whitespace);
    let question = RetrievalRequest { is_unfinished, ..RetrievalRequest::new(text, limit) };
    let retrieved = retrieve(ctx, question, &filter).await?;
    hook_query.run_post_hooks(ctx, HookEvent::PostSearch, &retrieved.found).await;
    let row = |LoadedHit { memory, hit }: &LoadedHit| {
        let mut card = MemoryCard::new(ctx, memory);
        if let Some(passage) = ai_memory_search::best_passage(
            &memory.fields().content,
            &retrieved.query,
            &hit.sentence_similarities,
        ) {
            card.excerpt = truncate_with_ellipsis(&passage, EXCERPT_BYTES);
        }
        BrowsedMemory {
            card,
            score: Some(round_score(hit.parts.total())),
            explain: Some(hit.parts.rounded()),
            assessment: Assessment::from(hit),
            superseded_by: hit.superseded_by.clone(),
        }
    };
    Ok(BrowseResponse {
        memories: retrieved.found.iter().map(row).collect(),
        next_cursor: None,
        mode: Some(retrieved.mode),
    })
}

#[derive(Serialize, ToSchema)]
pub struct InspectResponse {
    card: MemoryCard,
    memory: MemoryView,
}

async fn inspect(ctx: RequestContext, target: MemoryIdParams) -> Result<InspectResponse> {
    let memory = target.find(&ctx).await?;
    Ok(InspectResponse { card: MemoryCard::new(&ctx, &memory), memory: memory.into() })
}
