//! Greedy cover of stored sets: twins for the CPU and the GPU.
//!
//! An index from nodes to their sets would be larger than the sets, and most nodes never come near being picked. So
//! a pass over the sets indexes a shortlist of the best nodes, and picks go on until the best of those falls behind
//! the best node that was left out. Gains only fall, so these are exactly the picks of plain greedy.

mod cpu;
mod gpu;

pub(super) use cpu::CpuStore;
pub(super) use gpu::GpuStore;

use super::NODE;
use super::search::Search;
use crate::Result;
use astragal_kernel::Native;
use astragal_rng::Key;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

const MOST_SHORTLISTED: usize = 1 << 16;

/// The index may have an entry for every eighth member, or this many.
const FREE_ENTRIES: u64 = 1 << 20;

/// Whether a node may be picked, in rising order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Excluded,
    Candidate,
    Fixed,
}

/// A node's claim to be picked next: its standing, the uncovered sets that it is in, and the complement of its index.
/// The greatest wins, so ties go to the lowest index. `cover.cu` reads the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bid(u64);

impl Bid {
    const NONE: Self = Self(0);

    pub(super) fn new(standing: Standing, gain: u32, node: u32) -> Self {
        Self((standing as u64) << 62 | u64::from(NODE - node)).with_gain(gain)
    }

    fn with_gain(self, gain: u32) -> Self {
        Self(self.0 & !(u64::from(u32::MAX) << 30) | u64::from(gain) << 30)
    }

    fn gain(self) -> u32 {
        (self.0 >> 30) as u32
    }

    pub(super) fn node(self) -> u32 {
        !self.0 as u32 & NODE
    }
}

/// The greatest `count` bids, best first.
pub(super) fn best(bids: impl Iterator<Item = Bid>, count: usize) -> Vec<Bid> {
    let mut bids = bids.map(Reverse);
    let mut kept: BinaryHeap<_> = bids.by_ref().take(count).collect();
    for bid in bids {
        if let Some(mut worst) = kept.peek_mut().filter(|worst| bid < **worst) {
            *worst = bid;
        }
    }
    kept.into_sorted_vec().into_iter().map(|bid| bid.0).collect()
}

/// Sets on one device.
pub(super) trait Store: Send {
    /// The search that makes them.
    fn search(&mut self) -> &mut dyn Search;

    /// The members that there is room for.
    fn capacity(&self) -> u64;

    /// Changes the capacity, and keeps the first `members`.
    fn resize(&mut self, capacity: u64, members: u64) -> Result<()>;

    /// Adds sets to the `members` so far, and returns the new total. If that is above the capacity, nothing was added.
    fn add(&mut self, key: Key<Native>, samples: Range<u64>, members: u64) -> Result<u64>;

    /// Starts a cover of the sets, which have so many members.
    fn uncover(&mut self, members: u64) -> Result<()>;

    /// The uncovered sets that each node is in.
    fn gains(&mut self) -> Result<Vec<u32>>;

    /// Picks up to `most` nodes of a shortlist with current gains, for as long as they outbid `rival`, and covers
    /// their sets. It returns the winning bids.
    fn pick(&mut self, shortlist: &[Bid], rival: Bid, most: usize) -> Result<Vec<Bid>>;
}

/// The outcome of a greedy cover.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Selection {
    /// The fixed seeds, and then the others in the order of their picks.
    pub seeds: Vec<u32>,
    pub sets: u64,
    pub members: u64,
    pub covered: u64,
    /// No choice of seeds covers more: `covered`, plus the largest gains that as many further seeds could have.
    pub ceiling: u64,
}

/// Picks the fixed nodes and then `k` candidates, of which there must be enough.
pub(super) fn select(pool: &mut super::pool::Pool, standings: &[Standing], k: usize) -> Result<Selection> {
    let (store, held) = (&mut pool.store, pool.held);
    let mut standings = standings.to_vec();
    let wanted = k + standings.iter().filter(|&&standing| standing == Standing::Fixed).count();
    let leaders = |standings: &[Standing], gains: Vec<u32>, count| {
        let nodes =
            (0..).zip(standings).zip(gains).filter(|((_, standing), _)| **standing != Standing::Excluded);
        best(nodes.map(|((node, &standing), gain)| Bid::new(standing, gain, node)), count)
    };

    store.uncover(held.members)?;
    let (mut seeds, mut covered) = (Vec::new(), 0);
    let mut length = (4 * wanted + 64).min(MOST_SHORTLISTED);
    while seeds.len() < wanted {
        let bids = leaders(&standings, store.gains()?, length + 1);
        let mut entries = 0;
        let fitting = bids.iter().take(length).take_while(|bid| {
            entries += u64::from(bid.gain());
            entries <= FREE_ENTRIES.max(held.members / 8)
        });
        let (shortlist, others) = bids.split_at(fitting.count().max(1));
        let rival = others.first().copied().unwrap_or(Bid::NONE);
        for pick in store.pick(shortlist, rival, shortlist.len().min(wanted - seeds.len()))? {
            standings[pick.node() as usize] = Standing::Excluded;
            seeds.push(pick.node());
            covered += u64::from(pick.gain());
        }
        length = (4 * length).min(MOST_SHORTLISTED);
    }
    let further: u64 = leaders(&standings, store.gains()?, k).iter().map(|bid| u64::from(bid.gain())).sum();
    Ok(Selection { seeds, sets: held.sets, members: held.members, covered, ceiling: covered + further })
}
