//! The solver `cover`.

use super::{HISTORY, PLOT, SearchSettings};
use crate::prelude::*;
use astragal_evo::cover::{CoverProblem, Layout};

settings! {
    /// Find cheap columns that cover all rows, from an OR-Library file.
    pub(crate) struct Cover {
        /// An instance in one of the OR-Library's two layouts
        file: PathBuf => main_file,
        /// How the file goes on after the numbers of rows and of columns [default: the one that fits]
        layout: Option<Layout>,
        /// How many of the best columns the repair draws from
        choices: u32 = 3,
        search: SearchSettings => heading("Search"),
    }
}

choices!(Layout {
    /// The costs, and for each row a count and the columns that cover it, as in the scp files
    ByRow = "rows",
    /// For each column its cost, a count and the rows that it covers, as in the rail files
    ByColumn = "columns",
});

impl Solve for Cover {
    const NAME: &str = "cover";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["columns.csv", HISTORY, PLOT];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        let Self { file, layout, choices, search } = self;
        let read =
            || layout.map_or_else(|| CoverProblem::read(file), |layout| CoverProblem::read_as(file, layout));
        let problem = Arc::unwrap_or_clone(session.keep((file.clone(), *layout), || Ok(read()?))?);
        let problem = search.resize(problem.with_choices(*choices)?, CoverProblem::with_population)?;
        let budget = search.budget(problem.population(), 200_000);
        let job = problem.job(session.seed(), budget.stop())?;
        let cover = session.solve(&job, Task::new("search").up_to(budget.evaluations))?;

        let columns: Vec<_> = cover.columns.iter().map(|column| column + 1).collect();
        session
            .write(|out| out.table("columns", cells!["column"], columns.iter().map(|column| cells![column])));
        let lines = vec![
            ("problem", format!("{} rows and {} columns", problem.rows(), problem.columns())),
            ("cost", format!("{}, of {} columns", cover.cost, columns.len())),
            ("columns", first_few(columns.iter().map(usize::to_string))),
        ];
        let report = Report::new(cover.digest(), json!({ "cost": cover.cost, "columns": columns }), lines);
        Ok(budget.report(session, &cover.search, "cost", report))
    }
}
