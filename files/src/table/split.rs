//! From lines to rows of cells.

use super::Row;
use super::cells::{FORMULA_ERRORS, is_rule};
use crate::{Error, Lines, Result};

/// A quoted cell that runs on for more lines has lost its closing quote.
const MOST_CELL_LINES: usize = 1000;

/// What a line with content is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Row,
    /// A comment, or else a row such as `#rust,#cuda`: no space follows the mark.
    Marked,
    Comment,
}

#[derive(Debug)]
pub(super) struct Splitter {
    pub lines: Lines,
    /// `None` stands for white space.
    pub separator: Option<u8>,
    /// As in [`Dialect::comments`](super::Dialect::comments).
    pub comments: Option<bool>,
    /// Whether bars stand around the rows, as in Markdown.
    pub is_framed: bool,
    pub follows_comment: bool,
}

/// Whether a line starts as a comment does. A spreadsheet's error in the first cell is no mark, nor is a column called `#`.
pub(super) fn is_marked(line: &str) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(['#', '%'])
        && !FORMULA_ERRORS.iter().chain(&["#,", "#;"]).any(|start| line.starts_with(start))
}

fn without_frame(line: &str) -> &str {
    line.trim().strip_prefix('|').and_then(|line| line.strip_suffix('|')).unwrap_or(line)
}

impl Splitter {
    /// Reads the next line that is not blank. A comment is left in the lines, and is not split.
    pub(super) fn next(&mut self, row: &mut Row) -> Result<Option<Kind>> {
        let first_line = self.lines.number() + 1;
        while self.lines.advance()? {
            let line = self.lines.text();
            row.clear(self.lines.number());
            let kind = if self.comments != Some(false) && is_marked(line) {
                let may_be_row = self.comments.is_none()
                    && line.trim_ascii_start()[1..].starts_with(|c: char| !c.is_whitespace());
                if may_be_row && self.split(row, 0)? { Kind::Marked } else { Kind::Comment }
            } else if self.is_framed && is_rule(line) {
                Kind::Comment
            } else if (!self.is_framed && row.split_plain(line, self.separator))
                || self.split(row, MOST_CELL_LINES)?
            {
                Kind::Row
            } else {
                return Err(Error::content(
                    self.lines.path(),
                    Some(row.line),
                    "a quote is opened and not closed",
                ));
            };
            row.finish();
            if kind != Kind::Row || !self.lines.text().trim_ascii_start().is_empty() || row.written > 1 {
                row.blank_lines = (!self.follows_comment).then_some(row.line - first_line);
                self.follows_comment = kind != Kind::Row;
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// The general case: names, quotes, and quoted cells that go on in the next lines. It fails if a quote stays open.
    fn split(&mut self, row: &mut Row, most_lines: usize) -> Result<bool> {
        row.clear(row.line);
        let separator =
            self.separator.filter(|&separator| separator != b'\t' || self.lines.text().contains('\t'));
        let divides = |c: char| separator.map_or(c.is_whitespace(), |separator| c == char::from(separator));
        let pads = |c: char| c.is_whitespace() && (separator.is_none() || !divides(c));
        let line = if self.is_framed { without_frame(self.lines.text()) } else { self.lines.text() };
        let mut rest = line.trim_start_matches(pads);
        while !rest.is_empty() {
            if let Some(quoted) = rest.strip_prefix('"') {
                (rest, row.is_quoted) = (quoted, true);
                loop {
                    let (content, after) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
                    row.text.push_str(content);
                    if let Some(after) = after.strip_prefix("\"\"") {
                        row.text.push('"');
                        rest = after;
                    } else if let Some(after) = after.strip_prefix('"') {
                        rest = after;
                        break;
                    } else if self.lines.number() - row.line < most_lines && self.lines.advance()? {
                        row.text.push('\n');
                        rest = self.lines.text();
                    } else {
                        return Ok(false);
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
        Ok(true)
    }
}
