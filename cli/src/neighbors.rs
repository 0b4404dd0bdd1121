//! `astragal neighbors`.

use crate::algebra::trial_matrix;
use crate::console::{first_few, rounded};
use crate::failure::Failure;
use crate::labels::{Class, accuracy, arrange_columns, count_correct};
use crate::matrix_input::{MatrixInput, Number, in_precision, rows_json, upload};
use crate::options::{name_of, positive_count};
use crate::running::Task;
use crate::scale::ScaleFlag;
use crate::solving::{Report, Solving};
use crate::table_input::name_cell;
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
    /// Give each column of the data variance 1 (standard) or the range 0 to 1. The queries are scaled alike
    #[arg(long, default_value = "none")]
    scale: ScaleFlag,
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
    /// The data, and whether each of its rows may be a neighbour.
    fn read_data(&self) -> Result<(Data, Vec<bool>), Failure> {
        let labelled = |reader| self.label.iter().fold(reader, DataReader::label);
        let Some(path) = &self.mask else {
            let data = self.input.read_with(&self.data, &FILES, labelled)?;
            let mask = vec![true; data.values.nrows()];
            return Ok((data, mask));
        };
        let [data, Data { values: marks, .. }] =
            self.input.read_with_sides([&self.data, path], &FILES, labelled)?;
        match marks.ncols() == 1 && marks.iter().all(|&mark| mark == 0.0 || mark == 1.0) {
            true => Ok((data, marks.iter().map(|&mark| mark == 1.0).collect())),
            false => Err(Failure::of_file(path, "a mask is one column of zeros and ones")),
        }
    }

    fn read_queries(&self, path: &Path, data: &Data) -> Result<Data, Failure> {
        let (columns, names) = (data.values.ncols(), data.names.as_deref());
        let mut queries = self.input.read_with(path, &FILES, |reader| {
            self.label
                .iter()
                .fold(reader, DataReader::label)
                .features(columns)
                .names(names.unwrap_or_default())
        })?;
        // NumPy saves one point as a list, and that is read as a column.
        if queries.values.dim() == (columns, 1) && queries.dropped.is_empty() && queries.row_names.is_none() {
            queries.values.swap_axes(0, 1);
        }
        arrange_columns(path, &mut queries, "the data", columns, names)?;
        Ok(queries)
    }
}

fn run_in<T: Number>(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { data: path, input, .. } = arguments;
    let (mut data, mask) = arguments.read_data()?;
    let mut queries =
        arguments.queries.as_ref().map(|path| arguments.read_queries(path, &data)).transpose()?;
    arguments.scale.note_dominance(&data);
    let others = queries.as_mut().map(|queries| queries.values.view_mut());
    arguments
        .scale
        .scaling()
        .apply(data.values.view_mut(), others)
        .map_err(|error| Failure::of_file(path, error))?;
    let ((rows, columns), k) = (data.values.dim(), arguments.k.try_into().unwrap_or(usize::MAX));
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

    let (count, numbers) = (found.indices.nrows(), data.row_numbers());
    let indices = found.indices.mapv(|row| numbers[row as usize] as u32);
    let mut lines =
        vec![("data", format!("{rows} rows of {columns} dimensions")), ("queries", count.to_string())];
    if count > 0 {
        let nearest =
            (0..k).map(|rank| format!("{}: {}", indices[[0, rank]], rounded(found.distances[[0, rank]])));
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
            "scale": name_of(arguments.scale),
            "label": arguments.label,
            "mask": text(&arguments.mask),
        }),
        results: json!({
            "rows": rows,
            "columns": columns,
            "dropped_rows": data.dropped,
            "queries": count,
            "dropped_queries": queries.as_ref().unwrap_or(&data).dropped,
            "correct": correct,
            "accuracy": correct.map(|correct| correct as f64 / count as f64),
            "predictions": predictions,
            "indices": rows_json(indices.view()),
            "distances": rows_json::<f64>(found.distances.mapv(T::into).view()),
        }),
        digest: found.digest(),
        lines,
    };
    input.finish(solving, report, |folder| {
        write_npy(&folder.join(FILES[0]), &indices)?;
        write_npy(&folder.join(FILES[1]), &found.distances)?;
        write_tables(folder, &found, [queries.as_ref().unwrap_or(&data), &data], predictions.as_deref())
    })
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

fn write_tables<T: Number>(
    folder: &Path,
    found: &NeighborResult<T>,
    [queries, data]: [&Data; 2],
    predictions: Option<&[&str]>,
) -> Result<(), Failure> {
    let [query_numbers, row_numbers] = [queries, data].map(Data::row_numbers);
    let query_name = |query| name_cell(queries, "query_name", query);
    let names = |query, row| query_name(query) + &name_cell(data, "row_name", row);
    write_whole(folder.join(FILES[2]), |file| {
        writeln!(file, "query,rank,row,distance{}", names(None, None))?;
        let mut pairs = found.indices.indexed_iter().zip(&found.distances);
        pairs.try_for_each(|(((query, rank), &row), distance)| {
            let names = names(Some(query), Some(row as usize));
            writeln!(
                file,
                "{},{},{},{distance:?}{names}",
                query_numbers[query],
                rank + 1,
                row_numbers[row as usize]
            )
        })
    })?;
    let Some(predictions) = predictions else { return Ok(()) };
    Ok(write_whole(folder.join(FILES[3]), |file| {
        writeln!(file, "query,label{}", query_name(None))?;
        predictions.iter().enumerate().try_for_each(|(query, label)| {
            writeln!(file, "{},{}{}", query_numbers[query], csv_cell(label), query_name(Some(query)))
        })
    })?)
}
