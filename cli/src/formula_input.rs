//! What comes with a formula: named constants, and constraints.

use crate::failure::Failure;
use astragal_kernel::{Formula, LoopedFormula, Variables};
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

/// The formulas that are 0 or less where a chain of inequalities holds.
pub(crate) fn excesses(text: &str, variables: &Variables) -> Result<Vec<LoopedFormula>, String> {
    let parse = |text: &str| LoopedFormula::parse(text, variables).map_err(|error| error.to_string());
    let (mut sides, mut rising, mut outside, mut depth) = (vec![String::new()], Vec::new(), String::new(), 0);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        depth += i32::from(character == '(') - i32::from(character == ')');
        outside.push(if depth == 0 { character } else { ' ' });
        match character {
            '<' | '>' | '≤' | '≥' if depth == 0 => {
                characters.next_if_eq(&'=');
                rising.push(matches!(character, '<' | '≤'));
                sides.push(String::new());
            }
            '=' if depth == 0 => {
                return Err(
                    "a search cannot hit an equality; allow a margin, as in abs(x[0] - x[1]) <= 0.01".into(),
                );
            }
            _ => sides.last_mut().expect("there is a side").push(character),
        }
    }
    parse(text)?;
    let mut words = outside.split(|c: char| !c.is_alphanumeric() && c != '_');
    if rising.is_empty()
        || outside.contains(['&', '|', '!'])
        || words.any(|word| ["and", "or", "not"].contains(&word))
    {
        return Err("expected an inequality such as x[0] + x[1] <= 1, with no brackets around it; repeat the flag for several".into());
    }
    let excess = |(pair, rising): (&[String], bool)| {
        parse(&format!("({}) - ({})", pair[usize::from(!rising)], pair[usize::from(rising)]))
    };
    sides.windows(2).zip(rising).map(excess).collect()
}
