//! The `export-reflections` command, which writes each reflection to its own file.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_core::files;
use ai_memory_core::model::validate_attachment_path;
use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use crate::output::render::{self, text};
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct ExportReflections {
    /// Only this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// Each goes to NAMESPACE/ID in this folder, in the place of an earlier export
    #[arg(long, value_name = "FOLDER", default_value = "~/.ai-memory/reflections")]
    out_dir: PathBuf,
    #[arg(long, default_value = "md", value_parser = ["md", "json"])]
    format: String,
    /// Only those made at or after this time
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

pub async fn export(client: &Client, flags: ExportReflections, invocation: &Invocation<'_>) -> Result<()> {
    let folder = files::expand_home(&flags.out_dir);
    let mut written = 0;
    let mut cursor = json!("");
    while !cursor.is_null() {
        let mut page = client
            .ask(
                "list",
                json!({ "namespace": flags.namespace, "since": flags.since, "limit": 200, "cursor": cursor }),
            )
            .await?;
        let is_a_reflection = |memory: &&Value| memory["memory_kind"] == "reflection";
        for memory in page["memories"].as_array().into_iter().flatten().filter(is_a_reflection) {
            let file = client
                .ask("export_reflection", json!({ "memory_id": memory["id"], "format": flags.format }))
                .await?;
            let name = text(&file["suggested_filename"]);
            name.split('/').try_for_each(|part| validate_attachment_path("suggested_filename", part))?;
            let path = folder.join(name);
            let content = file["content"].as_str().unwrap_or_default();
            files::replace_private(&path, content.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            written += 1;
        }
        cursor = page["next_cursor"].take();
    }
    render::show(&json!({ "written": written, "folder": folder }), invocation)
}
