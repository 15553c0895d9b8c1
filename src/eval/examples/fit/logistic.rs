//! Logistic regression by Newton's method.

use ai_memory_search::weights::{NamedNumbers, sigmoid};

const ITERATIONS: usize = 12;
/// The L2 penalty, which keeps a rare or constant feature's coefficient small.
const PENALTY: f64 = 0.7;

pub struct Example<T> {
    pub features: T,
    pub label: bool,
    pub weight: f64,
}

pub fn fit<T: NamedNumbers>(examples: &[Example<T>]) -> T {
    let size = T::NAMES.len();
    let mut coefficients = T::default();
    for _ in 0..ITERATIONS {
        // Each row is one of the Hessian, followed by that member of the gradient.
        let mut system = vec![vec![0.0; size + 1]; size];
        for (index, (row, coefficient)) in system.iter_mut().zip(coefficients.numbers()).enumerate() {
            row[index] = PENALTY;
            row[size] = -PENALTY * f64::from(coefficient);
        }
        for Example { features, label, weight } in examples {
            let predicted = f64::from(sigmoid(coefficients.log_odds(*features)));
            let values = Vec::from_iter(features.numbers().into_iter().map(f64::from));
            for (row, value) in system.iter_mut().zip(&values) {
                for (cell, other) in row.iter_mut().zip(&values) {
                    *cell += weight * predicted * (1.0 - predicted) * value * other;
                }
                row[size] += weight * (f64::from(*label) - predicted) * value;
            }
        }
        for (coefficient, step) in coefficients.numbers_mut().into_iter().zip(solve(system)) {
            *coefficient = ((*coefficient + step as f32) * 1e3).round() / 1e3;
        }
    }
    coefficients
}

/// Solves a positive definite system, given as its augmented matrix, by Gauss-Jordan elimination.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for pivot in 0..rows.len() {
        let leading = Vec::from_iter(rows[pivot].iter().map(|cell| cell / rows[pivot][pivot]));
        for row in &mut rows {
            let factor = row[pivot];
            for (cell, other) in row.iter_mut().zip(&leading) {
                *cell -= factor * other;
            }
        }
        rows[pivot] = leading;
    }
    rows.iter().map(|row| row[rows.len()]).collect()
}
