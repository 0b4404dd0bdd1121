//! Petit's .gra files: the numbers of nodes and edges, each node's degree, and then each one's neighbours, from 0. What
//! follows those repeats the degrees as offsets.

use super::weights::unnamed;
use crate::graph::{Labels, check_node_count};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, excerpt, fields};

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let mut numbers = Vec::new();
    'lines: while lines.advance()? {
        for word in fields(lines.text().split('#').next().unwrap_or_default()) {
            match word {
                "-1" => break 'lines,
                _ => numbers.push(
                    word.parse::<u32>()
                        .map_err(|_| lines.error(format!("{} is no count and no node", excerpt(word))))?,
                ),
            }
        }
    }
    let refuse = |problem: String| lines.file_error(problem);
    let (&[nodes, edges], rest) = numbers
        .split_first_chunk()
        .ok_or_else(|| refuse("it must start with the numbers of nodes and edges".into()))?;
    let nodes = check_node_count(nodes.into()).map_err(refuse)?;
    let (degrees, neighbours) = rest.split_at(nodes.min(rest.len()));
    let listed = [
        degrees.len() as u64,
        degrees.iter().map(|&degree| u64::from(degree)).sum(),
        neighbours.len() as u64,
    ];
    if nodes == 0 || listed != [nodes as u64, 2 * u64::from(edges), 2 * u64::from(edges)] {
        let [count, sum, ends] = listed;
        return Err(refuse(format!("it announces {nodes} nodes and {edges} edges, and has {count} degrees that add up to {sum}, and {ends} neighbours")).into());
    }
    let mut arcs = unnamed(builder, lines.path(), false)?;
    arcs.both_ways = false;
    for (from, &to) in (0..)
        .zip(degrees)
        .flat_map(|(node, &degree)| std::iter::repeat_n(node, degree as usize))
        .zip(neighbours)
    {
        let pushed = if (to as usize) < nodes {
            arcs.push(from, to, 1.0)
        } else {
            Err(format!("there is no node {to} among {nodes}, which count from 0"))
        };
        pushed.map_err(refuse)?;
    }
    arcs.into_graph(nodes, Labels::From(0))
}
