//! Which columns of an edge list hold what, and which of its first rows are no arcs.

use crate::graph::whole_number;
use crate::{GraphBuilder, Weights};
use astragal_files::{Error, Result, Row, Table, excerpt};

/// Names of an arc's ends. The first pair that a header has is taken.
const ENDS: [(&str, &str); 12] = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("source", "dest"),
    ("origin", "destination"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("vertex1", "vertex2"),
];

/// Names of a column of weights, best first.
fn weight_names(kind: Option<Weights>) -> &'static [&'static str] {
    match kind {
        Some(Weights::Probabilities) => &["probability", "prob", "p", "weight", "weights", "w"],
        Some(Weights::Lengths) => &["length", "distance", "cost", "weight", "weights", "w"],
        _ => &["weight", "weights", "w"],
    }
}

/// Columns, from 0.
#[derive(Debug, Clone, Copy)]
pub(super) struct Columns {
    pub from: usize,
    pub to: usize,
    pub weight: usize,
}

/// What the first rows say about a table.
pub(super) struct Layout {
    pub columns: Columns,
    /// The index of the header among the rows, if one is certain. The rows above it are titles.
    pub header: Option<usize>,
    /// Whether the ends are the first two columns for want of anything better.
    pub assumed: bool,
    /// Whether the user has numbered the ends, so that the table's shape does not matter.
    pub numbered: bool,
}

/// A column that the user asks for.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    Number(usize),
    Name(&'a str),
}

/// The column that a header calls `name`, as in `Source`, `from_id` or `FromNodeId`.
fn known(row: &Row, name: &str) -> Option<usize> {
    row.cells().position(|cell| {
        let word: String =
            cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        let without_id = word.strip_suffix("id").unwrap_or(&word);
        word == name || without_id.strip_suffix("node").unwrap_or(without_id) == name
    })
}

fn known_ends(row: &Row) -> Option<(usize, usize)> {
    ENDS.into_iter().find_map(|(from, to)| known(row, from).zip(known(row, to)))
}

pub(super) fn is_number(cell: &str) -> bool {
    cell.replacen(',', ".", 1).parse().is_ok_and(f64::is_finite)
}

impl Layout {
    /// `rows` are the table's first, and there is at least one.
    pub(super) fn new(builder: &GraphBuilder, table: &Table, rows: &[Row]) -> Result<Self> {
        let wanted = wanted(builder).map_err(|problem| Error::content(table.path(), None, problem))?;
        let names: Vec<_> = wanted
            .iter()
            .filter_map(|wanted| if let Wanted::Name(name) = wanted { Some(*name) } else { None })
            .collect();
        let is_header = |row: &Row| match names.is_empty() {
            true => known_ends(row).is_some(),
            false => names.iter().all(|name| row.find(name).is_some()),
        };
        let header = match builder.header {
            Some(false) => None,
            Some(true) => Some(rows.iter().position(is_header).unwrap_or(0)),
            None => find_header(rows, is_header),
        };

        let header_row = header.map(|index| &rows[index]);
        let top = header_row.unwrap_or(&rows[0]);
        let locate = |wanted: &Wanted<'_>| match *wanted {
            Wanted::Number(number) => Ok(number - 1),
            Wanted::Name(name) => header_row.and_then(|row| row.find(name)).ok_or_else(|| {
                let absent = excerpt(names.iter().find(|name| top.find(name).is_none()).unwrap_or(&name));
                let cells: Vec<_> = top.cells().take(12).map(excerpt).collect();
                table.error(
                    top,
                    format!("no header names a column {absent}; this row has {}", cells.join(", ")),
                )
            }),
        };
        let given = wanted.iter().map(locate).collect::<Result<Vec<_>>>()?;
        // pandas and R write their row names under an empty name.
        let first = usize::from(header_row.is_some_and(|row| row.get(0) == Some("")));
        let chosen = given.first_chunk().map(|&[from, to]| (from, to)).or(header_row.and_then(known_ends));
        let (from, to) = chosen.unwrap_or((first, first + 1));

        let named_weight = || weight_names(builder.weights).iter().find_map(|name| known(header_row?, name));
        let own = builder.weight_column.as_deref().map(|column| {
            parse(column).map_err(|problem| table.error(top, problem)).and_then(|column| locate(&column))
        });
        let own = own.transpose()?.or(given.get(2).copied());
        let weight = match (own.or_else(named_weight), header_row) {
            (Some(weight), _) => weight,
            (None, Some(row)) if builder.weights.is_some() && row.len() > first + 3 => {
                return Err(
                    table.error(row, "several columns could hold the weights; name one with --columns")
                );
            }
            (None, _) => (first..).find(|column| ![from, to].contains(column)).expect("the range has no end"),
        };
        if from == to || (own.is_some() && [from, to].contains(&weight)) {
            return Err(table.error(top, "the same column is asked for twice"));
        }
        let numbered = !wanted.is_empty() && names.is_empty();
        Ok(Self {
            columns: Columns { from, to, weight },
            header,
            assumed: chosen.is_none() && own.is_none(),
            numbered,
        })
    }
}

fn wanted(builder: &GraphBuilder) -> Result<Vec<Wanted<'_>>, String> {
    let Some(columns) = &builder.columns else { return Ok(Vec::new()) };
    if !(2..=3).contains(&columns.len()) {
        return Err(format!(
            "the columns are FROM,TO or FROM,TO,WEIGHT, not {}",
            excerpt(&columns.join(","))
        ));
    }
    columns.iter().map(|column| parse(column)).collect()
}

fn parse(column: &str) -> Result<Wanted<'_>, String> {
    match column.trim().parse() {
        Ok(0) => Err("columns count from 1, so there is no column 0".to_owned()),
        Ok(number) => Ok(Wanted::Number(number)),
        Err(_) => Ok(Wanted::Name(column.trim())),
    }
}

/// A row with the names that are looked for, or a first row that has no name for the row names, or has words above a
/// column of numbers.
fn find_header(rows: &[Row], is_header: impl Fn(&Row) -> bool) -> Option<usize> {
    let is_arc = |row: &Row| row.cells().take(2).filter(|cell| whole_number(cell).is_some()).count() == 2;
    let by_name = rows.iter().take_while(|row| !is_arc(row)).position(is_header);
    // Lower down, such a row is an arc between words, unless those above it have another shape.
    let is_title = |row: &Row, header: &Row| row.len() != header.len() || row.cells().any(str::is_empty);
    let by_name = by_name.filter(|&index| rows[..index].iter().all(|row| is_title(row, &rows[index])));
    let (first, below) = rows.split_first().filter(|(_, below)| !below.is_empty() || by_name.is_some())?;
    let heads_numbers = |column| below.iter().all(|row| row.get(column).is_some_and(is_number));
    let row_names =
        first.len() > 2 && first.get(0) == Some("") && below.iter().all(|row| row.get(0) != Some(""));
    let words_above_numbers = !first.cells().any(is_number)
        && (2..first.len()).any(|column| first.get(column) != Some("") && heads_numbers(column));
    by_name.or((row_names || words_above_numbers).then_some(0))
}
