//! When a source memory is erased or its readers change, propagates that to every memory derived from it, in
//! the same write transaction.
//!
//! Both local writes and peers' records use this module, since a site may hold derived memories that are
//! unknown to the site that changed the source.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, PIECE_SOURCE_KEY, Relation, SYSTEM, SourceChange, State};
use ai_memory_store::acl::TenantAcl;
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::QuotaMeter;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn};
use ai_memory_store::tables::traversal::LinkDirection;
use ai_memory_store::tables::{links, memories, revisions};

/// The action that the journal and revisions record for a propagated change.
pub const FOLLOW: &str = "follow_source";

/// Returns the ids at the other end of a memory's lineage links, each with whether the link joins a
/// transcript to a piece of it. `LinkDirection::In` gives the memories derived from this one. Links that have
/// ended are included, since they still say where a text came from.
async fn lineage_neighbours(
    conn: &mut Conn,
    id: &str,
    heading: LinkDirection,
) -> Result<Vec<(String, bool)>> {
    let (lineage, pieces) = match heading {
        LinkDirection::In => (" AND target_id = ?", " AND source_id = ?"),
        LinkDirection::Out => (" AND source_id = ?", " AND target_id = ?"),
    };
    let query = Sql::new(links::SELECT).push(lineage).bind(id).push(" AND relation");
    let query = query.in_list(Relation::LINEAGE.map(|relation| relation.to_string())).push(" UNION ALL ");
    let query = query.push(links::SELECT).push(pieces).bind(id).push(" AND relation = 'decomposes_into'");
    let far_end = |link: links::Link| {
        (
            if link.source_id == id { link.target_id } else { link.source_id },
            link.relation == Relation::DecomposesInto,
        )
    };
    Ok(conn.map(query, links::decode).await?.into_iter().map(far_end).collect())
}

/// Whether a piece's metadata names the transcript as its source. A link alone is not enough, since anyone
/// may link a transcript to any memory.
fn is_extracted_from(piece: &Memory, transcript: &str) -> bool {
    piece.fields().metadata_text(PIECE_SOURCE_KEY) == Some(transcript)
}

/// Returns the memories from which `derived` was made, without checking who may see them.
pub async fn sources_of(conn: &mut Conn, derived: &Memory) -> Result<Vec<Memory>> {
    let ends = lineage_neighbours(conn, &derived.id, LinkDirection::Out).await?.into_iter();
    let ids = ends
        .filter(|(id, is_a_transcript)| !is_a_transcript || is_extracted_from(derived, id))
        .map(|(id, _)| id);
    memories::load(conn, &Vec::from_iter(ids)).await
}

/// Returns each derived memory that must change because of `changes`, with its next state. `staged` looks up
/// a memory that the write transaction has changed but not yet written, and gives `Some(None)` for one that
/// it erases.
pub async fn propagate_changes(
    conn: &mut Conn,
    mut changes: Vec<(String, SourceChange)>,
    staged: impl Fn(&str) -> Option<Option<Memory>>,
) -> Result<Vec<(Memory, State)>> {
    let mut found = BTreeMap::<String, (Memory, State)>::new();
    let mut acl = None;
    // Each step can only remove readers from a memory, so the loop ends even if the links form a cycle.
    while let Some((source, change)) = changes.pop() {
        let ends = lineage_neighbours(conn, &source, LinkDirection::In).await?;
        if ends.is_empty() {
            continue;
        }
        let acl = match &mut acl {
            Some(acl) => acl,
            None => acl.insert(TenantAcl::load(conn).await?),
        };
        for stored in memories::load(conn, &Vec::from_iter(ends.iter().map(|(id, _)| id.clone()))).await? {
            let Some(head) = staged(&stored.id).unwrap_or(Some(stored)) else { continue };
            if !ends.contains(&(head.id.clone(), false)) && !is_extracted_from(&head, &source) {
                continue;
            }
            let mut before = head.clone();
            found.get(&head.id).inspect(|(_, state)| before.state.clone_from(state));
            let mut after = before.clone();
            let withdrawal = change.apply(&mut after.state, acl);
            if after.state != before.state {
                let onward = withdrawal
                    .map(SourceChange::Withdrawn)
                    .or_else(|| SourceChange::between(&before, &after));
                changes.extend(onward.map(|onward| (head.id.clone(), onward)));
                found.insert(head.id.clone(), (head, after.state));
            }
        }
    }
    Ok(found.into_values().collect())
}

/// Stages the results of [`propagate_changes`] as revisions authored by this site, bypassing the normal write
/// path for memories.
pub fn stage(txn: &mut WriteTxn, consequences: Vec<(Memory, State)>) -> Result<()> {
    let mut meter = QuotaMeter::default();
    for (head, mut state) in consequences {
        let bytes = state.fields.quota_bytes()?;
        meter.add(&state.owner, &state.fields.namespace, UsageCounts { bytes, ..UsageCounts::default() });
        state.stored_bytes += bytes;
        state.fields.version += 1;
        let revision = head.next_revision(state, FOLLOW, txn.site().to_owned(), txn.stamp());
        let sealed = revision.seal(&head.id)?;
        txn.stage(revisions::TABLE.insert(vec![revisions::encode(&sealed, &revision)]));
        txn.record(
            Entry::new(SYSTEM, RecordKind::Memory, FOLLOW, vec![head.id.clone()]).with_digest(&sealed.id),
        );
        let next = Memory {
            revision: sealed.id,
            updated_at: revision.date(),
            state: revision.state,
            merged: Vec::new(),
            ..head
        };
        txn.stage(memories::TABLE.upsert(vec![memories::encode(&next)?]));
    }
    meter.stage(txn);
    Ok(())
}
