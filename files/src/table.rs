//! Tables: CSV, TSV, and columns that spaces divide.

use crate::{Error, Lines, Result, excerpt};
use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;

/// What a spreadsheet writes where a formula has failed.
pub(crate) const FORMULA_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];

/// The lines from which the separator is told.
const SAMPLE_LINES: usize = 200;

/// A quoted cell that runs on for more lines has lost its closing quote.
const MOST_CELL_LINES: usize = 1000;

/// The rows of a table. The separator is a tab, a semicolon, a comma or white space, whichever the first lines use.
///
/// Cells are trimmed, and may be quoted as in RFC 4180. Rows without content, and comments, which start with `#`
/// or `%`, are skipped. Where white space divides, a Python dictionary at the end of a line is one cell.
#[derive(Debug)]
pub struct Table {
    lines: Lines,
    /// `None` stands for white space.
    separator: Option<u8>,
    doubtful_comment: Option<usize>,
    /// The first row that has separators and nothing else.
    pub(crate) empty_row: Option<usize>,
    /// Whether the first number with a decimal mark has a comma, and its line.
    decimal_mark: OnceLock<(bool, usize)>,
    /// Set by a decimal comma that could not group thousands.
    has_plain_comma: OnceLock<()>,
}

/// The cells of one row of a [`Table`], up to the last that has content.
#[derive(Debug, Clone, Default)]
pub struct Row {
    line: usize,
    text: String,
    ends: Vec<usize>,
    /// The number of cells with the empty ones at the end.
    pub(crate) written: usize,
}

impl Table {
    /// Takes the lines that have not been read yet.
    pub fn new(lines: Lines) -> Self {
        let content = lines.ahead().filter(|line| !is_comment(line));
        let sample: Vec<_> = content.filter_map(|line| line.split(" {'").next()).take(SAMPLE_LINES).collect();
        let most =
            |test: &dyn Fn(&str) -> bool| 2 * sample.iter().filter(|line| test(line)).count() >= sample.len();
        let used = |&separator: &u8| {
            most(&|line| line.split('"').step_by(2).any(|unquoted| unquoted.contains(char::from(separator))))
        };
        let tabs_divide = |line: &str| line.contains('\t') && !line.contains(",\t") && !line.contains(";\t");
        let is_number = |word: &str| word.parse::<f64>().is_ok();
        let two_numbers =
            |line: &str| line.split_whitespace().take(2).filter(|word| is_number(word)).count() == 2;
        // Among plain numbers, tabs and spaces mix freely. After two of them, a comma is a decimal one.
        let separator = match most(&tabs_divide) {
            true if !sample
                .iter()
                .all(|line| line.split_whitespace().take_while(|&word| word != "#").all(is_number)) =>
            {
                Some(b'\t')
            }
            _ if most(&two_numbers) => None,
            _ => [b';', b','].into_iter().find(used),
        };
        Self {
            lines,
            separator,
            doubtful_comment: None,
            empty_row: None,
            decimal_mark: OnceLock::new(),
            has_plain_comma: OnceLock::new(),
        }
    }

    /// Reads the next row into `row`, and says whether there is one.
    pub fn read(&mut self, row: &mut Row) -> Result<bool> {
        while self.lines.advance()? {
            let line = self.lines.text();
            row.clear(self.lines.number());
            if is_comment(line.trim_ascii_start()) {
                if line.trim_ascii_start()[1..].starts_with(char::is_alphanumeric) {
                    self.doubtful_comment = Some(row.line);
                }
                continue;
            }
            if !row.split_numbers(line, self.separator) {
                self.split(row)?;
            }
            row.written = row.len();
            while row.ends.last().is_some() && row.get(row.len() - 1) == Some("") {
                row.ends.pop();
            }
            if !row.is_empty() {
                return Ok(true);
            } else if row.written > 1 || self.lines.text().contains('"') {
                self.empty_row.get_or_insert(row.line);
            }
        }
        Ok(false)
    }

    /// The general case: names, quotes, and quoted cells that go on in the next line.
    fn split(&mut self, row: &mut Row) -> Result<()> {
        row.clear(row.line);
        let separator =
            self.separator.filter(|&separator| separator != b'\t' || self.lines.text().contains('\t'));
        let divides = |c: char| separator.map_or(c.is_whitespace(), |separator| c == char::from(separator));
        let pads = |c: char| c.is_whitespace() && (separator.is_none() || !divides(c));
        let mut rest = self.lines.text().trim_start_matches(pads);
        while !rest.is_empty() {
            if let Some(quoted) = rest.strip_prefix('"') {
                rest = quoted;
                loop {
                    let (content, after) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
                    row.text.push_str(content);
                    if let Some(after) = after.strip_prefix("\"\"") {
                        row.text.push('"');
                        rest = after;
                    } else if let Some(after) = after.strip_prefix('"') {
                        rest = after;
                        break;
                    } else if self.lines.number() - row.line < MOST_CELL_LINES && self.lines.advance()? {
                        row.text.push('\n');
                        rest = self.lines.text();
                    } else {
                        return Err(self.error(row, "a quote is opened and not closed"));
                    }
                }
            } else if separator.is_none() && rest.starts_with("# ") {
                break;
            } else if separator.is_none() && rest.starts_with("{'") {
                row.push(rest.trim_end());
                break;
            }
            let parts = rest.split_once(divides);
            let (cell, after) = parts.unwrap_or((rest, ""));
            row.push(cell.trim_end());
            rest = after.trim_start_matches(pads);
            if rest.is_empty() && parts.and(separator).is_some() {
                row.push("");
            }
        }
        Ok(())
    }

    /// The last comment so far that has a letter or a digit right after its mark, and so may be a row of data such as
    /// `#rust,#cuda`.
    pub fn doubtful_comment(&self) -> Option<usize> {
        self.doubtful_comment
    }

    /// A cell as a number, which may have a decimal comma. A file that has both marks is refused: one of them
    /// probably groups thousands.
    pub fn number(&self, row: &Row, column: usize) -> Result<f64> {
        let cell = row.get(column).unwrap_or_default();
        // In a row of one cell, a comma is more likely a separator that the other rows lack.
        let with_point = || cell.replacen(',', ".", usize::from(row.len() > 1)).parse();
        let number: f64 = cell.parse().or_else(|_| with_point()).map_err(|_| match cell {
            "" => self.error(row, format!("column {} is empty, and should hold a number", column + 1)),
            _ => self.error(row, format!("{} in column {} is not a number", excerpt(cell), column + 1)),
        })?;
        let Some(mark) = cell.bytes().find(|byte| b".,".contains(byte)) else { return Ok(number) };
        if cell
            .split_once(',')
            .is_some_and(|(whole, rest)| rest.len() != 3 || whole.len() > 4 || number.abs() < 1.0)
        {
            _ = self.has_plain_comma.set(());
        }
        match *self.decimal_mark.get_or_init(|| (mark == b',', row.line)) {
            (comma, _) if comma == (mark == b',') => Ok(number),
            (comma, line) => {
                let (cell, other) = (excerpt(cell), if comma { "comma" } else { "point" });
                Err(self.error(row, format!("{cell} does not fit the decimal {other} of line {line}; save numbers without separators for thousands")))
            }
        }
    }

    /// Notes for the user on what could be read in two ways, in a table whose data start at this line.
    pub fn doubts(&self, first_line: usize) -> Vec<String> {
        let comment = self.doubtful_comment.filter(|&line| line > first_line);
        let comment =
            comment.map(|line| (line, "skipped as a comment; put labels that start with # or % in quotes"));
        let comma = self.decimal_mark.get().filter(|mark| mark.0 && self.has_plain_comma.get().is_none());
        let comma = comma.map(|mark| {
            (mark.1, "a comma is read as the decimal mark, and not as one that groups thousands")
        });
        comment
            .into_iter()
            .chain(comma)
            .map(|(line, text)| Error::content(self.path(), Some(line), text).to_string())
            .collect()
    }

    /// Whether something other than white space divides the cells.
    pub fn has_separator(&self) -> bool {
        self.separator.is_some_and(|separator| separator != b'\t')
    }

    /// The file.
    pub fn path(&self) -> &Path {
        self.lines.path()
    }

    /// An error that names a row's line.
    pub fn error(&self, row: &Row, problem: impl Into<String>) -> Error {
        Error::content(self.lines.path(), Some(row.line), problem)
    }
}

/// A spreadsheet's error in the first cell makes no comment.
fn is_comment(line: &str) -> bool {
    line.starts_with(['#', '%']) && !FORMULA_ERRORS.iter().any(|error| line.starts_with(error))
}

impl Row {
    /// The line on which the row starts.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// A cell, counted from 0.
    #[inline]
    pub fn get(&self, column: usize) -> Option<&str> {
        let end = *self.ends.get(column)?;
        Some(&self.text[column.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..end])
    }

    /// All cells.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter_map(|column| self.get(column))
    }

    /// The first cell with this text, or else with this text in another case.
    pub fn find(&self, text: &str) -> Option<usize> {
        let exact = self.cells().position(|cell| cell == text);
        exact.or_else(|| self.cells().position(|cell| cell.eq_ignore_ascii_case(text)))
    }

    fn clear(&mut self, line: usize) {
        self.line = line;
        self.text.clear();
        self.ends.clear();
    }

    /// Ends a cell with this text. One byte stands between two cells.
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.text.push(',');
    }

    /// Splits a line of plain numbers, which is what large files hold. It gives up at anything else.
    fn split_numbers(&mut self, line: &str, separator: Option<u8>) -> bool {
        let mut start = 0;
        for (at, byte) in line.bytes().enumerate() {
            match byte {
                b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E' => continue,
                b' ' | b'\t' if separator.is_none() && at > start => {}
                _ if Some(byte) == separator => {}
                _ => return false,
            }
            self.ends.push(at);
            start = at + 1;
        }
        self.ends.push(line.len());
        self.text.push_str(line);
        true
    }
}

/// A user's text as one CSV cell. It is quoted where need be, and text that a spreadsheet would run as a formula
/// gets an apostrophe in front.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse().is_ok_and(f64::is_finite);
    let plain = !text.contains([',', ';', '"', '\t', '\n', '\r']) && !is_comment(text) && text == text.trim();
    match (formula, plain) {
        (false, true) => text.into(),
        _ => format!("\"{}{}\"", if formula { "'" } else { "" }, text.replace('"', "\"\"")).into(),
    }
}
