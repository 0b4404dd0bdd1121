//! A scene in TOML, and the tables that it names.

use super::{Node, Parsed};
use crate::Result;
use astragal_files::{DataReader, Error as FileError, Lines, fields, name_unread_format, read_text};
use ndarray::{Array2, Axis};
use serde_json::Value;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

const MOST_BYTES: u64 = 1 << 28;
const MOST_SCENE_BYTES: u64 = 1 << 26;

/// Lets `read` interpret a scene, and names the file in its error.
pub(crate) fn read_scene<T>(
    path: &Path,
    read: impl FnOnce(&Node<'_>, &Folder<'_>) -> Parsed<T>,
) -> Result<T> {
    let folder =
        Folder { path: path.parent().unwrap_or(path), notes: RefCell::default(), files: RefCell::default() };
    let scene = parse_toml(&read_text(path, MOST_SCENE_BYTES)?)
        .and_then(|root| Node::new(&root, String::new()).table(|root| read(root, &folder)));
    Ok(scene.map_err(|problem| name_unread_format(path, FileError::content(path, None, problem)))?)
}

/// A TOML file as the same kind of tree as a JSON one.
fn parse_toml(text: &str) -> Parsed<Value> {
    fn convert(value: &DeValue<'_>) -> Value {
        // What JSON has no number for stays text, and is then refused as such.
        let number = |number: Option<f64>, text: &str| {
            number.filter(|it| it.is_finite()).map_or(text.into(), Value::from)
        };
        match value {
            DeValue::Integer(it) => {
                number(i64::from_str_radix(it.as_str(), it.radix()).ok().map(|it| it as f64), it.as_str())
            }
            DeValue::Float(it) => number(it.as_str().parse().ok(), it.as_str()),
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(date) => date.to_string().into(),
            DeValue::Array(entries) => entries.iter().map(|entry| convert(entry.get_ref())).collect(),
            DeValue::Table(table) => table
                .iter()
                .map(|(key, value)| (key.get_ref().to_string(), convert(value.get_ref())))
                .collect(),
        }
    }
    let table = DeTable::parse(text).map_err(|error| error.to_string().trim_end().to_owned())?;
    Ok(convert(&DeValue::Table(table.into_inner())))
}

/// Where the files that a scene names are looked for.
pub(crate) struct Folder<'p> {
    pub path: &'p Path,
    /// Where a table could be read in two ways: which was taken.
    pub notes: RefCell<Vec<String>>,
    /// Those read so far.
    pub files: RefCell<Vec<PathBuf>>,
}

impl Folder<'_> {
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.files.borrow_mut().push(self.path.join(name));
        self.path.join(name)
    }

    /// A table of one row or one column, with nothing negative.
    pub(crate) fn list(&self, node: &Node<'_>) -> Parsed<Vec<f64>> {
        let table = self.table(node)?;
        match (table.dim(), table.iter().find(|&&number| number < 0.0)) {
            ((rows @ 2.., columns @ 2..), _) => {
                Err(format!("{} must be one row or one column, not {rows} x {columns}", node.path))
            }
            (_, Some(number)) => Err(format!("{} must not be negative, and has {number:?}", node.path)),
            _ => Ok(table.into_iter().collect()),
        }
    }

    /// Rows, of which a lone one may be a list. If a file has a header, its columns go by these names, or by a name and
    /// a unit, as in `x (um)`.
    pub(crate) fn columns(&self, node: &Node<'_>, wanted: &[&[&str]]) -> Parsed<Array2<f64>> {
        let (table, names) = self.table_with_names(node)?;
        let Some(names) = names else {
            return Ok(if table.ncols() == 1 { table.reversed_axes() } else { table });
        };
        let column = |wanted: &&[&str]| {
            let is_wanted = |name: &String| {
                wanted.contains(&name.to_lowercase().split([' ', '_', '(', '[']).next().unwrap_or_default())
            };
            names
                .iter()
                .position(is_wanted)
                .ok_or_else(|| format!("{}: its header has no column {}", node.path, wanted[0]))
        };
        Ok(table.select(Axis(1), &wanted.iter().map(column).collect::<Parsed<Vec<_>>>()?))
    }

    /// A number, a list of numbers as a column, a list of rows, or the name of a file that holds one of these.
    pub(crate) fn table(&self, node: &Node<'_>) -> Parsed<Array2<f64>> {
        Ok(self.table_with_names(node)?.0)
    }

    /// The same, and the names of the columns if a file has a header.
    pub(crate) fn table_with_names(&self, node: &Node<'_>) -> Parsed<(Array2<f64>, Option<Vec<String>>)> {
        if let Some(name) = node.value.as_str() {
            let path = self.file(name);
            let data =
                DataReader::new(MOST_BYTES).read(&path).map_err(|error| format!("{}: {error}", node.path))?;
            self.notes
                .borrow_mut()
                .extend(data.notes.iter().map(|note| note.replace("pass --header yes", "put a # before it")));
            let names = data.names.or_else(|| names_in_comment(&path, data.values.ncols()));
            return Ok((data.values, names));
        }
        let rows = node
            .entries()
            .iter()
            .map(|row| row.entries().iter().map(Node::number).collect())
            .collect::<Parsed<Vec<Vec<_>>>>()?;
        Ok((node.grid(rows)?, None))
    }
}

/// NumPy writes its header as a comment, and McStas after `variables:`. All tables whose names matter have an x and a y.
fn names_in_comment(path: &Path, columns: usize) -> Option<Vec<String>> {
    let lines = Lines::open(path).ok()?;
    let names = |comment: &str| {
        Vec::from_iter(fields(comment.rsplit(':').next().unwrap_or(comment)).map(str::to_lowercase))
    };
    let comments = lines.ahead().map_while(|line| line.strip_prefix('#')).map(names);
    comments
        .filter(|names| {
            names.len() == columns && ["x", "y"].iter().all(|axis| names.iter().any(|name| name == axis))
        })
        .last()
}
