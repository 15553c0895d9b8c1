//! Replication of actions, signals, checkpoints and routines. Only a record's home site changes it, so its
//! versions form a linear history.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use ai_memory_store::db::Table;
use ai_memory_store::tables::coordination::{
    AUDITED, CoordinationEvent, CoordinationKind, FINAL_STATES, MAX_BODY_BYTES,
};
use ai_memory_store::tables::signed_payload::{self, SignedPayload};
use serde_json::Value;

use super::identity::AGENT_ID;
use super::{Kind, PlacementRule, REPLICATE, WriteStrategy, merge_by_rank, with_text_bytes};
use crate::replication::columns::Column::{Bytes, Count, Integer, Optional, Stamp, Text, Timestamp};
use crate::replication::columns::{MEMORY_ID, NAME, NAMESPACE, check_enum};
use crate::replication::record::{number_in, text_in};

pub static RECORD: Kind = Kind {
    name: "coordination",
    table: &Table {
        name: "(SELECT *, CAST(octet_length(body) AS BIGINT) AS text_bytes FROM coordination) AS weighed",
        key: &["id"],
        columns: &with_text_bytes::<17>(AUDITED.table.columns),
    },
    columns: &[
        MEMORY_ID,
        Text(check_enum::<CoordinationKind>),
        NAMESPACE,
        MEMORY_ID,
        AGENT_ID,
        Stamp,
        Count,
        Stamp,
        Text(check_enum::<CoordinationEvent>),
        Optional(&NAME),
        Optional(&NAME),
        Integer,
        Optional(&NAME),
        Optional(&NAME),
        Optional(&Timestamp),
        Bytes(16),
        Text(|field, body| {
            rules::require(
                body.len() <= MAX_BODY_BYTES && !body.contains('\0'),
                field,
                "is too long, or holds a NUL",
            )
        }),
    ],
    placement_rule: PlacementRule::Namespace,
    merge,
    validator: None,
    write: WriteStrategy::Audited(&AUDITED, |row| {
        text_in(row, "last_change").parse::<CoordinationEvent>().map_or(REPLICATE, Into::into)
    }),
};

fn body_of(row: &Object) -> Value {
    serde_json::from_str(text_in(row, "body")).unwrap_or_default()
}

fn merge(own: &Object, other: &Object) -> Result<Object> {
    let [ours, theirs] = [own, other].map(|row| {
        // An edge's owner may differ between sites, since two principals can add the same edge.
        let owner = Some(text_in(row, "owner"))
            .filter(|_| text_in(row, "kind").parse() != Ok(CoordinationKind::Edge));
        (
            text_in(row, "kind"),
            text_in(row, "born_in"),
            owner,
            signed_payload::immutable_members(&body_of(row)),
        )
    });
    rules::require(ours == theirs, "row", "differs from this site's in what can never change")?;
    // The earliest final state wins. So a record that a lost site had finished keeps that outcome, even if
    // the site that took it over finished it differently.
    merge_by_rank(own, other, |row| {
        let is_final = FINAL_STATES.contains(&text_in(row, "state"));
        let version = number_in(row, "version");
        (is_final, version.map(|version| if is_final { -version } else { version }))
    })
}

/// Returns the signed payload of a signal, checkpoint or routine, or `None` for a record that agents cannot
/// sign.
pub fn signed_payload<'a>(kind: &str, row: &'a Object) -> Option<SignedPayload<'a>> {
    let sort = text_in(row, "kind").parse().ok().filter(|_| kind == RECORD.name)?;
    let [id, namespace, owner] = ["id", "born_in", "owner"].map(|column| text_in(row, column));
    matches!(sort, CoordinationKind::Signal | CoordinationKind::Checkpoint | CoordinationKind::Routine)
        .then(|| SignedPayload { kind: sort, id, namespace, owner, body: body_of(row) })
}
