//! Signs that a table is not the plain list of arcs that it has been read as.

use super::edge_list::Reader;
use super::header::{Layout, is_number};
use crate::graph::whole_number;
use astragal_files::{Error, Lines, Row, excerpt};

/// What the first comments of KONECT's and SNAP's files say about their graph, as a note.
pub(super) fn declared_kind(lines: &Lines, undirected: bool) -> Option<&'static str> {
    let first = lines.ahead().next().filter(|line| line.starts_with(['#', '%']))?;
    match first[1..].split_whitespace().next()?.to_ascii_lowercase().as_str() {
        "bip" => Some("the graph is bipartite, and the same id on both sides is read as one node"),
        "sym" | "undirected" if !undirected => Some(UNDIRECTED),
        _ => None,
    }
}

pub(super) const UNDIRECTED: &str =
    "the file calls its graph undirected, and is read as it is listed; see --undirected";

impl Reader {
    /// `header` is the row that has been taken for one, and `sample` a row below it.
    pub(super) fn check_shape(
        &mut self,
        layout: &Layout,
        header: Option<&Row>,
        sample: &Row,
    ) -> Result<(), Error> {
        let (narrowest, (widest, line)) = (self.narrowest, self.widest);
        let refuse = |line, problem: String| Err(Error::content(self.table.path(), line, problem));
        let Layout { columns, assumed, numbered, .. } = *layout;
        match header {
            _ if numbered || widest == 0 => return Ok(()),
            Some(header) if widest > header.len() => {
                let hint = match narrowest > header.len() {
                    true => {
                        "pass --columns 2,3 if rows start with their names, as R writes them, or else --columns 1,2"
                    }
                    false => "put names that hold a separator in quotes",
                };
                return refuse(
                    Some(line),
                    format!("this row has {widest} cells, and the header {}; {hint}", header.len()),
                );
            }
            None if narrowest < widest => {
                let problem = format!(
                    "this row has {widest} cells, and another {narrowest}. A line is one arc, and names with spaces \
                     need quotes; to ignore what follows two cells, pass --columns 1,2"
                );
                return refuse(Some(line), problem);
            }
            _ => {}
        }
        if assumed && widest > 4 && (widest as u64).abs_diff(self.arcs.pushed()) <= 1 {
            let problem =
                "the table is square, as an adjacency matrix is; if it lists arcs, pass --columns 1,2";
            return refuse(None, problem.into());
        }
        let is_weight = |cell: &str| is_number(cell) || cell.starts_with('{');
        let plain_weight = header.is_none() && widest == 3 && sample.get(2).is_some_and(is_weight);
        if assumed && widest > columns.to + 1 && !plain_weight {
            let name = |column: usize| {
                header.and_then(|header| header.get(column)).map_or(format!("column {}", column + 1), excerpt)
            };
            let (from, to) = (name(columns.from), name(columns.to));
            self.note(None, format!("arcs run from {from} to {to}; --columns chooses others"));
        }
        Ok(())
    }

    /// Looks for ids that were probably not meant as names, and names that were probably not meant as comments.
    pub(super) fn check_names(&mut self) -> Result<(), Error> {
        let names = self.labeller.names();
        let as_number = |name: &str| {
            let value = name.parse::<f64>().ok().filter(|_| name.ends_with(".0") || name.contains("e+"))?;
            Some(value.to_string())
                .filter(|number| whole_number(number).is_some() && self.labeller.knows(number))
        };
        if let Some((name, number)) = names.clone().filter_map(|name| Some((name, as_number(name)?))).min() {
            let problem = format!("node {number} is also written as {name}; write each id in one way");
            return Err(Error::content(self.table.path(), None, problem));
        }
        let (count, all) = (names.clone().count(), self.labeller.len());
        if let Some(name) = names.min().filter(|_| 2 * count <= all).map(excerpt) {
            let note =
                format!("most nodes are numbers, and {count} of {all} are read as names, such as {name}");
            self.note(None, note);
        }
        Ok(())
    }
}
