//! A scene in TOML, and the tables that it names.

use super::{Node, Parsed};
use crate::Result;
use astragal_files::{
    DataReader, Dialect, Error as FileError, Width, mentions, name_unread_format, read_text, respell,
};
use ndarray::{Array2, Axis};
use serde_json::Value;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::str::FromStr;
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
    /// What the readers of tables have to tell the user.
    pub notes: RefCell<Vec<String>>,
    /// The files read so far.
    pub files: RefCell<Vec<PathBuf>>,
}

impl Folder<'_> {
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.files.borrow_mut().push(self.path.join(name));
        self.path.join(name)
    }

    /// A table of one row or one column, with nothing negative.
    pub(crate) fn list(&self, node: &Node<'_>) -> Parsed<Vec<f64>> {
        let table = self.read(node, |reader| reader.width(Width::List))?.0;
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
        by_names(node, table, names.as_deref(), wanted)
    }

    /// Rows of x, y and perhaps z, as [`columns`](Self::columns) gives them. A header that has none of these names leaves the
    /// columns in their order.
    pub(crate) fn points(&self, node: &Node<'_>) -> Parsed<Array2<f64>> {
        let (table, names) = self.table_with_names(node)?;
        let has = |axis: &str| names.iter().flatten().any(|name| is_called(name, &[axis]));
        let wanted: &[&[&str]] = if has("z") { &[&["x"], &["y"], &["z"]] } else { &[&["x"], &["y"]] };
        let is_named = ["x", "y", "z"].into_iter().any(has);
        by_names(node, table, names.as_deref().filter(|_| is_named), wanted)
    }

    /// A number, a list of numbers as a column, a list of rows, or a file that holds one of these.
    pub(crate) fn table(&self, node: &Node<'_>) -> Parsed<Array2<f64>> {
        Ok(self.table_with_names(node)?.0)
    }

    /// A [table](Self::table), and the names of its columns if a file has a header that says more than their order.
    pub(crate) fn table_with_names(&self, node: &Node<'_>) -> Parsed<(Array2<f64>, Option<Vec<String>>)> {
        self.read(node, |reader| reader)
    }

    /// A [table with names](Self::table_with_names), by a reader that `adjust` may change.
    pub(crate) fn read(
        &self,
        node: &Node<'_>,
        adjust: fn(DataReader) -> DataReader,
    ) -> Parsed<(Array2<f64>, Option<Vec<String>>)> {
        let reader = adjust(DataReader::new(MOST_BYTES).names(["x", "y"]));
        let (name, reader) = match node.value {
            Value::String(name) => (name.clone(), reader),
            Value::Object(_) => {
                node.table(|it| Ok((it.need("file")?.text()?.to_owned(), stated(it, reader.clone())?)))?
            }
            _ => {
                let row = |row: &Node<'_>| row.entries().iter().map(Node::number).collect();
                return Ok((
                    node.grid(node.entries().iter().map(row).collect::<Parsed<Vec<Vec<_>>>>()?)?,
                    None,
                ));
            }
        };
        let spell = |key: &str, value: Option<&str>| match (key, value) {
            ("ignore", column) => format!("ignore = [{}]", column.unwrap_or("...")),
            (_, Some("no")) => format!("{key} = false"),
            (_, Some("yes") | None) => format!("{key} = true"),
            (_, Some(word)) => format!("{key} = {word:?}"),
        };
        let hint = |text: &str| match mentions(text).is_empty() {
            true => text.to_owned(),
            false => format!(
                "{}. A scene takes such keys as in {{ file = {name:?}, header = false }}",
                respell(text, spell)
            ),
        };
        let data = reader
            .read(self.file(&name))
            .map_err(|error| format!("{}: {}", node.path, hint(&error.to_string())))?;
        let dropped = format!("{name}: {} rows have a missing cell, and are left out", data.dropped.len());
        let notes =
            data.notes.iter().map(|note| hint(note)).chain((!data.dropped.is_empty()).then_some(dropped));
        self.notes.borrow_mut().extend(notes);
        // pandas, R and MATLAB number the columns that have no names.
        let is_numbered =
            |name: &String| name.trim_start_matches(['V', 'a', 'r', 'X']).parse::<u32>().is_ok();
        Ok((data.values, data.names.filter(|names| !names.iter().all(is_numbered))))
    }
}

/// A reader with the settings that stand beside a file's name. They are called as the program's flags are.
fn stated(node: &Node<'_>, reader: DataReader) -> Parsed<DataReader> {
    fn word<T: FromStr<Err = &'static str>>(node: &Node<'_>) -> Parsed<T> {
        node.text()?.parse().map_err(|problem| format!("{}: {problem}", node.path))
    }
    let mut dialect = Dialect::default();
    (dialect.header, dialect.comments) =
        (node.optional("header", Node::flag)?, node.optional("comments", Node::flag)?);
    (dialect.separator, dialect.decimal) =
        (node.optional("separator", word)?, node.optional("decimal", word)?);
    let column =
        |it: &Node<'_>| it.text().map(str::to_owned).or_else(|_| Ok(it.whole(u32::MAX.into())?.to_string()));
    let ignored =
        node.or("ignore", Vec::new(), |it| it.entries().iter().map(column).collect::<Parsed<_>>())?;
    let reader = ignored.into_iter().fold(reader, DataReader::ignore).dialect(dialect);
    Ok(reader.keep_ids(node.or("keep_ids", false, Node::flag)?).drop_missing(node.or(
        "drop_missing",
        false,
        Node::flag,
    )?))
}

/// Whether a heading is one of some names, perhaps with a unit.
fn is_called(heading: &str, names: &[&str]) -> bool {
    names.contains(&heading.to_lowercase().split([' ', '_', '(', '[']).next().unwrap_or_default())
}

fn by_names(
    node: &Node<'_>,
    table: Array2<f64>,
    names: Option<&[String]>,
    wanted: &[&[&str]],
) -> Parsed<Array2<f64>> {
    let Some(names) = names else {
        return Ok(if table.ncols() == 1 { table.reversed_axes() } else { table });
    };
    let column = |wanted: &&[&str]| {
        let found = names.iter().position(|name| is_called(name, wanted));
        found.ok_or_else(|| format!("{}: its header has no column {}", node.path, wanted[0]))
    };
    Ok(table.select(Axis(1), &wanted.iter().map(column).collect::<Parsed<Vec<_>>>()?))
}
