//! Windows of time.

use super::medium::require;
use crate::precision::resolves_bins;

/// Equal spans of time, in ps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gates {
    /// When the first opens: 0 or later.
    pub start: f64,
    /// The length of each gate, in ps.
    pub step: f64,
    /// The number of gates: at least 1.
    pub count: usize,
}

impl Gates {
    /// Whether `f32` tells the gates apart.
    pub(super) fn suit_f32(&self) -> bool {
        resolves_bins(self.step, self.count, self.start + self.step * self.count as f64)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        require(
            (0.0..=1e15).contains(&self.start),
            "the start of the gates",
            self.start,
            "from 0 to 1e15 ps",
        )?;
        require((1e-6..=1e15).contains(&self.step), "the length of a gate", self.step, "from 1e-6 to 1e15 ps")
    }
}
