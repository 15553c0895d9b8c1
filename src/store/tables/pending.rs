//! The `pending` table: requests that wait for approval, and what became of them.

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{Act, Approver, Object, Remember, Time};
use ai_memory_core::words;
use serde::{Deserialize, Serialize};

use crate::args;
use crate::auth::{Access, Caller, Delegation, framed};
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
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
/// The journal's action for a new one. A decided one has its status.
pub const REQUEST: &str = "request";

words! {
    /// `failed` was approved, and could then no longer be done.
    PendingStatus { Pending, Expired, Rejected, Failed, Approved }
}

#[derive(Clone)]
pub struct Pending {
    pub id: String,
    pub requested_by: String,
    /// As it is stored. See [`Self::is_open`].
    pub status: PendingStatus,
    pub requested_at: Time,
    pub expires_at: Time,
    pub stamp: Time,
    pub docket: Docket,
    /// Until it is decided.
    pub request: Option<Request>,
}

/// Why a request must wait, and for whom.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub action: Act,
    pub namespace: String,
    pub memory_id: Option<String>,
    pub approver: Approver,
    /// Names the policy, with its terms, or the hook.
    pub held_by: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Docket {
    pub operation: String,
    #[serde(flatten)]
    pub hold: Hold,
    pub votes: Vec<Vote>,
    pub decided_by: Option<String>,
    pub failure: Option<Code>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Vote {
    pub agent_id: String,
    pub approved_at: Time,
    pub remember: Remember,
    pub mac: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    /// As it was signed.
    pub input: Object,
    /// For what it leaves out, ahead of the operation's own.
    pub defaults: Object,
}

impl From<Object> for Sent {
    fn from(input: Object) -> Self {
        Self { input, defaults: Object::new() }
    }
}

/// All that may hold a caller's text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub sent: Sent,
    pub reason: String,
    pub delegation: Delegation,
    /// When it was first sent, and the holds that have been lifted since.
    pub asked_at: Time,
    pub waivers: Vec<String>,
    /// The same for the same request, so that a retry does not wait twice.
    pub fingerprint: String,
    /// Keeps the journal's digest of the row from giving the text away.
    pub salt: String,
}

pub fn action_of(status: PendingStatus, has_votes: bool) -> &'static str {
    match status {
        PendingStatus::Pending if has_votes => "vote",
        PendingStatus::Pending => REQUEST,
        decided => decided.into(),
    }
}

/// Its subject in `homes`.
pub fn home_of(id: &str) -> String {
    format!("pending:{id}")
}

impl Pending {
    pub fn is_open(&self) -> bool {
        self.present_status() == PendingStatus::Pending
    }

    /// It expires on time, whether or not GC has come by.
    pub fn present_status(&self) -> PendingStatus {
        let is_late = self.status == PendingStatus::Pending && self.expires_at <= Time::now();
        if is_late { PendingStatus::Expired } else { self.status }
    }

    pub fn put(&self, commit: &mut Commit, actor: &str) -> Result<()> {
        let (Docket { hold, votes, .. }, request) = (&self.docket, self.request.as_ref());
        let named = hold.approver.named();
        let row = args![
            &self.id,
            &hold.namespace,
            &self.requested_by,
            (!named.is_empty()).then(|| framed(&named)),
            self.status.to_string(),
            self.requested_at,
            self.expires_at,
            self.stamp,
            serde_json::to_string(&self.docket)?,
            request.map(|request| &request.fingerprint),
            request.map(serde_json::to_string).transpose()?,
        ];
        REGISTER.put(commit, actor, action_of(self.status, !votes.is_empty()), row);
        Ok(())
    }
}

pub fn decode(row: &Row) -> Result<Pending> {
    Ok(Pending {
        id: row.get("id")?,
        requested_by: row.get("requested_by")?,
        status: row.word("status")?,
        requested_at: row.time("requested_at")?,
        expires_at: row.time("expires_at")?,
        stamp: row.time("stamp")?,
        docket: row.json("docket")?,
        request: row.optional_json("request")?,
    })
}

pub async fn find(conn: &mut Conn, id: &str) -> Result<Option<Pending>> {
    Ok(conn.map(REGISTER.table.select().push(" AND id = ?").bind(id), decode).await?.pop())
}

/// Starts a query for the caller's own, and those that name it as an approver. An admin has all.
pub fn listed_for(caller: &Caller) -> Sql {
    let query = REGISTER.table.select();
    if caller.require(Access::Admin).is_ok() {
        return query;
    }
    let principal = caller.principal.as_str();
    query
        .push(" AND (requested_by = ? OR replace(approvers, ?, '') <> approvers)")
        .bind(principal)
        .bind(framed(&[principal]))
}
