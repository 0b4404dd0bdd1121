//! The solver `select-instances`.

use super::COPIES;
use crate::evolution::{HISTORY, PLOT, SearchSettings};
use crate::input::labels::{Class, accuracy, arrange_columns, count_correct};
use crate::input::matrix::trial_matrix;
use crate::input::scale::note_dominance;
use crate::input::table::{TableSettings, name_cell, name_heading, read};
use crate::prelude::*;
use crate::session::identity;
use astragal_blas::{Metric, NeighborSearch};
use astragal_files::{Data, excerpt, folded};
use astragal_learn::Scaling;
use astragal_learn::instances::InstanceProblem;
use std::collections::{BTreeMap, BTreeSet};

settings! {
    /// Pick the rows of a table that a nearest-neighbour classifier needs.
    pub(crate) struct SelectInstances {
        /// A labelled point in each row: a table or a .npy file
        data: Input => main_file,
        /// The column of classes: a name, a number from 1, or "last"
        label: String = "last".into() => shown("COLUMN"),
        /// Give each column variance 1 (standard) or the range 0 to 1
        scale: Scaling = Scaling::None,
        /// The weight of accuracy against size, from 0 to 1
        alpha: f64 = 0.9,
        /// A table with the same columns, to report accuracy on. The search does not see it
        test: Option<Input>,
        table: TableSettings,
        search: SearchSettings => heading("Search"),
    }
}

fn labels(data: &Data) -> &[String] {
    data.labels.as_deref().expect("they were asked for")
}

impl SelectInstances {
    fn read(&self, session: &Session<'_>, path: &Input) -> Result<Arc<Data>> {
        read(session, path, self.table.reader(session, COPIES)?.label(&self.label).keep_other_columns())
    }

    fn read_test(&self, session: &Session<'_>, path: &Input, data: &Data) -> Result<Data> {
        let mut test = Arc::unwrap_or_clone(self.read(session, path)?);
        arrange_columns(path, &mut test, "the data", data.values.ncols(), data.names.as_deref())?;
        let known: BTreeSet<_> = labels(data).iter().map(|label| folded(label)).collect();
        let known: BTreeSet<_> = known.iter().map(|label| Class::of(label)).collect();
        if let Some(label) = labels(&test).iter().find(|label| !known.contains(&Class::of(&folded(label)))) {
            session.note(
                NoteKind::Input,
                format!(
                    "{}: the data has no label {}, so such rows count as wrong",
                    path.display(),
                    excerpt(label)
                ),
            );
        }
        Ok(test)
    }

    fn problem(&self, session: &Session<'_>, data: &Data) -> Result<InstanceProblem> {
        let classes: Vec<_> = labels(data).iter().map(|label| Class::of(label)).collect();
        let mut counts = BTreeMap::<_, usize>::new();
        classes.iter().for_each(|class| *counts.entry(class).or_default() += 1);
        let (rows, different) = (classes.len(), counts.len());
        if different > (rows / 2).max(10) {
            let problem =
                format!("its {rows} rows have {different} different labels; choose another ‹label›");
            return Err(Error::of_file(&self.data, problem));
        }
        let lone: Vec<_> = labels(data).iter().filter(|label| counts[&Class::of(label)] == 1).collect();
        if !lone.is_empty() {
            let lone = first_few(lone.into_iter().map(|label| excerpt(label)));
            session.note(
                NoteKind::Input,
                format!(
                    "{}: a label of one row alone always counts as an error; is it misspelt? {lone}",
                    self.data.display()
                ),
            );
        }
        note_dominance(session, self.scale, data);
        InstanceProblem::new(&data.values, &classes, self.scale)
            .map_err(|error| Error::of_file(&self.data, error))
    }
}

/// The kept rows with all their columns, so that the same settings read them.
fn write_kept(out: &mut Outputs, data: &Data, kept: &[usize]) -> Result<()> {
    let line = |mut cells: Vec<String>, row: Option<usize>| {
        for other in &data.others {
            let text = row.map_or(other.name.as_deref().unwrap_or_default(), |row| &other.cells[row]);
            cells.insert(other.place, text.to_owned());
        }
        cells![cells]
    };
    let rows =
        kept.iter().map(|&row| line(data.values.row(row).iter().map(f64::to_string).collect(), Some(row)));
    out.table("kept", data.names.clone().map_or(Vec::new(), |names| line(names, None)), rows)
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

impl Solve for SelectInstances {
    const NAME: &str = "select-instances";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["kept.csv", "rows.csv", HISTORY, PLOT];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let data = self.read(session, &self.data)?;
        let test = self
            .test
            .as_ref()
            .map(|path| self.read_test(session, path, &data).map(|test| (path, test)))
            .transpose()?;
        let problem = Arc::unwrap_or_clone(
            session.keep((identity(&data), self.scale), || self.problem(session, &data))?,
        );
        let problem =
            self.search.resize(problem.with_alpha(self.alpha)?, InstanceProblem::with_population)?;
        let budget = self.search.budget(problem.population(), 100_000);
        let job = problem.job(session.seed(), budget.stop())?;
        let device = session.start_with(&|device| {
            Ok(NeighborSearch::new(&trial_matrix::<f64>(device)?, Metric::Euclidean)?
                .leave_one_out(1)
                .map(drop)?)
        })?;

        let (rows, all) = (problem.rows(), Vec::from_iter(0..problem.rows()));
        let test_on = |kept: &[usize]| {
            let correct = |(path, test): &(&Input, Data)| {
                let nearest = problem
                    .nearest(device, kept, &test.values)
                    .map_err(|error| Error::from(error).in_file(path))?;
                let predictions: Vec<_> = nearest.iter().map(|&row| labels(&data)[row].as_str()).collect();
                Ok::<_, Error>(count_correct(&predictions, labels(test)))
            };
            test.as_ref().map(correct).transpose()
        };
        // A test table that cannot be classified is refused before the search.
        let tested_with_all = test_on(&all)?;
        let result = session.solve(&job, Task::new("search").up_to(budget.evaluations))?;
        let left_out = Trial { rows, correct: [result.correct, problem.leave_one_out(device, &all)?] };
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
        let results = json!({
            "rows": rows,
            "columns": data.values.ncols(),
            "dropped_rows": data.dropped,
            "kept_rows": kept,
            "kept_share": share,
            "cost": result.search.score.value,
            "leave_one_out": left_out.json(),
            "test": tested.as_ref().map(Trial::json),
        });
        session.write(|out| {
            write_kept(out, &data, &result.kept)?;
            let rows =
                kept.iter().zip(&result.kept).map(|(number, &row)| cells![number, name_cell(&data, row)]);
            out.table("rows", cells!["row", name_heading(&data, "name")], rows)
        });
        Ok(budget.report(session, &result.search, "cost", Report::new(result.digest(), results, lines)))
    }
}
