//! The `undo_edit` operation, which reverts a memory's last edit by adding a new revision.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Family, Fields, Memory, Object, State, into_object};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{EXAMPLE_ID, Input, Method, Op, OpId, Reply, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::write::authorship::Authorship;
use crate::write::change::{Alteration, MemoryChange};
use crate::write::patch::MemoryPatch;
use crate::{embedding, governance, write};

const MAX_REVISIONS: usize = 256;

pub const UNDO_EDIT: OpId<With<MemoryIdParams, UndoEditRequest>, UndoEditResponse> = OpId::new("undo_edit");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(UNDO_EDIT, Access::Write, "Undo the last edit of a title, text or tags", undo)
            .route(Method::Post, "/memories/{id}/undo")
            .for_users()
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Other)
            .command("undo-edit", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct UndoEditRequest {
    /// Show what would be restored, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct UndoEditResponse {
    id: String,
    applied: bool,
    dry_run: bool,
    version: i64,
    /// The version whose text is restored. Null if there is no edit to undo.
    restored_version: Option<i64>,
    title: String,
    content: String,
}

fn text_fields(fields: &Fields) -> Object {
    into_object(json!({ "title": fields.title, "content": fields.content, "tags": fields.tags }))
}

/// Fails if the memory has readers now that `earlier` did not have. A text is often cleaned up just before it
/// is shared, and an undo would expose the original.
fn require_no_new_readers(earlier: &State, memory: &Memory) -> Result<()> {
    let now = Audience::from_memory(memory);
    let then = Audience {
        namespace: now.namespace.clone(),
        owner: now.owner.clone(),
        ..Audience::from_state(earlier)
    };
    let advice = "its earlier text had fewer readers; see it with dry_run, and bring it back with `update`";
    if now.clone().intersect(&then) == now { Ok(()) } else { Err(Error::conflict(advice)) }
}

async fn undo(
    ctx: RequestContext,
    With(target, UndoEditRequest { dry_run }): With<MemoryIdParams, UndoEditRequest>,
) -> Result<Reply<UndoEditResponse>> {
    let authorship = Authorship::verify_composed(&ctx).await?;
    let mut memory = target.find_live(&ctx).await?;
    governance::require_unchanged_since_held(&ctx.caller, &memory)?;
    let past = revisions::page(&mut ctx.read().await?, &memory.id, MAX_REVISIONS, 0).await?;
    let earlier = past
        .into_iter()
        .map(|shown| shown.revision.state)
        .find(|state| text_fields(&state.fields) != text_fields(memory.fields()));
    // As in `history`, only the owner may see a revision from a time when the memory was hidden from the
    // caller.
    let is_owner = memory.state.owner == ctx.caller.principal;
    let earlier = earlier.filter(|state| {
        is_owner || ctx.caller.viewer().sees(&Memory { state: state.clone(), ..memory.clone() })
    });
    if let Some(earlier) = earlier.as_ref().filter(|_| !dry_run) {
        require_no_new_readers(earlier, &memory)?;
    }
    let earlier = earlier.map(|state| state.fields);
    if let Some(earlier) = earlier.as_ref().filter(|_| !dry_run) {
        let edit =
            Alteration::edit(MemoryPatch::decode(&text_fields(earlier))?, authorship, ctx.app.config.ttl);
        memory =
            write::commit(&ctx, MemoryChange::alter_if_unchanged(&ctx.caller, &memory, edit)).await?.memory;
        embedding::embed_after_write(&ctx, &memory).await;
    }
    let version = memory.fields().version;
    let restored_version = earlier.as_ref().map(|fields| fields.version);
    let Fields { title, content, .. } = earlier.filter(|_| dry_run).unwrap_or(memory.state.fields);
    Ok(Reply::with_version(
        UndoEditResponse {
            id: memory.id,
            applied: restored_version.is_some() && !dry_run,
            dry_run,
            version,
            restored_version,
            title,
            content,
        },
        version,
    ))
}
