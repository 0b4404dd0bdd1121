//! The map of VEGAS (Lepage 1978): on each axis, bins of unequal width that get equal shares of the samples.

use super::axis::resolution;
use astragal_kernel::{Array, Float, Val};
use serde::{Deserialize, Serialize};

pub(super) const BINS: usize = 256;

/// For each axis, the edges of its bins from 0 to 1.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Grid {
    pub edges: Vec<f64>,
}

/// A coordinate in (0, 1) under the map: where it lands, the map's slope there, and its bin among those of all axes.
pub(super) fn warp<F: Float>(edges: Array<F, 1>, axis: usize, u: Val<F>) -> (Val<F>, Val<F>, Val<u32>) {
    let position = u * BINS as f64;
    let bin = position.floor().cast::<u32>();
    let [left, right] = [0, 1].map(|side| edges.get([bin + (axis * (BINS + 1) + side) as u32]));
    let warped = (position - position.floor()).mul_add(right - left, left);
    let (least, gap) = resolution::<F>();
    (warped.clamp(least, 1.0 - gap), (right - left) * BINS as f64, bin + (axis * BINS) as u32)
}

impl Grid {
    pub(super) fn even(dimensions: usize) -> Self {
        Self {
            edges: (0..dimensions).flat_map(|_| (0..=BINS).map(|edge| edge as f64 / BINS as f64)).collect(),
        }
    }

    pub(super) fn dimensions(&self) -> usize {
        self.edges.len() / (BINS + 1)
    }

    /// Moves the edges toward the least variance. `squares` has each bin's sum of squared samples, and `effective` says
    /// how many equal samples they are worth.
    pub(super) fn refine(&mut self, squares: &[f64], effective: f64) {
        let dimensions = self.dimensions() as f64;
        let reach = reach(effective, dimensions);
        for (edges, squares) in self.edges.chunks_mut(BINS + 1).zip(squares.chunks(BINS)) {
            let best: Vec<_> = (0..BINS).map(|bin| smoothed(squares, bin, reach).sqrt()).collect();
            let total: f64 = best.iter().sum();
            // Half of the way, which averages over passes. A little stays even, so that no region is given up.
            let even = 0.05 / dimensions;
            let share = |bin: usize| {
                0.5 / BINS as f64 + (0.5 - even) * best[bin] / total + even * (edges[bin + 1] - edges[bin])
            };
            let shares: Vec<_> = (0..BINS).map(share).collect();
            let graded = graded(&rebinned(edges, &shares));
            edges.copy_from_slice(&rebinned(
                &graded,
                &vec![1.0 / (graded.len() - 1) as f64; graded.len() - 1],
            ));
        }
    }
}

/// Over how many bins on each side training weights are smoothed. The noise of all axes adds up in the variance, so few samples may
/// only shape a map coarsely.
pub(super) fn reach(effective: f64, dimensions: f64) -> usize {
    (BINS as f64 * (dimensions / effective).sqrt() / 2.0).clamp(1.0, BINS as f64 / 3.0) as usize
}

/// A mean around a bin, with weights that fall linearly.
pub(super) fn smoothed(values: &[f64], bin: usize, reach: usize) -> f64 {
    let near = bin.saturating_sub(reach)..(bin + reach + 1).min(values.len());
    let weight = |other: usize| (reach + 1 - other.abs_diff(bin)) as f64;
    near.clone().map(|other| weight(other) * values[other]).sum::<f64>() / near.map(weight).sum::<f64>()
}

/// Edges that enclose equal parts of the old bins' shares, which add up to 1.
fn rebinned(old: &[f64], shares: &[f64]) -> Vec<f64> {
    let (mut bin, mut before) = (0, 0.0);
    let inner = (1..BINS).map(|number| {
        let wanted = number as f64 / BINS as f64;
        while before + shares[bin] < wanted {
            before += shares[bin];
            bin += 1;
        }
        (old[bin] + (wanted - before) / shares[bin] * (old[bin + 1] - old[bin])).min(old[bin + 1])
    });
    [0.0].into_iter().chain(inner).chain([1.0]).collect()
}

/// Cuts bins that are far wider than a neighbour. Where the integrand steps to 0, a sliver of it would else lie in one
/// wide bin, too thin to be hit and so missing from both the mean and the error.
fn graded(edges: &[f64]) -> Vec<f64> {
    const GROWTH: f64 = 3.0;
    let mut edges = edges.to_vec();
    for _ in ["upward", "downward"] {
        let mut cut = edges[..2].to_vec();
        for &edge in &edges[2..] {
            while let [.., before, last] = cut[..]
                && (edge - last).abs() > (GROWTH + 1.0) * (last - before).abs()
                && last != before
            {
                cut.push(last + GROWTH * (last - before));
            }
            cut.push(edge);
        }
        cut.reverse();
        edges = cut;
    }
    edges
}
