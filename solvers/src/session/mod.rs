//! One solve: what a solver's function asks of its surroundings, and what happens before and after it.

mod common;
mod jobs;
mod memory;
mod task;

pub(crate) use common::Common;
pub(crate) use memory::{Identity, Memory, identity};
pub(crate) use task::Task;

use crate::catalogue::Runs;
use crate::outcome::Report;
use crate::output::Outputs;
use crate::settings::{Part, Setting};
use crate::{
    Error, ErrorKind, Front, Note, NoteKind, Outcome, Result, Settings, Solver, Stored,
};
use astragal_gpu_runtime::{Checkpoint, Device, Seed};
use jobs::Jobs;
use serde_json::{Value, json};
use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// The samples of a run that only the wanted error ends.
const UNLIMITED: u64 = 100_000_000_000_000;

pub(crate) struct Session<'a> {
    pub solver: &'a Solver,
    pub front: &'a dyn Front,
    given: &'a Settings,
    common: Common,
    merged: &'a [PathBuf],
    memory: Option<&'a Memory>,
    seed: Cell<u64>,
    devices: OnceCell<Arc<Vec<Device>>>,
    jobs: RefCell<Jobs>,
    outputs: RefCell<Outputs>,
    notes: RefCell<Vec<Note>>,
    summary: RefCell<Vec<String>>,
    failure: OnceCell<Error>,
}

impl<'a> Session<'a> {
    pub(crate) fn run(
        solver: &'a Solver,
        given: &Settings,
        merged: &[PathBuf],
        memory: Option<&Memory>,
        front: &dyn Front,
    ) -> Result<Outcome> {
        Self::run_with(solver, given, merged, memory, front, &solver.solve)
    }

    /// Runs `solve` in place of the solver's own function.
    pub(crate) fn run_with(
        solver: &Solver,
        given: &Settings,
        merged: &[PathBuf],
        memory: Option<&Memory>,
        front: &dyn Front,
        solve: &dyn Fn(&Settings, &Session<'_>) -> Result<Report>,
    ) -> Result<Outcome> {
        let (files, given) = (&given.1, &given.checked(solver.name, &solver.parameters)?);
        let common = Common::of(given)?;
        let of_work = ["shard", "checkpoint", "stop_at", "time", "error"].into_iter().find(|it| given.get(it).is_some());
        if let Some(name) = of_work.filter(|_| !merged.is_empty()) {
            fail!(Setting, "a merge does no work of its own, so it takes no ‹{name}›");
        }
        let is_follower = front.cluster().is_some_and(|cluster| cluster.rank() > 0);
        let folder = common.out.clone().filter(|_| !is_follower);
        let outputs = Outputs::new(solver, folder, front.keeps_outputs(), common.only.clone());
        let session = Session {
            solver,
            front,
            given,
            merged,
            memory,
            seed: common.seed.unwrap_or(0).into(),
            devices: OnceCell::new(),
            jobs: Jobs::new(common.checkpoint_file()?).into(),
            outputs: outputs.into(),
            notes: RefCell::default(),
            summary: RefCell::default(),
            failure: OnceCell::new(),
            common,
        };
        let inputs = solver.parameters.iter().filter(|it| it.is_input()).filter_map(|it| given.get(it.name));
        session.reads(inputs.filter_map(|given| PathBuf::from_given(given).ok()));
        session.outputs.borrow().refuse_overwrite()?;
        let report = astragal_files::with_memory_files(files, || solve(given, &session));
        session.finish(report)
    }

    pub(crate) fn seed(&self) -> Seed {
        Seed::new(self.seed.get())
    }

    /// Takes the seed that an input file states, unless the user has given one.
    pub(crate) fn default_seed(&self, seed: Option<u64>) {
        self.seed.set(self.common.seed.or(seed).unwrap_or(0));
    }

    /// The wanted error, relative to the values.
    pub(crate) fn wanted_error(&self) -> Option<f64> {
        self.common.long.error.map(|fraction| fraction.0)
    }

    /// The samples that a solver's own setting asks for. Without that, a wanted error lifts the limit of the file or the default.
    pub(crate) fn samples(&self, setting: Option<u64>) -> Option<u64> {
        setting.or(self.wanted_error().map(|_| UNLIMITED))
    }

    pub(crate) fn note(&self, kind: NoteKind, message: impl ToString) {
        self.add_note(Note::new(kind, message));
    }

    /// Tells the user of those of some settings that were given, and have no effect for this reason.
    pub(crate) fn note_unused(&self, names: impl IntoIterator<Item = &'static str>, reason: &str) {
        for name in names.into_iter().filter(|name| self.given.get(name).is_some()) {
            self.note(NoteKind::Input, format!("‹{name}› has no effect {reason}"));
        }
    }

    /// Passes on what a reader has said about a file.
    pub(crate) fn file_notes(&self, notes: &[String]) {
        notes.iter().for_each(|note| self.note(NoteKind::Input, note));
    }

    fn add_note(&self, note: Note) {
        self.front.note(&note);
        self.notes.borrow_mut().push(note);
    }

    /// Adds to the readable summary at once, for a solver that reports several runs.
    pub(crate) fn say(&self, text: String) {
        self.front.summary(&text);
        self.summary.borrow_mut().push(text);
    }

    /// Lets the solve go on and report, and then fail. The first failure counts.
    pub(crate) fn fail_after_report(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    /// Names inputs that no setting names, so that no result file replaces them.
    pub(crate) fn reads(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.outputs.borrow_mut().spare(paths);
    }

    /// Names result files beyond the solver's fixed ones. Call it before the work starts.
    pub(crate) fn may_write(&self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.outputs.borrow_mut().expect(names);
    }

    /// Whether anybody gets the outputs.
    pub(crate) fn wants_outputs(&self) -> bool {
        self.common.out.is_some() || self.front.keeps_outputs()
    }

    /// Lets `make` give outputs, if they are wanted. If that fails, no file changes, and the solve still reports.
    pub(crate) fn write(&self, make: impl FnOnce(&mut Outputs) -> Result<()>) {
        if let Err(error) = self.outputs.borrow_mut().add(make) {
            self.fail_after_report(error);
        }
    }

    /// Does all that can fail before the work, so that no result is computed and then lost. A GPU counts as working only if
    /// it passes the `trial`, which loads what the solver needs beyond the runtime. Only the first call does anything.
    pub(crate) fn start_with(&self, trial: &dyn Fn(&Device) -> Result<()>) -> Result<&Device> {
        if self.devices.get().is_none() {
            self.outputs.borrow().check_patterns()?;
            let settings = &self.common.devices;
            let devices = self.keep(settings.clone(), || match self.solver.runs {
                Runs::OnHost => Ok(vec![self.front.open(None)?]),
                _ => settings.open(self.front, &|note| self.add_note(note), trial),
            })?;
            self.outputs.borrow_mut().prepare(self.jobs.borrow().file.as_deref())?;
            self.front.start(self.jobs.borrow().file.is_some())?;
            self.open_checkpoint()?;
            self.devices.get_or_init(|| devices);
        }
        Ok(&self.devices()[0])
    }

    /// The first device, which does whatever is no job. Asking for it [starts](Self::start_with) the work.
    pub(crate) fn device(&self) -> Result<&Device> {
        self.start_with(&|_| Ok(()))
    }

    /// Stands for the devices in the key of a value that is kept on them.
    pub(crate) fn on_devices(&self) -> Result<Identity> {
        self.device()?;
        Ok(identity(self.devices.get().expect("the work has started")))
    }

    fn devices(&self) -> &[Device] {
        self.devices.get().map_or(&[], |devices| devices)
    }

    fn open_checkpoint(&self) -> Result<()> {
        let (mut jobs, long) = (self.jobs.borrow_mut(), &self.common.long);
        let is_follower = self.front.cluster().is_some_and(|cluster| cluster.rank() > 0);
        let Some(file) = jobs.file.as_ref().filter(|_| !is_follower) else { return Ok(()) };
        let mut checkpoint =
            long.checkpoint_every.into_iter().fold(Checkpoint::open(file)?, Checkpoint::with_interval);
        if long.shard.is_some() {
            let settings = self.given.json(Common::is_of_the_problem);
            checkpoint = checkpoint
                .with_note(json!(Stored::Settings { solver: self.solver.name.into(), settings }).to_string());
        }
        jobs.checkpoint = Some(checkpoint);
        Ok(())
    }

    /// Does work that cannot be stopped on the way, and counts its time.
    pub(crate) fn timed<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.device()?.stream().synchronize()?;
        let started = Instant::now();
        let result = work()?;
        self.device()?.stream().synchronize()?;
        self.jobs.borrow_mut().seconds += started.elapsed().as_secs_f64();
        Ok(result)
    }

    /// Such as `cuda:0,cpu`.
    fn device_names(&self) -> String {
        Vec::from_iter(self.devices().iter().map(Device::to_string)).join(",")
    }

    fn ranks(&self) -> usize {
        self.front.cluster().map_or(1, |cluster| cluster.size())
    }

    /// The devices, with the number of ranks.
    pub(crate) fn place(&self) -> String {
        let ranks = if self.ranks() > 1 { format!(", in {} ranks", self.ranks()) } else { String::new() };
        self.device_names() + &ranks
    }

    /// Names and texts in two columns, and last the time.
    fn say_lines(&self, mut lines: Vec<(&str, String)>) {
        lines.push(("time", format!("{:.3} s on {}", self.jobs.borrow().seconds, self.place())));
        let width = lines.iter().map(|line| line.0.len() + 2).max().unwrap_or(0);
        let lines = lines.iter().map(|(name, text)| format!("{:<width$}{text}", name.replace('_', " ")));
        self.say(Vec::from_iter(lines).join("\n"));
    }

    fn finish(self, report: Result<Report>) -> Result<Outcome> {
        // Outputs that were given are whole, even if a later step has failed.
        let written = self.outputs.borrow_mut().finish(&|note| self.add_note(note));
        let outputs = written.unwrap_or_else(|error| {
            self.fail_after_report(error);
            Vec::new()
        });
        let (mut settings, results, digest) = match report {
            Ok(Report { settings, results, digest, lines }) => {
                if !lines.is_empty() {
                    self.say_lines(lines);
                }
                (settings, results, Some(digest))
            }
            Err(_) if self.jobs.borrow().has_ended_shard => (json!({}), json!({}), None),
            Err(error) => {
                return Err(self
                    .failure
                    .into_inner()
                    .filter(|_| error.kind == ErrorKind::Interrupted)
                    .unwrap_or(error));
            }
        };
        let (mut jobs, mut run) = (self.jobs.take(), Value::Null);
        if self.solver.runs > Runs::OnHost {
            settings["threads"] = self.devices().first().map(Device::threads).into();
            run = json!({
                "device": self.device_names(),
                "seed": self.seed.get(),
                "seconds": jobs.seconds,
                "interrupted": jobs.is_interrupted,
                "runner": jobs.json(&self.common.long, self.ranks()),
            });
        }
        let (remarks, closed) = (jobs.remarks(&self.common.long), jobs.close());
        let (summary, notes) = (self.summary.take().join("\n"), self.notes.take());
        let failure = self.failure.into_inner().or(closed.err());
        Ok(Outcome { settings, results, digest, run, summary, remarks, notes, outputs, failure })
    }
}
