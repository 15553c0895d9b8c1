//! Operations that create, list, suspend and resume tenants.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::{self, Entry, RecordKind, WriteTxn};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const TENANT_CREATE: OpId<With<TenantNameRequest, TenantCreateRequest>, Tenant> =
    OpId::new("tenant_create");
pub const TENANT_LIST: OpId<NoInput, TenantListResponse> = OpId::new("tenant_list");
pub const TENANT_SUSPEND: OpId<TenantNameRequest, Tenant> = OpId::new("tenant_suspend");
pub const TENANT_RESUME: OpId<TenantNameRequest, Tenant> = OpId::new("tenant_resume");

pub fn ops() -> Vec<Op> {
    let acme = json!({ "name": "acme" });
    vec![
        Op::new(
            TENANT_CREATE,
            Access::Operator,
            "Make a tenant, which shares nothing with any other",
            create,
        )
        .route(Method::Post, "/tenants")
        .created()
        .command("tenants create", &["name"])
        .prints("created the tenant {name} ({id})")
        .example(acme.clone()),
        Op::new(TENANT_LIST, Access::Operator, "List the tenants", list)
            .route(Method::Get, "/tenants")
            .command("tenants list", &[]),
        Op::new(TENANT_SUSPEND, Access::Operator, "Refuse a tenant's callers, and keep its data", suspend)
            .route(Method::Post, "/tenants/{name}/suspend")
            .command("tenants suspend", &["name"])
            .prints("{name} is {status}")
            .example(acme.clone()),
        Op::new(TENANT_RESUME, Access::Operator, "End a suspension", resume)
            .route(Method::Post, "/tenants/{name}/resume")
            .command("tenants resume", &["name"])
            .prints("{name} is {status}")
            .example(acme),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct TenantNameRequest {
    /// The tenant's name: letters, digits and any of `_-.`.
    pub name: String,
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct TenantCreateRequest {
    /// The tenant's id at another site, to share the tenant with that site.
    pub id: Option<String>,
}

async fn create(
    ctx: RequestContext,
    With(TenantNameRequest { name }, TenantCreateRequest { id }): With<
        TenantNameRequest,
        TenantCreateRequest,
    >,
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
    let id = journal::create_empty_tenant(&ctx.app.db, id, &name).await?.ok_or_else(taken)?;
    ctx.in_tenant("name", &id.to_string())
        .await?
        .execute(SetTenantStatus(TenantStatus::Active, "create"))
        .await
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantListResponse {
    pub tenants: Vec<Tenant>,
    pub count: usize,
}

async fn list(ctx: RequestContext, _: NoInput) -> Result<TenantListResponse> {
    let tenants = tenants::all(&ctx.app.db).await?;
    Ok(TenantListResponse { count: tenants.len(), tenants })
}

async fn suspend(ctx: RequestContext, TenantNameRequest { name }: TenantNameRequest) -> Result<Tenant> {
    ctx.in_tenant("name", &name).await?.execute(SetTenantStatus(TenantStatus::Suspended, "suspend")).await
}

async fn resume(ctx: RequestContext, TenantNameRequest { name }: TenantNameRequest) -> Result<Tenant> {
    ctx.in_tenant("name", &name).await?.execute(SetTenantStatus(TenantStatus::Active, "resume")).await
}

/// Sets a tenant's status. The second field is the action to record in the journal.
pub(crate) struct SetTenantStatus(pub TenantStatus, pub &'static str);

impl Command for SetTenantStatus {
    type Outcome = Tenant;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Tenant> {
        let Self(status, action) = self;
        let mut tenant = caller.acl.tenant.clone();
        tenant.status = *status;
        txn.stage([tenants::set_status(*status)]);
        txn.record(Entry::new(&caller.principal, RecordKind::Tenant, action, vec![tenant.id.to_string()]));
        Ok(tenant)
    }
}
