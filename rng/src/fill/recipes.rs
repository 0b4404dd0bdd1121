//! How a group of a fill's values follows from random words.
//!
//! Group g of a fill takes its words from the blocks of item g, in order. If it is rejected, all of it starts again at
//! the next sub-item. None of this may ever change.

use crate::Random;
use crate::choice::resolve;
use crate::samplers::{self, Binomial, Gamma, Poisson, scale_word};
use astragal_kernel::{Float, Mode, Val};
use std::marker::PhantomData;

/// Constants and values travel as their bits.
pub(super) type Bits<M> = Val<u64, M>;

/// Makes `N` values from `C` constants.
pub(super) trait Recipe<const C: usize, const N: usize> {
    const REJECTS: bool = false;
    /// Whether its values still have to be [looked up](Self::finish).
    const USES_TABLE: bool = false;

    /// Sets the values, and says whether they are accepted.
    fn attempt<M: Mode>(words: &Words<M>, constants: [Bits<M>; C], values: &mut [Bits<M>; N])
    -> Val<bool, M>;

    #[inline(always)]
    fn finish(value: u64, _table: &[[u32; 2]]) -> u64 {
        value
    }
}

/// No attempt takes more blocks.
pub(super) const MOST_BLOCKS: usize = 3;

/// The words of one attempt.
pub(super) type Words<M> = crate::Words<M, { 4 * MOST_BLOCKS }>;

/// Runs a body for each number below a constant of at most 4. A loop might not be unrolled before it is vectorised.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {{
        const { assert!($count <= 4) };
        unrolled!(@$index < $count => $body; 0 1 2 3);
    }};
    (@$index:ident < $count:expr => $body:expr; $($number:literal)*) => {$(
        if const { $number < $count } {
            let $index: usize = std::convert::identity($number);
            $body;
        }
    )*};
}

#[inline(always)]
fn float<F: Float, M: Mode>(bits: Bits<M>) -> Val<F, M> {
    Val::from_bits(bits.cast())
}

#[inline(always)]
pub(super) fn bits<F: Float, M: Mode>(value: Val<F, M>) -> Bits<M> {
    value.to_bits().cast()
}

/// Uniform values, from `low`, `width`, and the last float below the upper end.
pub(super) struct Uniform<F>(PhantomData<F>);

impl<F: Float, const N: usize> Recipe<3, N> for Uniform<F> {
    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [low, width, last]: [Bits<M>; 3],
        values: &mut [Bits<M>; N],
    ) -> Val<bool, M> {
        let (low, width, last) = (float::<F, M>(low), float::<F, M>(width), float::<F, M>(last));
        unrolled!(i < N => {
            let value = words.uniform::<F>().mul_add(width, low);
            values[i] = bits(value.lt(last).select(value, last));
        });
        Val::new(true)
    }
}

/// Normal values, from the mean and the standard deviation. With `LOG`, those are the logarithm's.
pub(super) struct Normal<F, const LOG: bool>(PhantomData<F>);

impl<F: Float, const LOG: bool, const N: usize> Recipe<2, N> for Normal<F, LOG> {
    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [mean, deviation]: [Bits<M>; 2],
        values: &mut [Bits<M>; N],
    ) -> Val<bool, M> {
        unrolled!(i < N / 2 => {
            let pair: [_; 2] = words.normal_pair::<F>().into();
            unrolled!(j < 2 => {
                let value = pair[j].mul_add(float::<F, M>(deviation), float::<F, M>(mean));
                values[2 * i + j] = bits(if LOG { value.exp() } else { value });
            });
        });
        Val::new(true)
    }
}

/// Exponential values, from the mean.
pub(super) struct Exponential<F>(PhantomData<F>);

impl<F: Float, const N: usize> Recipe<1, N> for Exponential<F> {
    #[inline(always)]
    fn attempt<M: Mode>(words: &Words<M>, [mean]: [Bits<M>; 1], values: &mut [Bits<M>; N]) -> Val<bool, M> {
        unrolled!(i < N => values[i] = bits(words.exponential::<F>() * float::<F, M>(mean)));
        Val::new(true)
    }
}

/// Gamma values, from the shape and the scale. `SMALL` is for shapes below 1.
pub(super) struct Gammas<F, const SMALL: bool>(PhantomData<F>);

impl<F: Float, const SMALL: bool> Recipe<2, 2> for Gammas<F, SMALL> {
    const REJECTS: bool = true;

    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [shape, scale]: [Bits<M>; 2],
        values: &mut [Bits<M>; 2],
    ) -> Val<bool, M> {
        let (shape, mut all) = (float::<F, M>(shape), Val::new(true));
        let gamma = Gamma::new(if SMALL { shape + 1.0 } else { shape });
        let normals: [_; 2] = words.normal_pair::<F>().into();
        unrolled!(i < 2 => {
            let (value, accepted) = gamma.judge(normals[i], words.exponential());
            let value = if SMALL { samplers::lower_shape(words, value, shape) } else { value };
            values[i] = bits(value * float::<F, M>(scale));
            all &= accepted;
        });
        all
    }
}

pub(super) struct Circle<F>(PhantomData<F>);

impl<F: Float, const N: usize> Recipe<1, N> for Circle<F> {
    #[inline(always)]
    fn attempt<M: Mode>(words: &Words<M>, _: [Bits<M>; 1], values: &mut [Bits<M>; N]) -> Val<bool, M> {
        unrolled!(i < N / 2 => {
            let (x, y) = words.unit_circle::<F>();
            (values[2 * i], values[2 * i + 1]) = (bits(x), bits(y));
        });
        Val::new(true)
    }
}

pub(super) struct Sphere<F>(PhantomData<F>);

impl<F: Float, const N: usize> Recipe<1, N> for Sphere<F> {
    #[inline(always)]
    fn attempt<M: Mode>(words: &Words<M>, _: [Bits<M>; 1], values: &mut [Bits<M>; N]) -> Val<bool, M> {
        unrolled!(i < N / 3 => {
            let point = words.unit_vector::<F>();
            (values[3 * i], values[3 * i + 1], values[3 * i + 2]) = (bits(point.x), bits(point.y), bits(point.z));
        });
        Val::new(true)
    }
}

/// From the least integer, their number, and the surplus of Lemire's method. Four values take 32 bits each, two 64.
pub(super) struct Integers;

impl<const N: usize> Recipe<3, N> for Integers {
    const REJECTS: bool = true;

    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [low, count, surplus]: [Bits<M>; 3],
        values: &mut [Bits<M>; N],
    ) -> Val<bool, M> {
        let mut all = Val::new(true);
        unrolled!(i < N => if N == 4 {
            let (word, count) = (words.next_u32(), count.cast::<u32>());
            values[i] = low + scale_word(word, count).cast::<u64>();
            all &= (word * count).ge(surplus.cast::<u32>());
        } else {
            let word = words.next_u64();
            values[i] = low + scale_word(word, count);
            all &= (word * count).ge(surplus);
        });
        all
    }
}

/// From a value to count from, a step, and for each count the probability of passing it, in units of 2^-63. Four values
/// take 32 bits each, two 64.
pub(super) struct Tails;

impl<const C: usize, const N: usize> Recipe<C, N> for Tails {
    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        constants: [Bits<M>; C],
        values: &mut [Bits<M>; N],
    ) -> Val<bool, M> {
        unrolled!(i < N => {
            let word = if N == 4 { words.next_u32().cast::<u64>() << 31 } else { words.next_u64() >> 1 };
            let mut count = Val::<u64, M>::ZERO;
            for &tail in &constants[2..] {
                count += (word - tail) >> 63;
            }
            values[i] = constants[0] + constants[1] * count;
        });
        Val::new(true)
    }
}

/// Poisson counts, from the mean.
pub(super) struct Poissons;

impl Recipe<1, 1> for Poissons {
    const REJECTS: bool = true;

    #[inline(always)]
    fn attempt<M: Mode>(words: &Words<M>, [mean]: [Bits<M>; 1], values: &mut [Bits<M>; 1]) -> Val<bool, M> {
        let accepted;
        (values[0], accepted) = Poisson(float(mean)).attempt(words);
        accepted
    }
}

/// Binomial counts, from the trials and the probability.
pub(super) struct Binomials;

impl Recipe<2, 1> for Binomials {
    const REJECTS: bool = true;

    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [trials, probability]: [Bits<M>; 2],
        values: &mut [Bits<M>; 1],
    ) -> Val<bool, M> {
        let accepted;
        (values[0], accepted) = Binomial::new(trials, float(probability)).attempt(words);
        accepted
    }
}

/// Weighted choices, from the number of columns and the surplus of Lemire's method. A value is a column, above a word.
pub(super) struct Choices;

impl Recipe<2, 2> for Choices {
    const REJECTS: bool = true;
    const USES_TABLE: bool = true;

    #[inline(always)]
    fn attempt<M: Mode>(
        words: &Words<M>,
        [count, surplus]: [Bits<M>; 2],
        values: &mut [Bits<M>; 2],
    ) -> Val<bool, M> {
        let (count, mut all) = (count.cast::<u32>(), Val::new(true));
        unrolled!(i < 2 => {
            let word = words.next_u32();
            values[i] = (word.mul_high(count).cast::<u64>() << 32) | words.next_u32().cast::<u64>();
            all &= (word * count).ge(surplus.cast::<u32>());
        });
        all
    }

    #[inline(always)]
    fn finish(value: u64, table: &[[u32; 2]]) -> u64 {
        resolve(table, (value >> 32) as u32, value as u32).into()
    }
}
