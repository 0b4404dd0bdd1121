//! The solver `pinv`.

use super::{TruncationSettings, check_rank};
use crate::input::matrix::{COPIES, Number, hash, in_precision, trial_matrix, upload};
use crate::input::table::{TableSettings, read};
use crate::prelude::*;
use astragal_blas::{Matrix, Svd};

settings! {
    /// Find a matrix's singular values, rank and pseudo-inverse.
    pub(crate) struct Pinv {
        /// A Matrix Market file, a .npy file or a table
        matrix: Input => main_file,
        truncation: TruncationSettings,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
    }
}

impl Solve for Pinv {
    const NAME: &str = "pinv";
    const RUNS: Runs = Runs::Whole;
    const FILES: &[&str] = &["pinv.npy", "singular_values.npy", "singular_values.png"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

impl Pinv {
    fn solve_in<T: Number>(&self, session: &Session<'_>) -> Result<Report> {
        let (path, truncation) = (&self.matrix, self.truncation.truncation());
        let data = read(session, path, self.table.reader(session, COPIES)?)?;
        let invert = |matrix: &Matrix<T>| -> Result<_> {
            let svd = Svd::new(matrix)?;
            Ok((svd.pseudo_inverse(truncation)?, svd.rank(truncation)?, svd.values().to_vec()))
        };
        session.start_with(&|device| invert(&trial_matrix(device)?).map(drop))?;
        let (matrix, (rows, columns)) = (upload(session, path, &data)?, data.values.dim());
        let data = (size_of::<T>() == 4 && !self.truncation.are_given()).then_some(data);
        let (inverse, rank, mut values) = session.timed(|| invert(&matrix))?;
        data.map_or(Ok(()), |data| check_rank(path, &data.values, rank))?;
        sharpen(&mut values[..rank], &inverse)?;

        let (inverse, wide) =
            (inverse.to_array()?, values.iter().copied().map(T::into).collect::<Vec<f64>>());
        let condition = rank.checked_sub(1).map(|last| wide[0] / wide[last]);
        let mut hasher = hash(&inverse);
        for &value in &wide {
            hasher.float(value);
        }
        session.write(|out| {
            out.array("pinv", &inverse, "", ["row", "column"])?;
            out.array("singular_values", &values, "", ["index"])?;
            let points = (1..).map(f64::from).zip(wide.iter().map(|&value| libm::log10(value)));
            let points = points.filter(|point| point.1.is_finite());
            let plot = Curves::new("Singular values", "index", "decimal logarithm").counted();
            let mut plot = plot.with("kept", points.clone().take(rank)).with("dropped", points.skip(rank));
            plot.curves.retain(|curve| !curve.1.is_empty());
            out.plot("singular_values", plot)
        });
        let lines = vec![
            ("matrix", format!("{rows} x {columns}")),
            ("rank", format!("{rank} of {}", wide.len())),
            ("values", first_few(wide.iter().copied().map(rounded))),
            (
                "condition",
                condition.map_or("none is kept".into(), |it| format!("{it:.4e}, among the values kept")),
            ),
        ];
        let results = json!({ "rows": rows, "columns": columns, "rank": rank, "condition": condition, "singular_values": wide });
        Ok(Report::new(hasher.finish(), results, lines))
    }
}

/// A decomposition gives singular values to epsilon times the largest. Where that blurs the smallest of those kept, they
/// are taken from the pseudo-inverse, whose largest values are their reciprocals.
fn sharpen<T: Number>(kept: &mut [T], inverse: &Matrix<T>) -> Result<()> {
    let (Some(&largest), Some(&smallest)) = (kept.first(), kept.last()) else { return Ok(()) };
    if smallest < largest * T::epsilon().sqrt() {
        let inverse = Svd::new(inverse)?;
        for (value, &reciprocal) in kept.iter_mut().rev().zip(inverse.values()) {
            if reciprocal / inverse.values()[0] > *value / largest {
                *value = reciprocal.recip();
            }
        }
    }
    Ok(())
}
