//! The outputs of a run.

use super::{Findings, Influence, Scored};
use crate::prelude::*;
use astragal_graph::Graph;

/// The files that only some settings ask for.
pub(super) fn optional_files(settings: &Influence) -> impl Iterator<Item = &str> {
    let sets =
        ["sets.offsets.npy", "sets.members.npy", "sets.nodes.csv"].into_iter().filter(|_| settings.save_sets);
    sets.chain(settings.simulations().map(|_| "reach.csv"))
        .chain(settings.baselines.then_some("baselines.csv"))
}

pub(super) fn write(out: &mut Outputs, graph: &Graph, findings: &Findings) -> Result<()> {
    let Findings { search, main, baselines, sets, .. } = findings;
    let (id, nodes) = (|node: u32| graph.label(node).to_string(), 0..graph.nodes() as u32);
    let seed_rows = |scored: &Scored| {
        let seeds = scored.seeds.iter().enumerate();
        Vec::from_iter(seeds.map(|(rank, &node)| cells![rank + 1, id(node), scored.spread_by_k.get(rank)]))
    };
    out.table("seeds", cells!["k", "node", "spread", "error"], seed_rows(main))?;
    if !baselines.is_empty() {
        let rows = baselines
            .iter()
            .flat_map(|(name, scored)| seed_rows(scored).into_iter().map(move |row| cells![name, row]));
        out.table("baselines", cells!["baseline", "k", "node", "spread", "error"], rows)?;
    }
    if let Some(cascades) = &main.cascades {
        let rows = nodes.clone().map(|node| cells![id(node), cascades.chance(node)]);
        out.table("reach", cells!["node", "chance", "error"], rows)?;
    }
    if let Some(sets) = sets {
        out.array("sets.offsets", sets.offsets(), "", ["set"])?;
        out.array("sets.members", sets.members(), "", ["member"])?;
        out.table("sets.nodes", cells!["index", "node"], nodes.map(|node| cells![node, id(node)]))?;
    }

    let named = baselines.iter().map(|(name, scored)| (*name, scored));
    let curves = [(if search.is_some() { "greedy" } else { "given seeds" }, main)].into_iter().chain(named);
    let plot = curves.fold(
        Curves::new("Spread against k", "seeds", "nodes reached").counted(),
        |plot, (name, scored)| {
            plot.with(
                &name.replace('_', " "),
                (1..).map(f64::from).zip(scored.spread_by_k.iter().map(|spread| spread.value)),
            )
        },
    );
    out.plot("spread", plot)
}
