//! Returns a skill together with the reflections that its front matter selects, within a token budget.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time, count_tokens};
use ai_memory_engine::app::{RequestContext, With};
use ai_memory_engine::write::confidence::round_confidence;
use ai_memory_search::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SkillIdRequest;
use crate::derive::reflection;

const MAX_TOKENS: usize = 32_000;
const MAX_COUNTED_ACCESSES: i64 = 50;

#[derive(Deserialize, ToSchema)]
pub struct SkillComposeRequest {
    /// The token budget for the reflections. The default is 4000, and the maximum 32000.
    budget_tokens: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Companion {
    id: String,
    namespace: String,
    title: String,
    content: String,
    reflection_depth: u32,
    /// The reflection's ranking score, from 0 to 2: up to 1 for recency, plus up to 1 for how often it was
    /// recalled.
    score: f64,
}

impl From<Memory> for Companion {
    fn from(Memory { id, state, usage, .. }: Memory) -> Self {
        let fields = state.fields;
        let recency = (1.0 - Time::now().days_since(fields.created_at.instant) / 365.0).clamp(0.0, 1.0);
        let score = round_confidence(
            recency + usage.access_count.min(MAX_COUNTED_ACCESSES) as f64 / MAX_COUNTED_ACCESSES as f64,
        );
        Self {
            id,
            namespace: fields.namespace,
            title: fields.title,
            content: fields.content,
            reflection_depth: fields.reflection_depth,
            score,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct SkillComposeResponse {
    skill_id: String,
    body: String,
    compositional_namespaces: Vec<String>,
    reflections: Vec<Companion>,
    budget_tokens: usize,
    tokens_used: usize,
    memories_dropped: usize,
}

pub(super) async fn compose(
    ctx: RequestContext,
    With(target, request): With<SkillIdRequest, SkillComposeRequest>,
) -> Result<SkillComposeResponse> {
    let skill = target.load(&ctx).await?;
    let budget_tokens = request.budget_tokens.unwrap_or(4000).min(MAX_TOKENS);
    let composed = skill.document.known.composes_with_reflections;
    let mut found = Vec::new();
    for selector in &composed {
        let there =
            reflection::search_reflections(&ctx, &Query::everything(), Some(selector.namespace.clone()))
                .await?;
        found.extend(there.into_iter().filter(|it| it.fields().reflection_depth >= selector.min_depth));
    }
    found.sort_by_cached_key(|it| (std::cmp::Reverse(it.fields().created_at.instant), it.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    let mut reflections = Vec::from_iter(found.into_iter().map(Companion::from));
    reflections.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut kept = 0;
    let mut tokens_used = 0;
    for tokens in reflections.iter().map(|reflection| count_tokens(&reflection.content)) {
        if tokens_used + tokens > budget_tokens {
            break;
        }
        kept += 1;
        tokens_used += tokens;
    }
    Ok(SkillComposeResponse {
        skill_id: skill.memory.id,
        body: skill.document.body,
        compositional_namespaces: composed.into_iter().map(|selector| selector.namespace).collect(),
        memories_dropped: reflections.drain(kept..).count(),
        reflections,
        budget_tokens,
        tokens_used,
    })
}
