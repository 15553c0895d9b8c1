//! The `tenants` table.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{Conn, Db, Row, Sql};

pub const DEFAULT: &str = "default";
const SELECT: &str = "SELECT id, name, status, created_at, access_epoch FROM tenants";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tenant {
    #[schema(value_type = String)]
    pub id: TenantId,
    pub name: String,
    pub status: TenantStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
    #[serde(skip)]
    pub access_epoch: Time,
}

impl Tenant {
    /// Returns a stand-in for the default tenant, for use where the database must not be queried.
    pub fn offline_default() -> Self {
        Self {
            id: TenantId::DEFAULT,
            name: DEFAULT.to_owned(),
            status: TenantStatus::Active,
            created_at: None,
            access_epoch: Time::default(),
        }
    }

    pub async fn load(conn: &mut Conn) -> Result<Self> {
        decode(&conn.one(Sql::new(SELECT).push(" WHERE id = @tenant")).await?)
    }

    pub fn matches_name_or_id(&self, name_or_id: &str) -> bool {
        self.name == name_or_id || self.id.to_string() == name_or_id
    }
}

fn decode(row: &Row) -> Result<Tenant> {
    Ok(Tenant {
        id: TenantId(row.parse("id")?),
        name: row.get("name")?,
        status: row.parse("status")?,
        created_at: row.optional_time("created_at")?,
        access_epoch: row.time("access_epoch")?,
    })
}

/// Loads the tenants that are not erased, sorted by name.
pub async fn all(db: &Db) -> Result<Vec<Tenant>> {
    db.global().await?.map(Sql::new(SELECT).push(" WHERE status <> 'erased' ORDER BY name"), decode).await
}

/// Loads all tenants. The erased ones come first, since live tenants may have reused their names.
pub async fn all_including_erased(db: &Db) -> Result<Vec<Tenant>> {
    db.global().await?.map(Sql::new(SELECT).push(" ORDER BY status <> 'erased', name"), decode).await
}

pub async fn find(db: &Db, name_or_id: &str) -> Result<Tenant> {
    let query = Sql::new(SELECT).push(" WHERE status <> 'erased' AND (name = ? OR id = ?)");
    let found = db.global().await?.map(query.bind(name_or_id).bind(name_or_id), decode).await?.pop();
    found.ok_or_else(|| Error::not_found(format_args!("tenant `{name_or_id}`")))
}

pub async fn erased(db: &Db) -> Result<Vec<TenantId>> {
    let query = Sql::new("SELECT id FROM tenants WHERE status = 'erased'");
    db.global().await?.map(query, |row| row.parse("id").map(TenantId)).await
}

pub async fn status(db: &Db, tenant: TenantId) -> Result<Option<TenantStatus>> {
    let query = Sql::new("SELECT status FROM tenants WHERE id = ?").bind(tenant.to_string());
    Ok(db.global().await?.map(query, |row| row.parse("status")).await?.pop())
}

pub fn set_status(status: TenantStatus) -> Sql {
    Sql::new("UPDATE tenants SET status = ? WHERE id = @tenant").bind(status.to_string())
}
