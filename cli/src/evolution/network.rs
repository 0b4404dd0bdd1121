//! `astragal evolve-network`.

use super::predict::{PREDICTIONS, Predictions, targets};
use super::{HISTORY, PLOT, SearchFlags, write_history};
use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::labels::Class;
use crate::matrix_input::{MatrixInput, in_precision};
use crate::options::{name_of, small_count};
use crate::running::Task;
use crate::solving::{Report, Solving, extend};
use astragal_evo::Real;
use astragal_evo::network::{Activation, Layer, NetworkProblem};
use astragal_files::excerpt;
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};
use clap::ValueEnum;
use ndarray::Axis;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;

const NETWORK: &str = "network.json";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An example in each row: a table or a .npy file
    data: PathBuf,
    /// The column to predict: a name, a number from 1, or "last"
    #[arg(long, default_value = "last", value_name = "COLUMN")]
    label: String,
    /// The --label column holds numbers to estimate, not classes
    #[arg(long)]
    regression: bool,
    /// The units of each hidden layer, or 0 for none
    #[arg(long, default_value = "8", value_name = "N,N,...", value_delimiter = ',', value_parser = small_count)]
    hidden: Vec<u32>,
    /// The activation of all hidden layers, or of each
    #[arg(long, default_value = "tanh", value_delimiter = ',')]
    activation: Vec<ActivationFlag>,
    /// The share of each class's rows that is kept out of training, to test on
    #[arg(long, default_value = "0.3", value_name = "SHARE", allow_negative_numbers = true)]
    holdout: f64,
    /// The penalty on the sum of the squared weights and biases
    #[arg(long, default_value = "0.001", allow_negative_numbers = true)]
    decay: f64,
    #[command(flatten)]
    input: MatrixInput,
    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ActivationFlag {
    Tanh,
    Relu,
    Sigmoid,
    Identity,
}

impl Arguments {
    fn layers(&self) -> Result<Vec<Layer>, Failure> {
        let (hidden, activations) =
            (if self.hidden == [0] { &[] } else { &self.hidden[..] }, self.activation.len());
        if activations != 1 && activations != hidden.len() {
            return Err(Failure::Input(format!(
                "there are {activations} activations for {} hidden layers",
                hidden.len()
            )));
        }
        let layer = |(&units, flag): (&u32, &ActivationFlag)| {
            let activation = match flag {
                ActivationFlag::Tanh => Activation::Tanh,
                ActivationFlag::Relu => Activation::Relu,
                ActivationFlag::Sigmoid => Activation::Sigmoid,
                ActivationFlag::Identity => Activation::Identity,
            };
            Layer::new(units as usize, activation)
        };
        Ok(hidden.iter().zip(self.activation.iter().cycle()).map(layer).collect())
    }

    /// The rows to train on and those to test on, each in order. Every group keeps a row for training.
    fn split<'g>(&self, groups: impl Iterator<Item = &'g Vec<usize>>) -> Result<[Vec<usize>; 2], Failure> {
        if !(0.0..1.0).contains(&self.holdout) {
            return Err(Failure::Input(format!(
                "--holdout must be at least 0 and below 1, not {}",
                self.holdout
            )));
        }
        let (seed, [mut training, mut held_out]) =
            (Seed::new(self.input.common.seed), [Vec::new(), Vec::new()]);
        for mut rows in groups.cloned() {
            rows.sort_by_cached_key(|&row| {
                HostStream::for_item(seed, "holdout", row as u64).next_u64().get()
            });
            training.extend(
                rows.drain(((self.holdout * rows.len() as f64).round() as usize).min(rows.len() - 1)..),
            );
            held_out.extend(rows);
        }
        training.sort_unstable();
        held_out.sort_unstable();
        Ok([training, held_out])
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    in_precision!(run_in(arguments))
}

fn run_in<F: Real>(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { data: path, regression, input, search, .. } = arguments;
    let data = input
        .read_with(path, &[NETWORK, PREDICTIONS, HISTORY, PLOT], |reader| reader.label(&arguments.label))?;
    let (labels, hidden) = (data.labels.as_deref().expect("they were asked for"), arguments.layers()?);
    let blame = |problem: String| Failure::of_file(path, problem);

    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    (0..).zip(labels).for_each(|(row, label)| {
        groups.entry((!regression).then(|| Class::of(label))).or_default().push(row)
    });
    if groups.len() > (labels.len() / 2).max(10) {
        let (classes, rows) = (groups.len(), labels.len());
        return Err(blame(format!(
            "its {rows} rows have {classes} different labels; choose another --label, or --regression for numbers"
        )));
    }
    for rows in groups.values().filter(|rows| rows.len() == 1 && !regression) {
        note(format!(
            "{}: only data row {} has the label {}; is it misspelt?",
            path.display(),
            rows[0] + 1,
            excerpt(&labels[rows[0]])
        ));
    }
    let [training, held_out] = arguments.split(groups.values())?;
    let inputs = data.values.select(Axis(0), &training);
    let problem = if *regression {
        NetworkProblem::<F>::regression(
            &inputs,
            &targets(labels).map_err(blame)?.select(Axis(0), &training),
            &hidden,
        )
    } else {
        // A class goes by its first spelling, so that 1 and 1.0 are one.
        let first_spelling = |&row: &usize| &labels[groups[&Some(Class::of(&labels[row]))][0]];
        NetworkProblem::<F>::classification(
            &inputs,
            &training.iter().map(first_spelling).collect::<Vec<_>>(),
            &hidden,
        )
    };
    let problem = search.resize(problem?.with_decay(arguments.decay)?, NetworkProblem::with_population)?;
    let budget = search.budget(problem.population(), 50_000);
    let job = problem.job(Seed::new(input.common.seed), budget.stop())?;
    let mut solving = Solving::start(&input.common)?;
    let result = solving.solve(&job, Task::new("search").up_to(budget.evaluations))?.0;

    let network = data
        .names
        .iter()
        .try_fold(result.network.clone().with_label_column(&arguments.label), |network, names| {
            network.with_input_names(names.clone())
        })?;
    let (trained, tested) = (
        Predictions::new(&network, path, &data, training)?,
        Predictions::new(&network, path, &data, held_out)?,
    );
    let sizes: Vec<_> =
        [network.inputs()].into_iter().chain(network.layers().iter().map(|layer| layer.units)).collect();
    let mut lines = vec![
        ("network", format!("layers of {sizes:?}, with {} weights", network.weights().len())),
        ("loss", rounded(result.search.score.value)),
    ];
    if !regression {
        let class = |rows: &Vec<usize>| format!("{} ({})", labels[rows[0]].escape_debug(), rows.len());
        lines.insert(0, ("classes", first_few(groups.values().map(class))));
    }
    lines.extend(
        [("training", &trained), ("held out", &tested)]
            .into_iter()
            .filter_map(|(name, it)| Some((name, it.summary()?))),
    );
    let results = json!({
        "training": trained.quality(),
        "held_out_rows": tested.rows,
        "loss": result.search.score.value,
        "classes": network.classes(),
        "layers": sizes,
    });
    let report = Report {
        settings: json!({
            "file": path.to_string_lossy(),
            "label": arguments.label,
            "regression": regression,
            "hidden": sizes[1..sizes.len() - 1],
            "activation": arguments.activation.iter().copied().map(name_of).collect::<Vec<_>>(),
            "holdout": arguments.holdout,
            "decay": arguments.decay,
        }),
        results: extend(tested.quality(), results),
        digest: result.digest(),
        lines,
    };
    input.finish(solving, budget.report(&result.search, report), |folder| {
        network.save(folder.join(NETWORK))?;
        tested.write(folder)?;
        write_history(folder, &result.search, "loss")
    })
}
