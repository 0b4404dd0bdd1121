//! Our host generators as generators of the `rand` crate.

use crate::states::PURPOSE;
use crate::{HostNumbaStream, HostStream, Random};
use astragal_gpu_runtime::Seed;
use rand::{SeedableRng, TryRng};
use std::convert::Infallible;

macro_rules! generators {
    ($($type:ty: $from_seed:expr;)*) => {$(
        impl TryRng for $type {
            type Error = Infallible;

            #[inline]
            fn try_next_u32(&mut self) -> Result<u32, Infallible> {
                Ok(Random::next_u32(self).get())
            }

            #[inline]
            fn try_next_u64(&mut self) -> Result<u64, Infallible> {
                Ok(Random::next_u64(self).get())
            }

            /// The little-endian bytes of 64-bit draws.
            fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
                for part in bytes.chunks_mut(8) {
                    part.copy_from_slice(&self.try_next_u64()?.to_le_bytes()[..part.len()]);
                }
                Ok(())
            }
        }

        /// The stream of state 0 of the [`Generator`](crate::Generator) with this seed, in little-endian bytes.
        impl SeedableRng for $type {
            type Seed = [u8; 8];

            fn from_seed(seed: [u8; 8]) -> Self {
                Self::seed_from_u64(u64::from_le_bytes(seed))
            }

            fn seed_from_u64(seed: u64) -> Self {
                $from_seed(Seed::new(seed))
            }
        }
    )*};
}

generators! {
    HostStream: |seed| HostStream::for_item(seed, PURPOSE, 0);
    HostNumbaStream: |seed| HostNumbaStream::new(seed, 0);
}
