//! The solver `evolve-network`.

use super::predict::{PREDICTIONS, Predictions, targets};
use super::{HISTORY, PLOT, SearchSettings};
use crate::input::labels::Class;
use crate::input::matrix::{COPIES, in_precision};
use crate::input::table::{TableSettings, read};
use crate::prelude::*;
use astragal_evo::Real;
use astragal_evo::network::{Activation, Layer, NetworkProblem};
use astragal_files::excerpt;
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};
use std::collections::BTreeMap;

settings! {
    /// Evolve a network's weights on a table, and test it on held-out rows.
    pub(crate) struct EvolveNetwork {
        /// An example in each row: a table or a .npy file
        data: Input => main_file,
        /// The column to predict: a name, a number from 1, or "last"
        label: String = "last".into() => shown("COLUMN"),
        /// The column of ‹label› holds numbers to estimate, not classes
        regression: bool,
        /// The units of each hidden layer, or 0 for none
        hidden: Vec<u32> = vec![8] => commas.shown("N,N,..."),
        /// The activation of all hidden layers, or of each
        activation: Vec<Activation> = vec![Activation::Tanh] => commas,
        /// The share of each class's rows that is kept out of training, to test on
        holdout: f64 = 0.3 => shown("SHARE"),
        /// The penalty on the sum of the squared weights and biases
        decay: f64 = 0.001,
        /// The float type to compute in
        precision: Precision = Precision::F64,
        table: TableSettings,
        search: SearchSettings => heading("Search"),
    }
}

choices!(Activation { Tanh, Relu, Sigmoid, Identity });

impl Solve for EvolveNetwork {
    const NAME: &str = "evolve-network";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["network.json", PREDICTIONS, HISTORY, PLOT];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        in_precision!(self, session)
    }
}

impl EvolveNetwork {
    fn layers(&self) -> Result<Vec<Layer>> {
        let (hidden, activations) =
            (if self.hidden == [0] { &[] } else { &self.hidden[..] }, self.activation.len());
        if activations != 1 && activations != hidden.len() {
            fail!(Setting, "there are {activations} activations for {} hidden layers", hidden.len());
        }
        let layers = hidden.iter().zip(self.activation.iter().cycle());
        Ok(layers.map(|(&units, &activation)| Layer::new(units as usize, activation)).collect())
    }

    /// The rows to train on and those to test on, each in order. Every group keeps a row for training.
    fn split<'g>(&self, seed: Seed, groups: impl Iterator<Item = &'g Vec<usize>>) -> Result<[Vec<usize>; 2]> {
        if !(0.0..1.0).contains(&self.holdout) {
            fail!(Setting, "‹holdout› must be at least 0 and below 1, not {}", self.holdout);
        }
        let [mut training, mut held_out] = [Vec::new(), Vec::new()];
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

    fn solve_in<F: Real>(&self, session: &Session<'_>) -> Result<Report> {
        let Self { data: path, regression, .. } = self;
        let data = read(session, path, self.table.reader(session, COPIES)?.label(&self.label))?;
        let (labels, hidden) = (data.labels.as_deref().expect("they were asked for"), self.layers()?);
        let blame = |problem: String| Error::of_file(path, problem);

        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        (0..).zip(labels).for_each(|(row, label)| {
            groups.entry((!regression).then(|| Class::of(label))).or_default().push(row)
        });
        if groups.len() > (labels.len() / 2).max(10) {
            let (classes, rows) = (groups.len(), labels.len());
            return Err(blame(format!(
                "its {rows} rows have {classes} different labels; choose another ‹label›, or ‹regression› for numbers"
            )));
        }
        for rows in groups.values().filter(|rows| rows.len() == 1 && !regression) {
            session.note(
                NoteKind::Input,
                format!(
                    "{}: only data row {} has the label {}; is it misspelt?",
                    path.display(),
                    rows[0] + 1,
                    excerpt(&labels[rows[0]])
                ),
            );
        }
        let [training, held_out] = self.split(session.seed(), groups.values())?;
        let inputs = data.values.select(ndarray::Axis(0), &training);
        let problem = if *regression {
            NetworkProblem::<F>::regression(
                &inputs,
                &targets(labels).map_err(blame)?.select(ndarray::Axis(0), &training),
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
        let problem =
            self.search.resize(problem?.with_decay(self.decay)?, NetworkProblem::with_population)?;
        let budget = self.search.budget(problem.population(), 50_000);
        let job = problem.job(session.seed(), budget.stop())?;
        let result = session.solve(&job, Task::new("search").up_to(budget.evaluations))?;

        let network = data
            .names
            .iter()
            .try_fold(result.network.clone().with_label_column(&self.label), |network, names| {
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
            "held_out_rows": tested.row_numbers(),
            "dropped_rows": data.dropped,
            "loss": result.search.score.value,
            "classes": network.classes(),
            "layers": sizes,
        });
        session.write(|out| {
            out.file("network.json", |file| network.save_to(file)).and_then(|()| tested.write(out))
        });
        let report = Report::new(result.digest(), extend(tested.quality(), results), lines);
        Ok(budget.report(
            session,
            &result.search,
            "loss",
            report.resolved(json!({ "hidden": sizes[1..sizes.len() - 1] })),
        ))
    }
}
