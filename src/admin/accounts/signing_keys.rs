use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Call, Decree, Method, Op};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::signing::keys::{self, BoundKey, Keyring};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

/// These are no MCP tools: text that a model has read must not be able to enrol a key.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new("bind_key", Access::Write, "Add a public key with which an agent signs", bind)
            .route(Method::Put, "/agents/{agent_id}/pubkey")
            .aliases(&[("pubkey_b64", "pubkey")])
            .command("agents bind-key", &[])
            .says("bound key {key_id} to {agent_id}")
            .example(
                json!({ "agent_id": "scribe", "pubkey": "B2azbkUqw_uKzv5Q7umqb6GcyNuh2Eu2fjFORDFkeSA" }),
            ),
        Op::new("revoke_key", Access::Write, "Revoke one of an agent's keys, or all, for good", revoke)
            .route(Method::Delete, "/agents/{agent_id}/pubkey")
            .command("agents revoke-key", &[])
            .says("revoked {revoked} keys of {agent_id}")
            .example(json!({ "agent_id": "scribe" })),
    ]
}

#[derive(Serialize, ToSchema)]
pub struct PublicKey {
    key_id: String,
    pubkey: String,
    bound_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    revoked_at: Option<Time>,
}

impl From<&BoundKey> for PublicKey {
    fn from(bound: &BoundKey) -> Self {
        Self {
            key_id: bound.id.clone(),
            pubkey: keys::encode(&bound.key),
            bound_at: bound.bound_at,
            revoked_at: bound.revoked_at,
        }
    }
}

#[derive(Deserialize, ToSchema)]
struct Bind {
    /// A registered agent.
    agent_id: String,
    /// An Ed25519 public key in base64, hex or PEM. `pubkey_b64` means the same.
    pubkey: String,
    /// What a principal that is no admin needs to bind its own key: that key's signature, in base64,
    /// over `ai-memory/bind/v1`, the tenant's id and the principal, with a line feed between them.
    proof: Option<String>,
    /// Also revoke the agent's other keys.
    #[serde(default)]
    replace: bool,
}

#[derive(Serialize, ToSchema)]
struct Bound {
    bound: bool,
    agent_id: String,
    key_id: String,
}

async fn bind(call: Call, Bind { agent_id, pubkey, proof, replace }: Bind) -> Result<Bound> {
    require_say_over(&call.caller, &agent_id)?;
    let key = keys::from_field("pubkey", &pubkey)?;
    if proof.is_some() || call.caller.require(Access::Admin).is_err() {
        let missing = || {
            Error::in_field(
                Code::Forbidden,
                "proof",
                "is required to bind your own key; `ai-memory login` sends it",
            )
        };
        let signature = keys::signature_from_field("proof", &proof.ok_or_else(missing)?)?;
        let message = keys::possession_message(call.caller.tenant, &agent_id);
        let unproved =
            |_| attestation::failed("the proof is not this key's signature for this tenant and principal");
        key.verify_strict(message.as_bytes(), &signature).map_err(unproved)?;
    }
    let revoking = if replace { Revoking::AllOthers } else { Revoking::None };
    call.decide(KeyChange { agent_id: agent_id.clone(), binding: Some(key), revoking }).await?;
    Ok(Bound { bound: true, agent_id, key_id: keys::key_id(&key) })
}

/// A name that anyone could claim is not enough.
fn require_say_over(caller: &Caller, agent_id: &str) -> Result<()> {
    if !caller.has_proved_to_be(agent_id) {
        caller.require(Access::Admin)?;
    }
    rules::agent_id("agent_id", agent_id)
}

#[derive(Deserialize, ToSchema)]
struct Revoke {
    /// A registered agent.
    agent_id: String,
    /// Only this key.
    key_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Revoked {
    /// How many keys.
    revoked: usize,
    agent_id: String,
}

async fn revoke(call: Call, Revoke { agent_id, key_id }: Revoke) -> Result<Revoked> {
    require_say_over(&call.caller, &agent_id)?;
    let revoking = key_id.map_or(Revoking::AllOthers, Revoking::One);
    let change = KeyChange { agent_id: agent_id.clone(), binding: None, revoking };
    Ok(Revoked { revoked: call.decide(change).await?, agent_id })
}

enum Revoking {
    None,
    One(String),
    AllOthers,
}

struct KeyChange {
    agent_id: String,
    binding: Option<VerifyingKey>,
    revoking: Revoking,
}

impl Decree for KeyChange {
    /// How many keys were revoked.
    type Outcome = usize;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<usize> {
        let agent_id = &self.agent_id;
        if principals::find(commit.conn(), agent_id).await?.is_none() {
            return Err(Error::new(
                Code::NotFound,
                format!("agent `{agent_id}` is not registered; register it first"),
            ));
        }
        let mut keyring = Keyring::load(commit, agent_id).await?;
        if let Revoking::One(id) = &self.revoking
            && !keyring.keys.iter().any(|bound| bound.id == *id)
        {
            return Err(Error::not_found(format_args!("key `{id}`")));
        }
        let revoked = keyring.revoke(commit, &caller.principal, |bound| match &self.revoking {
            Revoking::None => false,
            Revoking::One(id) => bound.id == *id,
            Revoking::AllOthers => Some(bound.key) != self.binding,
        });
        self.binding.map(|key| keyring.bind(commit, &caller.principal, key)).transpose()?;
        Ok(revoked)
    }
}
