//! The `coordination` table. All its kinds of record have the same columns, so they share one merge and one
//! audit.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_core::string_enum;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::args;
use crate::auth::Caller;
use crate::db::{Arg, Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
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
/// A record's version is its home site's epoch times this number, plus a counter.
pub const VERSIONS_PER_EPOCH: i64 = 1_000_000_000;
/// The states from which a record never moves on.
pub const FINAL_STATES: [&str; 7] =
    ["done", "failed", "abandoned", "resolved", "rejected", "expired", "frozen"];

string_enum! {
    CoordinationKind { Action, Edge, Signal, Receipt, Checkpoint, Routine, Run }
}

string_enum! {
    /// A coordination event. The value is both the event's name and its action in the journal.
    CoordinationEvent {
        ActionCreate, ActionAddEdge, ActionClaim, ActionStart, ActionDone, ActionFail, ActionAbandon,
        LeaseAcquire, LeaseRenew, LeaseRelease, LeaseExpire, SignalSend, SignalRead, SignalAck,
        CheckpointCreate, CheckpointResolve, CheckpointReject, CheckpointExpire, RoutineCreate, RoutineFreeze, RoutineRun,
    }
}

/// The columns that queries need from a record's body. Each kind of record gives them its own meaning.
#[derive(Default)]
pub struct IndexedColumns {
    pub state: Option<&'static str>,
    pub label: Option<&'static str>,
    pub priority: i64,
    pub parent: Option<String>,
    pub target: Option<String>,
    pub due_at: Option<Time>,
}

/// The kind-specific part of a coordination record, which is stored as JSON.
pub trait Body: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: CoordinationKind;

    fn indexed_columns(&self) -> IndexedColumns;
}

#[derive(Clone)]
pub struct Record<B> {
    pub id: String,
    pub namespace: String,
    /// The site that created the record. It is the record's home until another site adopts its records.
    pub site: String,
    pub owner: String,
    pub created_at: Time,
    pub version: i64,
    pub updated_at: Time,
    pub body: B,
}

impl<B: Body> Record<B> {
    pub fn new(txn: &mut WriteTxn, owner: &str, namespace: &str, body: B) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        let site = txn.site().to_owned();
        let now = txn.stamp();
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

    /// Increments the record's version within the home site's `epoch`, and updates its stamp.
    pub fn advance(&mut self, txn: &mut WriteTxn, epoch: i64) {
        self.version = self.version.max(epoch * VERSIONS_PER_EPOCH) + 1;
        self.updated_at = txn.stamp();
    }

    /// Stages the records and their journal entries, and returns the bytes that they count against a quota.
    pub fn put_all(
        records: &[Self],
        txn: &mut WriteTxn,
        actor: &str,
        event: CoordinationEvent,
    ) -> Result<i64> {
        let bodies: Vec<String> =
            records.iter().map(|record| serde_json::to_string(&record.body)).collect::<Result<_, _>>()?;
        let fits = bodies.iter().all(|body| body.len() <= MAX_BODY_BYTES);
        rules::require(
            fits,
            "body",
            format_args!("the {} would be larger than {MAX_BODY_BYTES} bytes", B::KIND),
        )?;
        let weight = bodies.iter().map(|body| body.len() as i64).sum();
        let rows = records.iter().zip(bodies).map(|(record, body)| record.encode(event, body));
        AUDITED.put_all(txn, actor, event.into(), rows.collect());
        Ok(weight)
    }

    pub fn put(&self, txn: &mut WriteTxn, actor: &str, event: CoordinationEvent) -> Result<i64> {
        Self::put_all(std::slice::from_ref(self), txn, actor, event)
    }

    fn encode(&self, event: CoordinationEvent, body: String) -> Vec<Arg> {
        let IndexedColumns { state, label, priority, parent, target, due_at } = self.body.indexed_columns();
        let Self { id, namespace, site, owner, .. } = self;
        // The salt prevents guessing the row's text from its digest in the journal.
        let sort: &str = B::KIND.into();
        let salt = rand::random::<[u8; 16]>().to_vec();
        args![
            id,
            sort,
            namespace,
            site,
            owner,
            self.created_at,
            self.version,
            self.updated_at,
            event.to_string(),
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
        AUDITED.table.select().push(" AND kind = '").push(B::KIND.into()).push("'")
    }

    /// Runs the query and decodes the records. A record whose body cannot be decoded, as a peer might send,
    /// is skipped.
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

    pub fn is_visible_to(&self, caller: &Caller) -> bool {
        is_visible_to(
            caller,
            B::KIND,
            &self.namespace,
            &self.owner,
            self.body.indexed_columns().target.as_deref(),
        )
    }

    /// Loads a record by id. Returns `None` if it does not exist or the caller may not see it.
    pub async fn find(conn: &mut Conn, caller: &Caller, field: &str, id: &str) -> Result<Option<Self>> {
        rules::memory_id(field, id)?;
        Ok(Self::all(conn, Self::select().push(" AND id = ?").bind(id))
            .await?
            .pop()
            .filter(|record| record.is_visible_to(caller)))
    }

    pub async fn get(conn: &mut Conn, caller: &Caller, field: &str, id: &str) -> Result<Self> {
        Self::find(conn, caller, field, id)
            .await?
            .ok_or_else(|| Error::not_found(format_args!("{} `{id}`", B::KIND)))
    }
}

/// Whether the caller may see a record. An addressed signal or receipt is visible to its two parties, and any
/// other record to its namespace's readers.
pub fn is_visible_to(
    caller: &Caller,
    sort: CoordinationKind,
    namespace: &str,
    owner: &str,
    target: Option<&str>,
) -> bool {
    match (sort, target) {
        (CoordinationKind::Signal | CoordinationKind::Receipt, Some(target)) => {
            caller.sees_all() || [owner, target].contains(&&*caller.principal)
        }
        _ => caller.can_read_namespace(namespace),
    }
}
