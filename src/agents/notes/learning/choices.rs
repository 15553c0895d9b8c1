//! Works out what a user chose, from a reply such as "ok, option 2" and the options that preceded it.

use std::sync::LazyLock;

use ai_memory_core::model::{NoteText, one_line};
use regex::Regex;

use super::candidates::{Candidate, CandidateKind};
use super::prose::{self, pattern};
use crate::sessions::observation::truncate_start;

/// What separates a question from its answer, in a turn that holds answers and in a note.
pub const ARROW: &str = " → ";
const MAX_QUESTION_BYTES: usize = 300;
const MAX_OPTION_BYTES: usize = 240;
const ORDINALS: [&str; 4] = ["first", "second", "third", "fourth"];

static NAMED_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:option|approach|alternative|choice|variant|point|number)\s*#?\(?([1-9]|(?-i:[A-E])|[b-e]|a(?:\W*$))(?:\b|$)",
        r"|\b(?:the|with) (first|second|third|fourth) (?:one|option|approach)",
        r"|\b(?:go with|going with|pick|prefer|choose|let'?s do|i like|i think) #?\(?([1-9]|(?-i:[A-E]))(?:[).,]|\s*$)",
        r"|^(?:(?:ok|okay|yes|yeah)\W+)?#?\(?([1-9a-e])[).]?(?:\W+please)?\W*$",
    ))
});
/// Matches the label of an option in a list, which may run within one line.
static OPTION_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)(?:\b(?:option|approach) ([1-9a-e])\b(?: \([^)\n]*\))?\s*[:.)—–-]|(?:^|\s)\(?([1-9]|(?-i:[A-E]))[.)]|^[\s-]*\(?([a-e])\))\s+",
    )
});
static DOUBT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\?\s*$|\b(?:not|don't|dont|no|why|what|how|explain|maybe|until)\b"));

pub(super) fn names_an_option(text: &str) -> bool {
    NAMED_OPTION.is_match(text)
}

/// The position of the first label that `captures` holds, counting from 0, as for `1`, `A` and `first`.
fn position(captures: &regex::Captures) -> Option<usize> {
    let label = captures.iter().skip(1).flatten().next()?.as_str().to_lowercase();
    let by_character = || match label.chars().next()? {
        digit @ '1'..='9' => Some(digit as usize - '1' as usize),
        letter => (letter as usize).checked_sub('a' as usize),
    };
    ORDINALS.iter().position(|ordinal| *ordinal == label).or_else(by_character)
}

struct OptionList {
    /// The text that introduces the options.
    question: String,
    options: Vec<String>,
    is_lettered: bool,
    /// Whether its items are called options, and so are not merely steps or findings.
    is_named: bool,
}

/// Finds the lists of two or more items in a reply.
fn lists_in(reply: &str) -> Vec<OptionList> {
    let text = prose::paragraphs(reply).join("\n").replace("**", "");
    let labels = Vec::from_iter(OPTION_LABEL.captures_iter(&text));
    let mut lists = Vec::<OptionList>::new();
    for (index, label) in labels.iter().enumerate() {
        let whole = label.get_match();
        let end = labels.get(index + 1).map_or(text.len(), |next| next.get_match().start());
        let option = one_line(text[whole.end()..end].lines().next().unwrap_or_default(), MAX_OPTION_BYTES);
        let is_lettered = !whole.as_str().contains(|c: char| c.is_ascii_digit());
        let is_named = label.get(1).is_some();
        if position(label) == Some(0) {
            let question = prose::sentences(&text[..whole.start()]).pop().unwrap_or_default();
            lists.push(OptionList { question, options: vec![option], is_lettered, is_named });
        } else if let Some(list) = lists.iter_mut().rfind(|list| {
            (list.is_lettered, list.is_named) == (is_lettered, is_named)
                && Some(list.options.len()) == position(label)
        }) {
            list.options.push(option);
        }
    }
    // A closing question such as "Redis or Postgres?" is a list too.
    if let Some(question) = prose::sentences(&text).pop().filter(|it| it.ends_with('?') && lists.is_empty()) {
        let asked = question.trim_end_matches('?').rsplit(':').next().unwrap_or_default();
        let options = asked.split(" or ").map(|option| option.trim_matches([' ', ',']).to_owned()).collect();
        lists.push(OptionList { question, options, is_lettered: false, is_named: false });
    }
    // In "option (1) is heavier", the label is the subject of a sentence and starts no item.
    lists.retain(|list| list.options.len() > 1 && !list.question.to_lowercase().ends_with("option"));
    lists
}

/// Resolves a statement that picks one of the options in the reply before it.
pub(super) fn in_statement(turn: usize, said: &str, reply: &str) -> Option<Candidate> {
    let mut picks = NAMED_OPTION.captures_iter(said);
    let pick = picks.next().filter(|_| picks.next().is_none() && !DOUBT.is_match(said))?;
    let label = pick.iter().skip(1).flatten().next()?.as_str();
    let is_of_its_sort = |list: &OptionList| {
        ORDINALS.contains(&&*label.to_lowercase())
            || list.is_lettered != label.starts_with(|c: char| c.is_ascii_digit())
    };
    let position = position(&pick)?;
    let lists =
        lists_in(reply).into_iter().filter(|list| is_of_its_sort(list) && position < list.options.len());
    let OptionList { question, mut options, .. } = lists.max_by_key(|list| list.is_named)?;
    let chosen = options.remove(position);
    let text = NoteText { alternatives: Some(options.join("; ")), ..answered(&question, &chosen) };
    Some(Candidate::new(CandidateKind::Choice, turn, said, text))
}

/// Returns a candidate for each line of a turn that holds answers.
pub(super) fn in_answers(turn: usize, text: &str) -> Vec<Candidate> {
    let candidate = |line: &str| {
        let (question, answer) = line.rsplit_once(ARROW)?;
        Some(Candidate::new(CandidateKind::Answer, turn, line, answered(question, answer)))
    };
    text.lines().filter_map(candidate).collect()
}

fn answered(question: &str, answer: &str) -> NoteText {
    // The end of a long question is what it asks.
    let question = truncate_start(question.trim().trim_end_matches(':'), MAX_QUESTION_BYTES);
    let question = question.as_str();
    let answer = answer.replace("(Recommended)", "");
    let parts = [question, answer.trim().trim_end_matches(':')];
    NoteText::from(Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(ARROW))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(said: &str, reply: &str) -> Option<String> {
        in_statement(0, said, reply).map(|candidate| candidate.text.content)
    }

    #[test]
    fn a_pick_is_resolved_against_the_options_before_it() {
        let inline = "Done. Options for the queue: 1. Redis streams 2. A Postgres table";
        for said in ["ok, option 2", "2", "go with the second one", "let's go with 2."] {
            assert_eq!(chosen(said, inline).unwrap(), "Options for the queue → A Postgres table", "{said}");
        }
        assert_eq!(chosen("the second one", "Redis or Postgres?").unwrap(), "Redis or Postgres? → Postgres");
        let headed = "Where do retries go?\n\n**Option A: The server**\n1. Add a queue\n2. Drain it\n\n**Option B: The client**";
        assert_eq!(chosen("B)", headed).unwrap(), "Where do retries go? → The client");
    }

    #[test]
    fn a_doubt_or_a_missing_option_is_no_choice() {
        assert_eq!(chosen("option 1", "Option (1) is heavier; option (2) is faster"), None);
        let reply = "Which? 1. Redis 2. Postgres";
        for said in ["option 3", "why option 2?", "not option 1", "option 1 or option 2", "option B"] {
            assert_eq!(chosen(said, reply), None, "{said}");
        }
    }
}
