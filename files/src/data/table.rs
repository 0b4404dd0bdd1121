//! Tables of numbers, perhaps with a header, ids and a column of labels.

use super::columns::{is_id, is_id_name};
use super::{Columns, Data, DataReader, OtherColumn, nothing_left};
use crate::table::cells::{is_missing, is_word, truth};
use crate::{Error, Lines, Result, Row, Table, excerpt, folded};
use ndarray::Array2;
use std::collections::HashMap;

/// What stands for a missing label. `none` may well be a class.
const MISSING_LABELS: [&str; 6] = ["", "?", "NA", "N/A", "#N/A", "<NA>"];

/// What a spreadsheet or pandas calls a last row that sums up the others.
const TOTALS: [&str; 7] = ["total", "totals", "grand", "sum", "all", "summe", "gesamt"];

/// The rows that have been taken so far.
struct Taken<'a> {
    reader: &'a DataReader,
    columns: Columns,
    width: usize,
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
    let columns =
        reader.choose_columns(width, |name| header.as_ref()?.find(name), |column| is_id(&table, column));
    let mut columns = columns.map_err(|problem| Error::content(&path, None, problem))?;
    // Rows that a model is applied to may have a column for the labels, and none in it.
    let is_blank = |&column: &usize| {
        table.head().iter().all(|row| MISSING_LABELS.contains(&row.get(column).unwrap_or_default()))
    };
    columns.label.take_if(|column| reader.features.is_some() && is_blank(column));
    let name_of = |column| header.as_ref().map(|header| header.get(column).unwrap_or_default().to_owned());
    let others =
        columns.others.iter().map(|&place| OtherColumn { place, name: name_of(place), cells: Vec::new() });

    let (values, labels, row_names, dropped) = Default::default();
    let mut taken =
        Taken { reader, width, values, labels, row_names, others: others.collect(), dropped, columns };
    let mut row = Row::default();
    while table.read(&mut row)? {
        taken.take(&table, &row)?;
    }
    if taken.row_names.last().is_some_and(|name| {
        TOTALS.contains(
            &folded(name).trim_end_matches(':').trim_end_matches(" total").trim_end_matches(" général"),
        )
    }) {
        return Err(Error::content(
            &path,
            None,
            "the last row is a total, and no data; remove it, or put a # and a space before it",
        ));
    }
    let Taken { columns, values, mut labels, row_names, others, dropped, .. } = taken;
    if values.is_empty() {
        return Err(nothing_left(&path));
    }
    let mut notes = table.notes().to_vec();
    let mut note = |text: String| notes.push(Error::content(&path, None, text).to_string());
    for name in columns.ids.iter().filter_map(|&column| name_of(column)).filter(|name| !name.is_empty()) {
        note(format!("column {} names the rows, and is left out; --keep-ids keeps it", excerpt(&name)));
    }
    if let Some([first, other]) = respell(&mut labels) {
        note(format!(
            "labels that differ only in case, spaces or Unicode form are one class, such as {first} and {other}"
        ));
    }
    Ok(Data {
        values: Array2::from_shape_vec((values.len() / columns.values.len(), columns.values.len()), values)
            .expect("all rows are whole"),
        names: header.is_some().then(|| columns.values.iter().copied().filter_map(name_of).collect()),
        row_names: (!columns.ids.is_empty()).then_some(row_names),
        labels: columns.label.map(|_| labels),
        places: columns.values,
        others,
        dropped,
        notes,
    })
}

impl Taken<'_> {
    fn take(&mut self, table: &Table, row: &Row) -> Result<()> {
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
        for &column in &self.columns.values {
            if let Some(value) = table.plain_number(text(column)).filter(|value| value.is_finite()) {
                self.values.push(value);
                continue;
            }
            match table.number(row, column) {
                Ok(value) if value.is_finite() => self.values.push(value),
                _ if is_missing(text(column)) && self.reader.keep_missing && row.written >= width => {
                    self.values.push(f64::NAN)
                }
                _ if is_missing(text(column)) => gap = gap.or(Some(column)),
                Ok(_) => {
                    let problem = format!("{} in column {} is not finite", excerpt(text(column)), column + 1);
                    return Err(table.error(row, problem));
                }
                Err(_) if rows == 0 && table.header().is_some() && is_word(text(column)) => {
                    let problem = format!(
                        "{} in column {} is not a number; --ignore leaves a column out",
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
            }
            // A short row is damage, not a missing value.
            Some(_) if self.reader.drop_missing && row.written >= width => {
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
        Ok(())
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
