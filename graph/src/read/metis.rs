//! The format of METIS: a line `NODES EDGES [FLAGS [WEIGHTS_PER_NODE]]`, and then each node's neighbours in a line, counted
//! from 1. The three digits of the flags say whether there are sizes of nodes, weights of nodes, and weights of edges.

use super::weights::unnamed;
use super::{content, numbered_node, weight};
use crate::graph::{Labels, check_node_count};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Error, Lines, excerpt};
use std::path::Path;

struct Sizes {
    nodes: u64,
    edges: u64,
    /// The numbers in a line before its first neighbour.
    skipped: usize,
    has_weights: bool,
}

fn sizes(line: &str) -> Option<Sizes> {
    let numbers: Vec<u64> = line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let (&[nodes, edges], rest) = numbers.split_first_chunk().filter(|_| numbers.len() <= 4)?;
    let flags = rest.first().copied().unwrap_or(0);
    let per_node = u16::try_from(rest.get(1).copied().unwrap_or(1).max(1)).ok()?;
    [0, 1, 10, 11, 100, 101, 110, 111].contains(&flags).then(|| Sizes {
        nodes,
        edges,
        skipped: usize::from(flags >= 100) + usize::from(flags % 100 >= 10) * usize::from(per_node),
        has_weights: flags % 10 == 1,
    })
}

/// Whether a file that does not declare its format is valid in this one.
pub(super) fn fits(lines: &Lines) -> bool {
    let is_valid =
        |path: &Path| Lines::open(path).is_ok_and(|lines| parse(&GraphBuilder::new(), lines).is_ok());
    // A pipe cannot be read twice.
    content(lines).next().and_then(sizes).is_some_and(|sizes| sizes.edges > 0)
        && lines.path().is_file()
        && is_valid(lines.path())
}

pub(super) fn read(builder: &GraphBuilder, lines: Lines) -> Result<Graph> {
    let widths = Vec::from_iter(content(&lines).skip(1).map(|line| line.split_whitespace().count()));
    let may_list_arcs = builder.format.is_none()
        && !widths.is_empty()
        && [2, 3].iter().any(|arc| widths.iter().all(|width| width == arc));
    parse(builder, lines).map_err(|error| match error {
        crate::Error::File(Error::Content { path, line, problem, .. }) if may_list_arcs => {
            let hint = "The file's ending declares METIS; if each line is an arc, pass ‹format=edges›";
            Error::content(&path, line, format!("{problem}. {hint}")).into()
        }
        error => error,
    })
}

fn parse(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let is_comment = |line: &str| line.trim_start().starts_with(['%', '#']);
    while lines.advance()? && (is_comment(lines.text()) || lines.text().trim().is_empty()) {}
    let Sizes { nodes, edges, skipped, has_weights } = sizes(lines.text()).ok_or_else(|| {
        lines.error(format!(
            "expected METIS's NODES EDGES [FLAGS [WEIGHTS_PER_NODE]], not {}",
            excerpt(lines.text())
        ))
    })?;
    let nodes = check_node_count(nodes).map_err(|problem| lines.error(problem))?;
    let mut arcs = unnamed(builder, lines.path(), has_weights)?;
    arcs.both_ways = false;
    let (mut from, mut loops) = (0, 0);
    while lines.advance()? {
        let line = lines.text();
        if is_comment(line) || (from == nodes && line.trim().is_empty()) {
            continue;
        } else if from == nodes {
            return Err(lines
                .error(format!("the first line says {nodes} nodes, and this is one more"))
                .into());
        }
        let mut words = line.split_whitespace().skip(skipped);
        while let Some(word) = words.next() {
            let pushed = numbered_node(Some(word), nodes).and_then(|to| {
                loops += u64::from(to as usize == from);
                arcs.push(from as u32, to, if has_weights { weight(words.next())? } else { 1.0 })
            });
            pushed.map_err(|problem| lines.error(problem))?;
        }
        from += 1;
    }
    // A self-loop may be listed once.
    let listed = arcs.pushed();
    if ![listed, listed + loops].contains(&edges.saturating_mul(2)) {
        let problem = format!(
            "its first line says {edges} edges, each listed at both ends, and {listed} neighbours follow"
        );
        return Err(lines.file_error(problem).into());
    }
    let graph = arcs.into_graph(nodes, Labels::From(1))?;
    let one_way = graph.all_arcs().find(|&(_, from, to)| graph.targets(to).binary_search(&from).is_err());
    match one_way {
        Some((_, from, to)) => Err(lines
            .file_error(format!("the edge between {} and {} is listed at only one of them", from + 1, to + 1))
            .into()),
        None => Ok(graph),
    }
}
