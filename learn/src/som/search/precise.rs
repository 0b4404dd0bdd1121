//! The search for a map in `f64`. The screen in `f32` would leave all of its rows doubtful, so the exact search for
//! neighbours finds their nodes, on either kind of device. The host adds up the rows.

use super::super::Samples;
use super::super::precision::join;
use super::{Match, NONE, Search, Units, squared_distance};
use crate::Result;
use astragal_blas::{Matrix, Metric, NeighborSearch};
use astragal_gpu_runtime::{Device, zeroed_vec};
use ndarray::{Array2, ArrayView2};
use std::ops::Range;

/// The most values of the rows that are searched at once.
const PARTITION: usize = 1 << 22;

pub(super) struct PreciseSearch<'s> {
    device: Device,
    samples: &'s Samples<'s>,
    nodes: usize,
    weights: Vec<f64>,
    search: Option<NeighborSearch<f64>>,
    sums: Vec<i64>,
}

impl<'s> PreciseSearch<'s> {
    pub(super) fn new(device: &Device, samples: &'s Samples<'s>, nodes: usize) -> Self {
        Self { device: device.clone(), samples, nodes, weights: Vec::new(), search: None, sums: Vec::new() }
    }

    fn matrix(&self, values: &[f64]) -> Result<Matrix<f64>> {
        let shape = (values.len() / self.samples.columns(), self.samples.columns());
        Ok(Matrix::from_array(
            &self.device,
            ArrayView2::from_shape(shape, values).expect("the rows are whole"),
        )?)
    }

    /// Visits each row with its nearest nodes, of which there are `count` if the map has so many.
    fn search(&self, rows: Range<usize>, count: usize, mut visit: impl FnMut(&[f64], &[u32])) -> Result<()> {
        let (search, columns) = (self.search.as_ref().expect("the weights are set"), self.samples.columns());
        let most_bytes = self.samples.most_bytes.map_or(PARTITION, |bytes| (bytes / 32) as usize);
        let partition = (PARTITION.min(most_bytes) / columns).max(1);
        for first in rows.clone().step_by(partition) {
            let values = self.samples.precise_rows(first..rows.end.min(first + partition));
            let nearest: Array2<u32> = search.nearest(&self.matrix(&values)?, count.min(self.nodes))?.indices;
            let nodes = Vec::from_iter(nearest.iter().copied());
            values
                .chunks_exact(columns)
                .zip(nodes.chunks_exact(nearest.ncols()))
                .for_each(|it| visit(it.0, it.1));
        }
        Ok(())
    }
}

impl Search for PreciseSearch<'_> {
    fn least_rows(&self) -> usize {
        let work = if self.device.is_gpu() { 1 << 30 } else { self.device.threads() << 22 };
        (work / (self.nodes * self.samples.columns())).clamp(256, 1 << 20)
    }

    fn set_weights(&mut self, weights: &[f32]) -> Result<()> {
        self.weights = join(weights, self.nodes * self.samples.columns());
        self.search = Some(NeighborSearch::new(&self.matrix(&self.weights)?, Metric::Euclidean)?);
        Ok(())
    }

    fn add(&mut self, rows: Range<usize>, units: &Units) -> Result<()> {
        let (width, mut sums) = (self.samples.columns() + 1, std::mem::take(&mut self.sums));
        if sums.is_empty() {
            sums = zeroed_vec(2 * self.nodes * width)?;
        }
        let (whole, rests) = sums.split_at_mut(self.nodes * width);
        self.search(rows, 1, |row, nodes| {
            let first = nodes[0] as usize * width;
            units.add_precisely(&mut whole[first..], &mut rests[first..], row);
        })?;
        self.sums = sums;
        Ok(())
    }

    fn take_sums(&mut self) -> Result<Vec<i64>> {
        Ok(std::mem::take(&mut self.sums))
    }

    fn matches(&mut self, rows: Range<usize>, _: &[f32], found: &mut Vec<Match>) -> Result<()> {
        self.search(rows, 2, |row, nodes| {
            let distance = squared_distance(row, &self.weights[nodes[0] as usize * row.len()..]).sqrt();
            found.push(Match { best: nodes[0], second: nodes.get(1).copied().unwrap_or(NONE), distance });
        })
    }
}
