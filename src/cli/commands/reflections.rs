//! The `export-reflections` command, which writes each reflection to its own file.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_core::files;
use ai_memory_core::model::{Kind, into_object, validate_attachment_path};
use ai_memory_engine::app::With;
use ai_memory_engine::ops::list::{LIST, ListRequest};
use ai_memory_knowledge::MemoryIdRequest;
use ai_memory_knowledge::derive::reflection_files::{EXPORT_REFLECTION, ExportReflectionRequest};
use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct ExportReflections {
    /// Only this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// The output folder. Each reflection is written to NAMESPACE/ID, replacing any earlier export
    #[arg(long, value_name = "FOLDER", default_value = "~/.ai-memory/reflections")]
    out_dir: PathBuf,
    #[arg(long, default_value = "md", value_parser = ["md", "json"])]
    format: String,
    /// Only reflections created at or after this time
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

pub async fn export(client: &Client, flags: ExportReflections, invocation: &Invocation<'_>) -> Result<()> {
    let folder = files::expand_home(&flags.out_dir);
    let mut written = 0;
    let mut cursor = Some(String::new());
    while cursor.is_some() {
        // The filters go as the user typed them, so that a bare date is a day in this time zone.
        let mut input = into_object(json!({ "namespace": flags.namespace, "since": flags.since }));
        input.extend(ai_memory_client::to_input(&ListRequest { limit: Some(200), offset: None, cursor })?);
        let page = client.call_with_input(LIST, input).await?;
        for memory in page.memories.into_iter().filter(|memory| memory.fields.memory_kind == Kind::Reflection)
        {
            let request = With(
                MemoryIdRequest { memory_id: memory.id },
                ExportReflectionRequest { format: flags.format.parse()? },
            );
            let file = client.call(EXPORT_REFLECTION, request).await?;
            let name = render::printable(&file.suggested_filename);
            name.split('/').try_for_each(|part| validate_attachment_path("suggested_filename", part))?;
            let path = folder.join(name);

            files::replace_private(&path, file.content.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            written += 1;
        }
        cursor = page.next_cursor;
    }
    render::show(&json!({ "written": written, "folder": folder }), invocation)
}
