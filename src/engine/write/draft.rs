//! The request to store a new memory, and the validation that runs before the tenant is locked.

use std::collections::BTreeMap;

use ai_memory_core::config::Ttl;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{
    Act, Attachment, AttachmentKind, Citation, Classification, ConfidenceSource, DEFAULT_PRIORITY, Envelope,
    Fields, Kind, LifecycleState, Memory, Object, OnConflict, PAGE_FAMILY_PREFIX, Page, Permission,
    RECORD_FAMILY_PREFIX, RESTATED_AT, Scope, Source, Span, TenantId, Tier, Time, USER_ID, WrittenTime,
    metadata, rules, title_for,
};
use ai_memory_store::auth::signing::attestation::{SignatureClaim, Signed, Verifier};
use ai_memory_store::auth::signing::envelope;
use ai_memory_store::auth::{Caller, Surface};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::authorship::{Authorship, SignatureVerifier};
use super::write_set::WriteSet;
use super::{confidence, kinds};
use crate::app::RequestContext;

/// Metadata keys that only the server writes. A caller may send them back, and they are ignored.
const SERVER_KEYS: [&str; 6] =
    ["agent_id", "attest_level", "kind_provenance", "version_vector", RESTATED_AT, metadata::ENDORSED.name];
/// Metadata keys that are kept when a memory's metadata is replaced.
const PRESERVED_KEYS: [&str; 9] = [
    metadata::ENDORSED.name,
    ai_memory_core::model::SHARED_KEY,
    "agent_id",
    "kind_provenance",
    RESTATED_AT,
    "derived_from",
    "consolidated_from_agents",
    AttachmentKind::LABEL,
    Page::KEY,
];

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct StoreRequest {
    /// By default, the start of the text.
    pub title: Option<String>,
    /// The text to remember, up to 64 KiB.
    pub content: String,
    /// A project. In a repository, leave it out.
    pub namespace: Option<String>,
    /// The end user to whom it belongs.
    pub user_id: Option<String>,
    /// `long` by default, which never expires.
    pub tier: Option<Tier>,
    /// Words to filter by later.
    #[serde(default)]
    pub tags: Vec<String>,
    /// From 1 to 10; 5 by default.
    pub priority: Option<i64>,
    /// From 0 to 1; 1 by default.
    pub confidence: Option<f64>,
    pub source: Option<Source>,
    /// When it expires, however often it is recalled.
    pub expires_at: Option<Time>,
    /// Seconds until it expires.
    pub ttl_secs: Option<i64>,
    /// Any JSON object.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Object,
    /// Metadata whose keys mean nothing to the server, even `scope`.
    #[schema(value_type = Option<Object>)]
    pub own_metadata: Option<Object>,
    /// Who is writing.
    pub agent_id: Option<String>,
    /// `private` by default, or in a project, the project's.
    pub scope: Option<Scope>,
    /// The clearance that a reader needs. `internal` by default.
    pub classification: Option<Classification>,
    pub kind: Option<Kind>,
    #[serde(default)]
    pub lifecycle_state: LifecycleState,
    pub on_conflict: Option<OnConflict>,
    /// Ids of memories that it corrects.
    #[serde(
        default,
        deserialize_with = "crate::recall::filters::one_or_more",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub supersedes: Vec<String>,
    /// The sources that it rests on.
    #[serde(default)]
    pub citations: Vec<Citation>,
    /// Where it came from, after `uri:`, `doc:` or `file:`.
    pub source_uri: Option<String>,
    pub source_span: Option<Span>,
    /// The entity that it is about.
    pub entity_id: Option<String>,
    /// What the confidence rests on.
    #[schema(value_type = Option<Object>)]
    pub confidence_signals: Option<Object>,
    /// Ed25519, in base64, in the envelope of ai-memory 0.10.
    pub signature: Option<String>,
    /// When it was said or signed.
    pub created_at: Option<WrittenTime>,
}

/// A validated new memory. The write transaction assigns its id and creation time, and handles any title
/// conflict.
pub struct Draft {
    pub fields: Fields,
    pub authorship: Authorship,
    pub on_conflict: OnConflict,
    /// Whether the caller chose the tier. Only then does a merge remove the existing memory's deadline.
    pub has_explicit_tier: bool,
    /// Whether a merge takes the draft's priority even if it is lower than the existing one.
    pub overrides_priority: bool,
    /// Whether the scope is only the project's default. A merge must not use such a scope to share a private
    /// memory.
    pub has_default_project_scope: bool,
    /// Whether to store the memory without looking for others of the same title, as for a message.
    pub allows_duplicate_title: bool,
    /// The acts that the hooks have allowed a merge into an existing memory to imply.
    pub allowed_acts: Vec<Act>,
    /// The initial access count, inherited from the memories that the draft replaces.
    pub inherited_accesses: i64,
    pub ttl: Ttl,
    /// A preassigned id, for a memory that is linked as it is created, or that must be created only once.
    pub id: Option<String>,
    /// The creation time, for a memory that was said or written before it was stored.
    pub backdated_to: Option<Time>,
    pub grants: BTreeMap<String, Permission>,
    pub files: Vec<Attachment>,
}

impl StoreRequest {
    /// Validates the request, verifies any signature and screens for secrets. `signed` is the request's
    /// `attestation`, if it had one.
    ///
    /// Returns the draft and its writer, who differs from the caller if the request names another agent.
    pub async fn prepare(
        mut self,
        ctx: &RequestContext,
        signature_verifier: &mut SignatureVerifier<'_>,
        signed: Option<Signed>,
    ) -> Result<(Caller, Draft)> {
        let config = &ctx.app.config;
        let in_metadata = self
            .metadata
            .get("agent_id")
            .and_then(|id| id.as_str())
            .filter(|_| ctx.caller.surface == Surface::Mcp);
        let caller = ctx.caller.acting_as(config, "agent_id", self.agent_id.as_deref().or(in_metadata))?;
        let caller = caller.for_user(USER_ID, self.user_id.as_deref())?;
        // REST clients of ai-memory 0.10 expect a 409 if a title that they chose is taken.
        // A correction, though, often has the title of what it corrects.
        let usual = if self.title.is_some() && self.supersedes.is_empty() {
            OnConflict::Error
        } else {
            OnConflict::Keep
        };
        let on_conflict = self.on_conflict.unwrap_or(usual);
        let is_signable = self.title.is_some() || self.signature.is_none();
        rules::require(is_signable, "title", "is required with `signature`, which covers it")?;
        let overrides_priority =
            self.priority.is_some() && (caller.surface == Surface::Mcp || on_conflict == OnConflict::Keep);
        let signature = self.signature.take();
        let created_at = self.created_at.take();
        let backdated_to = created_at
            .as_ref()
            .filter(|_| signature.is_none())
            .map(|time| validate_created_at(ctx, time.instant))
            .transpose()?;
        let has_explicit_tier = self.tier.is_some();
        let has_explicit_scope = self.scope.is_some() || metadata::SCOPE.is_in(&self.metadata);
        let mut fields = self.into_fields(ctx, &caller)?;
        let has_default_project_scope = !has_explicit_scope && metadata::SCOPE.is_in(&fields.metadata);

        let authorship = match (signature, signed) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("signature", "send either this or `attestation`"));
            }
            (Some(signature), None) => {
                let created_at =
                    created_at.ok_or_else(|| Error::invalid("created_at", "is required with a signature"))?;
                let write = LegacySignedWrite { fields: &fields, signature, created_at };
                write.verify(ctx, signature_verifier, &caller, on_conflict).await?
            }
            (None, signed) => {
                signature_verifier.verify_stored_request(&caller, envelope::STORE_OPERATION, signed).await?
            }
        };
        let authorship = authorship.with_altered(screen_secrets(ctx, &mut fields)?);
        kinds::classify(&caller, &mut fields);
        confidence::assess(&ctx.fork(caller.clone(), None), &mut fields).await?;
        let draft = Draft {
            on_conflict,
            has_explicit_tier,
            backdated_to,
            overrides_priority,
            has_default_project_scope,
            allows_duplicate_title: on_conflict == OnConflict::Keep && fields.is_a_turn(),
            ..Draft::new(fields, authorship, config.ttl)
        };
        Ok((caller, draft))
    }

    fn into_fields(self, ctx: &RequestContext, caller: &Caller) -> Result<Fields> {
        let config = &ctx.app.config;
        let now = Time::now();
        self.ttl_secs.map(rules::ttl_secs).transpose()?;
        rules::expires_at(self.expires_at, now)?;

        let by_ttl = self.ttl_secs.map(|seconds| now.plus_seconds(seconds));
        let deadline = self.expires_at.or(by_ttl);
        let namespace = self.namespace.unwrap_or_else(|| config.storage.namespace().to_owned());
        let project = caller.acl.projects_containing(&namespace).next().map(|project| project.settings);
        let tier = self.tier.unwrap_or_else(|| caller.acl.default_tier(&namespace));
        let default_scope =
            project.map(|project| project.default_scope).filter(|_| !metadata::SCOPE.is_in(&self.metadata));

        let mut metadata = self.metadata;
        if let Some(own) = self.own_metadata {
            metadata::OWN.set(&mut metadata, own);
        }
        let mut metadata = sanitize_metadata(metadata, self.scope.or(default_scope))?;
        metadata::AGENT_ID.set(&mut metadata, caller.agent.clone());
        metadata.insert(
            "kind_provenance".to_owned(),
            if self.kind.is_some() { "declared" } else { "channel_derived" }.into(),
        );
        rules::content(&self.content)?;
        let mut fields = Fields {
            title: self.title.unwrap_or_else(|| title_for(&self.content)),
            content: self.content,
            namespace,
            user_id: caller.user_id().map(Into::into),
            tier,
            tags: self.tags,
            priority: self
                .priority
                .map_or(Ok(DEFAULT_PRIORITY), |priority| rules::priority("priority", priority))?,
            confidence: self.confidence.unwrap_or(1.0),
            confidence_source: self
                .confidence
                .map_or(ConfidenceSource::Default, |_| ConfidenceSource::CallerProvided),
            source: self.source.unwrap_or(Source::Api).to_string(),
            memory_kind: self.kind.unwrap_or_default(),
            lifecycle_state: self.lifecycle_state,
            metadata,
            citations: self.citations,
            reflection_depth: 0,
            version: 1,
            created_at: now.into(),
            cid: String::new(),
            expires_at: None,
            expiry_source: None,
            classification: self.classification,
            source_uri: self.source_uri,
            source_span: self.source_span,
            entity_id: self.entity_id,
            persona_version: None,
            confidence_signals: self.confidence_signals,
            confidence_decayed_at: None,
        };
        match deadline {
            Some(deadline) => fields.set_deadline(deadline),
            None => fields.expire_by_tier(config.ttl.expiry(tier, now)),
        }
        validate(&fields)?;
        Ok(fields)
    }
}

/// Validates a creation time that the caller gave. The caller's clock may be slightly ahead, so a time within
/// the allowed skew is clamped to now.
fn validate_created_at(ctx: &RequestContext, time: Time) -> Result<Time> {
    let now = Time::now();
    let skew = ctx.app.config.attestation.max_clock_skew_secs;
    rules::timestamp("created_at", Some(time))?;
    rules::require(time <= now.plus_seconds(skew.into()), "created_at", "must not be in the future")?;
    Ok(time.min(now))
}

pub fn validate(fields: &Fields) -> Result<()> {
    rules::title(&fields.title)?;
    rules::content(&fields.content)?;
    rules::namespace("namespace", &fields.namespace)?;
    rules::tags(&fields.tags)?;
    rules::confidence(fields.confidence)?;
    rules::citations(&fields.citations)?;
    fields.source_uri.iter().try_for_each(|uri| rules::uri("source_uri", uri))?;
    fields.source_span.iter().try_for_each(|span| rules::span("source_span", *span))?;
    fields.entity_id.iter().try_for_each(|id| rules::short_text("entity_id", id))?;
    fields.confidence_signals.iter().try_for_each(|signals| rules::object("confidence_signals", signals))
}

/// Screens the fields for secrets, and returns whether anything was redacted.
pub fn screen_secrets(ctx: &RequestContext, fields: &mut Fields) -> Result<bool> {
    let mut screen = SecretScreen::new(ctx.app.config.storage.secret_screen_mode);
    screen.text("title", &mut fields.title)?;
    screen.text("content", &mut fields.content)?;
    fields.tags.iter_mut().try_for_each(|tag| screen.text("tags", tag))?;
    screen.object("metadata", &mut fields.metadata)?;
    fields.source_uri.iter_mut().try_for_each(|uri| screen.text("source_uri", uri))?;
    fields.entity_id.iter_mut().try_for_each(|id| screen.text("entity_id", id))?;
    fields.citations.iter_mut().try_for_each(|citation| screen.text("citations", &mut citation.uri))?;
    fields
        .confidence_signals
        .iter_mut()
        .try_for_each(|signals| screen.object("confidence_signals", signals))?;
    Ok(screen.redacted)
}

/// Validates a caller's metadata, removes the keys that only the server writes, and adds the scope.
pub fn sanitize_metadata(mut metadata: Object, scope: Option<Scope>) -> Result<Object> {
    metadata.retain(|key, _| !SERVER_KEYS.contains(&key.as_str()));
    rules::metadata(&metadata)?;
    if let Some(scope) = scope {
        metadata::SCOPE.set(&mut metadata, scope);
    }
    Ok(metadata)
}

/// Replaces a memory's metadata, but keeps `PRESERVED_KEYS` and any `family` that the server assigned.
pub fn replace_metadata(current: &mut Object, replacement: &Object) {
    let mut preserved = std::mem::replace(current, replacement.clone());
    let is_reserved = |family: &str| {
        [PAGE_FAMILY_PREFIX, RECORD_FAMILY_PREFIX].iter().any(|start| family.starts_with(start))
    };
    preserved.retain(|key, value| {
        PRESERVED_KEYS.contains(&key.as_str()) || (key == "family" && value.as_str().is_some_and(is_reserved))
    });
    current.extend(preserved);
}

impl Draft {
    pub fn new(fields: Fields, authorship: Authorship, ttl: Ttl) -> Self {
        Self {
            fields,
            authorship,
            on_conflict: OnConflict::Error,
            has_explicit_tier: false,

            overrides_priority: false,
            has_default_project_scope: false,
            allows_duplicate_title: false,
            allowed_acts: Vec::new(),
            inherited_accesses: 0,
            ttl,
            id: None,
            backdated_to: None,
            grants: BTreeMap::new(),
            files: Vec::new(),
        }
    }

    /// Builds a draft for another operation. `write` has the fields of a `store` request.
    pub fn from_request(ctx: &RequestContext, request: StoreRequest, authorship: Authorship) -> Result<Self> {
        let mut fields = request.into_fields(ctx, &ctx.caller)?;
        screen_secrets(ctx, &mut fields)?;
        Ok(Self::new(fields, authorship, ctx.app.config.ttl))
    }

    /// Builds a private draft that only the sender and the recipient `to` can read. It never overwrites a
    /// memory with the same title.
    pub fn addressed_to(
        ctx: &RequestContext,
        to: &str,
        mut request: StoreRequest,
        authorship: Authorship,
    ) -> Result<Self> {
        request.scope = Some(Scope::Private);
        metadata::TARGET_AGENT.set(&mut request.metadata, to);
        Ok(Self { allows_duplicate_title: true, ..Self::from_request(ctx, request, authorship)? })
    }

    /// The id that the new memory must have, if any. A signed write's id comes from its signature, so a
    /// replay gets the same id at every site.
    pub fn fixed_id(&self, tenant: TenantId) -> Option<String> {
        self.id.clone().or_else(|| self.authorship.proof().map(|proof| proof.memory_id(tenant)))
    }

    /// Whether the draft repeats `memory`, which must be one of the caller's own. The same text counts as a
    /// different fact if it has another entity, source, creation time or metadata value.
    pub fn is_repeat_of(&self, caller: &Caller, memory: &Memory) -> bool {
        fn agree<T: PartialEq>(new: Option<T>, old: Option<T>) -> bool {
            new.zip(old).is_none_or(|(new, old)| new == old)
        }
        let new = &self.fields;
        let old = memory.fields();
        let is_incidental = |key: &str| SERVER_KEYS.contains(&key) || key == "scope";
        new.has_same_text(old)
            && caller.counts_as_own(memory)
            && old.attachment_kind().is_none()
            && !old.is_a_turn()
            && agree(self.backdated_to, Some(old.created_at.instant))
            && agree(new.entity_id.as_ref(), old.entity_id.as_ref())
            && agree(new.source_uri.as_ref(), old.source_uri.as_ref())
            && new
                .metadata
                .iter()
                .all(|(key, value)| is_incidental(key) || agree(Some(value), old.metadata.get(key)))
    }

    /// Merges the draft into `old`, the existing memory with the same title. A repeat (`on_conflict=keep`)
    /// only adds to `old`, whereas a merge replaces its content.
    pub fn merge_into(&self, old: &mut Fields, now: Time) {
        let new = &self.fields;
        let was_private = old.scope() == Scope::Private;
        let is_a_repeat = self.on_conflict == OnConflict::Keep;
        if is_a_repeat {
            let more = Vec::from_iter(new.tags.iter().filter(|tag| !old.tags.contains(tag)).cloned());
            old.tags.extend(more.into_iter().take(rules::MAX_TAGS.saturating_sub(old.tags.len())));
            let given = new.metadata.iter().filter(|(key, _)| !SERVER_KEYS.contains(&key.as_str()));
            old.metadata.extend(given.map(|(key, value)| (key.clone(), value.clone())));
        } else {
            old.content.clone_from(&new.content);
            old.tags.clone_from(&new.tags);
            old.source.clone_from(&new.source);
            replace_metadata(&mut old.metadata, &new.metadata);
        }
        if self.has_default_project_scope && was_private {
            old.set_scope(Scope::Private);
        }
        old.classification = new.classification.or(old.classification);
        let sets_kind = !is_a_repeat || new.metadata_text("kind_provenance") == Some("declared");
        if sets_kind && !matches!(old.memory_kind, Kind::Reflection | Kind::Persona) {
            old.memory_kind = new.memory_kind;
            let provenance = new.metadata.get_key_value("kind_provenance");
            old.metadata.extend(provenance.map(|(key, value)| (key.clone(), value.clone())));
        }
        match new.deadline() {
            Some(deadline) => {
                old.tier = old.tier.max(new.tier);
                old.set_deadline(deadline);
            }
            // A merge is an edit, so it keeps a deadline that it does not mention. A repeat counts as a new
            // store, and must last as long as one would.
            None if old.deadline().is_some() && !is_a_repeat && !self.has_explicit_tier => {}
            None => {
                old.tier = old.tier.max(new.tier);
                let fresh = new.expires_at.and(self.ttl.expiry(old.tier, now).or(new.expires_at));
                old.expire_by_tier(old.expires_at.zip(fresh).map(|(old, fresh)| old.max(fresh)));
            }
        }
        if self.overrides_priority {
            old.priority = new.priority;
        } else if !is_a_repeat {
            old.priority = old.priority.max(new.priority);
        }
        if is_a_repeat
            && old.lifecycle_state.may_become(new.lifecycle_state)
            && new.lifecycle_state != LifecycleState::default()
        {
            old.lifecycle_state = new.lifecycle_state;
        }
        let is_given = new.confidence_source == ConfidenceSource::CallerProvided;
        let takes_confidence = if is_a_repeat { is_given } else { new.confidence > old.confidence };
        if takes_confidence {
            old.confidence = new.confidence;
            old.confidence_source = new.confidence_source;
        }
        if !new.citations.is_empty() {
            old.citations.clone_from(&new.citations);
        }
        old.source_uri = new.source_uri.clone().or(old.source_uri.take());
        old.source_span = new.source_span.or(old.source_span);
        old.entity_id = new.entity_id.clone().or(old.entity_id.take());
        old.confidence_signals = new.confidence_signals.clone().or(old.confidence_signals.take());
    }
}

/// A new memory that is signed in the envelope format of ai-memory 0.10.
struct LegacySignedWrite<'a> {
    fields: &'a Fields,
    signature: String,
    created_at: WrittenTime,
}

impl LegacySignedWrite<'_> {
    async fn verify(
        &self,
        ctx: &RequestContext,
        signature_verifier: &mut SignatureVerifier<'_>,
        caller: &Caller,
        on_conflict: OnConflict,
    ) -> Result<Authorship> {
        let as_sent = self.claim(caller, self.fields.title.clone())?;
        // The 0.10 envelope signs the title as it will be stored, including a suffix such as " (2)".
        let mut as_stored = None;
        if on_conflict == OnConflict::Version {
            let namespace = &self.fields.namespace;
            let title = &self.fields.title;
            let title =
                WriteSet::default().next_free_title(&mut ctx.read().await?, caller, namespace, title).await?;
            as_stored = Some(self.claim(caller, title)?).filter(|claim| claim.message != as_sent.message);
        }
        let verify = |verifier: &Verifier| {
            verifier.verify(as_stored.filter(|claim| verifier.signer_of(claim).is_some()).unwrap_or(as_sent))
        };
        signature_verifier.verify_with(caller, None, verify).await
    }

    fn claim(&self, caller: &Caller, title: String) -> Result<SignatureClaim<'_>> {
        let fields = self.fields;
        let kind = self.fields.memory_kind;
        let write = envelope::WriteEnvelope {
            agent_id: &caller.principal,
            namespace: &fields.namespace,
            title: &title,
            kind,
            created_at: &self.created_at.text,
            content: &fields.content,
        };
        Ok(SignatureClaim {
            signature: &self.signature,
            signature_field: "signature",
            signed_at: &self.created_at,
            time_field: "created_at",
            message: write.message()?,
            envelope: Envelope::Write { title, kind, created_at: self.created_at.clone() },
        })
    }
}
