//! The flags for long runs, and which commands take them.

use crate::failure::Failure;
use crate::options::positive_count;
use astragal_gpu_runtime::Shard;
use clap::{Arg, Command};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The samples of a run that only `--error` ends.
const UNLIMITED: u64 = 100_000_000_000_000;

/// The commands that run no job, that have an `--error`, and that can have one round. `--shard` names a whole run's items,
/// so it is not for commands whose later jobs depend on the first.
const WITHOUT_JOB: [&str; 4] = ["lu", "solve", "pinv", "random"];
const WITH_ERROR: [&str; 8] =
    ["photon", "imaging", "diffusion", "sensors", "neutron", "integrate", "price", "buddhabrot"];
const ALSO_WITH_SHARDS: [&str; 3] = ["reset-words", "neighbors", "recall"];

#[derive(clap::Args)]
#[command(next_help_heading = "Long runs")]
pub(crate) struct RunFlags {
    /// Save the run here at intervals, on Ctrl-C and on SIGTERM. The same command then resumes it, on any device
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// How often to save [default: 60, or more seldom where saving is slow]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub(super) checkpoint_every: Option<Duration>,
    /// Go on until the standard errors of the main results are this fraction of their values
    #[arg(long, value_name = "REL", value_parser = fraction, allow_negative_numbers = true)]
    pub error: Option<f64>,
    /// Stop after so long, at a point that --stop-at can repeat
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub(super) time: Option<Duration>,
    /// Stop after so many samples or rounds, as a run with --time has reported
    #[arg(long, value_name = "N", value_parser = work, value_delimiter = ',')]
    pub(super) stop_at: Vec<u64>,
    /// Do only part I of N, for `astragal merge`. It goes to the --checkpoint, or else into --out
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub(super) shard: Option<Shard>,
    /// How `astragal merge` hands its files to the shards' command
    #[arg(long, hide = true, conflicts_with = "shard")]
    pub(super) merged: Vec<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("expected a number of seconds, such as 3600")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let fraction = text.parse().ok().filter(|&fraction: &f64| fraction > 0.0 && fraction.is_finite());
    fraction.ok_or("the wanted error must be positive and finite, such as 1e-3")
}

fn work(text: &str) -> Result<u64, String> {
    if text == "end" { Ok(u64::MAX) } else { positive_count(text) }
}

fn shard(text: &str) -> Result<Shard, String> {
    let numbers =
        text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    let (number, count) = numbers.ok_or("expected a shard's number and their count, such as 2/8")?;
    Shard::new(number, count).map_err(|error| error.to_string())
}

impl RunFlags {
    /// The samples that a command's own flag asks for. Without that, `--error` lifts the limit of the file or the default.
    pub(crate) fn samples(&self, flag: Option<u64>) -> Option<u64> {
        flag.or(self.error.map(|_| UNLIMITED))
    }

    /// Refuses to do a whole job in each of several tasks.
    pub(crate) fn refuse_copies(&self) -> Result<(), Failure> {
        if self.shard.is_some() { Ok(()) } else { super::cluster::refuse_copies() }
    }

    /// Where the run is saved.
    pub(super) fn file(&self, out: Option<&Path>) -> Result<Option<PathBuf>, Failure> {
        let for_shard = |(shard, out): (Shard, &Path)| {
            out.join(format!("shard-{}.astragal", shard.to_string().replace('/', "-of-")))
        };
        let file = self.checkpoint.clone().or(self.shard.zip(out).map(for_shard));
        let problem = match (&file, self.shard) {
            (_, Some(_)) if self.error.is_some() || !self.stop_at.is_empty() => {
                "a shard has fixed items, so it takes no --error or --stop-at"
            }
            (None, Some(_)) => "--shard needs a place for its result: give --out DIR or --checkpoint FILE",
            (None, None) if self.checkpoint_every.is_some() => "--checkpoint-every needs --checkpoint FILE",
            _ => return Ok(file),
        };
        Err(Failure::Input(problem.into()))
    }
}

/// Hides and refuses those of these flags that mean nothing to a command.
pub(crate) fn restrict_flags(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let applies = |flag: &str| match flag {
        "checkpoint" | "checkpoint_every" | "time" | "stop_at" => !WITHOUT_JOB.contains(&&*name),
        "error" => WITH_ERROR.contains(&&*name),
        "shard" | "merged" => WITH_ERROR.contains(&&*name) || ALSO_WITH_SHARDS.contains(&&*name),
        _ => true,
    };
    command.mut_args(|flag| match flag.get_id().as_str() {
        id if applies(id) => flag,
        "checkpoint" | "merged" => refusing::<PathBuf>(flag),
        "checkpoint_every" | "time" => refusing::<Duration>(flag),
        "stop_at" => refusing::<u64>(flag),
        "error" => refusing::<f64>(flag),
        _ => refusing::<Shard>(flag),
    })
}

/// clap checks the type of an absent flag too, so this has to keep it.
fn refusing<T: Clone + Send + Sync + 'static>(flag: Arg) -> Arg {
    flag.hide(true).value_parser(|_: &str| Err::<T, _>("this command does not take that flag"))
}
