//! Carries a change of a source's readers, or its erasure, to all that was made from it, in the same commit.
//!
//! Local writes and peers' records both come here, since a site may hold derived memories that the site
//! which changed the source has never heard of.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, PIECE_SOURCE_KEY, Relation, SYSTEM, SourceChange, State};
use ai_memory_store::acl::Roster;
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::Meter;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{Commit, Entry, RecordKind};
use ai_memory_store::tables::way::Heading;
use ai_memory_store::tables::{links, memories, revisions};

/// In the journal and in revisions.
pub const FOLLOW: &str = "follow_source";

/// The ids at the far end of a memory's lineage links, each with whether the link is a transcript's.
/// `Heading::In` leads to what was made from it. A link that has ended still says where a text came from.
async fn kin(conn: &mut Conn, id: &str, heading: Heading) -> Result<Vec<(String, bool)>> {
    let (lineage, pieces) = match heading {
        Heading::In => (" AND target_id = ?", " AND source_id = ?"),
        Heading::Out => (" AND source_id = ?", " AND target_id = ?"),
    };
    let query = Sql::new(links::SELECT).push(lineage).bind(id).push(" AND relation");
    let query = query.within(Relation::LINEAGE.map(|relation| relation.to_string())).push(" UNION ALL ");
    let query = query.push(links::SELECT).push(pieces).bind(id).push(" AND relation = 'decomposes_into'");
    let far_end = |link: links::Link| {
        (
            if link.source_id == id { link.target_id } else { link.source_id },
            link.relation == Relation::DecomposesInto,
        )
    };
    Ok(conn.map(query, links::decode).await?.into_iter().map(far_end).collect())
}

/// Anyone may link a transcript to any memory, so only a piece's own word makes that its source.
fn is_drawn_from(piece: &Memory, transcript: &str) -> bool {
    piece.fields().metadata_text(PIECE_SOURCE_KEY) == Some(transcript)
}

/// What a memory was made from, whoever may see it.
pub async fn sources_of(conn: &mut Conn, derived: &Memory) -> Result<Vec<Memory>> {
    let ends = kin(conn, &derived.id, Heading::Out).await?.into_iter();
    let ids =
        ends.filter(|(id, is_a_transcript)| !is_a_transcript || is_drawn_from(derived, id)).map(|(id, _)| id);
    memories::load(conn, &Vec::from_iter(ids)).await
}

/// Each memory that must change, as it is and with its next state. `staged` has what the commit has made
/// of a memory and not yet written, with `None` for one that it erases.
pub async fn consequences(
    conn: &mut Conn,
    mut changes: Vec<(String, SourceChange)>,
    staged: impl Fn(&str) -> Option<Option<Memory>>,
) -> Result<Vec<(Memory, State)>> {
    let (mut found, mut roster) = (BTreeMap::<String, (Memory, State)>::new(), None);
    // A state only ever loses readers here, so a cycle of links comes to rest.
    while let Some((source, change)) = changes.pop() {
        let ends = kin(conn, &source, Heading::In).await?;
        if ends.is_empty() {
            continue;
        }
        let roster = match &mut roster {
            Some(roster) => roster,
            None => roster.insert(Roster::load(conn).await?),
        };
        for stored in memories::load(conn, &Vec::from_iter(ends.iter().map(|(id, _)| id.clone()))).await? {
            let Some(head) = staged(&stored.id).unwrap_or(Some(stored)) else { continue };
            if !ends.contains(&(head.id.clone(), false)) && !is_drawn_from(&head, &source) {
                continue;
            }
            let mut before = head.clone();
            found.get(&head.id).inspect(|(_, state)| before.state.clone_from(state));
            let mut after = before.clone();
            let withdrawal = change.apply(&mut after.state, roster);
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

/// Writes consequences outside the write path of memories, as the site's own revisions.
pub fn stage(commit: &mut Commit, consequences: Vec<(Memory, State)>) -> Result<()> {
    let mut meter = Meter::default();
    for (head, mut state) in consequences {
        let bytes = state.fields.weight()?;
        meter.add(&state.owner, &state.fields.namespace, Tally { bytes, ..Tally::default() });
        (state.stored_bytes, state.fields.version) = (state.stored_bytes + bytes, state.fields.version + 1);
        let revision = head.next_revision(state, FOLLOW, (commit.site().to_owned(), commit.stamp()));
        let sealed = revision.seal(&head.id)?;
        commit.stage(revisions::TABLE.insert(vec![revisions::encode(&sealed, &revision)]));
        commit.record(
            Entry::new(SYSTEM, RecordKind::Memory, FOLLOW, vec![head.id.clone()]).with_digest(&sealed.id),
        );
        let next = Memory {
            revision: sealed.id,
            updated_at: revision.date(),
            state: revision.state,
            merged: Vec::new(),
            ..head
        };
        commit.stage(memories::TABLE.upsert(vec![memories::encode(&next)?]));
    }
    meter.stage(commit);
    Ok(())
}
