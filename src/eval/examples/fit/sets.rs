//! Splits the data sets into the questions to fit on, and those that are held back to check the fit.

use ai_memory_eval::Question;
use ai_memory_eval::scores::{Outcome, SetScore};
use rayon::prelude::*;

use crate::corpus::Corpus;

/// One in this many questions of each set is held back.
const HELD_BACK_EVERY: usize = 3;

pub struct Set {
    pub name: String,
    pub corpora: Vec<Corpus>,
    /// Whether all of the set is held back.
    pub is_held_back: bool,
    /// Whether this is a copy of another set without its titles, since agents often give none.
    pub is_twin: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Fitted,
    HeldBack,
    All,
}

impl Set {
    /// Whether the set labels changed facts and questions without an answer. Such a set is not split, because
    /// its questions share their pairs of memories.
    pub fn has_facts(&self) -> bool {
        self.corpora.iter().flat_map(|it| &it.history.questions).any(|question| question.evidence.is_empty())
    }

    pub fn has_turns(&self) -> bool {
        self.corpora.iter().flat_map(|it| &it.history.documents).any(|document| document.session.is_some())
    }

    pub fn questions(&self, part: Part) -> Vec<(&Corpus, usize)> {
        let is_split = !self.is_held_back && !self.has_facts();
        let all = self
            .corpora
            .iter()
            .flat_map(|corpus| (0..corpus.history.questions.len()).map(move |at| (corpus, at)));
        let is_in_part = |number: usize| {
            let is_held_back = self.is_held_back || (is_split && number.is_multiple_of(HELD_BACK_EVERY));
            part == Part::All || is_held_back == (part == Part::HeldBack)
        };
        all.enumerate().filter(|(number, _)| is_in_part(*number)).map(|(_, question)| question).collect()
    }

    pub fn map<T: Send>(&self, part: Part, of: impl Fn(&Corpus, usize, &Question) -> T + Sync) -> Vec<T> {
        self.questions(part)
            .into_par_iter()
            .map(|(corpus, at)| of(corpus, at, &corpus.history.questions[at]))
            .collect()
    }
}

pub fn describe(outcomes: &[Outcome], has_facts: bool) -> String {
    let SetScore { recall, answered, unknown, falsely_weak } = SetScore::of(outcomes);
    let weak = falsely_weak.unwrap_or(0.0);
    if !has_facts {
        return format!(
            "n={} R@5={:.1} R@10={:.1} falsely_weak={weak:.1}",
            recall.questions, recall.recall_at_5, recall.recall_at_10
        );
    }
    let answered =
        String::from_iter(answered.iter().map(|(category, share)| format!("{category}={share:.1} ")));
    format!("{answered}unknown={:.1} falsely_weak={weak:.1}", unknown.unwrap_or(0.0))
}
