//! A dense layer that multiplies in 8-bit integers.
//!
//! Weights have a scale for each output and inputs one for each token, so a token's result never
//! depends on its neighbours in a batch.

use std::mem::MaybeUninit;

use anyhow::Result;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{MinMax, Quantize};

use crate::weights::Weights;

thread_local! {
    static MULTIPLIER: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

pub struct Linear {
    packed: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    /// Loads the named layers as one, with their outputs side by side.
    pub fn load(weights: &Weights, names: &[impl AsRef<str>], inputs: usize, outputs: usize) -> Result<Self> {
        // Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot overflow.
        let limit = if MULTIPLIER.with(GemmExecutor::may_saturate) { 63.0 } else { 127.0 };
        let mut quantized = Vec::new();
        let mut scales = Vec::new();
        let mut bias = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            for row in weights.whole(&format!("{name}.weight"), &[outputs, inputs])?.chunks_exact(inputs) {
                let (least, most) = MinMax::new(row).dispatch();
                let scale = most.max(-least).max(f32::MIN_POSITIVE) / limit;
                quantized.extend(row.iter().map(|weight| (weight / scale + 0.5f32.copysign(*weight)) as i8));
                scales.push(scale);
            }
            bias.extend(weights.whole(&format!("{name}.bias"), &[outputs])?);
        }
        let rows = Matrix::from_data([scales.len(), inputs], &quantized[..]);
        let packed = MULTIPLIER.with(|multiplier| multiplier.prepack_b(rows.transposed()));
        Ok(Self { packed, scales, bias, inputs })
    }

    pub fn apply(&self, tokens: &[f32]) -> Result<Vec<f32>> {
        let count = tokens.len() / self.inputs;
        let outputs = self.scales.len();
        let mut quantized = Vec::with_capacity(tokens.len());
        let mut steps = Vec::new();
        let mut zeros = Vec::new();
        let mut scratch = vec![MaybeUninit::uninit(); self.inputs];
        for token in tokens.chunks_exact(self.inputs) {
            let (least, most) = MinMax::new(token).dispatch();
            let step = (most.max(0.0) - least.min(0.0)).max(f32::EPSILON) / 255.0;
            let zero = (-least.min(0.0) / step).round() as u8;
            quantized.extend_from_slice(Quantize::new(token, &mut scratch, 1.0 / step, zero).dispatch());
            steps.push(step);
            zeros.push(zero);
        }

        let mut sums = Vec::with_capacity(count * outputs);
        let unfilled = &mut sums.spare_capacity_mut()[..count * outputs];
        let sums = MULTIPLIER.with(|multiplier| {
            multiplier.gemm_uninit(
                unfilled,
                GemmInputA::Unpacked(Matrix::from_data([count, self.inputs], &quantized[..])),
                GemmInputB::Packed(&self.packed),
                GemmUninitOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..Default::default() },
            )
        })?;

        let mut result = Vec::with_capacity(sums.len());
        for (sums, step) in sums.chunks_exact(outputs).zip(steps) {
            let columns = sums.iter().zip(&self.scales).zip(&self.bias);
            result.extend(columns.map(|((sum, scale), bias)| *sum as f32 * (step * scale) + bias));
        }
        Ok(result)
    }
}
