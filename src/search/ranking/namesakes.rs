//! Puts the newer of two memories with one title first, since it is most likely a correction of the older.

use std::collections::HashMap;
use std::num::NonZeroU32;

use ai_memory_core::model::{Fields, digest};

use super::evidence::Evidence;
use super::reach::{Place, Reach};

/// Unless the newer has all of the query's words, it must have this share of the older's match by meaning.
const LEAST_MEANING: f32 = 0.6;

/// Stands for a memory's namespace and title. Turns and pages have none, as their titles name no subject.
pub fn title_hash(fields: &Fields) -> Option<NonZeroU32> {
    let hash = digest("ai-memory/namesake/v1", &[fields.namespace.as_bytes(), fields.title.as_bytes()]);
    NonZeroU32::new(u32::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])))
        .filter(|_| fields.is_known_by_title() && !fields.is_a_turn())
}

/// For each of these matches, its newer namesakes that go before it, newest first. An older one that answers the
/// query in a way that the newer does not keeps its place, since a title may also be a label for many facts.
pub fn newer(
    reach: &Reach,
    evidence: &Evidence,
    matches: impl Iterator<Item = Place>,
) -> HashMap<Place, Vec<Place>> {
    let mut by_title = HashMap::<_, Vec<Place>>::new();
    for place in matches {
        reach
            .traits(place)
            .title_hash
            .into_iter()
            .for_each(|title| by_title.entry(title).or_default().push(place));
    }
    let mut found = HashMap::new();
    for mut group in by_title.into_values().filter(|group| group.len() > 1) {
        group.sort_by_key(|place| {
            let traits = reach.traits(*place);
            std::cmp::Reverse((traits.stated_at, traits.updated_at))
        });
        let merits = Vec::from_iter(
            group
                .iter()
                .map(|place| (evidence.by_term(*place), evidence.of(*place).map_or(0.0, |it| it.meaning))),
        );
        for (older, (its_terms, its_meaning)) in merits.iter().enumerate() {
            let answers_too = |newer: &usize| {
                let (terms, meaning) = &merits[*newer];
                let has_every_word = !terms.is_empty() && terms.iter().all(|score| *score > 0.0);
                terms.iter().zip(its_terms).all(|(newer, older)| *newer > 0.0 || *older == 0.0)
                    && (has_every_word || *meaning >= LEAST_MEANING * its_meaning)
            };
            found.insert(group[older], (0..older).filter(answers_too).map(|newer| group[newer]).collect());
        }
    }
    found
}
