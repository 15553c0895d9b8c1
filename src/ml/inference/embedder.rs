//! Turns texts into vectors whose dot products can be compared with a fixed threshold.
//!
//! A model's vectors for unrelated texts share a common component, which in some models is nearly the whole
//! vector. Gibberish maps close to that component, and scripts that the model barely knows have a similar
//! one. Projecting these out leaves the meaning, or almost nothing.

use std::collections::HashMap;

use ai_memory_core::model::{Space, TenantId, Vectors, digest};
use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::pool::Input;
use super::remote::RemoteEmbedder;
use super::{JobPriority, LocalModel};

const GIBBERISH: [&str; 6] =
    ["qzxv wjkp", "fhqw gzzt 7x", "blorp vnuk", "xkcj2 mmrq", "zzyq", "uvwt klpx drrn"];
/// Chinese and Japanese filler words, which are used to find the common direction of those scripts.
const FILLER: [&str; 2] = ["的是在不了有和人这中大为上个", "これはそのためにしていますがなどのことです"];
const PLAIN: [&str; 2] = ["The meeting moved to Friday.", "How do I cook rice?"];
const MIN_DIMENSION: usize = 32;
const MAX_DIMENSION: usize = 8192;
/// The weight with which a memory's opening is added to each sentence's vector, so that pronouns keep their
/// context.
const CONTEXT_SHARE: f32 = 0.3;
/// A model reads a language if it finds sentences in it this similar, on average, to their English meanings.
const MIN_TRANSLATION_SIMILARITY: f32 = 0.6;

pub(super) enum Engine {
    Local(LocalModel),
    Remote(RemoteEmbedder),
}

impl Engine {
    async fn run(&self, texts: Vec<String>, scheduling: (TenantId, JobPriority)) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Remote(remote) => remote.embed(&texts, scheduling.1).await,
            Self::Local(local) => {
                local
                    .run(texts.into_iter().map(|text| Input { text, second: None }).collect(), scheduling)
                    .await
            }
        }
    }
}

pub struct Embedder {
    pub name: String,
    pub space: Space,
    engine: Engine,
    /// The prefixes that the model was trained to see before a query and before a passage.
    prefixes: (&'static str, &'static str),
    /// The orthogonal directions that are projected out of every vector.
    common_directions: Vec<Vec<f32>>,
    /// The average length of an ordinary sentence's vector after the common directions are projected out.
    plain_residual_norm: f32,
    /// Counts the calls in progress, each of which holds a clone.
    users: std::sync::Arc<()>,
    /// Whether the model reads each language that has been tried, by its code.
    languages: Mutex<HashMap<&'static str, bool>>,
}

impl Embedder {
    pub(super) async fn new(name: String, engine: Engine) -> Result<Self> {
        let prefixes = prefixes_of(&name);
        let probes =
            GIBBERISH.iter().chain(&PLAIN).chain(&FILLER).map(|text| format!("{}{text}", prefixes.0));
        let probes = engine.run(probes.collect(), (TenantId::DEFAULT, JobPriority::Background)).await?;
        ensure!(probes.iter().all(|probe| !probe.is_empty()), "it fails on plain texts");
        let dimension = probes[0].len();
        ensure!(
            (MIN_DIMENSION..=MAX_DIMENSION).contains(&dimension),
            "its vectors have {dimension} dimensions, not {MIN_DIMENSION} to {MAX_DIMENSION}"
        );
        let mut probes = validate_and_normalise(probes, dimension)?;
        let fillers = probes.split_off(GIBBERISH.len() + PLAIN.len());
        let (gibberish, plain) = probes.split_at_mut(GIBBERISH.len());
        let mut common_directions = vec![mean_direction(gibberish)];
        for mut filler in fillers {
            let remainder = project_out(&common_directions, &mut filler);
            divide(&mut filler, remainder);
            common_directions.push(filler);
        }
        let remainders = plain.iter_mut().map(|vector| project_out(&common_directions, vector));
        let plain_residual_norm = remainders.sum::<f32>() / PLAIN.len() as f32;

        let identity = match &engine {
            Engine::Local(local) => local.model.fingerprint(),
            Engine::Remote(_) => name.as_bytes(),
        };
        // Change the version in this label whenever the splitting into passages or the projection above
        // changes.
        let hash = digest(
            "ai-memory/space/v1",
            &[identity, prefixes.1.as_bytes(), &(dimension as u64).to_be_bytes()],
        );
        let space = Space(i64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])));
        Ok(Self {
            name,
            space,
            engine,
            prefixes,
            common_directions,
            plain_residual_norm,
            users: Default::default(),
            languages: Mutex::default(),
        })
    }

    /// Embeds a query. The vector is shorter than unit length if the query has little meaning. Returns `None`
    /// if the model failed on it for now.
    pub async fn embed_query(&self, tenant: TenantId, text: &str) -> Result<Option<Vectors>> {
        let mut vector = self
            .run(vec![format!("{}{text}", self.prefixes.0)], (tenant, JobPriority::Query))
            .await?
            .remove(0);
        if vector.is_empty() {
            return Ok(None);
        }
        let remainder = project_out(&self.common_directions, &mut vector);
        divide(&mut vector, remainder.max(self.plain_residual_norm));
        Ok(Some(Vectors::quantize(&[vector])))
    }

    /// Embeds memories, each given as its opening followed, if it is long, by its sentences. Returns a vector
    /// for the whole memory and then one per sentence, or `None` if the model failed on it for now.
    pub async fn embed_memories(
        &self,
        memories: &[Vec<String>],
        scheduling: (TenantId, JobPriority),
    ) -> Result<Vec<Option<Vectors>>> {
        let texts = memories.iter().flatten().map(|text| format!("{}{text}", self.prefixes.1));
        let mut rest = self.run(texts.collect(), scheduling).await?.into_iter();
        let gather = |texts: &Vec<String>| {
            let mut vectors: Vec<Vec<f32>> = rest.by_ref().take(texts.len()).collect();
            if vectors.iter().any(Vec::is_empty) {
                return None;
            }
            for vector in &mut vectors {
                let remainder = project_out(&self.common_directions, vector);
                divide(vector, remainder);
            }
            let whole = mean_direction(&vectors);
            let opening = std::mem::replace(&mut vectors[0], whole);
            for sentence in &mut vectors[1..] {
                add(sentence, CONTEXT_SHARE, &opening);
                normalise(sentence);
            }
            Some(Vectors::quantize(&vectors))
        };
        Ok(memories.iter().map(gather).collect())
    }

    /// Whether the model reads a language well, judged once by sentences in it and their English meanings.
    pub async fn reads(
        &self,
        tenant: TenantId,
        language: &'static str,
        translations: [[&str; 2]; 2],
    ) -> Result<bool> {
        if let Some(known) = self.languages.lock().get(language) {
            return Ok(*known);
        }
        let texts = translations.as_flattened().iter().map(|text| format!("{}{text}", self.prefixes.0));
        let mut vectors = self.run(texts.collect(), (tenant, JobPriority::Query)).await?;
        for vector in &mut vectors {
            let remainder = project_out(&self.common_directions, vector);
            divide(vector, remainder);
        }
        let (sentences, meanings) = vectors.split_at(vectors.len() / 2);
        let sum: f32 = sentences.iter().zip(meanings).map(|(sentence, meaning)| dot(sentence, meaning)).sum();
        let reads = sum / sentences.len() as f32 >= MIN_TRANSLATION_SIMILARITY;
        // An empty vector is a passing failure of a remote model, which must not be remembered.
        if vectors.iter().all(|vector| !vector.is_empty()) {
            self.languages.lock().insert(language, reads);
        }
        Ok(reads)
    }

    pub fn dimension(&self) -> usize {
        self.common_directions[0].len()
    }

    /// Whether no call to this embedder is in progress.
    pub fn is_idle(&self) -> bool {
        std::sync::Arc::strong_count(&self.users) == 1
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.engine, Engine::Remote(_))
    }

    async fn run(&self, texts: Vec<String>, scheduling: (TenantId, JobPriority)) -> Result<Vec<Vec<f32>>> {
        let _user = self.users.clone();
        validate_and_normalise(self.engine.run(texts, scheduling).await?, self.dimension())
    }
}

fn prefixes_of(model: &str) -> (&'static str, &'static str) {
    let name = model.trim_end_matches('/').rsplit('/').next().unwrap_or(model).to_lowercase();
    if name.contains("nomic-embed") {
        ("search_query: ", "search_document: ")
    } else if name.split(['-', '_', ':']).any(|part| part == "e5") {
        ("query: ", "passage: ")
    } else {
        ("", "")
    }
}

fn validate_and_normalise(mut vectors: Vec<Vec<f32>>, dimension: usize) -> Result<Vec<Vec<f32>>> {
    for vector in vectors.iter_mut().filter(|vector| !vector.is_empty()) {
        ensure!(
            vector.len() == dimension,
            "its vectors had {dimension} dimensions, and now {}",
            vector.len()
        );
        ensure!(vector.iter().all(|value| value.is_finite()), "its vectors are not finite");
        normalise(vector);
    }
    Ok(vectors)
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn add(vector: &mut [f32], share: f32, other: &[f32]) {
    for (value, other) in vector.iter_mut().zip(other) {
        *value += share * other;
    }
}

fn divide(vector: &mut [f32], length: f32) {
    for value in vector.iter_mut() {
        *value /= length.max(f32::EPSILON.sqrt());
    }
}

fn normalise(vector: &mut [f32]) {
    divide(vector, dot(vector, vector).sqrt());
}

fn mean_direction(vectors: &[Vec<f32>]) -> Vec<f32> {
    let mut sum = vec![0.0; vectors[0].len()];
    for vector in vectors.iter() {
        add(&mut sum, 1.0, vector);
    }
    normalise(&mut sum);
    sum
}

/// Removes the components of `vector` along `directions`, and returns the length of the remainder.
fn project_out(directions: &[Vec<f32>], vector: &mut [f32]) -> f32 {
    for direction in directions.iter() {
        add(vector, -dot(vector, direction), direction);
    }
    dot(vector, vector).sqrt()
}
