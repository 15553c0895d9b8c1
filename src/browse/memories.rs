//! The list of memories, searched as one types, and any one of them.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Kind, MemoryView, Tier, Time, rules, shortened};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op, With};
use ai_memory_engine::lookup::ById;
use ai_memory_engine::recall::asking::Asking;
use ai_memory_engine::recall::hits::{Found, rounded};
use ai_memory_engine::recall::retrieval::{Question, RecallMode, retrieve};
use ai_memory_search::{Explanation, Filter, Lifetime};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{Below, Card, EXCERPT_BYTES, newest};

const MAX_HITS: usize = 50;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "browse",
            Access::Read,
            "List the last changed memories, or rank them as recall would",
            browse,
        )
        .excluding(&[("query", &["cursor"])])
        .route(Method::Get, "/browse")
        .example(json!({ "query": "pric", "namespace": "shop" })),
        Op::new(
            "inspect",
            Access::Read,
            "Read a live or archived memory, with what you may do to it",
            inspect,
        )
        .route(Method::Get, "/browse/{id}")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Browse {
    /// A question or some words. The last may be unfinished, unless a space follows it.
    query: Option<String>,
    kind: Option<Kind>,
    tier: Option<Tier>,
    tag: Option<String>,
    /// Only what this agent wrote.
    agent: Option<String>,
    /// Only what this principal owns.
    owner: Option<String>,
    /// Only memories created at or after this time.
    since: Option<Time>,
    /// The archived and expired ones, instead of the live.
    #[serde(default)]
    archived: bool,
    /// 30 by default, and with a query at most 50.
    limit: Option<usize>,
    /// The `next_cursor` of the page before. A query has one page.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BrowsedMemory)]
struct Row {
    #[serde(flatten)]
    card: Card,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<Explanation>,
}

#[derive(Serialize, ToSchema)]
struct Browsed {
    memories: Vec<Row>,
    next_cursor: Option<String>,
    /// Null without a query.
    mode: Option<RecallMode>,
}

async fn browse(call: Call, With(below, mut input): With<Below, Browse>) -> Result<Browsed> {
    for (field, text) in [("tag", &mut input.tag), ("agent", &mut input.agent), ("owner", &mut input.owner)] {
        text.take_if(|text| text.is_empty());
        text.iter().try_for_each(|text| rules::short_text(field, text))?;
    }
    match input.query.take().filter(|query| !query.trim().is_empty()) {
        Some(query) => rank(&call, below, query, input).await,
        None => list(&call, &below, &input).await,
    }
}

async fn list(call: &Call, below: &Below, input: &Browse) -> Result<Browsed> {
    let narrow = |query| {
        let query = if input.archived { memories::archived } else { memories::live }(query, Time::now());
        let query = memories::tagged(below.visible(call, query)?, input.tag.as_deref())
            .and_if("tier = ?", input.tier.map(|tier| tier.to_string()))
            .and_if("agent = ?", input.agent.as_ref())
            .and_if("owner = ?", input.owner.as_ref())
            .and_if("created_at >= ?", input.since);
        let named = input.kind.map(|kind| format!(r#""memory_kind":"{kind}""#));
        Ok(named.iter().fold(query, |query, named| memories::mentioning(query, named)))
    };
    let (mut page, next_cursor) =
        newest(call, narrow, input.cursor.as_deref(), call.page_size(input.limit, 30)).await?;
    page.retain(|memory| input.kind.is_none_or(|kind| memory.fields().memory_kind == kind));
    let rows = page.iter().map(|memory| Row { card: Card::of(call, memory), score: None, explain: None });
    Ok(Browsed { memories: rows.collect(), next_cursor, mode: None })
}

async fn rank(call: &Call, Below { namespace }: Below, query: String, input: Browse) -> Result<Browsed> {
    rules::query("query", &query)?;
    let asking =
        Asking { query, namespace, limit: input.limit }.amended_by(call, HookEvent::PreSearch).await?;
    let filter = Filter {
        below: Below { namespace: asking.namespace.clone() }.prefix()?.to_owned(),
        lifetime: if input.archived { Lifetime::Archived } else { Lifetime::Live },
        kinds: Vec::from_iter(input.kind),
        tier: input.tier,
        tags: Vec::from_iter(input.tag),
        agent: input.agent,
        owner: input.owner,
        since: input.since,
        ..Filter::new(call.caller.viewer())
    };
    let (text, limit) = (rules::query("query", &asking.query)?, asking.limit.unwrap_or(30).min(MAX_HITS));
    let is_unfinished = !asking.query.ends_with(char::is_whitespace);
    let question = Question { is_unfinished, ..Question::plain(text, limit) };
    let retrieved = retrieve(call, question, &filter).await?;
    asking.announce(call, HookEvent::PostSearch, &retrieved.found).await;
    let row = |Found { memory, hit }: &Found| {
        let mut card = Card::of(call, memory);
        if let Some(passage) =
            ai_memory_search::best_passage(&memory.fields().content, &retrieved.query, &hit.sentences)
        {
            card.excerpt = shortened(&passage, EXCERPT_BYTES);
        }
        Row { card, score: Some(rounded(hit.parts.total())), explain: Some(hit.parts.rounded()) }
    };
    Ok(Browsed {
        memories: retrieved.found.iter().map(row).collect(),
        next_cursor: None,
        mode: Some(retrieved.mode),
    })
}

#[derive(Serialize, ToSchema)]
struct Inspected {
    card: Card,
    memory: MemoryView,
}

async fn inspect(call: Call, target: ById) -> Result<Inspected> {
    let memory = target.find(&call).await?;
    Ok(Inspected { card: Card::of(&call, &memory), memory: memory.into() })
}
