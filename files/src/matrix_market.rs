//! The Matrix Market exchange format, in all its real kinds.

use crate::{Error, Lines, Result, ending, excerpt, fields};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// A Matrix Market file whose header has been read.
#[derive(Debug)]
pub struct MatrixMarket {
    lines: Lines,
    shape: (u64, u64),
    stored: u64,
    sparse: bool,
    pattern: bool,
    symmetry: Symmetry,
}

impl MatrixMarket {
    /// Whether the lines to come start with the format's banner.
    pub fn recognises(lines: &Lines) -> bool {
        let banner = lines.ahead().next().filter(|line| line.starts_with('%')).unwrap_or_default();
        banner.trim_start_matches(['%', ' ']).to_ascii_lowercase().starts_with("matrixmarket")
    }

    /// Refuses a file that has the format's ending and starts with a line of sizes, but lacks the banner. Nothing then
    /// tells a list of entries from a table, or one triangle from a whole matrix.
    pub fn refuse_without_banner(lines: &Lines) -> Result<()> {
        let first = lines.ahead().find(|line| !line.starts_with(['%', '#'])).unwrap_or_default();
        let are_sizes =
            (2..=3).contains(&fields(first).count()) && fields(first).all(|word| word.parse::<u64>().is_ok());
        match are_sizes && ["mtx", "mm"].contains(&ending(lines.path()).as_str()) && !Self::recognises(lines) {
            true => Err(lines.file_error(
                "it is named as a Matrix Market file, and its first line is not the banner; start it with one such as \
                 %%MatrixMarket matrix coordinate real general (or symmetric), or end its name in .txt if it is a table",
            )),
            false => Ok(()),
        }
    }

    /// Reads the banner and the sizes.
    pub fn new(mut lines: Lines) -> Result<Self> {
        while lines.advance()? && lines.text().trim().is_empty() {}
        let banner = lines.text().to_ascii_lowercase();
        let words: Vec<_> = banner.trim_start_matches(['%', ' ']).split_whitespace().collect();
        let ["matrixmarket", "matrix", layout, field, symmetry, ..] = words[..] else {
            return Err(
                lines.error("expected a banner such as %%MatrixMarket matrix coordinate real general")
            );
        };
        let refuse = |word, expected| Err(lines.error(format!("{} is not {expected}", excerpt(word))));
        let sparse = match layout {
            "coordinate" => true,
            "array" => false,
            _ => return refuse(layout, "coordinate or array"),
        };
        let pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" => false,
            "pattern" if sparse => true,
            _ => return refuse(field, "real, integer or, with coordinates, pattern"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => return refuse(symmetry, "general, symmetric or skew-symmetric"),
        };
        if !next_content(&mut lines)? {
            return Err(lines.file_error("it ends before the line with the sizes"));
        }
        let sizes: Result<Vec<u32>, _> = fields(lines.text()).take(2).map(str::parse).collect();
        let count = fields(lines.text()).nth(2).map(str::parse::<u64>);
        let (rows, columns, stored) = match (sizes.as_deref(), count, sparse) {
            (Ok(&[rows, columns]), Some(Ok(stored)), true) => (rows.into(), columns.into(), stored),
            (Ok(&[rows, columns]), None, false) => {
                let (rows, columns) = (u64::from(rows), u64::from(columns));
                let stored = match symmetry {
                    Symmetry::General => rows * columns,
                    Symmetry::Symmetric => rows * (rows + 1) / 2,
                    Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
                };
                (rows, columns, stored)
            }
            _ => {
                return Err(lines.error(format!(
                    "expected the numbers of rows and columns (below 2^32){}, not {}",
                    if sparse { " and of entries" } else { "" },
                    excerpt(lines.text())
                )));
            }
        };
        if symmetry != Symmetry::General && rows != columns {
            return Err(lines.error(format!("a symmetric matrix cannot be {rows} x {columns}")));
        }
        Ok(Self { lines, shape: (rows, columns), stored, sparse, pattern, symmetry })
    }

    /// Rows and columns.
    pub fn shape(&self) -> (u64, u64) {
        self.shape
    }

    /// Whether the file lists some entries with their coordinates, rather than all.
    pub fn is_sparse(&self) -> bool {
        self.sparse
    }

    /// Whether the entries have no values. They are then read as 1.
    pub fn is_pattern(&self) -> bool {
        self.pattern
    }

    /// Whether the file holds one triangle, which stands for both.
    pub fn is_mirrored(&self) -> bool {
        self.symmetry != Symmetry::General
    }

    /// Calls `visit` with the row, the column (both from 0) and the value of each entry, mirror images included.
    /// Where a symmetric file lists an entry in both triangles, the two must agree, and count once.
    /// The text of its error is reported with the entry's line.
    pub fn for_each(mut self, mut visit: impl FnMut(u32, u32, f64) -> Result<(), String>) -> Result<()> {
        let first_row = |column| match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        };
        let (mut next, mut read) = ((first_row(0), 0), 0);
        let mut triangles = Triangles::default();
        let sign = if self.symmetry == Symmetry::Skew { -1.0 } else { 1.0 };
        while next_content(&mut self.lines)? {
            let mut words = fields(self.lines.text()).take_while(|word| !word.starts_with('%')).peekable();
            let mut entries = || {
                while words.peek().is_some() {
                    if read == self.stored {
                        return Err(format!("there is more than the {} entries of the header", self.stored));
                    }
                    let (row, column) = match self.sparse {
                        true => (index(words.next(), self.shape.0)?, index(words.next(), self.shape.1)?),
                        false => next,
                    };
                    // Some patterns have values all the same.
                    let word = words.next();
                    let value = if self.pattern { 1.0 } else { value(word)? };
                    if let Some(word) = words.peek().filter(|_| self.sparse) {
                        return Err(format!("{} follows a whole entry", excerpt(word)));
                    }
                    if self.symmetry == Symmetry::General || row == column {
                        visit(row, column, value)?;
                    } else if !self.sparse || triangles.add((row, column), value, self.lines.number()) {
                        visit(row, column, value)?;
                        visit(column, row, sign * value)?;
                    }
                    read += 1;
                    let last_row = u64::from(row) + 1 == self.shape.0;
                    next = if last_row { (first_row(column + 1), column + 1) } else { (row + 1, column) };
                }
                Ok(())
            };
            entries().map_err(|problem| self.lines.error(problem))?;
        }
        if read != self.stored {
            return Err(self
                .lines
                .file_error(format!("it ends after {read} of its {} entries", self.stored)));
        }
        triangles.for_each_held(|(row, column), values, line, mirror| {
            let (sum, scale) = (values.iter().sum::<f64>(), mirror.unwrap_or(0.0).abs());
            let outcome = match mirror {
                None => values.iter().try_for_each(|&value| visit(row, column, value).and_then(|()| visit(column, row, sign * value))),
                Some(mirror) if self.pattern || (sum - sign * mirror).abs() <= 1e-12 * scale => Ok(()),
                Some(mirror) => Err(format!(
                    "entry ({}, {}) is {sum:?} and its mirror image is {mirror:?}, which breaks the banner's symmetry; \
                     write general there if the file lists the whole matrix",
                    row + 1,
                    column + 1
                )),
            };
            outcome.map_err(|problem| Error::content(self.lines.path(), Some(line), problem))
        })
    }
}

/// A row and a column.
type Place = (u32, u32);

/// The entries of a symmetric matrix that lie off the diagonal. The format wants only the lower triangle, but files have
/// either, a mix, or both in full.
#[derive(Default)]
struct Triangles {
    /// The entries in the same triangle as the file's first entry.
    leading: Vec<(Place, f64)>,
    /// The others, with their lines. They are held back until it is known which repeat a leading one.
    held: Vec<(Place, f64, usize)>,
}

impl Triangles {
    /// Says whether the entry is a leading one.
    fn add(&mut self, place: Place, value: f64, line: usize) -> bool {
        let is_lower = |(row, column): Place| row > column;
        let leads = self.leading.first().is_none_or(|first| is_lower(first.0) == is_lower(place));
        if leads {
            self.leading.push((place, value))
        } else {
            self.held.push((place, value, line))
        }
        leads
    }

    /// Calls `visit` with each place that was held back, its values, its line, and the sum at its mirror image, if any.
    fn for_each_held(
        mut self,
        mut visit: impl FnMut(Place, &[f64], usize, Option<f64>) -> Result<()>,
    ) -> Result<()> {
        if !self.held.is_empty() {
            self.leading.sort_by_key(|entry| entry.0);
            self.held.sort_by_key(|entry| entry.0);
        }
        self.held.chunk_by(|one, other| one.0 == other.0).try_for_each(|repeats| {
            let ((row, column), _, line) = repeats[0];
            let from = &self.leading[self.leading.partition_point(|entry| entry.0 < (column, row))..];
            let mirror = from.iter().take_while(|entry| entry.0 == (column, row)).map(|entry| entry.1);
            let values = Vec::from_iter(repeats.iter().map(|entry| entry.1));
            visit((row, column), &values, line, mirror.reduce(|sum, value| sum + value))
        })
    }
}

fn next_content(lines: &mut Lines) -> Result<bool> {
    while lines.advance()? {
        if lines.text().trim_start().starts_with(|c| c != '%' && c != '#') {
            return Ok(true);
        }
    }
    Ok(false)
}

fn index(word: Option<&str>, size: u64) -> Result<u32, String> {
    let word = word.ok_or("the entry has no column")?;
    let index = word.parse::<u32>().ok().filter(|&index| (1..=size).contains(&index.into()));
    index.map(|index| index - 1).ok_or_else(|| format!("{} is not an index from 1 to {size}", excerpt(word)))
}

/// Fortran writes its exponents with a D.
fn value(word: Option<&str>) -> Result<f64, String> {
    let word = word.ok_or("the entry has no value")?;
    let value = word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse());
    value.map_err(|_| format!("{} is not a number", excerpt(word)))
}
