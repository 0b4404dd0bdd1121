//! `astragal select-instances`.

use super::TableInput;
use crate::algebra::trial_matrix;
use crate::console::{first_few, note, rounded};
use crate::evolution::{HISTORY, PLOT, SearchFlags, write_history};
use crate::failure::Failure;
use crate::labels::{Class, accuracy, count_correct, first_mismatch};
use crate::options::name_of;
use crate::solving::{Report, Solving, extend};
use astragal_blas::{Metric, NeighborSearch};
use astragal_files::{Data, csv_cell, excerpt, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_learn::instances::{InstanceProblem, Scaling};
use clap::ValueEnum;
use ndarray::{Array2, Axis};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const KEPT: &str = "kept.csv";
const ROWS: &str = "rows.csv";
const FILES: [&str; 4] = [KEPT, ROWS, HISTORY, PLOT];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A labelled point in each row: a table or a .npy file
    data: PathBuf,
    /// The column of classes: a name, a number from 1, or "last"
    #[arg(long, default_value = "last", value_name = "COLUMN")]
    label: String,
    /// Columns of numbers to leave out of distances, such as an id: names, or without a header numbers from 1
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Give each column variance 1 (standard) or the range 0 to 1
    #[arg(long, default_value = "none")]
    scale: ScaleFlag,
    /// The weight of accuracy against size, from 0 to 1
    #[arg(long, default_value = "0.9", allow_negative_numbers = true)]
    alpha: f64,
    /// A table with the same columns, to report accuracy on. The search does not see it
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    #[command(flatten)]
    input: TableInput,
    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScaleFlag {
    None,
    Standard,
    Range,
}

fn blame(path: &Path, problem: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{}: {problem}", path.display()))
}

fn labels(data: &Data) -> &[String] {
    data.labels.as_deref().expect("they were asked for")
}

impl Arguments {
    fn read(&self, path: &Path) -> Result<Data, Failure> {
        self.input.read(path, &FILES, |reader| reader.label(&self.label))
    }

    fn read_test(&self, path: &Path, data: &Data) -> Result<Data, Failure> {
        let test = self.read(path)?;
        let (ours, theirs) = (data.values.ncols(), test.values.ncols());
        if ours != theirs {
            return Err(blame(
                path,
                format!("it has {theirs} columns beside the labels, and the data {ours}"),
            ));
        }
        if let Some((ours, theirs)) = first_mismatch(data.names.as_deref(), test.names.as_deref()) {
            return Err(blame(path, format!("it has the column {theirs} where the data has {ours}")));
        }
        let known: BTreeSet<_> = labels(data).iter().map(|label| Class::of(label)).collect();
        if let Some(label) = labels(&test).iter().find(|label| !known.contains(&Class::of(label))) {
            note(format!(
                "{}: the data has no label {}, so such rows count as wrong",
                path.display(),
                excerpt(label)
            ));
        }
        Ok(test)
    }

    /// How many columns of numbers come before the labels: all, unless `--label` is a number.
    fn label_place(&self, data: &Data) -> usize {
        self.label.parse().map_or(usize::MAX, |number: usize| number - 1).min(data.values.ncols())
    }

    /// The columns of the values that are not ignored.
    fn features(&self, data: &Data) -> Result<Vec<usize>, Failure> {
        let (columns, label) = (data.values.ncols(), self.label_place(data));
        let find = |text: &String| {
            let found = match &data.names {
                Some(names) => (names.iter().position(|name| name == text))
                    .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(text)))
                    .ok_or_else(|| {
                        let names = first_few(names.iter().map(|name| excerpt(name)));
                        format!("the table has a header, so give one of its names: {names}")
                    }),
                None => match text.parse::<usize>() {
                    Ok(number) if number == label + 1 => Err("that column holds the labels".into()),
                    Ok(number @ 1..) if number <= columns + 1 => Ok(number - 1 - usize::from(number > label)),
                    _ => Err(format!("the table has no header, so give a number from 1 to {}", columns + 1)),
                },
            };
            found.map_err(|problem| Failure::of_flag("ignore", text, problem))
        };
        let ignored = self.ignore.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let features: Vec<_> = (0..columns).filter(|column| !ignored.contains(column)).collect();
        if features.is_empty() { Err(blame(&self.data, "--ignore leaves no column")) } else { Ok(features) }
    }

    fn problem(&self, data: &Data, points: &Array2<f64>) -> Result<InstanceProblem, Failure> {
        let classes: Vec<_> = labels(data).iter().map(|label| Class::of(label)).collect();
        let mut counts = BTreeMap::<_, usize>::new();
        classes.iter().for_each(|class| *counts.entry(class).or_default() += 1);
        let (rows, different) = (classes.len(), counts.len());
        if different > (rows / 2).max(10) {
            let problem =
                format!("its {rows} rows have {different} different labels; choose another --label");
            return Err(blame(&self.data, problem));
        }
        let lone: Vec<_> = labels(data).iter().filter(|label| counts[&Class::of(label)] == 1).collect();
        if !lone.is_empty() {
            let lone = first_few(lone.into_iter().map(|label| excerpt(label)));
            note(format!(
                "{}: a label of one row alone always counts as an error; is it misspelt? {lone}",
                self.data.display()
            ));
        }
        let scaling = match self.scale {
            ScaleFlag::None => Scaling::None,
            ScaleFlag::Standard => Scaling::Standard,
            ScaleFlag::Range => Scaling::Range,
        };
        let problem =
            InstanceProblem::new(points, &classes, scaling).map_err(|error| blame(&self.data, error))?;
        self.search.resize(problem.with_alpha(self.alpha)?, InstanceProblem::with_population)
    }

    /// Tells the user where distances come down to one column.
    fn note_dominance(&self, data: &Data, features: &[usize]) {
        let variances: Vec<_> = features.iter().map(|&column| data.values.column(column).var(0.0)).collect();
        let total: f64 = variances.iter().sum();
        let dominant = features.iter().zip(variances).find(|(_, variance)| *variance > 0.95 * total);
        if let (Some((&column, _)), ScaleFlag::None, 2..) = (dominant, self.scale, features.len()) {
            let number = column + 1 + usize::from(column >= self.label_place(data));
            let name = data.names.as_ref().map_or(number.to_string(), |names| excerpt(&names[column]));
            note(format!("column {name} makes over 95 % of the squared distances; see --scale and --ignore"));
        }
    }

    /// The kept rows as they were read, with their ignored columns.
    fn write_kept(&self, folder: &Path, data: &Data, kept: &[usize]) -> Result<(), Failure> {
        let line = |mut cells: Vec<String>, label: &str| {
            cells.insert(self.label_place(data), csv_cell(label).into());
            cells.join(",")
        };
        let is_named = self.label != "last" && self.label.parse::<usize>().is_err();
        Ok(write_whole(&folder.join(KEPT), |file| {
            if let Some(names) = &data.names {
                let names = names.iter().map(|name| csv_cell(name).into()).collect();
                writeln!(file, "{}", line(names, if is_named { &self.label } else { "label" }))?;
            }
            kept.iter().try_for_each(|&row| {
                let values = data.values.row(row).iter().map(f64::to_string).collect();
                writeln!(file, "{}", line(values, &labels(data)[row]))
            })
        })?)
    }
}

/// How many of some rows are classified correctly by the kept rows, and by all.
struct Trial {
    rows: usize,
    correct: [usize; 2],
}

impl Trial {
    fn summary(&self) -> String {
        let [kept, all] = self.correct.map(|correct| accuracy(correct, self.rows));
        format!("{kept}; with all rows {all}")
    }

    fn json(&self) -> Value {
        let [kept, all] = self
            .correct
            .map(|correct| json!({ "correct": correct, "accuracy": correct as f64 / self.rows as f64 }));
        json!({ "rows": self.rows, "kept": kept, "all": all })
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { data: path, input, .. } = arguments;
    let data = arguments.read(path)?;
    let test = arguments.test.as_ref().map(|path| arguments.read_test(path, &data).map(|test| (path, test)));
    let (test, features) = (test.transpose()?, arguments.features(&data)?);
    let problem = arguments.problem(&data, &data.values.select(Axis(1), &features))?;
    arguments.note_dominance(&data, &features);
    let budget = arguments.search.budget(problem.population(), 100_000);
    let job = problem.job(Seed::new(input.common.seed), budget.stop())?;
    let mut solving = Solving::start_with(&input.common, |device| {
        Ok(NeighborSearch::new(&trial_matrix::<f64>(device)?, Metric::Euclidean)?
            .leave_one_out(1)
            .map(drop)?)
    })?;

    let (device, rows) = (solving.device().clone(), problem.rows());
    let all: Vec<_> = (0..rows).collect();
    let test_on = |kept: &[usize]| {
        let correct = |(path, test): &(&PathBuf, Data)| {
            let nearest = problem.nearest(&device, kept, &test.values.select(Axis(1), &features));
            let nearest = nearest.map_err(|error| match error.into() {
                Failure::Input(problem) => blame(path, problem),
                failure => failure,
            })?;
            let predictions: Vec<_> = nearest.iter().map(|&row| labels(&data)[row].as_str()).collect();
            Ok::<_, Failure>(count_correct(&predictions, labels(test)))
        };
        test.as_ref().map(correct).transpose()
    };
    // A test table that cannot be classified is refused before the search.
    let tested_with_all = test_on(&all)?;
    let result = solving.solve_up_to(&job, "search", Some(budget.evaluations))?.0;
    let left_out = Trial { rows, correct: [result.correct, problem.leave_one_out(&device, &all)?] };
    let tested = test_on(&result.kept)?.zip(tested_with_all).zip(test.as_ref());
    let tested =
        tested.map(|(correct, (_, test))| Trial { rows: test.values.nrows(), correct: correct.into() });

    let row_numbers = data.row_numbers();
    let kept: Vec<_> = result.kept.iter().map(|&row| row_numbers[row]).collect();
    let share = kept.len() as f64 / rows as f64;
    let mut lines = vec![
        ("data", format!("{rows} rows of {} dimensions", features.len())),
        ("kept", format!("{} rows, {:.2} %", kept.len(), 100.0 * share)),
        ("leave-one-out", left_out.summary()),
    ];
    lines.extend(tested.as_ref().map(|tested| ("test", tested.summary())));
    lines.push(("cost", rounded(result.search.score.value)));
    let settings = json!({
        "file": path.to_string_lossy(),
        "test": arguments.test.as_ref().map(|path| path.to_string_lossy()),
        "label": arguments.label,
        "ignore": arguments.ignore,
        "scale": name_of(arguments.scale),
        "alpha": arguments.alpha,
    });
    let report = Report {
        settings: extend(settings, input.settings()),
        results: json!({
            "rows": rows,
            "columns": features.len(),
            "dropped_rows": data.dropped,
            "kept_rows": kept,
            "kept_share": share,
            "cost": result.search.score.value,
            "leave_one_out": left_out.json(),
            "test": tested.as_ref().map(Trial::json),
        }),
        digest: result.digest(),
        lines,
    };
    solving.conclude(budget.report(&result.search, report), |folder| {
        arguments.write_kept(folder, &data, &result.kept)?;
        write_whole(&folder.join(ROWS), |file| {
            writeln!(file, "row")?;
            kept.iter().try_for_each(|row| writeln!(file, "{row}"))
        })?;
        write_history(folder, &result.search, "cost")
    })
}
