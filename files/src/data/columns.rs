//! Which columns of a file hold values, and which the labels.

use super::DataReader;
use crate::table::cells::{any_number, is_word};
use crate::table::header::are_distinct;
use crate::{Error, Result, Table, excerpt};

/// Names of a column that numbers the rows, in lower case and without the marks between their words.
const INDEX_NAMES: [&str; 12] =
    ["id", "index", "idx", "row", "rowid", "rownames", "rowname", "rownumber", "level0", "uid", "uuid", "#"];

/// Names of a first column whose words are ids even if they start with a digit, as `1A` does.
const SAMPLE_NAMES: [&str; 10] =
    ["name", "sample", "specimen", "subject", "patient", "well", "site", "station", "plot", "code"];

/// A column that is not among the values: row names, labels, or one that is ignored.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherColumn {
    /// Where it is in the file, counted from 0.
    pub place: usize,
    /// What the header calls it.
    pub name: Option<String>,
    /// Its text in each row of the values.
    pub cells: Vec<String>,
}

/// Places in a file, in ascending order.
pub(super) struct Columns {
    pub values: Vec<usize>,
    pub label: Option<usize>,
    /// The columns that are left out since they name the rows.
    pub ids: Vec<usize>,
    /// The columns that are left out since they are empty.
    pub spacers: Vec<usize>,
    /// The columns whose text is to be kept.
    pub others: Vec<usize>,
}

/// What a column's name and its cells in the first rows show it to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Values,
    Id,
    /// It has no name and no cells.
    Spacer,
}

fn cells(table: &Table, column: usize) -> impl Iterator<Item = &str> + Clone {
    table.head().iter().map(move |row| row.get(column).unwrap_or_default())
}

fn is_whole(cell: &str) -> bool {
    cell.trim_end_matches(".0").parse::<u128>().is_ok()
}

/// Whether a column numbers the first rows, from `start` on.
pub(super) fn counts_from(table: &Table, column: usize, start: u32) -> bool {
    (start..).zip(cells(table, column)).all(|(number, cell)| cell == number.to_string())
}

/// Whether a name is what pandas or R's readr put in place of none.
fn is_unnamed(name: &str) -> bool {
    name.starts_with("Unnamed: ") || name == "...1"
}

/// Whether a name is that of an index or an id, as `Unnamed: 0`, `sample_id` and `PassengerId` are, and `humid` is not.
pub(super) fn is_id_name(name: &str) -> bool {
    let word = name.to_lowercase().replace([' ', '_', '.', '-'], "");
    let stem =
        ["id", "Id", "ID"].into_iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or_default();
    INDEX_NAMES.contains(&&*word)
        || is_unnamed(name)
        || stem.ends_with([' ', '_', '.', '-'])
        || (stem.ends_with(char::is_lowercase) && !name.ends_with("id"))
}

/// Whether a column plainly names the rows, by its name and by its cells in the first rows.
fn is_id(table: &Table, column: usize) -> bool {
    let Some((header, name)) = table.header().and_then(|header| Some((header, header.get(column)?))) else {
        return false;
    };
    let mut cells = cells(table, column);
    // pandas and R write row names under no name. R reads these as X, and may write them again.
    let is_first =
        header.cells().take(column).all(|name| name.is_empty() || is_id_name(name) || name.starts_with("X."));
    let is_from_r = (name == "X" || (name.starts_with("X.") && header.find("X").is_some()))
        && is_first
        && counts_from(table, column, 1)
        && header.len() > 2
        && header.find("y").is_none();
    let is_date = |cell: &str| cell.matches(['-', '/', '.', ':']).count() > 1;
    // Otherwise, a word that starts with a digit may be a number with a unit.
    let has_letter = |letter| cells.clone().any(|cell| cell.trim_start_matches(char::is_numeric) == letter);
    let are_codes = SAMPLE_NAMES.contains(&&*name.to_lowercase()) || (has_letter("A") && has_letter("B"));
    let is_name =
        |cell: &str| is_word(cell) && (are_codes || cell.starts_with(char::is_alphabetic) || is_date(cell));
    (is_first
        && (name.is_empty() || is_unnamed(name))
        && (column == 0 || cells.clone().all(|cell| is_whole(cell) || is_word(cell))))
        || is_from_r
        || are_distinct(table.head(), column)
            && match is_id_name(name) {
                true => cells.all(|cell| is_whole(cell) || is_word(cell)),
                false => is_first && table.head().len() > 2 && cells.all(is_name),
            }
}

impl DataReader {
    /// The role of each of a table's columns.
    pub(super) fn roles(&self, table: &Table, width: usize) -> Result<Vec<Role>> {
        let is_headed = table.header().is_some();
        let has_spare = self.features.is_none_or(|count| width > count + usize::from(self.label.is_some()));
        let role = |column| {
            // LabVIEW names two columns even if it leaves them empty.
            let name = table
                .header()
                .and_then(|header| header.get(column))
                .filter(|name| !["X_Value", "Comment"].contains(name));
            let is_spacer = name.is_none_or(|name| name.is_empty() || is_unnamed(name))
                && cells(table, column).all(str::is_empty)
                && width > 1
                && (is_headed || (table.head().len() > 1 && has_spare));
            match is_spacer {
                true => Role::Spacer,
                false if is_id(table, column) => Role::Id,
                false => Role::Values,
            }
        };
        let mut roles = Vec::from_iter((0..width).map(role));
        if !is_headed && self.starts_with_index(table, width)? {
            roles[0] = Role::Id;
        }
        Ok(roles)
    }

    /// Whether a table without a header has more columns than it should since the first is the index of pandas.
    fn starts_with_index(&self, table: &Table, width: usize) -> Result<bool> {
        let is_open = !self.keep_ids && self.ignored.is_empty() && table.head().len() > 1;
        let Some(count) = self.features.filter(|_| is_open) else { return Ok(false) };
        let counts = counts_from(table, 0, 0);
        let label =
            self.label.as_ref().and_then(|label| label.parse().ok().or((label == "last").then_some(width)));
        let Some(label) = label else { return Ok(counts && width == count + 1) };
        if width != count + 1 || !(2..=width).contains(&label) || !table.has_numbers(label - 1) {
            return Ok(counts && width == count + 2 && self.label.as_deref() == Some("last"));
        }
        // The index of rows that were picked has holes.
        let is_picked = || {
            are_distinct(table.head(), 0)
                && cells(table, 0).all(|cell| cell.parse::<u64>().is_ok())
                && (1..width).flat_map(|column| cells(table, column)).all(|cell| cell.contains(['.', ',']))
        };
        let problem = format!(
            "column 1 numbers the rows, or holds values while column {label} holds labels. For row numbers, pass \
             ‹ignore=1›. For values, pass ‹keep_ids›"
        );
        if counts || is_picked() { Err(Error::ambiguous(table.path(), None, problem)) } else { Ok(false) }
    }

    /// Refuses to leave out a first column of fractions only because it has no name. R's row names, such as `"3.1"`, have
    /// quotes.
    pub(super) fn require_plain_ids(&self, table: &Table, columns: &Columns) -> Result<()> {
        let is_fraction = |cell: &str| any_number(cell).is_some_and(|number| number.fract() != 0.0);
        let is_in_doubt = columns.ids.first() == Some(&0)
            && self.features.is_none()
            && table.has_numbers(0)
            && table.head().iter().any(|row| !row.is_quoted && row.get(0).is_some_and(is_fraction));
        let problem = "column 1 has no name, and names the rows or holds values. For names, pass ‹ignore=1›. For values, \
                       pass ‹keep_ids› or give it a name";
        if is_in_doubt { Err(Error::ambiguous(table.path(), None, problem)) } else { Ok(()) }
    }

    /// Chooses among the columns of a file. `find` looks in the header.
    pub(super) fn choose_columns(
        &self,
        width: usize,
        find: impl Fn(&str) -> Option<usize>,
        role: impl Fn(usize) -> Role,
    ) -> Result<Columns, String> {
        let all = 0..width;
        let look_up = |name: &String| {
            let numbered = name.parse::<usize>().ok().filter(|number| (1..=all.end).contains(number));
            let last =
                || all.clone().rfind(|&column| role(column) != Role::Spacer).filter(|_| name == "last");
            match numbered.map(|number| number - 1).or_else(|| find(name)).or_else(last) {
                None if !self.optional_columns => Err(format!(
                    "there is no column {} among its {}, which count from 1",
                    excerpt(name),
                    all.end
                )),
                found => Ok(found),
            }
        };
        let (mut spacers, filled): (Vec<_>, Vec<_>) =
            all.clone().partition(|&column| role(column) == Role::Spacer);
        let (mut values, mut ignored, mut label) = (filled.clone(), Vec::new(), None);
        // A saved model may have been trained with its ids.
        let is_numbered =
            |column: usize| self.features.is_none() && self.label == Some((column + 1).to_string());
        let asked = |column| {
            self.names.iter().chain(&self.label).any(|name| find(name) == Some(column)) || is_numbered(column)
        };
        let mut ids = Vec::from_iter(
            all.clone().filter(|&column| !self.keep_ids && !asked(column) && role(column) == Role::Id),
        );
        values.retain(|column| !ids.contains(column));
        if values.is_empty() || self.features.is_some_and(|count| values.len() < count && count <= width) {
            (values, ids) = (filled.clone(), Vec::new());
        }
        if self.features != Some(values.len()) {
            self.ignored.iter().try_for_each(|name| look_up(name).map(|found| ignored.extend(found)))?;
            values.retain(|column| !ignored.contains(column));
        }
        let is_complete = self.features == Some(values.len()) || self.optional_columns && values.len() == 1;
        if let Some(name) = self.label.as_ref().filter(|_| !is_complete) {
            label = look_up(name)?;
            values.retain(|&column| Some(column) != label);
        }
        ids.retain(|column| Some(*column) != label && !ignored.contains(column));
        spacers.retain(|column| Some(*column) != label && !ignored.contains(column));
        match label {
            Some(label) if ignored.contains(&label) => {
                Err(format!("column {} holds the labels, and cannot be ignored", label + 1))
            }
            Some(_) if values.is_empty() => Err("there is no column beside the labels".into()),
            None if values.is_empty() && !ignored.is_empty() => Err("all its columns are ignored".into()),
            None if values.is_empty() && !spacers.is_empty() => Err("all its columns are empty".into()),
            _ => {
                let is_kept =
                    |column: &usize| self.keep_other_columns && values.binary_search(column).is_err();
                Ok(Columns { others: (0..all.end).filter(is_kept).collect(), values, label, ids, spacers })
            }
        }
    }
}
