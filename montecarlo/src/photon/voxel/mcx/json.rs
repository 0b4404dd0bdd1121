//! JSON as MCX reads it, with line breaks in strings.

use crate::input::Parsed;
use serde_json::{Value, json};

pub(super) fn parse(text: &str) -> Parsed<Value> {
    let (mut strict, mut in_string, mut escaped, mut owed_lines) = (String::new(), false, false, 0);
    for character in text.chars() {
        owed_lines += usize::from(in_string && character == '\n');
        strict.push(if in_string && character < ' ' { ' ' } else { character });
        in_string ^= character == '"' && !escaped;
        escaped = in_string && character == '\\' && !escaped;
        if !in_string {
            // An error further on then has its true line.
            strict.extend(std::iter::repeat_n('\n', std::mem::take(&mut owed_lines)));
        }
    }
    serde_json::from_str(&strict).map_err(|error| format!("it is not valid JSON: {error}"))
}

/// MCX takes a key such as `Session.Photons` at the top for that setting, unless its section has it.
pub(super) fn nest_dotted_keys(mut root: Value) -> Value {
    let is_dotted = |key: &&String| {
        key.split_once('.').is_some_and(|(section, _)| {
            ["session", "forward", "domain", "optode"].contains(&section.to_lowercase().as_str())
        }) && key.split('.').count() <= 4
    };
    let keys =
        Vec::from_iter(root.as_object().into_iter().flat_map(|top| top.keys().filter(is_dotted).cloned()));
    for key in keys {
        let value = root.as_object_mut().and_then(|top| top.shift_remove(&key)).unwrap_or_default();
        let place = key.split('.').try_fold(&mut root, |section, name| {
            let members = section.as_object_mut()?;
            let name = members
                .keys()
                .find(|other| other.eq_ignore_ascii_case(name))
                .map_or(name, String::as_str)
                .to_owned();
            Some(members.entry(name).or_insert(json!({})))
        });
        if let Some(place) = place.filter(|place| **place == json!({})) {
            *place = value;
        }
    }
    root
}
