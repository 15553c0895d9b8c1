//! The signs that a newer memory replaces an older one, and is not merely like it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::statement::Statement;
use crate::weights::{NamedNumbers, named_numbers, sigmoid};

/// A term counts as rare from this share of the highest idf.
const RARE: f32 = 0.7;
/// What the feedback `stale` or `wrong` adds to the log-odds of a change. That the memory is outdated is then
/// known, and only what replaced it is in doubt.
const LOG_ODDS_IF_FLAGGED: f32 = 3.0;
/// The least probability of a change that is plain to see.
const PROBABILITY_IF_PLAIN: f32 = 0.8;

/// Two logistic regressions in a row. One is not enough, since the more alike two memories are, the more surely
/// they share a topic, and yet the closest pairs are often lookalikes that both hold.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeClassifier {
    /// Whether the two memories are about the same kind of fact.
    pub same_topic: ChangeSigns,
    /// Given that, whether the newer one replaces the older.
    pub is_a_change: ChangeSigns,
    pub threshold: f32,
}

impl ChangeClassifier {
    /// `is_flagged` says that the older memory has the feedback `stale` or `wrong`.
    pub fn probability(&self, signs: ChangeSigns, is_flagged: bool) -> f32 {
        // These signs are clear enough to be rules, whatever the labelled sets happen to teach.
        if signs.lacks_asked_id > 0.0 || (!is_flagged && signs.shows_no_change + signs.other_attribute > 0.0)
        {
            return 0.0;
        }
        let has = |sign: f32| sign > 0.0;
        let is_changed =
            has(signs.announces_change) || (has(signs.other_quantity) && !has(signs.is_an_event));
        let restates_plainly = has(signs.restates) && is_changed && !has(signs.hedges) && !has(signs.adds);
        let drops_plainly =
            has(signs.clearly_drops_name) && !(has(signs.sibling_title) && has(signs.contrasts_title));
        if has(signs.is_unlike_the_labelled) {
            return if restates_plainly { PROBABILITY_IF_PLAIN } else { 0.0 };
        }
        let known = if is_flagged { LOG_ODDS_IF_FLAGGED } else { 0.0 };
        let fitted =
            sigmoid(self.same_topic.log_odds(signs)) * sigmoid(self.is_a_change.log_odds(signs) + known);
        if restates_plainly || drops_plainly || has(signs.denies) {
            fitted.max(PROBABILITY_IF_PLAIN)
        } else {
            fitted
        }
    }
}

named_numbers! {
    /// The features of a pair of memories. A flag is 1 or 0, and words are weighted by their rarity. The
    /// "asked" words are those that the question shares with the older memory.
    ChangeSigns {
        /// Always 1, for the intercept.
        constant,
        /// The similarity in meaning of the two.
        similarity,
        /// How far that exceeds the older memory's similarity to any other candidate.
        lead_for_older,
        /// How far it exceeds the newer memory's similarity to any other candidate that is older.
        lead_for_newer,
        /// How far it exceeds the older memory's similarity to its fifth nearest candidate.
        lead_over_topic,
        /// The newer memory's similarity to the question.
        newer_answers,
        /// The older memory's similarity to the question.
        older_answers,
        /// The share of the older memory's words that the newer one has.
        shared_words,
        /// The rarity of the rarest word that they share.
        rarest_shared,
        /// The share of the older memory's title that the newer one has.
        shared_title,
        /// The share of the asked words that the newer memory has.
        shared_asked,
        /// The share of the question that the newer memory has, and the older one lacks.
        newly_answered,
        /// The newer memory lacks a name or identifier among the asked words.
        lacks_asked_name,
        /// The newer memory lacks a name or identifier in the older one's title.
        lacks_title_name,
        /// The newer memory has another word in the place of an asked word.
        contrasts_asked,
        /// The newer memory has another word in the place of the first word of the older one's title.
        contrasts_title,
        /// The titles share words, but the newer memory lacks part of the older title.
        parallel_titles,
        /// The titles share words, and the newer memory is also about something that the older never mentions.
        sibling_title,
        /// Each memory is about something that the other never mentions, and about something that they share.
        sibling_subject,
        /// The newer memory lacks an asked word that is in the older one's title and text.
        lacks_asked_subject,
        /// The share of the older memory's pairs of words that the newer one has.
        shared_phrasing,
        /// The same share if the newer memory lacks an asked word, and otherwise 0.
        mirrors_without_asked,
        /// The newer memory has another word in the place of an asked word, after a word that they share.
        contrasts_after,
        /// How much of the difference between the two vectors lies in the direction of the question.
        differs_in_asked,
        /// The question asks for an amount or a time, and the newer memory has no new one of the older's sort.
        no_asked_quantity,
        /// The newer memory names a value of the older one, and does not say that it no longer holds.
        names_value,
        /// The newer memory says that a value of the older one no longer holds.
        drops_value,
        /// It says so right beside the value, and announces a change.
        clearly_drops_value,
        /// That value is a name.
        clearly_drops_name,
        /// The newer memory denies all of the older one's title, or repeats its text with `not` and a cue.
        denies,
        /// The newer memory lacks an asked id, such as a ticket's, and has another.
        lacks_asked_id,
        /// The newer memory has every word of the older one's topic, and replaces some other word.
        keeps_topic_only,
        /// The newer memory has nearly every word of the older one, so it only repeats or extends it.
        keeps_everything,
        /// The newer memory repeats the older one's text, except for one value that is no part of the topic.
        restates,
        /// Nothing suggests a change: no cue, and no other value of any sort.
        shows_no_change,
        /// How far `lead_for_newer` is below 0, so that the newer memory is closer to another.
        is_closer_to_another,
        /// The share of the question that the older memory has. Where it is low, few words are asked.
        asked_share,
        /// The newer memory has another word in the place of a plain word of the older one's text.
        contrasts_text,
        /// `contrasts_text`, for a memory with no title of its own.
        untitled_contrasts_text,
        /// The newer memory names the older one's value, and offers no other.
        confirms_value,
        /// Each memory has a quantity of a sort that the other lacks, such as a size and a duration, and no
        /// value is dropped.
        other_attribute,
        /// The older memory tells of one occasion.
        is_an_event,
        /// The two are turns of a conversation, or are not in English. No such pair was labelled.
        is_unlike_the_labelled,
        /// The older memory has no title of its own.
        is_untitled,
        /// `contrasts_asked`, for a memory with no title of its own.
        untitled_contrasts,
        /// `mirrors_without_asked`, for a memory with no title of its own.
        untitled_mirrors,
        /// The two texts begin with different words, and go on with the same one.
        contrasts_opening,
        /// The older memory says that a value of the newer one no longer holds.
        was_dropped,
        /// The newer memory has another quantity of the same sort.
        other_quantity,
        /// The older memory has a quantity, and the newer one has none of that sort.
        no_such_quantity,
        /// The newer memory has every quantity of the older one.
        same_quantities,
        /// Each memory has a name or identifier that the other lacks, apart from those of the topic.
        other_name,
        /// The newer memory has a word such as `now` or `moved`.
        announces_change,
        /// The newer memory has a word such as `proposed` or `rejected`.
        hedges,
        /// The newer memory has a word such as `also`.
        adds,
        /// The older memory has a word such as `proposed`, so it may never have held.
        older_hedges,
        /// The logarithm of the older memory's number of words.
        length,
    }
}

/// The older memory of a pair, with what is asked of it.
pub struct Older {
    pub statement: Statement,
    /// The rarity of each term of the memory and the question, from 0 to 1.
    pub rarity: BTreeMap<String, f32>,
    /// The question's terms. When a memory is stored there is no question, and this is empty.
    pub question: BTreeSet<String>,
    /// The question's names and identifiers.
    pub question_names: Vec<BTreeSet<String>>,
    pub asks_quantity: bool,
}

impl Older {
    /// Adds the signs that come from the two texts to those that came from their vectors.
    pub fn compare(&self, new: &Statement, from_vectors: ChangeSigns) -> ChangeSigns {
        let old = &self.statement;
        let rarity = |term: &String| self.rarity.get(term).copied().unwrap_or(1.0);
        let is_kept = |term: &String| new.terms.contains(term);
        let share = |terms: &BTreeSet<String>, counts: &dyn Fn(&String) -> bool| {
            let counted: f32 = terms.iter().filter(|term| counts(term)).map(rarity).sum();
            counted / terms.iter().map(rarity).sum::<f32>().max(f32::MIN_POSITIVE)
        };
        let asked = &self.question & &old.terms;
        let topic = &asked | &old.title_terms;
        // A name counts as kept if any of its words is, since people shorten `the Apollo Theatre` to `the Apollo`.
        let lacks_a_name = |terms: &BTreeSet<String>| {
            let mut names = old.names.iter().chain(&self.question_names);
            names.any(|name| !name.is_disjoint(terms) && !name.iter().any(is_kept))
        };
        let is_about_more =
            new.subject_terms.difference(&old.terms).any(|term| !new.dropped_terms.contains(term));
        let shared_phrasing = old.shared_phrasing(new);
        let is_contrasted = |term: &String| !is_kept(term) && old.contrasts_with(new, term, 1);
        let values = Vec::from_iter(old.terms.iter().filter(|term| {
            !topic.contains(*term) && (old.specific_terms.contains(*term) || rarity(term) >= RARE)
        }));
        let is_dropped =
            |term: &&String| new.dropped_terms.contains(*term) && !old.dropped_terms.contains(*term);
        let has_same_sort = |(sort, _): &(usize, String)| old.quantities.iter().any(|(own, _)| own == sort);
        let has_quantity = !old.quantities.is_empty();
        let drops_value = values.iter().any(is_dropped);
        let other_quantity = new.quantities.difference(&old.quantities).any(has_same_sort);
        let is_an_id = |term: &&String| term.contains(|c: char| c.is_ascii_digit());
        let has_own_id = new.title_terms.difference(&old.terms).any(|term| is_an_id(&term));
        let is_untitled = f32::from(old.title_terms.is_empty());
        let contrasts_asked = f32::from(asked.iter().any(is_contrasted));
        let mirrors_without_asked = if asked.iter().all(is_kept) { 0.0 } else { shared_phrasing };
        let keeps_text = old.text.iter().all(|term| is_kept(term) && !new.dropped_terms.contains(term));
        let has_own_name = |own: &Statement, other: &Statement| {
            own.specific_terms
                .difference(&other.terms)
                .any(|it| !topic.contains(it) && it.starts_with(char::is_alphabetic))
        };
        let other_name = has_own_name(old, new) && has_own_name(new, old);
        // A name that gives way to a quantity, or the reverse, is another attribute of the same thing.
        let has_like_values = other_quantity || old.quantities == new.quantities;
        let restates = !is_about_more
            && has_like_values
            && old
                .only_value_missing_from(new)
                .is_some_and(|value| !value.iter().any(|term| topic.contains(term)));
        let keeps_topic = !topic.is_empty() && topic.iter().all(is_kept);
        let denies_title = !old.title_terms.is_empty()
            && old.denied_terms.is_empty()
            && old.title_terms.is_subset(&new.denied_terms);
        let denies = denies_title
            || (new.is_negated
                && !old.is_negated
                && new.announces_change
                && !new.hedges
                && old.text.iter().all(is_kept));
        let is_clear = |term: &&&String| {
            new.announces_change
                && !new.hedges
                && is_dropped(term)
                && new.clearly_dropped_terms.contains(**term)
        };
        let clearly_dropped = Vec::from_iter(values.iter().filter(is_clear));
        let shows_change =
            new.announces_change || drops_value || other_quantity || other_name || restates || denies;
        let names_value =
            !drops_value && values.iter().any(|term| is_kept(term) && old.specific_terms.contains(*term));
        let is_plain = |term: &&String| !old.specific_terms.contains(*term);
        let contrasts_text =
            f32::from(old.text.iter().filter(is_plain).any(is_contrasted) && shared_phrasing > 0.0);
        ChangeSigns {
            other_attribute: (!drops_value && old.has_only_other_sorts_than(new)).into(),
            is_an_event: old.is_an_event.into(),
            asked_share: share(&self.question, &|term| old.terms.contains(term)),
            contrasts_text,
            untitled_contrasts_text: is_untitled * contrasts_text,
            confirms_value: (names_value && !(other_name || other_quantity || restates || denies)).into(),
            restates: restates.into(),
            shows_no_change: (!shows_change
                && (keeps_text || !asked.iter().all(is_kept) || shared_phrasing == 0.0))
                .into(),
            is_closer_to_another: (-from_vectors.lead_for_newer).max(0.0),
            constant: 1.0,
            shared_words: share(&old.terms, &is_kept),
            rarest_shared: old.terms.intersection(&new.terms).map(rarity).fold(0.0, f32::max),
            shared_title: share(&old.title_terms, &is_kept),
            shared_asked: share(&asked, &is_kept),
            newly_answered: share(&self.question, &|term| is_kept(term) && !old.terms.contains(term)),
            lacks_asked_name: lacks_a_name(&asked).into(),
            lacks_title_name: lacks_a_name(&old.title_terms).into(),
            contrasts_asked,
            clearly_drops_value: (!clearly_dropped.is_empty()).into(),
            clearly_drops_name: clearly_dropped
                .iter()
                .any(|term| old.specific_terms.contains(**term) && term.starts_with(char::is_alphabetic))
                .into(),
            denies: denies.into(),
            lacks_asked_id: (has_own_id
                && !drops_value
                && asked.intersection(&old.title_terms).filter(is_an_id).any(|term| !is_kept(term)))
            .into(),
            keeps_topic_only: (keeps_topic && !keeps_text && !is_about_more).into(),
            keeps_everything: keeps_text.into(),
            is_untitled,
            untitled_contrasts: is_untitled * contrasts_asked,
            untitled_mirrors: is_untitled * mirrors_without_asked,
            contrasts_opening: old
                .text
                .first()
                .is_some_and(|first| {
                    is_contrasted(first) && new.text.first().is_some_and(|it| !old.terms.contains(it))
                })
                .into(),
            contrasts_title: old.title_terms.iter().any(is_contrasted).into(),
            parallel_titles: (!old.title_terms.is_disjoint(&new.title_terms)
                && !old.title_terms.iter().all(is_kept))
            .into(),
            sibling_title: (is_about_more && !old.title_terms.is_disjoint(&new.title_terms)).into(),
            sibling_subject: (is_about_more
                && old.subject_terms.iter().any(is_kept)
                && !old.subject_terms.iter().all(is_kept))
            .into(),
            lacks_asked_subject: (!asked.intersection(&old.subject_terms).all(is_kept)).into(),
            shared_phrasing,
            mirrors_without_asked,
            contrasts_after: topic
                .iter()
                .any(|term| !is_kept(term) && old.contrasts_with(new, term, -1))
                .into(),
            no_asked_quantity: (self.asks_quantity && !other_quantity).into(),
            names_value: names_value.into(),
            drops_value: drops_value.into(),
            was_dropped: (&old.dropped_terms & &new.specific_terms)
                .difference(&new.dropped_terms)
                .next()
                .is_some()
                .into(),
            other_quantity: other_quantity.into(),
            no_such_quantity: (has_quantity && !new.quantities.iter().any(has_same_sort)).into(),
            same_quantities: (has_quantity && old.quantities.is_subset(&new.quantities)).into(),
            other_name: other_name.into(),
            announces_change: new.announces_change.into(),
            hedges: new.hedges.into(),
            adds: new.adds.into(),
            older_hedges: old.hedges.into(),
            length: (old.terms.len() as f32).ln_1p(),
            ..from_vectors
        }
    }
}
