//! The files of a run.

use super::{Arguments, Findings, Scored};
use crate::failure::Failure;
use crate::plot::{Axes, Curves};
use crate::solving::estimate_cells;
use astragal_files::{csv_cell, write_whole};
use astragal_graph::Graph;
use std::io::{self, Write};
use std::path::Path;

const SEEDS: &str = "seeds.csv";
const PLOT: &str = "spread.png";
const REACH: &str = "reach.csv";
const BASELINES: &str = "baselines.csv";
const SETS: [&str; 3] = ["sets.offsets.npy", "sets.members.npy", "sets.nodes.csv"];

/// Refuses to run where a result would replace an input.
pub(super) fn spare_inputs(arguments: &Arguments, folder: &Path) -> Result<(), Failure> {
    let mut names = vec![SEEDS, PLOT];
    names.extend(arguments.simulations().map(|_| REACH));
    names.extend(arguments.baselines.then_some(BASELINES));
    names.extend(SETS.iter().filter(|_| arguments.save_sets));
    crate::solving::spare_inputs(arguments.inputs(), Some(folder), &names)
}

pub(super) fn write(folder: &Path, graph: &Graph, findings: &Findings) -> Result<(), Failure> {
    let Findings { search, main, baselines, sets, .. } = findings;
    if main.seeds.is_empty() {
        return Ok(());
    }
    let table = |name, header: &str, rows: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        write_whole(folder.join(name), |file| writeln!(file, "{header}").and_then(|()| rows(file)))
    };
    let id = |node: u32| csv_cell(&graph.label(node).to_string()).into_owned();
    let seed_rows = |file: &mut dyn Write, start: &str, scored: &Scored| {
        scored.seeds.iter().enumerate().try_for_each(|(rank, &node)| {
            writeln!(
                file,
                "{start}{},{},{}",
                rank + 1,
                id(node),
                estimate_cells(scored.spread_by_k.get(rank).copied())
            )
        })
    };

    table(SEEDS, "k,node,spread,error", &|file| seed_rows(file, "", main))?;
    if !baselines.is_empty() {
        table(BASELINES, "baseline,k,node,spread,error", &|file| {
            baselines.iter().try_for_each(|(name, scored)| seed_rows(file, &format!("{name},"), scored))
        })?;
    }
    if let Some(cascades) = &main.cascades {
        table(REACH, "node,chance,error", &|file| {
            (0..graph.nodes() as u32)
                .try_for_each(|node| writeln!(file, "{},{}", id(node), estimate_cells(cascades.chance(node))))
        })?;
    }
    if let Some(sets) = sets {
        let [offsets, members, nodes] = SETS;
        sets.write_npy(folder.join(offsets), folder.join(members))?;
        table(nodes, "index,node", &|file| {
            (0..graph.nodes() as u32).try_for_each(|node| writeln!(file, "{node},{}", id(node)))
        })?;
    }

    let named = baselines.iter().map(|(name, scored)| (*name, scored));
    let curves = [(if search.is_some() { "greedy" } else { "given seeds" }, main)].into_iter().chain(named);
    let curves = curves.map(|(name, scored)| {
        let points = (1..).map(f64::from).zip(scored.spread_by_k.iter().map(|spread| spread.value));
        (name.replace('_', " "), points.collect())
    });
    let plot = Curves {
        title: "Spread against k",
        across: "seeds",
        up: "nodes reached",
        axes: Axes::Counted,
        curves: curves.collect(),
    };
    plot.write(&folder.join(PLOT))
}
