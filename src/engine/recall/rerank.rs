//! Reranks the best candidates with a cross-encoder, which reads each one together with the query.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, truncate_bytes};
use ai_memory_search::weights::{Weights, sigmoid};
use ai_memory_search::{Filter, Query};

use super::hits::{LoadedHit, load_visible};
use crate::app::RequestContext;

pub const MAX_CANDIDATES: usize = 30;
/// The sigmoid's temperature. The model's logits run from about -11 to 11, and a plain sigmoid would flatten
/// most of that range.
const TEMPERATURE: f32 = 4.0;
/// The query is cut to this length, to leave most of the model's input window for the memory.
const MAX_QUERY_BYTES: usize = 600;
/// How much of the previous turn is put in front of a conversation turn, which is often an answer to it.
const PREVIOUS_TURN_BYTES: usize = 100;

/// Reranks `found` in place, and returns whether the cross-encoder was available to do so.
pub async fn rerank(
    ctx: &RequestContext,
    question: &str,
    query: &Query,
    filter: &Filter,
    found: &mut Vec<LoadedHit>,
) -> Result<bool> {
    let ids: Vec<String> =
        found.iter().take(MAX_CANDIDATES).filter_map(|found| found.hit.previous_turn.clone()).collect();
    let mut earlier = load_visible(ctx, filter, &ids).await?;
    earlier.retain(|turn| filter.as_of.is_none_or(|time| turn.updated_at <= time));
    let text_of = |LoadedHit { memory, hit }: &LoadedHit| {
        let fields = memory.fields();
        let passage = ai_memory_search::best_passage(&fields.content, query, &hit.sentence_similarities);
        let lead =
            earlier.iter().find(|turn| Some(&turn.id) == hit.previous_turn.as_ref()).map_or("", tail_of);
        format!("{lead}\n{}\n{}", fields.title, passage.as_ref().unwrap_or(&fields.content))
    };
    let texts = found.iter().take(MAX_CANDIDATES).map(text_of).collect();
    let question = truncate_bytes(question, MAX_QUERY_BYTES);
    let Some(logits) = ctx.app.models.score_pairs(ctx.caller.tenant, question, texts).await else {
        return Ok(false);
    };

    blend_scores(found, |index| logits.get(index).map_or(0.0, |logit| sigmoid(logit / TEMPERATURE)));
    Ok(true)
}

/// Blends a model's scores into the hits, and sorts them again. `model_score` gives a score from 0 to 1 for
/// the hit at each index.
pub(crate) fn blend_scores(found: &mut Vec<LoadedHit>, model_score: impl Fn(usize) -> f32) {
    let share = Weights::fitted().ranking.reranker;
    for (index, LoadedHit { hit, .. }) in found.iter_mut().enumerate() {
        hit.parts = hit.parts.map(|part| part * (1.0 - share));
        hit.parts.successor = 0.0;
        hit.parts.rerank += share * model_score(index);
    }
    // A model rates a copy as highly as its original, so copies are kept at the end.
    found.sort_by(|a, b| b.hit.parts.total().total_cmp(&a.hit.parts.total()));
    found.sort_by_key(|it| it.hit.is_a_copy);
    *found = ai_memory_search::put_successors_first(std::mem::take(found), |found| &mut found.hit);
}

fn tail_of(turn: &Memory) -> &str {
    let content = &turn.fields().content;
    match content.split_at(content.ceil_char_boundary(content.len().saturating_sub(PREVIOUS_TURN_BYTES))) {
        ("", whole) => whole,
        (_, end) => end.split_once(' ').map_or(end, |(_cut_word, rest)| rest),
    }
}
