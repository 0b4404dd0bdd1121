//! `astragal select-instances`.

use super::TableInput;
use crate::algebra::trial_matrix;
use crate::console::{first_few, note, rounded};
use crate::evolution::{HISTORY, PLOT, SearchFlags, write_history};
use crate::failure::Failure;
use crate::labels::{Class, accuracy, arrange_columns, count_correct};
use crate::options::name_of;
use crate::running::Task;
use crate::scale::ScaleFlag;
use crate::solving::{Report, Solving, extend};
use crate::table_input::name_cell;
use astragal_blas::{Metric, NeighborSearch};
use astragal_files::{Data, csv_cell, excerpt, folded, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_learn::instances::InstanceProblem;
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

fn labels(data: &Data) -> &[String] {
    data.labels.as_deref().expect("they were asked for")
}

impl Arguments {
    fn read(&self, path: &Path) -> Result<Data, Failure> {
        self.input.read(path, &FILES, |reader| reader.label(&self.label).keep_other_columns())
    }

    fn read_test(&self, path: &Path, data: &Data) -> Result<Data, Failure> {
        let mut test = self.read(path)?;
        arrange_columns(path, &mut test, "the data", data.values.ncols(), data.names.as_deref())?;
        let known: BTreeSet<_> = labels(data).iter().map(|label| folded(label)).collect();
        let known: BTreeSet<_> = known.iter().map(|label| Class::of(label)).collect();
        if let Some(label) = labels(&test).iter().find(|label| !known.contains(&Class::of(&folded(label)))) {
            note(format!(
                "{}: the data has no label {}, so such rows count as wrong",
                path.display(),
                excerpt(label)
            ));
        }
        Ok(test)
    }

    fn problem(&self, data: &Data) -> Result<InstanceProblem, Failure> {
        let classes: Vec<_> = labels(data).iter().map(|label| Class::of(label)).collect();
        let mut counts = BTreeMap::<_, usize>::new();
        classes.iter().for_each(|class| *counts.entry(class).or_default() += 1);
        let (rows, different) = (classes.len(), counts.len());
        if different > (rows / 2).max(10) {
            let problem =
                format!("its {rows} rows have {different} different labels; choose another --label");
            return Err(Failure::of_file(&self.data, problem));
        }
        let lone: Vec<_> = labels(data).iter().filter(|label| counts[&Class::of(label)] == 1).collect();
        if !lone.is_empty() {
            let lone = first_few(lone.into_iter().map(|label| excerpt(label)));
            note(format!(
                "{}: a label of one row alone always counts as an error; is it misspelt? {lone}",
                self.data.display()
            ));
        }
        let problem = InstanceProblem::new(&data.values, &classes, self.scale.scaling())
            .map_err(|error| Failure::of_file(&self.data, error))?;
        self.search.resize(problem.with_alpha(self.alpha)?, InstanceProblem::with_population)
    }
}

/// The kept rows with all their columns, so that the same flags read them.
fn write_kept(path: &Path, data: &Data, kept: &[usize]) -> Result<(), Failure> {
    let line = |mut cells: Vec<String>, row: Option<usize>| {
        for other in &data.others {
            let text = row.map_or(other.name.as_deref().unwrap_or_default(), |row| &other.cells[row]);
            cells.insert(other.place, csv_cell(text).into());
        }
        cells.join(",")
    };
    Ok(write_whole(path, |file| {
        if let Some(names) = &data.names {
            writeln!(file, "{}", line(names.iter().map(|name| csv_cell(name).into()).collect(), None))?;
        }
        kept.iter().try_for_each(|&row| {
            writeln!(file, "{}", line(data.values.row(row).iter().map(f64::to_string).collect(), Some(row)))
        })
    })?)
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
    let (test, problem) = (test.transpose()?, arguments.problem(&data)?);
    arguments.scale.note_dominance(&data);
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
            let nearest = problem.nearest(&device, kept, &test.values);
            let nearest = nearest.map_err(|error| match error.into() {
                Failure::Input(problem) => Failure::of_file(path, problem),
                failure => failure,
            })?;
            let predictions: Vec<_> = nearest.iter().map(|&row| labels(&data)[row].as_str()).collect();
            Ok::<_, Failure>(count_correct(&predictions, labels(test)))
        };
        test.as_ref().map(correct).transpose()
    };
    // A test table that cannot be classified is refused before the search.
    let tested_with_all = test_on(&all)?;
    let result = solving.solve(&job, Task::new("search").up_to(budget.evaluations))?.0;
    let left_out = Trial { rows, correct: [result.correct, problem.leave_one_out(&device, &all)?] };
    let tested = test_on(&result.kept)?.zip(tested_with_all).zip(test.as_ref());
    let tested =
        tested.map(|(correct, (_, test))| Trial { rows: test.values.nrows(), correct: correct.into() });

    let row_numbers = data.row_numbers();
    let kept: Vec<_> = result.kept.iter().map(|&row| row_numbers[row]).collect();
    let share = kept.len() as f64 / rows as f64;
    let mut lines = vec![
        ("data", format!("{rows} rows of {} dimensions", data.values.ncols())),
        ("kept", format!("{} rows, {:.2} %", kept.len(), 100.0 * share)),
        ("leave-one-out", left_out.summary()),
    ];
    lines.extend(tested.as_ref().map(|tested| ("test", tested.summary())));
    lines.push(("cost", rounded(result.search.score.value)));
    let settings = json!({
        "file": path.to_string_lossy(),
        "test": arguments.test.as_ref().map(|path| path.to_string_lossy()),
        "label": arguments.label,
        "scale": name_of(arguments.scale),
        "alpha": arguments.alpha,
    });
    let report = Report {
        settings: extend(settings, input.table.settings()),
        results: json!({
            "rows": rows,
            "columns": data.values.ncols(),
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
        write_kept(&folder.join(KEPT), &data, &result.kept)?;
        write_whole(folder.join(ROWS), |file| {
            writeln!(file, "row{}", name_cell(&data, "name", None))?;
            let mut rows = kept.iter().zip(&result.kept);
            rows.try_for_each(|(number, &row)| {
                writeln!(file, "{number}{}", name_cell(&data, "name", Some(row)))
            })
        })?;
        write_history(folder, &result.search, "cost")
    })
}
