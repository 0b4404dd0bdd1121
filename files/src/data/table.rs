//! Tables of numbers, perhaps with a header, row names and a column of labels.

use super::{Columns, Data, DataReader, OtherColumn, nothing_left};
use crate::table::FORMULA_ERRORS;
use crate::{Error, Result, Row, Table, excerpt};
use ndarray::Array2;
use std::collections::HashSet;

/// The rows among which a header is looked for.
const HEAD_ROWS: usize = 20;

/// What stands for a missing value. It makes no header.
const MISSING: [&str; 7] = ["", "?", "na", "n/a", "nan", "null", "none"];

/// The same among labels, where `none` may well be a class.
const MISSING_LABELS: [&str; 4] = ["", "?", "NA", "N/A"];

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(cell))
}

/// Neither a number nor what stands in the place of one.
fn is_word(cell: &str) -> bool {
    let is_digits = cell.chars().all(char::is_numeric);
    !(is_missing(cell) || is_digits || FORMULA_ERRORS.contains(&cell) || cell.parse::<f64>().is_ok())
}

pub(super) fn read(reader: &DataReader, mut table: Table) -> Result<Data> {
    let (mut head, mut row) = (Vec::new(), Row::default());
    while head.len() < HEAD_ROWS && table.read(&mut row)? {
        head.push(row.clone());
    }
    let start = first_of_data(reader, &table, &head);
    let Some(first) = head.get(start) else {
        let example =
            head.last().and_then(|row| finite(&table, row, row.len() - 1).err().filter(|_| head.len() > 1));
        return Err(
            example.unwrap_or_else(|| Error::content(table.path(), None, "it has no rows of numbers"))
        );
    };
    // Of several rows of words, the fullest names the columns. Units below it repeat, or have brackets and signs.
    let header = head[..start].iter().max_by_key(|row| {
        let filled = || row.cells().filter(|cell| !cell.is_empty());
        let names = filled().filter(|cell| cell.starts_with(char::is_alphanumeric));
        (filled().count(), names.collect::<HashSet<_>>().len())
    });
    // Empty cells that end the first row count if other rows fill them.
    let filled = head.iter().map(Row::len).fold(0, usize::max);
    let width = header.map_or(first.written.min(filled), Row::len);
    // pandas and R write their row names under no name.
    let skipped = usize::from(header.is_some_and(|header| matches!(header.get(0), Some("" | "Unnamed: 0"))));
    let chosen = reader.choose_columns(skipped..width, |name| header?.find(name));
    let Columns { values: columns, label, others } =
        chosen.map_err(|problem| Error::content(table.path(), None, problem))?;
    let name_of = |column| header.map(|header| header.get(column).unwrap_or_default().to_owned());
    let mut others = Vec::from_iter(others.into_iter().map(|place| OtherColumn {
        place,
        name: name_of(place),
        cells: Vec::new(),
    }));

    let (mut values, mut labels, mut rows, mut last_line) = (Vec::new(), Vec::new(), 0, 0);
    let mut dropped = Vec::new();
    let mut take = |table: &Table, row: &Row| {
        if row.len() > width {
            let (other, hint) = match header {
                Some(_) => ("header", "; a title needs a # in front, and row names an empty cell above them"),
                None => ("first", ""),
            };
            return Err(
                table.error(row, format!("this row has {} cells, and the {other} {width}{hint}", row.len()))
            );
        }
        last_line = row.line();
        reader.check_size(rows + 1, columns.len() as u64).map_err(|problem| table.error(row, problem))?;
        values.try_reserve(columns.len()).map_err(|_| table.error(row, "there is no room for more rows"))?;
        let mut gap = None;
        for &column in &columns {
            match finite(table, row, column) {
                Ok(value) => values.push(value),
                Err(_) if is_missing(row.get(column).unwrap_or_default()) => gap = gap.or(Some(column)),
                Err(error) => return Err(error),
            }
        }
        let text = |column| row.get(column).unwrap_or_default();
        match gap.or(label.filter(|&column| MISSING_LABELS.contains(&text(column)))) {
            None => {
                rows += 1;
                labels.extend(label.map(|column| text(column).to_owned()));
                others.iter_mut().for_each(|other| other.cells.push(text(other.place).to_owned()));
            }
            // A short row is damage, not a missing value.
            Some(_) if reader.drop_missing && row.written >= width => {
                values.truncate(rows as usize * columns.len());
                dropped.push(rows as usize + dropped.len());
            }
            Some(_) if reader.drop_missing => {
                return Err(
                    table.error(row, format!("this row has {} cells, and others {width}", row.written))
                );
            }
            Some(column) => {
                let name = header.and_then(|header| header.get(column));
                let cell = format!(
                    "the {} in column {}{} is missing ({})",
                    if Some(column) == label { "label" } else { "value" },
                    column + 1,
                    name.map_or(String::new(), |name| format!(", {},", excerpt(name))),
                    excerpt(text(column))
                );
                return Err(Error::Missing { path: table.path().to_owned(), line: Some(row.line()), cell });
            }
        }
        Ok(())
    };
    head[start..].iter().try_for_each(|row| take(&table, row))?;
    while table.read(&mut row)? {
        take(&table, &row)?;
    }
    if rows == 0 {
        return Err(nothing_left(table.path()));
    }

    let mut notes = Vec::new();
    let mut note = |line, text| notes.push(Error::content(table.path(), Some(line), text).to_string());
    let counts = columns.len() > 1
        && (0..).zip(&values[..columns.len()]).all(|(index, &value)| value == f64::from(index));
    let lone_label =
        labels.len() > 2 && !labels[1..].contains(&labels[0]) && labels[0].parse::<f64>().is_err();
    let looks_like_number = |cell: &str| {
        cell.trim_start_matches(['-', '\u{2212}', '.']).starts_with(|c: char| c.is_ascii_digit())
    };
    match header {
        _ if reader.header.is_some() => {}
        None if counts || lone_label => {
            note(first.line(), "read as data; if it is a header, pass --header yes")
        }
        Some(header) if skipped == 0 && header.cells().all(looks_like_number) => {
            note(header.line(), "read as a header, since its cells are no plain numbers");
        }
        _ => {}
    }
    if let Some(line) = table.empty_row.filter(|line| (first.line()..last_line).contains(line)) {
        note(line, "a row without values is skipped, and is not counted");
    }
    notes.extend(table.doubts(first.line()));
    let names = header.map(|_| columns.iter().copied().filter_map(name_of).collect());
    let values = Array2::from_shape_vec((rows as usize, columns.len()), values).expect("all rows are whole");
    Ok(Data { values, names, places: columns, others, labels: label.map(|_| labels), dropped, notes })
}

/// The number of rows above the data: titles, a header, units.
fn first_of_data(reader: &DataReader, table: &Table, head: &[Row]) -> usize {
    let is_words = |row: &&Row| {
        let has_number = (0..row.len()).any(|column| finite(table, row, column).is_ok());
        !has_number && row.cells().any(is_word)
    };
    let mut words = head.iter().take_while(is_words).count();
    if let Some(full) = head.get(words) {
        // An id or a label beside nothing but gaps. "Na" may be sodium, and a first row with only empty cells a title.
        let has_only_gaps = |place: usize| {
            let (row, mut numbers) =
                (&head[place], (0..full.len()).filter(|&column| finite(table, full, column).is_ok()));
            let cell = |column| row.get(column).unwrap_or_default();
            row.written >= full.len()
                && numbers.clone().map(cell).all(|cell| is_missing(cell) && cell != "Na")
                && numbers.any(|column| place > 0 || !cell(column).is_empty())
        };
        words -= (0..words).rev().take_while(|&place| has_only_gaps(place)).count();
    }
    let names_rows = head.first().is_some_and(|row| row.get(0) == Some("") && row.get(1) == Some("0"))
        && head.get(1).is_some_and(|row| row.get(0) == Some("0"));
    let names_column = |row: &Row| {
        let mut names = reader.label.iter().chain(&reader.ignored);
        names.any(|name| name != "last" && name.parse::<usize>().is_err() && row.find(name).is_some())
    };
    match reader.header {
        Some(false) => 0,
        Some(true) => words.max(1),
        None => words.max((names_rows || head.first().is_some_and(names_column)).into()),
    }
}

fn finite(table: &Table, row: &Row, column: usize) -> Result<f64> {
    let (cell, number) = (row.get(column).unwrap_or_default(), column + 1);
    match table.number(row, column) {
        Ok(value) if value.is_finite() => Ok(value),
        _ if cell.eq_ignore_ascii_case("true") => Ok(1.0),
        _ if cell.eq_ignore_ascii_case("false") => Ok(0.0),
        Ok(_) => Err(table.error(row, format!("{} in column {number} is not finite", excerpt(cell)))),
        Err(error) => Err(error),
    }
}
