//! Retrieves the best memories for a question, using whichever models are currently available.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time, Zone};
use ai_memory_core::string_enum;
use ai_memory_search::replacement::Recall;
use ai_memory_search::{Filter, Query, Ranking};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::hits::{LoadedHit, load_hits};
use super::{as_of, rerank};
use crate::app::RequestContext;
use crate::embedding::TenantEmbedder;

string_enum! {
    /// Without a model, all match by words.
    #[derive(Default)]
    MatchBy { #[default] Both, Words, Meaning }
}

/// The ranking method that a recall used.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecallMode {
    Keyword,
    Hybrid,
    #[serde(rename = "hybrid+rerank")]
    #[strum(serialize = "hybrid+rerank")]
    Reranked,
}

/// A question to retrieve memories for, with the options for matching it.
#[derive(Clone, Copy)]
pub struct RetrievalRequest<'a> {
    pub text: &'a str,
    /// Additional search terms from query expansion. May be empty.
    pub extra_terms: &'a str,
    /// Whether the user is still typing the last word. Such a query skips the cross-encoder, which is too
    /// slow for it.
    pub is_unfinished: bool,
    /// Whether the answer is needed at once. Such a query skips the cross-encoder too.
    pub is_urgent: bool,
    /// Words from the surrounding conversation, which reorder the matches. May be empty.
    pub context: &'a str,
    pub match_by: MatchBy,
    pub limit: usize,
}

impl<'a> RetrievalRequest<'a> {
    pub fn new(text: &'a str, limit: usize) -> Self {
        Self {
            text,
            extra_terms: "",
            is_unfinished: false,
            is_urgent: false,
            context: "",
            match_by: MatchBy::Both,
            limit,
        }
    }
}

/// The ranked memories for a question, and how they were found.
pub struct Retrieved {
    pub found: Vec<LoadedHit>,
    pub query: Query,
    pub mode: RecallMode,
    /// How many memories have no vectors yet, and so could match by keywords only.
    pub unembedded: usize,
}

pub async fn retrieve(
    ctx: &RequestContext,
    question: RetrievalRequest<'_>,
    filter: &Filter,
) -> Result<Retrieved> {
    let embedding =
        if question.match_by == MatchBy::Words { None } else { TenantEmbedder::serving(ctx).await? };
    let mut query = build_query(&question, filter.now, &ctx.zone, embedding.as_ref()).await;
    let embedding = embedding.filter(|_| query.embedding.is_some());
    let (view, mut unembedded) = match &embedding {
        Some(embedding) => embedding.current_view(filter).await?,
        None => (ctx.app.indexes.current_for(ctx.caller.tenant, &filter.viewer).await?, 0),
    };
    if let Some((embedder, embedding)) = embedding.as_ref().zip(query.embedding.as_mut()) {
        let languages = view.languages().into_iter().chain(query.language);
        embedding.unread_languages = embedder.unread_among(languages).await;
    }
    ai_memory_search::prepare_scan(&view, filter, query.embedding.as_ref()).await?;
    if question.is_unfinished {
        query = query.or_any_term(ai_memory_search::completions(&view, filter, question.text));
    }
    // The cross-encoder is taken to read no more languages than the embedder does.
    let is_read = query
        .embedding
        .as_ref()
        .is_some_and(|it| query.language.is_none_or(|own| !it.unread_languages.contains(&own)));
    let reranks =
        !question.is_unfinished && !question.is_urgent && is_read && ctx.app.models.reranker().is_some();
    let depth = if reranks { question.limit.max(rerank::MAX_CANDIDATES) } else { question.limit };

    let (view, past_states) = match filter.as_of {
        None => (view, HashMap::new()),
        Some(time) => {
            let past = as_of::index_as_of(ctx, view, filter, time, embedding.as_ref()).await?;
            unembedded += past.unembedded;
            (Arc::new(past.view), past.memories)
        }
    };
    let state_of = |present: Memory| {
        let is_unchanged = filter.as_of.is_none_or(|time| present.updated_at <= time);
        past_states.get(&present.id).cloned().or(is_unchanged.then_some(present))
    };
    let load = |hits| load_hits(ctx, filter, hits, &state_of);
    let Ranking { hits, pool } = ai_memory_search::rank(&view, &query, filter, depth);
    let mut found = load(hits).await?;
    let mode = if reranks
        && rerank::rerank(ctx, &ai_memory_search::gist_of_question(question.text), &query, filter, &mut found)
            .await?
    {
        RecallMode::Reranked
    } else if embedding.is_some() {
        RecallMode::Hybrid
    } else {
        RecallMode::Keyword
    };
    let flagged = found.iter().take(question.limit).filter(|it| it.hit.is_stale_or_wrong).count();
    found.truncate(question.limit + flagged);
    Recall { view: &view, query: &query, filter, pool: &pool }
        .put_replacements_first(&mut found, load)
        .await?;
    found.truncate(question.limit);
    Ok(Retrieved { found, query, mode, unembedded })
}

async fn build_query(
    question: &RetrievalRequest<'_>,
    now: Time,
    zone: &Zone,
    embedding: Option<&TenantEmbedder<'_>>,
) -> Query {
    let gist = ai_memory_search::gist_of_question(question.text);
    let meaning_of = async |text: &str| embedding.filter(|_| !text.is_empty())?.embed_query(text).await;
    let mut query = Query::question(question.text, now, zone).or_any_word(question.extra_terms);
    let mut context = Query::any_word(question.context);
    (query.embedding, context.embedding) = tokio::join!(meaning_of(&gist), meaning_of(question.context));
    query.context = (!question.context.is_empty()).then(|| Box::new(context));
    if question.match_by == MatchBy::Meaning && query.embedding.is_some() {
        query.without_words()
    } else {
        query
    }
}
