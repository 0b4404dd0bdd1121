//! The OR-Library's format.

use super::instance::{Instance, check_cost, check_size, uncovered};
use astragal_files::{Error, Result, excerpt, fields, numbered_lines, parse_count, read_text};
use std::path::Path;

const MOST_BYTES: u64 = 1 << 30;

pub(super) fn read(path: &Path) -> Result<Instance> {
    let text = read_text(path, MOST_BYTES)?;
    let lines =
        numbered_lines(&text).map(|(number, line)| (number, line.split('#').next().unwrap_or_default()));
    let mut numbers = Numbers {
        rest: lines.flat_map(|(number, line)| fields(line).map(move |field| (number, field))),
        line: None,
    };
    parse(&mut numbers).map_err(|problem| Error::content(path, numbers.line, problem))
}

struct Numbers<I> {
    rest: I,
    /// That of the last one taken.
    line: Option<usize>,
}

impl<'t, I: Iterator<Item = (usize, &'t str)>> Numbers<I> {
    fn take<T>(
        &mut self,
        what: std::fmt::Arguments<'_>,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        let (line, field) = self.rest.next().ok_or_else(|| format!("the file ends before {what}"))?;
        self.line = Some(line);
        parse(field).map_err(|problem| format!("{what}: {problem}"))
    }
}

fn parse<'t>(numbers: &mut Numbers<impl Iterator<Item = (usize, &'t str)>>) -> Result<Instance, String> {
    let rows = numbers.take(format_args!("the number of rows"), parse_count)?;
    let columns = numbers.take(format_args!("the number of columns"), parse_count)?;
    check_size(rows, columns)?;

    let cost = |column| {
        let number = |field: &str| field.parse().map_err(|_| format!("{} is not a number", excerpt(field)));
        let cost = numbers.take(format_args!("the cost of column {column}"), number)?;
        check_cost(column, cost).map(|()| cost)
    };
    let costs = (1..=columns as usize).map(cost).collect::<Result<Vec<_>, _>>()?;

    let row = |row| {
        let count = numbers.take(format_args!("the number of columns that cover row {row}"), parse_count)?;
        if count == 0 {
            return Err(uncovered(row));
        }
        let column =
            |nth| match numbers.take(format_args!("entry {nth} of the {count} of row {row}"), parse_count)? {
                column if (1..=columns).contains(&column) => Ok(column as usize - 1),
                column => Err(format!("row {row} names column {column}, and they count from 1 to {columns}")),
            };
        (1..=count).map(column).collect::<Result<Vec<_>, _>>()
    };
    let lists = (1..=rows as usize).map(row).collect::<Result<Vec<_>, _>>()?;

    if let Some((line, field)) = numbers.rest.next() {
        numbers.line = Some(line);
        return Err(format!("{} follows the last of the {rows} rows", excerpt(field)));
    }
    Instance::new(&costs, &lists)
}
