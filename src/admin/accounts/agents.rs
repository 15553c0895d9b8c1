use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Family, Grant, Role, Time, rules};
use ai_memory_engine::app::{Call, Decree, Method, Nothing, Op};
use ai_memory_store::acl::principals::{self, Principal};
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::{Access, Caller, Credential, Meter};
use ai_memory_store::db::IDS_PER_QUERY;
use ai_memory_store::journal::Commit;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::signing_keys::PublicKey;

const MAX_CAPABILITIES: usize = 50;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "agent_register",
            Access::Write,
            "Register an agent, so that keys can be bound to it",
            register,
        )
        .route(Method::Post, "/agents")
        .created()
        .tool(Family::Meta)
        .command("agents register", &[])
        .says("registered {agent_id} as {agent_type}")
        .example(json!({ "agent_id": "scribe", "agent_type": "ai:scribe" })),
        Op::new("agent_list", Access::Admin, "List the registered agents and their keys", list)
            .route(Method::Get, "/agents")
            .tool(Family::Meta)
            .command("agents list", &[]),
        Op::new("whoami", Access::Read, "Say whom the store takes you for", whoami)
            .route(Method::Get, "/whoami")
            .tool(Family::Other)
            .command("whoami", &[]),
    ]
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
struct Registration {
    /// The agent's id, such as `ana` or `acme/eng/web/bot`.
    agent_id: String,
    /// `human`, `system` or `ai:<name>`.
    agent_type: String,
    /// What it can do, in free words.
    #[serde(default)]
    capabilities: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Agent {
    #[serde(flatten)]
    registration: Registration,
    registered_at: Time,
    /// When it last registered.
    last_seen_at: Time,
    keys: Vec<PublicKey>,
}

impl Registration {
    fn of(principal: &Principal) -> Self {
        let Principal { id, agent_type, capabilities, .. } = principal.clone();
        Self { agent_id: id, agent_type, capabilities }
    }
}

#[derive(Serialize, ToSchema)]
struct Registered {
    registered: bool,
    id: String,
    #[serde(flatten)]
    registration: Registration,
}

async fn register(call: Call, registration: Registration) -> Result<Registered> {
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
    call.decide(registration.clone()).await?;
    Ok(Registered { registered: true, id: agent_id.clone(), registration })
}

impl Decree for Registration {
    type Outcome = ();

    /// Registering again never touches an agent's keys, and only it or an admin may change the rest.
    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<()> {
        let known = principals::find(commit.conn(), &self.agent_id).await?;
        if let Some(known) = known.as_ref().filter(|_| caller.principal != self.agent_id)
            && let Err(refusal) = caller.require(Access::Admin)
        {
            return if Self::of(known) == *self { Ok(()) } else { Err(refusal) };
        }
        if known.is_none() && caller.principal != self.agent_id {
            let bytes = serde_json::to_vec(self)?.len() as i64;
            Meter::charge(commit, caller, "_agents", Tally { bytes, ..Tally::default() }).await?;
        }
        let Self { agent_id, agent_type, capabilities } = self.clone();
        let known = known.unwrap_or_else(|| Principal::new(&agent_id, commit.stamp()));
        Principal { agent_type, capabilities, ..known }.put(commit, &caller.principal, "register").await
    }
}

#[derive(Serialize, ToSchema)]
struct Agents {
    agents: Vec<Agent>,
    count: usize,
}

async fn list(call: Call, _: Nothing) -> Result<Agents> {
    let mut conn = call.read().await?;
    let (registered, mut agents) = (principals::all(&mut conn).await?, Vec::new());
    for some in registered.chunks(IDS_PER_QUERY) {
        let bound =
            keys::bound_to(&mut conn, some.iter().map(|principal| principal.id.clone()).collect()).await?;
        agents.extend(some.iter().map(|principal| Agent {
            registration: Registration::of(principal),
            registered_at: principal.registered_at,
            last_seen_at: principal.stamp,
            keys: bound.iter().filter(|key| key.principal == principal.id).map(Into::into).collect(),
        }));
    }
    Ok(Agents { count: agents.len(), agents })
}

#[derive(Serialize, ToSchema)]
struct Identity {
    /// What the full envelope signs as `tenant`.
    tenant: String,
    tenant_name: String,
    /// What both envelopes sign as `agent_id`.
    principal: String,
    role: Role,
    is_operator: bool,
    credential: Credential,
    is_registered: bool,
    clearance: Classification,
    /// Whether it reaches only the namespaces of its grants and projects.
    confined: bool,
    grants: Vec<Grant>,
    projects: Vec<String>,
}

async fn whoami(call: Call, _: Nothing) -> Result<Identity> {
    let caller = &call.caller;
    Ok(Identity {
        is_registered: principals::find(&mut call.read().await?, &caller.principal).await?.is_some(),
        tenant: caller.tenant.to_string(),
        tenant_name: caller.roster.tenant.name.clone(),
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
