//! The flags that every solver takes.

use crate::failure::Failure;
use crate::running::{DeviceChoice, RunFlags};
use astragal_gpu_runtime::{Device, Precision};
use clap::{Args, ValueEnum};
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// auto takes a GPU where one works, else the CPU. all, or a list such as cuda:0,cuda:1,cpu, shares the work
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda|cuda:N|all|LIST")]
    device: DeviceChoice,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// One seed gives the same bits on every device
    #[arg(long, default_value = "0", value_name = "N", value_parser = astragal_files::parse_count)]
    pub seed: u64,
    /// Write result files into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub run: RunFlags,
}

/// A count of at least 1, which may be written as `1e8` or `2^20`.
pub(crate) fn positive_count(text: &str) -> Result<u64, String> {
    let power = text.strip_prefix("2^").and_then(|exponent| 1u64.checked_shl(exponent.parse().ok()?));
    power
        .map_or_else(|| astragal_files::parse_count(text), Ok)
        .and_then(|count| if count > 0 { Ok(count) } else { Err("it must be at least 1".into()) })
}

/// A count that fits in 32 bits.
pub(crate) fn small_count(text: &str) -> Result<u32, String> {
    astragal_files::parse_count(text)?.try_into().map_err(|_| "it is too large".into())
}

/// A flag's value as it is typed.
pub(crate) fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Common {
    /// Opens the devices, and lets `prepare` load what the command needs on each.
    pub(crate) fn open_devices(
        &self,
        prepare: impl Fn(&Device) -> Result<(), Failure>,
    ) -> Result<Vec<Device>, Failure> {
        self.run.refuse_copies()?;
        self.device.open(|device| {
            let device = self.threads.into_iter().map(usize::from).try_fold(device, Device::with_threads)?;
            prepare(&device).map(|()| device)
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Answer {
    Yes,
    No,
}

/// For the solvers that offer both precisions.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum PrecisionFlag {
    F32,
    F64,
}

/// `--precision`, for the solvers that choose it from the problem.
#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct PrecisionChoice {
    /// The float type to compute in [default: f32 where that resolves the problem, else f64]
    #[arg(long)]
    precision: Option<PrecisionFlag>,
}

impl PrecisionChoice {
    /// The problem, with the flag's precision if there is one.
    pub(crate) fn apply<P>(self, problem: P, with_precision: fn(P, Precision) -> P) -> P {
        self.precision.map(PrecisionFlag::precision).into_iter().fold(problem, with_precision)
    }
}

pub(crate) fn precision_name(precision: Precision) -> &'static str {
    if precision == Precision::F32 { PrecisionFlag::F32 } else { PrecisionFlag::F64 }.name()
}

impl PrecisionFlag {
    pub(crate) fn precision(self) -> Precision {
        match self {
            Self::F32 => Precision::F32,
            Self::F64 => Precision::F64,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}
