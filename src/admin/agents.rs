use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::signing_keys::PublicKey;
use crate::access::{Access, Caller, Credential, Role, keys};
use crate::app::{Call, Method, Nothing, Op};
use crate::db::{Conn, Row, Sql, Table, args};
use crate::error::Result;
use crate::journal::{Commit, Entry, RecordKind, SingleChange};
use crate::model::{Family, Time, rules};

const PRINCIPALS: Table = Table {
    name: "principals",
    key: &["id"],
    columns: &["agent_type", "capabilities", "registered_at", "stamp"],
};
const SELECT: &str =
    "SELECT id, agent_type, capabilities, registered_at, stamp FROM principals WHERE tenant_id = @tenant";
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

fn decode(row: &Row) -> Result<Agent> {
    Ok(Agent {
        registration: Registration {
            agent_id: row.get("id")?,
            agent_type: row.get("agent_type")?,
            capabilities: row.json("capabilities")?,
        },
        registered_at: row.time("registered_at")?,
        last_seen_at: row.time("stamp")?,
        keys: Vec::new(),
    })
}

pub(super) async fn find(conn: &mut Conn, id: &str) -> Result<Option<Agent>> {
    Ok(conn.map(Sql::new(SELECT).push(" AND id = ?").bind(id), decode).await?.pop())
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
    rules::require(
        capabilities.len() <= MAX_CAPABILITIES,
        "capabilities",
        format_args!("at most {MAX_CAPABILITIES} are allowed"),
    )?;
    capabilities.iter().try_for_each(|capability| rules::short_text("capabilities", capability))?;
    call.commit(Registering(call.caller.clone(), registration.clone())).await?;
    Ok(Registered { registered: true, id: agent_id.clone(), registration })
}

struct Registering(Caller, Registration);

impl SingleChange for Registering {
    type Outcome = ();

    /// Registering again never touches an agent's keys, and only it or an admin may change the rest.
    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let Self(caller, new) = self;
        let known = find(commit.conn(), &new.agent_id).await?;
        if known.as_ref().is_some_and(|known| known.registration != *new) && caller.principal != new.agent_id
        {
            caller.require(Access::Admin)?;
        }
        let stamp = commit.stamp();
        let registered_at = known.map_or(stamp, |known| known.registered_at);
        let capabilities = serde_json::to_string(&new.capabilities)?;
        commit.stage(PRINCIPALS.upsert(vec![args![
            &new.agent_id,
            &new.agent_type,
            capabilities,
            registered_at,
            stamp
        ]]));
        commit.record(Entry::new(
            &caller.principal,
            RecordKind::Principal,
            "register",
            vec![new.agent_id.clone()],
        ));
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
struct Agents {
    agents: Vec<Agent>,
    count: usize,
}

async fn list(call: Call, _: Nothing) -> Result<Agents> {
    let mut conn = call.read().await?;
    let mut agents = conn.map(Sql::new(SELECT).push(" ORDER BY id"), decode).await?;
    for agents in agents.chunks_mut(1024) {
        let bound = keys::bound_to(
            &mut conn,
            agents.iter().map(|agent| agent.registration.agent_id.clone()).collect(),
        )
        .await?;
        for agent in agents {
            agent.keys = bound
                .iter()
                .filter(|key| key.principal == agent.registration.agent_id)
                .map(Into::into)
                .collect();
        }
    }
    Ok(Agents { count: agents.len(), agents })
}

#[derive(Serialize, ToSchema)]
struct Identity {
    /// What the full envelope signs as `tenant`.
    tenant: String,
    /// What both envelopes sign as `agent_id`.
    principal: String,
    role: Role,
    credential: Credential,
    is_registered: bool,
}

async fn whoami(call: Call, _: Nothing) -> Result<Identity> {
    let is_registered = find(&mut call.read().await?, &call.caller.principal).await?.is_some();
    let Caller { tenant, principal, role, credential, .. } = call.caller;
    Ok(Identity { tenant: tenant.to_string(), principal, role, credential, is_registered })
}
