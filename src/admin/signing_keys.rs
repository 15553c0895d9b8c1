use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::agents;
use crate::access::Access;
use crate::access::keys::{self, BoundKey};
use crate::app::{Call, Method, Op};
use crate::db::{Table, args};
use crate::error::{Code, Error, Result};
use crate::journal::{Commit, Entry, RecordKind, SingleChange};
use crate::model::{Time, rules};

const SIGNING_KEYS: Table = Table {
    name: "signing_keys",
    key: &["principal", "key_id"],
    columns: &["public_key", "bound_at", "revoked_at"],
};
/// A signature names no key, so each live one may have to be tried.
const MAX_LIVE_KEYS: usize = 64;

/// These are no MCP tools: text that a model has read must not be able to enrol a key.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new("bind_key", Access::Admin, "Add a public key with which an agent signs", bind)
            .route(Method::Put, "/agents/{agent_id}/pubkey")
            .aliases(&[("pubkey_b64", "pubkey")])
            .command("agents bind-key", &[])
            .says("bound key {key_id} to {agent_id}")
            .example(
                json!({ "agent_id": "scribe", "pubkey": "B2azbkUqw_uKzv5Q7umqb6GcyNuh2Eu2fjFORDFkeSA" }),
            ),
        Op::new("revoke_key", Access::Admin, "Revoke one of an agent's keys, or all, for good", revoke)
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

async fn bind(call: Call, Bind { agent_id, pubkey, replace }: Bind) -> Result<Bound> {
    let unusable = || {
        Error::invalid(
            "pubkey",
            "is no usable Ed25519 public key; `pubkey` or `pubkey_b64` takes 32 bytes in base64",
        )
    };
    let key = keys::decode(&pubkey).ok_or_else(unusable)?;
    let revoking = if replace { Revoking::AllOthers } else { Revoking::None };
    call.commit(KeyChange {
        actor: call.caller.principal.clone(),
        agent_id: agent_id.clone(),
        binding: Some(key),
        revoking,
    })
    .await?;
    Ok(Bound { bound: true, agent_id, key_id: keys::key_id(&key) })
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
    let revoking = key_id.map_or(Revoking::AllOthers, Revoking::One);
    let change = KeyChange {
        actor: call.caller.principal.clone(),
        agent_id: agent_id.clone(),
        binding: None,
        revoking,
    };
    Ok(Revoked { revoked: call.commit(change).await?, agent_id })
}

enum Revoking {
    None,
    One(String),
    AllOthers,
}

struct KeyChange {
    actor: String,
    agent_id: String,
    binding: Option<VerifyingKey>,
    revoking: Revoking,
}

impl SingleChange for KeyChange {
    /// How many keys were revoked.
    type Outcome = usize;

    async fn decide(&self, commit: &mut Commit) -> Result<usize> {
        let agent_id = &self.agent_id;
        rules::agent_id("agent_id", agent_id)?;
        if agents::find(commit.conn(), agent_id).await?.is_none() {
            return Err(Error::new(
                Code::NotFound,
                format!("agent `{agent_id}` is not registered; register it first"),
            ));
        }
        let known = keys::bound_to(commit.conn(), vec![agent_id.clone()]).await?;
        let (doomed, kept): (Vec<&BoundKey>, Vec<&BoundKey>) =
            known.iter().filter(|bound| bound.revoked_at.is_none()).partition(|bound| match &self.revoking {
                Revoking::None => false,
                Revoking::One(id) => bound.id == *id,
                Revoking::AllOthers => Some(bound.key) != self.binding,
            });
        if let Revoking::One(id) = &self.revoking
            && !known.iter().any(|bound| bound.id == *id)
        {
            return Err(Error::not_found(format_args!("key `{id}`")));
        }
        if let Some(key) = self.binding.filter(|key| !kept.iter().any(|bound| bound.key == *key)) {
            if known.iter().any(|bound| bound.key == key) {
                return Err(Error::conflict(
                    "this key was revoked, and a revocation is final; make a new key",
                ));
            }
            rules::require(
                kept.len() < MAX_LIVE_KEYS,
                "pubkey",
                format_args!("an agent may have {MAX_LIVE_KEYS} keys; revoke one"),
            )?;
            let bound = BoundKey {
                principal: agent_id.clone(),
                id: keys::key_id(&key),
                key,
                bound_at: commit.stamp(),
                revoked_at: None,
            };
            self.stage(commit, "bind_key", &bound);
        }
        for bound in &doomed {
            let revoked = BoundKey { revoked_at: Some(commit.stamp()), ..(*bound).clone() };
            self.stage(commit, "revoke_key", &revoked);
        }
        Ok(doomed.len())
    }
}

impl KeyChange {
    fn stage(&self, commit: &mut Commit, action: &'static str, bound: &BoundKey) {
        let row =
            args![&bound.principal, &bound.id, &bound.key.as_bytes()[..], bound.bound_at, bound.revoked_at];
        commit.stage(SIGNING_KEYS.upsert(vec![row]));
        commit.record(Entry::new(
            &self.actor,
            RecordKind::SigningKey,
            action,
            vec![format!("{}#{}", bound.principal, bound.id)],
        ));
    }
}
