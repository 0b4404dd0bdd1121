//! The cases of `astragal-blas`.

use super::case::{Case, Finding, Solved, digest_of, noise};
use astragal_blas::{
    Batch, BatchLu, Folds, LassoPathProblem, LassoProblem, Lu, LuMethod, Matrix, Metric, NeighborSearch, Svd,
    Truncation, Vector, gemv, matmul, norm,
};
use astragal_gpu_runtime::{Device, Seed};
use ndarray::{Array2, Array3, ArrayView2, Axis};

pub(super) const CASES: &[Case] = &[
    Case {
        name: "products",
        quantity: "the distance between (A B) x and A (B x)",
        source: "associativity",
        pinned: Some("3968c34e0a61ac3aedbf32bf90079f01"),
        solve: products,
    },
    Case {
        name: "lu",
        quantity: "the distance from the solution",
        source: "planted",
        pinned: Some("47ef629ad3de2ca16d7070ee932b4901"),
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
        pinned: Some("4a9ea03a27857e47a5904aa460fa24eb"),
        solve: lasso,
    },
    Case {
        name: "lasso-path",
        quantity: "the distance from three fits",
        source: "soft thresholding",
        pinned: Some("2cc8ce7e3ad6fa1e9670f76bed044fe6"),
        solve: lasso_path,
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

fn products(device: &Device) -> Solved {
    let matrix = |number, shape| {
        Matrix::<f64>::from_array(
            device,
            &Array2::from_shape_fn(shape, |(row, column)| noise(number, row, column) / 3.0),
        )
    };
    let (a, b, x) = (matrix(0, (70, 150))?, matrix(2, (150, 90))?, Vector::from_slice(device, &planted(90))?);
    let (product, mut image) = (matmul(&a, &b)?, Vector::zeros(device, 70)?);
    gemv(1.0, &product, &x, 0.0, &mut image)?;
    let truth = times(a.to_array()?.view(), &times(b.to_array()?.view(), &x.to_vec()?));
    let all = [product.buffer().to_vec()?, image.to_vec()?, vec![norm(&image)?]].concat();
    Ok(Finding::distance(&image.to_vec()?, &truth, Some(digest_of(&all))).within(ROUNDING))
}

fn lu(device: &Device) -> Solved {
    let (matrix, truth) =
        (Array2::from_shape_fn((150, 150), |(row, column)| noise(0, row, column)), planted(150));
    let side = Vector::from_slice(device, &times(matrix.view(), &truth))?;
    let factors = Lu::new(&Matrix::<f64>::from_array(device, &matrix)?, LuMethod::Blocked)?;
    let found = factors.solve_vector(&side)?.to_vec()?;
    Ok(Finding::distance(&found, &truth, Some(digest_of(&found))).within(ROUNDING))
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

/// A design with orthogonal columns, and its response. Each coefficient shrinks by the penalty over the number of rows.
fn orthogonal_design() -> (Array2<f64>, Vec<f64>) {
    let design = Array2::from_shape_fn((64, 40), |(row, column)| hadamard(row, column));
    let heights = times(design.view(), &planted(40));
    (design, heights)
}

fn shrunk(penalty: f64) -> Vec<f64> {
    planted(40).iter().map(|value| value - value.clamp(-penalty / 64.0, penalty / 64.0)).collect()
}

fn lasso(device: &Device) -> Solved {
    let (design, heights) = orthogonal_design();
    let problem = LassoProblem::new(
        Matrix::<f64>::from_array(device, &design)?,
        &Vector::from_slice(device, &heights)?,
    )?;
    let fit = problem.solve(32.0)?;
    Ok(Finding::distance(&fit.coefficients.to_vec(), &shrunk(32.0), Some(fit.digest())).within(ROUNDING))
}

fn lasso_path(device: &Device) -> Solved {
    let ((design, heights), penalties) = (orthogonal_design(), [40.0, 20.0, 5.0]);
    let path = LassoPathProblem::new(&design, &heights)?.solve(
        device,
        &penalties,
        Some(&Folds::shuffled(64, 4, Seed::new(1))?),
    )?;
    let found = Vec::from_iter(path.coefficients.iter().copied());
    Ok(Finding::distance(&found, &penalties.map(shrunk).concat(), Some(path.digest())).within(ROUNDING))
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
