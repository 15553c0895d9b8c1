//! Imports another store's memories and links. They keep their ids, so repeating an import changes nothing.
//!
//! `rows` validates each exported row. The memories then take the same write path as any other change.

mod links;
pub mod rows;

use ai_memory_core::model::UserScope;
use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::OnConflict;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::RequestContext;
use crate::write;
use crate::write::change::{ChangeKind, ChangeOutcome, MemoryChange, StoreAction, existing_id};
use rows::{ExportedLink, ImportRow};

#[derive(Default, Serialize, serde::Deserialize, ToSchema)]
pub struct ImportReport {
    /// The number of memories added or updated.
    pub imported: usize,
    /// The number of links added or ended.
    pub links: usize,
    /// The number of deletes that this store did not already have. Only an import of records contains
    /// deletes.
    pub deleted: usize,
    /// The imported memories that were merged into one with the same title, as a map from old id to new id.
    pub merged_into: BTreeMap<String, String>,
    /// An error message for each memory, link or record that was refused.
    pub errors: Vec<String>,
}

impl ImportReport {
    /// Records a refused row in `errors` and returns `None` for it. A server error is not the row's fault, so
    /// it fails the whole import.
    pub fn record_refusal<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.is_server_error() => Err(error),
            outcome => Ok(outcome.inspect_err(|error| self.errors.push(format!("{what}: {error}"))).ok()),
        }
    }
}

/// Imports the memories in one commit and then the links in another, and adds the outcome to `report`.
pub async fn import(
    ctx: &RequestContext,
    rows: Vec<ImportRow>,
    mut links: Vec<ExportedLink>,
    on_conflict: OnConflict,
    report: &mut ImportReport,
) -> Result<()> {
    let ids: Vec<String> = rows.iter().map(|row| row.id.clone()).collect();
    let to_change = |row: ImportRow| MemoryChange {
        caller: ctx.caller.clone().with_users(UserScope::of(row.state.fields.user_id.as_deref())),
        kind: ChangeKind::Import { row: Box::new(row), on_conflict },
    };
    let outcomes = write::commit_all(ctx, rows.into_iter().map(to_change).collect()).await?;

    let mut changed = HashSet::new();
    for (id, outcome) in ids.iter().zip(outcomes) {
        let id_here = match outcome {
            Err(ref refusal) if let Some(existing) = existing_id(refusal) => existing.to_owned(),
            outcome => {
                let Some(ChangeOutcome { memory, action, .. }) = report.record_refusal(id, outcome)? else {
                    continue;
                };
                if action != StoreAction::Known {
                    changed.insert(id);
                }
                memory.id
            }
        };
        if id_here != *id {
            report.merged_into.insert(id.clone(), id_here);
        }
    }
    report.imported += changed.len();

    for end in links.iter_mut().flat_map(|link| [&mut link.source_id, &mut link.target_id]) {
        if let Some(id_here) = report.merged_into.get(end) {
            end.clone_from(id_here);
        }
    }
    links::import(&ctx.clone().with_all_users(), links, report).await
}
