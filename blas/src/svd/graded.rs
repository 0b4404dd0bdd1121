//! Projection onto a subspace whose coordinates differ widely in scale.
//!
//! A singular value decomposition would lose the small coordinates. Elimination with complete pivoting keeps each to
//! its own size, and leaves a basis `L` that is well conditioned (Peters and Wilkinson 1970). The projection is then
//! `L (L^T L)^-1 L^T`.

use crate::{Layout, Lu, LuMethod, Matrix, Result, gemm, matmul};
use astragal_gpu_runtime::Device;
use ndarray::Array2;
use rayon::prelude::*;

/// The span of the columns of a matrix whose row i is `sizes[i]` times row i of `balanced`.
pub(super) struct Span {
    pub balanced: Array2<f64>,
    pub sizes: Vec<f64>,
    /// How far rounding may have moved an entry of `balanced`.
    pub noise: f64,
}

/// A row of the balanced matrix during elimination.
struct Row {
    /// The row's entries in the columns that have had no pivot. It is emptied once they are all noise.
    rest: Vec<f64>,
    largest: f64,
    size: f64,
    /// The row's entries in `L`, up to the step at which it was emptied.
    multipliers: Vec<f64>,
}

impl Row {
    /// A large row that depends on the pivots' rows leaves noise, which must not outweigh the small rows.
    fn measure(&mut self, noise: f64) {
        self.largest = self.rest.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
        if self.largest <= noise {
            self.rest.clear();
        }
    }
}

impl Span {
    /// The nearest point of the span to each column of `points`.
    pub(super) fn project(self, points: &Array2<f64>) -> Result<Array2<f64>> {
        let on_host = |array: &Array2<f64>| Matrix::<f64>::from_array(&Device::cpu(), array);
        let basis = on_host(&self.eliminate())?;
        let gram = Lu::new(&matmul(basis.t(), &basis)?, LuMethod::Blocked)?;
        let wanted = matmul(basis.t(), &on_host(points)?)?;
        let mut nearest = matmul(&basis, &gram.apply_inverse(&wanted)?)?;
        // A second pass wins back what squaring the condition has cost.
        let mut missing = wanted.view().to_matrix(Layout::ColumnMajor)?;
        gemm(-1.0, basis.t(), &nearest, 1.0, &mut missing)?;
        gemm(1.0, &basis, &gram.apply_inverse(&missing)?, 1.0, &mut nearest)?;
        nearest.to_array()
    }

    /// The basis `L`. Each column has a 1 in the row of its pivot, and no larger entry.
    fn eliminate(self) -> Array2<f64> {
        let Self { balanced, sizes, noise } = self;
        let rows = balanced.rows().into_iter().zip(sizes);
        let mut rows = Vec::from_iter(rows.map(|(entries, size)| Row {
            rest: entries.to_vec(),
            largest: 0.0,
            size,
            multipliers: Vec::new(),
        }));
        rows.iter_mut().for_each(|row| row.measure(noise));
        let (weight, mut steps) = (|row: &&Row| row.largest * row.size, 0);
        while let Some(pivot) =
            rows.iter().filter(|row| !row.rest.is_empty()).max_by(|a, b| weight(a).total_cmp(&weight(b)))
        {
            let (mut upper, size) = (pivot.rest.clone(), pivot.size);
            let column = upper.iter().position(|entry| entry.abs() == pivot.largest).unwrap_or(0);
            let pivot = upper.swap_remove(column);
            let open = rows.par_iter_mut().with_min_len(64).filter(|row| !row.rest.is_empty());
            open.for_each(|row| {
                let multiplier = row.rest.swap_remove(column) / pivot;
                row.rest.iter_mut().zip(&upper).for_each(|(entry, above)| *entry -= multiplier * above);
                row.multipliers.push(multiplier * row.size / size);
                row.measure(noise);
            });
            steps += 1;
        }
        Array2::from_shape_fn((rows.len(), steps), |(row, step)| {
            rows[row].multipliers.get(step).copied().unwrap_or(0.0)
        })
    }
}
