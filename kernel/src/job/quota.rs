//! A job that ends with the item that pushes a given record.
//!
//! Its rounds aim a little short of that item. One that gets past it is given up, and run again as far as the item. So
//! the result does not depend on the sizes of the rounds.

use super::{KernelJob, State};
use crate::Tallies;

/// Below this many items, a round costs more than running them twice.
const SMALL_ROUND: f64 = 65_536.0;

impl KernelJob<'_> {
    /// Ends the job with the item that pushes record number `count`, counted from 1, to this list: if that item is
    /// among the job's. The result is that of a job whose items end there. The kernel may have no rows or cases.
    pub fn until_records(self, list: &str, count: u64) -> Self {
        Self { quota: Some(Quota { list: list.to_owned(), count: count.max(1) }), ..self }
    }
}

#[derive(Debug)]
pub(super) struct Quota {
    pub list: String,
    count: u64,
}

impl Quota {
    fn records(&self, tallies: &Tallies) -> u64 {
        let list = tallies.records.iter().find(|list| list.name == self.list);
        list.map_or(0, |list| (list.words.len() / (list.width + 1)) as u64)
    }

    /// The end of the job's items, if its last record is among `later`, which follow `earlier`.
    pub(super) fn end_within(&self, earlier: &Tallies, later: &Tallies) -> Option<u64> {
        let list = later.records.iter().find(|list| list.name == self.list)?;
        let last = usize::try_from(self.count.checked_sub(self.records(earlier) + 1)?).ok()?;
        list.words.chunks_exact(list.width + 1).nth(last).map(|record| record[0] + 1)
    }

    pub(super) fn end_of_round(&self, state: &State) -> u64 {
        let (items, found) = (state.tallies.items as f64, self.records(&state.tallies) as f64);
        let wanted = self.count as f64 - found;
        let (expected, doubt) =
            (wanted * items / found.max(1.0), 2.0 * (1.0 / wanted + 1.0 / (found + 1.0)).sqrt());
        // The last rounds are short beside the whole, and had better overshoot than be many.
        let is_last = doubt > 0.5 || expected < 0.02 * items;
        let size = expected * if is_last { 1.0 + doubt.min(1.0) } else { 1.0 - doubt };
        let aim = state.next.saturating_add(size.min(16.0 * items).max(SMALL_ROUND) as u64);
        self.end_within(&Tallies::default(), &state.tallies).or(state.repeat_to).unwrap_or(aim)
    }
}
