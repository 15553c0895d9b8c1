//! Replication of the records that make up memories: revisions, tombstones, spent signatures, usage and
//! links.

use std::cmp::Reverse;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, Relation, rules};
use ai_memory_store::auth::signing::attestation::SPENT;
use ai_memory_store::db::{Arg, Table};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::{self, links, revisions, usage};

use super::{Kind, PlacementRule, REPLICATE, WriteStrategy, merge_by_column, merge_by_rank};
use crate::replication::columns::Column::{Bytes, Count, Optional, Stamp, Text, Timestamp};
use crate::replication::columns::{self, BIRTHPLACE, HASH, MEMORY_ID, NAME};
use crate::replication::record::{number_in, to_key_part};

/// The name of a computed column with the size of a row's text. It is read along with the row, but is not
/// part of the record.
pub const TEXT_BYTES: &str = "text_bytes";
const MAX_PARENTS: usize = 1024;

/// Returns the first column of each row, which is its subject in the journal.
fn subjects(rows: &[Vec<Arg>]) -> impl Iterator<Item = String> {
    rows.iter().map(|row| to_key_part(&row[0].to_json()))
}

fn merge_earliest(own: &Object, other: &Object) -> Result<Object> {
    merge_by_rank(own, other, |row| Reverse(number_in(row, "stamp")))
}

/// Marks a memory as deleted. It overrides every other record of that memory.
pub static TOMBSTONE: Kind = Kind {
    name: "tombstone",
    table: &Table {
        name: "(SELECT * FROM tombstones WHERE kind = 'memory') AS deleted",
        key: &["id"],
        columns: &["born_in", "stamp"],
    },
    columns: &[MEMORY_ID, BIRTHPLACE, Timestamp],
    placement_rule: PlacementRule::PartOfMemory,
    merge: merge_earliest,
    validator: None,
    write: WriteStrategy::Custom(|commit, actor, mut rows| {
        commit.record(Entry::new(actor, RecordKind::Memory, tables::DELETE, subjects(&rows).collect()));
        for row in rows.iter_mut() {
            row.insert(0, RecordKind::Memory.to_string().into());
        }
        commit.stage(revisions::TOMBSTONES.upsert(rows));
    }),
};

/// The erasure of an end user. Its text says whom it concerns.
pub static ERASURE: Kind = Kind {
    name: "erasure",
    table: &Table { name: "erasures", key: &["id"], columns: &["stamp"] },
    columns: &[MEMORY_ID, Stamp],
    placement_rule: PlacementRule::Users,
    merge: |own, other| merge_by_column(own, other, &[], &[]),
    validator: None,
    write: WriteStrategy::Erasures,
};

pub static SIGNATURE: Kind = Kind {
    name: "spent_signature",
    table: &SPENT,
    columns: &[HASH, Optional(&MEMORY_ID), Optional(&BIRTHPLACE), Timestamp],
    placement_rule: PlacementRule::Namespace,
    merge: merge_earliest,
    validator: None,
    write: WriteStrategy::Custom(|commit, actor, rows| {
        commit.record(Entry::new(actor, RecordKind::Signature, REPLICATE, subjects(&rows).collect()));
        commit.stage(SPENT.upsert(rows));
    }),
};

/// A revision of a memory. The row holds only the outline and not the text, so a site that has dropped an
/// expired text still has the record.
pub static REVISION: Kind = Kind {
    name: "revision",
    table: &Table {
        name: "(SELECT tenant_id, memory_id, id, stamp, parents, born_in, \
               CASE WHEN body IS NULL THEN (SELECT stamp FROM tombstones \
               WHERE tenant_id = revisions.tenant_id AND kind = 'revision' AND id = revisions.id) END AS purged_at, \
               CAST(octet_length(body) AS BIGINT) AS text_bytes FROM revisions) AS outlines",
        key: &["memory_id", "id"],
        columns: &["stamp", "parents", "born_in", "purged_at", TEXT_BYTES],
    },
    columns: &[MEMORY_ID, HASH, Stamp, Text(check_parents), BIRTHPLACE, Optional(&Timestamp)],
    placement_rule: PlacementRule::PartOfMemory,
    merge: |own, other| merge_by_column(own, other, &["purged_at"], &[]),
    validator: None,
    write: WriteStrategy::Revisions,
};

fn check_parents(field: &str, text: &str) -> Result<()> {
    let ids = revisions::parents_in(text);
    rules::require(
        ids.len() <= MAX_PARENTS && ids.join(" ") == text,
        field,
        "must be ids with a space between them",
    )?;
    ids.iter().try_for_each(|id| columns::check_hash(field, id))
}

pub static USAGE: Kind = Kind {
    name: "usage",
    table: &usage::TABLE,
    columns: &[MEMORY_ID, NAME, Count, Stamp, Optional(&Timestamp)],
    placement_rule: PlacementRule::ReferencedMemories(&["memory_id"]),
    merge: |own, other| merge_by_column(own, other, &[], usage::TABLE.columns),
    validator: None,
    write: WriteStrategy::Custom(|commit, actor, rows| {
        let mut ids: Vec<String> = subjects(&rows).collect();
        ids.dedup();
        commit.record(Entry::new(actor, RecordKind::Usage, REPLICATE, ids));
        commit.stage(usage::TABLE.upsert(rows));
    }),
};

pub static LINK: Kind = Kind {
    name: "link",
    table: &links::AUDITED.table,
    columns: &[
        MEMORY_ID,
        MEMORY_ID,
        Text(columns::check_enum::<Relation>),
        Stamp,
        NAME,
        Optional(&Stamp),
        Optional(&Timestamp),
        Optional(&Timestamp),
        Optional(&Stamp),
        Optional(&Bytes(32)),
        Optional(&Bytes(64)),
    ],
    placement_rule: PlacementRule::ReferencedMemories(&["source_id", "target_id"]),
    merge: |own, other| {
        merge_by_rank(own, other, |row| {
            let stamps = ["removed_at", "invalidated_at", "created_at"].map(|column| number_in(row, column));
            (stamps.into_iter().max(), stamps)
        })
    },
    validator: None,
    write: WriteStrategy::Audited(&links::AUDITED, |row| {
        match (row["removed_at"].is_null(), row["invalidated_at"].is_null()) {
            (false, _) => links::UNLINK,
            (_, false) => links::INVALIDATE,
            _ => links::LINK,
        }
    }),
};
