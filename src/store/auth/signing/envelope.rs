//! The bytes that a signature covers. `docs/guides/signing.md` specifies both envelopes.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Envelope, Fields, Kind, Object, Proof, Revision, SealedRevision, SignedRequest, TenantId, Time,
    WrittenTime,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ciborium::Value as Cbor;
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::keys::AgentKeys;

/// The name of the input field that holds an [`Attestation`].
pub const ATTESTATION: &str = "attestation";

/// The operations whose signed requests a revision keeps. Their names are defined here because a site checks
/// such a signature when it receives the revision, below the layer that has the operations.
pub const STORE_OPERATION: &str = "store";
pub const UPDATE_OPERATION: &str = "update";

/// An Ed25519 signature over the whole request, in RFC 8785 canonical JSON.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Attestation {
    /// The signature, in standard base64.
    pub signature: String,
    pub signed_at: WrittenTime,
    /// Any text of up to 128 bytes that is unique among the signer's requests.
    pub nonce: String,
    /// The revision that an edit applies to. The edit is refused unless this is the current revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The id of the key that signed. A signer with more than 128 keys needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
}

/// The fields that the write envelope of ai-memory 0.10 covers.
pub struct WriteEnvelope<'a> {
    pub agent_id: &'a str,
    pub namespace: &'a str,
    pub title: &'a str,
    pub kind: Kind,
    pub created_at: &'a str,
    pub content: &'a str,
}

impl WriteEnvelope<'_> {
    pub fn message(&self) -> Result<Vec<u8>> {
        cbor_map([
            ("_dst", "ai-memory/write/v1".into()),
            ("kind", self.kind.to_string().into()),
            ("title", self.title.into()),
            ("agent_id", self.agent_id.into()),
            ("namespace", self.namespace.into()),
            ("created_at", self.created_at.into()),
            ("content_sha256", Cbor::Bytes(Sha256::digest(self.content).to_vec())),
        ])
    }
}

/// Encodes a CBOR map. The members must already be in canonical order.
pub fn cbor_map<const N: usize>(members: [(&str, Cbor); N]) -> Result<Vec<u8>> {
    let map = Cbor::Map(members.into_iter().map(|(key, value)| (key.into(), value)).collect());
    let mut message = Vec::new();
    ciborium::into_writer(&map, &mut message).map_err(Error::internal)?;
    Ok(message)
}

pub fn request_message(tenant: TenantId, agent_id: &str, request: &SignedRequest) -> Result<Vec<u8>> {
    Ok(serde_json_canonicalizer::to_vec(&json!({
        "_dst": "ai-memory/request/v1",
        "agent_id": agent_id,
        "input": request.input,
        "nonce": request.nonce,
        "operation": request.operation,
        "parent": request.parent,
        "signed_at": request.signed_at.text,
        "tenant": tenant,
    }))?)
}

/// Whether the proof holds a request envelope with a valid signature by this key.
pub fn verify_request_proof(key: &VerifyingKey, tenant: TenantId, proof: &Proof) -> bool {
    let Envelope::Request(request) = &proof.envelope else { return false };
    verifies(key, request_message(tenant, &proof.agent_id, request), &proof.signature)
}

fn verifies(key: &VerifyingKey, message: Result<Vec<u8>>, signature: &str) -> bool {
    let signature = super::keys::signature_from_field("signature", signature);
    message
        .ok()
        .zip(signature.ok())
        .is_some_and(|(message, signature)| key.verify_strict(&message, &signature).is_ok())
}

/// Whether the revision has a signature that is by this key and matches its envelope.
fn is_signed_by(key: &VerifyingKey, tenant: TenantId, revision: &Revision) -> bool {
    let Some(Proof { agent_id, envelope, signature, .. }) = &revision.proof else { return false };
    let Fields { namespace, content, .. } = &revision.state.fields;
    let message = match envelope {
        Envelope::Request(request) => request_message(tenant, agent_id, request),
        Envelope::Write { title, kind, created_at } => {
            WriteEnvelope { agent_id, namespace, title, kind: *kind, created_at: &created_at.text, content }
                .message()
        }
    };
    verifies(key, message, signature)
}

/// Decodes a stored revision and verifies its digest and any signature. The error describes what is wrong.
pub fn verify_revision(
    sealed: &SealedRevision,
    tenant: TenantId,
    keys: &AgentKeys,
) -> Result<Revision, String> {
    let revision =
        serde_json::from_str::<Revision>(&sealed.body).ok().filter(|revision| revision.stamp == sealed.stamp);
    let revision = revision
        .filter(|_| sealed.is_intact())
        .ok_or_else(|| format!("revision {} differs from its digest", sealed.id))?;
    let is_unproved = revision.proof.as_ref().is_some_and(|proof| {
        !keys
            .get(&(proof.agent_id.clone(), proof.key_id.clone()))
            .is_some_and(|key| is_signed_by(key, tenant, &revision))
    });
    if is_unproved {
        Err(format!("the signature of revision {} is by no key of its author", sealed.id))
    } else {
        Ok(revision)
    }
}

/// Signs requests with an agent's key.
pub struct RequestSigner {
    pub tenant: TenantId,
    pub agent_id: String,
    pub key: SigningKey,
}

impl RequestSigner {
    /// Adds an attestation to the input.
    pub fn sign(&self, operation: &str, input: &mut Object) -> Result<()> {
        input.remove(ATTESTATION);
        let mut covered = input.clone();
        // Leave the capability token out, because the signed input is stored and the token is a secret.
        covered.remove(crate::auth::capability::CAPABILITY);
        let request = SignedRequest {
            operation: operation.to_owned(),
            signed_at: Time::now().into(),
            nonce: hex::encode(rand::random::<[u8; 16]>()),
            parent: None,
            input: covered,
        };
        let signature = self.key.sign(&request_message(self.tenant, &self.agent_id, &request)?);
        let SignedRequest { signed_at, nonce, parent, .. } = request;
        let attestation = Attestation {
            signature: STANDARD.encode(signature.to_bytes()),
            signed_at,
            nonce,
            parent,
            key_id: None,
        };
        input.insert(ATTESTATION.to_owned(), serde_json::to_value(attestation)?);
        Ok(())
    }
}
