//! Cubic cells of side 1 that list the walls near them, or say how far the nearest such cell is.

use crate::diffusion::domain::Faces;
use crate::vector::Point;
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Array, Float, Stored, Tracer, Val, Vec3};
use ndarray::{Array3, Axis, Slice, Zip};
use std::sync::Arc;

/// A cell lists what comes this near to it. A flight goes half as far out of it, and so surely into the next.
const MARGIN: f64 = 0.02;

/// The bits of a cell's byte. The lowest give a listing cell's rank in its run of `RUN` cells, and another's distance.
pub(super) const LISTS: u8 = 0x80;
pub(super) const INSIDE: u8 = 0x40;
const RUN: usize = 64;
const FARTHEST: u8 = 12;

pub(super) const MOST_SIDE: f64 = 1024.0;
const MOST_ENTRIES: usize = 1 << 27;

#[derive(Debug)]
pub(super) struct Grid {
    pub shape: [usize; 3],
    /// A byte for each cell, with x running fastest.
    pub bytes: Arc<Buffer<u8>>,
    /// The listing cells before each run.
    ranks: Arc<Buffer<u32>>,
    starts: Arc<Buffer<u32>>,
    lists: Arc<Buffer<u32>>,
}

/// Pairs of a cell and a wall that it lists.
pub(super) struct Entries {
    pub shape: [usize; 3],
    pairs: Vec<(u32, u32)>,
}

impl Entries {
    pub(super) fn new(size: Point) -> Self {
        Self {
            shape: size.map(|side| if side.is_finite() { side.ceil().max(1.0) as usize } else { 1 }),
            pairs: Vec::new(),
        }
    }

    /// `touches` says whether the wall may reach into a box, given by its centre and half its size.
    pub(super) fn add(
        &mut self,
        wall: usize,
        [low, high]: [Point; 2],
        touches: impl Fn(Point, Point) -> bool,
    ) -> Result<()> {
        let ends = std::array::from_fn(|axis| {
            [(low[axis] - MARGIN) as usize, ((high[axis] + MARGIN + 1.0) as usize).min(self.shape[axis])]
        });
        self.cover(wall as u32, ends, &touches);
        match self.pairs.len() > MOST_ENTRIES {
            true => Err(Error::Invalid(format!(
                "the walls are too many or too long: they pass through over {MOST_ENTRIES} cells in all"
            ))),
            false => Ok(()),
        }
    }

    fn cover(&mut self, wall: u32, ends: [[usize; 2]; 3], touches: &impl Fn(Point, Point) -> bool) {
        let sides = ends.map(|[start, end]| end.saturating_sub(start));
        if sides.contains(&0)
            || !touches(
                ends.map(|[start, end]| (start + end) as f64 / 2.0),
                sides.map(|side| side as f64 / 2.0 + MARGIN),
            )
        {
            return;
        }
        match (0..3).filter(|&axis| sides[axis] > 1).max_by_key(|&axis| sides[axis]) {
            None => self.pairs.push((
                (ends[0][0] + self.shape[0] * (ends[1][0] + self.shape[1] * ends[2][0])) as u32,
                wall,
            )),
            Some(axis) => (0..2).for_each(|end| {
                let mut half = ends;
                half[axis][end] = ends[axis][0] + sides[axis] / 2;
                self.cover(wall, half, touches);
            }),
        }
    }

    /// The walls of each cell that lists any.
    pub(super) fn lists(&mut self) -> impl Iterator<Item = &[(u32, u32)]> {
        self.pairs.sort_unstable();
        self.pairs.chunk_by(|one, other| one.0 == other.0)
    }

    /// `inside` has that bit for each cell, or is empty.
    pub(super) fn finish(mut self, inside: &[u8]) -> Result<Grid> {
        let [width, depth, height] = self.shape;
        let mut distances = Array3::from_elem((height, depth, width), FARTHEST);
        let cells = distances.as_slice_mut().expect("it is new");
        self.pairs.iter().for_each(|pair| cells[pair.0 as usize] = 0);
        let mut bytes = (0..3).fold(distances, spread).into_raw_vec_and_offset().0;

        let (mut ranks, mut starts) = (vec![0; bytes.len().div_ceil(RUN)], vec![0]);
        let mut run = usize::MAX;
        for list in self.lists() {
            let (cell, rank) = (list[0].0 as usize, starts.len() as u32 - 1);
            if std::mem::replace(&mut run, cell / RUN) != cell / RUN {
                ranks[run] = rank;
            }
            bytes[cell] = LISTS | (rank - ranks[run]) as u8;
            starts.push(starts[rank as usize] + list.len() as u32);
        }
        bytes.iter_mut().zip(inside).for_each(|(byte, inside)| *byte |= inside);
        let lists = Vec::from_iter(self.pairs.iter().map(|pair| pair.1).chain([0]));
        Ok(Grid {
            shape: self.shape,
            bytes: shared(&bytes)?,
            ranks: shared(&ranks)?,
            starts: shared(&starts)?,
            lists: shared(&lists)?,
        })
    }
}

pub(super) fn shared<T: Stored>(values: &[T]) -> Result<Arc<Buffer<T>>> {
    Ok(Arc::new(Buffer::from_slice(&Device::cpu(), values)?))
}

/// One axis of the distance transform in the maximum norm.
fn spread(before: Array3<u8>, axis: usize) -> Array3<u8> {
    let (mut after, axis) = (before.clone(), Axis(axis));
    for shift in 1..before.len_of(axis).min(FARTHEST.into()) as isize {
        let (front, back) = (Slice::from(..-shift), Slice::from(shift..));
        for (to, from) in [(front, back), (back, front)] {
            Zip::from(after.slice_axis_mut(axis, to))
                .and(before.slice_axis(axis, from))
                .for_each(|to, &from| *to = from.max(shift as u8).min(*to));
        }
    }
    after
}

impl Grid {
    /// A planar grid ignores z.
    pub(super) fn trace(&self, k: &Tracer, is_planar: bool) -> Cells {
        Cells {
            k: *k,
            axes: if is_planar { 2 } else { 3 },
            shape: std::array::from_fn(|axis| k.bind(&format!("cells {axis}"), self.shape[axis] as u32)),
            bytes: k.bind_array("cells", &self.bytes),
            ranks: k.bind_array("ranks", &self.ranks),
            starts: k.bind_array("starts", &self.starts),
            lists: k.bind_array("lists", &self.lists),
        }
    }
}

pub(super) struct Cells {
    k: Tracer,
    axes: usize,
    pub shape: [Val<u32>; 3],
    bytes: Array<u8, 1>,
    ranks: Array<u32, 1>,
    starts: Array<u32, 1>,
    lists: Array<u32, 1>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub corner: [Val<u32>; 3],
    index: Val<u32>,
    pub byte: Val<u32>,
}

impl Cell {
    fn lists(self) -> Val<bool> {
        self.byte.ge(u32::from(LISTS))
    }

    fn low_bits(self) -> Val<u32> {
        self.byte & u32::from(INSIDE - 1)
    }
}

impl Cells {
    pub(super) fn at<F: Float>(&self, point: Vec3<F>) -> Cell {
        let corner = std::array::from_fn(|axis| {
            if axis < self.axes {
                point.to_array()[axis].cast::<u32>().min(self.shape[axis] - 1)
            } else {
                Val::ZERO
            }
        });
        let index = corner[0] + self.shape[0] * (corner[1] + self.shape[1] * corner[2]);
        Cell { corner, index, byte: self.bytes.get([index]) }
    }

    pub(super) fn for_walls(&self, cell: Cell, body: impl Fn(Val<u32>)) {
        self.k.when(cell.lists(), || {
            let rank = self.ranks.get([cell.index >> RUN.ilog2()]) + cell.low_bits();
            self.k.for_range(self.starts.get([rank]), self.starts.get([rank + 1]), |entry| {
                body(self.lists.get([entry]))
            });
        });
    }

    /// How long a flight from this cell can meet no other walls than those that the cell lists.
    pub(super) fn reach<F: Float>(
        &self,
        cell: Cell,
        position: Vec3<F>,
        velocity: Vec3<F>,
        most: Val<F>,
    ) -> Val<F> {
        let around = cell.lists().select(Val::ZERO, cell.low_bits() - 1).cast::<F>() + MARGIN / 2.0;
        let faces = std::array::from_fn(|axis| {
            let corner = cell.corner[axis].cast::<F>();
            (axis < self.axes).then(|| [corner - around, corner + (around + 1.0)])
        });
        Faces(faces).leave(position, velocity, most).0
    }
}
