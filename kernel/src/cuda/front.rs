//! Which slots of the tallies a block sums in shared memory.

use crate::job::Binding;
use crate::tally::Kind;

/// One tally's part of the shared memory.
#[derive(Clone, Copy)]
pub(super) struct Front {
    /// The number of slots.
    pub length: usize,
    /// Each slot is there 2^fold times.
    pub fold: usize,
}

impl Front {
    /// Shares out `room` slots.
    ///
    /// All lanes add to the same few slots of a total, and would take turns. So totals get a copy for each lane of a
    /// warp, or as many copies as fit half of the room.
    pub(super) fn plan(binding: &Binding<'_>, room: usize) -> Vec<Self> {
        let is_total = binding.program.tallies.iter().map(|tally| matches!(tally.kind, Kind::Total { .. }));
        let tallies: Vec<_> = is_total.zip(binding.spans.iter().map(|span| span.length)).collect();
        let totals: usize = tallies.iter().filter(|tally| tally.0).map(|tally| tally.1).sum();
        let fold = (room / 2 / totals.max(1)).clamp(1, 32).ilog2() as usize;
        let folded = |is_total: bool| is_total && fold > 0;

        let wishes: Vec<_> =
            tallies.iter().map(|&(total, length)| if folded(total) { 0 } else { length }).collect();
        let shares = share_fairly(&wishes, room - if fold > 0 { totals << fold } else { 0 });
        let front = |((total, length), share)| match folded(total) {
            true => Self { length: length << fold, fold },
            false => Self { length: share, fold: 0 },
        };
        tallies.into_iter().zip(shares).map(front).collect()
    }

    pub(super) fn total(fronts: &[Self]) -> usize {
        fronts.iter().map(|front| front.length).sum()
    }
}

/// Divides `room` among the wishes: small ones are met whole, and the others share the rest equally.
fn share_fairly(wishes: &[usize], mut room: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..wishes.len()).collect();
    order.sort_by_key(|&index| wishes[index]);
    let mut shares = vec![0; wishes.len()];
    for (served, index) in order.into_iter().enumerate() {
        shares[index] = wishes[index].min(room / (wishes.len() - served));
        room -= shares[index];
    }
    shares
}
