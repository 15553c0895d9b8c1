//! Replication of principals, keys and permissions. These records are accepted only from peers that are
//! trusted for identity.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, Permission, Role, Time, rules};
use ai_memory_store::acl::principals::{self, Principal, PrincipalAttributes};
use ai_memory_store::acl::projects::{self, Settings};
use ai_memory_store::acl::{api_keys, grants};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::lineage::{self, Lineage, Step};
use ai_memory_store::db::{Arg, Sql};
use ai_memory_store::journal::{AuditedTable, WriteTxn};
use ai_memory_store::tables::homes;
use ed25519_dalek::VerifyingKey;

use super::{Kind, PlacementRule, REPLICATE, WriteStrategy, merge_by_column, merge_by_rank};
use crate::replication::columns::Column::{Bytes, Count, Optional, Stamp, Text, Timestamp};
use crate::replication::columns::{self, Column, NAME, NAMESPACE, check_enum, check_json};
use crate::replication::record::{number_in, text_in};

pub(super) const AGENT_ID: Column = Text(rules::identity);

pub(super) const fn identity_kind(
    name: &'static str,
    audited_table: &'static AuditedTable,
    columns: &'static [Column],
    merge: fn(&Object, &Object) -> Result<Object>,
) -> Kind {
    let table = &audited_table.table;
    let write = WriteStrategy::Audited(audited_table, |_| REPLICATE);
    Kind { name, table, columns, placement_rule: PlacementRule::Identity, merge, validator: None, write }
}

pub static PRINCIPAL: Kind = Kind {
    validator: Some(|_, row| Box::pin(async { principal_in(row).map(drop) })),
    ..identity_kind(
        "principal",
        &principals::AUDITED,
        &[
            AGENT_ID,
            NAME,
            Text(check_json::<Vec<String>>),
            Stamp,
            Stamp,
            Optional(&Text(check_json::<PrincipalAttributes>)),
            Optional(&Text(check_json::<BTreeMap<String, Time>>)),
        ],
        |own, other| row_of(&principal_in(own)?.merge(&principal_in(other)?)?),
    )
};

fn principal_in(row: &Object) -> Result<Principal> {
    let or_empty = |column| Some(text_in(row, column)).filter(|text| !text.is_empty()).unwrap_or("{}");
    let time = |column| Time::from_micros(number_in(row, column).unwrap_or_default());
    let principal = Principal {
        id: text_in(row, "id").to_owned(),
        agent_type: text_in(row, "agent_type").to_owned(),
        capabilities: serde_json::from_str(text_in(row, "capabilities"))?,
        registered_at: time("registered_at"),
        stamp: time("stamp"),
        standing: serde_json::from_str(or_empty("standing"))?,
        changed_at: serde_json::from_str(or_empty("changed_at"))?,
    };
    // Reject a row that does not round-trip, since a merge would silently drop the fields that this build
    // does not know.
    rules::require(row_of(&principal)? == *row, "standing", "says more than this site knows; upgrade it")?;
    let is_in_order = principal.changed_at.values().all(|changed_at| *changed_at <= principal.stamp);
    rules::require(is_in_order, "changed_at", "must not be later than `stamp`")?;
    Ok(principal)
}

fn row_of(principal: &Principal) -> Result<Object> {
    Ok(PRINCIPAL.row_from(principal.encode()?.iter().map(Arg::to_json)))
}

/// A principal's signing key. A merge keeps the earliest revocation, so a revocation cannot be undone.
pub static SIGNING_KEY: Kind = Kind {
    validator: Some(|_, row| {
        Box::pin(async {
            let is_its_id = keys::key_id(&public_key_in(row)?) == text_in(row, "key_id");
            rules::require(is_its_id, "key_id", "is not the id of this public key")
        })
    }),
    ..identity_kind(
        "signing_key",
        &keys::AUDITED,
        &[AGENT_ID, NAME, Bytes(32), Stamp, Optional(&Timestamp)],
        |own, other| merge_by_column(own, other, &["bound_at", "revoked_at"], &[]),
    )
};

fn public_key_in(row: &Object) -> Result<VerifyingKey> {
    keys::from_field("public_key", text_in(row, "public_key"))
}

/// A record's home site. The higher epoch wins, and within an epoch the earlier claim wins.
pub static HOME: Kind = identity_kind("home", &homes::AUDITED, &[NAME, NAME, Count, Stamp], |own, other| {
    merge_by_rank(own, other, |row| (number_in(row, "epoch"), Reverse(number_in(row, "stamp"))))
});

/// One record in a principal's chain of keys. If two sites extend the chain concurrently, the earlier record
/// wins, as the earlier claim to a home site does.
pub static LINEAGE: Kind = Kind {
    validator: Some(|commit, row| Box::pin(validate_lineage_record(commit, row))),
    ..identity_kind(
        "lineage",
        &lineage::AUDITED,
        &[AGENT_ID, Count, Text(check_enum::<Step>), Bytes(32), Bytes(64), Stamp],
        |own, other| {
            if own["stamp"] == other["stamp"] {
                merge_by_column(own, other, &[], &[])
            } else {
                merge_by_rank(own, other, |row| Reverse(number_in(row, "stamp")))
            }
        },
    )
};

/// Checks that a lineage record continues its chain. If it replaces a different local record, the records
/// after that one are removed.
async fn validate_lineage_record(txn: &mut WriteTxn, row: &Object) -> Result<()> {
    let principal = text_in(row, "principal");
    let position = number_in(row, "position").unwrap_or_default();
    let records = lineage::records(txn.conn(), principal).await?;
    let earlier = usize::try_from(position - 1).ok().and_then(|length| records.split_at_checked(length));
    let (earlier, replaced) =
        earlier.ok_or_else(|| Error::invalid("position", "the records before it have not arrived"))?;
    let signature = hex::FromHex::from_hex(text_in(row, "signature")).map_err(Error::internal)?;
    let record = lineage::Record {
        step: text_in(row, "step").parse().map_err(Error::internal)?,
        key: public_key_in(row)?,
        signature: ed25519_dalek::Signature::from_bytes(&signature),
        stamp: Time::default(),
    };
    Lineage::from_records(txn.tenant(), principal, earlier)?.add(&record)?;
    if replaced.first().is_some_and(|own| (own.step, own.key) != (record.step, record.key)) {
        // Anyone can sign a first record with their own key, so it may replace another only if that key is
        // bound to the principal.
        let bound =
            Sql::new("SELECT 1 FROM signing_keys WHERE tenant_id = @tenant AND principal = ? AND key_id = ?");
        let is_theirs = position > 1
            || txn.conn().optional(bound.bind(principal).bind(keys::key_id(&record.key))).await?.is_some();
        rules::require(
            is_theirs,
            "public_key",
            "is not this principal's, so its lineage can never be replaced",
        )?;
        lineage::truncate(txn, principal, position + 1..=records.len() as i64);
    }
    Ok(())
}

pub static PROJECT: Kind = identity_kind(
    "project",
    &projects::AUDITED,
    &[NAMESPACE, Optional(&Text(check_json::<Settings>)), Stamp],
    |own, other| merge_by_rank(own, other, |row| number_in(row, "stamp")),
);

/// The merge rank of a grant or membership. A revocation wins over every permission that was granted without
/// knowledge of it, regardless of the clocks.
fn permission_rank(row: &Object, is_revoked: bool) -> (Option<i64>, Option<i64>) {
    (number_in(row, if is_revoked { "stamp" } else { "known_revocation" }), number_in(row, "stamp"))
}

pub static MEMBER: Kind = identity_kind(
    "member",
    &projects::MEMBERS,
    &[AGENT_ID, NAMESPACE, Stamp, Optional(&Stamp), Optional(&Stamp)],
    |own, other| merge_by_rank(own, other, |row| permission_rank(row, !row["removed_at"].is_null())),
);

pub static GRANT: Kind = identity_kind(
    "grant",
    &grants::AUDITED,
    &[AGENT_ID, NAMESPACE, Optional(&Text(check_enum::<Permission>)), Stamp, Optional(&Stamp)],
    |own, other| merge_by_rank(own, other, |row| permission_rank(row, row["permission"].is_null())),
);

/// An issued API key. A merge keeps the earliest expiry and revocation, so it can only shorten the key's
/// life.
pub static API_KEY: Kind = Kind {
    validator: Some(|commit, row| Box::pin(require_unused_id(commit, row))),
    ..identity_kind(
        "api_key",
        &api_keys::AUDITED,
        &[
            Text(|field, id| rules::require(api_keys::is_id(id), field, "is no key's id")),
            AGENT_ID,
            Text(check_enum::<Role>),
            Optional(&Text(columns::check_name)),
            Bytes(32),
            Stamp,
            Optional(&Timestamp),
            Optional(&Timestamp),
        ],
        |own, other| merge_by_column(own, other, &["expires_at", "revoked_at"], &[]),
    )
};

async fn require_unused_id(txn: &mut WriteTxn, row: &Object) -> Result<()> {
    let query =
        Sql::new("SELECT 1 FROM api_keys WHERE tenant_id <> @tenant AND id = ?").bind(text_in(row, "id"));
    rules::require(txn.conn().optional(query).await?.is_none(), "id", "is taken")
}
