//! Price paths, and their twins for antithetic sampling and the Greeks.
//!
//! The logarithm of the price takes exact normal steps. Twins share those normals, and whatever else they have in common.

use super::scenarios::Scenarios;
use super::tilt::Tilting;
use super::{Market, Payoff, Step};
use astragal_kernel::{Float, KernelJob, Tracer, Val};
use astragal_rng::{Key, Random, Stream, Words};
use std::cell::Cell;

pub(super) const RATE: &str = "option: rate";
const STEPS: &str = "option: steps";
const DURATION: &str = "option: duration";
/// The unit of vega's total, over the distance between the two volatilities.
const STRETCH: &str = "option: stretch";

/// The totals. `EXCESS` is the payoff less the control, from which their covariance follows.
pub(super) const PAYOFF: &str = "option: payoff";
pub(super) const CONTROL: &str = "option: control";
pub(super) const EXCESS: &str = "option: excess";
pub(super) const BY_SPOT: &str = "option: by spot";
pub(super) const BY_VOLATILITY: &str = "option: by volatility";

/// What an item does beyond one path.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Plan {
    pub antithetic: bool,
    pub control_variate: bool,
    pub greeks: bool,
}

impl Plan {
    /// The signs of the normals.
    pub(super) fn signs(self) -> &'static [f64] {
        if self.antithetic { &[1.0, -1.0] } else { &[1.0] }
    }
}

/// Positions in [`Scenarios`].
const SPOTS_AND_VOLATILITIES: [(usize, usize); 5] = [(0, 0), (1, 0), (2, 0), (0, 1), (0, 2)];

fn name(what: &str, scenario: usize) -> String {
    format!("option: {what} {scenario}")
}

pub(super) fn supply<'a, F: Float>(
    job: KernelJob<'a>,
    market: &Market,
    scenarios: &Scenarios,
    maturity: f64,
    steps: u32,
) -> KernelJob<'a> {
    let duration = maturity / f64::from(steps);
    let job =
        job.param(STEPS, steps).param(DURATION, F::from_f64(duration)).param(RATE, F::from_f64(market.rate));
    let stretch = scenarios.units[1] / (scenarios.volatilities[2] - scenarios.volatilities[1]);
    let job = job.param(STRETCH, F::from_f64(stretch));
    let job = (1..)
        .zip(scenarios.spot_weights())
        .fold(job, |job, (scenario, weight)| job.param(&name("weight", scenario), F::from_f64(weight)));
    (0..3).fold(job, |job, scenario| {
        let volatility = scenarios.volatilities[scenario];
        let drift = (market.rate - market.dividend - volatility * volatility / 2.0) * duration;
        let values = [
            ("spot", scenarios.spots[scenario]),
            ("drift", drift),
            ("deviation", volatility * duration.sqrt()),
        ];
        values
            .into_iter()
            .fold(job, |job, (what, value)| job.param(&name(what, scenario), F::from_f64(value)))
    })
}

fn spot_weights<F: Float>(k: &Tracer) -> [Val<F>; 2] {
    [1, 2].map(|scenario| k.param(&name("weight", scenario)))
}

/// Follows an item's paths. Gives for each scenario, and in it for each sign, the payoff's state and the last price.
/// Without a `tilting`, the paths are the market's own.
fn follow<F: Float, P: Payoff<F>>(
    k: &Tracer,
    plan: Plan,
    payoff: &P,
    tilting: Option<&Tilting<'_, F>>,
) -> Vec<Vec<(P::State, Val<F>)>> {
    let three = |what| [0, 1, 2].map(|scenario| k.param::<F>(&name(what, scenario)));
    let (spots, drifts, deviations) = (three("spot"), three("drift"), three("deviation"));
    let (steps, duration, _) = (k.param::<u32>(STEPS), k.param::<F>(DURATION), k.param::<F>(RATE));
    _ = (spot_weights::<F>(k), k.param::<F>(STRETCH));
    let (rng, bridges) = (Stream::for_item(k, "option: path"), Key::open(k, "option: bridge"));

    let (signs, scenarios) = (plan.signs(), &SPOTS_AND_VOLATILITIES[..if plan.greeks { 5 } else { 1 }]);
    let volatilities = if plan.greeks { 3 } else { 1 };
    let logs: Vec<Vec<_>> =
        (0..volatilities).map(|_| signs.iter().map(|_| k.var(Val::<F>::ZERO)).collect()).collect();
    let start =
        |&(spot, _): &(usize, usize)| signs.iter().map(|_| k.var(payoff.start(k, spots[spot]))).collect();
    let states: Vec<Vec<_>> = scenarios.iter().map(start).collect();

    let take_step = |tilting: Option<&Tilting<'_, F>>, number: Val<u32>, normal: Val<F>| {
        let noise = Words::<_, 4>::of(bridges, k.item(), number).normal();
        for (side, &sign) in signs.iter().enumerate() {
            let normal = match tilting {
                Some(tilting) => tilting.normal(number, side, sign, normal),
                None if sign < 0.0 => -normal,
                None => normal,
            };
            let moved = |volatility: usize| {
                let before = logs[volatility][side].get();
                logs[volatility][side]
                    .set(before + normal.mul_add(deviations[volatility], drifts[volatility]));
                [before, logs[volatility][side].get()]
            };
            let moves: Vec<_> = (0..volatilities).map(moved).collect();
            for (&(spot, volatility), states) in scenarios.iter().zip(&states) {
                let step = Step {
                    number,
                    duration,
                    spot: spots[spot],
                    logs: moves[volatility],
                    deviation: deviations[volatility],
                    noise,
                };
                states[side].update(|state| payoff.observe(k, state, &step));
            }
        }
    };
    let take_steps = |tilting| {
        k.for_range(0, steps / 2, |pair: Val<u32>| {
            let (first, second) = rng.normal_pair();
            take_step(tilting, 2 * pair + 1, first);
            take_step(tilting, 2 * pair + 2, second);
        });
        k.when((steps % 2).eq(1), || take_step(tilting, steps, rng.normal()));
    };
    // The loop is traced twice, so that an idle tilt costs a step nothing.
    match tilting {
        Some(it) => k.if_else(it.is_idle, || take_steps(None), || take_steps(tilting)),
        None => take_steps(None),
    }

    let end = |(&(spot, volatility), states): (&(usize, usize), &Vec<astragal_kernel::Var<P::State>>)| {
        states
            .iter()
            .zip(&logs[volatility])
            .map(|(state, log)| (state.get(), spots[spot] * log.get().exp()))
            .collect()
    };
    scenarios.iter().zip(&states).map(end).collect()
}

/// Follows an item's paths, and adds up what the plan wants. `control` takes what [`Payoff::pay`] takes. An arithmetic
/// Asian option has `sum`, which gives the sum of the prices after all steps, over the spot.
pub(super) fn score<F: Float, P: Payoff<F>>(
    k: &Tracer,
    plan: Plan,
    payoff: &P,
    control: impl Fn(P::State, Val<F>) -> Val<F>,
    sum: Option<&dyn Fn(P::State) -> Val<F>>,
) {
    let signs = plan.signs();
    let tilting = Tilting::open(k, signs.len(), k.param(STEPS), sum.is_some());
    let ends = follow(k, plan, payoff, Some(&tilting));
    let weights: Vec<_> =
        (0..signs.len()).map(|path| tilting.weight(path, sum.map(|sum| sum(ends[0][path].0)))).collect();
    let mean = |value: &dyn Fn(usize) -> Val<F>| match weights[..] {
        [one, other] => 0.5 * (one * value(0) + other * value(1)),
        _ => weights[0] * value(0),
    };
    let paid: Vec<Vec<_>> = ends
        .iter()
        .map(|ends| ends.iter().map(|&(state, last)| payoff.pay(k, state, last)).collect())
        .collect();
    let [typical, typical_control] = tilting.typical;
    let own = typical + mean(&|path| paid[0][path] - typical);
    k.total(PAYOFF).add(own);
    if plan.control_variate {
        let control =
            typical_control + mean(&|path| control(ends[0][path].0, ends[0][path].1) - typical_control);
        k.total(CONTROL).add(control);
        k.total(EXCESS).add(own - control);
    }
    if plan.greeks {
        let change = |from: usize, to: usize| mean(&|path| paid[to][path] - paid[from][path]);
        let by_spot = spot_weights::<F>(k);
        k.total(BY_SPOT).add(by_spot[0] * change(0, 1) + by_spot[1] * change(0, 2));
        k.total(BY_VOLATILITY).add(k.param::<F>(STRETCH) * change(3, 4));
    }
}

/// Writes an item's paths one after the other into its row of `prices`.
pub(super) fn record<F: Float>(k: &Tracer, plan: Plan) {
    /// Counts the paths that have started.
    struct Recorder(Cell<u32>);

    impl<F: Float> Payoff<F> for Recorder {
        /// The path's first column.
        type State = Val<u32>;

        fn start(&self, k: &Tracer, spot: Val<F>) -> Val<u32> {
            let first = (k.param::<u32>(STEPS) + 1) * self.0.replace(self.0.get() + 1);
            k.rows::<f64>("prices").set(first, spot.cast::<f64>());
            first
        }

        fn observe(&self, k: &Tracer, first: Val<u32>, step: &Step<F>) -> Val<u32> {
            k.rows::<f64>("prices").set(first + step.number(), step.price().cast::<f64>());
            first
        }

        fn pay(&self, _: &Tracer, _: Val<u32>, last: Val<F>) -> Val<F> {
            last
        }
    }
    follow::<F, _>(k, Plan { greeks: false, ..plan }, &Recorder(Cell::new(0)), None);
}
