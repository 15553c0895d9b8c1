//! Confirms notes. An inferred note stays private and out of instruction files until its owner confirms it, or
//! says it again in another conversation.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Fields, INFERRED_TAG, Memory, Note, NoteText, Provenance};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::recall::retrieval::{MatchBy, RetrievalRequest, retrieve};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_search::Filter;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::extraction::NoteExtractRequest;
use super::learning::repeats::is_repeat;
use super::selection::{NoteView, note_kinds};
use crate::sessions::{EXAMPLE_ID, Project};
use ai_memory_core::model::Time;

/// How many of the memories that match a new note best are compared with it.
const MAX_COMPARED: usize = 5;

pub const NOTE_CONFIRM: OpId<NoteConfirmRequest, NoteView> = OpId::new("note_confirm");

pub fn ops() -> Vec<Op> {
    // This is no MCP tool, because a model must not be able to confirm what it has read somewhere.
    vec![
        Op::new(
            NOTE_CONFIRM,
            Access::Write,
            "Confirm a note of yours, so that agents take it as your word",
            confirm,
        )
        .route(Method::Post, "/notes/{id}/confirm")
        .authoring(Authoring::Edits)
        .command("notes confirm", &["id"])
        .prints("confirmed {id}: {title}")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct NoteConfirmRequest {
    /// The note's id, or its first 8 or more characters.
    pub id: String,
    /// Keep an inferred note private, instead of sharing it with the project.
    #[serde(default)]
    pub private: bool,
}

async fn confirm(ctx: RequestContext, request: NoteConfirmRequest) -> Result<NoteView> {
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let memory = find_live(&ctx, "id", &request.id).await?;
    if !ctx.caller.counts_as_own(&memory) {
        return Err(Error::forbidden("only a note's owner can confirm it"));
    }
    let change = MemoryChange::amend(&ctx.caller, &memory, "confirm", authorship, |fields| {
        accept(&ctx, fields, request.private);
        fields.endorse(&ctx.caller.principal);
    });
    Ok((&write::commit(&ctx, change).await?.memory).into())
}

/// Makes an inferred note an ordinary one, with the scope that a new note would get.
fn accept(ctx: &RequestContext, fields: &mut Fields, is_private: bool) {
    if fields.is_inferred() {
        fields.tags.retain(|tag| tag != INFERRED_TAG);
        fields.set_scope(Project(fields.namespace.clone()).scope(ctx, is_private));
    }
}

/// Finds a memory of the caller's that already says what `note` says, and that is still current.
pub(super) async fn find_repeated(
    ctx: &RequestContext,
    project: &Project,
    note: &Note,
) -> Result<Option<Memory>> {
    let filter = Filter {
        namespace: Some(project.0.clone()),
        kinds: note_kinds(),
        ..Filter::new(ctx.caller.viewer())
    };
    let question = RetrievalRequest {
        match_by: MatchBy::Words,
        ..RetrievalRequest::new(&note.text.content, MAX_COMPARED)
    };
    let found = retrieve(ctx, question, &filter).await?.found.into_iter();
    let mut current =
        found.filter(|it| it.hit.is_current() && ctx.caller.counts_as_own(&it.memory)).map(|it| it.memory);
    Ok(current.find(|it| is_repeat(&note.text.content, &NoteText::split(&it.fields().content).content)))
}

/// Records that the user has typed again what `older` says, which makes it their latest word. If that was in another
/// conversation, it also confirms it. A fork's copy of the same turn has the same time, and does neither.
pub(super) async fn restate(
    ctx: &RequestContext,
    (note, older): (&Note, &Memory),
    request: &NoteExtractRequest,
    authorship: &Authorship,
) -> Result<()> {
    let fields = older.fields();
    if note.date == fields.created_at.instant || note.date == fields.stated_at() {
        return Ok(());
    }
    let is_elsewhere = Provenance::from_fields(fields).conversation_id != note.provenance.conversation_id;
    let edit = |fields: &mut Fields| {
        if is_elsewhere {
            accept(ctx, fields, request.private);
        }
        if fields.content == note.text.content {
            fields.endorse(&ctx.caller.principal);
        }
        fields.restate(note.date.max(fields.stated_at()).min(Time::now()));
    };
    write::commit(ctx, MemoryChange::amend(&ctx.caller, older, "confirm", authorship.clone(), edit))
        .await
        .map(drop)
}
