//! `astragal arrange`.

use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::graph_input::{self, GraphInput};
use crate::matrix_input::COPIES;
use crate::options::Common;
use crate::plot::write_matrices;
use crate::running::Task;
use crate::solving::{Report, Solving, extend, spare_inputs};
use crate::table_input::{TableFlags, announce};
use astragal_files::{Data, Lines, MatrixMarket, Row, Table, Width, csv_cell, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_graph::arrangement::ArrangementProblem;
use astragal_graph::{Format, Weights};
use ndarray::{Array2, Axis};
use serde_json::{Value, json};
use std::collections::HashMap;

/// The side of a picture, in blocks of nodes.
const MOST_BLOCKS: usize = 220;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: GraphInput,
    /// The work, from 0.001 to 10000
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(Arguments { input, effort, common }: &Arguments) -> Result<(), Failure> {
    spare_inputs([&input.graph], common.out.as_deref(), &["order.csv"])?;
    let is_stated = input.format() == Some(Format::Matrix);
    let shape = (is_stated || !input.is_surely_a_graph()).then(|| Shape::of(input, is_stated)).transpose()?;
    let is_matrix = shape.as_ref().is_some_and(|shape| is_stated || shape.is_square);
    let blame = |error| match error {
        astragal_graph::Error::Invalid(problem) => Failure::of_file(&input.graph, problem),
        error => error.into(),
    };
    // What each node is called in the JSON, and the name that a matrix's header gives it.
    let (problem, labels, names) = if is_matrix {
        if input.unweighted {
            return Err(Failure::Input(
                "--unweighted is for graphs, and the file is read as a matrix".into(),
            ));
        }
        let has_row_names = shape.is_some_and(|shape| shape.has_row_names);
        let reader = TableFlags::default().reader(COPIES)?.dialect(input.dialect.dialect());
        let reader = if has_row_names { reader.label("1") } else { reader };
        let mut data =
            announce(&input.graph, reader.read_fitting(&input.graph, |data| data.values.is_square()))?;
        align_rows(&mut data);
        let diagonal = data.values.diag();
        if diagonal.iter().all(|&entry| entry == 0.0)
            && data.values.iter().filter(|&&entry| entry > 0.0).count() + diagonal.len() == data.values.len()
        {
            note(
                "only the diagonal is 0, as in a matrix of distances; large entries are brought together, so negate distances first",
            );
        }
        (
            ArrangementProblem::from_matrix(&data.values).map_err(blame)?,
            (0..data.values.nrows()).collect::<Value>(),
            data.names.or(data.labels),
        )
    } else {
        let graph = input.read(&input.weighted(|builder| builder.weights_if_any(Weights::Numbers)))?;
        (
            ArrangementProblem::new(&graph).map_err(blame)?,
            graph_input::labels(&graph, &Vec::from_iter(0..graph.nodes() as u32)),
            None,
        )
    };
    let job = problem.job(Seed::new(common.seed), *effort)?;
    let mut solving = Solving::start(common)?;
    let best = solving.solve(&job, Task::new("chains"))?.0;

    let order = Vec::from_iter(best.order.iter().map(|&node| &labels[node as usize]));
    let names =
        names.map(|names| Vec::from_iter(best.order.iter().map(|&node| names[node as usize].clone())));
    let text = |label: &Value| label.as_str().map_or_else(|| label.to_string(), str::to_owned);
    let kind = if is_matrix { "matrix" } else { "graph" };
    let format = input.format().map_or(kind.into(), |format| format.to_string());
    let pairs = problem.pairs().count();
    let report = Report {
        settings: extend(input.settings(), json!({ "format": format, "effort": effort })),
        results: json!({ "nodes": problem.nodes(), "pairs": pairs, "cost": best.cost, "initial_cost": best.initial_cost, "order": order, "names": names }),
        digest: best.digest(),
        lines: vec![
            (kind, format!("{} nodes, {pairs} pairs with a weight", problem.nodes())),
            ("initial cost", rounded(best.initial_cost)),
            ("cost", rounded(best.cost)),
            ("order", first_few(order.iter().map(|label| text(label).escape_debug().to_string()))),
        ],
    };
    solving.conclude(report, |folder| {
        write_whole(folder.join("order.csv"), |file| {
            writeln!(file, "place,node{}", if names.is_some() { ",name" } else { "" })?;
            order.iter().enumerate().try_for_each(|(place, label)| {
                let name =
                    names.as_ref().map_or(String::new(), |names| format!(",{}", csv_cell(&names[place])));
                writeln!(file, "{place},{}{name}", csv_cell(&text(label)))
            })
        })?;
        let given = Vec::from_iter(0..problem.nodes() as u32);
        let picture = |(when, cost, order): (_, f64, &[u32])| {
            (format!("{when}: cost {}", rounded(cost)), blocks(&problem, order))
        };
        write_matrices(
            &folder.join("arrangement.png"),
            [("Before", best.initial_cost, &given[..]), ("After", best.cost, &best.order)].map(picture),
        )
    })
}

/// Puts the rows in the order of the columns, if both have the same names.
fn align_rows(data: &mut Data) {
    let Some((names, labels)) = data.names.as_ref().zip(data.labels.as_ref()) else { return };
    let mut rows: HashMap<_, _> = labels.iter().zip(0..).collect();
    if let Some(order) = names
        .iter()
        .map(|name| rows.remove(name))
        .collect::<Option<Vec<usize>>>()
        .filter(|_| names != labels && names.len() == labels.len())
    {
        data.values = data.values.select(Axis(0), &order);
    }
}

#[derive(Default)]
struct Shape {
    is_square: bool,
    has_row_names: bool,
}

impl Shape {
    /// A table of two or three columns is more likely a list of edges, and so counts as square only if it is symmetric.
    fn of(input: &GraphInput, is_matrix: bool) -> Result<Self, Failure> {
        if ["npy", "npz", "mat"].contains(&&*astragal_files::ending(&input.graph)) {
            return Ok(Self { is_square: true, ..Self::default() });
        }
        let lines = Lines::open(&input.graph)?;
        if !is_matrix && Format::is_list(&lines)? {
            return Ok(Self::default());
        }
        if MatrixMarket::recognises(&lines) {
            return Ok(Self { is_square: !MatrixMarket::new(lines)?.is_sparse(), ..Self::default() });
        }
        let mut dialect = input.dialect.dialect();
        dialect.header = Some(false);
        let table = Table::new(lines, dialect, Width::Several, &|_| false)?;
        let (mut table, mut row, mut corner) = (table, Row::default(), Vec::new());
        let (mut rows, mut width, mut has_row_names) = (0, 0, false);
        let number = |cell: &str| cell.replace(',', ".").parse::<f64>().ok();
        while rows <= width + 1 && table.read(&mut row)? {
            width = width.max(row.len());
            if row.get(0) == Some("") && rows == 0 {
                has_row_names = true;
            } else if row.cells().any(|cell| number(cell).is_some()) {
                has_row_names |=
                    row.get(0).is_some_and(|cell| number(cell).is_none() && !["", "NA"].contains(&cell));
                corner.extend((rows < 3).then(|| Vec::from_iter(row.cells().take(4).map(number))));
                rows += 1;
            }
        }
        let (skipped, side) = (usize::from(has_row_names), width.saturating_sub(has_row_names.into()));
        let entry = |row: usize, column: usize| corner[row].get(skipped + column).copied().flatten();
        let is_symmetric = || {
            (0..side).all(|row| {
                (0..row)
                    .all(|column| entry(row, column).is_some() && entry(row, column) == entry(column, row))
            })
        };
        Ok(Self {
            is_square: if side > 3 { rows.abs_diff(side) <= 1 } else { rows == side && is_symmetric() },
            has_row_names,
        })
    }
}

/// The sum of the weights between each two blocks of places, over their pairs.
fn blocks(problem: &ArrangementProblem, order: &[u32]) -> Array2<f64> {
    let side = order.len().min(MOST_BLOCKS);
    let (mut sums, mut block_of, mut sizes) =
        (Array2::zeros((side, side)), vec![0; order.len()], vec![0.0; side]);
    for (place, &node) in order.iter().enumerate() {
        block_of[node as usize] = place * side / order.len();
        sizes[block_of[node as usize]] += 1.0;
    }
    for (node, other, weight) in problem.pairs() {
        let (row, column) = (block_of[node as usize], block_of[other as usize]);
        [[row, column], [column, row]]
            .into_iter()
            .for_each(|block| sums[block] += weight / (sizes[row] * sizes[column]));
    }
    sums
}
