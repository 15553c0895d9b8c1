//! Operations that export or erase all of a tenant's data.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, TenantStatus, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::acl::api_keys;
use ai_memory_store::acl::tenants::Tenant;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Sql, Table};
use ai_memory_store::journal::{self, Entry, RecordKind, WriteTxn};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::tenants::{SetTenantStatus, TenantNameRequest};
use crate::transfer::tables::TABLES;

pub const TENANT_EXPORT: OpId<With<TenantNameRequest, TenantExportRequest>, TenantExportResponse> =
    OpId::new("tenant_export");
pub const TENANT_ERASE: OpId<With<TenantNameRequest, TenantEraseRequest>, Tenant> = OpId::new("tenant_erase");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            TENANT_EXPORT,
            Access::Admin,
            "Export every row of a tenant, as JSON Lines or page by page",
            export,
        )
        .route(Method::Get, "/tenants/{name}/export")
        .command("tenants export", &["name"])
        .example(json!({ "name": "acme" })),
        Op::new(TENANT_ERASE, Access::Operator, "Erase a tenant and all that it stored, for good", erase)
            .route(Method::Delete, "/tenants/{name}")
            .command("tenants erase", &["name"])
            .prints("erased the tenant {name} ({id})")
            .example(json!({ "name": "acme", "confirm": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct TenantExportRequest {
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantExportResponse {
    pub tenant: Tenant,
    pub table: String,
    /// The table's rows. Bytes are in hex, and times are in microseconds since the Unix epoch.
    #[schema(value_type = Vec<Object>)]
    pub rows: Vec<Object>,
    /// The cursor for the next page. Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

async fn export(
    ctx: RequestContext,
    With(tenant, paging): With<TenantNameRequest, TenantExportRequest>,
) -> Result<TenantExportResponse> {
    let ctx = ctx.in_tenant("name", &tenant.name).await?;
    let (table_index, after) = match paging.cursor.filter(|cursor| !cursor.is_empty()) {
        Some(cursor) => decode_cursor(&cursor)
            .ok_or_else(|| Error::invalid("cursor", "is not the next_cursor of any page"))?,
        None => (0, Vec::new()),
    };
    let mut conn = ctx.read().await?;
    let mut scan = TABLES[table_index].scan();
    scan.after = after;
    let rows = scan.next(&mut conn).await?;
    drop(conn);
    // Every page is journalled as a disclosure, because a caller could forge a cursor and skip the first
    // page.
    if rows.is_some() && TABLES[table_index].name != journal::TABLE.name {
        let subjects = vec![TABLES[table_index].name.to_owned()];
        ctx.commit(Entry::new(&ctx.caller.principal, RecordKind::Disclosure, "export", subjects)).await?;
    }
    let next = match &rows {
        Some(_) => Some(json!([TABLES[table_index].name, scan.after])),
        None => TABLES.get(table_index + 1).map(|table| json!([table.name, []])),
    };
    let named = |row: Vec<Value>| TABLES[table_index].column_names().map(String::from).zip(row).collect();
    Ok(TenantExportResponse {
        tenant: ctx.caller.acl.tenant.clone(),
        table: TABLES[table_index].name.to_owned(),
        rows: rows.into_iter().flatten().map(named).collect(),
        next_cursor: next.map(|next| URL_SAFE_NO_PAD.encode(next.to_string())),
    })
}

fn decode_cursor(cursor: &str) -> Option<(usize, Vec<Value>)> {
    let (name, after): (String, Vec<Value>) =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    let table_index = TABLES.iter().position(|table| table.name == name)?;
    let fits = |(column, value): (&&str, &Value)| match *column {
        "position" | "space" => value.is_i64(),
        _ => value.as_str().is_some_and(|text| !text.contains('\0')),
    };
    let key = TABLES[table_index].key;
    (after.is_empty() || (after.len() == key.len() && key.iter().zip(&after).all(fits)))
        .then_some((table_index, after))
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct TenantEraseRequest {
    /// Must be true, because erasing a tenant cannot be undone.
    #[serde(default)]
    pub confirm: bool,
}

async fn erase(
    ctx: RequestContext,
    With(tenant, TenantEraseRequest { confirm }): With<TenantNameRequest, TenantEraseRequest>,
) -> Result<Tenant> {
    let ctx = ctx.in_tenant("name", &tenant.name).await?;
    rules::require(ctx.caller.tenant != TenantId::DEFAULT, "name", "the default tenant cannot be erased")?;
    rules::require(confirm, "confirm", "must be set, since erasing a tenant cannot be undone")?;
    ctx.execute(EraseTenant).await
}

/// Erases a tenant. Only its id, the ids of its API keys, and the signed journal entry that says who erased
/// it remain.
struct EraseTenant;

impl Command for EraseTenant {
    type Outcome = Tenant;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Tenant> {
        txn.stage(TABLES.map(Table::clear));
        api_keys::anonymize_all(txn);
        txn.stage([Sql::new("UPDATE tenants SET name = id, embedding_choice = NULL WHERE id = @tenant")]);
        SetTenantStatus(TenantStatus::Erased, "erase").execute(caller, txn).await
    }
}
