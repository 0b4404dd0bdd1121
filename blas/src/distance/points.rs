//! Points made ready for a metric, so that both metrics come down to a sum of squared differences.

use super::{CUDA, Metric};
use crate::error::require;
use crate::gpu::{Kernel, size, source};
use crate::host::with_fma;
use crate::{Matrix, Real, Result};
use astragal_gpu_runtime::Buffer;
use rayon::prelude::*;

/// A power of two that brings this magnitude to where squares neither overflow nor vanish, even in `f32`. It is 1 for
/// all ordinary data. Larger data is brought down to about 2^`top`.
pub(crate) fn scale_for<T: Real>(largest: f64, top: i32) -> f64 {
    let (exponent, most) = (libm::frexp(largest).1, libm::frexp(T::max_value().wide()).1 - 2);
    match exponent {
        ..-20 => libm::ldexp(1.0, (-exponent).min(most)),
        -20..=40 => 1.0,
        _ => libm::ldexp(1.0, (top - exponent).max(-most)),
    }
}

/// A metric, with the scale at which points are compared.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Space {
    pub metric: Metric,
    pub scale: f64,
}

impl Space {
    /// The space for points whose entries go up to this magnitude.
    pub(crate) fn new<T: Real>(metric: Metric, largest: f64) -> Self {
        Self { metric, scale: if metric == Metric::Euclidean { scale_for::<T>(largest, 40) } else { 1.0 } }
    }

    /// Refuses row-major points that scaling would make too small to tell apart, as beside a fill value of 1e37.
    pub(crate) fn check_range<T: Real>(self, points: &Matrix<T>, what: &str) -> Result<()> {
        if self.scale >= 1.0 {
            return Ok(());
        }
        let least = T::min_positive_value().wide().sqrt() / T::epsilon().wide().sqrt() / self.scale;
        let values = points.buffer().to_vec()?;
        let sizes = values
            .chunks(points.columns().max(1))
            .map(|point| point.iter().fold(0.0, |size, x| x.wide().abs().max(size)));
        let small = (0..).zip(sizes).find(|&(_, size)| size > 0.0 && size < least);
        let (row, size): (usize, _) = small.unwrap_or_default();
        require!(
            small.is_none(),
            "row {row} of {what} (counted from 0) stays within {size:.1e}, and would vanish beside entries of about {:.0e}; \
             remove such outliers",
            libm::ldexp(1.0, 40) / self.scale
        );
        Ok(())
    }

    /// Scales the finite points of a row-major matrix, or gives them unit length.
    pub(crate) fn place<T: Real>(self, points: &mut Matrix<T>, what: &str) -> Result<()> {
        let (device, rows, dimensions) = (points.device().clone(), points.rows(), points.columns());
        require!(dimensions > 0, "{what} has no columns");
        let (scale, buffer) = (T::from_wide(self.scale), points.buffer_mut());
        let kernel = |name| Kernel::new(&device, &source::<T>(&[], CUDA), name);
        let mut first_zero = None;
        match (self.metric, buffer.as_mut_slice()) {
            (Metric::Euclidean, _) if self.scale == 1.0 => {}
            (Metric::Euclidean, Some(values)) => values.iter_mut().for_each(|value| *value = *value * scale),
            // SAFETY: the arguments match, and the length is the buffer's.
            (Metric::Euclidean, None) => unsafe {
                kernel("rescale")?.launch_over(
                    rows * dimensions,
                    &[buffer.into(), size(rows * dimensions), scale.into()],
                )?;
            },
            (Metric::Cosine, Some(values)) => {
                let zero = |(row, point)| Some(row).filter(|_| !normalise::<T>(point));
                first_zero = device.install(|| {
                    values.par_chunks_mut(dimensions).enumerate().with_min_len(64).filter_map(zero).min()
                });
            }
            (Metric::Cosine, None) => {
                let mut found = Buffer::from_slice(&device, &[rows as u64])?;
                // SAFETY: the arguments match, and the sizes are the buffer's.
                unsafe {
                    kernel("normalise")?.launch_over(
                        rows,
                        &[buffer.into(), size(rows), size(dimensions), (&mut found).into()],
                    )
                }?;
                first_zero = Some(found.get(0)? as usize).filter(|&row| row < rows);
            }
        }
        let row = first_zero.unwrap_or(0);
        require!(
            first_zero.is_none(),
            "row {row} of {what} (counted from 0) is all zeros, and so has no cosine with others"
        );
        Ok(())
    }

    /// The distance that a sum of squared differences stands for.
    #[inline(always)]
    pub(crate) fn distance<T: Real>(self, sum: T) -> T {
        let two = T::from_wide(2.0);
        match self.metric {
            Metric::Euclidean => sum.sqrt() * T::from_wide(1.0 / self.scale),
            Metric::Cosine => (sum / two).min(two),
        }
    }
}

/// Says whether the point has a direction.
fn normalise<T: Real>(point: &mut [T]) -> bool {
    let largest = point.iter().fold(T::zero(), |largest, value| largest.max(value.abs()));
    point.iter_mut().for_each(|value| *value = *value / largest);
    let norm = with_fma(
        #[inline(always)]
        || point.iter().fold(T::zero(), |sum, &value| value.mul_add(value, sum)).sqrt(),
    );
    point.iter_mut().for_each(|value| *value = *value / norm);
    !largest.is_zero()
}

/// The sum that every device takes in just this order.
#[inline(always)]
pub(crate) fn squared_distance<T: Real>(a: &[T], b: &[T]) -> T {
    let mut sum = T::zero();
    for (&a, &b) in a.iter().zip(b) {
        sum = (a - b).mul_add(a - b, sum);
    }
    sum
}
