//! A look inside the memory while it is given the first queries in turn.

use super::tables::Vectors;
use super::{item_cells, title_of};
use crate::plot::Raster;
use crate::prelude::*;
use astragal_learn::spiking::AssociativeMemory;
use ndarray::ArrayView2;

const QUERIES_SHOWN: usize = 4;
const ITEMS_FOR_A_QUERY: usize = 2;

/// More would not fit in the plot.
const MOST_PROBES: usize = 100;

/// The most steps of probed neurons, each of which may leave a spike to be held, written and drawn.
const MOST_NEURON_STEPS: usize = 1 << 25;

/// The items at these rows of the file, each once.
pub(super) fn chosen(rows: &[usize], index: &Vectors) -> Result<Vec<usize>> {
    let mut items = Vec::new();
    for &row in rows {
        let refuse = |problem: &str| Error::of_setting("probe", &row.to_string(), problem);
        let item = index.place_of(row).ok_or_else(|| refuse("no item has this row, counted from 0"))?;
        add_once(&mut items, item);
        if items.len() > MOST_PROBES {
            return Err(refuse(&format!("at most {MOST_PROBES} items can be probed")));
        }
    }
    Ok(items)
}

fn add_once(items: &mut Vec<usize>, item: usize) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn most_driven(index: &Vectors, cues: ArrayView2<'_, f32>) -> Vec<usize> {
    let mut items = Vec::new();
    for cue in cues.rows() {
        let rows = index.values.rows().into_iter();
        let drives: Vec<f32> = rows.map(|row| row.iter().zip(cue).map(|(a, b)| a * b).sum()).collect();
        let mut order: Vec<_> = (0..drives.len()).collect();
        order.sort_by(|&a, &b| drives[b].total_cmp(&drives[a]));
        order.into_iter().take(ITEMS_FOR_A_QUERY).for_each(|item| add_once(&mut items, item));
    }
    items
}

/// Writes the decoded values, the spikes and their plot.
pub(super) fn write(
    session: &Session<'_>,
    out: &mut Outputs,
    memory: &AssociativeMemory,
    chosen: &[usize],
    [index, queries]: [&Vectors; 2],
    steps: u32,
) -> Result<()> {
    if !["decoded.csv", "spikes.csv", "raster.png"].into_iter().any(|name| out.wants(name)) {
        return Ok(());
    }
    let shown = queries.rows.len().min(QUERIES_SHOWN);
    let cues = queries.values.slice(ndarray::s![..shown, ..]);
    let items = if chosen.is_empty() { most_driven(index, cues) } else { chosen.to_vec() };
    let most = (MOST_NEURON_STEPS / (shown * items.len() * memory.decoders().ncols())) as u32;
    if steps > most {
        session.note(
            NoteKind::Output,
            format!(
                "the probes see each query for {most} of its {steps} steps; fewer items in ‹probe› allow more"
            ),
        );
    }
    let mut simulation = memory.start(session.device()?, &items)?;
    for cue in cues.rows().into_iter().map(|cue| cue.to_vec()) {
        (0..steps.min(most)).try_for_each(|_| simulation.step(&cue).map(drop))?;
    }
    let probes = simulation.probes();
    let values = probes.iter().flat_map(|probe| {
        probe
            .decoded
            .iter()
            .enumerate()
            .map(|(step, value)| cells![item_cells(index, probe.item), step, value])
    });
    out.table("decoded", cells!["item", "name", "step", "value"], values)?;
    let spikes = probes.iter().flat_map(|probe| {
        probe
            .spikes
            .events
            .iter()
            .map(|spike| cells![item_cells(index, probe.item), spike.step, spike.neuron])
    });
    out.table("spikes", cells!["item", "name", "step", "neuron"], spikes)?;
    let rows: Vec<_> = queries.rows[..shown].iter().map(usize::to_string).collect();
    let title = if shown == 1 {
        format!("Query {}", rows[0])
    } else {
        format!("Queries {} in turn", rows.join(", "))
    };
    let probes = probes.iter().map(|probe| (title_of(index, probe.item), probe.clone())).collect();
    out.plot("raster", Raster { title, probes })
}
