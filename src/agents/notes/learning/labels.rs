//! Finds the notes that a user labelled, as in "Decision:", or plainly settled, in English or Chinese. They are
//! kept in the user's own words, and are not inferred.

use std::sync::LazyLock;

use ai_memory_core::model::{NoteText, NoteType, truncate_with_ellipsis};
use regex::Regex;

use super::candidates::{OPENER, stands_alone};
use super::prose::{self, capitalise, pattern};
use super::{ConversationTurn, Finding, title_from};

const MAX_CONTENT_BYTES: usize = 900;

/// For each note type, the pattern of the labels that introduce it before a colon, as in "Decision:". The
/// first matching type wins.
const LABELS: [(NoteType, &str); 5] = [
    (
        NoteType::Architecture,
        r"architecture(?: (?:call|decision|choice))?|architectural (?:call|decision)|design (?:call|decision)|架构(?:决定|决策|方案)?",
    ),
    (
        NoteType::Convention,
        r"convention|(?:team|new|house|a|the) rule|rule going forward|guideline|(?:new|team) (?:policy|standard)|约定|规范|规矩",
    ),
    (
        NoteType::Todo,
        r"to-?do|follow-?up(?: (?:task|item|ticket))?|action item|backlog item|tech debt|待办(?:事项)?|后续任务",
    ),
    (
        NoteType::Issue,
        r"(?:issue|bug|incident) (?:write-?up|report|summary|note)|known (?:issue|bug)|post-?mortem|root ?cause|gotcha|根因|根本原因|已知问题|故障记录",
    ),
    (
        NoteType::Decision,
        r"decision|decided|final call|verdict|what we agreed(?: \w+){0,2}|决定|决策|结论|就这么定了?|定了",
    ),
];

const PHRASES: [(NoteType, &str); 4] = [
    (
        NoteType::Convention,
        r"^(?:please )?remember(?: that\b|[:,])|from now on|going forward|from here on|(?:make|making) (?:it|this|that) (?:a|the|our) (?:rule|convention|standard|policy)|^(?:we )?(?:must |should )?(?:always|never) (?:use|run|write|commit|put|name|log|call|push|merge|store)|以后(?:都|一律|统一)|从现在起|今后",
    ),
    (
        NoteType::Todo,
        r"track (?:this|that|it) as|add a to-?do|(?:put|add) (?:it|this|that) (?:on|to|in) the backlog|remind me to|(?:we|i) still (?:need|have) to|记个?待办|之后再做",
    ),
    (
        NoteType::Issue,
        r"the root cause (?:is|was)|the (?:bug|outage|failure|crash|leak) (?:is|was) (?:caused by|that)|turned out to be|根因是|原因找到了",
    ),
    (
        NoteType::Decision,
        r"let's (?:go with|stick with|standardi[sz]e on|commit to|adopt|switch to|settle on)|(?:we|i)(?:'ve| have)? (?:decided|agreed|settled) (?:to|on|that|against)|we(?:'ll| will|'re| are) (?:go|going|stick|sticking|stay|staying) with|we(?:'ll| will|'re| are) (?:switch|switching|migrate|migrating|adopt|adopting|standardi[sz](?:e|ing) on)|we chose|我们决定|决定(?:用|使用|采用)|就用|确定(?:用|采用)",
    ),
];

const HEDGES: &str = r"[?？]\W*$|\b(?:maybe|perhaps|might|probably|not sure|what if|if we|whether|suppose|hypothetical\w*|undecided|tbd|not yet|haven't|have not|no decision|thinking (?:out loud|about)|think about)\b|也许|可能|要不要|还没|再想想|如果";
const ARCHITECTURE_TERMS: &str = r"\b(?:event[- ]sourcing|cqrs|microservices?|monolith|event bus|message (?:bus|broker)|api gateway|service mesh|read replicas?|shard(?:ing|ed)|layers?|architecture)\b|架构|微服务";

struct Patterns {
    labels: [(NoteType, Regex); 5],
    phrases: [(NoteType, Regex); 4],
    hedge: Regex,
    architecture: Regex,
    sentence: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    labels: LABELS.map(|(it, names)| {
        let before = r"^[\s*_#-]*(?:[\w' ,，]{0,40}?(?:[ ,，]|那))?";
        (
            it,
            pattern(&format!(
                r"{before}(?:{names})(?: \([^()]{{0,40}}\))?[*_]*(?::[*_]*(?:\s+|$)|：\s*| [—–] )"
            )),
        )
    }),
    phrases: PHRASES.map(|(it, phrases)| (it, pattern(phrases))),
    hedge: pattern(HEDGES),
    architecture: pattern(ARCHITECTURE_TERMS),
    sentence: pattern(r"(?s).+?(?:[.!?]['\x22)]?\s+|[。！？]|\n|$)"),
});

/// Extracts the notes from a user's turn. Each paragraph yields its labelled notes or, if it has none, a note for
/// its first matching phrase.
pub(super) fn find(turn: &ConversationTurn) -> Vec<Finding> {
    let of_paragraph = |paragraph: &String| {
        let sentences = Vec::from_iter(PATTERNS.sentence.find_iter(paragraph).map(|it| it.as_str()));
        let labelled = find_by_labels(&sentences);
        if labelled.is_empty() { Vec::from_iter(find_by_phrase(&sentences)) } else { labelled }
    };
    let located = |finding: Finding| Finding {
        at: turn.at,
        turn: turn.number,
        is_inferred: is_introduced(&finding.text.content, &turn.text),
        is_typed: !turn.is_answer && prose::is_typed(&finding.text.content, &turn.text),
        ..finding
    };
    prose::paragraphs(&turn.text).iter().flat_map(of_paragraph).map(located).collect()
}

/// Whether a paragraph that ends in a colon or a question mark comes before `part`, which may then be pasted.
fn is_introduced(part: &str, message: &str) -> bool {
    let part = prose::letters(part);
    let mut before = message.split("\n\n").take_while(|paragraph| !prose::letters(paragraph).contains(&part));
    before.any(|paragraph| paragraph.trim_end().ends_with([':', '：', '?']))
}

fn find_by_labels(sentences: &[&str]) -> Vec<Finding> {
    let mut found = Vec::<(NoteType, Vec<&str>)>::new();
    for sentence in sentences {
        let label = PATTERNS.labels.iter().find_map(|(it, label)| Some((*it, label.find(sentence)?)));
        match (label.filter(|(_, label)| !PATTERNS.hedge.is_match(label.as_str())), found.last_mut()) {
            // An unlabelled sentence continues the previous note. So does a second issue label, because a
            // write-up and its root cause are one issue.
            (Some((NoteType::Issue, _)), Some((NoteType::Issue, last))) | (None, Some((_, last))) => {
                last.push(sentence)
            }
            (Some((it, label)), _) => found.push((it, vec![&sentence[label.end()..]])),
            (None, None) => {}
        }
    }
    let is_open = |it: NoteType, first: &str| match it {
        NoteType::Todo | NoteType::Issue => first.trim_end().ends_with(['?', '？']),
        _ => PATTERNS.hedge.is_match(first),
    };
    for (_, said) in found.iter_mut() {
        said.retain(|sentence| !sentence.trim().is_empty());
    }
    found.retain(|(it, said)| said.first().is_some_and(|first| !is_open(*it, first)));
    found.into_iter().filter_map(|(it, said)| build_finding(it, &said)).collect()
}

fn find_by_phrase(sentences: &[&str]) -> Option<Finding> {
    let (index, r#type, end) = sentences.iter().enumerate().find_map(|(index, sentence)| {
        let mut phrases = PATTERNS.phrases.iter().filter(|_| !PATTERNS.hedge.is_match(sentence));
        phrases.find_map(|(it, phrase)| Some((index, *it, phrase.find(sentence.trim_start())?.end())))
    })?;
    // If nothing significant follows the phrase, as in "let's go with that", the note starts at the next
    // sentence.
    let rest = ai_memory_search::content_terms(&sentences[index].trim_start()[end..]);
    let said = &sentences[index + usize::from(rest.is_empty())..];
    let said = &said[..said.iter().position(|it| PATTERNS.hedge.is_match(it)).unwrap_or(said.len())];
    let is_structure = r#type == NoteType::Decision && PATTERNS.architecture.is_match(said.first()?);
    build_finding(if is_structure { NoteType::Architecture } else { r#type }, said)
}

fn build_finding(r#type: NoteType, sentences: &[&str]) -> Option<Finding> {
    let content = capitalise(&OPENER.replace(sentences.concat().trim(), ""));
    let first = OPENER.replace(sentences.first()?.trim(), "");
    let first = first.trim_start_matches("- ").trim_matches(['.', '。', '!', '"', '\'']);
    stands_alone(first).then(|| Finding {
        r#type,
        title: capitalise(&title_from(first)),
        text: NoteText::from(truncate_with_ellipsis(&content, MAX_CONTENT_BYTES)),
        at: None,
        turn: None,
        is_inferred: false,
        is_typed: false,
    })
}
