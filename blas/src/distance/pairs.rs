//! The distances of all pairs.

use super::{CUDA, Metric, Space, squared_distance};
use crate::gpu::{Kernel, THREADS, size, source};
use crate::host::with_fma;
use crate::{Layout, Matrix, Real, Result};
use rayon::prelude::*;

/// With so few points on one side, tiles would be mostly empty.
const FEW: usize = 4;

/// The pairs whose sums a CPU thread takes side by side.
const PANEL: usize = 32;

/// All distances between two sets of points that the space has placed.
pub(super) fn all<T: Real>(a: &Matrix<T>, b: &Matrix<T>, space: Space) -> Result<Matrix<T>> {
    let (device, rows, columns, dimensions) = (a.device(), a.rows(), b.rows(), a.columns());
    let mut out = Matrix::zeros(device, rows, columns, Layout::RowMajor)?;
    match (a.buffer().as_slice(), b.buffer().as_slice(), out.buffer_mut().as_mut_slice()) {
        _ if rows == 0 || columns == 0 => {}
        (Some(a), Some(b), Some(out)) if rows <= FEW => device.install(|| {
            for (point, out) in a.chunks(dimensions).zip(out.chunks_mut(columns)) {
                let chunks = out.par_chunks_mut(1024).zip(b.par_chunks(1024 * dimensions));
                chunks.for_each(|(out, others)| one_to_many(point, others, space, out));
            }
        }),
        (Some(a), Some(b), Some(out)) => device.install(|| {
            let band = rows.div_ceil(device.threads()).min(128);
            let bands = out.par_chunks_mut(band * columns).zip(a.par_chunks(band * dimensions));
            bands.for_each(|(out, points)| many_to_many(points, b, dimensions, space, out));
        }),
        _ => {
            let (name, height, width) =
                if rows <= FEW { ("one_to_many", 1, 256) } else { ("many_to_many", 64, 64) };
            let unit = T::from_wide(if space.metric == Metric::Cosine { 0.0 } else { 1.0 / space.scale });
            let kernel = Kernel::new(device, &source::<T>(&[], CUDA), name)?;
            let tiles = rows.div_ceil(height) * columns.div_ceil(width);
            device.in_short_launches(tiles, height * width * dimensions.max(16), |tiles| {
                let (a, b, out) = (a.buffer().into(), b.buffer().into(), out.buffer_mut().into());
                let arguments =
                    [a, size(rows), b, size(columns), size(dimensions), unit.into(), out, size(tiles.start)];
                // SAFETY: the arguments match, and the sizes are the buffers'.
                unsafe { kernel.launch(tiles.len(), THREADS, &arguments) }
            })?;
        }
    }
    Ok(out)
}

fn one_to_many<T: Real>(point: &[T], others: &[T], space: Space, out: &mut [T]) {
    with_fma(
        #[inline(always)]
        || {
            for (out, other) in out.iter_mut().zip(others.chunks_exact(point.len())) {
                *out = space.distance(squared_distance(point, other));
            }
        },
    )
}

fn many_to_many<T: Real>(points: &[T], others: &[T], dimensions: usize, space: Space, out: &mut [T]) {
    let (mut panel, columns) = (vec![[T::zero(); PANEL]; dimensions], others.len() / dimensions);
    for (start, others) in (0..).step_by(PANEL).zip(others.chunks(PANEL * dimensions)) {
        for (lane, other) in others.chunks_exact(dimensions).enumerate() {
            panel.iter_mut().zip(other).for_each(|(lanes, &value)| lanes[lane] = value);
        }
        with_fma(
            #[inline(always)]
            || {
                for (point, out) in points.chunks_exact(dimensions).zip(out.chunks_exact_mut(columns)) {
                    let mut sums = [T::zero(); PANEL];
                    for (&value, lanes) in point.iter().zip(&panel) {
                        for (sum, &other) in sums.iter_mut().zip(lanes) {
                            *sum = (value - other).mul_add(value - other, *sum);
                        }
                    }
                    for (out, sum) in out[start..].iter_mut().zip(sums) {
                        *out = space.distance(sum);
                    }
                }
            },
        )
    }
}
