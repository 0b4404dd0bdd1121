//! `astragal buddhabrot`.

use crate::console::note;
use crate::failure::Failure;
use crate::options::{Common, PrecisionChoice, positive_count, precision_name, small_count};
use crate::plot::write_pixels;
use crate::running::Task;
use crate::solving::{Report, Solving};
use astragal_files::write_npy;
use astragal_gpu_runtime::{Estimate, Seed};
use astragal_montecarlo::buddhabrot::{BuddhabrotProblem, BuddhabrotResult, Window};
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Random points whose orbits are tried, such as 1e9 [default: 2e7]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    points: Option<u64>,
    /// In pixels; one number for a square
    #[arg(long, default_value = "800", value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: [u32; 2],
    /// The real and the imaginary range [default: the whole figure, with square pixels]
    #[arg(long, value_name = "LEFT:RIGHT,BOTTOM:TOP", value_parser = window, allow_hyphen_values = true)]
    window: Option<Window>,
    /// The iterations within which an orbit must escape, for each colour; one number for grey
    #[arg(long, default_value = "5000,500,50", value_name = "RED,GREEN,BLUE", value_parser = limits)]
    limits: [u32; 3],
    /// Leave out the orbits that escape sooner
    #[arg(long, default_value = "0", value_name = "N", value_parser = small_count)]
    min_iterations: u32,
    #[command(flatten)]
    precision: PrecisionChoice,
    #[command(flatten)]
    common: Common,
}

/// `N` counts, or one for all.
fn counts<const N: usize>(text: &str, separators: &[char]) -> Result<[u32; N], String> {
    let counts =
        text.split(separators).map(|part| small_count(part.trim())).collect::<Result<Vec<_>, _>>()?;
    match counts[..] {
        [all] => Ok([all; N]),
        _ => counts.try_into().map_err(|_| format!("expected 1 or {N} numbers")),
    }
}

fn size(text: &str) -> Result<[u32; 2], String> {
    counts(text, &['x', 'X', ','])
}

fn limits(text: &str) -> Result<[u32; 3], String> {
    counts(text, &[','])
}

fn window(text: &str) -> Result<Window, &'static str> {
    let range = |text: &str| {
        text.split_once(':')
            .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)))
    };
    let window = text
        .split_once(',')
        .and_then(|(real, imaginary)| Some(Window { real: range(real)?, imaginary: range(imaginary)? }));
    window.ok_or("expected LEFT:RIGHT,BOTTOM:TOP, such as -2:1,-1.5:1.5")
}

/// The whole figure, widened along the picture's longer side.
fn whole(size: [u32; 2]) -> Window {
    let widen = |(low, high): (f64, f64), pixels: u32| {
        let margin =
            (high - low) / 2.0 * (f64::from(pixels.max(1)) / f64::from(size[0].min(size[1]).max(1)) - 1.0);
        (low - margin, high + margin)
    };
    Window {
        real: widen(Window::WHOLE.real, size[0].min(1 << 16)),
        imaginary: widen(Window::WHOLE.imaginary, size[1].min(1 << 16)),
    }
}

/// The orbits of each colour, with the errors of binomial counts.
fn orbits(result: &BuddhabrotResult) -> Vec<Estimate> {
    let estimate =
        |value: f64| Estimate { value, error: (value * (1.0 - value / result.points as f64)).sqrt() };
    result.orbits.map(|count| estimate(count as f64)).into()
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { points, size, limits, min_iterations, precision, ref common, .. } = *arguments;
    let points = common.run.samples(points).unwrap_or(20_000_000);
    let window = arguments.window.unwrap_or(whole(size));
    let problem = BuddhabrotProblem::new(window, size, limits)?.with_least_iterations(min_iterations)?;
    let problem = precision.apply(problem, BuddhabrotProblem::with_precision);
    let job = problem.job(Seed::new(common.seed), points)?;
    if common.out.is_none() {
        note("the picture is written only with --out DIR");
    }

    let mut solving = Solving::start(common)?;
    let (result, _) = solving.solve(&job, Task::new("buddhabrot").judged_by(orbits))?;
    let visits: Vec<u64> = result.visits.outer_iter().map(|colour| colour.sum()).collect();
    let by_colour = |counts: &[u64]| format!("{} red, {} green, {} blue", counts[0], counts[1], counts[2]);
    let report = Report {
        settings: json!({
            "points": points,
            "size": size,
            "window": [window.real, window.imaginary],
            "limits": limits,
            "min_iterations": min_iterations,
            "precision": precision_name(problem.precision()),
        }),
        results: json!({ "points": result.points, "iterations": result.iterations, "orbits": result.orbits, "visits": visits }),
        digest: result.digest(),
        lines: vec![
            ("points", format!("{}, in {} iterations", result.points, result.iterations)),
            ("orbits", by_colour(&result.orbits)),
            ("visits", by_colour(&visits)),
        ],
    };
    solving.conclude(report, |folder| {
        write_npy(&folder.join("buddhabrot.npy"), &result.visits)?;
        write_pixels(
            &folder.join("buddhabrot.png"),
            size.into(),
            &result.picture().into_raw_vec_and_offset().0,
        )
    })
}
