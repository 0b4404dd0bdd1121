//! The commands that evolve something, and what they share: the budget, and the record of the search.

pub(crate) mod cover;
pub(crate) mod minimize;
pub(crate) mod network;
pub(crate) mod predict;

use crate::console::{note, rounded};
use crate::failure::Failure;
use crate::options::positive_count;
use crate::plot::{Axes, Curves};
use crate::solving::{Report, extend, number_cell};
use astragal_evo::{Generation, Genome, Reason, SearchResult, Stop};
use astragal_files::write_whole;
use serde_json::json;
use std::path::Path;

/// The files of every search.
pub(crate) const HISTORY: &str = "history.csv";
pub(crate) const PLOT: &str = "convergence.png";

#[derive(clap::Args)]
#[command(next_help_heading = "Search")]
pub(crate) struct SearchFlags {
    /// Members in each generation. A GPU takes as long for 1000 as for 10
    #[arg(long, value_name = "N", value_parser = positive_count)]
    population: Option<u64>,
    /// The most candidates to score; each generation scores one for each member
    #[arg(long, value_name = "N", value_parser = positive_count)]
    evaluations: Option<u64>,
    /// The most generations
    #[arg(long, value_name = "N", value_parser = positive_count)]
    generations: Option<u64>,
    /// Stop at this value or less
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    target: Option<f64>,
    /// Stop after this many generations that find nothing better
    #[arg(long, value_name = "N", value_parser = positive_count)]
    stagnation: Option<u64>,
}

/// The flags, with their defaults filled in.
pub(crate) struct Budget<'f> {
    flags: &'f SearchFlags,
    population: u64,
    pub evaluations: u64,
}

impl SearchFlags {
    /// Lets `set` change a problem's population, if the flag is given.
    pub(crate) fn resize<P, E: Into<Failure>>(
        &self,
        problem: P,
        set: impl FnOnce(P, usize) -> Result<P, E>,
    ) -> Result<P, Failure> {
        match self.population {
            Some(size) => set(problem, size.try_into().unwrap_or(usize::MAX)).map_err(Into::into),
            None => Ok(problem),
        }
    }

    /// Without a flag for it, the search takes the usual evaluations, but at least 100 generations.
    pub(crate) fn budget(&self, population: usize, usual: u64) -> Budget<'_> {
        let population = population as u64;
        let of_generations = self.generations.map(|generations| generations.saturating_mul(population));
        Budget {
            flags: self,
            population,
            evaluations: self.evaluations.or(of_generations).unwrap_or(usual.max(100 * population)),
        }
    }
}

impl Budget<'_> {
    pub(crate) fn stop(&self) -> Stop {
        let SearchFlags { generations, target, stagnation, .. } = *self.flags;
        let stop = generations.into_iter().fold(Stop::evaluations(self.evaluations), Stop::or_generations);
        stagnation.into_iter().fold(target.into_iter().fold(stop, Stop::or_target), Stop::or_stagnation)
    }

    /// Adds the settings and the work of the search to a command's own report.
    pub(crate) fn report<G: Genome>(&self, solution: &SearchResult<G>, own: Report) -> Report {
        let SearchFlags { generations, target, stagnation, .. } = *self.flags;
        let (reason, ending) = match solution.stopped_by {
            Some(Reason::Target) => (Some("target"), "reached the target"),
            Some(Reason::Stagnation) => (Some("stagnation"), "stagnated"),
            Some(Reason::Generations) => (Some("generations"), "used its generations"),
            Some(_) => (Some("evaluations"), "used its evaluations"),
            None => (None, "was stopped"),
        };
        if solution.nan_evaluations > 0 {
            note(format!(
                "{} of {} evaluations gave NaN, and counted as worst",
                solution.nan_evaluations, solution.evaluations
            ));
        }
        let settings = json!({
            "population": self.population,
            "evaluations": self.evaluations,
            "generations": generations,
            "target": target,
            "stagnation": stagnation,
        });
        let results = json!({
            "evaluations": solution.evaluations,
            "generations": solution.generations,
            "nan_evaluations": solution.nan_evaluations,
            "stopped_by": reason,
        });
        let work =
            format!("{ending} at generation {}, with {} members", solution.generations, self.population);
        let lines = [own.lines, vec![("search", work)]].concat();
        Report {
            settings: extend(own.settings, settings),
            results: extend(own.results, results),
            lines,
            ..own
        }
    }
}

/// `what` is minimised.
pub(crate) fn write_history<G: Genome>(
    folder: &Path,
    solution: &SearchResult<G>,
    what: &str,
) -> Result<(), Failure> {
    let (history, population) = (&solution.history, solution.scores.len() as u64);
    write_whole(folder.join(HISTORY), |file| {
        writeln!(file, "generation,evaluations,best,violation,mean")?;
        history.iter().try_for_each(|it| {
            let cells = [it.best.value, it.best.violation, it.mean].map(number_cell).join(",");
            writeln!(file, "{},{},{cells}", it.number, it.number * population)
        })
    })?;

    let feasible = solution.score.is_feasible();
    let best = |it: &Generation| match feasible {
        true if it.best.is_feasible() => it.best.value,
        true => f64::NAN,
        false => it.best.violation,
    };
    let mean = |it: &Generation| if feasible { it.mean } else { f64::NAN };
    let values = || {
        history.iter().flat_map(|it| [best(it), mean(it)]).filter(|value| value.is_finite() && *value != 0.0)
    };
    let (least, most) = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
    let logarithmic = least > 0.0 && most > 100.0 * least;
    let curve = |name: &str, value: &dyn Fn(&Generation) -> f64| {
        let height = |value: f64| {
            if !logarithmic { value } else { libm::log10(if value == 0.0 { least / 10.0 } else { value }) }
        };
        (
            name.to_owned(),
            history.iter().map(|it| ((it.number * population) as f64, height(value(it)))).collect(),
        )
    };
    let (what, found) =
        if feasible { (what, solution.score.value) } else { ("violation", solution.score.violation) };
    let floor = if found == 0.0 { "; 0 is drawn lowest" } else { "" };
    let plot = Curves {
        title: &format!("The least {what} found is {}", rounded(found)),
        across: "evaluations",
        up: &if logarithmic { format!("decimal logarithm of the {what}{floor}") } else { what.into() },
        axes: Axes::Fitted,
        curves: feasible
            .then(|| curve("mean of the members", &mean))
            .into_iter()
            .chain([curve("best so far", &best)])
            .collect(),
    };
    plot.write(&folder.join(PLOT))
}
