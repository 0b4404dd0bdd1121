//! What every solver's command does around its jobs: the device, the output folder, the progress bar, Ctrl-C and
//! the common part of the JSON.

use crate::console::{note, print};
use crate::failure::{Failure, INTERRUPTED};
use crate::options::Common;
use astragal_gpu_runtime::{Control, Device, Digest, Estimate, Job, Progress, Run, Status};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
    device: Device,
    cancel: Arc<AtomicBool>,
    /// Whether a job has stopped short.
    interrupted: bool,
    seconds: f64,
}

impl<'a> Solving<'a> {
    /// Does all that can fail before the work, so that no result is computed and then lost.
    pub(crate) fn start(options: &'a Common) -> Result<Self, Failure> {
        Self::start_with(options, |_| Ok(()))
    }

    /// The same for a command that needs more of a device than the runtime. `prepare` loads that.
    pub(crate) fn start_with(
        options: &'a Common,
        prepare: impl Fn(&Device) -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        let device = options.open_device(prepare)?;
        if let Some(folder) = &options.out {
            astragal_files::prepare_folder(folder)?;
        }
        let cancel = Arc::new(AtomicBool::new(false));
        let flag = cancel.clone();
        let on_interrupt = move || match flag.swap(true, Ordering::Relaxed) {
            false => note("finishing the work under way; press Ctrl-C again to give it up"),
            true => std::process::exit(INTERRUPTED.into()),
        };
        ctrlc::set_handler(on_interrupt)
            .map_err(|error| Failure::Other(format!("cannot handle Ctrl-C: {error}")))?;
        Ok(Self { options, device, cancel, interrupted: false, seconds: 0.0 })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    /// Whether Ctrl-C has been pressed, for work that then stops short by itself.
    pub(crate) fn look_for_interrupt(&mut self) -> bool {
        self.interrupted |= self.cancel.load(Ordering::Relaxed);
        self.interrupted
    }

    /// Runs a job to its end or to Ctrl-C, and gives its output and the seconds it took.
    pub(crate) fn solve<J: Job>(&mut self, job: &J, label: &str) -> Result<(J::Output, f64), J::Error> {
        self.solve_up_to(job, label, None)
    }

    /// The same for a job whose rounds count on toward one last item.
    pub(crate) fn solve_up_to<J: Job>(
        &mut self,
        job: &J,
        label: &str,
        end: Option<u64>,
    ) -> Result<(J::Output, f64), J::Error> {
        self.solve_showing(job, label, |progress| (progress.next_item, end.unwrap_or(progress.end_item)))
    }

    /// The output of a job that has so many rounds over the same items.
    pub(crate) fn solve_rounds<J: Job>(
        &mut self,
        job: &J,
        label: &str,
        rounds: u64,
    ) -> Result<J::Output, J::Error> {
        let share = |Progress { rounds: done, next_item, end_item, .. }| {
            (done * end_item + next_item, rounds.saturating_mul(end_item))
        };
        Ok(self.solve_showing(job, label, share)?.0)
    }

    /// `share` gives the work done and all the work.
    fn solve_showing<J: Job>(
        &mut self,
        job: &J,
        label: &str,
        share: impl Fn(Progress) -> (u64, u64) + Sync,
    ) -> Result<(J::Output, f64), J::Error> {
        let bar = progress_bar(label);
        let show = |progress: Progress| {
            let (done, all) = share(progress);
            bar.set_length(all);
            bar.set_position(done);
        };
        let mut run = Run::new(job);
        let status = run.advance(&self.device, &Control::new().on_progress(&show).cancel_on(&self.cancel));
        bar.finish_and_clear();
        self.interrupted |= status? == Status::Cancelled;
        let seconds = run.seconds();
        self.seconds += seconds;
        Ok((run.into_output()?, seconds))
    }

    /// Does work that cannot be stopped on the way, and counts its time.
    pub(crate) fn timed<R>(&mut self, work: impl FnOnce() -> Result<R, Failure>) -> Result<R, Failure> {
        self.device.stream().synchronize()?;
        let started = Instant::now();
        let result = work()?;
        self.device.stream().synchronize()?;
        self.seconds += started.elapsed().as_secs_f64();
        Ok(result)
    }

    /// Prints the readable summary of a part of the work, unless JSON was asked for.
    pub(crate) fn summarise(&self, text: &str) -> Result<(), Failure> {
        if self.options.json { Ok(()) } else { print(text) }
    }

    /// Names and texts in two columns, and last the time.
    pub(crate) fn table(&self, mut lines: Vec<(&str, String)>) -> String {
        lines.push(("time", format!("{:.3} s on {}", self.seconds, self.device)));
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
        let written = self.options.out.iter().try_for_each(|folder| write(folder));
        let summary = self.summarise(&self.table(lines));
        written.and(summary).and(self.finish(settings, digest, results))
    }

    /// Ends the command. `results` is an object with the command's own keys.
    pub(crate) fn finish(self, mut settings: Value, digest: Digest, results: Value) -> Result<(), Failure> {
        settings["threads"] = self.device.threads().into();
        let report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": self.device.to_string(),
            "seed": self.options.seed,
            "settings": settings,
            "seconds": self.seconds,
            "digest": digest.to_string(),
            "interrupted": self.interrupted,
        });
        match self.options.json {
            true => print(format!("{:#}", extend(report, results)))?,
            false => print(format!("digest {digest}"))?,
        }
        if self.interrupted { Err(Failure::Interrupted) } else { Ok(()) }
    }
}

/// It hides itself where stderr is no terminal.
pub(crate) fn progress_bar(label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3} %, {eta} left");
    ProgressBar::no_length().with_style(style.expect("the template is valid")).with_message(label.to_owned())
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

/// Refuses to run where one of these files in `--out` would replace one that a scene names.
pub(crate) fn spare_inputs(
    inputs: &[PathBuf],
    options: &Common,
    names: &[impl AsRef<Path>],
) -> Result<(), Failure> {
    options
        .out
        .iter()
        .try_for_each(|folder| inputs.iter().try_for_each(|input| spare_input(input, folder, names)))
}

/// Removes what an earlier run has left under a name that this run does not write, and that would pass for this run's.
pub(crate) fn remove_stale(path: &Path) -> Result<(), Failure> {
    let removed = if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
    Ok(removed.map_err(|cause| astragal_files::Error::Write { path: path.to_owned(), cause })?)
}

/// Refuses to run where a file of one of these names in `folder` would replace an input.
pub(crate) fn spare_input(input: &Path, folder: &Path, names: &[impl AsRef<Path>]) -> Result<(), Failure> {
    let (Ok(input), Ok(folder)) = (input.canonicalize(), folder.canonicalize()) else { return Ok(()) };
    match names.iter().any(|name| folder.join(name) == input) {
        true => Err(Failure::Input(format!(
            "the output would overwrite the input file {}; choose another --out",
            input.display()
        ))),
        false => Ok(()),
    }
}
