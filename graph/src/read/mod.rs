//! Graph files, and lists of a graph's nodes.

mod coordinates;
mod dimacs;
mod doubts;
mod edge_list;
mod header;
mod node_list;
mod petit;

use crate::graph::{ArcList, Labels, check_node_count};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, MatrixMarket};
use std::path::Path;

pub(crate) fn read(builder: &GraphBuilder, path: &Path) -> Result<Graph> {
    let lines = Lines::open(path)?;
    if astragal_files::ending(path) == "gra" {
        return petit::read(builder, lines);
    }
    let (matrix_market, dimacs) = (MatrixMarket::recognises(&lines), dimacs::recognises(&lines));
    if (matrix_market || dimacs)
        && (builder.columns.is_some() || builder.weight_column.is_some() || builder.header.is_some())
    {
        let format = if dimacs { "DIMACS" } else { "Matrix Market" };
        return Err(lines
            .file_error(format!("columns and header apply to tables, and this is a {format} file"))
            .into());
    }
    let graph = match (matrix_market, dimacs) {
        (true, _) => read_matrix(builder, lines)?,
        (_, true) => dimacs::read(builder, lines)?,
        _ => edge_list::read(builder, lines)?,
    };
    match graph.nodes() {
        0 => Err(Error::content(path, None, "the graph is empty: the file lists no arcs").into()),
        _ => Ok(graph),
    }
}

/// Entry (i, j) is an arc from i to j. In a dense file, a zero is none.
fn read_matrix(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    let path = lines.path().to_owned();
    let refuse = |problem: String| Error::content(&path, None, problem);
    let matrix = MatrixMarket::new(lines)?;
    let ((rows, columns), sparse) = (matrix.shape(), matrix.is_sparse());
    if rows != columns {
        return Err(refuse(format!("an adjacency matrix must be square, not {rows} x {columns}")).into());
    }
    let builder = &builder.for_file(!matrix.is_pattern());
    if matrix.is_pattern() && builder.weights.is_some() {
        return Err(refuse("it is a pattern, and so has no weights".into()).into());
    }
    let nodes = check_node_count(rows).map_err(refuse)?;
    let mut arcs = ArcList::new(builder, builder.weights);
    arcs.both_ways &= !matrix.is_mirrored();
    matrix.for_each(
        |from, to, weight| if sparse || weight != 0.0 { arcs.push(from, to, weight) } else { Ok(()) },
    )?;
    arcs.into_graph(nodes, Labels::From(1))
}
