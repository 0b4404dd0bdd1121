//! Distances between points, with the same bits on every device.
//!
//! The usual |a|^2 + |b|^2 - 2 a.b cancels where points are close together and far from the origin. Here the squared
//! differences are summed, dimension after dimension, each with one fused multiply-add.

mod pairs;
mod points;

pub(crate) use points::{Space, scale_for, squared_distance};

use crate::error::{require, same_device};
use crate::{Layout, Matrix, MatrixView, Real, Result, Vector, VectorView};

pub(crate) const CUDA: &str = include_str!("distance.cu");

/// How far apart two points are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the two points' difference.
    #[default]
    Euclidean,
    /// 1 - the cosine of their angle, from 0 to 2. It is taken as half the squared distance of their unit vectors,
    /// which stays accurate for small angles. A point of zeros is an error.
    Cosine,
}

/// The distance from each row of `a` to each row of `b`, as a row-major matrix.
pub fn distances<'a, T: Real>(
    a: impl Into<MatrixView<'a, T>>,
    b: impl Into<MatrixView<'a, T>>,
    metric: Metric,
) -> Result<Matrix<T>> {
    let (a, b) = (a.into(), b.into());
    require!(
        a.columns() == b.columns(),
        "some points have {} dimensions, and others {}",
        a.columns(),
        b.columns()
    );
    same_device(a.device(), &[b.device()])?;
    let (mut a, mut b) = (a.to_matrix(Layout::RowMajor)?, b.to_matrix(Layout::RowMajor)?);
    let (first, second) = ("the first matrix", "the second matrix");
    let space = Space::new::<T>(metric, a.largest_magnitude(first)?.max(b.largest_magnitude(second)?));
    space.check_range(&a, first).and(space.check_range(&b, second))?;
    space.place(&mut a, first)?;
    space.place(&mut b, second)?;
    pairs::all(&a, &b, space)
}

/// The distance from one point to each row of `others`.
pub fn distances_from<'a, T: Real>(
    point: impl Into<VectorView<'a, T>>,
    others: impl Into<MatrixView<'a, T>>,
    metric: Metric,
) -> Result<Vector<T>> {
    distances(point.into().as_column().t(), others.into(), metric)
        .map(Matrix::into_buffer)
        .map(Vector::from_buffer)
}
