//! Sends rows to `import_keyed` so that one invalid row does not fail the others.

use ai_memory_agents::notes::keyed::{IMPORT_KEYED, ImportKeyedRequest, KeyedOutcome, KeyedRow};
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_core::error::Result;
use ai_memory_engine::app::With;

use crate::Client;

impl Client {
    /// Imports the rows, and returns an outcome for each. `input` is the request without its rows.
    pub async fn import_keyed(
        &self,
        project: &str,
        request: ImportKeyedRequest,
    ) -> Result<Vec<KeyedOutcome>> {
        let ImportKeyedRequest { rows, replace, private, dry_run } = request;
        let mut parts: Vec<&[KeyedRow]> = if rows.is_empty() { Vec::new() } else { vec![&rows] };
        let mut outcomes = Vec::new();
        while let Some(part) = parts.pop() {
            let request = ImportKeyedRequest { rows: part.to_vec(), replace, private, dry_run };
            match self.call(IMPORT_KEYED, With(ProjectRef::named(project), request)).await {
                Ok(response) => outcomes.extend(response.outcomes),
                Err(refusal) if refusal.code.http_status() != 400 => return Err(refusal),
                Err(refusal) if part.len() == 1 => outcomes.push(KeyedOutcome::refused(&refusal)),
                Err(_) => {
                    // The second half goes on the stack first, so that the outcomes keep the rows' order.
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
            }
        }
        Ok(outcomes)
    }
}
