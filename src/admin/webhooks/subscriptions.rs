//! The `subscriptions` table. It is not replicated: the site that has a subscription delivers the events from
//! all sites.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::auth::Delegation;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::events::{Event, EventCursor};

pub const TABLE: Table = Table {
    name: "subscriptions",
    key: &["id"],
    columns: &[
        "owner",
        "terms",
        "delegation",
        "signing_key",
        "created_at",
        "bookmark",
        "dispatch_count",
        "failure_count",
        "failing_since",
        "last_error",
        "body_secret",
    ],
};

pub const ALL_EVENTS: &str = "*";

/// Kinds of event, as a comma-separated string or an array. The given form is kept, because clients of
/// ai-memory 0.10 expect either.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected names with commas between them, or an array of names")]
pub enum EventNames {
    Text(String),
    List(Vec<String>),
}

impl EventNames {
    /// Replaces an empty list of event names with `*`, which means all events.
    pub fn or_all(self) -> Self {
        match self {
            _ if !self.names().concat().is_empty() => self,
            Self::Text(_) => Self::Text(ALL_EVENTS.to_owned()),
            Self::List(_) => Self::List(vec![ALL_EVENTS.to_owned()]),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => text.split(',').map(str::trim).collect(),
            Self::List(names) => names.iter().map(|name| name.trim()).collect(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = SubscriptionTerms)]
pub struct SubscriptionTerms {
    pub url: String,
    pub events: EventNames,
    pub namespace_filter: Option<String>,
    pub agent_filter: Option<String>,
}

impl SubscriptionTerms {
    pub fn matches(&self, event: &Event) -> bool {
        self.events.names().iter().any(|name| [ALL_EVENTS, event.event.into()].contains(name))
            && self.namespace_filter.iter().all(|namespace| *namespace == event.namespace)
            && self.agent_filter.iter().all(|agent| [&event.agent_id, &event.principal].contains(&agent))
    }
}

#[derive(Clone)]
pub struct Subscription {
    pub id: String,
    pub owner: String,
    pub terms: SubscriptionTerms,
    pub delegation: Delegation,
    pub signing_key: Option<[u8; 32]>,
    /// If set, this secret also signs the body alone, which is the signature that the SDK of ai-memory 0.10
    /// checks.
    pub body_secret: Option<String>,
    pub created_at: Time,
    /// Every event up to this cursor has been delivered or dead-lettered.
    pub cursor: EventCursor,
    pub dispatch_count: i64,
    pub failure_count: i64,
    pub failing_since: Option<Time>,
    pub last_error: Option<String>,
}

impl Subscription {
    pub fn insert(&self) -> Result<Vec<Sql>> {
        Ok(TABLE.insert(vec![args![
            &self.id,
            &self.owner,
            serde_json::to_string(&self.terms)?,
            serde_json::to_string(&self.delegation)?,
            self.signing_key.map(Vec::from),
            self.created_at,
            self.cursor.to_string(),
            self.dispatch_count,
            self.failure_count,
            self.failing_since,
            self.last_error.as_ref(),
            self.body_secret.as_ref(),
        ]]))
    }
}

pub fn decode(row: &Row) -> Result<Subscription> {
    Ok(Subscription {
        id: row.get("id")?,
        owner: row.get("owner")?,
        terms: row.json("terms")?,
        delegation: row.json("delegation")?,
        signing_key: row.get::<Option<&[u8]>>("signing_key")?.and_then(|key| key.try_into().ok()),
        body_secret: row.get("body_secret")?,
        created_at: row.time("created_at")?,
        cursor: row.parse("bookmark")?,
        dispatch_count: row.get("dispatch_count")?,
        failure_count: row.get("failure_count")?,
        failing_since: row.optional_time("failing_since")?,
        last_error: row.get("last_error")?,
    })
}

pub async fn find(conn: &mut Conn, id: &str) -> Result<Option<Subscription>> {
    Ok(conn.map(TABLE.select().push(" AND id = ?").bind(id), decode).await?.pop())
}

pub async fn ids(conn: &mut Conn) -> Result<Vec<String>> {
    conn.map(Sql::new("SELECT id FROM subscriptions WHERE tenant_id = @tenant"), |row| row.get("id")).await
}
