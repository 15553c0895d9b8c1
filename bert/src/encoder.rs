//! The transformer: embeddings, then layers of attention and feed-forward.

use std::path::Path;

use anyhow::{Result, ensure};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use serde::Deserialize;

use crate::linear::Linear;
use crate::weights::{Tensor, Weights};
use crate::{Tokens, json};

/// The model types that share RoBERTa's layout. It differs from BERT's in its first position and its classifier.
const ROBERTA_FAMILY: [&str; 3] = ["roberta", "xlm-roberta", "camembert"];

#[derive(Deserialize)]
pub struct Architecture {
    model_type: String,
    pub hidden_size: usize,
    max_position_embeddings: usize,
    pad_token_id: Option<usize>,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
    hidden_act: String,
    position_embedding_type: Option<String>,
}

impl Architecture {
    pub fn read(file: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kind {
            model_type: String,
        }
        let Kind { model_type } = json(file)?;
        ensure!(
            model_type == "bert" || ROBERTA_FAMILY.contains(&&*model_type),
            "its type is `{model_type}`, and only `bert` and `roberta` run in process; serve it as a remote embedder"
        );
        let read: Self = json(file)?;
        ensure!(read.hidden_act == "gelu", "the activation `{}` is not supported", read.hidden_act);
        let is_absolute = read.position_embedding_type.as_deref().is_none_or(|kind| kind == "absolute");
        ensure!(is_absolute, "only absolute positions are supported");
        let has_sizes = read.hidden_size > 0 && read.intermediate_size > 0;
        ensure!(
            has_sizes && read.hidden_size.is_multiple_of(read.num_attention_heads),
            "{}: the sizes do not fit together",
            file.display()
        );
        Ok(read)
    }

    pub fn is_roberta(&self) -> bool {
        self.model_type != "bert"
    }

    /// The row of the position table for a text's first token. RoBERTa counts on from its padding token's id.
    fn first_position(&self) -> usize {
        if self.is_roberta() { self.pad_token_id.unwrap_or(1).saturating_add(1) } else { 0 }
    }

    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position())
    }
}

pub struct Encoder {
    architecture: Architecture,
    weights: Weights,
    /// Half of the model or more, and little of it is ever used, so it stays in the file.
    words: Tensor,
    positions: Vec<f32>,
    segments: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Linear,
    attended: Linear,
    attended_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

impl Encoder {
    pub fn load(weights: Weights, architecture: Architecture) -> Result<Self> {
        let width = architecture.hidden_size;
        let inner = architecture.intermediate_size;
        let layer = |index: usize| {
            let name = |part: &str| format!("encoder.layer.{index}.{part}");
            let attention = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            Ok(Layer {
                query_key_value: Linear::load(&weights, &attention, width, width)?,
                attended: Linear::load(&weights, &[name("attention.output.dense")], width, width)?,
                attended_norm: Norm::load(&weights, &name("attention.output.LayerNorm"), &architecture)?,
                expand: Linear::load(&weights, &[name("intermediate.dense")], width, inner)?,
                contract: Linear::load(&weights, &[name("output.dense")], inner, width)?,
                output_norm: Norm::load(&weights, &name("output.LayerNorm"), &architecture)?,
            })
        };
        let table =
            |name: &str, rows: usize| weights.whole(&format!("embeddings.{name}.weight"), &[rows, width]);
        Ok(Self {
            words: weights.find("embeddings.word_embeddings.weight", &[architecture.vocab_size, width])?,
            positions: table("position_embeddings", architecture.max_position_embeddings)?,
            segments: table("token_type_embeddings", architecture.type_vocab_size)?,
            norm: Norm::load(&weights, "embeddings.LayerNorm", &architecture)?,
            layers: (0..architecture.num_hidden_layers).map(layer).collect::<Result<_>>()?,

            architecture,
            weights,
        })
    }

    pub fn width(&self) -> usize {
        self.architecture.hidden_size
    }

    /// The last state of every token, with the inputs end to end.
    pub fn encode(&self, batch: &[Tokens]) -> Result<Vec<f32>> {
        let mut states = self.embed(batch)?;
        for layer in &self.layers {
            let context = self.attend(batch, &layer.query_key_value.apply(&states)?)?;
            layer.attended_norm.add(&mut states, &layer.attended.apply(&context)?);
            let mut expanded = layer.expand.apply(&states)?;
            Gelu {}.map_mut(&mut expanded);
            layer.output_norm.add(&mut states, &layer.contract.apply(&expanded)?);
        }
        Ok(states)
    }

    fn embed(&self, batch: &[Tokens]) -> Result<Vec<f32>> {
        let mut words = Vec::new();
        let mut places = Vec::new();
        for tokens in batch {
            let positions =
                self.positions.chunks_exact(self.width()).skip(self.architecture.first_position());
            for ((id, segment), position) in tokens.ids.iter().zip(&tokens.segments).zip(positions) {
                // RoBERTa has one segment for both texts of a pair, whatever its tokenizer says.
                let segment = if self.architecture.is_roberta() { 0 } else { *segment as usize };
                let segment = self.segments.chunks_exact(self.width()).nth(segment);
                let Some(segment) = segment else { anyhow::bail!("the model reads no pairs of texts") };
                words.extend(self.weights.row(&self.words, *id as usize)?);
                places.extend(position.iter().zip(segment).map(|(position, segment)| position + segment));
            }
        }
        self.norm.add(&mut words, &places);
        Ok(words)
    }

    /// Each token's row of `projected` holds its query, key and value.
    fn attend(&self, batch: &[Tokens], mut projected: &[f32]) -> Result<Vec<f32>> {
        let width = self.width();
        let head_width = width / self.architecture.num_attention_heads;
        let mut context = vec![0.0; projected.len() / 3];
        let mut outputs = context.chunks_exact_mut(width).collect::<Vec<_>>().into_iter();
        for count in batch.iter().map(Tokens::count) {
            let own;
            (own, projected) = projected.split_at(count * 3 * width);
            let mut rows: Vec<&mut [f32]> = outputs.by_ref().take(count).collect();
            let mut scores = vec![0.0; count * count];
            let mut mixed = vec![0.0; count * head_width];
            for head in (0..width).step_by(head_width) {
                let part = |index: usize| {
                    Matrix::from_slice_with_strides(
                        [count, head_width],
                        &own[index * width + head..],
                        [3 * width, 1],
                    )
                };
                multiply(&mut scores, part(0)?, part(1)?.transposed(), (head_width as f32).sqrt().recip())?;
                for row in scores.chunks_exact_mut(count) {
                    Softmax::new_mut(row).dispatch();
                }
                multiply(&mut mixed, Matrix::from_data([count, count], &scores[..]), part(2)?, 1.0)?;
                for (row, mixed) in rows.iter_mut().zip(mixed.chunks_exact(head_width)) {
                    row[head..head + head_width].copy_from_slice(mixed);
                }
            }
        }
        Ok(context)
    }
}

fn multiply(product: &mut [f32], left: Matrix, right: Matrix, alpha: f32) -> Result<()> {
    thread_local! {
        static MULTIPLIER: GemmExecutor = GemmExecutor::new();
    }
    let left = GemmInputA::Unpacked(left);
    let right = GemmInputB::Unpacked(right);
    Ok(MULTIPLIER.with(|multiplier| {
        multiplier.gemm(product, left, right, GemmOptions { alpha, ..Default::default() })
    })?)
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn load(weights: &Weights, name: &str, architecture: &Architecture) -> Result<Self> {
        let read = |part: &str| weights.whole(&format!("{name}.{part}"), &[architecture.hidden_size]);
        Ok(Self { scale: read("weight")?, bias: read("bias")?, epsilon: architecture.layer_norm_eps })
    }

    /// Adds `update` to `states`, and normalises each token.
    fn add(&self, states: &mut [f32], update: &[f32]) {
        for (state, update) in states.iter_mut().zip(update) {
            *state += update;
        }
        let width = self.scale.len();
        for token in states.chunks_exact_mut(width) {
            let mean = Sum::new(token).dispatch() / width as f32;
            let variance = SumSquareSub::new(token, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(token, options).dispatch();
        }
    }
}
