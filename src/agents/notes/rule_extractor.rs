//! Extracts notes from chat text with regular expressions, without an LLM. It keeps, in the user's own words,
//! what the user has labelled or clearly decided, in English or Chinese, and ignores everything else.

use std::sync::LazyLock;

use ai_memory_core::model::{NoteType, one_line, truncate_with_ellipsis};
use regex::Regex;

use super::extraction::Finding;

const MAX_TITLE_BYTES: usize = 100;
const MAX_CONTENT_BYTES: usize = 900;
/// The minimum number of significant words in a note. A shorter text, such as "let's go with that", means
/// nothing out of context.
const MIN_WORDS: usize = 2;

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
        r"from now on|going forward|from here on|(?:make|making) (?:it|this|that) (?:a|the|our) (?:rule|convention|standard|policy)|^(?:we )?(?:must |should )?(?:always|never) (?:use|run|write|commit|put|name|log|call|push|merge|store)|以后(?:都|一律|统一)|从现在起|今后",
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

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the cues are valid")
}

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
            compile_pattern(&format!(
                r"{before}(?:{names})(?: \([^()]{{0,40}}\))?[*_]*(?::[*_]*(?:\s+|$)|：\s*| [—–] )"
            )),
        )
    }),
    phrases: PHRASES.map(|(it, phrases)| (it, compile_pattern(phrases))),
    hedge: compile_pattern(HEDGES),
    architecture: compile_pattern(ARCHITECTURE_TERMS),
    sentence: compile_pattern(r"(?s).+?(?:[.!?]['\x22)]?\s+|[。！？]|\n|$)"),
});

/// Splits a text into paragraphs, leaving out code blocks and quotations, which are not the user's own words.
fn prose_paragraphs(text: &str) -> Vec<String> {
    let mut prose = String::new();
    let mut is_code = false;
    for line in text.lines() {
        let is_a_fence = line.trim_start().starts_with("```");
        is_code ^= is_a_fence;
        let is_theirs = is_code || is_a_fence || line.starts_with(['>', '\t']) || line.starts_with("    ");
        prose.extend([if is_theirs { "" } else { line.trim_end() }, "\n"]);
    }
    prose.replace('’', "'").split("\n\n").map(Into::into).collect()
}

fn has_enough_words(text: &str) -> bool {
    ai_memory_search::content_terms(text).len() >= MIN_WORDS
}

/// Extracts the notes from a text. Each paragraph yields its labelled notes or, if it has none, a note for
/// its first matching phrase.
pub(super) fn extract_findings(text: &str) -> Vec<Finding> {
    let of_paragraph = |paragraph: &String| {
        let sentences = Vec::from_iter(PATTERNS.sentence.find_iter(paragraph).map(|it| it.as_str()));
        let labelled = find_by_labels(&sentences);
        if labelled.is_empty() { Vec::from_iter(find_by_phrase(&sentences)) } else { labelled }
    };
    prose_paragraphs(text).iter().flat_map(of_paragraph).collect()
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
    let content = capitalise(sentences.concat().trim());
    let first = sentences.first()?.trim().trim_start_matches("- ").trim_matches(['.', '。', '!', '"', '\'']);
    let mut title = one_line(first, MAX_TITLE_BYTES);
    if let Some((words, _)) =
        title.rsplit_once(' ').filter(|(words, _)| title.ends_with('…') && words.len() > 60)
    {
        title = format!("{words}…");
    }
    has_enough_words(&content).then(|| Finding {
        r#type,
        title: capitalise(&title),
        content: truncate_with_ellipsis(&content, MAX_CONTENT_BYTES),
        reasoning: None,
        alternatives: None,
    })
}

/// Capitalises the first letter, unless the first word may be an identifier in code.
fn capitalise(text: &str) -> String {
    if text
        .split(' ')
        .next()
        .is_some_and(|word| word.len() > 1 && word.bytes().all(|it| it.is_ascii_lowercase()))
    {
        text[..1].to_uppercase() + &text[1..]
    } else {
        text.to_owned()
    }
}
