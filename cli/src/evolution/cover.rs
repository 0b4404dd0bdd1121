//! `astragal cover`.

use super::{HISTORY, PLOT, SearchFlags, write_history};
use crate::console::first_few;
use crate::failure::Failure;
use crate::options::{Common, small_count};
use crate::running::Task;
use crate::solving::{Report, Solving, spare_inputs};
use astragal_evo::cover::{CoverProblem, Layout};
use astragal_files::write_whole;
use astragal_gpu_runtime::Seed;
use serde_json::json;
use std::path::PathBuf;

const COLUMNS: &str = "columns.csv";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An instance in one of the OR-Library's two layouts
    file: PathBuf,
    /// How the file goes on after the numbers of rows and of columns [default: the one that fits]
    #[arg(long)]
    layout: Option<LayoutFlag>,
    /// How many of the best columns the repair draws from
    #[arg(long, default_value = "3", value_name = "N", value_parser = small_count)]
    choices: u32,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutFlag {
    /// The costs, and for each row a count and the columns that cover it, as in the scp files
    Rows,
    /// For each column its cost, a count and the rows that it covers, as in the rail files
    Columns,
}

pub(crate) fn run(Arguments { file, layout, choices, search, common }: &Arguments) -> Result<(), Failure> {
    spare_inputs([file], common.out.as_deref(), &[COLUMNS, HISTORY, PLOT])?;
    let problem = match layout {
        None => CoverProblem::read(file),
        Some(LayoutFlag::Rows) => CoverProblem::read_as(file, Layout::ByRow),
        Some(LayoutFlag::Columns) => CoverProblem::read_as(file, Layout::ByColumn),
    };
    let problem = search.resize(problem?.with_choices(*choices)?, CoverProblem::with_population)?;
    let budget = search.budget(problem.population(), 200_000);
    let job = problem.job(Seed::new(common.seed), budget.stop())?;
    let mut solving = Solving::start(common)?;
    let cover = solving.solve(&job, Task::new("search").up_to(budget.evaluations))?.0;

    let columns: Vec<_> = cover.columns.iter().map(|column| column + 1).collect();
    let report = Report {
        settings: json!({ "file": file.to_string_lossy(), "choices": choices }),
        results: json!({ "cost": cover.cost, "columns": columns }),
        digest: cover.digest(),
        lines: vec![
            ("problem", format!("{} rows and {} columns", problem.rows(), problem.columns())),
            ("cost", format!("{}, of {} columns", cover.cost, columns.len())),
            ("columns", first_few(columns.iter().map(usize::to_string))),
        ],
    };
    solving.conclude(budget.report(&cover.search, report), |folder| {
        write_whole(folder.join(COLUMNS), |file| {
            writeln!(file, "column")?;
            columns.iter().try_for_each(|column| writeln!(file, "{column}"))
        })?;
        write_history(folder, &cover.search, "cost")
    })
}
