//! What each tenant has spent on the model today. All replicas of a site count in one row.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Sql, Table};
use ai_memory_store::journal::{Commit, SingleChange};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Call;

pub const TABLE: Table = Table { name: "llm_usage", key: &["day"], columns: &["requests", "tokens"] };
const ADD: &str =
    "requests = llm_usage.requests + excluded.requests, tokens = llm_usage.tokens + excluded.tokens";
/// No reply is believed to have cost more.
const MAX_TOKENS_PER_REQUEST: u64 = 10_000_000;

#[derive(Default, Serialize, ToSchema)]
pub struct Spent {
    requests_today: i64,
    tokens_today: i64,
}

fn date_of(time: Time) -> String {
    format!("{:.10}", time.to_string())
}

pub async fn spent_today(conn: &mut Conn) -> Result<Spent> {
    let Some(row) = conn.optional(TABLE.select().push(" AND day = ?").bind(date_of(Time::now()))).await?
    else {
        return Ok(Spent::default());
    };
    Ok(Spent { requests_today: row.get("requests")?, tokens_today: row.get("tokens")? })
}

/// Tokens that are counted before they are spent, so that requests cannot race past the budget.
#[derive(Clone, Copy)]
pub(super) struct Advance {
    made_at: Time,
    requests: i64,
    tokens: i64,
    budget: Option<u64>,
}

pub(super) async fn advance(call: &Call, tokens: u64) -> Result<Advance> {
    let budget = call.app.config.llm.budget_of(&call.caller.roster.tenant.name);
    let advance = Advance { made_at: Time::now(), requests: 1, tokens: tokens as i64, budget };
    call.app.writer.commit(call.caller.tenant, advance).await.map(|()| advance)
}

impl Advance {
    /// If this fails, the advance stands.
    pub async fn settle(self, call: &Call, spent: u64) {
        let tokens = spent.min(MAX_TOKENS_PER_REQUEST) as i64 - self.tokens;
        call.app
            .writer
            .commit(call.caller.tenant, Self { requests: 0, tokens, budget: None, ..self })
            .await
            .ok();
    }
}

impl SingleChange for Advance {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        if let Some(max) = self.budget {
            let current = spent_today(commit.conn()).await?.tokens_today;
            if (current + self.tokens).max(0) as u64 > max {
                let message = format!(
                    "this would exceed the tenant's budget for the LLM: {current} of {max} tokens today"
                );
                let error = Error::new(Code::QuotaExceeded, message).with("limit", "llm_tokens_per_day");
                return Err(error.with("scope", "tenant").with("current", current).with("max", max));
            }
        }
        commit.stage(TABLE.merge(vec![args![date_of(self.made_at), self.requests, self.tokens]], ADD));
        commit.stage([Sql::new("DELETE FROM llm_usage WHERE tenant_id = @tenant AND day < ?")
            .bind(date_of(self.made_at.minus_days(1)))]);
        Ok(())
    }
}
