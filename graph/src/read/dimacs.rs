//! The format of the DIMACS challenges: comments `c`, one line `p KIND NODES ARCS`, and then arcs `a FROM TO WEIGHT`
//! or undirected edges `e FROM TO`. Nodes count from 1.

use crate::graph::{ArcList, Labels, check_node_count};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, excerpt};

fn is_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| "c#%".contains(first))
}

pub(super) fn recognises(lines: &Lines) -> bool {
    let mut content = lines.ahead().filter(|line| !is_comment(line));
    let first: Vec<_> = content.next().unwrap_or_default().split_whitespace().collect();
    let listed = |line: &str| matches!(line.split_whitespace().next(), Some("a" | "e"));
    match first[..] {
        ["p", "sp", ..] => true,
        ["p", _, _, _] => content.next().is_some_and(listed),
        // Such a file is refused below, and not taken for a table of the node "a".
        _ => {
            first.len() == 4
                && first[0] == "a"
                && lines.path().extension().is_some_and(|ending| ending == "gr")
        }
    }
}

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    while lines.advance()? && is_comment(lines.text()) {}
    let sizes = match lines.text().split_whitespace().collect::<Vec<_>>()[..] {
        ["p", _, nodes, arcs] => nodes.parse::<u64>().ok().zip(arcs.parse::<u64>().ok()),
        _ => None,
    };
    let (nodes, promised) = sizes
        .ok_or_else(|| lines.error(format!("expected p sp NODES ARCS, not {}", excerpt(lines.text()))))?;
    let nodes = check_node_count(nodes).map_err(|problem| lines.error(problem))?;

    let first = lines.ahead().find(|line| !is_comment(line));
    let builder = &builder.for_file(first.is_some_and(|line| line.split_whitespace().count() > 3));
    let mut arcs = ArcList::new(builder, builder.weights);
    let mut first_kind = None;
    while lines.advance()? {
        if is_comment(lines.text()) {
            continue;
        }
        let mut words = lines.text().split_whitespace();
        let undirected = match words.next() {
            Some("a") => false,
            Some("e") => true,
            _ => {
                return Err(lines
                    .error(format!("expected a FROM TO WEIGHT, not {}", excerpt(lines.text())))
                    .into());
            }
        };
        if *first_kind.get_or_insert(undirected) != undirected {
            return Err(lines.error("the file mixes arcs (a) and edges (e)").into());
        }
        arcs.both_ways |= undirected;
        let mut arc = || {
            let (from, to) = (node(words.next(), nodes)?, node(words.next(), nodes)?);
            let weight = if arcs.is_weighted() { weight(words.next())? } else { 1.0 };
            arcs.push(from, to, weight)
        };
        arc().map_err(|problem| lines.error(problem))?;
    }
    // Some files of edges count each in both directions.
    let listed = arcs.pushed();
    if promised != listed && (first_kind != Some(true) || promised != 2 * listed) {
        return Err(lines.file_error(format!("its p line says {promised} arcs, and {listed} follow")).into());
    }
    arcs.into_graph(nodes, Labels::From(1))
}

fn node(word: Option<&str>, nodes: usize) -> Result<u32, String> {
    let word = word.ok_or("an arc needs two nodes")?;
    let number = word.parse::<u32>().ok().filter(|&number| (1..=nodes).contains(&(number as usize)));
    number
        .map(|number| number - 1)
        .ok_or_else(|| format!("{} is not a node from 1 to {nodes}", excerpt(word)))
}

fn weight(word: Option<&str>) -> Result<f64, String> {
    let word = word.ok_or("the arc has no weight")?;
    word.parse().map_err(|_| format!("{} is not a number", excerpt(word)))
}
