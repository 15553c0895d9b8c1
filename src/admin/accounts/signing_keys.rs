//! Operations that bind and revoke the public keys with which agents sign.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::signing::keys::{self, BoundKey, Keyring};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const BIND_KEY: OpId<BindKeyRequest, BindKeyResponse> = OpId::new("bind_key");
pub const REVOKE_KEY: OpId<RevokeKeyRequest, RevokeKeyResponse> = OpId::new("revoke_key");

/// These operations are not MCP tools, so that a prompt injection cannot enrol a key.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new(BIND_KEY, Access::Write, "Add a public key with which an agent signs", bind)
            .route(Method::Put, "/agents/{agent_id}/pubkey")
            .aliases(&[("pubkey_b64", "pubkey")])
            .command("agents bind-key", &[])
            .prints("bound key {key_id} to {agent_id}")
            .example(
                json!({ "agent_id": "scribe", "pubkey": "B2azbkUqw_uKzv5Q7umqb6GcyNuh2Eu2fjFORDFkeSA" }),
            ),
        Op::new(REVOKE_KEY, Access::Write, "Revoke one of an agent's keys, or all, for good", revoke)
            .route(Method::Delete, "/agents/{agent_id}/pubkey")
            .command("agents revoke-key", &[])
            .prints("revoked {revoked} keys of {agent_id}")
            .example(json!({ "agent_id": "scribe" })),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PublicKey {
    pub key_id: String,
    pub pubkey: String,
    pub bound_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Time>,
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

#[derive(Deserialize, Serialize, ToSchema)]
pub struct BindKeyRequest {
    /// The id of a registered agent.
    pub agent_id: String,
    /// An Ed25519 public key in base64, hex or PEM. `pubkey_b64` is an alias.
    pub pubkey: String,
    /// The key's base64 signature over `ai-memory/bind/v1`, the tenant's id and the principal, joined by line
    /// feeds. A non-admin needs it to bind its own key.
    pub proof: Option<String>,
    /// Also revoke the agent's other keys.
    #[serde(default)]
    pub replace: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BindKeyResponse {
    pub bound: bool,
    pub agent_id: String,
    pub key_id: String,
}

async fn bind(
    ctx: RequestContext,
    BindKeyRequest { agent_id, pubkey, proof, replace }: BindKeyRequest,
) -> Result<BindKeyResponse> {
    authorize_key_change(&ctx.caller, &agent_id)?;
    let key = keys::from_field("pubkey", &pubkey)?;
    if proof.is_some() || ctx.caller.require(Access::Admin).is_err() {
        let missing = || {
            Error::in_field(
                Code::Forbidden,
                "proof",
                "is required to bind your own key; `ai-memory login` sends it",
            )
        };
        let signature = keys::signature_from_field("proof", &proof.ok_or_else(missing)?)?;
        let message = keys::possession_message(ctx.caller.tenant, &agent_id);
        let unproved =
            |_| attestation::failed("the proof is not this key's signature for this tenant and principal");
        key.verify_strict(message.as_bytes(), &signature).map_err(unproved)?;
    }
    let to_revoke = if replace { KeysToRevoke::AllOthers } else { KeysToRevoke::None };
    ctx.execute(KeyChange { agent_id: agent_id.clone(), to_bind: Some(key), to_revoke }).await?;
    Ok(BindKeyResponse { bound: true, agent_id, key_id: keys::key_id(&key) })
}

/// Requires the caller to be an admin, or to have proved that it is the agent. A name that it merely claims
/// is not enough.
fn authorize_key_change(caller: &Caller, agent_id: &str) -> Result<()> {
    if !caller.is_authenticated_as(agent_id) {
        caller.require(Access::Admin)?;
    }
    rules::agent_id("agent_id", agent_id)
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct RevokeKeyRequest {
    /// The id of a registered agent.
    pub agent_id: String,
    /// Revoke only the key with this id.
    pub key_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RevokeKeyResponse {
    /// The number of keys that were revoked.
    pub revoked: usize,
    pub agent_id: String,
}

async fn revoke(
    ctx: RequestContext,
    RevokeKeyRequest { agent_id, key_id }: RevokeKeyRequest,
) -> Result<RevokeKeyResponse> {
    authorize_key_change(&ctx.caller, &agent_id)?;
    let to_revoke = key_id.map_or(KeysToRevoke::AllOthers, KeysToRevoke::One);
    let change = KeyChange { agent_id: agent_id.clone(), to_bind: None, to_revoke };
    Ok(RevokeKeyResponse { revoked: ctx.execute(change).await?, agent_id })
}

enum KeysToRevoke {
    None,
    One(String),
    AllOthers,
}

struct KeyChange {
    agent_id: String,
    to_bind: Option<VerifyingKey>,
    to_revoke: KeysToRevoke,
}

impl Command for KeyChange {
    /// How many keys were revoked.
    type Outcome = usize;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<usize> {
        let agent_id = &self.agent_id;
        if principals::find(txn.conn(), agent_id).await?.is_none() {
            return Err(Error::new(
                Code::NotFound,
                format!("agent `{agent_id}` is not registered; register it first"),
            ));
        }
        let mut keyring = match (&self.to_bind, &self.to_revoke) {
            (Some(key), KeysToRevoke::None) => Keyring::load_to_bind(txn, agent_id, key).await?,
            _ => Keyring::load(txn, agent_id).await?,
        };
        if let KeysToRevoke::One(id) = &self.to_revoke
            && !keyring.keys.iter().any(|bound| bound.id == *id)
        {
            return Err(Error::not_found(format_args!("key `{id}`")));
        }
        let revoked = keyring.revoke(txn, &caller.principal, |bound| match &self.to_revoke {
            KeysToRevoke::None => false,
            KeysToRevoke::One(id) => bound.id == *id,
            KeysToRevoke::AllOthers => Some(bound.key) != self.to_bind,
        });
        self.to_bind.map(|key| keyring.bind(txn, &caller.principal, key)).transpose()?;
        Ok(revoked)
    }
}
