//! Checks that a signal, a checkpoint's verdict or a frozen routine matches what its agent signed.
//!
//! The checks work on the body's JSON, so that a row from a peer is held to the same rule as a record that is
//! read here.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Envelope, Object, Proof, TenantId, digest, uuid_from};
use serde::Deserialize;
use serde_json::{Value, json};

use super::coordination::{Body, CoordinationKind, Record};
use crate::auth::signing::envelope;
use crate::auth::signing::keys::AgentKeys;

pub const SEND: &str = "signal_send";
pub const RESOLVE: &str = "checkpoint_resolve";
pub const FREEZE: &str = "routine_freeze";

const CONTENT: [&str; 8] = [
    "namespace",
    "subject",
    "to_agent",
    "body",
    "signal_type",
    "in_reply_to",
    "correlation_id",
    "reference_ids",
];
const VERDICT: [&str; 3] = ["state", "resolution", "resolution_note"];

/// Returns the members of a coordination record's body that never change, from which its id is derived.
pub fn immutable_members(body: &Value) -> Value {
    ["nonce", "task", "content", "gate", "condition", "plan"].map(|member| body[member].clone()).into()
}

/// The parts of a coordination record that are checked against an agent's signature.
pub struct SignedPayload<'a> {
    pub kind: CoordinationKind,
    pub id: &'a str,
    pub namespace: &'a str,
    pub owner: &'a str,
    pub body: Value,
}

impl<B: Body> Record<B> {
    pub fn signed_payload(&self) -> Result<SignedPayload<'_>> {
        let Self { id, namespace, owner, body, .. } = self;
        Ok(SignedPayload { kind: B::KIND, id, namespace, owner, body: serde_json::to_value(body)? })
    }

    /// Sets the record's id to a digest of its terms, so that a signature on the id also covers the terms.
    pub fn with_id_from_terms(self) -> Result<Self> {
        Ok(Self { id: self.signed_payload()?.id_from_terms()?, ..self })
    }
}

impl SignedPayload<'_> {
    fn id_from_terms(&self) -> Result<String> {
        let terms = serde_json_canonicalizer::to_vec(&immutable_members(&self.body))?;
        Ok(uuid_from(digest(
            "ai-memory/terms/v1",
            &[self.owner.as_bytes(), self.namespace.as_bytes(), &terms],
        )))
    }

    pub fn has_original_terms(&self) -> bool {
        !matches!(self.kind, CoordinationKind::Checkpoint | CoordinationKind::Routine)
            || self.id_from_terms().is_ok_and(|id| id == self.id)
    }

    pub fn proof(&self) -> Option<Proof> {
        Proof::deserialize(&self.body["testimony"]["proof"]).ok()
    }

    /// Whether the record has its original terms and matches its agent's signature. An unsigned record needs
    /// only the former.
    pub fn matches_signature(&self, tenant: TenantId, keys: &AgentKeys) -> bool {
        let is_proved = |proof: Proof| {
            let key = keys.get(&(proof.agent_id.clone(), proof.key_id.clone()));
            self.matches_signed_request(tenant, &proof)
                && key.is_some_and(|key| {
                    self.body["testimony"]["agent_key"] == hex::encode(key)
                        && envelope::verify_request_proof(key, tenant, &proof)
                })
        };
        self.has_original_terms() && self.proof().is_none_or(is_proved)
    }

    fn matches_signed_request(&self, tenant: TenantId, proof: &Proof) -> bool {
        let (Envelope::Request(request), body) = (&proof.envelope, &self.body) else { return false };
        let input = &request.input;
        let content = &body["content"];
        let names_it = input.get("id").is_some_and(|id| id == self.id);
        match (self.kind, request.operation.as_str()) {
            (CoordinationKind::Signal, SEND) => {
                proof.agent_id == self.owner
                    && proof.memory_id(tenant) == self.id
                    && content["namespace"] == self.namespace
                    && (content["correlation_id"].is_null() || content["correlation_id"] == body["thread"])
                    && matches_input(input, content, &CONTENT)
            }
            (CoordinationKind::Checkpoint, RESOLVE) => {
                names_it
                    && body["resolved_by"] == proof.agent_id
                    && matches_input(input, &body["verdict"], &VERDICT)
            }
            (CoordinationKind::Routine, FREEZE) => names_it,
            _ => false,
        }
    }
}

/// Whether each of these members of `recorded` equals the input's value, or its default if the input omits
/// it.
fn matches_input(input: &Object, recorded: &Value, members: &[&str]) -> bool {
    let defaults = json!({ "body": {}, "signal_type": "notify", "reference_ids": [] });
    let said = |member: &str| input.get(member).filter(|value| !value.is_null()).unwrap_or(&defaults[member]);
    members.iter().all(|member| recorded[member] == *said(member))
}
