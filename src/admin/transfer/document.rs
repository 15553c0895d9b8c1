//! An export as one JSON document, written a page at a time. docs/data.md specifies it.

use std::io::Write;

use ai_memory_core::model::{TenantId, Time, digest};
use ai_memory_core::words;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub const FORMAT: &str = "ai-memory/export/v1";

words! {
    /// The arrays of an export, in their order there.
    #[schema(as = ExportSection)]
    Section { Links, Memories, Archived, Records }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ExportPart)]
pub struct Page {
    #[schema(value_type = String)]
    pub tenant_id: TenantId,
    pub tenant_name: String,
    pub section: Section,
    #[schema(value_type = Vec<Object>)]
    pub items: Vec<Value>,
    /// Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// Of an export's memories and links, in any order and layout, and of the number of its records. It shows
/// whether somebody has edited them, in which case the records no longer say the same.
#[derive(Default)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn add(&mut self, section: Section, item: &Value) -> serde_json::Result<()> {
        // A record is checked when it is merged, so it only has to be there.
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

    pub fn text(&self) -> String {
        format!("{:032x}", self.0)
    }
}

#[derive(Default)]
pub struct Document {
    open: Option<Section>,
    has_items: bool,
    fingerprint: Fingerprint,
    pub memories: usize,
}

impl Document {
    /// Each item gets a line of its own.
    pub fn write(&mut self, page: &Page, mut output: impl Write) -> std::io::Result<()> {
        if self.open.is_none() {
            let (name, id, now) = (json!(page.tenant_name), page.tenant_id, Time::now());
            writeln!(output, r#"{{"format":"{FORMAT}","tenant_id":"{id}","tenant_name":{name},"#)?;
            write!(output, r#""exported_at":"{now}""#)?;
        }
        if self.open != Some(page.section) {
            write!(output, "{},\n\"{}\":[", if self.open.is_some() { "\n]" } else { "" }, page.section)?;
            (self.open, self.has_items) = (Some(page.section), false);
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
                self.fingerprint.text()
            )?;
        }
        Ok(())
    }
}
