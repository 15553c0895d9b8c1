//! The operations that load an agent's initial context, before it has a query.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Family, Memory, MemoryView, rules};
use ai_memory_search::Query;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::list::load_in_list_order;
use crate::app::{Method, Op, OpId, RequestContext, With};
use crate::assistant::{Assistant, LlmOutcome, Prompt, gist};
use crate::embedding::TenantEmbedder;
use crate::governance::standards::{self, NamespaceStandard};
use crate::recall::filters::FilterParams;
use crate::recall::retrieval::RecallMode;
use crate::recall::supersession;

pub const SESSION_START: OpId<SessionStartRequest, SessionStartResponse> = OpId::new("session_start");
pub const LOAD_FAMILY: OpId<With<LoadFamilyRequest, FamilyLoadParams>, FamilyMemories> =
    OpId::new("load_family");
pub const SMART_LOAD: OpId<With<SmartLoadRequest, FamilyLoadParams>, SmartLoadResponse> =
    OpId::new("smart_load");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            SESSION_START,
            Access::Read,
            "Load the most important recent memories to start a session",
            session_start,
        )
        .reads_a_project()
        .route(Method::Post, "/session/start")
        .for_users()
        .table("memories")
        .tool(Family::Meta)
        .command("session-start", &[])
        .example(json!({ "namespace": "shop/billing" })),
        Op::new(
            LOAD_FAMILY,
            Access::Read,
            "Load the memories whose metadata.family is this family",
            load_family,
        )
        .reads_a_project()
        .route(Method::Post, "/memory_load_family")
        .for_users()
        .tool(Family::Core)
        .command("load-family", &["family"])
        .example(json!({ "family": "core" })),
        Op::new(
            SMART_LOAD,
            Access::Read,
            "Pick the family that fits an intent, and load its memories",
            smart_load,
        )
        .reads_a_project()
        .route(Method::Post, "/memory_smart_load")
        .for_users()
        .tool(Family::Core)
        .command("smart-load", &["intent"])
        .example(json!({ "intent": "restore something from the archive" })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct SessionStartRequest {
    /// Only this namespace.
    namespace: Option<String>,
    /// The most memories to return, up to 50. The default is 10.
    limit: Option<usize>,
    /// Whether a configured LLM writes a `summary`. Set `false` to skip it.
    summarise: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionStartResponse {
    pub session_id: String,
    pub memories: Vec<MemoryView>,
    pub count: usize,
    pub mode: RecallMode,
    /// The standards that apply to the namespace, the most general first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub standards: Vec<NamespaceStandard>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

/// How many extra memories `session_start` loads, because the priority of those whose authors lack authority
/// in the project does not count.
const EXTRA_CANDIDATES: usize = 100;

async fn session_start(ctx: RequestContext, input: SessionStartRequest) -> Result<SessionStartResponse> {
    let query = FilterParams::in_namespace(input.namespace.clone()).into_sql(&ctx)?;
    let limit = input.limit.unwrap_or(10).min(50);
    let authority = ctx.caller.viewer().authority;
    let asked = input.namespace.as_deref().or(ctx.project.as_deref());
    let mut memories =
        load_in_list_order(&ctx, query, limit + authority.as_ref().map_or(0, |_| EXTRA_CANDIDATES), 0)
            .await?;
    if let Some(authority) = authority.filter(|it| {
        memories.iter().any(|memory| it.is_shared_in_relevant_project(&Audience::from_memory(memory), asked))
    }) {
        let weight = |it: &Memory| {
            (authority.effective_priority(it, asked), authority.is_trusted(&Audience::from_memory(it), asked))
        };
        memories.sort_by_cached_key(|memory| std::cmp::Reverse(weight(memory)));
    }
    memories.truncate(limit);
    let mut memories = crate::write::same_title::newest_first(&ctx, memories, |_| true).await?;
    memories.truncate(limit);
    let mut summary = None;
    let mut llm_outcome = LlmOutcome::default();
    if let Some(assistant) =
        Assistant::if_configured(&ctx).filter(|_| !memories.is_empty() && input.summarise != Some(false))
    {
        let prompt = Prompt {
            task: "session_summary",
            role: "You brief an agent who is about to start work.",
            data: json!({ "notes": Vec::from_iter(memories.iter().filter(|it| assistant.may_read(it.fields())).map(gist)) }),
            request: r#"Sum the notes up in a few sentences, as {"text": "..."}."#,
        };
        summary = llm_outcome.ok_or_record(assistant.ask_for_text(prompt).await);
    }
    Ok(SessionStartResponse {
        summary,
        llm_outcome,
        session_id: uuid::Uuid::new_v4().to_string(),
        count: memories.len(),
        memories: supersession::with_successors(&ctx, memories).await?,
        mode: RecallMode::Keyword,
        standards: standards::readable_in(&ctx, &ctx.caller.viewer(), input.namespace.as_deref()).await?,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct FamilyLoadParams {
    /// Only this namespace.
    namespace: Option<String>,
    /// How many: 20 by default, and at most 100.
    k: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
pub struct LoadFamilyRequest {
    family: Family,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FamilyMemories {
    pub family: Family,
    pub namespace: Option<String>,
    pub k: usize,
    pub count: usize,
    pub memories: Vec<MemoryView>,
}

async fn load_family(
    ctx: RequestContext,
    With(LoadFamilyRequest { family }, load): With<LoadFamilyRequest, FamilyLoadParams>,
) -> Result<FamilyMemories> {
    let k = load.k.unwrap_or(20).min(100);
    let query = FilterParams::in_namespace(load.namespace.clone()).into_sql(&ctx)?;
    let memories = load_in_list_order(&ctx, memories::of_family(query, &family.to_string()), k, 0).await?;
    let memories = supersession::with_successors(&ctx, memories).await?;
    Ok(FamilyMemories { family, namespace: load.namespace, k, count: memories.len(), memories })
}

#[derive(Deserialize, ToSchema)]
pub struct SmartLoadRequest {
    /// What you are about to do.
    intent: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChoiceSource {
    Keyword,
    Embedder,
    Fallback,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SmartLoadResponse {
    pub intent: String,
    pub chosen_family: Family,
    pub chosen_family_source: ChoiceSource,
    /// The fraction of the intent's words that match the chosen family, or else the semantic similarity of
    /// the two.
    pub score: f64,
    #[serde(flatten)]
    pub loaded: FamilyMemories,
}

fn keywords(family: Family) -> &'static str {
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

fn best_above(scores: impl Iterator<Item = (Family, f64)>, above: f64) -> Option<(Family, f64)> {
    scores.filter(|(_, score)| *score > above).max_by(|(_, a), (_, b)| a.total_cmp(b))
}

async fn closest_by_embedding(ctx: &RequestContext, intent: &str) -> Result<Option<(Family, f64)>> {
    const RELATED: f64 = 0.25;
    let Some(embedding) = TenantEmbedder::serving(ctx).await? else { return Ok(None) };
    let Some(meant) = embedding.embed_query(intent).await else { return Ok(None) };
    let score = async |family: &Family| {
        let cosine = meant
            .vector
            .dot_products(&embedding.embed_query(keywords(*family)).await?.vector.bytes)
            .next()?;
        Some((*family, crate::recall::hits::round_score(cosine)))
    };
    let mut scores = Vec::new();
    for family in Family::VARIANTS {
        scores.extend(score(family).await);
    }
    Ok(best_above(scores.into_iter(), RELATED))
}

async fn smart_load(
    ctx: RequestContext,
    With(SmartLoadRequest { intent }, load): With<SmartLoadRequest, FamilyLoadParams>,
) -> Result<SmartLoadResponse> {
    let query = Query::any_word(rules::query("intent", &intent)?);
    let scores =
        Family::VARIANTS.iter().rev().map(|family| (*family, query.share_found_in(keywords(*family))));
    let (family, score, source) = match best_above(scores, 0.0) {
        Some((family, score)) => (family, score, ChoiceSource::Keyword),
        None => match closest_by_embedding(&ctx, &intent).await? {
            Some((family, score)) => (family, score, ChoiceSource::Embedder),
            None => (Family::Core, 0.0, ChoiceSource::Fallback),
        },
    };
    Ok(SmartLoadResponse {
        intent,
        chosen_family: family,
        chosen_family_source: source,
        score,
        loaded: load_family(ctx, With(LoadFamilyRequest { family }, load)).await?,
    })
}
