//! Long runs of draws: xoshiro128++ (Blackman and Vigna 2021), seeded by Philox.

use crate::{Key, Random};
use astragal_kernel::{Mode, Native, Traced, Tracer, Val, Var};
use std::cell::Cell;

type State<M> = [Val<u32, M>; 4];

/// The block that seeds a stream. Short draws count their blocks from 0, and so stay independent of it.
const STATE_BLOCK: u32 = u32::MAX;

/// The output and the next state.
#[inline(always)]
fn advance<M: Mode>([a, b, c, d]: State<M>) -> (Val<u32, M>, State<M>) {
    let output = (a + d).rotate_left(7) + a;
    let (c, d) = (c ^ a, d ^ b);
    (output, [a ^ d, b ^ c, c ^ (b << 9), d.rotate_left(11)])
}

/// An item's sequence of draws in a kernel. It draws through [`Random`].
#[derive(Debug, Clone, Copy)]
pub struct Stream(Var<State<Traced>>);

impl Stream {
    /// The item's stream for `purpose`.
    ///
    /// Opening one purpose twice, or inside a loop, is a tracing error: the draws would repeat.
    #[track_caller]
    pub fn for_item(k: &Tracer, purpose: &str) -> Self {
        k.forbid_in_loops(
            "a stream that is opened in a loop gives the same draws in each pass; open it before the loop",
        );
        Self::for_sub_item(k, Key::open(k, purpose), 0)
    }

    /// The stream of one part of the item, such as a gene or a node, whatever the order in which parts are visited.
    #[track_caller]
    pub fn for_sub_item(k: &Tracer, key: Key, sub_item: impl Into<Val<u32>>) -> Self {
        Self(k.var(key.block(k.item(), sub_item, STATE_BLOCK)))
    }
}

impl Random<Traced> for Stream {
    #[track_caller]
    fn next_u32(&self) -> Val<u32> {
        let (output, state) = advance(self.0.get());
        self.0.set(state);
        output
    }
}

/// A [`Stream`] outside any kernel, with the same draws.
#[derive(Debug, Clone)]
pub struct HostStream(Cell<State<Native>>);

impl HostStream {
    /// The stream of an item and sub-item. That of [`Stream::for_item`] has sub-item 0.
    #[inline(always)]
    pub fn new(key: Key<Native>, item: u64, sub_item: u32) -> Self {
        Self(Cell::new(key.block(item.into(), sub_item, STATE_BLOCK)))
    }
}

impl Random<Native> for HostStream {
    #[inline(always)]
    fn next_u32(&self) -> Val<u32, Native> {
        let (output, state) = advance(self.0.get());
        self.0.set(state);
        output
    }
}
