//! Tables of numbers, perhaps with a header, ids and a column of labels.

use super::columns::{Role, counts_from, is_id_name};
use super::gaps::Gaps;
use super::{Columns, Data, DataReader, OtherColumn, nothing_left};
use crate::table::cells::{is_missing, is_word, truth};
use crate::{Error, Lines, Result, Row, Table, excerpt, folded};
use ndarray::Array2;
use std::collections::{HashMap, VecDeque};

/// What stands for a missing label. `none` may well be a class.
const MISSING_LABELS: [&str; 6] = ["", "?", "NA", "N/A", "#N/A", "<NA>"];

/// What a spreadsheet or pandas calls a last row that sums up the others.
const TOTALS: [&str; 7] = ["total", "totals", "grand", "sum", "all", "summe", "gesamt"];

/// The rows that have been taken so far.
struct Taken<'a> {
    reader: &'a DataReader,
    columns: Columns,
    width: usize,
    /// The number of cells that a row has to have, if only as empty ones.
    least_written: usize,
    values: Vec<f64>,
    labels: Vec<String>,
    row_names: Vec<String>,
    others: Vec<OtherColumn>,
    dropped: Vec<usize>,
}

pub(super) fn read(reader: &DataReader, lines: Lines) -> Result<Data> {
    let has_names = |row: &Row| {
        let asked = reader.label.iter().chain(&reader.ignored);
        let mut asked =
            asked.filter(|name| *name != "last" && name.parse::<usize>().is_err()).chain(&reader.names);
        asked.any(|name| row.find(name).is_some()) || row.get(0).is_some_and(is_id_name)
    };
    let mut table = Table::new(lines, reader.dialect, reader.width, &has_names)?;
    table.doubt().map_or(Ok(()), Err)?;
    let (path, header) = (table.path().to_owned(), table.header().cloned());
    let first = table
        .head()
        .front()
        .filter(|row| header.is_some() || table.head().len() > 1 || !row.cells().all(is_word))
        .ok_or_else(|| Error::content(&path, None, "it has no rows of numbers"))?;
    // Empty cells that end the first row count if other rows fill them.
    let filled = table.head().iter().map(Row::len).fold(1, usize::max);
    let width = header.as_ref().map_or(first.written.min(filled), Row::len);
    let roles = reader.roles(&table, width)?;
    let columns = reader.choose_columns(width, |name| header.as_ref()?.find(name), |column| roles[column]);
    let mut columns = columns.map_err(|problem| Error::content(&path, None, problem))?;
    reader.require_plain_ids(&table, &columns)?;
    // Rows that a model is applied to may have a column for the labels, and none in it.
    let is_blank = |&column: &usize| {
        table.head().iter().all(|row| MISSING_LABELS.contains(&row.get(column).unwrap_or_default()))
    };
    columns.label.take_if(|column| reader.features.is_some() && is_blank(column));
    let name_of = |column| header.as_ref().map(|header| header.get(column).unwrap_or_default().to_owned());
    let others =
        columns.others.iter().map(|&place| OtherColumn { place, name: name_of(place), cells: Vec::new() });

    let mut notes = Vec::from_iter(columns.ids.iter().filter_map(|&column| note_on_id(&table, column)));
    let (gaps, head) = (Gaps::of(&table, width, reader.drop_missing), table.head().clone());
    table.notes_empty_row = !gaps.counts_empty_rows;

    let (values, labels, row_names, dropped) = Default::default();
    let least_written = roles.iter().rposition(|&role| role != Role::Spacer).map_or(0, |last| last + 1);
    let others = others.collect();
    let mut taken =
        Taken { reader, width, least_written, values, labels, row_names, others, dropped, columns };
    let (mut row, mut last) = (Row::default(), Row::default());
    while table.read(&mut row)? {
        taken.take_gaps(&table, &row, gaps.above(&row))?;
        if taken.take(&table, &row)? {
            std::mem::swap(&mut row, &mut last);
        }
    }
    if is_total(&last, &head, &taken.columns) {
        return Err(table.error(
            &last,
            "the last row is a total, and no data; remove it, or put a # and a space before it",
        ));
    }
    let Taken { columns, values, mut labels, row_names, others, dropped, .. } = taken;
    if values.is_empty() {
        return Err(nothing_left(&path));
    }
    notes.extend(respell(&mut labels).map(|[first, other]| {
        format!("labels that differ only in case, spaces or Unicode form are one class, such as {first} and {other}")
    }));
    let notes = notes.into_iter().map(|text| Error::content(&path, None, text).to_string());
    let notes = table.notes().iter().cloned().chain(notes).collect();
    Ok(Data {
        values: Array2::from_shape_vec((values.len() / columns.values.len(), columns.values.len()), values)
            .expect("all rows are whole"),
        sparse: None,
        names: header.is_some().then(|| columns.values.iter().copied().filter_map(name_of).collect()),
        row_names: (!columns.ids.is_empty()).then_some(row_names),
        labels: columns.label.map(|_| labels),
        places: columns.values,
        others,
        dropped,
        notes,
    })
}

/// Says that a column of ids is left out, unless it has no name and plainly holds no values.
fn note_on_id(table: &Table, column: usize) -> Option<String> {
    let name = match table.header().and_then(|header| header.get(column)) {
        Some("") if !table.has_numbers(column) || (0..2).any(|start| counts_from(table, column, start)) => {
            return None;
        }
        Some("") | None => (column + 1).to_string(),
        Some(name) => excerpt(name),
    };
    Some(format!("column {name} names the rows, and is left out; ‹keep_ids› keeps it"))
}

/// Whether the last row has the name of a total beside its values. A class or a group of that name has rows in the `head`.
fn is_total(last: &Row, head: &VecDeque<Row>, columns: &Columns) -> bool {
    let mut texts =
        last.cells().enumerate().filter(|(column, _)| columns.values.binary_search(column).is_err());
    texts.any(|(column, cell)| {
        let name = folded(cell);
        let name = name.trim_end_matches(':').trim_end_matches(" total").trim_end_matches(" général");
        let is_class = || {
            let mut above = head.iter().filter(|row| row.line() < last.line());
            above.any(|row| row.get(column).is_some_and(|other| folded(other) == folded(cell)))
        };
        // In capitals, ALL is a leukaemia or a currency.
        TOTALS.contains(&name) && cell != "ALL" && !is_class()
    })
}

impl Taken<'_> {
    /// Drops or refuses so many rows without content, which stand above `row`.
    fn take_gaps(&mut self, table: &Table, row: &Row, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        } else if !self.reader.drop_missing {
            let cell = "the line is empty, so the value of the table's one column is missing".into();
            return Err(Error::Missing { path: table.path().to_owned(), line: Some(row.line() - 1), cell });
        }
        let rows = self.values.len() / self.columns.values.len() + self.dropped.len();
        self.reader.check_size((rows + count) as u64, 1).map_err(|problem| table.error(row, problem))?;
        self.dropped.extend(rows..rows + count);
        Ok(())
    }

    /// Says whether the row is kept.
    fn take(&mut self, table: &Table, row: &Row) -> Result<bool> {
        let (width, count, start) = (self.width, self.columns.values.len(), self.values.len());
        if row.len() > width {
            let other = if table.header().is_some() { "header" } else { "first" };
            return Err(
                table.error(row, format!("this row has {} cells, and the {other} {width}", row.len()))
            );
        }
        let rows = start / count;
        self.reader.check_size(rows as u64 + 1, count as u64).map_err(|problem| table.error(row, problem))?;
        self.values.try_reserve(count).map_err(|_| table.error(row, "there is no room for more rows"))?;
        let (text, mut gap) = (|column| row.get(column).unwrap_or_default(), None);
        if let Some(column) = self.columns.spacers.iter().find(|&&column| !text(column).is_empty()) {
            let problem = format!(
                "column {} is empty in the first rows, and not here; ‹ignore› leaves a column out",
                column + 1
            );
            return Err(table.error(row, problem));
        }
        let is_whole = row.written >= self.least_written;
        for &column in &self.columns.values {
            if let Some(value) = table.plain_number(text(column)).filter(|value| value.is_finite()) {
                self.values.push(value);
                continue;
            }
            match table.number(row, column) {
                Ok(value) if value.is_finite() => self.values.push(value),
                _ if is_missing(text(column)) && self.reader.keep_missing && is_whole => {
                    self.values.push(f64::NAN)
                }
                _ if is_missing(text(column)) => gap = gap.or(Some(column)),
                Ok(_) => {
                    let problem = format!("{} in column {} is not finite", excerpt(text(column)), column + 1);
                    return Err(table.error(row, problem));
                }
                Err(_) if rows == 0 && table.header().is_some() && is_word(text(column)) => {
                    let advice = match table.has_numbers(column) {
                        true => "leave a missing value empty, or put a # and a space before a row of units",
                        false => "‹ignore› leaves a column out",
                    };
                    let problem = format!(
                        "{} in column {} is not a number; {advice}",
                        excerpt(text(column)),
                        column + 1
                    );
                    return Err(table.error(row, problem));
                }
                Err(error) => self.values.push(truth(text(column)).ok_or(error)?),
            }
        }
        let label = self.columns.label;
        match gap.or(label.filter(|&column| MISSING_LABELS.contains(&text(column)))) {
            None => {
                self.labels
                    .extend(label.map(|column| table.text(row, column)).transpose()?.map(str::to_owned));
                let name = self.columns.ids.last().map(|&column| table.text(row, column)).transpose()?;
                if self.columns.ids.first() == Some(&0)
                    && text(0).is_empty()
                    && table.header().is_some_and(|it| it.get(0) == Some(""))
                {
                    return Err(table.error(
                        row,
                        "this row has no name. If it is part of the header or a total, remove it",
                    ));
                }
                self.row_names.extend(name.map(str::to_owned));
                for other in &mut self.others {
                    other.cells.push(table.text(row, other.place)?.to_owned());
                }
                return Ok(true);
            }
            // A short row is damage, not a missing value.
            Some(_) if self.reader.drop_missing && is_whole => {
                self.values.truncate(start);
                self.dropped.push(rows + self.dropped.len());
            }
            Some(_) if self.reader.drop_missing => {
                return Err(
                    table.error(row, format!("this row has {} cells, and others {width}", row.written))
                );
            }
            Some(column) => {
                let name = table.header().and_then(|header| header.get(column));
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
        Ok(false)
    }
}

/// Gives each label the first spelling of its class, and returns two spellings that differed.
fn respell(labels: &mut [String]) -> Option<[String; 2]> {
    let (mut spellings, mut example) = (HashMap::new(), None);
    for label in labels {
        let first = spellings.entry(folded(label)).or_insert_with(|| label.clone());
        if first != label {
            example.get_or_insert_with(|| [excerpt(first), excerpt(label)]);
            label.clone_from(first);
        }
    }
    example
}
