//! Which columns of a file hold values, and which the labels.

use super::DataReader;
use crate::excerpt;
use std::ops::Range;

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
    /// Those whose text is to be kept.
    pub others: Vec<usize>,
}

impl DataReader {
    /// Row names lie before `all`. `find` looks in the header.
    pub(super) fn choose_columns(
        &self,
        all: Range<usize>,
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<Columns, String> {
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
        if self.features != Some(values.len()) {
            self.ignored.iter().try_for_each(|name| look_up(name).map(|found| ignored.extend(found)))?;
            values.retain(|column| !ignored.contains(column));
        }
        let is_complete = self.features == Some(values.len()) || self.optional_columns && values.len() == 1;
        if let Some(name) = self.label.as_ref().filter(|_| !is_complete) {
            label = look_up(name)?;
            values.retain(|&column| Some(column) != label);
        }
        match label {
            Some(label) if ignored.contains(&label) => {
                Err(format!("column {} holds the labels, and cannot be ignored", label + 1))
            }
            Some(_) if values.is_empty() => Err("there is no column beside the labels".into()),
            None if values.is_empty() && !ignored.is_empty() => Err("all its columns are ignored".into()),
            _ => {
                let is_kept =
                    |column: &usize| self.keep_other_columns && values.binary_search(column).is_err();
                Ok(Columns { others: (0..all.end).filter(is_kept).collect(), values, label })
            }
        }
    }
}
