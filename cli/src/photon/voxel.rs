//! `astragal photon FILE.json`: an MCX input file. Lengths are in mm and times in seconds, as they are there.

use super::{Arguments, names, output::write_arrays, report::headline};
use crate::failure::Failure;
use crate::plot::Section;
use crate::solving::{Solving, spare_input};
use astragal_files::write_whole;
use astragal_gpu_runtime::{Estimate, Seed};
use astragal_montecarlo::photon::{Detections, McxFile, Quantity, VoxelResult, read_mcx};
use ndarray::{Array3, Axis};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const MM_PER_CM: f64 = 10.0;
const PS_PER_S: f64 = 1e12;

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { file: path, common, precision, bin_errors, .. } = arguments;
    if arguments.time_bins.is_some() {
        return Err(Failure::Input("--time-bins is for layers; an MCX file has its gates in Forward".into()));
    }
    let file = read_mcx(path)?;
    let no_count = || Failure::Input(format!("{} has no Session.Photons; give --photons", path.display()));
    let photons = arguments.photons.or(file.photons).ok_or_else(no_count)?;
    let problem = file.problem.clone().with_precision(precision.precision()).with_bin_errors(*bin_errors)?;
    let name = names::stems([file.name.as_str()].into_iter()).remove(0);
    common.out.iter().try_for_each(|folder| spare_input(path, folder, &[format!("{name}.run.json")]))?;

    let mut solving = Solving::start(common)?;
    let (light, seconds) = solving.solve(&problem.job(Seed::new(common.seed), photons)?, &name)?;
    let (report, digest) = (report(&name, &file, &light, common.seed), light.digest());
    let written = common.out.iter().try_for_each(|folder| {
        write(|suffix| folder.join(format!("{name}.{suffix}")), &file, &light, &report)
    });

    let mut text = headline(&name, light.photons, solving.device(), seconds);
    let detectors =
        (1..).zip(light.detections.signals()).map(|(number, signal)| (format!("detector {number}"), signal));
    let totals = totals(&light).into_iter().filter(|total| total.0 == "absorbed" || total.1.value > 0.0);
    for (label, estimate) in totals.map(|(key, total)| (key.to_owned(), total)).chain(detectors.take(20)) {
        text += &format!("  {label:<22}{estimate}\n");
    }
    let printed = solving.summarise(&text);
    let settings = json!({ "file": path.to_string_lossy(), "photons": [photons], "precision": precision.name(), "bin_errors": bin_errors });
    written.and(printed).and(solving.finish(settings, digest, json!({ "runs": [report] })))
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
    let (problem, detections, gates) = (light.problem(), &light.detections, light.problem().gates());
    let mut run = json!({ "name": name, "seed": seed, "photons": light.photons, "steps": light.steps });
    totals(light).into_iter().for_each(|(key, total)| run[key] = json!(total));
    let mut counts = vec![0; problem.detectors().len()];
    detections.detectors.iter().for_each(|&detector| counts[detector] += 1);
    run["detectors"] = counts
        .iter()
        .zip(detections.signals())
        .map(|(count, signal)| json!({ "photons": count, "signal": signal }))
        .collect();
    run["problem"] = json!({
        "voxels": problem.shape(),
        "voxel_size": problem.voxel_size() * MM_PER_CM,
        "gates": { "start": gates.start / PS_PER_S, "step": gates.step / PS_PER_S, "count": gates.count },
        "output": quantity(file),
        "normalised": file.normalised,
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
    write_whole(&path("run.json"), |file| writeln!(file, "{report:#}"))?;
    let output = file.output(light);
    McxFile::write_mc2(&output, &path("mc2"))?;
    write_arrays(&path, quantity(file), &output)?;
    if !light.problem().detectors().is_empty() {
        write_detections(&path("detected.csv"), &light.detections)?;
    }
    plot_slices(
        path,
        &(light.fluence().value.sum_axis(Axis(3)) / (MM_PER_CM * MM_PER_CM)),
        light.problem().voxel_size() * MM_PER_CM,
    )
}

fn write_detections(path: &Path, found: &Detections) -> Result<(), Failure> {
    let media = || 1..=found.path_lengths.ncols();
    let names = media()
        .map(|medium| format!(",path{medium}"))
        .chain(media().map(|medium| format!(",scatterings{medium}")));
    Ok(write_whole(path, |file| {
        writeln!(file, "photon,detector,weight,time,x,y,z,dx,dy,dz{}", names.collect::<String>())?;
        for (row, item) in found.items.iter().enumerate() {
            write!(
                file,
                "{item},{},{:?},{:?}",
                found.detectors[row] + 1,
                found.weights[row],
                found.times[row] / PS_PER_S
            )?;
            for (numbers, factor) in
                [(&found.positions, MM_PER_CM), (&found.directions, 1.0), (&found.path_lengths, MM_PER_CM)]
            {
                numbers.row(row).iter().try_for_each(|number| write!(file, ",{:?}", number * factor))?;
            }
            found.scatterings.row(row).iter().try_for_each(|count| write!(file, ",{count}"))?;
            writeln!(file)?;
        }
        Ok(())
    })?)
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
