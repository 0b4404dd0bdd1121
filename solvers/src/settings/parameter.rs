//! The schema of one setting.

use serde::Serialize;
use serde_json::Value;

/// The type of a setting. Any value may also be given as the text that the program's flag takes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Off, unless it is given as `true`.
    Switch,
    /// `true` or `false`, or else left to the solver.
    Answer,
    /// A whole number of 0 or more.
    Count,
    /// A real number.
    Number,
    /// Text, whose form the setting's documentation gives.
    #[default]
    Text,
    /// The text of a formula, or a [function](crate::Function) in its place.
    Formula,
    /// One of these names, each with its documentation.
    Choice(Vec<(String, &'static str)>),
    /// A file or a folder.
    Path,
    /// A file, or an array in its place.
    Data,
}

/// What a solver says about one of its settings.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// In lower case, with underscores.
    pub name: &'static str,
    /// What it means, in a sentence or two.
    pub doc: &'static str,
    /// The type of its value, or of each value if it is a list.
    pub kind: Kind,
    /// Whether it takes any number of values.
    pub is_list: bool,
    /// Its value if it is not given. Without one, the documentation says what happens.
    pub default: Option<Value>,
    /// Whether it has to be given.
    pub is_required: bool,
    /// The unit of a number.
    pub unit: Option<&'static str>,
    /// The least and the greatest value of a number.
    pub range: Option<[f64; 2]>,
    /// Settings that have to be given with it.
    pub requires: Vec<&'static str>,
    /// Settings that cannot be given with it.
    pub excludes: Vec<&'static str>,
    /// A setting without which this one is required.
    pub required_unless: Option<&'static str>,
    /// Its key among the settings of an outcome.
    pub key: &'static str,
    /// The title of its group in a list of settings.
    pub heading: Option<&'static str>,
    /// Whether it is one of the main arguments, which need no name.
    pub is_positional: bool,
    /// A word that stands for its value in a help text.
    pub placeholder: Option<&'static str>,
    /// Whether commas in a text divide the values of the list.
    pub has_commas: bool,
    /// Whether its text may start with a minus sign.
    pub is_signed: bool,
    /// Whether all that it does is to add an output.
    pub is_for_outputs: bool,
    /// The number of values of a list that has a fixed length.
    pub length: Option<usize>,
}

impl Parameter {
    /// A setting in this group, which passes on its heading and what it excludes.
    pub(crate) fn member(&self, field: &'static str, doc: &'static str) -> Self {
        let (name, excludes) = (super::name_of(field), self.excludes.clone());
        Self { name, key: name, doc: doc.trim(), heading: self.heading, excludes, ..Self::default() }
    }

    /// Whether its value may name a file that is read.
    pub(crate) fn is_input(&self) -> bool {
        self.name != "out" && matches!(self.kind, Kind::Path | Kind::Data)
    }

    pub(crate) fn positional(self) -> Self {
        Self { is_positional: true, heading: None, ..self }
    }

    /// The input that an outcome calls `file`.
    pub(crate) fn main_file(self) -> Self {
        self.positional().key("file")
    }

    pub(crate) fn key(self, key: &'static str) -> Self {
        Self { key, ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(crate) fn required_unless(self, other: &'static str) -> Self {
        Self { required_unless: Some(other), ..self }
    }

    pub(crate) fn requires(mut self, other: &'static str) -> Self {
        self.requires.push(other);
        self
    }

    pub(crate) fn excludes(mut self, other: &'static str) -> Self {
        self.excludes.push(other);
        self
    }

    pub(crate) fn within(self, least: f64, most: f64) -> Self {
        Self { range: Some([least, most]), ..self }
    }

    /// A count of at least 1.
    pub(crate) fn positive(self) -> Self {
        self.within(1.0, f64::MAX)
    }

    pub(crate) fn unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    pub(crate) fn heading(self, heading: &'static str) -> Self {
        Self { heading: Some(heading), ..self }
    }

    pub(crate) fn shown(self, placeholder: &'static str) -> Self {
        Self { placeholder: Some(placeholder), ..self }
    }

    pub(crate) fn commas(self) -> Self {
        Self { has_commas: true, ..self }
    }

    pub(crate) fn signed(self) -> Self {
        Self { is_signed: true, ..self }
    }

    pub(crate) fn for_outputs(self) -> Self {
        Self { is_for_outputs: true, ..self }
    }

    pub(crate) fn length(self, length: usize) -> Self {
        Self { length: Some(length), ..self }
    }
}
