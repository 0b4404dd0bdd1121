//! The settings of an input file, with errors that name them. Names may be in any case, and flags may be numbers.

use astragal_files::excerpt;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::HashSet;
use toml::de::{DeTable, DeValue};

pub(super) type Parsed<T> = Result<T, String>;

/// A TOML file as the same kind of tree as a JSON one.
pub(super) fn parse_toml(text: &str) -> Parsed<Value> {
    fn convert(value: &DeValue<'_>) -> Value {
        // What JSON has no number for stays text, and is then refused as such.
        let number = |number: Option<f64>, text: &str| {
            number.filter(|it| it.is_finite()).map_or(text.into(), Value::from)
        };
        match value {
            DeValue::Integer(it) => {
                number(i64::from_str_radix(it.as_str(), it.radix()).ok().map(|it| it as f64), it.as_str())
            }
            DeValue::Float(it) => number(it.as_str().parse().ok(), it.as_str()),
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(date) => date.to_string().into(),
            DeValue::Array(entries) => entries.iter().map(|entry| convert(entry.get_ref())).collect(),
            DeValue::Table(table) => table
                .iter()
                .map(|(key, value)| (key.get_ref().to_string(), convert(value.get_ref())))
                .collect(),
        }
    }
    let table = DeTable::parse(text).map_err(|error| error.to_string().trim_end().to_owned())?;
    Ok(convert(&DeValue::Table(table.into_inner())))
}

/// A value with its path. It remembers which of its members have been asked for.
pub(super) struct Node<'j> {
    pub value: &'j Value,
    pub path: String,
    asked: RefCell<HashSet<String>>,
}

impl<'j> Node<'j> {
    pub(super) fn new(value: &'j Value, path: String) -> Self {
        Self { value, path, asked: RefCell::default() }
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        format!("{}{}{}", self.path, if self.path.is_empty() { "" } else { "." }, name.escape_debug())
    }

    pub(super) fn get(&self, name: &str) -> Option<Self> {
        self.asked.borrow_mut().insert(name.to_lowercase());
        let (_, value) = self
            .value
            .as_object()?
            .iter()
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())?;
        Some(Self::new(value, self.path_of(name)))
    }

    pub(super) fn need(&self, name: &str) -> Parsed<Self> {
        self.get(name).ok_or_else(|| format!("{} is missing", self.path_of(name)))
    }

    /// A member, or its default.
    pub(super) fn or<T>(&self, name: &str, default: T, read: impl FnOnce(&Self) -> Parsed<T>) -> Parsed<T> {
        self.get(name).map_or(Ok(default), |node| read(&node))
    }

    /// Refuses the members that would change the physics, unless they are switched off.
    pub(super) fn refuse(&self, names: &[&str]) -> Parsed<()> {
        let is_off = |value: &Value| {
            value.as_f64() == Some(0.0)
                || *value == false
                || value.as_array().is_some_and(Vec::is_empty)
                || *value == ""
        };
        match names.iter().filter_map(|name| self.get(name)).find(|node| !is_off(node.value)) {
            Some(node) => node.unsupported(),
            None => Ok(()),
        }
    }

    /// Refuses the members that nothing has asked for, but for those that cannot change the physics.
    pub(super) fn finish(&self, harmless: &[&str]) -> Parsed<()> {
        let asked = self.asked.borrow();
        let is_known = |key: &str| {
            asked.contains(&key.to_lowercase()) || harmless.iter().any(|name| name.eq_ignore_ascii_case(key))
        };
        let is_remark = |key: &str| {
            key.starts_with('_') || ["help", "name", "comment"].contains(&key.to_lowercase().as_str())
        };
        match self
            .value
            .as_object()
            .into_iter()
            .flat_map(|members| members.keys())
            .find(|key| !is_known(key) && !is_remark(key))
        {
            Some(key) => Err(format!("{} is not a setting that is supported", self.path_of(key))),
            None => Ok(()),
        }
    }

    pub(super) fn unsupported<T>(&self) -> Parsed<T> {
        Err(format!("{} is not supported, and is set to {}", self.path, self.shown()))
    }

    pub(super) fn wrong<T>(&self, wanted: &str) -> Parsed<T> {
        Err(format!("{} must be {wanted}, not {}", self.path, self.shown()))
    }

    fn shown(&self) -> String {
        excerpt(&self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned))
    }

    pub(super) fn number(&self) -> Parsed<f64> {
        self.value.as_f64().map_or_else(|| self.wrong("a number"), Ok)
    }

    pub(super) fn amount(&self) -> Parsed<f64> {
        if self.number()? < 0.0 { self.wrong("0 or more") } else { self.number() }
    }

    pub(super) fn whole(&self, most: u64) -> Parsed<u64> {
        let whole = self
            .value
            .as_f64()
            .filter(|number| number.fract() == 0.0 && (0.0..=most as f64).contains(number));
        whole
            .map_or_else(|| self.wrong(&format!("a whole number from 0 to {most}")), |whole| Ok(whole as u64))
    }

    pub(super) fn flag(&self) -> Parsed<bool> {
        self.value
            .as_bool()
            .or(self.value.as_f64().map(|number| number != 0.0))
            .map_or_else(|| self.wrong("true, false, 1 or 0"), Ok)
    }

    pub(super) fn text(&self) -> Parsed<&'j str> {
        self.value.as_str().map_or_else(|| self.wrong("a string"), Ok)
    }

    /// The entries of a list. Anything else is a list of one, as MATLAB saves it.
    pub(super) fn entries(&self) -> Vec<Self> {
        match self.value.as_array() {
            Some(entries) => entries
                .iter()
                .enumerate()
                .map(|(index, entry)| Self::new(entry, format!("{}[{index}]", self.path)))
                .collect(),
            None => vec![Self::new(self.value, self.path.clone())],
        }
    }

    /// From `least` to `N` numbers. The rest are 0.
    pub(super) fn numbers<const N: usize>(&self, least: usize) -> Parsed<[f64; N]> {
        let numbers = self.entries().iter().map(Self::number).collect::<Parsed<Vec<_>>>()?;
        match (least..=N).contains(&numbers.len()) {
            true => Ok(std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0.0))),
            false if least == N => self.wrong(&format!("{N} numbers")),
            false => self.wrong(&format!("{least} to {N} numbers")),
        }
    }
}
