//! The solver `buddhabrot`.

use crate::plot::Plot;
use crate::prelude::*;
use astragal_montecarlo::buddhabrot::{BuddhabrotProblem, BuddhabrotResult, Window};

settings! {
    /// Draw the orbits of points that escape the Mandelbrot set.
    pub(crate) struct Buddhabrot {
        /// Random points whose orbits are tried, such as 1e9 [default: 2e7]
        points: Option<u64> => positive,
        /// In pixels; one number for a square
        size: [u32; 2] = [800; 2] => shown("WIDTHxHEIGHT"),
        /// The real and the imaginary range [default: the whole figure, with square pixels]
        window: Option<Window> => shown("LEFT:RIGHT,BOTTOM:TOP").signed,
        /// The iterations within which an orbit must escape, for each colour; one number for grey
        limits: [u32; 3] = [5000, 500, 50] => shown("RED,GREEN,BLUE"),
        /// Leave out the orbits that escape sooner
        min_iterations: u32 = 0,
        /// The float type to compute in [default: f32 where that resolves the problem, else f64]
        precision: Option<Precision>,
    }
}

setting!([u32; 2], Text, |text| counts(text, &['x', 'X', ',']), |size| json!(size));
setting!([u32; 3], Text, |text| counts(text, &[',']), |limits| json!(limits));
setting!(Window, Text, |text| Ok(window(text)?), |window| json!([window.real, window.imaginary]));

/// `N` counts, or one for all.
fn counts<const N: usize>(text: &str, separators: &[char]) -> Result<[u32; N], String> {
    let counts = text.split(separators).map(|part| u32::parse(part.trim())).collect::<Result<Vec<_>, _>>()?;
    match counts[..] {
        [all] => Ok([all; N]),
        _ => counts.try_into().map_err(|_| format!("expected 1 or {N} numbers")),
    }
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

impl Solve for Buddhabrot {
    const NAME: &str = "buddhabrot";
    const RUNS: Runs = Runs::ToAnError;
    const FILES: &[&str] = &["buddhabrot.npy", "buddhabrot.png"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let (points, window) =
            (session.samples(self.points).unwrap_or(20_000_000), self.window.unwrap_or(whole(self.size)));
        let problem = BuddhabrotProblem::new(window, self.size, self.limits)?
            .with_least_iterations(self.min_iterations)?;
        let problem = self.precision.into_iter().fold(problem, BuddhabrotProblem::with_precision);
        let job = problem.job(session.seed(), points)?;
        if !session.wants_outputs() {
            session.note(NoteKind::Output, "the picture is written only with ‹out=DIR›");
        }
        let result = session.solve(&job, Task::new("buddhabrot").judged_by(orbits))?;

        session.write(|out| {
            out.array("buddhabrot", &result.visits, "", ["colour", "row", "column"])?;
            out.plot("buddhabrot", Plot::Pixels(result.picture()))
        });
        let visits: Vec<u64> = result.visits.outer_iter().map(|colour| colour.sum()).collect();
        let by_colour =
            |counts: &[u64]| format!("{} red, {} green, {} blue", counts[0], counts[1], counts[2]);
        let lines = vec![
            ("points", format!("{}, in {} iterations", result.points, result.iterations)),
            ("orbits", by_colour(&result.orbits)),
            ("visits", by_colour(&visits)),
        ];
        let results = json!({ "points": result.points, "iterations": result.iterations, "orbits": result.orbits, "visits": visits });
        let resolved =
            json!({ "points": points, "window": window.json(), "precision": problem.precision().json() });
        Ok(Report::new(result.digest(), results, lines).resolved(resolved))
    }
}
