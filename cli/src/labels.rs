//! The labels of rows, and the columns that go with them.

use crate::failure::Failure;
use astragal_files::{Data, excerpt};
use std::path::Path;

/// A label. Numbers are compared by value, and come before text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class<'a> {
    /// The bits of a float, in the order of its values.
    Number(i64),
    Text(&'a str),
}

impl<'a> Class<'a> {
    pub(crate) fn of(label: &'a str) -> Self {
        let ordered = |value: f64| (value.abs().to_bits() as i64) * if value < 0.0 { -1 } else { 1 };
        label
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())
            .map_or(Self::Text(label), |value| Self::Number(ordered(value)))
    }
}

/// How many predictions are the true label.
pub(crate) fn count_correct(predictions: &[&str], truth: &[impl AsRef<str>]) -> usize {
    predictions
        .iter()
        .zip(truth)
        .filter(|(prediction, truth)| Class::of(prediction) == Class::of(truth.as_ref()))
        .count()
}

/// For the summary.
pub(crate) fn accuracy(correct: usize, count: usize) -> String {
    format!("{:.2} %, {correct} of {count}", 100.0 * correct as f64 / count as f64)
}

/// The first pair of column names that differ, where both tables have names.
pub(crate) fn first_mismatch(ours: Option<&[String]>, theirs: Option<&[String]>) -> Option<(String, String)> {
    let (ours, theirs) =
        ours?.iter().zip(theirs?).find(|(ours, theirs)| !ours.eq_ignore_ascii_case(theirs))?;
    Some((excerpt(ours), excerpt(theirs)))
}

/// Refuses a table unless it has the columns of an `owner` such as "the map": so many, and these names if both have names.
pub(crate) fn require_columns(
    path: &Path,
    table: &Data,
    owner: &str,
    count: usize,
    names: Option<&[String]>,
) -> Result<(), Failure> {
    let found = table.values.ncols();
    let problem = match first_mismatch(names, table.names.as_deref()) {
        _ if found != count => format!("{found} columns of numbers, and {owner} has {count}"),
        Some((ours, theirs)) => format!("the column {theirs} where {owner} has {ours}"),
        None => return Ok(()),
    };
    Err(Failure::Input(format!("{} has {problem}", path.display())))
}
