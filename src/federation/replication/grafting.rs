//! Adds a peer's revisions to the histories here.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Revision, Time, is_vouched_for, rules};
use ai_memory_store::args;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{Commit, Entry, RecordKind};
use ai_memory_store::tables::{self, revisions};

use super::Key;
use super::apply::{Batch, Update};
use super::kinds::{REPLICATE, REVISION};
use super::record::{number_in, text_in};
use super::vetting::{Arrival, Objection};

/// None, for any other kind of record.
pub(super) fn parents_of(arrival: &Arrival) -> impl Iterator<Item = Key> {
    let parents = text_in(&arrival.row, "parents").split_whitespace();
    parents.map(|parent| REVISION.key([arrival.key.subject(), parent]))
}

pub(super) async fn check(conn: &mut Conn, arrival: &Arrival, batch: &Batch<'_>) -> Result<(), Objection> {
    let memory_id = &arrival.key.parts[0];
    for parent in parents_of(arrival) {
        let parent =
            batch.held.get(&parent).ok_or_else(|| Objection::waiting_for(REVISION.key([memory_id])))?;
        let is_later = number_in(&arrival.row, "stamp") > number_in(&parent.row, "stamp");
        rules::require(is_later, "stamp", "must be later than its parents'")?;
    }
    if let Some((_, revision)) = &arrival.text {
        let is_borne_out = is_borne_out(conn, memory_id, revision, batch).await?;
        rules::require(is_borne_out, "signed_by", "no signature in the memory's history bears it out")?;
    }
    Ok(())
}

/// Where a text is gone, the signature may have gone with it. Readers are then shown no signer.
async fn is_borne_out(
    conn: &mut Conn,
    memory_id: &String,
    revision: &Revision,
    batch: &Batch<'_>,
) -> Result<bool> {
    let unwritten = || {
        let arrivals = batch.updates.iter().rev().map(|update| update.arrival);
        arrivals.take_while(|arrival| arrival.key.subject() == memory_id)
    };
    let texts = || unwritten().filter_map(|arrival| Some(&arrival.text.as_ref()?.1));
    let state = &revision.state;
    // Whatever is here has passed this check, so a claim that repeats one is as good.
    let claims_the_same = |other: &Revision| {
        other.state.signed_by == state.signed_by && other.state.fields.content == state.fields.content
    };
    if is_vouched_for(state, [revision].into_iter())
        || texts().any(claims_the_same)
        || unwritten().any(|it| it.text.is_none())
    {
        return Ok(true);
    }
    let parents: Vec<_> = revision.parents.iter().map(|parent| (memory_id, parent)).collect();
    if revisions::shown(conn, &parents).await?.iter().any(|parent| claims_the_same(&parent.revision)) {
        return Ok(true);
    }
    let outlines = revisions::outlines(conn, std::slice::from_ref(memory_id)).await?;
    Ok(outlines.values().flatten().any(|outline| !outline.has_text)
        || is_vouched_for(state, revisions::opened(conn, memory_id).await?.iter()))
}

pub(super) fn write(commit: &mut Commit, actor: &str, updates: &[Update]) {
    let (mut rows, mut blanking) = (Vec::new(), Vec::new());
    for Update { arrival, before, row } in updates {
        let [memory_id, id, parents, born_in] =
            ["memory_id", "id", "parents", "born_in"].map(|name| text_in(row, name));
        let entry = |action| Entry::new(actor, RecordKind::Memory, action, vec![memory_id.to_owned()]);
        let purged_at = number_in(row, "purged_at").map(Time::from_micros);
        let text = arrival.text.as_ref().map(|(sealed, _)| sealed).filter(|_| purged_at.is_none());
        let addition = match (before, text) {
            (None, Some(_)) => Some(entry(REPLICATE).with_digest(id)),
            (None, None) => Some(entry(tables::OUTLINE).with_digest(id)),
            (Some(_), Some(_)) => Some(entry(tables::REFILL).with_digest(id)),
            (Some(_), None) => None,
        };
        if let Some(addition) = addition {
            let (salt, body) = text.map(|sealed| (&sealed.salt[..], &sealed.body)).unzip();
            rows.push(args![memory_id, id, number_in(row, "stamp"), parents, born_in, salt, body]);
            commit.record(addition);
        }
        if let Some(purged_at) = purged_at {
            blanking.extend(revisions::blank((memory_id, born_in), &[id.to_owned()], purged_at));
            commit.record(Entry::new(actor, RecordKind::Revision, tables::BLANK, vec![id.to_owned()]));
            commit.record(entry(tables::PURGE));
        }
    }
    commit.stage(revisions::TABLE.upsert(rows));
    commit.stage(blanking);
}
