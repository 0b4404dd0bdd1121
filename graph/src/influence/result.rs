//! The seeds, and what is known about them.

use astragal_gpu_runtime::{Digest, Estimate, Hasher};

/// The answer to an [`InfluenceProblem`](super::InfluenceProblem).
///
/// A spread is the expected number of nodes that a cascade reaches, with the seeds, and the fixed seeds take part in
/// each. A run that is cancelled gives the last seeds that it has checked. Before that it gives unchecked ones, whose
/// spread may be NaN, and before its first batch none.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct InfluenceResult {
    /// The chosen nodes, best first, without the fixed ones. Each prefix is greedy's answer for that k.
    pub seeds: Vec<u32>,
    /// The seeds' expected spread, from sets that did not choose them.
    pub spread: Estimate,
    /// The spread of the first 1, 2, ... of them, from the same sets.
    pub spread_by_k: Vec<Estimate>,
    /// The seeds' spread is at least this.
    pub lower_bound: f64,
    /// No choice of k seeds has a spread above this.
    pub upper_bound: f64,
    /// The seeds reach at least this share of the best spread.
    pub guarantee: f64,
    /// The chance that any of these three statements is wrong: 1 / nodes, and at most 0.001.
    pub failure_probability: f64,
    /// The RR sets that chose the seeds.
    pub sets: u64,
    /// The total size of the RR sets that chose the seeds.
    pub members: u64,
    /// The RR sets that measured the spread.
    pub checking_sets: u64,
}

impl InfluenceResult {
    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher.bytes(bytemuck::cast_slice(&self.seeds));
        for estimate in [&self.spread].into_iter().chain(&self.spread_by_k) {
            hasher.float(estimate.value).float(estimate.error);
        }
        hasher
            .float(self.lower_bound)
            .float(self.upper_bound)
            .float(self.guarantee)
            .float(self.failure_probability);
        hasher.integer(self.sets).integer(self.members).integer(self.checking_sets).finish()
    }
}
