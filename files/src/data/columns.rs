//! Which columns of a file hold values, and which the labels.

use super::DataReader;
use crate::table::cells::is_word;
use crate::table::header::are_distinct;
use crate::{Table, excerpt};

/// Names of a column that numbers the rows, in lower case and without the marks between their words.
const INDEX_NAMES: [&str; 12] =
    ["id", "index", "idx", "row", "rowid", "rownames", "rowname", "rownumber", "level0", "uid", "uuid", "#"];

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
    /// The columns whose text is to be kept.
    pub others: Vec<usize>,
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
pub(super) fn is_id(table: &Table, column: usize) -> bool {
    let Some((header, name)) = table.header().and_then(|header| Some((header, header.get(column)?))) else {
        return false;
    };
    let mut cells = table.head().iter().map(|row| row.get(column).unwrap_or_default());
    let is_whole = |cell: &str| cell.trim_end_matches(".0").parse::<u128>().is_ok();
    // pandas and R write row names under no name. R reads these as X, and may write them again.
    let is_first =
        header.cells().take(column).all(|name| name.is_empty() || is_id_name(name) || name.starts_with("X."));
    let counts = (1..).zip(cells.clone()).all(|(number, cell): (u32, _)| cell == number.to_string());
    let is_from_r = (name == "X" || (name.starts_with("X.") && header.find("X").is_some()))
        && is_first
        && counts
        && header.len() > 2
        && header.find("y").is_none();
    let is_date = |cell: &str| cell.matches(['-', '/', '.', ':']).count() > 1;
    let is_name = |cell: &str| is_word(cell) && (cell.starts_with(char::is_alphabetic) || is_date(cell));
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
    /// Of so many columns. `find` looks in the header.
    pub(super) fn choose_columns(
        &self,
        width: usize,
        find: impl Fn(&str) -> Option<usize>,
        is_id: impl Fn(usize) -> bool,
    ) -> Result<Columns, String> {
        let all = 0..width;
        let look_up = |name: &String| {
            let numbered = name.parse::<usize>().ok().filter(|number| (1..=all.end).contains(number));
            let last = || all.clone().last().filter(|_| name == "last");
            match numbered.map(|number| number - 1).or_else(|| find(name)).or_else(last) {
                None if !self.optional_columns => Err(format!(
                    "there is no column {} among its {}, which count from 1",
                    excerpt(name),
                    all.end
                )),
                found => Ok(found),
            }
        };
        let (mut values, mut ignored, mut label) = (Vec::from_iter(all.clone()), Vec::new(), None);
        // A saved model may have been trained with its ids.
        let is_numbered =
            |column: usize| self.features.is_none() && self.label == Some((column + 1).to_string());
        let asked = |column| {
            self.names.iter().chain(&self.label).any(|name| find(name) == Some(column)) || is_numbered(column)
        };
        let mut ids =
            Vec::from_iter(all.clone().filter(|&column| !self.keep_ids && !asked(column) && is_id(column)));
        values.retain(|column| !ids.contains(column));
        if values.is_empty() || self.features.is_some_and(|count| values.len() < count && count <= width) {
            (values, ids) = (Vec::from_iter(all.clone()), Vec::new());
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
        match label {
            Some(label) if ignored.contains(&label) => {
                Err(format!("column {} holds the labels, and cannot be ignored", label + 1))
            }
            Some(_) if values.is_empty() => Err("there is no column beside the labels".into()),
            None if values.is_empty() && !ignored.is_empty() => Err("all its columns are ignored".into()),
            _ => {
                let is_kept =
                    |column: &usize| self.keep_other_columns && values.binary_search(column).is_err();
                Ok(Columns { others: (0..all.end).filter(is_kept).collect(), values, label, ids })
            }
        }
    }
}
