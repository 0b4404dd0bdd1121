//! Which columns of an edge list hold what, and which of its first rows are no arcs.

use crate::GraphBuilder;
use crate::graph::whole_number;
use astragal_files::{Result, Row, Table, excerpt};

const SOURCE: [&str; 9] = ["source", "from", "src", "start", "origin", "sender", "node1", "id1", "vertex1"];
const TARGET: [&str; 11] =
    ["target", "to", "dst", "dest", "destination", "end", "receiver", "recipient", "node2", "id2", "vertex2"];
const WEIGHT: [&str; 9] =
    ["weight", "weights", "probability", "prob", "p", "w", "length", "cost", "distance"];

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
}

/// A column that the user asks for.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    Number(usize),
    Name(&'a str),
}

/// Whether a header's cell is one of `names`, as in `Source`, `from_id` or `FromNodeId`.
fn is_one_of(cell: &str, names: &[&str]) -> bool {
    let word: String = cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    let without_id = word.strip_suffix("id").unwrap_or(&word);
    names.contains(&word.as_str()) || names.contains(&without_id.strip_suffix("node").unwrap_or(without_id))
}

fn known(row: &Row, names: &[&str]) -> Option<usize> {
    row.cells().position(|cell| is_one_of(cell, names))
}

fn named(row: &Row, name: &str) -> Option<usize> {
    row.cells()
        .position(|cell| cell == name)
        .or_else(|| row.cells().position(|cell| cell.eq_ignore_ascii_case(name)))
}

pub(super) fn is_number(cell: &str) -> bool {
    cell.replacen(',', ".", 1).parse().is_ok_and(f64::is_finite)
}

impl Layout {
    /// `rows` are the table's first, and there is at least one.
    pub(super) fn new(builder: &GraphBuilder, table: &Table, rows: &[Row]) -> Result<Self> {
        let wanted =
            wanted(builder).map_err(|problem| astragal_files::Error::content(table.path(), None, problem))?;
        let names: Vec<_> = wanted
            .iter()
            .filter_map(|wanted| if let Wanted::Name(name) = wanted { Some(*name) } else { None })
            .collect();
        let is_header = |row: &Row| match names.is_empty() {
            true => known(row, &SOURCE).is_some() && known(row, &TARGET).is_some(),
            false => names.iter().all(|name| named(row, name).is_some()),
        };
        let header = match builder.header {
            Some(false) => None,
            Some(true) => Some(rows.iter().position(is_header).unwrap_or(0)),
            None => find_header(rows, is_header),
        };

        let header_row = header.map(|index| &rows[index]);
        let locate = |wanted: &Wanted<'_>| match *wanted {
            Wanted::Number(number) => Ok(number - 1),
            Wanted::Name(name) => header_row.and_then(|row| named(row, name)).ok_or_else(|| {
                let row = header_row.unwrap_or(&rows[0]);
                let absent = names.iter().find(|name| named(row, name).is_none()).unwrap_or(&name);
                let cells: Vec<_> = row.cells().take(12).map(excerpt).collect();
                table.error(
                    row,
                    format!(
                        "no header names a column {}; this row has {}",
                        excerpt(absent),
                        cells.join(", ")
                    ),
                )
            }),
        };
        let given = wanted.iter().map(locate).collect::<Result<Vec<_>>>()?;
        // pandas writes its row numbers under an empty name.
        let first = usize::from(header_row.is_some_and(|row| row.get(0) == Some("")));
        let by_name = header_row.and_then(|row| known(row, &SOURCE).zip(known(row, &TARGET)));
        let (from, to) = match given[..] {
            [from, to, ..] => (from, to),
            _ => by_name.unwrap_or((first, first + 1)),
        };

        let mut spare = (first..).filter(|column| ![from, to].contains(column));
        let weight = match (given.get(2).copied().or_else(|| known(header_row?, &WEIGHT)), header_row) {
            (Some(weight), _) => weight,
            (None, Some(row)) if builder.weights.is_some() && row.len() > first + 3 => {
                return Err(
                    table.error(row, "several columns could hold the weights; name one with --columns")
                );
            }
            (None, _) => spare.next().expect("the range has no end"),
        };
        if from == to || (given.len() == 3 && [from, to].contains(&weight)) {
            return Err(table.error(header_row.unwrap_or(&rows[0]), "the same column is asked for twice"));
        }
        Ok(Self { columns: Columns { from, to, weight }, header })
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
    let parse = |column| match str::parse(column) {
        Ok(0) => Err("columns count from 1, so there is no column 0".to_owned()),
        Ok(number) => Ok(Wanted::Number(number)),
        Err(_) => Ok(Wanted::Name(column)),
    };
    columns.iter().map(|column| parse(column.trim())).collect()
}

/// A row with the names that are looked for, or a first row of words above a column of numbers.
fn find_header(rows: &[Row], is_header: impl Fn(&Row) -> bool) -> Option<usize> {
    let is_arc = |row: &Row| row.cells().take(2).filter(|cell| whole_number(cell).is_some()).count() == 2;
    let by_name = rows.iter().take_while(|row| !is_arc(row)).position(is_header);
    // Lower down, such a row is an arc between words, unless those above it have another shape.
    let is_title = |row: &Row, header: &Row| row.len() != header.len() || row.cells().any(str::is_empty);
    let by_name = by_name.filter(|&index| rows[..index].iter().all(|row| is_title(row, &rows[index])));
    let (first, below) = rows.split_first()?;
    let heads_numbers = |column| below.iter().all(|row| row.get(column).is_some_and(is_number));
    let unnamed_index = first.len() > 2
        && first.get(0) == Some("")
        && below.first().is_some_and(|row| row.get(0) == Some("0"));
    let words_above_numbers = !below.is_empty()
        && !first.cells().any(is_number)
        && (2..first.len()).any(|column| first.get(column) != Some("") && heads_numbers(column));
    by_name.or((unnamed_index || words_above_numbers).then_some(0))
}
