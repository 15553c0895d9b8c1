//! Turns text into terms, the same way for memories and for queries.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::irregular::base_form;
use super::stop_words::is_stop_word;

/// Raise this whenever any text would give other terms: snapshots are then rebuilt.
pub const VERSION: u32 = 2;
const MAX_TERM_BYTES: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub text: String,
    pub is_stop_word: bool,
}

/// One word, identifier, or run of a script that has no spaces.
#[derive(Clone, Debug, Default)]
pub struct Word {
    /// A compound as one term, so that `get_user` and `getUser` find each other.
    pub whole: Option<Term>,
    pub parts: Vec<Term>,
    /// Terms under which a memory is found, but which a query does not need.
    pub extras: Vec<Term>,
}

impl Word {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.whole.iter().chain(&self.parts).chain(&self.extras)
    }
}

pub fn words(text: &str) -> Vec<Word> {
    let text: Cow<str> = if text.is_ascii() { text.into() } else { without_accents(text).into() };
    let mut words = Vec::new();
    let mut rest = text.as_ref();
    while let Some(start) = rest.find(|c| is_spaced_letter(c) || is_unspaced_letter(c) || is_pictograph(c)) {
        let (word, length) = match &rest[start..] {
            run if run.starts_with(is_unspaced_letter) => unspaced_run(run),
            run if run.starts_with(is_spaced_letter) => compound(run),
            run => pictograph(run),
        };
        words.push(word);
        rest = &rest[start + length..];
    }
    words
}

/// The distinct terms of a text, without its stop words or its compounds as wholes.
pub fn substance(text: &str) -> BTreeSet<String> {
    let parts = words(text).into_iter().flat_map(|word| word.parts);
    parts.filter(|part| !part.is_stop_word).map(|part| part.text).collect()
}

/// Keeps the marks that make another letter, such as Japanese voicing and Indic vowels.
pub fn without_accents(text: &str) -> String {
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

/// Accents, Hebrew and Arabic vowel points, soft hyphens, joiners and variation selectors.
fn is_ignored(c: char) -> bool {
    matches!(c as u32, 0x300..=0x36F | 0x5B0..=0x5BD | 0x64B..=0x655 | 0xAD | 0x200C | 0x200D | 0xFE00..=0xFE0F)
}

/// Thai, Lao, Burmese, Khmer, kana, Han, and Hangul, whose particles cling to their words.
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

fn leading(text: &str, belongs: fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn verbatim(text: String) -> Term {
    Term { text, is_stop_word: false }
}

fn pictograph(text: &str) -> (Word, usize) {
    let length = text.ceil_char_boundary(1);
    (Word { parts: vec![verbatim(text[..length].to_owned())], ..Word::default() }, length)
}

/// Overlapping pairs find any word of two or more characters, with no dictionary.
fn unspaced_run(text: &str) -> (Word, usize) {
    let run = leading(text, is_unspaced_letter);
    let characters: Vec<char> = run.chars().collect();
    let singles = characters.iter().map(|c| verbatim(c.to_string())).collect();
    let word = match characters.len() {
        1 => Word { parts: singles, ..Word::default() },
        _ => Word {
            whole: None,
            parts: characters.windows(2).map(|pair| verbatim(pair.iter().collect())).collect(),
            extras: singles,
        },
    };
    (word, run.len())
}

/// Reads `plain`, `ORD-7731`, `src/getUser.rs`, `1.2.3`, `don't` or `C++` from the start of `text`.
fn compound(text: &str) -> (Word, usize) {
    let mut word = Word::default();
    let (mut whole, mut rest) = (String::new(), text);
    loop {
        let (chunk, after) = chunk(rest);
        let pieces = humps(&chunk);
        word.parts.extend(pieces.iter().map(|piece| term(piece)));
        word.extras.extend((pieces.len() > 1).then(|| term(&chunk)));
        // `PostgreSQL15` is also found as `postgresql`.
        let unnumbered = chunk.trim_end_matches(char::is_numeric);
        word.extras.extend((pieces.len() > 2 && unnumbered != chunk).then(|| term(unnumbered)));
        whole.push_str(&chunk);
        rest = after;
        let Some(next) = after
            .strip_prefix(['-', '_', '.', '/', ':', '@'])
            .filter(|next| next.starts_with(is_spaced_letter))
        else {
            break;
        };
        // Joined without it, version 1.23 would be the number 123.
        if whole.ends_with(char::is_numeric) && next.starts_with(char::is_numeric) {
            whole.push('.');
        }
        rest = next;
    }
    if word.parts.len() > 1 {
        let whole = term(&whole);
        word.extras.retain(|extra| *extra != whole);
        word.whole = Some(whole);
    }
    (word, text.len() - rest.len())
}

/// A run of letters and digits with the ending that belongs to it, and what follows.
fn chunk(text: &str) -> (Cow<'_, str>, &str) {
    let (letters, rest) = text.split_at(leading(text, is_spaced_letter).len());
    let ends_word = |after: &&str| !after.starts_with(is_spaced_letter);
    if let Some(after) = rest.strip_prefix("++").or_else(|| rest.strip_prefix('#')).filter(ends_word)
        && letters.len() == 1
    {
        return (text[..text.len() - after.len()].into(), after);
    }
    let Some(after_apostrophe) = rest.strip_prefix('\'') else { return (letters.into(), rest) };
    let (ending, after) = after_apostrophe.split_at(leading(after_apostrophe, is_spaced_letter).len());
    match ending.to_lowercase().as_str() {
        "t" => (format!("{letters}{ending}").into(), after),
        "s" | "d" | "m" | "ll" | "re" | "ve" => (letters.into(), after),
        _ => (letters.into(), rest),
    }
}

/// Splits `getHTTPUser` and `pg15`. A mix such as `3fa9c1` is a hash, and stays whole.
fn humps(chunk: &str) -> Vec<&str> {
    if chunk.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
        return vec![chunk];
    }
    let characters: Vec<(usize, char)> = chunk.char_indices().collect();
    let meets_digit = |pair: &[(usize, char)]| pair[0].1.is_numeric() != pair[1].1.is_numeric();
    if characters.windows(2).filter(|pair| meets_digit(pair)).count() > 1 {
        return vec![chunk];
    }
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (index, pair) in characters.windows(2).enumerate() {
        let ((_, before), (at, here)) = (pair[0], pair[1]);
        // Two small letters must follow, or `APIs` would end in the word `Is`.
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

fn term(word: &str) -> Term {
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
