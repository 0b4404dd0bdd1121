//! The search on the CPU: a few rows at a time pass all nodes, with their scores in vector registers.

use super::super::Samples;
use super::{Match, NONE, Screen, Search, Units, squared_distance};
use crate::Result;
use astragal_gpu_runtime::{Device, zeroed_vec};
use astragal_kernel::{Native, Simd};
use rayon::prelude::*;
use std::ops::Range;

/// The rows whose scores are worked out together.
const ROWS: usize = 6;

/// The rows of a thread's task. They take turns at a tile of nodes while that is in the cache.
const TASK: usize = 16 * ROWS;

/// Scores are compared so many at a time.
const LANES: usize = 16;

/// The nodes of a tile: with six rows, 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
const WIDE: usize = 4 * LANES;
const NARROW: usize = LANES;

pub(super) struct CpuSearch<'s> {
    device: Device,
    samples: &'s Samples<'s>,
    nodes: usize,
    tile: usize,
    screen: Screen,
    /// The weights by tile, column and node: less the centre, and as they are.
    centred: Vec<f32>,
    plain: Vec<f32>,
    sums: Vec<i64>,
}

/// The two best scores that each lane has seen of a row, and the node of the best.
#[derive(Clone, Copy)]
struct BestTwo {
    best: [f32; LANES],
    second: [f32; LANES],
    nodes: [u32; LANES],
}

impl BestTwo {
    const NOBODY: Self =
        Self { best: [f32::NEG_INFINITY; LANES], second: [f32::NEG_INFINITY; LANES], nodes: [NONE; LANES] };

    #[inline(always)]
    fn meet(&mut self, scores: &[f32; LANES], first: u32, left_out: u32) {
        for (lane, &score) in scores.iter().enumerate() {
            let (node, best, second) = (first + lane as u32, self.best[lane], self.second[lane]);
            let score = if node == left_out { f32::NEG_INFINITY } else { score };
            let lesser = if score > best { best } else { score };
            self.second[lane] = if lesser > second { lesser } else { second };
            self.nodes[lane] = if score > best { node } else { self.nodes[lane] };
            self.best[lane] = if score > best { score } else { best };
        }
    }

    /// The best node, and its lead over all others.
    #[inline(always)]
    fn winner(&self) -> (u32, f32) {
        let lane =
            (0..LANES).fold(0, |best, lane| if self.best[lane] > self.best[best] { lane } else { best });
        let others = (0..LANES).map(|other| if other == lane { self.second[lane] } else { self.best[other] });
        (self.nodes[lane], self.best[lane] - others.fold(f32::NEG_INFINITY, f32::max))
    }
}

impl<'s> CpuSearch<'s> {
    pub(super) fn new(device: &Device, samples: &'s Samples<'s>, nodes: usize) -> Self {
        let tile = if Simd::best() == Simd::Avx512 && nodes > 2 * NARROW { WIDE } else { NARROW };
        let (screen, centred, plain, sums) = Default::default();
        Self { device: device.clone(), samples, nodes, tile, screen, centred, plain, sums }
    }

    /// Replaces each of `nodes` by the node nearest to its row, of all others.
    fn search(&self, rows: Range<usize>, nodes: &mut [u32]) {
        let tasks =
            self.samples.rows(rows).par_chunks(TASK * self.samples.columns()).zip(nodes.par_chunks_mut(TASK));
        self.device.install(|| {
            tasks.for_each(|(rows, nodes)| match self.tile {
                WIDE => Native::accelerated(
                    #[inline(always)]
                    || self.search_task::<WIDE>(rows, nodes),
                ),
                _ => Native::accelerated(
                    #[inline(always)]
                    || self.search_task::<NARROW>(rows, nodes),
                ),
            })
        });
    }

    #[inline(always)]
    fn search_task<const TILE: usize>(&self, rows: &[f32], nodes: &mut [u32]) {
        let (columns, groups) = (self.samples.columns(), nodes.len().div_ceil(ROWS));
        let (mut centred, mut norms) = (vec![[0f32; ROWS]; groups * columns], [0f32; TASK]);
        for (index, row) in rows.chunks_exact(columns).enumerate() {
            let targets = &mut centred[index / ROWS * columns..];
            for ((target, value), centre) in targets.iter_mut().zip(row).zip(&self.screen.centre) {
                target[index % ROWS] = value - centre;
            }
        }
        for (group, norms) in centred.chunks_exact(columns).zip(norms.as_chunks_mut::<ROWS>().0) {
            *norms = group.iter().fold(*norms, |norms, values| {
                std::array::from_fn(|row| values[row].mul_add(values[row], norms[row]))
            });
        }

        let (mut leaders, mut left_out) = ([BestTwo::NOBODY; TASK], [NONE; TASK]);
        left_out[..nodes.len()].copy_from_slice(nodes);
        let tiles =
            self.centred.as_chunks::<TILE>().0.chunks_exact(columns).zip(self.screen.offsets.as_chunks().0);
        for (tile, (weights, offsets)) in tiles.enumerate() {
            for (group, values) in centred.chunks_exact(columns).enumerate() {
                for (row, scores) in (group * ROWS..).zip(&scores(values, weights, offsets)) {
                    for (part, scores) in scores.as_chunks().0.iter().enumerate() {
                        leaders[row].meet(scores, (tile * TILE + part * LANES) as u32, left_out[row]);
                    }
                }
            }
        }
        for (index, (row, node)) in rows.chunks_exact(columns).zip(nodes).enumerate() {
            let (best, lead) = leaders[index].winner();
            *node = match self.screen.is_settled(lead, norms[index].sqrt(), best) {
                true => best,
                false => self.resolve::<TILE>(row, *node),
            };
        }
    }

    /// The nearest node of a doubtful row.
    #[inline(always)]
    fn resolve<const TILE: usize>(&self, row: &[f32], left_out: u32) -> u32 {
        let mut nearest = (f64::INFINITY, NONE);
        for (tile, weights) in self.plain.as_chunks::<TILE>().0.chunks_exact(row.len()).enumerate() {
            let mut sums = [0f64; TILE];
            for (&value, weights) in row.iter().zip(weights) {
                for (sum, &weight) in sums.iter_mut().zip(weights) {
                    let difference = f64::from(value) - f64::from(weight);
                    *sum = difference.mul_add(difference, *sum);
                }
            }
            for (node, sum) in ((tile * TILE) as u32..self.nodes as u32).zip(sums) {
                if sum < nearest.0 && node != left_out {
                    nearest = (sum, node);
                }
            }
        }
        nearest.1
    }
}

#[inline(always)]
fn scores<const TILE: usize>(
    rows: &[[f32; ROWS]],
    weights: &[[f32; TILE]],
    offsets: &[f32; TILE],
) -> [[f32; TILE]; ROWS] {
    // Six variables stay in registers, where an array of them does not.
    let [mut a, mut b, mut c, mut d, mut e, mut f] = [*offsets; ROWS];
    for (values, weights) in rows.iter().zip(weights) {
        for (scores, value) in [&mut a, &mut b, &mut c, &mut d, &mut e, &mut f].into_iter().zip(values) {
            scores
                .iter_mut()
                .zip(weights)
                .for_each(|(score, weight)| *score = weight.mul_add(*value, *score));
        }
    }
    [a, b, c, d, e, f]
}

impl Search for CpuSearch<'_> {
    fn least_rows(&self) -> usize {
        self.device.threads() * TASK * ((1 << 21) / (self.nodes * self.samples.columns())).clamp(1, 1024)
    }

    fn set_weights(&mut self, weights: &[f32]) -> Result<()> {
        let (columns, tile, places) =
            (self.samples.columns(), self.tile, self.nodes.next_multiple_of(self.tile));
        self.screen = Screen::new(weights, columns, places);
        (self.centred, self.plain) = (zeroed_vec(places * columns)?, zeroed_vec(places * columns)?);
        for (node, weight) in weights.chunks_exact(columns).enumerate() {
            let places = (node / tile * tile * columns + node % tile..).step_by(tile);
            for ((place, &value), centre) in places.zip(weight).zip(&self.screen.centre) {
                (self.centred[place], self.plain[place]) = (value - centre, value);
            }
        }
        Ok(())
    }

    fn add(&mut self, rows: Range<usize>, units: &Units) -> Result<()> {
        let (columns, mut nodes) = (self.samples.columns(), vec![NONE; rows.len()]);
        self.search(rows.clone(), &mut nodes);
        // Each part has a table of its own, so it needs many more rows than there are nodes.
        let part = (8 * self.nodes).max(rows.len().div_ceil(self.device.threads()));
        let parts = self.samples.rows(rows).par_chunks(part * columns).zip(nodes.par_chunks(part));
        let tables = parts.map(|(rows, nodes)| {
            let mut sums = vec![0; self.nodes * (columns + 1)];
            Native::accelerated(
                #[inline(always)]
                || {
                    for (row, &node) in rows.chunks_exact(columns).zip(nodes) {
                        units.add(&mut sums[node as usize * (columns + 1)..], row);
                    }
                },
            );
            sums
        });
        let sums = self.device.install(|| tables.reduce(Vec::new, Units::merge));
        self.sums = Units::merge(std::mem::take(&mut self.sums), sums);
        Ok(())
    }

    fn take_sums(&mut self) -> Result<Vec<i64>> {
        Ok(std::mem::take(&mut self.sums))
    }

    fn matches(&mut self, rows: Range<usize>, weights: &[f32], found: &mut Vec<Match>) -> Result<()> {
        let mut nearest = vec![NONE; rows.len()];
        self.search(rows.clone(), &mut nearest);
        let mut next = nearest.clone();
        self.search(rows.clone(), &mut next);
        let columns = self.samples.columns();
        let matches = self.samples.rows(rows).par_chunks(columns).zip(nearest).zip(next).map(
            |((row, best), second)| {
                let distance = squared_distance(row, &weights[best as usize * columns..]).sqrt();
                Match { best, second, distance }
            },
        );
        self.device.install(|| found.par_extend(matches));
        Ok(())
    }
}
