//! Reflections as files that people can read and commit.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Memory, TenantId, cut, front_matter};
use ai_memory_core::{files, words};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op, With};
use ai_memory_engine::lookup::find;
use ai_memory_store::auth::{Access, Credential};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::reflection;
use crate::ByMemoryId;

const DEFAULT_FOLDER: &str = "~/.ai-memory/reflections";
const MAX_NAME_BYTES: usize = 200;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("export_reflection", Access::Read, "Render a reflection as a file's text", export)
            .route(Method::Post, "/memory_export_reflection")
            .tool(Family::Power)
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

words! {
    #[derive(Default)]
    FileFormat { #[default] Md, Json }
}

#[derive(Deserialize, ToSchema)]
struct InFormat {
    #[serde(default)]
    format: FileFormat,
}

#[derive(Serialize, ToSchema)]
struct Rendered {
    content: String,
    /// A relative path that is safe on every system.
    suggested_filename: String,
}

async fn export(
    call: Call,
    With(ByMemoryId { memory_id }, InFormat { format }): With<ByMemoryId, InFormat>,
) -> Result<Rendered> {
    let memory = find(&call, "memory_id", &memory_id).await?;
    reflection::require_one("memory_id", &memory)?;
    render(&call, &memory, format).await
}

async fn render(call: &Call, memory: &Memory, format: FileFormat) -> Result<Rendered> {
    let (fields, sources) = (memory.fields(), reflection::sources_of(call, &memory.id).await?);
    let mut about = json!({
        "memory_id": memory.id, "title": fields.title, "namespace": fields.namespace, "reflection_depth": fields.reflection_depth,
        "attest_level": memory.state.attest_level(), "created_at": fields.created_at, "agent_id": fields.agent_id(),
        "reflects_on": Vec::from_iter(sources.iter().map(|source| &source.id)),
    });
    let content = match format {
        FileFormat::Md => front_matter::join(&about, &fields.content)?,
        FileFormat::Json => {
            about["content"] = fields.content.clone().into();
            serde_json::to_string_pretty(&about)? + "\n"
        }
    };
    let plain =
        |name: &str| cut(name, MAX_NAME_BYTES).replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let names = Vec::from_iter(fields.namespace.split('/').chain([&*memory.id]).map(plain));
    Ok(Rendered { content, suggested_filename: format!("{}.{format}", names.join("/")) })
}

pub(crate) async fn export_by_policy(call: &Call, memory: &Memory) -> Result<()> {
    let Call { app, caller, .. } = call;
    if !caller.roster.standards.features(&memory.fields().namespace).auto_export_reflections_to_filesystem {
        return Ok(());
    }
    // Any writer may set a policy, and must not thereby write to a shared server's disk.
    let is_a_laptop = caller.credential() == Credential::Local || !app.gate.is_guarded();
    let folder = app.config.folders.reflections_dir.clone().or(is_a_laptop.then(|| DEFAULT_FOLDER.into()));
    let unset = || Error::forbidden("this daemon writes no files unless AI_MEMORY_REFLECTIONS_DIR is set");
    let mut path = files::expand_home(folder.ok_or_else(unset)?);
    path.extend((caller.tenant != TenantId::DEFAULT).then(|| caller.tenant.to_string()));
    let Rendered { content, suggested_filename } = render(call, memory, FileFormat::Md).await?;
    let writing = tokio::task::spawn_blocking(move || {
        files::replace_private(&path.join(suggested_filename), content.as_bytes())
    });
    writing.await?.map_err(|why| Error::conflict(format!("its file cannot be written: {}", why.kind())))
}
