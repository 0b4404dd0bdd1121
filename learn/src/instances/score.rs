//! The exact cost of each subset in a population. The twin is `score.cu`.
//!
//! A row is classified by the first kept row in its list of neighbours. If the list has none, all kept rows are measured.
//! The CPU takes 64 subsets at once: a row's mask has a bit for each of them that keeps it.

use super::examples::{Examples, FOREIGN};
use crate::Result;
use astragal_gpu_runtime::{Arg, Buffer, Device, Function, LaunchConfig, Module};
use ndarray::Array2;
use rayon::prelude::*;

const GROUP: usize = u64::BITS as usize;

/// The rows that a CPU thread takes at a time.
const BAND: usize = 512;

/// The threads that share a subset on a GPU.
const THREADS: u32 = 1024;

fn source() -> String {
    format!("const unsigned THREADS = {THREADS}u, FOREIGN = {FOREIGN}u;\n{}", include_str!("score.cu"))
}

pub(super) struct Scorer<'e> {
    examples: &'e Examples,
    alpha: f64,
    gpu: Option<OnGpu>,
}

struct OnGpu {
    function: Function,
    points: Buffer<f64>,
    classes: Buffer<u32>,
    /// Left to the first run, since finding them is part of the solve's time.
    neighbors: Option<Buffer<u32>>,
}

impl<'e> Scorer<'e> {
    pub(super) fn new(
        examples: &'e Examples,
        alpha: f64,
        device: &Device,
    ) -> astragal_gpu_runtime::Result<Self> {
        let on_gpu = || -> astragal_gpu_runtime::Result<_> {
            Ok(OnGpu {
                function: Module::compile(device, &source())?.function("score")?,
                points: Buffer::from_slice(device, examples.points.as_slice().expect("it is row-major"))?,
                classes: Buffer::from_slice(device, &examples.classes)?,
                neighbors: None,
            })
        };
        Ok(Self { examples, alpha, gpu: device.is_gpu().then(on_gpu).transpose()? })
    }

    /// The subsets have a bit for each row. Each gets its cost in `scores`, and a violation of 1 if it is empty.
    pub(super) fn run(&mut self, subsets: &Buffer<u32>, scores: &mut Buffer<f64>) -> Result<()> {
        let (device, size, width) = (subsets.device(), subsets.shape()[0], subsets.shape()[1]);
        let lists = self.examples.neighbors(device)?;
        let Some(OnGpu { function, points, classes, neighbors }) = &mut self.gpu else {
            let groups = subsets.as_slice().expect("it is on the CPU").par_chunks(GROUP * width);
            let scores = scores.as_mut_slice().expect("it is on the CPU").par_chunks_mut(GROUP * 2);
            return device.install(|| {
                groups.zip(scores).try_for_each(|(group, scores)| self.on_cpu(device, lists, group, scores))
            });
        };
        let neighbors = match neighbors {
            Some(uploaded) => uploaded,
            None => neighbors.insert(Buffer::from_slice(device, lists.as_slice().expect("it is row-major"))?),
        };
        let sizes = [lists.nrows(), lists.ncols(), self.examples.points.ncols()];
        Ok(device.in_short_launches(size, lists.len(), |members| {
            let config =
                LaunchConfig { grid: [members.len() as u32, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 };
            let mut arguments: Vec<Arg<'_>> = vec![
                subsets.into(),
                (&mut *scores).into(),
                (&*neighbors).into(),
                (&*points).into(),
                (&*classes).into(),
            ];
            arguments.extend(sizes.map(|size| Arg::from(size as u32)));
            arguments.extend([self.alpha.into(), Arg::from(members.start as u32)]);
            // SAFETY: these are the parameters of `score`. There is a pair of scores for each subset, a genome leaves
            // the bits beyond its last at 0, and the lists hold rows.
            unsafe { function.launch(&device.stream(), config, &arguments) }
        })?)
    }

    fn on_cpu(
        &self,
        device: &Device,
        neighbors: &Array2<u32>,
        group: &[u32],
        scores: &mut [f64],
    ) -> Result<()> {
        let rows = self.examples.rows();
        let (subsets, mut masks) =
            (group.chunks_exact(rows.div_ceil(32)), vec![0; rows.next_multiple_of(GROUP)]);
        // A square of 64 subsets and 64 rows at a time.
        for (index, square) in masks.as_chunks_mut().0.iter_mut().enumerate() {
            for (bits, subset) in std::iter::zip(&mut *square, subsets.clone()) {
                *bits =
                    u64::from(subset[2 * index]) | u64::from(*subset.get(2 * index + 1).unwrap_or(&0)) << 32;
            }
            transpose(square);
        }
        let errors = errors(device, self.examples, neighbors, &masks, u64::MAX >> (GROUP - subsets.len()))?;
        for ((subset, errors), score) in subsets.zip(errors).zip(scores.as_chunks_mut().0) {
            let kept: u32 = subset.iter().map(|word| word.count_ones()).sum();
            let cost = (self.alpha * f64::from(errors) + (1.0 - self.alpha) * f64::from(kept)) / rows as f64;
            *score = [cost, f64::from(kept == 0)];
        }
        Ok(())
    }
}

/// Makes bit j of word i bit i of word j, by exchanging ever smaller blocks.
fn transpose(square: &mut [u64; GROUP]) {
    for half in [32, 16, 8, 4, 2, 1] {
        let low_halves = u64::MAX / ((1 << half) + 1);
        for block in square.chunks_exact_mut(2 * half) {
            let (first, second) = block.split_at_mut(half);
            for (one, other) in first.iter_mut().zip(second) {
                let change = (*one >> half ^ *other) & low_halves;
                *one ^= change << half;
                *other ^= change;
            }
        }
    }
}

/// The rows that each of the `wanted` subsets gets wrong.
pub(super) fn errors(
    device: &Device,
    examples: &Examples,
    neighbors: &Array2<u32>,
    masks: &[u64],
    wanted: u64,
) -> Result<[u32; GROUP]> {
    let (lists, depth) = (neighbors.as_slice().expect("it is row-major"), neighbors.ncols());
    let present: Vec<_> = (0..masks.len()).filter(|&row| masks[row] != 0).collect();
    let of_band = |(band, lists): (usize, &[u32])| {
        let (mut errors, mut others) = ([0; GROUP], Vec::new());
        for (row, list) in (band * BAND..).zip(lists.chunks_exact(depth)) {
            let (mut wrong, open) = walk(list.iter().copied(), masks, wanted);
            if open != 0 {
                device.check_interrupt()?;
                others.clear();
                others.extend(
                    present
                        .iter()
                        .filter(|&&other| other != row && masks[other] & open != 0)
                        .map(|&other| (0, other)),
                );
                let (foreign, alone) = walk(rank(examples, row, &mut others), masks, open);
                wrong |= foreign | alone;
            }
            while wrong != 0 {
                errors[wrong.trailing_zeros() as usize] += 1;
                wrong &= wrong - 1;
            }
        }
        device.check_interrupt().map(|()| errors)
    };
    let add =
        |one: [u32; GROUP], other: [u32; GROUP]| std::array::from_fn(|subset| one[subset] + other[subset]);
    let bands = lists.par_chunks(BAND * depth).enumerate().map(of_band);
    Ok(bands.try_reduce(|| [0; GROUP], |one, other| Ok(add(one, other)))?)
}

/// Of the `open` subsets, those whose first row in the list is foreign, and those that have none in it.
fn walk(list: impl Iterator<Item = u32>, masks: &[u64], mut open: u64) -> (u64, u64) {
    let mut wrong = 0;
    for entry in list {
        let found = open & masks[(entry & !FOREIGN) as usize];
        wrong |= if entry & FOREIGN == 0 { 0 } else { found };
        open ^= found;
        if open == 0 {
            break;
        }
    }
    (wrong, open)
}

/// Makes a row's list of neighbours from some other rows. Each has room for the bits of its distance.
fn rank(examples: &Examples, row: usize, others: &mut [(u64, usize)]) -> impl Iterator<Item = u32> {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (distance, other) in &mut *others {
                *distance = examples.squared_distance(row, *other).to_bits();
            }
        },
    );
    others.sort_unstable();
    others.iter().map(move |&(_, other)| examples.entry(row, other))
}

#[test]
fn the_twin_compiles() {
    astragal_testing::assert_compiles(&source());
}
