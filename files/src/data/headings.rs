//! What a data frame has beside its numbers.

use super::columns::{Role, is_id_name};
use ndarray::ArrayView1;
use std::collections::{BTreeMap, HashSet};

/// The names and the texts that go with an array, as in a data frame.
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
pub struct Headings {
    /// The name of each column, or none at all.
    pub columns: Vec<String>,
    /// The name of each row, or none at all.
    pub rows: Vec<String>,
    /// The distinct texts of each column that holds text. The array has their places in the list.
    pub texts: BTreeMap<usize, Vec<String>>,
}

impl Headings {
    pub(super) fn cell(&self, column: usize, value: f64) -> String {
        match self.texts.get(&column) {
            Some(texts) => texts.get(value as usize).filter(|_| value >= 0.0).cloned().unwrap_or_default(),
            None => value.to_string(),
        }
    }

    /// A column holds ids if its name says so, and its values are whole and distinct.
    pub(super) fn role(&self, column: usize, values: ArrayView1<'_, f64>) -> Role {
        let mut seen = HashSet::new();
        let is_id = self.columns.get(column).is_some_and(|name| is_id_name(name))
            && values.iter().all(|value| value.fract() == 0.0 && seen.insert(value.to_bits()));
        if is_id { Role::Id } else { Role::Values }
    }
}
