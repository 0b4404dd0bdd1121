//! Files that say where a graph's nodes are.

use crate::{Graph, Result};
use astragal_files::{Error, Lines, Row, Table, Width, excerpt};
use ndarray::Array2;
use std::path::Path;

impl Graph {
    /// Reads a row of coordinates for each node: from a table of a label and x, y and perhaps z, or from DIMACS's lines
    /// `v NODE X Y`. Rows of other nodes are passed over.
    pub fn read_coordinates(&self, path: impl AsRef<Path>) -> Result<Array2<f64>> {
        let lines = Lines::open(path.as_ref())?;
        let is_dimacs = lines.ahead().any(|line| line.starts_with("p aux"));
        let mut dialect = self.dialect();
        dialect.header = is_dimacs.then_some(false);
        let mut table = Table::new(lines, dialect, Width::Several, &|row| header(row).is_some())?;
        let unknown =
            "a header must name the columns x and y, in a plane with one unit, beside that of the nodes";
        // The columns of the label and of the coordinates.
        let (label, axes) = match table.header() {
            _ if is_dimacs => (1, vec![2, 3]),
            Some(row) => header(row).ok_or_else(|| table.error(row, unknown))?,
            None => (0, Vec::from_iter(1..table.head().front().map_or(0, Row::len))),
        };
        let (mut row, mut rows) = (Row::default(), vec![None; self.nodes()]);
        while table.read(&mut row)? {
            if is_dimacs && row.get(0) != Some("v") {
                continue;
            } else if !(2..=3).contains(&axes.len()) {
                return Err(table.error(&row, "a row needs a node and 2 or 3 coordinates").into());
            }
            let name = table.text(&row, label)?;
            if let Some(node) = self.find_in_csv(name) {
                let point =
                    axes.iter().map(|&column| table.number(&row, column)).collect::<Result<Vec<_>, _>>()?;
                if let Some(bad) = point.iter().find(|part| !part.is_finite()) {
                    return Err(table.error(&row, format!("a coordinate must be finite, not {bad}")).into());
                }
                if rows[node as usize].replace(point.clone()).is_some_and(|earlier| earlier != point) {
                    return Err(table
                        .error(&row, format!("the node {} has other coordinates above", excerpt(name)))
                        .into());
                }
            }
        }
        match (0..).zip(&rows).find(|(_, point)| point.is_none()) {
            Some((node, _)) => Err(Error::content(
                path.as_ref(),
                None,
                format!("it has no coordinates for the node {}", excerpt(&self.label(node).to_string())),
            )
            .into()),
            None => {
                let shape = (rows.len(), axes.len());
                Ok(Array2::from_shape_vec(shape, rows.into_iter().flatten().flatten().collect())
                    .expect("the rows are alike"))
            }
        }
    }
}

fn header(row: &Row) -> Option<(usize, Vec<usize>)> {
    let axes = Vec::from_iter([row.find("x")?, row.find("y")?].into_iter().chain(row.find("z")));
    let named = ["node", "id", "osmid", "name", "label"].into_iter().find_map(|name| row.find(name));
    Some((named.or((0..row.len()).find(|column| !axes.contains(column)))?, axes))
}
