//! What skills, offloads and transcripts have in common: each is a memory that has files.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::{self, Screen};
use ai_memory_core::model::{Attachment, Carrier, Memory, cut, rules};
use ai_memory_engine::app::Call;
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::{memories, revisions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

const TEXT_FILE: &str = "text";

pub fn attach(
    draft: &mut Draft,
    carrier: Carrier,
    label: impl Serialize,
    files: Vec<Attachment>,
) -> Result<()> {
    draft.fields.metadata.insert(Carrier::LABEL.to_owned(), json!(label));
    (draft.fields.source, draft.files) = (carrier.to_string(), files);
    rules::metadata(&draft.fields.metadata)
}

/// `None` if the memory is no such carrier.
pub fn label<T: DeserializeOwned>(memory: &Memory, carrier: Carrier) -> Option<T> {
    let fields = Some(memory.fields()).filter(|fields| fields.carrier() == Some(carrier))?;
    T::deserialize(fields.metadata.get(Carrier::LABEL)?).ok()
}

/// A query for the live ones that the caller sees.
pub fn visible(call: &Call, carrier: Carrier, namespace: Option<String>) -> Result<Sql> {
    Ok(memories::of_family(Filters::in_namespace(namespace).for_database(call)?, &carrier.family()))
}

/// Those of them that have this JSON anywhere, each with its label, which the caller must still check.
pub async fn mentioning<T: DeserializeOwned>(
    call: &Call,
    carrier: Carrier,
    namespace: Option<String>,
    json: &str,
) -> Result<Vec<(Memory, T)>> {
    let query = memories::mentioning(visible(call, carrier, namespace)?, json);
    let found = call.read().await?.map(query, memories::decode).await?;
    Ok(found.into_iter().filter_map(|memory| label(&memory, carrier).map(|label| (memory, label))).collect())
}

/// Screens the text in place. Unlike a memory's own, it may hold control characters, as logs do.
pub fn pack_text(call: &Call, text: &mut String, max_bytes: usize) -> Result<Attachment> {
    let length = text.len();
    rules::require(length > 0, "content", "must not be empty")?;
    rules::require(
        length <= max_bytes,
        "content",
        format_args!("has {length} bytes; the limit is {max_bytes}"),
    )?;
    Screen::new(call.app.config.storage.secret_screen_mode).text("content", text)?;
    let file = Attachment::pack(TEXT_FILE, text.as_bytes())?;
    Attachment::check_all("content", std::slice::from_ref(&file)).map(|()| file)
}

pub async fn text_file(call: &Call, memory: &Memory) -> Result<Attachment> {
    let file = revisions::files_of(&mut call.read().await?, memory).await?.pop();
    file.ok_or_else(|| Error::not_found(format_args!("the text of memory `{}`", memory.id)))
}

/// What recall finds it by.
pub fn preview(heading: &str, text: &str, max_bytes: usize) -> String {
    format!("{heading}\n\n{}", cut(&secrets::cleaned(text), max_bytes)).trim_end().to_owned()
}
