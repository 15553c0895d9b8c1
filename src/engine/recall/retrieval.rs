//! Answers a question with whatever models are there at the moment.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, Zone};
use ai_memory_core::words;
use ai_memory_search::{Filter, Query};
use serde::Serialize;
use utoipa::ToSchema;

use super::hits::{Found, load_hits};
use super::{as_of, rerank};
use crate::app::Call;
use crate::embedding::Embedding;

words! {
    /// Without a model, all match by words.
    #[derive(Default)]
    MatchBy { #[default] Both, Words, Meaning }
}

/// What the ranking used.
#[derive(Clone, Copy, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecallMode {
    Keyword,
    Hybrid,
    #[serde(rename = "hybrid+rerank")]
    #[strum(serialize = "hybrid+rerank")]
    Reranked,
}

pub struct Question<'a> {
    pub text: &'a str,
    /// Other words for it, or else empty.
    pub more_words: &'a str,
    /// Whether its last word is still being typed. Such a question cannot wait for the cross-encoder.
    pub is_unfinished: bool,
    /// What the conversation is about, or else empty.
    pub context: &'a str,
    pub match_by: MatchBy,
    pub limit: usize,
}

impl<'a> Question<'a> {
    pub fn plain(text: &'a str, limit: usize) -> Self {
        Self { text, more_words: "", is_unfinished: false, context: "", match_by: MatchBy::Both, limit }
    }
}

pub struct Retrieved {
    pub found: Vec<Found>,
    pub query: Query,
    pub mode: RecallMode,
    /// How many memories could match only by their words.
    pub unembedded: usize,
}

pub async fn retrieve(call: &Call, question: Question<'_>, filter: &Filter) -> Result<Retrieved> {
    let embedding = if question.match_by == MatchBy::Words { None } else { Embedding::serving(call).await? };
    let mut query = understand(&question, (filter.now, &call.zone), embedding.as_ref()).await;
    let embedding = embedding.filter(|_| query.meaning.is_some());
    let (view, mut unembedded) = match &embedding {
        Some(embedding) => embedding.view(filter).await?,
        None => (call.app.indexes.current(call.caller.tenant).await?, 0),
    };
    ai_memory_search::prepare_scan(&view, filter, query.meaning.as_ref()).await?;
    if question.is_unfinished {
        query = query.or_any_term(ai_memory_search::completions(&view, filter, question.text));
    }
    let reranks = !question.is_unfinished && embedding.is_some() && call.app.models.reranker().is_some();
    let depth = if reranks { question.limit.max(rerank::CANDIDATES) } else { question.limit };

    let mut found = match filter.as_of {
        None => load_hits(call, filter, ai_memory_search::rank(&view, &query, filter, depth), Some).await?,
        Some(time) => {
            let mut past = as_of::rewind(call, view, filter, time, embedding.as_ref()).await?;
            unembedded += past.unembedded;
            let hits = ai_memory_search::rank(&past.view, &query, filter, depth);
            load_hits(call, filter, hits, |present| {
                past.memories.remove(&present.id).or((present.updated_at <= time).then_some(present))
            })
            .await?
        }
    };
    let mode = if reranks
        && rerank::rerank(
            call,
            &ai_memory_search::gist_of_question(question.text),
            &query,
            filter,
            &mut found,
        )
        .await?
    {
        RecallMode::Reranked
    } else if embedding.is_some() {
        RecallMode::Hybrid
    } else {
        RecallMode::Keyword
    };
    found.truncate(question.limit);
    Ok(Retrieved { found, query, mode, unembedded })
}

async fn understand(
    question: &Question<'_>,
    (now, zone): (Time, &Zone),
    embedding: Option<&Embedding<'_>>,
) -> Query {
    let gist = ai_memory_search::gist_of_question(question.text);
    let meaning_of = async |text: &str| embedding.filter(|_| !text.is_empty())?.of_query(text).await;
    let (mut query, mut context) = (
        Query::question(question.text, now, zone).or_any_word(question.more_words),
        Query::any_word(question.context),
    );
    (query.meaning, context.meaning) = tokio::join!(meaning_of(&gist), meaning_of(question.context));
    query.context = (!question.context.is_empty()).then(|| Box::new(context));
    if question.match_by == MatchBy::Meaning && query.meaning.is_some() {
        query.without_words()
    } else {
        query
    }
}
