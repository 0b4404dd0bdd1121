//! Short draws, straight from Philox's blocks.

use crate::{Key, Random};
use astragal_kernel::{Mode, Val};
use std::cell::Cell;

/// The first `N` words of a sub-item's [blocks](Key::block). It draws through [`Random`].
///
/// Which word a draw takes is settled while tracing, so words that go unused cost nothing, and there is no state to keep
/// as in a [`Stream`](crate::Stream). Every pass of a traced loop would take the same word, so it is a tracing error
/// to draw in a loop from words that were made before it. That rules out the draws that repeat until they are accepted:
/// `gamma`, `binomial`, `poisson`, `below` and `between`. Taking more than `N` words panics.
#[derive(Debug)]
pub struct Words<M: Mode, const N: usize> {
    words: [Val<u32, M>; N],
    taken: Cell<usize>,
    /// The traced loops around the place where they were made.
    loops: usize,
}

impl<M: Mode, const N: usize> Words<M, N> {
    /// The words of one sub-item of an item.
    #[inline(always)]
    pub fn of(key: Key<M>, item: Val<u64, M>, sub_item: impl Into<Val<u32, M>>) -> Self {
        let (sub_item, mut words) = (sub_item.into(), [Val::ZERO; N]);
        for (block, words) in (0u32..).zip(words.chunks_mut(4)) {
            words.copy_from_slice(&key.block(item, sub_item, block)[..words.len()]);
        }
        Self::new(words)
    }

    #[inline(always)]
    pub(crate) fn new(words: [Val<u32, M>; N]) -> Self {
        Self { words, taken: Cell::new(0), loops: M::open_loops() }
    }

    #[inline(always)]
    pub(crate) fn blocks_taken(&self) -> usize {
        self.taken.get().div_ceil(4)
    }
}

impl<M: Mode, const N: usize> Random<M> for Words<M, N> {
    #[inline(always)]
    #[track_caller]
    fn next_u32(&self) -> Val<u32, M> {
        M::forbid_deeper(
            self.loops,
            "Words from before a loop give the same draw in each pass; use a Stream",
        );
        self.words[self.taken.replace(self.taken.get() + 1)]
    }
}
