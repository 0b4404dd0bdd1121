//! Which columns of an edge list hold what.

use crate::GraphBuilder;
use crate::graph::{Need, whole_number};
use crate::read::content;
use crate::read::weights::{Field, choose, is_called_weight, is_row_number, names_weights, words};
use astragal_files::{Error, Lines, Result, Row, Separator, Table, excerpt};
use std::collections::HashSet;

/// Names of an arc's ends. The first pair that a header has is taken.
const ENDS: [(&str, &str); 19] = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("source", "dest"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("id1", "id2"),
    ("vertex1", "vertex2"),
    ("init", "term"),
    ("start", "end"),
    ("u", "v"),
];

/// So many pairs at the end of [`ENDS`] are also likely names of nodes, and do not make a row a header.
const WEAK_ENDS: usize = 2;

/// What stands for a missing id or weight.
const MISSING: [&str; 12] =
    ["", "?", "NA", "N/A", "n/a", "null", "NaN", "nan", "NULL", "None", "<NA>", "#N/A"];

#[inline]
pub(super) fn is_missing(cell: &str) -> bool {
    !cell.as_bytes().first().is_some_and(u8::is_ascii_digit) && MISSING.contains(&cell)
}

pub(super) fn is_number(cell: &str) -> bool {
    cell.replacen(',', ".", 1).parse().is_ok_and(f64::is_finite)
}

/// The columns that have such names as `Source` and `Target`, `from_id` and `to_id`, or `FromNodeId` and `ToNodeId`.
fn ends<'a>(names: impl Iterator<Item = &'a str>, pairs: &[(&str, &str)]) -> Option<[usize; 2]> {
    let names = Vec::from_iter(names.take(200).map(|name| words(name).concat()));
    let column = |end: &str| {
        names.iter().position(|name| {
            let without_id = name.strip_suffix("id").unwrap_or(name);
            name == end || without_id.strip_suffix("node").unwrap_or(without_id) == end
        })
    };
    // Columns that go on to `node3` name nodes, as those of an adjacency matrix do.
    let goes_on = |to: &str| {
        let third =
            |(second, third)| to.strip_suffix(second).and_then(|stem| column(&format!("{stem}{third}")));
        [('2', '3'), ('b', 'c')].into_iter().find_map(third).is_some()
    };
    pairs.iter().find_map(|(from, to)| Some([column(from)?, column(to)?]).filter(|_| !goes_on(to)))
}

/// Whether the first line of a file names the ends of arcs.
pub(in crate::read) fn names_ends(lines: &Lines) -> bool {
    let has_ends = |line| ends(astragal_files::fields(line), &ENDS[..ENDS.len() - WEAK_ENDS]).is_some();
    content(lines).next().is_some_and(has_ends)
}

/// The columns that the user asks for: the ends, and the weights.
pub(super) struct Wanted<'a> {
    ends: Option<[&'a str; 2]>,
    weight: Option<&'a str>,
}

impl<'a> Wanted<'a> {
    pub(super) fn of(builder: &'a GraphBuilder) -> Result<Self, String> {
        let columns = Vec::from_iter(builder.columns.iter().flatten().map(|column| column.trim()));
        if builder.columns.is_some() && !(2..=3).contains(&columns.len()) {
            return Err(format!(
                "the columns are FROM,TO or FROM,TO,WEIGHT, not {}",
                excerpt(&columns.join(","))
            ));
        }
        let weight = builder.weight_column.as_deref().map(str::trim).or(columns.get(2).copied());
        Ok(Self { ends: columns.first_chunk().copied(), weight })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.ends.into_iter().flatten().chain(self.weight).filter(|column| column.parse::<usize>().is_err())
    }

    /// Whether a row has the names that make it the header.
    pub(super) fn heads(&self, row: &Row) -> bool {
        (self.names().next().is_some() && self.names().all(|name| row.find(name).is_some()))
            || ends(row.cells(), &ENDS[..ENDS.len() - WEAK_ENDS]).is_some()
    }
}

/// Columns, from 0.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub ends: [usize; 2],
    pub weight: Option<usize>,
    /// Gephi's column that says `Directed` or `Undirected`.
    pub kind: Option<usize>,
    /// Whether the ends are the first two columns for want of anything better.
    pub are_assumed: bool,
}

impl Columns {
    /// `rows` are the first rows that may be arcs, of which there is at least one.
    pub(super) fn new(
        builder: &GraphBuilder,
        wanted: &Wanted<'_>,
        table: &Table,
        header: Option<&Row>,
        rows: &[&Row],
    ) -> Result<Self> {
        let top = header.unwrap_or(rows[0]);
        let locate = |column: &str| match column.parse::<usize>() {
            Ok(0) => Err(table.error(top, "columns count from 1, so there is no column 0")),
            Ok(number) => Ok(number - 1),
            Err(_) => header.and_then(|row| row.find(column)).ok_or_else(|| {
                let cells = Vec::from_iter(top.cells().take(12).map(excerpt)).join(", ");
                table
                    .error(top, format!("no header names a column {}; this row has {cells}", excerpt(column)))
            }),
        };
        let cells = |column: usize| {
            rows.iter().filter_map(move |row| row.get(column)).filter(|cell| !is_missing(cell))
        };
        let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);

        let chosen = match wanted.ends {
            Some([from, to]) => Some([locate(from)?, locate(to)?]),
            None => header.and_then(|row| ends(row.cells(), &ENDS)),
        };
        let numbers_rows =
            |name| is_row_number(name) && HashSet::<_>::from_iter(cells(0)).len() == rows.len();
        let is_no_end = |name| numbers_rows(name) || is_called_weight(name);
        let first = usize::from(header.is_some_and(|row| row.len() > 2 && row.get(0).is_some_and(is_no_end)));
        let ends = chosen.unwrap_or([first, first + 1]);

        let others = Vec::from_iter((0..width).filter(|column| !ends.contains(column)));
        // A user who lists only the ends means no column as the weights that is not named so.
        let needs_name = builder.need != Need::Always && wanted.ends.is_some();
        let field = |name, column| Field {
            name,
            has_numbers: rows
                .iter()
                .any(|row| table.number(row, column).is_ok_and(|number| !number.is_nan()))
                || cells(column).any(is_number),
            has_text: cells(column).next().is_some(),
        };
        let weight = match (wanted.weight, header) {
            (Some(column), _) => Some(locate(column)?),
            (None, Some(header)) => {
                let named = others
                    .iter()
                    .map(|&column| (column, field(header.get(column).unwrap_or_default(), column)));
                let (places, fields): (Vec<_>, Vec<_>) =
                    named.filter(|(_, field)| !needs_name || names_weights(field.name)).unzip();
                choose(builder, table.path(), &fields)?.map(|place| places[place])
            }
            (None, None) => (0..).find(|column| !ends.contains(column)).filter(|&next| match builder.need {
                Need::Always => true,
                Need::IfAny => !needs_name && field("", next).has_numbers,
                Need::IfNamed => false,
            }),
        };
        if ends[0] == ends[1] || weight.is_some_and(|weight| ends.contains(&weight)) {
            return Err(table.error(top, "the same column is asked for twice"));
        }

        let are_assumed = chosen.is_none();
        if are_assumed && wanted.weight.is_none() {
            check_assumed_ends(table, header, rows, first)?;
        }
        let is_kind = |&column: &usize| {
            header.and_then(|row| row.get(column)).is_some_and(|name| {
                words(name).last().is_some_and(|word| ["type", "direction"].contains(&&**word))
            }) && cells(column)
                .any(|cell| ["directed", "undirected", "mutual"].contains(&&*cell.to_lowercase()))
        };
        let kind = others.iter().copied().find(is_kind);
        Ok(Self { ends, weight: weight.filter(|_| builder.weights.is_some()), kind, are_assumed })
    }
}

/// Refuses to take the column `first` and the next for the ends, if the third is as likely to hold nodes or parts of names.
fn check_assumed_ends(table: &Table, header: Option<&Row>, rows: &[&Row], first: usize) -> Result<()> {
    let [from, to, third] = [0, 1, 2].map(|column| {
        HashSet::<_>::from_iter(
            rows.iter().filter_map(|row| row.get(first + column)).filter(|it| !is_missing(it)),
        )
    });
    if third.is_empty() || header.is_some_and(|row| row.get(first + 2).is_none_or(names_weights)) {
        return Ok(());
    }
    let is_date =
        |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.matches(['-', '/']).count() > 1;
    let has_names = |cells: &HashSet<&str>| !cells.iter().any(|cell| is_number(cell) || is_date(cell));
    let has_ids = |cells: &HashSet<&str>| cells.iter().all(|cell| whole_number(cell).is_some());
    // The `e` of `e 1 2`, or the arrow of `1 -> 2`.
    let is_sign = |cells: &HashSet<&str>, ids| {
        rows.len() > 1 && cells.len() == 1 && has_names(cells) && has_ids(ids) && has_ids(&third)
    };
    let is_bare = header.is_none();
    let may_be_cut = is_bare && has_names(&third) && (has_names(&from) || has_names(&to));
    // Nodes occur at both ends of arcs. A time or the kind of a tie does not, and neither does the first word of a name.
    let are_apart = from.is_disjoint(&to);
    let is_divided = table.separator() == Separator::Space && may_be_cut;
    let recurs = |cells: &HashSet<&str>| (are_apart || is_divided) && !cells.is_disjoint(&third);
    let other = if (recurs(&to) && (has_names(&third) || !is_bare)) || (is_bare && is_sign(&from, &to)) {
        first + 1
    } else if (recurs(&from) && has_names(&third))
        || (is_bare && is_sign(&to, &from))
        || (are_apart && may_be_cut)
    {
        first
    } else {
        return Ok(());
    };
    let [a, b, c, d] = [first, first + 1, other, first + 2].map(|column| column + 1);
    let quotes = if may_be_cut { "names that hold the separator need quotes. If none does, " } else { "" };
    let problem = format!(
        "{quotes}the arcs run between columns {a} and {b}, or {c} and {d}. Pass ‹columns={a},{b}› or ‹columns={c},{d}›"
    );
    Err(Error::ambiguous(table.path(), None, problem))
}
