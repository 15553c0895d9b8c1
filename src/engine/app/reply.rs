//! An operation's response, together with what the surfaces need to know about how the request went.

use ai_memory_core::error::Result;
use ai_memory_core::model::into_object;
use ai_memory_federation::mesh::{QuorumMissed, QuorumOutcome};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Op;
use crate::governance::Held;

/// The member in which a [`Head`] travels to a peer, or is kept for a repeat of the request.
const HEAD: &str = "reply_head";

/// A response of type `T`. A handler returns a `Reply` only to set its [`Head`], and otherwise a plain `T`.
pub struct Reply<T = Value> {
    pub body: T,
    pub head: Head,
    /// Set if the request waits for approval. The body is then this value too, and not the usual response.
    pub held: Option<Held>,
    /// Set if the write is stored here, but too few other sites have it yet.
    pub quorum_missed: Option<QuorumMissed>,
    /// Whether this is the kept response to an earlier request with the same idempotency key.
    pub is_replayed: bool,
}

/// What a handler decides about an HTTP response besides its body.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// Whether the status is the one that the operation declares with [`Op::or_status`].
    pub has_other_status: bool,
    /// The version of the memory in the body, which becomes the `ETag`.
    pub version: Option<i64>,
}

impl<T> From<T> for Reply<T> {
    fn from(body: T) -> Self {
        Self { body, head: Head::default(), held: None, quorum_missed: None, is_replayed: false }
    }
}

impl<T> Reply<T> {
    pub fn with_version(body: T, version: i64) -> Self {
        Self { head: Head { version: Some(version), ..Head::default() }, ..body.into() }
    }

    pub fn with_other_status_if(has_other_status: bool, body: T) -> Self {
        Self { head: Head { has_other_status, ..Head::default() }, ..body.into() }
    }

    pub fn try_map<U, E>(self, convert: impl FnOnce(T) -> Result<U, E>) -> Result<Reply<U>, E> {
        let Self { body, head, held, quorum_missed, is_replayed } = self;
        Ok(Reply { body: convert(body)?, head, held, quorum_missed, is_replayed })
    }

    pub fn http_status(&self, op: &Op) -> u16 {
        const ACCEPTED: u16 = 202;
        if self.held.is_some() || self.quorum_missed.is_some() {
            ACCEPTED
        } else {
            op.other_status.filter(|_| self.head.has_other_status).unwrap_or(op.status)
        }
    }
}

impl Reply {
    pub fn held(held: Held) -> Result<Self> {
        let body = serde_json::to_value(&held)?;
        Ok(Self { held: Some(held), ..body.into() })
    }

    /// Records how many sites have the write. The body says so too, for clients that see nothing else.
    pub fn add_quorum_outcome(&mut self, outcome: QuorumOutcome) {
        let members = match outcome {
            QuorumOutcome::Met { acks } => json!({ "quorum_acks": acks }),
            QuorumOutcome::Missed(missed) => json!(self.quorum_missed.insert(missed)),
        };
        if let Some(body) = self.body.as_object_mut() {
            body.extend(into_object(members));
        }
    }

    /// The body with the head inside it, for [`Self::from_json`] to read.
    pub fn to_json(&self) -> Value {
        let mut body = self.body.clone();
        if let Some(members) = body.as_object_mut().filter(|_| self.head != Head::default()) {
            members.insert(HEAD.to_owned(), json!(self.head));
        }
        body
    }

    /// Reads a reply that came as JSON from a daemon, a peer or an idempotency receipt.
    pub fn from_json(mut body: Value) -> Self {
        let head = body.as_object_mut().and_then(|members| members.remove(HEAD));
        Self {
            head: head.and_then(|head| Head::deserialize(head).ok()).unwrap_or_default(),
            held: Held::deserialize(&body).ok(),
            quorum_missed: QuorumMissed::deserialize(&body).ok(),
            is_replayed: false,
            body,
        }
    }
}
