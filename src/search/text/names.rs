//! Finds the names in a text, and the subjects of a memory. A memory that names another's subject refers to it.

use ai_memory_core::model::truncate_bytes;

use super::analyser::fold_accents;
use super::stop_words::is_stop_word;

/// How much of a memory is searched for names.
const MAX_BYTES: usize = 2000;
const MAX_NAMES: usize = 64;
const MAX_NAME_WORDS: usize = 8;
/// Lower-case words of up to this length may lie within a name, as in `Bank of the West`.
const MAX_PARTICLE_BYTES: usize = 3;

/// The hash of a name, which ignores case, accents and punctuation. Its lowest bit says that the name is one
/// word.
pub type NameKey = u64;

/// Whether a name is one word. Such a name may be a mere compound like `follow-up`, or a first name.
pub fn is_one_word(name: NameKey) -> bool {
    name & 1 == 1
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    starts_sentence: bool,
    /// Whether punctuation after the token ends any name that it is in.
    ends_phrase: bool,
}

impl Token<'_> {
    fn is_name_like(&self) -> bool {
        self.text.starts_with(char::is_uppercase) || is_identifier(self.text)
    }

    /// Whether the token is a name by itself. The first word of a sentence is capitalised anyway.
    fn stands_alone(&self) -> bool {
        is_identifier(self.text) || !(self.starts_sentence || self.is_stop_word())
    }

    fn is_stop_word(&self) -> bool {
        is_stop_word(&self.text.to_lowercase())
    }
}

/// Whether a word looks like `ledger-db`, `ORD-7731`, `get_user` or `getUser`.
pub fn is_identifier(word: &str) -> bool {
    let has_inner_capital = word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase);
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    word.starts_with(char::is_alphabetic)
        && (has_inner_capital || has_digit || word.contains(['-', '_', '/']))
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for line in text.lines() {
        let mut starts_sentence = true;
        for raw in line.split_whitespace() {
            let trimmed = raw.trim_matches(|c: char| !c.is_alphanumeric());
            let text = ["'s", "’s"].iter().find_map(|suffix| trimmed.strip_suffix(suffix)).unwrap_or(trimmed);
            // The dot of an initial, as in `J. Smith`, ends nothing.
            let is_an_initial = raw.len() == 2 && raw.ends_with('.');
            if !text.is_empty() {
                tokens.push(Token {
                    text,
                    starts_sentence,
                    ends_phrase: !raw.ends_with(text) && !is_an_initial,
                });
            }
            starts_sentence = raw.ends_with(['.', '!', '?', ':']) && !is_an_initial;
        }
        if let Some(last) = tokens.last_mut() {
            last.ends_phrase = true;
        }
    }
    tokens
}

fn key(tokens: &[Token]) -> NameKey {
    let mut letters = String::new();
    for Token { text, .. } in tokens {
        let plain =
            if text.is_ascii() { text.to_ascii_lowercase() } else { fold_accents(text).to_lowercase() };
        letters.extend(plain.chars().filter(|c| c.is_alphanumeric()));
    }
    super::hash(&letters) << 1 | u64::from(tokens.len() == 1)
}

/// Returns how many tokens the name at the start of `tokens` may have, shortest first.
fn name_lengths<'a>(tokens: &'a [Token]) -> impl Iterator<Item = usize> + 'a {
    let continues = move |at: &usize| {
        let token = tokens[*at];
        match at.checked_sub(1) {
            None => token.is_name_like(),
            Some(before) => {
                !tokens[before].ends_phrase
                    && (token.is_name_like() || token.text.len() <= MAX_PARTICLE_BYTES)
            }
        }
    };
    let run = (0..tokens.len().min(MAX_NAME_WORDS)).take_while(continues);
    run.filter(|at| tokens[*at].is_name_like()).map(|at| at + 1)
}

/// Returns the names that a text mentions. Where a name begins and ends is unclear in `Director Ana de Souza`,
/// so each run of two or more of its words counts too.
pub fn mentioned_names(text: &str) -> Vec<NameKey> {
    let tokens = tokens(truncate_bytes(text, MAX_BYTES));
    let mut keys = Vec::new();
    for (start, token) in tokens.iter().enumerate() {
        let joins =
            |left: &Token, right: &Token| !left.ends_phrase && left.is_name_like() && right.is_name_like();
        let is_inside_a_name = tokens[..start].last().is_some_and(|it| joins(it, token) && it.stands_alone())
            || tokens.get(start + 1).is_some_and(|next| joins(token, next));
        for length in name_lengths(&tokens[start..]) {
            if length > 1 || is_identifier(token.text) || (token.stands_alone() && !is_inside_a_name) {
                let key = key(&tokens[start..start + length]);
                if keys.len() < MAX_NAMES && !keys.contains(&key) {
                    keys.push(key);
                }
            }
        }
    }
    keys
}

/// Returns each word of a text as a name, whatever its case.
pub fn words_as_names(text: &str) -> Vec<NameKey> {
    tokens(truncate_bytes(text, MAX_BYTES)).chunks(1).map(key).collect()
}

/// Returns the name with which a text begins. It may be an ordinary word, capitalised for coming first.
pub fn leading_name(text: &str) -> Option<NameKey> {
    let tokens = tokens(truncate_bytes(text, 200));
    let tokens = &tokens[usize::from(tokens.first()?.text == "The")..];
    let length = name_lengths(tokens).enumerate().take_while(|(at, length)| at + 1 == *length).last()?.1;
    (!tokens[0].is_stop_word()).then(|| key(&tokens[..length]))
}

/// Returns the names of what a memory is about: its title without any qualifier such as `(film)`, and the
/// names with which its title and its content begin.
pub fn subjects(title: &str, content: &str) -> Vec<NameKey> {
    let title = title.split(['(', ',']).next().unwrap_or_default();
    let words = tokens(title);
    let whole = (1..=MAX_NAME_WORDS).contains(&words.len()).then(|| key(&words));
    let mut keys = Vec::from_iter([whole, leading_name(title), leading_name(content)].into_iter().flatten());
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Returns each name and identifier of a text, as its words.
pub fn whole_names(text: &str) -> Vec<Vec<&str>> {
    let tokens = tokens(text);
    let runs =
        tokens.chunk_by(|left, right| !left.ends_phrase && left.is_name_like() && right.is_name_like());
    let is_a_name = |run: &&[Token]| run[0].is_name_like() && (run.len() > 1 || run[0].stands_alone());
    runs.filter(is_a_name).map(|run| run.iter().map(|token| token.text).collect()).collect()
}

/// Returns the words of a text that are names or parts of one, identifiers or numbers.
pub fn specific_words(text: &str) -> impl Iterator<Item = &str> {
    let is_specific = |token: &Token| {
        (token.is_name_like() && token.stands_alone()) || token.text.contains(|c: char| c.is_ascii_digit())
    };
    tokens(text).into_iter().filter(is_specific).map(|token| token.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refers(text: &str, title: &str, content: &str) -> bool {
        subjects(title, content).iter().any(|subject| mentioned_names(text).contains(subject))
    }

    #[test]
    fn a_text_refers_to_the_memory_whose_subject_it_names() {
        assert!(refers("It was built by Architect Inês de Souza in 1998.", "Ines de Souza (architect)", "x"));
        assert!(refers("Checkout is led by Maria.", "Where she works", "Maria works from Lisbon."));
        assert!(refers("Orders are kept in ledger-db.", "Regions", "The ledger-db cluster is in Dublin."));
        assert!(refers("Ask J. R. Okafor's team.", "J. R. Okafor", "x"));
    }

    #[test]
    fn a_part_of_a_name_or_a_sentences_first_word_is_no_reference() {
        assert!(!refers("It was built by Frank Lloyd.", "Lloyd (film)", "x"));
        assert!(!refers("Deploys are on Thursday.", "Deploys", "x"));
        assert!(!refers("We met Ana. Souza was away.", "Ana Souza", "x"));
    }
}
