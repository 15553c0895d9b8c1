//! Validates a peer's revisions against the local histories, and writes them.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Revision, Time, has_signature_for, rules};
use ai_memory_store::args;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn};
use ai_memory_store::tables::{self, revisions};

use super::Key;
use super::apply::{Batch, Update};
use super::kinds::{REPLICATE, REVISION};
use super::record::{number_in, text_in};
use super::validation::{IncomingRecord, RecordError};

/// Returns the keys of a revision's parents. Any other kind of record has none.
pub(super) fn parents_of(incoming: &IncomingRecord) -> impl Iterator<Item = Key> {
    let parents = text_in(&incoming.row, "parents").split_whitespace();
    parents.map(|parent| REVISION.key([incoming.key.subject(), parent]))
}

pub(super) async fn check(
    conn: &mut Conn,
    incoming: &IncomingRecord,
    batch: &Batch<'_>,
) -> Result<(), RecordError> {
    let memory_id = &incoming.key.parts[0];
    for parent in parents_of(incoming) {
        let parent =
            batch.local.get(&parent).ok_or_else(|| RecordError::waiting_for(REVISION.key([memory_id])))?;
        let is_later = number_in(&incoming.row, "stamp") > number_in(&parent.row, "stamp");
        rules::require(is_later, "stamp", "must be later than its parents'")?;
    }
    if let Some((_, revision)) = &incoming.text {
        let is_backed = is_signer_backed(conn, memory_id, revision, batch).await?;
        rules::require(is_backed, "signed_by", "no signature in the memory's history bears it out")?;
    }
    Ok(())
}

/// Whether a signature in the memory's history supports the revision's `signed_by`. The claim is accepted if
/// some text in the history is gone, since the signature may have gone with it. Readers are then shown no
/// signer.
async fn is_signer_backed(
    conn: &mut Conn,
    memory_id: &String,
    revision: &Revision,
    batch: &Batch<'_>,
) -> Result<bool> {
    let unwritten = || {
        let incoming_records = batch.updates.iter().rev().map(|update| update.incoming);
        incoming_records.take_while(|incoming| incoming.key.subject() == memory_id)
    };
    let texts = || unwritten().filter_map(|incoming| Some(&incoming.text.as_ref()?.1));
    let state = &revision.state;
    // Every accepted revision has passed this check, so a revision with the same signer and content as one of
    // them passes too.
    let claims_the_same = |other: &Revision| {
        other.state.signed_by == state.signed_by && other.state.fields.content == state.fields.content
    };
    if has_signature_for(state, [revision].into_iter())
        || texts().any(claims_the_same)
        || unwritten().any(|it| it.text.is_none())
    {
        return Ok(true);
    }
    let parents: Vec<_> = revision.parents.iter().map(|parent| (memory_id, parent)).collect();
    if revisions::load_decoded(conn, &parents).await?.iter().any(|parent| claims_the_same(&parent.revision)) {
        return Ok(true);
    }
    let outlines = revisions::load_nodes(conn, std::slice::from_ref(memory_id)).await?;
    Ok(outlines.values().flatten().any(|outline| !outline.has_text)
        || has_signature_for(state, revisions::load_history(conn, memory_id).await?.iter()))
}

pub(super) fn write(txn: &mut WriteTxn, actor: &str, updates: &[Update]) {
    let mut rows = Vec::new();
    let mut blanking = Vec::new();
    for Update { incoming, before, row } in updates {
        let [memory_id, id, parents, born_in] =
            ["memory_id", "id", "parents", "born_in"].map(|name| text_in(row, name));
        let entry = |action| Entry::new(actor, RecordKind::Memory, action, vec![memory_id.to_owned()]);
        let purged_at = number_in(row, "purged_at").map(Time::from_micros);
        let text = incoming.text.as_ref().map(|(sealed, _)| sealed).filter(|_| purged_at.is_none());
        let addition = match (before, text) {
            (None, Some(_)) => Some(entry(REPLICATE).with_digest(id)),
            (None, None) => Some(entry(tables::OUTLINE).with_digest(id)),
            (Some(_), Some(_)) => Some(entry(tables::REFILL).with_digest(id)),
            (Some(_), None) => None,
        };
        if let Some(addition) = addition {
            let (salt, body) = text.map(|sealed| (&sealed.salt[..], &sealed.body)).unzip();
            rows.push(args![memory_id, id, number_in(row, "stamp"), parents, born_in, salt, body]);
            txn.record(addition);
        }
        if let Some(purged_at) = purged_at {
            blanking.extend(revisions::erase_text(memory_id, born_in, &[id.to_owned()], purged_at));
            txn.record(Entry::new(actor, RecordKind::Revision, tables::BLANK, vec![id.to_owned()]));
            txn.record(entry(tables::PURGE));
        }
    }
    txn.stage(revisions::TABLE.upsert(rows));
    txn.stage(blanking);
}
