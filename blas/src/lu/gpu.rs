//! The blocked LU on a GPU.
//!
//! Pivots are found one after another, so a *panel* of columns is slow to factor, and keeps only a few multiprocessors busy.
//! The next panel is therefore updated first. While it is factored, a second stream updates the rest of the matrix.
//! Far-off columns wait for several panels, since a product with more terms spends less of its time on moving its target.

use crate::block::{Block, pieces};
use crate::chain::OnGpu;
use crate::gpu::{Kernel, size};
use crate::{Real, Result};
use astragal_gpu_runtime::{Buffer, Device};

const PANEL: usize = 128;

/// The columns whose panels update the far-off columns together.
const GROUP: usize = 4 * PANEL;

/// The columns after the start of a group that are not far off. They keep the GPU busy while a panel is factored.
const NEAR: usize = 28 * PANEL;

/// The columns that one block factors at a time, where there is no cluster.
const STRIP: usize = 8;

/// The most threads of a block of the cluster.
const THREADS: usize = 512;

pub(crate) fn source<T: Real>() -> String {
    crate::gpu::source::<T>(&[("PANEL", PANEL)], include_str!("blocked.cu"))
}

/// The kernel of a cluster whose threads have so many rows each: 1, 2 or 4.
pub(crate) fn cluster_source<T: Real>(rows: usize) -> String {
    crate::gpu::source::<T>(&[("PANEL", PANEL), ("ROWS", rows)], include_str!("panel.cu"))
}

/// A panel, and the address of its swaps: for each column the row of its pivot, counted from the panel's top.
#[derive(Clone, Copy)]
struct Panel<T> {
    entries: Block<T>,
    swaps: u64,
}

/// Factors a square, column-major block in place, and gives the row that each step swapped in.
///
/// # Safety
/// The block must be lent to the device's stream for writing.
pub(super) unsafe fn factor<T: Real>(
    device: &Device,
    matrix: Block<T>,
    uses_clusters: bool,
) -> Result<Vec<u32>> {
    let (order, main) = (matrix.rows(), OnGpu::new(device, device.stream()));
    let mut swaps = Buffer::<u32>::zeros(device, &[order])?;
    let address = swaps.raw_mut(&main.stream)?;
    let side = OnGpu::new(device, device.new_stream()?);
    let mut clusters = Clusters { device, kernels: [None, None, None], are_there: uses_clusters };
    let panel_at = |start: usize| Panel {
        entries: matrix.with_rows(start..order).with_columns(start..order.min(start + PANEL)),
        swaps: address + 4 * start as u64,
    };

    // SAFETY: all blocks are parts of the matrix. The streams work on different columns, apart from the panel that both only
    // read, and each waits for the other before it takes over columns.
    let mut work = || unsafe {
        factor_panel(&main, &mut clusters, panel_at(0))?;
        for columns in pieces(order, PANEL) {
            let (panel, rows) = (panel_at(columns.start), matrix.with_rows(columns.start..order));
            let next = columns.end..order.min(columns.end + PANEL);
            main.stream.wait(&side.stream.record()?)?;
            update(&main, panel, rows.with_columns(next.clone()))?;
            side.stream.wait(&main.stream.record()?)?;
            if !next.is_empty() {
                factor_panel(&main, &mut clusters, panel_at(next.start))?;
            }
            move_rows(&side, panel, rows.with_columns(0..columns.start))?;
            let group = columns.start / GROUP * GROUP..columns.end;
            let far = if group.start + NEAR + 2 * GROUP < order { group.start + NEAR } else { order };
            update(&side, panel, rows.with_columns(next.end..far))?;
            if group.len() == GROUP {
                let from = |start: usize| matrix.with_rows(start..order);
                for start in group.clone().step_by(PANEL) {
                    move_rows(&side, panel_at(start), from(start).with_columns(far..order))?;
                }
                let rows = from(group.start);
                super::eliminate(&side, rows.with_columns(group), rows.with_columns(far..order))?;
            }
            // The host stays close behind the GPU, so that an interrupt is heeded soon.
            if columns.end.is_multiple_of(16 * PANEL) {
                side.stream.synchronize()?;
            }
        }
        Ok(())
    };
    // The matrix may be freed after an error, so the second stream has to end in any case.
    let outcome: Result<()> = work();
    side.stream.synchronize()?;
    outcome?;
    Ok((0..).zip(swaps.to_vec()?).map(|(step, row)| step / PANEL as u32 * PANEL as u32 + row).collect())
}

/// Whether the GPU has clusters, and its compiler the instructions with which their blocks talk.
pub(super) fn has_clusters(device: &Device) -> bool {
    device.info().compute_capability.is_some_and(|it| it.0 == 9)
        && device.compiler().is_some_and(|it| it.version() >= (12, 1))
}

/// The kernels for 1, 2 and 4 rows in each thread, with the most blocks of each, once they are needed.
struct Clusters<'d> {
    device: &'d Device,
    kernels: [Option<(Kernel, usize)>; 3],
    are_there: bool,
}

impl Clusters<'_> {
    /// A kernel that holds so many rows, with its blocks and their threads.
    fn for_rows<T: Real>(&mut self, rows: usize) -> Result<Option<(&Kernel, usize, usize)>> {
        for (kernel, each) in self.kernels.iter_mut().zip([1, 2, 4]) {
            let threads = rows.div_ceil(each);
            if !self.are_there || threads > 16 * THREADS {
                continue;
            }
            let (kernel, most_blocks) = match kernel {
                Some(known) => known,
                None => {
                    let found = Kernel::new(self.device, &cluster_source::<T>(each), "factor_panel")?;
                    kernel.insert(
                        found
                            .with_shared(32 / each * (PANEL - 32 / each) * size_of::<T>())
                            .in_one_cluster(THREADS)?,
                    )
                }
            };
            let blocks =
                threads.div_ceil(PANEL).next_power_of_two().min(1 << (*most_blocks).clamp(1, 16).ilog2());
            if threads <= blocks * THREADS {
                return Ok(Some((kernel, blocks, threads.div_ceil(blocks).next_multiple_of(32).max(PANEL))));
            }
        }
        Ok(None)
    }
}

unsafe fn factor_panel<T: Real>(
    gpu: &OnGpu<'_, T>,
    clusters: &mut Clusters<'_>,
    panel: Panel<T>,
) -> Result<()> {
    let Panel { entries, swaps } = panel;
    // SAFETY: the arguments match, the caller answers for the panel, and its parts do not overlap.
    unsafe {
        if let Some((kernel, blocks, threads)) = clusters.for_rows::<T>(entries.rows())? {
            kernel.launch(blocks, threads, &[entries.arg(), swaps.into()])?;
            return move_rows(gpu, panel, entries);
        }
        for columns in pieces(entries.columns(), STRIP) {
            let arguments = [entries.arg(), size(columns.start), size(columns.end), swaps.into()];
            gpu.kernel("factor_strip", source::<T>)?.launch(1, 1024, &arguments)?;
            let rows = entries.with_rows(columns.start..entries.rows());
            super::eliminate(
                gpu,
                rows.with_columns(columns.clone()),
                rows.with_columns(columns.end..entries.columns()),
            )?;
        }
    }
    Ok(())
}

/// Takes some columns to the right of a panel through its steps.
unsafe fn update<T: Real>(gpu: &OnGpu<'_, T>, panel: Panel<T>, columns: Block<T>) -> Result<()> {
    // SAFETY: the caller answers for both.
    unsafe { move_rows(gpu, panel, columns).and_then(|()| super::eliminate(gpu, panel.entries, columns)) }
}

unsafe fn move_rows<T: Real>(gpu: &OnGpu<'_, T>, panel: Panel<T>, columns: Block<T>) -> Result<()> {
    let arguments = [columns.arg(), panel.swaps.into(), size(panel.entries.columns())];
    // SAFETY: the arguments match, the swaps are rows of the panel, and the caller answers for the columns.
    unsafe { gpu.kernel("move_rows", source::<T>)?.launch(columns.columns().div_ceil(8), PANEL, &arguments) }
}
