//! Checks memories: each revision against its id and the journal, and each row against its revision.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{self, Outline, TenantId};
use ai_memory_store::auth::signing::envelope;
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::db::{Arg, Conn, Row, Sql};
use ai_memory_store::journal::{Chained, RecordKind};
use ai_memory_store::tables::{self, memories, revisions};
use serde_json::Value;

use super::Findings;

/// What the journal says of one memory. It is small, because there is one for every memory.
#[derive(Default)]
struct Expected {
    position: i64,
    /// The exclusive or of its revisions' ids, which any missing or added one changes.
    history: [u8; 32],
    is_gone: bool,
    /// Whether texts may be missing that no purge erased: GC dropped them, here or at a peer.
    has_gaps: bool,
}

fn id_bytes(id: &str) -> [u8; 32] {
    hex::FromHex::from_hex(id).unwrap_or_default()
}

fn with_revision(history: [u8; 32], id: &str) -> [u8; 32] {
    let id = id_bytes(id);
    std::array::from_fn(|index| history[index] ^ id[index])
}

#[derive(Default)]
pub struct MemoryCheck {
    memories: HashMap<Box<str>, Expected>,
    /// The revisions whose text a purge has erased.
    blanked: HashSet<String>,
}

impl MemoryCheck {
    pub fn add(&mut self, entry: &Chained) {
        if entry.kind == <&str>::from(RecordKind::Revision) {
            self.blanked.extend(entry.subjects.split(' ').map(Into::into));
        }
        if entry.kind != <&str>::from(RecordKind::Memory) {
            return;
        }
        for id in entry.subjects.split(' ') {
            let expected = self.memories.entry(id.into()).or_default();
            expected.position = entry.position;
            match entry.action.as_str() {
                tables::DELETE | tables::DROP_EXPIRED => (expected.is_gone, expected.has_gaps) = (true, true),
                tables::OUTLINE => expected.has_gaps = true,
                // A peer can bring back what has expired.
                _ if !entry.digest.is_empty() => expected.is_gone = false,
                _ => {}
            }
            if !entry.digest.is_empty() && entry.action != tables::REFILL {
                expected.history = with_revision(expected.history, &entry.digest);
            }
        }
    }

    pub fn is_gone(&self, id: &str) -> bool {
        self.memories.get(id).is_some_and(|expected| expected.is_gone)
    }

    /// Says how many memories there are.
    pub async fn check(
        mut self,
        conn: &mut Conn,
        tenant: TenantId,
        findings: &mut Findings,
    ) -> Result<usize> {
        let (agent_keys, mut scan, mut count) = (keys::all(conn).await?, memories::TABLE.scan(), 0);
        while let Some(rows) = scan.next_rows(conn).await? {
            count += rows.len();
            let ids: Vec<String> = rows.iter().map(|row| row.get("id")).collect::<Result<_>>()?;
            let mut histories: HashMap<String, Vec<Row>> = HashMap::new();
            for row in conn.all(revisions::TABLE.select().push(" AND memory_id").within(&ids)).await? {
                histories.entry(row.get("memory_id")?).or_default().push(row);
            }
            for (id, row) in ids.iter().zip(&rows) {
                match self.memories.remove(id.as_str()) {
                    Some(expected) if !expected.is_gone => {
                        let history = histories.remove(id).unwrap_or_default();
                        if let Some(detail) =
                            expected.fault(row, &history, &self.blanked, tenant, &agent_keys)?
                        {
                            findings.in_row(id, Some(expected.position), "memory_altered", detail);
                        }
                    }
                    gone => {
                        let position = gone.map(|expected| expected.position);
                        findings.in_row(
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
        for (id, expected) in self.memories.iter().filter(|(_, expected)| !expected.is_gone) {
            findings.in_row(id, Some(expected.position), "memory_missing", "no entry deleted it");
        }
        let strays = Sql::new(
            "SELECT DISTINCT memory_id FROM revisions WHERE tenant_id = @tenant AND body IS NOT NULL \
             AND NOT EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = revisions.memory_id)",
        );
        for id in conn.map(strays, |row| row.get::<String>("memory_id")).await? {
            if self.memories.get(id.as_str()).is_none_or(|expected| expected.is_gone) {
                findings.in_row(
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

impl Expected {
    fn fault(
        &self,
        row: &Row,
        history: &[Row],
        blanked: &HashSet<String>,
        tenant: TenantId,
        keys: &AgentKeys,
    ) -> Result<Option<String>> {
        let (mut found, mut outlines, mut texts) = ([0; 32], Vec::new(), HashMap::new());
        for stored in history {
            let (id, parents): (String, _) =
                (stored.get("id")?, revisions::parents_in(stored.get("parents")?));
            let has_text = stored.get::<Option<&str>>("body")?.is_some();
            found = with_revision(found, &id);
            if has_text {
                match envelope::open(&revisions::decode(stored)?, tenant, keys) {
                    Ok(revision)
                        if revision.parents != parents
                            || revision.state.born_in != stored.get::<&str>("born_in")? =>
                    {
                        return Ok(Some(format!("the columns of revision {id} differ from its text")));
                    }
                    Ok(revision) => drop(texts.insert(id.clone(), revision)),
                    Err(detail) => return Ok(Some(detail)),
                }
            } else if !self.has_gaps && !blanked.contains(&id) {
                return Ok(Some(format!("the text of revision {id} is gone, and no purge erased it")));
            }
            outlines.push(Outline { id, parents, has_text });
        }
        let Ok(cached) = memories::decode(row) else { return Ok(Some("its row cannot be read".to_owned())) };

        let Some(mut due) =
            model::settle(&cached.id, &outlines, &texts, cached.usage).filter(|_| found == self.history)
        else {
            return Ok(Some("its revisions are not those in the journal".to_owned()));
        };
        // A signature that was erased vouches for nothing.
        if cached.state.signed_by.is_none() && outlines.iter().any(|outline| !outline.has_text) {
            due.state.signed_by = None;
        }

        let due_values: Vec<Value> = memories::encode(&due)?.iter().map(Arg::to_json).collect();
        let differs = |(column, (due_value, value)): &(&str, (Value, Value))| match *column {
            "state" => due.state != cached.state,

            // GC marks an expired row without a revision.
            "archived_at" if due_value.is_null() && !value.is_null() => {
                value.as_i64() != due.fields().expires_at.map(|expiry| expiry.micros())
            }
            _ => due_value != value,
        };
        let columns = memories::TABLE.names().zip(due_values.into_iter().zip(row.values()?));
        let wrong: Vec<&str> = columns.filter(differs).map(|(column, _)| column).collect();
        Ok((!wrong.is_empty())
            .then(|| format!("its row differs from its last revision in: {}", wrong.join(", "))))
    }
}
