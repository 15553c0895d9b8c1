//! Parses and validates memories and links as another store exported them, with their ids and times.

use std::collections::BTreeMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Archival, Attachment, Citation, Classification, ConfidenceSource, DEFAULT_NAMESPACE, DEFAULT_PRIORITY,
    ExpirySource, Fields, Kind, LifecycleState, Object, Permission, Relation, Scope, Source, Span, State,
    Tier, Time, USER_ID, Usage, WrittenTime, metadata, rules, split_birthplace, title_for,
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::RequestContext;
use crate::write::{draft, files};

/// The lifecycle states in which ai-memory 0.10 hides a row. Such rows are imported as archived.
const HIDDEN_STATES: [&str; 2] = ["tombstoned", "quarantined"];

#[derive(Deserialize, ToSchema)]
pub struct ExportedMemory {
    id: String,
    title: Option<String>,
    content: String,
    namespace: Option<String>,
    user_id: Option<String>,
    #[serde(default)]
    tier: Tier,
    #[serde(default)]
    tags: Vec<String>,
    priority: Option<i64>,
    confidence: Option<f64>,
    confidence_source: Option<ConfidenceSource>,
    source: Option<String>,
    #[serde(default)]
    memory_kind: Kind,
    lifecycle_state: Option<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    #[serde(default)]
    citations: Vec<Citation>,
    #[serde(default)]
    reflection_depth: u32,
    version: Option<u32>,
    cid: Option<String>,
    created_at: Option<WrittenTime>,
    updated_at: Option<Time>,
    expires_at: Option<Time>,
    expiry_source: Option<ExpirySource>,
    #[serde(default)]
    access_count: u32,
    last_accessed_at: Option<Time>,
    classification: Option<Classification>,
    source_uri: Option<String>,
    source_span: Option<Span>,
    entity_id: Option<String>,
    persona_version: Option<u32>,
    #[schema(value_type = Option<Object>)]
    confidence_signals: Option<Object>,
    confidence_decayed_at: Option<Time>,
    owner: Option<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    grants: BTreeMap<String, Permission>,
    archived_at: Option<Time>,
    archive_reason: Option<String>,
    #[serde(default)]
    files: Vec<Attachment>,
}

#[derive(Deserialize, ToSchema)]
pub struct ExportedLink {
    pub source_id: String,
    pub target_id: String,
    #[serde(default)]
    pub relation: Relation,
    pub created_at: Option<Time>,
    pub observed_by: Option<String>,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    /// The link's signature. It is kept only if made with this site's key, or a key that the audit trusts.
    #[schema(value_type = Option<Vec<i32>>)]
    pub signature: Option<Vec<u8>>,
}

impl ExportedLink {
    pub fn label(&self) -> String {
        format!("link {:.128} {} {:.128}", self.source_id, self.relation, self.target_id)
    }
}

/// A validated memory, ready to import. Signatures are not imported, so its author is only claimed.
pub struct ImportRow {
    pub id: String,
    pub state: State,
    pub updated_at: Option<Time>,
    pub usage: Usage,
    pub files: Vec<Attachment>,
}

/// Returns `time` if it lies between the epoch and now, and so is usable as a stamp.
pub fn if_past(time: Option<Time>) -> Option<Time> {
    time.filter(|time| (Time::default()..=Time::now()).contains(time))
}

impl ExportedMemory {
    /// Validates an exported memory. The rules are laxer than those of `store`, because ai-memory 0.10
    /// exports values that it would not accept.
    pub fn validate(mut self, ctx: &RequestContext, keeps_authors: bool) -> Result<ImportRow> {
        rules::memory_id("id", &self.id)?;
        let now = Time::now();
        let updated_at = if_past(self.updated_at);
        let hidden = self.lifecycle_state.take_if(|state| HIDDEN_STATES.contains(&state.as_str()));
        let archived =
            (self.archived_at.or(hidden.as_ref().map(|_| updated_at.unwrap_or(now)))).map(|at| Archival {
                at,
                reason: self.archive_reason.take().or(hidden).unwrap_or_else(|| "archive".to_owned()),
            });
        archived.iter().try_for_each(|archival| rules::short_text("archive_reason", &archival.reason))?;
        let usage = Usage {
            access_count: self.access_count.into(),
            last_accessed_at: (self.access_count > 0)
                .then(|| if_past(self.last_accessed_at).or(updated_at).unwrap_or(now)),
            kept_until: None,
        };
        let (owner, grants) = self.take_owner_and_grants(ctx, keeps_authors)?;
        let files = files::validate_and_screen(ctx, "files", std::mem::take(&mut self.files))?;
        let (id, mut fields) = self.into_fields()?;
        draft::validate(&fields)?;
        draft::screen_secrets(ctx, &mut fields)?;
        if fields.cid.is_empty() {
            fields.cid = fields.content_id();
        }
        let born_in = fields.birthplace();
        let accesses_seen = usage.access_count;
        let state = State {
            fields,
            owner,
            born_in,
            signed_by: None,
            accesses_seen,
            archived,
            grants,
            stored_bytes: 0,
            ahead: None,
        };
        Ok(ImportRow { id, state, updated_at, usage, files })
    }

    /// Returns the imported memory's owner and grants. They come from the export if `keeps` is set and it
    /// names an owner. Otherwise the caller is the owner, with no grants.
    fn take_owner_and_grants(
        &mut self,
        ctx: &RequestContext,
        keeps: bool,
    ) -> Result<(String, BTreeMap<String, Permission>)> {
        let agent = self.metadata.get("agent_id").and_then(|agent| agent.as_str()).map(String::from);
        if let Some(owner) = self.owner.take().or(agent.clone()).filter(|_| keeps) {
            let agent = agent.unwrap_or_else(|| owner.clone());
            rules::identity("metadata.agent_id", &agent)?;
            self.grants.keys().chain([&owner]).try_for_each(|name| rules::identity("owner", name))?;
            metadata::AGENT_ID.set(&mut self.metadata, agent);
            return Ok((owner, std::mem::take(&mut self.grants)));
        }
        if let Some(agent) = agent.filter(|agent| *agent != ctx.caller.agent) {
            self.metadata.insert("imported_from_agent_id".to_owned(), agent.into());
        }
        metadata::AGENT_ID.set(&mut self.metadata, ctx.caller.agent.clone());
        Ok((ctx.caller.principal.clone(), BTreeMap::new()))
    }

    fn into_fields(self) -> Result<(String, Fields)> {
        let mut metadata = self.metadata;
        if let Some(level) = metadata.remove("attest_level").filter(|level| level != "claimed") {
            metadata.insert("imported_attest_level".to_owned(), level);
        }
        let is_a_scope =
            |scope: &serde_json::Value| scope.as_str().is_some_and(|it| it.parse::<Scope>().is_ok());
        if let Some(unknown) = metadata.get("scope").filter(|scope| !is_a_scope(scope)).cloned() {
            metadata.remove("scope");
            metadata.insert("imported_scope".to_owned(), unknown);
        }
        rules::metadata(&metadata)?;
        let source = self.source.unwrap_or_else(|| Source::Import.to_string());
        let cid = self.cid.unwrap_or_default();
        rules::short_text("source", &source)?;
        rules::require(cid.len() <= 128, "cid", "is too long")?;
        let lifecycle_state = self.lifecycle_state.map_or(Ok(LifecycleState::Open), |state| state.parse());
        self.user_id.iter().try_for_each(|id| rules::user_id(USER_ID, id))?;
        let birthplace = self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let namespace = if self.user_id.is_some() { split_birthplace(birthplace).0 } else { birthplace };
        let fields = Fields {
            title: self.title.unwrap_or_else(|| title_for(&self.content)),
            content: self.content,
            namespace: namespace.trim_end_matches('/').to_owned(),
            user_id: self.user_id,
            tier: self.tier,
            tags: self.tags,
            priority: self.priority.map_or(Ok(DEFAULT_PRIORITY), |it| rules::priority("priority", it))?,
            confidence: self.confidence.unwrap_or(1.0),
            confidence_source: self.confidence_source.unwrap_or(ConfidenceSource::Default),
            source,
            memory_kind: self.memory_kind,
            lifecycle_state: lifecycle_state.map_err(|_| Error::invalid("lifecycle_state", "is unknown"))?,
            metadata,
            citations: self.citations,
            reflection_depth: self.reflection_depth,
            version: self.version.unwrap_or(1).max(1).into(),
            created_at: self.created_at.unwrap_or_else(|| self.updated_at.unwrap_or_else(Time::now).into()),
            cid,
            expires_at: self.expires_at,
            expiry_source: self.expires_at.and(self.expiry_source),
            classification: self.classification,
            source_uri: self.source_uri,
            source_span: self.source_span,
            entity_id: self.entity_id,
            persona_version: self.persona_version,
            confidence_signals: self.confidence_signals,
            confidence_decayed_at: self.confidence_decayed_at,
        };
        Ok((self.id, fields))
    }
}
