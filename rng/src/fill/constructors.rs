//! The distributions of fills, and the checks of their parameters.

use super::Distribution;
use super::engine::Engine;
use super::recipes::*;
use crate::error::require;
use crate::samplers::{Binomial, MOST_COUNT, Poisson, SEARCHED_BELOW, Terms};
use crate::{Choice, Result};
use astragal_kernel::{Float, Integer, Native, Val};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// The constants of [`Tails`] for a small count.
const SEARCH: usize = 2 + <Poisson<Native> as Terms<Native>>::REACH as usize;

/// Engines for values of 4 and of 8 bytes. As statics, they are compiled here and not in each user's crate.
macro_rules! engines {
    ($($name:ident: $narrow:ty, $wide:ty, $constants:tt, $narrow_group:literal, $wide_group:literal;)*) => {$(
        static $name: [Engine; 2] =
            [Engine::new::<u32, $narrow, $constants, $narrow_group>(), Engine::new::<u64, $wide, $constants, $wide_group>()];
    )*};
}

engines! {
    UNIFORM: Uniform<f32>, Uniform<f64>, 3, 4, 2;
    NORMAL: Normal<f32, false>, Normal<f64, false>, 2, 4, 2;
    LOG_NORMAL: Normal<f32, true>, Normal<f64, true>, 2, 4, 2;
    EXPONENTIAL: Exponential<f32>, Exponential<f64>, 1, 4, 2;
    GAMMA: Gammas<f32, false>, Gammas<f64, false>, 2, 2, 2;
    SMALL_GAMMA: Gammas<f32, true>, Gammas<f64, true>, 2, 2, 2;
    CIRCLE: Circle<f32>, Circle<f64>, 1, 4, 2;
    SPHERE: Sphere<f32>, Sphere<f64>, 1, 6, 3;
    FEW_INTEGERS: Integers, Integers, 3, 4, 4;
    MANY_INTEGERS: Integers, Integers, 3, 2, 2;
    SMALL_COUNTS: Tails, Tails, SEARCH, 2, 2;
    POISSON: Poissons, Poissons, 1, 1, 1;
    BINOMIAL: Binomials, Binomials, 2, 1, 1;
}
static COARSE_BERNOULLI: Engine = Engine::new::<u8, Tails, 3, 4>();
static FINE_BERNOULLI: Engine = Engine::new::<u8, Tails, 3, 2>();
static CHOICE: Engine = Engine::new::<u32, Choices, 2, 2>();

/// A probability of 1, for [`Tails`].
const CERTAIN: f64 = (1u64 << 63) as f64;

impl<T> Distribution<T> {
    fn new(name: &'static str, engine: &'static Engine, constants: &[u64]) -> Self {
        Self {
            name,
            engine,
            constants: constants.to_vec(),
            choice: None,
            components: None,
            marker: PhantomData,
        }
    }

    fn of_either_size(name: &'static str, engines: &'static [Engine; 2], constants: &[u64]) -> Self {
        Self::new(name, &engines[usize::from(size_of::<T>() == 8)], constants)
    }
}

impl<F: Float> Distribution<F> {
    /// Uniform from `low` to just below `high`.
    pub fn uniform(low: f64, high: f64) -> Result<Self> {
        let (start, end) = (Self::rounded("low", low)?, Self::rounded("high", high)?);
        require!(start < end, "low must be below high in this precision, and they are {low} and {high}");
        let last = if F::PRECISION == 24 { (end as f32).next_down().into() } else { end.next_down() };
        Ok(Self::of_floats("uniform", &UNIFORM, &[start, Self::rounded("high - low", end - start)?, last]))
    }

    /// Normal with a mean and a standard deviation.
    pub fn normal(mean: f64, deviation: f64) -> Result<Self> {
        require!(deviation >= 0.0, "the standard deviation cannot be {deviation}");
        let constants =
            [Self::rounded("the mean", mean)?, Self::rounded("the standard deviation", deviation)?];
        Ok(Self::of_floats("normal", &NORMAL, &constants))
    }

    /// The exponential of a normal with mean `mu` and standard deviation `sigma`.
    pub fn log_normal(mu: f64, sigma: f64) -> Result<Self> {
        require!(sigma >= 0.0, "sigma cannot be {sigma}");
        Ok(Self::of_floats(
            "log-normal",
            &LOG_NORMAL,
            &[Self::rounded("mu", mu)?, Self::rounded("sigma", sigma)?],
        ))
    }

    /// Exponential with the mean 1 / `rate`.
    pub fn exponential(rate: f64) -> Result<Self> {
        let mean = Self::rounded("1 / rate", 1.0 / Self::positive("the rate", rate).map(|_| rate)?)?;
        Ok(Self::of_floats("exponential", &EXPONENTIAL, &[mean]))
    }

    /// Gamma with the mean `shape * scale`.
    pub fn gamma(shape: f64, scale: f64) -> Result<Self> {
        let constants = [Self::positive("gamma's shape", shape)?, Self::positive("the scale", scale)?];
        Ok(Self::of_floats("gamma", if constants[0] < 1.0 { &SMALL_GAMMA } else { &GAMMA }, &constants))
    }

    /// Points on the unit circle, along a last axis of 2.
    pub fn circle() -> Self {
        Self { components: Some(2), ..Self::of_either_size("circle", &CIRCLE, &[0]) }
    }

    /// Points on the unit sphere, along a last axis of 3.
    pub fn sphere() -> Self {
        Self { components: Some(3), ..Self::of_either_size("sphere", &SPHERE, &[0]) }
    }

    fn of_floats(name: &'static str, engines: &'static [Engine; 2], constants: &[f64]) -> Self {
        let constants: Vec<_> =
            constants.iter().map(|&value| bits(Val::<F, Native>::from(value)).get()).collect();
        Self::of_either_size(name, engines, &constants)
    }

    /// The nearest value of `F`, which must be finite.
    fn rounded(what: &str, value: f64) -> Result<f64> {
        let rounded = F::from_f64(value).to_f64();
        require!(rounded.is_finite(), "{what} is {value:e}, and must be finite in this precision");
        Ok(rounded)
    }

    fn positive(what: &str, value: f64) -> Result<f64> {
        let rounded = Self::rounded(what, value)?;
        require!(rounded > 0.0, "{what} is {value:e}, and must be positive in this precision");
        Ok(rounded)
    }
}

impl<T: Integer + Into<i128>> Distribution<T> {
    /// The integers of a range, such as `1..=6`, or `..` for all. All are exactly as likely. Types that both hold the
    /// range get the same values.
    pub fn integers(range: impl RangeBounds<T> + Debug) -> Result<Self> {
        let (least, most) = Self::limits();
        let end = |bound: Bound<&T>, unbounded, inward| match bound {
            Bound::Included(&value) => value.into(),
            Bound::Excluded(&value) => value.into() + inward,
            Bound::Unbounded => unbounded,
        };
        let (low, high) = (end(range.start_bound(), least, 1), end(range.end_bound(), most, -1));
        require!(low <= high, "the range {range:?} is empty");
        let count = high - low + 1;
        // A word of 32 bits will do where few of them are surplus.
        let (engines, words) = match (1 << 32) % count {
            surplus if surplus < 1 << 24 => (&FEW_INTEGERS, 1i128 << 32),
            _ => (&MANY_INTEGERS, 1 << 64),
        };
        Ok(Self::of_either_size(
            "integers",
            engines,
            &[low, count, words % count].map(|number| number as u64),
        ))
    }

    /// Poisson with a mean from 0 to 1e15, or to 1e9 in 32 bits.
    pub fn poisson(mean: f64) -> Result<Self> {
        let most = if size_of::<T>() == 4 { 1e9 } else { MOST_COUNT };
        require!((0.0..=most).contains(&mean), "the mean must be from 0 to {most:e}, not {mean}");
        Ok(match mean < SEARCHED_BELOW {
            true => Self::small_counts("poisson", Poisson(Val::native(mean)), 0, 1),
            false => Self::of_either_size("poisson", &POISSON, &[mean.to_bits()]),
        })
    }

    /// The successes in up to 1e15 trials, each with this probability.
    pub fn binomial(trials: u64, probability: f64) -> Result<Self> {
        let most = Self::limits().1.min(MOST_COUNT as i128);
        require!(i128::from(trials) <= most, "there can be at most {most} trials, not {trials}");
        check_probability(probability)?;
        let binomial = Binomial::new(Val::native(trials), Val::native(probability));
        Ok(match (binomial.mean().get() < SEARCHED_BELOW, binomial.flipped.get()) {
            (true, false) => Self::small_counts("binomial", binomial, 0, 1),
            (true, true) => Self::small_counts("binomial", binomial, trials, -1),
            (false, _) => Self::of_either_size("binomial", &BINOMIAL, &[trials, probability.to_bits()]),
        })
    }

    fn small_counts(name: &'static str, terms: impl Terms<Native>, origin: u64, step: i64) -> Self {
        let mut term = terms.first();
        let after_zero: [f64; SEARCH] = std::array::from_fn(|count| {
            term *= terms.ratio(Val::native(count as f64));
            term.get()
        });
        let tail = |count: usize| (after_zero[count..].iter().rev().sum::<f64>() * CERTAIN) as u64;
        let constants: Vec<_> = [origin, step as u64].into_iter().chain((0..SEARCH - 2).map(tail)).collect();
        Self::of_either_size(name, &SMALL_COUNTS, &constants)
    }

    fn limits() -> (i128, i128) {
        let limit = |beyond: f64| Val::native(beyond).cast::<T>().get().into();
        (limit(f64::NEG_INFINITY), limit(f64::INFINITY))
    }
}

impl Distribution<u8> {
    /// 1 with this probability, else 0. The probability is rounded to a multiple of 2^-32, or within 2^-8 of 0 or 1 to
    /// one of 2^-63.
    pub fn bernoulli(probability: f64) -> Result<Self> {
        check_probability(probability)?;
        let engine = if probability.min(1.0 - probability) < 1.0 / 256.0 {
            &FINE_BERNOULLI
        } else {
            &COARSE_BERNOULLI
        };
        Ok(Self::new("bernoulli", engine, &[0, 1, (probability * CERTAIN) as u64]))
    }
}

impl Distribution<u32> {
    /// Indices in proportion to their weights.
    pub fn choice(choice: &Choice) -> Self {
        let count = u64::from(choice.len());
        Self { choice: Some(choice.clone()), ..Self::new("choice", &CHOICE, &[count, (1 << 32) % count]) }
    }
}

fn check_probability(probability: f64) -> Result<()> {
    require!((0.0..=1.0).contains(&probability), "the probability must be from 0 to 1, not {probability}");
    Ok(())
}
