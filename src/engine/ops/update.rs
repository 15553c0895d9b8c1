use ai_memory_core::error::Result;
use ai_memory_core::model::secrets::Screen;
use ai_memory_core::model::{Family, MemoryView, Object};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;
use crate::write::authorship::Notary;
use crate::write::change::{Action, Alteration, Expected, MemoryChange};
use crate::write::patch::Patch;
use crate::{embedding, write};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("update", Access::Write, "Change some fields of a memory, and keep the rest", update)
            .route(Method::Put, "/memories/{id}")
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Lifecycle)
            .tool_answer(tool_answer)
            .ignoring(&["edit_source"])
            .command("update", &["id"])
            .says("updated {id} to version {version}")
            .example(json!({ "id": EXAMPLE_ID, "content": "Store i64 cents.", "priority": 8 })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Precondition {
    /// Refuses the edit if the memory is at another version. `If-Match` sets this too.
    expected_version: Option<i64>,
}

async fn update(mut call: Call, input: With<ById, With<Patch, Precondition>>) -> Result<MemoryView> {
    let With(target, With(mut patch, Precondition { expected_version })) = input;
    let (config, signed) = (&call.app.config, call.signed.take());
    let authorship = Notary::new(&call.app, &call.caller, Authoring::Edits)
        .check_request(&call.caller, "update", signed)
        .await?;
    let mut screen = Screen::new(config.storage.secret_screen_mode);
    patch.check(&mut screen)?;

    let memory = target.find_live(&call).await?;
    if let Some(namespace) = patch.namespace.as_ref().filter(|to| **to != memory.fields().namespace) {
        call.app.mesh.require_same_peers(call.caller.tenant, &memory.state.born_in, namespace)?;
    }
    let action = Action::Alter {
        id: memory.id,
        expected: Expected { version: expected_version, revision: authorship.parent().map(Into::into) },
        how: Alteration::edit(patch, authorship.altered(screen.redacted), config.ttl),
    };
    let memory = write::commit(&call, MemoryChange { caller: call.caller.clone(), action }).await?.memory;
    embedding::after_write(&call, &memory).await;
    Ok(memory.into())
}

/// For an `edit_source` of `llm` or `hook`, ai-memory 0.10 kept the old text by making a new memory.
/// Here every edit keeps it, so the ids that its clients follow are the memory's own.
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
