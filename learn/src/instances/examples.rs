//! The labelled points, and each one's list of nearest neighbours.

use super::transform::Transform;
use crate::error::require;
use crate::{Result, Scaling};
use astragal_blas::{Matrix, Metric, NeighborSearch};
use astragal_gpu_runtime::{Device, Digest, Hasher};
use ndarray::{Array2, ArrayView2};
use std::collections::BTreeMap;
use std::sync::OnceLock;

const MOST_ROWS: usize = 1 << 18;

/// The length of a list of neighbours. It bears on speed and memory, and on no result.
const DEPTH: usize = 400;

/// Marks a neighbour of another class than the row whose list it is in.
pub(super) const FOREIGN: u32 = 1 << 31;

#[derive(Debug)]
pub(super) struct Examples {
    transform: Transform,
    /// Transformed, and row-major.
    pub points: Array2<f64>,
    /// Numbered in the order of their first rows.
    pub classes: Vec<u32>,
    neighbors: OnceLock<Array2<u32>>,
}

impl Examples {
    pub(super) fn new(points: ArrayView2<'_, f64>, labels: &[impl Ord], scaling: Scaling) -> Result<Self> {
        let rows = points.nrows();
        require!(rows <= MOST_ROWS, "instance selection takes up to {MOST_ROWS} rows, not {rows}");
        require!(rows == labels.len(), "there are {rows} rows, and {} labels", labels.len());
        require!(points.ncols() > 0, "the points have no columns");
        let mut numbers = BTreeMap::new();
        let number = |label| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        };
        let classes = labels.iter().map(number).collect();
        require!(numbers.len() > 1, "there must be at least 2 different labels, not {}", numbers.len());
        let transform = Transform::fit(scaling, points)?;
        Ok(Self {
            points: transform.apply("points", points)?,
            transform,
            classes,
            neighbors: OnceLock::new(),
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.classes.len()
    }

    pub(super) fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        self.points.iter().for_each(|&value| _ = hasher.float(value));
        self.classes.iter().for_each(|&class| _ = hasher.integer(class.into()));
        hasher.integer(self.rows() as u64).finish()
    }

    /// For each row the nearest others, in order and marked if [`FOREIGN`]. Every device finds the same ones.
    pub(super) fn neighbors(&self, device: &Device) -> Result<&Array2<u32>> {
        if let Some(neighbors) = self.neighbors.get() {
            return Ok(neighbors);
        }
        let search =
            NeighborSearch::<f64>::new(&Matrix::from_array(device, &self.points)?, Metric::Euclidean)?;
        let mut neighbors = search.leave_one_out(DEPTH.min(self.rows() - 1))?.indices;
        for ((row, _), neighbor) in neighbors.indexed_iter_mut() {
            *neighbor = self.entry(row, *neighbor as usize);
        }
        Ok(self.neighbors.get_or_init(|| neighbors))
    }

    /// How another row stands in a row's list.
    pub(super) fn entry(&self, row: usize, other: usize) -> u32 {
        other as u32 | if self.classes[other] == self.classes[row] { 0 } else { FOREIGN }
    }

    /// The squared distance of two rows, to the bit as the lists were ranked by it.
    #[inline(always)]
    pub(super) fn squared_distance(&self, one: usize, other: usize) -> f64 {
        let (values, width) = (self.points.as_slice().expect("it is row-major"), self.points.ncols());
        let mut sum = 0.0;
        for (a, b) in values[one * width..][..width].iter().zip(&values[other * width..]) {
            sum = (a - b).mul_add(a - b, sum);
        }
        sum
    }

    pub(super) fn nearest(
        &self,
        device: &Device,
        kept: &[bool],
        queries: ArrayView2<'_, f64>,
    ) -> Result<Vec<usize>> {
        let queries = Matrix::<f64>::from_array(device, &self.transform.apply("queries", queries)?)?;
        let search =
            NeighborSearch::among(&Matrix::from_array(device, &self.points)?, Metric::Euclidean, kept)?;
        Ok(search.nearest(&queries, 1)?.indices.iter().map(|&row| row as usize).collect())
    }
}
