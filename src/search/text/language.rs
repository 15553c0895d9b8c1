//! Detects a text's language, and stems its words.
//!
//! Memories and queries are often a few words of jargon, on which detectors that compare letter sequences
//! guess wildly. So a text counts as English unless its script, stop words or letters say otherwise.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use ai_memory_core::model::truncate_bytes;
use borsh::{BorshDeserialize, BorshSerialize};
use rust_stemmers::Stemmer;

use super::analyser::fold_accents;
use super::languages::{PROFILES, Profile};
use super::stop_words;

/// How much of a text is read to detect its language.
const SAMPLE_BYTES: usize = 400;
/// A single foreign word is no evidence, since it may be a name or an abbreviation.
const MIN_VOTES: usize = 2;
/// Stop words of other languages that are common in English notes or in code, and so do not vote.
const ALSO_ENGLISH: [&str; 20] = [
    "ai", "ci", "com", "con", "dos", "era", "hat", "io", "man", "men", "met", "mit", "os", "par", "per",
    "plus", "ten", "till", "van", "var",
];
/// Starts the term of a stem, so that it cannot collide with a word or with another language's stem.
const STEM_MARK: char = '\u{6}';
const MAX_STEMMED_BYTES: usize = 96;

/// A language other than English.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Language(u8);

/// The languages in which each word is a stop word. The words are listed with and without their accents.
static STOP_WORDS: LazyLock<HashMap<String, Vec<Language>>> = LazyLock::new(|| {
    let mut languages = HashMap::<_, Vec<_>>::new();
    for language in Language::all() {
        for word in language.profile().stop_words.split_whitespace() {
            for spelling in [word.to_owned(), fold_accents(word)] {
                let known = languages.entry(spelling).or_default();
                if !known.contains(&language) {
                    known.push(language);
                }
            }
        }
    }
    languages
});

impl Language {
    fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..PROFILES.len() as u8).map(Self)
    }

    fn profile(self) -> &'static Profile {
        &PROFILES[usize::from(self.0)]
    }

    /// The language's ISO 639-1 code.
    pub fn code(self) -> &'static str {
        self.profile().code
    }

    /// Sentences in this language that mean the same as [`PROBE_MEANINGS`](crate::PROBE_MEANINGS).
    pub fn probes(self) -> [&'static str; 2] {
        self.profile().probes
    }

    /// Returns the language of a text, or `None` if it is English or too unclear to tell.
    pub fn detect(text: &str) -> Option<Self> {
        let text = truncate_bytes(text, SAMPLE_BYTES);
        let script = main_script(text);
        let mut votes = [0; PROFILES.len()];
        let mut english_votes = 0;
        // Parts of paths and identifiers are no evidence, so only whole words vote.
        let tokens = text.split_whitespace().map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()));
        for (position, word) in tokens.enumerate() {
            // A capitalised word within a text is most likely part of a name, as in `Los Angeles`.
            if position > 0 && word.starts_with(char::is_uppercase) {
                continue;
            }
            let word = if position == 0 { Cow::Owned(lowercase(word)) } else { Cow::Borrowed(word) };
            let is_english = stop_words::is_stop_word(&word);
            english_votes += usize::from(is_english);
            let languages = STOP_WORDS.get(&*word).filter(|_| !is_english && !ALSO_ENGLISH.contains(&&*word));
            for language in languages.into_iter().flatten() {
                votes[usize::from(language.0)] += 1;
            }
            if !word.is_ascii() {
                for (votes, profile) in votes.iter_mut().zip(&PROFILES) {
                    *votes += usize::from(word.contains(|letter| profile.own_letters.contains(letter)));
                }
            }
        }
        let votes_of = |language: &Self| votes[usize::from(language.0)];
        let in_script = Self::all().filter(|language| language.profile().script == script);
        let best = in_script.rev().max_by_key(votes_of)?;
        (script.is_some() || votes_of(&best) >= MIN_VOTES.max(english_votes + 1)).then_some(best)
    }

    pub(crate) fn is_stop_word(self, word: &str) -> bool {
        STOP_WORDS.get(word).is_some_and(|languages| languages.contains(&self))
    }

    /// Returns the term under which a lower-case word is found together with its other forms.
    pub(crate) fn stem_term(self, word: &str) -> Option<String> {
        let stemmer = Stemmer::create(self.profile().stemmer.filter(|_| word.len() <= MAX_STEMMED_BYTES)?);
        Some(format!("{STEM_MARK}{}{}", self.code(), fold_accents(&stemmer.stem(word))))
    }
}

/// Splits a text into runs of letters. Unlike the analyser, this keeps the accents that stemmers need.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_a_letter = |c: char| c.is_alphabetic() || unicode_normalization::char::is_combining_mark(c);
    text.split(move |c| !is_a_letter(c)).filter(|word| !word.is_empty())
}

/// Lowers a word's case. Unicode would lower the Turkish `İ` to two characters.
pub(crate) fn lowercase(word: &str) -> String {
    word.replace('İ', "i").to_lowercase()
}

/// Returns the script that has at least a third of the bytes of a text's letters, or `None` for Latin. Kana
/// come before Han in [`PROFILES`] and need less, because Japanese mixes the two.
fn main_script(text: &str) -> Option<std::ops::RangeInclusive<char>> {
    if text.is_ascii() {
        return None;
    }
    let bytes_of = |is_counted: &dyn Fn(char) -> bool| -> usize {
        text.chars().filter(|c| c.is_alphabetic() && is_counted(*c)).map(char::len_utf8).sum()
    };
    let all = bytes_of(&|_| true);
    let scripts = PROFILES.iter().filter_map(|profile| Some((profile.code, profile.script.as_ref()?)));
    let mut main = scripts.filter(|(code, script)| {
        let divisor = if *code == "ja" { 6 } else { 3 };
        divisor * bytes_of(&|c| script.contains(&c)) > all
    });
    main.next().map(|(_, script)| script.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code_of(text: &str) -> &'static str {
        Language::detect(text).map_or("en", Language::code)
    }

    #[test]
    fn a_sentence_shows_its_language() {
        let cases = [
            ("de", "Wann wird die Datenbank gesichert?"),
            ("es", "¿Dónde se guardan las copias de seguridad?"),
            ("fr", "Quand est-ce que la base est sauvegardée ?"),
            ("pt", "Onde ficam as cópias de segurança da base?"),
            ("it", "Dove sono i backup della base di dati?"),
            ("nl", "Wanneer wordt de database opgeschoond?"),
            ("tr", "Veritabanı ne zaman yedeklenir?"),
            ("ru", "Когда делается backup базы?"),
            ("uk", "Коли і де зберігаються копії?"),
            ("ja", "Redisの障害対応は誰が担当しますか"),
            ("zh", "数据库什么时候备份？"),
        ];
        for (code, text) in cases {
            assert_eq!(code_of(text), code, "{text}");
        }
    }

    #[test]
    fn jargon_and_foreign_names_leave_a_text_english() {
        for text in [
            "pool: 50, timeout 5s",
            "Los Angeles office",
            "Who directed La Vie de Bohème?",
            "die cast",
            "ci: page through incident.io",
            "Bucket for till exports",
            "",
        ] {
            assert_eq!(code_of(text), "en", "{text}");
        }
    }

    #[test]
    fn the_forms_of_a_word_share_a_stem() {
        for (text, forms) in [
            ("wir und ihr", ["häuser", "haus"]),
            ("los que hay", ["facturas", "factura"]),
            ("мы и вы", ["сервером", "серверы"]),
        ] {
            let [one, other] = forms.map(|form| Language::detect(text).unwrap().stem_term(form).unwrap());
            assert_eq!(one, other);
        }
    }
}
