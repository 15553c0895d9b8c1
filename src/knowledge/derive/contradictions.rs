//! Detects and lists memories that contradict each other.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, MemoryView, Relation, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, OpId, RequestContext};
use ai_memory_engine::assistant::{Assistant, Prompt, gist};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_search::Query;
use ai_memory_search::ranking::similar;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::links;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// The metadata key for the ids of the memories that the LLM has found this memory to contradict.
pub(crate) const CONFIRMED_KEY: &str = "confirmed_contradictions";
const MAX_LISTED: usize = 100;
const MIN_TITLE_OVERLAP: f32 = 0.5;

pub const DETECT_CONTRADICTION: OpId<DetectContradictionRequest, DetectContradictionResponse> =
    OpId::new("detect_contradiction");
pub const CONTRADICTIONS: OpId<ContradictionsRequest, ContradictionsResponse> = OpId::new("contradictions");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(DETECT_CONTRADICTION, Access::Read, "Ask the LLM if two memories contradict", detect)
            .route(Method::Post, "/detect_contradiction")
            .for_users()
            .tool(Family::Power)
            .command("detect-contradiction", &["id_a", "id_b"])
            .example(json!({ "id_a": EXAMPLE_ID, "id_b": OTHER_EXAMPLE_ID })),
        Op::new(
            CONTRADICTIONS,
            Access::Read,
            "List a topic's memories, and those of them that may disagree",
            list,
        )
        .reads_a_project()
        .route(Method::Get, "/contradictions")
        .command("contradictions", &[])
        .example(json!({ "topic": "prices", "namespace": "shop/billing" })),
    ]
}

/// Asks the LLM whether two memories contradict each other. `a` and `b` are JSON excerpts of their titles and
/// contents.
pub(crate) async fn check_contradiction(assistant: &Assistant<'_>, a: Value, b: Value) -> Result<bool> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        contradicts: bool,
    }
    let prompt = Prompt {
        task: "contradiction",
        role: "You compare two notes. They contradict only if they cannot both be true.",
        data: json!({ "a": a, "b": b }),
        request: r#"Do they contradict? Reply as {"contradicts": true} or {"contradicts": false}."#,
    };
    Ok(assistant.ask::<Reply>(prompt).await?.contradicts)
}

#[derive(Deserialize, ToSchema)]
pub struct DetectContradictionRequest {
    /// The first memory's id, or a unique prefix of it.
    id_a: String,
    /// The second memory's id, or a unique prefix of it.
    id_b: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = TitledMemory)]
struct TitledMemory {
    id: String,
    title: String,
}

#[derive(Serialize, ToSchema)]
pub struct DetectContradictionResponse {
    contradicts: bool,
    memory_a: TitledMemory,
    memory_b: TitledMemory,
}

async fn detect(
    ctx: RequestContext,
    DetectContradictionRequest { id_a, id_b }: DetectContradictionRequest,
) -> Result<DetectContradictionResponse> {
    let a = find_live(&ctx, "id_a", &id_a).await?;
    let b = find_live(&ctx, "id_b", &id_b).await?;
    let contradicts = check_contradiction(&Assistant::required(&ctx)?, gist(&a), gist(&b)).await?;
    let named = |memory: Memory| TitledMemory { id: memory.id, title: memory.state.fields.title };
    Ok(DetectContradictionResponse { contradicts, memory_a: named(a), memory_b: named(b) })
}

#[derive(Deserialize, ToSchema)]
pub struct ContradictionsRequest {
    /// Words that the memories must all have. Give this, `namespace`, or both.
    topic: Option<String>,
    /// Compare only memories in this namespace.
    namespace: Option<String>,
    /// The most memories to compare. The default is 50, and the maximum 100.
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Disagreement {
    pub source_id: String,
    pub target_id: String,
    pub relation: Relation,
    /// Whether the disagreement is a guess rather than a stored link: the two memories have similar titles
    /// and different texts.
    pub synthesized: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ContradictionsResponse {
    pub memories: Vec<MemoryView>,
    pub links: Vec<Disagreement>,
}

async fn list(
    ctx: RequestContext,
    ContradictionsRequest { topic, namespace, limit }: ContradictionsRequest,
) -> Result<ContradictionsResponse> {
    let topic = topic.filter(|topic| !topic.is_empty());
    let filter = FilterParams::in_namespace(namespace).into_index_filter(&ctx)?;
    rules::require(
        topic.is_some() || filter.namespace.is_some(),
        "topic",
        "is required, unless `namespace` is given",
    )?;
    let query =
        topic.map_or(Ok(Query::everything()), |topic| rules::query("topic", &topic).map(Query::all_words))?;
    let found = top_hits(&ctx, &query, &filter, limit.unwrap_or(50).min(MAX_LISTED)).await?;
    let memories = Vec::from_iter(found.into_iter().map(|found| found.memory));
    let ids = Vec::from_iter(memories.iter().map(|memory| memory.id.clone()));

    let traversal = Traversal { relations: &[Relation::Contradicts], ..Traversal::new(ctx.caller.viewer()) };
    let query =
        traversal.links(LinkDirection::Out, &ids).push(" LIMIT ?").bind(ctx.app.config.limits.max_page_size);
    let stored = ctx.read().await?.map(query, links::decode).await?;
    let edge = |source_id: &String, target_id: &String, synthesized| Disagreement {
        source_id: source_id.clone(),
        target_id: target_id.clone(),
        relation: Relation::Contradicts,
        synthesized,
    };
    let mut links = Vec::from_iter(stored.iter().map(|link| edge(&link.source_id, &link.target_id, false)));
    for (index, a) in memories.iter().enumerate() {
        let may_differ = |b: &&Memory| {
            let joins = |link: &links::Link| {
                [&link.source_id, &link.target_id].iter().all(|id| [&a.id, &b.id].contains(id))
            };
            a.fields().content != b.fields().content
                && similar::overlap(&a.fields().title, &b.fields().title) >= MIN_TITLE_OVERLAP
                && !stored.iter().any(joins)
        };
        links.extend(memories[index + 1..].iter().filter(may_differ).map(|b| edge(&a.id, &b.id, true)));
    }
    Ok(ContradictionsResponse { memories: memories.into_iter().map(Into::into).collect(), links })
}
