//! Opening context: what an agent loads before it has a question.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Family, Memory, MemoryView, rules};
use ai_memory_search::Query;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::list::in_list_order;
use crate::app::{Call, Method, Op, With};
use crate::assistant::{Assistant, Prompt, Setback, gist};
use crate::embedding::Embedding;
use crate::governance::standards::{self, NamespaceStandard};
use crate::recall::filters::Filters;
use crate::recall::retrieval::RecallMode;
use crate::recall::succession;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "session_start",
            Access::Read,
            "Load the most important recent memories to start a session",
            session_start,
        )
        .reads_a_project()
        .route(Method::Post, "/session/start")
        .table("memories")
        .tool(Family::Meta)
        .command("session-start", &[])
        .example(json!({ "namespace": "shop/billing" })),
        Op::new(
            "load_family",
            Access::Read,
            "Load the memories whose metadata.family is this family",
            load_family,
        )
        .reads_a_project()
        .route(Method::Post, "/memory_load_family")
        .tool(Family::Core)
        .command("load-family", &["family"])
        .example(json!({ "family": "core" })),
        Op::new(
            "smart_load",
            Access::Read,
            "Pick the family that fits an intent, and load its memories",
            smart_load,
        )
        .reads_a_project()
        .route(Method::Post, "/memory_smart_load")
        .tool(Family::Core)
        .command("smart-load", &["intent"])
        .example(json!({ "intent": "restore something from the archive" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct SessionStart {
    /// Only this namespace.
    namespace: Option<String>,
    /// 10 by default, and at most 50.
    limit: Option<usize>,
    /// `false` keeps the LLM, if there is one, from writing a `summary`.
    summarise: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Session {
    session_id: String,
    memories: Vec<MemoryView>,
    count: usize,
    mode: RecallMode,
    /// The standards that hold in the namespace, the most general first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    standards: Vec<NamespaceStandard>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(flatten)]
    setback: Setback,
}

/// So many memories whose priority does not count are looked past.
const MAX_OUTSIDERS: usize = 100;

async fn session_start(call: Call, input: SessionStart) -> Result<Session> {
    let query = Filters::in_namespace(input.namespace.clone()).for_database(&call)?;
    let limit = input.limit.unwrap_or(10).min(50);
    let (authority, asked) =
        (call.caller.viewer().authority, input.namespace.as_deref().or(call.project.as_deref()));
    let mut memories =
        in_list_order(&call, query, limit + authority.as_ref().map_or(0, |_| MAX_OUTSIDERS), 0).await?;
    if let Some(authority) =
        authority.filter(|it| memories.iter().any(|memory| it.is_a_projects(&Audience::of(memory), asked)))
    {
        let weight = |it: &Memory| {
            (authority.priority_of(it, asked), authority.has_standing(&Audience::of(it), asked))
        };
        memories.sort_by_cached_key(|memory| std::cmp::Reverse(weight(memory)));
    }
    memories.truncate(limit);
    let mut memories = crate::write::namesakes::newest_first(&call, memories, |_| true).await?;
    memories.truncate(limit);
    let (mut summary, mut setback) = (None, Setback::default());
    if let Some(assistant) =
        Assistant::of(&call).filter(|_| !memories.is_empty() && input.summarise != Some(false))
    {
        let prompt = Prompt {
            task: "session_summary",
            role: "You brief an agent who is about to start work.",
            data: json!({ "notes": Vec::from_iter(memories.iter().filter(|it| assistant.may_read(it.fields())).map(gist)) }),
            request: r#"Sum the notes up in a few sentences, as {"text": "..."}."#,
        };
        summary = setback.note(assistant.write(prompt).await);
    }
    Ok(Session {
        summary,
        setback,
        session_id: uuid::Uuid::new_v4().to_string(),
        count: memories.len(),
        memories: succession::marked(&call, memories).await?,
        mode: RecallMode::Keyword,
        standards: standards::to_read(&call, &call.caller.viewer(), input.namespace.as_deref()).await?,
    })
}

#[derive(Deserialize, ToSchema)]
struct Load {
    /// Only this namespace.
    namespace: Option<String>,
    /// How many: 20 by default, and at most 100.
    k: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct OfFamily {
    family: Family,
}

#[derive(Serialize, ToSchema)]
struct FamilyMemories {
    family: Family,
    namespace: Option<String>,
    k: usize,
    count: usize,
    memories: Vec<MemoryView>,
}

async fn load_family(
    call: Call,
    With(OfFamily { family }, load): With<OfFamily, Load>,
) -> Result<FamilyMemories> {
    let k = load.k.unwrap_or(20).min(100);
    let query = Filters::in_namespace(load.namespace.clone()).for_database(&call)?;
    let memories = in_list_order(&call, memories::of_family(query, &family.to_string()), k, 0).await?;
    let memories = succession::marked(&call, memories).await?;
    Ok(FamilyMemories { family, namespace: load.namespace, k, count: memories.len(), memories })
}

#[derive(Deserialize, ToSchema)]
struct Intent {
    /// What you are about to do.
    intent: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ChoiceSource {
    Keyword,
    Embedder,
    Fallback,
}

#[derive(Serialize, ToSchema)]
struct ChosenFamily {
    intent: String,
    chosen_family: Family,
    chosen_family_source: ChoiceSource,
    /// The share of the intent's words that speak for the family, or else how close it is in meaning.
    score: f64,
    #[serde(flatten)]
    loaded: FamilyMemories,
}

fn cues(family: Family) -> &'static str {
    match family {
        Family::Core => "store remember save recall search find list get read",
        Family::Lifecycle => "lifecycle update edit delete forget remove promote expire clean gc",
        Family::Graph => "graph link relation entity alias path timeline lineage taxonomy",
        Family::Governance => "governance approve reject pending policy permission standard subscribe",
        Family::Power => "consolidate duplicate contradiction tag reflect persona inbox share lease signal",
        Family::Meta => "capabilities agent register session stats",
        Family::Archive => "archive restore purge",
        Family::Other => "skill notify message subscription history",
        Family::Sessions => "handoff page briefing workstream",
        Family::Project => "decision convention architecture todo",
    }
}

fn best_of(scores: impl Iterator<Item = (Family, f64)>, above: f64) -> Option<(Family, f64)> {
    scores.filter(|(_, score)| *score > above).max_by(|(_, a), (_, b)| a.total_cmp(b))
}

async fn closest_in_meaning(call: &Call, intent: &str) -> Result<Option<(Family, f64)>> {
    const RELATED: f64 = 0.25;
    let Some(embedding) = Embedding::serving(call).await? else { return Ok(None) };
    let Some(meant) = embedding.of_query(intent).await else { return Ok(None) };
    let score = async |family: &Family| {
        let cosine = meant.vector.products(&embedding.of_query(cues(*family)).await?.vector.bytes).next()?;
        Some((*family, crate::recall::hits::rounded(cosine)))
    };
    let mut scores = Vec::new();
    for family in Family::VARIANTS {
        scores.extend(score(family).await);
    }
    Ok(best_of(scores.into_iter(), RELATED))
}

async fn smart_load(call: Call, With(Intent { intent }, load): With<Intent, Load>) -> Result<ChosenFamily> {
    let query = Query::any_word(rules::query("intent", &intent)?);
    let scores = Family::VARIANTS.iter().rev().map(|family| (*family, query.share_found_in(cues(*family))));
    let (family, score, source) = match best_of(scores, 0.0) {
        Some((family, score)) => (family, score, ChoiceSource::Keyword),
        None => match closest_in_meaning(&call, &intent).await? {
            Some((family, score)) => (family, score, ChoiceSource::Embedder),
            None => (Family::Core, 0.0, ChoiceSource::Fallback),
        },
    };
    Ok(ChosenFamily {
        intent,
        chosen_family: family,
        chosen_family_source: source,
        score,
        loaded: load_family(call, With(OfFamily { family }, load)).await?,
    })
}
