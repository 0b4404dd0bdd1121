//! Tables whose shape is not that of a list of arcs. A refusal names a flag only if the rows fit what it does.

use super::columns::is_number;
use crate::graph::{Labeller, whole_number};
use astragal_files::{Error, Row, Separator, Table};
use std::collections::HashSet;
use std::ops::RangeInclusive;

fn have_distinct_starts(rows: &[&Row]) -> bool {
    HashSet::<_>::from_iter(rows.iter().map(|row| row.get(0))).len() == rows.len()
}

/// The numbers of cells that a row may have, by the header or else by the first rows. `title` is the number of words in
/// the first line, if it has no numbers.
pub(super) fn widths(
    table: &Table,
    header: Option<&Row>,
    title: Option<usize>,
    rows: &[&Row],
    drop_missing: bool,
) -> Result<RangeInclusive<usize>, Error> {
    let narrowest = rows.iter().map(|row| row.len()).min().unwrap_or(0);
    let Some(&widest) = rows.iter().rev().max_by_key(|row| row.len()) else { return Ok(0..=usize::MAX) };
    let has_row_numbers =
        rows.iter().all(|row| row.get(0).and_then(whole_number).is_some()) && have_distinct_starts(rows);
    let names = header.map(Row::len).or(title.filter(|&words| words > 1 && has_row_numbers));
    if names.is_some_and(|names| narrowest == names + 1 && widest.len() == narrowest) {
        let problem = "each row has one cell more than the header. If rows start with their names, as R writes them, \
                       pass ‹columns=2,3›. If they start with the ends, pass ‹columns=1,2›. Add the column \
                       of any weights, as in ‹columns=2,3,4›";
        return Err(Error::ambiguous(table.path(), Some(widest.line()), problem));
    } else if let Some(header) = header {
        return Ok(0..=header.len());
    }
    // No node is a fraction, and a node has only one line in an adjacency list.
    let has_fraction =
        |row: &&Row| row.get(2).is_some_and(|cell| is_number(cell) && whole_number(cell).is_none());
    let has_numbers = |row: &&Row| row.cells().take(2).all(is_number) || row.cells().skip(2).all(is_number);
    let lists_arcs = rows.iter().any(has_fraction) || !have_distinct_starts(rows);
    let are_numbers = rows.iter().all(|row| row.cells().all(|cell| cell.is_empty() || is_number(cell)));
    let may_have_gaps = match widest.len() {
        2 => drop_missing || (are_numbers && table.separator() != Separator::Space),
        3 => drop_missing || (lists_arcs && rows.iter().all(has_numbers)),
        _ => false,
    };
    if narrowest == widest.len() {
        return Ok(if table.separator() == Separator::Space { narrowest } else { 0 }..=narrowest);
    } else if may_have_gaps {
        return Ok(0..=widest.len());
    }
    let hint = match (lists_arcs, rows.iter().all(|row| row.cells().take(2).all(is_number))) {
        (true, true) => "To ignore what follows the two ends, pass ‹columns=1,2›",
        (true, false) => "A line is one arc, and names that hold the separator need quotes",
        (false, true) => "If a line is a node and its neighbours, pass ‹format=adjlist›",
        (false, false) => {
            "Names that hold the separator need quotes. If none does, and a line is a node and its neighbours, pass ‹format=adjlist›"
        }
    };
    Err(table.error(widest, format!("this row has {} cells, and another {narrowest}. {hint}", widest.len())))
}

/// What follows the ends in the first rows, if each row could be a node and its neighbours.
pub(super) fn further_neighbours(rows: &[&Row]) -> Option<Vec<String>> {
    let could_be = |row: &&Row| row.len() > 2 && HashSet::<_>::from_iter(row.cells()).len() == row.len();
    let further = || rows.iter().flat_map(|row| row.cells().skip(2).map(str::to_owned)).collect();
    (rows.len() > 2 && rows.iter().all(could_be) && have_distinct_starts(rows)).then(further)
}

/// Refuses a table with a row for each node, in which all cells are nodes.
pub(super) fn check_regular(
    table: &Table,
    further: &[String],
    labeller: &Labeller,
    rows: u64,
) -> Result<(), Error> {
    if labeller.len() as u64 != rows || !further.iter().all(|cell| labeller.knows(cell)) {
        return Ok(());
    }
    let problem = "a line is an arc and its weight, or a node and its neighbours. Pass ‹format=edges› or ‹format=adjlist›";
    Err(Error::ambiguous(table.path(), None, problem))
}
