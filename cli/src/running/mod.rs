//! How the program runs jobs: on which devices and ranks, with which checkpoint, and up to where.

pub(crate) mod cluster;
mod devices;
mod flags;
mod launcher;
pub(crate) mod merge;
mod signals;
mod task;

pub(crate) use devices::DeviceChoice;
pub(crate) use flags::{RunFlags, restrict_flags};
pub(crate) use signals::interrupted_status;
pub(crate) use task::Task;

use crate::console::{note, progress_bar};
use crate::failure::Failure;
use crate::options::Common;
use astragal_gpu_runtime::{Checkpoint, Control, Device, Job, JobShape, Progress, Run, Setback, Status};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use task::Role;

/// What the jobs of one command share.
pub(crate) struct Runner<'a> {
    flags: &'a RunFlags,
    /// At least one.
    pub devices: Vec<Device>,
    cancel: Arc<AtomicBool>,
    checkpoint: Option<Checkpoint>,
    file: Option<PathBuf>,
    /// The main jobs, which share the time limit, and how each has ended so far.
    pub main_jobs: usize,
    endings: Vec<Status>,
    pub is_interrupted: bool,
    pub seconds: f64,
    is_resumed: bool,
    mixes_revisions: bool,
    /// Whether all jobs have met `--error`.
    pub reached_error: Option<bool>,
    /// Whether `--error` has ended on a result that no sample had scored.
    has_stayed_zero: bool,
    setbacks: Vec<Setback>,
}

impl<'a> Runner<'a> {
    pub(crate) fn start(options: &'a Common, devices: Vec<Device>) -> Result<Self, Failure> {
        let (flags, file) = (&options.run, options.run.file(options.out.as_deref())?);
        let cancel = signals::listen(file.is_some())?;
        let checkpoint =
            file.as_ref().filter(|_| !cluster::is_follower()).map(Checkpoint::open).transpose()?;
        let checkpoint = checkpoint.map(|checkpoint| {
            let checkpoint = flags.checkpoint_every.into_iter().fold(checkpoint, Checkpoint::with_interval);
            flags.shard.iter().fold(checkpoint, |checkpoint, _| checkpoint.with_note(merge::own_command()))
        });
        let (endings, is_interrupted, seconds, is_resumed, mixes_revisions, reached_error, setbacks) =
            Default::default();
        Ok(Self {
            flags,
            devices,
            cancel,
            checkpoint,
            file,
            main_jobs: 1,
            endings,
            is_interrupted,
            seconds,
            is_resumed,
            mixes_revisions,
            reached_error,
            has_stayed_zero: false,
            setbacks,
        })
    }

    /// Whether Ctrl-C has been pressed, for work that then stops short by itself.
    pub(crate) fn look_for_interrupt(&mut self) -> bool {
        signals::note_work();
        self.is_interrupted |= self.cancel.load(Ordering::Relaxed);
        self.is_interrupted
    }

    /// Whether a main job has ended before its last item.
    pub(crate) fn has_stopped_short(&self) -> bool {
        self.endings.iter().any(|&ending| ending != Status::Finished)
    }

    pub(crate) fn is_last_job_done(&self) -> bool {
        self.is_interrupted || self.endings.len() >= self.main_jobs
    }

    /// Gives the next main job its share of the time that is left, and its `--stop-at`.
    fn limit<'c>(&self, mut control: Control<'c>) -> Result<Control<'c>, Failure> {
        let (RunFlags { time, stop_at, .. }, number) = (self.flags, self.endings.len());
        if stop_at.len() > self.main_jobs {
            let (numbers, runs) = (stop_at.len(), self.main_jobs);
            return Err(Failure::Input(format!("--stop-at has {numbers} numbers for {runs} runs")));
        }
        if let Some(time) = time {
            let left = time.saturating_sub(Duration::from_secs_f64(self.seconds));
            control = control.time_limit(left / self.main_jobs.saturating_sub(number).max(1) as u32);
        }
        Ok(stop_at.get(number).or(stop_at.last()).map_or(control, |&work| control.stop_at(work)))
    }

    /// Gives a job's output, which a shard does not have, and the seconds it took.
    pub(crate) fn run<J: Job>(
        &mut self,
        job: &J,
        task: Task<'_, J>,
    ) -> Result<(Option<J::Output>, f64), Failure> {
        let (Task { label, role, share, estimates, explain }, flags) = (task, self.flags);
        let (cluster, bar, setbacks) = (cluster::current(), progress_bar(label), Mutex::new(Vec::new()));
        let show = |progress: Progress| {
            let (done, all) = share(progress);
            bar.set_length(all);
            bar.set_position(done);
        };
        let tell = |setback: Setback| {
            bar.suspend(|| note(&setback));
            setbacks.lock().unwrap_or_else(PoisonError::into_inner).push(setback);
        };
        let mut control =
            Control::new().on_progress(&show).on_setback(&tell).cancel_on(&self.cancel).grace(signals::GRACE);
        signals::note_work();
        control = cluster.iter().fold(control, |control, cluster| control.across(&**cluster));
        if role == Role::Main {
            control = self.limit(control)?;
        }

        let goal = flags.error.zip(estimates.as_ref());
        let judge = goal.map(|(wanted, estimates)| {
            move |output: &J::Output, samples| task::are_within(&estimates(output), wanted, samples)
        });
        let mut run = match flags.shard {
            _ if !flags.merged.is_empty() => Run::merge(job, &flags.merged),
            Some(_) if !matches!(job.shape(), JobShape::OneRound { .. }) => {
                return Err(Failure::Input(
                    "--shard needs a job of one round, and VEGAS or a goal such as --detected takes several; use another \
                     --method, a fixed count, or mpirun".into(),
                ));
            }
            Some(shard) => Run::for_shard(job, shard),
            None => Ok(Run::new(job)),
        }
        .map_err(&explain)?;
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| role != Role::Aside) {
            run = run.with_checkpoint(checkpoint).map_err(&explain)?;
            if run.has_begun() && !std::mem::replace(&mut self.is_resumed, true) {
                self.file.iter().for_each(|file| note(format!("resuming from {}", file.display())));
            }
        }
        if run.mixes_revisions() && !std::mem::replace(&mut self.mixes_revisions, true) {
            note(
                "the saved work is that of another revision of the solver, so the digest will differ from an unbroken run's",
            );
        }
        if let Some(judge) = &judge {
            run = run.until(judge);
        }

        let status = run.advance_on(&self.devices, &control);
        bar.finish_and_clear();
        let (status, seconds) = (status.map_err(&explain)?, run.seconds());
        if status == Status::Cancelled
            && !run.has_begun()
            && self.endings.is_empty()
            && job.shape() == JobShape::Undivided
        {
            return Err(Failure::Interrupted("there is no result yet"));
        }
        let output = flags.shard.is_none().then(|| run.into_output()).transpose().map_err(&explain)?;
        if let Some(((wanted, estimates), output)) = goal.zip(output.as_ref()) {
            let estimates = estimates(output);
            let is_reached = task::are_within(&estimates, wanted, 0);
            if matches!(status, Status::Finished | Status::Accepted(_)) && !is_reached {
                match estimates.iter().any(|estimate| estimate.value == 0.0) {
                    true => self.has_stayed_zero = true,
                    false => note("the wanted error is not reached with the samples that were allowed"),
                }
            }
            self.reached_error = Some(is_reached && self.reached_error != Some(false));
        }
        self.setbacks.extend(setbacks.into_inner().unwrap_or_else(PoisonError::into_inner));
        self.endings.extend((role == Role::Main).then_some(status));
        self.is_interrupted |= status == Status::Cancelled;
        self.seconds += seconds;
        Ok((output, seconds))
    }

    /// Such as `cuda:0,cpu`.
    pub(crate) fn device_names(&self) -> String {
        Vec::from_iter(self.devices.iter().map(Device::to_string)).join(",")
    }

    /// The devices, with the number of ranks.
    pub(crate) fn place(&self) -> String {
        let ranks = cluster::current().map(|cluster| cluster.size()).filter(|&ranks| ranks > 1);
        self.device_names() + &ranks.map_or(String::new(), |ranks| format!(", in {ranks} ranks"))
    }

    /// What `--stop-at` needs to repeat the result, if a limit has stopped a job.
    fn stop_at(&self) -> Option<String> {
        let work = |ending: &Status| {
            if let Status::Stopped(work) = ending { work.to_string() } else { "end".into() }
        };
        let works = Vec::from_iter(self.endings.iter().map(work));
        (self.flags.shard.is_none() && works.iter().any(|work| work != "end")).then(|| works.join(","))
    }

    /// With their errors.
    fn failed_devices(&self) -> impl Iterator<Item = (&String, &String)> {
        self.setbacks.iter().filter_map(|setback| match setback {
            Setback::Device { device, error, .. } => Some((device, error)),
            _ => None,
        })
    }

    /// What the summary says beside the results.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let failed = self
            .failed_devices()
            .map(|(device, _)| format!("{device} failed, and the other devices took over"));
        let stopped =
            self.stop_at().map(|work| format!("stopped short; --stop-at {work} repeats this result"));
        let shard = self.flags.shard.zip(self.file.as_ref()).map(|(shard, file)| {
            let state = if self.has_stopped_short() { "unfinished" } else { "done" };
            format!("shard {shard} is {state}, in {}", file.display())
        });
        failed.chain(stopped).chain(shard).collect()
    }

    pub(crate) fn json(&self) -> Value {
        let failed = self.failed_devices().map(|(device, error)| json!({ "device": device, "error": error }));
        json!({
            "ranks": cluster::current().map_or(1, |cluster| cluster.size()),
            "checkpoint": self.file.as_ref().map(|file| file.to_string_lossy()),
            "shard": self.flags.shard.map(|shard| shard.to_string()),
            "resumed": self.is_resumed,
            "mixes_revisions": self.mixes_revisions,
            "stop_at": self.stop_at(),
            "wanted_error": self.flags.error,
            "reached_error": self.reached_error,
            "failed_devices": Vec::from_iter(failed),
        })
    }

    /// Fails if the last save has, if the run was interrupted, or if `--error` has no answer.
    pub(crate) fn close(&mut self) -> Result<(), Failure> {
        let is_saved = self.checkpoint.is_some();
        self.checkpoint.take().map_or(Ok(()), Checkpoint::close)?;
        match self.is_interrupted {
            true if is_saved => Err(Failure::Interrupted("the same command goes on from the checkpoint")),
            true => Err(Failure::Interrupted("the results cover the work done so far")),
            false if self.has_stayed_zero => Err(Failure::Input(
                "a result is still 0, so it has no relative error for --error to reach. Check that a sample can score \
                 it, or give a number of samples in place of --error"
                    .into(),
            )),
            false => Ok(()),
        }
    }
}
