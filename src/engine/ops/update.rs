//! The `update` operation, which edits some of a memory's fields.

use ai_memory_core::error::Result;
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Family, MemoryView, Object};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::signing::envelope::UPDATE_OPERATION;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::{EXAMPLE_ID, Method, Op, OpId, Reply, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::write::authorship::SignatureVerifier;
use crate::write::change::{Alteration, ChangeKind, ExpectedHead, MemoryChange};
use crate::write::patch::MemoryPatch;
use crate::{embedding, write};

pub const UPDATE: OpId<With<MemoryIdParams, With<MemoryPatch, UpdatePrecondition>>, MemoryView> =
    OpId::new(UPDATE_OPERATION);

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(UPDATE, Access::Write, "Change some fields of a memory, and keep the rest", update)
            .route(Method::Put, "/memories/{id}")
            .for_users()
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Lifecycle)
            .tool_response(tool_answer)
            .ignoring(&["edit_source"])
            .command("update", &["id"])
            .prints("updated {id} to version {version}")
            .example(json!({ "id": EXAMPLE_ID, "content": "Store i64 cents.", "priority": 8 })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct UpdatePrecondition {
    /// Refuse the edit unless the memory is at this version. `If-Match` also sets it.
    pub expected_version: Option<i64>,
}

async fn update(
    mut ctx: RequestContext,
    input: With<MemoryIdParams, With<MemoryPatch, UpdatePrecondition>>,
) -> Result<Reply<MemoryView>> {
    let With(target, With(mut patch, UpdatePrecondition { expected_version })) = input;
    let config = &ctx.app.config;
    let signed = ctx.signed.take();
    let authorship = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Edits)
        .verify_stored_request(&ctx.caller, UPDATE.name, signed)
        .await?;
    let mut screen = SecretScreen::new(config.storage.secret_screen_mode);
    patch.validate_and_screen(&mut screen)?;

    let memory = target.find_live(&ctx).await?;
    if let Some(namespace) = patch.namespace.as_ref().filter(|to| **to != memory.fields().namespace) {
        ctx.app.mesh.require_same_peers(ctx.caller.tenant, &memory.state.born_in, namespace)?;
    }
    let kind = ChangeKind::Alter {
        id: memory.id,
        expected: ExpectedHead {
            version: expected_version,
            revision: authorship.signed_parent().map(Into::into),
        },
        alteration: Alteration::edit(patch, authorship.with_altered(screen.redacted), config.ttl),
    };
    let memory = write::commit(&ctx, MemoryChange { caller: ctx.caller.clone(), kind }).await?.memory;
    embedding::embed_after_write(&ctx, &memory).await;
    let version = memory.fields().version;
    Ok(Reply::with_version(memory.into(), version))
}

/// Shapes the response for the MCP tool. For an `edit_source` of `llm` or `hook`, ai-memory 0.10 kept the old
/// text by creating a new memory, and returned both ids. Here every edit keeps the old text as a revision, so
/// both ids are the memory's own.
fn tool_answer(memory: Value, input: &Object) -> Value {
    let edit_source = input.get("edit_source").and_then(Value::as_str).unwrap_or("agent");
    let mut answer = json!({ "updated": true, "edit_source": edit_source });
    if matches!(edit_source, "llm" | "hook") {
        answer["superseded_id"] = memory["id"].clone();
        answer["new_id"] = memory["id"].clone();
    }
    answer["memory"] = memory;
    answer
}
