//! Which of a table's first rows are titles, and which is the header.
//!
//! A header is a row that cannot be data: it has words above the columns of numbers, or names that the reader asks for. A
//! row of numbers that looks like names, such as `0,1,2` or years, is a header if the rows below are plainly of another
//! kind. Otherwise it is in doubt, and the user has to say.

use super::Row;
use super::cells::{any_number, is_excuse, is_missing, is_word};
use std::collections::HashSet;

/// What is known of a table before its first rows are judged.
pub(super) struct Judge<'a> {
    /// The first rows, of which there is at least one.
    pub rows: &'a [Row],
    /// As in [`Dialect::header`](super::Dialect::header).
    pub stated: Option<bool>,
    /// Whether a row has the names that the reader asks for.
    pub has_names: &'a dyn Fn(&Row) -> bool,
    /// Whether white space divides the cells, so that a title may fall into any number of them.
    pub is_spaced: bool,
    /// Whether pandas may have written the file, with `0,1,2` for a header.
    pub may_be_pandas: bool,
}

#[derive(Default)]
pub(super) struct Verdict {
    /// A skipped row that may as well be a header without a cell above the row numbers.
    pub short: Option<Row>,
    /// The number of rows above the data.
    pub skipped: usize,
    pub header: Option<Row>,
    /// Whether the first row of the data may as well be a header.
    pub is_in_doubt: bool,
}

#[derive(PartialEq)]
enum Numbers {
    Data,
    Names,
    Either,
}

pub(super) fn has_number(row: &Row) -> bool {
    row.cells().any(|cell| any_number(cell).is_some())
}

pub(super) fn filled(row: &Row) -> impl Iterator<Item = &str> {
    row.cells().filter(|cell| !cell.is_empty())
}

/// The columns that mostly hold numbers in these rows.
pub(super) fn columns_of_numbers(rows: &[Row]) -> Vec<usize> {
    let lead = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        let numbers = cells.clone().filter(|cell| any_number(cell).is_some()).count();
        numbers > 0 && numbers >= cells.filter(|cell| is_word(cell)).count()
    };
    (0..rows.iter().map(Row::len).max().unwrap_or(0)).filter(|&column| lead(column)).collect()
}

/// Whether each row has a text of its own in a column.
pub(crate) fn are_distinct<'a>(rows: impl IntoIterator<Item = &'a Row>, column: usize) -> bool {
    let mut seen = HashSet::new();
    rows.into_iter().all(|row| row.get(column).is_some_and(|cell| !cell.is_empty() && seen.insert(cell)))
}

/// Whether a row of words has one cell fewer than the rows below, each of which starts with a text of its own.
fn is_one_short(words: &Row, below: &[Row]) -> bool {
    below.iter().all(|row| row.written == words.written + 1)
        && below.iter().any(|row| row.len() == words.len() + 1)
        && words.cells().all(is_word)
        && are_distinct(below, 0)
}

impl Judge<'_> {
    pub(super) fn verdict(&self) -> Verdict {
        if self.stated == Some(false) {
            return Verdict::default();
        }
        let (rows, words) = (self.rows, self.rows_of_words());
        let width = rows[words..].iter().skip(usize::from(rows.len() > words + 1)).map(Row::len).max();
        let is_title = |row: &Row| match width {
            Some(width) if self.is_spaced => row.len() != width,
            _ => row.len() == 1 && width > Some(1),
        };
        // Units below the names repeat, or have brackets and signs.
        let fullest = |row: &&Row| {
            let names = filled(row).filter(|cell| cell.starts_with(char::is_alphanumeric));
            (filled(row).count(), names.collect::<HashSet<_>>().len())
        };
        let named = rows[..words].iter().rev().find(|row| (self.has_names)(row));
        let below = &rows[words..];
        let short = rows[..words].last().filter(|last| is_one_short(last, below));
        let names_rows = || below.iter().all(|row| row.get(0).is_some_and(is_word));
        let header = match short {
            // As R writes it.
            Some(last) if last.is_quoted || self.stated.is_some() || names_rows() => {
                Some(Row::of(last.line, [""].into_iter().chain(last.cells())))
            }
            _ => {
                named.or(rows[..words].iter().filter(|row| !is_title(row)).rev().max_by_key(fullest)).cloned()
            }
        };
        let numbers_rows =
            || below.iter().all(|row| row.get(0).is_some_and(|cell| cell.parse::<u64>().is_ok()));
        let short = short
            .filter(|last| header.as_ref().is_none_or(|it| it.len() == last.len()) && numbers_rows())
            .cloned();
        let verdict = Verdict { skipped: words, header, short, is_in_doubt: false };
        let Some((first, below)) = below.split_first().filter(|_| verdict.header.is_none()) else {
            return verdict;
        };
        let is_header = (self.stated.is_some() && words == 0) || (self.has_names)(first);
        match if is_header { Numbers::Names } else { self.numbers(first, below) } {
            Numbers::Either if self.stated.is_none() => Verdict { is_in_doubt: true, ..verdict },
            Numbers::Data => verdict,
            _ => Verdict { skipped: words + 1, header: Some(first.clone()), ..Verdict::default() },
        }
    }

    /// The number of rows at the top that have no numbers, and are no data.
    fn rows_of_words(&self) -> usize {
        let rows = self.rows;
        let words = rows.iter().take_while(|row| !has_number(row) && row.cells().any(is_word)).count();
        let numbers = columns_of_numbers(&rows[words..]);
        let recurs = |cell: &str| {
            rows[words..]
                .iter()
                .filter(|row| has_number(row))
                .any(|row| numbers.iter().any(|&column| row.get(column) == Some(cell)))
        };
        if numbers.is_empty() || rows[0].cells().any(|cell| is_word(cell) && recurs(cell)) {
            // Among words, only its names or an empty corner tell a header. Titles above it have another shape.
            let is_header = |row: &Row| (self.has_names)(row) || (row.get(0) == Some("") && row.len() > 2);
            let is_title = |row: &Row, header: &Row| {
                filled(row).count() < filled(header).count() || row.len() != header.len()
            };
            let place = rows[..words].iter().position(is_header);
            let place = place.filter(|&place| rows[..place].iter().all(|row| is_title(row, &rows[place])));
            return place.map_or(usize::from(words > 0 && self.stated.is_some()), |place| place + 1);
        }
        // An id or a label beside nothing but gaps. "Na" may be sodium, and a first row with only empty cells a title.
        let has_only_gaps = |&place: &usize| {
            let mut cells = numbers.iter().map(|&column| rows[place].get(column).unwrap_or_default());
            rows[place].written >= rows[words].len()
                && cells.clone().all(|cell| is_missing(cell) && cell != "Na")
                && cells
                    .any(|cell| !cell.is_empty() || rows[..place].iter().any(|row| filled(row).count() > 1))
        };
        // Such as `$12` or `<0.1` under a header, or nothing but `n.d.`, which are no units.
        let has_value = |&place: &usize| {
            let is_value = |cell: &str| {
                any_number(cell.trim_matches(|c: char| !c.is_alphanumeric())).is_some_and(|it| it != 1.0)
                    || cell.starts_with(|c: char| c.is_numeric() && !c.is_ascii())
            };
            let cells =
                numbers.iter().filter_map(|&column| rows[place].get(column)).filter(|cell| !cell.is_empty());
            let has_only_excuses =
                cells.clone().count() > 0 && cells.clone().all(|cell| is_excuse(cell) || recurs(cell));
            place > 0
                && rows[place - 1].len() >= rows[words].len()
                && (cells.clone().any(is_value) || has_only_excuses)
        };
        // MATLAB shows `1.0e+03 *` above numbers that it has scaled.
        let is_factor = |&place: &usize| {
            rows[place].cells().any(|cell| cell.strip_suffix(" *").and_then(any_number).is_some())
        };
        let is_data = |place: &usize| has_only_gaps(place) || has_value(place) || is_factor(place);
        words - (0..words).rev().take_while(is_data).count()
    }

    /// What the numbers of a first row are.
    fn numbers(&self, first: &Row, below: &[Row]) -> Numbers {
        // Files that were joined repeat a header, which says nothing about the data.
        let others = Vec::from_iter(below.iter().filter(|row| !row.cells().eq(first.cells())).cloned());
        let columns = columns_of_numbers(below);
        let cell = |column: usize| first.get(column).unwrap_or_default();
        let places: Vec<_> = (0..first.len()).filter(|&column| any_number(cell(column)).is_some()).collect();
        let values: Vec<_> = places.iter().filter_map(|&column| any_number(cell(column))).collect();
        let has_corner = first.get(0) == Some("")
            && are_distinct(below.iter().take_while(|row| !row.cells().eq(first.cells())), 0);
        let heads_numbers = columns.iter().any(|&column| is_word(cell(column)));
        if values.is_empty()
            || below.is_empty()
            || first.len() < below.iter().map(Row::len).min().unwrap_or(0)
        {
            return Numbers::Data;
        }
        let below = if others.is_empty() { below } else { &others };
        let cells_below = || below.iter().flat_map(|row| places.iter().filter_map(|&column| row.get(column)));
        let is_ordered = values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b);
        let counts_from =
            |start: u32| (start..).zip(&places).all(|(index, &column)| cell(column) == index.to_string());
        let counts = counts_from(0) || (counts_from(1) && values.len() > 1 && (has_corner || heads_numbers));
        let is_year =
            |cell: &str| cell.len() == 4 && cell.parse().is_ok_and(|year: u32| (1800..=2100).contains(&year));
        let has_years = |row: &Row| places.iter().all(|&column| row.get(column).is_some_and(is_year));
        let is_enough = values.len() > 1 || has_corner || (first.len() == 1 && self.may_be_pandas);
        let are_years = is_enough && is_ordered && has_years(first) && !below.iter().any(has_years);
        let has_words = places.len() < first.len();
        if (counts || are_years) && (has_corner || heads_numbers)
            || (are_years && (has_words || values.len() > 2))
        {
            return Numbers::Names;
        }
        // A program that writes 4.0 would have written 0.0.
        let floats = values.len() > 1
            && cells_below().filter(|cell| !cell.is_empty()).all(|cell| cell.contains(['.', 'e']));
        let has_whole_floats = floats && cells_below().any(|cell| cell.ends_with(".0"));
        if counts && has_whole_floats && self.may_be_pandas {
            return Numbers::Names;
        } else if (counts && (has_whole_floats || (self.may_be_pandas && !has_words)))
            || (counts_from(1) && floats && values.len() > 2)
        {
            return Numbers::Either;
        }
        // Such as wavelengths above intensities.
        let [low, high] = cells_below()
            .filter_map(any_number)
            .fold([f64::MAX, f64::MIN], |[low, high], x| [low.min(x), high.max(x)]);
        let ends = [values[0], values[values.len() - 1]];
        let gap = (ends[0].min(ends[1]) - high).max(low - ends[0].max(ends[1]));
        let stands_out = is_ordered && values.len() > 2 && below.len() > 2 && gap > 3.0 * (high - low);
        match heads_numbers || are_years || stands_out || (has_corner && is_ordered && below.len() > 1) {
            true => Numbers::Either,
            false => Numbers::Data,
        }
    }
}
