//! Files that list some of a graph's nodes.

use crate::{Graph, Result};
use astragal_files::{Error, Lines, Row, Table, excerpt, fields};
use std::path::Path;

const HEADERS: [&str; 10] =
    ["node", "nodes", "seed", "seeds", "candidate", "candidates", "id", "node_id", "name", "label"];

impl Graph {
    /// Reads nodes by their labels, in the file's order: one in a line, several in a line, or a table with a column
    /// called `node`, `seed`, `candidate`, `id`, `name` or `label`.
    pub fn read_nodes(&self, path: impl AsRef<Path>) -> Result<Vec<u32>> {
        let lines = Lines::open(path.as_ref())?;
        // Then a line is a whole name, spaces and commas included.
        let plain =
            lines.ahead().all(|line| line.starts_with(['#', '%']) || self.find_in_csv(line).is_some());
        let nodes =
            if plain { self.read_names(lines)? } else { self.read_cells(Table::without_header(lines)?)? };
        match nodes.is_empty() {
            true => Err(Error::content(path.as_ref(), None, "it lists no nodes").into()),
            false => Ok(nodes),
        }
    }

    fn read_names(&self, mut lines: Lines) -> Result<Vec<u32>> {
        let mut nodes = Vec::new();
        while lines.advance()? {
            let line = lines.text().trim();
            match self.find_in_csv(line) {
                Some(node) => nodes.push(node),
                None if line.is_empty() || line.starts_with(['#', '%']) => {}
                None => return Err(lines.error(absent(line)).into()),
            }
        }
        Ok(nodes)
    }

    fn read_cells(&self, mut table: Table) -> Result<Vec<u32>> {
        let (mut row, mut nodes, mut header, mut widths) = (Row::default(), Vec::new(), None, Vec::new());
        while table.read(&mut row)? {
            if nodes.is_empty() && header.is_none() {
                let heads = |name| {
                    row.find(name)
                        .filter(|&column| row.get(column).and_then(|cell| self.find(cell)).is_none())
                };
                // pandas and R write their row names under an empty name.
                let unnamed = (row.len() == 2 && row.get(0) == Some("")).then_some(1);
                header = HEADERS.into_iter().find_map(heads).or(unnamed).map(|column| (column, row.len()));
                if header.is_some() {
                    continue;
                }
            }
            match header {
                Some((column, width)) => {
                    let whole_row = || row.cells().collect::<Vec<_>>().join(" ");
                    let label =
                        if width == 1 { whole_row() } else { row.get(column).unwrap_or_default().into() };
                    if width > 1 && row.len() > width {
                        return Err(table.error(&row, "this row has more cells than the header").into());
                    }
                    nodes.push(self.find_in_csv(&label).ok_or_else(|| table.error(&row, absent(&label)))?);
                }
                None => {
                    widths.push(row.len());
                    for cell in row.cells() {
                        self.add_cell(cell, &mut nodes).map_err(|problem| table.error(&row, problem))?;
                    }
                }
            }
        }
        if widths.len() > 1 && (2..=3).contains(&widths[0]) && widths.iter().all(|&width| width == widths[0])
        {
            let problem = "it is a table without a header; add one that calls the column of ids node";
            return Err(Error::content(table.path(), None, problem).into());
        }
        Ok(nodes)
    }

    /// A cell is one node, or part of a list as Python or JSON print it.
    fn add_cell(&self, cell: &str, nodes: &mut Vec<u32>) -> Result<(), String> {
        if let Some(node) = self.find_in_csv(cell) {
            nodes.push(node);
            return Ok(());
        }
        for word in
            fields(cell).map(|word| word.trim_matches(['[', ']', '"', '\''])).filter(|word| !word.is_empty())
        {
            nodes.push(self.find(word).ok_or_else(|| absent(word))?);
        }
        Ok(())
    }

    /// Our own CSV files put an apostrophe before a name that looks like a formula.
    pub(super) fn find_in_csv(&self, cell: &str) -> Option<u32> {
        self.find(cell).or_else(|| self.find(cell.strip_prefix('\'')?))
    }
}

fn absent(label: &str) -> String {
    format!("the graph has no node {}", excerpt(label))
}
