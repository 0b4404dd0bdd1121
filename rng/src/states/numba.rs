//! The generator of Numba's CUDA target: xoroshiro128+ with the constants of 2016, and Numba's own conversions.

use super::rows;
use crate::random::{draw, half_to_the};
use crate::{Random, Result};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Float, Kernel, Mode, Native, Rows, Traced, Tracer, Val, Var};
use std::cell::Cell;
use std::f64::consts::TAU;
use std::iter::successors;
use std::sync::LazyLock;

type State<M> = [Val<u64, M>; 2];

/// The characteristic polynomial of a step, less its leading x^128. Bit i is the coefficient of x^i.
const CHARACTERISTIC: u128 = 0x0065_3ced_7f29_f88a_5fd6_6762_f0e1_c001;

/// x^(2^64) modulo that: the jump from one stream to the next.
const JUMP: u128 = 0xD86B_048B_86AA_9922_BEAC_0467_EBA5_FACB;

#[inline(always)]
fn advance<M: Mode>([a, b]: State<M>) -> State<M> {
    let b = a ^ b;
    [a.rotate_left(55) ^ b ^ (b << 14), b.rotate_left(36)]
}

/// Takes at once the steps that a polynomial stands for.
#[inline(always)]
fn jump<M: Mode>(mut state: State<M>, polynomial: State<M>) -> State<M> {
    let mut sum = [Val::ZERO; 2];
    for bit in 0..128 {
        let mask = -((polynomial[bit / 64] >> (bit as u32 % 64)) & 1);
        sum = [sum[0] ^ (state[0] & mask), sum[1] ^ (state[1] & mask)];
        state = advance(state);
    }
    sum
}

fn halves(polynomial: u128) -> State<Native> {
    [polynomial as u64, (polynomial >> 64) as u64].map(Val::native)
}

fn multiply(a: u128, b: u128) -> u128 {
    let if_set = |bit: u128, value: u128| (bit & 1).wrapping_neg() & value;
    (0..128).rev().fold(0, |sum, bit| (sum << 1) ^ if_set(sum >> 127, CHARACTERISTIC) ^ if_set(b >> bit, a))
}

/// The polynomial that jumps over this many streams.
fn jumps(streams: u64) -> u128 {
    (0..64 - streams.leading_zeros()).rev().fold(1, |power, bit| {
        multiply(multiply(power, power), if streams >> bit & 1 == 1 { JUMP } else { 1 })
    })
}

fn start(seed: Seed, stream: u64) -> State<Native> {
    jump([Val::native(seed.mixed()); 2], halves(jumps(stream)))
}

/// Sets the states of the streams from `first` on. The host makes every so many, and the device those between.
pub(super) fn fill(states: &mut Buffer<u64>, seed: Seed, first: u64) -> Result<()> {
    static KERNEL: LazyLock<astragal_kernel::Result<Kernel>> = LazyLock::new(|| {
        Kernel::trace("numba states", |k| {
            let (bits, row) = (k.param::<u32>("bits"), k.rows::<u64>("states"));
            let pair = |name, index: Val<u64>| {
                [0, 1].map(|word| k.array::<u64, 1>(name).get([2 * index.cast::<u32>() + word]))
            };
            let landmark = k.item() >> bits;
            let state = jump(pair("landmarks", landmark), pair("jumps", k.item() - (landmark << bits)));
            rows::write(row, state);
        })
    });
    let (count, device) = (states.shape()[0], states.device().clone());
    let bits = count.max(1).ilog2() / 2;
    let stride = halves(jumps(1 << bits));
    let landmarks = successors(Some(start(seed, first)), |&state| Some(jump(state, stride)))
        .take(count.div_ceil(1 << bits));
    let between = successors(Some(1), |&power| Some(multiply(power, JUMP))).take(1 << bits).map(halves);
    let array = |pairs: Vec<State<Native>>| {
        Buffer::from_slice(&Device::cpu(), &pairs.concat().into_iter().map(Val::get).collect::<Vec<_>>())
    };
    let job = KERNEL.clone()?.job(seed, 0..count as u64).param("bits", bits);
    job.array("landmarks", array(landmarks.collect())?)
        .array("jumps", array(between.collect())?)
        .rows("states", states)
        .solve(&device)?;
    Ok(())
}

/// A stream of [`Generator::Numba`](crate::Generator::Numba) in a kernel. It draws through [`Random`].
///
/// | Numba's | is here | equal |
/// | --- | --- | --- |
/// | `xoroshiro128p_next` | `next_u64` | in every bit |
/// | `xoroshiro128p_uniform_float32`, `_float64` | `uniform` | in every bit; so in `f32`, as there, it can be 1 |
/// | `xoroshiro128p_normal_float32`, `_float64` | `normal` | to a few ulp of `f32`, since our logarithm and cosine are the same on all devices |
#[derive(Debug, Clone, Copy)]
pub struct NumbaStream {
    state: Var<State<Traced>>,
    checks: Option<Tracer>,
}

impl NumbaStream {
    /// Continues from the item's row of states.
    #[track_caller]
    pub fn load(k: &Tracer, states: Rows<u64>) -> Self {
        Self { checks: Some(*k), ..Self::unchecked(k, rows::read(states)) }
    }

    /// Leaves its state in the item's row, for the next job to [load](Self::load).
    #[track_caller]
    pub fn store(self, states: Rows<u64>) {
        rows::write(states, self.words());
    }

    pub(super) fn unchecked(k: &Tracer, words: State<Traced>) -> Self {
        Self { state: k.var(words), checks: None }
    }

    pub(super) fn words(self) -> State<Traced> {
        self.state.get()
    }
}

/// A [`NumbaStream`] outside any kernel, with the same draws. It is also a generator for the `rand` crate.
#[derive(Debug, Clone)]
pub struct HostNumbaStream {
    state: Cell<State<Native>>,
}

impl HostNumbaStream {
    /// What Numba's state number `stream` gives for this seed.
    pub fn new(seed: Seed, stream: u64) -> Self {
        Self { state: Cell::new(start(seed, stream)) }
    }
}

macro_rules! draws {
    ($($type:ty: $mode:ty, |$self:ident, $valid:ident, $problem:ident| $require:expr;)*) => {$(const _: () = {
        type M = $mode;

        impl Random<M> for $type {
            /// The upper half of a 64-bit draw, since its lowest bits are the weakest.
            #[inline(always)]
            fn next_u32(&self) -> Val<u32, M> {
                draw!("next_u32", (self.next_u64() >> 32).cast())
            }

            #[inline(always)]
            fn require(&$self, $valid: Val<bool, M>, $problem: &str) {
                $require;
            }

            #[inline(always)]
            fn next_u64(&self) -> Val<u64, M> {
                draw!("next_u64", {
                    let state = self.state.get();
                    self.state.set(advance(state));
                    state[0] + state[1]
                })
            }

            #[inline(always)]
            fn uniform<F: Float>(&self) -> Val<F, M> {
                draw!("uniform", (self.next_u64() >> 11).cast::<i64>().cast::<F>() * half_to_the(53))
            }

            /// Both precisions start from two `f32` uniforms, and take the logarithm in `f32`.
            #[inline(always)]
            fn normal<F: Float>(&self) -> Val<F, M> {
                draw!("normal", {
                    let (first, second) = (self.uniform::<f32>(), self.uniform::<f32>().cast::<F>());
                    (-2.0 * first.ln().cast::<F>()).sqrt() * (TAU * second).cos()
                })
            }
        }
    };)*};
}
draws! {
    NumbaStream: Traced, |self, valid, problem| rows::require(self.checks, valid, problem);
    HostNumbaStream: Native, |self, valid, problem| rows::require_on_host(valid, problem);
}
