//! What the LLM adds to a recall: more words to look for, and its own order of the results.

use ai_memory_core::error::Result;
use ai_memory_search::Query;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::hits::Found;
use super::rerank;
use crate::app::Call;
use crate::assistant::{self, Assistant, Prompt, Setback, excerpt};

const MAX_TERMS: usize = 8;
const MAX_TERM_BYTES: usize = 80;
const CANDIDATES: usize = 20;
const BYTES_PER_CANDIDATE: usize = 500;

pub async fn expand(assistant: &Assistant<'_>, query: &str) -> Result<Vec<String>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        // Small models go on for ever unless the server stops them.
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
    let mut terms = assistant::distinct(terms);
    terms.retain(|term| term.len() <= MAX_TERM_BYTES && !term.eq_ignore_ascii_case(query));
    terms.truncate(MAX_TERMS);
    Ok(terms)
}

async fn reorder(
    assistant: &Assistant<'_>,
    question: &str,
    query: &Query,
    found: &mut Vec<Found>,
) -> Result<()> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(max_items = 20)]
        ranking: Vec<usize>,
    }
    let note = |(Found { memory, hit }, number): (&Found, usize)| {
        let fields = memory.fields();
        if !assistant.may_read(fields) {
            return json!({ "number": number, "title": "", "text": "" });
        }
        // Cutting a passage out first could leave half of a secret.
        let content = excerpt(&fields.content, usize::MAX);
        let similarities = if content == fields.content { &hit.sentences[..] } else { &[] };
        let passage = ai_memory_search::best_passage(&content, query, similarities).unwrap_or(content);
        json!({ "number": number, "title": fields.title, "text": excerpt(&passage, BYTES_PER_CANDIDATE) })
    };
    let notes: Vec<Value> = found.iter().zip(1..=CANDIDATES).map(note).collect();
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
        return Err(assistant::failed(format!("it ranked note {unknown}, and was shown {count}")));
    }
    let rank_of = |place: usize| ranking.iter().position(|number| *number == place + 1);
    rerank::blend(found, |place| rank_of(place).map_or(0.0, |rank| 1.0 / (1 + rank) as f32));
    Ok(())
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Wishes {
    /// Have the LLM add search terms.
    expand: Option<bool>,
    /// Have the LLM order the results.
    llm_rerank: Option<bool>,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Reworded {
    /// What the LLM added to the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    expanded_terms: Option<Vec<String>>,
    /// Present if the LLM ordered the results.
    #[serde(skip_serializing_if = "Option::is_none")]
    llm_reranked: Option<bool>,
    #[serde(flatten)]
    setback: Setback,
}

/// A recall goes on without whatever of this fails.
pub(crate) struct Rewording<'a> {
    assistant: Option<Assistant<'a>>,
    expands: bool,
    reranks: bool,
    pub report: Reworded,
}

impl<'a> Rewording<'a> {
    pub fn new(call: &'a Call, wishes: Wishes) -> Self {
        let (settings, is_there) = (&call.app.config.llm, call.app.llm.is_some());
        Self {
            assistant: Assistant::of(call),
            expands: wishes.expand.unwrap_or(is_there && settings.expand_queries),
            reranks: wishes.llm_rerank.unwrap_or(is_there && settings.rerank),
            report: Reworded::default(),
        }
    }

    /// How many candidates it wants to see.
    pub fn depth(&self, limit: usize) -> usize {
        if self.reranks && limit > 0 { limit.max(CANDIDATES) } else { limit }
    }

    pub async fn more_words(&mut self, question: &str) -> String {
        if self.expands {
            let terms =
                async { expand(self.assistant.as_ref().ok_or_else(assistant::missing)?, question).await }
                    .await;
            self.report.expanded_terms = self.report.setback.note(terms);
        }
        self.report.expanded_terms.as_deref().unwrap_or_default().join(" ")
    }

    pub async fn reorder(&mut self, question: &str, query: &Query, found: &mut Vec<Found>) {
        if self.reranks && found.len() > 1 {
            let done = async {
                reorder(self.assistant.as_ref().ok_or_else(assistant::missing)?, question, query, found).await
            }
            .await;
            self.report.llm_reranked = self.report.setback.note(done).map(|()| true);
        }
    }
}
