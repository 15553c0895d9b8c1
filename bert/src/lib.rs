//! Runs BERT and RoBERTa embedders and cross-encoders from a Hugging Face folder, in 8-bit integers.
//!
//! This is a crate of its own so that debug builds can optimise it. It is no public interface.

mod encoder;
mod linear;
mod weights;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoder::{Architecture, Encoder};
use linear::Linear;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokenizers::{EncodeInput, Tokenizer, TruncationParams};
use weights::Weights;

/// What a model's folder must hold. The weights come last, so a folder that has them is complete.
pub const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// What sentence-transformers adds: the longest input, and how token vectors are pooled.
pub const OPTIONAL_FILES: [&str; 2] = ["sentence_bert_config.json", "1_Pooling/config.json"];

/// From Greek to the letters of Hangul.
const OTHER_ALPHABETS: std::ops::RangeInclusive<char> = '\u{370}'..='\u{11FF}';

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// One text gives a vector.
    Embed,
    /// A pair of texts gives one number, a logit.
    Compare,
}

pub struct Tokens {
    ids: Vec<u32>,
    segments: Vec<u32>,
}

impl Tokens {
    pub fn count(&self) -> usize {
        self.ids.len()
    }
}

enum Head {
    Mean,
    FirstToken,
    Classifier { pooler: Linear, weights: Vec<f32>, bias: f32 },
}

pub struct Model {
    tokenizer: Tokenizer,
    encoder: Encoder,
    head: Head,
    sample: Vec<u8>,
}

#[derive(Default, Deserialize)]
struct SentenceSettings {
    max_seq_length: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pooling {
    pooling_mode_cls_token: bool,
}

impl Model {
    pub fn load(folder: &Path, task: Task) -> Result<Self> {
        let [config_file, tokenizer_file, weights_file] = FILES.map(|name| folder.join(name));
        let [sentence_file, pooling_file] = OPTIONAL_FILES.map(|name| folder.join(name));
        let architecture = Architecture::read(&config_file)?;
        let longest = optional_json::<SentenceSettings>(&sentence_file)?.max_seq_length.unwrap_or(usize::MAX);
        let tokenizer = read_tokenizer(&tokenizer_file, longest.min(architecture.max_tokens()))?;

        let with_weights = || -> Result<Self> {
            let weights = Weights::open(&weights_file)?;
            let width = architecture.hidden_size;
            let head = match task {
                Task::Embed if optional_json::<Pooling>(&pooling_file)?.pooling_mode_cls_token => {
                    Head::FirstToken
                }
                Task::Embed => Head::Mean,
                Task::Compare => {
                    let [pooler, output] = if architecture.is_roberta() {
                        ["classifier.dense", "classifier.out_proj"]
                    } else {
                        ["pooler.dense", "classifier"]
                    };
                    Head::Classifier {
                        weights: weights
                            .whole(&format!("{output}.weight"), &[1, width])
                            .context("not a cross-encoder")?,
                        bias: weights.whole(&format!("{output}.bias"), &[1])?[0],
                        pooler: Linear::load(&weights, &[pooler], width, width)?,
                    }
                }
            };
            let sample = weights.sample()?;
            Ok(Self { tokenizer, encoder: Encoder::load(weights, architecture)?, head, sample })
        };
        with_weights().with_context(|| weights_file.display().to_string())
    }

    /// Bytes that tell these weights from any others, whatever the folder is called.
    pub fn fingerprint(&self) -> &[u8] {
        &self.sample
    }

    /// Cuts what is longer than the model reads.
    pub fn tokenize(&self, text: &str, second: Option<&str>) -> Result<Tokens> {
        let input: EncodeInput = match second {
            Some(second) => (text, second).into(),
            None => text.into(),
        };
        let encoding = self.tokenizer.encode_fast(input, true).map_err(|error| anyhow!(error))?;
        ensure!(!encoding.is_empty(), "the tokenizer made no token");
        Ok(Tokens { ids: encoding.get_ids().to_vec(), segments: encoding.get_type_ids().to_vec() })
    }

    /// One result for each input, which does not depend on what else is in the batch. A text that
    /// the model cannot read gets a vector of zeros, or else all such texts would be alike.
    pub fn run(&self, batch: &[Tokens]) -> Result<Vec<Vec<f32>>> {
        let states = self.encoder.encode(batch)?;
        let width = self.encoder.width();
        let mut rest = states.as_slice();
        let finish = |tokens: &Tokens| {
            let own;
            (own, rest) = rest.split_at(tokens.count() * width);
            let is_embedder = !matches!(self.head, Head::Classifier { .. });
            if is_embedder && !self.can_read(tokens) {
                Ok(vec![0.0; width])
            } else {
                self.head.apply(own, width)
            }
        };
        batch.iter().map(finish).collect()
    }

    /// Whether at most a third of the tokens, the two that frame a text aside, are unknown or spell
    /// out a word of another alphabet letter by letter.
    fn can_read(&self, tokens: &Tokens) -> bool {
        let is_unread = |token: &String| match token.strip_prefix("##").map(str::parse::<char>) {
            Some(Ok(letter)) => OTHER_ALPHABETS.contains(&letter),
            _ => matches!(token.as_str(), "[UNK]" | "<unk>"),
        };
        let unread = tokens.ids.iter().filter_map(|id| self.tokenizer.id_to_token(*id)).filter(is_unread);
        3 * unread.count() <= tokens.count().saturating_sub(2)
    }
}

impl Head {
    fn apply(&self, states: &[f32], width: usize) -> Result<Vec<f32>> {
        Ok(match self {
            Self::FirstToken => states[..width].to_vec(),
            Self::Mean => {
                let mut mean = vec![0.0; width];
                let share = width as f32 / states.len() as f32;
                for state in states.chunks_exact(width) {
                    for (sum, value) in mean.iter_mut().zip(state) {
                        *sum += share * value;
                    }
                }
                mean
            }
            Self::Classifier { pooler, weights, bias } => {
                let pooled = pooler.apply(&states[..width])?;
                vec![
                    bias + pooled
                        .iter()
                        .zip(weights)
                        .map(|(value, weight)| value.tanh() * weight)
                        .sum::<f32>(),
                ]
            }
        })
    }
}

fn read_tokenizer(file: &Path, max_length: usize) -> Result<Tokenizer> {
    let failed = |error: tokenizers::Error| anyhow!("{}: {error}", file.display());
    let mut tokenizer: Tokenizer = read_text(file)?.parse().map_err(failed)?;
    // Inputs are laid end to end, so none is padded.
    tokenizer.with_padding(None);
    ensure!(max_length >= 8, "a model that reads {max_length} tokens is too short");
    tokenizer.with_truncation(Some(TruncationParams { max_length, ..Default::default() })).map_err(failed)?;
    Ok(tokenizer)
}

fn read_text(file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    serde_json::from_str(&read_text(file)?).with_context(|| file.display().to_string())
}

fn optional_json<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    if file.exists() { json(file) } else { Ok(T::default()) }
}
