//! `astragal imaging`. Lengths are in the scene's unit, and times in ns.

use crate::console::note;
use crate::failure::Failure;
use crate::fields::write_arrays;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name};
use crate::plot::{Axes, Curves, Section};
use crate::running::Task;
use crate::solving::{Report, Solving, number_cell, remove_stale, spare_inputs};
use astragal_files::write_whole;
use astragal_gpu_runtime::Seed;
use astragal_montecarlo::photon::{Camera, Column, Gates, ImagingProblem, ImagingResult, ImagingScene, Lens};
use ndarray::Axis;
use serde_json::json;
use std::path::{Path, PathBuf};

const PS_PER_NS: f64 = 1000.0;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The medium, the source, the target and the camera, in TOML
    scene: PathBuf,
    /// The most photons to launch, such as 1e8 [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    photons: Option<u64>,
    /// Stop as soon as this many are detected [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    detected: Option<u64>,
    /// Give every pixel a standard error, as the signal has
    #[arg(long)]
    bin_errors: bool,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { scene: path, bin_errors, precision, common, .. } = arguments;
    let scene = ImagingScene::read(path)?;
    scene.notes.iter().for_each(note);
    let (photons, wanted) =
        (common.run.samples(arguments.photons).or(scene.photons), arguments.detected.or(scene.detected));
    let photons = photons.ok_or_else(|| {
        Failure::Input(format!("{} has no photons; give the most to launch with --photons", path.display()))
    })?;
    let problem = precision
        .apply(scene.problem.clone(), ImagingProblem::with_precision)
        .with_bin_errors(*bin_errors)?;
    let job = problem.job_until(Seed::new(common.seed), photons, wanted)?;
    spare_inputs(
        &scene.files,
        common.out.as_deref(),
        &["image.npy", "image.error.npy", "frames.npy", "frames.error.npy", "detected.csv"],
    )?;
    let mut solving = Solving::start(common)?;
    let light =
        solving.solve(&job, Task::new("photons").judged_by(|light: &ImagingResult| vec![light.signal]))?.0;
    match wanted.filter(|&wanted| light.detected < wanted) {
        _ if solving.has_stopped_short() => {}
        _ if light.detected == 0 => {
            note("no photon was detected; check where the camera is and which way it faces, or launch more")
        }
        Some(wanted) => note(format!("all {photons} photons were launched before {wanted} were detected")),
        None => {}
    }

    let counters = [
        ("photons", light.photons),
        ("detected", light.detected),
        ("hit_target", light.hit_target),
        ("detected_from_target", light.detected_from_target),
        ("stopped", light.stopped),
    ];
    let mut results = json!({ "signal": light.signal, "steps": light.steps });
    counters.iter().for_each(|&(key, count)| results[key] = count.into());
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "photons": photons, "detected": wanted, "precision": precision_name(problem.precision()), "bin_errors": bin_errors }),
        results,
        digest: light.digest(),
        lines: counters
            .iter()
            .map(|&(key, count)| (key, count.to_string()))
            .chain([("signal", light.signal.to_string())])
            .collect(),
    };
    solving.conclude(report, |folder| {
        write_arrays(|name| folder.join(name), "image", &light.image)?;
        write_arrays(|name| folder.join(name), "frames", &light.frames)?;
        write_photons(&folder.join("detected.csv"), &scene, &light)?;
        let (Camera { lens, gates, .. }, [image, times]) =
            (problem.camera(), ["image.png", "times.png"].map(|name| folder.join(name)));
        lens.map_or_else(|| remove_stale(&image), |lens| plot_image(&image, lens, &light))?;
        gates.map_or_else(|| remove_stale(&times), |gates| plot_times(&times, gates, &light))
    })
}

fn write_photons(path: &Path, scene: &ImagingScene, light: &ImagingResult) -> Result<(), Failure> {
    let columns = scene.problem.columns();
    if columns.is_empty() {
        return remove_stale(path);
    }
    let unit = |column| match column {
        Column::Path | Column::Position | Column::SensorPosition | Column::TargetPath => Some(scene.unit),
        Column::Time => Some(PS_PER_NS),
        Column::Direction | Column::Weight => Some(1.0),
        _ => None,
    };
    let tables =
        Vec::from_iter(columns.iter().filter_map(|&column| Some((light.column(column)?, unit(column)))));
    Ok(write_whole(path, |file| {
        writeln!(
            file,
            "photon,{}",
            Vec::from_iter(columns.iter().flat_map(|column| column.headings()).copied()).join(",")
        )?;
        light.items.iter().enumerate().try_for_each(|(row, item)| {
            write!(file, "{item}")?;
            for (table, unit) in &tables {
                table.row(row).iter().try_for_each(|&number| match unit {
                    None if !number.is_nan() => write!(file, ",{}", number as u64),
                    _ => write!(file, ",{}", number_cell(number / unit.unwrap_or(1.0))),
                })?;
            }
            writeln!(file)
        })
    })?)
}

fn plot_image(
    path: &Path,
    Lens { pixels: (rows, columns), .. }: Lens,
    light: &ImagingResult,
) -> Result<(), Failure> {
    let (across, down) = (("x (pixels)", 0.0..columns as f64), ("y (pixels)", 0.0..rows as f64));
    Section {
        title: "The fraction of the light in each pixel",
        values: light.image.value.t(),
        across,
        down,
        faces: &[],
    }
    .write(path)
}

fn plot_times(path: &Path, gates: Gates, light: &ImagingResult) -> Result<(), Failure> {
    let frames = light.frames.value.axis_iter(Axis(2)).enumerate();
    let points = frames
        .map(|(gate, frame)| ((gates.start + (gate as f64 + 0.5) * gates.step) / PS_PER_NS, frame.sum()));
    let curves = vec![(String::new(), points.collect())];
    Curves {
        title: "Detected light",
        across: "time (ns)",
        up: "fraction in a gate",
        axes: Axes::Fitted,
        curves,
    }
    .write(path)
}
