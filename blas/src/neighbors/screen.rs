//! The screen: a fast test in `f32` that rules most points out, and never a true neighbour.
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

use super::source;
use crate::gpu::{Kernel, size};
use crate::{Layout, Matrix, MatrixView, Real, Result};
use astragal_gpu_runtime::Buffer;
use rayon::prelude::*;

pub(super) const MOST_DIMENSIONS: usize = 1 << 20;

/// Points are packed in tiles of this many, and dimensions are padded to a multiple of the depth.
pub(super) const TILE: usize = 128;
pub(super) const DEPTH: usize = 8;

/// t, and far above 2^20 of the smallest `f32`.
pub(super) const UNDERFLOW: f64 = 1e-36;

/// The least score of a point that may come within `sum` of a query with this offset.
#[inline(always)]
pub(super) fn floor(offset: f32, sum: f64) -> f32 {
    (-f64::from(offset) - (sum + UNDERFLOW) / 2.0) as f32
}

/// Points as the screen reads them.
#[derive(Debug)]
pub(super) struct Packed {
    /// The coordinates, by tile, dimension and point.
    pub values: Buffer<f32>,
    /// -(1 - m) X / 2 for each point, and NaN, which reaches no floor, where the last tile has none.
    pub offsets: Buffer<f32>,
}

impl Packed {
    /// Packs these rows of a row-major matrix.
    pub(super) fn new<T: Real>(points: &Matrix<T>, rows: &Buffer<u32>, centre: &Buffer<T>) -> Result<Self> {
        let (device, dimensions, tiles) = (points.device(), points.columns(), rows.len().div_ceil(TILE));
        let depth = dimensions.next_multiple_of(DEPTH);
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

    /// The number of tiles, and their padded dimensions.
    pub(super) fn size(&self) -> (usize, usize) {
        (self.values.shape()[0], self.values.shape()[1])
    }
}

/// The median of some rows in each dimension. Any centre is right; one amid the points keeps the margin small.
pub(super) fn centre<T: Real>(points: MatrixView<'_, T>, rows: &[u32]) -> Result<Buffer<T>> {
    let sample = points.gather(Some(&rows[..rows.len().min(63)]), None)?;
    assert_eq!(sample.layout(), Layout::ColumnMajor);
    let median = |values: &mut [T]| {
        *values.select_nth_unstable_by(values.len() / 2, |a, b| a.wide().total_cmp(&b.wide())).1
    };
    let medians: Vec<_> = sample.buffer().to_vec()?.chunks_mut(sample.rows()).map(median).collect();
    Ok(Buffer::from_slice(points.device(), &medians)?)
}
