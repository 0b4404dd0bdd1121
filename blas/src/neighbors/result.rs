//! Neighbours, and the vote among them.

use crate::error::require;
use crate::{Real, Result};
use astragal_gpu_runtime::{Digest, Hasher};
use ndarray::Array2;

/// A row for each query, with its neighbours from the nearest on. A cancelled search has the first queries' rows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct NeighborResult<T> {
    /// The neighbours' rows in the data, from 0.
    pub indices: Array2<u32>,
    /// The neighbours' distances, with the very bits of [`distances`](crate::distances).
    pub distances: Array2<T>,
}

impl<T: Real> NeighborResult<T> {
    /// For each query, the most frequent label among its neighbours. A tie goes to the lowest label.
    ///
    /// `labels` has one for each row of the data.
    pub fn classify<L: Ord + Clone>(&self, labels: &[L]) -> Result<Vec<L>> {
        let needed = self.indices.iter().max().map_or(0, |&row| row as usize + 1);
        require!(
            labels.len() >= needed,
            "row {} is a neighbour, and there are only {} labels",
            needed - 1,
            labels.len()
        );
        let vote = |rows: ndarray::ArrayView1<'_, u32>| {
            let mut votes: Vec<_> = rows.iter().map(|&row| &labels[row as usize]).collect();
            votes.sort_unstable();
            // The last of equal maxima in reverse is the lowest label.
            votes.chunk_by(|a, b| a == b).rev().max_by_key(|votes| votes.len()).map(|votes| votes[0].clone())
        };
        Ok(self.indices.rows().into_iter().filter_map(vote).collect())
    }

    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for (&row, distance) in self.indices.iter().zip(&self.distances) {
            hasher.integer(row.into()).float(distance.wide());
        }
        hasher.integer(self.indices.ncols() as u64).finish()
    }
}
