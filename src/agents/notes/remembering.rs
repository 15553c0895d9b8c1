//! Making a note, and being done with one.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Memory, Note, NoteText, NoteType, Provenance, Time, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::{self, namesakes};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::keyed::{self, Batch, Row, Status};
use super::selection::{NoteView, Notes, Selection};
use crate::sessions::{EXAMPLE_PROJECT, Place, placed};

/// A shorter start of an id could be a word.
const MIN_ID_CHARS: usize = 8;
const MAX_RESOLVED: usize = 1000;

pub fn ops() -> Vec<Op> {
    let note = json!({ "project": EXAMPLE_PROJECT, "type": "decision", "title": "Keep prices in cents", "content": "Store integer cents." });
    vec![
        placed(Op::new(
            "note_remember",
            Access::Write,
            "Note a decision, architecture, convention, todo or issue",
            remember,
        ))
        .route(Method::Post, "/notes")
        .authoring(Authoring::Edits)
        .holdable()
        .tool(Family::Project)
        .command("notes add", &["title"])
        .says("{status} {id}")
        .example(note),
        placed(Op::new(
            "note_resolve",
            Access::Write,
            "Archive the notes that are done with, or bring them back",
            resolve,
        ))
        .route(Method::Post, "/notes/resolve")
        .holdable()
        .command("notes resolve", &["pattern"])
        .example(json!({ "project": EXAMPLE_PROJECT, "pattern": "Invoices" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct NoteHead {
    r#type: NoteType,
    /// By default, the start of the text.
    title: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Noted {
    id: String,
    status: Status,
    /// Other memories of this title, the newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    same_title: Vec<String>,
}

async fn remember(
    call: Call,
    With(place, With(head, text)): With<Place, With<NoteHead, NoteText>>,
) -> Result<Noted> {
    rules::content(&text.content)?;
    let title = head.title.unwrap_or_else(|| ai_memory_core::model::title_for(&text.content));
    rules::title(&title)?;
    let (project, authorship) =
        (place.resolve(&call)?, Authorship::of_whole_request(&call, "note_remember").await?);
    let (author, provenance) = (call.caller.principal.clone(), Provenance::default());
    let note = Note {
        r#type: Some(head.r#type),
        title,
        superseded_by: Vec::new(),
        in_conflict: false,
        has_newer_namesake: false,
        text,
        author,
        date: Time::now(),
        provenance,
        resolved: false,
    };
    let mut row = note.as_row();
    row["key"] = note.key_with_text().into();
    let batch = Batch { rows: vec![Row::of(row)?], ..Batch::default() };
    let (id, status) = keyed::put(&call, &project, batch, &authorship).await?.remove(0);
    let status = status?;
    if status == Status::Known && find_live(&call, "id", &id).await.is_err() {
        let problem = "this note was resolved or deleted today; choose another title";
        return Err(Error::in_field(Code::Conflict, "title", problem));
    }
    let all = namesakes::of_title(&call, &project.0, &note.title).await?;
    // Saying it again after another text of its title makes it the current one once more.
    if let Some(own) = all.iter().skip(1).find(|memory| memory.id == id && status == Status::Known) {
        let change =
            MemoryChange::amend(&call.caller, own, ("merge", authorship), |it| it.restate(Time::now()));
        write::commit(&call, change).await?;
    }
    let same_title = all.into_iter().map(|memory| memory.id).filter(|other| *other != id).take(5).collect();
    Ok(Noted { id, status, same_title })
}

#[derive(Deserialize, ToSchema)]
struct Resolving {
    /// A part of the title, or the start of the id.
    pattern: String,
    /// Bring resolved ones back.
    #[serde(default)]
    undo: bool,
    /// Take all that match, if several do.
    #[serde(default)]
    all: bool,
}

async fn resolve(call: Call, With(place, asked): With<Place, Resolving>) -> Result<Notes> {
    rules::text("pattern", &asked.pattern, 2048)?;
    let (project, pattern) = (place.resolve(&call)?, asked.pattern.trim().to_lowercase());
    let title_of = |it: &Memory| it.fields().title.to_lowercase();
    let matches = |it: &Memory| {
        (title_of(it).contains(&pattern) || (pattern.len() >= MIN_ID_CHARS && it.id.starts_with(&pattern)))
            && it.is_live(Time::now()) != asked.undo
            && call.caller.may_change(it)
    };
    let selection = Selection { include_resolved: true, ..Selection::default() };
    let (mut found, _) = selection.scan(&call, &project, MAX_RESOLVED, matches).await?;
    if !asked.all && found.iter().any(|it| title_of(it) == pattern) {
        found.retain(|it| title_of(it) == pattern);
    }
    if found.is_empty() {
        let state = if asked.undo { "a resolved" } else { "an open" };
        return Err(Error::not_found(format_args!("{state} note that you may change and that matches")));
    }
    if found.len() > 1 && !asked.all {
        let some = found.iter().take(10).map(|it| format!("\n  {:.8} {}", it.id, it.fields().title));
        let problem =
            format_args!("{} notes match; name one, or give --all:{}", found.len(), String::from_iter(some));
        return Err(Error::in_field(Code::Conflict, "pattern", problem));
    }
    let change = |it: &Memory| match asked.undo {
        true => MemoryChange::alter(&call.caller, &it.id, Alteration::Restore),
        false => keyed::resolution(&call, &it.id),
    };
    let done = write::commit_all(&call, found.iter().map(change).collect()).await?;
    let notes: Vec<NoteView> = done.into_iter().map(|it| Ok((&it?.memory).into())).collect::<Result<_>>()?;
    Ok(Notes { project: project.0, total: notes.len(), notes })
}
