//! Poisson and binomial counts: a search from 0 for small means, and else Hörmann's transformed rejection (1993).

use super::{Attempt, until_accepted};
use crate::Random;
use astragal_kernel::{Mode, Val};
use std::f64::consts::TAU;

/// Counts up to this are exact in `f64`, with room to spare.
pub(crate) const MOST_COUNT: f64 = 1e15;

/// The least mean for which the rejection methods hold.
pub(crate) const SEARCHED_BELOW: f64 = 10.0;

type Real<M> = Val<f64, M>;

/// A distribution with a small mean, as the probabilities of 0, 1, 2 and so on.
pub(crate) trait Terms<M: Mode>: Copy {
    /// All counts from this on together have a probability below 1e-18.
    const REACH: u32 = 49;

    fn first(self) -> Real<M>;

    /// The probability of `count + 1` over that of `count`.
    fn ratio(self, count: Real<M>) -> Real<M>;

    #[inline(always)]
    fn search(self, source: &(impl Random<M> + ?Sized)) -> Real<M> {
        let start = (Val::ZERO, self.first(), source.uniform::<f64>());
        let found = M::iterate(Self::REACH, start, |(count, term, rest)| {
            let next = term * self.ratio(count);
            // Rounding may leave a little of the uniform when the terms have run out.
            let done = rest.lt(term) | next.lt(1e-19);
            ((done.select(count, count + 1.0), next, rest - term), done)
        });
        found.0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Poisson<M: Mode>(pub Real<M>);

impl<M: Mode> Terms<M> for Poisson<M> {
    #[inline(always)]
    fn first(self) -> Real<M> {
        (-self.0).exp()
    }

    #[inline(always)]
    fn ratio(self, count: Real<M>) -> Real<M> {
        self.0 / (count + 1.0)
    }
}

impl<M: Mode> Poisson<M> {
    #[inline(always)]
    pub(crate) fn draw(self, source: &(impl Random<M> + ?Sized)) -> Val<u64, M> {
        self.0
            .lt(SEARCHED_BELOW)
            .choose(|| self.search(source).cast(), || until_accepted(|| self.attempt(source)))
    }

    /// The paper's algorithm PTRS.
    #[inline(always)]
    pub(crate) fn attempt(self, source: &(impl Random<M> + ?Sized)) -> Attempt<u64, M> {
        let b = 0.931 + 2.53 * self.0.sqrt();
        let hat = Hat {
            a: 0.02483 * b - 0.059,
            b,
            middle: self.0,
            shift: 0.43,
            height: 1.1239 + 1.1328 / (b - 3.4),
        };
        let (count, level) = hat.sample(source);
        let (log, square) = self.probability(count);
        (count.cast(), count.ge(0.0) & (0.5 * (level.square() * square).ln_of_normal()).le(log))
    }

    /// `(l, s)` such that a count's probability is exp(l) / sqrt(s). Nothing large cancels, however large the mean.
    #[inline(always)]
    fn probability(self, count: Real<M>) -> (Real<M>, Real<M>) {
        let next = count + 1.0;
        let excess = next - self.0;
        (excess - count * (excess / self.0).ln_1p() - stirling_error(next), TAU * next)
    }
}

/// Counts the rarer of the two outcomes.
#[derive(Clone, Copy)]
pub(crate) struct Binomial<M: Mode> {
    trials: Real<M>,
    /// The probability of the rarer outcome: at most 1/2.
    probability: Real<M>,
    /// Whether the failures are counted.
    pub flipped: Val<bool, M>,
}

impl<M: Mode> Terms<M> for Binomial<M> {
    #[inline(always)]
    fn first(self) -> Real<M> {
        (self.trials * (-self.probability).ln_1p()).exp()
    }

    #[inline(always)]
    fn ratio(self, count: Real<M>) -> Real<M> {
        (self.trials - count) * (self.probability / (1.0 - self.probability)) / (count + 1.0)
    }
}

impl<M: Mode> Binomial<M> {
    #[inline(always)]
    pub(crate) fn new(trials: Val<u64, M>, probability: Real<M>) -> Self {
        let flipped = probability.gt(0.5);
        Self { trials: trials.cast(), probability: flipped.select(1.0 - probability, probability), flipped }
    }

    /// The mean count of the rarer outcome.
    #[inline(always)]
    pub(crate) fn mean(self) -> Real<M> {
        self.trials * self.probability
    }

    #[inline(always)]
    pub(crate) fn draw(self, source: &(impl Random<M> + ?Sized)) -> Val<u64, M> {
        let small = self.mean().lt(SEARCHED_BELOW);
        small.choose(|| self.successes(self.search(source)), || until_accepted(|| self.attempt(source)))
    }

    #[inline(always)]
    fn successes(self, count: Real<M>) -> Val<u64, M> {
        let count = count.clamp(0.0, self.trials);
        self.flipped.select(self.trials - count, count).cast()
    }

    /// The paper's algorithm BTRS.
    #[inline(always)]
    pub(crate) fn attempt(self, source: &(impl Random<M> + ?Sized)) -> Attempt<u64, M> {
        let deviation = (self.mean() * (1.0 - self.probability)).sqrt();
        let b = 1.15 + 2.53 * deviation;
        let a = 0.0248 * b + 0.01 * self.probability - 0.0873;
        let hat = Hat { a, b, middle: self.mean(), shift: 0.5, height: (2.83 + 5.1 / b) * deviation };
        let (count, level) = hat.sample(source);
        let (log, square) = self.weight(count);
        let (mode_log, mode_square) = self.weight(((self.trials + 1.0) * self.probability).floor());
        let under = (0.5 * (level.square() * square * (1.0 / mode_square)).ln_of_normal()).le(log - mode_log);
        (self.successes(count), count.ge(0.0) & count.le(self.trials) & under)
    }

    /// A count's probability up to a factor, in the form of [`Poisson::probability`]: a binomial is two Poisson counts,
    /// given their sum.
    #[inline(always)]
    fn weight(self, count: Real<M>) -> (Real<M>, Real<M>) {
        let rare = Poisson(self.mean()).probability(count);
        let common = Poisson(self.trials - self.mean()).probability(self.trials - count);
        (rare.0 + common.0, rare.1 * common.1)
    }
}

/// A curve above the probabilities, with the paper's `a` and `b`.
struct Hat<M: Mode> {
    a: Real<M>,
    b: Real<M>,
    /// The position of the hat's peak is this plus `shift`.
    middle: Real<M>,
    shift: f64,
    height: Real<M>,
}

impl<M: Mode> Hat<M> {
    /// A uniform point under the curve: a count, and a level.
    #[inline(always)]
    fn sample(self, source: &(impl Random<M> + ?Sized)) -> (Real<M>, Real<M>) {
        let (u, v) = (source.uniform_open::<f64>() - 0.5, source.uniform_positive::<f64>());
        let stretch = 1.0 / (0.5 - u.abs());
        // The whole part is added last, so that a large mean does not round the rest.
        let whole = self.middle.floor();
        let offset = (2.0 * self.a).mul_add(stretch, self.b).mul_add(u, self.middle - whole + self.shift);
        (whole + offset.floor(), v * self.height / self.a.mul_add(stretch.square(), self.b))
    }
}

/// ln Gamma(n) less Stirling's (n - 1/2) ln n - n + ln(2 pi) / 2, for a whole n, within 5e-10.
#[inline(always)]
fn stirling_error<M: Mode>(n: Real<M>) -> Real<M> {
    let inverse = 1.0 / n;
    let z = inverse.square();
    let series = z.mul_add(1.0 / 1188.0, -1.0 / 1680.0).mul_add(z, 1.0 / 1260.0).mul_add(z, -1.0 / 360.0);
    let least = n
        .lt(3.0)
        .select(n.lt(2.0).select(Val::from(0.08106146679532726), 0.0413406959554093), 0.02767792568499834);
    n.lt(4.0).select(least, inverse * series.mul_add(z, 1.0 / 12.0))
}
