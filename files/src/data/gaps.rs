//! Lines without content among the rows of a table.

use crate::{Row, Table, ending};

/// Which lines without content are rows of missing values. Skipping such a row would pair the rows below it wrongly with
/// those of another table.
pub(super) struct Gaps {
    /// The blank lines that follow every row, if the table has one column. In other tables, a blank line is no row.
    spacing: Option<usize>,
    /// Whether a row of nothing but separators counts.
    pub counts_empty_rows: bool,
    /// The first line whose row may have gaps above it.
    first_line: usize,
}

impl Gaps {
    pub(super) fn of(table: &Table, width: usize, drop_missing: bool) -> Self {
        // Outside a spreadsheet's files, a blank line rather sets the title apart.
        let is_from_sheet = ["csv", "tsv"].contains(&&*ending(table.path()));
        let is_name = |header: &Row| !header.cells().any(|cell| cell.ends_with([':', '=']));
        let below_header = is_from_sheet && table.header().is_some_and(is_name);
        let first_line = table.head().front().map_or(0, Row::line) + usize::from(!below_header);
        let blank_lines =
            table.head().iter().filter(|row| row.line() >= first_line).filter_map(|row| row.blank_lines);
        let spacing = blank_lines.min().filter(|_| width == 1);
        Self { spacing, counts_empty_rows: drop_missing || width == 1, first_line }
    }

    /// The number of such rows right above a row.
    pub(super) fn above(&self, row: &Row) -> usize {
        let blank = self
            .spacing
            .zip(row.blank_lines)
            .map_or(0, |(spacing, lines)| lines.saturating_sub(spacing) / (spacing + 1));
        let empty = if self.counts_empty_rows { row.empty_rows } else { 0 };
        if row.line() < self.first_line { 0 } else { blank + empty }
    }
}
