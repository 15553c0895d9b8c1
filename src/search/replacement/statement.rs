//! Reads what a short text states: its words in order, its values, and those that it says no longer hold.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::cues;
use crate::text::{analyser, names};

/// How many words away from a cue such as `instead of` a dropped value may be.
const DROP_DISTANCE: usize = 3;
const MAX_VALUE_TERMS: usize = 3;
const MIN_KEPT_TERMS: usize = 2;

/// An amount, time or day, and the group that says which sort it is.
static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(?:\d[\d,.]*|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve))";
    let pattern = format!(
        r"(?ix)
        (?<money>[$£€]\s?\d[\d,.]*k?|{number}\s?(?:euros?|dollars?|pounds?|eur|usd|gbp)\b)
        |(?<share>{number}\s?(?:%|percent))
        |(?<time>\d{{1,2}}:\d\d|\d{{1,2}}\s?[ap]m\b)
        |(?<frequency>\b(?:hourly|daily|nightly|weekly|fortnightly|monthly|quarterly|yearly|annually
            |every\s(?:other\s|{number}\s)?(?:second|minute|hour|night|morning|evening|day|week|month|quarter|year)s?)\b)
        |(?<span>\ban\shour\b|{number}[\s-]?(?:ms|s|secs?|seconds?|mins?|minutes?|h|hours?|d|days?|weeks?|months?|years?)\b)
        |(?<size>{number}\s?[kmgt]i?b\b)
        |(?<day>\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b)
        |(?<number>{number}\b)"
    );
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]"))
        .expect("the pattern is a constant")
});

pub struct Statement {
    /// The terms of each clause, in order and without stop words.
    clauses: Vec<Vec<String>>,
    pub terms: BTreeSet<String>,
    pub title_terms: BTreeSet<String>,
    /// The terms that are in both the title and the text, which say best what the memory is about.
    pub subject_terms: BTreeSet<String>,
    /// Each name or identifier, as its terms.
    pub names: Vec<BTreeSet<String>>,
    /// The terms of names, identifiers and numbers.
    pub specific_terms: BTreeSet<String>,
    /// The terms beside a cue that says that they no longer hold.
    pub dropped_terms: BTreeSet<String>,
    /// Those of them that are right beside their cue.
    pub clearly_dropped_terms: BTreeSet<String>,
    /// The terms that follow a negation in the title.
    pub denied_terms: BTreeSet<String>,
    /// The terms of the text without the title, in order.
    pub text: Vec<String>,
    /// Each quantity's sort, as a group of [`QUANTITY`], and its text.
    pub quantities: BTreeSet<(usize, String)>,
    /// The terms of the words that announce a change.
    cue_terms: BTreeSet<String>,
    pub announces_change: bool,
    pub hedges: bool,
    pub adds: bool,
    pub is_negated: bool,
    pub is_an_event: bool,
}

fn content_words(text: &str) -> impl DoubleEndedIterator<Item = Vec<String>> {
    let terms = |word: analyser::Word| {
        let parts = word.parts.into_iter().filter(|part| !part.is_stop_word);
        Vec::from_iter(parts.chain(word.whole).map(|term| term.text))
    };
    analyser::tokenize(text).into_iter().map(terms).filter(|terms| !terms.is_empty())
}

fn specific_terms(text: &str) -> BTreeSet<String> {
    names::specific_words(text).flat_map(content_words).flatten().collect()
}

/// Returns the terms of each name and identifier in a text. An identifier is only its joined term, so that
/// `TIX-4410` and `TIX-5127` share nothing.
pub fn names_in(text: &str) -> Vec<BTreeSet<String>> {
    let terms = |name: Vec<&str>| {
        name.into_iter().flat_map(content_words).filter_map(|mut terms| terms.pop()).collect()
    };
    names::whole_names(text).into_iter().map(terms).collect()
}

impl Statement {
    pub fn read(title: &str, content: &str) -> Self {
        let text = format!("{title}\n{content}");
        let mut clauses = Vec::new();
        // For each cue, the terms of the words beside it, nearest first.
        let mut beside_cues = Vec::<Vec<Vec<String>>>::new();
        for clause in text.split(['\n', ';']).flat_map(|it| it.split(". ")).flat_map(|it| it.split(", ")) {
            clauses.push(Vec::from_iter(content_words(clause).flatten()));
            for cue in cues::BEFORE_DROPPED.find_iter(clause) {
                let dropped = clause[cue.end()..].split(" to ").next().unwrap_or_default();
                beside_cues.push(content_words(dropped).take(DROP_DISTANCE).collect());
            }
            for cue in cues::AFTER_DROPPED.find_iter(clause) {
                beside_cues.push(content_words(&clause[..cue.start()]).rev().take(DROP_DISTANCE).collect());
            }
        }
        let quantity = |found: regex::Captures| {
            let sort = found.iter().skip(1).position(|group| group.is_some()).unwrap_or_default();
            (sort, found[0].trim_end_matches(['.', ',']).to_lowercase())
        };
        // A bare number in a title is most likely a label, as in `Note 7`.
        let in_title = QUANTITY.captures_iter(title).filter(|found| found.name("number").is_none());
        let title_terms = BTreeSet::from_iter(content_words(title).flatten());
        let in_order = Vec::from_iter(content_words(content).flatten());
        let cue_terms = BTreeSet::from_iter(
            cues::CHANGE.find_iter(&text).flat_map(|it| content_words(it.as_str())).flatten(),
        );
        Self {
            terms: clauses.iter().flatten().cloned().collect(),
            clauses,
            subject_terms: &(&title_terms & &in_order.iter().cloned().collect()) - &cue_terms,
            title_terms,
            names: names_in(&text),
            cue_terms,
            specific_terms: specific_terms(&text),
            dropped_terms: beside_cues.iter().flatten().flatten().cloned().collect(),
            clearly_dropped_terms: beside_cues
                .iter()
                .filter_map(|words| words.first())
                .flatten()
                .cloned()
                .collect(),
            denied_terms: cues::NEGATION
                .find(title)
                .into_iter()
                .flat_map(|it| content_words(&title[it.end()..]))
                .flatten()
                .collect(),
            text: in_order,
            quantities: in_title.chain(QUANTITY.captures_iter(content)).map(quantity).collect(),
            announces_change: cues::CHANGE.is_match(&text),
            hedges: cues::HEDGE.is_match(&text),
            is_an_event: cues::EVENT.is_match(content),
            is_negated: cues::NEGATION.is_match(content),
            adds: cues::ADDITION.is_match(&text),
        }
    }

    /// If `other` repeats this text except for one value, returns the terms of that value. A value is a name or
    /// a quantity, or what the text ends with. What it begins with is its subject, unless the title names another.
    pub fn only_value_missing_from(&self, other: &Self) -> Option<&[String]> {
        let is_missing = |term: &String| !other.terms.contains(term);
        let first = self.text.iter().position(is_missing)?;
        let last = self.text.iter().rposition(is_missing)?;
        let missing = &self.text[first..=last];
        let is_a_value =
            last + 1 == self.text.len() || missing.iter().any(|term| self.specific_terms.contains(term));
        let kept = self.text.len() - missing.len();
        ((if first == 0 { !self.subject_terms.is_empty() } else { is_a_value })
            && missing.len() <= MAX_VALUE_TERMS
            && kept >= MIN_KEPT_TERMS)
            .then_some(missing)
    }

    /// Whether both statements have amounts or times, but of no common sort. A bare number may be of any sort.
    pub fn has_only_other_sorts_than(&self, other: &Self) -> bool {
        let [own, theirs] =
            [self, other].map(|it| BTreeSet::from_iter(it.quantities.iter().map(|(sort, _)| *sort)));
        let bare_number = QUANTITY.captures_len() - 2;
        let are_known = |sorts: &BTreeSet<usize>| !sorts.is_empty() && !sorts.contains(&bare_number);
        are_known(&own) && are_known(&theirs) && own.is_disjoint(&theirs)
    }

    /// Returns the share of this statement's pairs of neighbouring words that `other` has too.
    pub fn shared_phrasing(&self, other: &Self) -> f32 {
        let [own, theirs] = [self, other]
            .map(|it| BTreeSet::from_iter(it.clauses.iter().flat_map(|clause| clause.windows(2))));
        own.intersection(&theirs).count() as f32 / own.len().max(1) as f32
    }

    /// Whether `other` has a different word where this statement has `term`, as in `read timeout` and `connect
    /// timeout`. The two are then about different things. `step` is 1 for the word before, and -1 for the
    /// word after, a word that they share.
    pub fn contrasts_with(&self, other: &Self, term: &str, step: isize) -> bool {
        let neighbours = |statement: &'_ Self, term: &str, step: isize| -> Vec<String> {
            let pairs = statement.clauses.iter().flat_map(|clause| clause.windows(2));
            let ordered =
                pairs.map(|pair| if step > 0 { (&pair[0], &pair[1]) } else { (&pair[1], &pair[0]) });
            ordered.filter(|(own, _)| *own == term).map(|(_, next)| next.clone()).collect()
        };
        let is_a_rival = |rival: &String| {
            !self.terms.contains(rival)
                && !other.cue_terms.contains(rival)
                && rival.starts_with(char::is_alphabetic)
        };
        neighbours(self, term, step)
            .iter()
            .any(|shared| neighbours(other, shared, -step).iter().any(is_a_rival))
    }
}
