//! The decimal mark of a table, and its cells as numbers.

use super::{Decimal, Row, Separator, Table, cells};
use crate::{Error, Result, excerpt};

impl Table {
    /// Goes by the mark that most numbers of the head show.
    pub(super) fn choose_decimal(&mut self) {
        let shown: Vec<_> = self.head.iter().flat_map(Row::cells).filter_map(cells::shown_mark).collect();
        let commas = shown.iter().filter(|it| it.0 == Decimal::Comma).count();
        let mark = if 2 * commas > shown.len() { Decimal::Comma } else { Decimal::Point };
        match self.dialect.decimal {
            Some(stated) => self.decimal = (stated, true).into(),
            None if !shown.is_empty() => self.decimal = (mark, shown.contains(&(mark, true))).into(),
            None => self.may_group_by_points = self.suggests_groups(),
        }
    }

    /// Whether the point of `1.200` may group thousands, given that no number of the head shows the decimal mark.
    fn suggests_groups(&self) -> bool {
        // A program that prints three decimals prints them for every number of a column.
        let looks_grouped = |&column: &usize| {
            let cells = self.head.iter().filter_map(|row| row.get(column));
            let (pointed, whole): (Vec<_>, Vec<_>) =
                cells.filter(|cell| cells::any_number(cell).is_some()).partition(|cell| cell.contains('.'));
            !pointed.is_empty()
                && !whole.is_empty()
                && whole.iter().all(|cell| cell.trim_start_matches('-').len() < 4)
        };
        let (width, numbers) = &self.shape;
        self.separator == Separator::Semicolon
            || ((self.separator == Separator::Tab || *width == 1) && numbers.iter().any(looks_grouped))
    }

    /// A cell as a number, which may be infinite or NaN.
    #[inline]
    pub fn number(&self, row: &Row, column: usize) -> Result<f64> {
        self.plain_number(row.get(column).unwrap_or_default())
            .map_or_else(|| self.marked_number(row, column), Ok)
    }

    /// A number as Rust writes it, unless the table's decimal mark may be another.
    #[inline]
    pub(crate) fn plain_number(&self, cell: &str) -> Option<f64> {
        let has_points = matches!(self.decimal.get(), Some((Decimal::Point, _)));
        cell.parse().ok().filter(|_| has_points || !cell.contains('.'))
    }

    fn marked_number(&self, row: &Row, column: usize) -> Result<f64> {
        let (cell, place) = (row.get(column).unwrap_or_default(), column + 1);
        let shown = cells::shown_mark(cell);
        let decimal = shown.map(|shown| *self.decimal.get_or_init(|| shown)).or(self.decimal.get().copied());
        let is_plain = !(cell.contains(',') || (self.may_group_by_points && cell.contains('.')));
        let decimal = decimal.or(is_plain.then_some((Decimal::Point, false)));
        let number =
            decimal.and_then(|(mark, may_group)| cells::number(cell, mark, may_group || shown.is_some()));
        let problem = match (number, cells::any_number(cell).filter(|_| cell.contains(['.', ',']))) {
            (Some(number), _) => return Ok(number),
            (None, None) if cell.is_empty() => format!("column {place} is empty, and should hold a number"),
            (None, None) => format!("{} in column {place} is not a number", excerpt(cell)),
            (None, Some(_)) => match decimal.filter(|_| shown.is_some()) {
                Some((mark, _)) => {
                    format!("{} in column {place} does not fit the table's decimal {mark}", excerpt(cell))
                }
                None => {
                    let [point, comma] =
                        [Decimal::Point, Decimal::Comma].map(|mark| cells::number(cell, mark, true));
                    let problem = format!(
                        "{} in column {place} is {} with ‹decimal=point›, and {} with ‹decimal=comma›. Pass one of them",
                        excerpt(cell),
                        point.unwrap_or(f64::NAN),
                        comma.unwrap_or(f64::NAN)
                    );
                    return Err(Error::ambiguous(self.path(), Some(row.line), problem));
                }
            },
        };
        Err(self.error(row, problem))
    }
}
