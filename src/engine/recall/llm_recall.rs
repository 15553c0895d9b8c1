//! The optional LLM steps of a recall: query expansion and reranking.

use ai_memory_core::error::Result;
use ai_memory_search::Query;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::hits::LoadedHit;
use super::rerank;
use crate::app::RequestContext;
use crate::assistant::{self, Assistant, LlmOutcome, Prompt, excerpt};

const MAX_TERMS: usize = 8;
const MAX_TERM_BYTES: usize = 80;
const MAX_CANDIDATES: usize = 20;
const BYTES_PER_CANDIDATE: usize = 500;

pub async fn expand_query(assistant: &Assistant<'_>, query: &str) -> Result<Vec<String>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        // Without a limit that the LLM server enforces, small models never end the list.
        #[schema(max_items = 8)]
        terms: Vec<String>,
    }
    let Reply { terms } = assistant
        .ask(Prompt {
            task: "expand_query",
            role: "You help a search engine find notes that use other words than the query.",
            data: json!({ "query": query }),
            request: r#"Give up to 8 synonyms or related search terms. Reply as {"terms": [first term, second term, and so on]}."#,
        })
        .await?;
    let mut terms = assistant::clean_list(terms);
    terms.retain(|term| term.len() <= MAX_TERM_BYTES && !term.eq_ignore_ascii_case(query));
    terms.truncate(MAX_TERMS);
    Ok(terms)
}

async fn reorder(
    assistant: &Assistant<'_>,
    question: &str,
    query: &Query,
    found: &mut Vec<LoadedHit>,
) -> Result<()> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(max_items = 20)]
        ranking: Vec<usize>,
    }
    let note = |(LoadedHit { memory, hit }, number): (&LoadedHit, usize)| {
        let fields = memory.fields();
        if !assistant.may_read(fields) {
            return json!({ "number": number, "title": "", "text": "" });
        }
        // Screen the whole text before choosing a passage. Cutting first could leave half of a secret, which
        // screening would miss.
        let content = excerpt(&fields.content, usize::MAX);
        let similarities = if content == fields.content { &hit.sentence_similarities[..] } else { &[] };
        let passage = ai_memory_search::best_passage(&content, query, similarities).unwrap_or(content);
        json!({ "number": number, "title": fields.title, "text": excerpt(&passage, BYTES_PER_CANDIDATE) })
    };
    let notes: Vec<Value> = found.iter().zip(1..=MAX_CANDIDATES).map(note).collect();
    let count = notes.len();
    let Reply { ranking } = assistant
        .ask(Prompt {
            task: "rerank",
            role: "You judge how well notes answer a question.",
            data: json!({ "question": question, "notes": notes }),
            request: r#"List the numbers of the notes that help, the best first, as {"ranking": [2, 1]}."#,
        })
        .await?;
    if let Some(unknown) = ranking.iter().find(|number| !(1..=count).contains(number)) {
        return Err(assistant::llm_error(format!("it ranked note {unknown}, and was shown {count}")));
    }
    let rank_of = |index: usize| ranking.iter().position(|number| *number == index + 1);
    rerank::blend_scores(found, |index| rank_of(index).map_or(0.0, |rank| 1.0 / (1 + rank) as f32));
    Ok(())
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct LlmRecallParams {
    /// Have the LLM add search terms.
    pub expand: Option<bool>,
    /// Have the LLM order the results.
    pub llm_rerank: Option<bool>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Reworded)]
pub struct LlmRecallReport {
    /// The terms that the LLM added to the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expanded_terms: Option<Vec<String>>,
    /// Present if the LLM ordered the results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm_reranked: Option<bool>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

/// The LLM steps of one recall. If a step fails, the recall continues without it, and `report` records the
/// failure.
pub(crate) struct LlmRecall<'a> {
    assistant: Option<Assistant<'a>>,
    expands: bool,
    reranks: bool,
    pub report: LlmRecallReport,
}

impl<'a> LlmRecall<'a> {
    pub fn new(ctx: &'a RequestContext, params: LlmRecallParams) -> Self {
        let settings = &ctx.app.config.llm;
        let has_llm = ctx.app.llm.is_some();
        Self {
            assistant: Assistant::if_configured(ctx),
            expands: params.expand.unwrap_or(has_llm && settings.expand_queries),
            reranks: params.llm_rerank.unwrap_or(has_llm && settings.rerank),
            report: LlmRecallReport::default(),
        }
    }

    /// How many memories to retrieve for `limit` results. Reranking needs extra candidates.
    pub fn candidate_count(&self, limit: usize) -> usize {
        if self.reranks && limit > 0 { limit.max(MAX_CANDIDATES) } else { limit }
    }

    pub async fn expand_query(&mut self, question: &str) -> String {
        if self.expands {
            let terms = async {
                expand_query(self.assistant.as_ref().ok_or_else(assistant::no_llm_error)?, question).await
            }
            .await;
            self.report.expanded_terms = self.report.llm_outcome.ok_or_record(terms);
        }
        self.report.expanded_terms.as_deref().unwrap_or_default().join(" ")
    }

    pub async fn reorder(&mut self, question: &str, query: &Query, found: &mut Vec<LoadedHit>) {
        if self.reranks && found.len() > 1 {
            let done = async {
                reorder(self.assistant.as_ref().ok_or_else(assistant::no_llm_error)?, question, query, found)
                    .await
            }
            .await;
            self.report.llm_reranked = self.report.llm_outcome.ok_or_record(done).map(|()| true);
        }
    }
}
