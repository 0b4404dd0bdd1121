//! The solver `sensors`. Lengths are in metres and times in ns, as in the scene.

use super::{PS_PER_NS, count};
use crate::plot::Section;
use crate::prelude::*;
use crate::text::rows_json;
use astragal_montecarlo::photon::{Fit, SensorProblem, SensorResult, SensorScene};
use ndarray::Array2;

const CM_PER_M: f64 = 100.0;

settings! {
    /// Follow flashes of light among sensors, and locate a source from its hits.
    pub(crate) struct Sensors {
        /// The medium, the sensors and the sources, in TOML
        scene: PathBuf => main_file,
        /// Photons from each source, such as 1e6 [default: as in the file]
        photons: Option<u64> => positive,
        /// The float type to compute in [default: f32 where that resolves the problem, else f64]
        precision: Option<Precision>,
    }
}

impl Solve for Sensors {
    const NAME: &str = "sensors";
    const RUNS: Runs = Runs::ToAnError;
    const FILES: &[&str] = &[
        "sensors.npy",
        "sources.npy",
        "hits.npy",
        "times.npy",
        "times.png",
        "likelihood.csv",
        "likelihood.png",
    ];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let scene = session.keep(self.scene.clone(), || Ok(SensorScene::read(&self.scene)?))?;
        session.file_notes(&scene.notes);
        session.reads(&scene.files);
        let photons = count(session, ("photons", self.photons), (&self.scene, scene.photons))?;
        let problem = self.precision.into_iter().fold(scene.problem.clone(), SensorProblem::with_precision);
        let light = session
            .solve(&problem.job(session.seed(), photons)?, Task::new("photons").judged_by(detected))?;

        let (sources, sensors) = (scene.problem.sources() / CM_PER_M, light.hits.ncols());
        let fits =
            scene.observation.as_ref().map_or(Ok(Vec::new()), |observation| light.likelihood(observation))?;
        let fitted = fits.iter().enumerate().filter_map(|(source, fit)| Some((source, (*fit)?)));
        let best_fit = fitted
            .reduce(|best, next| if next.1.log_likelihood > best.1.log_likelihood { next } else { best });
        let best = best_fit.map(|best| best.0);
        let is_rival = |&source: &usize| {
            fits[source].zip(best_fit).is_some_and(|(fit, best)| source != best.0 && fit.rivals(&best.1))
        };
        let rivals = Vec::from_iter((0..fits.len()).filter(is_rival));
        if scene.observation.is_some() && best.is_none() && !session.is_interrupted() {
            fail!(
                NoAnswer,
                "no simulated photon has reached a sensor, so no source has a likelihood; take more ‹photons›, or a longer time"
            );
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
                format!("{numbers}: as likely within the simulation's noise; more photons tell them apart"),
            ));
        }
        let best_json = best_fit.map(|(best, Fit { log_likelihood, error, brightness, .. })| {
        json!({ "source": best, "position": sources.row(best).to_vec(), "log_likelihood": log_likelihood, "log_likelihood_error": error, "brightness": brightness, "rivals": rivals })
    });
        let results = json!({
            "steps": light.steps,
            "photons": light.photons,
            "detected_share": detected(&light),
            "hits": rows_json(light.hits.view()),
            "best": best_json,
        });
        session.write(|out| {
            let step = problem.time().step / PS_PER_NS;
            out.array("sensors", &(problem.sensors() / CM_PER_M), "m", ["sensor", "axis"])?;
            out.array("sources", &sources, "m", ["source", "axis"])?;
            out.array("hits", &light.hits, "", ["source", "sensor"])?;
            out.array(
                "times",
                &light.arrivals,
                "",
                ["source".into(), "sensor".into(), Axis::binned("time", "ns", 0.0, step)],
            )?;
            out.plot("times", plot_times(step, &light, shown))?;
            best.map_or(Ok(()), |best| write_likelihood(out, &scene, &sources, &fits, best))
        });
        let resolved = json!({ "photons": photons, "precision": problem.precision().json() });
        Ok(Report::new(light.digest(), results, lines).resolved(resolved))
    }
}

/// The share of each source's light that the sensors detect.
fn detected(light: &SensorResult) -> Vec<Estimate> {
    (0..light.hits.nrows()).map(|source| light.detected(source)).collect()
}

/// The arrivals at the three sensors that a source hits most.
fn plot_times(step: f64, light: &SensorResult, source: usize) -> Curves {
    let mut sensors = Vec::from_iter(0..light.hits.ncols());
    sensors.sort_by_key(|&sensor| std::cmp::Reverse(light.hits[[source, sensor]]));
    let plot = Curves::new(&format!("Arrivals from source {source}"), "time (ns)", "hits in a bin");
    sensors.into_iter().take(3).fold(plot, |plot, sensor| {
        let counts = light.arrivals.slice(ndarray::s![source, sensor, ..]);
        let points = counts.indexed_iter().map(|(bin, &count)| ((bin as f64 + 0.5) * step, count as f64));
        plot.with(&format!("sensor {sensor}"), points)
    })
}

fn write_likelihood(
    out: &mut Outputs,
    scene: &SensorScene,
    sources: &Array2<f64>,
    fits: &[Option<Fit>],
    best: usize,
) -> Result<()> {
    const AXES: [&str; 3] = ["x", "y", "z"];
    let numbers = |source: usize| {
        fits[source].map_or([f64::NAN; 3], |fit| [fit.log_likelihood, fit.brightness, fit.error])
    };
    let header =
        cells!["source", AXES[..sources.ncols()], "log_likelihood", "brightness", "log_likelihood_error"];
    let rows =
        sources.outer_iter().enumerate().map(|(source, position)| cells![source, position, numbers(source)]);
    out.table("likelihood", header, rows)?;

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
    out.plot("likelihood", Section::new(title, values, [side(across), side(down)]))
}
