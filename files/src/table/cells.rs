//! What a cell holds: a number, a word or a gap.

use super::Decimal;

/// What a spreadsheet writes where a formula has failed.
pub(super) const FORMULA_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];

/// What stands for a missing number.
const MISSING: [&str; 10] = ["", "?", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a"];

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(cell))
}

/// The letters of what people and instruments write where they have no number.
const EXCUSES: [&str; 19] = [
    "na", "nd", "nr", "nq", "bdl", "lod", "loq", "nil", "nodata", "missing", "unknown", "pending", "tbd",
    "err", "error", "fail", "failed", "invalid", "overflow",
];

/// Whether a cell says that there is no number, as `-`, `n.d.` and `ERROR` do. Sodium and neodymium do not.
pub(super) fn is_excuse(cell: &str) -> bool {
    let letters =
        cell.to_lowercase().replace(['.', '/', '-', '\u{2013}', '\u{2014}', '*', '<', '!', ' '], "");
    let is_excuse =
        is_missing(cell) || letters.is_empty() || cell.starts_with('#') || EXCUSES.contains(&&*letters);
    is_excuse && !["Na", "Nd", "#"].contains(&cell) && !is_rule(cell)
}

/// Whether a text is a line of dashes, such as one under a header.
pub(super) fn is_rule(text: &str) -> bool {
    ["---", "-:", ":-"].iter().any(|part| text.contains(part))
        && text.trim_start_matches(['-', '|', ':', '+', ' ']).is_empty()
}

/// 1 for `true` and 0 for `false`, in any case.
pub(crate) fn truth(cell: &str) -> Option<f64> {
    [("false", 0.0), ("true", 1.0)].into_iter().find(|it| cell.eq_ignore_ascii_case(it.0)).map(|it| it.1)
}

/// The finite number in a cell, with either decimal mark.
pub(crate) fn any_number(cell: &str) -> Option<f64> {
    let number = [Decimal::Point, Decimal::Comma].into_iter().find_map(|mark| number(cell, mark, true));
    number.filter(|number| number.is_finite()).or_else(|| truth(cell))
}

/// Neither a number nor what stands in the place of one.
pub(crate) fn is_word(cell: &str) -> bool {
    let stands_for_number =
        is_missing(cell) || FORMULA_ERRORS.contains(&cell) || cell.chars().all(char::is_numeric);
    !(stands_for_number || cell.parse::<f64>().is_ok() || any_number(cell).is_some())
}

/// The number in a cell with this decimal mark. With `may_group`, the other mark may stand between groups of three digits.
/// Spaces and apostrophes always may.
pub(super) fn number(cell: &str, decimal: Decimal, may_group: bool) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let mut cell = cell.replace('\u{2212}', "-");
    // Fortran's exponent, as in 1.5D+00. A bare 1D5 is rather a name.
    if let Some(at) =
        cell.find(['D', 'd']).filter(|&at| cell.contains(mark) || cell[at..].contains(['+', '-']))
    {
        cell.replace_range(at..=at, "e");
    }
    let (whole, fraction) = cell.split_at(cell.find(mark).unwrap_or(cell.len()));
    let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']);
    let first = groups.next()?;
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let lead = first.trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&lead.len())
        && is_digits(lead)
        && !lead.starts_with('0')
        && (may_group || !whole.contains(other))
        && groups.clone().all(|group| group.len() == 3 && is_digits(group));
    let is_valid = (first == whole || is_grouped) && !fraction.contains(other);
    is_valid
        .then(|| [first].into_iter().chain(groups).collect::<String>() + &fraction.replace(',', "."))?
        .parse()
        .ok()
}

/// The decimal mark that a cell shows, and whether the other mark groups its thousands. `1.200` shows none.
pub(super) fn shown_mark(cell: &str) -> Option<(Decimal, bool)> {
    let fits = |mark| cell.contains(['.', ',']) && number(cell, mark, true).is_some();
    match [Decimal::Point, Decimal::Comma].map(fits) {
        [true, false] => Some((Decimal::Point, cell.contains(','))),
        [false, true] => Some((Decimal::Comma, cell.contains('.'))),
        _ => None,
    }
}
