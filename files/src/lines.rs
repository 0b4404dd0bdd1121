//! A text file of any size, line by line.

use crate::text::{Source, decode, open};
use crate::{Error, Result};
use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

const BLOCK_BYTES: usize = 1 << 20;
const MOST_LINE_BYTES: usize = 1 << 26;

/// Files that were joined have one at the start of each part.
const BYTE_ORDER_MARK: char = '\u{feff}';
/// DOS programs, and `copy a+b` on Windows, end a file with it.
const CONTROL_Z: u8 = 0x1a;

/// The lines of a text file, read as [`read_text`](crate::read_text) does but a block at a time.
/// They may end in LF, CRLF or CR, and be up to 64 MiB long.
pub struct Lines {
    path: PathBuf,
    source: Box<dyn Read + Send>,
    /// Whole lines.
    block: String,
    /// What has been read beyond the block.
    rest: Vec<u8>,
    line: Range<usize>,
    next: usize,
    number: usize,
}

impl Lines {
    /// Opens a file, before its first line.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(path, open(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?)
    }

    pub(crate) fn new(path: &Path, bytes: Source) -> Result<Self> {
        let source = Box::new(decode(bytes));
        let (path, block, rest) = (path.to_owned(), String::new(), Vec::new());
        let mut lines = Self { path, source, block, rest, line: 0..0, next: 0, number: 0 };
        lines.refill()?;
        match lines.block.contains('\0') {
            true => Err(lines.file_error("it is not a text file")),
            false => Ok(lines),
        }
    }

    /// Moves to the next line, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if self.next == self.block.len() {
            self.refill()?;
            if self.block.is_empty() {
                return Ok(false);
            }
        }
        if self.block[self.next..].starts_with(BYTE_ORDER_MARK) {
            self.next += BYTE_ORDER_MARK.len_utf8();
        }
        let ahead = &self.block.as_bytes()[self.next..];
        let length = memchr::memchr2(b'\n', b'\r', ahead).unwrap_or(ahead.len());
        self.line = self.next..self.next + length;
        let ending = if ahead[length..].starts_with(b"\r\n") { 2 } else { 1 };
        self.next = (self.line.end + ending).min(self.block.len());
        self.number += 1;
        Ok(true)
    }

    fn refill(&mut self) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.rest);
        loop {
            let start = bytes.len().saturating_sub(1);
            let read = self.source.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes);
            if read.map_err(|cause| Error::Read { path: self.path.clone(), cause })? < BLOCK_BYTES {
                bytes.pop_if(|last| *last == CONTROL_Z);
                break;
            }
            // A CR in the last place may be half of a CRLF.
            let fresh = &bytes[start..bytes.len() - usize::from(bytes.ends_with(b"\r"))];
            if let Some(end) = fresh.iter().rposition(|&byte| byte == b'\n' || byte == b'\r') {
                self.rest = bytes.split_off(start + end + 1);
                break;
            }
            if bytes.len() > MOST_LINE_BYTES {
                let problem = format!("it is longer than the limit of {MOST_LINE_BYTES} bytes");
                return Err(Error::content(&self.path, Some(self.number + 1), problem));
            }
        }
        self.block = String::from_utf8(bytes).expect("the source decodes, and is cut between lines");
        (self.line, self.next) = (0..0, 0);
        Ok(())
    }

    /// The current line, without its ending.
    pub fn text(&self) -> &str {
        &self.block[self.line.clone()]
    }

    /// The current line's number, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Some of the lines to come, trimmed, without the blank ones. At the start they cover the file's first MiB,
    /// which serves to tell its format.
    pub fn ahead(&self) -> impl Iterator<Item = &str> {
        self.untrimmed_ahead().map(str::trim)
    }

    pub(crate) fn untrimmed_ahead(&self) -> impl Iterator<Item = &str> {
        self.block[self.next..].split(['\n', '\r']).filter(|line| !line.trim().is_empty())
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// An error that names the current line.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::content(&self.path, Some(self.number), problem)
    }

    /// An error about the file as a whole.
    pub fn file_error(&self, problem: impl Into<String>) -> Error {
        Error::content(&self.path, None, problem)
    }
}

impl fmt::Debug for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").field("path", &self.path).field("number", &self.number).finish()
    }
}
