//! Operations that register and list agents, and `whoami`.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Family, Grant, Role, TenantId, Time, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext};
use ai_memory_store::acl::principals::{self, Principal};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::{Access, Caller, Credential, QuotaMeter};
use ai_memory_store::db::IDS_PER_QUERY;
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::signing_keys::PublicKey;

const MAX_CAPABILITIES: usize = 50;

pub const AGENT_REGISTER: OpId<Registration, AgentRegisterResponse> = OpId::new("agent_register");
pub const AGENT_LIST: OpId<NoInput, AgentListResponse> = OpId::new("agent_list");
pub const WHOAMI: OpId<NoInput, WhoamiResponse> = OpId::new("whoami");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            AGENT_REGISTER,
            Access::Write,
            "Register an agent, so that keys can be bound to it",
            register,
        )
        .route(Method::Post, "/agents")
        .created()
        .tool(Family::Meta)
        .command("agents register", &[])
        .prints("registered {agent_id} as {agent_type}")
        .example(json!({ "agent_id": "scribe", "agent_type": "ai:scribe" })),
        Op::new(AGENT_LIST, Access::Admin, "List the registered agents and their keys", list)
            .route(Method::Get, "/agents")
            .tool(Family::Meta)
            .command("agents list", &[]),
        Op::new(WHOAMI, Access::Read, "Say whom the store takes you for", whoami)
            .route(Method::Get, "/whoami")
            .for_users()
            .tool(Family::Other)
            .command("whoami", &[]),
    ]
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Registration {
    /// The agent's id, such as `ana` or `acme/eng/web/bot`.
    pub agent_id: String,
    /// The kind of agent: `human`, `system` or `ai:<name>`.
    pub agent_type: String,
    /// What the agent can do, as free text.
    #[serde(default)]
    pub capabilities: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Agent {
    #[serde(flatten)]
    pub registration: Registration,
    pub registered_at: Time,
    /// When the agent last registered.
    pub last_seen_at: Time,
    pub keys: Vec<PublicKey>,
}

impl Registration {
    fn from_principal(principal: &Principal) -> Self {
        let Principal { id, agent_type, capabilities, .. } = principal.clone();
        Self { agent_id: id, agent_type, capabilities }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentRegisterResponse {
    pub registered: bool,
    pub id: String,
    #[serde(flatten)]
    pub registration: Registration,
}

async fn register(ctx: RequestContext, registration: Registration) -> Result<AgentRegisterResponse> {
    let Registration { agent_id, agent_type, capabilities } = &registration;
    rules::agent_id("agent_id", agent_id)?;
    let is_ai =
        agent_type.strip_prefix("ai:").is_some_and(|name| rules::identity("agent_type", name).is_ok());
    rules::require(
        is_ai || matches!(agent_type.as_str(), "human" | "system"),
        "agent_type",
        "must be human, system or ai:<name>",
    )?;
    rules::at_most("capabilities", capabilities.len(), MAX_CAPABILITIES)?;
    capabilities.iter().try_for_each(|capability| rules::short_text("capabilities", capability))?;
    ctx.execute(registration.clone()).await?;
    Ok(AgentRegisterResponse { registered: true, id: agent_id.clone(), registration })
}

impl Command for Registration {
    type Outcome = ();

    /// Registering again never changes an agent's keys. Only the agent itself or an admin may change its
    /// other details.
    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<()> {
        let known = principals::find(txn.conn(), &self.agent_id).await?;
        if let Some(known) = known.as_ref().filter(|_| caller.principal != self.agent_id)
            && let Err(refusal) = caller.require(Access::Admin)
        {
            return if Self::from_principal(known) == *self { Ok(()) } else { Err(refusal) };
        }
        if known.is_none() && caller.principal != self.agent_id {
            let bytes = serde_json::to_vec(self)?.len() as i64;
            QuotaMeter::charge(txn, caller, "_agents", UsageCounts { bytes, ..UsageCounts::default() })
                .await?;
        }
        let Self { agent_id, agent_type, capabilities } = self.clone();
        let known = known.unwrap_or_else(|| Principal::new(&agent_id, txn.stamp()));
        Principal { agent_type, capabilities, ..known }.put(txn, &caller.principal, "register").await
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentListResponse {
    pub agents: Vec<Agent>,
    pub count: usize,
}

async fn list(ctx: RequestContext, _: NoInput) -> Result<AgentListResponse> {
    let mut conn = ctx.read().await?;
    let registered = principals::all(&mut conn).await?;
    let mut agents = Vec::new();
    for some in registered.chunks(IDS_PER_QUERY) {
        let bound =
            keys::bound_to(&mut conn, some.iter().map(|principal| principal.id.clone()).collect()).await?;
        agents.extend(some.iter().map(|principal| Agent {
            registration: Registration::from_principal(principal),
            registered_at: principal.registered_at,
            last_seen_at: principal.stamp,
            keys: bound.iter().filter(|key| key.principal == principal.id).map(Into::into).collect(),
        }));
    }
    Ok(AgentListResponse { count: agents.len(), agents })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WhoamiResponse {
    /// The tenant's id, which the full signature envelope includes as `tenant`.
    #[schema(value_type = String)]
    pub tenant: TenantId,
    pub tenant_name: String,
    /// The caller's principal, which both signature envelopes include as `agent_id`.
    pub principal: String,
    pub role: Role,
    pub is_operator: bool,
    pub credential: Credential,
    pub is_registered: bool,
    pub clearance: Classification,
    /// Whether the caller can access only the namespaces of its grants and projects.
    pub confined: bool,
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
}

async fn whoami(ctx: RequestContext, _: NoInput) -> Result<WhoamiResponse> {
    let caller = &ctx.caller;
    Ok(WhoamiResponse {
        is_registered: principals::find(&mut ctx.read().await?, &caller.principal).await?.is_some(),
        tenant: caller.tenant,
        tenant_name: caller.acl.tenant.name.clone(),
        principal: caller.principal.clone(),
        role: caller.role,
        is_operator: caller.is_operator(),
        credential: caller.credential(),
        clearance: caller.rights().standing.clearance,
        confined: caller.is_confined(),
        grants: caller.grants().cloned().collect(),
        projects: caller.projects().cloned().collect(),
    })
}
