//! The `coordination` table. Its kinds of record share one shape, so one merge and one audit serve them all.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_core::words;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::args;
use crate::auth::Caller;
use crate::db::{Arg, Conn, Row, Sql, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
    RecordKind::Coordination,
    Table {
        name: "coordination",
        key: &["id"],
        columns: &[
            "kind",
            "born_in",
            "site",
            "owner",
            "created_at",
            "version",
            "stamp",
            "last_change",
            "state",
            "label",
            "priority",
            "parent",
            "target",
            "due_at",
            "salt",
            "body",
        ],
    },
);

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// A version is its home's epoch times this, plus a count.
pub const VERSIONS_PER_EPOCH: i64 = 1_000_000_000;
/// No record leaves these.
pub const FINAL_STATES: [&str; 7] =
    ["done", "failed", "abandoned", "resolved", "rejected", "expired", "frozen"];

words! {
    Sort { Action, Edge, Signal, Receipt, Checkpoint, Routine, Run }
}

words! {
    /// The journal's action, and the event's name.
    Happening {
        ActionCreate, ActionAddEdge, ActionClaim, ActionStart, ActionDone, ActionFail, ActionAbandon,
        LeaseAcquire, LeaseRenew, LeaseRelease, LeaseExpire, SignalSend, SignalRead, SignalAck,
        CheckpointCreate, CheckpointResolve, CheckpointReject, CheckpointExpire, RoutineCreate, RoutineFreeze, RoutineRun,
    }
}

/// What queries need of a body. Each sort says what it means by them.
#[derive(Default)]
pub struct Keys {
    pub state: Option<&'static str>,
    pub label: Option<&'static str>,
    pub priority: i64,
    pub parent: Option<String>,
    pub target: Option<String>,
    pub due_at: Option<Time>,
}

pub trait Body: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const SORT: Sort;

    fn keys(&self) -> Keys;
}

#[derive(Clone)]
pub struct Record<B> {
    pub id: String,
    pub namespace: String,
    /// Where it was made, which is its home until that site's records are adopted.
    pub site: String,
    pub owner: String,
    pub created_at: Time,
    pub version: i64,
    pub updated_at: Time,
    pub body: B,
}

impl<B: Body> Record<B> {
    pub fn new(commit: &mut Commit, owner: &str, namespace: &str, body: B) -> Self {
        let (id, site, now) = (uuid::Uuid::new_v4().to_string(), commit.site().to_owned(), commit.stamp());
        Self {
            id,
            namespace: namespace.to_owned(),
            site,
            owner: owner.to_owned(),
            created_at: now,
            version: VERSIONS_PER_EPOCH,
            updated_at: now,
            body,
        }
    }

    /// Makes it its next version, at a home of this epoch.
    pub fn advance(&mut self, commit: &mut Commit, epoch: i64) {
        (self.version, self.updated_at) = (self.version.max(epoch * VERSIONS_PER_EPOCH) + 1, commit.stamp());
    }

    /// Returns what they weigh against a quota.
    pub fn put_all(records: &[Self], commit: &mut Commit, actor: &str, happening: Happening) -> Result<i64> {
        let bodies: Vec<String> =
            records.iter().map(|record| serde_json::to_string(&record.body)).collect::<Result<_, _>>()?;
        let fits = bodies.iter().all(|body| body.len() <= MAX_BODY_BYTES);
        rules::require(
            fits,
            "body",
            format_args!("the {} would be larger than {MAX_BODY_BYTES} bytes", B::SORT),
        )?;
        let weight = bodies.iter().map(|body| body.len() as i64).sum();
        let rows = records.iter().zip(bodies).map(|(record, body)| record.encode(happening, body));
        REGISTER.put_all(commit, actor, happening.into(), rows.collect());
        Ok(weight)
    }

    pub fn put(&self, commit: &mut Commit, actor: &str, happening: Happening) -> Result<i64> {
        Self::put_all(std::slice::from_ref(self), commit, actor, happening)
    }

    fn encode(&self, happening: Happening, body: String) -> Vec<Arg> {
        let (
            Keys { state, label, priority, parent, target, due_at },
            Self { id, namespace, site, owner, .. },
        ) = (self.body.keys(), self);
        // The salt keeps the journal's digest of the row from giving its text away.
        let (sort, salt): (&str, _) = (B::SORT.into(), rand::random::<[u8; 16]>().to_vec());
        args![
            id,
            sort,
            namespace,
            site,
            owner,
            self.created_at,
            self.version,
            self.updated_at,
            happening.to_string(),
            state,
            label,
            priority,
            parent,
            target,
            due_at,
            salt,
            body,
        ]
    }

    /// Starts a query, to be continued with ` AND …` and run by [`Self::all`].
    pub fn select() -> Sql {
        REGISTER.table.select().push(" AND kind = '").push(B::SORT.into()).push("'")
    }

    /// A body that a peer has garbled is passed over.
    pub async fn all(conn: &mut Conn, query: Sql) -> Result<Vec<Self>> {
        Ok(conn.map(query, Self::decode).await?.into_iter().flatten().collect())
    }

    fn decode(row: &Row) -> Result<Option<Self>> {
        let Ok(body) = serde_json::from_str(row.get("body")?) else { return Ok(None) };
        Ok(Some(Self {
            id: row.get("id")?,
            namespace: row.get("born_in")?,
            site: row.get("site")?,
            owner: row.get("owner")?,
            created_at: row.time("created_at")?,
            version: row.get("version")?,
            updated_at: row.time("stamp")?,
            body,
        }))
    }

    pub fn is_for(&self, caller: &Caller) -> bool {
        is_for(caller, B::SORT, &self.namespace, &self.owner, self.body.keys().target.as_deref())
    }

    /// `None` if it is missing, or not for the caller to see.
    pub async fn find(conn: &mut Conn, caller: &Caller, field: &str, id: &str) -> Result<Option<Self>> {
        rules::memory_id(field, id)?;
        Ok(Self::all(conn, Self::select().push(" AND id = ?").bind(id))
            .await?
            .pop()
            .filter(|record| record.is_for(caller)))
    }

    pub async fn get(conn: &mut Conn, caller: &Caller, field: &str, id: &str) -> Result<Self> {
        Self::find(conn, caller, field, id)
            .await?
            .ok_or_else(|| Error::not_found(format_args!("{} `{id}`", B::SORT)))
    }
}

/// A record belongs to its namespace, but mail to its two parties.
pub fn is_for(caller: &Caller, sort: Sort, namespace: &str, owner: &str, target: Option<&str>) -> bool {
    match (sort, target) {
        (Sort::Signal | Sort::Receipt, Some(target)) => {
            caller.sees_all() || [owner, target].contains(&&*caller.principal)
        }
        _ => caller.reads_in(namespace),
    }
}
