//! The lengths of a batch of automata.

use super::Automaton;
use astragal_gpu_runtime::{Digest, Hasher};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The length of an automaton that has no reset word.
pub(super) const NEVER: u16 = u16::MAX;

const MOST_FLAGGED: usize = 10_000;

/// What some items have given. Saved runs store it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[allow(unreachable_pub, reason = "opaque, but named by the `Job` implementation")]
pub struct Tally {
    pub(super) items: u64,
    /// For each length: the automata, and the first item.
    pub(super) lengths: BTreeMap<u16, (u64, u64)>,
    pub(super) flagged_count: u64,
    /// The first items, with their lengths.
    pub(super) flagged: Vec<(u64, u16)>,
    /// The length for each automaton of a list.
    pub(super) each: Vec<u16>,
}

impl Tally {
    pub(super) fn count(&mut self, length: u16, automata: u64, first_item: u64) {
        let (count, first) = self.lengths.entry(length).or_insert((0, first_item));
        (*count, *first) = (*count + automata, first_item.min(*first));
    }

    pub(super) fn flag(&mut self, item: u64, length: u16, automata: u64) {
        self.flagged_count += automata;
        self.flagged.extend((self.flagged.len() < MOST_FLAGGED).then_some((item, length)));
    }

    pub(super) fn merge(&mut self, later: Self) {
        later.lengths.into_iter().for_each(|(length, (automata, first))| self.count(length, automata, first));
        self.items += later.items;
        self.flagged_count += later.flagged_count;
        self.flagged.extend(later.flagged.into_iter().take(MOST_FLAGGED - self.flagged.len()));
        self.each.extend(later.each);
    }
}

/// One automaton of a batch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The automaton's place among those that were searched, from 0.
    pub item: u64,
    /// The length of the automaton's shortest reset words.
    pub length: u32,
    /// The automaton.
    pub automaton: Automaton,
}

/// The lengths of the shortest reset words. In a census, the counts are those of all labelled automata.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResetResult {
    /// The number of automata covered.
    pub automata: u64,
    /// The number of automata searched. In a census it is far below `automata`.
    pub searched: u64,
    /// The number of automata that have a reset word.
    pub synchronizing: u64,
    /// How many have each length.
    pub lengths: BTreeMap<u32, u64>,
    /// For a list, the length of each automaton's shortest reset words, if it has any.
    pub each: Vec<Option<u32>>,
    /// The first with the greatest length.
    pub longest: Option<Found>,
    /// How many are beyond the length for a flag, which by default is Cerny's bound.
    pub flagged_count: u64,
    /// The first 10,000 flagged automata among those searched.
    pub flagged: Vec<Found>,
}

impl ResetResult {
    pub(super) fn new(tally: Tally, automaton: impl Fn(u64) -> Automaton) -> Self {
        let found =
            |(item, length): (u64, u16)| Found { item, length: length.into(), automaton: automaton(item) };
        let finite = tally.lengths.range(..NEVER);
        Self {
            automata: tally.lengths.values().map(|entry| entry.0).sum(),
            searched: tally.items,
            synchronizing: finite.clone().map(|(_, entry)| entry.0).sum(),
            lengths: finite.clone().map(|(&length, entry)| (length.into(), entry.0)).collect(),
            each: tally.each.iter().map(|&length| (length != NEVER).then_some(length.into())).collect(),
            longest: finite.clone().next_back().map(|(&length, entry)| found((entry.1, length))),
            flagged_count: tally.flagged_count,
            flagged: tally.flagged.into_iter().map(found).collect(),
        }
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        hasher
            .integer(self.automata)
            .integer(self.searched)
            .integer(self.flagged_count)
            .integer(self.lengths.len() as u64);
        self.lengths.iter().for_each(|(&length, &count)| _ = hasher.integer(length.into()).integer(count));
        self.each.iter().for_each(|length| _ = hasher.integer(length.map_or(u64::MAX, u64::from)));
        self.longest.iter().chain(&self.flagged).for_each(|found| {
            _ = hasher.integer(found.item).integer(found.length.into()).bytes(&found.automaton.table)
        });
        hasher.finish()
    }
}
