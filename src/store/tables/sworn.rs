//! What an agent's signature on a signal, a verdict or a frozen routine must come to.
//!
//! It goes by a body's JSON, so that a peer's row is held to the same rule as a record that is read here.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Envelope, Object, Proof, TenantId, digest, uuid_from};
use serde::Deserialize;
use serde_json::{Value, json};

use super::coordination::{Body, Record, Sort};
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

/// The members of a body that never change.
pub fn terms_of(body: &Value) -> Value {
    ["nonce", "task", "content", "gate", "condition", "plan"].map(|member| body[member].clone()).into()
}

pub struct Sworn<'a> {
    pub sort: Sort,
    pub id: &'a str,
    pub namespace: &'a str,
    pub owner: &'a str,
    pub body: Value,
}

impl<B: Body> Record<B> {
    pub fn sworn(&self) -> Result<Sworn<'_>> {
        let Self { id, namespace, owner, body, .. } = self;
        Ok(Sworn { sort: B::SORT, id, namespace, owner, body: serde_json::to_value(body)? })
    }

    /// So that whoever signs for the id has signed for the terms.
    pub fn named_after_its_terms(self) -> Result<Self> {
        Ok(Self { id: self.sworn()?.id_by_terms()?, ..self })
    }
}

impl Sworn<'_> {
    fn id_by_terms(&self) -> Result<String> {
        let terms = serde_json_canonicalizer::to_vec(&terms_of(&self.body))?;
        Ok(uuid_from(digest(
            "ai-memory/terms/v1",
            &[self.owner.as_bytes(), self.namespace.as_bytes(), &terms],
        )))
    }

    pub fn has_its_first_terms(&self) -> bool {
        !matches!(self.sort, Sort::Checkpoint | Sort::Routine)
            || self.id_by_terms().is_ok_and(|id| id == self.id)
    }

    pub fn proof(&self) -> Option<Proof> {
        Proof::deserialize(&self.body["testimony"]["proof"]).ok()
    }

    /// True too if no agent has signed it.
    pub fn is_as_signed(&self, tenant: TenantId, keys: &AgentKeys) -> bool {
        let is_proved = |proof: Proof| {
            let key = keys.get(&(proof.agent_id.clone(), proof.key_id.clone()));
            self.is_what_was_said(tenant, &proof)
                && key.is_some_and(|key| {
                    self.body["testimony"]["agent_key"] == hex::encode(key)
                        && envelope::proves_request(key, tenant, &proof)
                })
        };
        self.has_its_first_terms() && self.proof().is_none_or(is_proved)
    }

    fn is_what_was_said(&self, tenant: TenantId, proof: &Proof) -> bool {
        let (Envelope::Request(request), body) = (&proof.envelope, &self.body) else { return false };
        let (input, content) = (&request.input, &body["content"]);
        let names_it = input.get("id").is_some_and(|id| id == self.id);
        match (self.sort, request.operation.as_str()) {
            (Sort::Signal, SEND) => {
                proof.agent_id == self.owner
                    && proof.memory_id(tenant) == self.id
                    && content["namespace"] == self.namespace
                    && (content["correlation_id"].is_null() || content["correlation_id"] == body["thread"])
                    && comes_to(input, content, &CONTENT)
            }
            (Sort::Checkpoint, RESOLVE) => {
                names_it
                    && body["resolved_by"] == proof.agent_id
                    && comes_to(input, &body["verdict"], &VERDICT)
            }
            (Sort::Routine, FREEZE) => names_it,
            _ => false,
        }
    }
}

/// Whether each of these members is recorded as the input gave it, or else as its default.
fn comes_to(input: &Object, recorded: &Value, members: &[&str]) -> bool {
    let defaults = json!({ "body": {}, "signal_type": "notify", "reference_ids": [] });
    let said = |member: &str| input.get(member).filter(|value| !value.is_null()).unwrap_or(&defaults[member]);
    members.iter().all(|member| recorded[member] == *said(member))
}
