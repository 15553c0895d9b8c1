//! Operations that add, remove and list principals' namespace grants.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Grant, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_engine::ops::sharing::PermissionParams;
use ai_memory_store::acl::grants;
use ai_memory_store::acl::principals::Principal;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::principals::{PrincipalIdRequest, is_unknown_principal};

/// The maximum number of grants, and of projects, per principal. Each adds a condition to every query that
/// the principal makes.
pub(crate) const MAX_PER_PRINCIPAL: usize = 200;

pub const GRANT_ADD: OpId<
    With<PrincipalIdRequest, With<GrantNamespaceParams, PermissionParams>>,
    GrantAddResponse,
> = OpId::new("grant_add");
pub const GRANT_REMOVE: OpId<With<PrincipalIdRequest, GrantNamespaceParams>, NamespaceGrant> =
    OpId::new("grant_remove");
pub const GRANT_LIST: OpId<NoInput, GrantListResponse> = OpId::new("grant_list");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            GRANT_ADD,
            Access::Admin,
            "Open a namespace to a principal, and confine it to its grants",
            add,
        )
        .route(Method::Post, "/grants")
        .created()
        .command("grants add", &["principal", "namespace"])
        .prints("{principal} may {permission} in {namespace}, and is confined to its grants and projects")
        .example(json!({ "principal": "scribe", "namespace": "shop", "permission": "write" })),
        Op::new(
            GRANT_REMOVE,
            Access::Admin,
            "Take a namespace grant back. The principal stays confined",
            remove,
        )
        .route(Method::Delete, "/grants")
        .command("grants remove", &["principal", "namespace"])
        .prints("{principal} may no longer {permission} in {namespace}")
        .example(json!({ "principal": "scribe", "namespace": "shop" })),
        Op::new(GRANT_LIST, Access::Admin, "List the namespace grants", list)
            .route(Method::Get, "/grants")
            .command("grants list", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct GrantNamespaceParams {
    /// The grant's namespace, including all namespaces below it.
    namespace: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = NamespaceGrant)]
pub struct NamespaceGrant {
    pub principal: String,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct GrantAddResponse {
    #[serde(flatten)]
    pub grant: NamespaceGrant,
    /// Whether the principal was unknown before this request.
    pub is_new_principal: bool,
}

async fn add(
    ctx: RequestContext,
    input: With<PrincipalIdRequest, With<GrantNamespaceParams, PermissionParams>>,
) -> Result<GrantAddResponse> {
    let With(named, With(GrantNamespaceParams { namespace }, PermissionParams { permission })) = input;
    rules::namespace("namespace", &namespace)?;
    let principal = named.validate()?;
    let is_new_principal = is_unknown_principal(&ctx, &principal).await?;
    Ok(GrantAddResponse {
        grant: ctx.execute(NamespaceGrant { principal, grant: Grant { namespace, permission } }).await?,
        is_new_principal,
    })
}

impl Command for NamespaceGrant {
    type Outcome = Self;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Self> {
        let Self { principal: id, grant: Grant { namespace, permission } } = self;
        let others =
            caller.acl.rights_of(id).grants.iter().filter(|held| held.namespace != *namespace).count();
        rules::require(
            others < MAX_PER_PRINCIPAL,
            "principal",
            format_args!("may have {MAX_PER_PRINCIPAL} grants"),
        )?;
        // Confinement is a separate flag, so that removing a principal's last grant does not give it access
        // to everything.
        let mut principal = Principal::find_or_new(txn, id).await?;
        if !std::mem::replace(&mut principal.standing.confined, true) {
            principal.put(txn, &caller.principal, "settle").await?;
        }
        grants::put(txn, &caller.principal, id, namespace, Some(*permission)).await?;
        Ok(self.clone())
    }
}

async fn remove(
    ctx: RequestContext,
    With(named, GrantNamespaceParams { namespace }): With<PrincipalIdRequest, GrantNamespaceParams>,
) -> Result<NamespaceGrant> {
    ctx.execute(RemoveGrant { principal: named.validate()?, namespace }).await
}

struct RemoveGrant {
    principal: String,
    namespace: String,
}

impl Command for RemoveGrant {
    type Outcome = NamespaceGrant;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<NamespaceGrant> {
        let Self { principal, namespace } = self;
        let held = caller.acl.rights_of(principal).grants.iter().find(|held| held.namespace == *namespace);
        let grant = held
            .cloned()
            .ok_or_else(|| Error::not_found(format_args!("grant of `{namespace}` to `{principal}`")))?;
        grants::put(txn, &caller.principal, principal, namespace, None).await?;
        Ok(NamespaceGrant { principal: principal.clone(), grant })
    }
}

#[derive(Serialize, ToSchema)]
pub struct GrantListResponse {
    grants: Vec<NamespaceGrant>,
    count: usize,
}

async fn list(ctx: RequestContext, _: NoInput) -> Result<GrantListResponse> {
    let all = grants::all(&mut ctx.read().await?).await?;
    Ok(GrantListResponse {
        count: all.len(),
        grants: all.into_iter().map(|(principal, grant)| NamespaceGrant { principal, grant }).collect(),
    })
}
