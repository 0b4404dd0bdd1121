//! `astragal sensors`. Lengths are in metres and times in ns, as in the scene.

use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::matrix_input::rows_json;
use crate::options::{Common, PrecisionFlag, positive_count};
use crate::plot::{Axes, Curves, Section};
use crate::solving::{Report, Solving};
use astragal_files::{write_npy, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_montecarlo::photon::{Fit, SensorResult, SensorScene, read_sensors};
use ndarray::{Array2, Axis};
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
    /// The float type that photons are followed in
    #[arg(long, default_value = "f32")]
    precision: PrecisionFlag,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(Arguments { scene: path, photons, precision, common }: &Arguments) -> Result<(), Failure> {
    let scene = read_sensors(path)?;
    scene.notes.iter().for_each(note);
    let photons = photons
        .or(scene.photons)
        .ok_or_else(|| Failure::Input(format!("{} has no photons; give --photons", path.display())))?;
    let job =
        scene.problem.clone().with_precision(precision.precision()).job(Seed::new(common.seed), photons)?;
    let mut solving = Solving::start(common)?;
    let light = solving.solve(&job, "photons")?.0;

    let (sources, sensors) = (scene.problem.sources() / CM_PER_M, light.hits.ncols());
    let fits = scene
        .observation
        .iter()
        .map(|observation| light.likelihood(observation))
        .next()
        .transpose()?
        .unwrap_or_default();
    let best = (0..fits.len())
        .reduce(|best, next| if fits[next].log_likelihood > fits[best].log_likelihood { next } else { best });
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
                best.map_or("", |_| " is the likeliest"),
                first_few(sources.row(shown).iter().map(|&x| format!("{:?}", x as f32)))
            ),
        ),
        ("detected", light.detected(shown).to_string()),
        ("hits", first_few(light.hits.row(shown).iter().map(u64::to_string))),
    ];
    lines.extend(best.map(|best| ("brightness", rounded(fits[best].brightness))));
    let best_json = best.map(|best| {
        let Fit { log_likelihood, brightness, .. } = fits[best];
        json!({ "source": best, "position": sources.row(best).to_vec(), "log_likelihood": log_likelihood, "brightness": brightness })
    });
    let report = Report {
        settings: json!({ "file": path.to_string_lossy(), "photons": photons, "precision": precision.name() }),
        results: json!({
            "steps": light.steps,
            "photons": light.photons,
            "detected": Vec::from_iter((0..sources.nrows()).map(|source| light.detected(source))),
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
    fits: &[Fit],
    best: usize,
) -> Result<(), Failure> {
    write_whole(&folder.join("likelihood.csv"), |file| {
        writeln!(file, "source,{},log_likelihood,brightness", ["x", "y", "z"][..sources.ncols()].join(","))?;
        sources.rows().into_iter().zip(fits).enumerate().try_for_each(|(source, (position, fit))| {
            let numbers = position
                .iter()
                .chain([&fit.log_likelihood, &fit.brightness])
                .map(|number| format!("{number:?}"));
            writeln!(file, "{source},{}", Vec::from_iter(numbers).join(","))
        })
    })?;

    // The map is the plane of x and y through the best source.
    let Some(&[across, down, ref depth @ ..]) = scene.source_grid.as_deref() else { return Ok(()) };
    let layers = depth.first().copied().unwrap_or(1);
    let nearness = |(x, y): (usize, usize)| {
        1.0 / (1.0 + fits[best].log_likelihood - fits[(x * down + y) * layers + best % layers].log_likelihood)
    };
    let side = |axis: usize, count: usize| {
        let coordinates = sources.index_axis(Axis(1), axis);
        let (first, span) = (coordinates[0], coordinates[coordinates.len() - 1] - coordinates[0]);
        let step = if span == 0.0 { 1.0 } else { span / (count - 1) as f64 };
        (
            format!("metres from {} = {:?}", ["x", "y"][axis], (first - step / 2.0) as f32),
            step.abs() * count as f64,
        )
    };
    let (x, y, values) = (side(0, across), side(1, down), Array2::from_shape_fn((across, down), nearness));
    let title = "1 / (1 + the log likelihood below the best)";
    Section { title, values: values.view(), across: (&x.0, x.1), down: (&y.0, y.1), faces: &[] }
        .write(&folder.join("likelihood.png"))
}
