//! The commands whose output is a file, and the offline verification of a forensic bundle.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use ai_memory_admin::accounts::tenant_data::TENANT_EXPORT;
use ai_memory_admin::audit::bundle::ForensicBundle;
use ai_memory_admin::audit::forensic::{EXPORT_FORENSIC_BUNDLE, ForensicBundleResponse};
use ai_memory_admin::transfer::document::DocumentWriter;
use ai_memory_admin::transfer::export::{self, ExportPageRequest};
use ai_memory_client::Client;
use ai_memory_core::files;
use ai_memory_core::model::{Object, rules};
use ai_memory_knowledge::attachments::offload::{DEREF, DerefResponse};
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::auth::signing::{key_files, keys};
use ai_memory_store::db::ForeignDb;
use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::notes::{NoteFilter, exchange};
use crate::arguments::OUTPUT;
use crate::output::render;
use crate::shared_flags::Invocation;

const STDOUT: &str = "-";

/// Runs `fill` to write to stdout, or atomically to a private file. The report that `fill` returns is printed
/// only when writing to a file, so that it cannot mix with the data.
async fn write_output(
    path: &str,
    invocation: &Invocation<'_>,
    fill: impl AsyncFnOnce(&mut dyn Write) -> Result<Value>,
) -> Result<()> {
    if path == STDOUT {
        let mut output = BufWriter::new(std::io::stdout());
        fill(&mut output).await?;
        return Ok(output.flush()?);
    }
    let (path, cannot) = (std::path::absolute(files::expand_home(path))?, || format!("cannot write {path}"));
    let mut start = [0; ForeignDb::MAGIC.len()];
    let is_a_database = path.is_file()
        && File::open(&path).and_then(|mut old| old.read_exact(&mut start)).is_ok()
        && start == ForeignDb::MAGIC;
    rules::require(
        !is_a_database,
        "output",
        format_args!("{} is a database, and stays one", path.display()),
    )?;
    let mut file =
        BufWriter::new(NamedTempFile::new_in(path.parent().with_context(cannot)?).with_context(cannot)?);
    let mut report = fill(&mut file).await?;
    let file = file.into_inner()?;
    file.as_file().sync_all().with_context(cannot)?;
    file.persist(&path).with_context(cannot)?;
    report["file"] = path.display().to_string().into();
    render::show(&report, invocation)
}

/// Writes offloaded text exactly as it was stored. On a terminal, control characters are replaced.
pub async fn export_offloaded(client: &Client, input: Object, invocation: &Invocation<'_>) -> Result<()> {
    let path = invocation.leaf().get_one::<String>(OUTPUT).map_or(STDOUT, String::as_str);
    let DerefResponse { ref_id, content, stored_at, sha256 } = client.call_with_input(DEREF, input).await?;
    let answer = json!({ "ref_id": ref_id, "stored_at": stored_at, "sha256": sha256 });
    if path == STDOUT && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        return render::print(&render::printable(&content));
    }
    write_output(path, invocation, async |file| Ok(file.write_all(content.as_bytes()).map(|()| answer)?))
        .await
}

#[derive(Args)]
pub struct Export {
    /// The file to write; - is stdout
    #[arg(long, short, default_value = STDOUT, value_name = "FILE")]
    output: String,
    /// Export only this namespace and those below it, without history
    #[arg(long, short)]
    namespace: Option<String>,
    /// Export only the current memories and their links, without history
    #[arg(long)]
    no_history: bool,
    /// Export the project's notes as a notes bundle, which ai-memory-cli also reads. Any filter below implies
    /// this flag
    #[arg(long)]
    bundle: bool,
    #[command(flatten)]
    filter: NoteFilter,
}

pub async fn export_memories(client: &Client, flags: Export, invocation: &Invocation<'_>) -> Result<()> {
    if flags.bundle || flags.filter != NoteFilter::default() {
        let bundle = exchange::export_bundle(client, &flags.filter, flags.namespace).await?;
        let fill = async |output: &mut dyn Write| {
            Ok(writeln!(output, "{bundle:#}").map(|()| json!({ "memories": bundle["memoryCount"] }))?)
        };
        return write_output(&flags.output, invocation, fill).await;
    }
    let fill = async |output: &mut dyn Write| {
        let mut document = DocumentWriter::default();
        let mut cursor = None;
        loop {
            let request = ExportPageRequest {
                cursor,
                namespace: flags.namespace.clone(),
                no_history: flags.no_history,
            };
            let page = client.call(export::EXPORT_PAGE, request).await?;
            document.write(&page, &mut *output)?;
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(json!({ "tenant": page.tenant_name, "memories": document.memories }));
            }
        }
    };
    write_output(&flags.output, invocation, fill).await
}

/// Exports a tenant as JSON Lines: a header, one line for each row, and a final row count that shows the
/// export is complete.
pub async fn export_tenant(client: &Client, mut input: Object, invocation: &Invocation<'_>) -> Result<()> {
    let fill = async |output: &mut dyn Write| {
        let mut page = client.call_with_input(TENANT_EXPORT, input.clone()).await?;
        let mut count = 0;
        writeln!(output, "{}", json!({ "format": "ai-memory/tenant/v1", "tenant": page.tenant }))?;
        loop {
            for row in &page.rows {
                writeln!(output, "{}", json!({ "table": page.table, "row": row }))?;
                count += 1;
            }
            let Some(cursor) = page.next_cursor else { break };
            input.insert("cursor".to_owned(), cursor.into());
            page = client.call_with_input(TENANT_EXPORT, input.clone()).await?;
        }
        writeln!(output, "{}", json!({ "rows": count }))?;
        Ok(json!({ "rows": count }))
    };
    write_output(invocation.values(OUTPUT).last().map_or(STDOUT, String::as_str), invocation, fill).await
}

pub async fn export_forensic_bundle(
    client: &Client,
    input: Object,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let ForensicBundleResponse { memory_id, memories, signer, bundle } =
        client.call_with_input(EXPORT_FORENSIC_BUNDLE, input).await?;
    let bundle = STANDARD.decode(bundle)?;
    let answer = json!({ "memory_id": memory_id, "memories": memories, "signer": signer });
    let id = memory_id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = invocation.values(OUTPUT).last().cloned().unwrap_or_else(|| format!("forensic-{id}.tar"));
    write_output(&path, invocation, async |output| Ok(output.write_all(&bundle).map(|()| answer)?)).await
}

pub fn verify_forensic_bundle(file: &Path, pubkeys: &[String], invocation: &Invocation<'_>) -> Result<()> {
    let mut trust = TrustedKeys::load(&invocation.config()?)?;
    if !pubkeys.is_empty() {
        let read = |key: &String| match Path::new(key) {
            file if file.is_file() => key_files::read_public(file),
            _ => Ok(keys::from_field("pubkey", key)?),
        };
        trust.sites = pubkeys.iter().map(read).collect::<Result<_>>()?;
    }
    let verifying = || {
        ForensicBundle::read(BufReader::new(File::open(files::expand_home(file))?))?
            .verify(trust, !pubkeys.is_empty())
    };
    let report = verifying().with_context(|| format!("{} is no forensic bundle", file.display()))?;
    render::show(&report, invocation)?;
    if !report.signer_is_trusted && pubkeys.is_empty() {
        render::print_warning(
            "anyone could have made this bundle; compare `signer` with the site's key, or pass that as --pubkey",
        );
    }
    crate::output::outcome::require_verified(report.ok, report.findings.problem_count)
}
