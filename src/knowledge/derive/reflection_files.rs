//! Exports reflections as files that people can read and put under version control.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Memory, TenantId, front_matter, truncate_bytes};
use ai_memory_core::{files, string_enum};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::lookup::find;
use ai_memory_store::auth::{Access, Credential};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::reflection;
use crate::MemoryIdRequest;

const DEFAULT_FOLDER: &str = "~/.ai-memory/reflections";
const MAX_NAME_BYTES: usize = 200;

pub const EXPORT_REFLECTION: OpId<With<MemoryIdRequest, ExportReflectionRequest>, ExportReflectionResponse> =
    OpId::new("export_reflection");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(EXPORT_REFLECTION, Access::Read, "Render a reflection as a file's text", export)
            .route(Method::Post, "/memory_export_reflection")
            .tool(Family::Power)
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

string_enum! {
    #[derive(Default)]
    FileFormat { #[default] Md, Json }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ExportReflectionRequest {
    #[serde(default)]
    pub format: FileFormat,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ExportReflectionResponse {
    pub content: String,
    /// A relative path for the file that is safe on every operating system.
    pub suggested_filename: String,
}

async fn export(
    ctx: RequestContext,
    With(MemoryIdRequest { memory_id }, ExportReflectionRequest { format }): With<
        MemoryIdRequest,
        ExportReflectionRequest,
    >,
) -> Result<ExportReflectionResponse> {
    let memory = find(&ctx, "memory_id", &memory_id).await?;
    reflection::require_reflection("memory_id", &memory)?;
    render(&ctx, &memory, format).await
}

async fn render(
    ctx: &RequestContext,
    memory: &Memory,
    format: FileFormat,
) -> Result<ExportReflectionResponse> {
    let fields = memory.fields();
    let sources = reflection::load_sources(ctx, &memory.id).await?;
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
    let plain = |name: &str| {
        truncate_bytes(name, MAX_NAME_BYTES).replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
    };
    let names = Vec::from_iter(fields.namespace.split('/').chain([&*memory.id]).map(plain));
    Ok(ExportReflectionResponse { content, suggested_filename: format!("{}.{format}", names.join("/")) })
}

/// Writes a reflection to a Markdown file, if its namespace's policy asks for that.
pub(crate) async fn export_by_policy(ctx: &RequestContext, memory: &Memory) -> Result<()> {
    let RequestContext { app, caller, .. } = ctx;
    if !caller.acl.standards.features(&memory.fields().namespace).auto_export_reflections_to_filesystem {
        return Ok(());
    }
    // Any writer may set a policy, which must not let it write to a shared server's disk. So the default
    // folder applies only to local callers and to daemons without credentials.
    let is_single_user =
        caller.credential() == Credential::Local || !app.authenticator.requires_credentials();
    let folder = app.config.folders.reflections_dir.clone().or(is_single_user.then(|| DEFAULT_FOLDER.into()));
    let unset = || Error::forbidden("this daemon writes no files unless AI_MEMORY_REFLECTIONS_DIR is set");
    let mut path = files::expand_home(folder.ok_or_else(unset)?);
    path.extend((caller.tenant != TenantId::DEFAULT).then(|| caller.tenant.to_string()));
    let ExportReflectionResponse { content, suggested_filename } =
        render(ctx, memory, FileFormat::Md).await?;
    let writing = tokio::task::spawn_blocking(move || {
        files::replace_private(&path.join(suggested_filename), content.as_bytes())
    });
    writing.await?.map_err(|why| Error::conflict(format!("its file cannot be written: {}", why.kind())))
}
