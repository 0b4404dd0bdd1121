//! Tables with an arc in each row.
//!
//! A first row that is no certain header may be an arc, a header in unknown words, or the sizes `n m`. It is held
//! back, and judged by all the other rows.

use super::header::{Columns, Layout, is_number};
use crate::graph::{ArcList, Labeller, Labels, check_node_count, whole_number};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, Row, Table, excerpt};

/// The rows among which a header is looked for.
const HEAD_ROWS: usize = 20;

struct Reader {
    table: Table,
    columns: Columns,
    labeller: Labeller,
    arcs: ArcList,
    /// The fewest cells in a row so far.
    narrowest: usize,
}

pub(super) fn read(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    let (mut table, mut head, mut row) = (Table::new(lines), Vec::new(), Row::default());
    while head.len() < HEAD_ROWS && table.read(&mut row)? {
        head.push(row.clone());
    }
    let arcs = ArcList::new(builder, builder.weights);
    if head.is_empty() {
        return arcs.into_graph(0, Labels::From(0));
    }
    let Layout { columns, header } = Layout::new(builder, &table, &head)?;
    let mut reader = Reader { table, columns, labeller: Labeller::default(), arcs, narrowest: usize::MAX };

    // Files that were joined repeat their header.
    let repeats_header = |row: &Row| header.is_some_and(|header| row.cells().eq(head[header].cells()));
    for row in head[header.unwrap_or(0) + 1..].iter().filter(|row| !repeats_header(row)) {
        reader.take(row)?;
    }
    while reader.table.read(&mut row)? {
        if !repeats_header(&row) {
            reader.take(&row)?;
        }
    }

    let first = &head[0];
    let mut declared = None;
    match (header, builder.header) {
        (Some(0), Some(true)) => declared = sizes(first).map(|sizes| sizes.0),
        (Some(_), _) => {}
        (None, Some(_)) => reader.take(first)?,
        (None, None) => declared = reader.judge(first)?,
    }
    reader.check_names(head[header.map_or(0, |header| header + 1).min(head.len() - 1)].line())?;
    reader.into_graph(first, declared)
}

/// The `n` and `m` of a row that has just two whole numbers.
fn sizes(row: &Row) -> Option<(u64, u64)> {
    whole_number(row.get(0)?).zip(whole_number(row.get(1)?)).filter(|_| row.len() == 2)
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
        let weight = if self.arcs.is_weighted() { self.table.number(row, self.columns.weight)? } else { 1.0 };
        self.narrowest = self.narrowest.min(row.len());
        self.arcs.push(from, to, weight).map_err(|problem| self.table.error(row, problem))
    }

    fn note(&mut self, line: Option<usize>, note: String) {
        self.arcs.origin.notes.push(Error::content(self.table.path(), line, note).to_string());
    }

    /// Decides about the first row. If it gives the sizes, the result is the number of nodes.
    fn judge(&mut self, first: &Row) -> Result<Option<u64>, Error> {
        let listed = self.arcs.pushed();
        if let Some((nodes, promised)) = sizes(first).filter(|_| listed > 0) {
            let fits = self.labeller.first_of(nodes).is_some() || self.labeller.len() as u64 == nodes;
            if self.narrowest > 2 && (fits || promised == listed) {
                if ![listed, 2 * listed].contains(&promised) && 2 * promised != listed {
                    let problem = format!(
                        "this line says {promised} arcs, and {listed} follow; if the file is whole, pass --header yes"
                    );
                    return Err(self.table.error(first, problem));
                }
                return Ok(Some(nodes));
            }
            if fits && promised == listed {
                let note =
                    format!("read as {nodes} nodes and {promised} arcs; if it is an arc, pass --header no");
                self.note(Some(first.line()), note);
                return Ok(Some(nodes));
            }
        }
        let ends = [self.columns.from, self.columns.to].map(|column| first.get(column).unwrap_or_default());
        let strangers =
            listed > 0 && !first.cells().any(is_number) && !ends.iter().any(|end| self.labeller.knows(end));
        if strangers && self.labeller.names().all(is_number) {
            return Ok(None);
        }
        self.take(first)?;
        if strangers {
            let [from, to] = ends.map(excerpt);
            let note = format!("read as an arc from {from} to {to}; if it is a header, pass --header yes");
            self.note(Some(first.line()), note);
        }
        Ok(None)
    }

    /// Looks for ids that were probably not meant as names, and names that were probably not meant as comments.
    fn check_names(&mut self, first_arc_line: usize) -> Result<(), Error> {
        let names = self.labeller.names();
        let doubled = names.clone().filter_map(|name| Some((name, name.strip_suffix(".0")?)));
        if let Some((name, number)) =
            doubled.filter(|(_, number)| whole_number(number).is_some() && self.labeller.knows(number)).min()
        {
            let problem = format!("node {number} is also written as {name}; write each id in one way");
            return Err(Error::content(self.table.path(), None, problem));
        }
        let (count, all) = (names.clone().count(), self.labeller.len());
        if let Some(name) = names.min().filter(|_| 2 * count <= all).map(excerpt) {
            self.note(
                None,
                format!("most nodes are numbers, and {count} of {all} are read as names, such as {name}"),
            );
        }
        if let Some(line) = self.table.doubtful_comment().filter(|&line| count > 0 && line > first_arc_line) {
            self.note(Some(line), "skipped as a comment; put names that start with # or % in quotes".into());
        }
        Ok(())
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
