//! A look inside the memory while it is given the first queries in turn.

use super::tables::Vectors;
use super::{item_cells, title_of};
use crate::console::note;
use crate::failure::Failure;
use crate::plot::write_raster;
use astragal_files::write_whole;
use astragal_gpu_runtime::Device;
use astragal_learn::spiking::AssociativeMemory;
use ndarray::ArrayView2;
use std::path::PathBuf;

const QUERIES_SHOWN: usize = 4;
const ITEMS_FOR_A_QUERY: usize = 2;

/// More would not fit in the plot.
const MOST_PROBES: usize = 100;

/// The most steps of probed neurons, each of which may leave a spike to be held, written and drawn.
const MOST_NEURON_STEPS: usize = 1 << 25;

/// The items at these rows of the file, each once.
pub(super) fn chosen(rows: &[usize], index: &Vectors) -> Result<Vec<usize>, Failure> {
    let mut items = Vec::new();
    for &row in rows {
        let refuse = |problem: &str| Failure::of_flag("probe", &row.to_string(), problem);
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
    [decoded, spikes, raster]: &[PathBuf; 3],
    memory: &AssociativeMemory,
    device: &Device,
    chosen: &[usize],
    [index, queries]: [&Vectors; 2],
    steps: u32,
) -> Result<(), Failure> {
    let shown = queries.rows.len().min(QUERIES_SHOWN);
    let cues = queries.values.slice(ndarray::s![..shown, ..]);
    let items = if chosen.is_empty() { most_driven(index, cues) } else { chosen.to_vec() };
    let most = (MOST_NEURON_STEPS / (shown * items.len() * memory.decoders().ncols())) as u32;
    if steps > most {
        note(format!(
            "the probes see each query for {most} of its {steps} steps; fewer items in --probe allow more"
        ));
    }
    let mut simulation = memory.start(device, &items)?;
    for cue in cues.rows().into_iter().map(|cue| cue.to_vec()) {
        (0..steps.min(most)).try_for_each(|_| simulation.step(&cue).map(drop))?;
    }
    let probes = simulation.probes();
    write_whole(decoded, |file| {
        writeln!(file, "item,name,step,value")?;
        probes.iter().try_for_each(|probe| {
            let (item, mut values) = (item_cells(index, probe.item), probe.decoded.iter().enumerate());
            values.try_for_each(|(step, value)| writeln!(file, "{item},{step},{value:?}"))
        })
    })?;
    write_whole(spikes, |file| {
        writeln!(file, "item,name,step,neuron")?;
        probes.iter().try_for_each(|probe| {
            let item = item_cells(index, probe.item);
            probe
                .spikes
                .events
                .iter()
                .try_for_each(|spike| writeln!(file, "{item},{},{}", spike.step, spike.neuron))
        })
    })?;
    let rows: Vec<_> = queries.rows[..shown].iter().map(usize::to_string).collect();
    let title = if shown == 1 {
        format!("Query {}", rows[0])
    } else {
        format!("Queries {} in turn", rows.join(", "))
    };
    let named: Vec<_> = probes.iter().map(|probe| (title_of(index, probe.item), probe)).collect();
    write_raster(raster, &title, &named)
}
