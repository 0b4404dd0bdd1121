//! A density of one variable that is constant in each of its bins.

use crate::integral::grid::{BINS, reach, smoothed};
use serde::{Deserialize, Serialize};

/// The survey places the edges, and passes of samples change the shares.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::integral) struct Line {
    /// The bins' edges, in ascending order. Unused bins come first, and have no width.
    pub edges: Vec<f64>,
    /// The probability of each bin.
    pub shares: Vec<f64>,
    /// The shares that the survey gave.
    first: Vec<f64>,
}

impl Line {
    /// A line of at most [`BINS`] bins, with shares in proportion to `weights`.
    pub(in crate::integral) fn new(edges: &[f64], weights: &[f64]) -> Self {
        let (unused, total) = (BINS - weights.len(), weights.iter().sum::<f64>());
        let shares = [vec![0.0; unused], weights.iter().map(|weight| weight / total).collect()].concat();
        Self { edges: [&vec![edges[0]; unused], edges].concat(), first: shares.clone(), shares }
    }

    pub(in crate::integral) fn log_density(&self, x: f64) -> f64 {
        let bin = self.edges[1..BINS].partition_point(|&edge| edge <= x);
        match (self.edges[0]..=self.edges[BINS]).contains(&x) {
            true => libm::log(self.shares[bin]) - libm::log(self.edges[bin + 1] - self.edges[bin]),
            false => f64::NEG_INFINITY,
        }
    }

    /// For each edge, the share of the bins below it.
    ///
    /// Sobol points have one point in each of `strata` equal intervals. The density steps at an edge, which costs no
    /// accuracy if the edge lies between two strata. So it is moved there if both its bins hold a `least` number of them.
    pub(super) fn shares_below(&self, strata: u64, least: usize) -> Vec<f64> {
        let (strata, mut sum) = (strata as f64, 0.0);
        let inner = self.shares.windows(2).map(|pair| {
            sum += pair[0];
            let has_room = pair[0].min(pair[1]) * strata >= least.max(2) as f64;
            if has_room { (sum * strata).round() / strata } else { sum }
        });
        [0.0].into_iter().chain(inner).chain([1.0]).collect()
    }

    /// The value below which the given part of the samples lies.
    pub(in crate::integral) fn quantile(&self, mut part: f64) -> f64 {
        for (share, edges) in self.shares.iter().zip(self.edges.windows(2)) {
            if part < *share {
                return edges[0] + part / share * (edges[1] - edges[0]);
            }
            part -= share;
        }
        self.edges[BINS]
    }

    /// Moves the shares toward the least variance. `squares` has each bin's sum of squared samples, and `effective` says
    /// how many equal samples they are worth.
    pub(super) fn refine(&mut self, squares: &[f64], effective: f64, dimensions: f64) {
        let reach = reach(effective, dimensions);
        let best = |bin: usize| match self.shares[bin] {
            0.0 => 0.0,
            share => share * (smoothed(squares, bin, reach) / smoothed(&self.shares, bin, reach)).sqrt(),
        };
        let best: Vec<_> = (0..BINS).map(best).collect();
        let total: f64 = best.iter().sum();
        let step = 0.5 * (effective / (8.0 * dimensions)).min(1.0);
        // Part of the survey's density stays. It reaches into tails that few samples visit.
        let kept = 0.3 / dimensions;
        for ((share, best), first) in
            self.shares.iter_mut().zip(best).zip(&self.first).filter(|_| total > 0.0)
        {
            *share += step * ((1.0 - kept) * best / total + kept * first - *share);
        }
    }
}
