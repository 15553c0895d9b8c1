//! Embeds a data set once, and indexes it in memory, so that a recall with other weights takes microseconds.

use std::collections::HashMap;
use std::path::Path;

use ai_memory_core::model::{Memory, TenantId, Time, Usage, Vectors, Zone, digest};
use ai_memory_eval::scores::Outcome;
use ai_memory_eval::{Document, History, Question};
use ai_memory_ml::inference::{Embedder, JobPriority};
use ai_memory_search::ranking::similar;
use ai_memory_search::replacement::{self, Recall, Verdict};
use ai_memory_search::weights::Weights;
use ai_memory_search::{
    Filter, Hit, Indexable, LoadedHit, PROBE_MEANINGS, Query, QueryEmbedding, View, rank,
};
use ai_memory_store::auth::Viewer;
use anyhow::{Context, Result};
use futures::FutureExt;
use serde_json::json;

const OWNER: &str = "fit";
const NOW: &str = "2030-01-01T00:00:00Z";

pub struct Corpus {
    pub history: History,
    rows: Vec<Indexable>,
    positions: HashMap<String, usize>,
    view: View,
    filter: Filter,
    /// The query of each question, with its embedding.
    queries: Vec<Query>,
}

/// What one recall returned.
pub struct Answer {
    pub hits: Vec<Hit>,
    pub verdicts: Vec<Verdict>,
}

impl Corpus {
    pub async fn build(history: History, embedder: &Embedder, cache: &Path) -> Result<Self> {
        let now: Time = NOW.parse().map_err(anyhow::Error::msg)?;
        let passages =
            history.documents.iter().map(|it| ai_memory_search::texts_to_embed(&it.title, &it.content));
        let vectors = embed(passages.collect(), embedder, cache).await?;
        let mut rows = Vec::new();
        for (number, (document, vectors)) in history.documents.iter().zip(vectors).enumerate() {
            let stored_at = Time::from_micros(now.micros() - 1_000_000 + number as i64);
            let memory = memory_of(number, document, stored_at)?;
            rows.push(Indexable {
                vectors: vec![(embedder.space, vectors)],
                ..Indexable::from_memory(memory)
            });
        }
        let view = View::from_rows(&rows);
        let mut queries = Vec::new();
        for Question { text, .. } in &history.questions {
            let mut query = Query::question(text, now, &Zone::default());
            let mut unread_languages = Vec::new();
            for language in view.languages().into_iter().chain(query.language) {
                if !embedder
                    .reads(TenantId::DEFAULT, language.code(), [language.probes(), PROBE_MEANINGS])
                    .await?
                {
                    unread_languages.push(language);
                }
            }
            let vector =
                embedder.embed_query(TenantId::DEFAULT, &ai_memory_search::gist_of_question(text)).await?;
            query.embedding = vector.map(|vector| QueryEmbedding {
                space: embedder.space,
                vector,
                max_exact_scan: usize::MAX,
                unread_languages,
            });
            queries.push(query);
        }
        let positions =
            rows.iter().zip(0..).map(|(row, position)| (row.memory.id.clone(), position)).collect();
        let filter = Filter { now, ..Filter::new(Viewer::owned_by(OWNER)) };
        Ok(Self { history, rows, positions, view, filter, queries })
    }

    pub fn key_of(&self, id: &str) -> &str {
        &self.history.documents[self.positions[id]].key
    }

    fn memory(&self, id: &str) -> Memory {
        self.rows[self.positions[id]].memory.clone()
    }

    fn query(&self, question: usize, weights: &Weights, has_meaning: bool) -> Query {
        let mut query = self.queries[question].clone();
        query.weights = *weights;
        query.embedding.take_if(|_| !has_meaning);
        query
    }

    /// Ranks without looking for replacements, which is much faster than [`Self::recall`].
    pub fn rank(&self, question: usize, weights: &Weights, has_meaning: bool) -> Vec<Hit> {
        rank(
            &self.view,
            &self.query(question, weights, has_meaning),
            &self.filter,
            self.history.hits_needed(),
        )
        .hits
    }

    pub fn recall(&self, question: usize, weights: &Weights, has_meaning: bool) -> Answer {
        let query = &self.query(question, weights, has_meaning);
        let limit = self.history.hits_needed();
        let ranking = rank(&self.view, query, &self.filter, limit);
        let load = |hits: Vec<Hit>| {
            Vec::from_iter(hits.into_iter().map(|hit| LoadedHit { memory: self.memory(&hit.id), hit }))
        };
        let mut found = load(ranking.hits);
        let recall = Recall { view: &self.view, query, filter: &self.filter, pool: &ranking.pool };
        let verdicts = recall.put_replacements_first(&mut found, |hits| std::future::ready(Ok(load(hits))));
        let verdicts = verdicts.now_or_never().and_then(Result::ok).expect("loading neither waits nor fails");
        Answer { hits: found.into_iter().take(limit).map(|found| found.hit).collect(), verdicts }
    }

    pub fn outcome(&self, question: usize, hits: &[Hit]) -> Outcome {
        let keys = hits.iter().map(|hit| self.key_of(&hit.id));
        Outcome::new(&self.history.questions[question], keys, hits.first().is_some_and(Hit::is_weak))
    }

    /// Judges what each document would have been said to replace when it was stored.
    pub fn store_each(&self, weights: &Weights, has_meaning: bool) -> Vec<Verdict> {
        let judge = |Indexable { memory, vectors, .. }: &Indexable| {
            let filter = Filter { until: Some(memory.updated_at), ..self.filter.clone() };
            let embedding =
                self.queries[0].embedding.as_ref().filter(|_| has_meaning).map(|like| QueryEmbedding {
                    vector: Vectors { dimension: like.vector.dimension, bytes: vectors[0].1.clone() },
                    ..like.clone()
                });
            let mut ids = replacement::closest_by_words(&self.view, &filter, memory);
            if let Some(embedding) = &embedding {
                let (close, _) = similar::by_meaning(
                    &self.view,
                    &filter,
                    embedding,
                    replacement::MAX_COMPARED_WHEN_STORED + 1,
                );
                ids.extend(close.into_iter().map(|(id, _)| id));
            }
            ids.sort();
            ids.dedup();
            let closest = Vec::from_iter(ids.iter().map(|id| self.memory(id)));
            replacement::judge_stored(&self.view, &filter, (memory, embedding.as_ref()), &closest, weights)
        };
        self.rows.iter().flat_map(judge).collect()
    }
}

fn memory_of(number: usize, document: &Document, stored_at: Time) -> Result<Memory> {
    let state = json!({ "owner": OWNER, "born_in": "fit", "accesses_seen": 0, "fields": {
        "title": document.title, "content": document.content, "created_at": stored_at,
        "namespace": "fit", "tier": "long", "tags": [], "priority": 5, "confidence": 1.0,
        "confidence_source": "default", "source": "api", "memory_kind": "observation", "lifecycle_state": "open",
        "metadata": document.metadata(), "citations": [], "reflection_depth": 0, "version": 1, "cid": "",
    }});
    Ok(Memory {
        id: number.to_string(),
        revision: number.to_string(),
        updated_at: stored_at,
        state: serde_json::from_value(state)?,
        usage: Usage::default(),
        rivals: None,
        merged: Vec::new(),
    })
}

/// Returns each document's vectors. They take minutes to compute, so they are kept in `cache`.
async fn embed(passages: Vec<Vec<String>>, embedder: &Embedder, cache: &Path) -> Result<Vec<Vec<u8>>> {
    let name = digest("ai-memory/fit/v1", &[&embedder.space.0.to_be_bytes(), &borsh::to_vec(&passages)?]);
    let file = cache.join(name.to_hex().as_str());
    if let Ok(bytes) = std::fs::read(&file) {
        return Ok(borsh::from_slice(&bytes)?);
    }
    let mut all = Vec::new();
    for batch in passages.chunks(256) {
        for vectors in embedder.embed_memories(batch, (TenantId::DEFAULT, JobPriority::Background)).await? {
            all.push(vectors.context("the model failed")?.bytes);
        }
    }
    std::fs::create_dir_all(cache)?;
    std::fs::write(file, borsh::to_vec(&all)?)?;
    Ok(all)
}
