//! A skill, with the reflections that it says it goes with.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time, tokens_in};
use ai_memory_engine::app::{Call, With};
use ai_memory_engine::write::confidence::rounded;
use ai_memory_search::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::BySkillId;
use crate::derive::reflection;

const MAX_TOKENS: usize = 32_000;
const MOST_ACCESSES: i64 = 50;

#[derive(Deserialize, ToSchema)]
pub(super) struct Room {
    /// For the reflections: 4000 by default, and at most 32000.
    budget_tokens: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Companion {
    id: String,
    namespace: String,
    title: String,
    content: String,
    reflection_depth: u32,
    /// Up to 1 for being new, and up to 1 for being recalled.
    score: f64,
}

impl From<Memory> for Companion {
    fn from(Memory { id, state, usage, .. }: Memory) -> Self {
        let fields = state.fields;
        let recency = (1.0 - Time::now().days_since(fields.created_at.instant) / 365.0).clamp(0.0, 1.0);
        let score = rounded(recency + usage.access_count.min(MOST_ACCESSES) as f64 / MOST_ACCESSES as f64);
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
pub(super) struct Composition {
    skill_id: String,
    body: String,
    compositional_namespaces: Vec<String>,
    reflections: Vec<Companion>,
    budget_tokens: usize,
    tokens_used: usize,
    memories_dropped: usize,
}

pub(super) async fn compose(call: Call, With(target, room): With<BySkillId, Room>) -> Result<Composition> {
    let (skill, budget_tokens) =
        (target.load(&call).await?, room.budget_tokens.unwrap_or(4000).min(MAX_TOKENS));
    let (composed, mut found) = (skill.document.known.composes_with_reflections, Vec::new());
    for wish in &composed {
        let there = reflection::matching(&call, &Query::everything(), Some(wish.namespace.clone())).await?;
        found.extend(there.into_iter().filter(|it| it.fields().reflection_depth >= wish.min_depth));
    }
    found.sort_by_cached_key(|it| (std::cmp::Reverse(it.fields().created_at.instant), it.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    let mut reflections = Vec::from_iter(found.into_iter().map(Companion::from));
    reflections.sort_by(|a, b| b.score.total_cmp(&a.score));
    let (mut kept, mut tokens_used) = (0, 0);
    for tokens in reflections.iter().map(|reflection| tokens_in(&reflection.content)) {
        if tokens_used + tokens > budget_tokens {
            break;
        }
        (kept, tokens_used) = (kept + 1, tokens_used + tokens);
    }
    Ok(Composition {
        skill_id: skill.memory.id,
        body: skill.document.body,
        compositional_namespaces: composed.into_iter().map(|wish| wish.namespace).collect(),
        memories_dropped: reflections.drain(kept..).count(),
        reflections,
        budget_tokens,
        tokens_used,
    })
}
