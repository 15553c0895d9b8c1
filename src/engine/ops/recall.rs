//! The `recall` operation, which returns the memories that best answer a question.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    AttestLevel, ConfidenceTier, Family, INBOX_PREFIX, Kind, Memory, Time, count_tokens, rules,
    truncate_tokens,
};
use ai_memory_core::string_enum;
use ai_memory_search::{Explanation, Filter, Lifetime, Query};
use ai_memory_store::auth::{Access, Surface};
use ai_memory_store::tables::recalls;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::search::ScoredMemory;
use crate::app::{Method, Op, OpId, RequestContext, With};
use crate::governance::standards::{self, NamespaceStandard};
use crate::recall::filters::FilterParams;
use crate::recall::hits::{Assessment, LoadedHit};
use crate::recall::llm_recall::{LlmRecall, LlmRecallParams, LlmRecallReport};
use crate::recall::query_hooks::HookQuery;
use crate::recall::retrieval::{MatchBy, RecallMode, RetrievalRequest, Retrieved, retrieve};
use crate::write::confidence;

const MAX_RESULTS: usize = 50;
/// How far pages reach.
const MAX_DEPTH: usize = 500;
/// ai-memory 0.10's API defines `tokens_used` by this ratio when a recall has no budget.
const BYTES_PER_TOKEN: usize = 4;
const MAX_FOLD_AHEAD_SECS: u64 = 600;

/// What the CLI and MCP say when every hit is weak.
pub const NOTHING_RELIABLE: &str = "every hit is a weak match, so the answer may never have been stored";

pub const RECALL: OpId<With<RecallRequest, With<FilterParams, LlmRecallParams>>, RecallResponse> =
    OpId::new("recall");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(RECALL, Access::Read, "Recall the memories that best answer a question or topic", recall)
            .reads_a_project()
            .ignoring(&["session_id", "session_default"])
            .route(Method::Post, "/recall")
            .for_users()
            .route(Method::Get, "/recall")
            .aliases(&[("query", "context"), ("q", "context")])
            .defaults(|surface| {
                if surface == Surface::Mcp { json!({ "verbose_provenance": true }) } else { Value::Null }
            })
            .table("memories")
            .tool(Family::Core)
            .command("recall", &["context"])
            .example(json!({ "context": "how do we store prices?", "namespace": "shop/billing" })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct RecallRequest {
    /// A question, a topic or some words.
    pub context: String,
    /// Words from the conversation, which reorder the matches.
    #[serde(default)]
    pub context_tokens: Vec<String>,
    /// Recall what was known at this time, as it read then.
    pub as_of: Option<Time>,
    #[serde(default)]
    pub match_by: MatchBy,
    /// Add each memory's score by part.
    #[serde(default)]
    pub explain: bool,
    /// 10 by default, and at most 50.
    pub limit: Option<usize>,
    /// How many hits to skip. Pages reach to the 500th.
    pub offset: Option<usize>,
    /// Leave out hits whose `relevance`, from 0 to 1, is lower.
    pub min_relevance: Option<f64>,
    /// At most so many cl100k tokens. Long texts are cut to the match.
    pub budget_tokens: Option<usize>,
    /// Only these kinds.
    #[serde(default, deserialize_with = "kinds")]
    pub kinds: Vec<Kind>,
    pub confidence_tier: Option<ConfidenceTier>,
    /// Only memories that cite a source.
    #[serde(default)]
    pub has_citations: bool,
    /// Only memories whose source starts with this.
    pub source_uri_prefix: Option<String>,
    /// Also recall archived and expired memories.
    #[serde(default)]
    pub include_archived: bool,
    /// Add how far each memory can be trusted.
    #[serde(default)]
    pub verbose_provenance: bool,
}

/// Deserializes a list of kinds. Clients of ai-memory 0.10 may send a comma-separated string, or `all`.
fn kinds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Kind>, D::Error> {
    let mut names = match Value::deserialize(deserializer)? {
        Value::String(list) => list.split(',').map(|name| name.trim().into()).collect(),
        other => Vec::<Value>::deserialize(other).map_err(serde::de::Error::custom)?,
    };
    names.retain(|name| name != "all" && name != "");
    Vec::deserialize(Value::Array(names)).map_err(serde::de::Error::custom)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RecallResponse {
    pub memories: Vec<RecalledMemory>,
    pub count: usize,
    pub mode: RecallMode,
    pub recall_id: String,
    /// How many memories have not been embedded yet, and so could match only by their words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unembedded: Option<usize>,
    /// The number of tokens in the results. It is exact if `budget_tokens` is set, and otherwise an estimate.
    pub tokens_used: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<BudgetReport>,
    /// The standards that apply to the namespace, the most general first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub standards: Vec<NamespaceStandard>,
    #[serde(flatten)]
    pub llm: LlmRecallReport,
}

impl RecallResponse {
    pub fn is_all_weak(&self) -> bool {
        self.count > 0 && self.memories.iter().all(|memory| memory.assessment.weak)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RecalledMemory {
    #[serde(flatten)]
    pub scored: ScoredMemory,
    #[serde(flatten)]
    pub assessment: Assessment,
    /// Present if `content` is only the part that fits `budget_tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<Explanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence_tier: Option<ConfidenceTier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freshness_state: Option<Freshness>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance_tier: Option<ProvenanceTier>,
}

string_enum! {
    /// How recently a memory was changed or recalled: `fresh` within a day, and `warm` within 30 days.
    Freshness { Fresh, Warm, Stale, Expired }
}

impl Freshness {
    fn of(memory: &Memory, now: Time) -> Self {
        let touched = memory.updated_at.max(memory.usage.last_accessed_at.unwrap_or_default());
        match now.days_since(touched) {
            _ if !memory.is_live(now) => Self::Expired,
            ..1.0 => Self::Fresh,
            ..30.0 => Self::Warm,
            _ => Self::Stale,
        }
    }
}

string_enum! {
    ProvenanceTier { UnsignedCaller, SelfSigned }
}

impl ProvenanceTier {
    fn of(memory: &Memory) -> Self {
        match memory.state.attest_level() {
            AttestLevel::Claimed => Self::UnsignedCaller,
            AttestLevel::AgentAttested => Self::SelfSigned,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BudgetReport {
    pub budget_tokens_used: usize,
    pub budget_tokens_remaining: usize,
    pub memories_dropped: usize,
    /// Whether the first memory alone exceeded the budget, and so was truncated.
    pub budget_overflow: bool,
}

async fn recall(
    ctx: RequestContext,
    With(input, With(mut filters, llm_options)): With<RecallRequest, With<FilterParams, LlmRecallParams>>,
) -> Result<RecallResponse> {
    rules::query("context", &input.context)?;
    let min_relevance = input.min_relevance.unwrap_or(0.0);
    rules::require((0.0..=1.0).contains(&min_relevance), "min_relevance", "must be from 0 to 1")?;
    let hook_query = HookQuery { query: input.context, namespace: filters.namespace, limit: input.limit };
    let hook_query = hook_query
        .run_pre_hooks(&ctx, HookEvent::PreRecall)
        .await?
        .run_pre_hooks(&ctx, HookEvent::PreRecallExpand)
        .await?;
    filters.namespace = hook_query.namespace.clone();
    let context = input.context_tokens.join(" ");
    let context = context.trim();
    if !context.is_empty() {
        rules::query("context_tokens", context)?;
    }
    let text = rules::query("context", &hook_query.query)?;
    let limit = hook_query.limit.unwrap_or(10).min(MAX_RESULTS);
    let offset = input.offset.unwrap_or(0);
    rules::require(
        offset < MAX_DEPTH,
        "offset",
        format_args!("must be below {MAX_DEPTH}; `list` has no such limit"),
    )?;
    let end = offset + limit;
    // An `as_of` in the future is the same as none.
    let as_of = input.as_of.filter(|time| *time < Time::now());
    let filter = Filter {
        now: as_of.unwrap_or_else(Time::now),
        as_of,
        with_ancestors: true,
        lifetime: Lifetime::including_archived(input.include_archived),
        kinds: input.kinds,
        confidence_tier: input.confidence_tier,
        needs_citations: input.has_citations,
        source_uri_prefix: input.source_uri_prefix,
        ..filters.into_index_filter(&ctx)?
    };
    let mut llm_recall = LlmRecall::new(&ctx, llm_options);
    let extra_terms = &llm_recall.expand_query(text).await;
    let question = RetrievalRequest {
        is_urgent: false,
        text,
        extra_terms,
        is_unfinished: false,
        context,
        match_by: input.match_by,
        // The order is by score, so a relevant hit may follow one that `min_relevance` cuts.
        limit: if min_relevance > 0.0 {
            MAX_RESULTS
        } else {
            llm_recall.candidate_count(end.min(MAX_RESULTS))
        },
    };
    let Retrieved { mut found, query, mode, unembedded } = retrieve(&ctx, question, &filter).await?;
    // A deeper ranking may order the first hits differently. Those keep their places, so that pages neither repeat
    // nor miss a hit.
    if end > MAX_RESULTS && found.len() >= MAX_RESULTS {
        let deep = RetrievalRequest { limit: MAX_DEPTH, is_urgent: true, ..question };
        let mut rest = retrieve(&ctx, deep, &filter).await?.found;
        rest.retain(|it| found.iter().all(|first| first.memory.id != it.memory.id));
        found.extend(rest);
    }
    found.retain(|found| Assessment::from(&found.hit).relevance.is_none_or(|it| it >= min_relevance));
    llm_recall.reorder(text, &query, &mut found).await;
    found.truncate(end);
    found.drain(..offset.min(found.len()));
    let mut meta = None;
    let mut passages = Vec::new();
    if let Some(budget) = input.budget_tokens {
        let query = query.clone();
        let fitting = move || (fit_to_budget(&mut found, &query, budget), found);
        let report;
        ((report, passages), found) = tokio::task::spawn_blocking(fitting).await?;
        meta = Some(report);
    }
    let estimate = || found.iter().map(|found| found.memory.fields().content.len() / BYTES_PER_TOKEN).sum();
    let tokens_used = meta.as_ref().map_or_else(estimate, |report| report.budget_tokens_used);

    // A recall of the past, or a weak hit, does not count as an access, so it extends no memory's expiry.
    if as_of.is_none() {
        let used = found.iter().filter(|found| !found.hit.is_weak());
        count_accesses(&ctx, used.map(|found| &found.memory), filter.now).await?;
    }
    hook_query.run_post_hooks(&ctx, HookEvent::PostRecall, &found).await;
    let standards = standards::readable_in(&ctx, &filter.viewer, filter.namespace.as_deref()).await?;
    let is_verbose = input.verbose_provenance;
    let present = |found: LoadedHit| RecalledMemory {
        confidence_tier: is_verbose
            .then(|| ConfidenceTier::from_confidence(found.memory.fields().confidence)),
        freshness_state: is_verbose.then(|| Freshness::of(&found.memory, filter.now)),
        provenance_tier: is_verbose.then(|| ProvenanceTier::of(&found.memory)),
        truncated: None,
        explain: input.explain.then(|| found.hit.parts.rounded()),
        assessment: Assessment::from(&found.hit),
        scored: ScoredMemory::new(found, &query),
    };
    let mut memories: Vec<RecalledMemory> = found.into_iter().map(present).collect();
    for (row, passage) in memories.iter_mut().zip(passages).filter_map(|(row, cut)| Some((row, cut?))) {
        row.scored.memory.fields.content = passage;
        row.scored.passage = None;
        row.truncated = Some(true);
    }
    Ok(RecallResponse {
        count: memories.len(),
        recall_id: log_recall(&ctx, mode, &memories),
        memories,
        mode,
        unembedded: Some(unembedded).filter(|count| *count > 0),
        tokens_used,
        budget_tokens: input.budget_tokens,
        meta,
        standards,
        llm: llm_recall.report,
    })
}

/// Adds the returned memories to the recall log, and returns the new recall's id.
fn log_recall(ctx: &RequestContext, mode: RecallMode, memories: &[RecalledMemory]) -> String {
    let id = uuid::Uuid::new_v4().to_string();
    let recall = recalls::RecallLogEntry {
        id: id.clone(),
        principal: ctx.caller.principal.clone(),
        observed_at: Time::now(),
        retriever: mode.to_string(),
        hits: memories.iter().map(|row| (row.scored.memory.id.clone(), row.scored.score)).collect(),
    };
    // The log is read without a user, so it must not tell what any user has.
    if ctx.caller.user_id().is_none() {
        ctx.app.recalls.record(ctx.caller.tenant, recall);
    }
    id
}

/// Counts an access to each live memory in `read`, which may extend its expiry.
pub async fn count_accesses<'a>(
    ctx: &RequestContext,
    read: impl Iterator<Item = &'a Memory>,
    now: Time,
) -> Result<()> {
    // Only live memories count, so that reading the archive cannot revive an expired one.
    let mut live = Vec::from_iter(read.filter(|memory| memory.is_live(now)));
    // What one end user asks must not rank or keep a shared memory for the others.
    live.retain(|memory| ctx.caller.writes_for_user_of(memory));
    // An access marks a message as read, so count only the recipient's accesses to it.
    live.retain(|memory| {
        memory
            .fields()
            .namespace
            .strip_prefix(INBOX_PREFIX)
            .is_none_or(|reader| reader == ctx.caller.principal)
    });
    ctx.app.accesses.record(ctx.caller.tenant, live.iter().map(|memory| memory.id.clone()));
    for memory in live.iter() {
        confidence::queue_decay(ctx, memory);
    }
    // Accesses are buffered. Save them now if a memory would otherwise expire before the next periodic save.
    let next_fold =
        now.plus_seconds(ctx.app.config.ttl.access_fold_interval_secs.min(MAX_FOLD_AHEAD_SECS) as i64 + 1);
    if live.iter().any(|memory| !memory.is_live(next_fold)) {
        ctx.app.flush_accesses(ctx.caller.tenant).await?;
    }
    Ok(())
}

/// Drops the memories that do not fit the token budget. For each one that is kept, returns the passage to
/// show if the full text is too long.
fn fit_to_budget(
    found: &mut Vec<LoadedHit>,
    query: &Query,
    budget: usize,
) -> (BudgetReport, Vec<Option<String>>) {
    let mut passages = Vec::new();
    let mut remaining = budget;
    for LoadedHit { memory, hit } in found.iter() {
        let content = &memory.fields().content;
        let mut tokens = count_tokens(content);
        let mut passage = None;
        if tokens > remaining {
            let mut text = ai_memory_search::best_passage(content, query, &hit.sentence_similarities)
                .unwrap_or_else(|| content.clone());
            if passages.is_empty() && count_tokens(&text) > remaining {
                text = truncate_tokens(&text, remaining);
            }
            tokens = count_tokens(&text);
            if tokens > remaining || text.is_empty() {
                break;
            }
            passage = Some(text);
        }
        remaining -= tokens;
        passages.push(passage);
    }
    let report = BudgetReport {
        budget_tokens_used: budget - remaining,
        budget_tokens_remaining: remaining,
        memories_dropped: found.drain(passages.len()..).count(),
        budget_overflow: passages.first().is_some_and(Option::is_some),
    };
    (report, passages)
}
