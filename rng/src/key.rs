//! From seed, purpose, round, item and sub-item to Philox's key and counter.

use crate::philox4x32;
use astragal_gpu_runtime::Seed;
use astragal_kernel::{Mode, Native, Traced, Tracer, Val};

/// The randomness of one purpose in one round of one seed.
#[derive(Debug, Clone, Copy)]
pub struct Key<M: Mode = Traced>([Val<u32, M>; 2]);

impl Key {
    /// The key of `purpose`, for the seed and round of the job that runs the kernel.
    ///
    /// Opening one purpose twice in a kernel is a tracing error, since both would draw the same numbers.
    #[track_caller]
    pub fn open(k: &Tracer, purpose: &str) -> Self {
        k.claim(&format!("the random stream {purpose:?}"));
        Self::new(k.seed(), purpose, k.round())
    }
}

impl Key<Native> {
    /// The key of round 0.
    pub(crate) fn of(seed: Seed, purpose: &str) -> Self {
        Self::new(Val::native(seed.value()), purpose, Val::ZERO)
    }
}

impl<M: Mode> Key<M> {
    /// The key for any seed and round, as a function or a twin needs it.
    #[inline(always)]
    pub fn new(seed: Val<u64, M>, purpose: &str, round: Val<u64, M>) -> Self {
        let ([a, b], [c, d]) = (halves(Val::new(fnv1a(purpose))), halves(round));
        let [low, high, ..] = philox4x32([a, b, c, d], halves(seed));
        Self([low, high])
    }

    /// The key's two words, to pass to a hand-written kernel.
    #[doc(hidden)]
    #[inline(always)]
    pub fn words(self) -> [Val<u32, M>; 2] {
        self.0
    }

    /// The key that has these [words](Key::words).
    #[doc(hidden)]
    #[inline(always)]
    pub fn from_words(words: [Val<u32, M>; 2]) -> Self {
        Self(words)
    }

    /// Four random words. Every combination of arguments gives its own. Block `u32::MAX` is taken: it is
    /// the state of the sub-item's [`Stream`](crate::Stream).
    #[inline(always)]
    pub fn block(
        self,
        item: Val<u64, M>,
        sub_item: impl Into<Val<u32, M>>,
        block: impl Into<Val<u32, M>>,
    ) -> [Val<u32, M>; 4] {
        let [low, high] = halves(item);
        philox4x32([low, high, sub_item.into(), block.into()], self.0)
    }
}

#[inline(always)]
fn halves<M: Mode>(value: Val<u64, M>) -> [Val<u32, M>; 2] {
    [value.cast(), (value >> 32).cast()]
}

#[inline(always)]
fn fnv1a(text: &str) -> u64 {
    text.bytes()
        .fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}
