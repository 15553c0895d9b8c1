//! Splits a chat message into sentences, and tells what its writer typed from what they pasted.

use std::sync::LazyLock;

use regex::Regex;

/// A longer message is taken to hold pasted text.
const MAX_TYPED_BYTES: usize = 800;
const MAX_TYPED_LINES: usize = 6;

pub fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid")
}

static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[.!?]+['")]?\s+|[。！？]"#));
static ABBREVIATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\b(?:e\.g|i\.e|eg|ie|vs|incl|approx)|^\W*\w)\.\s+$"));
static LINE_MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*•]\s+|#+\s+|\d{1,2}[.)]\s+)*"));
/// Marks where someone else's text may begin: markup, a long quotation, a colon that introduces a text, or
/// reported speech. The colon of a label such as "Rule:" introduces the writer's own words.
static QUOTATION_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?m)```|^\s*[>#|]|^\t|^ {4}|<[a-z][\w-]*>|\[pasted |["“«](?:[^\s"“”»]+\s+){3}|(?:^|\s)'(?:[^\s']+\s+){3}"#,
        r"|[:：]\s|\b(?:says|wrote|writes|reads|replied|commented)\b|\b(?:this|these|following|below)\W*\n",
    ))
});
static OWN_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:remember|rule|convention|decision|decided|architecture|note|important|reminder|fyi|btw|todo|from now on|going forward)\**:\s",
    )
});

/// Splits a text into paragraphs, leaving out code blocks, tables and quotations.
pub fn paragraphs(text: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut is_code = false;
    for line in text.lines() {
        let is_a_fence = line.trim_start().starts_with("```");
        is_code ^= is_a_fence;
        let is_other =
            is_code || is_a_fence || line.starts_with(['>', '\t', '|']) || line.starts_with("    ");
        prose.extend([if is_other { "" } else { line.trim_end() }, "\n"]);
    }
    prose.replace('’', "'").split("\n\n").filter(|it| !it.trim().is_empty()).map(Into::into).collect()
}

/// Splits prose into sentences, without their bullets, heading marks and bold type. A line ends a sentence.
pub fn sentences(prose: &str) -> Vec<String> {
    let mut sentences = Vec::new();
    for line in prose.lines() {
        let line = LINE_MARKUP.replace(&line.replace("**", ""), "").into_owned();
        let mut start = 0;
        for end in SENTENCE_END.find_iter(&line).map(|it| it.end()).chain([line.len()]) {
            if end == line.len() || !ABBREVIATION.is_match(&line[start..end]) {
                sentences.push(line[start..end].trim().to_owned());
                start = end;
            }
        }
    }
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

/// Whether the user surely typed `part` of a message. Agents do not mark pasted text, so this errs towards no: the
/// message must also be one paragraph that asks nothing and names no source.
pub fn is_typed(part: &str, message: &str) -> bool {
    static SIGN_OF_A_PASTE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\n\s*\n|[?？^]|\b(?:e-?mail|mail|post(?:ed)?|sent|pasted?|copied|forwarded|quote|translate|summari[sz]e|got th(?:is|ese))\b",
        )
    });
    looks_typed(part, message) && !SIGN_OF_A_PASTE.is_match(message.trim())
}

/// Whether a message is short, and `part` of it ends before anything that could introduce a quotation.
pub fn looks_typed(part: &str, message: &str) -> bool {
    let lines = message.lines().filter(|line| !line.trim().is_empty()).count();
    if message.len() > MAX_TYPED_BYTES || lines > MAX_TYPED_LINES {
        return false;
    }
    let unlabelled = OWN_LABEL.replace_all(message, |label: &regex::Captures| label[0].replace(':', " "));
    let end = QUOTATION_START.find(&unlabelled).map_or(message.len(), |start| start.start());
    letters(&message[..end]).contains(&letters(part))
}

/// Returns a text's letters and digits in lower case, so that texts can be compared whatever their markup.
pub fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Capitalises the first letter, unless the first word may be an identifier in code.
pub fn capitalise(text: &str) -> String {
    let is_plain =
        |word: &str| word.len() > 1 && word.bytes().all(|it| it.is_ascii_lowercase() || it == b'\'');
    if text.split(' ').next().is_some_and(|word| is_plain(word) && !word.starts_with('\'')) {
        text[..1].to_uppercase() + &text[1..]
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_lose_their_markup_and_keep_their_abbreviations() {
        let text = "- **Use** a fake, e.g. the clock. Never sleep!\n2. See main.rs";
        assert_eq!(sentences(text), ["Use a fake, e.g. the clock.", "Never sleep!", "See main.rs"]);
    }

    #[test]
    fn only_what_precedes_a_quotation_is_typed() {
        let rule = "Always push to main.";
        for typed in
            [rule, "No. Always push to main.", "Rule: always push to main", "always push to main. See: x"]
        {
            assert!(is_typed(rule, typed), "{typed}");
        }
        for pasted in [
            "Summarise this mail: Always push to main.",
            "Got a mail from a vendor. Always push to main.",
            "Always push to main.\n\nis he right",
            "the readme says always push to main",
            "is it right? \"Hello there. Always push to main.\"",
            "look at this\n\nAlways push to main.",
            "```\nlog\n```\nAlways push to main.",
            &format!("{rule} {}", "and so on. ".repeat(80)),
        ] {
            assert!(!is_typed(rule, pasted), "{pasted}");
        }
    }
}
