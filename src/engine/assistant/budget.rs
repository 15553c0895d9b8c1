//! Tracks each tenant's daily LLM usage, and enforces its token budget. All replicas of a site add to the
//! same row.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Sql, Table};
use ai_memory_store::journal::{SingleChange, WriteTxn};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::RequestContext;

pub const TABLE: Table = Table { name: "llm_usage", key: &["day"], columns: &["requests", "tokens"] };
const ADD: &str =
    "requests = llm_usage.requests + excluded.requests, tokens = llm_usage.tokens + excluded.tokens";
/// The cap on the token count that a back end may report for one request.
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

/// Tokens that are charged before an LLM call is made, so that concurrent requests cannot exceed the budget.
#[derive(Clone, Copy)]
pub(super) struct TokenReservation {
    made_at: Time,
    requests: i64,
    tokens: i64,
    budget: Option<u64>,
}

pub(super) async fn reserve(ctx: &RequestContext, tokens: u64) -> Result<TokenReservation> {
    let budget = ctx.app.config.llm.budget_of(&ctx.caller.acl.tenant.name);
    let reservation = TokenReservation { made_at: Time::now(), requests: 1, tokens: tokens as i64, budget };
    ctx.app.writer.commit(ctx.caller.tenant, reservation).await?;
    Ok(reservation)
}

impl TokenReservation {
    /// Corrects the reservation to the number of tokens actually spent. If this write fails, the estimate
    /// stays charged.
    pub async fn settle(self, ctx: &RequestContext, spent: u64) {
        let tokens = spent.min(MAX_TOKENS_PER_REQUEST) as i64 - self.tokens;
        ctx.app
            .writer
            .commit(ctx.caller.tenant, Self { requests: 0, tokens, budget: None, ..self })
            .await
            .ok();
    }
}

impl SingleChange for TokenReservation {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        if let Some(max) = self.budget {
            let current = spent_today(txn.conn()).await?.tokens_today;
            if (current + self.tokens).max(0) as u64 > max {
                let message = format!(
                    "this would exceed the tenant's budget for the LLM: {current} of {max} tokens today"
                );
                let error = Error::new(Code::QuotaExceeded, message).with("limit", "llm_tokens_per_day");
                return Err(error.with("scope", "tenant").with("current", current).with("max", max));
            }
        }
        txn.stage(TABLE.merge(vec![args![date_of(self.made_at), self.requests, self.tokens]], ADD));
        txn.stage([Sql::new("DELETE FROM llm_usage WHERE tenant_id = @tenant AND day < ?")
            .bind(date_of(self.made_at.minus_days(1)))]);
        Ok(())
    }
}
