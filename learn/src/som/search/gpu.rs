//! The launches of `search.cu`. A partition of the rows is packed into tiles and screened, its doubtful rows are resolved,
//! and all are added to their nodes' sums.

use super::super::{Grid, Samples};
use super::half::HalfScreen;
use super::smoothing::Smoother;
use super::upload::Upload;
use super::{Match, Search, Units, mean, slack};
use crate::Result;
use astragal_gpu_runtime::{Arg, Buffer, Device, Function, LaunchConfig, Module};
use std::ops::Range;

/// Rows and nodes are packed in tiles of this many, and columns are padded to a multiple of the depth.
pub(super) const TILE: usize = 128;
const DEPTH: usize = 8;

/// A thread of the screen has 8 rows and so many nodes.
const EACH: usize = 16;
const THREADS: usize = TILE * TILE / (8 * EACH);

/// The most values in a partition of rows that are on the GPU, and of rows that travel.
const RESIDENT_PARTITION: usize = 1 << 26;
const STREAMED_PARTITION: usize = 1 << 24;

/// The most weights that a GPU smooths. The launches for more would be too long for a display's watchdog.
const MOST_SMOOTHED: usize = 1 << 20;

fn source() -> String {
    let constants =
        format!("constexpr unsigned TILE = {TILE}, DEPTH = {DEPTH}, EACH = {EACH}, THREADS = {THREADS};\n");
    constants + include_str!("candidate.cuh") + include_str!("search.cu") + include_str!("smoothing.cu")
}

pub(super) struct GpuSearch<'s> {
    samples: &'s Samples<'s>,
    upload: Upload,
    /// The rows of a partition.
    partition: usize,
    searcher: Searcher,
    /// For a partition's rows: the nearest node, and the nearest of the others.
    nearest: [Buffer<u32>; 2],
    add: Function,
    fold: Function,
    measure: Function,
    smoother: Smoother,
    /// The scales, and a power of two of copies of the sums, once rows have been added.
    sums: Option<(Buffer<f64>, Buffer<i64>)>,
}

/// Points as the screen reads them.
struct Packed {
    tiles: Buffer<f32>,
    norms: Buffer<f32>,
}

struct Searcher {
    device: Device,
    columns: usize,
    nodes: usize,
    pack: Function,
    /// The kernels that screen all nodes, and all but one.
    screens: [Function; 2],
    resolve: Function,
    measure_weights: Function,
    weights: Buffer<f32>,
    /// Any centre is right. It is the mean of the last weights that the host has set.
    centre: Buffer<f32>,
    offsets: Buffer<f32>,
    reach: f32,
    /// The weights less the centre, the weights, and a partition less the centre.
    centred: Packed,
    plain: Packed,
    rows: Packed,
    doubtful: Buffer<u32>,
    half: Option<HalfScreen>,
    /// The epochs for which that screen is left out, because it has left too many rows doubtful.
    epochs_without_half: u32,
}

/// # Safety
/// As for [`Function::launch`].
pub(super) unsafe fn launch(
    function: &Function,
    device: &Device,
    blocks: usize,
    threads: usize,
    arguments: &[Arg<'_>],
) -> Result<()> {
    let config = LaunchConfig { grid: [blocks as u32, 1, 1], block: [threads as u32, 1, 1], shared_bytes: 0 };
    // SAFETY: the caller answers for it.
    Ok(unsafe { function.launch(&device.stream(), config, arguments) }?)
}

pub(super) fn word<'a>(value: usize) -> Arg<'a> {
    (value as u32).into()
}

impl Packed {
    fn new(device: &Device, points: usize, columns: usize) -> Result<Self> {
        let (tiles, depth) = (points.div_ceil(TILE), columns.next_multiple_of(DEPTH));
        Ok(Self {
            tiles: Buffer::zeros(device, &[tiles, depth, TILE])?,
            norms: Buffer::zeros(device, &[tiles, TILE])?,
        })
    }

    fn depth(&self) -> usize {
        self.tiles.shape()[1]
    }

    /// Packs `count` points from the `first` on.
    fn fill(
        &mut self,
        pack: &Function,
        (points, first): (&Buffer<f32>, u64),
        count: usize,
        centre: &Buffer<f32>,
    ) -> Result<()> {
        assert!(count <= self.norms.len() && (first as usize + count) * centre.len() <= points.len());
        let arguments = [
            points.into(),
            first.into(),
            word(count),
            word(centre.len()),
            word(self.depth()),
            centre.into(),
            (&mut self.tiles).into(),
            (&mut self.norms).into(),
        ];
        // SAFETY: the arguments match, the points are there, and the tiles have room for them.
        unsafe { launch(pack, centre.device(), count.div_ceil(TILE), 256, &arguments) }
    }
}

impl Searcher {
    /// Makes the screens ready for the weights that it has now.
    fn prepare(&mut self) -> Result<()> {
        let Self { device, columns, nodes, pack, weights, centre, .. } = self;
        let mut reach = Buffer::<f32>::zeros(device, &[1])?;
        let arguments = [
            (&*weights).into(),
            word(*nodes),
            word(*columns),
            (&*centre).into(),
            (&mut self.offsets).into(),
            (&mut reach).into(),
        ];
        // SAFETY: the arguments match, and there is an offset for each node.
        unsafe { launch(&self.measure_weights, device, nodes.div_ceil(4), 128, &arguments) }?;
        self.centred.fill(pack, (weights, 0), *nodes, centre)?;
        self.plain.fill(pack, (weights, 0), *nodes, &Buffer::zeros(device, &[*columns])?)?;
        (self.reach, self.epochs_without_half) = (reach.get(0)?, self.epochs_without_half.saturating_sub(1));
        self.half.as_mut().map_or(Ok(()), |half| half.set_weights(weights, centre, self.reach))
    }

    /// Finds the nearest node for each of `count` rows. With `left_out` it is the nearest of the others, for the rows that
    /// it has just searched.
    fn search(
        &mut self,
        rows: (&Buffer<f32>, u64),
        count: usize,
        left_out: Option<&Buffer<u32>>,
        nearest: &mut Buffer<u32>,
    ) -> Result<()> {
        if left_out.is_none() {
            self.half.iter_mut().for_each(HalfScreen::forget_rows);
            self.rows.fill(&self.pack, rows, count, &self.centre)?;
        }
        self.doubtful.clear()?;
        let (leaves_out, depth) = (usize::from(left_out.is_some()), self.rows.depth());
        let left_out = || left_out.map_or(0u64.into(), Arg::from);
        let arguments = [
            (&self.rows.tiles).into(),
            (&self.rows.norms).into(),
            word(count),
            (&self.centred.tiles).into(),
            (&self.offsets).into(),
            word(self.nodes.div_ceil(TILE)),
            word(depth),
            self.reach.into(),
            slack(self.columns).into(),
            left_out(),
            (&mut *nearest).into(),
            (&mut self.doubtful).into(),
        ];
        // SAFETY: the arguments match, and all buffers have room for a partition. `left_out` is read only where it is given.
        unsafe {
            launch(&self.screens[leaves_out], &self.device, count.div_ceil(TILE), THREADS, &arguments)
        }?;
        self.resolve(rows, count, (leaves_out, left_out()), nearest)
    }

    /// Does the work of [`search`](Self::search) for an epoch, on tensor cores where that pays.
    fn search_for_epoch(
        &mut self,
        rows: (&Buffer<f32>, u64),
        count: usize,
        nearest: &mut Buffer<u32>,
    ) -> Result<()> {
        if let Some(half) = self.half.as_mut().filter(|_| self.epochs_without_half == 0) {
            self.doubtful.clear()?;
            if half.search(
                (rows, count),
                (&self.weights, &self.centre, &mut self.rows.tiles),
                [nearest, &mut self.doubtful],
            )? {
                match self.doubtful.get(0)? as usize {
                    0 => return Ok(()),
                    doubtful if doubtful <= count / 8 => {
                        return self.resolve(rows, doubtful, (0, 0u64.into()), nearest);
                    }
                    _ => self.epochs_without_half = 4,
                }
            }
        }
        self.search(rows, count, None, nearest)
    }

    /// Gives the doubtful rows, of which there are at most `count`, the sums for all nodes.
    fn resolve(
        &self,
        rows: (&Buffer<f32>, u64),
        count: usize,
        (leaves_out, left_out): (usize, Arg<'_>),
        nearest: &mut Buffer<u32>,
    ) -> Result<()> {
        let arguments = [
            rows.0.into(),
            rows.1.into(),
            word(self.columns),
            (&self.plain.tiles).into(),
            word(self.nodes),
            word(self.rows.depth()),
            word(leaves_out),
            left_out,
            (&self.doubtful).into(),
            nearest.into(),
        ];
        // SAFETY: the arguments match, `left_out` is read only where it is given, and each doubtful row is listed once.
        unsafe { launch(&self.resolve, &self.device, count.div_ceil(4).min(2048), 256, &arguments) }
    }
}

impl<'s> GpuSearch<'s> {
    pub(super) fn new(device: &Device, samples: &'s Samples<'s>, nodes: usize) -> Result<Self> {
        let (module, columns) = (Module::compile(device, &source())?, samples.columns());
        let room = samples.most_bytes.map_or_else(|| device.free_memory().map(|free| free / 2), Ok)?;
        let copy = samples.copy_on(device, room / 4 * 3)?;
        // A quarter of the room is for a packed partition.
        let values =
            if copy.is_some() { RESIDENT_PARTITION } else { STREAMED_PARTITION }.min((room / 16) as usize);
        let partition = (values / columns.next_multiple_of(DEPTH)).clamp(1, samples.count());
        let searcher = Searcher {
            device: device.clone(),
            columns,
            nodes,
            pack: module.function("pack")?,
            screens: [module.function("screen_all")?, module.function("screen_others")?],
            resolve: module.function("resolve")?,
            centre: Buffer::zeros(device, &[columns])?,
            measure_weights: module.function("measure_weights")?,
            weights: Buffer::zeros(device, &[nodes, columns])?,
            offsets: Buffer::from_slice(device, &vec![f32::NEG_INFINITY; nodes.next_multiple_of(TILE)])?,
            reach: 0.0,
            centred: Packed::new(device, nodes, columns)?,
            plain: Packed::new(device, nodes, columns)?,
            rows: Packed::new(device, partition, columns)?,
            doubtful: Buffer::zeros(device, &[1 + partition])?,
            half: HalfScreen::new(device, [nodes, columns, partition])?,
            epochs_without_half: 0,
        };
        Ok(Self {
            samples,
            upload: copy.map_or_else(
                || Upload::streamed(device, partition * columns),
                |all| Ok(Upload::Resident(all)),
            )?,
            partition,
            searcher,
            nearest: [Buffer::zeros(device, &[partition])?, Buffer::zeros(device, &[partition])?],
            add: module.function("add")?,
            fold: module.function("fold")?,
            measure: module.function("measure")?,
            smoother: Smoother::new(&module)?,
            sums: None,
        })
    }

    /// Takes the scales and the sums, with all copies added to the first.
    fn fold(&mut self) -> Result<Option<(Buffer<f64>, Buffer<i64>)>> {
        let Some((scales, mut sums)) = self.sums.take() else { return Ok(None) };
        let (copies, length) = (sums.shape()[0], sums.shape()[1]);
        let arguments = [word(copies), word(length), (&mut sums).into()];
        // SAFETY: the arguments match, and each thread has its own word of every copy.
        unsafe { launch(&self.fold, &self.searcher.device, length.div_ceil(256), 256, &arguments) }?;
        Ok(Some((scales, sums)))
    }

    fn partitions(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (partition, end) = (self.partition, rows.end);
        rows.step_by(partition).map(move |start| start..end.min(start + partition))
    }
}

impl Search for GpuSearch<'_> {
    fn least_rows(&self) -> usize {
        let Searcher { nodes, columns, .. } = self.searcher;
        ((1 << 36) / (nodes as u64 * columns as u64)).clamp(1 << 14, 1 << 22) as usize
    }

    fn set_weights(&mut self, weights: &[f32]) -> Result<()> {
        let searcher = &mut self.searcher;
        searcher.centre.write(0, &mean(weights, searcher.columns))?;
        searcher.weights.write(0, weights)?;
        searcher.half.iter_mut().for_each(HalfScreen::forget_rows);
        searcher.prepare()
    }

    fn train(
        &mut self,
        grid: Grid,
        radii: &mut dyn Iterator<Item = f64>,
        units: &Units,
        weights: &mut [f32],
    ) -> Result<u64> {
        let (rows, mut epochs) = (self.samples.count(), 0);
        if rows > self.partition.min(4 * self.least_rows()) || weights.len() > MOST_SMOOTHED {
            return Ok(0);
        }
        for radius in radii {
            if epochs == 0 { self.set_weights(weights) } else { self.searcher.prepare() }?;
            self.add(0..rows, units)?;
            let sums = self.fold()?.expect("rows have been added");
            self.smoother.smooth((grid, radius), &sums, &mut self.searcher.weights)?;
            epochs += 1;
        }
        if epochs > 0 {
            weights.copy_from_slice(&self.searcher.weights.to_vec()?);
        }
        Ok(epochs)
    }

    fn add(&mut self, rows: Range<usize>, units: &Units) -> Result<()> {
        let (device, columns, partitions) =
            (self.searcher.device.clone(), self.searcher.columns, self.partitions(rows));
        let length = self.searcher.nodes * (columns + 1);
        let copies = 1 << ((1 << 20) / length).clamp(1, 32).ilog2();
        let (scales, sums) = match &mut self.sums {
            Some(both) => both,
            none => none.insert((
                Buffer::from_slice(&device, &units.scales)?,
                Buffer::zeros(&device, &[copies, length])?,
            )),
        };
        for rows in partitions {
            if rows.len() < self.samples.count() {
                self.searcher.half.iter_mut().for_each(HalfScreen::forget_rows);
            }
            let (count, rows) = (rows.len(), self.upload.fetch(self.samples, rows)?);
            self.searcher.search_for_epoch(rows, count, &mut self.nearest[0])?;
            let arguments = [
                rows.0.into(),
                rows.1.into(),
                word(count),
                word(columns),
                (&*scales).into(),
                (&self.nearest[0]).into(),
                word(copies),
                word(length),
                (&mut *sums).into(),
            ];
            // SAFETY: the arguments match, and the search has given each row a node.
            unsafe { launch(&self.add, &device, (count * (columns + 1)).div_ceil(256), 256, &arguments) }?;
        }
        Ok(device.stream().synchronize()?)
    }

    fn take_sums(&mut self) -> Result<Vec<i64>> {
        self.fold()?.map_or(Ok(Vec::new()), |(_, sums)| Ok(sums.read(0..sums.shape()[1])?))
    }

    fn matches(&mut self, rows: Range<usize>, weights: &[f32], found: &mut Vec<Match>) -> Result<()> {
        let (device, columns) = (self.searcher.device.clone(), self.searcher.columns);
        assert_eq!(weights.len(), self.searcher.nodes * columns);
        let weights = Buffer::from_slice(&device, weights)?;
        let mut distances = Buffer::<f64>::zeros(&device, &[self.partition])?;
        for rows in self.partitions(rows) {
            let (count, rows, [nearest, next]) =
                (rows.len(), self.upload.fetch(self.samples, rows)?, &mut self.nearest);
            self.searcher.search(rows, count, None, nearest)?;
            self.searcher.search(rows, count, Some(nearest), next)?;
            let arguments = [
                rows.0.into(),
                rows.1.into(),
                word(count),
                word(columns),
                (&weights).into(),
                (&*nearest).into(),
                (&mut distances).into(),
            ];
            // SAFETY: the arguments match, and the search has given each row a node.
            unsafe { launch(&self.measure, &device, count.div_ceil(128), 128, &arguments) }?;
            let matches =
                nearest.read(0..count)?.into_iter().zip(next.read(0..count)?).zip(distances.read(0..count)?);
            found.extend(matches.map(|((best, second), distance)| Match { best, second, distance }));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source());
    }
}
