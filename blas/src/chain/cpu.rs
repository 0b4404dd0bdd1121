//! Chains on the CPU, in the manner of Goto and van de Geijn (2008): both factors are copied into *panels* that the caches
//! hold, and a tile of the target stays in registers while a panel of each goes by.

use super::lanes::{Lanes, Portable};
use super::{Chain, Engine};
use crate::block::{Block, pieces};
use crate::host::with_fma;
use crate::{Real, Result};
use astragal_gpu_runtime::Device;
use std::cell::Cell;
use std::ops::Range;
use std::slice;

/// The columns of a tile.
const ACROSS: usize = 6;

/// What is packed at a time: the terms of each chain, the vectors down the left factor, and the columns of the right one.
const DEPTH: usize = 384;
const VECTORS: usize = 24;
const COLUMNS: usize = 342 * ACROSS;

/// Fewer multiply-adds than this are not worth two threads.
const LEAST_WORK: usize = 1 << 20;

/// The rows of a small triangular solve.
const SMALL: usize = 16;

/// A product on one thread: the target, the two factors, and the device whose interrupt ends it early.
pub(crate) type Routine<T> = unsafe fn([Block<T>; 3], Chain, &Device);

/// The engine of the current rayon pool.
pub(crate) struct OnCpu<'d>(pub &'d Device);

impl OnCpu<'_> {
    /// Calls `work` for parts of the rows and columns of `c`, on several threads if each entry's `cost` makes that pay.
    /// With `keeps_columns`, a part has whole columns.
    pub(crate) fn share<T: Real>(
        c: Block<T>,
        (cost, keeps_columns): (usize, bool),
        work: &(dyn Fn([Range<usize>; 2]) + Sync),
    ) {
        fn split(
            tasks: usize,
            part: [Range<usize>; 2],
            keeps_columns: bool,
            work: &(dyn Fn([Range<usize>; 2]) + Sync),
        ) {
            let axis = usize::from(keeps_columns || part[1].len() > part[0].len());
            let length = (part[axis].len() * (tasks / 2) / tasks.max(1)).next_multiple_of([32, ACROSS][axis]);
            if length == 0 || length >= part[axis].len() {
                return work(part);
            }
            let (mut first, mut second) = (part.clone(), part);
            first[axis].end = first[axis].start + length;
            second[axis].start = first[axis].end;
            rayon::join(
                || split(tasks / 2, first, keeps_columns, work),
                || split(tasks - tasks / 2, second, keeps_columns, work),
            );
        }
        let (threads, all) = (rayon::current_num_threads(), (c.rows() * c.columns()).saturating_mul(cost));
        let tasks = if threads == 1 { 1 } else { (2 * all / LEAST_WORK).min(2 * threads) };
        split(tasks, [0..c.rows(), 0..c.columns()], keeps_columns, work);
    }
}

impl<T: Real> Engine<T> for OnCpu<'_> {
    const SMALL: usize = SMALL;

    unsafe fn multiply(&self, c: Block<T>, a: Block<T>, b: Block<T>, chain: Chain) -> Result<()> {
        // The tiles want a target whose rows follow each other in memory.
        let (c, a, b) = if c.is_row_major() { (c.t(), b.t(), a.t()) } else { (c, a, b) };
        let (c, a) = if c.down() < 0 { (c.upside_down(), a.upside_down()) } else { (c, a) };
        let routine = (T::host().best_routine)();
        Self::share(c, (a.columns(), false), &|[rows, columns]| {
            let part = c.with_rows(rows.clone()).with_columns(columns.clone());
            // SAFETY: the caller answers for the blocks, and the parts of the target do not overlap.
            unsafe { routine([part, a.with_rows(rows), b.with_columns(columns)], chain, self.0) }
        });
        Ok(self.0.check_interrupt()?)
    }

    unsafe fn combine(&self, alpha: T, a: Block<T>, beta: T, c: Block<T>) -> Result<()> {
        let (a, c) = if c.is_row_major() { (a.t(), c.t()) } else { (a, c) };
        Self::share(c, (8, false), &|[rows, columns]| {
            with_fma(
                #[inline(always)]
                || {
                    for (row, column) in columns.flat_map(|column| rows.clone().map(move |row| (row, column)))
                    {
                        // SAFETY: the caller answers for the blocks, and the parts do not overlap.
                        unsafe {
                            let (a, c) = (*a.at(row, column), c.at(row, column));
                            *c = if beta.is_zero() { alpha * a } else { alpha.mul_add(a, beta * *c) };
                        }
                    }
                },
            )
        });
        Ok(())
    }

    unsafe fn substitute(&self, lower: Block<T>, is_unit: bool, sides: Block<T>) -> Result<()> {
        // SAFETY: the caller answers for the blocks, and the parts of the sides do not overlap.
        Self::share(sides, (4 * SMALL, true), &|[_, columns]| unsafe {
            (T::host().substitute)(lower, is_unit, sides.with_columns(columns))
        });
        Ok(())
    }
}

/// Solves for eight sides at a time, with a side in each lane.
pub(crate) unsafe fn substitute<T: Real>(lower: Block<T>, is_unit: bool, sides: Block<T>) {
    with_fma(
        #[inline(always)]
        // SAFETY: the caller answers for the blocks.
        || unsafe {
            let mut solved = [[T::zero(); 8]; SMALL];
            for columns in pieces(sides.columns(), 8) {
                let lanes = || columns.clone().zip(0..8);
                for (row, values) in solved.iter_mut().enumerate().take(sides.rows()) {
                    lanes().for_each(|(column, lane)| values[lane] = *sides.at(row, column));
                }
                for row in 0..sides.rows() {
                    let mut values = solved[row];
                    for (k, known) in solved[..row].iter().enumerate() {
                        let factor = -*lower.at(row, k);
                        (0..8).for_each(|lane| values[lane] = factor.mul_add(known[lane], values[lane]));
                    }
                    if !is_unit {
                        let diagonal = *lower.at(row, row);
                        values.iter_mut().for_each(|value| *value = *value / diagonal);
                    }
                    solved[row] = values;
                    lanes().for_each(|(column, lane)| *sides.at(row, column) = solved[row][lane]);
                }
            }
        },
    )
}

/// The product for each instruction set that this CPU has, the fastest first.
macro_rules! routines {
    ($type:ty) => {{
        #[cfg(target_arch = "x86_64")]
        let x86 = {
            #[target_feature(enable = "avx512f,avx2,fma")]
            unsafe fn avx512(blocks: [Block<$type>; 3], chain: Chain, device: &Device) {
                // SAFETY: the caller answers for the blocks.
                unsafe { multiply::<$type, super::lanes::Avx512>(blocks, chain, device) }
            }
            #[target_feature(enable = "avx2,fma")]
            unsafe fn avx2(blocks: [Block<$type>; 3], chain: Chain, device: &Device) {
                // SAFETY: the caller answers for the blocks.
                unsafe { multiply::<$type, super::lanes::Avx2>(blocks, chain, device) }
            }
            let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
            let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512f");
            [has_avx512.then_some(avx512 as Routine<$type>), has_avx2.then_some(avx2 as Routine<$type>)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let x86 = [None; 0];
        x86.into_iter().flatten().chain([multiply::<$type, Portable> as Routine<$type>])
    }};
}

/// A type whose products are compiled for each instruction set.
pub(crate) trait Compiled: Real {
    /// The routines that this CPU can run, the fastest first.
    fn routines() -> impl Iterator<Item = Routine<Self>>;
}

impl Compiled for f32 {
    fn routines() -> impl Iterator<Item = Routine<Self>> {
        routines!(f32)
    }
}

impl Compiled for f64 {
    fn routines() -> impl Iterator<Item = Routine<Self>> {
        routines!(f64)
    }
}

pub(crate) fn best_routine<T: Compiled>() -> Routine<T> {
    T::routines().next().expect("one is portable")
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[allow(dead_code, reason = "it is only room")] [u8; 64]);

thread_local! {
    /// Room for the panels, which a thread keeps: a decomposition makes thousands of small products.
    static PANELS: Cell<Vec<CacheLine>> = const { Cell::new(Vec::new()) };
}

#[inline(always)]
unsafe fn multiply<T: Real, L: Lanes<T>>([c, a, b]: [Block<T>; 3], chain: Chain, device: &Device) {
    let sign = if chain.negates { -T::one() } else { T::one() };
    if c.columns() == 1 && c.down() == 1 {
        // SAFETY: the caller answers for the blocks.
        return unsafe { multiply_column([c, a, b], sign, chain.from_zero) };
    }
    let (height, depth) = (L::DOWN * L::COUNT, DEPTH.min(a.columns()));
    let left_length = VECTORS * L::COUNT * depth;
    let length = left_length + COLUMNS.min(c.columns()).next_multiple_of(ACROSS) * depth;
    let mut room = PANELS.take();
    room.resize(room.len().max((length * size_of::<T>()).div_ceil(64)), CacheLine([0; 64]));
    // SAFETY: the caller answers for the blocks, and the room has the length of both packed factors.
    unsafe {
        let (left, right) = (room.as_mut_ptr().cast::<T>(), room.as_mut_ptr().cast::<T>().add(left_length));
        for columns in pieces(c.columns(), COLUMNS) {
            for terms in pieces(a.columns(), DEPTH).take_while(|_| !device.is_interrupted()) {
                let (depth, from_zero) = (terms.len(), chain.from_zero && terms.start == 0);
                pack(b.t().with_rows(columns.clone()).with_columns(terms.clone()), ACROSS, sign, right);
                for rows in pieces(c.rows(), VECTORS * L::COUNT) {
                    pack(a.with_rows(rows.clone()).with_columns(terms.clone()), height, T::one(), left);
                    let c = c.with_rows(rows).with_columns(columns.clone());
                    for across in pieces(c.columns(), ACROSS) {
                        for down in pieces(c.rows(), height) {
                            let panels = [left.add(down.start * depth), right.add(across.start * depth)];
                            any_tile::<T, L>(
                                c.with_columns(across.clone()).with_rows(down),
                                panels,
                                depth,
                                from_zero,
                            );
                        }
                    }
                }
            }
        }
    }
    PANELS.set(room);
}

/// Copies a factor times a sign into panels of `height` rows, each column after column. Rows that the last lacks are 0.
#[inline(always)]
unsafe fn pack<T: Real>(factor: Block<T>, height: usize, sign: T, panels: *mut T) {
    let depth = factor.columns();
    for rows in pieces(factor.rows(), height) {
        for k in 0..depth {
            // SAFETY: the caller answers for the block and the room.
            unsafe {
                let target = slice::from_raw_parts_mut(panels.add(rows.start * depth + k * height), height);
                let source = factor.at(rows.start, k);
                if rows.len() == height && factor.down() == 1 {
                    target
                        .iter_mut()
                        .zip(slice::from_raw_parts(source, height))
                        .for_each(|it| *it.0 = sign * *it.1);
                } else if rows.len() == height {
                    (0..)
                        .zip(target)
                        .for_each(|(row, value)| *value = sign * *source.offset(row * factor.down()));
                } else {
                    target.fill(T::zero());
                    (0..rows.len()).for_each(|row| target[row] = sign * *factor.at(rows.start + row, k));
                }
            }
        }
    }
}

/// A tile that does not fill its vectors and columns goes through a copy that does.
#[inline(always)]
unsafe fn any_tile<T: Real, L: Lanes<T>>(c: Block<T>, panels: [*mut T; 2], depth: usize, from_zero: bool) {
    const MOST_ROWS: usize = 64;
    let is_whole = c.columns() == ACROSS && c.rows().is_multiple_of(L::COUNT) && c.down() == 1;
    let mut copy = (!is_whole).then(|| [[T::zero(); MOST_ROWS]; ACROSS]);
    // SAFETY: the caller answers for the block and the panels.
    unsafe {
        for (column, values) in copy.iter_mut().flatten().enumerate().take(c.columns()) {
            (0..c.rows()).for_each(|row| values[row] = *c.at(row, column));
        }
        let target =
            copy.as_mut().map_or((c.at(0, 0), c.across()), |it| (it.as_mut_ptr().cast(), MOST_ROWS as isize));
        match c.rows().div_ceil(L::COUNT) {
            4 if L::DOWN == 4 => tile::<T, L, 4>(target, panels, depth, from_zero),
            3 if L::DOWN == 4 => tile::<T, L, 3>(target, panels, depth, from_zero),
            2 => tile::<T, L, 2>(target, panels, depth, from_zero),
            _ => tile::<T, L, 1>(target, panels, depth, from_zero),
        }
        for (column, values) in copy.iter().flatten().enumerate().take(c.columns()) {
            (0..c.rows()).for_each(|row| *c.at(row, column) = values[row]);
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "closures would be compiled without the instruction set")]
unsafe fn tile<T: Real, L: Lanes<T>, const DOWN: usize>(
    (c, across): (*mut T, isize),
    [left, right]: [*mut T; 2],
    depth: usize,
    from_zero: bool,
) {
    // SAFETY: the caller has the instructions, and answers for the tile and the panels.
    unsafe {
        let mut sums = [[L::splat(T::zero()); DOWN]; ACROSS];
        for column in 0..ACROSS {
            let start = c.offset(column as isize * across);
            for vector in 0..DOWN {
                if !from_zero {
                    sums[column][vector] = start.cast::<L::Vector>().add(vector).read_unaligned();
                }
                // A chain cannot start before its entry is there, so the next tile is asked for now.
                L::prefetch(start.wrapping_add((DOWN + vector) * L::COUNT));
            }
        }
        for k in 0..depth {
            let values = left.cast::<L::Vector>().add(k * L::DOWN);
            for column in 0..ACROSS {
                let factor = L::splat(*right.add(k * ACROSS + column));
                for vector in 0..DOWN {
                    sums[column][vector] = L::mul_add(*values.add(vector), factor, sums[column][vector]);
                }
            }
        }
        for column in 0..ACROSS {
            for vector in 0..DOWN {
                c.offset(column as isize * across)
                    .cast::<L::Vector>()
                    .add(vector)
                    .write_unaligned(sums[column][vector]);
            }
        }
    }
}

/// A product with one column reads each entry of the left factor once, so packing would not pay.
#[inline(always)]
unsafe fn multiply_column<T: Real>([c, a, b]: [Block<T>; 3], sign: T, from_zero: bool) {
    // SAFETY: the caller answers for the blocks.
    unsafe {
        let sums = slice::from_raw_parts_mut(c.at(0, 0), c.rows());
        if from_zero {
            sums.fill(T::zero());
        }
        let height = if a.down() == 1 { 2048 } else { 8 };
        for (rows, sums) in pieces(a.rows(), height).zip(sums.chunks_mut(height)) {
            for k in 0..a.columns() {
                let (factor, column) = (sign * *b.at(k, 0), a.at(rows.start, k));
                for (row, sum) in (0..).zip(sums.iter_mut()) {
                    *sum = factor
                        .mul_add(*column.offset(if a.down() == 1 { row } else { row * a.down() }), *sum);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Layout, Matrix};

    fn check<T: Compiled>() {
        let (cpu, (m, k, n)) = (Device::cpu(), (211, 390, 13));
        let matrix = |rows, columns| {
            let values =
                Vec::from_iter((0..rows * columns).map(|index| T::from_wide(libm::sin(index as f64))));
            Matrix::from_slice(&cpu, rows, columns, Layout::ColumnMajor, &values).unwrap()
        };
        let (a, b) = (matrix(m, k), matrix(k, n));
        let products = T::routines().map(|routine| {
            let mut c = matrix(m, n);
            let shape = c.shape();
            let blocks = [Block::of_mut(c.buffer_mut(), shape), Block::of(a.view()), Block::of(b.view())];
            // SAFETY: the three matrices are live and apart.
            unsafe { routine(blocks.map(Result::unwrap), Chain::SUBTRACT, &cpu) };
            c.to_array().unwrap()
        });
        let (a, b, mut expected) =
            (a.to_array().unwrap(), b.to_array().unwrap(), matrix(m, n).to_array().unwrap());
        for ((row, column), sum) in expected.indexed_iter_mut() {
            (0..k).for_each(|k| *sum = (-a[[row, k]]).mul_add(b[[k, column]], *sum));
        }
        products.for_each(|product| assert!(product == expected));
    }

    #[test]
    fn every_instruction_set_makes_the_same_chains() {
        check::<f32>();
        check::<f64>();
    }
}
