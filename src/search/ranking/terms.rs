//! Looks up a query's terms in the index, together with their other forms and spellings.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::query::Query;
use super::searcher::Searcher;
use crate::index::segment::{Posting, Segment};
use crate::text::typos;

/// The most words of one query whose spelling is corrected, since each costs some hundred lookups.
const MAX_CORRECTED_WORDS: usize = 3;
/// A query with more terms than this was pasted and not typed.
const MAX_TYPED_TERMS: usize = 32;

/// The postings of one query term.
pub struct TermPostings<'a> {
    pub by_part: Vec<Cow<'a, [Posting]>>,
    /// How many visible memories have the term.
    pub doc_freq: usize,
    /// Whether the postings are those of a corrected spelling.
    pub is_corrected: bool,
}

impl<'a> TermPostings<'a> {
    /// Looks up terms that count as one.
    pub fn of(searcher: &Searcher<'a>, forms: &[String]) -> Self {
        let by_part: Vec<_> = searcher.parts.iter().map(|part| union(part.segment, forms)).collect();
        let counts = searcher.parts.iter().zip(&by_part).map(|(part, postings)| part.doc_freq(postings));
        Self { doc_freq: counts.sum(), by_part, is_corrected: false }
    }
}

/// Returns the postings of each of the query's terms. In a recall, a word that no visible memory has stands
/// for the most common word that is one edit away.
pub fn look_up<'a>(searcher: &Searcher<'a>, query: &Query) -> Vec<TermPostings<'a>> {
    let languages = BTreeSet::from_iter(searcher.parts.iter().flat_map(|part| &part.segment.languages));
    let mut corrections_left =
        if query.is_recall && query.terms.len() <= MAX_TYPED_TERMS { MAX_CORRECTED_WORDS } else { 0 };
    let look_up = |term: &String| {
        let word = query.spellings.get(term);
        // Stemming by each language of the index spares a guess at the language of a few words.
        let stems = languages.iter().filter_map(|language| language.stem_term(word?));
        let found = TermPostings::of(searcher, &Vec::from_iter(stems.chain([term.clone()])));
        let Some(word) = word.filter(|_| found.doc_freq == 0 && corrections_left > 0) else { return found };
        corrections_left -= 1;
        let is_indexed =
            |term: &String| searcher.parts.iter().any(|part| !part.segment.postings(term).is_empty());
        let spellings = typos::terms_one_edit_away(word).into_iter().filter(is_indexed);
        let corrected =
            spellings.map(|term| TermPostings::of(searcher, &[term])).filter(|it| it.doc_freq > 0);
        corrected
            .max_by_key(|it| it.doc_freq)
            .map_or(found, |best| TermPostings { is_corrected: true, ..best })
    };
    query.terms.iter().map(look_up).collect()
}

fn union<'a>(segment: &'a Segment, terms: &[String]) -> Cow<'a, [Posting]> {
    let mut lists = terms.iter().map(|term| segment.postings(term)).filter(|postings| !postings.is_empty());
    let mut all = Cow::Borrowed(lists.next().unwrap_or_default());
    for more in lists {
        let all = all.to_mut();
        all.extend_from_slice(more);
        all.sort_by_key(|posting| posting.doc());
        all.dedup_by(|later, kept| {
            let is_same_doc = later.doc() == kept.doc();
            if is_same_doc {
                *kept = kept.or(*later);
            }
            is_same_doc
        });
    }
    all
}
