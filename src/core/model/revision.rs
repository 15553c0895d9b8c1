use serde::{Deserialize, Serialize};

use super::{Attachment, Kind, Object, State, TenantId, Time, WrittenTime, digest};

/// One immutable state of a memory, and how it came about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub parents: Vec<String>,
    /// The leaves that it was made in knowledge of, but whose conflict it leaves open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<String>,
    /// From the tenant's hybrid clock, and later than every parent's.
    pub stamp: Time,
    pub site: String,
    pub action: String,
    pub principal: String,
    pub agent: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// They hold until a later revision brings others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
}

/// A revision in its stored form. The id is a salted digest of the exact text, so equal ids mean
/// equal revisions at every site, and an id says nothing once the salt is erased.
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
    /// When it was made.
    pub fn date(&self) -> Time {
        self.state.ahead.map_or(self.stamp, |ahead| ahead.dated)
    }

    pub fn seal(&self, memory_id: &str) -> serde_json::Result<SealedRevision> {
        let salt: [u8; 16] = rand::random();
        let body = serde_json::to_string(self)?;
        let id = revision_id(&salt, memory_id, &body);
        Ok(SealedRevision { memory_id: memory_id.to_owned(), id, stamp: self.stamp, salt, body })
    }

    /// Whether its signature, if that is genuine, is by the signer of `state` and over its content.
    pub fn vouches_for(&self, state: &State) -> bool {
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
    /// A quick look, which may err towards yes.
    pub fn may_have_files(&self) -> bool {
        self.body.contains(r#""files":["#)
    }

    /// Whether the text is still what the id was made from.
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
    /// Standard base64.
    pub signature: String,
    pub agent_id: String,
    #[serde(flatten)]
    pub envelope: Envelope,
}

impl Proof {
    /// A signed create has the same id wherever it is replayed, so it meets its own tombstone.
    pub fn memory_id(&self, tenant: TenantId) -> String {
        uuid_from(digest("ai-memory/memory-id/v1", &[tenant.0.as_bytes(), self.signature.as_bytes()]))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "envelope", rename_all = "snake_case")]
pub enum Envelope {
    /// The envelope of ai-memory 0.10. It also covers the revision's namespace and content.
    Write { title: String, kind: Kind, created_at: WrittenTime },
    /// The whole request.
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
