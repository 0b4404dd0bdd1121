//! Whether `f32` resolves the rows, and how weights are kept where it does not.
//!
//! Weights are kept in *layers* of `f32`, one after the other, whose sum is their value. A map in `f32` has one layer, and a
//! map in `f64` has three, which hold all 53 bits.

use astragal_gpu_runtime::Precision;
use ndarray::ArrayView2;
use rayon::prelude::*;

/// A row's neighbourhood reaches to the so-manyth nearest of the other rows that are looked at.
const NEIGHBORS: usize = 8;

/// Rounding may move a row by this share of its neighbourhood. That leaves room for a map with far more nodes than there
/// are rows in the survey.
const MOST_BLUR: f64 = 1e-3;

/// The precision that resolves a table's rows once `scaled` has changed each value. It looks at up to 512 rows, evenly
/// spaced, and takes `f64` if `f32` would blur more than one in fifty.
pub(super) fn needed(table: ArrayView2<'_, f64>, scaled: impl Fn(usize, f64) -> f64) -> Precision {
    let count = ((1 << 25) / table.ncols().max(1)).isqrt().min(512).min(table.nrows());
    let rows = Vec::from_iter((0..count).map(|index| {
        let row = table.row(index * table.nrows() / count);
        Vec::from_iter(row.indexed_iter().map(|(column, &value)| scaled(column, value)))
    }));
    let is_blurred = |row: &&Vec<f64>| {
        let squares = rows.iter().map(|other| row.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum());
        let mut squares = Vec::from_iter(squares.filter(|&square: &f64| square > 0.0));
        squares.sort_by(f64::total_cmp);
        // Two groups of a short table can each have fewer rows than a neighbourhood.
        let reach = squares.get(NEIGHBORS.min(squares.len() / 4).saturating_sub(1));
        let blur = row.iter().map(|value| value * value).sum::<f64>().sqrt() * f64::from(f32::EPSILON) / 2.0;
        reach.is_some_and(|square| blur > MOST_BLUR * square.sqrt())
    };
    if 50 * rows.par_iter().filter(is_blurred).count() > count { Precision::F64 } else { Precision::F32 }
}

pub(super) fn layers(precision: Precision) -> usize {
    if precision == Precision::F32 { 1 } else { 3 }
}

/// The layers of some values. The first is each value rounded to `f32`.
pub(super) fn split(mut values: Vec<f64>, precision: Precision) -> Vec<f32> {
    let mut parts = Vec::with_capacity(values.len() * layers(precision));
    for _ in 0..layers(precision) {
        parts.extend(values.iter_mut().map(|value| {
            let part = *value as f32;
            *value -= f64::from(part);
            part
        }));
    }
    parts
}

/// The sums of layers that each have `length` parts.
pub(super) fn join(parts: &[f32], length: usize) -> Vec<f64> {
    let mut values = Vec::from_iter(parts[..length].iter().copied().map(f64::from));
    for layer in parts[length..].chunks_exact(length) {
        values.iter_mut().zip(layer).for_each(|(value, &part)| *value += f64::from(part));
    }
    values
}
