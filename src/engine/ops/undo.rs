//! Takes back a memory's last edit, as one more edit.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Family, Fields, Memory, Object, State, members};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Call, EXAMPLE_ID, Input, Method, Op, With};
use crate::lookup::ById;
use crate::write::authorship::Authorship;
use crate::write::change::{Alteration, MemoryChange};
use crate::write::patch::Patch;
use crate::{embedding, governance, write};

const MAX_REVISIONS: usize = 256;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "undo_edit",
            Access::Write,
            "Bring back the title, text and tags from before the last edit of them",
            undo,
        )
        .route(Method::Post, "/memories/{id}/undo")
        .authoring(Authoring::Edits)
        .holdable()
        .tool(Family::Other)
        .command("undo-edit", &["id"])
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Trying {
    /// Show what would come back, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct Undone {
    id: String,
    applied: bool,
    dry_run: bool,
    version: i64,
    /// The version whose text comes back. Null if there is no edit to undo.
    restored_version: Option<i64>,
    title: String,
    content: String,
}

fn wording(fields: &Fields) -> Object {
    members(json!({ "title": fields.title, "content": fields.content, "tags": fields.tags }))
}

/// A text is often cleaned up in order to be shared.
fn require_no_new_readers(earlier: &State, memory: &Memory) -> Result<()> {
    let now = Audience::of(memory);
    let then = Audience {
        namespace: now.namespace.clone(),
        owner: now.owner.clone(),
        ..Audience::stated_in(earlier)
    };
    let advice = "its earlier text had fewer readers; see it with dry_run, and bring it back with `update`";
    if now.clone().within(&then) == now { Ok(()) } else { Err(Error::conflict(advice)) }
}

async fn undo(call: Call, With(target, Trying { dry_run }): With<ById, Trying>) -> Result<Undone> {
    let authorship = Authorship::of_composition(&call, "undo_edit").await?;
    let mut memory = target.find_live(&call).await?;
    governance::require_as_reviewed(&call.caller, &memory)?;
    let past = revisions::page(&mut call.read().await?, &memory.id, MAX_REVISIONS, 0).await?;
    let earlier = past
        .into_iter()
        .map(|shown| shown.revision.state)
        .find(|state| wording(&state.fields) != wording(memory.fields()));
    // As in its history: what it said while it was hidden stays so.
    let is_owner = memory.state.owner == call.caller.principal;
    let earlier = earlier.filter(|state| {
        is_owner || call.caller.viewer().sees(&Memory { state: state.clone(), ..memory.clone() })
    });
    if let Some(earlier) = earlier.as_ref().filter(|_| !dry_run) {
        require_no_new_readers(earlier, &memory)?;
    }
    let earlier = earlier.map(|state| state.fields);
    if let Some(earlier) = earlier.as_ref().filter(|_| !dry_run) {
        let edit = Alteration::edit(Patch::decode(&wording(earlier))?, authorship, call.app.config.ttl);
        memory =
            write::commit(&call, MemoryChange::alter_unchanged(&call.caller, &memory, edit)).await?.memory;
        embedding::after_write(&call, &memory).await;
    }
    let (version, restored_version) =
        (memory.fields().version, earlier.as_ref().map(|fields| fields.version));
    let Fields { title, content, .. } = earlier.filter(|_| dry_run).unwrap_or(memory.state.fields);
    Ok(Undone {
        id: memory.id,
        applied: restored_version.is_some() && !dry_run,
        dry_run,
        version,
        restored_version,
        title,
        content,
    })
}
