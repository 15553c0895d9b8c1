//! Operations that create a note, and resolve or reopen notes.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Memory, Note, NoteText, NoteType, Time, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::{self, same_title};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::keyed::{self, ImportKeyedRequest, KeyedRow, KeyedStatus};
use super::selection::{NoteListResponse, NoteSearchRequest, NoteView};
use crate::sessions::{EXAMPLE_PROJECT, ProjectRef, with_project_options};

/// The minimum length of a pattern that is matched as an id prefix. A shorter one could be an ordinary word.
const MIN_ID_CHARS: usize = 8;
const MAX_RESOLVED: usize = 1000;

pub const NOTE_REMEMBER: OpId<With<ProjectRef, With<NoteRememberRequest, NoteText>>, NoteRememberResponse> =
    OpId::new("note_remember");
pub const NOTE_RESOLVE: OpId<With<ProjectRef, NoteResolveRequest>, NoteListResponse> =
    OpId::new("note_resolve");

pub fn ops() -> Vec<Op> {
    let note = json!({ "project": EXAMPLE_PROJECT, "type": "decision", "title": "Keep prices in cents", "content": "Store integer cents." });
    vec![
        with_project_options(Op::new(
            NOTE_REMEMBER,
            Access::Write,
            "Note a decision, architecture, convention, todo or issue",
            remember,
        ))
        .route(Method::Post, "/notes")
        .authoring(Authoring::Edits)
        .holdable()
        .tool(Family::Project)
        .command("notes add", &["title"])
        .prints("{status} {id}")
        .example(note),
        with_project_options(Op::new(
            NOTE_RESOLVE,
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
pub struct NoteRememberRequest {
    r#type: NoteType,
    /// The note's title. The default is the start of its text.
    title: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoteRememberResponse {
    pub id: String,
    pub status: KeyedStatus,
    /// The ids of other memories with the same title, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub same_title: Vec<String>,
}

async fn remember(
    ctx: RequestContext,
    With(project_ref, With(head, text)): With<ProjectRef, With<NoteRememberRequest, NoteText>>,
) -> Result<NoteRememberResponse> {
    rules::content(&text.content)?;
    let title = head.title.unwrap_or_else(|| ai_memory_core::model::title_for(&text.content));
    rules::title(&title)?;
    let project = project_ref.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let author = ctx.caller.principal.clone();
    let note = Note::new(Some(head.r#type), title, text, author, Time::now());
    let row = KeyedRow {
        key: note.key_with_text(),
        tier: Some(project.default_tier(&ctx)),
        ..KeyedRow::from_note(&note)
    };
    let batch = ImportKeyedRequest { rows: vec![row], ..ImportKeyedRequest::default() };
    let (id, status) = keyed::store_batch(&ctx, &project, batch, &authorship).await?.remove(0);
    let status = status?;
    if status == KeyedStatus::Known && find_live(&ctx, "id", &id).await.is_err() {
        let problem = "this note was resolved or deleted today; choose another title";
        return Err(Error::in_field(Code::Conflict, "title", problem));
    }
    let all = same_title::find_by_title(&ctx, &project.0, &note.title).await?;
    // Repeating a note after a newer one with the same title makes the repeated note the current one again.
    if let Some(own) = all.iter().skip(1).find(|memory| memory.id == id && status == KeyedStatus::Known) {
        let change = MemoryChange::amend(&ctx.caller, own, "merge", authorship, |it| it.restate(Time::now()));
        write::commit(&ctx, change).await?;
    }
    let same_title = all.into_iter().map(|memory| memory.id).filter(|other| *other != id).take(5).collect();
    Ok(NoteRememberResponse { id, status, same_title })
}

#[derive(Deserialize, ToSchema)]
pub struct NoteResolveRequest {
    /// Part of a note's title, or a prefix of its id.
    pattern: String,
    /// Reopen resolved notes instead.
    #[serde(default)]
    undo: bool,
    /// Apply to every matching note, if several match.
    #[serde(default)]
    all: bool,
}

async fn resolve(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, NoteResolveRequest>,
) -> Result<NoteListResponse> {
    rules::text("pattern", &request.pattern, 2048)?;
    let project = project_ref.resolve(&ctx)?;
    let pattern = request.pattern.trim().to_lowercase();
    let title_of = |it: &Memory| it.fields().title.to_lowercase();
    let matches = |it: &Memory| {
        (title_of(it).contains(&pattern) || (pattern.len() >= MIN_ID_CHARS && it.id.starts_with(&pattern)))
            && it.is_live(Time::now()) != request.undo
            && ctx.caller.may_change(it)
    };
    let selection = NoteSearchRequest { include_resolved: true, ..NoteSearchRequest::default() };
    let (mut found, _) = selection.scan(&ctx, &project, MAX_RESOLVED, matches).await?;
    if !request.all && found.iter().any(|it| title_of(it) == pattern) {
        found.retain(|it| title_of(it) == pattern);
    }
    if found.is_empty() {
        let state = if request.undo { "a resolved" } else { "an open" };
        return Err(Error::not_found(format_args!("{state} note that you may change and that matches")));
    }
    if found.len() > 1 && !request.all {
        let some = found.iter().take(10).map(|it| format!("\n  {:.8} {}", it.id, it.fields().title));
        let problem =
            format_args!("{} notes match; name one, or give --all:{}", found.len(), String::from_iter(some));
        return Err(Error::in_field(Code::Conflict, "pattern", problem));
    }
    let change = |it: &Memory| {
        if request.undo {
            MemoryChange::alter(&ctx.caller, &it.id, Alteration::Restore)
        } else {
            keyed::archive_as_resolved(&ctx, &it.id)
        }
    };
    let done = write::commit_all(&ctx, found.iter().map(change).collect()).await?;
    let notes: Vec<NoteView> = done.into_iter().map(|it| Ok((&it?.memory).into())).collect::<Result<_>>()?;
    Ok(NoteListResponse { project: project.0, total: notes.len(), notes })
}
