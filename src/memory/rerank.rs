//! Lets the cross-encoder read the best candidates beside the query.

use super::search::Found;
use crate::inference::Models;
use crate::search::{self, Query};

pub const CANDIDATES: usize = 30;
/// The cross-encoder's share of the score. It reads one memory at a time, so it knows nothing of
/// sessions, dates or standing.
const WEIGHT: f32 = 0.4;
/// Its logits run from about -11 to 11. A plain sigmoid would flatten most of that.
const TEMPERATURE: f32 = 5.0;
/// Leaves most of the model's window to the memory.
const MAX_QUERY_BYTES: usize = 600;

/// Says whether the cross-encoder was there to do it.
pub async fn rerank(models: &Models, question: &str, query: &Query, found: &mut Vec<Found>) -> bool {
    let text_of = |Found { memory, hit }: &Found| {
        let fields = memory.fields();
        let passage = search::best_passage(&fields.content, query, &hit.sentences);
        format!("{}\n{}", fields.title, passage.as_ref().unwrap_or(&fields.content))
    };
    let texts = found.iter().take(CANDIDATES).map(text_of).collect();
    let question = &question[..question.floor_char_boundary(MAX_QUERY_BYTES)];
    let Some(logits) = models.compare(question, texts).await else { return false };

    for (place, Found { hit, .. }) in found.iter_mut().enumerate() {
        hit.parts = hit.parts.map(|part| part * (1.0 - WEIGHT));
        hit.parts.successor = 0.0;
        hit.parts.rerank =
            logits.get(place).map_or(0.0, |logit| WEIGHT / (1.0 + (-logit / TEMPERATURE).exp()));
    }
    found.sort_by(|a, b| b.hit.parts.total().total_cmp(&a.hit.parts.total()));
    *found = search::put_successors_first(std::mem::take(found), |found| &mut found.hit);
    true
}
