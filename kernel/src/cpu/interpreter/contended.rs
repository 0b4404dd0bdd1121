//! Deposits in which most lanes add to the same few slots, and would else wait for each other's stores.

use crate::cpu::{LANES, Mask, accelerated, for_lanes};

/// Beyond this many slots, going lane by lane is faster.
const MOST_SUMS: usize = 8;

/// No tally has this slot.
const NONE: u32 = u32::MAX;

/// Sums the lanes of each slot in vectors, and calls `add` once for it. All lanes together add at most 2^31.
pub(super) fn add_by_slot(
    mask: Mask,
    slots: &[u32; LANES],
    amounts: &[u32; LANES],
    mut add: impl FnMut(usize, u32),
) {
    let mut slots = *slots;
    for_lanes(!mask, |lane| slots[lane] = NONE);
    accelerated(
        #[inline(always)]
        || {
            let mut next = slots.iter().fold(NONE, |least, &slot| least.min(slot));
            for _ in 0..MOST_SUMS {
                let (slot, mut sum) = (std::mem::replace(&mut next, NONE), 0u32);
                for (&other, &amount) in slots.iter().zip(amounts) {
                    sum = sum.wrapping_add(if other == slot { amount } else { 0 });
                    next = next.min(if other > slot { other } else { NONE });
                }
                add(slot as usize, sum);
                if next == NONE {
                    return;
                }
            }
            slots
                .iter()
                .zip(amounts)
                .filter(|lane| (next..NONE).contains(lane.0))
                .for_each(|(&slot, &amount)| add(slot as usize, amount));
        },
    );
}
