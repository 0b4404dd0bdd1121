//! What one machine's items have left.

use super::shared::Shared;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Results {
    /// The low 32 bits of each slot. They stay in cache, and the rare carries go to the shared table.
    pub slots: Vec<u32>,
    pub records: Vec<Vec<u64>>,
    pub steps: u64,
}

impl Results {
    /// A function that adds an amount to a slot.
    #[inline(always)]
    pub(super) fn adder(&mut self, shared: &Shared<'_>) -> impl FnMut(usize, u32) {
        let (slots, carries) = (self.slots.as_mut_slice(), shared.carries);
        move |slot, amount| {
            let carry;
            (slots[slot], carry) = slots[slot].overflowing_add(amount);
            if carry {
                std::hint::cold_path();
                carries[slot].fetch_add(1, Relaxed);
            }
        }
    }
}
