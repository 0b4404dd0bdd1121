//! Lists of each node's neighbours: in one line, in several as NetworkX writes them, and as LGL.

use super::attributes::Edges;
use super::networkx::{Cells, is_comment, set_attributes};
use super::weights::unnamed;
use super::{Format, content, edge_list, names};
use crate::graph::Labeller;
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, excerpt, fields};
use std::collections::HashSet;

/// Whether a file starts as NetworkX's adjacency lists do: with a comment on the program, and one on the time.
pub(super) fn has_banner(lines: &Lines) -> bool {
    let mut top = lines.ahead();
    top.next().is_some_and(|line| line.starts_with('#'))
        && top.next().is_some_and(|line| line.starts_with("# GMT "))
}

/// Whether the lines start as `NODE: NEIGHBOUR, ...` does.
fn has_colons(lines: &Lines) -> bool {
    let starts_so = |line: &str| line.split_whitespace().next().is_some_and(|word| word.ends_with(':'));
    content(lines).all(starts_so)
}

/// Whether the lines have such colons and a neighbour has a line of its own, which tells a list from lines of `KEY: VALUE`.
pub(super) fn lists_with_colons(lines: &Lines) -> bool {
    let words = || content(lines).flat_map(fields);
    has_colons(lines) && {
        let nodes = HashSet::<_>::from_iter(words().filter_map(|word| word.strip_suffix(':')));
        words().any(|word| nodes.contains(word))
    }
}

/// Only in the list of several lines does a neighbour have attributes.
pub(super) fn kind(lines: &Lines) -> Format {
    match content(lines).any(|line| line.ends_with('}')) {
        true => Format::MultilineAdjacencyList,
        false => Format::AdjacencyList,
    }
}

/// Moves to the next line with nodes. The comments of a banner end at line `banner`.
fn advance(builder: &GraphBuilder, lines: &mut Lines, banner: usize) -> Result<bool> {
    while lines.advance()? {
        let is_banner = lines.number() <= banner && lines.text().starts_with('#');
        if !is_banner && !lines.text().trim().is_empty() && !is_comment(builder, lines, true)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn banner_lines(lines: &Lines) -> usize {
    if has_banner(lines) { 3 } else { 0 }
}

/// `NODE NEIGHBOUR ...`, or `NODE: NEIGHBOUR, ...`.
pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (cells, banner) = (Cells::of(builder, &lines), banner_lines(&lines));
    let has_colons = banner == 0 && has_colons(&lines);
    let (mut arcs, mut labeller) = (unnamed(builder, lines.path(), false)?, Labeller::default());
    arcs.declare_undirected(edge_list::says_undirected(&lines));
    let (mut heads, mut is_first) = (HashSet::new(), true);
    while advance(builder, &mut lines, banner)? {
        if std::mem::take(&mut is_first) && builder.dialect.header == Some(true) {
            continue;
        }
        let line = lines.text();
        let row = match line
            .split_once(": ")
            .or(line.split_once(":\t"))
            .or(line.trim_end().strip_suffix(':').map(|node| (node, "")))
            .filter(|_| has_colons)
        {
            Some((node, rest)) => Vec::from_iter([node.trim()].into_iter().chain(fields(rest))),
            None if line.contains('"') => {
                return Err(lines.error("an adjacency list cannot have quotes").into());
            }
            None => cells.split(line),
        };
        let mut take = || {
            let Some((node, neighbours)) = row.split_first() else { return Ok(()) };
            let from = labeller.code(node)?;
            // NetworkX gives each node one line, and does not quote the spaces in a name.
            if banner > 0 && !heads.insert(from) {
                return Err(format!(
                    "{} starts an earlier line too. Save names that hold the separator as GraphML",
                    excerpt(node)
                ));
            }
            neighbours.iter().try_for_each(|neighbour| arcs.push(from, labeller.code(neighbour)?, 1.0))
        };
        take().map_err(|problem| lines.error(problem))?;
    }
    if banner > 0 && heads.len() < labeller.len() {
        let problem = "NetworkX gives each node a line, and some have none. The file is cut short, or its names hold the separator";
        return Err(lines.file_error(problem).into());
    }
    names::into_graph(builder, lines.path(), labeller, arcs)
}

/// `NODE DEGREE`, and then so many lines `NEIGHBOUR {ATTRIBUTES}`.
pub(super) fn read_multiline(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (cells, banner) = (Cells::of(builder, &lines), banner_lines(&lines));
    let (mut edges, mut labeller, mut from, mut left) = (Edges::default(), Labeller::default(), 0, 0u64);
    while advance(builder, &mut lines, banner)? {
        let mut take = |row: &[&str]| match (left, row) {
            (0, [node, degree]) => {
                left = degree.parse().map_err(|_| format!("{} is no degree", excerpt(degree)))?;
                labeller.code(node).map(|node| from = node)
            }
            (1.., [node, attributes @ ..]) if attributes.len() < 2 => {
                left -= 1;
                attributes.iter().try_for_each(|cell| set_attributes(&mut edges, cell))?;
                edges.push([from, labeller.code(node)?], false, lines.number())
            }
            _ => Err(format!("expected a node and its degree or attributes, not {}", excerpt(lines.text()))),
        };
        take(&cells.split(lines.text())).map_err(|problem| lines.error(problem))?;
    }
    if left > 0 {
        return Err(lines.file_error(format!("it ends before {left} neighbours of its last node")).into());
    }
    names::into_graph(builder, lines.path(), labeller, edges.into_arcs(builder, lines.path())?)
}

/// `# NODE`, and then lines `NEIGHBOUR [WEIGHT]`. The format is undirected.
pub(super) fn read_lgl(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    let (mut edges, mut labeller, mut from) = (Edges::default(), Labeller::default(), None);
    while lines.advance()? {
        let mut take = |row: &[&str]| match (row, from) {
            ([], _) => Ok(()),
            (["#", node], _) => labeller.code(node).map(|node| from = Some(node)),
            ([node, weight @ ..], Some(from)) if weight.len() < 2 => {
                weight.iter().try_for_each(|cell| set_attributes(&mut edges, cell))?;
                edges.push([from, labeller.code(node)?], true, lines.number())
            }
            _ => Err(format!("expected # NODE or NEIGHBOUR [WEIGHT], not {}", excerpt(lines.text()))),
        };
        take(&Vec::from_iter(lines.text().split_whitespace())).map_err(|problem| lines.error(problem))?;
    }
    names::into_graph(builder, lines.path(), labeller, edges.into_arcs(builder, lines.path())?)
}
