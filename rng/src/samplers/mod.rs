//! The methods behind distributions that reject some of their draws.
//!
//! An attempt has no branches and takes a fixed number of words. So a kernel loops over it, and a fill runs it over
//! whole vectors and comes back for the few that failed.

mod counts;
mod gamma;

pub(crate) use counts::{Binomial, MOST_COUNT, Poisson, SEARCHED_BELOW, Terms};
pub(crate) use gamma::{Gamma, lower_shape};

use astragal_kernel::{Integer, Mode, Scalar, Val};

/// A value, and whether it is accepted.
pub(crate) type Attempt<T, M> = (Val<T, M>, Val<bool, M>);

/// Each attempt succeeds with a probability of at least 1/4, so only a broken source gets this far.
pub(crate) const MOST_ATTEMPTS: u32 = 1000;

#[inline(always)]
pub(crate) fn until_accepted<T: Scalar, M: Mode>(attempt: impl Fn() -> Attempt<T, M>) -> Val<T, M> {
    M::iterate(
        MOST_ATTEMPTS,
        Val::ZERO,
        #[inline(always)]
        |_| attempt(),
    )
}

/// Lemire's method (2019), for an unsigned type. A bound of 0 stands for 2 to the type's width.
#[inline(always)]
pub(crate) fn below<W: Integer, M: Mode>(bound: Val<W, M>, next: impl Fn() -> Val<W, M>) -> Val<W, M> {
    let first = next();
    // Only these few words can be surplus, so the others are spared the division.
    let word = (first * bound).lt(bound).choose(
        || {
            let surplus = -bound % bound;
            M::iterate(MOST_ATTEMPTS, first, |word| {
                let accepted = (word * bound).ge(surplus);
                (accepted.choose(|| word, &next), accepted)
            })
        },
        || first,
    );
    scale_word(word, bound)
}

/// The word as a fraction of `bound`, with 0 as for [`below`].
#[inline(always)]
pub(crate) fn scale_word<W: Integer, M: Mode>(word: Val<W, M>, bound: Val<W, M>) -> Val<W, M> {
    bound.eq(Val::ZERO).select(word, word.mul_high(bound))
}
