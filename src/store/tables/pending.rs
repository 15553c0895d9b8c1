//! The `pending` table: requests that are held for approval, and their outcomes.

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{Act, Approver, Object, Remember, Time};
use ai_memory_core::string_enum;
use serde::{Deserialize, Serialize};

use crate::args;
use crate::auth::{Access, Caller, Delegation, delimited};
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Pending,
    Table {
        name: "pending",
        key: &["id"],
        columns: &[
            "born_in",
            "requested_by",
            "approvers",
            "status",
            "requested_at",
            "expires_at",
            "stamp",
            "docket",
            "fingerprint",
            "request",
        ],
    },
);

pub const MAX_REQUEST_BYTES: usize = 1 << 20;
/// The journal action for a newly held request. For a decided request, the action is its status.
pub const REQUEST: &str = "request";

string_enum! {
    /// The status of a held request. `failed` means that the request was approved, but could no longer be
    /// carried out.
    PendingStatus { Pending, Expired, Rejected, Failed, Approved }
}

#[derive(Clone)]
pub struct Pending {
    pub id: String,
    pub requested_by: String,
    /// The stored status, which may not yet show that the request has expired. See [`Self::is_open`].
    pub status: PendingStatus,
    pub requested_at: Time,
    pub expires_at: Time,
    pub stamp: Time,
    pub approval: ApprovalState,
    /// The held request, which is kept only until it is decided.
    pub request: Option<Request>,
}

/// Why a request is held, and who may approve it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub action: Act,
    pub namespace: String,
    pub memory_id: Option<String>,
    pub approver: Approver,
    /// The name of the hook that holds the request, or the fingerprint of the policy and its terms.
    pub held_by: String,
}

/// The progress of a held request's approval: the hold, the votes so far and the decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct ApprovalState {
    pub operation: String,
    #[serde(flatten)]
    pub hold: Hold,
    pub votes: Vec<RecordedVote>,
    pub decided_by: Option<String>,
    pub failure: Option<Code>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedVote {
    pub agent_id: String,
    pub approved_at: Time,
    pub remember: Remember,
    pub mac: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SentInput {
    /// The input exactly as it was signed.
    pub input: Object,
    /// Defaults for the fields that the input omits. They take precedence over the operation's own defaults.
    pub defaults: Object,
}

impl From<Object> for SentInput {
    fn from(input: Object) -> Self {
        Self { input, defaults: Object::new() }
    }
}

/// A held request. Everything in the row that may contain the caller's text is in here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub sent: SentInput,
    pub reason: String,
    pub delegation: Delegation,
    /// When the request was first sent. `waivers` lists the holds that have been lifted since.
    pub asked_at: Time,
    pub waivers: Vec<String>,
    /// A digest that is equal for equal requests, so that a retry is not held a second time.
    pub fingerprint: String,
    /// Prevents guessing the request's text from the row's digest in the journal.
    pub salt: String,
}

pub fn action_of(status: PendingStatus, has_votes: bool) -> &'static str {
    match status {
        PendingStatus::Pending if has_votes => "vote",
        PendingStatus::Pending => REQUEST,
        decided => decided.into(),
    }
}

/// Returns a held request's subject in the `homes` table.
pub fn home_subject(id: &str) -> String {
    format!("pending:{id}")
}

impl Pending {
    pub fn is_open(&self) -> bool {
        self.effective_status() == PendingStatus::Pending
    }

    /// Returns the status, counting an overdue request as expired whether or not GC has processed it.
    pub fn effective_status(&self) -> PendingStatus {
        let is_late = self.status == PendingStatus::Pending && self.expires_at <= Time::now();
        if is_late { PendingStatus::Expired } else { self.status }
    }

    pub fn put(&self, txn: &mut WriteTxn, actor: &str) -> Result<()> {
        let ApprovalState { hold, votes, .. } = &self.approval;
        let request = self.request.as_ref();
        let named = hold.approver.named();
        let row = args![
            &self.id,
            &hold.namespace,
            &self.requested_by,
            (!named.is_empty()).then(|| delimited(&named)),
            self.status.to_string(),
            self.requested_at,
            self.expires_at,
            self.stamp,
            serde_json::to_string(&self.approval)?,
            request.map(|request| &request.fingerprint),
            request.map(serde_json::to_string).transpose()?,
        ];
        AUDITED.put(txn, actor, action_of(self.status, !votes.is_empty()), row);
        Ok(())
    }
}

pub fn decode(row: &Row) -> Result<Pending> {
    Ok(Pending {
        id: row.get("id")?,
        requested_by: row.get("requested_by")?,
        status: row.parse("status")?,
        requested_at: row.time("requested_at")?,
        expires_at: row.time("expires_at")?,
        stamp: row.time("stamp")?,
        approval: row.json("docket")?,
        request: row.optional_json("request")?,
    })
}

pub async fn find(conn: &mut Conn, id: &str) -> Result<Option<Pending>> {
    Ok(conn.map(AUDITED.table.select().push(" AND id = ?").bind(id), decode).await?.pop())
}

/// Starts a query for the caller's own held requests, and those that name it as an approver. An admin gets
/// all of them.
pub fn listed_for(caller: &Caller) -> Sql {
    let query = AUDITED.table.select();
    if caller.require(Access::Admin).is_ok() {
        return query;
    }
    let principal = caller.principal.as_str();
    query
        .push(" AND (requested_by = ? OR replace(approvers, ?, '') <> approvers)")
        .bind(principal)
        .bind(delimited(&[principal]))
}
