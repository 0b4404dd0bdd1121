//! `astragal sensors`. Lengths are in metres and times in ns, as in the scene.

use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::matrix_input::rows_json;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name};
use crate::plot::{Axes, Curves, Section};
use crate::running::Task;
use crate::solving::{Report, Solving, number_cell, spare_inputs};
use astragal_files::{write_npy, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_montecarlo::photon::{Fit, SensorProblem, SensorResult, SensorScene};
use ndarray::Array2;
use serde_json::json;
use std::path::{Path, PathBuf};

const CM_PER_M: f64 = 100.0;
const PS_PER_NS: f64 = 1000.0;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The medium, the sensors and the sources, in TOML
    scene: PathBuf,
    /// Photons from each source, such as 1e6 [default: as in the file]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    photons: Option<u64>,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(Arguments { scene: path, photons, precision, common }: &Arguments) -> Result<(), Failure> {
    let scene = SensorScene::read(path)?;
    scene.notes.iter().for_each(note);
    let photons = common
        .run
        .samples(*photons)
        .or(scene.photons)
        .ok_or_else(|| Failure::Input(format!("{} has no photons; give --photons", path.display())))?;
    let chosen = precision.apply(scene.problem.clone(), SensorProblem::with_precision);
    let job = chosen.job(Seed::new(common.seed), photons)?;
    spare_inputs(
        &scene.files,
        common.out.as_deref(),
        &["sensors.npy", "sources.npy", "hits.npy", "times.npy", "likelihood.csv"],
    )?;
    let mut solving = Solving::start(common)?;
    let light = solving
        .solve(
            &job,
            Task::new("photons").judged_by(|light: &SensorResult| {
                (0..light.hits.nrows()).map(|source| light.detected(source)).collect()
            }),
        )?
        .0;

    let (sources, sensors) = (scene.problem.sources() / CM_PER_M, light.hits.ncols());
    let fits = scene
        .observation
        .iter()
        .map(|observation| light.likelihood(observation))
        .next()
        .transpose()?
        .unwrap_or_default();
    let fitted = fits.iter().enumerate().filter_map(|(source, fit)| Some((source, (*fit)?)));
    let best_fit =
        fitted.reduce(|best, next| if next.1.log_likelihood > best.1.log_likelihood { next } else { best });
    let best = best_fit.map(|best| best.0);
    let is_rival = |&source: &usize| {
        fits[source].zip(best_fit).is_some_and(|(fit, best)| source != best.0 && fit.rivals(&best.1))
    };
    let rivals = Vec::from_iter((0..fits.len()).filter(is_rival));
    if scene.observation.is_some() && best.is_none() && !solving.is_interrupted() {
        return Err(Failure::Input(
            "no simulated photon has reached a sensor, so no source has a likelihood; take more --photons, or a longer time".into(),
        ));
    }
    let shown = best.unwrap_or(0);
    let mut lines = vec![
        (
            "scene",
            format!("{sensors} sensors, and {} sources of {} photons", sources.nrows(), light.photons[0]),
        ),
        (
            "source",
            format!(
                "number {shown}{}, at {}",
                best.map_or("", |_| if rivals.is_empty() {
                    " is the likeliest"
                } else {
                    " is among the likeliest"
                }),
                first_few(sources.row(shown).iter().map(|&x| format!("{:?}", x as f32)))
            ),
        ),
        ("detected", light.detected(shown).to_string()),
        ("hits", first_few(light.hits.row(shown).iter().map(u64::to_string))),
    ];
    lines.extend(best_fit.map(|(_, fit)| ("brightness", rounded(fit.brightness))));
    if !rivals.is_empty() {
        let numbers = first_few(rivals.iter().map(usize::to_string));
        lines.push((
            "rivals",
            format!("{numbers}: as likely within the simulation's noise; more --photons tell them apart"),
        ));
    }
    let best_json = best_fit.map(|(best, Fit { log_likelihood, error, brightness, .. })| {
        json!({ "source": best, "position": sources.row(best).to_vec(), "log_likelihood": log_likelihood, "log_likelihood_error": error, "brightness": brightness, "rivals": rivals })
    });
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "photons": photons, "precision": precision_name(chosen.precision()) }),
        results: json!({
            "steps": light.steps,
            "photons": light.photons,
            "detected_share": Vec::from_iter((0..sources.nrows()).map(|source| light.detected(source))),
            "hits": rows_json(light.hits.view()),
            "best": best_json,
        }),
        digest: light.digest(),
        lines,
    };
    solving.conclude(report, |folder| {
        write_npy(&folder.join("sensors.npy"), &(scene.problem.sensors() / CM_PER_M))?;
        write_npy(&folder.join("sources.npy"), &sources)?;
        write_npy(&folder.join("hits.npy"), &light.hits)?;
        write_npy(&folder.join("times.npy"), &light.arrivals)?;
        plot_times(&folder.join("times.png"), &scene, &light, shown)?;
        best.map_or(Ok(()), |best| write_likelihood(folder, &scene, &sources, &fits, best))
    })
}

/// The arrivals at the three sensors that a source hits most.
fn plot_times(path: &Path, scene: &SensorScene, light: &SensorResult, source: usize) -> Result<(), Failure> {
    let (step, mut sensors) = (scene.problem.time().step / PS_PER_NS, Vec::from_iter(0..light.hits.ncols()));
    sensors.sort_by_key(|&sensor| std::cmp::Reverse(light.hits[[source, sensor]]));
    let curve = |&sensor: &usize| {
        let counts = light.arrivals.slice(ndarray::s![source, sensor, ..]);
        (
            format!("sensor {sensor}"),
            counts.indexed_iter().map(|(bin, &count)| ((bin as f64 + 0.5) * step, count as f64)).collect(),
        )
    };
    let title = &format!("Arrivals from source {source}");
    Curves {
        title,
        across: "time (ns)",
        up: "hits in a bin",
        axes: Axes::Fitted,
        curves: sensors.iter().take(3).map(curve).collect(),
    }
    .write(path)
}

fn write_likelihood(
    folder: &Path,
    scene: &SensorScene,
    sources: &Array2<f64>,
    fits: &[Option<Fit>],
    best: usize,
) -> Result<(), Failure> {
    const AXES: [&str; 3] = ["x", "y", "z"];
    let numbers = |source: usize| {
        fits[source].map_or([f64::NAN; 3], |fit| [fit.log_likelihood, fit.brightness, fit.error])
    };
    write_whole(folder.join("likelihood.csv"), |file| {
        writeln!(
            file,
            "source,{},log_likelihood,brightness,log_likelihood_error",
            AXES[..sources.ncols()].join(",")
        )?;
        sources.rows().into_iter().enumerate().try_for_each(|(source, position)| {
            writeln!(
                file,
                "{source},{}",
                Vec::from_iter(position.iter().copied().chain(numbers(source)).map(number_cell)).join(",")
            )
        })
    })?;

    // The map is the plane through the best source along the first two axes on which the grid has a length.
    let (counts, ends) = (scene.source_grid.as_deref().unwrap_or_default(), |axis| {
        [sources[[0, axis]], sources[[sources.nrows() - 1, axis]]]
    });
    let [across, down, ..] =
        Vec::from_iter((0..counts.len()).filter(|&axis| ends(axis)[0] != ends(axis)[1]))[..]
    else {
        return Ok(());
    };
    let moved = |source: usize, axis: usize, index: usize| {
        let (stride, count, [first, last]) =
            (counts[axis + 1..].iter().product::<usize>(), counts[axis], ends(axis));
        source - source / stride % count * stride
            + if first < last { index } else { count - 1 - index } * stride
    };
    let nearness = |(x, y)| {
        (1.0 / (1.0 + numbers(best)[0] - numbers(moved(moved(best, across, x), down, y))[0])).max(0.0)
    };
    let (values, labels) = (
        Array2::from_shape_fn((counts[across], counts[down]), nearness),
        AXES.map(|axis| format!("{axis} (m)")),
    );
    let side = |axis: usize| {
        let [first, last] = ends(axis);
        let margin = (last - first).abs() / (counts[axis] - 1) as f64 / 2.0;
        (labels[axis].as_str(), first.min(last) - margin..first.max(last) + margin)
    };
    let title = "1 / (1 + the log likelihood below the best)";
    Section { title, values: values.view(), across: side(across), down: side(down), faces: &[] }
        .write(&folder.join("likelihood.png"))
}
