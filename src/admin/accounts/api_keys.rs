use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::{Screen, ScreenMode};
use ai_memory_core::model::{Role, Time, rules};
use ai_memory_engine::app::{Call, Decree, Method, Op, With};
use ai_memory_store::acl::api_keys::{self, ApiKey};
use ai_memory_store::acl::principals::{self, Principal};
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const EXAMPLE_ID: &str = "5f1c9a7e3b2d4086";

/// These are no MCP tools: text that a model has read must not be able to issue a key.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new("api_key_create", Access::Admin, "Issue an API key to a principal", create)
            .excluding(&[("expires_at", &["ttl_secs"])])
            .route(Method::Post, "/keys")
            .created()
            .command("keys create", &[])
            .says("{key}")
            .example(json!({ "principal": "scribe", "role": "writer", "name": "laptop" })),
        Op::new("api_key_list", Access::Admin, "List the API keys, without their secrets", list)
            .route(Method::Get, "/keys")
            .command("keys list", &[]),
        Op::new("api_key_revoke", Access::Admin, "End an API key now, for good", revoke)
            .route(Method::Delete, "/keys/{id}")
            .command("keys revoke", &["id"])
            .says("the key {id} of {principal} is {status}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(
            "api_key_rotate",
            Access::Admin,
            "Issue a key like this one, and let this one expire",
            rotate,
        )
        .excluding(&[("expires_at", &["ttl_secs"])])
        .route(Method::Post, "/keys/{id}/rotate")
        .created()
        .command("keys rotate", &["id"])
        .says("{key}")
        .example(json!({ "id": EXAMPLE_ID, "grace_secs": 3600 })),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = ApiKey)]
struct Listed {
    id: String,
    tenant: String,
    principal: String,
    role: Role,
    name: Option<String>,
    /// `active`, `expired` or `revoked`.
    status: &'static str,
    created_at: Time,
    expires_at: Option<Time>,
    revoked_at: Option<Time>,
}

impl Listed {
    fn new(tenant: &Tenant, key: ApiKey) -> Self {
        let status = key.lapse().unwrap_or("active");
        let ApiKey { id, principal, role, name, created_at, expires_at, revoked_at, .. } = key;
        Self {
            id,
            tenant: tenant.name.clone(),
            principal,
            role,
            name,
            status,
            created_at,
            expires_at,
            revoked_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Issued {
    /// The secret, which is shown only here.
    key: String,
    #[serde(flatten)]
    listed: Listed,
}

#[derive(Deserialize, ToSchema)]
struct NewKey {
    /// Who holds it, and owns what it writes.
    principal: String,
    /// `writer` by default.
    role: Option<Role>,
    /// A note on what it is for.
    name: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct Lifetime {
    /// When the new key stops working.
    expires_at: Option<Time>,
    /// Or after how many seconds.
    ttl_secs: Option<u32>,
}

impl Lifetime {
    fn expiry(&self) -> Result<Option<Time>> {
        let now = Time::now();
        rules::require(self.ttl_secs != Some(0), "ttl_secs", "must be at least 1")?;
        rules::expires_at(self.expires_at, now)?;
        Ok(self.expires_at.or(self.ttl_secs.map(|seconds| now.plus_seconds(seconds.into()))))
    }
}

async fn create(call: Call, With(mut new, lifetime): With<NewKey, Lifetime>) -> Result<Issued> {
    rules::principal("principal", &new.principal)?;
    if let Some(name) = &mut new.name {
        rules::short_text("name", name)?;
        Screen::new(ScreenMode::Refuse).text("name", name)?;
    }
    call.decide(Issue(new, lifetime.expiry()?)).await
}

struct Issue(NewKey, Option<Time>);

impl Decree for Issue {
    type Outcome = Issued;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Issued> {
        let Self(NewKey { principal, role, name }, expiry) = self;
        if caller.roster.rights_of(principal).standing.disabled_at.is_some() {
            return Err(Error::conflict(format!("`{principal}` is disabled; `principals enable` ends that")));
        }
        if principals::find(commit.conn(), principal).await?.is_none() {
            Principal::new(principal, commit.stamp()).put(commit, &caller.principal, "register").await?;
        }
        let (record, key) = ApiKey::generate(principal, role.unwrap_or(Role::Writer), name.clone(), *expiry);
        record.put(commit, &caller.principal, "issue_key");
        Ok(Issued { key, listed: Listed::new(&caller.roster.tenant, record) })
    }
}

#[derive(Deserialize, ToSchema)]
struct ListKeys {
    /// Only this principal's.
    principal: Option<String>,
    /// Only this tenant's. Without it, the operator sees every tenant's.
    tenant: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Keys {
    keys: Vec<Listed>,
    count: usize,
}

async fn list(call: Call, ListKeys { principal, tenant }: ListKeys) -> Result<Keys> {
    let tenants = match call.caller.is_operator() && tenant.is_none() {
        true => tenants::all(&call.app.db).await?,
        false => vec![call.caller.roster.tenant.clone()],
    };
    let mut keys = Vec::new();
    for tenant in tenants {
        let mut own = api_keys::all(&mut call.app.db.read(tenant.id).await?).await?;
        own.retain(|key| principal.as_ref().is_none_or(|wanted| *wanted == key.principal));
        keys.extend(own.into_iter().map(|key| Listed::new(&tenant, key)));
    }
    Ok(Keys { count: keys.len(), keys })
}

#[derive(Deserialize, ToSchema)]
struct KeyId {
    /// The key's id, not the key.
    id: String,
}

impl KeyId {
    /// An operator need not know the key's tenant.
    async fn locate(&self, call: Call) -> Result<Call> {
        // The refusal must not repeat what may be the key itself.
        rules::require(api_keys::is_id(&self.id), "id", "must be the 16 hex digits after `aim_` in the key")?;
        if !call.caller.is_operator() {
            return Ok(call);
        }
        match api_keys::tenant_of(&call.app.db, &self.id).await? {
            Some(tenant) => call.entering("id", &tenant.to_string()).await,
            None => Ok(call),
        }
    }

    fn find(&self, caller: &Caller) -> Result<ApiKey> {
        caller
            .roster
            .keys
            .get(&self.id)
            .cloned()
            .ok_or_else(|| Error::not_found(format_args!("API key `{}`", self.id)))
    }
}

async fn revoke(call: Call, id: KeyId) -> Result<Listed> {
    id.locate(call).await?.decide(Revoke(id)).await
}

struct Revoke(KeyId);

impl Decree for Revoke {
    type Outcome = Listed;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Listed> {
        let mut key = self.0.find(caller)?;
        key.revoke(commit, &caller.principal);
        Ok(Listed::new(&caller.roster.tenant, key))
    }
}

#[derive(Deserialize, ToSchema)]
struct Grace {
    /// For how many seconds the old key goes on working. 3600 by default.
    grace_secs: Option<u32>,
}

async fn rotate(
    call: Call,
    With(id, With(grace, lifetime)): With<KeyId, With<Grace, Lifetime>>,
) -> Result<Issued> {
    let (call, expiry) = (id.locate(call).await?, lifetime.expiry()?);
    call.decide(Rotate { id, grace_secs: grace.grace_secs.unwrap_or(3600), expiry }).await
}

struct Rotate {
    id: KeyId,
    grace_secs: u32,
    /// Without one, the new key lasts as long as the old one was to.
    expiry: Option<Time>,
}

impl Decree for Rotate {
    type Outcome = Issued;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Issued> {
        let (mut old, now) = (self.id.find(caller)?, Time::now());
        if old.revoked_at.is_some() {
            return Err(Error::conflict("this key is revoked; issue a new one with `keys create`"));
        }
        let as_long =
            old.expires_at.map(|expiry| now.plus_seconds(expiry.seconds_since(old.created_at).ceil() as i64));
        let end = now.plus_seconds(self.grace_secs.into());
        old.expires_at = Some(old.expires_at.map_or(end, |expiry| expiry.min(end)));
        old.put(commit, &caller.principal, "rotate_key");
        let like_the_old = NewKey { principal: old.principal, role: Some(old.role), name: old.name };
        Issue(like_the_old, self.expiry.or(as_long)).decide(caller, commit).await
    }
}
