//! The filter parameters that `list`, `search` and `recall` share.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{MetadataFilter, Object, Tier, Time, UserScope, rules};
use ai_memory_search::Filter;
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::RequestContext;

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct FilterParams {
    /// Only this one; `recall` adds its ancestors.
    pub namespace: Option<String>,
    /// Only this tier.
    pub tier: Option<Tier>,
    /// Only those with all these tags.
    #[serde(default, deserialize_with = "one_or_more")]
    pub tags: Vec<String>,
    /// Only memories of at least this priority.
    pub min_priority: Option<i64>,
    /// Only memories created at or after this time.
    pub since: Option<Time>,
    /// Only memories created up to this time, or through this day.
    pub until: Option<Time>,
    /// See only what this agent may see.
    pub as_agent: Option<String>,
    /// On metadata, as {"team": "web"}.
    #[schema(value_type = Option<Object>)]
    pub filters: Option<Object>,
    /// In a call for an end user, leave out the shared memories.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub user_only: bool,
}

/// Deserializes a list of strings, or a single one, as clients of ai-memory 0.10 send for tags.
pub(crate) fn one_or_more<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(tag) => Ok(vec![tag]),
        list => Vec::deserialize(list).map_err(serde::de::Error::custom),
    }
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct AuthorFilter {
    /// Only memories that this agent wrote.
    pub agent_id: Option<String>,
}

impl FilterParams {
    pub fn in_namespace(namespace: Option<String>) -> Self {
        Self { namespace, ..Self::default() }
    }

    /// Validates the filters, and returns the viewer to read as. An empty `as_agent` or tag counts as unset,
    /// because forms and models send empty strings for unused fields.
    fn validate(&mut self, ctx: &RequestContext) -> Result<Viewer> {
        self.as_agent.take_if(|text| text.is_empty());
        self.tags.retain(|tag| !tag.is_empty());
        self.namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
        rules::tags(&self.tags)?;
        self.min_priority.map(|priority| rules::priority("min_priority", priority)).transpose()?;
        let viewer = ctx.caller.acting_as(&ctx.app.config, "as_agent", self.as_agent.as_deref())?.viewer();
        match ctx.caller.user_id() {
            _ if !self.user_only => Ok(viewer),
            Some(user_id) => Ok(viewer.with_users(UserScope::Only(user_id.to_owned()))),
            None => Err(Error::invalid("user_only", "needs a `user_id`")),
        }
    }

    /// Takes the conditions on metadata, which [`Self::into_sql`] leaves to its caller.
    pub fn take_metadata_filter(&mut self) -> Result<Option<MetadataFilter>> {
        self.filters.take().filter(|it| !it.is_empty()).map(|it| MetadataFilter::parse(&it)).transpose()
    }

    pub fn into_index_filter(mut self, ctx: &RequestContext) -> Result<Filter> {
        let visible = Filter::new(self.validate(ctx)?);
        Ok(Filter {
            metadata: self.take_metadata_filter()?,
            project: ctx.project.clone().filter(|_| self.namespace.is_none()),
            namespace: self.namespace,
            tier: self.tier,
            tags: self.tags,
            min_priority: self.min_priority.map(|priority| priority as u8),
            since: self.since,
            until: self.until,
            ..visible
        })
    }

    /// Builds a query for the live memories that the caller can see and that match the filters.
    pub fn into_sql(mut self, ctx: &RequestContext) -> Result<Sql> {
        let visible = self.validate(ctx)?.restrict(memories::live(memories::select(), Time::now()));
        let visible =
            if self.namespace.is_none() { memories::exclude_session_namespaces(visible) } else { visible };
        let project = ctx.project.iter().filter(|_| self.namespace.is_none());
        let visible = project.fold(visible, |query, project| memories::in_project_view(query, project));
        Ok(self
            .tags
            .iter()
            .fold(visible, |query, tag| memories::tagged(query, Some(tag)))
            .and_if("namespace = ?", self.namespace)
            .and_if("tier = ?", self.tier.map(|tier| tier.to_string()))
            .and_if("priority >= ?", self.min_priority)
            .and_if("created_at >= ?", self.since)
            .and_if("created_at <= ?", self.until))
    }
}
