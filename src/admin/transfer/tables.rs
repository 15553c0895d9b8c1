//! All of a tenant's rows, and copying them from one database to another.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus};
use ai_memory_engine::assistant::budget;
use ai_memory_federation::replication::{progress, quarantine};
use ai_memory_knowledge::curator::steps;
use ai_memory_store::acl::tenants::Tenant;
use ai_memory_store::acl::{
    action_rules, api_keys, grants, precedents, principals, projects, quotas, standards,
};
use ai_memory_store::auth::signing::{attestation, keys, lineage};
use ai_memory_store::db::{Conn, Db, Row, Sql, Table};
use ai_memory_store::journal;
use ai_memory_store::tables::{
    coordination, departures, homes, links, memories, pending, recalls, receipts, revisions, usage, vectors,
};

use crate::webhooks::{dead_letters, subscriptions};

/// Every table with a tenant's rows but `api_keys`, whose hashes are nobody's to take away. A test
/// compares this list with the schema.
pub const TABLES: [&Table; 33] = [
    &memories::TABLE,
    &revisions::TABLE,
    &revisions::TOMBSTONES,
    &links::REGISTER.table,
    &usage::TABLE,
    &vectors::TABLE,
    &recalls::RECALLS,
    &recalls::CITATIONS,
    &receipts::TABLE,
    &receipts::QUOTES,
    &principals::REGISTER.table,
    &keys::REGISTER.table,
    &lineage::REGISTER.table,
    &attestation::SPENT,
    &grants::REGISTER.table,
    &projects::REGISTER.table,
    &projects::MEMBERS.table,
    &quotas::REGISTER.table,
    &quotas::USAGE,
    &homes::REGISTER.table,
    &departures::TABLE,
    &standards::REGISTER.table,
    &precedents::REGISTER.table,
    &action_rules::REGISTER.table,
    &pending::REGISTER.table,
    &subscriptions::TABLE,
    &dead_letters::TABLE,
    &coordination::REGISTER.table,
    &budget::TABLE,
    &steps::TABLE,
    &progress::TABLE,
    &quarantine::TABLE,
    &journal::TABLE,
];

const READ_TENANT: &str = "SELECT name, status, created_at, journal_position, journal_hash, clock, access_epoch, \
                           embedding_choice FROM tenants WHERE id = @tenant";
const WRITE_TENANT: &str = "UPDATE tenants SET name = ?, status = ?, created_at = ?, journal_position = ?, \
                            journal_hash = ?, clock = ?, access_epoch = ?, embedding_choice = ? WHERE id = @tenant";

/// How much of a tenant there is.
#[derive(serde::Serialize)]
pub struct Extent {
    pub name: String,
    memories: i64,
    journal_entries: i64,
}

impl Extent {
    pub async fn of(conn: &mut Conn) -> Result<Self> {
        let query = Sql::new(
            "SELECT name, journal_position, (SELECT COUNT(*) FROM memories WHERE tenant_id = @tenant) AS memories \
             FROM tenants WHERE id = @tenant",
        );
        let row = conn.one(query).await?;
        Ok(Self {
            name: row.get("name")?,
            memories: row.get("memories")?,
            journal_entries: row.get("journal_position")?,
        })
    }
}

/// Makes the tenant at `to`, which must be locked for that, what it is at `from`.
pub async fn copy(from: &mut Conn, to: &mut Conn) -> Result<Extent> {
    for table in TABLES.into_iter().chain([&api_keys::REGISTER.table]) {
        to.all(table.clear()).await?;
        let mut scan = table.scan();
        while let Some(rows) = scan.next_rows(from).await? {
            for insert in table.insert(rows.iter().map(Row::args).collect::<Result<_>>()?) {
                to.all(insert).await?;
            }
        }
    }
    let tenant = from.one(Sql::new(READ_TENANT)).await?.args()?;
    to.all(tenant.into_iter().fold(Sql::new(WRITE_TENANT), Sql::bind)).await?;
    Extent::of(to).await
}

/// As [`copy`], in a transaction of its own.
pub async fn copy_into(from: &mut Conn, db: &Db, tenant: TenantId) -> Result<Extent> {
    let mut to = journal::lock_for_replacement(db, tenant).await?;
    let extent = copy(from, &mut to).await?;
    to.commit().await.map(|()| extent)
}

/// Fails if a tenant that is to come has the name of another that is to stay.
pub fn require_free_names(coming: &[Tenant], present: &[Tenant]) -> Result<()> {
    let stays =
        |it: &&Tenant| it.status != TenantStatus::Erased && coming.iter().all(|other| other.id != it.id);
    match present.iter().filter(stays).find(|it| coming.iter().any(|other| other.name == it.name)) {
        Some(Tenant { name, id, .. }) => Err(Error::conflict(format!(
            "the store has another tenant named `{name}`, {id}; erase it, or use an empty store. Nothing was changed"
        ))),
        None => Ok(()),
    }
}
