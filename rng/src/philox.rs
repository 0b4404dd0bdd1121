//! The counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

use astragal_kernel::{Mode, Val};

pub(crate) const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
pub(crate) const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-10: four random words as a pure function of a counter and a key.
#[inline(always)]
pub fn philox4x32<M: Mode>(mut counter: [Val<u32, M>; 4], mut key: [Val<u32, M>; 2]) -> [Val<u32, M>; 4] {
    for _ in 0..10 {
        let [a, b, c, d] = counter;
        let [for_a, for_c] = MULTIPLIERS;
        counter = [c.mul_high(for_c) ^ b ^ key[0], c * for_c, a.mul_high(for_a) ^ d ^ key[1], a * for_a];
        key = [key[0] + KEY_STEPS[0], key[1] + KEY_STEPS[1]];
    }
    counter
}
