//! How an effort is spent.

use super::anneal::{Pass, STRETCH, Schedule};
use super::level::Level;
use astragal_gpu_runtime::Seed;
use astragal_rng::Key;
use std::ops::Range;

/// What a cycle starts from, and the least and the greatest temperature of its chains. Those are in units of a node's mean
/// length times its mean weight.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    pub start: Start,
    temperatures: [f64; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Afresh,
    /// From the best order since the last fresh start.
    Latest,
    Best,
}

const fn cycle(start: Start, least: f64, greatest: f64) -> Cycle {
    Cycle { start, temperatures: [least, greatest] }
}

/// Graphs without a shape, such as random ones, need a hot start. Trees and meshes do better with a cool one. A short plan
/// has the first few of these, and every plan ends with a quench.
const CYCLES: [Cycle; 14] = {
    let (cool, hot) = (cycle(Start::Afresh, 0.1, 4.0), cycle(Start::Afresh, 4.0, 32.0));
    let (warm, best) = (cycle(Start::Latest, 0.1, 4.0), cycle(Start::Best, 0.05, 4.0));
    [
        cool,
        warm,
        warm,
        cool,
        warm,
        warm,
        hot,
        cycle(Start::Latest, 2.0, 16.0),
        warm,
        cool,
        warm,
        best,
        best,
        best,
    ]
};
const QUENCH: Cycle = cycle(Start::Best, 0.001, 0.3);

/// The moves on the finest level at an effort of 1, and the links whose reading costs as much as a move.
const MOVES: f64 = 7e7;
const LINKS_PER_MOVE: f64 = 100.0;

/// The links that a round of swaps reads at that effort.
const SWAP_LINKS: f64 = 2e7;

/// The sweeps of a pass.
const SWEEPS: u32 = 8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    pub cycles: usize,
    pub chains: u32,
    /// The partners that each node tries in a round of swaps.
    pub partners: u32,
    /// The sweeps of a chain on the finest level.
    sweeps: f64,
}

impl Plan {
    /// More effort goes mostly into more chains, which a GPU runs side by side. A large problem gives up chains, and then
    /// cycles, before its sweeps get too few.
    pub(super) fn new(finest: &Level, effort: f64) -> Self {
        let size = (finest.nodes() as f64 + finest.targets.len() as f64 / LINKS_PER_MOVE).max(500.0);
        let (sweeps, fewest) = (effort * MOVES / size, 4.0 * f64::from(SWEEPS));
        let most_cycles = CYCLES.len() + 1;
        let chains = (20.0 * libm::pow(effort.max(1.0), 0.7))
            .min(sweeps / fewest / most_cycles as f64)
            .min(1e8 / size)
            .max(2.0)
            .floor();
        let cycles = ((sweeps / fewest / chains) as usize).clamp(4, most_cycles);
        let partners =
            (effort.min(30.0) * SWAP_LINKS / (finest.nodes() + finest.targets.len()) as f64).max(1.0) as u32;
        Self {
            cycles,
            chains: chains as u32,
            partners,
            sweeps: (sweeps / chains / cycles as f64).max(fewest),
        }
    }

    pub(super) fn cycle(&self, number: u32) -> Option<Cycle> {
        CYCLES[..self.cycles - 1].iter().chain([&QUENCH]).nth(number as usize).copied()
    }

    /// `shrinkage` is the finest level's nodes over this one's.
    pub(super) fn schedule(
        &self,
        cycle: Cycle,
        level: &Level,
        shrinkage: f64,
        seed: Seed,
        round: u64,
        chains: Range<u32>,
    ) -> Schedule {
        let unit = shrinkage * level.weights.iter().map(|weight| weight.abs()).sum::<i64>() as f64
            / level.nodes() as f64;
        let [least, greatest] = cycle.temperatures;
        let temperature = |chain: u32| {
            unit / 256.0
                * least
                * libm::pow(greatest / least, (f64::from(chain) + 0.5) / f64::from(self.chains))
        };
        let count = (self.sweeps * shrinkage.sqrt().sqrt() / f64::from(SWEEPS)) as u32;
        let pass = |pass: u32| Pass {
            key: Key::new(seed.value().into(), "arrangement: moves", (round << 32 | u64::from(pass)).into()),
            // Steps of the golden ratio spread the cuts evenly.
            shift: if level.nodes() <= STRETCH { 0 } else { (pass + round as u32) * 159 % STRETCH as u32 },
            sweeps: SWEEPS,
            cooling: libm::pow(1.0 - f64::from(pass + 1) / f64::from(count), 3.0),
        };
        Schedule {
            first_chain: chains.start,
            temperatures: chains.map(temperature).collect(),
            passes: (0..count).map(pass).collect(),
        }
    }
}
