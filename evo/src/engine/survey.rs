//! The end of a generation: the best member, the mean, and whether to halt. The twin is `survey.cu`.
//!
//! The mean's sum is a balanced tree over the members in order, filled up with zeros. Values are scaled down for
//! it, so that it cannot overflow.

use super::Arena;
use super::state::Entry;
use crate::score::{NAN, unordered};
use crate::{Genome, Result};
use astragal_gpu_runtime::{Buffer, Device, LaunchConfig, Module, Sequence};
use std::ops::Range;

const SOURCE: &str = include_str!("survey.cu");

/// The most generations between two looks of the host.
pub(super) const LOG_LENGTH: u64 = 4096;

/// The members that a block sums up, and the most blocks.
const TILE: usize = 1024;
const SCALE: f64 = (TILE * TILE) as f64;
const SUMMARY_WORDS: usize = 5;

pub(crate) struct Survey {
    /// The latest generations' entries, in a ring.
    log: Buffer<u64>,
    /// The blocks' summaries, and then how many are written.
    summaries: Buffer<u64>,
}

impl Survey {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let summaries = if device.is_gpu() { SUMMARY_WORDS * TILE + 1 } else { 0 };
        Ok(Self {
            log: Buffer::zeros(device, &[LOG_LENGTH as usize, 4])?,
            summaries: Buffer::zeros(device, &[summaries])?,
        })
    }

    /// The entries of generations counted from 0.
    pub(super) fn entries(&self, generations: Range<u64>) -> Result<Vec<Entry>> {
        let start = 4 * (generations.start % LOG_LENGTH) as usize;
        let end = start + 4 * (generations.end - generations.start) as usize;
        let mut words = self.log.read(start..end.min(self.log.len()))?;
        if end > self.log.len() {
            words.extend(self.log.read(0..end - self.log.len())?);
        }
        Ok(words.as_chunks().0.to_vec())
    }
}

fn finite_value(rank: &[u64; 2]) -> Option<f64> {
    Some(unordered(rank[1])).filter(|value| value.is_finite())
}

fn tree_sum(ranks: &[[u64; 2]]) -> f64 {
    match ranks {
        [rank] => finite_value(rank).unwrap_or(0.0) / SCALE,
        _ => {
            let (left, right) = ranks.split_at(ranks.len().next_power_of_two() / 2);
            tree_sum(left) + tree_sum(right)
        }
    }
}

pub(super) fn on_cpu<G: Genome>(arena: &mut Arena<G>) -> Result<()> {
    let mut status = arena.status()?;
    let [scores, trials] = [&arena.scores, &arena.trials]
        .map(|ranks| ranks.as_slice().expect("it is on the CPU").as_chunks::<2>().0);
    let (best, leader) = scores.iter().copied().zip(0..).min().expect("there are members");
    let mean = tree_sum(scores) / scores.iter().filter_map(finite_value).count() as f64 * SCALE;
    status.nans += trials.iter().filter(|rank| rank[1] == NAN).count() as u64;
    status.leader = leader as u64;
    status.stagnant += 1;
    if best < status.best {
        (status.best, status.stagnant) = (best, 0);
        let width = arena.champion.len();
        arena.champion.copy_from(0, &arena.members.rows, leader * width..(leader + 1) * width)?;
    }
    let entry = [
        status.generation + 1,
        status.best[0],
        status.best[1],
        if mean.is_nan() { 0x7ff8 << 48 } else { mean.to_bits() },
    ];
    arena.survey.log.write(4 * (status.generation % LOG_LENGTH) as usize, &entry)?;
    status.generation += 1;
    status.halted = status.should_halt().into();
    arena.set_status(status)
}

/// The survey halts the search if the first word of `failure` is not 0.
pub(super) fn record<G: Genome>(
    arena: &mut Arena<G>,
    failure: &Buffer<u64>,
    sequence: &mut Sequence,
) -> Result<()> {
    let survey = Module::compile(sequence.device(), SOURCE)?.function("survey")?;
    let (size, width) = (arena.members.size(), arena.champion.len() * size_of::<G::Word>() / 4);
    let config = LaunchConfig {
        grid: [size.div_ceil(TILE) as u32, 1, 1],
        block: [TILE as u32 / 4, 1, 1],
        shared_bytes: 0,
    };
    let arguments = [
        (&mut arena.status).into(),
        failure.into(),
        (&arena.scores).into(),
        (&arena.trials).into(),
        (&arena.members.rows).into(),
        (&mut arena.champion).into(),
        (&mut arena.survey.summaries).into(),
        (&mut arena.survey.log).into(),
        (size as u32).into(),
        (width as u32).into(),
    ];
    // SAFETY: these are the parameters of `survey`, and a population has at most `TILE` tiles.
    unsafe { sequence.push(&survey, config, &arguments) }.map_err(Into::into)
}

#[test]
fn the_twin_compiles() {
    astragal_testing::assert_compiles(SOURCE);
}
