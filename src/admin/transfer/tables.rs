//! Lists the tables that hold a tenant's rows, and copies a tenant from one database to another.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus};
use ai_memory_engine::assistant::budget;
use ai_memory_federation::replication::{erasures, progress, quarantine};
use ai_memory_knowledge::curator::steps;
use ai_memory_store::acl::tenants::Tenant;
use ai_memory_store::acl::{
    action_rules, api_keys, grants, precedents, principals, projects, quotas, standards,
};
use ai_memory_store::auth::signing::{attestation, keys, lineage};
use ai_memory_store::db::{Conn, Db, Row, Sql, Table};
use ai_memory_store::journal;
use ai_memory_store::tables::{
    coordination, departures, homes, links, memories, pending, recalls, receipts, revisions, usage,
    user_tokens, vectors,
};

use crate::webhooks::{dead_letters, subscriptions};

/// Every table that holds a tenant's rows, except `api_keys`, whose hashes must never be exported. A test
/// compares this list with the schema.
pub const TABLES: [&Table; 35] = [
    &memories::TABLE,
    &revisions::TABLE,
    &revisions::TOMBSTONES,
    &links::AUDITED.table,
    &usage::TABLE,
    &vectors::TABLE,
    &recalls::RECALLS,
    &recalls::CITATIONS,
    &receipts::TABLE,
    &receipts::QUOTES,
    &user_tokens::TABLE,
    &erasures::TABLE,
    &principals::AUDITED.table,
    &keys::AUDITED.table,
    &lineage::AUDITED.table,
    &attestation::SPENT,
    &grants::AUDITED.table,
    &projects::AUDITED.table,
    &projects::MEMBERS.table,
    &quotas::AUDITED.table,
    &quotas::USAGE,
    &homes::AUDITED.table,
    &departures::TABLE,
    &standards::AUDITED.table,
    &precedents::AUDITED.table,
    &action_rules::AUDITED.table,
    &pending::AUDITED.table,
    &subscriptions::TABLE,
    &dead_letters::TABLE,
    &coordination::AUDITED.table,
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

/// A tenant's name, and its numbers of memories and journal entries.
#[derive(serde::Serialize)]
pub struct TenantSummary {
    pub name: String,
    memories: i64,
    journal_entries: i64,
}

impl TenantSummary {
    pub async fn load(conn: &mut Conn) -> Result<Self> {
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

/// Replaces the tenant's rows in `to` with those in `from`. The tenant must be locked for replacement in
/// `to`.
pub async fn copy_tenant(from: &mut Conn, to: &mut Conn) -> Result<TenantSummary> {
    for table in TABLES.into_iter().chain([&api_keys::AUDITED.table]) {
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
    TenantSummary::load(to).await
}

/// Runs [`copy_tenant`] in a new transaction on `db`.
pub async fn copy_tenant_into(from: &mut Conn, db: &Db, tenant: TenantId) -> Result<TenantSummary> {
    let mut to = journal::lock_for_replacement(db, tenant).await?;
    let summary = copy_tenant(from, &mut to).await?;
    to.commit().await?;
    Ok(summary)
}

/// Fails if an incoming tenant has the name of a different tenant that will remain in the store.
pub fn require_free_names(incoming: &[Tenant], present: &[Tenant]) -> Result<()> {
    let stays =
        |it: &&Tenant| it.status != TenantStatus::Erased && incoming.iter().all(|other| other.id != it.id);
    match present.iter().filter(stays).find(|it| incoming.iter().any(|other| other.name == it.name)) {
        Some(Tenant { name, id, .. }) => Err(Error::conflict(format!(
            "the store has another tenant named `{name}`, {id}; erase it, or use an empty store. Nothing was changed"
        ))),
        None => Ok(()),
    }
}
