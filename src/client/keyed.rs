//! Sends rows to `import_keyed` so that one invalid row does not fail the others.

use ai_memory_core::error::Result;
use serde_json::{Value, json};

use crate::Client;

impl Client {
    /// Imports the rows, and returns an outcome for each. `input` is the request without its rows.
    pub async fn import_keyed(&self, mut input: Value, rows: &[Value]) -> Result<Vec<Value>> {
        let mut parts = Vec::from_iter((!rows.is_empty()).then_some(rows));
        let mut outcomes = Vec::new();
        while let Some(part) = parts.pop() {
            input["rows"] = part.into();
            match self.ask("import_keyed", input.clone()).await {
                Ok(mut answer) => {
                    outcomes.extend(serde_json::from_value::<Vec<Value>>(answer["outcomes"].take())?)
                }
                Err(refusal) if refusal.code.http_status() != 400 => return Err(refusal),
                // One invalid row can fail the whole request, so a rejected request is split in half until
                // that row is alone.
                Err(refusal) if part.len() == 1 => {
                    outcomes.push(json!({ "status": "refused", "error": refusal.to_string() }))
                }
                Err(_) => parts.extend([&part[part.len() / 2..], &part[..part.len() / 2]]),
            }
        }
        Ok(outcomes)
    }
}
