//! The screen: a fast test that rules most points out, and never a true neighbour.
//!
//! Let q and x be a query and a point, less a common centre and rounded to `f32`, with squared norms Q and X in d
//! dimensions. With u = 2^-24, each of these is at most the stated multiple of u (Q + X), to first order:
//!
//! | error | multiple |
//! | --- | --- |
//! | the true squared distance against that of q and x, for their rounding | 4 |
//! | the true one against the sum that ranks the neighbours | 2 d + 4 |
//! | Q and X, summed in any order | d |
//! | 2 q.x - X, summed in any order, fused or not | 2 d + 2 |
//!
//! For d up to 2^20, higher orders add less than a tenth, so the margin m = (6 d + 32) u covers all that and the rounding
//! of the test itself. The ranking sum is then at least (1 - m) (Q + X) - 2 q.x - t, where t allows for underflow. A point
//! can beat a sum of s only if its *score*, q.x - (1 - m) X / 2, reaches the query's *floor*, ((1 - m) Q - s - t) / 2.
//!
//! On tensor cores, q and x are also scaled, and rounded to [half precision](half). For any r, the error of that rounding is
//! at most (E / r + r X) / 2 for the point plus the same for the query, where E is the squared norm of what the rounding has
//! changed. The sum's error is at most g X for the point plus the same for the query, with g = `sum_error`. Each score gains the
//! point's part of both, and each floor loses the query's, with a twentieth more for higher orders. A point that half precision
//! cannot hold has a large E, and so passes.

use super::gpu::{half_source, source};
use super::half;
use crate::gpu::{Kernel, THREADS, size};
use crate::{Matrix, MatrixView, Real, Result};
use astragal_gpu_runtime::Buffer;
use ndarray::Axis;
use rayon::prelude::*;

pub(super) const MOST_DIMENSIONS: usize = 1 << 20;

/// Points are packed in tiles of this many, and dimensions are padded to a multiple of the depth.
pub(super) const TILE: usize = 128;
pub(super) const DEPTH: usize = 8;

/// t, and far above 2^20 of the smallest `f32`.
pub(super) const UNDERFLOW: f64 = 1e-36;

/// r. The bound is tightest where it is the typical relative error of half precision.
const BALANCE: f64 = 1.0 / 4096.0;

/// The least score of a point that may come within `sum` of a query with this offset.
#[inline(always)]
pub(super) fn floor(offset: f32, sum: f64) -> f32 {
    (-f64::from(offset) - (sum + UNDERFLOW) / 2.0) as f32
}

/// Points as the screen reads them.
#[derive(Debug)]
pub(super) struct Packed {
    /// The coordinates, by tile, dimension and point. In half precision a word has two, in the order of `half.cuh`.
    pub values: Buffer<f32>,
    /// What a score adds to q.x for each point, and NaN, which reaches no floor, where the last tile has none.
    pub offsets: Buffer<f32>,
}

impl Packed {
    /// Packs these rows of a row-major matrix.
    pub(super) fn new<T: Real>(
        points: &Matrix<T>,
        rows: &Buffer<u32>,
        frame: &Frame<T>,
        are_queries: bool,
    ) -> Result<Self> {
        let (device, dimensions, tiles) = (points.device(), points.columns(), rows.len().div_ceil(TILE));
        let Frame { ref centre, half_scale } = *frame;
        let depth = half_scale
            .map_or(dimensions.next_multiple_of(DEPTH), |_| dimensions.next_multiple_of(half::DEPTH) / 2);
        let mut values = Buffer::zeros(device, &[tiles, depth, TILE])?;
        let mut offsets = Buffer::zeros(device, &[tiles, TILE])?;
        let share = -(1.0 - (6 * dimensions + 32) as f64 / f64::from(1 << 24)) / 2.0;
        let on_host = (points.buffer().as_slice(), rows.as_slice(), centre.as_slice());
        if let ((Some(points), Some(rows), Some(centre)), Some(values), Some(offsets)) =
            (on_host, values.as_mut_slice(), offsets.as_mut_slice())
        {
            let pack = |(rows, values, offsets): (&[u32], &mut [f32], &mut [f32])| {
                offsets.fill(f32::NAN);
                for (lane, &row) in rows.iter().enumerate() {
                    let mut norm = 0.0;
                    for (k, (&value, &centre)) in
                        points[row as usize * dimensions..].iter().zip(centre).enumerate()
                    {
                        values[k * TILE + lane] = (value - centre).wide() as f32;
                        norm += values[k * TILE + lane] * values[k * TILE + lane];
                    }
                    offsets[lane] = (share * f64::from(norm)) as f32;
                }
            };
            let tiles =
                (rows.par_chunks(TILE), values.par_chunks_mut(depth * TILE), offsets.par_chunks_mut(TILE));
            device.install(|| tiles.into_par_iter().for_each(pack));
        } else if let Some(scale) = half_scale {
            let share = -0.5 + 1.05 * (share + 0.5 + BALANCE / 2.0 + half::sum_error(dimensions));
            let arguments = [
                points.buffer().into(),
                size(dimensions),
                rows.into(),
                size(rows.len()),
                centre.into(),
                scale.into(),
                share.into(),
                (1.05 / BALANCE / 2.0).into(),
                size(depth / 8),
                size(are_queries.into()),
                (&mut values).into(),
                (&mut offsets).into(),
            ];
            // SAFETY: the arguments match, the rows are the matrix's, and the targets have been made for them.
            unsafe {
                Kernel::new(device, &half_source::<T>(), "pack_halves")?.launch(tiles, THREADS, &arguments)
            }?;
        } else {
            let arguments = [
                points.buffer().into(),
                size(dimensions),
                rows.into(),
                size(rows.len()),
                centre.into(),
                share.into(),
                (&mut values).into(),
                (&mut offsets).into(),
            ];
            // SAFETY: the arguments match, the rows are the matrix's, and the targets have been made for them.
            unsafe { Kernel::new(device, &source::<T>(), "pack")?.launch(tiles, TILE, &arguments) }?;
        }
        Ok(Self { values, offsets })
    }

    /// The number of tiles, and the words of each point.
    pub(super) fn size(&self) -> (usize, usize) {
        (self.values.shape()[0], self.values.shape()[1])
    }
}

/// How points are moved and scaled for the screen. Any frame is right; one that fits the points keeps the margin small.
#[derive(Debug)]
pub(super) struct Frame<T: Real> {
    /// The median of some rows in each dimension.
    centre: Buffer<T>,
    /// The scale of a screen in half precision. Without one, the screen is in `f32`.
    pub half_scale: Option<f64>,
}

impl<T: Real> Frame<T> {
    pub(super) fn new(points: MatrixView<'_, T>, rows: &[u32]) -> Result<Self> {
        let sample = points.gather(Some(&rows[..rows.len().min(63)]), None)?.to_array()?.mapv(T::wide);
        let median = |mut values: Vec<f64>| {
            let middle = values.len() / 2;
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let centre = sample.map_axis(Axis(0), |column| median(column.to_vec()));
        let mut reaches =
            (sample - &centre).fold_axis(Axis(1), 0.0, |reach, value| value.abs().max(*reach)).to_vec();
        reaches.retain(|&reach| reach > 0.0);
        let typical = if reaches.is_empty() { 1.0 } else { median(reaches) };
        Ok(Self {
            centre: Buffer::from_array(points.device(), &centre)?,
            half_scale: half::suits(points.device(), points.columns()).then(|| half::scale_for(typical)),
        })
    }
}
