//! The solver `neighbors`.

use crate::input::labels::{Class, accuracy, arrange_columns, count_correct};
use crate::input::matrix::{COPIES, Number, copy_to, in_precision, trial_matrix, upload};
use crate::input::scale::note_dominance;
use crate::input::table::{TableSettings, as_one_row, name_cell, name_heading, read, read_with_sides};
use crate::prelude::*;
use crate::session::identity;
use crate::text::rows_json;
use astragal_blas::{Metric, NeighborResult, NeighborSearch};
use astragal_files::{Data, DataReader};
use astragal_learn::Scaling;
use std::collections::BTreeMap;

choices!(Metric { Euclidean, Cosine });

settings! {
    /// Find exact nearest neighbours, and classify by their vote.
    pub(crate) struct Neighbors {
        /// A point in each row: a table, a .npy file or a Matrix Market file
        data: Input => main_file,
        /// The number of neighbours
        k: usize => positive,
        /// The points whose neighbours are wanted [default: each row of the data, left out itself]
        queries: Option<Input>,
        /// Cosine is 1 - the cosine of the angle
        metric: Metric = Metric::Euclidean,
        /// Give each column of the data variance 1 (standard) or the range 0 to 1. The queries are scaled alike
        scale: Scaling = Scaling::None,
        /// Classify by this column of the data: a name, a number from 1, or "last". Queries may have it too
        label: Option<String> => shown("COLUMN"),
        /// A 1 for each row of the data that may be a neighbour, and a 0 for each other
        mask: Option<Input>,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
    }
}

impl Solve for Neighbors {
    const NAME: &str = "neighbors";
    const RUNS: Runs = Runs::InShards;
    const FILES: &[&str] = &["indices.npy", "distances.npy", "neighbors.csv", "predictions.csv"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

impl Neighbors {
    fn reader(&self, session: &Session<'_>) -> Result<DataReader> {
        Ok(self.label.iter().fold(self.table.reader(session, COPIES)?, DataReader::label))
    }

    /// The data, and whether each of its rows may be a neighbour.
    fn read_data(&self, session: &Session<'_>) -> Result<(Arc<Data>, Vec<bool>)> {
        let Some(path) = &self.mask else {
            let data = read(session, &self.data, self.reader(session)?)?;
            let mask = vec![true; data.values.nrows()];
            return Ok((data, mask));
        };
        let [data, marks] =
            read_with_sides(session, [&self.data, path], (self.reader(session)?, &self.table))?;
        match marks.values.ncols() == 1 && marks.values.iter().all(|&mark| mark == 0.0 || mark == 1.0) {
            true => Ok((data, marks.values.iter().map(|&mark| mark == 1.0).collect())),
            false => Err(Error::of_file(path, "a mask is one column of zeros and ones")),
        }
    }

    fn read_queries(&self, session: &Session<'_>, path: &Input, data: &Data) -> Result<Arc<Data>> {
        let (columns, names) = (data.values.ncols(), data.names.as_deref());
        let queries =
            read(session, path, self.reader(session)?.features(columns).names(names.unwrap_or_default()))?;
        session.keep(identity(&queries), || {
            let mut queries = Arc::unwrap_or_clone(queries);
            as_one_row(&mut queries, columns);
            arrange_columns(path, &mut queries, "the data", columns, names).map(|()| queries)
        })
    }

    fn solve_in<T: Number>(&self, session: &Session<'_>) -> Result<Report> {
        let &Self { data: ref path, k, metric, scale, .. } = self;
        let (mut data, mask) = self.read_data(session)?;
        let mut queries =
            self.queries.as_ref().map(|path| self.read_queries(session, path, &data)).transpose()?;
        let key = (identity(&data), scale, metric, mask.clone());
        if scale != Scaling::None {
            let others = queries.as_mut().map(|queries| Arc::make_mut(queries).values.view_mut());
            scale
                .apply(Arc::make_mut(&mut data).values.view_mut(), others)
                .map_err(|error| Error::of_file(path, error))?;
        }
        session.expect_operations(
            data.values.len() as f64 * queries.as_ref().unwrap_or(&data).values.nrows() as f64,
        )?;
        let device = session.start_with(&|device| {
            Ok(NeighborSearch::new(&trial_matrix::<T>(device)?, metric)?.leave_one_out(1).map(drop)?)
        })?;
        let search = session.keep((key, session.on_devices()?), || {
            note_dominance(session, scale, &data);
            let points = copy_to::<T>(device, path, &data)?;
            session.timed(|| Ok(NeighborSearch::among(&points, metric, &mask)?))
        })?;
        let uploaded = self
            .queries
            .as_ref()
            .zip(queries.as_ref())
            .map(|(path, queries)| upload::<T>(session, path, queries));
        let uploaded = uploaded.transpose()?;
        let found =
            session.solve(&search.job(uploaded.as_ref().map(|it| it.view()), k)?, Task::new("neighbours"))?;

        let (queries, (rows, columns)) = (queries.as_ref().unwrap_or(&data), data.values.dim());
        let predictions = predict(&found, &data)?;
        let correct = predictions
            .as_ref()
            .zip(queries.labels.as_ref())
            .map(|(found, truth)| count_correct(found, truth));
        let (count, numbers) = (found.indices.nrows(), data.row_numbers());
        let indices = found.indices.mapv(|row| numbers[row as usize] as u32);
        session.write(|out| {
            out.array("indices", &indices, "", ["query", "rank"])?;
            out.array("distances", &found.distances, "", ["query", "rank"])?;
            let (numbers, query_name) = (queries.row_numbers(), name_heading(queries, "query_name"));
            let pairs = found.indices.indexed_iter().map(|(place @ (query, rank), &row)| {
                let names = [name_cell(queries, query), name_cell(&data, row as usize)];
                cells![numbers[query], rank + 1, indices[place], found.distances[place], names]
            });
            out.table(
                "neighbors",
                cells!["query", "rank", "row", "distance", query_name, name_heading(&data, "row_name")],
                pairs,
            )?;
            let Some(predictions) = &predictions else { return Ok(()) };
            let rows = predictions
                .iter()
                .enumerate()
                .map(|(query, label)| cells![numbers[query], label, name_cell(queries, query)]);
            out.table("predictions", cells!["query", "label", query_name], rows)
        });
        let mut lines =
            vec![("data", format!("{rows} rows of {columns} dimensions")), ("queries", count.to_string())];
        if count > 0 {
            let nearest =
                (0..k).map(|rank| format!("{}: {}", indices[[0, rank]], rounded(found.distances[[0, rank]])));
            lines.push(("the first", first_few(nearest)));
        }
        lines.extend(correct.map(|correct| ("accuracy", accuracy(correct, count))));
        let results = json!({
            "rows": rows,
            "columns": columns,
            "dropped_rows": data.dropped,
            "queries": count,
            "dropped_queries": queries.dropped,
            "correct": correct,
            "accuracy": correct.map(|correct| correct as f64 / count as f64),
            "predictions": predictions,
            "indices": rows_json(indices.view()),
            "distances": rows_json::<f64>(found.distances.mapv(T::into).view()),
        });
        Ok(Report::new(found.digest(), results, lines))
    }
}

/// The vote of each query's neighbours, if the data has labels.
fn predict<'d, T: Number>(found: &NeighborResult<T>, data: &'d Data) -> Result<Option<Vec<&'d str>>> {
    let Some(labels) = &data.labels else { return Ok(None) };
    let classes: Vec<_> = labels.iter().map(|label| Class::of(label)).collect();
    let spellings: BTreeMap<_, _> = classes.iter().zip(labels).collect();
    Ok(Some(found.classify(&classes)?.iter().map(|class| spellings[class].as_str()).collect()))
}
