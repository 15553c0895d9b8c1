//! Memories that cannot both be true.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, MemoryView, Relation, rules};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op};
use ai_memory_engine::assistant::{Assistant, Prompt, gist};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::recall::hits::best;
use ai_memory_search::Query;
use ai_memory_search::ranking::similar;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::links;
use ai_memory_store::tables::way::{Heading, Way};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// In metadata, the ids of those that a model has found it to contradict.
pub(crate) const CONFIRMED: &str = "confirmed_contradictions";
const MAX_LISTED: usize = 100;
const SAME_TOPIC: f32 = 0.5;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("detect_contradiction", Access::Read, "Ask the LLM if two memories contradict", detect)
            .route(Method::Post, "/detect_contradiction")
            .tool(Family::Power)
            .command("detect-contradiction", &["id_a", "id_b"])
            .example(json!({ "id_a": EXAMPLE_ID, "id_b": OTHER_EXAMPLE_ID })),
        Op::new(
            "contradictions",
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

/// Of two gists.
pub(crate) async fn contradict(assistant: &Assistant<'_>, a: Value, b: Value) -> Result<bool> {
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
struct Pair {
    /// A memory's id, or a unique prefix of it.
    id_a: String,
    /// Another's.
    id_b: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = TitledMemory)]
struct Named {
    id: String,
    title: String,
}

#[derive(Serialize, ToSchema)]
struct Compared {
    contradicts: bool,
    memory_a: Named,
    memory_b: Named,
}

async fn detect(call: Call, Pair { id_a, id_b }: Pair) -> Result<Compared> {
    let (a, b) = (find_live(&call, "id_a", &id_a).await?, find_live(&call, "id_b", &id_b).await?);
    let contradicts = contradict(&Assistant::required(&call)?, gist(&a), gist(&b)).await?;
    let named = |memory: Memory| Named { id: memory.id, title: memory.state.fields.title };
    Ok(Compared { contradicts, memory_a: named(a), memory_b: named(b) })
}

#[derive(Deserialize, ToSchema)]
struct Topic {
    /// Words that the memories must all have. Give this, `namespace`, or both.
    topic: Option<String>,
    namespace: Option<String>,
    /// 50 by default, and at most 100.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Disagreement {
    source_id: String,
    target_id: String,
    relation: Relation,
    /// Whether it is no stored link, but a guess: their titles are alike and their texts are not the same.
    synthesized: bool,
}

#[derive(Serialize, ToSchema)]
struct Disagreements {
    memories: Vec<MemoryView>,
    links: Vec<Disagreement>,
}

async fn list(call: Call, Topic { topic, namespace, limit }: Topic) -> Result<Disagreements> {
    let (topic, filter) =
        (topic.filter(|topic| !topic.is_empty()), Filters::in_namespace(namespace).for_index(&call)?);
    rules::require(
        topic.is_some() || filter.namespace.is_some(),
        "topic",
        "is required, unless `namespace` is given",
    )?;
    let query =
        topic.map_or(Ok(Query::everything()), |topic| rules::query("topic", &topic).map(Query::all_words))?;
    let found = best(&call, &query, &filter, limit.unwrap_or(50).min(MAX_LISTED)).await?;
    let memories = Vec::from_iter(found.into_iter().map(|found| found.memory));
    let ids = Vec::from_iter(memories.iter().map(|memory| memory.id.clone()));

    let way = Way { relations: &[Relation::Contradicts], ..Way::of(call.caller.viewer()) };
    let query = way.links(Heading::Out, &ids).push(" LIMIT ?").bind(call.app.config.limits.max_page_size);
    let stored = call.read().await?.map(query, links::decode).await?;
    let edge = |source_id: &String, target_id: &String, synthesized| Disagreement {
        source_id: source_id.clone(),
        target_id: target_id.clone(),
        relation: Relation::Contradicts,
        synthesized,
    };
    let mut links = Vec::from_iter(stored.iter().map(|link| edge(&link.source_id, &link.target_id, false)));
    for (place, a) in memories.iter().enumerate() {
        let may_differ = |b: &&Memory| {
            let joins = |link: &links::Link| {
                [&link.source_id, &link.target_id].iter().all(|id| [&a.id, &b.id].contains(id))
            };
            a.fields().content != b.fields().content
                && similar::overlap(&a.fields().title, &b.fields().title) >= SAME_TOPIC
                && !stored.iter().any(joins)
        };
        links.extend(memories[place + 1..].iter().filter(may_differ).map(|b| edge(&a.id, &b.id, true)));
    }
    Ok(Disagreements { memories: memories.into_iter().map(Into::into).collect(), links })
}
