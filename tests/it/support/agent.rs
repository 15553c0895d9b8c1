//! An agent that signs as docs/guides/signing.md says, with none of the product's code.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Api, digest, text, time_in, with};

pub const DEFAULT_TENANT: &str = "00000000-0000-0000-0000-000000000001";

pub struct Agent {
    pub id: String,
    key: SigningKey,
}

impl Agent {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), key: SigningKey::from_bytes(&rand::random()) }
    }

    pub fn enrolled(operator: &Api, id: &str) -> Self {
        let agent = Self::new(id);
        enrol(operator, id, &agent.public_key());
        agent
    }

    pub fn public_key(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.key.verifying_key().as_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> String {
        STANDARD.encode(self.key.sign(message).to_bytes())
    }

    /// The input that binds this key under the agent's own credential.
    pub fn binding(&self, tenant: &str) -> Value {
        let proof = self.sign(format!("ai-memory/bind/v1\n{tenant}\n{}", self.id).as_bytes());
        json!({ "pubkey": self.public_key(), "proof": proof })
    }

    /// The record of a lineage in which this key vouches for `next`.
    pub fn vouch(&self, head: &Value, step: &str, next: &Self) -> Value {
        let (head, key) = (hex::decode(text(head)).unwrap(), next.key.verifying_key());
        let message = digest([b"ai-memory/lineage/v1", &head[..], step.as_bytes(), key.as_bytes()]);
        json!({ "step": step, "pubkey": next.public_key(), "signature": self.sign(&message) })
    }

    /// Adds the envelope of ai-memory 0.10.
    pub fn sign_write(&self, write: Value) -> Value {
        let write = with(json!({ "created_at": time_in(0) }), write);
        let field = |name: &str, default: &str| write[name].as_str().unwrap_or(default).to_owned();
        let mut cbor = vec![0xA7];
        let mut push_text = |text: &str| {
            match u8::try_from(text.len()).unwrap() {
                short @ ..24 => cbor.push(0x60 + short),
                long => cbor.extend([0x78, long]),
            }
            cbor.extend(text.as_bytes());
        };
        for (key, value) in [
            ("_dst", "ai-memory/write/v1".to_owned()),
            ("kind", field("kind", "observation")),
            ("title", field("title", "")),
            ("agent_id", self.id.clone()),
            ("namespace", field("namespace", "global")),
            ("created_at", field("created_at", "")),
        ] {
            push_text(key);
            push_text(&value);
        }
        push_text("content_sha256");
        cbor.extend([0x58, 0x20]);
        cbor.extend(Sha256::digest(text(&write["content"])));
        with(write, json!({ "signature": self.sign(&cbor) }))
    }

    /// Adds the full envelope.
    pub fn sign_request(&self, operation: &str, input: Value) -> Value {
        self.sign_request_with(operation, input, json!({}))
    }

    /// `more` overrides members of what is signed.
    pub fn sign_request_with(&self, operation: &str, input: Value, more: Value) -> Value {
        let usual = json!({
            "_dst": "ai-memory/request/v1",
            "agent_id": self.id,
            "input": input,
            "nonce": rand::random::<u64>().to_string(),
            "operation": operation,
            "parent": null,
            "signed_at": time_in(0),
            "tenant": DEFAULT_TENANT,
        });
        // Compact JSON with sorted keys is canonical for the ASCII keys and whole numbers used here.
        let signed = with(usual, more);
        let signature = self.sign(signed.to_string().as_bytes());
        let attestation = json!({ "signature": signature, "signed_at": signed["signed_at"], "nonce": signed["nonce"], "parent": signed["parent"] });
        with(input, json!({ "attestation": attestation }))
    }
}

pub fn enrol(operator: &Api, id: &str, public_key: &str) {
    operator.post("/agents", json!({ "agent_id": id, "agent_type": "ai:test" })).expect(201);
    operator
        .put(&format!("/agents/{}/pubkey", id.replace('/', "%2F")), json!({ "pubkey_b64": public_key }))
        .ok();
}
