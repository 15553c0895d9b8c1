//! A memory: its fields, the state that a revision records, its usage, and the view that clients get.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    AttachmentKind, AttestLevel, Audience, Classification, ConfidenceSource, ExpirySource, Kind,
    LifecycleState, Object, Permission, Scope, Tier, Time, Turn, WrittenTime, metadata,
};

pub const DEFAULT_PRIORITY: u8 = 5;
pub const MAX_PRIORITY: u8 = 10;
/// The metadata key for the time at which this text was stored again, after another memory with the same
/// title.
pub const RESTATED_AT: &str = "restated_at";
/// The metadata key that marks a captured session record as deliberately shared by its owner.
pub const SHARED_KEY: &str = "shared_by_owner";
const ACCESSES_TO_PROMOTE: i64 = 5;
const ACCESSES_PER_PRIORITY: i64 = 10;

/// A range of bytes in a source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Citation {
    pub uri: String,
    pub accessed_at: WrittenTime,
    /// SHA-256 of the source, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

/// The fields of a memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = MemoryFields)]
pub struct Fields {
    pub title: String,
    pub content: String,
    pub namespace: String,
    /// The end user to whom the memory belongs. It never changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    pub tier: Tier,
    pub tags: Vec<String>,
    pub priority: u8,
    pub confidence: f64,
    pub confidence_source: ConfidenceSource,
    pub source: String,
    pub memory_kind: Kind,
    pub lifecycle_state: LifecycleState,
    #[schema(value_type = Object)]
    pub metadata: Object,
    pub citations: Vec<Citation>,
    pub reflection_depth: u32,
    pub version: i64,
    pub created_at: WrittenTime,
    /// A hash of the memory as it was first stored.
    pub cid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_source: Option<ExpirySource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classification: Option<Classification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_span: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub confidence_signals: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence_decayed_at: Option<Time>,
}

impl Fields {
    pub fn has_same_text(&self, other: &Self) -> bool {
        self.title == other.title && self.content == other.content
    }

    /// Returns the expiry time if a caller set it, and `None` if there is none or it comes from the tier.
    pub fn deadline(&self) -> Option<Time> {
        self.expires_at.filter(|_| self.expiry_source == Some(ExpirySource::Caller))
    }

    pub fn set_deadline(&mut self, deadline: Time) {
        self.expires_at = Some(deadline);
        self.expiry_source = Some(ExpirySource::Caller);
    }

    /// Sets an expiry that comes from the tier. With `None`, the memory does not expire.
    pub fn expire_by_tier(&mut self, expiry: Option<Time>) {
        self.expires_at = expiry;
        self.expiry_source = expiry.map(|_| ExpirySource::Tier);
    }

    pub fn restated_at(&self) -> Option<Time> {
        Time::deserialize(self.metadata.get(RESTATED_AT)?).ok()
    }

    pub fn restate(&mut self, time: Time) {
        self.metadata.insert(RESTATED_AT.to_owned(), time.to_string().into());
    }

    /// Returns when this text was last stated: its restatement, or else its creation. Among memories with the
    /// same title, the latest ranks first.
    pub fn stated_at(&self) -> Time {
        self.restated_at().unwrap_or(self.created_at.instant)
    }

    /// Whether the memory is a message from a conversation, even if it does not name the conversation.
    pub fn is_a_turn(&self) -> bool {
        self.memory_kind == Kind::Conversation || Turn::from_fields(self).is_some()
    }

    pub fn metadata_text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).and_then(Value::as_str)
    }

    /// The metadata as readers get it and as filters match it, with the caller's own keys laid over the others.
    pub fn shown_metadata(&self) -> Cow<'_, Object> {
        let Some(own) = metadata::OWN.get(&self.metadata) else { return Cow::Borrowed(&self.metadata) };
        let others = self.metadata.iter().filter(|(key, _)| *key != metadata::OWN.name);
        Cow::Owned(others.map(|(key, value)| (key.clone(), value.clone())).chain(own).collect())
    }

    pub fn is_part_of_a_document(&self) -> bool {
        metadata::FAMILY.text(&self.metadata).is_some_and(|it| it.starts_with(super::DOCUMENT_FAMILY_PREFIX))
    }

    /// The agent that first wrote the memory.
    pub fn agent_id(&self) -> &str {
        metadata::AGENT_ID.text(&self.metadata).unwrap_or_default()
    }

    /// Returns the effective scope. A captured session record is private whatever scope it states, unless its
    /// owner has shared it, because older stores, exports and peers hold such records with their project's
    /// scope.
    pub fn scope(&self) -> Scope {
        let stated =
            self.metadata_text(metadata::SCOPE.name).and_then(|scope| scope.parse().ok()).unwrap_or_default();
        let is_withheld =
            stated != Scope::Private && self.is_captured() && !self.metadata.contains_key(SHARED_KEY);
        if is_withheld { Scope::Private } else { stated }
    }

    /// Whether the memory records what was said or done in a session, and was stored automatically.
    pub fn is_captured(&self) -> bool {
        let Some(family) = metadata::FAMILY.text(&self.metadata) else { return false };
        let has =
            |label: &str, key: &str| self.metadata.get(label).is_some_and(|label| label[key].is_string());
        match family.strip_prefix(super::RECORD_FAMILY_PREFIX).and_then(|rest| rest.split(':').next()) {
            Some("log" | "session" | "workstream" | "proposal") => true,
            Some("handoff") => has(AttachmentKind::LABEL, "from_session_id"),
            _ => {
                let path = family.strip_prefix(super::PAGE_FAMILY_PREFIX);
                path.is_some_and(|path| super::PageKind::from_path(path) == super::PageKind::Session)
                    && has(super::Page::KEY, "session")
            }
        }
    }

    /// Whether the memory is private or classified above `internal`. Files have no access control by
    /// clearance, so both kinds are kept out of shared files.
    pub fn is_restricted(&self) -> bool {
        self.scope() == Scope::Private || self.classification > Some(Classification::Internal)
    }

    pub fn is_secret(&self) -> bool {
        self.classification == Some(Classification::Secret)
    }

    pub fn set_scope(&mut self, scope: Scope) {
        metadata::SCOPE.set(&mut self.metadata, scope);
        if scope != Scope::Private && self.is_captured() {
            self.metadata.insert(SHARED_KEY.to_owned(), true.into());
        }
    }

    /// Returns the kind of attachment that the memory holds, if any, from its `source`. Callers cannot set
    /// those sources, so the kind cannot be forged.
    pub fn attachment_kind(&self) -> Option<AttachmentKind> {
        self.source.parse().ok()
    }

    /// Returns the value of the `family` column, by which queries find memories of one type.
    pub fn family(&self) -> Option<String> {
        self.attachment_kind()
            .map(AttachmentKind::family)
            .or_else(|| metadata::FAMILY.text(&self.metadata).map(Into::into))
    }

    /// Whether the title identifies the memory. Pages are identified by path, session records by id and a
    /// document's parts by their place, so their titles may repeat.
    pub fn is_identified_by_title(&self) -> bool {
        !super::is_session_namespace(&self.namespace)
            && !self.is_part_of_a_document()
            && !self.family().is_some_and(|it| it.starts_with(super::PAGE_FAMILY_PREFIX))
    }

    /// Whether no other memory in the namespace may have this title. This holds for skills and entities,
    /// which are looked up by name.
    pub fn requires_unique_title(&self) -> bool {
        self.attachment_kind() == Some(AttachmentKind::Skill) || self.is_an_entity()
    }

    pub fn is_an_entity(&self) -> bool {
        self.metadata_text("kind") == Some("entity")
    }

    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.metadata.get("aliases").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// Returns the bytes that one revision counts against a storage quota.
    pub fn quota_bytes(&self) -> serde_json::Result<i64> {
        Ok((self.title.len() + self.content.len() + serde_json::to_vec(&self.metadata)?.len()) as i64)
    }

    /// The `cid` that ai-memory 0.10 would give these fields.
    pub fn content_id(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(b"memory-cid-v1\0");
        let kind: &str = self.memory_kind.into();
        for part in [self.agent_id(), &self.namespace, &self.title, kind, &self.created_at.text] {
            hasher.update(part.as_bytes()).update(b"\x1f");
        }
        format!("b3:{}", hasher.update(&Sha256::digest(&self.content)).finalize())
    }
}

/// When and why a memory was archived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archival {
    pub at: Time,
    pub reason: String,
}

impl Archival {
    pub const EXPIRED: &str = "ttl_expired";
}

/// The stamp and true date of a revision whose stamp is the later of the two, because a fast clock stamped
/// its parent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockSkew {
    pub stamp: Time,
    pub dated: Time,
}

/// Everything that one revision records about a memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub fields: Fields,
    pub owner: String,
    /// The memory's first [`Fields::birthplace`], which permanently decides which peers may hold it.
    pub born_in: String,
    /// The principal whose signature covers the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed_by: Option<String>,
    /// The number of accesses whose effects `fields` already includes.
    pub accesses_seen: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived: Option<Archival>,
    /// The principals with whom the owner has shared this one memory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub grants: BTreeMap<String, Permission>,
    /// The quota bytes of this revision and all earlier ones.
    #[serde(default)]
    pub stored_bytes: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<ClockSkew>,
}

impl State {
    /// Applies new accesses to the fields: they raise the priority, promote the tier and extend the expiry.
    /// Accesses from before an edit are not applied again, so the editor's values hold.
    pub fn apply_usage(&mut self, usage: Usage) {
        let Self { fields, accesses_seen, .. } = self;
        if usage.access_count <= *accesses_seen {
            return;
        }
        let steps = usage.access_count / ACCESSES_PER_PRIORITY - *accesses_seen / ACCESSES_PER_PRIORITY;
        fields.priority = (i64::from(fields.priority) + steps).min(MAX_PRIORITY.into()) as u8;
        *accesses_seen = usage.access_count;
        if fields.deadline().is_some() {
            return;
        }
        if fields.tier == Tier::Mid && usage.access_count >= ACCESSES_TO_PROMOTE {
            fields.tier = Tier::Long;
            fields.expire_by_tier(None);
        } else if fields.expires_at.is_some() {
            fields.expires_at = fields.expires_at.max(usage.kept_until);
        }
    }
    pub fn grants_write_to(&self, grantee: &str) -> bool {
        self.grants.get(grantee) == Some(&Permission::Write)
    }

    pub fn attest_level(&self) -> AttestLevel {
        if self.signed_by.is_some() { AttestLevel::AgentAttested } else { AttestLevel::Claimed }
    }
}

/// A memory's access statistics. They are not part of any revision: each field only grows, so sites merge
/// them by taking the maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub access_count: i64,
    pub last_accessed_at: Option<Time>,
    pub kept_until: Option<Time>,
}

/// The unresolved revisions that were made concurrently with a memory's head and conflict with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rivals {
    pub revisions: Vec<String>,
    /// The audience that may read all of the rival revisions.
    pub readers: Audience,
    /// The grantees to whom every rival revision gives write permission.
    pub writers: Vec<String>,
}

/// The head revision of a memory, with the effects of its usage applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub id: String,
    pub revision: String,
    pub updated_at: Time,
    pub state: State,
    pub usage: Usage,
    pub rivals: Option<Box<Rivals>>,
    /// The other leaves, if their edits merged without a conflict. The next revision has them as parents too.
    pub merged: Vec<String>,
}

impl Memory {
    pub fn apply_usage(&mut self, usage: Usage) {
        self.usage = usage;
        self.state.apply_usage(usage);
    }

    /// Returns the stamp for a revision made at `dated` on top of the head, which is always later than the
    /// head's stamp. If it differs from `dated`, the true date is recorded in `next`.
    pub fn next_stamp(&self, next: &mut State, dated: Time) -> Time {
        let own = self.state.ahead.map_or(self.updated_at, |ahead| ahead.stamp);
        let stamp = dated.max(own.just_after());
        next.ahead = (stamp != dated).then_some(ClockSkew { stamp, dated });
        stamp
    }

    /// Builds a revision by the system on top of the head. Any conflict stays unresolved.
    pub fn next_revision(
        &self,
        mut state: State,
        action: &str,
        site: String,
        dated: Time,
    ) -> super::Revision {
        let stamp = self.next_stamp(&mut state, dated);
        super::Revision {
            parents: [&self.revision].into_iter().chain(&self.merged).cloned().collect(),
            rivals: self.rivals.iter().flat_map(|rivals| rivals.revisions.clone()).collect(),
            stamp,
            site,
            action: action.to_owned(),
            principal: super::SYSTEM.to_owned(),
            agent: super::SYSTEM.to_owned(),
            state,
            proof: None,
            files: Vec::new(),
        }
    }

    pub fn recency(&self) -> (Time, Time) {
        (self.fields().stated_at(), self.updated_at)
    }

    pub fn fields(&self) -> &Fields {
        &self.state.fields
    }

    /// Returns when and why the memory was archived or expired, if it was. Expiry needs no revision, because
    /// every site computes it from the same merged row.
    pub fn archival(&self, now: Time) -> Option<Archival> {
        self.state.archived.clone().or_else(|| {
            let at = self.fields().expires_at.filter(|expiry| *expiry <= now)?;
            Some(Archival { at, reason: Archival::EXPIRED.to_owned() })
        })
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.state.archived.is_none() && self.fields().expires_at.is_none_or(|expiry| expiry > now)
    }
}

/// A memory.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Memory)]
pub struct MemoryView {
    pub id: String,
    #[serde(flatten)]
    pub fields: Fields,
    pub owner: String,
    /// The keys of `metadata` that were given as the caller's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub own_metadata: Option<Object>,
    /// The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer
    /// claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed_by: Option<String>,
    /// The principals with whom the owner has shared the memory, and the permission of each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false, value_type = Object)]
    pub grants: BTreeMap<String, Permission>,
    /// The id of the head revision.
    pub revision: String,
    /// The ids of the memories that supersede this one. Only some reads fill this in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub superseded_by: Vec<String>,
    /// Concurrent revisions from other sites that conflict with this one. `conflicts` shows them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub rival_revisions: Vec<String>,
    /// Present if someone has reported this text as `stale` or `wrong`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<super::Signal>,
    pub updated_at: Time,
    pub access_count: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_accessed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive_reason: Option<String>,
}

impl From<Memory> for MemoryView {
    fn from(memory: Memory) -> Self {
        let mut view = Self::as_stored(memory);
        view.own_metadata = metadata::OWN.get(&view.fields.metadata);
        if let Cow::Owned(shown) = view.fields.shown_metadata() {
            view.fields.metadata = shown;
        }
        view
    }
}

impl MemoryView {
    /// The view for an export. It keeps the caller's own keys apart, so that an import cannot mistake them for
    /// the server's.
    pub fn as_stored(memory: Memory) -> Self {
        let (archived_at, archive_reason) =
            memory.archival(Time::now()).map(|archival| (archival.at, archival.reason)).unzip();
        let attest_level = memory.state.attest_level();
        let State { mut fields, owner, signed_by, grants, .. } = memory.state;
        fields.metadata.insert("attest_level".to_owned(), attest_level.to_string().into());
        if fields.is_captured() {
            fields.set_scope(fields.scope());
        }
        Self {
            id: memory.id,
            feedback: super::Page::from_fields(&fields).complaint(),
            fields,
            owner,
            own_metadata: None,
            signed_by,
            grants,
            revision: memory.revision,
            superseded_by: Vec::new(),
            rival_revisions: memory.rivals.map_or_else(Vec::new, |rivals| rivals.revisions),
            updated_at: memory.updated_at,
            access_count: memory.usage.access_count,
            last_accessed_at: memory.usage.last_accessed_at,
            archived_at,
            archive_reason,
        }
    }
}
