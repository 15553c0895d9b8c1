//! Operations that issue, list, rotate and revoke API keys.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::{ScreenMode, SecretScreen};
use ai_memory_core::model::{Role, Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::acl::api_keys::{self, ApiKey};
use ai_memory_store::acl::principals::{self, Principal};
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const EXAMPLE_ID: &str = "5f1c9a7e3b2d4086";

pub const API_KEY_CREATE: OpId<With<ApiKeyCreateRequest, KeyLifetimeParams>, ApiKeyCreateResponse> =
    OpId::new("api_key_create");
pub const API_KEY_LIST: OpId<ApiKeyListRequest, ApiKeyListResponse> = OpId::new("api_key_list");
pub const API_KEY_REVOKE: OpId<ApiKeyIdRequest, ApiKeyView> = OpId::new("api_key_revoke");
pub const API_KEY_ROTATE: OpId<
    With<ApiKeyIdRequest, With<ApiKeyRotateRequest, KeyLifetimeParams>>,
    ApiKeyCreateResponse,
> = OpId::new("api_key_rotate");

/// These operations are not MCP tools, so that a prompt injection cannot issue a key.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new(API_KEY_CREATE, Access::Admin, "Issue an API key to a principal", create)
            .excluding(&[("expires_at", &["ttl_secs"])])
            .route(Method::Post, "/keys")
            .issues_a_secret()
            .created()
            .command("keys create", &[])
            .prints("{key}")
            .example(json!({ "principal": "scribe", "role": "writer", "name": "laptop" })),
        Op::new(API_KEY_LIST, Access::Admin, "List the API keys, without their secrets", list)
            .route(Method::Get, "/keys")
            .command("keys list", &[]),
        Op::new(API_KEY_REVOKE, Access::Admin, "End an API key now, for good", revoke)
            .route(Method::Delete, "/keys/{id}")
            .command("keys revoke", &["id"])
            .prints("the key {id} of {principal} is {status}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(API_KEY_ROTATE, Access::Admin, "Issue a key like this one, and let this one expire", rotate)
            .excluding(&[("expires_at", &["ttl_secs"])])
            .route(Method::Post, "/keys/{id}/rotate")
            .issues_a_secret()
            .created()
            .command("keys rotate", &["id"])
            .prints("{key}")
            .example(json!({ "id": EXAMPLE_ID, "grace_secs": 3600 })),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ApiKey)]
pub struct ApiKeyView {
    pub id: String,
    pub tenant: String,
    pub principal: String,
    pub role: Role,
    pub name: Option<String>,
    /// The key's status: `active`, `expired` or `revoked`.
    pub status: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

impl ApiKeyView {
    fn new(tenant: &Tenant, key: ApiKey) -> Self {
        let status = key.inactive_reason().unwrap_or("active");
        let ApiKey { id, principal, role, name, created_at, expires_at, revoked_at, .. } = key;
        Self {
            id,
            tenant: tenant.name.clone(),
            principal,
            role,
            name,
            status: status.to_owned(),
            created_at,
            expires_at,
            revoked_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ApiKeyCreateResponse {
    /// The secret API key, which is shown only in this response.
    pub key: String,
    #[serde(flatten)]
    pub listed: ApiKeyView,
}

#[derive(Deserialize, ToSchema)]
pub struct ApiKeyCreateRequest {
    /// The principal that holds the key and owns what is written with it.
    principal: String,
    /// The key's role. The default is `writer`.
    role: Option<Role>,
    /// A note on what the key is for.
    name: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub struct KeyLifetimeParams {
    /// When the new key expires.
    expires_at: Option<Time>,
    /// The new key's lifetime in seconds, as an alternative to `expires_at`.
    ttl_secs: Option<u32>,
}

impl KeyLifetimeParams {
    fn expiry(&self) -> Result<Option<Time>> {
        let now = Time::now();
        rules::require(self.ttl_secs != Some(0), "ttl_secs", "must be at least 1")?;
        rules::expires_at(self.expires_at, now)?;
        Ok(self.expires_at.or(self.ttl_secs.map(|seconds| now.plus_seconds(seconds.into()))))
    }
}

async fn create(
    ctx: RequestContext,
    With(mut new, lifetime): With<ApiKeyCreateRequest, KeyLifetimeParams>,
) -> Result<ApiKeyCreateResponse> {
    rules::principal("principal", &new.principal)?;
    if let Some(name) = &mut new.name {
        rules::short_text("name", name)?;
        SecretScreen::new(ScreenMode::Refuse).text("name", name)?;
    }
    ctx.execute(IssueKey(new, lifetime.expiry()?)).await
}

struct IssueKey(ApiKeyCreateRequest, Option<Time>);

impl Command for IssueKey {
    type Outcome = ApiKeyCreateResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ApiKeyCreateResponse> {
        let Self(ApiKeyCreateRequest { principal, role, name }, expiry) = self;
        if caller.acl.rights_of(principal).standing.disabled_at.is_some() {
            return Err(Error::conflict(format!("`{principal}` is disabled; `principals enable` ends that")));
        }
        if principals::find(txn.conn(), principal).await?.is_none() {
            Principal::new(principal, txn.stamp()).put(txn, &caller.principal, "register").await?;
        }
        let (record, key) = ApiKey::generate(principal, role.unwrap_or(Role::Writer), name.clone(), *expiry);
        record.put(txn, &caller.principal, "issue_key");
        Ok(ApiKeyCreateResponse { key, listed: ApiKeyView::new(&caller.acl.tenant, record) })
    }
}

#[derive(Deserialize, ToSchema)]
pub struct ApiKeyListRequest {
    /// List only this principal's keys.
    principal: Option<String>,
    /// List only this tenant's keys. By default, the operator sees every tenant's keys.
    tenant: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ApiKeyListResponse {
    keys: Vec<ApiKeyView>,
    count: usize,
}

async fn list(
    ctx: RequestContext,
    ApiKeyListRequest { principal, tenant }: ApiKeyListRequest,
) -> Result<ApiKeyListResponse> {
    let tenants = if ctx.caller.is_operator() && tenant.is_none() {
        tenants::all(&ctx.app.db).await?
    } else {
        vec![ctx.caller.acl.tenant.clone()]
    };
    let mut keys = Vec::new();
    for tenant in tenants {
        let mut own = api_keys::all(&mut ctx.app.db.read(tenant.id).await?).await?;
        own.retain(|key| principal.as_ref().is_none_or(|wanted| *wanted == key.principal));
        keys.extend(own.into_iter().map(|key| ApiKeyView::new(&tenant, key)));
    }
    Ok(ApiKeyListResponse { count: keys.len(), keys })
}

#[derive(Deserialize, ToSchema)]
pub struct ApiKeyIdRequest {
    /// The API key's id, not its secret.
    id: String,
}

impl ApiKeyIdRequest {
    /// For the operator, switches the context to the tenant that owns the key, so that the operator need not
    /// name the tenant.
    async fn enter_key_tenant(&self, ctx: RequestContext) -> Result<RequestContext> {
        // The error must not echo the value, which may be the secret key itself.
        rules::require(api_keys::is_id(&self.id), "id", "must be the 16 hex digits after `aim_` in the key")?;
        if !ctx.caller.is_operator() {
            return Ok(ctx);
        }
        match api_keys::tenant_of(&ctx.app.db, &self.id).await? {
            Some(tenant) => ctx.in_tenant("id", &tenant.to_string()).await,
            None => Ok(ctx),
        }
    }

    fn find(&self, caller: &Caller) -> Result<ApiKey> {
        caller
            .acl
            .keys
            .get(&self.id)
            .cloned()
            .ok_or_else(|| Error::not_found(format_args!("API key `{}`", self.id)))
    }
}

async fn revoke(ctx: RequestContext, id: ApiKeyIdRequest) -> Result<ApiKeyView> {
    id.enter_key_tenant(ctx).await?.execute(RevokeKey(id)).await
}

struct RevokeKey(ApiKeyIdRequest);

impl Command for RevokeKey {
    type Outcome = ApiKeyView;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ApiKeyView> {
        let mut key = self.0.find(caller)?;
        key.revoke(txn, &caller.principal);
        Ok(ApiKeyView::new(&caller.acl.tenant, key))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct ApiKeyRotateRequest {
    /// How many seconds the old key stays valid. The default is 3600.
    grace_secs: Option<u32>,
}

async fn rotate(
    ctx: RequestContext,
    With(id, With(grace, lifetime)): With<ApiKeyIdRequest, With<ApiKeyRotateRequest, KeyLifetimeParams>>,
) -> Result<ApiKeyCreateResponse> {
    let ctx = id.enter_key_tenant(ctx).await?;
    let expiry = lifetime.expiry()?;
    ctx.execute(RotateKey { id, grace_secs: grace.grace_secs.unwrap_or(3600), expiry }).await
}

struct RotateKey {
    id: ApiKeyIdRequest,
    grace_secs: u32,
    /// The new key's expiry. If `None`, the new key gets the same lifetime as the old one had.
    expiry: Option<Time>,
}

impl Command for RotateKey {
    type Outcome = ApiKeyCreateResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ApiKeyCreateResponse> {
        let mut old = self.id.find(caller)?;
        let now = Time::now();
        if old.revoked_at.is_some() {
            return Err(Error::conflict("this key is revoked; issue a new one with `keys create`"));
        }
        let same_lifetime =
            old.expires_at.map(|expiry| now.plus_seconds(expiry.seconds_since(old.created_at).ceil() as i64));
        let end = now.plus_seconds(self.grace_secs.into());
        old.expires_at = Some(old.expires_at.map_or(end, |expiry| expiry.min(end)));
        old.put(txn, &caller.principal, "rotate_key");
        let replacement =
            ApiKeyCreateRequest { principal: old.principal, role: Some(old.role), name: old.name };
        IssueKey(replacement, self.expiry.or(same_lifetime)).execute(caller, txn).await
    }
}
