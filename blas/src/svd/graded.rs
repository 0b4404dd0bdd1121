//! The shortest solution of equations whose unknowns differ widely in scale.

use ndarray::{Array2, ArrayView1, ArrayViewMut2, Axis, s};

/// For each column `c` of `sides`, the shortest `x` with `W^T x = c`. `W` has full column rank.
///
/// Householder's QR with its rows sorted by size and its columns pivoted is accurate in each row by itself (Cox and
/// Higham 1998), where a singular value decomposition would lose the small rows.
pub(super) fn shortest(w: Array2<f64>, sides: &Array2<f64>) -> Array2<f64> {
    let (rows, rank) = w.dim();
    let sizes = w.map_axis(Axis(1), largest);
    let mut order = Vec::from_iter(0..rows);
    order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    // Row j of `r` is column j of W, and becomes column j of R.
    let mut r = Array2::from_shape_fn((rank, rows), |(column, row)| w[[order[row], column]]);
    let (mut equations, mut mirrors) = (Vec::from_iter(0..rank), Vec::new());
    for step in 0..rank {
        let lengths = r.slice(s![step.., step..]).map_axis(Axis(1), length);
        let pivot =
            (0..lengths.len()).fold(0, |best, at| if lengths[at] > lengths[best] { at } else { best });
        (0..rows).for_each(|row| r.swap([step, row], [step + pivot, row]));
        equations.swap(step, step + pivot);
        let mut mirror = r.slice(s![step, step..]).to_owned();
        mirror[0] += lengths[pivot].copysign(mirror[0]);
        mirror /= length(mirror.view());
        reflect(mirror.view(), r.slice_mut(s![step.., step..]));
        mirrors.push(mirror);
    }

    let mut solutions = Array2::zeros((sides.ncols(), rows));
    for (mut y, side) in solutions.rows_mut().into_iter().zip(sides.columns()) {
        for (step, &equation) in equations.iter().enumerate() {
            y[step] =
                (side[equation] - r.slice(s![step, ..step]).dot(&y.slice(s![..step]))) / r[[step, step]];
        }
    }
    for (step, mirror) in mirrors.iter().enumerate().rev() {
        reflect(mirror.view(), solutions.slice_mut(s![.., step..]));
    }
    let mut unsorted = Array2::zeros((rows, sides.ncols()));
    order.iter().zip(solutions.columns()).for_each(|(&row, values)| unsorted.row_mut(row).assign(&values));
    unsorted
}

/// Reflects each row in the plane at right angles to a unit vector.
fn reflect(mirror: ArrayView1<'_, f64>, mut vectors: ArrayViewMut2<'_, f64>) {
    for mut vector in vectors.rows_mut() {
        let along = mirror.dot(&vector);
        vector.scaled_add(-2.0 * along, &mirror);
    }
}

fn largest(vector: ArrayView1<'_, f64>) -> f64 {
    vector.fold(f64::MIN_POSITIVE, |largest, entry| largest.max(entry.abs()))
}

fn length(vector: ArrayView1<'_, f64>) -> f64 {
    let unit = largest(vector);
    unit * vector.fold(0.0, |sum, entry| sum + (entry / unit) * (entry / unit)).sqrt()
}
