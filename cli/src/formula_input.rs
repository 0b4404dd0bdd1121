//! The named constants of commands that take a formula.

use crate::failure::Failure;
use astragal_kernel::{Formula, Variables};
use serde_json::{Map, Value};

#[derive(Default)]
pub(crate) struct Constants {
    pub variables: Variables,
    /// For the JSON.
    pub values: Map<String, Value>,
}

impl Constants {
    /// From the texts of `--let`. Each may use those before it.
    pub(crate) fn new(texts: &[String]) -> Result<Self, Failure> {
        texts.iter().try_fold(Self::default(), |constants, text| {
            constants.and(text).map_err(|problem| Failure::of_flag("let", text, problem))
        })
    }

    fn and(mut self, text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        let (name, value) = (name.trim(), self.value(value)?);
        self.variables = self.variables.constant(name, value);
        self.values.insert(name.to_owned(), value.into());
        // Parsing anything checks the name.
        self.value("0").map(|_| self)
    }

    /// The value of a formula of these constants.
    pub(crate) fn value(&self, text: &str) -> Result<f64, String> {
        Formula::parse(text, &self.variables)
            .and_then(|formula| formula.evaluate(&[]))
            .map_err(|error| error.to_string())
    }
}
