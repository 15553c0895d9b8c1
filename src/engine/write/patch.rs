//! A partial update of a memory, and how it is applied to the memory's fields.

use ai_memory_core::config::Ttl;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{
    Classification, ConfidenceSource, Fields, LifecycleState, Object, Scope, Tier, Time, metadata, rules,
    title_for,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::draft::{replace_metadata, sanitize_metadata};

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct MemoryPatch {
    /// The new title.
    pub title: Option<String>,
    /// The new text.
    pub content: Option<String>,
    /// The new tier. A tier can only be raised.
    pub tier: Option<Tier>,
    /// The namespace to move the memory to.
    pub namespace: Option<String>,
    /// Replaces the tags.
    pub tags: Option<Vec<String>>,
    /// The new priority, from 1 to 10.
    pub priority: Option<i64>,
    /// The new confidence, from 0 to 1.
    pub confidence: Option<f64>,
    /// The new expiry.
    pub expires_at: Option<Time>,
    /// Replaces the metadata. If `scope` is omitted, the current scope is kept.
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
    /// Replaces the keys that mean nothing to the server, and keeps the others.
    #[schema(value_type = Option<Object>)]
    pub own_metadata: Option<Object>,
    pub scope: Option<Scope>,
    pub classification: Option<Classification>,
    /// The memory's source, starting with `uri:`, `doc:` or `file:`.
    pub source_uri: Option<String>,
    pub lifecycle_state: Option<LifecycleState>,
}

impl MemoryPatch {
    pub fn validate_and_screen(&mut self, screen: &mut SecretScreen) -> Result<()> {
        self.namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
        self.priority.map(|priority| rules::priority("priority", priority)).transpose()?;
        self.confidence.map(rules::confidence).transpose()?;
        if let Some(title) = &mut self.title {
            rules::title(title)?;
            screen.text("title", title)?;
        }
        if let Some(content) = &mut self.content {
            rules::content(content)?;
            screen.text("content", content)?;
        }
        if let Some(tags) = &mut self.tags {
            rules::tags(tags)?;
            tags.iter_mut().try_for_each(|tag| screen.text("tags", tag))?;
        }
        if let Some(metadata) = &mut self.metadata {
            *metadata = sanitize_metadata(std::mem::take(metadata), None)?;
            screen.object("metadata", metadata)?;
        }
        if let Some(own) = &mut self.own_metadata {
            rules::object("own_metadata", own)?;
            screen.object("own_metadata", own)?;
        }
        if let Some(uri) = &mut self.source_uri {
            rules::uri("source_uri", uri)?;
            screen.text("source_uri", uri)?;
        }
        Ok(())
    }

    pub fn replaces_content(&self) -> bool {
        self.content.is_some()
    }

    /// Rejects a patch that lowers the tier. ai-memory 0.10 ignored a lower tier, so its clients may send one
    /// without meaning the memory to expire.
    pub fn require_no_lower_tier(&self, fields: &Fields) -> Result<()> {
        let problem = format_args!("a {} memory cannot be lowered; `expires_at` ends it sooner", fields.tier);
        rules::require(self.tier.is_none_or(|tier| tier >= fields.tier), "tier", problem)
    }

    /// Applies the patch to a memory that is not stored yet. Unlike [`Self::apply`], this can also lower the
    /// tier.
    pub fn apply_to_new(&self, fields: &mut Fields, ttl: &Ttl, now: Time) -> Result<()> {
        if let Some(tier) = self.tier.filter(|tier| *tier < fields.tier) {
            fields.tier = tier;
            if fields.deadline().is_none() {
                fields.expire_by_tier(ttl.expiry(tier, now));
            }
        }
        self.apply(fields, ttl, now)
    }

    pub fn apply(&self, fields: &mut Fields, ttl: &Ttl, now: Time) -> Result<()> {
        fn set<T: Clone>(field: &mut T, value: &Option<T>) {
            for value in value.iter() {
                field.clone_from(value);
            }
        }
        let current = fields.lifecycle_state;
        let next = self.lifecycle_state.unwrap_or(fields.lifecycle_state);
        if !current.may_become(next) {
            return Err(Error::conflict(format!("lifecycle_state cannot go from {current} to {next}")));
        }
        fields.lifecycle_state = next;
        // Regenerate a title that was derived from the text. Otherwise it would keep quoting the old text.
        let follows_text = |_: &&String| fields.title == title_for(&fields.content) && !fields.is_an_entity();
        let title =
            self.title.clone().or(self.content.as_ref().filter(follows_text).map(|text| title_for(text)));
        set(&mut fields.title, &title);
        set(&mut fields.content, &self.content);
        set(&mut fields.namespace, &self.namespace);
        set(&mut fields.tags, &self.tags);
        set(&mut fields.priority, &self.priority.map(|priority| priority as u8));
        set(&mut fields.confidence, &self.confidence);
        set(&mut fields.confidence_source, &self.confidence.map(|_| ConfidenceSource::CallerProvided));
        set(&mut fields.source_uri, &self.source_uri.clone().map(Some));
        if let Some(tier) = self.tier.filter(|tier| *tier > fields.tier) {
            raise_tier(fields, tier, ttl, now);
        }
        if let Some(deadline) = self.expires_at.filter(|_| self.expires_at != fields.expires_at) {
            fields.set_deadline(deadline);
        }
        fields.classification = self.classification.or(fields.classification);
        if let Some(metadata) = &self.metadata {
            let scope = fields
                .metadata
                .remove_entry(metadata::SCOPE.name)
                .filter(|_| !metadata::SCOPE.is_in(metadata));
            replace_metadata(&mut fields.metadata, metadata);
            fields.metadata.extend(scope);
        }
        if let Some(own) = &self.own_metadata {
            metadata::OWN.set(&mut fields.metadata, own.clone());
        }
        self.scope.inspect(|scope| fields.set_scope(*scope));
        Ok(())
    }
}

/// Sets a higher tier, and gives the memory that tier's lifetime unless its current expiry is later.
pub fn raise_tier(fields: &mut Fields, tier: Tier, ttl: &Ttl, now: Time) {
    fields.tier = tier;
    let expiry = fields.expires_at.zip(ttl.expiry(tier, now)).map(|(old, new)| old.max(new));
    if expiry != fields.expires_at {
        fields.expire_by_tier(expiry);
    }
}
