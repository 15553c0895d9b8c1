//! Turns texts into vectors whose products can be compared with a fixed threshold.
//!
//! A model gives unrelated texts something in common, some models nearly everything, and maps
//! gibberish close to that common part. It does the same with scripts that it knows little of.
//! Taking those parts out leaves meaning, or next to nothing.

use ai_memory_core::model::{Space, TenantId, Vectors, digest};
use anyhow::{Result, ensure};

use super::pool::Input;
use super::remote::Remote;
use super::{Local, Urgency};

const GIBBERISH: [&str; 6] =
    ["qzxv wjkp", "fhqw gzzt 7x", "blorp vnuk", "xkcj2 mmrq", "zzyq", "uvwt klpx drrn"];
/// Words that mean little, in Chinese and Japanese.
const FILLER: [&str; 2] = ["的是在不了有和人这中大为上个", "これはそのためにしていますがなどのことです"];
const PLAIN: [&str; 2] = ["The meeting moved to Friday.", "How do I cook rice?"];
const MIN_DIMENSION: usize = 32;
const MAX_DIMENSION: usize = 8192;
/// How much of its memory's opening a sentence keeps, so that `it` still means something.
const CONTEXT_SHARE: f32 = 0.3;

pub(super) enum Engine {
    Local(Local),
    Remote(Remote),
}

impl Engine {
    async fn run(&self, texts: Vec<String>, turn: (TenantId, Urgency)) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Remote(remote) => remote.embed(&texts, turn.1).await,
            Self::Local(local) => {
                local.run(texts.into_iter().map(|text| Input { text, second: None }).collect(), turn).await
            }
        }
    }
}

pub struct Embedder {
    pub name: String,
    pub space: Space,
    engine: Engine,
    /// What the model was trained to see before a query, and before a passage.
    prefixes: (&'static str, &'static str),
    /// At right angles to each other.
    common: Vec<Vec<f32>>,
    /// The length of what is left of a plain sentence's vector.
    plain_remainder: f32,
    /// Each call that is under way holds a clone.
    users: std::sync::Arc<()>,
}

impl Embedder {
    pub(super) async fn new(name: String, engine: Engine) -> Result<Self> {
        let prefixes = prefixes_of(&name);
        let probes =
            GIBBERISH.iter().chain(&PLAIN).chain(&FILLER).map(|text| format!("{}{text}", prefixes.0));
        let probes = engine.run(probes.collect(), (TenantId::DEFAULT, Urgency::Background)).await?;
        ensure!(probes.iter().all(|probe| !probe.is_empty()), "it fails on plain texts");
        let dimension = probes[0].len();
        ensure!(
            (MIN_DIMENSION..=MAX_DIMENSION).contains(&dimension),
            "its vectors have {dimension} dimensions, not {MIN_DIMENSION} to {MAX_DIMENSION}"
        );
        let mut probes = checked(probes, dimension)?;
        let fillers = probes.split_off(GIBBERISH.len() + PLAIN.len());
        let (gibberish, plain) = probes.split_at_mut(GIBBERISH.len());
        let mut common = vec![direction_of(gibberish)];
        for mut filler in fillers {
            let remainder = take_out(&common, &mut filler);
            divide(&mut filler, remainder);
            common.push(filler);
        }
        let remainders = plain.iter_mut().map(|vector| take_out(&common, vector));
        let plain_remainder = remainders.sum::<f32>() / PLAIN.len() as f32;

        let identity = match &engine {
            Engine::Local(local) => local.model.fingerprint(),
            Engine::Remote(_) => name.as_bytes(),
        };
        // The label must change with the way that memories are cut into passages, or with the above.
        let hash = digest(
            "ai-memory/space/v1",
            &[identity, prefixes.1.as_bytes(), &(dimension as u64).to_be_bytes()],
        );
        let space = Space(i64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])));
        Ok(Self { name, space, engine, prefixes, common, plain_remainder, users: Default::default() })
    }

    /// One vector, which is short if the query means little.
    pub async fn query(&self, tenant: TenantId, text: &str) -> Result<Option<Vectors>> {
        let mut vector =
            self.run(vec![format!("{}{text}", self.prefixes.0)], (tenant, Urgency::Query)).await?.remove(0);
        if vector.is_empty() {
            return Ok(None);
        }
        let remainder = take_out(&self.common, &mut vector);
        divide(&mut vector, remainder.max(self.plain_remainder));
        Ok(Some(Vectors::of(&[vector])))
    }

    /// Takes each memory as its opening and, if it is long, its sentences. Gives a vector for the
    /// whole of it, and then one for each sentence.
    /// A memory on which the model has failed for now gets `None`.
    pub async fn memories(
        &self,
        memories: &[Vec<String>],
        turn: (TenantId, Urgency),
    ) -> Result<Vec<Option<Vectors>>> {
        let texts = memories.iter().flatten().map(|text| format!("{}{text}", self.prefixes.1));
        let mut rest = self.run(texts.collect(), turn).await?.into_iter();
        let gather = |texts: &Vec<String>| {
            let mut vectors: Vec<Vec<f32>> = rest.by_ref().take(texts.len()).collect();
            if vectors.iter().any(Vec::is_empty) {
                return None;
            }
            for vector in &mut vectors {
                let remainder = take_out(&self.common, vector);
                divide(vector, remainder);
            }
            let whole = direction_of(&vectors);
            let opening = std::mem::replace(&mut vectors[0], whole);
            for sentence in &mut vectors[1..] {
                add(sentence, CONTEXT_SHARE, &opening);
                normalise(sentence);
            }
            Some(Vectors::of(&vectors))
        };
        Ok(memories.iter().map(gather).collect())
    }

    pub fn dimension(&self) -> usize {
        self.common[0].len()
    }

    /// Whether an error means that the model is out of reach, rather than busy.
    pub fn is_idle(&self) -> bool {
        std::sync::Arc::strong_count(&self.users) == 1
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.engine, Engine::Remote(_))
    }

    async fn run(&self, texts: Vec<String>, turn: (TenantId, Urgency)) -> Result<Vec<Vec<f32>>> {
        let _user = self.users.clone();
        checked(self.engine.run(texts, turn).await?, self.dimension())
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

fn checked(mut vectors: Vec<Vec<f32>>, dimension: usize) -> Result<Vec<Vec<f32>>> {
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
    vector.iter_mut().zip(other).for_each(|(value, other)| *value += share * other);
}

fn divide(vector: &mut [f32], length: f32) {
    vector.iter_mut().for_each(|value| *value /= length.max(f32::EPSILON.sqrt()));
}

fn normalise(vector: &mut [f32]) {
    divide(vector, dot(vector, vector).sqrt());
}

fn direction_of(vectors: &[Vec<f32>]) -> Vec<f32> {
    let mut sum = vec![0.0; vectors[0].len()];
    vectors.iter().for_each(|vector| add(&mut sum, 1.0, vector));
    normalise(&mut sum);
    sum
}

/// Removes the parts of `vector` that lie along `directions`, and gives the length of the rest.
fn take_out(directions: &[Vec<f32>], vector: &mut [f32]) -> f32 {
    directions.iter().for_each(|direction| add(vector, -dot(vector, direction), direction));
    dot(vector, vector).sqrt()
}
