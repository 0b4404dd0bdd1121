//! What the readers of a file's sections share.

use crate::input::{Node, Parsed};
use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// The most ignored settings that a note lists.
const MOST_LISTED: usize = 30;

/// Where the files that an input file names are, and which of its settings have been passed over.
pub(super) struct Reading<'p> {
    folder: &'p Path,
    /// The places where the files that it names were looked for.
    pub files: RefCell<Vec<PathBuf>>,
    root_path: &'p str,
    ignored: RefCell<Vec<String>>,
}

impl<'p> Reading<'p> {
    /// `folder` is the input file's, and `root_path` its `Session.RootPath`.
    pub(super) fn new(folder: &'p Path, root_path: &'p str) -> Self {
        Self { folder, files: RefCell::default(), root_path, ignored: RefCell::default() }
    }

    /// A file beside the input file.
    pub(super) fn beside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.files.borrow_mut().push_mut(self.folder.join(name)).clone()
    }

    /// The volume's file. Many sessions use `RootPath` only for their output, and have it beside the input file.
    pub(super) fn volume_file(&self, name: &str) -> PathBuf {
        let (rooted, beside) = (self.beside(Path::new(self.root_path).join(name)), self.beside(name));
        if !rooted.exists() && beside.exists() { beside } else { rooted }
    }

    /// Notes the members that nothing has asked for. MCX passes over those that it does not know, so files use them as
    /// comments.
    pub(super) fn finish(&self, node: &Node<'_>) {
        self.ignored.borrow_mut().extend(node.unasked());
    }

    pub(super) fn note(&self) -> Option<String> {
        let ignored = self.ignored.borrow();
        let (listed, rest) = ignored.split_at(ignored.len().min(MOST_LISTED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!listed.is_empty()).then(|| format!("these settings are ignored: {}{more}", listed.join(", ")))
    }
}

/// A number that is checked as the file has it, before it is converted to cm or ps.
pub(super) fn within(node: &Node<'_>, range: RangeInclusive<f64>, unit: &str) -> Parsed<f64> {
    match node.number()? {
        number if range.contains(&number) => Ok(number),
        _ => node.wrong(format!("from {:?} to {:?} {unit}", range.start(), range.end()).trim_end()),
    }
}
