//! Rows at the top of a table that may have numbers, and yet are no data: preambles, and the levels of a header.

use super::Row;
use super::cells::{any_number, is_excuse, is_word};
use super::header::{are_distinct, filled, has_number};

/// What instruments and archives write between a preamble and the table, in lower case.
const MARKERS: [&str; 3] = ["***end_of_header***", "[data]", "data:"];

/// Removes a preamble from a table's first rows, and returns it. `stated` says whether the table has a header.
pub(super) fn take(rows: &mut Vec<Row>, stated: Option<bool>, is_spaced: bool) -> Vec<Row> {
    let is_marker = |row: &Row| MARKERS.iter().any(|marker| row.find(marker) == Some(0));
    let top = rows.iter().take_while(|row| row.cells().any(is_word)).count();
    let length = match rows[..top].iter().rposition(is_marker).filter(|_| top < rows.len()) {
        // The marker itself may be the header that was stated.
        Some(place) if filled(&rows[place]).count() == 1 => {
            place + usize::from(stated.is_none() || place + 1 < top)
        }
        // NIST names the columns in the marker's line.
        Some(place) if is_spaced && place + 1 == top => {
            rows[place] = Row::of(rows[place].line, rows[place].cells().skip(1));
            place
        }
        _ if stated.is_none() && states_size(rows) => 1,
        _ => settings(rows).unwrap_or(0),
    };
    rows.drain(..length).collect()
}

/// Whether the first row is unlike the others, and starts with their number and their width. scikit-learn does not count
/// the last column, and adds the names of the classes.
fn states_size(rows: &[Row]) -> bool {
    let [first, second, ..] = rows else { return false };
    let count = |column| first.get(column).and_then(|cell| cell.parse::<usize>().ok());
    let (Some(length), Some(width)) = (count(0), count(1)) else { return false };
    (length == rows.len() - 1 || (rows.len() == super::HEAD_ROWS && length >= rows.len()))
        && width + usize::from(first.len() > 2) == second.len()
        && first.cells().skip(2).all(is_word)
        && second.cells().skip(2).all(|cell| !is_word(cell))
        && (first.len() > 2 || first.written < second.len())
}

/// The number of rows down to the last setting, such as `Points,500`, if a header and rows that start with a number follow.
fn settings(rows: &[Row]) -> Option<usize> {
    let start =
        rows.iter().position(|row| filled(row).next().is_some_and(|cell| any_number(cell).is_some()))?;
    let length = rows[..start].iter().rposition(has_number)? + 1;
    let is_header = |row: &Row| row.len() >= rows[start].len() && filled(row).all(|cell| !is_excuse(cell));
    let is_setting = |row: &Row| {
        row.cells().filter(|cell| any_number(cell).is_some()).count() < 2
            || row.cells().any(|cell| cell.ends_with([':', '=']))
    };
    // An oscilloscope numbers its channels in one row, and gives their units in the next.
    let are_settings = length == 1 || rows[..length].iter().all(is_setting);
    (are_settings && rows[length..start].iter().any(is_header)).then_some(length)
}

/// Makes one row of a header that pandas has written in several levels, such as `,x,x,y` above `,1,2,1`.
pub(super) fn join_levels(rows: &mut Vec<Row>) {
    let levels = rows.iter().take_while(|row| row.get(0) == Some("")).count();
    let [top, _, ..] = &rows[..levels] else { return };
    let is_grouped = (2..top.len()).any(|column| top.get(column) == top.get(column - 1));
    if !is_grouped
        || top.cells().skip(1).any(str::is_empty)
        || rows[..levels].iter().any(|row| row.len() != top.len())
        || levels == rows.len()
        || !are_distinct(&rows[levels..], 0)
    {
        return;
    }
    let name = |column| Vec::from_iter(rows[..levels].iter().filter_map(|row| row.get(column))).join("_");
    let names = Vec::from_iter((1..top.len()).map(name));
    let header = Row::of(top.line, [""].into_iter().chain(names.iter().map(String::as_str)));
    // The name of the index has a row of its own.
    let has_index_name = rows[levels].len() == 1 && rows[levels].cells().all(is_word);
    rows.splice(..levels + usize::from(has_index_name), [header]);
}
