//! Writes an export as one JSON document, a page at a time, in the format that the manual specifies.

use std::io::Write;

use ai_memory_core::model::{TenantId, Time, digest};
use ai_memory_core::string_enum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub const FORMAT: &str = "ai-memory/export/v1";

string_enum! {
    /// The sections of an export, in the order in which they appear. Each is an array.
    #[schema(as = ExportSection)]
    Section { Links, Memories, Archived, Records }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ExportPart)]
pub struct ExportPart {
    #[schema(value_type = String)]
    pub tenant_id: TenantId,
    pub tenant_name: String,
    pub section: Section,
    #[schema(value_type = Vec<Object>)]
    pub items: Vec<Value>,
    /// The cursor for the next page. Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// A hash of an export's memories and links and of its number of records, independent of order and layout. It
/// shows whether the memories or links were edited, in which case the records no longer match them.
#[derive(Default)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn add(&mut self, section: Section, item: &Value) -> serde_json::Result<()> {
        // Records are only counted, because each is verified when it is merged.
        let share = if section == Section::Records {
            1
        } else {
            let hash =
                digest(FORMAT, &[<&str>::from(section).as_bytes(), &serde_json_canonicalizer::to_vec(item)?]);
            u128::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
        };
        self.0 = self.0.wrapping_add(share);
        Ok(())
    }

    pub fn to_hex(&self) -> String {
        format!("{:032x}", self.0)
    }
}

/// Streams the pages of an export into one JSON document.
#[derive(Default)]
pub struct DocumentWriter {
    open_section: Option<Section>,
    has_items: bool,
    fingerprint: Fingerprint,
    pub memories: usize,
}

impl DocumentWriter {
    /// Appends a page to the document, with each item on its own line.
    pub fn write(&mut self, page: &ExportPart, mut output: impl Write) -> std::io::Result<()> {
        if self.open_section.is_none() {
            let name = json!(page.tenant_name);
            let id = page.tenant_id;
            let now = Time::now();
            writeln!(output, r#"{{"format":"{FORMAT}","tenant_id":"{id}","tenant_name":{name},"#)?;
            write!(output, r#""exported_at":"{now}""#)?;
        }
        if self.open_section != Some(page.section) {
            write!(
                output,
                "{},\n\"{}\":[",
                if self.open_section.is_some() { "\n]" } else { "" },
                page.section
            )?;
            self.open_section = Some(page.section);
            self.has_items = false;
        }
        for item in &page.items {
            write!(output, "{}\n{item}", if self.has_items { "," } else { "" })?;
            self.has_items = true;
            self.fingerprint.add(page.section, item)?;
            self.memories += usize::from(page.section == Section::Memories);
        }
        if page.next_cursor.is_none() {
            writeln!(
                output,
                "\n],\n\"count\":{},\"fingerprint\":\"{}\"}}",
                self.memories,
                self.fingerprint.to_hex()
            )?;
        }
        Ok(())
    }
}
