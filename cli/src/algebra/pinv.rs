//! `astragal pinv`.

use super::{TruncationFlags, check_rank, trial_matrix};
use crate::console::{first_few, rounded};
use crate::failure::Failure;
use crate::matrix_input::{MatrixInput, Number, hash, in_precision, upload};
use crate::plot::{Axes, Curves};
use crate::solving::{Report, Solving};
use astragal_blas::{Matrix, Svd};
use astragal_files::write_npy;
use serde_json::json;
use std::path::PathBuf;

const FILES: [&str; 3] = ["pinv.npy", "singular_values.npy", "singular_values.png"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Matrix Market file, a .npy file or a table
    matrix: PathBuf,
    #[command(flatten)]
    truncation: TruncationFlags,
    #[command(flatten)]
    input: MatrixInput,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

fn run_in<T: Number>(Arguments { matrix: path, truncation, input }: &Arguments) -> Result<(), Failure> {
    let data = input.read(path, &FILES)?;
    let invert = |matrix: &Matrix<T>| -> Result<_, Failure> {
        let svd = Svd::new(matrix)?;
        Ok((
            svd.pseudo_inverse(truncation.truncation())?,
            svd.rank(truncation.truncation())?,
            svd.values().to_vec(),
        ))
    };
    let mut solving = Solving::start_with(&input.common, |device| invert(&trial_matrix(device)?).map(drop))?;
    let (matrix, (rows, columns)) = (upload(solving.device(), path, &data)?, data.values.dim());
    let data = (size_of::<T>() == 4 && !truncation.are_given()).then_some(data);
    let (inverse, rank, mut values) = solving.timed(|| invert(&matrix))?;
    data.map_or(Ok(()), |data| check_rank::<T>(path, &data.values, rank))?;
    sharpen(&mut values[..rank], &inverse)?;

    let (inverse, wide) = (inverse.to_array()?, values.iter().copied().map(T::into).collect::<Vec<f64>>());
    let condition = rank.checked_sub(1).map(|last| wide[0] / wide[last]);
    let mut hasher = hash(&inverse);
    for &value in &wide {
        hasher.float(value);
    }
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "smallest": truncation.smallest, "keep": truncation.keep }),
        results: json!({ "rows": rows, "columns": columns, "rank": rank, "condition": condition, "singular_values": wide }),
        digest: hasher.finish(),
        lines: vec![
            ("matrix", format!("{rows} x {columns}")),
            ("rank", format!("{rank} of {}", wide.len())),
            ("values", first_few(wide.iter().copied().map(rounded))),
            (
                "condition",
                condition
                    .map_or("none is kept".into(), |ratio| format!("{ratio:.4e}, among the values kept")),
            ),
        ],
    };
    input.finish(solving, report, |folder| {
        let [inverse_file, values_file, plot] = FILES.map(|name| folder.join(name));
        write_npy(&inverse_file, &inverse)?;
        write_npy(&values_file, &values)?;
        let points = (1..)
            .map(f64::from)
            .zip(wide.iter().map(|&value| libm::log10(value)))
            .filter(|point| point.1.is_finite());
        let curves = [
            ("kept", points.clone().take(rank).collect()),
            ("dropped", points.skip(rank).collect::<Vec<_>>()),
        ];
        let curves = curves
            .into_iter()
            .filter(|curve| !curve.1.is_empty())
            .map(|(name, points)| (name.into(), points));
        Curves {
            title: "Singular values",
            across: "index",
            up: "decimal logarithm",
            axes: Axes::Counted,
            curves: curves.collect(),
        }
        .write(&plot)
    })
}

/// A decomposition gives singular values to epsilon times the largest. Where that blurs the smallest of those kept, they
/// are taken from the pseudo-inverse, whose largest values are their reciprocals.
fn sharpen<T: Number>(kept: &mut [T], inverse: &Matrix<T>) -> Result<(), Failure> {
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
