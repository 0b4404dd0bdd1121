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
        let path = path.as_ref();
        let nodes = match self.read_names(path)? {
            Some(nodes) => nodes,
            None => self.read_cells(path)?,
        };
        if nodes.is_empty() { Err(Error::content(path, None, "it lists no nodes").into()) } else { Ok(nodes) }
    }

    /// The nodes, if each line is the whole name of one, spaces and commas included.
    fn read_names(&self, path: &Path) -> Result<Option<Vec<u32>>> {
        let (mut lines, mut nodes) = (Lines::open(path)?, Vec::new());
        while lines.advance()? {
            let line = lines.text().trim();
            let is_header = nodes.is_empty() && HEADERS.contains(&line.to_ascii_lowercase().as_str());
            match self.find_in_csv(line) {
                Some(node) => nodes.push(node),
                None if line.is_empty() || line.starts_with(['#', '%']) || is_header => {}
                None => return Ok(None),
            }
        }
        Ok(Some(nodes))
    }

    fn read_cells(&self, path: &Path) -> Result<Vec<u32>> {
        let (mut table, mut row) = (Table::new(Lines::open(path)?), Row::default());
        let (mut nodes, mut column) = (Vec::new(), None);
        while table.read(&mut row)? {
            if nodes.is_empty() && column.is_none() {
                let heads = |name: &str| {
                    row.cells().position(|cell| cell.eq_ignore_ascii_case(name) && self.find(cell).is_none())
                };
                column = HEADERS.into_iter().find_map(heads);
                if column.is_some() {
                    continue;
                }
            }
            let cells = row.cells().enumerate().filter(|cell| column.is_none_or(|column| column == cell.0));
            for (_, cell) in cells {
                match self.find_in_csv(cell) {
                    Some(node) => nodes.push(node),
                    // Lists as Python or JSON print them.
                    None => {
                        for word in fields(cell)
                            .map(|word| word.trim_matches(['[', ']', '"', '\'']))
                            .filter(|word| !word.is_empty())
                        {
                            let absent =
                                || table.error(&row, format!("the graph has no node {}", excerpt(word)));
                            nodes.push(self.find(word).ok_or_else(absent)?);
                        }
                    }
                }
            }
        }
        Ok(nodes)
    }

    /// Our own CSV files put an apostrophe before a name that looks like a formula.
    fn find_in_csv(&self, cell: &str) -> Option<u32> {
        self.find(cell).or_else(|| self.find(cell.strip_prefix('\'')?))
    }
}
