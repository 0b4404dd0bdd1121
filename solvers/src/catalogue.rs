//! The list of solvers.

use crate::outcome::Report;
use crate::session::{Common, Session};
use crate::settings::Part;
use crate::{
    Error, ErrorKind, Parameter, Result, Settings, algebra, evolution, graphs, learn, sampling, transport,
};
use serde::Serialize;
use serde_json::Map;

/// How a solver's work can be run. Each way has the common settings of those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Runs {
    /// On the host, and without randomness.
    OnHost,
    /// On a device, in calls that cannot be stopped on the way.
    Whole,
    /// As jobs, which can be limited and saved.
    AsJobs,
    /// As jobs that do not depend on each other, so that shards can share their items.
    InShards,
    /// Until its estimates reach a wanted error.
    ToAnError,
}

/// The description of a solver. It is implemented by the struct of the solver's settings.
pub(crate) trait Solve: Part {
    const NAME: &str;
    const RUNS: Runs;
    /// The result files that it may write under any settings. [`Session::may_write`] adds others.
    const FILES: &[&str];

    fn solve(&self, session: &Session<'_>) -> Result<Report>;
}

/// What a solver is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Field {
    /// Photons, neutrons and diffusing water.
    Transport,
    /// Random numbers, and estimates made with them.
    Sampling,
    /// Graphs and automata.
    Graphs,
    /// Dense linear algebra.
    Algebra,
    /// Optimisation by evolution.
    Evolution,
    /// Learning from tables.
    Learning,
}

impl Field {
    /// A heading for the field's solvers.
    pub fn title(self) -> &'static str {
        match self {
            Self::Transport => "Light, neutrons and diffusion",
            Self::Sampling => "Random numbers and sampling",
            Self::Graphs => "Graphs",
            Self::Algebra => "Linear algebra",
            Self::Evolution => "Optimisation",
            Self::Learning => "Learning from tables",
        }
    }
}

/// A solver, with the schema of its settings.
#[derive(Debug, Clone, Serialize)]
pub struct Solver {
    /// The name of its command.
    pub name: &'static str,
    /// What it does, in a line.
    pub about: &'static str,
    /// What it is for.
    pub field: Field,
    /// Its own settings, and then those that it shares with other solvers.
    pub parameters: Vec<Parameter>,
    #[serde(skip)]
    pub(crate) runs: Runs,
    #[serde(skip)]
    pub(crate) files: &'static [&'static str],
    #[serde(skip)]
    pub(crate) solve: fn(&Settings, &Session<'_>) -> Result<Report>,
}

/// Solves, and gives the report all settings. Those that the solver has resolved itself replace the given ones.
fn solve<S: Solve>(given: &Settings, session: &Session<'_>) -> Result<Report> {
    let (settings, mut values) = (S::of(given)?, Map::new());
    settings.report("", &mut values);
    let keys = session.solver.parameters.iter().map(|parameter| parameter.key.to_owned());
    let all = keys.zip(values.into_values()).collect();
    let report = settings.solve(session)?;
    Ok(Report { settings: crate::text::extend(all, report.settings), ..report })
}

fn describe<S: Solve>(field: Field) -> Solver {
    let parameters = [S::parameters(), Common::parameters_for(S::RUNS)].concat();
    let about = S::ABOUT.trim().trim_end_matches('.');
    Solver { name: S::NAME, about, field, parameters, runs: S::RUNS, files: S::FILES, solve: solve::<S> }
}

type Entry = (&'static str, fn() -> Solver);

macro_rules! catalogue {
    ($($field:ident: $($solver:ty),*;)*) => {
        const CATALOGUE: &[Entry] = &[$($((<$solver>::NAME, || describe::<$solver>(Field::$field)),)*)*];
    };
}

catalogue! {
    Transport: transport::Photon, transport::Imaging, transport::Sensors, transport::Diffusion, transport::Neutron;
    Sampling: sampling::Random, sampling::Integrate, sampling::Price, sampling::Buddhabrot;
    Graphs: graphs::Influence, graphs::BestPath, graphs::Arrange, graphs::ResetWords;
    Algebra: algebra::Factor, algebra::SolveSystem, algebra::Pinv, algebra::Lasso;
    Evolution: evolution::Minimize, evolution::Cover;
    Learning: algebra::Neighbors, evolution::EvolveNetwork, evolution::Predict, learn::TrainMap, learn::Recall,
        learn::SelectInstances;
}

/// All solvers, field by field.
pub fn solvers() -> impl Iterator<Item = Solver> {
    CATALOGUE.iter().map(|entry| entry.1())
}

/// The solver of a name, such as `photon` or `reset-words`.
pub fn solver(name: &str) -> Result<Solver> {
    CATALOGUE.iter().find(|entry| entry.0 == name).map(|entry| entry.1()).ok_or_else(|| {
        let names = Vec::from_iter(CATALOGUE.iter().map(|entry| entry.0)).join(", ");
        let name = astragal_files::excerpt(name);
        Error::new(ErrorKind::Setting, format!("there is no solver {name}; the solvers are {names}"))
    })
}
