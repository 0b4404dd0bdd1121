//! The payoffs of the standard contracts, and their control variates.

use super::paths::{self, Plan};
use super::{Average, Contract, Knock, Payoff, Step, Style};
use crate::Result;
use astragal_kernel::{Float, Kernel, KernelJob, Tracer, Val};
use std::sync::{Mutex, PoisonError};

/// A contract's numbers are parameters, so its kernel depends only on its kind.
const NAMES: [&str; 7] = ["sign", "strike", "maturity", "fixings", "fixes spot", "level", "rebate"];

fn term<F: Float>(k: &Tracer, name: &str) -> Val<F> {
    k.param(&format!("option: {name}"))
}

pub(super) fn supply<'a, F: Float>(job: KernelJob<'a>, contract: &Contract) -> KernelJob<'a> {
    let [fixings, fixes_spot, level, rebate] = match contract.style {
        Style::European => [0.0; 4],
        Style::Asian { fixings, from_spot, .. } => [fixings.into(), from_spot.into(), 0.0, 0.0],
        Style::Barrier { level, rebate, .. } => [0.0, 0.0, level, rebate],
    };
    let values =
        [contract.right.sign(), contract.strike, contract.maturity, fixings, fixes_spot, level, rebate];
    NAMES
        .iter()
        .zip(values)
        .fold(job, |job, (name, value)| job.param(&format!("option: {name}"), F::from_f64(value)))
}

/// Tracing would take longer than a small solve, so the kernel of each kind is kept.
pub(super) fn kernel<F: Float>(style: Style, plan: Plan) -> Result<Kernel> {
    type Kind = (Style, Plan, u32);
    static KEPT: Mutex<Vec<(Kind, Kernel)>> = Mutex::new(Vec::new());
    let style = match style {
        Style::European => style,
        Style::Asian { average, .. } => Style::Asian { average, fixings: 1, from_spot: false },
        Style::Barrier { knock, rebate, .. } => {
            Style::Barrier { knock, level: 1.0, rebate: f64::from(rebate > 0.0) }
        }
    };
    let (mut kept, kind) = (KEPT.lock().unwrap_or_else(PoisonError::into_inner), (style, plan, F::PRECISION));
    match kept.iter().find(|it| it.0 == kind) {
        Some((_, kernel)) => Ok(kernel.clone()),
        None => trace::<F>(style, plan).inspect(|kernel| kept.push((kind, kernel.clone()))),
    }
}

fn trace<F: Float>(style: Style, plan: Plan) -> Result<Kernel> {
    Ok(Kernel::trace("option", |k| {
        NAMES.iter().for_each(|name| _ = term::<F>(k, name));
        match style {
            Style::European => paths::score::<F, _>(k, plan, &European, |_, last| last, None),
            Style::Asian { average: Average::Geometric, .. } => paths::score::<F, _>(
                k,
                plan,
                &Asian { arithmetic: false, geometric: true },
                |_, last| last,
                None,
            ),
            Style::Asian { .. } => {
                let asian = Asian { arithmetic: true, geometric: plan.control_variate };
                let sum = |sums: [Val<F>; 3]| sums[1] - term(k, "fixes spot");
                paths::score::<F, _>(
                    k,
                    plan,
                    &asian,
                    |sums, _| vanilla(k, geometric_mean(k, sums)),
                    Some(&sum),
                )
            }
            Style::Barrier { knock, rebate, .. } => {
                let barrier = Barrier { knock, has_rebate: rebate > 0.0 };
                paths::score::<F, _>(k, plan, &barrier, |_, last| vanilla(k, last), None)
            }
        }
    })?)
}

fn vanilla<F: Float>(k: &Tracer, price: Val<F>) -> Val<F> {
    (term::<F>(k, "sign") * (price - term(k, "strike"))).max(0.0)
}

struct European;

impl<F: Float> Payoff<F> for European {
    type State = [Val<F>; 0];

    fn start(&self, _: &Tracer, _: Val<F>) -> Self::State {
        []
    }

    fn observe(&self, _: &Tracer, state: Self::State, _: &Step<F>) -> Self::State {
        state
    }

    fn pay(&self, k: &Tracer, _: Self::State, last: Val<F>) -> Val<F> {
        vanilla(k, last)
    }
}

/// Which sums are kept. If there is an arithmetic one, that is paid on.
struct Asian {
    arithmetic: bool,
    geometric: bool,
}

fn geometric_mean<F: Float>(k: &Tracer, [spot, _, logs]: [Val<F>; 3]) -> Val<F> {
    spot * (logs / term(k, "fixings")).exp()
}

impl<F: Float> Payoff<F> for Asian {
    /// The spot, and the sums of the prices over the spot and of their logarithms.
    type State = [Val<F>; 3];

    fn start(&self, k: &Tracer, spot: Val<F>) -> Self::State {
        [spot, term(k, "fixes spot"), Val::ZERO]
    }

    fn observe(&self, _: &Tracer, [spot, ratios, logs]: Self::State, step: &Step<F>) -> Self::State {
        let log = step.logs[1];
        [
            spot,
            if self.arithmetic { ratios + log.exp() } else { ratios },
            if self.geometric { logs + log } else { logs },
        ]
    }

    fn pay(&self, k: &Tracer, sums: Self::State, _: Val<F>) -> Val<F> {
        vanilla(
            k,
            if self.arithmetic { sums[0] * (sums[1] / term(k, "fixings")) } else { geometric_mean(k, sums) },
        )
    }
}

/// A path does not end at the barrier, but goes on with the probability of not having touched it. That is exact with any
/// number of steps, and smooth, which the Greeks need.
struct Barrier {
    knock: Knock,
    has_rebate: bool,
}

impl<F: Float> Payoff<F> for Barrier {
    /// The probability of not having touched it. Then, for an option that is knocked in, the opposite probability, which may
    /// be too small to get by subtraction. For one that is knocked out, what each unit of rebate has paid, with interest
    /// until maturity.
    type State = [Val<F>; 2];

    fn start(&self, k: &Tracer, spot: Val<F>) -> Self::State {
        let level = term::<F>(k, "level");
        let untouched = if self.knock.is_down() { spot.gt(level) } else { spot.lt(level) }.cast::<F>();
        [
            untouched,
            (1.0 - untouched) * if self.knock.is_out() { interest(k, Val::ZERO) } else { Val::from(1.0) },
        ]
    }

    fn observe(&self, k: &Tracer, [untouched, paid]: Self::State, step: &Step<F>) -> Self::State {
        let level = term(k, "level");
        let touching = untouched * step.touch_probability(level);
        match self.has_rebate && self.knock.is_out() {
            true => {
                [untouched - touching, touching.mul_add(step.at_touch(level, |time| interest(k, time)), paid)]
            }
            false => [untouched - touching, paid + touching],
        }
    }

    fn pay(&self, k: &Tracer, [untouched, paid]: Self::State, last: Val<F>) -> Val<F> {
        let (alive, rebates) = if self.knock.is_out() { (untouched, paid) } else { (paid, untouched) };
        alive * vanilla(k, last) + rebates * term(k, "rebate")
    }
}

/// What 1 paid at `time` has become at maturity.
fn interest<F: Float>(k: &Tracer, time: Val<F>) -> Val<F> {
    (k.param::<F>(paths::RATE) * (term::<F>(k, "maturity") - time)).exp()
}
