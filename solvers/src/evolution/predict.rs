//! The solver `predict`, and what a network makes of some rows of a table.

use crate::input::labels::{accuracy, arrange_columns, count_correct};
use crate::input::matrix::{COPIES, hash};
use crate::input::table::{TableSettings, name_cell, name_heading, read};
use crate::prelude::*;
use crate::text::rows_json;
use astragal_evo::network::Network;
use astragal_files::{Data, excerpt};
use ndarray::{Array1, Array2, Axis};

pub(super) const PREDICTIONS: &str = "predictions.csv";

settings! {
    /// Apply a saved network to a table.
    pub(crate) struct Predict {
        /// The network.json of evolve-network
        network: PathBuf => positional,
        /// The network's inputs in each row. With one more column, the predictions are compared with that
        data: Input => main_file,
        /// The column to compare with: a name, a number from 1, or "last" [default: as in training]
        label: Option<String> => shown("COLUMN"),
        table: TableSettings,
    }
}

/// The labels of a regression, as a column.
pub(super) fn targets(labels: &[String]) -> Result<Array2<f64>, String> {
    let number = |(row, label): (usize, &String)| {
        let number = label.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| {
            format!("the label of data row {row} is {}, and a regression needs a number", excerpt(label))
        })
    };
    Ok((1..).zip(labels).map(number).collect::<Result<Array1<_>, _>>()?.insert_axis(Axis(1)))
}

pub(super) struct Predictions<'n> {
    network: &'n Network,
    data: &'n Data,
    /// Among the values, counted from 0.
    rows: Vec<usize>,
    outputs: Array2<f64>,
    labels: Option<Vec<&'n str>>,
    truth: Option<Vec<&'n str>>,
    /// Where the truth is known: the right labels, or the root of the mean squared error.
    correct: Option<usize>,
    error: Option<f64>,
}

impl<'n> Predictions<'n> {
    pub(super) fn new(network: &'n Network, path: &Path, data: &'n Data, rows: Vec<usize>) -> Result<Self> {
        let blame = |problem: String| Error::of_file(path, problem);
        let inputs = data.values.select(Axis(0), &rows);
        let outputs = network.predict(&inputs).map_err(|error| blame(error.to_string()))?;
        let labels = network.classes().map(|_| network.classify(&inputs)).transpose()?;
        let truth = data
            .labels
            .as_ref()
            .filter(|_| !rows.is_empty())
            .map(|truth| Vec::from_iter(rows.iter().map(|&row| truth[row].as_str())));
        let correct = labels.as_ref().zip(truth.as_ref()).map(|(labels, truth)| count_correct(labels, truth));
        let error = match &data.labels {
            Some(all) if truth.is_some() && labels.is_none() && outputs.ncols() == 1 => {
                let misses = targets(all).map_err(blame)?.select(Axis(0), &rows) - &outputs;
                Some(misses.iter().copied().fold(0.0, libm::hypot) / (rows.len() as f64).sqrt())
            }
            _ => None,
        };
        Ok(Self { network, data, rows, outputs, labels, truth, correct, error })
    }

    /// The rows as the file counts them.
    pub(super) fn row_numbers(&self) -> Vec<usize> {
        let numbers = self.data.row_numbers();
        self.rows.iter().map(|&row| numbers[row]).collect()
    }

    pub(super) fn quality(&self) -> Value {
        let accuracy = self.correct.map(|correct| correct as f64 / self.rows.len() as f64);
        json!({ "rows": self.rows.len(), "correct": self.correct, "accuracy": accuracy, "rmse": self.error })
    }

    pub(super) fn summary(&self) -> Option<String> {
        let error = self
            .error
            .map(|error| format!("root mean square error {}, over {} rows", rounded(error), self.rows.len()));
        self.correct.map(|correct| format!("accuracy {}", accuracy(correct, self.rows.len()))).or(error)
    }

    pub(super) fn write(&self, out: &mut Outputs) -> Result<()> {
        let outputs = match self.network.classes() {
            Some(classes) => Vec::from_iter(classes.iter().map(|class| format!("p({class})"))),
            None if self.outputs.ncols() == 1 => vec!["predicted".into()],
            None => (0..self.outputs.ncols()).map(|output| format!("predicted{output}")).collect(),
        };
        let texts = [("true", &self.truth), ("predicted", &self.labels)];
        let (names, texts): (Vec<_>, Vec<_>) =
            texts.into_iter().filter_map(|(name, it)| Some((name, it.as_ref()?))).unzip();
        let rows = self.row_numbers().into_iter().enumerate().map(|(index, row)| {
            let texts = Vec::from_iter(texts.iter().map(|cells| cells[index]));
            cells![row, texts, self.outputs.row(index), name_cell(self.data, self.rows[index])]
        });
        out.table("predictions", cells!["row", names, outputs, name_heading(self.data, "name")], rows)
    }
}

impl Solve for Predict {
    const NAME: &str = "predict";
    const RUNS: Runs = Runs::OnHost;
    const FILES: &[&str] = &[PREDICTIONS];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let (path, network) =
            (&self.data, session.keep(self.network.clone(), || Ok(Network::load(&self.network)?))?);
        let (label, inputs) =
            (self.label.as_deref().or(network.label_column()).unwrap_or("last"), network.inputs());
        let reader = self.table.reader(session, COPIES)?.label(label).features(inputs);
        let mut data = Arc::unwrap_or_clone(read(
            session,
            path,
            reader.names(network.input_names().unwrap_or_default()),
        )?);
        if data.values.ncols() != inputs {
            let columns = data.values.ncols() + usize::from(data.labels.is_some());
            fail!(
                Input,
                "{} has {columns} columns, and the network takes {inputs}, or one more for a label",
                path.display()
            );
        }
        arrange_columns(path, &mut data, "the network", inputs, network.input_names())?;
        let predictions =
            session.timed(|| Predictions::new(&network, path, &data, (0..data.values.nrows()).collect()))?;
        session.write(|out| predictions.write(out));

        let Predictions { outputs, labels, .. } = &predictions;
        let first = match labels {
            Some(labels) => first_few(labels.iter().map(|label| label.escape_debug().to_string())),
            None => first_few(outputs.iter().map(|&output| rounded(output))),
        };
        session.say(format!("{} rows: {first}", outputs.nrows()));
        predictions.summary().into_iter().for_each(|quality| session.say(quality));
        let results = json!({
            "dropped_rows": data.dropped,
            "classes": network.classes(),
            "predictions": labels,
            "outputs": rows_json(outputs.view()),
        });
        let report = Report::new(hash(outputs).finish(), extend(results, predictions.quality()), Vec::new());
        Ok(report.resolved(json!({ "label": label })))
    }
}
