//! All that a tenant has stored: taking it away, and erasing it.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, TenantStatus, rules};
use ai_memory_engine::app::{Call, Decree, Method, Op, With};
use ai_memory_store::acl::api_keys;
use ai_memory_store::acl::tenants::Tenant;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Sql, Table};
use ai_memory_store::journal::{self, Commit, Entry, RecordKind};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::tenants::{Become, TenantName};
use crate::transfer::tables::TABLES;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "tenant_export",
            Access::Admin,
            "Export every row of a tenant, as JSON Lines or page by page",
            export,
        )
        .route(Method::Get, "/tenants/{name}/export")
        .command("tenants export", &["name"])
        .example(json!({ "name": "acme" })),
        Op::new("tenant_erase", Access::Operator, "Erase a tenant and all that it stored, for good", erase)
            .route(Method::Delete, "/tenants/{name}")
            .command("tenants erase", &["name"])
            .says("erased the tenant {name} ({id})")
            .example(json!({ "name": "acme", "confirm": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct ExportCursor {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ExportPage {
    tenant: Tenant,
    table: &'static str,
    /// Bytes are in hex, and times in microseconds since 1970.
    #[schema(value_type = Vec<Object>)]
    rows: Vec<Object>,
    /// Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

async fn export(call: Call, With(tenant, paging): With<TenantName, ExportCursor>) -> Result<ExportPage> {
    let call = call.entering("name", &tenant.name).await?;
    let (place, after) = match paging.cursor.filter(|cursor| !cursor.is_empty()) {
        Some(cursor) => decode_cursor(&cursor)
            .ok_or_else(|| Error::invalid("cursor", "is not the next_cursor of any page"))?,
        None => (0, Vec::new()),
    };
    let (mut conn, mut scan) = (call.read().await?, TABLES[place].scan());
    scan.after = after;
    let rows = scan.next(&mut conn).await?;
    drop(conn);
    // A cursor can be made up, so every page is on record.
    if rows.is_some() && TABLES[place].name != journal::TABLE.name {
        let subjects = vec![TABLES[place].name.to_owned()];
        call.commit(Entry::new(&call.caller.principal, RecordKind::Disclosure, "export", subjects)).await?;
    }
    let next = match &rows {
        Some(_) => Some(json!([TABLES[place].name, scan.after])),
        None => TABLES.get(place + 1).map(|table| json!([table.name, []])),
    };
    let named = |row: Vec<Value>| TABLES[place].names().map(String::from).zip(row).collect();
    Ok(ExportPage {
        tenant: call.caller.roster.tenant.clone(),
        table: TABLES[place].name,
        rows: rows.into_iter().flatten().map(named).collect(),
        next_cursor: next.map(|next| URL_SAFE_NO_PAD.encode(next.to_string())),
    })
}

fn decode_cursor(cursor: &str) -> Option<(usize, Vec<Value>)> {
    let (name, after): (String, Vec<Value>) =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    let place = TABLES.iter().position(|table| table.name == name)?;
    let fits = |(column, value): (&&str, &Value)| match *column {
        "position" | "space" => value.is_i64(),
        _ => value.as_str().is_some_and(|text| !text.contains('\0')),
    };
    let key = TABLES[place].key;
    (after.is_empty() || (after.len() == key.len() && key.iter().zip(&after).all(fits)))
        .then_some((place, after))
}

#[derive(Deserialize, ToSchema)]
struct Confirmation {
    /// Must be set, since nothing can undo this.
    #[serde(default)]
    confirm: bool,
}

async fn erase(
    call: Call,
    With(tenant, Confirmation { confirm }): With<TenantName, Confirmation>,
) -> Result<Tenant> {
    let call = call.entering("name", &tenant.name).await?;
    rules::require(call.caller.tenant != TenantId::DEFAULT, "name", "the default tenant cannot be erased")?;
    rules::require(confirm, "confirm", "must be set, since erasing a tenant cannot be undone")?;
    call.decide(Erase).await
}

/// What stays is the tenant's id, the ids of its keys, and the signed entry that says who erased it.
struct Erase;

impl Decree for Erase {
    type Outcome = Tenant;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Tenant> {
        commit.stage(TABLES.map(Table::clear));
        api_keys::disown_all(commit);
        commit.stage([Sql::new("UPDATE tenants SET name = id, embedding_choice = NULL WHERE id = @tenant")]);
        Become(TenantStatus::Erased, "erase").decide(caller, commit).await
    }
}
