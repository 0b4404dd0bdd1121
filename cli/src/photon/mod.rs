//! `astragal photon`.

mod detectors;
mod layered;
mod names;
mod output;
mod report;
mod sets;
mod sweep;
mod voxel;

use crate::failure::Failure;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name};
use astragal_gpu_runtime::Precision;
use astragal_montecarlo::photon::Detector;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(mut_arg("seed", |seed| seed.help("The same seed gives the same bits on every device. An MCX file's RNGSeed replaces the default")))]
pub(crate) struct Arguments {
    /// An MCML input file (.mci), with one run or several, or an MCX input file (.json)
    file: PathBuf,
    /// Photons in each run, such as 1e8 [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    photons: Option<u64>,
    /// Also bin the escaping light by time, in this many bins
    #[arg(long, value_name = "N", value_parser = positive_count, requires = "time_step")]
    time_bins: Option<u64>,
    /// The width of a time bin, in picoseconds
    #[arg(long, value_name = "PS", requires = "time_bins")]
    time_step: Option<f64>,
    /// A detector on layers, in cm, such as r=0.1,x=1; also y=, inner=, na= and side=bottom. It may be repeated
    #[arg(long, value_name = "SETTINGS", value_parser = detectors::parse)]
    detector: Vec<Detector>,
    /// Run once for each row of a table whose columns are optical properties, such as mua1 and mus1
    #[arg(long, value_name = "TABLE")]
    sweep: Option<PathBuf>,
    #[command(flatten)]
    dialect: crate::table_input::DialectFlags,
    /// In a sweep, also find each set's fluence, and write the files of a lone run for each
    #[arg(long, requires = "sweep")]
    fluence: bool,
    /// Give every bin a standard error, as the totals have
    #[arg(long)]
    bin_errors: bool,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
    /// Whether `--seed` was given. If not, an MCX file may set the seed.
    #[arg(skip)]
    pub has_seed: bool,
}

pub(crate) fn run(arguments: Arguments) -> Result<(), Failure> {
    match astragal_files::ending(&arguments.file) == "json" {
        true => voxel::run(arguments),
        false => layered::run(&arguments),
    }
}

impl Arguments {
    fn wants_fluence(&self) -> bool {
        self.sweep.is_none() || self.fluence
    }

    /// With the photons of each of the file's runs. The precision is `f64` if that of any run is.
    fn settings(&self, photons: &[u64], precisions: impl IntoIterator<Item = Precision>) -> Value {
        let widest =
            precisions.into_iter().find(|&precision| precision == Precision::F64).unwrap_or_default();
        json!({
            "file": self.file.to_string_lossy(),
            "photons": photons,
            "precision": precision_name(widest),
            "bin_errors": self.bin_errors,
            "time_bins": self.time_bins,
            "time_step": self.time_step,
            "detectors": self.detector.iter().map(detectors::settings).collect::<Value>(),
            "sweep": self.sweep.as_ref().map(|table| table.to_string_lossy()),
        })
    }
}
