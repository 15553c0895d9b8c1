//! Prints how the weights do, on the questions that they were fitted to and on those that were held back.

use ai_memory_search::weights::Weights;

use crate::classifiers::{hits_of, is_a_change};
use crate::sets::{Part, Set, describe};

pub fn print(sets: &[Set], weights: &Weights) {
    for (tier, has_meaning) in [("default", true), ("keyword", false)] {
        println!("The {tier} tier");
        for set in sets {
            let parts: &[_] = match (set.is_held_back, set.has_facts()) {
                (true, _) => &[("held back", Part::HeldBack)],
                (_, true) => &[("fitted", Part::Fitted)],
                _ => &[("all", Part::All), ("held back", Part::HeldBack)],
            };
            for (name, part) in parts {
                let outcomes = set.map(*part, |corpus, at, _| {
                    corpus.outcome(at, &corpus.recall(at, weights, has_meaning).hits)
                });
                println!("  {:<20} {name:<9} {}", set.name, describe(&outcomes, set.has_facts()));
            }
        }
        print_hints(sets, weights, has_meaning);
        print_calibration(sets, weights, has_meaning);
    }
}

fn print_hints(sets: &[Set], weights: &Weights, has_meaning: bool) {
    for set in sets.iter().filter(|set| set.is_held_back && set.has_facts()) {
        let mut when_stored = Vec::new();
        for corpus in &set.corpora {
            let hints = corpus.store_each(weights, has_meaning).into_iter().filter(|it| it.replaces);
            when_stored.extend(hints.map(|verdict| is_a_change(corpus, &verdict)));
        }
        let in_recalls = set.map(Part::HeldBack, |corpus, at, _| {
            let hints = corpus.recall(at, weights, has_meaning).verdicts.into_iter().filter(|it| it.replaces);
            Vec::from_iter(hints.map(|verdict| is_a_change(corpus, &verdict)))
        });
        let right_of =
            |hints: &[bool]| format!("{} of {}", hints.iter().filter(|it| **it).count(), hints.len());
        println!(
            "  {}: right hints in recalls {}, and in stores {}",
            set.name,
            right_of(&in_recalls.concat()),
            right_of(&when_stored)
        );
    }
}

/// Prints, for each fifth of the range of relevance, the share of held-back hits that are evidence.
fn print_calibration(sets: &[Set], weights: &Weights, has_meaning: bool) {
    let mut bins = [(0, 0); 5];
    for example in sets.iter().flat_map(|set| hits_of(set, Part::HeldBack, weights, has_meaning)) {
        let probability = weights.relevance.choose(has_meaning).probability(example.features);
        let (right, all) = &mut bins[((probability * 5.0) as usize).min(4)];
        *right += usize::from(example.label);
        *all += 1;
    }
    let shares = bins.map(|(right, all)| format!("{:.2} of {all}", right as f64 / all.max(1) as f64));
    println!("  evidence among held-back hits, by fifths of relevance: {}", shares.join(", "));
}
