//! `astragal photon FILE.json`: an MCX input file. Lengths are in mm and times in seconds, as they are there.

use super::detectors::{self, Units};
use super::sets::{Property, Sets};
use super::sweep::{Run, Sweep};
use super::{Arguments, names, report::headline};
use crate::console::note;
use crate::failure::Failure;
use crate::fields::write_arrays;
use crate::plot::Section;
use crate::running::Task;
use crate::solving::{Solving, spare_inputs};
use astragal_files::write_whole;
use astragal_gpu_runtime::{Estimate, Seed};
use astragal_montecarlo::photon::{McxFile, Medium, Quantity, VoxelProblem, VoxelResult};
use ndarray::{Array3, Axis};
use serde_json::{Value, json};
use std::path::PathBuf;

const MM_PER_CM: f64 = 10.0;
const PS_PER_S: f64 = 1e12;
const UNITS: Units = Units { per_cm: MM_PER_CM, in_ps: PS_PER_S };

pub(super) fn run(mut arguments: Arguments) -> Result<(), Failure> {
    let file = McxFile::read(&arguments.file)?;
    file.notes.iter().for_each(|text| note(format!("{}: {text}", arguments.file.display())));
    if let Some(seed) = file.seed.filter(|_| !arguments.has_seed) {
        arguments.common.seed = seed;
    }
    let arguments = &arguments;
    let Arguments { file: path, common, precision, bin_errors, .. } = arguments;
    if arguments.time_bins.is_some() {
        return Err(Failure::Input("--time-bins is for layers; an MCX file has its gates in Forward".into()));
    }
    if !arguments.detector.is_empty() {
        return Err(Failure::Input(
            "--detector is for layers; an MCX file has its detectors in Optode".into(),
        ));
    }
    let no_count = || Failure::Input(format!("{} has no Session.Photons; give --photons", path.display()));
    let photons = common.run.samples(arguments.photons).or(file.photons).ok_or_else(no_count)?;
    let problem =
        precision.apply(file.problem.clone(), VoxelProblem::with_precision).with_bin_errors(*bin_errors)?;
    let name = names::stems([file.name.as_str()].into_iter()).remove(0);
    if let Some(table) = &arguments.sweep {
        let sets = Sets::read(
            table,
            arguments.dialect,
            problem.media().len() - 1,
            problem.detectors().len(),
            false,
        )?;
        return sweep(
            &Sweep { arguments, sets: &sets, name: &name, photons, units: UNITS },
            &file,
            &problem.with_fluence(arguments.fluence),
        );
    }
    spare_inputs([path], common.out.as_deref(), &[format!("{name}.run.json")])?;

    let mut solving = Solving::start(common)?;
    let (light, seconds) = solving
        .solve(&problem.job(Seed::new(common.seed), photons)?, Task::new(&name).judged_by(main_results))?;
    let (report, digest) = (report(&name, &file, &light, common.seed), light.digest());
    let written = solving.out().iter().try_for_each(|folder| {
        let path = |suffix: &str| folder.join(format!("{name}.{suffix}"));
        detectors::write(&path("detected.csv"), &[&light.detections], false, UNITS)?;
        write(path, &file, &light, &report)
    });

    let mut text = headline(&name, light.photons, &solving.place(), seconds);
    let totals = totals(&light).into_iter().filter(|total| total.0 == "absorbed" || total.1.value > 0.0);
    totals.for_each(|(key, total)| text += &format!("  {key:<22}{total}\n"));
    text += &detectors::summary(&light.detections);
    let printed = solving.summarise(&text);
    written.and(printed).and(solving.finish(
        arguments.settings(&[photons], [problem.precision()]),
        digest,
        json!({ "runs": [report] }),
    ))
}

fn sweep(sweep: &Sweep<'_>, file: &McxFile, problem: &VoxelProblem) -> Result<(), Failure> {
    let seed = sweep.arguments.common.seed;
    let media =
        sweep.sets.apply(&problem.media()[1..], |medium: &mut Medium, property, value| match property {
            Property::RefractiveIndex => medium.refractive_index = value,
            Property::Absorption => medium.absorption = value * MM_PER_CM,
            Property::Scattering => medium.scattering = value * MM_PER_CM,
            Property::Anisotropy => medium.anisotropy = value,
            Property::Thickness => unreachable!("the table of a volume has none"),
        });
    sweep.run(
        problem.sweep_job(&media, Seed::new(seed), sweep.photons),
        main_results,
        |name, light: &VoxelResult| {
            let (totals, report) = (totals(light).to_vec(), report(name, file, light, seed));
            Run {
                photons: light.photons,
                precision: light.problem().precision(),
                totals,
                detections: &light.detections,
                digest: light.digest(),
                report,
            }
        },
        |folder, results, runs| {
            let mut sets = results.iter().zip(runs).enumerate().filter(|_| sweep.arguments.fluence);
            sets.try_for_each(|(index, (light, run))| {
                write(
                    |suffix| folder.join(format!("{}.{suffix}", sweep.set_name(index))),
                    file,
                    light,
                    &run.report,
                )
            })
        },
    )
}

fn main_results(light: &VoxelResult) -> Vec<Estimate> {
    super::report::main_results(&totals(light), &light.detections)
}

fn totals(light: &VoxelResult) -> [(&'static str, Estimate); 5] {
    [
        ("specular", light.specular),
        ("absorbed", light.absorbed),
        ("escaped", light.escaped),
        ("remaining", light.remaining),
        ("missed", light.missed),
    ]
}

fn quantity(file: &McxFile) -> &'static str {
    match file.quantity {
        Quantity::Fluence => "fluence",
        Quantity::Energy => "energy",
        _ => "flux",
    }
}

fn report(name: &str, file: &McxFile, light: &VoxelResult, seed: u64) -> Value {
    let (problem, gates) = (light.problem(), light.problem().gates());
    let mut run = json!({ "name": name, "seed": seed, "photons": light.photons, "steps": light.steps });
    totals(light).into_iter().for_each(|(key, total)| run[key] = json!(total));
    run["detectors"] = detectors::json(&light.detections);
    run["problem"] = json!({
        "voxels": problem.shape(),
        "voxel_size": problem.voxel_size() * MM_PER_CM,
        "gates": { "start": gates.start / PS_PER_S, "step": gates.step / PS_PER_S, "count": gates.count },
        "output": quantity(file),
        "normalized": file.normalized,
    });
    run["digest"] = light.digest().to_string().into();
    run
}

fn write(
    path: impl Fn(&str) -> PathBuf,
    file: &McxFile,
    light: &VoxelResult,
    report: &Value,
) -> Result<(), Failure> {
    write_whole(path("run.json"), |file| writeln!(file, "{report:#}"))?;
    let output = file.output(light);
    McxFile::write_mc2(&output, path("mc2"))?;
    write_arrays(&path, quantity(file), &output)?;
    plot_slices(
        path,
        &(light.fluence().value.sum_axis(Axis(3)) / (MM_PER_CM * MM_PER_CM)),
        light.problem().voxel_size() * MM_PER_CM,
    )
}

/// The three planes through the brightest voxel.
fn plot_slices(
    path: impl Fn(&str) -> PathBuf,
    fluence: &Array3<f64>,
    voxel_size: f64,
) -> Result<(), Failure> {
    const AXES: [&str; 3] = ["x", "y", "z"];
    let brightest = fluence.indexed_iter().max_by(|one, other| one.1.total_cmp(other.1));
    let brightest: [usize; 3] = brightest.map(|voxel| voxel.0.into()).unwrap_or_default();
    [[0, 1, 2], [0, 2, 1], [1, 2, 0]].into_iter().try_for_each(|[across, down, fixed]| {
        let (labels, level) =
            (AXES.map(|axis| format!("{axis} (mm)")), (brightest[fixed] as f64 + 0.5) * voxel_size);
        let side = |axis: usize| (labels[axis].as_str(), 0.0..fluence.shape()[axis] as f64 * voxel_size);
        let section = Section {
            title: &format!("Fluence per energy (1/mm²) at {} = {:?} mm", AXES[fixed], level as f32),
            values: fluence.index_axis(Axis(fixed), brightest[fixed]),
            across: side(across),
            down: side(down),
            faces: &[],
        };
        section.write(&path(&format!("{}{}.png", AXES[across], AXES[down])))
    })
}
