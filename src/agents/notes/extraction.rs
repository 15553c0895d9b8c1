//! Turns a stretch of a conversation into notes, and remembers how far each conversation has been read.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Note, NoteText, NoteType, Provenance, Scope, Time, one_line, rules, secrets, shortened,
};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::assistant::{Assistant, Prompt};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::cues;
use super::keyed::{self, Batch, Row, Status};
use super::selection::Selection;
use crate::sessions::{EXAMPLE_PROJECT, Label, NewRecord, Place, Project, Record, id_from, placed};

/// Of one request's turns together.
pub const MAX_TEXT_BYTES: usize = 24_000;
pub const MAX_ASKED: usize = 1000;
const MAX_FROM_A_MODEL: usize = 10;
const MAX_PART_BYTES: usize = 2000;

pub fn ops() -> Vec<Op> {
    let turn = json!({ "role": "user", "text": "Decision: refunds are paid in integer cents too." });
    vec![
        placed(Op::new("note_extract", Access::Write, "Find the notes in a stretch of a conversation, and store them", extract))
            .route(Method::Post, "/notes/extract")
            .authoring(Authoring::Edits)
            .example(json!({ "project": EXAMPLE_PROJECT, "source": "codex", "conversation_id": "a41f", "turns": [turn] })),
        placed(Op::new("note_bookmarks", Access::Read, "Say how far you have extracted these conversations", bookmarks))
            .route(Method::Post, "/notes/bookmarks")
            .example(json!({ "project": EXAMPLE_PROJECT, "conversations": ["codex:a41f"] })),
    ]
}

/// How far a conversation has been read.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bookmark {
    pub turns: usize,
    /// Of those turns, as the client reckons it.
    pub digest: String,
}

impl Label for Bookmark {
    const SORT: &'static str = "bookmark";
    const PRIORITY: u8 = 7;

    fn shelf(&self) -> &str {
        ""
    }
}

fn bookmark_id(call: &Call, project: &Project, conversation: &str) -> String {
    id_from(call.caller.tenant, Bookmark::SORT, &[&call.caller.principal, &project.0, conversation])
}

#[derive(Deserialize, ToSchema)]
struct WhichBookmarks {
    /// Up to 1000, each as `source:id`.
    conversations: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Bookmarks {
    bookmarks: BTreeMap<String, Bookmark>,
}

async fn bookmarks(call: Call, With(place, which): With<Place, WhichBookmarks>) -> Result<Bookmarks> {
    let (project, names) = (place.resolve(&call)?, which.conversations);
    rules::at_most("conversations", names.len(), MAX_ASKED)?;
    let mut names =
        BTreeMap::from_iter(names.into_iter().map(|name| (bookmark_id(&call, &project, &name), name)));
    let found = Record::<Bookmark>::load(&call, &Vec::from_iter(names.keys().cloned())).await?.into_iter();
    Ok(Bookmarks {
        bookmarks: found.filter_map(|it| Some((names.remove(&it.memory.id)?, it.label))).collect(),
    })
}

#[derive(Deserialize, ToSchema)]
struct SaidTurn {
    /// `user` or `assistant`.
    role: String,
    text: String,
    /// When it was said.
    at: Option<Time>,
}

#[derive(Deserialize, ToSchema)]
struct Stretch {
    /// Such as `claude-code`.
    source: String,
    conversation_id: String,
    /// Its title.
    conversation: Option<String>,
    /// With up to 24,000 bytes of text together.
    turns: Vec<SaidTurn>,
    /// Keep only these types.
    #[serde(default)]
    r#type: Vec<NoteType>,
    /// You, by default.
    author: Option<String>,
    /// What an LLM writes in.
    language: Option<String>,
    /// It is kept once the notes are.
    bookmark: Option<Bookmark>,
    /// Use the rules, though there is an LLM.
    #[serde(default)]
    no_llm: bool,
    /// Only you will read the notes.
    #[serde(default)]
    private: bool,
    /// Find them, and store nothing.
    #[serde(default)]
    dry_run: bool,
}

words! {
    Extractor { Llm, Rules }
}

#[derive(Serialize, ToSchema)]
struct Extract {
    id: String,
    status: Status,
    #[serde(flatten)]
    note: Note,
}

#[derive(Serialize, ToSchema)]
struct Extracted {
    project: String,
    extractor: Extractor,
    notes: Vec<Extract>,
}

#[derive(Deserialize, ToSchema)]
struct Reply {
    memories: Vec<Finding>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Finding {
    pub r#type: NoteType,
    pub title: String,
    pub content: String,
    pub reasoning: Option<String>,
    pub alternatives: Option<String>,
}

async fn extract(call: Call, With(place, stretch): With<Place, Stretch>) -> Result<Extracted> {
    stretch.check()?;
    let (project, authorship) =
        (place.resolve(&call)?, Authorship::of_whole_request(&call, "note_extract").await?);
    let assistant = Assistant::of(&call).filter(|_| !stretch.no_llm);
    let findings = match &assistant {
        Some(assistant) => stretch.by_model(&call, &project, assistant).await?,
        None => stretch.by_rules(),
    };
    let mut met = HashSet::new();
    let mut notes =
        Vec::from_iter(findings.into_iter().filter_map(|(finding, at)| stretch.note(&call, finding, at)));
    notes.retain(|note| met.insert((note.r#type, note.title.to_lowercase())));
    let rows = notes.iter().map(|note| Row::of(note.as_row())).collect::<Result<_>>()?;
    let batch = Batch { rows, private: stretch.private, dry_run: stretch.dry_run, ..Batch::default() };
    let outcomes = keyed::put(&call, &project, batch, &authorship).await?.into_iter().zip(notes);
    let notes = outcomes
        .map(|((id, status), note)| Ok(Extract { id, status: status?, note }))
        .collect::<Result<_>>()?;
    if let Some(bookmark) = stretch.bookmark.clone().filter(|_| !stretch.dry_run) {
        let name = format!("{}:{}", stretch.source, stretch.conversation_id);
        keep(&call, &project, &name, bookmark, &authorship).await?;
    }
    Ok(Extracted {
        project: project.0,
        extractor: assistant.map_or(Extractor::Rules, |_| Extractor::Llm),
        notes,
    })
}

async fn keep(
    call: &Call,
    project: &Project,
    name: &str,
    label: Bookmark,
    authorship: &Authorship,
) -> Result<()> {
    let id = bookmark_id(call, project, name);
    let change = match Record::<Bookmark>::load(call, std::slice::from_ref(&id)).await?.pop() {
        Some(old) if old.label == label => return Ok(()),
        Some(old) => old.relabelled(&call.caller, "extract", &label),
        None => {
            let new = NewRecord {
                id,
                project,
                scope: Scope::Private,
                title: name,
                content: name,
                label,
                expires_at: None,
            };
            MemoryChange::create(&call.caller, new.draft(call, authorship)?)
        }
    };
    // Without it the conversation is only read again, as it is when two runs race.
    match write::commit(call, change).await {
        Err(error) if error.code.http_status() != 409 => Err(error),
        _ => Ok(()),
    }
}

impl Stretch {
    fn check(&self) -> Result<()> {
        rules::short_text("source", &self.source)?;
        rules::text("conversation_id", &self.conversation_id, 300)?;
        self.conversation.iter().try_for_each(|title| rules::text("conversation", title, 1000))?;
        self.author.iter().try_for_each(|author| rules::short_text("author", author))?;
        self.language.iter().try_for_each(|language| rules::short_text("language", language))?;
        self.bookmark.iter().try_for_each(|it| rules::short_text("bookmark.digest", &it.digest))?;
        let bytes: usize = self.turns.iter().map(|turn| turn.role.len() + turn.text.len()).sum();
        rules::require(
            bytes <= MAX_TEXT_BYTES,
            "turns",
            format_args!("have {bytes} bytes; the limit is {MAX_TEXT_BYTES}"),
        )
    }

    /// What a model suggests is no decision until a person says so.
    fn by_rules(&self) -> Vec<(Finding, Option<Time>)> {
        let said = self.turns.iter().filter(|turn| turn.role == "user");
        said.flat_map(|turn| cues::findings(&turn.text).into_iter().map(|finding| (finding, turn.at)))
            .collect()
    }

    async fn by_model(
        &self,
        call: &Call,
        project: &Project,
        assistant: &Assistant<'_>,
    ) -> Result<Vec<(Finding, Option<Time>)>> {
        let earlier = Selection {
            source_id: Some(self.conversation_id.clone()),
            include_resolved: true,
            limit: Some(50),
            ..Selection::default()
        };
        let noted =
            Vec::from_iter(earlier.find(call, project).await?.0.into_iter().map(|it| it.state.fields.title));
        let turns =
            Vec::from_iter(self.turns.iter().map(|turn| json!({ "role": turn.role, "text": turn.text })));
        let prompt = Prompt {
            task: "extract_notes",
            role: "You read a conversation about a software project, and keep what its team will need months later.",
            data: json!({ "title": self.conversation, "turns": turns, "already_noted": noted, "language": self.language }),
            request: r#"Reply as {"memories": [{"type": "decision", "title": "...", "content": "...", "reasoning": null, "alternatives": null}]}. The types: decision (a choice that was made), architecture (how the system is laid out), convention (a standing rule), todo (work that was put off) and issue (a fault with its cause and fix). Keep only what the user settled, and nothing that was only suggested, is still open or is already noted. One matter is one memory, with its details and follow-ups in it. Most conversations have none, one or two. Write in the given language, or else in the conversation's."#,
        };
        let (Reply { memories }, at) =
            (assistant.ask(prompt).await?, self.turns.iter().filter_map(|it| it.at).max());
        Ok(memories.into_iter().take(MAX_FROM_A_MODEL).map(|finding| (finding, at)).collect())
    }

    fn note(&self, call: &Call, finding: Finding, at: Option<Time>) -> Option<Note> {
        let clean = |text: String| {
            Some(shortened(secrets::cleaned(&text).trim(), MAX_PART_BYTES)).filter(|it| !it.is_empty())
        };
        let [reasoning, alternatives] =
            [finding.reasoning, finding.alternatives].map(|text| text.and_then(clean));
        let note = Note {
            r#type: Some(finding.r#type),
            title: one_line(&clean(finding.title)?, 200),
            text: NoteText {
                content: clean(finding.content)?,
                reasoning,
                alternatives,
                ..NoteText::default()
            },
            author: self.author.clone().unwrap_or_else(|| call.caller.principal.clone()),
            date: at.unwrap_or_else(Time::now),
            provenance: Provenance {
                mined_from: Some(self.source.clone()),
                conversation_id: Some(self.conversation_id.clone()),
                conversation: self.conversation.clone(),
            },
            resolved: false,
            superseded_by: Vec::new(),
            in_conflict: false,
            has_newer_namesake: false,
        };
        (self.r#type.is_empty() || self.r#type.contains(&finding.r#type)).then_some(note)
    }
}
