//! Recognises architecture decision records (ADRs) among Markdown files, in the styles of adr-tools, MADR and
//! log4brains, and reads their dates, states and successions.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ai_memory_core::model::Time;
use regex::Regex;

const USUAL_FOLDERS: &str = "adr adrs decisions doc/adr docs/adr docs/adrs doc/decisions docs/decisions \
    doc/architecture/decisions docs/architecture/decisions docs/architecture/adr docs/architecture-decisions";

static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"^(?:adr[-_]?)?(\d{1,8})[a-z]?[-_].*\.md$"));
/// Matches a record's state: as a field, a table row, or the first line under a heading.
static STATUS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:[-*|> ]*status[* ]*[:|][* ]*|#+ +status *\n\s*)([^\n]+)"));
static DATE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^[-*|> ]*(?:decision )?date[* ]*[:|][*~"' ]*(\d{4}-\d\d-\d\d)"#));
static DECISION_HEADING: LazyLock<Regex> = LazyLock::new(|| compile(r"^#+ +decision"));
static SUCCESSION: LazyLock<Regex> = LazyLock::new(|| compile(r"super[sc]ede(d[ -]by|s?)\b([^\n]*)"));
static PARTIAL: LazyLock<Regex> = LazyLock::new(|| compile(r"\b(?:part|partly|partially|only|not)\b"));
static LINK: LazyLock<Regex> = LazyLock::new(|| compile(r"([^/()\s]+\.md)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:\badr[ #-]*|^[\s:*|\[]*)(\d{1,4})\b"));
static CODE_BLOCK: LazyLock<Regex> = LazyLock::new(|| compile(r"(?s)```.*?```"));

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?im){pattern}")).expect("the pattern is valid")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Accepted, or superseded by another record.
    Decided,
    Proposed,
    /// Rejected or deprecated.
    Dropped,
}

pub struct Record {
    pub standing: Standing,
    pub date: Option<Time>,
    /// The text, without the examples in its code blocks.
    prose: String,
}

/// Returns the folders of a repository in which ADRs are usually kept, or which `.adr-dir` names, and that have any.
pub fn folders_in(root: &Path) -> Vec<PathBuf> {
    let named = super::read(&root.join(".adr-dir")).unwrap_or_default();
    let names = named.lines().chain(USUAL_FOLDERS.split_whitespace());
    let folders = names.filter_map(|name| root.join(name.trim()).canonicalize().ok());
    let has_records = |folder: &PathBuf| {
        super::list_files(folder)
            .is_ok_and(|files| files.iter().any(|file| Record::read(folder, file).is_some()))
    };
    let mut folders =
        Vec::from_iter(folders.filter(|it| it.starts_with(root) && it != root && has_records(it)));
    folders.sort();
    folders.dedup();
    folders
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn number_of(path: &str) -> Option<u32> {
    FILE_NAME.captures(file_name(path))?[1].parse().ok()
}

impl Record {
    /// Returns `None` if the file is no ADR. An ADR is numbered, and has a decision, or a status and a context.
    pub fn read(folder: &Path, path: &str) -> Option<Self> {
        number_of(path)?;
        let prose = CODE_BLOCK.replace_all(&super::read(&folder.join(path)).ok()?, "").replace('\r', "");
        let status = STATUS.captures(&prose).map(|status| status[1].to_lowercase());
        if !DECISION_HEADING.is_match(&prose) && (status.is_none() || !prose.contains("# Context")) {
            return None;
        }
        let says =
            |words: &[&str]| status.iter().any(|status| words.iter().any(|word| status.contains(word)));
        let standing = if says(&["rejected", "deprecated", "withdrawn"]) {
            Standing::Dropped
        } else if says(&["proposed", "draft", "pending"]) && !says(&["accepted"]) {
            Standing::Proposed
        } else {
            Standing::Decided
        };
        Some(Self { standing, date: DATE.captures(&prose).and_then(|date| date[1].parse().ok()), prose })
    }
}

/// Returns the pairs of a record and one that it supersedes as a whole, as paths among `pages`.
pub fn successions(folder: &Path, pages: &[String]) -> Vec<(String, String)> {
    let resolve = |reference: &str| {
        let by_link =
            LINK.captures(reference).and_then(|link| pages.iter().find(|page| file_name(page) == &link[1]));
        let number = NUMBER.captures(reference).and_then(|number| number[1].parse().ok());
        by_link.or_else(|| pages.iter().find(|page| number.is_some() && number_of(page) == number))
    };
    let mut pairs = Vec::new();
    for (page, record) in pages.iter().filter_map(|page| Some((page, Record::read(folder, page)?))) {
        let is_whole = |line: &&str| !PARTIAL.is_match(line.split('[').next().unwrap_or(line));
        for mention in record.prose.lines().filter(is_whole).filter_map(|line| SUCCESSION.captures(line)) {
            let Some(other) = resolve(&mention[2]).filter(|other| *other != page) else { continue };
            if mention[1].len() > 1 {
                pairs.push((other.clone(), page.clone()));
            } else if record.standing == Standing::Decided {
                pairs.push((page.clone(), other.clone()));
            }
        }
    }
    pairs.sort();
    pairs.dedup();
    pairs
}
