//! `photon` for an MCX input file. Lengths are in mm and times in seconds, as they are there.

use super::detectors::{self, Units};
use super::sets::{Property, Sets};
use super::sweep::{Run, Sweep};
use super::{Photon, expect_files, names, report::headline, resolved};
use crate::plot::Section;
use crate::prelude::*;
use astragal_montecarlo::photon::{McxFile, Medium, Quantity, VoxelProblem, VoxelResult};

const MM_PER_CM: f64 = 10.0;
const PS_PER_S: f64 = 1e12;
const UNITS: Units = Units { per_cm: MM_PER_CM, in_ps: PS_PER_S };
const AXES: [&str; 3] = ["x", "y", "z"];

pub(super) fn solve(settings: &Photon, session: &Session<'_>) -> Result<Report> {
    let path = &settings.file;
    let file = session.keep(path.clone(), || Ok(McxFile::read(path)?))?;
    file.notes.iter().for_each(|text| session.note(NoteKind::Input, format!("{}: {text}", path.display())));
    session.reads(&file.files);
    session.default_seed(file.seed);
    if settings.time_bins.is_some() {
        fail!(Setting, "‹time_bins› is for layers; an MCX file has its gates in Forward");
    } else if !settings.detector.is_empty() {
        fail!(Setting, "‹detector› is for layers; an MCX file has its detectors in Optode");
    }
    let Some(photons) = session.samples(settings.photons).or(file.photons) else {
        fail!(Setting, "{} has no Session.Photons; give ‹photons›", path.display())
    };
    let problem = settings.precision.into_iter().fold(file.problem.clone(), VoxelProblem::with_precision);
    let problem = problem.with_bin_errors(settings.bin_errors)?;
    let name = &names::stems([file.name.as_str()].into_iter()).remove(0);
    if let Some(table) = &settings.sweep {
        let (media, detectors) = (problem.media().len() - 1, problem.detectors().len());
        let sets = &Sets::read(session, (table, settings.dialect.dialect()), [media, detectors], false)?;
        let problem = problem.with_fluence(settings.fluence);
        return sweep(&Sweep { session, settings, sets, name, photons, units: UNITS }, &file, &problem);
    }

    expect(session, name, &file);
    let light =
        session.solve(&problem.job(session.seed(), photons)?, Task::new(name).judged_by(main_results))?;
    let report = report(name, &file, &light, session.seed().value());
    let mut text = headline(name, light.photons, &session.place(), session.seconds());
    let totals = totals(&light).into_iter().filter(|total| total.0 == "absorbed" || total.1.value > 0.0);
    totals.for_each(|(key, total)| text += &format!("  {key:<22}{total}\n"));
    session.say(text + &detectors::summary(&light.detections));
    let resolved = resolved(&[photons], [problem.precision()]);
    let (whole, name) = (Report::new(light.digest(), json!({ "runs": [report] }), Vec::new()), name.clone());
    session.write_later(move |out| {
        detectors::write(out, &name, &[&light.detections], false, UNITS)?;
        write(out, &name, &file, &light, &report)
    });
    Ok(whole.resolved(resolved))
}

fn sweep(sweep: &Sweep<'_>, file: &McxFile, problem: &VoxelProblem) -> Result<Report> {
    let seed = sweep.session.seed();
    let media =
        sweep.sets.apply(&problem.media()[1..], |medium: &mut Medium, property, value| match property {
            Property::RefractiveIndex => medium.refractive_index = value,
            Property::Absorption => medium.absorption = value * MM_PER_CM,
            Property::Scattering => medium.scattering = value * MM_PER_CM,
            Property::Anisotropy => medium.anisotropy = value,
            Property::Thickness => unreachable!("the table of a volume has none"),
        });
    sweep.own_stems().for_each(|stem| expect(sweep.session, &stem, file));
    sweep.run(
        problem.sweep_job(&media, seed, sweep.photons),
        main_results,
        |name, light: &VoxelResult| {
            let (totals, report) = (totals(light).to_vec(), report(name, file, light, seed.value()));
            let (precision, digest) = (light.problem().precision(), light.digest());
            Run { photons: light.photons, precision, totals, detections: &light.detections, digest, report }
        },
        |out, results, runs| {
            let mut sets = sweep.own_stems().zip(results).zip(runs);
            sets.try_for_each(|((stem, light), run)| write(out, &stem, file, light, &run.report))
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

fn expect(session: &Session<'_>, stem: &str, file: &McxFile) {
    expect_files(
        session,
        stem,
        &["run.json", "mc2", "detected.csv", "xy.png", "xz.png", "yz.png"],
        &[quantity(file)],
    );
}

fn write(out: &mut Outputs, stem: &str, file: &McxFile, light: &VoxelResult, report: &Value) -> Result<()> {
    let (output, gates) = (file.output(light), light.problem().gates());
    out.file(&format!("{stem}.run.json"), |file| writeln!(file, "{report:#}"))?;
    out.file(&format!("{stem}.mc2"), |file| McxFile::write_mc2_to(&output, file))?;
    let voxel_size = light.problem().voxel_size() * MM_PER_CM;
    let [x, y, z] = &AXES.map(|name| Axis::binned(name, "mm", 0.0, voxel_size));
    let time = &Axis::binned("time", "s", gates.start / PS_PER_S, gates.step / PS_PER_S);
    let unit = match file.quantity {
        Quantity::Fluence if file.normalized => "1/mm²",
        Quantity::FluenceRate if file.normalized => "1/(mm² s)",
        _ => "",
    };
    out.field(&format!("{stem}.{}", quantity(file)), &output, unit, &[x, y, z, time])?;
    drop(output);

    // The three planes through the brightest voxel.
    let fluence = light.fluence().value.sum_axis(ndarray::Axis(3)) / (MM_PER_CM * MM_PER_CM);
    let brightest = fluence.indexed_iter().max_by(|one, other| one.1.total_cmp(other.1));
    let brightest: [usize; 3] = brightest.map(|voxel| voxel.0.into()).unwrap_or_default();
    let labels = AXES.map(|axis| format!("{axis} (mm)"));
    let side = |axis: usize| (labels[axis].as_str(), 0.0..fluence.shape()[axis] as f64 * voxel_size);
    [[0, 1, 2], [0, 2, 1], [1, 2, 0]].into_iter().try_for_each(|[across, down, fixed]| {
        let level = (brightest[fixed] as f64 + 0.5) * voxel_size;
        let title = format!("Fluence per energy (1/mm²) at {} = {:?} mm", AXES[fixed], level as f32);
        let values = fluence.index_axis(ndarray::Axis(fixed), brightest[fixed]).to_owned();
        out.plot(
            &format!("{stem}.{}{}", AXES[across], AXES[down]),
            Section::new(&title, values, [side(across), side(down)]),
        )
    })
}
