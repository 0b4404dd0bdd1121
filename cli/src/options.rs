//! The flags that every solver takes.

use crate::console::note;
use crate::failure::Failure;
use astragal_gpu_runtime::{Device, Precision};
use clap::{Args, ValueEnum};
use std::path::PathBuf;

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// auto takes a GPU where one works, else the CPU
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda|cuda:N", value_parser = parse_device)]
    device: DeviceChoice,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// The same seed gives the same bits on every device
    #[arg(long, default_value = "0", value_name = "N", value_parser = astragal_files::parse_count)]
    pub seed: u64,
    /// Write result files into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy)]
enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

fn parse_device(text: &str) -> Result<DeviceChoice, &'static str> {
    match text {
        "auto" => Ok(DeviceChoice::Auto),
        "cpu" => Ok(DeviceChoice::Cpu),
        "cuda" => Ok(DeviceChoice::Cuda(0)),
        _ => text
            .strip_prefix("cuda:")
            .and_then(|ordinal| ordinal.parse().ok())
            .map(DeviceChoice::Cuda)
            .ok_or("expected auto, cpu, cuda or cuda:N"),
    }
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
    /// Opens the device, and lets `prepare` load what the command needs there. A GPU that was named and cannot be used
    /// is an error.
    pub(crate) fn open_device(
        &self,
        prepare: impl Fn(&Device) -> Result<(), Failure>,
    ) -> Result<Device, Failure> {
        let ready = |device: Device| -> Result<Device, Failure> {
            let device = match self.threads {
                Some(threads) => device.with_threads(threads.into())?,
                None => device,
            };
            prepare(&device).map(|()| device)
        };
        match self.device {
            DeviceChoice::Cpu => ready(Device::cpu()),
            DeviceChoice::Cuda(ordinal) => ready(Device::cuda(ordinal)?),
            DeviceChoice::Auto => {
                let gpu = match Device::auto() {
                    (_, Some(reason)) => Err(reason.into()),
                    (gpu, None) => ready(gpu),
                };
                match &gpu {
                    Ok(gpu) => note(format!("using {gpu}, {}: the first GPU that works", gpu.info().name)),
                    Err(reason) => note(format!("using the CPU: {reason}")),
                }
                gpu.or_else(|_| ready(Device::cpu()))
            }
        }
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
