//! The format of the DIMACS challenges: comments `c`, one line `p KIND NODES ARCS`, and then arcs `a FROM TO ...` or
//! undirected edges `e FROM TO`. PACE writes an edge without the `e`. Nodes count from 1.

use super::weights::{Field, choose};
use super::{numbered_node, weight};
use crate::graph::{ArcList, Labels, check_node_count, whole_number};
use crate::{Graph, GraphBuilder, Result};
use astragal_files::{Lines, excerpt};
use std::collections::BTreeSet;

/// The lines that describe nodes, geometry, parameters, queries and solutions.
const OTHER_LINES: [&str; 10] = ["n", "d", "v", "x", "s", "t", "f", "q", "l", "b"];

fn is_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| "c#%".contains(first))
}

pub(super) fn recognises(lines: &Lines) -> bool {
    let mut content = lines.ahead().filter(|line| !is_comment(line)).map(str::split_whitespace);
    match Vec::from_iter(content.next().into_iter().flatten())[..] {
        ["p", "sp" | "max" | "min" | "asn" | "edge" | "col" | "tw" | "cnf", _, ..] => true,
        ["p", _, nodes, _] if whole_number(nodes).is_some() => content.next().is_some_and(|mut words| {
            words.next().is_some_and(|word| ["a", "e", "n"].contains(&word) || whole_number(word).is_some())
        }),
        _ => false,
    }
}

pub(super) fn read(builder: &GraphBuilder, mut lines: Lines) -> Result<Graph> {
    while lines.advance()? && is_comment(lines.text()) {}
    let sizes = match lines.text().split_whitespace().collect::<Vec<_>>()[..] {
        ["p", "cnf" | "wcnf", ..] => {
            return Err(lines.error("this is a formula in DIMACS's CNF, and no graph").into());
        }
        ["p", _, nodes, arcs] => nodes.parse::<u64>().ok().zip(arcs.parse::<u64>().ok()),
        _ => None,
    };
    let (nodes, promised) = sizes
        .ok_or_else(|| lines.error(format!("expected p sp NODES ARCS, not {}", excerpt(lines.text()))))?;
    let nodes = check_node_count(nodes).map_err(|problem| lines.error(problem))?;
    let is_flow = lines.text().split_whitespace().nth(1) == Some("min");

    // The arcs, and the place of the weight among the numbers after their ends. The first arc shows what there is.
    let start = |lines: &Lines, numbers: usize| {
        let names = if is_flow { &["low", "capacity", "cost"][..] } else { &["weight"][..numbers.min(1)] };
        let place =
            choose(builder, lines.path(), &Vec::from_iter(names.iter().copied().map(Field::of_numbers)))?;
        Ok::<_, crate::Error>((ArcList::of_file(builder, lines.path(), place.is_some()), place))
    };
    let (mut started, mut skipped, mut has_arcs) = (None, BTreeSet::new(), false);
    while lines.advance()? {
        let mut words = lines.text().split_whitespace().peekable();
        let is_undirected = match words.next_if(|word| whole_number(word).is_none()) {
            _ if is_comment(lines.text()) => continue,
            Some("a") => false,
            Some("e") | None => true,
            Some(kind) => {
                let unknown =
                    || lines.error(format!("expected a FROM TO WEIGHT, not {}", excerpt(lines.text())));
                skipped.insert(OTHER_LINES.into_iter().find(|&other| other == kind).ok_or_else(unknown)?);
                continue;
            }
        };
        let (arcs, place) = match &mut started {
            Some(started) => started,
            None => started.insert(start(&lines, words.clone().skip(2).count())?),
        };
        has_arcs |= !is_undirected;
        arcs.declare_undirected(is_undirected);
        let mut arc = || {
            let (from, to) = (numbered_node(words.next(), nodes)?, numbered_node(words.next(), nodes)?);
            arcs.push(from, to, place.map_or(Ok(1.0), |place| weight(words.nth(place)))?)
        };
        arc().map_err(|problem| lines.error(problem))?;
    }
    let (mut arcs, _) = started.map_or_else(|| start(&lines, 1), Ok)?;
    // Some files of edges count each in both directions, and some list each in both.
    let listed = arcs.pushed();
    if promised != listed && (has_arcs || (promised != 2 * listed && promised.saturating_mul(2) != listed)) {
        return Err(lines.file_error(format!("its p line says {promised} arcs, and {listed} follow")).into());
    }
    if !skipped.is_empty() {
        arcs.note(
            None,
            format!("the lines that start with {} are left out", Vec::from_iter(skipped).join(" or ")),
        );
    }
    arcs.into_graph(nodes, Labels::From(1))
}
