//! How a table is written, and what its first lines show of that.

use crate::{Lines, ending};
use std::fmt;
use std::str::FromStr;

/// The lines from which the separator is told.
const SAMPLE_LINES: usize = 200;

/// What the user states about a table. The rest is told from the file, which is refused if it can be read in two ways.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    /// Whether the table starts with a header.
    pub header: Option<bool>,
    /// What divides the cells.
    pub separator: Option<Separator>,
    /// The decimal mark. The other mark may then group thousands.
    pub decimal: Option<Decimal>,
    /// Whether the lines that start with `#` or `%` are comments, or rows like any other.
    pub comments: Option<bool>,
}

/// What divides the cells of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Separator {
    /// `,`
    Comma,
    /// `;`
    Semicolon,
    /// One tab, so that a cell may be empty.
    Tab,
    /// Any run of spaces and tabs.
    Space,
    /// `|`
    Bar,
}

/// The mark before the fraction of a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// As in `1.5`.
    Point,
    /// As in `1,5`.
    Comma,
}

const SEPARATORS: [(Separator, &str, &str); 5] = [
    (Separator::Comma, "comma", ","),
    (Separator::Semicolon, "semicolon", ";"),
    (Separator::Tab, "tab", "\t"),
    (Separator::Space, "space", " "),
    (Separator::Bar, "bar", "|"),
];

impl Separator {
    /// `None` stands for white space.
    pub(super) fn byte(self) -> Option<u8> {
        Some(SEPARATORS[self as usize].2.as_bytes()[0]).filter(|_| self != Self::Space)
    }
}

impl FromStr for Separator {
    type Err = &'static str;

    /// From the name in lower case, or from the character.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = SEPARATORS.into_iter().find(|(_, name, sign)| [*name, *sign].contains(&text));
        found.map(|it| it.0).ok_or("expected comma, semicolon, tab, space or bar")
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SEPARATORS[*self as usize].1)
    }
}

impl FromStr for Decimal {
    type Err = &'static str;

    /// From the name in lower case, or from the character.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected point or comma"),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Point { "point" } else { "comma" })
    }
}

/// The first lines of a table that have content, without those that may be comments.
pub(super) struct Sample<'a>(Vec<&'a str>);

impl<'a> Sample<'a> {
    pub(super) fn of(lines: &'a Lines, dialect: Dialect) -> Self {
        let is_marked = |line: &str| dialect.comments != Some(false) && super::split::is_marked(line);
        let content = lines.untrimmed_ahead().filter(|line| !is_marked(line));
        Self(content.filter_map(|line| line.split(" {'").next()).take(SAMPLE_LINES).collect())
    }

    fn most(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.0.iter().filter(|line| test(line)).count() >= self.0.len()
    }

    pub(super) fn separator(&self, lines: &Lines, decimal: Option<Decimal>) -> Separator {
        if self.is_framed() {
            return Separator::Bar;
        }
        let is_number = |word: &str| word.parse::<f64>().is_ok();
        let has = |line: &str, sign: char| line.split('"').step_by(2).any(|unquoted| unquoted.contains(sign));
        if self.most(|line| has(line, '\t') && !line.contains(",\t") && !line.contains(";\t")) {
            let has_words =
                |line: &&str| !line.split_whitespace().take_while(|&word| word != "#").all(is_number);
            let is_divided_by_tabs = self.0.iter().any(has_words) || self.has_cells_between_tabs(lines);
            let is_padded =
                |sign: char| self.0.iter().all(|line| has(line, sign) && !line.trim().contains('\t'));
            if is_divided_by_tabs && !is_padded(',') && !is_padded(';') {
                return Separator::Tab;
            }
        }
        // After two plain numbers, a comma is a decimal one.
        if self.most(|line| line.split_whitespace().take(2).filter(|word| is_number(word)).count() == 2) {
            return Separator::Space;
        }
        let others = [(Separator::Semicolon, ';'), (Separator::Comma, ','), (Separator::Bar, '|')];
        let is_free = |sign: char| {
            sign != ',' || decimal != Some(Decimal::Comma) || self.most(|line| line.contains('"'))
        };
        let used = others.into_iter().find(|&(_, sign)| {
            is_free(sign) && self.most(|line| has(line.trim_end().trim_end_matches(';'), sign))
        });
        used.map_or(Separator::Space, |it| it.0)
    }

    /// Whether the lines have a rule between bars, as under the header of a table in Markdown.
    pub(super) fn is_framed(&self) -> bool {
        self.0.iter().map(|line| line.trim()).any(|line| line.starts_with('|') && super::cells::is_rule(line))
    }

    /// Whether a name stands above one column, although the name has spaces or the numbers have groups of digits.
    pub(super) fn is_named_list(&self) -> bool {
        let [name, below @ ..] = &self.0[..] else { return false };
        let is_split = |line: &str| line.trim().contains([' ', '\t', ',', ';']);
        let is_grouped = |line: &str| line.contains(',') && super::cells::any_number(line.trim()).is_some();
        !name.contains(['\t', ',', ';'])
            && name.contains(char::is_alphabetic)
            && !below.is_empty()
            && below.iter().all(|line| !is_split(line) || is_grouped(line))
            && self.0.iter().any(|line| is_split(line))
    }

    /// Whether each tab among plain numbers ends a cell. If not, tabs and spaces only line the numbers up.
    fn has_cells_between_tabs(&self, lines: &Lines) -> bool {
        let gaps = |line: &str| line.split('\t').map(|cell| cell.trim().is_empty()).collect::<Vec<_>>();
        let gaps: Vec<_> = self.0.iter().map(|line| gaps(line)).collect();
        let is_even = gaps.iter().all(|row| row.len() == gaps[0].len());
        let is_padded = gaps.iter().all(|row| *row == gaps[0] && row.contains(&true));
        let has_spaces =
            self.0.iter().flat_map(|line| line.split('\t')).any(|cell| cell.trim().contains(' '));
        !has_spaces && (ending(lines.path()) == "tsv" || (is_even && !is_padded))
    }

    /// How the lines look, if they could be one column of numbers with decimal commas.
    pub(super) fn as_comma_list(&self) -> Option<CommaList<'a>> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_number = |line: &&str| {
            let (whole, fraction) = line.trim().split_once(',').unwrap_or((line.trim(), "0"));
            let fraction = fraction.split_once(['e', 'E']).map_or(fraction, |parts| parts.0);
            is_digits(whole.trim_start_matches('-')) && is_digits(fraction)
        };
        let (above, numbers) = self.0.split_at(self.0.iter().position(is_number)?);
        let example = numbers.iter().find(|line| line.contains(','))?.trim();
        let is_fraction = |digits: &str| digits.len() > 12 || (digits.len() > 1 && digits.starts_with('0'));
        let is_name = |line: &&str| !line.contains([',', ';', '\t']) && line.trim().parse::<f64>().is_err();
        (numbers.iter().all(is_number) && above.iter().all(is_name)).then(|| CommaList {
            example,
            has_name: !above.is_empty(),
            is_likely: numbers
                .iter()
                .any(|line| line.trim().split_once(',').is_none_or(|(_, rest)| is_fraction(rest))),
        })
    }
}

/// Lines such as `5,25`, each of which is one number or two.
pub(super) struct CommaList<'a> {
    pub example: &'a str,
    /// Whether one name stands above them.
    pub has_name: bool,
    /// Whether one is unlike two whole numbers: it has no comma, or a leading zero or very many digits after it.
    pub is_likely: bool,
}
