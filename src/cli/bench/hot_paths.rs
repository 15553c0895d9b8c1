//! The code paths in which most requests spend their time, for `benches/hot_paths.rs` to measure.

use std::hint::black_box;

use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::model::{Space, Time, Vectors, Zone};
use ai_memory_engine::app::With;
use ai_memory_engine::ops::bulk::{BULK_STORE, BulkStoreRequest};
use ai_memory_engine::ops::store::STORE;
use ai_memory_search::{Filter, Indexable, Query, QueryEmbedding, View};
use ai_memory_store::auth::{Credential, Identity, Surface};
use ai_memory_store::tables::memories;
use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::corpus::{Corpus, NAMESPACE};
use super::scratch::ScratchStore;

const MEMORIES: usize = 100_000;
const BATCH: usize = 1000;
const DIMENSION: usize = 384;
const SPACE: Space = Space(1);

/// Fills a scratch store, then calls `time` with each hot path's name and a closure that runs it once.
pub fn hot_paths(mut time: impl FnMut(&str, &mut dyn FnMut())) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let mut corpus = Corpus::default();
    let config = Config { tier: FeatureTier::Keyword, ..Config::default() };
    let scratch = runtime.block_on(ScratchStore::in_temp_file(config))?;
    runtime.block_on(scratch.load((0..MEMORIES).map(|_| corpus.memory())))?;
    let (mut rows, filter) = runtime.block_on(read_back(&scratch))?;

    let mut rng = StdRng::seed_from_u64(1);
    let mut vector = || {
        let scale = (3.0 / DIMENSION as f32).sqrt();
        Vectors::quantize(&[(0..DIMENSION).map(|_| rng.random_range(-scale..scale)).collect()])
    };
    for row in rows.iter_mut() {
        row.vectors.push((SPACE, vector().bytes));
    }
    let view = View::from_rows(&rows);
    let asked = vector();
    let vectors: Vec<u8> = rows.iter().flat_map(|row| &row.vectors[0].1).copied().collect();

    time("index 1,000 memories", &mut || drop(black_box(View::from_rows(&rows[..BATCH]))));
    time("scan 100,000 vectors", &mut || _ = black_box(asked.dot_products(&vectors).reduce(f32::max)));
    for (name, max_exact_scan) in
        [("by words", None), ("by words and meaning", Some(MEMORIES)), ("by words and sketches", Some(0))]
    {
        time(&format!("rank 100,000 {name}"), &mut || {
            let mut query = Query::question(&corpus.words(5), Time::now(), &Zone::default());
            query.embedding = max_exact_scan.map(|max_exact_scan| QueryEmbedding {
                space: SPACE,
                vector: asked.clone(),
                max_exact_scan,
                unread_languages: Vec::new(),
            });
            black_box(ai_memory_search::rank(&view, &query, &filter, 10));
        });
    }

    time("recall", &mut || {
        runtime.block_on(scratch.recall(corpus.words(5), NAMESPACE)).expect("the request is valid");
    });
    time("store", &mut || {
        let storing = scratch.client.call(STORE, With(corpus.memory(), Default::default()));
        runtime.block_on(storing).expect("the request is valid");
    });
    time("store 1,000", &mut || {
        let memories = (0..BATCH).map(|_| json!(corpus.memory())).collect();
        runtime
            .block_on(scratch.client.call(BULK_STORE, BulkStoreRequest { memories }))
            .expect("the request is valid");
    });
    runtime.block_on(scratch.remove())
}

async fn read_back(scratch: &ScratchStore) -> Result<(Vec<Indexable>, Filter)> {
    let app = scratch.client.local_app().context("a scratch store is local")?;
    let caller = app.authorize(Identity::shared(Credential::Local), Surface::Cli, None).await?;
    let all = app.db.read(caller.tenant).await?.map(memories::select(), memories::decode).await?;
    Ok((all.into_iter().map(Indexable::from_memory).collect(), Filter::new(caller.viewer().clone())))
}
