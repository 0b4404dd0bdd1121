//! JSON as MCX reads it, with line breaks in strings.

use crate::input::Parsed;
use serde_json::Value;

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
