//! The arithmetic of a transformer, on matrices with one row a token.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{MinMax, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use crate::Result;
use crate::model_files::Weights;

fn matrix<T>(values: &[T], columns: usize) -> Matrix<'_, T> {
    Matrix::from_data([values.len() / columns, columns], values)
}

/// The low byte of the nearest integer. Unlike `round` and `as`, this is vectorized.
fn rounded(value: f32) -> u8 {
    const ROUNDING_OFFSET: f32 = (3 << 22) as f32;
    (value + ROUNDING_OFFSET).to_bits() as u8
}

/// Multiplies in 8-bit integers, with a scale for each token and for each output.
pub struct Linear {
    weight: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = weights.get(&format!("{name}.weight"), &[outputs, inputs])?;
        let gemm = GemmExecutor::<u8, i8, i32>::new();
        // Older processors add pairs of products in 16 bits.
        let steps = if gemm.may_saturate() { 63.0 } else { 127.0 };
        let mut bytes = Vec::new();
        let mut scales = Vec::new();
        for row in weight.chunks_exact(inputs) {
            let (low, high) = MinMax::new(row).dispatch();
            let scale = high.max(-low).max(f32::EPSILON) / steps;
            bytes.extend(row.iter().map(|value| rounded(value / scale).cast_signed()));
            scales.push(scale);
        }
        let weight = gemm.prepack_b(matrix(&bytes, inputs).transposed());
        Ok(Self { weight, scales, bias: weights.get(&format!("{name}.bias"), &[outputs])?, inputs })
    }

    pub fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let mut bytes = Vec::with_capacity(rows.len());
        let mut scales = vec![];
        let mut zeros = vec![];
        for row in rows.chunks_exact(self.inputs) {
            let (low, high) = MinMax::new(row).dispatch();
            let scale = (high.max(0.0) - low.min(0.0)).max(f32::EPSILON) / 255.0;
            let zero = (-low / scale).round() as u8;
            let steps = scale.recip();
            let offset = f32::from(zero);
            bytes.extend(
                row.iter().map(|value| rounded((value * steps + offset).clamp(0.0, 255.0))),
            );
            scales.push(scale);
            zeros.push(zero);
        }
        let mut sums = vec![0; scales.len() * self.bias.len()];
        GemmExecutor::<u8, i8, i32>::new().gemm(
            &mut sums,
            GemmInputA::Unpacked(matrix(&bytes, self.inputs)),
            GemmInputB::Packed(&self.weight),
            GemmOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..Default::default() },
        )?;
        let mut output = Vec::with_capacity(sums.len());
        for (row, scale) in sums.chunks_exact(self.bias.len()).zip(scales) {
            let columns = row.iter().zip(&self.scales).zip(&self.bias);
            output.extend(columns.map(|((sum, own), bias)| *sum as f32 * scale * own + bias));
        }
        Ok(output)
    }
}

pub struct LayerNorm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub fn load(weights: &Weights, name: &str, width: usize, epsilon: f32) -> Result<Self> {
        let part = |part| weights.get(&format!("{name}.LayerNorm.{part}"), &[width]);
        Ok(Self { scale: part("weight")?, bias: part("bias")?, epsilon })
    }

    /// Normalizes each row of the two matrices' sum.
    pub fn add_and_normalize(&self, mut rows: Vec<f32>, other: &[f32]) -> Vec<f32> {
        add(&mut rows, other);
        for row in rows.chunks_exact_mut(self.scale.len()) {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
        rows
    }
}

pub fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// Lets every token attend to every other, in heads of `size` columns.
pub fn self_attention(
    [queries, keys, values]: [&[f32]; 3],
    width: usize,
    size: usize,
) -> Result<Vec<f32>> {
    let gemm = GemmExecutor::<f32>::new();
    let tokens = queries.len() / width;
    let mut output = vec![0.0; queries.len()];
    let mut attention_weights = vec![0.0; tokens * tokens];
    let mut mixed = vec![0.0; tokens * size];
    for start in (0..width).step_by(size) {
        let head = |all| matrix(all, width).slice((.., start..start + size));
        gemm.gemm(
            &mut attention_weights,
            GemmInputA::Unpacked(head(queries)),
            GemmInputB::Unpacked(head(keys).transposed()),
            GemmOptions { alpha: (size as f32).sqrt().recip(), ..GemmOptions::default() },
        )?;
        for row in attention_weights.chunks_exact_mut(tokens) {
            Softmax::new_mut(row).dispatch();
        }
        gemm.gemm(
            &mut mixed,
            GemmInputA::Unpacked(matrix(&attention_weights, tokens)),
            GemmInputB::Unpacked(head(values)),
            GemmOptions::default(),
        )?;
        for (row, part) in output.chunks_exact_mut(width).zip(mixed.chunks_exact(size)) {
            row[start..start + size].copy_from_slice(part);
        }
    }
    Ok(output)
}
