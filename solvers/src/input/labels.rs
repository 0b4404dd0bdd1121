//! The labels of rows, and the columns that go with them.

use crate::{Error, ErrorKind, Result};
use astragal_files::{Data, excerpt, folded};
use ndarray::Array2;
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
        label.parse::<f64>().ok().filter(|value| value.is_finite()).map_or(Self::Text(label), Self::of_number)
    }

    pub(crate) fn of_number(value: f64) -> Self {
        Self::Number((value.abs().to_bits() as i64) * if value < 0.0 { -1 } else { 1 })
    }
}

/// How many predictions are the true label.
pub(crate) fn count_correct(predictions: &[&str], truth: &[impl AsRef<str>]) -> usize {
    predictions
        .iter()
        .zip(truth)
        .filter(|(prediction, truth)| Class::of(&folded(prediction)) == Class::of(&folded(truth.as_ref())))
        .count()
}

/// For the summary.
pub(crate) fn accuracy(correct: usize, count: usize) -> String {
    format!("{:.2} %, {correct} of {count}", 100.0 * correct as f64 / count as f64)
}

/// Gives a table the columns of an `owner` such as "the map". Where both have names, they go by these. Otherwise their
/// number has to be `count`.
pub(crate) fn arrange_columns(
    path: &Path,
    table: &mut Data,
    owner: &str,
    count: usize,
    names: Option<&[String]>,
) -> Result<()> {
    let refuse = |problem: String| Error::new(ErrorKind::Input, format!("{} has {problem}", path.display()));
    if table.values.ncols() != count {
        return Err(refuse(format!("{} columns of numbers, and {owner} has {count}", table.values.ncols())));
    }
    let Some((wanted, found)) = names.zip(table.names.take()) else { return Ok(()) };
    let mut left = Vec::from_iter(found.iter().map(|name| folded(name)).enumerate());
    let place = |name: &String| match left.iter().position(|other| other.1 == folded(name)) {
        Some(place) => Ok(left.remove(place).0),
        None => Err(refuse(format!(
            "the column {} where {owner} has {}",
            excerpt(&found[left[0].0]),
            excerpt(name)
        ))),
    };
    let order = wanted.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    if !order.is_sorted() {
        table.values =
            Array2::from_shape_fn(table.values.dim(), |(row, column)| table.values[[row, order[column]]]);
        table.places = order.iter().map(|&column| table.places[column]).collect();
    }
    table.names = Some(wanted.to_vec());
    Ok(())
}
