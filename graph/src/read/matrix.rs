//! Adjacency matrices, as tables, as binary arrays and in the Matrix Market format. Entry (i, j) is an arc from i to j.

use super::weights::unnamed;
use super::{Format, check_choices, names};
use crate::graph::{Labeller, Labels, check_node_count, whole_number};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{
    Error, Lines, MatrixMarket, Row, Table, Width, array_ending, excerpt, read_sparse_matrix,
};
use std::collections::HashSet;
use std::path::Path;

/// No list of arcs has so many columns, and the head of such a table may lack some rows.
const VERY_WIDE: usize = 200;

/// The most numbers that an array file may store for its matrix.
const MOST_STORED: usize = 1 << 28;

/// What a table's first rows say about its being a matrix.
#[derive(PartialEq)]
pub(super) enum Likeness {
    None,
    Possible,
    Certain,
}

/// The names around a matrix.
struct Frame<'a> {
    /// The row that names the columns.
    top: Option<&'a Row>,
    /// The first rows of entries.
    body: Vec<&'a Row>,
    /// 1 if the first column names the rows, and else 0.
    margin: usize,
}

fn entry(table: &Table, row: &Row, column: usize) -> Result<f64, Error> {
    match row.get(column).unwrap_or_default() {
        "" | "False" | "FALSE" | "false" => Ok(0.0),
        "True" | "TRUE" | "true" => Ok(1.0),
        _ => table.number(row, column),
    }
}

/// Whether a row is `0,1,2`, as pandas calls columns without names.
pub(super) fn counts_columns(row: &Row) -> bool {
    (0..).zip(row.cells()).all(|(index, cell)| whole_number(cell) == Some(index))
}

impl<'a> Frame<'a> {
    fn of(builder: &GraphBuilder, table: &'a Table) -> Option<Self> {
        let rows = Vec::from_iter(table.header().into_iter().chain(table.head()));
        let (&top, below) = rows.split_first()?;
        let (names, mut seen) = (HashSet::<_>::from_iter(top.cells().skip(1)), HashSet::new());
        let has_names = builder.dialect.header != Some(false) && !below.is_empty();
        let is_framed = has_names
            && top.get(0).is_some_and(|corner| corner.parse::<f64>().is_err())
            && below
                .iter()
                .all(|row| row.get(0).is_some_and(|name| names.contains(name) && seen.insert(name)));
        // A square has as many rows as columns, so one more has the names. Where rows lie beyond the head, the diagonal tells.
        let has_ids = top
            .cells()
            .map(whole_number)
            .collect::<Option<HashSet<_>>>()
            .is_some_and(|ids| ids.len() == top.len());
        let starts_with_zero = |row: &Row| entry(table, row, 0).is_ok_and(|entry| entry == 0.0);
        let has_one_more = match top.len() > VERY_WIDE && below.len() + 1 < top.len() {
            true => {
                has_ids
                    && (counts_columns(top)
                        || (!starts_with_zero(top) && below.first().is_some_and(|row| starts_with_zero(row))))
            }
            false => below.len() == top.len() && (has_ids || builder.format.is_some()),
        };
        let has_top = is_framed || table.header().is_some() || (has_names && has_one_more);
        let margin = usize::from(is_framed || (has_top && top.get(0) == Some("")));
        Some(Self { top: has_top.then_some(top), body: if has_top { below.to_vec() } else { rows }, margin })
    }

    fn side(&self) -> usize {
        self.top
            .map_or_else(|| self.body.iter().map(|row| row.len()).max().unwrap_or(0), Row::len)
            .saturating_sub(self.margin)
    }
}

/// If the header `names_ends` of arcs, only rows with the same names make a matrix: its nodes may be `Source` and `Target`.
pub(super) fn likeness(builder: &GraphBuilder, table: &Table, names_ends: bool) -> Likeness {
    let Some(frame) = Frame::of(builder, table) else { return Likeness::None };
    let (side, rows) = (frame.side(), frame.body.len());
    let is_full = |row: &&Row| frame.top.is_some() || row.len() == side;
    if side + frame.margin < 3 || (rows != side && side <= 4) || !frame.body.iter().all(is_full) {
        return Likeness::None;
    }
    let entries =
        |row: &&Row| (0..side).map(|column| entry(table, row, frame.margin + column).ok()).collect();
    let Some(entries): Option<Vec<Vec<f64>>> = frame.body.iter().map(entries).collect() else {
        return Likeness::None;
    };
    let is_binary = entries.iter().flatten().all(|&entry| entry == 0.0 || entry == 1.0);
    let names_its_rows = frame.top.is_some_and(|top| {
        frame.margin == 1 && frame.body.iter().all(|row| row.get(0).and_then(|name| top.find(name)).is_some())
    });
    if names_ends && !names_its_rows {
        return Likeness::None;
    } else if rows != side && side <= VERY_WIDE {
        return if is_binary && rows > 2 { Likeness::Certain } else { Likeness::None };
    }
    let corner = rows.min(side);
    let is_hollow = (0..corner).all(|place| entries[place][place] == 0.0);
    let is_symmetric =
        (0..corner).all(|row| (0..row).all(|column| entries[row][column] == entries[column][row]));
    let is_typical = is_hollow || is_symmetric || is_binary;
    match side > 4 {
        // pandas also writes 0, 1, 2 beside and above a list of three weighted arcs.
        _ if names_its_rows && side <= 3 && frame.top.is_some_and(|top| top.get(1) == Some("0")) => {
            Likeness::Possible
        }
        _ if names_its_rows => Likeness::Certain,
        true if is_typical => Likeness::Certain,
        is_wide if is_wide || (is_typical && side > 2) => Likeness::Possible,
        _ => Likeness::None,
    }
}

pub(super) fn read(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    match MatrixMarket::recognises(&lines) || builder.format == Some(Format::MatrixMarket) {
        true => read_market(builder, lines),
        false => read_table(builder, Table::new(lines, builder.dialect, Width::Several, &|_| false)?),
    }
}

/// An entry that is 0, empty or infinite is no arc. Nodes without names count from 0.
pub(super) fn read_table(builder: &GraphBuilder, mut table: Table) -> Result<Graph> {
    let (mut arcs, mut labeller) = (unnamed(builder, table.path(), true)?, Labeller::default());
    let Some(frame) = Frame::of(builder, &table) else { return arcs.into_graph(0, Labels::From(0)) };
    let (top, side, margin, mut row) = (frame.top.cloned(), frame.side(), frame.margin, Row::default());
    let mut code = |column: usize| match &top {
        Some(top) => labeller
            .code(top.get(margin + column).unwrap_or_default())
            .map_err(|problem| table.error(top, problem)),
        None => {
            labeller.code(&column.to_string()).map_err(|problem| Error::content(table.path(), None, problem))
        }
    };
    let codes = (0..side).map(&mut code).collect::<Result<Vec<_>, _>>()?;
    if let Some(top) = top.as_ref().filter(|_| labeller.len() < side) {
        return Err(table.error(top, "two columns of the adjacency matrix have the same name").into());
    } else if top.is_some() && table.header().is_none() {
        table.read(&mut row)?;
    }
    // Rows go by their names if those are the columns' names, and else by their places.
    let is_named =
        margin == 1 && table.head().iter().all(|row| row.get(0).is_some_and(|name| labeller.knows(name)));
    let mut seen = HashSet::new();
    while table.read(&mut row)? {
        let name = row.get(0).unwrap_or_default();
        let from = match is_named {
            true => labeller.knows(name).then(|| labeller.code(name).ok()).flatten(),
            false => codes.get(seen.len()).copied(),
        };
        let Some(from) = from.filter(|&from| seen.insert(from) && row.len() <= margin + side) else {
            let problem = format!(
                "an adjacency matrix must be square, and the row that starts with {} does not fit {side} columns",
                excerpt(name)
            );
            return Err(table.error(&row, problem).into());
        };
        for (column, &to) in (margin..).zip(&codes) {
            let weight = entry(&table, &row, column)?;
            if weight.is_nan() && !builder.drop_missing {
                return Err(table
                    .error(&row, format!("column {} is NaN; ‹drop_missing› makes it no arc", column + 1))
                    .into());
            } else if weight != 0.0 && weight.is_finite() {
                arcs.push(from, to, weight).map_err(|problem| table.error(&row, problem))?;
            }
        }
    }
    if seen.len() != side {
        let problem = format!("an adjacency matrix must be square, not {} x {side}", seen.len());
        return Err(Error::content(table.path(), None, problem).into());
    }
    // Each column is a node of its own, however it is spelt.
    names::into_graph(&builder.clone().similar_names(crate::SimilarNames::Keep), table.path(), labeller, arcs)
}

/// Reads the matrix of a .npy, .npz or .mat file, and gives `None` for any other. An infinite entry is no arc.
pub(super) fn read_array(builder: &GraphBuilder, path: &Path) -> Result<Option<Graph>> {
    let is_array = array_ending(path).is_some() && matches!(builder.format, None | Some(Format::Matrix));
    let Some(matrix) = is_array.then(|| read_sparse_matrix(path, MOST_STORED)).transpose()?.flatten() else {
        return Ok(None);
    };
    let refuse = |problem: String| Error::content(path, None, problem);
    check_choices(builder, Format::Matrix).map_err(refuse)?;
    let [rows, columns] = matrix.shape;
    if rows != columns {
        let problem = format!(
            "an adjacency matrix must be square, not {rows} x {columns}; save a list of arcs as text"
        );
        return Err(refuse(problem).into());
    }
    let nodes = check_node_count(rows.into()).map_err(refuse)?;
    // MATLAB counts from 1, and NumPy from 0.
    let first = u32::from(array_ending(path) == Some("mat"));
    let mut arcs = unnamed(builder, path, true)?;
    for ([from, to], weight) in matrix.entries {
        let at = |problem| refuse(format!("entry ({}, {}): {problem}", from + first, to + first));
        if weight.is_nan() && !builder.drop_missing {
            return Err(at("it is NaN; ‹drop_missing› makes it no arc".into()).into());
        } else if weight.is_finite() {
            arcs.push(from, to, weight).map_err(at)?;
        }
    }
    arcs.into_graph(nodes, Labels::From(first.into())).map(Some)
}

/// In a dense file, a zero is no arc.
fn read_market(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    let path = lines.path().to_owned();
    let refuse = |problem: String| Error::content(&path, None, problem);
    let matrix = MatrixMarket::new(lines)?;
    let ((rows, columns), sparse) = (matrix.shape(), matrix.is_sparse());
    if rows != columns {
        return Err(refuse(format!("an adjacency matrix must be square, not {rows} x {columns}")).into());
    }
    let nodes = check_node_count(rows).map_err(refuse)?;
    let mut arcs = unnamed(builder, &path, !matrix.is_pattern())?;
    arcs.both_ways &= !matrix.is_mirrored();
    matrix.for_each(
        |from, to, weight| if sparse || weight != 0.0 { arcs.push(from, to, weight) } else { Ok(()) },
    )?;
    arcs.into_graph(nodes, Labels::From(1))
}
