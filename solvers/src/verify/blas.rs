//! The cases of `astragal-blas`.

use super::case::{Case, Finding, Solved, digest_of, noise};
use astragal_blas::{
    Batch, BatchLu, LassoProblem, Lu, LuMethod, Matrix, Metric, NeighborSearch, Svd, Truncation, Vector,
};
use astragal_gpu_runtime::Device;
use ndarray::{Array2, Array3, ArrayView2, Axis};

pub(super) const CASES: &[Case] = &[
    Case {
        name: "lu",
        quantity: "the distance from the solution",
        source: "planted",
        pinned: None,
        solve: lu,
    },
    Case {
        name: "batched-lu",
        quantity: "the distance from 100 solutions",
        source: "planted",
        pinned: Some("0384e66b22d1c6b779966854f92bdb2d"),
        solve: batched_lu,
    },
    Case {
        name: "least-squares",
        quantity: "the distance from the fit",
        source: "planted",
        pinned: None,
        solve: least_squares,
    },
    Case {
        name: "lasso",
        quantity: "the distance from the fit",
        source: "soft thresholding",
        pinned: None,
        solve: lasso,
    },
    Case {
        name: "neighbors",
        quantity: "the right neighbours",
        source: "sorting all distances",
        pinned: Some("99b39a79a708dd2abc800c09f010ece7"),
        solve: neighbors,
    },
];

/// What rounding in `f64` may add up to, on these well-conditioned problems.
const ROUNDING: f64 = 1e-9;

fn planted(length: usize) -> Vec<f64> {
    (0..length).map(|index| noise(1, index, 0)).collect()
}

/// The product with a vector, by no library.
fn times(matrix: ArrayView2<'_, f64>, vector: &[f64]) -> Vec<f64> {
    matrix
        .rows()
        .into_iter()
        .map(|row| row.iter().zip(vector).map(|(entry, factor)| entry * factor).sum())
        .collect()
}

/// An entry of Sylvester's Hadamard matrix, whose columns are orthogonal.
fn hadamard(row: usize, column: usize) -> f64 {
    if (row & column).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 }
}

fn lu(device: &Device) -> Solved {
    let (matrix, truth) =
        (Array2::from_shape_fn((70, 70), |(row, column)| noise(0, row, column)), planted(70));
    let side = Vector::from_slice(device, &times(matrix.view(), &truth))?;
    let factors = Lu::new(&Matrix::<f64>::from_array(device, &matrix)?, LuMethod::Blocked)?;
    Ok(Finding::distance(&factors.solve_vector(&side)?.to_vec()?, &truth, None).within(ROUNDING))
}

fn batched_lu(device: &Device) -> Solved {
    let (count, size) = (100, 7);
    let matrices = Array3::from_shape_fn((count, size, size), |(matrix, row, column)| {
        noise(0, matrix * size + row, column)
    });
    let truth = planted(count * size);
    let sides =
        matrices.axis_iter(Axis(0)).zip(truth.chunks(size)).flat_map(|(matrix, truth)| times(matrix, truth));
    let mut solutions =
        Batch::from_array(device, &Array3::from_shape_vec((count, size, 1), sides.collect())?)?;
    BatchLu::new(Batch::<f64>::from_array(device, &matrices)?)?.solve_in_place(&mut solutions)?;
    let found = solutions.buffer().to_vec()?;
    Ok(Finding::distance(&found, &truth, Some(digest_of(&found))).within(ROUNDING))
}

fn least_squares(device: &Device) -> Solved {
    // Each row comes twice, with opposite errors, so the errors are orthogonal to every column.
    let (design, truth) =
        (Array2::from_shape_fn((60, 8), |(row, column)| noise(0, row / 2, column)), planted(8));
    let mut heights = times(design.view(), &truth);
    heights
        .iter_mut()
        .enumerate()
        .for_each(|(row, height)| *height += hadamard(row, 1) * noise(2, row / 2, 0));
    let decomposition = Svd::new(&Matrix::<f64>::from_array(device, &design)?)?;
    let fit =
        decomposition.least_squares_vector(&Vector::from_slice(device, &heights)?, Truncation::new())?;
    Ok(Finding::distance(&fit.to_vec()?, &truth, None).within(ROUNDING))
}

fn lasso(device: &Device) -> Solved {
    // With orthogonal columns, each coefficient shrinks by the penalty over its column's squared length.
    let (rows, columns, shrinkage) = (64, 40, 0.5);
    let (design, unshrunk) =
        (Array2::from_shape_fn((rows, columns), |(row, column)| hadamard(row, column)), planted(columns));
    let heights = Vector::from_slice(device, &times(design.view(), &unshrunk))?;
    let fit = LassoProblem::new(Matrix::<f64>::from_array(device, &design)?, &heights)?
        .solve(shrinkage * rows as f64)?;
    let truth = Vec::from_iter(unshrunk.iter().map(|value| value - value.clamp(-shrinkage, shrinkage)));
    Ok(Finding::distance(&fit.coefficients.to_vec(), &truth, None).within(ROUNDING))
}

fn neighbors(device: &Device) -> Solved {
    // Small whole coordinates give exact distances, and ties, which go to the lowest index.
    let table = |number, rows| {
        Array2::from_shape_fn((rows, 9), |(row, column)| (8.0 * noise(number, row, column)).round())
    };
    let (points, queries, count) = (table(0, 1000), table(1, 40), 5);
    let search = NeighborSearch::new(&Matrix::<f32>::from_array(device, &points)?, Metric::Euclidean)?;
    let found = search.nearest(&Matrix::from_array(device, &queries)?, count)?;

    let sorted = queries.rows().into_iter().flat_map(|query| {
        let mut order = Vec::from_iter(0..points.nrows());
        order.sort_by_cached_key(|&point| (&points.row(point) - &query).pow2().sum() as u64);
        order.into_iter().take(count)
    });
    let right = sorted.zip(&found.indices).filter(|&(truth, &index)| truth == index as usize).count();
    Ok(Finding::exact(right as f64, (queries.nrows() * count) as f64, found.digest()))
}
