//! Ranks the newer of two memories with the same title first, since it is most likely a correction of the
//! older one.

use std::collections::HashMap;
use std::num::NonZeroU32;

use ai_memory_core::model::{Fields, digest};

use super::scorer::Scorer;
use super::searcher::{DocAddress, Searcher};

/// To rank first, a newer memory that lacks some query words needs at least this share of the older memory's
/// score by meaning.
const MIN_MEANING_RATIO: f32 = 0.6;

/// Hashes a memory's namespace and title. Returns `None` for turns, pages and session records, whose titles
/// do not identify a subject.
pub fn title_hash(fields: &Fields) -> Option<NonZeroU32> {
    let hash = digest("ai-memory/namesake/v1", &[fields.namespace.as_bytes(), fields.title.as_bytes()]);
    NonZeroU32::new(u32::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])))
        .filter(|_| fields.is_identified_by_title() && !fields.is_a_turn())
}

/// Maps each match to the newer matches with the same title that must rank before it, newest first. An older
/// memory keeps its rank if it answers the query in a way that the newer one does not, since many separate
/// facts may share one title.
pub fn find_newer(
    searcher: &Searcher,
    scorer: &Scorer,
    matches: impl Iterator<Item = DocAddress>,
) -> HashMap<DocAddress, Vec<DocAddress>> {
    let mut by_title = HashMap::<_, Vec<DocAddress>>::new();
    for address in matches {
        if let Some(title) = searcher.doc_values(address).title_hash {
            by_title.entry(title).or_default().push(address);
        }
    }
    let mut found = HashMap::new();
    for mut group in by_title.into_values().filter(|group| group.len() > 1) {
        group.sort_by_key(|address| {
            let doc_values = searcher.doc_values(*address);
            std::cmp::Reverse((doc_values.stated_at, doc_values.updated_at))
        });
        let scores = Vec::from_iter(group.iter().map(|address| {
            (scorer.term_scores(*address), scorer.score(*address).map_or(0.0, |it| it.meaning))
        }));
        for (older, (its_terms, its_meaning)) in scores.iter().enumerate() {
            let answers_too = |newer: &usize| {
                let (terms, meaning) = &scores[*newer];
                let has_every_word = !terms.is_empty() && terms.iter().all(|score| *score > 0.0);
                terms.iter().zip(its_terms).all(|(newer, older)| *newer > 0.0 || *older == 0.0)
                    && (has_every_word || *meaning >= MIN_MEANING_RATIO * its_meaning)
            };
            found.insert(group[older], (0..older).filter(answers_too).map(|newer| group[newer]).collect());
        }
    }
    found
}
