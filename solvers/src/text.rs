//! The forms of numbers and lists in summaries and in JSON.

use astragal_gpu_runtime::Estimate;
use ndarray::ArrayView2;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use std::path::PathBuf;

/// Larger arrays are only among the outputs.
pub(crate) const MOST_IN_JSON: usize = 1_000_000;

/// The first of some values, for the summary.
pub(crate) fn first_few(values: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 8;
    let more = if values.len() > SHOWN { " ..." } else { "" };
    values.take(SHOWN).collect::<Vec<_>>().join("  ") + more
}

/// A number to seven digits.
pub(crate) fn rounded(value: impl Into<f64>) -> String {
    Estimate::exact(value.into()).to_string()
}

/// JSON has no infinity, so that is text.
pub(crate) fn number_json(number: f64) -> Value {
    if number.is_finite() { json!(number) } else { json!(number.to_string()) }
}

/// An array as a list of rows, or null if it is too large.
pub(crate) fn rows_json<T: Copy + Into<Value>>(array: ArrayView2<'_, T>) -> Value {
    match array.len() <= MOST_IN_JSON {
        true => array.rows().into_iter().map(|row| row.iter().copied().collect::<Value>()).collect(),
        false => Value::Null,
    }
}

/// A JSON object with the keys of another added.
pub(crate) fn extend(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// serde refuses a path that is not UTF-8.
pub(crate) fn lossy_path<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}
