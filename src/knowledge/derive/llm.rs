//! Operations on the LLM itself: reporting its model and today's usage, and expanding a search query.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, rules};
use ai_memory_engine::app::{Method, NoInput, Op, OpId, RequestContext};
use ai_memory_engine::assistant::Assistant;
use ai_memory_engine::assistant::budget::{self, Spent};
use ai_memory_engine::recall::llm_recall;
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const EXPAND_QUERY: OpId<ExpandQueryRequest, ExpandQueryResponse> = OpId::new("expand_query");
pub const LLM_STATUS: OpId<NoInput, LlmStatusResponse> = OpId::new("llm_status");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(EXPAND_QUERY, Access::Read, "Have the LLM suggest search terms", expand_query)
            .route(Method::Post, "/expand_query")
            .tool(Family::Power)
            .command("expand", &["query"])
            .example(json!({ "query": "rounding errors" })),
        Op::new(
            LLM_STATUS,
            Access::Read,
            "Name the LLM, and say what the tenant has spent on it today",
            status,
        )
        .route(Method::Get, "/llm")
        .command("llm-status", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ExpandQueryRequest {
    /// The question or keywords to expand.
    query: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ExpandQueryResponse {
    pub original: String,
    pub expanded_terms: Vec<String>,
}

async fn expand_query(
    ctx: RequestContext,
    ExpandQueryRequest { query }: ExpandQueryRequest,
) -> Result<ExpandQueryResponse> {
    let text = rules::query("query", &query)?;
    let expanded_terms = llm_recall::expand_query(&Assistant::required(&ctx)?, text).await?;
    Ok(ExpandQueryResponse { original: query, expanded_terms })
}

#[derive(Serialize, ToSchema)]
pub struct LlmStatusResponse {
    backend: Option<&'static str>,
    model: Option<String>,
    /// Why no LLM is available. This check does not call the LLM; `doctor` does.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    /// The daily token budget, which resets at midnight UTC.
    daily_tokens: Option<u64>,
    #[serde(flatten)]
    spent: Spent,
}

async fn status(ctx: RequestContext, _: NoInput) -> Result<LlmStatusResponse> {
    let endpoint = Assistant::required(&ctx).and_then(|assistant| Ok(&assistant.client()?.endpoint));
    Ok(LlmStatusResponse {
        backend: endpoint.as_ref().ok().map(|endpoint| endpoint.provider.name),
        model: endpoint.as_ref().ok().and_then(|endpoint| endpoint.model.clone()),
        problem: endpoint.err().map(|error| error.message),
        daily_tokens: ctx.app.config.llm.budget_of(&ctx.caller.acl.tenant.name),
        spent: budget::spent_today(&mut ctx.read().await?).await?,
    })
}
