//! Which of a file's columns or attributes holds the weights.

use crate::graph::{ArcList, Need};
use crate::{GraphBuilder, Weights};
use astragal_files::{Error, excerpt};
use std::path::Path;

/// Names of weights of any meaning, best first.
const GENERAL: [&str; 4] = ["weight", "weights", "w", "value"];

/// The last words of the names of numbers that are no weights.
const NO_WEIGHTS: [&str; 12] =
    ["id", "osmid", "key", "index", "label", "name", "type", "kind", "timestamp", "date", "year", "directed"];

/// A column other than the ends, or an attribute of the arcs.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub name: &'a str,
    pub has_numbers: bool,
    pub has_text: bool,
}

impl<'a> Field<'a> {
    pub(super) fn of_numbers(name: &'a str) -> Self {
        Self { name, has_numbers: true, has_text: false }
    }
}

/// The words of a name such as `length_km` or `FromNodeId`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut is_after_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((is_after_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        is_after_lower = letter.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether a name is one that pandas, R or a database gives to the numbers of rows.
pub(super) fn is_row_number(name: &str) -> bool {
    ["", "id", "index", "edgeid", "unnamed0"].contains(&&*words(name).concat())
}

/// The names that declare a meaning, best first.
fn own_names(kind: Weights) -> &'static [&'static str] {
    match kind {
        Weights::Probabilities => &["probability", "probabilities", "prob", "proba", "p"],
        Weights::Lengths => &["length", "distance", "cost", "lengths", "distances", "costs", "dist", "len"],
        Weights::Numbers => &[],
    }
}

/// The place of the weights among the fields, if the graph is to have weights.
pub(super) fn choose(
    builder: &GraphBuilder,
    path: &Path,
    fields: &[Field<'_>],
) -> Result<Option<usize>, Error> {
    let Some(kind) = builder.weights else { return Ok(None) };
    let all = |test: &dyn Fn(&Field<'_>) -> bool| {
        Vec::from_iter((0..fields.len()).filter(|&place| test(&fields[place])))
    };
    let list = |places: &[usize]| {
        Vec::from_iter(places.iter().take(12).map(|&place| excerpt(fields[place].name))).join(", ")
    };
    if let Some(name) = &builder.weight_column {
        let found =
            [all(&|field| field.name == name), all(&|field| field.name.eq_ignore_ascii_case(name))].concat();
        let known = if fields.is_empty() { "none".into() } else { list(&all(&|_| true)) };
        let absent = || {
            Error::content(
                path,
                None,
                format!("the arcs have no attribute {}; they have {known}", excerpt(name)),
            )
        };
        return found.first().map(|&place| Some(place)).ok_or_else(absent);
    }

    // A single letter says too little to make an error of the text below it.
    let called = |names: &[&str]| {
        let is_called = |field: &Field<'_>, name: &str| {
            field.name.eq_ignore_ascii_case(name) && (field.has_numbers || (field.has_text && name.len() > 1))
        };
        Vec::from_iter(names.iter().find_map(|name| fields.iter().position(|field| is_called(field, name))))
    };
    let may_weigh = |field: &Field<'_>| {
        field.has_numbers
            && !is_row_number(field.name)
            && !words(field.name).last().is_some_and(|word| NO_WEIGHTS.contains(&&**word))
    };
    let mentions = |names: &[&str]| {
        all(&|field| {
            may_weigh(field)
                && words(field.name).iter().any(|word| word.len() > 1 && names.contains(&&**word))
        })
    };
    let ranks = [
        called(own_names(kind)),
        mentions(own_names(kind)),
        called(&GENERAL),
        mentions(&GENERAL[..1]),
        all(&may_weigh),
    ];
    let considered = if builder.need == Need::IfNamed { &ranks[..2] } else { &ranks[..] };
    match considered.iter().find(|places| !places.is_empty()).map(Vec::as_slice) {
        Some(&[place]) => Ok(Some(place)),
        Some(places) => {
            let or_none = if builder.need == Need::Always { "" } else { ", or pass ‹unweighted›" };
            let problem =
                format!("each of {} could hold the weights. Name one with ‹weight›{or_none}", list(places));
            Err(Error::ambiguous(path, None, problem))
        }
        None if builder.need == Need::Always => Err(Error::content(path, None, "it has no weights")),
        None => Ok(None),
    }
}

/// An empty list for the arcs of a format whose weights, if it has any, have no name.
pub(super) fn unnamed(builder: &GraphBuilder, path: &Path, has_weights: bool) -> Result<ArcList, Error> {
    let chosen = choose(builder, path, has_weights.then_some(Field::of_numbers("weight")).as_slice())?;
    Ok(ArcList::of_file(builder, path, chosen.is_some()))
}

/// Whether a word in lower case is a name of weights, whatever they mean.
fn is_weight_word(word: &str) -> bool {
    [&GENERAL[..], own_names(Weights::Probabilities), own_names(Weights::Lengths)]
        .iter()
        .any(|names| names.contains(&word))
}

/// Whether one of a name's words is a name of weights.
pub(super) fn names_weights(name: &str) -> bool {
    words(name).iter().any(|word| is_weight_word(word))
}

/// Whether a whole name is a name of weights, and more than a letter.
pub(super) fn is_called_weight(name: &str) -> bool {
    name.len() > 1 && is_weight_word(&name.to_lowercase())
}
