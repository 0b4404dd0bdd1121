//! The flags of `astragal influence`.

use crate::graph_input::GraphInput;
use crate::options::{Common, positive_count};
use crate::solving::extend;
use astragal_files::parse_count;
use astragal_gpu_runtime::Seed;
use astragal_graph::influence::{Effort, Model, Probability};
use clap::ValueEnum;
use serde_json::{Value, json};
use std::path::PathBuf;

const USUAL_SIMULATIONS: u64 = 10_000;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// The number of seeds to choose
    #[arg(long, short, value_parser = positive_count, required_unless_present = "score")]
    pub k: Option<u64>,
    /// Independent cascade, or linear threshold
    #[arg(long, default_value = "ic", ignore_case = true)]
    pub model: ModelFlag,
    /// 1 / in-degree, the file's weights, 0.1, 0.01 or 0.001 at random (trivalency:N is another draw), or a number
    /// [default: file if a flag or the file names the probabilities, and else wc]
    #[arg(long, value_name = "wc|file|trivalency|P", value_parser = parse_probability)]
    pub probability: Option<Probability>,
    /// End each cascade after so many rounds
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub rounds: Option<u64>,
    /// Stop once the seeds are proven to reach 1 - 1/e - E of the best spread [default: 0.02]
    #[arg(long, value_name = "E", conflicts_with_all = ["sets", "score"])]
    epsilon: Option<f64>,
    /// Choose the seeds with this many reverse-reachable sets, such as 1e7
    #[arg(long, value_name = "N", value_parser = positive_count, conflicts_with = "score")]
    sets: Option<u64>,
    /// Choose among these nodes alone: a file, or ids with commas
    #[arg(long, value_name = "NODES")]
    pub candidates: Option<PathBuf>,
    /// Nodes that are seeds already; k more are chosen
    #[arg(long, value_name = "NODES")]
    pub fixed: Option<PathBuf>,
    /// Choose nothing, and simulate cascades from these seeds: a file, or ids with commas
    #[arg(long, value_name = "SEEDS")]
    pub score: Option<PathBuf>,
    /// Also simulate the seeds of top degree, and random ones
    #[arg(long)]
    pub baselines: bool,
    /// Simulate so many cascades from the seeds [default: 10000 with --score or --baselines, else none]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    simulations: Option<u64>,
    /// Also write the sets that chose the seeds
    #[arg(long, requires = "out", conflicts_with = "score")]
    pub save_sets: bool,
    #[command(flatten)]
    pub input: GraphInput,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ModelFlag {
    Ic,
    Lt,
}

impl ModelFlag {
    pub(super) fn model(self) -> Model {
        match self {
            Self::Ic => Model::IndependentCascade,
            Self::Lt => Model::LinearThreshold,
        }
    }
}

fn parse_probability(text: &str) -> Result<Probability, String> {
    match (text, text.strip_prefix("trivalency:"), text.parse::<f64>()) {
        ("wc", ..) => Ok(Probability::WeightedCascade),
        ("file", ..) => Ok(Probability::Weights),
        ("trivalency", ..) => Ok(Probability::Trivalency(Seed::default())),
        (_, Some(seed), _) => Ok(Probability::Trivalency(parse_count(seed)?.into())),
        (.., Ok(value)) if (0.0..=1.0).contains(&value) => Ok(Probability::Constant(value)),
        (.., Ok(_)) => Err("the probability is outside [0, 1]".into()),
        _ => Err("expected wc, file, trivalency or a probability from 0 to 1".into()),
    }
}

impl Arguments {
    pub(super) fn effort(&self) -> Effort {
        self.sets.map(Effort::Sets).or(self.epsilon.map(Effort::Epsilon)).unwrap_or_default()
    }

    pub(super) fn simulations(&self) -> Option<u64> {
        self.simulations.or((self.baselines || self.score.is_some()).then_some(USUAL_SIMULATIONS))
    }

    /// The files that are read.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.candidates, &self.fixed, &self.score].into_iter().flatten().chain([&self.input.graph])
    }

    pub(super) fn settings(&self, k: usize, probability: Probability) -> Value {
        let probability = match probability {
            Probability::Constant(value) => json!(value),
            Probability::Trivalency(seed) => json!(format!("trivalency:{}", seed.value())),
            Probability::Weights => json!("file"),
            _ => json!("wc"),
        };
        let epsilon = match self.effort() {
            Effort::Epsilon(epsilon) if self.score.is_none() => Some(epsilon),
            _ => None,
        };
        let text = |nodes: &Option<PathBuf>| nodes.as_ref().map(|nodes| nodes.to_string_lossy().into_owned());
        let own = json!({
            "k": k,
            "model": self.model.to_possible_value().as_ref().map(|model| model.get_name()),
            "probability": probability,
            "rounds": self.rounds,
            "epsilon": epsilon,
            "sets": self.sets,
            "candidates": text(&self.candidates),
            "fixed": text(&self.fixed),
            "score": text(&self.score),
            "simulations": self.simulations(),
        });
        extend(self.input.settings(), own)
    }
}
