//! Policies, rules, and the requests that they hold.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, ActionRule, Object, rules};
use ai_memory_store::acl::standards::{self, Standard};
use ai_memory_store::acl::{action_rules, precedents};
use ai_memory_store::db::Table;
use ai_memory_store::tables::pending::{self, Docket, MAX_REQUEST_BYTES, PendingStatus, Request};

use super::identity::{AGENT_ID, of_register};
use super::{Belongs, Kind, Write, by_rank, weighed};
use crate::replication::columns::Column::{Bytes, Count, Moment, Optional, Stamp, Text};
use crate::replication::columns::{HASH, MEMORY_ID, NAME, NAMESPACE, json, word};
use crate::replication::record::{number_in, text_in};

fn latest(own: &Object, other: &Object) -> Result<Object> {
    by_rank(own, other, |row| number_in(row, "stamp"))
}

pub static STANDARD: Kind = of_register(
    "standard",
    &standards::REGISTER,
    &[NAMESPACE, Optional(&Text(json::<Standard>)), Stamp],
    latest,
);

pub static PRECEDENT: Kind = of_register(
    "precedent",
    &precedents::REGISTER,
    &[AGENT_ID, Text(word::<Act>), NAMESPACE, NAME, Optional(&Text(json::<precedents::Terms>)), Stamp],
    latest,
);

/// Its signature is checked when it is used, against each site's own copy of the operator's key.
pub static RULE: Kind = of_register(
    "action_rule",
    &action_rules::REGISTER,
    &[MEMORY_ID, Count, Text(json::<ActionRule>), Bytes(64)],
    |own, other| by_rank(own, other, |row| number_in(row, "version")),
);

/// Only its home decides it. Any site lets it expire, but a verdict beats that.
pub static PENDING: Kind = Kind {
    name: "pending",
    table: &Table {
        name: "(SELECT *, CAST(octet_length(request) AS BIGINT) AS text_bytes FROM pending) AS weighed",
        key: &["id"],
        columns: &weighed::<11>(pending::REGISTER.table.columns),
    },
    columns: &[
        MEMORY_ID,
        NAMESPACE,
        AGENT_ID,
        Optional(&Text(|field, names| {
            names
                .split('\u{1f}')
                .filter(|name| !name.is_empty())
                .try_for_each(|name| rules::identity(field, name))
        })),
        Text(word::<PendingStatus>),
        Stamp,
        Moment,
        Stamp,
        Text(json::<Docket>),
        Optional(&HASH),
        Optional(&Text(request)),
    ],
    belongs: Belongs::ToIdentityAndNamespace,
    merge: |own, other| by_rank(own, other, |row| (status_in(row), number_in(row, "stamp"))),
    vet: None,
    write: Write::Register(&pending::REGISTER, |row| {
        let has_votes =
            serde_json::from_str::<Docket>(text_in(row, "docket")).is_ok_and(|it| !it.votes.is_empty());
        pending::action_of(status_in(row), has_votes)
    }),
};

fn status_in(row: &Object) -> PendingStatus {
    text_in(row, "status").parse().unwrap_or(PendingStatus::Pending)
}

fn request(field: &str, text: &str) -> Result<()> {
    let is_sound = text.len() <= MAX_REQUEST_BYTES && serde_json::from_str::<Request>(text).is_ok();
    rules::require(is_sound, field, "is no request that this site can read")
}
