//! The known means of the control variates, at maturity and so not discounted.

use super::{Average, Contract, Market, Style};
use std::f64::consts::FRAC_1_SQRT_2;

/// The mean of the control that `standard` gives a contract, or without one of the last price.
pub(super) fn control_mean(market: &Market, maturity: f64, contract: Option<&Contract>) -> f64 {
    let (growth, variance) =
        ((market.rate - market.dividend) * maturity, market.volatility * market.volatility * maturity);
    let forward = market.spot * libm::exp(growth);
    match contract.map(|contract| (contract, contract.style)) {
        Some((contract, Style::Barrier { .. })) => black(contract, forward, variance),
        // The logarithm of a geometric average is normal (Kemna and Vorst 1990).
        Some((contract, Style::Asian { average: Average::Arithmetic, fixings, from_spot })) => {
            let (count, steps) = (f64::from(fixings), f64::from(fixings - u32::from(from_spot)));
            let mean = (growth - variance / 2.0) * (steps + 1.0) / (2.0 * count);
            let variance = variance * (steps + 1.0) * (2.0 * steps + 1.0) / (6.0 * count * count);
            black(contract, market.spot * libm::exp(mean + variance / 2.0), variance)
        }
        _ => forward,
    }
}

/// Black's formula: the mean payoff on a log-normal price with this mean, and this variance of its logarithm.
fn black(contract: &Contract, forward: f64, variance: f64) -> f64 {
    let (sign, strike, deviation) = (contract.right.sign(), contract.strike, variance.sqrt());
    if deviation == 0.0 {
        return (sign * (forward - strike)).max(0.0);
    }
    let probability = |d: f64| libm::erfc(-sign * d * FRAC_1_SQRT_2) / 2.0;
    let d = libm::log(forward / strike) / deviation + deviation / 2.0;
    sign * (forward * probability(d) - strike * probability(d - deviation))
}
