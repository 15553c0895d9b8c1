//! The conditions that list, search and recall share.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Tier, Time, rules};
use ai_memory_search::Filter;
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::Call;

#[derive(Default, Deserialize, ToSchema)]
pub struct Filters {
    /// Only this one; `recall` adds its ancestors.
    pub namespace: Option<String>,
    /// Only this tier.
    tier: Option<Tier>,
    /// Only those with all these tags.
    #[serde(default, deserialize_with = "one_or_more")]
    tags: Vec<String>,
    /// Only memories of at least this priority.
    min_priority: Option<i64>,
    /// Only memories created at or after this time.
    since: Option<Time>,
    /// Only memories created up to this time, or through this day.
    until: Option<Time>,
    /// See only what this agent may see.
    as_agent: Option<String>,
}

/// Clients of ai-memory 0.10 send one tag as a text.
fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(tag) => Ok(vec![tag]),
        list => Vec::deserialize(list).map_err(serde::de::Error::custom),
    }
}

#[derive(Deserialize, ToSchema)]
pub struct Author {
    /// Only memories that this agent wrote.
    pub agent_id: Option<String>,
}

impl Filters {
    pub fn in_namespace(namespace: Option<String>) -> Self {
        Self { namespace, ..Self::default() }
    }

    /// Checks the conditions. Forms and models send empty text for what they leave unset.
    fn check(&mut self, call: &Call) -> Result<Viewer> {
        self.as_agent.take_if(|text| text.is_empty());
        self.tags.retain(|tag| !tag.is_empty());
        self.namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
        rules::tags(&self.tags)?;
        self.min_priority.map(|priority| rules::priority("min_priority", priority)).transpose()?;
        Ok(call.caller.acting_as(&call.app.config, "as_agent", self.as_agent.as_deref())?.viewer())
    }

    pub fn for_index(mut self, call: &Call) -> Result<Filter> {
        let visible = Filter::new(self.check(call)?);
        Ok(Filter {
            project: call.project.clone().filter(|_| self.namespace.is_none()),
            namespace: self.namespace,
            tier: self.tier,
            tags: self.tags,
            min_priority: self.min_priority.map(|priority| priority as u8),
            since: self.since,
            until: self.until,
            ..visible
        })
    }

    /// A query for the live, visible memories that meet the conditions.
    pub fn for_database(mut self, call: &Call) -> Result<Sql> {
        let visible = self.check(call)?.restrict(memories::live(memories::select(), Time::now()));
        let visible = if self.namespace.is_none() { memories::on_stage(visible) } else { visible };
        let project = call.project.iter().filter(|_| self.namespace.is_none());
        let visible = project.fold(visible, |query, project| memories::seen_from(query, project));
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
