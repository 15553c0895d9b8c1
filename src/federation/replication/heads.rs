//! Brings the `memories` table level with revisions, usage and tombstones that peers have sent.

use std::collections::{HashMap, HashSet};

use ai_memory_core::config::Storage;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Outline, SYSTEM, SourceChange, Time};
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::Meter;
use ai_memory_store::db::{IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{Commit, Entry, RecordKind};
use ai_memory_store::tables::{self, histories, memories, revisions, vectors};

use super::derived;

/// Returns those of which this site may now need texts that it lacks.
pub(super) async fn refresh(commit: &mut Commit, storage: &Storage, ids: &[String]) -> Result<Vec<String>> {
    let mut incomplete = Vec::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let conn = commit.conn();
        let cached = memories::readable(conn, memories::select().push(" AND id").within(ids)).await?.1;
        let mut cached: HashMap<_, _> =
            cached.into_iter().map(|memory| (memory.id.clone(), memory)).collect();
        let (origins, mut histories) =
            (revisions::origins(conn, ids).await?, revisions::outlines(conn, ids).await?);
        let is_deleted = |id: &String| origins.get(id).is_some_and(|origin| origin.is_deleted);
        histories.retain(|id, _| !is_deleted(id));
        let mut settled = histories::settle(conn, &histories).await?;

        let (mut meter, now) = (Meter::default(), Time::now());
        let (mut rows, mut reworded, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        let (mut sources, mut staged) = (Vec::new(), HashMap::new());
        for id in ids {
            let before = cached.remove(id);
            before.iter().for_each(|before| meter.release(&before.state));
            if histories.get(id).is_some_and(|history| lacks_text(history, before.is_none())) {
                incomplete.push(id.clone());
            }
            // Taking back what GC has dropped would only have it dropped again.
            let after = settled.remove(id).filter(|memory| before.is_some() || keeps(storage, memory, now));
            let change = before.as_ref().and_then(|before| match &after {
                Some(after) => SourceChange::between(before, after),
                None => SourceChange::of_clearing_away(before).filter(|_| is_deleted(id)),
            });
            sources.extend(change.map(|change| (id.clone(), change)));
            match &after {
                Some(memory) => {
                    let (state, bytes) = (&memory.state, memory.state.stored_bytes);
                    meter.add(&state.owner, &state.fields.namespace, Tally { bytes, ..Tally::default() });
                    reworded.extend(
                        before.is_some_and(|it| !it.fields().has_text_of(&state.fields)).then_some(id),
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
            derived::consequences(commit.conn(), sources, |id| staged.get(id).cloned()).await?;
        commit.stage(memories::TABLE.upsert(rows));
        commit.stage((!reworded.is_empty()).then(|| Sql::new(vectors::DELETE).within(reworded)));
        commit.stage(deleted.chunks(IDS_PER_QUERY).flat_map(tables::erase));
        if !dropped.is_empty() {
            commit.stage(tables::drop_expired(&dropped));
            commit.record(Entry::new(SYSTEM, RecordKind::Memory, tables::DROP_EXPIRED, dropped));
        }
        meter.stage(commit);
        derived::stage(commit, consequences)?;
        commit.write_staged().await?;
    }
    Ok(incomplete)
}

/// A gap further back in a memory that is here is most likely a purge's.
fn lacks_text(history: &[Outline], was_dropped: bool) -> bool {
    let replaced: HashSet<&String> = history.iter().flat_map(|outline| &outline.parents).collect();
    history.iter().any(|outline| !outline.has_text && (was_dropped || !replaced.contains(&outline.id)))
}

fn keeps(storage: &Storage, memory: &Memory, now: Time) -> bool {
    memory.archival(now).filter(|_| memory.rivals.is_none()).is_none_or(|archival| {
        (storage.archives() || memory.state.archived.is_some())
            && storage.archive_days().is_none_or(|days| archival.at > now.minus_days(days))
    })
}
