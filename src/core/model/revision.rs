//! Revisions, which are the immutable states of a memory, and the signatures that they carry.

use serde::{Deserialize, Serialize};

use super::{Attachment, Kind, Object, State, TenantId, Time, WrittenTime, digest};

/// One immutable state of a memory, with its parents, author and action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub parents: Vec<String>,
    /// The conflicting leaves that were known when this revision was made, and that it does not resolve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<String>,
    /// A timestamp from the tenant's hybrid logical clock, later than every parent's.
    pub stamp: Time,
    pub site: String,
    pub action: String,
    pub principal: String,
    pub agent: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// The memory's files, which stay current until a later revision has others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
}

/// A revision in its stored form. The id is a salted digest of the exact text, so equal ids mean equal
/// revisions at every site, and an id reveals nothing once the salt is erased.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SealedRevision {
    pub memory_id: String,
    pub id: String,
    pub stamp: Time,
    #[serde(with = "hex")]
    pub salt: [u8; 16],
    pub body: String,
}

impl Revision {
    /// Returns when the revision was made, which may be before its stamp if a clock ran fast.
    pub fn date(&self) -> Time {
        self.state.ahead.map_or(self.stamp, |ahead| ahead.dated)
    }

    pub fn seal(&self, memory_id: &str) -> serde_json::Result<SealedRevision> {
        let salt: [u8; 16] = rand::random();
        let body = serde_json::to_string(self)?;
        let id = revision_id(&salt, memory_id, &body);
        Ok(SealedRevision { memory_id: memory_id.to_owned(), id, stamp: self.stamp, salt, body })
    }

    /// Whether this revision's signature is by the signer of `state` and covers its content. The signature
    /// itself is not verified here.
    pub fn signature_covers(&self, state: &State) -> bool {
        let content = &state.fields.content;
        let covers_content = |proof: &Proof| match &proof.envelope {
            Envelope::Write { .. } => self.state.fields.content == *content,
            Envelope::Request(request) => {
                request.input.get("content").is_some_and(|signed| signed == content)
            }
        };
        let is_by_signer = |proof: &&Proof| state.signed_by.as_ref() == Some(&proof.agent_id);
        self.proof.as_ref().filter(is_by_signer).is_some_and(covers_content)
    }
}

impl SealedRevision {
    /// A cheap test for files that does not parse the body. It may give false positives.
    pub fn may_have_files(&self) -> bool {
        self.body.contains(r#""files":["#)
    }

    /// Whether the body still hashes to the id.
    pub fn is_intact(&self) -> bool {
        self.id == revision_id(&self.salt, &self.memory_id, &self.body)
    }
}

fn revision_id(salt: &[u8], memory_id: &str, body: &str) -> String {
    digest("ai-memory/revision/v1", &[salt, memory_id.as_bytes(), body.as_bytes()]).to_string()
}

/// A verified signature, with what is needed to verify it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub key_id: String,
    /// The Ed25519 signature, in standard base64.
    pub signature: String,
    pub agent_id: String,
    #[serde(flatten)]
    pub envelope: Envelope,
}

impl Proof {
    /// Derives a new memory's id from the signature. A replayed create thus gets the same id at any site, and
    /// is stopped by the tombstone if that memory was deleted.
    pub fn memory_id(&self, tenant: TenantId) -> String {
        uuid_from(digest("ai-memory/memory-id/v1", &[tenant.0.as_bytes(), self.signature.as_bytes()]))
    }
}

/// The format and contents of the message that a signature covers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "envelope", rename_all = "snake_case")]
pub enum Envelope {
    /// The envelope of ai-memory 0.10. It also covers the revision's namespace and content.
    Write { title: String, kind: Kind, created_at: WrittenTime },
    /// An envelope that covers the whole request.
    Request(SignedRequest),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedRequest {
    pub operation: String,
    pub signed_at: WrittenTime,
    pub nonce: String,
    pub parent: Option<String>,
    pub input: Object,
}

pub fn uuid_from(hash: blake3::Hash) -> String {
    uuid::Builder::from_random_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
        .into_uuid()
        .to_string()
}
