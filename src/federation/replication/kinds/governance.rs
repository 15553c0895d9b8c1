//! Replication of standards, precedents, action rules and pending requests.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, ActionRule, Object, rules};
use ai_memory_store::acl::standards::{self, Standard};
use ai_memory_store::acl::{action_rules, precedents};
use ai_memory_store::db::Table;
use ai_memory_store::tables::pending::{self, ApprovalState, MAX_REQUEST_BYTES, PendingStatus, Request};

use super::identity::{AGENT_ID, identity_kind};
use super::{Kind, PlacementRule, WriteStrategy, merge_by_rank, with_text_bytes};
use crate::replication::columns::Column::{Bytes, Count, Optional, Stamp, Text, Timestamp};
use crate::replication::columns::{HASH, MEMORY_ID, NAME, NAMESPACE, check_enum, check_json};
use crate::replication::record::{number_in, text_in};

fn merge_latest(own: &Object, other: &Object) -> Result<Object> {
    merge_by_rank(own, other, |row| number_in(row, "stamp"))
}

pub static STANDARD: Kind = identity_kind(
    "standard",
    &standards::AUDITED,
    &[NAMESPACE, Optional(&Text(check_json::<Standard>)), Stamp],
    merge_latest,
);

pub static PRECEDENT: Kind = identity_kind(
    "precedent",
    &precedents::AUDITED,
    &[
        AGENT_ID,
        Text(check_enum::<Act>),
        NAMESPACE,
        NAME,
        Optional(&Text(check_json::<precedents::PrecedentVerdict>)),
        Stamp,
    ],
    merge_latest,
);

/// An action rule. Its signature is not checked on arrival, but when the rule is used, against each site's
/// own copy of the operator's key.
pub static RULE: Kind = identity_kind(
    "action_rule",
    &action_rules::AUDITED,
    &[MEMORY_ID, Count, Text(check_json::<ActionRule>), Bytes(64)],
    |own, other| merge_by_rank(own, other, |row| number_in(row, "version")),
);

/// A request that is held for approval. Only its home site decides it. Any site may mark it as expired, but a
/// decision wins over that in a merge.
pub static PENDING: Kind = Kind {
    name: "pending",
    table: &Table {
        name: "(SELECT *, CAST(octet_length(request) AS BIGINT) AS text_bytes FROM pending) AS weighed",
        key: &["id"],
        columns: &with_text_bytes::<11>(pending::AUDITED.table.columns),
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
        Text(check_enum::<PendingStatus>),
        Stamp,
        Timestamp,
        Stamp,
        Text(check_json::<ApprovalState>),
        Optional(&HASH),
        Optional(&Text(check_request)),
    ],
    placement_rule: PlacementRule::IdentityAndNamespace,
    merge: |own, other| merge_by_rank(own, other, |row| (status_in(row), number_in(row, "stamp"))),
    validator: None,
    write: WriteStrategy::Audited(&pending::AUDITED, |row| {
        let has_votes = serde_json::from_str::<ApprovalState>(text_in(row, "docket"))
            .is_ok_and(|it| !it.votes.is_empty());
        pending::action_of(status_in(row), has_votes)
    }),
};

fn status_in(row: &Object) -> PendingStatus {
    text_in(row, "status").parse().unwrap_or(PendingStatus::Pending)
}

fn check_request(field: &str, text: &str) -> Result<()> {
    let is_valid = text.len() <= MAX_REQUEST_BYTES && serde_json::from_str::<Request>(text).is_ok();
    rules::require(is_valid, field, "is no request that this site can read")
}
