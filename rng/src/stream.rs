//! Long runs of draws: xoshiro128++ (Blackman and Vigna 2021), seeded by Philox.

use crate::random::draw;
use crate::states::rows;
use crate::{Key, Random};
use astragal_gpu_runtime::Seed;
use astragal_kernel::{Mode, Native, Rows, Traced, Tracer, Val, Var};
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
pub struct Stream {
    state: Var<State<Traced>>,
    checks: Option<Tracer>,
}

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
        Self::new(k, key, k.item(), sub_item)
    }

    /// The stream of any item and sub-item, for draws that several items share.
    #[track_caller]
    pub fn new(k: &Tracer, key: Key, item: impl Into<Val<u64>>, sub_item: impl Into<Val<u32>>) -> Self {
        Self { state: k.var(key.block(item.into(), sub_item, STATE_BLOCK)), checks: Some(*k) }
    }

    /// Continues from the item's row of [states](crate::Generator::Xoshiro).
    #[track_caller]
    pub fn load(k: &Tracer, states: Rows<u64>) -> Self {
        Self { checks: Some(*k), ..Self::unchecked(k, rows::read(states)) }
    }

    /// Leaves its state in the item's row, for the next job to [load](Self::load).
    #[track_caller]
    pub fn store(self, states: Rows<u64>) {
        rows::write(states, self.words());
    }

    pub(crate) fn unchecked(k: &Tracer, [low, high]: [Val<u64>; 2]) -> Self {
        Self { state: k.var([low, low >> 32, high, high >> 32].map(Val::cast)), checks: None }
    }

    pub(crate) fn words(self) -> [Val<u64>; 2] {
        let [a, b, c, d] = self.state.get().map(Val::cast::<u64>);
        [a | (b << 32), c | (d << 32)]
    }
}

impl Random<Traced> for Stream {
    #[track_caller]
    fn next_u32(&self) -> Val<u32> {
        type M = Traced;
        draw!("next_u32", {
            let (output, state) = advance(self.state.get());
            self.state.set(state);
            output
        })
    }

    #[track_caller]
    fn require(&self, valid: Val<bool>, problem: &str) {
        rows::require(self.checks, valid, problem);
    }
}

/// A [`Stream`] outside any kernel, with the same draws.
///
/// It is also a generator for the `rand` crate. rand's own distributions may differ between platforms and versions.
///
/// ```
/// use astragal_rng::HostStream;
/// use rand::{RngExt, SeedableRng};
///
/// let mut rng = HostStream::seed_from_u64(1);
/// assert!((1..=6).contains(&rng.random_range(1..=6)));
/// ```
#[derive(Debug, Clone)]
pub struct HostStream(Cell<State<Native>>);

impl HostStream {
    /// The stream of an item and sub-item. That of [`Stream::for_item`] has sub-item 0.
    #[inline(always)]
    pub fn new(key: Key<Native>, item: u64, sub_item: u32) -> Self {
        Self(Cell::new(key.block(item.into(), sub_item, STATE_BLOCK)))
    }

    /// What [`Stream::for_item`] gives this item in round 0.
    pub fn for_item(seed: Seed, purpose: &str, item: u64) -> Self {
        Self::new(Key::of(seed, purpose), item, 0)
    }

    /// Puts fewer than 2^32 things in a random order, by Fisher and Yates's method. All orders are as likely.
    pub fn shuffle<T>(&self, things: &mut [T]) {
        (1..things.len()).for_each(|last| things.swap(last, self.below(last as u32 + 1).get() as usize));
    }
}

impl Random<Native> for HostStream {
    #[inline(always)]
    fn next_u32(&self) -> Val<u32, Native> {
        let (output, state) = advance(self.0.get());
        self.0.set(state);
        output
    }

    #[inline(always)]
    #[track_caller]
    fn require(&self, valid: Val<bool, Native>, problem: &str) {
        rows::require_on_host(valid, problem);
    }
}
