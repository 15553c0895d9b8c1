//! The text analyser: splits text into normalized, stemmed terms, in the same way for memories and for
//! queries.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::irregular_forms::base_form;
use super::stop_words::is_stop_word;

/// The analyser's version. Increment it whenever any text would produce different terms, so that snapshots
/// are rebuilt.
pub const VERSION: u32 = 3;
const MAX_TERM_BYTES: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub text: String,
    pub is_stop_word: bool,
}

/// The terms of one word, one identifier, or one run of a script that is written without spaces.
#[derive(Clone, Debug, Default)]
pub struct Word {
    /// A compound identifier joined into one term, so that `get_user` and `getUser` match each other.
    pub whole: Option<Term>,
    pub parts: Vec<Term>,
    /// Extra terms that are indexed for a memory, but that a query neither requires nor scores.
    pub index_only_terms: Vec<Term>,
}

impl Word {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.whole.iter().chain(&self.parts).chain(&self.index_only_terms)
    }
}

/// Splits a text into words and their terms.
pub fn tokenize(text: &str) -> Vec<Word> {
    let text: Cow<str> = if text.is_ascii() { text.into() } else { fold_accents(text).into() };
    let mut words = Vec::new();
    let mut rest = text.as_ref();
    while let Some(start) = rest.find(|c| is_spaced_letter(c) || is_unspaced_letter(c) || is_pictograph(c)) {
        let (word, length) = match &rest[start..] {
            run if run.starts_with(is_unspaced_letter) => read_bigrams(run),
            run if run.starts_with(is_spaced_letter) => read_compound(run),
            run => read_pictograph(run),
        };
        words.push(word);
        rest = &rest[start + length..];
    }
    words
}

/// Returns the distinct terms of a text, leaving out stop words and the joined forms of compounds.
pub fn content_terms(text: &str) -> BTreeSet<String> {
    let parts = tokenize(text).into_iter().flat_map(|word| word.parts);
    parts.filter(|part| !part.is_stop_word).map(|part| part.text).collect()
}

/// Normalizes a text and strips its accents. Marks that make a different letter, such as Japanese voicing
/// marks and Indic vowels, are kept.
pub fn fold_accents(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkc() {
        match c {
            'ß' => plain.push_str("ss"),
            'æ' | 'Æ' => plain.push_str("ae"),
            'œ' | 'Œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'Ø' => plain.push('O'),
            'ł' => plain.push('l'),
            'Ł' => plain.push('L'),
            'đ' => plain.push('d'),
            'Đ' => plain.push('D'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            '’' | 'ʼ' => plain.push('\''),
            '\u{2010}' => plain.push('-'),
            _ if is_unspaced_letter(c) => plain.push(c),
            _ => decompose_canonical(c, |part| plain.extend(Some(part).filter(|part| !is_ignored(*part)))),
        }
    }
    plain
}

/// Whether a character is dropped in normalization: accents, Hebrew and Arabic vowel points, soft hyphens,
/// joiners and variation selectors.
fn is_ignored(c: char) -> bool {
    matches!(c as u32, 0x300..=0x36F | 0x5B0..=0x5BD | 0x64B..=0x655 | 0xAD | 0x200C | 0x200D | 0xFE00..=0xFE0F)
}

/// Whether a letter belongs to a script that spaces do not divide into words: Thai, Lao, Burmese, Khmer, kana
/// and Han. Hangul is included because its particles are attached to their words.
fn is_unspaced_letter(c: char) -> bool {
    let is_in_script = matches!(
        c as u32,
        0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3005..=0x30FF | 0x3400..=0x9FFF
            | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x2_0000..=0x3_FFFF
    );
    is_in_script && (c.is_alphanumeric() || is_combining_mark(c))
}

fn is_spaced_letter(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (!c.is_ascii() && (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced_letter(c))
}

fn is_pictograph(c: char) -> bool {
    matches!(c as u32, 0x2600..=0x27BF | 0x1_F300..=0x1_FAFF)
}

fn take_prefix(text: &str, belongs: fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn verbatim_term(text: String) -> Term {
    Term { text, is_stop_word: false }
}

fn read_pictograph(text: &str) -> (Word, usize) {
    let length = text.ceil_char_boundary(1);
    (Word { parts: vec![verbatim_term(text[..length].to_owned())], ..Word::default() }, length)
}

/// Reads a run of unspaced letters as overlapping bigrams, which match any word of two or more characters
/// without a dictionary. Also returns the run's length in bytes.
fn read_bigrams(text: &str) -> (Word, usize) {
    let run = take_prefix(text, is_unspaced_letter);
    let characters: Vec<char> = run.chars().collect();
    let singles = characters.iter().map(|c| verbatim_term(c.to_string())).collect();
    let word = match characters.len() {
        1 => Word { parts: singles, ..Word::default() },
        _ => Word {
            whole: None,
            parts: characters.windows(2).map(|pair| verbatim_term(pair.iter().collect())).collect(),
            index_only_terms: singles,
        },
    };
    (word, run.len())
}

/// Reads one word such as `plain`, `ORD-7731`, `src/getUser.rs`, `1.2.3`, `don't` or `C++` from the start of
/// `text`, and returns it with its length in bytes.
fn read_compound(text: &str) -> (Word, usize) {
    let mut word = Word::default();
    let mut whole = String::new();
    let mut rest = text;
    loop {
        let (chunk, after) = read_chunk(rest);
        let pieces = split_camel_case(&chunk);
        word.parts.extend(pieces.iter().map(|piece| normalize_term(piece)));
        word.index_only_terms.extend((pieces.len() > 1).then(|| normalize_term(&chunk)));
        // Also index the chunk without its trailing digits, so that `postgresql` finds `PostgreSQL15`.
        let unnumbered = chunk.trim_end_matches(char::is_numeric);
        word.index_only_terms
            .extend((pieces.len() > 2 && unnumbered != chunk).then(|| normalize_term(unnumbered)));
        whole.push_str(&chunk);
        rest = after;
        let Some(next) = after
            .strip_prefix(['-', '_', '.', '/', ':', '@'])
            .filter(|next| next.starts_with(is_spaced_letter))
        else {
            break;
        };
        // Keep a dot between digits, or version 1.23 would become the number 123.
        if whole.ends_with(char::is_numeric) && next.starts_with(char::is_numeric) {
            whole.push('.');
        }
        rest = next;
    }
    if word.parts.len() > 1 {
        let whole = normalize_term(&whole);
        word.index_only_terms.retain(|extra| *extra != whole);
        word.whole = Some(whole);
    }
    (word, text.len() - rest.len())
}

/// Reads a run of letters and digits, with any suffix that belongs to it (as in `C++` or `don't`). Returns
/// the run and the rest of the text.
fn read_chunk(text: &str) -> (Cow<'_, str>, &str) {
    let (letters, rest) = text.split_at(take_prefix(text, is_spaced_letter).len());
    let ends_word = |after: &&str| !after.starts_with(is_spaced_letter);
    if let Some(after) = rest.strip_prefix("++").or_else(|| rest.strip_prefix('#')).filter(ends_word)
        && letters.len() == 1
    {
        return (text[..text.len() - after.len()].into(), after);
    }
    let Some(after_apostrophe) = rest.strip_prefix('\'') else { return (letters.into(), rest) };
    let (ending, after) = after_apostrophe.split_at(take_prefix(after_apostrophe, is_spaced_letter).len());
    match ending.to_lowercase().as_str() {
        "t" => (format!("{letters}{ending}").into(), after),
        "s" | "d" | "m" | "ll" | "re" | "ve" => (letters.into(), after),
        _ => (letters.into(), rest),
    }
}

/// Splits a chunk where its case changes or letters meet digits, as in `getHTTPUser` and `pg15`. A mix such
/// as `3fa9c1` is taken for a hash and is not split.
fn split_camel_case(chunk: &str) -> Vec<&str> {
    if chunk.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
        return vec![chunk];
    }
    let characters: Vec<(usize, char)> = chunk.char_indices().collect();
    let meets_digit = |pair: &[(usize, char)]| pair[0].1.is_numeric() != pair[1].1.is_numeric();
    if characters.windows(2).filter(|pair| meets_digit(pair)).count() > 1 {
        return vec![chunk];
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    for (index, pair) in characters.windows(2).enumerate() {
        let (_, before) = pair[0];
        let (at, here) = pair[1];
        // A capital within an acronym starts a word only if two lower-case letters follow. Otherwise `APIs`
        // would be split into `AP` and `Is`.
        let starts_word =
            || (2..4).all(|ahead| characters.get(index + ahead).is_some_and(|(_, c)| c.is_lowercase()));
        if meets_digit(pair) || (here.is_uppercase() && (before.is_lowercase() || starts_word())) {
            pieces.push(&chunk[start..at]);
            start = at;
        }
    }
    pieces.push(&chunk[start..]);
    pieces
}

pub fn normalize_term(word: &str) -> Term {
    let mut text: String = word.chars().flat_map(char::to_lowercase).collect();
    text.truncate(text.floor_char_boundary(MAX_TERM_BYTES));
    let is_stop_word = is_stop_word(&text);
    if !is_stop_word && let Some(base) = base_form(&text) {
        base.clone_into(&mut text);
    }
    if !is_stop_word
        && text.bytes().all(|byte| byte.is_ascii_lowercase())
        && let Cow::Owned(stem) = Stemmer::create(Algorithm::English).stem(&text)
    {
        text = stem;
    }
    Term { text, is_stop_word }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a memory with this text has every term that the query requires.
    fn finds(query: &str, text: &str) -> bool {
        let indexed: BTreeSet<String> =
            tokenize(text).iter().flat_map(Word::terms).map(|term| term.text.clone()).collect();
        let wanted = content_terms(query);
        !wanted.is_empty() && wanted.is_subset(&indexed)
    }

    #[test]
    fn a_query_finds_other_forms_of_its_words() {
        let cases = [
            ("deploying", "We deployed twice"),
            ("buy", "She bought a van"),
            ("get_user", "call getUser first"),
            ("http", "getHTTPUser"),
            ("postgresql", "We run PostgreSQL15"),
            ("7731", "ORD-7731"),
            ("cafe strasse", "Café an der Straße"),
            ("Ana", "Ana’s laptop"),
            ("pnpm", "ｐｎｐｍ"),
            ("東京", "私は東京に住む"),
            ("京", "東京"),
            ("🚀", "shipped🚀today"),
        ];
        for (query, text) in cases {
            assert!(finds(query, text), "`{query}` does not find `{text}`");
        }
    }

    #[test]
    fn a_query_does_not_find_words_that_only_look_alike() {
        let cases = [
            ("C++", "written in C#"),
            ("123", "version 1.23"),
            ("fa", "commit 3fa9c1"),
            ("東京", "京東"),
            ("がき", "かき"),
        ];
        for (query, text) in cases {
            assert!(!finds(query, text), "`{query}` finds `{text}`");
        }
    }

    #[test]
    fn stop_words_are_no_content() {
        assert_eq!(content_terms("What is the plan for it?"), content_terms("plans"));
    }

    #[test]
    fn a_long_word_is_cut_between_characters() {
        let words = tokenize(&"я".repeat(500));
        assert_eq!(words[0].parts[0].text, "я".repeat(MAX_TERM_BYTES / 2));
    }
}
