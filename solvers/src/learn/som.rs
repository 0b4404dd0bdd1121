//! The solver `som`.

use super::COPIES;
use crate::input::labels::{Class, arrange_columns};
use crate::input::scale::note_dominance;
use crate::input::table::{TableSettings, name_cell, name_heading, read};
use crate::plot::Cells;
use crate::prelude::*;
use crate::text::rows_json;
use astragal_files::{Data, DataReader};
use astragal_gpu_runtime::{Control, Hasher, Run, Status};
use astragal_learn::Scaling;
use astragal_learn::som::{Grid, MatchResult, Samples, Som, SomProblem, Start, Training};
use ndarray::Array2;
use std::collections::BTreeMap;
use std::time::Duration;

settings! {
    /// Train a self-organising map on a table, or apply a saved one.
    pub(crate) struct TrainMap {
        /// A sample in each row: a table or a .npy file
        data: Input => main_file,
        /// Apply this saved map.json, in place of training one
        map: Option<PathBuf>,
        /// A column of labels, which only name the nodes: a name, a number from 1, or "last"
        label: Option<String> => shown("COLUMN"),
        /// Stream the rows through the GPU if they need more than this [default: half of what is free]
        gpu_memory: Option<u64> => positive.unit("bytes"),
        table: TableSettings,
        training: TrainingSettings => heading("Training").excludes("map"),
    }
}

settings! {
    pub(crate) struct TrainingSettings {
        /// The rows of nodes
        rows: Option<u32> => shown("R").required_unless("map"),
        /// The nodes in a row
        cols: Option<u32> => shown("C").required_unless("map"),
        /// Hexagons in place of squares
        hexagonal: bool,
        /// Join opposite edges
        toroidal: bool,
        /// The epochs over which the radius shrinks
        epochs: u32 = Training::default().epochs,
        /// Further epochs at the end radius
        smoothing_epochs: u32 = Training::default().smoothing_epochs,
        /// The standard deviation of the Gaussian neighbourhood at first [default: a third of the longer side]
        start_radius: Option<f64> => unit("nodes"),
        /// The radius at last. Less fits the rows better, and more keeps the map smoother
        end_radius: f64 = Training::default().end_radius => unit("nodes"),
        /// The starting weights: rows of the data, or uniform within each column's range
        start: Start = Start::Sampled,
        /// Give each column variance 1 (standard) or the range 0 to 1
        scale: Scaling = Scaling::None,
        /// Round the numbers to f32 as they are, without centring the columns that lie far from 0
        uncentred: bool => excludes("scale").excludes("precision"),
        /// The float type of the rows and the weights [default: f32 where that resolves the rows, else f64]
        precision: Option<Precision>,
    }
}

choices!(Start { Sampled, Random });

impl TrainingSettings {
    fn problem<'s>(&self, samples: &'s Samples<'s>) -> Result<SomProblem<'s>> {
        let [rows, columns] = [self.rows, self.cols].map(|count| count.unwrap_or(0) as usize);
        let grid = if self.hexagonal { Grid::hexagonal } else { Grid::rectangular }(rows, columns)?;
        let mut training = Training::default();
        (training.epochs, training.smoothing_epochs) = (self.epochs, self.smoothing_epochs);
        (training.start_radius, training.end_radius, training.start) =
            (self.start_radius, self.end_radius, self.start);
        Ok(SomProblem::new(samples, if self.toroidal { grid.toroidal()? } else { grid }, training)?)
    }
}

impl TrainMap {
    /// The table, and its values apart from it.
    fn read(&self, session: &Session<'_>, saved: Option<&Som>) -> Result<(Data, Samples<'static>)> {
        let reader = self.label.iter().fold(self.table.reader(session, COPIES)?, DataReader::label);
        let reader = saved.iter().fold(reader, |reader, map| {
            reader.features(map.weights().dim().2).names(map.column_names().unwrap_or_default())
        });
        let mut data = Arc::unwrap_or_clone(read(session, &self.data, reader)?);
        let TrainingSettings { scale, uncentred, precision, .. } = self.training;
        let samples = match (saved, precision) {
            (Some(map), _) => {
                arrange_columns(&self.data, &mut data, "the map", map.weights().dim().2, map.column_names())?;
                map.samples(&data.values)
            }
            _ if uncentred => Samples::new(data.values.mapv(|value| value as f32)),
            (_, Some(precision)) => Samples::scaled_in(&data.values, scale, precision),
            _ => Samples::scaled(&data.values, scale),
        };
        let samples = samples.map_err(|error| Error::of_file(&self.data, error))?;
        if saved.is_none() {
            note_dominance(session, scale, &data);
        }
        data.values = Array2::zeros((data.values.nrows(), 0));
        Ok((data, self.gpu_memory.into_iter().fold(samples, Samples::with_gpu_memory)))
    }
}

/// Matches the rows after a cancel. If that takes more than a moment, the map is saved without a report.
fn measure_in_haste(session: &Session<'_>, map: &Som, samples: &Samples<'_>) -> Result<MatchResult> {
    let job = map.apply_job(samples)?;
    let (mut run, control) = (Run::new(&job), Control::new().time_limit(Duration::from_millis(300)));
    if run.advance(session.device()?, &control)? == Status::Finished {
        return Ok(run.into_output()?);
    }
    session.write(|out| out.file("map.json", |file| map.save_to(file)));
    fail!(Interrupted, "interrupted; the map so far is not measured; ‹out› gets it as map.json, for ‹map›")
}

impl Solve for TrainMap {
    const NAME: &str = "som";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["units.csv", "nodes.csv", "u-matrix.png", "hits.png"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let (Self { data, map, label, gpu_memory, table, training }, load) = (self, |path| Som::load(path));
        let saved = session.keep(map.clone(), || Ok(map.as_ref().map(load).transpose()?))?;
        let key = (data.clone(), map.clone(), label.clone(), *gpu_memory, table.clone());
        let key = (key, training.scale, training.uncentred, training.precision);
        let (data, samples) = &*session.keep(key, || self.read(session, Option::as_ref(&saved)))?;
        let problem = saved.is_none().then(|| training.problem(samples)).transpose()?;

        let map = match (&problem, &*saved) {
            (Some(problem), _) => {
                session.may_write(["map.json", "prototypes.npy"]);
                let rounds = u64::from(training.epochs) + u64::from(training.smoothing_epochs);
                let map =
                    session.solve(&problem.job(session.seed())?, Task::new("training").of_rounds(rounds))?;
                data.names.clone().into_iter().try_fold(map, Som::with_column_names)?
            }
            (None, saved) => saved.clone().expect("there is a map where there is no problem"),
        };
        // The map of a stopped training is still measured.
        let matches = match session.is_interrupted() {
            true => measure_in_haste(session, &map, samples)?,
            false if problem.is_some() => {
                session.solve(&map.apply_job(samples)?, Task::new("matching").aside())?
            }
            false => session.solve(&map.apply_job(samples)?, Task::new("matching"))?,
        };

        let (grid, hits, u_matrix) = (map.grid(), matches.hits(), map.u_matrix());
        let (count, columns, empty) =
            (matches.units().len(), map.weights().dim().2, hits.iter().filter(|&&hits| hits == 0).count());
        let shape = format!(
            "{} x {} {}{}",
            grid.rows(),
            grid.columns(),
            if grid.is_hexagonal() { "hexagons" } else { "squares" },
            if grid.is_toroidal() { " on a torus" } else { "" }
        );
        let results = json!({
            "rows": count,
            "columns": columns,
            "dropped_rows": data.dropped,
            "epochs": map.epochs(),
            "quantization_error": matches.quantization_error(),
            "topographic_error": matches.topographic_error(),
            "empty_nodes": empty,
            "hits": rows_json(hits.view()),
            "u_matrix": rows_json(u_matrix.view()),
        });
        let lines = vec![
            ("data", format!("{count} rows of {columns} columns")),
            ("map", format!("{shape}, after {} epochs; {empty} nodes have no row", map.epochs())),
            ("quantisation error", rounded(matches.quantization_error())),
            ("topographic error", rounded(matches.topographic_error())),
        ];
        session.write(|out| {
            if problem.is_some() {
                out.file("map.json", |file| map.save_to(file))?;
                out.array("prototypes", &map.prototypes(), "", ["node row", "node column", "column"])?;
            }
            write(out, grid, data, &matches, u_matrix)
        });
        let schedule = match &problem {
            Some(problem) => json!({ "start_radius": problem.radius(0) }),
            None => json!({ "epochs": null, "smoothing_epochs": null, "end_radius": null, "start": null }),
        };
        let resolved = json!({
            "rows": grid.rows(),
            "cols": grid.columns(),
            "hexagonal": grid.is_hexagonal(),
            "toroidal": grid.is_toroidal(),
            "scale": map.scaling(),
            "precision": map.precision().json(),
        });
        let digest = Hasher::new().digest(map.digest()).digest(matches.digest()).finish();
        Ok(Report::new(digest, results, lines).resolved(resolved).resolved(schedule))
    }
}

/// The most frequent label among each node's rows, and of equally frequent ones the lowest.
fn node_labels<'d>(grid: Grid, labels: &'d [String], matches: &MatchResult) -> Array2<&'d str> {
    let mut counts = BTreeMap::new();
    for (unit, label) in matches.units().zip(labels) {
        counts.entry((unit, Class::of(label))).or_insert((0u64, label.as_str())).0 += 1;
    }
    let mut winners = Array2::from_elem((grid.rows(), grid.columns()), (0, ""));
    for ((unit, _), count) in counts {
        if count.0 > winners[unit].0 {
            winners[unit] = count;
        }
    }
    winners.mapv(|winner| winner.1)
}

fn write(
    out: &mut Outputs,
    grid: Grid,
    data: &Data,
    matches: &MatchResult,
    u_matrix: Array2<f64>,
) -> Result<()> {
    let (hits, labels) = (matches.hits(), data.labels.as_deref());
    let (names, heading) =
        (node_labels(grid, labels.unwrap_or_default(), matches), labels.and(Some("label")));
    let rows = data.row_numbers().into_iter().zip(matches.units()).zip(matches.distances());
    let rows = rows.enumerate().map(|(index, ((row, (down, across)), distance))| {
        cells![
            row,
            down,
            across,
            distance,
            labels.map(|labels| &labels[index]).as_slice(),
            name_cell(data, index)
        ]
    });
    out.table(
        "units",
        cells!["row", "node_row", "node_column", "distance", heading.as_slice(), name_heading(data, "name")],
        rows,
    )?;
    let name = |node| labels.and(Some(names[node]));
    let rows = hits
        .indexed_iter()
        .map(|(node, hits)| cells![node.0, node.1, hits, u_matrix[node], name(node).as_slice()]);
    out.table("nodes", cells!["node_row", "node_column", "hits", "u_matrix", heading.as_slice()], rows)?;
    let plot = |title: &str, values| Cells {
        title: title.to_owned(),
        grid,
        values,
        texts: names.mapv(str::to_owned),
    };
    out.plot("u-matrix", plot("U-matrix: mean distance to the neighbouring nodes", u_matrix))?;
    out.plot("hits", plot("Rows at each node", hits.mapv(|hits| hits as f64)))
}
