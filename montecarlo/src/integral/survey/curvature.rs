//! The shape of a peak whose ridges do not follow the axes.

use super::landscape::Landscape;
use ndarray::Array2;

/// Curvature is measured in at most this many dimensions. Its cost grows with their square.
pub(in crate::integral) const MOST_CURVED: usize = 32;

/// Minus the Hessian of a logarithm, as `U^T U` with `U` upper triangular.
pub(super) struct Curvature {
    /// `U`, which makes the peak round.
    pub whitening: Array2<f64>,
    gradient: Vec<f64>,
}

impl Curvature {
    /// By central differences along some `axes`, with one of the `steps` for each. It is `None` unless all curve down.
    pub(super) fn at(land: Landscape<'_>, point: &[f64], axes: &[usize], steps: &[f64]) -> Option<Self> {
        let size = Some(axes.len()).filter(|size| (2..=MOST_CURVED).contains(size))?;
        let moved = |moves: &[(usize, f64)]| {
            let mut point = point.to_vec();
            moves.iter().for_each(|&(which, sign)| point[axes[which]] += sign * steps[which]);
            land.at(&point)
        };
        let centre = moved(&[]);
        let ends: Vec<_> = (0..size).map(|i| [moved(&[(i, -1.0)]), moved(&[(i, 1.0)])]).collect();
        let bends: Vec<_> = ends.iter().map(|[below, above]| 2.0 * centre - below - above).collect();
        if !bends.iter().all(|bend| bend.is_finite() && *bend > 1e-6) {
            return None;
        }
        let mut matrix = Array2::from_diag(&ndarray::aview1(&bends));
        for (i, j) in (0..size).flat_map(|i| (i + 1..size).map(move |j| (i, j))) {
            let diagonal = 2.0 * centre - moved(&[(i, 1.0), (j, 1.0)]) - moved(&[(i, -1.0), (j, -1.0)]);
            matrix[[i, j]] = (diagonal - bends[i] - bends[j]) / 2.0;
        }
        for (i, &axis) in axes.iter().enumerate() {
            // A level ridge ends where the box does.
            let part = steps[i] / land.spans[axis].length();
            matrix[[i, i]] += 4.0 * part * part;
        }
        let mut whitening =
            [1e-12, 1e-8, 1e-4, 1e-2, 1.0].into_iter().find_map(|lift| cholesky(&matrix, lift))?;
        whitening.indexed_iter_mut().for_each(|((_, column), entry)| *entry /= steps[column]);
        let gradient = ends.iter().zip(steps).map(|([below, above], step)| (above - below) / (2.0 * step));
        Some(Self { whitening, gradient: gradient.collect() })
    }

    /// The way from `point` to the peak of the parabola through it, along those `free` axes that have room for a step.
    pub(super) fn newton_step(
        land: Landscape<'_>,
        point: &[f64],
        free: &[usize],
        steps: &[f64],
    ) -> Option<Vec<f64>> {
        let has_room =
            |&axis: &usize| (0..2).all(|side| land.spans[axis].room(point[axis], side) > steps[axis]);
        let axes: Vec<_> = free.iter().copied().filter(has_room).collect();
        let it = Self::at(land, point, &axes, &axes.iter().map(|&axis| steps[axis]).collect::<Vec<_>>())?;
        let mut way = vec![0.0; point.len()];
        axes.iter()
            .zip(solve_factored(&it.whitening, &it.gradient))
            .for_each(|(&axis, step)| way[axis] = step);
        way.iter().all(|step| step.is_finite()).then_some(way)
    }
}

/// The solution of a symmetric system, if it is positive definite.
pub(super) fn solve_positive(matrix: &Array2<f64>, right: &[f64]) -> Option<Vec<f64>> {
    Some(solve_factored(&cholesky(matrix, 0.0)?, right))
}

fn solve_factored(upper: &Array2<f64>, right: &[f64]) -> Vec<f64> {
    let inverse = upper_inverse(upper);
    times(&inverse, &times(&inverse.t().to_owned(), right))
}

/// The factor of the matrix whose upper triangle is given, with its diagonal raised by the fraction `lift`.
fn cholesky(matrix: &Array2<f64>, lift: f64) -> Option<Array2<f64>> {
    let mut upper = Array2::<f64>::zeros(matrix.dim());
    for (i, j) in (0..matrix.nrows()).flat_map(|i| (i..matrix.nrows()).map(move |j| (i, j))) {
        let rest = matrix[[i, j]] - (0..i).map(|k| upper[[k, i]] * upper[[k, j]]).sum::<f64>();
        upper[[i, j]] = if i == j { (rest + lift * matrix[[i, i]]).sqrt() } else { rest / upper[[i, i]] };
    }
    upper
        .iter()
        .all(|entry| entry.is_finite())
        .then_some(upper)
        .filter(|upper| upper.diag().iter().all(|it| *it > 0.0))
}

/// The inverse of an upper triangular matrix.
pub(super) fn upper_inverse(upper: &Array2<f64>) -> Array2<f64> {
    let mut inverse = Array2::<f64>::zeros(upper.dim());
    for (i, j) in (0..upper.nrows()).flat_map(|j| (0..=j).rev().map(move |i| (i, j))) {
        let rest = f64::from(i == j) - (i + 1..=j).map(|k| upper[[i, k]] * inverse[[k, j]]).sum::<f64>();
        inverse[[i, j]] = rest / upper[[i, i]];
    }
    inverse
}

/// A matrix times a vector, summed in ascending order so that every machine rounds alike.
pub(super) fn times(matrix: &Array2<f64>, vector: &[f64]) -> Vec<f64> {
    matrix.rows().into_iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}
