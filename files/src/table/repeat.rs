//! Whether a row that equals the header repeats it, as in files that were joined, or is data.

use super::Row;
use super::cells::{any_number, is_word};

/// What a row is that equals the header.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Header,
    Data,
    Either,
}

impl Repeat {
    /// Only a header of numbers, such as `0,1,2`, can be data. It is if it is like the other rows.
    pub(super) fn of(header: &Row, rows: &[Row]) -> Self {
        if header.get(0) == Some("") || header.cells().any(is_word) {
            return Self::Header;
        }
        let others = Vec::from_iter(rows.iter().filter(|row| !row.cells().eq(header.cells())));
        let below = |column: usize| {
            others.iter().filter_map(move |row| row.get(column)).filter(|cell| any_number(cell).is_some())
        };
        let names = || header.cells().enumerate();
        let is_float = |cell: &str| cell.contains(['.', ',']) || cell.contains("e-") || cell.contains("e+");
        let heads_floats = names().any(|(column, name)| {
            !is_float(name) && below(column).count() > 0 && below(column).all(is_float)
        });
        // Few columns, or few values, give such a row by chance.
        let is_unlikely = || {
            header.len() > 2
                && names().any(|(column, _)| below(column).any(|cell| cell.len() > 1))
                && names().any(|(column, name)| below(column).all(|cell| cell != name))
        };
        // A program that writes 4.0 would have written 0.0.
        if heads_floats
            && (header.len() > 1 || below(0).any(|cell| cell.ends_with(".0") || cell.ends_with(",0")))
        {
            Self::Header
        } else if heads_floats || is_unlikely() {
            Self::Either
        } else {
            Self::Data
        }
    }
}
