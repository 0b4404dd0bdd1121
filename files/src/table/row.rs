//! One row of a table.

/// The cells of one row of a [`Table`](super::Table), up to the last that has content.
#[derive(Debug, Clone, Default)]
pub struct Row {
    pub(super) line: usize,
    pub(super) text: String,
    ends: Vec<usize>,
    /// The number of cells with the empty ones at the end.
    pub(crate) written: usize,
    /// Whether a cell is in quotes.
    pub(crate) is_quoted: bool,
    /// The number of blank lines right above the row, unless these follow a comment.
    pub(crate) blank_lines: Option<usize>,
    /// The number of rows right above it that have separators and nothing else.
    pub(crate) empty_rows: usize,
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

    pub(super) fn clear(&mut self, line: usize) {
        (self.line, self.is_quoted) = (line, false);
        self.text.clear();
        self.ends.clear();
    }

    /// Ends a cell with this text. One byte stands between two cells.
    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.text.push(',');
    }

    /// Takes a line that needs no trimming and has no quotes, which is what large files hold. It gives up at any other.
    pub(super) fn split_plain(&mut self, line: &str, separator: Option<u8>) -> bool {
        let bytes = line.as_bytes();
        let is_odd = |byte: u8| {
            byte == b'"'
                || byte == b'{'
                || byte >= 0x80
                || (byte <= b' ' && byte != separator.unwrap_or(b' '))
        };
        if bytes.iter().fold(false, |found, &byte| found | is_odd(byte)) {
            return false;
        }
        // Cells are too short for a search of each to pay, so the separators of a chunk are found at once.
        let (chunks, rest) = bytes.as_chunks::<32>();
        let mut last = [0; 32];
        last[..rest.len()].copy_from_slice(rest);
        for (number, chunk) in chunks.iter().chain([&last]).enumerate() {
            let mut found = (0..32)
                .fold(0u32, |found, at| found | u32::from(chunk[at] == separator.unwrap_or(b' ')) << at);
            while found != 0 {
                self.ends.push(32 * number + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        self.ends.push(bytes.len());
        self.text.push_str(line);
        separator.is_some() || self.cells().all(|cell| !["", "#"].contains(&cell))
    }

    /// Notes how many cells were written, and drops the empty ones at the end.
    pub(super) fn finish(&mut self) {
        self.written = self.len();
        while !self.is_empty() && self.get(self.len() - 1) == Some("") {
            self.ends.pop();
        }
    }

    /// A row of these cells.
    pub(super) fn of<'a>(line: usize, cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut row = Self { line, ..Self::default() };
        cells.into_iter().for_each(|cell| row.push(cell));
        row.finish();
        row
    }
}
