use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Classification, rules};
use ai_memory_engine::app::{Call, Decree, Method, Nothing, Op, With};
use ai_memory_store::acl::principals::{self, Principal, Standing};
use ai_memory_store::auth::signing::keys::Keyring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub fn ops() -> Vec<Op> {
    let scribe = json!({ "principal": "scribe" });
    vec![
        Op::new("principal_list", Access::Admin, "List the principals, and what is settled about each", list)
            .route(Method::Get, "/principals")
            .command("principals list", &[]),
        Op::new("principal_set", Access::Admin, "Set a principal's position, clearance and bounds", set)
            .route(Method::Put, "/principals/{principal}")
            .command("principals set", &["principal"])
            .example(json!({ "principal": "scribe", "position": "acme/eng/web/scribe", "clearance": "confidential" })),
        Op::new("principal_disable", Access::Admin, "End a principal's keys, tokens and streams at once", disable)
            .route(Method::Post, "/principals/{principal}/disable")
            .command("principals disable", &["principal"])
            .says("disabled {principal}, and revoked {api_keys_revoked} API keys and {signing_keys_revoked} signing keys")
            .example(scribe.clone()),
        Op::new("principal_enable", Access::Admin, "Let a disabled principal in again. It needs new keys", enable)
            .route(Method::Post, "/principals/{principal}/enable")
            .command("principals enable", &["principal"])
            .says("enabled {principal}")
            .example(scribe),
    ]
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Named {
    /// The principal's id.
    principal: String,
}

impl Named {
    pub(crate) fn check(self) -> Result<String> {
        rules::agent_id("principal", &self.principal).map(|()| self.principal)
    }
}

pub(crate) async fn is_new(call: &Call, id: &str) -> Result<bool> {
    Ok(!principals::is_known(&mut call.read().await?, id).await?)
}

#[derive(Serialize, ToSchema)]
#[schema(as = Principal)]
struct Settled {
    principal: String,
    #[serde(flatten)]
    standing: Standing,
}

impl From<Principal> for Settled {
    fn from(Principal { id, standing, .. }: Principal) -> Self {
        Self { principal: id, standing }
    }
}

#[derive(Serialize, ToSchema)]
struct Principals {
    principals: Vec<Settled>,
    count: usize,
}

async fn list(call: Call, _: Nothing) -> Result<Principals> {
    let all = principals::all(&mut call.read().await?).await?;
    Ok(Principals { count: all.len(), principals: all.into_iter().map(Into::into).collect() })
}

#[derive(Deserialize, ToSchema)]
struct Settings {
    /// Its place for the team, unit and org scopes, such as `acme/eng/web/ana`. Empty resets it to its id.
    position: Option<String>,
    /// The highest classification that it reads in others' memories.
    clearance: Option<Classification>,
    /// Whether it reaches only the namespaces of its grants and projects.
    confined: Option<bool>,
    /// Whether all that it writes must be signed, on every surface.
    require_signatures: Option<bool>,
    /// The one issuer whose tokens may name it. Empty leaves that to the next that does.
    issuer: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NewlySettled {
    #[serde(flatten)]
    settled: Settled,
    /// Whether nobody had this name before.
    is_new_principal: bool,
}

async fn set(call: Call, With(named, settings): With<Named, Settings>) -> Result<NewlySettled> {
    given(&settings.position).iter().try_for_each(|position| rules::namespace("position", position))?;
    given(&settings.issuer).iter().try_for_each(|issuer| rules::text("issuer", issuer, 1024))?;
    let id = named.check()?;
    let is_new_principal = is_new(&call, &id).await?;
    Ok(NewlySettled { settled: call.decide(Set(id, settings)).await?, is_new_principal })
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

struct Set(String, Settings);

impl Decree for Set {
    type Outcome = Settled;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Settled> {
        let Self(id, new) = self;
        let mut principal = Principal::find_or_new(commit, id).await?;
        let old = principal.standing;
        principal.standing = Standing {
            position: given(&new.position.clone().or(old.position)),
            sign_in: old.sign_in.filter(|_| new.issuer.is_none() || new.issuer == old.issuer),
            issuer: given(&new.issuer.clone().or(old.issuer)),
            clearance: new.clearance.unwrap_or(old.clearance),
            confined: new.confined.unwrap_or(old.confined),
            require_signatures: new.require_signatures.unwrap_or(old.require_signatures),
            disabled_at: old.disabled_at,
        };
        principal.put(commit, &caller.principal, "settle").await?;
        Ok(principal.into())
    }
}

#[derive(Serialize, ToSchema)]
struct Disabled {
    #[serde(flatten)]
    settled: Settled,
    api_keys_revoked: usize,
    signing_keys_revoked: usize,
}

#[derive(Deserialize, ToSchema)]
struct Unseen {
    /// Also if it has never called, as someone may not have for whom an issuer still vouches.
    #[serde(default)]
    force: bool,
}

async fn disable(call: Call, With(named, Unseen { force }): With<Named, Unseen>) -> Result<Disabled> {
    let id = named.check()?;
    if !force && is_new(&call, &id).await? {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no principal `{id}`; to bar that name anyway, set `force`"),
        ));
    }
    call.decide(Disable(id)).await
}

struct Disable(String);

impl Decree for Disable {
    type Outcome = Disabled;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Disabled> {
        let (Self(id), actor) = (self, &caller.principal);
        let mut principal = Principal::find_or_new(commit, id).await?;
        principal.standing.disabled_at.get_or_insert(commit.stamp());
        principal.put(commit, actor, "disable").await?;
        let live = caller.roster.keys.values().filter(|key| key.principal == *id && key.revoked_at.is_none());
        let mut live: Vec<_> = live.cloned().collect();
        live.iter_mut().for_each(|key| key.revoke(commit, actor));
        let signing_keys_revoked = Keyring::load(commit, id).await?.revoke(commit, actor, |_| true);
        Ok(Disabled { settled: principal.into(), api_keys_revoked: live.len(), signing_keys_revoked })
    }
}

async fn enable(call: Call, named: Named) -> Result<Settled> {
    call.decide(Enable(named.check()?)).await
}

struct Enable(String);

impl Decree for Enable {
    type Outcome = Settled;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Settled> {
        let unknown = || Error::not_found(format_args!("principal `{}`", self.0));
        let mut principal = principals::find(commit.conn(), &self.0).await?.ok_or_else(unknown)?;
        principal.standing.disabled_at = None;
        principal.put(commit, &caller.principal, "enable").await?;
        Ok(principal.into())
    }
}
