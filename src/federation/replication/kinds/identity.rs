//! The records that say who may do what. They are taken only from peers that are trusted for identity.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, Permission, Role, Time, rules};
use ai_memory_store::acl::principals::{self, Principal, Standing};
use ai_memory_store::acl::projects::{self, Settings};
use ai_memory_store::acl::{api_keys, grants};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::lineage::{self, Lineage, Step};
use ai_memory_store::db::{Arg, Sql};
use ai_memory_store::journal::{Commit, Register};
use ai_memory_store::tables::homes;
use ed25519_dalek::VerifyingKey;

use super::{Belongs, Kind, REPLICATE, Write, by_column, by_rank};
use crate::replication::columns::Column::{Bytes, Count, Moment, Optional, Stamp, Text};
use crate::replication::columns::{self, Column, NAME, NAMESPACE, json, word};
use crate::replication::record::{number_in, text_in};

pub(super) const AGENT_ID: Column = Text(rules::identity);

pub(super) const fn of_register(
    name: &'static str,
    register: &'static Register,
    columns: &'static [Column],
    merge: fn(&Object, &Object) -> Result<Object>,
) -> Kind {
    let (table, write) = (&register.table, Write::Register(register, |_| REPLICATE));
    Kind { name, table, columns, belongs: Belongs::ToIdentity, merge, vet: None, write }
}

pub static PRINCIPAL: Kind = Kind {
    vet: Some(|_, row| Box::pin(async { principal_in(row).map(drop) })),
    ..of_register(
        "principal",
        &principals::REGISTER,
        &[
            AGENT_ID,
            NAME,
            Text(json::<Vec<String>>),
            Stamp,
            Stamp,
            Optional(&Text(json::<Standing>)),
            Optional(&Text(json::<BTreeMap<String, Time>>)),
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
    // A merge would silently drop what this build cannot read.
    rules::require(row_of(&principal)? == *row, "standing", "says more than this site knows; upgrade it")?;
    let is_in_order = principal.changed_at.values().all(|changed_at| *changed_at <= principal.stamp);
    rules::require(is_in_order, "changed_at", "must not be later than `stamp`")?;
    Ok(principal)
}

fn row_of(principal: &Principal) -> Result<Object> {
    Ok(PRINCIPAL.row_from(principal.encode()?.iter().map(Arg::to_json)))
}

/// A revocation is final.
pub static SIGNING_KEY: Kind = Kind {
    vet: Some(|_, row| {
        Box::pin(async {
            let is_its_id = keys::key_id(&public_key_in(row)?) == text_in(row, "key_id");
            rules::require(is_its_id, "key_id", "is not the id of this public key")
        })
    }),
    ..of_register(
        "signing_key",
        &keys::REGISTER,
        &[AGENT_ID, NAME, Bytes(32), Stamp, Optional(&Moment)],
        |own, other| by_column(own, other, &["bound_at", "revoked_at"], &[]),
    )
};

fn public_key_in(row: &Object) -> Result<VerifyingKey> {
    keys::from_field("public_key", text_in(row, "public_key"))
}

/// Of two first claims, the earlier holds.
pub static HOME: Kind = of_register("home", &homes::REGISTER, &[NAME, NAME, Count, Stamp], |own, other| {
    by_rank(own, other, |row| (number_in(row, "epoch"), Reverse(number_in(row, "stamp"))))
});

/// Where two sites have continued a chain at once, the earlier record holds, as the earlier claim to its home does.
pub static LINEAGE: Kind = Kind {
    vet: Some(|commit, row| Box::pin(continues_its_chain(commit, row))),
    ..of_register(
        "lineage",
        &lineage::REGISTER,
        &[AGENT_ID, Count, Text(word::<Step>), Bytes(32), Bytes(64), Stamp],
        |own, other| match own["stamp"] == other["stamp"] {
            true => by_column(own, other, &[], &[]),
            false => by_rank(own, other, |row| Reverse(number_in(row, "stamp"))),
        },
    )
};

/// A record that takes another's place cuts off what had followed that one.
async fn continues_its_chain(commit: &mut Commit, row: &Object) -> Result<()> {
    let (principal, position) = (text_in(row, "principal"), number_in(row, "position").unwrap_or_default());
    let records = lineage::records(commit.conn(), principal).await?;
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
    Lineage::of(commit.tenant(), principal, earlier)?.add(&record)?;
    if replaced.first().is_some_and(|own| (own.step, own.key) != (record.step, record.key)) {
        // Anyone can sign a first record, with a key of their own.
        let bound =
            Sql::new("SELECT 1 FROM signing_keys WHERE tenant_id = @tenant AND principal = ? AND key_id = ?");
        let is_theirs = position > 1
            || commit.conn().optional(bound.bind(principal).bind(keys::key_id(&record.key))).await?.is_some();
        rules::require(
            is_theirs,
            "public_key",
            "is not this principal's, so its lineage can never be replaced",
        )?;
        lineage::cut(commit, principal, position + 1..=records.len() as i64);
    }
    Ok(())
}

pub static PROJECT: Kind = of_register(
    "project",
    &projects::REGISTER,
    &[NAMESPACE, Optional(&Text(json::<Settings>)), Stamp],
    |own, other| by_rank(own, other, |row| number_in(row, "stamp")),
);

/// A revocation beats every right that was given without knowledge of it, whatever the clocks say.
fn rank_of_right(row: &Object, is_revoked: bool) -> (Option<i64>, Option<i64>) {
    (number_in(row, if is_revoked { "stamp" } else { "known_revocation" }), number_in(row, "stamp"))
}

pub static MEMBER: Kind = of_register(
    "member",
    &projects::MEMBERS,
    &[AGENT_ID, NAMESPACE, Stamp, Optional(&Stamp), Optional(&Stamp)],
    |own, other| by_rank(own, other, |row| rank_of_right(row, !row["removed_at"].is_null())),
);

pub static GRANT: Kind = of_register(
    "grant",
    &grants::REGISTER,
    &[AGENT_ID, NAMESPACE, Optional(&Text(word::<Permission>)), Stamp, Optional(&Stamp)],
    |own, other| by_rank(own, other, |row| rank_of_right(row, row["permission"].is_null())),
);

/// A key's life only ever gets shorter.
pub static API_KEY: Kind = Kind {
    vet: Some(|commit, row| Box::pin(has_a_free_id(commit, row))),
    ..of_register(
        "api_key",
        &api_keys::REGISTER,
        &[
            Text(|field, id| rules::require(api_keys::is_id(id), field, "is no key's id")),
            AGENT_ID,
            Text(word::<Role>),
            Optional(&Text(columns::name)),
            Bytes(32),
            Stamp,
            Optional(&Moment),
            Optional(&Moment),
        ],
        |own, other| by_column(own, other, &["expires_at", "revoked_at"], &[]),
    )
};

async fn has_a_free_id(commit: &mut Commit, row: &Object) -> Result<()> {
    let query =
        Sql::new("SELECT 1 FROM api_keys WHERE tenant_id <> @tenant AND id = ?").bind(text_in(row, "id"));
    rules::require(commit.conn().optional(query).await?.is_none(), "id", "is taken")
}
