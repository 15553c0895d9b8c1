//! Tests whether a document has the words that a search requires, and lacks those that it excludes.

use std::borrow::Cow;

use super::query::Conjunction;
use crate::index::segment::{Posting, has_doc};
use crate::text::analyser::Word;

type Postings<'a> = Cow<'a, [Posting]>;

/// A [`Conjunction`] with the postings of its words in one segment.
pub struct Alternative<'a> {
    present: Vec<WordPostings<'a>>,
    absent: Vec<Vec<WordPostings<'a>>>,
}

struct WordPostings<'a> {
    whole: Option<Postings<'a>>,
    parts: Vec<Postings<'a>>,
}

impl<'a> Alternative<'a> {
    pub fn new(conjunction: &Conjunction, postings_of: impl Fn(&String) -> Postings<'a>) -> Self {
        let look_up = |words: &Vec<Word>| {
            let postings = |word: &Word| WordPostings {
                whole: word.whole.as_ref().map(|whole| postings_of(&whole.text)),
                parts: word.parts.iter().map(|part| postings_of(&part.text)).collect(),
            };
            words.iter().map(postings).collect()
        };
        Self {
            present: look_up(&conjunction.present),
            absent: conjunction.absent.iter().map(look_up).collect(),
        }
    }

    pub fn holds_for(&self, doc: usize) -> bool {
        has_all(&self.present, doc) && !self.absent.iter().any(|words| has_all(words, doc))
    }
}

/// Whether a document contains all of `words`. A compound matches either as one term or through all of its
/// parts.
fn has_all(words: &[WordPostings], doc: usize) -> bool {
    words.iter().all(|WordPostings { whole, parts }| {
        whole.as_ref().is_some_and(|whole| has_doc(whole, doc)) || parts.iter().all(|part| has_doc(part, doc))
    })
}
