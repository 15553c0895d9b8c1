//! The `dead_letters` table, which lists the events that could not be delivered to a webhook.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use serde::Serialize;
use utoipa::ToSchema;

use super::sender::correlation_id;
use crate::events::{EventCursor, EventKind};

pub const TABLE: Table = Table {
    name: "dead_letters",
    key: &["subscription_id", "event_id"],
    columns: &["event_type", "last_error", "retry_count", "failed_at", "requeued_at"],
};

const MAX_PER_SUBSCRIPTION: usize = 10_000;

#[derive(Clone, Serialize, ToSchema)]
pub struct DeadLetter {
    pub subscription_id: String,
    #[schema(value_type = String)]
    pub event_id: EventCursor,
    pub correlation_id: String,
    pub event_type: EventKind,
    pub last_error: String,
    pub retry_count: i64,
    pub failed_at: Time,
}

impl DeadLetter {
    /// Statements that save this dead letter, and delete the subscription's oldest ones beyond the limit.
    pub fn upsert(&self) -> Vec<Sql> {
        let Self { subscription_id: id, event_id, event_type, last_error, retry_count, failed_at, .. } = self;
        let row = args![
            id,
            event_id.to_string(),
            event_type.to_string(),
            last_error,
            *retry_count,
            *failed_at,
            None::<Time>
        ];
        let trim = delete_for_subscription(id).push(
            " AND event_id <= (SELECT event_id FROM dead_letters WHERE tenant_id = @tenant AND subscription_id = ? \
             ORDER BY event_id DESC LIMIT 1 OFFSET ?)",
        );
        TABLE.upsert(vec![row]).into_iter().chain([trim.bind(id).bind(MAX_PER_SUBSCRIPTION)]).collect()
    }

    pub fn remove(&self) -> Sql {
        delete_for_subscription(&self.subscription_id)
            .push(" AND event_id = ?")
            .bind(self.event_id.to_string())
    }
}

/// A statement that deletes a subscription's dead letters. Callers may append further conditions.
pub fn delete_for_subscription(subscription_id: &str) -> Sql {
    TABLE.clear().push(" AND subscription_id = ?").bind(subscription_id)
}

pub fn decode(row: &Row) -> Result<DeadLetter> {
    let subscription_id: String = row.get("subscription_id")?;
    let event_id: EventCursor = row.parse("event_id")?;
    Ok(DeadLetter {
        correlation_id: correlation_id(&subscription_id, event_id),
        subscription_id,
        event_id,
        event_type: row.parse("event_type")?,
        last_error: row.get("last_error")?,
        retry_count: row.get("retry_count")?,
        failed_at: row.time("failed_at")?,
    })
}

pub async fn next_requeued(conn: &mut Conn, subscription_id: &str) -> Result<Option<DeadLetter>> {
    let query =
        TABLE.select().push(" AND subscription_id = ? AND requeued_at IS NOT NULL ORDER BY event_id LIMIT 1");
    Ok(conn.map(query.bind(subscription_id), decode).await?.pop())
}
