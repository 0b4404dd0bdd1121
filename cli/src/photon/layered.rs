//! `astragal photon FILE.mci`: an MCML input file. Lengths are in cm and times in ps.

use super::detectors::{self, Units};
use super::sets::{Property, Sets};
use super::sweep::{Run, Sweep};
use super::{Arguments, names, output, report};
use crate::console::note;
use crate::failure::Failure;
use crate::running::Task;
use crate::solving::{Solving, spare_inputs};
use astragal_gpu_runtime::{Estimate, Hasher, Seed};
use astragal_montecarlo::photon::{Axis, Layer, LayeredProblem, LayeredResult, MciFile, MciRun};
use serde_json::json;
use std::path::Path;

const UNITS: Units = Units { per_cm: 1.0, in_ps: 1.0 };

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { file: path, common, .. } = arguments;
    let file = MciFile::read(path)?;
    file.notes.iter().for_each(note);
    let problems = (1..)
        .zip(&file.runs)
        .map(|(number, run)| problem(arguments, number, run))
        .collect::<Result<Vec<_>, _>>()?;
    let names = names::stems(file.runs.iter().map(|run| run.output_name.as_str()));
    let photons = Vec::from_iter(
        file.runs.iter().map(|run| common.run.samples(arguments.photons).unwrap_or(run.photons)),
    );
    match (&arguments.sweep, &problems[..]) {
        (Some(table), [problem]) => return sweep(arguments, table, problem, &names[0], photons[0]),
        (Some(_), _) => {
            return Err(Failure::Input(format!(
                "a sweep varies one run, and {} has {}",
                path.display(),
                problems.len()
            )));
        }
        (None, _) => {}
    }
    spare_inputs(
        [path],
        common.out.as_deref(),
        &names.iter().map(|name| format!("{name}.mco")).collect::<Vec<_>>(),
    )?;

    let mut solving = Solving::start(common)?.with_jobs(problems.len());
    let (mut digests, mut reports) = (Hasher::new(), Vec::new());
    for (index, ((&photons, problem), name)) in (0..).zip(photons.iter().zip(&problems).zip(&names)) {
        // Runs that repeat a problem are replicates, and a file's first run does not depend on what follows it.
        let seed = if index == 0 { Seed::new(common.seed) } else { Seed::new(common.seed).child(index) };
        let (light, seconds) =
            match solving.solve(&problem.job(seed, photons)?, Task::new(name).judged_by(main_results)) {
                Err(Failure::Sharded) if index + 1 < problems.len() as u64 => continue,
                outcome => outcome?,
            };
        if light.photons > 0 {
            let digest = light.digest();
            digests.digest(digest);
            let report = report::json(name, &light, seed, digest);
            let written = solving.out().iter().try_for_each(|folder| {
                output::write(folder, name, &light, &report)?;
                detectors::write(
                    &folder.join(format!("{name}.detected.csv")),
                    &[&light.detections],
                    false,
                    UNITS,
                )
            });
            // The summary is printed even if the files fail, and the other way round.
            let printed = solving.summarise(&report::summary(name, &light, &solving.place(), seconds));
            written.and(printed)?;
            reports.push(report);
        }
        if solving.is_interrupted() {
            break;
        }
    }
    solving.finish(
        arguments.settings(&photons, problems.iter().map(LayeredProblem::precision)),
        digests.finish(),
        json!({ "runs": reports }),
    )
}

fn main_results(light: &LayeredResult) -> Vec<Estimate> {
    report::main_results(&report::totals(light), &light.detections)
}

/// A run's problem, as the flags change it.
fn problem(arguments: &Arguments, number: usize, run: &MciRun) -> Result<LayeredProblem, Failure> {
    let mut grid = run.problem.grid();
    grid.bin_errors = arguments.bin_errors;
    grid.time = arguments
        .time_bins
        .zip(arguments.time_step)
        .map(|(bins, step)| Axis { bins: bins.try_into().unwrap_or(usize::MAX), step });
    if !arguments.wants_fluence() {
        grid.depth.bins = 0;
    }
    let problem =
        arguments.precision.apply(run.problem.clone(), LayeredProblem::with_precision).with_grid(grid);
    let problem = problem.and_then(|problem| problem.with_detectors(&arguments.detector));
    problem.map_err(|error| Failure::Input(format!("{}, run {number}: {error}", arguments.file.display())))
}

fn sweep(
    arguments: &Arguments,
    table: &Path,
    problem: &LayeredProblem,
    name: &str,
    photons: u64,
) -> Result<(), Failure> {
    let (sets, seed) = (
        Sets::read(table, arguments.dialect, problem.layers().len(), problem.detectors().len(), true)?,
        Seed::new(arguments.common.seed),
    );
    let layers = sets.apply(problem.layers(), |layer: &mut Layer, property, value| match property {
        Property::RefractiveIndex => layer.refractive_index = value,
        Property::Absorption => layer.absorption = value,
        Property::Scattering => layer.scattering = value,
        Property::Anisotropy => layer.anisotropy = value,
        Property::Thickness => layer.thickness = value,
    });
    let sweep = Sweep { arguments, sets: &sets, name, photons, units: UNITS };
    sweep.run(
        problem.sweep_job(&layers, seed, photons),
        main_results,
        |name, light: &LayeredResult| {
            let (digest, totals) = (light.digest(), report::totals(light).to_vec());
            Run {
                photons: light.photons,
                precision: light.problem().precision(),
                totals,
                detections: &light.detections,
                digest,
                report: report::json(name, light, seed, digest),
            }
        },
        |folder, results, runs| {
            output::write_escapes(|suffix| folder.join(format!("{name}.{suffix}")), results)?;
            let mut sets = results.iter().zip(runs).enumerate().filter(|_| arguments.fluence);
            sets.try_for_each(|(index, (light, run))| {
                output::write(folder, &sweep.set_name(index), light, &run.report)
            })
        },
    )
}
