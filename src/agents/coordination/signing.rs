//! Signatures on signals, checkpoint verdicts and frozen routines.
//!
//! The site signs what it recorded. If the agent signed its request, that signature is kept too. It can be
//! verified at any site, without trusting the site that recorded it.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Proof, TenantId};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{App, RequestContext};
use ai_memory_engine::write::authorship::{Authorship, SignatureVerifier};
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::auth::{Caller, SiteSignature};
use ai_memory_store::db::Conn;
use ai_memory_store::tables::signed_payload::SignedPayload;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// Verifies the request's signature, if it has one, and arranges for the request's first write to mark it as
/// spent.
pub async fn verify_request(ctx: &RequestContext, operation: &str) -> Result<Authorship> {
    let mut verifier = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Attests);
    let authorship = verifier.verify_stored_request(&ctx.caller, operation, ctx.signed.clone()).await?;
    if let Some(proof) = authorship.proof().cloned() {
        ctx.add_commit_hook(proof);
    }
    Ok(authorship)
}

/// The signatures stored with a coordination record: the site's, and the agent's if it signed its request.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordSignature {
    seal: Option<SiteSignature>,
    proof: Option<Proof>,
    #[serde(with = "hex")]
    agent_key: Vec<u8>,
}

fn signing_message(tenant: TenantId, statement: &Value) -> Result<Vec<u8>> {
    Ok(serde_json_canonicalizer::to_vec(
        &json!({ "_dst": "ai-memory/statement/v1", "statement": statement, "tenant": tenant }),
    )?)
}

string_enum! {
    /// Who vouches for a record's author: the agent's own signature (`agent_attested`), only a site's
    /// signature (`self_signed`), or nobody (`unsigned`).
    Vouching { AgentAttested, SelfSigned, Unsigned }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Signed {
    pub attest_level: Vouching,
    /// The principal that signed, or `site` if the recording site signed with its own key.
    pub signed_by: Option<String>,
    #[schema(value_type = Vec<i32>)]
    pub signature: Vec<u8>,
    /// The request that the agent signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub proof: Option<Proof>,
}

impl RecordSignature {
    /// Signs `statement` with the site's key alone, if the site has one.
    pub fn sign_as_site(app: &App, tenant: TenantId, statement: &Value) -> Result<Self> {
        let message = signing_message(tenant, statement)?;
        Ok(Self {
            seal: app.writer.signers().site.as_ref().map(|key| SiteSignature::sign(key, &message)),
            ..Self::default()
        })
    }

    /// Signs `statement` with the site's key, and adds the caller's own signature if it gave one. Fails if
    /// the caller must sign in `namespace` and did not.
    pub async fn sign_for_caller(
        app: &App,
        caller: &Caller,
        authorship: &Authorship,
        conn: &mut Conn,
        namespace: &str,
        statement: &Value,
    ) -> Result<Self> {
        if authorship.proof().is_none() && caller.requires_signature_in(namespace) {
            return Err(attestation::failed(format!(
                "what `{}` says in `{namespace}` must be signed with a bound key",
                caller.principal
            )));
        }
        let proof = authorship.proof_to_store().cloned();
        let key = match &proof {
            Some(proof) => find_signing_key(conn, proof).await?,
            None => None,
        };
        Ok(Self {
            proof,
            agent_key: key.map(|key| key.to_bytes().to_vec()).unwrap_or_default(),
            ..Self::sign_as_site(app, caller.tenant, statement)?
        })
    }

    /// Returns the signature in its API form, and the public key that verifies it.
    pub fn into_view(self) -> (Signed, Vec<u8>) {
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

    /// Whether `statement` matches the site's signature, whichever site made it. This is also true if there
    /// is no such signature.
    pub fn is_intact(&self, tenant: TenantId, statement: &Value) -> Result<bool> {
        let message = signing_message(tenant, statement)?;
        Ok(self.seal.is_none_or(|seal| seal.verifies(&message)))
    }

    /// Whether the record is unchanged since its agent, or else a trusted site, signed it.
    pub async fn verify(
        &self,
        ctx: &RequestContext,
        record: SignedPayload<'_>,
        statement: &Value,
    ) -> Result<bool> {
        let tenant = ctx.caller.tenant;
        let mut signers = AgentKeys::new();
        let has_trusted_signer = match &self.proof {
            Some(proof) => {
                let key = find_signing_key(&mut ctx.read().await?, proof).await?;
                signers.extend(key.map(|key| ((proof.agent_id.clone(), proof.key_id.clone()), key)));
                true
            }
            None => {
                let trust = TrustedKeys::load_for_request(&ctx.app.config)?;
                self.seal.is_some_and(|seal| seal.trusted_key(&trust).is_some())
            }
        };
        Ok(has_trusted_signer
            && self.is_intact(tenant, statement)?
            && record.matches_signature(tenant, &signers))
    }
}

/// Finds the public key that made `proof`. Revoked keys are included, because what they signed before remains
/// valid.
async fn find_signing_key(conn: &mut Conn, proof: &Proof) -> Result<Option<VerifyingKey>> {
    Ok(keys::bound_to(conn, vec![proof.agent_id.clone()])
        .await?
        .into_iter()
        .find(|bound| bound.id == proof.key_id)
        .map(|bound| bound.key))
}
