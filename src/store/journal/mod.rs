//! The journal: each tenant's gapless, hash-chained log of changes, and the single writer that appends to it.

mod audited_table;
mod chain;
mod clock;
mod commit_hook;
pub mod heads;
mod write_txn;
mod writer;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Duty, TenantId, Time};
use ai_memory_core::string_enum;
use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::db::{Conn, Db, Row, Sql};

pub use audited_table::AuditedTable;
pub use chain::{Signers, StoredEntry, TABLE, commit_message};
pub use clock::{RewindClock, confirmed_time, has_recent_entry};
pub use commit_hook::{CommitHook, WithCommitHooks};
pub use heads::HeadWatcher;
pub use write_txn::{WriteTxn, create_empty_tenant, lock_for_replacement, set_site_id};
pub use writer::{Change, NoChange, SingleChange, Writer};

string_enum! {
    /// The kind of record that a journal entry's subjects are.
    RecordKind {
        Memory, Usage, Link, Principal, SigningKey, Signature, Vector,
        Tenant, ApiKey, Grant, Project, Member, Quota, Lineage, Verdict, Disclosure, Revision, Home,
        Standard, Precedent, Rule, Pending, Subscription, Coordination, Erasure,
    }
}

/// Returns the role whose key countersigns entries of this kind and action, if any.
pub fn countersigning_duty(kind: RecordKind, action: &str) -> Option<Duty> {
    use RecordKind::*;
    match (kind, action) {
        (Verdict, _) | (Pending, "vote" | "approved" | "rejected" | "failed") => Some(Duty::Judge),
        (_, "suspend" | "erase" | "disable" | "revoke_key" | "purge") => Some(Duty::Stopper),
        (Memory, "grant" | "revoke" | "reown") => Some(Duty::Recorder),
        (
            Memory | Revision | Usage | Link | Signature | Vector | Home | Pending | Coordination | Erasure,
            _,
        )
        | (Principal, "register") => None,
        (
            Principal | SigningKey | Tenant | ApiKey | Grant | Project | Member | Quota | Lineage
            | Disclosure | Standard | Precedent | Rule | Subscription,
            _,
        ) => Some(Duty::Recorder),
    }
}

/// A journal entry for one change. It holds ids and a digest but no content, so erasing text leaves the hash
/// chain valid.
#[derive(Clone, Debug)]
pub struct Entry {
    pub actor: String,
    pub kind: RecordKind,
    pub action: &'static str,
    pub subjects: Vec<String>,
    pub digest: String,
}

impl Entry {
    pub fn new(actor: &str, kind: RecordKind, action: &'static str, subjects: Vec<String>) -> Self {
        Self { actor: actor.to_owned(), kind, action, subjects, digest: String::new() }
    }

    pub fn with_digest(self, digest: impl ToString) -> Self {
        Self { digest: digest.to_string(), ..self }
    }

    /// Whether this entry changes the tenant's ACL, which every process must then reload.
    fn changes_rights(&self) -> bool {
        use RecordKind::*;
        matches!(
            self.kind,
            Tenant | ApiKey | Principal | Grant | Project | Member | Quota | Standard | Precedent | Rule
        ) && countersigning_duty(self.kind, self.action).is_some()
    }
}

/// A position in a journal, with that entry's hash. The hash lets the cursor's holder notice that the
/// database was restored.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    BorshSerialize,
    BorshDeserialize
)]
pub struct Cursor {
    pub position: i64,
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

impl Cursor {
    pub fn from_tenant_row(row: &Row) -> Result<Self> {
        Ok(Self { position: row.get("journal_position")?, hash: row.bytes("journal_hash")? })
    }

    /// Whether this journal still has the entry that the cursor was taken at.
    pub async fn is_valid(&self, conn: &mut Conn) -> Result<bool> {
        let query = Sql::new("SELECT hash FROM journal WHERE tenant_id = @tenant AND position = ?");
        let hash = conn.optional(query.bind(self.position)).await?.map(|row| row.bytes("hash"));
        Ok(self.position == 0 || hash.transpose()? == Some(self.hash))
    }
}

/// Returns the cursor of the tenant's newest entry, in one round trip.
pub async fn head(db: &Db, tenant: TenantId) -> Result<Cursor> {
    let query = Sql::new("SELECT journal_position, journal_hash FROM tenants WHERE id = ?");
    let row = db.global().await?.optional(query.bind(tenant.to_string())).await?;
    Cursor::from_tenant_row(&row.ok_or_else(|| Error::not_found("tenant"))?)
}

/// Returns the cursor of the newest entry that this connection can see.
pub async fn read_head(conn: &mut Conn) -> Result<Cursor> {
    let query = Sql::new("SELECT journal_position, journal_hash FROM tenants WHERE id = @tenant");
    Cursor::from_tenant_row(&conn.one(query).await?)
}

/// Returns the journal head of every tenant that is not erased.
pub async fn heads(db: &Db) -> Result<Vec<(TenantId, Cursor)>> {
    let query = Sql::new("SELECT id, journal_position, journal_hash FROM tenants WHERE status <> 'erased'");
    db.global().await?.map(query, |row| Ok((TenantId(row.parse("id")?), Cursor::from_tenant_row(row)?))).await
}

/// Returns an (action, subject) pair for each subject of the entries of these kinds after `cursor`, in order
/// and with duplicates.
pub async fn changes_since(
    conn: &mut Conn,
    cursor: Cursor,
    kinds: &[RecordKind],
) -> Result<Vec<(String, String)>> {
    let query = entries_after(cursor).push(" AND kind").in_list(kinds.iter().map(RecordKind::to_string));
    let decode = |row: &Row| Ok((row.get("action")?, row.get("subjects")?));
    let entries: Vec<(String, String)> = conn.map(query.push(" ORDER BY position"), decode).await?;
    let changes = entries.iter().flat_map(|(action, subjects)| {
        subjects.split(' ').map(|subject| (action.clone(), subject.to_owned()))
    });
    Ok(changes.collect())
}

/// The entries after `cursor`, in order, each with its own cursor.
pub async fn page(conn: &mut Conn, cursor: Cursor, limit: usize) -> Result<Vec<(Cursor, StoredEntry)>> {
    let query = TABLE.select().push(" AND position > ? ORDER BY position LIMIT ?").bind(cursor.position);
    let decode = |row: &Row| {
        Ok((Cursor { position: row.get("position")?, hash: row.bytes("hash")? }, StoredEntry::decode(row)?))
    };
    conn.map(query.bind(limit), decode).await
}

fn entries_after(cursor: Cursor) -> Sql {
    Sql::new("SELECT action, subjects FROM journal WHERE tenant_id = @tenant AND position > ?")
        .bind(cursor.position)
}

/// Returns the first position of the commit that contains the entry at `position`.
pub async fn start_of_commit(conn: &mut Conn, position: i64) -> Result<i64> {
    let query = Sql::new(
        "SELECT position FROM journal WHERE tenant_id = @tenant AND position < ? \
         AND stamp <> (SELECT stamp FROM journal WHERE tenant_id = @tenant AND position = ?) ORDER BY position DESC LIMIT 1",
    );
    let before: Vec<i64> = conn.map(query.bind(position).bind(position), |row| row.get("position")).await?;
    Ok(before.first().map_or(1, |before| before + 1))
}

/// Returns the position of the last entry before `time`, or 0. Stamps have no index but they increase, so
/// this is a binary search. It skips stamps from a clock that ran fast.
pub async fn last_before(conn: &mut Conn, time: Time) -> Result<i64> {
    let mut before = 0;
    let mut not_before = read_head(conn).await?.position + 1;
    while before + 1 < not_before {
        let middle = before.midpoint(not_before);
        let query = Sql::new(
            "SELECT position, stamp FROM journal WHERE tenant_id = @tenant AND position >= ? AND position < ? \
     AND stamp <= ? ORDER BY position LIMIT 1",
        );
        match conn.optional(query.bind(middle).bind(not_before).bind(time.max(Time::max_plausible()))).await?
        {
            Some(row) if row.time("stamp")? < time => before = row.get("position")?,
            _ => not_before = middle,
        }
    }
    Ok(before)
}

/// Whether any entry after `cursor` has one of these actions.
pub async fn has_action_since(conn: &mut Conn, cursor: Cursor, actions: &[&str]) -> Result<bool> {
    let query = entries_after(cursor).push(" AND action").in_list(actions.iter().copied()).push(" LIMIT 1");
    Ok(conn.optional(query).await?.is_some())
}
