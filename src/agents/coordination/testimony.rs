//! Who vouches for a signal, a verdict or a frozen routine.
//!
//! The site seals what it recorded. An agent that signed its request has said it in its own name, which
//! holds at any site, and against the site too.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Proof, TenantId};
use ai_memory_core::words;
use ai_memory_engine::app::{App, Call};
use ai_memory_engine::write::authorship::{Authorship, Notary};
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::auth::{Caller, Seal};
use ai_memory_store::db::Conn;
use ai_memory_store::tables::sworn::Sworn;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// Checks a request's signature, and has it spent with the request's first change.
pub async fn hear(call: &Call, operation: &str) -> Result<Authorship> {
    let mut notary = Notary::new(&call.app, &call.caller, Authoring::Attests);
    let authorship = notary.check_request(&call.caller, operation, call.signed.clone()).await?;
    authorship.proof().cloned().into_iter().for_each(|proof| call.carry(proof));
    Ok(authorship)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Testimony {
    seal: Option<Seal>,
    proof: Option<Proof>,
    #[serde(with = "hex")]
    agent_key: Vec<u8>,
}

fn message(tenant: TenantId, statement: &Value) -> Result<Vec<u8>> {
    Ok(serde_json_canonicalizer::to_vec(
        &json!({ "_dst": "ai-memory/statement/v1", "statement": statement, "tenant": tenant }),
    )?)
}

words! {
    /// The agent's own signature, only a site's word for who the agent was, or neither.
    Vouching { AgentAttested, SelfSigned, Unsigned }
}

#[derive(Serialize, ToSchema)]
pub struct Signed {
    pub attest_level: Vouching,
    /// The principal, or `site` for the key of the site that recorded it.
    signed_by: Option<String>,
    #[schema(value_type = Vec<i32>)]
    signature: Vec<u8>,
    /// The request that the agent signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    proof: Option<Proof>,
}

impl Testimony {
    pub fn of_the_site(app: &App, tenant: TenantId, statement: &Value) -> Result<Self> {
        let message = message(tenant, statement)?;
        Ok(Self {
            seal: app.writer.signers().site.as_ref().map(|key| Seal::of(key, &message)),
            ..Self::default()
        })
    }

    /// With the caller's own signature too, if it gave one.
    pub async fn given(
        app: &App,
        (caller, authorship): (&Caller, &Authorship),
        conn: &mut Conn,
        namespace: &str,
        statement: &Value,
    ) -> Result<Self> {
        if authorship.proof().is_none() && caller.must_sign_in(namespace) {
            return Err(attestation::failed(format!(
                "what `{}` says in `{namespace}` must be signed with a bound key",
                caller.principal
            )));
        }
        let proof = authorship.kept_proof().cloned();
        let key = match &proof {
            Some(proof) => key_of(conn, proof).await?,
            None => None,
        };
        Ok(Self {
            proof,
            agent_key: key.map(|key| key.to_bytes().to_vec()).unwrap_or_default(),
            ..Self::of_the_site(app, caller.tenant, statement)?
        })
    }

    /// With the public key that goes with the signature.
    pub fn shown(self) -> (Signed, Vec<u8>) {
        let (attest_level, signed_by, signature, key) = match (&self.proof, self.seal) {
            (Some(proof), _) => {
                let signature =
                    keys::decode_base64::<64>(&proof.signature).map(Vec::from).unwrap_or_default();
                (Vouching::AgentAttested, Some(proof.agent_id.clone()), signature, self.agent_key)
            }
            (None, Some(seal)) => {
                (Vouching::SelfSigned, Some("site".to_owned()), seal.signature.into(), seal.signer.into())
            }
            (None, None) => (Vouching::Unsigned, None, Vec::new(), Vec::new()),
        };
        (Signed { attest_level, signed_by, signature, proof: self.proof }, key)
    }

    /// Whether the statement is still what was sealed, by whichever site.
    pub fn is_intact(&self, tenant: TenantId, statement: &Value) -> Result<bool> {
        let message = message(tenant, statement)?;
        Ok(self.seal.is_none_or(|seal| seal.covers(&message)))
    }

    pub async fn verify(&self, call: &Call, record: Sworn<'_>, statement: &Value) -> Result<bool> {
        let (tenant, mut signers) = (call.caller.tenant, AgentKeys::new());
        let is_vouched_for = match &self.proof {
            Some(proof) => {
                let key = key_of(&mut call.read().await?, proof).await?;
                signers.extend(key.map(|key| ((proof.agent_id.clone(), proof.key_id.clone()), key)));
                true
            }
            None => {
                let trust = Trust::of(&call.app.config)?;
                self.seal.is_some_and(|seal| seal.trusted_key(&trust).is_some())
            }
        };
        Ok(is_vouched_for && self.is_intact(tenant, statement)? && record.is_as_signed(tenant, &signers))
    }
}

/// A key that was revoked since still vouches for what it signed.
async fn key_of(conn: &mut Conn, proof: &Proof) -> Result<Option<VerifyingKey>> {
    Ok(keys::bound_to(conn, vec![proof.agent_id.clone()])
        .await?
        .into_iter()
        .find(|bound| bound.id == proof.key_id)
        .map(|bound| bound.key))
}
