//! Lets the cross-encoder read the best candidates beside the query.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, cut};
use ai_memory_search::{Filter, Query};

use super::hits::{Found, load_visible};
use crate::app::Call;

pub const CANDIDATES: usize = 30;
/// The model's share of the score. It knows nothing of links, dates or standing.
const WEIGHT: f32 = 0.55;
/// Its logits run from about -11 to 11. A plain sigmoid would flatten most of that.
const TEMPERATURE: f32 = 4.0;
/// Leaves most of the model's window to the memory.
const MAX_QUERY_BYTES: usize = 600;
/// A turn is read after this much of the one before, which it often answers.
const LEAD_BYTES: usize = 100;

/// Says whether the cross-encoder was there to do it.
pub async fn rerank(
    call: &Call,
    question: &str,
    query: &Query,
    filter: &Filter,
    found: &mut Vec<Found>,
) -> Result<bool> {
    let ids: Vec<String> =
        found.iter().take(CANDIDATES).filter_map(|found| found.hit.follows.clone()).collect();
    let mut earlier = load_visible(call, filter, &ids).await?;
    earlier.retain(|turn| filter.as_of.is_none_or(|time| turn.updated_at <= time));
    let text_of = |Found { memory, hit }: &Found| {
        let fields = memory.fields();
        let passage = ai_memory_search::best_passage(&fields.content, query, &hit.sentences);
        let lead = earlier.iter().find(|turn| Some(&turn.id) == hit.follows.as_ref()).map_or("", ending);
        format!("{lead}\n{}\n{}", fields.title, passage.as_ref().unwrap_or(&fields.content))
    };
    let texts = found.iter().take(CANDIDATES).map(text_of).collect();
    let question = cut(question, MAX_QUERY_BYTES);
    let Some(logits) = call.app.models.compare(call.caller.tenant, question, texts).await else {
        return Ok(false);
    };

    blend(found, |place| logits.get(place).map_or(0.0, |logit| 1.0 / (1.0 + (-logit / TEMPERATURE).exp())));
    Ok(true)
}

/// Sorts them anew, with a model's verdict from 0 to 1 on the one at each place.
pub(crate) fn blend(found: &mut Vec<Found>, verdict: impl Fn(usize) -> f32) {
    for (place, Found { hit, .. }) in found.iter_mut().enumerate() {
        hit.parts = hit.parts.map(|part| part * (1.0 - WEIGHT));
        hit.parts.successor = 0.0;
        hit.parts.rerank += WEIGHT * verdict(place);
    }
    found.sort_by(|a, b| b.hit.parts.total().total_cmp(&a.hit.parts.total()));
    *found = ai_memory_search::put_successors_first(std::mem::take(found), |found| &mut found.hit);
}

fn ending(turn: &Memory) -> &str {
    let content = &turn.fields().content;
    match content.split_at(content.ceil_char_boundary(content.len().saturating_sub(LEAD_BYTES))) {
        ("", whole) => whole,
        (_, end) => end.split_once(' ').map_or(end, |(_cut_word, rest)| rest),
    }
}
