//! A photon packet's weight: absorption, its bookkeeping, and roulette.

use astragal_kernel::{Float, Tracer, Val, Var};
use astragal_rng::{Random, Stream};

/// Below this weight a packet plays roulette, and one in `ROULETTE_GAIN` survives. Both are MCML's.
const ROULETTE_THRESHOLD: f64 = 1e-4;
const ROULETTE_GAIN: f64 = 10.0;

/// A weight and what is still to be taken from it. An `f32` near 1 cannot register a loss of 1e-7, so the part
/// of each loss that rounding would drop is carried on (compensated summation).
type Compensated<F> = (Val<F>, Val<F>);

#[derive(Clone, Copy)]
pub(super) struct Weight<F> {
    now: Var<Compensated<F>>,
    /// The weight at the last call of `take_absorbed`.
    settled: Var<Compensated<F>>,
}

impl<F: Float> Weight<F> {
    /// A weight of 1.
    pub(super) fn new(k: &Tracer) -> Self {
        let one = (Val::from(1.0), Val::ZERO);
        Self { now: k.var(one), settled: k.var(one) }
    }

    pub(super) fn get(self) -> Val<F> {
        self.now.get().0
    }

    pub(super) fn absorb(self, fraction: Val<F>) {
        self.now.update(|(weight, owed)| {
            let owed = weight.mul_add(fraction, owed);
            let left = weight - owed;
            (left, owed - (weight - left))
        });
    }

    /// What has been absorbed since the last call.
    pub(super) fn take_absorbed(self) -> Val<F> {
        let (now, before) = (self.now.get(), self.settled.get());
        self.settled.set(now);
        ((before.0 - now.0) + (now.1 - before.1)).max(0.0)
    }

    /// Ends most faint packets and makes the others heavier, which keeps the mean. `settle` is traced before
    /// a survivor's weight changes, and must take what has been absorbed.
    pub(super) fn play_roulette(self, k: &Tracer, rng: Stream, settle: impl Fn()) {
        self.play_roulette_below(k, ROULETTE_THRESHOLD.into(), rng, settle);
    }

    /// Plays roulette below another weight, of at most 0.1.
    pub(super) fn play_roulette_below(self, k: &Tracer, threshold: Val<F>, rng: Stream, settle: impl Fn()) {
        let weight = self.get();
        k.when(weight.lt(threshold), || {
            k.when(rng.uniform::<F>().ge(1.0 / ROULETTE_GAIN) | weight.le(0.0), || k.finish());
            settle();
            let heavier = (weight * ROULETTE_GAIN, Val::ZERO);
            self.now.set(heavier);
            self.settled.set(heavier);
        });
    }
}
