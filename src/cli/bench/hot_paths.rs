//! The code that most requests spend their time in, for `benches/hot_paths.rs` to time.

use std::hint::black_box;

use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::model::{Space, Time, Vectors, Zone};
use ai_memory_search::{Filter, Indexable, Meaning, Query, View};
use ai_memory_store::auth::{Credential, Pass, Surface};
use ai_memory_store::tables::memories;
use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::corpus::{Corpus, NAMESPACE};
use super::scratch::Scratch;

const MEMORIES: usize = 100_000;
const BATCH: usize = 1000;
const DIMENSION: usize = 384;
const SPACE: Space = Space(1);

/// Fills a store, and hands `time` each path's name and one run of it.
pub fn hot_paths(mut time: impl FnMut(&str, &mut dyn FnMut())) -> Result<()> {
    let (runtime, mut corpus) = (tokio::runtime::Runtime::new()?, Corpus::default());
    let mut config = Config::default();
    config.tier = FeatureTier::Keyword;
    let scratch = runtime.block_on(Scratch::file(config))?;
    runtime.block_on(scratch.load((0..MEMORIES).map(|_| corpus.memory())))?;
    let (mut rows, filter) = runtime.block_on(read_back(&scratch))?;

    let mut dice = StdRng::seed_from_u64(1);
    let mut vector = || {
        let scale = (3.0 / DIMENSION as f32).sqrt();
        Vectors::of(&[(0..DIMENSION).map(|_| dice.random_range(-scale..scale)).collect()])
    };
    rows.iter_mut().for_each(|row| row.vectors.push((SPACE, vector().bytes)));
    let (view, asked) = (View::of(&rows), vector());
    let vectors: Vec<u8> = rows.iter().flat_map(|row| &row.vectors[0].1).copied().collect();

    time("index 1,000 memories", &mut || drop(black_box(View::of(&rows[..BATCH]))));
    time("scan 100,000 vectors", &mut || _ = black_box(asked.products(&vectors).reduce(f32::max)));
    for (name, max_exact_scan) in
        [("by words", None), ("by words and meaning", Some(MEMORIES)), ("by words and sketches", Some(0))]
    {
        time(&format!("rank 100,000 {name}"), &mut || {
            let mut query = Query::question(&corpus.words(5), Time::now(), &Zone::default());
            query.meaning = max_exact_scan.map(|max_exact_scan| Meaning {
                space: SPACE,
                vector: asked.clone(),
                max_exact_scan,
            });
            black_box(ai_memory_search::rank(&view, &query, &filter, 10));
        });
    }

    let ask = |operation, input| runtime.block_on(scratch.client.ask(operation, input)).expect("it is valid");
    time("recall", &mut || {
        drop(ask("recall", json!({ "context": corpus.words(5), "namespace": NAMESPACE })))
    });
    time("store", &mut || drop(ask("store", corpus.memory())));
    time("store 1,000", &mut || {
        ask("bulk_store", json!({ "memories": Vec::from_iter((0..BATCH).map(|_| corpus.memory())) }));
    });
    runtime.block_on(scratch.remove())
}

async fn read_back(scratch: &Scratch) -> Result<(Vec<Indexable>, Filter)> {
    let app = scratch.client.local().context("a scratch store is local")?;
    let caller = app.admit(Pass::shared(Credential::Local), Surface::Cli, None).await?;
    let all = app.db.read(caller.tenant).await?.map(memories::select(), memories::decode).await?;
    Ok((all.into_iter().map(Indexable::bare).collect(), Filter::new(caller.viewer().clone())))
}
