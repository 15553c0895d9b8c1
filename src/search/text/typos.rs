//! Lists the words that a mistyped word may have been meant as.

use std::collections::BTreeSet;

use super::analyser;

/// Shorter words are too often one edit away from an unrelated word.
const MIN_LETTERS: usize = 5;
/// Replacing a letter turns one real word into another more often than the other edits do, as with `stack`
/// and `stock`, so it needs a longer word.
const MIN_LETTERS_TO_REPLACE: usize = 7;
const MAX_LETTERS: usize = 24;

/// Returns the terms of every spelling that is one edit away: a letter added, dropped or replaced, or two
/// swapped. The first letter is kept, since it is rarely the mistyped one.
pub fn terms_one_edit_away(word: &str) -> BTreeSet<String> {
    let letters: Vec<char> = analyser::fold_accents(word).chars().collect();
    if !(MIN_LETTERS..=MAX_LETTERS).contains(&letters.len()) {
        return BTreeSet::new();
    }
    let alphabet = [('a'..='z'), ('а'..='я'), ('α'..='ω')].into_iter().find(|it| it.contains(&letters[0]));
    let Some(alphabet) = alphabet else { return BTreeSet::new() };
    let mut terms = BTreeSet::new();
    let mut add = |at: usize, removed: usize, inserted: &[char]| {
        if let Some(rest) = letters.get(at + removed..) {
            let spelling: String = letters[..at].iter().chain(inserted).chain(rest).collect();
            let term = analyser::normalize_term(&spelling);
            terms.extend((!term.is_stop_word).then_some(term.text));
        }
    };
    for at in 1..=letters.len() {
        if letters.len() > MIN_LETTERS {
            add(at, 1, &[]);
        }
        if let Some([one, other]) = letters.get(at..at + 2) {
            add(at, 2, &[*other, *one]);
        }
        for letter in alphabet.clone() {
            add(at, 0, &[letter]);
            if letters.len() >= MIN_LETTERS_TO_REPLACE {
                add(at, 1, &[letter]);
            }
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrects(typed: &str, meant: &str) -> bool {
        terms_one_edit_away(typed).contains(&analyser::normalize_term(meant).text)
    }

    #[test]
    fn one_slip_in_a_long_word_is_corrected() {
        for (typed, meant) in [
            ("deploymnet", "deploy"),
            ("postgers", "postgres"),
            ("retenton", "retention"),
            ("databaze", "database"),
        ] {
            assert!(corrects(typed, meant), "{typed}");
        }
    }

    #[test]
    fn short_words_and_first_letters_are_left_alone() {
        for (typed, other) in [("port", "post"), ("season", "reason"), ("batch", "bath"), ("stack", "stock")]
        {
            assert!(!corrects(typed, other), "{typed}");
        }
    }
}
