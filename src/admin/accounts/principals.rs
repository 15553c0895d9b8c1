//! Operations that list, configure, disable and enable principals.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Classification, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_store::acl::principals::{self, Principal, PrincipalAttributes};
use ai_memory_store::auth::signing::keys::Keyring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const PRINCIPAL_LIST: OpId<NoInput, PrincipalListResponse> = OpId::new("principal_list");
pub const PRINCIPAL_SET: OpId<With<PrincipalIdRequest, PrincipalSetRequest>, PrincipalSetResponse> =
    OpId::new("principal_set");
pub const PRINCIPAL_DISABLE: OpId<
    With<PrincipalIdRequest, PrincipalDisableRequest>,
    PrincipalDisableResponse,
> = OpId::new("principal_disable");
pub const PRINCIPAL_ENABLE: OpId<PrincipalIdRequest, PrincipalView> = OpId::new("principal_enable");

pub fn ops() -> Vec<Op> {
    let scribe = json!({ "principal": "scribe" });
    vec![
        Op::new(PRINCIPAL_LIST, Access::Admin, "List the principals, and what is settled about each", list)
            .route(Method::Get, "/principals")
            .command("principals list", &[]),
        Op::new(PRINCIPAL_SET, Access::Admin, "Set a principal's position, clearance and bounds", set)
            .route(Method::Put, "/principals/{principal}")
            .command("principals set", &["principal"])
            .example(json!({ "principal": "scribe", "position": "acme/eng/web/scribe", "clearance": "confidential" })),
        Op::new(PRINCIPAL_DISABLE, Access::Admin, "End a principal's keys, tokens and streams at once", disable)
            .route(Method::Post, "/principals/{principal}/disable")
            .command("principals disable", &["principal"])
            .prints("disabled {principal}, and revoked {api_keys_revoked} API keys and {signing_keys_revoked} signing keys")
            .example(scribe.clone()),
        Op::new(PRINCIPAL_ENABLE, Access::Admin, "Let a disabled principal in again. It needs new keys", enable)
            .route(Method::Post, "/principals/{principal}/enable")
            .command("principals enable", &["principal"])
            .prints("enabled {principal}")
            .example(scribe),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct PrincipalIdRequest {
    /// The principal's id.
    principal: String,
}

impl PrincipalIdRequest {
    pub(crate) fn validate(self) -> Result<String> {
        rules::agent_id("principal", &self.principal)?;
        Ok(self.principal)
    }
}

pub(crate) async fn is_unknown_principal(ctx: &RequestContext, id: &str) -> Result<bool> {
    Ok(!principals::is_known(&mut ctx.read().await?, id).await?)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Principal)]
pub struct PrincipalView {
    pub principal: String,
    #[serde(flatten)]
    pub standing: PrincipalAttributes,
}

impl From<Principal> for PrincipalView {
    fn from(Principal { id, standing, .. }: Principal) -> Self {
        Self { principal: id, standing }
    }
}

#[derive(Serialize, ToSchema)]
pub struct PrincipalListResponse {
    principals: Vec<PrincipalView>,
    count: usize,
}

async fn list(ctx: RequestContext, _: NoInput) -> Result<PrincipalListResponse> {
    let all = principals::all(&mut ctx.read().await?).await?;
    Ok(PrincipalListResponse { count: all.len(), principals: all.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, ToSchema)]
pub struct PrincipalSetRequest {
    /// The principal's position for the team, unit and org scopes, such as `acme/eng/web/ana`. An empty
    /// string resets it to the principal's id.
    position: Option<String>,
    /// The highest classification that the principal may read in others' memories.
    clearance: Option<Classification>,
    /// Whether the principal can access only the namespaces of its grants and projects.
    confined: Option<bool>,
    /// Whether the principal must sign every write, on every surface.
    require_signatures: Option<bool>,
    /// The only issuer whose tokens may name this principal. If empty, the next issuer to name the principal
    /// becomes that issuer.
    issuer: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PrincipalSetResponse {
    #[serde(flatten)]
    pub principal: PrincipalView,
    /// Whether the principal was unknown before this request.
    pub is_new_principal: bool,
}

async fn set(
    ctx: RequestContext,
    With(named, settings): With<PrincipalIdRequest, PrincipalSetRequest>,
) -> Result<PrincipalSetResponse> {
    non_empty(&settings.position).iter().try_for_each(|position| rules::namespace("position", position))?;
    non_empty(&settings.issuer).iter().try_for_each(|issuer| rules::text("issuer", issuer, 1024))?;
    let id = named.validate()?;
    let is_new_principal = is_unknown_principal(&ctx, &id).await?;
    Ok(PrincipalSetResponse {
        principal: ctx.execute(UpdatePrincipal(id, settings)).await?,
        is_new_principal,
    })
}

fn non_empty(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

struct UpdatePrincipal(String, PrincipalSetRequest);

impl Command for UpdatePrincipal {
    type Outcome = PrincipalView;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<PrincipalView> {
        let Self(id, new) = self;
        let mut principal = Principal::find_or_new(txn, id).await?;
        let old = principal.standing;
        principal.standing = PrincipalAttributes {
            position: non_empty(&new.position.clone().or(old.position)),
            sign_in: old.sign_in.filter(|_| new.issuer.is_none() || new.issuer == old.issuer),
            issuer: non_empty(&new.issuer.clone().or(old.issuer)),
            clearance: new.clearance.unwrap_or(old.clearance),
            confined: new.confined.unwrap_or(old.confined),
            require_signatures: new.require_signatures.unwrap_or(old.require_signatures),
            disabled_at: old.disabled_at,
        };
        principal.put(txn, &caller.principal, "settle").await?;
        Ok(principal.into())
    }
}

#[derive(Serialize, ToSchema)]
pub struct PrincipalDisableResponse {
    #[serde(flatten)]
    principal: PrincipalView,
    api_keys_revoked: usize,
    signing_keys_revoked: usize,
}

#[derive(Deserialize, ToSchema)]
pub struct PrincipalDisableRequest {
    /// Disable the principal even if it is unknown, such as a token holder who has never called.
    #[serde(default)]
    force: bool,
}

async fn disable(
    ctx: RequestContext,
    With(named, PrincipalDisableRequest { force }): With<PrincipalIdRequest, PrincipalDisableRequest>,
) -> Result<PrincipalDisableResponse> {
    let id = named.validate()?;
    if !force && is_unknown_principal(&ctx, &id).await? {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no principal `{id}`; to bar that name anyway, set `force`"),
        ));
    }
    ctx.execute(DisablePrincipal(id)).await
}

struct DisablePrincipal(String);

impl Command for DisablePrincipal {
    type Outcome = PrincipalDisableResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<PrincipalDisableResponse> {
        let Self(id) = self;
        let actor = &caller.principal;
        let mut principal = Principal::find_or_new(txn, id).await?;
        principal.standing.disabled_at.get_or_insert(txn.stamp());
        principal.put(txn, actor, "disable").await?;
        let live = caller.acl.keys.values().filter(|key| key.principal == *id && key.revoked_at.is_none());
        let mut live: Vec<_> = live.cloned().collect();
        for key in live.iter_mut() {
            key.revoke(txn, actor);
        }
        let signing_keys_revoked = Keyring::load(txn, id).await?.revoke(txn, actor, |_| true);
        Ok(PrincipalDisableResponse {
            principal: principal.into(),
            api_keys_revoked: live.len(),
            signing_keys_revoked,
        })
    }
}

async fn enable(ctx: RequestContext, named: PrincipalIdRequest) -> Result<PrincipalView> {
    ctx.execute(EnablePrincipal(named.validate()?)).await
}

struct EnablePrincipal(String);

impl Command for EnablePrincipal {
    type Outcome = PrincipalView;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<PrincipalView> {
        let unknown = || Error::not_found(format_args!("principal `{}`", self.0));
        let mut principal = principals::find(txn.conn(), &self.0).await?.ok_or_else(unknown)?;
        principal.standing.disabled_at = None;
        principal.put(txn, &caller.principal, "enable").await?;
        Ok(principal.into())
    }
}
