//! `astragal som`.

use super::TableInput;
use super::scale::ScaleFlag;
use crate::console::rounded;
use crate::failure::Failure;
use crate::labels::{Class, require_columns};
use crate::matrix_input::rows_json;
use crate::options::{PrecisionFlag, name_of, precision_name, small_count};
use crate::plot::write_cells;
use crate::running::Task;
use crate::solving::{Report, Solving, extend, spare_inputs};
use astragal_files::{Data, DataReader, csv_cell, write_npy, write_whole};
use astragal_gpu_runtime::{Control, Hasher, Run, Seed, Status};
use astragal_learn::som::{Grid, MatchResult, Samples, Som, SomProblem, Start, Training};
use clap::ValueEnum;
use ndarray::Array2;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What only training writes, and then what every run does.
const FILES: [&str; 6] = ["map.json", "prototypes.npy", "units.csv", "nodes.csv", "u-matrix.png", "hits.png"];
const TRAINED: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A sample in each row: a table or a .npy file
    data: PathBuf,
    /// Apply this saved map.json, in place of training one
    #[arg(long, value_name = "FILE", conflicts_with = "TrainingFlags")]
    map: Option<PathBuf>,
    /// A column of labels, which only name the nodes: a name, a number from 1, or "last"
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Stream the rows through the GPU if they need more than this [default: half of what is free]
    #[arg(long, value_name = "BYTES", value_parser = crate::options::positive_count)]
    gpu_memory: Option<u64>,
    #[command(flatten)]
    input: TableInput,
    #[command(flatten)]
    training: TrainingFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
struct TrainingFlags {
    /// The rows of nodes
    #[arg(long, value_name = "R", required_unless_present = "map", value_parser = small_count)]
    rows: Option<u32>,
    /// The nodes in a row
    #[arg(long, value_name = "C", required_unless_present = "map", value_parser = small_count)]
    cols: Option<u32>,
    /// Hexagons in place of squares
    #[arg(long)]
    hexagonal: bool,
    /// Join opposite edges
    #[arg(long)]
    toroidal: bool,
    /// The epochs over which the radius shrinks
    #[arg(long, default_value_t = Training::default().epochs, value_name = "N", value_parser = small_count)]
    epochs: u32,
    /// Further epochs at the end radius
    #[arg(long, default_value_t = Training::default().smoothing_epochs, value_name = "N", value_parser = small_count)]
    smoothing_epochs: u32,
    /// The standard deviation of the Gaussian neighbourhood, in nodes [default: a third of the longer side]
    #[arg(long, value_name = "NODES", allow_negative_numbers = true)]
    start_radius: Option<f64>,
    /// Less fits the rows better, and more keeps the map smoother
    #[arg(long, default_value_t = Training::default().end_radius, value_name = "NODES", allow_negative_numbers = true)]
    end_radius: f64,
    /// The starting weights: rows of the data, or uniform within each column's range
    #[arg(long, default_value = "sampled")]
    start: StartFlag,
    /// Give each column variance 1 (standard) or the range 0 to 1
    #[arg(long, default_value = "none")]
    scale: ScaleFlag,
    /// Round the numbers to f32 as they are, without centring the columns that lie far from 0
    #[arg(long, conflicts_with = "scale")]
    uncentred: bool,
    /// The float type of the rows and the weights [default: f32 where that resolves the rows, else f64]
    #[arg(long, conflicts_with = "uncentred")]
    precision: Option<PrecisionFlag>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StartFlag {
    Sampled,
    Random,
}

impl TrainingFlags {
    fn problem<'s>(&self, samples: &'s Samples<'s>) -> Result<SomProblem<'s>, Failure> {
        let [rows, columns] = [self.rows, self.cols].map(|count| count.unwrap_or(0) as usize);
        let grid = if self.hexagonal { Grid::hexagonal } else { Grid::rectangular }(rows, columns)?;
        let mut training = Training::default();
        (training.epochs, training.smoothing_epochs) = (self.epochs, self.smoothing_epochs);
        (training.start_radius, training.end_radius) = (self.start_radius, self.end_radius);
        training.start = match self.start {
            StartFlag::Sampled => Start::Sampled,
            StartFlag::Random => Start::Random,
        };
        Ok(SomProblem::new(samples, if self.toroidal { grid.toroidal()? } else { grid }, training)?)
    }
}

impl Arguments {
    /// The table, and its values apart from it.
    fn read(&self, saved: Option<&Som>) -> Result<(Data, Samples<'static>), Failure> {
        let outputs = &FILES[if saved.is_some() { TRAINED } else { 0 }..];
        spare_inputs(self.map.as_slice(), self.input.common.out.as_deref(), outputs)?;
        let mut data = self.input.read(&self.data, outputs, |reader| {
            let reader = self.label.iter().fold(reader, DataReader::label);
            saved.iter().fold(reader, |reader, map| reader.features(map.weights().dim().2))
        })?;
        let samples = match saved {
            Some(map) => {
                require_columns(&self.data, &data, "the map", map.weights().dim().2, map.column_names())?;
                map.samples(&data.values)
            }
            None if self.training.uncentred => Samples::new(data.values.mapv(|value| value as f32)),
            None => match (self.training.scale.scaling(), self.training.precision) {
                (scaling, Some(flag)) => Samples::scaled_in(&data.values, scaling, flag.precision()),
                (scaling, None) => Samples::scaled(&data.values, scaling),
            },
        };
        let samples = samples.map_err(|error| Failure::of_file(&self.data, error))?;
        if saved.is_none() {
            self.training.scale.note_dominance(&data);
        }
        data.values = Array2::zeros((data.values.nrows(), 0));
        Ok((data, self.gpu_memory.into_iter().fold(samples, Samples::with_gpu_memory)))
    }
}

/// Matches the rows after Ctrl-C. If that takes more than a moment, the map is saved without a report.
fn measure_in_haste(solving: &Solving<'_>, map: &Som, samples: &Samples<'_>) -> Result<MatchResult, Failure> {
    let job = map.apply_job(samples)?;
    let (mut run, control) = (Run::new(&job), Control::new().time_limit(Duration::from_millis(300)));
    if run.advance(solving.device(), &control)? == Status::Finished {
        return Ok(run.into_output()?);
    }
    solving.out().iter().try_for_each(|folder| map.save(folder.join(FILES[0])))?;
    Err(Failure::Interrupted("the map so far is not measured; --out gets it as map.json, for --map"))
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { training, input, .. } = arguments;
    let saved = arguments.map.as_ref().map(Som::load).transpose()?;
    let (data, samples) = arguments.read(saved.as_ref())?;
    let problem = saved.is_none().then(|| training.problem(&samples)).transpose()?;

    let mut solving = Solving::start(&input.common)?;
    let map = match &problem {
        Some(problem) => {
            let rounds = u64::from(training.epochs) + u64::from(training.smoothing_epochs);
            let map = solving
                .solve(&problem.job(Seed::new(input.common.seed))?, Task::new("training").of_rounds(rounds))?
                .0;
            data.names.clone().into_iter().try_fold(map, Som::with_column_names)?
        }
        None => saved.expect("there is a map where there is no problem"),
    };
    // The map of a stopped training is still measured.
    let matches = match solving.is_interrupted() {
        true => measure_in_haste(&solving, &map, &samples)?,
        false if problem.is_some() => {
            solving.solve(&map.apply_job(&samples)?, Task::new("matching").aside())?.0
        }
        false => solving.solve(&map.apply_job(&samples)?, Task::new("matching"))?.0,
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
    let schedule = problem.as_ref().map(|problem| {
        json!({
            "epochs": training.epochs,
            "smoothing_epochs": training.smoothing_epochs,
            "start_radius": problem.radius(0),
            "end_radius": training.end_radius,
            "uncentred": training.uncentred,
            "start": name_of(training.start),
        })
    });
    let settings = json!({
        "file": arguments.data.to_string_lossy(),
        "map": arguments.map.as_ref().map(|path| path.to_string_lossy()),
        "label": arguments.label,
        "rows": grid.rows(),
        "cols": grid.columns(),
        "hexagonal": grid.is_hexagonal(),
        "toroidal": grid.is_toroidal(),
        "scale": map.scaling(),
        "precision": precision_name(map.precision()),
    });
    let report = Report {
        settings: extend(extend(settings, schedule.unwrap_or_default()), input.settings()),
        results: json!({
            "rows": count,
            "columns": columns,
            "dropped_rows": data.dropped,
            "epochs": map.epochs(),
            "quantization_error": matches.quantization_error(),
            "topographic_error": matches.topographic_error(),
            "empty_nodes": empty,
            "hits": rows_json(hits.view()),
            "u_matrix": rows_json(u_matrix.view()),
        }),
        digest: Hasher::new().digest(map.digest()).digest(matches.digest()).finish(),
        lines: vec![
            ("data", format!("{count} rows of {columns} columns")),
            ("map", format!("{shape}, after {} epochs; {empty} nodes have no row", map.epochs())),
            ("quantisation error", rounded(matches.quantization_error())),
            ("topographic error", rounded(matches.topographic_error())),
        ],
    };
    solving.conclude(report, |folder| {
        if problem.is_some() {
            map.save(folder.join(FILES[0]))?;
            write_npy(&folder.join(FILES[1]), &map.prototypes())?;
        }
        write(folder, grid, &data, &matches, &u_matrix)
    })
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
    folder: &Path,
    grid: Grid,
    data: &Data,
    matches: &MatchResult,
    u_matrix: &Array2<f64>,
) -> Result<(), Failure> {
    let [_, _, units, nodes, u_plot, hits_plot] = FILES.map(|name| folder.join(name));
    let (hits, labels) = (matches.hits(), data.labels.as_deref());
    let names = node_labels(grid, labels.unwrap_or_default(), matches);
    let last_cell = |text: Option<&str>| text.map_or(String::new(), |text| format!(",{}", csv_cell(text)));
    let heading = last_cell(labels.and(Some("label")));
    write_whole(&units, |file| {
        writeln!(file, "row,node_row,node_column,distance{heading}")?;
        let rows = data.row_numbers().into_iter().zip(matches.units()).zip(matches.distances());
        rows.enumerate().try_for_each(|(index, ((row, (down, across)), distance))| {
            let label = last_cell(labels.map(|labels| labels[index].as_str()));
            writeln!(file, "{row},{down},{across},{distance:?}{label}")
        })
    })?;
    write_whole(&nodes, |file| {
        writeln!(file, "node_row,node_column,hits,u_matrix{heading}")?;
        hits.indexed_iter().try_for_each(|(node, hits)| {
            writeln!(
                file,
                "{},{},{hits},{:?}{}",
                node.0,
                node.1,
                u_matrix[node],
                last_cell(labels.and(Some(names[node])))
            )
        })
    })?;
    write_cells(&u_plot, "U-matrix: mean distance to the neighbouring nodes", grid, u_matrix, &names)?;
    write_cells(&hits_plot, "Rows at each node", grid, &hits.mapv(|hits| hits as f64), &names)
}
