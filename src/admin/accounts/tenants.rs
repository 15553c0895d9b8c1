use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus, rules};
use ai_memory_engine::app::{Call, Decree, Method, Nothing, Op, With};
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::{self, Commit, Entry, RecordKind};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub fn ops() -> Vec<Op> {
    let acme = json!({ "name": "acme" });
    vec![
        Op::new(
            "tenant_create",
            Access::Operator,
            "Make a tenant, which shares nothing with any other",
            create,
        )
        .route(Method::Post, "/tenants")
        .created()
        .command("tenants create", &["name"])
        .says("created the tenant {name} ({id})")
        .example(acme.clone()),
        Op::new("tenant_list", Access::Operator, "List the tenants", list)
            .route(Method::Get, "/tenants")
            .command("tenants list", &[]),
        Op::new("tenant_suspend", Access::Operator, "Refuse a tenant's callers, and keep its data", suspend)
            .route(Method::Post, "/tenants/{name}/suspend")
            .command("tenants suspend", &["name"])
            .says("{name} is {status}")
            .example(acme.clone()),
        Op::new("tenant_resume", Access::Operator, "End a suspension", resume)
            .route(Method::Post, "/tenants/{name}/resume")
            .command("tenants resume", &["name"])
            .says("{name} is {status}")
            .example(acme),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct TenantName {
    /// The tenant's name: letters, digits and any of `_-.`.
    pub name: String,
}

#[derive(Deserialize, ToSchema)]
struct SharedId {
    /// Its id at another site, with which it is to be shared.
    id: Option<String>,
}

async fn create(
    call: Call,
    With(TenantName { name }, SharedId { id }): With<TenantName, SharedId>,
) -> Result<Tenant> {
    rules::tenant_name("name", &name)?;
    let given = id.map(|id| id.parse()).transpose().map_err(|_| Error::invalid("id", "must be a UUID"))?;
    let taken = || match given {
        Some(id) => Error::conflict(format!(
            "the name `{name}` or the id {id} is taken; the name need not be the other site's"
        )),
        None => Error::conflict(format!("there is a tenant `{name}` already")),
    };
    let id = TenantId(given.unwrap_or_else(uuid::Uuid::new_v4));
    let id = journal::found_tenant(&call.app.db, id, &name).await?.ok_or_else(taken)?;
    call.entering("name", &id.to_string()).await?.decide(Become(TenantStatus::Active, "create")).await
}

#[derive(Serialize, ToSchema)]
struct Tenants {
    tenants: Vec<Tenant>,
    count: usize,
}

async fn list(call: Call, _: Nothing) -> Result<Tenants> {
    let tenants = tenants::all(&call.app.db).await?;
    Ok(Tenants { count: tenants.len(), tenants })
}

async fn suspend(call: Call, TenantName { name }: TenantName) -> Result<Tenant> {
    call.entering("name", &name).await?.decide(Become(TenantStatus::Suspended, "suspend")).await
}

async fn resume(call: Call, TenantName { name }: TenantName) -> Result<Tenant> {
    call.entering("name", &name).await?.decide(Become(TenantStatus::Active, "resume")).await
}

/// A status, and the journal's word for taking it.
pub(crate) struct Become(pub TenantStatus, pub &'static str);

impl Decree for Become {
    type Outcome = Tenant;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Tenant> {
        let (Self(status, action), mut tenant) = (self, caller.roster.tenant.clone());
        tenant.status = *status;
        commit.stage([tenants::set_status(*status)]);
        commit.record(Entry::new(&caller.principal, RecordKind::Tenant, action, vec![tenant.id.to_string()]));
        Ok(tenant)
    }
}
