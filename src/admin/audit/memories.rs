//! Audits memories: checks each revision against its id and the journal, and each `memories` row against its
//! revisions.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{self, RevisionNode, TenantId};
use ai_memory_store::auth::signing::envelope;
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::db::{Arg, Conn, Row, Sql};
use ai_memory_store::journal::{RecordKind, StoredEntry};
use ai_memory_store::tables::{self, memories, revisions};
use serde_json::Value;

use super::Findings;

/// The state of one memory according to the journal. It is kept small, because the audit holds one for every
/// memory.
#[derive(Default)]
struct ExpectedMemory {
    position: i64,
    /// The XOR of the memory's revision ids, which changes if any revision is missing or added.
    revisions_xor: [u8; 32],
    is_deleted: bool,
    /// Whether revisions may lack their text without a purge, because garbage collection dropped it here or
    /// at a peer.
    has_gaps: bool,
}

fn id_bytes(id: &str) -> [u8; 32] {
    hex::FromHex::from_hex(id).unwrap_or_default()
}

fn xor_revision_id(history: [u8; 32], id: &str) -> [u8; 32] {
    let id = id_bytes(id);
    std::array::from_fn(|index| history[index] ^ id[index])
}

/// Builds the expected state of each memory from journal entries, and then compares the stored memories with
/// it.
#[derive(Default)]
pub struct MemoryCheck {
    memories: HashMap<Box<str>, ExpectedMemory>,
    /// The ids of the revisions whose text a purge has erased.
    purged_revisions: HashSet<String>,
}

impl MemoryCheck {
    pub fn add(&mut self, entry: &StoredEntry) {
        if entry.kind == <&str>::from(RecordKind::Revision) {
            self.purged_revisions.extend(entry.subjects.split(' ').map(Into::into));
        }
        if entry.kind != <&str>::from(RecordKind::Memory) {
            return;
        }
        for id in entry.subjects.split(' ') {
            let expected = self.memories.entry(id.into()).or_default();
            expected.position = entry.position;
            match entry.action.as_str() {
                tables::DELETE | tables::DROP_EXPIRED => {
                    (expected.is_deleted, expected.has_gaps) = (true, true)
                }
                tables::OUTLINE => expected.has_gaps = true,
                // A new revision revives the memory, because a peer can send back one that had expired here.
                _ if !entry.digest.is_empty() => expected.is_deleted = false,
                _ => {}
            }
            if !entry.digest.is_empty() && entry.action != tables::REFILL {
                expected.revisions_xor = xor_revision_id(expected.revisions_xor, &entry.digest);
            }
        }
    }

    pub fn is_deleted(&self, id: &str) -> bool {
        self.memories.get(id).is_some_and(|expected| expected.is_deleted)
    }

    /// Compares the stored memories with what the journal expects, and returns the number of memories.
    pub async fn check(
        mut self,
        conn: &mut Conn,
        tenant: TenantId,
        findings: &mut Findings,
    ) -> Result<usize> {
        let agent_keys = keys::all(conn).await?;
        let mut scan = memories::TABLE.scan();
        let mut count = 0;
        while let Some(rows) = scan.next_rows(conn).await? {
            count += rows.len();
            let ids: Vec<String> = rows.iter().map(|row| row.get("id")).collect::<Result<_>>()?;
            let mut histories: HashMap<String, Vec<Row>> = HashMap::new();
            for row in conn.all(revisions::TABLE.select().push(" AND memory_id").in_list(&ids)).await? {
                histories.entry(row.get("memory_id")?).or_default().push(row);
            }
            for (id, row) in ids.iter().zip(&rows) {
                match self.memories.remove(id.as_str()) {
                    Some(expected) if !expected.is_deleted => {
                        let history = histories.remove(id).unwrap_or_default();
                        if let Some(detail) = expected.find_mismatch(
                            row,
                            &history,
                            &self.purged_revisions,
                            tenant,
                            &agent_keys,
                        )? {
                            findings.add_row_problem(id, Some(expected.position), "memory_altered", detail);
                        }
                    }
                    gone => {
                        let position = gone.map(|expected| expected.position);
                        findings.add_row_problem(
                            id,
                            position,
                            "memory_added",
                            "the journal has no such memory, or deleted it",
                        );
                    }
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        for (id, expected) in self.memories.iter().filter(|(_, expected)| !expected.is_deleted) {
            findings.add_row_problem(id, Some(expected.position), "memory_missing", "no entry deleted it");
        }
        let orphans = Sql::new(
            "SELECT DISTINCT memory_id FROM revisions WHERE tenant_id = @tenant AND body IS NOT NULL \
             AND NOT EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = revisions.memory_id)",
        );
        for id in conn.map(orphans, |row| row.get::<String>("memory_id")).await? {
            if self.memories.get(id.as_str()).is_none_or(|expected| expected.is_deleted) {
                findings.add_row_problem(
                    &id,
                    None,
                    "memory_added",
                    "it has revisions, though it was deleted or never stored",
                );
            }
        }
        Ok(count)
    }
}

impl ExpectedMemory {
    /// Describes the first way in which a memory's row or revisions differ from the journal, if any.
    fn find_mismatch(
        &self,
        row: &Row,
        history: &[Row],
        purged_revisions: &HashSet<String>,
        tenant: TenantId,
        keys: &AgentKeys,
    ) -> Result<Option<String>> {
        let mut found = [0; 32];
        let mut outlines = Vec::new();
        let mut texts = HashMap::new();
        for stored in history {
            let id: String = stored.get("id")?;
            let parents = revisions::parents_in(stored.get("parents")?);
            let has_text = stored.get::<Option<&str>>("body")?.is_some();
            found = xor_revision_id(found, &id);
            if has_text {
                match envelope::verify_revision(&revisions::decode(stored)?, tenant, keys) {
                    Ok(revision)
                        if revision.parents != parents
                            || revision.state.born_in != stored.get::<&str>("born_in")? =>
                    {
                        return Ok(Some(format!("the columns of revision {id} differ from its text")));
                    }
                    Ok(revision) => drop(texts.insert(id.clone(), revision)),
                    Err(detail) => return Ok(Some(detail)),
                }
            } else if !self.has_gaps && !purged_revisions.contains(&id) {
                return Ok(Some(format!("the text of revision {id} is gone, and no purge erased it")));
            }
            outlines.push(RevisionNode { id, parents, has_text });
        }
        let Ok(cached) = memories::decode(row) else { return Ok(Some("its row cannot be read".to_owned())) };

        let Some(mut rebuilt) = model::resolve_memory(&cached.id, &outlines, &texts, cached.usage)
            .filter(|_| found == self.revisions_xor)
        else {
            return Ok(Some("its revisions are not those in the journal".to_owned()));
        };
        // The signature may have been erased with a revision's text, in which case the row rightly names no
        // signer.
        if cached.state.signed_by.is_none() && outlines.iter().any(|outline| !outline.has_text) {
            rebuilt.state.signed_by = None;
        }

        let rebuilt_values: Vec<Value> = memories::encode(&rebuilt)?.iter().map(Arg::to_json).collect();
        let differs = |(column, (rebuilt_value, value)): &(&str, (Value, Value))| match *column {
            "state" => rebuilt.state != cached.state,

            // Garbage collection sets `archived_at` on an expired row without writing a revision.
            "archived_at" if rebuilt_value.is_null() && !value.is_null() => {
                value.as_i64() != rebuilt.fields().expires_at.map(|expiry| expiry.micros())
            }
            _ => rebuilt_value != value,
        };
        let columns = memories::TABLE.column_names().zip(rebuilt_values.into_iter().zip(row.values()?));
        let wrong: Vec<&str> = columns.filter(differs).map(|(column, _)| column).collect();
        Ok((!wrong.is_empty())
            .then(|| format!("its row differs from its last revision in: {}", wrong.join(", "))))
    }
}
