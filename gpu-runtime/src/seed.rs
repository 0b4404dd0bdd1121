//! The seed that every stochastic solver takes.

use serde::{Deserialize, Serialize};

/// The source of all randomness in a solve. One seed gives one answer, on any device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Seed(u64);

impl Seed {
    /// Any value is a good seed: neighbouring ones give unrelated streams.
    pub const fn new(value: u64) -> Self {
        Self(value)
    }

    /// The number that [`Seed::new`] turns back into this seed.
    pub const fn value(self) -> u64 {
        self.0
    }

    /// The first output of the SplitMix64 generator whose state is this seed.
    #[doc(hidden)]
    pub const fn mixed(self) -> u64 {
        split_mix(self.0, 0)
    }

    /// A seed for replicate or time step `index`. The children of one seed are all distinct.
    ///
    /// It is output `index` of the SplitMix64 generator whose state is the first SplitMix64 output
    /// of this seed. The mapping never changes between releases.
    #[must_use]
    pub const fn child(self, index: u64) -> Self {
        Self(split_mix(self.mixed(), index))
    }
}

impl From<u64> for Seed {
    fn from(value: u64) -> Self {
        Self(value)
    }
}

/// Output `index` of SplitMix64 (Steele, Lea and Flood 2014, with Stafford's mixer 13).
const fn split_mix(state: u64, index: u64) -> u64 {
    let mut z = state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}
