//! The solver `diffusion`. Lengths are in the scene's unit, and b-values in s/mm^2.

use super::count;
use crate::prelude::*;
use astragal_montecarlo::diffusion::{
    DiffusionProblem, DiffusionResult, DiffusionScene, Geometry, Population,
};

const M2_PER_MM2: f64 = 1e-6;

settings! {
    /// Simulate diffusion MRI with random walkers among walls.
    pub(crate) struct Diffusion {
        /// The substrate, the liquid and the protocol, in TOML
        scene: PathBuf => main_file,
        /// Walkers, such as 1e6 [default: as in the file]
        walkers: Option<u64> => positive,
        /// Steps of each walker [default: as in the file, or as many as keep the bias below the standard error]
        steps: Option<u32>,
        /// Give where each walker starts and ends
        positions: bool => for_outputs,
        /// Give the trajectories of the first N walkers
        trajectories: Option<u64> => positive.for_outputs,
        /// The float type to compute in [default: f32 where that resolves the problem, else f64]
        precision: Option<Precision>,
    }
}

impl Solve for Diffusion {
    const NAME: &str = "diffusion";
    const RUNS: Runs = Runs::ToAnError;
    const FILES: &[&str] =
        &["signals.csv", "signals.png", "starts.npy", "positions.npy", "trajectories.npy", "packing.csv"];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let scene = session.keep(self.scene.clone(), || Ok(DiffusionScene::read(&self.scene)?))?;
        session.file_notes(&scene.notes);
        session.reads(&scene.files);
        if self.positions && session.wanted_error().is_some() && self.walkers.is_none() {
            fail!(Setting, "‹positions› keeps every walker, so with ‹error› give the most with ‹walkers›");
        }
        let walkers = count(session, ("walkers", self.walkers), (&self.scene, scene.walkers))?;
        let problem = self.steps.into_iter().try_fold(scene.problem.clone(), DiffusionProblem::with_steps)?;
        let problem = self.precision.into_iter().fold(problem, DiffusionProblem::with_precision);
        let problem =
            problem.with_positions(self.positions).with_trajectories(self.trajectories.unwrap_or(0));
        let job = problem.job(session.seed(), walkers)?;
        // The problem keeps its survey, which Ctrl-C would have to wait for if it came after the walk.
        problem.steps_needed(walkers)?;
        let walk = session.solve(&job, Task::new("walkers").judged_by(relative_to_one))?;
        let [fewest, steps] = walk.steps;
        let needed = problem.steps_needed(walk.walkers)?;
        warn(session, &walk, problem.steps(), needed);

        let bvals = Vec::from_iter(problem.protocol().b_values().iter().map(|b| b * M2_PER_MM2));
        let ([outer, inner], spread) = (
            problem.strides(steps).map(|stride| stride / scene.unit),
            walk.mean_square_displacement.scaled(1.0 / (scene.unit * scene.unit)),
        );
        let domain = problem.substrate().domain();
        let population = |population: &Population| json!({ "walkers": population.walkers, "exchanged": population.exchanged, "signals": population.signals });
        let rise =
            if fewest < steps { format!("from {fewest} for the first walkers to ") } else { String::new() };
        let results = json!({
            "walkers": walk.walkers,
            "bvals": bvals,
            "signals": walk.signals,
            "inside": population(&walk.inside),
            "outside": population(&walk.outside),
            "box": { "from": domain.low.map(|x| x / scene.unit), "to": domain.high.map(|x| x / scene.unit) },
            "fewest_steps": fewest,
            "steps_needed": needed,
            "strides": { "inside": inner, "outside": outer },
            "mean_square_displacement": spread,
            "shortened_steps": walk.shortened_steps,
        });
        let lines = vec![
            ("walkers", format!("{}, of which {} started inside", walk.walkers, walk.inside.walkers)),
            (
                "steps",
                format!("{rise}{steps}, of length {} inside and {} outside", rounded(inner), rounded(outer)),
            ),
            ("b (s/mm²)", first_few(bvals.iter().map(|b| format!("{b:.0}")))),
            ("signals", first_few(walk.signals.iter().map(Estimate::to_string))),
        ];
        session.write(|out| write(out, &bvals, &walk, problem.substrate().geometry(), scene.unit));
        let resolved = json!({ "walkers": walkers, "steps": steps, "steps_chosen": problem.steps().is_none(), "precision": walk.precision.json() });
        Ok(Report::new(walk.digest(), results, lines).resolved(resolved))
    }
}

fn warn(session: &Session<'_>, walk: &DiffusionResult, given: Option<u32>, needed: u64) {
    let (walkers, note) = (walk.walkers, |text: String| session.note(NoteKind::Accuracy, text));
    if let Some(steps) = given.filter(|&steps| u64::from(steps) < needed) {
        note(format!(
            "{steps} steps are too coarse: the signals may be off by more than their errors. {walkers} walkers need {needed} steps; leave steps out to have them chosen"
        ));
    }
    if walk.widening > 1.0 {
        note(format!(
            "{walkers} walkers need {needed} steps, which is past the limits, so the errors are {:.1} times as wide to cover the bias",
            walk.widening
        ));
    }
    if walk.shortened_steps > 1e-4 {
        note(format!(
            "{:.2} % of the steps were given up after 100 walls; check the units, or take more steps",
            100.0 * walk.shortened_steps
        ));
    }
}

/// A signal may decay to nothing, so its error counts against the signal without a gradient.
fn relative_to_one(walk: &DiffusionResult) -> Vec<Estimate> {
    walk.signals.iter().map(|&signal| Estimate { value: 1.0, ..signal }).collect()
}

fn write(
    out: &mut Outputs,
    bvals: &[f64],
    walk: &DiffusionResult,
    geometry: &Geometry,
    unit: f64,
) -> Result<()> {
    let signals = [&walk.signals, &walk.inside.signals, &walk.outside.signals];
    let rows =
        bvals.iter().enumerate().map(|(index, b)| cells![b, signals.map(|signals| signals.get(index))]);
    out.table(
        "signals",
        cells!["b", "signal", "signal_error", "inside", "inside_error", "outside", "outside_error"],
        rows,
    )?;
    for (name, places, axes) in [
        ("starts", walk.starts.view().into_dyn(), &["walker", "axis"][..]),
        ("positions", walk.positions.view().into_dyn(), &["walker", "axis"]),
        ("trajectories", walk.trajectories.view().into_dyn(), &["walker", "step", "axis"]),
    ] {
        if !places.is_empty() {
            out.array(name, &(&places / unit), "", axes.iter().copied())?;
        }
    }
    if let Geometry::Cylinders(rows) = geometry {
        out.table(
            "packing",
            cells!["x", "y", "radius"],
            (rows / unit).rows().into_iter().map(|row| cells![row]),
        )?;
    }
    out.plot("signals", plot(bvals, walk))
}

/// The mean over each shell, whose b-values are within 1 % of each other; and behind it the range of each shell.
fn plot(bvals: &[f64], walk: &DiffusionResult) -> Curves {
    let mut order = Vec::from_iter(0..bvals.len());
    order.sort_by(|&one, &other| bvals[one].total_cmp(&bvals[other]));
    let mut shells = Vec::<Vec<usize>>::new();
    for index in order {
        match shells.last_mut().filter(|shell| bvals[index] <= 1.01 * bvals[shell[0]]) {
            Some(shell) => shell.push(index),
            None => shells.push(vec![index]),
        }
    }
    let means = |signals: &[Estimate]| {
        let mean = |shell: &[usize], value: &dyn Fn(usize) -> f64| {
            shell.iter().map(|&index| value(index)).sum::<f64>() / shell.len() as f64
        };
        shells
            .iter()
            .map(|shell| (mean(shell, &|index| bvals[index]), mean(shell, &|index| signals[index].value)))
            .collect()
    };
    let parts = [
        ("all", &walk.signals),
        ("started inside", &walk.inside.signals),
        ("started outside", &walk.outside.signals),
    ];
    let shown = &parts[..if walk.walkers == 0 {
        0
    } else if walk.inside.walkers.min(walk.outside.walkers) > 0 {
        3
    } else {
        1
    }];
    let ranges = shells.iter().map(|shell| {
        (
            String::new(),
            shell.iter().filter_map(|&index| Some((bvals[index], walk.signals.get(index)?.value))).collect(),
        )
    });
    let curves =
        ranges.chain(shown.iter().map(|(name, signals)| (name.to_string(), means(signals)))).collect();
    Curves { curves, ..Curves::new("Signal, averaged over directions", "b (s/mm²)", "signal") }
}
