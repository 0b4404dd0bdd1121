//! `astragal neighbors`.

use crate::algebra::trial_matrix;
use crate::console::{first_few, rounded};
use crate::failure::Failure;
use crate::labels::{Class, accuracy, count_correct, require_columns};
use crate::matrix_input::{MatrixInput, Number, in_precision, rows_json, upload};
use crate::options::positive_count;
use crate::running::Task;
use crate::solving::{Report, Solving};
use astragal_blas::{Matrix, Metric, NeighborResult, NeighborSearch};
use astragal_files::{Data, DataReader, csv_cell, write_npy, write_whole};
use clap::ValueEnum;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FILES: [&str; 4] = ["indices.npy", "distances.npy", "neighbors.csv", "predictions.csv"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A point in each row: a table, a .npy file or a Matrix Market file
    data: PathBuf,
    /// The number of neighbours
    #[arg(long, short, value_parser = positive_count, allow_negative_numbers = true)]
    k: u64,
    /// The points whose neighbours are wanted [default: each row of the data, left out itself]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// Cosine is 1 - the cosine of the angle
    #[arg(long, default_value = "euclidean")]
    metric: MetricFlag,
    /// Classify by this column of the data: a name, a number from 1, or "last". Queries may have it too
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// A 1 for each row of the data that may be a neighbour, and a 0 for each other
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    #[command(flatten)]
    input: MatrixInput,
}

#[derive(Clone, Copy, ValueEnum)]
enum MetricFlag {
    Euclidean,
    Cosine,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

impl Arguments {
    fn read(&self) -> Result<(Data, Option<Data>), Failure> {
        let labelled = |reader: DataReader| self.label.iter().fold(reader, DataReader::label);
        let data = self.input.read_with(&self.data, &FILES, labelled)?;
        let Some(path) = &self.queries else { return Ok((data, None)) };
        let columns = data.values.ncols();
        let mut queries = self.input.read_with(path, &FILES, |reader| labelled(reader).features(columns))?;
        // NumPy saves one point as a list, and that is read as a column.
        if queries.values.dim() == (columns, 1) {
            queries.values.swap_axes(0, 1);
        }
        require_columns(path, &queries, "the data", columns, data.names.as_deref())?;
        Ok((data, Some(queries)))
    }

    fn read_mask(&self, path: &Path, rows: usize) -> Result<Vec<bool>, Failure> {
        let marks = self.input.read_sides(path, &FILES, rows)?.values;
        match marks.ncols() == 1 && marks.iter().all(|&mark| mark == 0.0 || mark == 1.0) {
            true => Ok(marks.iter().map(|&mark| mark == 1.0).collect()),
            false => {
                Err(Failure::Input(format!("{}: a mask is one column of zeros and ones", path.display())))
            }
        }
    }
}

fn run_in<T: Number>(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { data: path, input, .. } = arguments;
    let (data, queries) = arguments.read()?;
    let ((rows, columns), k) = (data.values.dim(), arguments.k.try_into().unwrap_or(usize::MAX));
    let mask =
        arguments.mask.as_ref().map_or(Ok(vec![true; rows]), |path| arguments.read_mask(path, rows))?;
    let (metric, metric_name) = match arguments.metric {
        MetricFlag::Euclidean => (Metric::Euclidean, "euclidean"),
        MetricFlag::Cosine => (Metric::Cosine, "cosine"),
    };

    let mut solving = Solving::start_with(&input.common, |device| {
        Ok(NeighborSearch::new(&trial_matrix::<T>(device)?, metric)?.leave_one_out(1).map(drop)?)
    })?;
    let points = upload::<T>(solving.device(), path, &data)?;
    let uploaded = arguments
        .queries
        .iter()
        .zip(&queries)
        .next()
        .map(|(path, queries)| upload::<T>(solving.device(), path, queries))
        .transpose()?;
    let search = solving.timed(|| Ok(NeighborSearch::among(&points, metric, &mask)?))?;
    drop(points);
    let found =
        solving.solve(&search.job(uploaded.as_ref().map(Matrix::view), k)?, Task::new("neighbours"))?.0;

    let (predictions, truth) = (predict(&found, &data)?, queries.as_ref().unwrap_or(&data).labels.as_deref());
    let correct =
        predictions.as_ref().zip(truth).map(|(predictions, truth)| count_correct(predictions, truth));

    let count = found.indices.nrows();
    let mut lines =
        vec![("data", format!("{rows} rows of {columns} dimensions")), ("queries", count.to_string())];
    if count > 0 {
        let nearest = (0..k)
            .map(|rank| format!("{}: {}", found.indices[[0, rank]], rounded(found.distances[[0, rank]])));
        lines.push(("the first", first_few(nearest)));
    }
    lines.extend(correct.map(|correct| ("accuracy", accuracy(correct, count))));
    let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
    let report = Report {
        settings: json!({
            "file": path.to_string_lossy(),
            "queries": text(&arguments.queries),
            "k": k,
            "metric": metric_name,
            "label": arguments.label,
            "mask": text(&arguments.mask),
        }),
        results: json!({
            "rows": rows,
            "columns": columns,
            "queries": count,
            "correct": correct,
            "accuracy": correct.map(|correct| correct as f64 / count as f64),
            "predictions": predictions,
            "indices": rows_json(found.indices.view()),
            "distances": rows_json::<f64>(found.distances.mapv(T::into).view()),
        }),
        digest: found.digest(),
        lines,
    };
    input.finish(solving, report, |folder| write(folder, &found, predictions.as_deref()))
}

/// The vote of each query's neighbours, if the data has labels.
fn predict<'d, T: Number>(
    found: &NeighborResult<T>,
    data: &'d Data,
) -> Result<Option<Vec<&'d str>>, Failure> {
    let Some(labels) = &data.labels else { return Ok(None) };
    let classes: Vec<_> = labels.iter().map(|label| Class::of(label)).collect();
    let spellings: BTreeMap<_, _> = classes.iter().zip(labels).collect();
    Ok(Some(found.classify(&classes)?.iter().map(|class| spellings[class].as_str()).collect()))
}

fn write<T: Number>(
    folder: &Path,
    found: &NeighborResult<T>,
    predictions: Option<&[&str]>,
) -> Result<(), Failure> {
    let [indices, distances, table, predictions_file] = FILES.map(|name| folder.join(name));
    write_npy(&indices, &found.indices)?;
    write_npy(&distances, &found.distances)?;
    write_whole(&table, |file| {
        writeln!(file, "query,rank,row,distance")?;
        let mut pairs = found.indices.indexed_iter().zip(&found.distances);
        pairs.try_for_each(|(((query, rank), row), distance)| {
            writeln!(file, "{query},{},{row},{distance:?}", rank + 1)
        })
    })?;
    if let Some(predictions) = predictions {
        write_whole(&predictions_file, |file| {
            writeln!(file, "query,label")?;
            predictions
                .iter()
                .enumerate()
                .try_for_each(|(query, label)| writeln!(file, "{query},{}", csv_cell(label)))
        })?;
    }
    Ok(())
}
