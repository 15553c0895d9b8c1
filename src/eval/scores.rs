//! Scores the hits of each question, and sums up the scores.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{History, Question};

/// How far down the right answer may be, for a question to count as answered.
const ANSWERED_WITHIN: usize = 3;

impl History {
    /// How many hits to ask for. Where documents share a key, ten different keys take more than ten hits.
    pub fn hits_needed(&self) -> usize {
        if self.documents.windows(2).any(|pair| pair[0].key == pair[1].key) { 50 } else { 10 }
    }
}

/// How recall did on one question.
#[derive(Clone)]
pub struct Outcome {
    pub category: Option<String>,
    /// The share of the evidence in the top 5 and the top 10, or `None` if nothing answers the question.
    pub recall: Option<[f64; 2]>,
    /// Whether some evidence is in the top 3, and before every misleading document.
    pub is_answered: bool,
    /// Whether there was no hit, or the first one was marked weak.
    pub is_weak: bool,
}

impl Outcome {
    /// Scores the keys of the hits, best first.
    pub fn new<'a>(
        question: &Question,
        hits: impl IntoIterator<Item = &'a str>,
        is_first_weak: bool,
    ) -> Self {
        let mut keys = Vec::new();
        for key in hits {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let Question { evidence, misleading, category, .. } = question;
        let share_in = |first: usize| {
            keys.iter().take(first).filter(|key| evidence.contains(**key)).count() as f64
                / evidence.len() as f64
        };
        let mut labelled = keys
            .iter()
            .take(ANSWERED_WITHIN)
            .filter(|key| evidence.contains(**key) || misleading.contains(**key));
        Self {
            category: category.clone(),
            recall: (!evidence.is_empty()).then(|| [share_in(5), share_in(10)]),
            is_answered: labelled.next().is_some_and(|key| evidence.contains(*key)),
            is_weak: keys.is_empty() || is_first_weak,
        }
    }
}

fn percent(shares: impl Iterator<Item = f64>) -> Option<f64> {
    let shares = Vec::from_iter(shares);
    (!shares.is_empty()).then(|| (shares.iter().sum::<f64>() / shares.len() as f64 * 1e3).round() / 10.0)
}

/// The mean percentage of a question's evidence that is among the top 5 and the top 10 results.
#[derive(Serialize)]
pub struct RecallScore {
    pub questions: usize,
    pub recall_at_5: f64,
    pub recall_at_10: f64,
}

impl RecallScore {
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let shares = Vec::from_iter(outcomes.into_iter().filter_map(|outcome| outcome.recall));
        let at = |index: usize| percent(shares.iter().map(|share| share[index])).unwrap_or(0.0);
        Self { questions: shares.len(), recall_at_5: at(0), recall_at_10: at(1) }
    }
}

/// Groups the outcomes of the questions that have a category and an answer.
pub fn by_category<'a>(
    outcomes: impl IntoIterator<Item = &'a Outcome>,
) -> BTreeMap<String, Vec<&'a Outcome>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes.into_iter().filter(|outcome| outcome.recall.is_some()) {
        if let Some(category) = &outcome.category {
            groups.entry(category.clone()).or_default().push(outcome);
        }
    }
    groups
}

/// The scores on one data set, as percentages.
#[derive(Serialize)]
pub struct SetScore {
    #[serde(flatten)]
    pub recall: RecallScore,
    /// By category, the questions with evidence in the top 3 and before every misleading document.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub answered: BTreeMap<String, f64>,
    /// The questions without an answer whose first hit, if any, was marked weak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<f64>,
    /// The answered questions whose first hit was marked weak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub falsely_weak: Option<f64>,
}

impl SetScore {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let weak_among = |counts: fn(&&Outcome) -> bool| {
            percent(outcomes.iter().filter(counts).map(|it| it.is_weak.into()))
        };
        let answered = |(category, group): (String, Vec<&Outcome>)| {
            Some((category, percent(group.iter().map(|outcome| outcome.is_answered.into()))?))
        };
        Self {
            recall: RecallScore::of(outcomes),
            answered: by_category(outcomes).into_iter().filter_map(answered).collect(),
            unknown: weak_among(|outcome| outcome.recall.is_none()),
            falsely_weak: weak_among(|outcome| outcome.is_answered),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(evidence: &[&str], hits: &[&str], is_first_weak: bool) -> Outcome {
        let question = Question {
            category: Some("changed".to_owned()),
            evidence: evidence.iter().map(|key| key.to_string()).collect(),
            misleading: ["old".to_owned()].into(),
            ..Question::default()
        };
        Outcome::new(&question, hits.iter().copied(), is_first_weak)
    }

    #[test]
    fn an_answer_behind_a_misleading_hit_is_recalled_but_not_answered() {
        let score = SetScore::of(&[
            outcome(&["new"], &["old", "new"], false),
            outcome(&["new", "other"], &["x", "x", "x", "new", "old"], true),
            outcome(&[], &[], false),
            outcome(&[], &["x"], false),
        ]);
        assert_eq!((score.recall.questions, score.recall.recall_at_5), (2, 75.0));
        assert_eq!(score.answered["changed"], 50.0);
        assert_eq!((score.unknown, score.falsely_weak), (Some(50.0), Some(100.0)));
    }
}
