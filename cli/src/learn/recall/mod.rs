//! `astragal recall`.

mod bearings;
mod probes;
mod tables;
mod threshold;

use super::TableInput;
use crate::console::first_few;
use crate::failure::Failure;
use crate::labels::{Class, accuracy};
use crate::matrix_input::rows_json;
use crate::options::small_count;
use crate::running::Task;
use crate::solving::{Report, Solving, extend};
use astragal_files::{csv_cell, write_npy, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_learn::spiking::{AssociativeMemory, MemoryOptions, RecallResult};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use tables::Vectors;

const FILES: [&str; 6] =
    ["recalled.csv", "outputs.npy", "decoders.npy", "decoded.csv", "spikes.csv", "raster.png"];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// An index vector for each item, of length about 1: a table, a .npy file or a Matrix Market file
    index: PathBuf,
    /// The vector that each item gives back, in the same order. It may be the same file
    stored: PathBuf,
    /// A cue in each row
    queries: PathBuf,
    /// The index's column of item names: a name, a number from 1, or "last". The other tables may have it too
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Scale the index vectors and the cues to length 1
    #[arg(long)]
    normalize: bool,
    /// An item is silent while index . cue is at most this [default: 0.3, or more if the items drive each other]
    #[arg(long)]
    threshold: Option<f64>,
    /// The neurons of each item
    #[arg(long, default_value_t = MemoryOptions::default().neurons as u32, value_name = "N", value_parser = small_count)]
    neurons: u32,
    /// Draw an ensemble for each item, in place of one for all
    #[arg(long)]
    own_ensembles: bool,
    /// Maximum rates are drawn between these, in Hz
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], default_values_t = MemoryOptions::default().max_rates, action = clap::ArgAction::Set)]
    max_rates: Vec<f64>,
    /// How long each cue is held
    #[arg(long, default_value_t = 0.1, value_name = "SECONDS")]
    duration: f64,
    /// The time constant of the filter on the output
    #[arg(long, default_value_t = MemoryOptions::default().synapse, value_name = "SECONDS")]
    synapse: f64,
    /// The time step
    #[arg(long, default_value_t = MemoryOptions::default().neuron.time_step, value_name = "SECONDS")]
    dt: f64,
    /// The neurons' membrane time constant
    #[arg(long, default_value_t = MemoryOptions::default().neuron.membrane_time, value_name = "SECONDS")]
    tau_rc: f64,
    /// The neurons' refractory time
    #[arg(long, default_value_t = MemoryOptions::default().neuron.refractory_time, value_name = "SECONDS")]
    tau_ref: f64,
    /// Take these decoders, such as the decoders.npy of a run with the same options and seed
    #[arg(long, value_name = "FILE")]
    decoders: Option<PathBuf>,
    /// The items to record and plot, by row from 0 [default: those that the first queries drive most]
    #[arg(long, value_name = "ROWS", value_delimiter = ',', requires = "out")]
    probe: Vec<usize>,
    #[command(flatten)]
    input: TableInput,
}

impl Arguments {
    fn options(&self) -> Result<MemoryOptions, Failure> {
        let mut options = MemoryOptions::default();
        (options.neurons, options.own_ensembles) = (self.neurons as usize, self.own_ensembles);
        options.synapse = self.synapse;
        options.max_rates = [self.max_rates[0], self.max_rates[1]];
        let neuron = &mut options.neuron;
        (neuron.time_step, neuron.membrane_time, neuron.refractory_time) =
            (self.dt, self.tau_rc, self.tau_ref);
        options.decoders = self.decoders.as_ref().map(|path| self.read_decoders(path)).transpose()?;
        Ok(options)
    }

    fn settings(&self, steps: u32, threshold: f64) -> Value {
        let settings = json!({
            "index": self.index.to_string_lossy(),
            "stored": self.stored.to_string_lossy(),
            "queries": self.queries.to_string_lossy(),
            "label": self.label,
            "normalize": self.normalize,
            "threshold": threshold,
            "neurons": self.neurons,
            "own_ensembles": self.own_ensembles,
            "max_rates": self.max_rates,
            "duration": self.duration,
            "steps": steps,
            "synapse": self.synapse,
            "dt": self.dt,
            "tau_rc": self.tau_rc,
            "tau_ref": self.tau_ref,
            "decoders": self.decoders.as_ref().map(|path| path.to_string_lossy()),
        });
        extend(settings, self.input.table.settings())
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut options, ([index, stored, queries], bearings)) =
        (arguments.options()?, arguments.read_tables()?);
    options.threshold = arguments
        .threshold
        .unwrap_or_else(|| threshold::above_crosstalk(index.values.view(), options.threshold));
    let probed = probes::chosen(&arguments.probe, &index)?;
    let common = &arguments.input.common;
    let mut solving = Solving::start(common)?;
    let device = solving.device().clone();
    let build = || AssociativeMemory::new(&index.values, &stored.values, &options, Seed::new(common.seed));
    let memory = solving.timed(|| Ok(device.install(build)?))?;
    let ((items, dimensions), outputs) = (index.values.dim(), stored.values.ncols());
    drop(stored);
    let steps = (arguments.duration / arguments.dt).round() as u32;
    let job = memory
        .recall_job(queries.values.view(), steps)
        .map_err(|problem| Failure::of_flag("duration", &arguments.duration.to_string(), problem))?;
    let mut recalled = solving.solve(&job, Task::new("recall"))?.0;
    for (item, cue) in recalled.nearest.iter_mut().zip(queries.values.outer_iter()) {
        *item = item.map(|found| bearings.settle(found, cue, index.values.view()));
    }

    let (count, spikes) = (recalled.nearest.len(), recalled.spikes.iter().sum::<u64>());
    let rows: Vec<_> = recalled.nearest.iter().map(|item| item.map(|item| index.rows[item])).collect();
    let names: Vec<_> = recalled.nearest.iter().map(|item| index.name((*item)?)).collect();
    let correct = queries.names.as_ref().filter(|_| count > 0).map(|truth| {
        names.iter().zip(truth).filter(|(name, truth)| name.map(Class::of) == Some(Class::of(truth))).count()
    });
    let silent = rows.iter().filter(|row| row.is_none()).count();
    let shown = recalled.nearest.iter().map(|item| item.map_or("-".into(), |item| title_of(&index, item)));
    let mut lines = vec![
        (
            "memory",
            format!(
                "{items} items of {} neurons, from {dimensions} dimensions to {outputs}",
                options.neurons
            ),
        ),
        ("queries", format!("{count} of {steps} steps, {silent} of them without an output")),
        ("recalled", first_few(shown)),
        ("spikes", spikes.to_string()),
    ];
    lines.extend(correct.map(|correct| ("accuracy", accuracy(correct, count))));
    let results = json!({
        "items": items,
        "dimensions": dimensions,
        "dropped_rows": index.dropped,
        "queries": count,
        "silent": silent,
        "spikes": spikes,
        "correct": correct,
        "accuracy": correct.map(|correct| correct as f64 / count as f64),
        "query_rows": queries.rows[..count],
        "recalled": rows,
        "names": index.names.as_ref().map(|_| &names),
        "similarities": recalled.similarities,
        "outputs": rows_json(recalled.outputs.view()),
    });
    let report = Report {
        settings: arguments.settings(steps, options.threshold),
        results,
        digest: recalled.digest(),
        lines,
    };
    solving.conclude(report, |folder| {
        let [table, outputs, decoders, of_probes @ ..] = FILES.map(|name| folder.join(name));
        write_table(&table, &recalled, &index, &queries)?;
        write_npy(&outputs, &recalled.outputs)?;
        write_npy(&decoders, memory.decoders())?;
        probes::write(&of_probes, &memory, &device, &probed, [&index, &queries], steps)
    })
}

/// An item's name, or else its row in the file.
fn title_of(index: &Vectors, item: usize) -> String {
    index.name(item).map_or_else(|| index.rows[item].to_string(), str::to_owned)
}

/// An item's row in the file and its name, as two cells.
fn item_cells(index: &Vectors, item: usize) -> String {
    format!("{},{}", index.rows[item], index.name(item).map(csv_cell).unwrap_or_default())
}

fn write_table(
    path: &Path,
    recalled: &RecallResult,
    index: &Vectors,
    queries: &Vectors,
) -> Result<(), Failure> {
    Ok(write_whole(path, |file| {
        writeln!(file, "query,item,name,similarity,spikes")?;
        recalled.nearest.iter().enumerate().try_for_each(|(query, item)| {
            let found =
                item.map(|item| format!("{},{:?}", item_cells(index, item), recalled.similarities[query]));
            writeln!(
                file,
                "{},{},{}",
                queries.rows[query],
                found.as_deref().unwrap_or(",,"),
                recalled.spikes[query]
            )
        })
    })?)
}
