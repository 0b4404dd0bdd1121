//! The settings that solvers share.

use crate::catalogue::Runs;
use crate::devices::DeviceSettings;
use crate::settings::Part;
use crate::{Parameter, Result};
use astragal_gpu_runtime::Shard;
use glob::Pattern;
use std::path::PathBuf;
use std::time::Duration;

settings! {
    pub(crate) struct Common {
        devices: DeviceSettings,
        /// One seed gives the same bits on every device [default: 0, or an MCX file's RNGSeed]
        seed: Option<u64>,
        /// Write result files into this folder
        out: Option<PathBuf> => shown("DIR"),
        /// Keep only the outputs with these names, in which * stands for any text
        only: Vec<Pattern> => commas.shown("NAME,...").for_outputs,
        long: LongRun => heading("Long runs"),
    }
}

settings! {
    pub(crate) struct LongRun {
        /// Save the run here at intervals, on Ctrl-C and on SIGTERM. The same settings then resume it, on any device
        checkpoint: Option<PathBuf>,
        /// How often to save [default: 60, or more seldom where saving is slow]
        checkpoint_every: Option<Duration> => unit("seconds"),
        /// Go on until the standard errors of the main results are this fraction of their values
        error: Option<Fraction> => shown("REL"),
        /// Stop after so long, at a point that ‹stop_at› can repeat
        time: Option<Duration> => unit("seconds"),
        /// Stop after so many samples or rounds, as a run with ‹time› has reported
        stop_at: Vec<Work> => commas.positive,
        /// Do only part I of N, to be merged with the others. It goes to the ‹checkpoint›, or else into ‹out›
        shard: Option<Shard> => shown("I/N"),
    }
}

/// A wanted error, relative to the value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fraction(pub f64);

/// Samples or rounds. `end` is the most that there can be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Work(pub u64);

setting!(Duration, Number, |text| seconds(text), |time| time.as_secs_f64().into());
setting!(Fraction, Number, |text| fraction(text), |fraction| fraction.0.into());
setting!(Work, Count, |text| if text == "end" { Ok(u64::MAX) } else { u64::parse(text) }.map(Self), |work| {
    work.0.into()
});
setting!(Shard, Text, |text| shard(text), |shard| shard.to_string().into());
setting!(Pattern, Text, |text| Pattern::new(text).map_err(|error| error.msg.into()), |it| it.as_str().into());

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("expected a number of seconds, such as 3600".into())
}

fn fraction(text: &str) -> Result<Fraction, String> {
    let fraction = text.parse().ok().filter(|&fraction: &f64| fraction > 0.0 && fraction.is_finite());
    fraction.map(Fraction).ok_or("the wanted error must be positive and finite, such as 1e-3".into())
}

fn shard(text: &str) -> Result<Shard, String> {
    let numbers =
        text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    let (number, count) = numbers.ok_or("expected a shard's number and their count, such as 2/8")?;
    Shard::new(number, count).map_err(|error| error.to_string())
}

impl Common {
    /// The common settings that mean something to a solver.
    pub(crate) fn parameters_for(runs: Runs) -> Vec<Parameter> {
        let least = |name| match name {
            "out" | "only" => Runs::OnHost,
            "device" | "threads" | "seed" => Runs::Whole,
            "shard" => Runs::InShards,
            "error" => Runs::ToAnError,
            _ => Runs::AsJobs,
        };
        let mut all = Vec::new();
        Self::describe(Parameter::default().heading("Common options"), None, &mut all);
        all.retain(|parameter| runs >= least(parameter.name));
        all
    }

    /// Whether a setting says what is solved, and not how one process runs.
    pub(super) fn is_of_the_problem(name: &str) -> bool {
        ["seed", "only"].contains(&name) || Self::names().all(|common| common != name)
    }

    /// Where the run is saved.
    pub(super) fn checkpoint_file(&self) -> Result<Option<PathBuf>> {
        let LongRun { checkpoint, checkpoint_every, error, stop_at, shard, .. } = &self.long;
        let for_shard = |(shard, out): (Shard, &PathBuf)| {
            out.join(format!("shard-{}.astragal", shard.to_string().replace('/', "-of-")))
        };
        match (checkpoint.clone().or(shard.zip(self.out.as_ref()).map(for_shard)), shard) {
            (_, Some(_)) if error.is_some() || !stop_at.is_empty() => {
                fail!(Setting, "a shard has fixed items, so it takes no ‹error› or ‹stop_at›")
            }
            (None, Some(_)) => {
                fail!(Setting, "‹shard› needs a place for its result: give ‹out=DIR› or ‹checkpoint=FILE›")
            }
            (None, None) if checkpoint_every.is_some() => {
                fail!(Setting, "‹checkpoint_every› needs ‹checkpoint=FILE›")
            }
            (file, _) => Ok(file),
        }
    }
}
