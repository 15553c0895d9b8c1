//! TOON, a tabular format for lists of memories, which costs an LLM far fewer tokens than JSON.

use ai_memory_core::string_enum;
use ai_memory_engine::app::Op;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::search::SEARCH;
use serde_json::Value;

/// The input field that selects the response format. The surface reads it, and the operation does not.
pub const FORMAT: &str = "format";

const SUMMARY: [&str; 7] =
    ["count", "mode", "tokens_used", "budget_tokens", "next_cursor", "unembedded", "hint"];
/// Flags on rows. For each flag, the summary line lists the ids of the rows that have it.
const ROW_FLAGS: [(&str, RowPredicate); 8] = [
    ("superseded", |row| row.get("superseded_by").is_some()),
    ("possibly_outdated", |row| row.get("possibly_outdated_by").is_some()),
    ("stale", |row| row["feedback"] == "stale"),
    ("wrong", |row| row["feedback"] == "wrong"),
    ("has_copies", |row| row.get("copies").is_some()),
    ("in_conflict", |row| row.get("rival_revisions").is_some()),
    ("cut", |row| row.get("truncated").is_some()),
    ("has_deadline", |row| row["expiry_source"] == "caller"),
];
const COMPACT: &str = "id|title|tier|namespace|priority|score|tags|agent_id";
/// Columns that help a reader judge a text's origin, appended to those of ai-memory 0.10. The `agent_id`
/// column is only what the writer claimed.
const PROVENANCE: [&str; 3] = ["date", "author", "signed"];
const FULL: &str = "id|title|tier|namespace|priority|confidence|score|access_count|tags|source|created_at|updated_at|metadata";

type RowPredicate = fn(&Value) -> bool;

string_enum! {
    /// The output format: JSON, a TOON table with all columns, or a compact TOON table with the main columns.
    Format { Json, Toon, ToonCompact }
}

impl Format {
    pub fn schema() -> Value {
        serde_json::json!(<Self as utoipa::PartialSchema>::schema())
    }

    /// Renders a response as TOON, or returns `None` if it should be sent as JSON.
    pub fn render(self, op: &Op, answer: &Value) -> Option<String> {
        let rows = answer[op.table?].as_array()?;
        let columns = match self {
            Self::Json => return None,
            Self::Toon => FULL,
            Self::ToonCompact => COMPACT,
        };
        // Search results are meant to be read, so they include the content. Lists are for navigation, and
        // leave it out.
        let has_content = op.is(RECALL) || op.is(SEARCH);
        let extra = [op.is(RECALL).then_some("relevance"), has_content.then_some("content")];
        let columns = Vec::from_iter(columns.split('|').chain(PROVENANCE).chain(extra.into_iter().flatten()));
        let mut summary: Vec<String> = SUMMARY
            .iter()
            .filter_map(|key| Some(format!("{key}:{}", to_cell_text(answer.get(key)?))))
            .collect();

        for (mark, applies) in ROW_FLAGS {
            let marked = rows.iter().filter(|row| applies(row)).map(|row| to_cell_text(&row["id"]));
            summary.extend(marked.reduce(|ids, id| format!("{ids},{id}")).map(|ids| format!("{mark}:{ids}")));
        }

        let mut text = format!("{}\n{}", summary.join("|"), table("memories", &columns, rows));
        if let Some(standards) = answer["standards"].as_array() {
            text += &table("standards", &["namespace", "standard_id", "title", "content"], standards);
        }
        Some(text)
    }
}

pub fn table(name: &str, columns: &[&str], rows: &[Value]) -> String {
    let line =
        |row| columns.iter().map(|column| escape(&cell(row, column))).collect::<Vec<_>>().join("|") + "\n";
    format!("{name}[{}]:\n{}", columns.join("|"), rows.iter().map(line).collect::<String>())
}

fn cell(row: &Value, column: &str) -> String {
    match column {
        "agent_id" => to_cell_text(&row["metadata"]["agent_id"]),
        "content" => to_cell_text(row.get("passage").unwrap_or(&row["content"])),
        "relevance" if row["weak"] == true => format!("{} weak", row["relevance"]),
        "date" => to_cell_text(&row["created_at"]).chars().take("2026-01-31".len()).collect(),
        "author" => to_cell_text(row.get("signed_by").unwrap_or(&row["owner"])),
        "signed" => (if row["signed_by"].is_string() { "yes" } else { "no" }).to_owned(),
        _ => to_cell_text(&row[column]),
    }
}

fn to_cell_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Object(members) if members.is_empty() => String::new(),
        Value::Bool(yes) => u8::from(*yes).to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(to_cell_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn escape(cell: &str) -> String {
    cell.replace('\\', "\\\\")
        .replace('|', "\\|")
        .replace(':', "\\:")
        .replace('\n', "\\n")
        .replace('\r', "\\r")
}
