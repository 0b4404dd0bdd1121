//! The solver `recall`.

mod bearings;
mod probes;
mod tables;
mod threshold;

use crate::input::labels::{Class, accuracy};
use crate::input::table::TableSettings;
use crate::prelude::*;
use crate::session::identity;
use crate::text::rows_json;
use astragal_learn::spiking::{AssociativeMemory, MemoryOptions};
use tables::{Items, Vectors};

settings! {
    /// Clean up noisy cues in an associative memory of spiking neurons.
    pub(crate) struct Recall {
        /// An index vector for each item, of length about 1: a table, a .npy file or a Matrix Market file
        index: Input => positional,
        /// The vector that each item gives back, in the same order. It may be the same file
        stored: Input => positional,
        /// A cue in each row
        queries: Input => positional,
        /// The index's column of item names: a name, a number from 1, or "last". The other tables may have it too
        label: Option<String> => shown("COLUMN"),
        /// Scale the index vectors and the cues to length 1
        normalize: bool,
        /// How long each cue is held
        duration: f64 = 0.1 => unit("seconds"),
        memory: MemorySettings,
        /// The items to record and plot, by row from 0 [default: those that the first queries drive most]
        probe: Vec<usize> => commas.shown("ROWS").for_outputs,
        table: TableSettings,
    }
}

settings! {
    pub(crate) struct MemorySettings {
        /// An item is silent while index . cue is at most this [default: 0.3, or more if the items drive each other]
        threshold: Option<f64>,
        /// The neurons of each item
        neurons: u32 = MemoryOptions::default().neurons as u32,
        /// Draw an ensemble for each item, in place of one for all
        own_ensembles: bool,
        /// Maximum rates are drawn between these two
        max_rates: Vec<f64> = MemoryOptions::default().max_rates.into() => length(2).unit("Hz"),
        /// The time constant of the filter on the output
        synapse: f64 = MemoryOptions::default().synapse => unit("seconds"),
        /// The time step
        dt: f64 = MemoryOptions::default().neuron.time_step => unit("seconds"),
        /// The neurons' membrane time constant
        tau_rc: f64 = MemoryOptions::default().neuron.membrane_time => unit("seconds"),
        /// The neurons' refractory time
        tau_ref: f64 = MemoryOptions::default().neuron.refractory_time => unit("seconds"),
        /// Take these decoders, such as the decoders.npy of a run with the same options and seed
        decoders: Option<Input>,
    }
}

impl Recall {
    /// The memory, and its threshold.
    fn build(
        &self,
        session: &Session<'_>,
        Items { index, stored, .. }: &Items,
    ) -> Result<(AssociativeMemory, f64)> {
        let (mut options, given) = (MemoryOptions::default(), &self.memory);
        (options.neurons, options.own_ensembles) = (given.neurons as usize, given.own_ensembles);
        (options.synapse, options.max_rates) = (given.synapse, [given.max_rates[0], given.max_rates[1]]);
        let neuron = &mut options.neuron;
        (neuron.time_step, neuron.membrane_time, neuron.refractory_time) =
            (given.dt, given.tau_rc, given.tau_ref);
        options.decoders =
            given.decoders.as_ref().map(|path| self.read_decoders(session, path)).transpose()?;
        options.threshold = given
            .threshold
            .unwrap_or_else(|| threshold::above_crosstalk(index.values.view(), options.threshold));
        let (device, seed) = (session.device()?, session.seed());
        let build = || AssociativeMemory::new(&index.values, &stored.values, &options, seed);
        Ok((session.timed(|| Ok(device.install(build)?))?, options.threshold))
    }
}

impl Solve for Recall {
    const NAME: &str = "recall";
    const RUNS: Runs = Runs::InShards;
    const FILES: &[&str] = &["recalled.csv", "outputs.npy", "decoded.csv", "spikes.csv", "raster.png"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let key =
            (self.index.clone(), self.stored.clone(), self.label.clone(), self.normalize, self.table.clone());
        let all = session.keep(key, || self.read_items(session))?;
        let (Items { index, stored, bearings, .. }, queries) = (&*all, &self.read_queries(session, &all)?);
        let probed = probes::chosen(&self.probe, index)?;
        // The decoders may come from the file that they would go to, which then stays as it is.
        session.may_write(self.memory.decoders.is_none().then_some("decoders.npy"));
        let key = (identity(&all), self.memory.clone(), session.seed(), session.on_devices()?);
        let (memory, threshold) = &*session.keep(key, || self.build(session, &all))?;
        let ((items, dimensions), outputs) = (index.values.dim(), stored.values.ncols());
        let steps = (self.duration / self.memory.dt).round() as u32;
        let job = memory.recall_job(queries.values.view(), steps);
        let job =
            job.map_err(|problem| Error::of_setting("duration", &self.duration.to_string(), problem))?;
        let mut recalled = session.solve(&job, Task::new("recall"))?;
        for (item, cue) in recalled.nearest.iter_mut().zip(queries.values.outer_iter()) {
            *item = item.map(|found| bearings.settle(found, cue, index.values.view()));
        }

        let (count, spikes) = (recalled.nearest.len(), recalled.spikes.iter().sum::<u64>());
        let rows: Vec<_> = recalled.nearest.iter().map(|item| item.map(|item| index.rows[item])).collect();
        let names: Vec<_> = recalled.nearest.iter().map(|item| index.name((*item)?)).collect();
        let correct = queries.names.as_ref().filter(|_| count > 0).map(|truth| {
            names
                .iter()
                .zip(truth)
                .filter(|(name, truth)| name.map(Class::of) == Some(Class::of(truth)))
                .count()
        });
        let silent = rows.iter().filter(|row| row.is_none()).count();
        let shown = recalled.nearest.iter().map(|item| item.map_or("-".into(), |item| title_of(index, item)));
        let mut lines = vec![
            (
                "memory",
                format!(
                    "{items} items of {} neurons, from {dimensions} dimensions to {outputs}",
                    self.memory.neurons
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
        session.write(|out| {
            let rows = recalled.nearest.iter().enumerate().map(|(query, item)| {
                let found = item.map_or(vec![Cell::Empty; 3], |item| {
                    cells![item_cells(index, item), recalled.similarities[query]]
                });
                cells![queries.rows[query], found, recalled.spikes[query]]
            });
            out.table("recalled", cells!["query", "item", "name", "similarity", "spikes"], rows)?;
            out.array("outputs", &recalled.outputs, "", ["query", "dimension"])?;
            if !self.memory.decoders.as_ref().is_some_and(|input| out.would_replace(input, "decoders.npy")) {
                out.array("decoders", memory.decoders(), "", ["ensemble", "neuron"])?;
            }
            probes::write(session, out, memory, &probed, [index, queries], steps)
        });
        Ok(Report::new(recalled.digest(), results, lines)
            .resolved(json!({ "threshold": threshold, "steps": steps })))
    }
}

/// An item's name, or else its row in the file.
fn title_of(index: &Vectors, item: usize) -> String {
    index.name(item).map_or_else(|| index.rows[item].to_string(), str::to_owned)
}

/// An item's row in the file and its name.
fn item_cells(index: &Vectors, item: usize) -> Vec<Cell> {
    cells![index.rows[item], index.name(item)]
}
