//! What every solver's command does around its jobs: the output folder, the summary and the common part of the JSON.

use crate::console::print;
use crate::failure::Failure;
use crate::options::Common;
use crate::running::{Runner, Task, cluster};
use astragal_gpu_runtime::{Device, Digest, Estimate, Job};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Instant;

/// What a command has found.
pub(crate) struct Report {
    pub settings: Value,
    pub results: Value,
    pub digest: Digest,
    /// The readable summary, as names and texts.
    pub lines: Vec<(&'static str, String)>,
}

pub(crate) struct Solving<'a> {
    options: &'a Common,
    runner: Runner<'a>,
}

impl<'a> Solving<'a> {
    /// Does all that can fail before the work, so that no result is computed and then lost.
    pub(crate) fn start(options: &'a Common) -> Result<Self, Failure> {
        Self::start_with(options, |_| Ok(()))
    }

    /// As [`start`](Self::start), for a command that needs more of a device than the runtime. `prepare` loads that.
    pub(crate) fn start_with(
        options: &'a Common,
        prepare: impl Fn(&Device) -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        let devices = options.open_devices(prepare)?;
        options
            .out
            .iter()
            .filter(|_| !cluster::is_follower())
            .try_for_each(|folder| astragal_files::prepare_folder(folder))?;
        Ok(Self { options, runner: Runner::start(options, devices)? })
    }

    /// For a command with several main jobs, which then share the time limit.
    pub(crate) fn with_jobs(mut self, count: usize) -> Self {
        self.runner.main_jobs = count;
        self
    }

    /// The first device, which does whatever is no job.
    pub(crate) fn device(&self) -> &Device {
        &self.runner.devices[0]
    }

    /// All devices, for the summary.
    pub(crate) fn place(&self) -> String {
        self.runner.place()
    }

    /// Where this process writes result files, if it does.
    pub(crate) fn out(&self) -> Option<&'a Path> {
        self.options.out.as_deref().filter(|_| !cluster::is_follower())
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.runner.is_interrupted
    }

    /// Whether a main job has ended before its last item, for whatever reason.
    pub(crate) fn has_stopped_short(&self) -> bool {
        self.runner.has_stopped_short()
    }

    /// For a job that heeds `--error` by itself.
    pub(crate) fn note_error(&mut self, is_reached: bool) {
        self.runner.reached_error = self.options.run.error.map(|_| is_reached);
    }

    /// Whether Ctrl-C has been pressed, for work that then stops short by itself.
    pub(crate) fn look_for_interrupt(&mut self) -> bool {
        self.runner.look_for_interrupt()
    }

    /// Runs a job to its end, its limit or Ctrl-C, and gives its output and the seconds it took. For a shard that ends the
    /// command, with [`Failure::Sharded`].
    pub(crate) fn solve<J: Job>(&mut self, job: &J, task: Task<'_, J>) -> Result<(J::Output, f64), Failure> {
        let (output, seconds) = self.runner.run(job, task)?;
        if output.is_none() && self.runner.is_last_job_done() {
            self.end(json!({}), None, json!({}))?;
        }
        Ok((output.ok_or(Failure::Sharded)?, seconds))
    }

    /// Does work that cannot be stopped on the way, and counts its time.
    pub(crate) fn timed<R>(&mut self, work: impl FnOnce() -> Result<R, Failure>) -> Result<R, Failure> {
        self.device().stream().synchronize()?;
        let started = Instant::now();
        let result = work()?;
        self.device().stream().synchronize()?;
        self.runner.seconds += started.elapsed().as_secs_f64();
        Ok(result)
    }

    /// Prints the readable summary of a part of the work, unless JSON was asked for.
    pub(crate) fn summarise(&self, text: &str) -> Result<(), Failure> {
        if self.options.json { Ok(()) } else { print(text) }
    }

    /// Names and texts in two columns, and last the time.
    pub(crate) fn table(&self, mut lines: Vec<(&str, String)>) -> String {
        lines.push(("time", format!("{:.3} s on {}", self.runner.seconds, self.place())));
        let width = lines.iter().map(|line| line.0.len() + 2).max().unwrap_or(0);
        let text: Vec<_> =
            lines.iter().map(|(name, text)| format!("{:<width$}{text}", name.replace('_', " "))).collect();
        text.join("\n")
    }

    /// Writes the files if they are wanted, and reports even if that fails.
    pub(crate) fn conclude(
        self,
        report: Report,
        write: impl Fn(&Path) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Report { settings, results, digest, lines } = report;
        let written = self.out().into_iter().try_for_each(write);
        let summary = self.summarise(&self.table(lines));
        written.and(summary).and(self.finish(settings, digest, results))
    }

    /// Ends the command. `results` is an object with the command's own keys.
    pub(crate) fn finish(mut self, settings: Value, digest: Digest, results: Value) -> Result<(), Failure> {
        self.end(settings, Some(digest), results)
    }

    fn end(&mut self, mut settings: Value, digest: Option<Digest>, results: Value) -> Result<(), Failure> {
        settings["threads"] = self.device().threads().into();
        let report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": self.runner.device_names(),
            "seed": self.options.seed,
            "settings": settings,
            "seconds": self.runner.seconds,
            "digest": digest.map(|digest| digest.to_string()),
            "interrupted": self.is_interrupted(),
            "runner": self.runner.json(),
        });
        let lines = self.runner.remarks().into_iter().chain(digest.map(|digest| format!("digest {digest}")));
        match self.options.json {
            true => print(format!("{:#}", extend(report, results)))?,
            false => print(Vec::from_iter(lines).join("\n"))?,
        }
        self.runner.close()
    }
}

/// A number in CSV. NaN is an empty cell.
pub(crate) fn number_cell(number: f64) -> String {
    if number.is_nan() { String::new() } else { format!("{number:?}") }
}

/// A value and its error in CSV. What is unknown is an empty cell.
pub(crate) fn estimate_cells(estimate: Option<Estimate>) -> String {
    estimate.map_or(",".into(), |estimate| [estimate.value, estimate.error].map(number_cell).join(","))
}

/// JSON has no infinity, so that is text.
pub(crate) fn number_json(number: f64) -> Value {
    if number.is_finite() { json!(number) } else { json!(number.to_string()) }
}

/// A JSON object with the keys of another added.
pub(crate) fn extend(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// Removes what an earlier run has left under a name that this run does not write, and that would pass for this run's.
pub(crate) fn remove_stale(path: &Path) -> Result<(), Failure> {
    let removed = if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
    Ok(removed.map_err(|cause| astragal_files::Error::Write { path: path.to_owned(), cause })?)
}

/// Refuses to run where a file of one of these names in `--out` would replace an input.
pub(crate) fn spare_inputs(
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    out: Option<&Path>,
    names: &[impl AsRef<Path>],
) -> Result<(), Failure> {
    let Some(folder) = out.and_then(|folder| folder.canonicalize().ok()) else { return Ok(()) };
    let mut inputs = inputs.into_iter().filter_map(|input| input.as_ref().canonicalize().ok());
    match inputs.find(|input| names.iter().any(|name| folder.join(name) == *input)) {
        Some(input) => Err(Failure::Input(format!(
            "the output would overwrite the input file {}; choose another --out",
            input.display()
        ))),
        None => Ok(()),
    }
}
