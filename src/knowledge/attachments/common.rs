//! Helpers shared by skills, offloads and transcripts, each of which is stored as a memory with attached
//! files.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::{self, SecretScreen};
use ai_memory_core::model::{Attachment, AttachmentKind, Memory, rules, truncate_bytes};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::{memories, revisions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

const TEXT_FILE: &str = "text";

/// Adds files to a draft, and marks it as a skill, offload or transcript with `label` in its metadata.
pub fn attach(
    draft: &mut Draft,
    carrier: AttachmentKind,
    label: impl Serialize,
    files: Vec<Attachment>,
) -> Result<()> {
    draft.fields.metadata.insert(AttachmentKind::LABEL.to_owned(), json!(label));
    draft.fields.source = carrier.to_string();
    draft.files = files;
    rules::metadata(&draft.fields.metadata)
}

/// Decodes the label in a memory's metadata. Returns `None` if the memory is not of the kind `carrier`.
pub fn read_label<T: DeserializeOwned>(memory: &Memory, carrier: AttachmentKind) -> Option<T> {
    let fields = Some(memory.fields()).filter(|fields| fields.attachment_kind() == Some(carrier))?;
    T::deserialize(fields.metadata.get(AttachmentKind::LABEL)?).ok()
}

/// Builds a query for the live memories of the kind `carrier` that the caller can see.
pub fn select_visible(
    ctx: &RequestContext,
    carrier: AttachmentKind,
    namespace: Option<String>,
) -> Result<Sql> {
    Ok(memories::of_family(FilterParams::in_namespace(namespace).into_sql(ctx)?, &carrier.family()))
}

/// Loads the visible memories of the kind `carrier` that contain the JSON fragment `json`, each with its
/// label. The fragment may match anywhere, so the caller must still check the label.
pub async fn find_containing<T: DeserializeOwned>(
    ctx: &RequestContext,
    carrier: AttachmentKind,
    namespace: Option<String>,
    json: &str,
) -> Result<Vec<(Memory, T)>> {
    let query = memories::state_contains(select_visible(ctx, carrier, namespace)?, json);
    let found = ctx.read().await?.map(query, memories::decode).await?;
    Ok(found
        .into_iter()
        .filter_map(|memory| read_label(&memory, carrier).map(|label| (memory, label)))
        .collect())
}

/// Screens `text` for secrets in place, and packs it as an attachment. Unlike a memory's content, the text
/// may contain control characters, as logs do.
pub fn pack_text(ctx: &RequestContext, text: &mut String, max_bytes: usize) -> Result<Attachment> {
    let length = text.len();
    rules::require(length > 0, "content", "must not be empty")?;
    rules::require(
        length <= max_bytes,
        "content",
        format_args!("has {length} bytes; the limit is {max_bytes}"),
    )?;
    SecretScreen::new(ctx.app.config.storage.secret_screen_mode).text("content", text)?;
    let file = Attachment::pack(TEXT_FILE, text.as_bytes())?;
    Attachment::validate_all("content", std::slice::from_ref(&file))?;
    Ok(file)
}

pub async fn load_text_file(ctx: &RequestContext, memory: &Memory) -> Result<Attachment> {
    let file = revisions::files_of(&mut ctx.read().await?, memory).await?.pop();
    file.ok_or_else(|| Error::not_found(format_args!("the text of memory `{}`", memory.id)))
}

/// Builds the content of a memory that has files: a heading and the start of the text. Recall searches this
/// preview and not the files.
pub fn preview(heading: &str, text: &str, max_bytes: usize) -> String {
    format!("{heading}\n\n{}", truncate_bytes(&secrets::sanitize(text), max_bytes)).trim_end().to_owned()
}
