//! The screen of an epoch on tensor cores: the launches of `half.cu`.
//!
//! Scores in [half precision](half) are too coarse to settle most rows. So the screen lists each row's *candidates*: the nodes
//! whose scores come within twice the error of the best. They get the exact sums, and a row with too many is doubtful.
//!
//! Rows and weights are scaled so that the greatest W is about 16. A weight's rounding error then has a norm of at most
//! W / 2048 + 2^-14 sqrt(d), and a row's, E, is measured. With X' = X + E, a score is off by at most
//!
//! E W + X' (W / 2048 + 2^-14 sqrt(d)) + `sum_error` (X' W + W^2).
//!
//! A node with a score s has W <= 2.1 X' + 1.5 sqrt(max(-s, 0)), and the nearest node lies at most 2 X farther from the centre.
//! So far-off nodes do not widen the margin.

use super::gpu::{TILE, launch, word};
use crate::Result;
use astragal_blas::half;
use astragal_gpu_runtime::{Buffer, Device, Function, Module};

/// The most candidates of a row.
const CANDIDATES: usize = 16;

fn source() -> String {
    let constants = format!("constexpr unsigned CANDIDATES = {CANDIDATES};\n");
    [&constants, half::CUDA, include_str!("candidate.cuh"), include_str!("half.cu")].concat()
}

pub(super) struct HalfScreen {
    device: Device,
    columns: usize,
    nodes: usize,
    pack: Function,
    list: Function,
    pick: Function,
    /// The packed nodes, with their offsets.
    packed: [Buffer<f32>; 2],
    /// The greatest norm of the weights about the centre, if half precision can hold them.
    reach: Option<f64>,
    /// The number and the scale of the rows that are still packed from the last search.
    packed_rows: Option<(usize, f64)>,
    /// For a partition's rows: the norms of each and of its error, the number of its candidates, and those.
    sizes: Buffer<f32>,
    counts: Buffer<u32>,
    candidates: Buffer<u32>,
}

impl HalfScreen {
    /// There is none where the screen in `f32` is the better one.
    pub(super) fn new(device: &Device, [nodes, columns, partition]: [usize; 3]) -> Result<Option<Self>> {
        if !half::suits(device, columns) || nodes < TILE {
            return Ok(None);
        }
        let (module, [places, rows]) =
            (Module::compile(device, &source())?, [nodes, partition].map(|it| it.next_multiple_of(TILE)));
        Ok(Some(Self {
            device: device.clone(),
            columns,
            nodes,
            pack: module.function("pack_halves")?,
            list: module.function("list_candidates")?,
            pick: module.function("pick")?,
            packed: [
                Buffer::zeros(device, &[places, 8 * steps(columns)])?,
                Buffer::zeros(device, &[places])?,
            ],
            reach: None,
            packed_rows: None,
            sizes: Buffer::zeros(device, &[rows, 2])?,
            counts: Buffer::zeros(device, &[rows])?,
            candidates: Buffer::zeros(device, &[rows, CANDIDATES])?,
        }))
    }

    pub(super) fn set_weights(
        &mut self,
        weights: &Buffer<f32>,
        centre: &Buffer<f32>,
        reach: f32,
    ) -> Result<()> {
        let ([tiles, offsets], scale) = (&mut self.packed, half::scale_for(reach.into()));
        pack(&self.pack, ((weights, 0), self.nodes), (centre, scale), false, [tiles, offsets])?;
        // Outside this range, the square of the reach may have left that of `f32`.
        self.reach = (1e-15..1e15).contains(&reach).then_some(reach.into());
        Ok(())
    }

    /// Says that the next search has other rows or another centre, or that the room for the packed rows has been used.
    pub(super) fn forget_rows(&mut self) {
        self.packed_rows = None;
    }

    /// Finds the nearest node of each row, or lists the row as doubtful, and says whether it has. `tiles` is room for the packed
    /// rows.
    pub(super) fn search(
        &mut self,
        (rows, count): ((&Buffer<f32>, u64), usize),
        (weights, centre, tiles): (&Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>),
        [nearest, doubtful]: [&mut Buffer<u32>; 2],
    ) -> Result<bool> {
        let Some(reach) = self.reach else { return Ok(false) };
        let (scale, columns) = (half::scale_for(reach), self.columns);
        if self.packed_rows.replace((count, scale)) != Some((count, scale)) {
            pack(&self.pack, (rows, count), (centre, scale), true, [tiles, &mut self.sizes])?;
        }
        let arguments = [
            (&*tiles).into(),
            (&self.sizes).into(),
            word(count),
            (&self.packed[0]).into(),
            (&self.packed[1]).into(),
            word(self.nodes.div_ceil(64)),
            word(steps(columns)),
            ((scale * reach) as f32).into(),
            (half::sum_error(columns) as f32).into(),
            ((columns as f32).sqrt() / 16384.0).into(),
            (&mut self.counts).into(),
            (&mut self.candidates).into(),
        ];
        // SAFETY: the arguments match, and all buffers have room for whole tiles of a partition.
        unsafe { launch(&self.list, &self.device, count.div_ceil(256), 128, &arguments) }?;
        let arguments = [
            rows.0.into(),
            rows.1.into(),
            word(count),
            word(columns),
            weights.into(),
            (&self.counts).into(),
            (&self.candidates).into(),
            nearest.into(),
            doubtful.into(),
        ];
        // SAFETY: the arguments match, candidates are nodes, and each doubtful row is listed once.
        unsafe { launch(&self.pick, &self.device, count.div_ceil(64), 256, &arguments) }.map(|()| true)
    }
}

/// The steps of 16 columns in a product.
fn steps(columns: usize) -> usize {
    columns.next_multiple_of(half::DEPTH) / 16
}

fn pack(
    function: &Function,
    ((points, first), count): ((&Buffer<f32>, u64), usize),
    (centre, scale): (&Buffer<f32>, f64),
    are_rows: bool,
    [tiles, sizes]: [&mut Buffer<f32>; 2],
) -> Result<()> {
    let (columns, places) = (centre.len(), count.next_multiple_of(TILE));
    assert!((first as usize + count) * columns <= points.len() && places * 8 * steps(columns) <= tiles.len());
    let arguments = [
        points.into(),
        first.into(),
        word(count),
        word(columns),
        word(steps(columns)),
        centre.into(),
        scale.into(),
        word(are_rows.into()),
        tiles.into(),
        sizes.into(),
    ];
    // SAFETY: the arguments match, the points are there, and the targets have room for them.
    unsafe { launch(function, centre.device(), places / TILE, 256, &arguments) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles_for(&super::source(), (8, 0));
    }
}
