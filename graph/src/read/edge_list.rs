//! Tables with an arc in each row.
//!
//! A first row that is no certain header may be an arc, a header in unknown words, or the sizes `n m`. It is held
//! back, and judged by all the other rows.

use super::doubts::{UNDIRECTED, declared_kind};
use super::header::{Columns, Layout, is_number};
use crate::graph::{ArcList, Labeller, Labels, check_node_count, whole_number};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, Row, Table, excerpt};

/// The rows among which a header is looked for.
const HEAD_ROWS: usize = 20;

pub(super) struct Reader {
    pub table: Table,
    columns: Columns,
    pub labeller: Labeller,
    pub arcs: ArcList,
    /// The fewest cells in a row so far, and the most with their line.
    pub narrowest: usize,
    pub widest: (usize, usize),
}

/// What a first row is.
enum First {
    Arc,
    Header,
    /// With the number of nodes.
    Sizes(u64),
}

pub(super) fn read(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    let kind = declared_kind(&lines, builder.undirected);
    let (mut table, mut head, mut row) = (Table::without_header(lines)?, Vec::new(), Row::default());
    while head.len() < HEAD_ROWS && table.read(&mut row)? {
        head.push(row.clone());
    }
    let is_weighted = builder
        .columns
        .as_ref()
        .map_or_else(|| has_weights(builder, &table, &head), |columns| columns.len() > 2);
    let builder = &builder.for_file(is_weighted);
    let arcs = ArcList::new(builder, builder.weights);
    let (Some(first), Some(sample)) = (head.first(), head.last()) else {
        return arcs.into_graph(0, Labels::From(0));
    };
    if first.get(0).is_some_and(|cell| cell.eq_ignore_ascii_case("*vertices")) {
        return Err(table.error(first, "this is a Pajek file; export an edge list").into());
    }
    let layout = Layout::new(builder, &table, &head)?;
    let (columns, labeller) = (layout.columns, Labeller::default());
    let mut reader = Reader { table, columns, labeller, arcs, narrowest: usize::MAX, widest: (0, 0) };

    // Files that were joined repeat their header.
    let top = layout.header.unwrap_or(0);
    let repeats_header = |row: &Row| layout.header.is_some() && row.cells().eq(head[top].cells());
    for row in head[top + 1..].iter().filter(|row| !repeats_header(row)) {
        reader.take(row)?;
    }
    while reader.table.read(&mut row)? {
        if !repeats_header(&row) {
            reader.take(&row)?;
        }
    }

    let role = match (layout.header, builder.header) {
        (Some(0), Some(true)) => sizes(first).map_or(First::Header, |sizes| First::Sizes(sizes.0)),
        (Some(_), _) => First::Header,
        (None, Some(_)) => First::Arc,
        (None, None) => reader.judge(first)?,
    };
    if matches!(role, First::Arc) {
        reader.take(first)?;
    }
    reader.check_shape(&layout, matches!(role, First::Header).then_some(&head[top]), sample)?;
    reader.check_names()?;
    // Gephi has a column for it.
    let typed_undirected = !builder.undirected && sample.cells().skip(2).any(|cell| cell == "Undirected");
    if let Some(note) = kind.or(typed_undirected.then_some(UNDIRECTED)) {
        reader.note(None, note.into());
    }
    reader.into_graph(first, if let First::Sizes(nodes) = role { Some(nodes) } else { None })
}

/// Whether the first rows have a number where a weight would be, or the last of them has one after its two nodes.
fn has_weights(builder: &GraphBuilder, table: &Table, head: &[Row]) -> bool {
    let is_weight =
        |cell: &str| cell.replacen(',', ".", 1).parse::<f64>().is_ok() || cell.contains("'weight'");
    let Some(last) = head.last() else { return false };
    // pandas writes its row names under no name.
    last.cells().skip(2 + usize::from(head[0].get(0) == Some(""))).any(is_weight)
        || Layout::new(builder, table, head).is_ok_and(|layout| {
            let below = &head[layout.header.unwrap_or(0) + 1..];
            below.iter().filter_map(|row| row.get(layout.columns.weight)).any(is_weight)
        })
}

/// The `n` and `m` of a row that has just two whole numbers.
fn sizes(row: &Row) -> Option<(u64, u64)> {
    whole_number(row.get(0)?).zip(whole_number(row.get(1)?)).filter(|_| row.len() == 2)
}

/// The weight among the attributes that NetworkX writes, as in `{'weight': 0.5}` or `{'weight': np.float64(0.5)}`.
fn attribute(cell: &str) -> Option<f64> {
    let value = cell.strip_prefix('{')?.split_once("'weight':")?.1.split([',', '}', ')']).next()?;
    value.rsplit('(').next()?.trim().parse().ok()
}

impl Reader {
    #[inline]
    fn take(&mut self, row: &Row) -> Result<(), Error> {
        let mut node = |column: usize| match row.get(column) {
            None | Some("") => Err(format!("column {} is empty, and an arc needs two nodes", column + 1)),
            Some(label) => self.labeller.code(label),
        };
        let ends = node(self.columns.from).and_then(|from| Ok((from, node(self.columns.to)?)));
        let (from, to) = ends.map_err(|problem| self.table.error(row, problem))?;
        let weight = match self.arcs.is_weighted().then(|| row.get(self.columns.weight).and_then(attribute)) {
            Some(None) => self.table.number(row, self.columns.weight)?,
            Some(Some(weight)) => weight,
            None => 1.0,
        };
        self.narrowest = self.narrowest.min(row.len());
        if row.len() > self.widest.0 {
            self.widest = (row.len(), row.line());
        }
        self.arcs.push(from, to, weight).map_err(|problem| self.table.error(row, problem))
    }

    pub(super) fn note(&mut self, line: Option<usize>, note: String) {
        self.arcs.origin.notes.push(Error::content(self.table.path(), line, note).to_string());
    }

    fn judge(&mut self, first: &Row) -> Result<First, Error> {
        let listed = self.arcs.pushed();
        if listed == 0 {
            return Ok(First::Arc);
        }
        let ends = [self.columns.from, self.columns.to].map(|column| first.get(column).unwrap_or_default());
        let known = ends.map(|end| self.labeller.knows(end));
        let mut doubtful = false;
        if let Some((nodes, promised)) = sizes(first) {
            let fits = self.labeller.first_of(nodes).is_some() || self.labeller.len() as u64 == nodes;
            // Undirected edges may be counted, or listed, in both directions.
            let agrees = [listed, 2 * listed].contains(&promised) || 2 * promised == listed;
            match (self.narrowest > 2 && (fits || promised == listed), agrees) {
                (true, true) => return Ok(First::Sizes(nodes)),
                (true, false) => {
                    let problem = format!(
                        "this line says {promised} arcs, and {listed} follow; if the file is whole, pass --header yes"
                    );
                    return Err(self.table.error(first, problem));
                }
                (false, true) if fits && (promised == listed || promised > nodes) => {
                    let note = format!(
                        "read as {nodes} nodes and {promised} arcs; if it is an arc, pass --header no"
                    );
                    self.note(Some(first.line()), note);
                    return Ok(First::Sizes(nodes));
                }
                _ => doubtful = !known[1] && (fits || promised == listed),
            }
        }
        // pandas numbers the columns that have no names.
        let counts = (0..).zip(first.cells()).all(|(index, cell)| whole_number(cell) == Some(index));
        if counts && self.labeller.names().count() == self.labeller.len() {
            return Ok(First::Header);
        }
        doubtful |= counts && !known[0] && self.table.separator() != astragal_files::Separator::Space;
        if !first.cells().any(is_number) && known == [false; 2] {
            if self.labeller.names().all(is_number) {
                return Ok(First::Header);
            }
            doubtful = true;
        }
        if doubtful {
            let [from, to] = ends.map(excerpt);
            let note = format!("read as an arc from {from} to {to}; if it is a header, pass --header yes");
            self.note(Some(first.line()), note);
        }
        Ok(First::Arc)
    }

    /// `declared` nodes exist even if no arc touches them, as long as the ids count from 0 or 1.
    fn into_graph(mut self, first: &Row, declared: Option<u64>) -> Result<Graph> {
        if let Some((nodes, start)) = declared.and_then(|nodes| Some((nodes, self.labeller.first_of(nodes)?)))
        {
            let nodes = check_node_count(nodes).map_err(|problem| self.table.error(first, problem))?;
            self.arcs.renumber(|code| code - start);
            return self.arcs.into_graph(nodes, Labels::From(start.into()));
        }
        let nodes = self.labeller.len();
        if let Some(declared) = declared.filter(|&declared| declared != nodes as u64) {
            self.note(
                Some(first.line()),
                format!("this line says {declared} nodes, and the arcs have {nodes}"),
            );
        }
        let (labels, node) = self.labeller.finish()?;
        self.arcs.renumber(node);
        self.arcs.into_graph(nodes, labels)
    }
}
