//! Recomputes rows of the `memories` table from the revisions, usage and tombstones that peers have sent.

use std::collections::{HashMap, HashSet};

use ai_memory_core::config::Storage;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, RevisionNode, SYSTEM, SourceChange, Time};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::QuotaMeter;
use ai_memory_store::db::{IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn};
use ai_memory_store::tables::{self, departures, histories, memories, revisions, vectors};

use super::derived;

/// Recomputes the rows of the memories with these ids. Returns the ids for which this site lacks revision
/// texts that it may now need.
pub(super) async fn refresh(txn: &mut WriteTxn, storage: &Storage, ids: &[String]) -> Result<Vec<String>> {
    let mut incomplete = Vec::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let conn = txn.conn();
        let cached =
            memories::load_skipping_corrupt(conn, memories::select().push(" AND id").in_list(ids)).await?.1;
        let mut cached: HashMap<_, _> =
            cached.into_iter().map(|memory| (memory.id.clone(), memory)).collect();
        let origins = revisions::origins(conn, ids).await?;
        let mut histories = revisions::load_nodes(conn, ids).await?;
        let is_deleted = |id: &String| origins.get(id).is_some_and(|origin| origin.is_deleted);
        histories.retain(|id, _| !is_deleted(id));
        let mut settled = histories::resolve(conn, &histories).await?;

        let mut meter = QuotaMeter::default();
        let now = Time::now();
        let mut rows = Vec::new();
        let mut reworded = Vec::new();
        let mut dropped = Vec::new();
        let mut sources = Vec::new();
        let mut staged = HashMap::new();
        for id in ids {
            let before = cached.remove(id);
            for before in before.iter() {
                meter.release(&before.state);
            }
            if histories.get(id).is_some_and(|history| lacks_text(history, before.is_none())) {
                incomplete.push(id.clone());
            }
            // Do not restore a memory that GC has dropped and would drop again.
            let after =
                settled.remove(id).filter(|memory| before.is_some() || is_retained(storage, memory, now));
            let change = before.as_ref().and_then(|before| match &after {
                Some(after) => SourceChange::between(before, after),
                None => SourceChange::for_archive_purge(before).filter(|_| is_deleted(id)),
            });
            sources.extend(change.map(|change| (id.clone(), change)));
            match &after {
                Some(memory) => {
                    let state = &memory.state;
                    let bytes = memory.state.stored_bytes;
                    meter.add(
                        &state.owner,
                        &state.fields.namespace,
                        UsageCounts { bytes, ..UsageCounts::default() },
                    );
                    reworded.extend(
                        before.is_some_and(|it| !it.fields().has_same_text(&state.fields)).then_some(id),
                    );
                    rows.push(memories::encode(memory)?);
                }
                None if is_deleted(id) => {}
                None => dropped.push(id.clone()),
            }
            staged.insert(id.as_str(), after);
        }
        let deleted: Vec<String> = ids.iter().filter(|id| is_deleted(id)).cloned().collect();
        let consequences =
            derived::propagate_changes(txn.conn(), sources, |id| staged.get(id).cloned()).await?;
        txn.stage(memories::TABLE.upsert(rows));
        txn.stage((!reworded.is_empty()).then(|| Sql::new(vectors::DELETE).in_list(reworded)));
        txn.stage(deleted.chunks(IDS_PER_QUERY).flat_map(tables::erase));
        // The tombstones may be those of an erased user, whose id must not stay behind.
        txn.stage(deleted.chunks(IDS_PER_QUERY).map(departures::forget_those_of_users));
        if !dropped.is_empty() {
            txn.stage(tables::drop_expired(&dropped));
            txn.record(Entry::new(SYSTEM, RecordKind::Memory, tables::DROP_EXPIRED, dropped));
        }
        meter.stage(txn);
        derived::stage(txn, consequences)?;
        txn.write_staged().await?;
    }
    Ok(incomplete)
}

/// Whether a history lacks a text that is worth requesting. For a memory that is still stored here only the
/// leaves count, since an older missing text was most likely purged.
fn lacks_text(history: &[RevisionNode], was_dropped: bool) -> bool {
    let replaced: HashSet<&String> = history.iter().flat_map(|outline| &outline.parents).collect();
    history.iter().any(|outline| !outline.has_text && (was_dropped || !replaced.contains(&outline.id)))
}

fn is_retained(storage: &Storage, memory: &Memory, now: Time) -> bool {
    memory.archival(now).filter(|_| memory.rivals.is_none()).is_none_or(|archival| {
        (storage.archives() || memory.state.archived.is_some())
            && storage.archive_days().is_none_or(|days| archival.at > now.minus_days(days))
    })
}
