//! `astragal photon`.

mod names;
mod output;
mod report;
mod voxel;

use crate::console::note;
use crate::failure::Failure;
use crate::options::{Common, PrecisionFlag, positive_count};
use crate::solving::{Solving, spare_input};
use astragal_gpu_runtime::{Hasher, Seed};
use astragal_montecarlo::photon::{Axis, LayeredProblem, MciRun, read_mci};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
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
    /// Give every bin a standard error, as the totals have
    #[arg(long)]
    bin_errors: bool,
    /// The float type that photons are followed in
    #[arg(long, default_value = "f32")]
    precision: PrecisionFlag,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { file: path, common, .. } = arguments;
    if path.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".json") {
        return voxel::run(arguments);
    }
    let file = read_mci(path)?;
    if let Some(line) = file.surplus_from_line {
        note(format!(
            "{}, line {line}: the rest is ignored, since the number of runs is {}",
            path.display(),
            file.runs.len()
        ));
    }
    let problems = (1..)
        .zip(&file.runs)
        .map(|(number, run)| arguments.problem(number, run))
        .collect::<Result<Vec<_>, _>>()?;
    let names = names::stems(file.runs.iter().map(|run| run.output_name.as_str()));
    if let Some(folder) = &common.out {
        spare_input(path, folder, &names.iter().map(|name| format!("{name}.mco")).collect::<Vec<_>>())?;
    }

    let mut solving = Solving::start(common)?;
    let (mut digests, mut reports) = (Hasher::new(), Vec::new());
    for (index, ((run, problem), name)) in (0..).zip(file.runs.iter().zip(&problems).zip(&names)) {
        // Runs that repeat a problem are replicates, and a file's first run does not depend on what follows it.
        let seed = if index == 0 { Seed::new(common.seed) } else { Seed::new(common.seed).child(index) };
        let (light, seconds) =
            solving.solve(&problem.job(seed, arguments.photons.unwrap_or(run.photons))?, name)?;
        if light.photons > 0 {
            let digest = light.digest();
            digests.digest(digest);
            let report = report::json(name, &light, seed, digest);
            let written =
                common.out.iter().try_for_each(|folder| output::write(folder, name, &light, &report));
            // The summary is printed even if the files fail, and the other way round.
            let printed = solving.summarise(&report::summary(name, &light, solving.device(), seconds));
            written.and(printed)?;
            reports.push(report);
        }
        if solving.is_interrupted() {
            break;
        }
    }
    let settings = json!({
        "file": path.to_string_lossy(),
        "photons": file.runs.iter().map(|run| arguments.photons.unwrap_or(run.photons)).collect::<Vec<_>>(),
        "precision": arguments.precision.name(),
        "bin_errors": arguments.bin_errors,
        "time_bins": arguments.time_bins,
        "time_step": arguments.time_step,
    });
    solving.finish(settings, digests.finish(), json!({ "runs": reports }))
}

impl Arguments {
    /// A run's problem, as the flags change it.
    fn problem(&self, number: usize, run: &MciRun) -> Result<LayeredProblem, Failure> {
        let mut grid = run.problem.grid();
        grid.errors = self.bin_errors;
        grid.time = self
            .time_bins
            .zip(self.time_step)
            .map(|(bins, step)| Axis { bins: bins.try_into().unwrap_or(usize::MAX), step });
        let problem = run.problem.clone().with_precision(self.precision.precision()).with_grid(grid);
        problem.map_err(|error| Failure::Input(format!("{}, run {number}: {error}", self.file.display())))
    }
}
