//! The float type of an array for which none is asked.

use super::settings::{Law, Random};
use crate::prelude::*;

/// A spread below this share of the values leaves `f32` only some hundred different ones.
const LEAST_SPREAD: f64 = 1.0 / 65536.0;

/// Values of `f32` have all their digits within this factor of 1, with room for tails.
const RANGE: f64 = 1e35;

/// `f32`, unless that cannot hold the distribution's values or tell them apart.
pub(super) fn default_for(settings: &Random) -> Result<Precision> {
    let mut given = settings.parameters();
    let mut real = |name, default| given.real(name, default);
    // The size of typical values, and their spread.
    let (size, spread) = match settings.distribution {
        Law::Uniform => {
            let (low, high) = (real("low", Some(0.0))?, real("high", Some(1.0))?);
            (low.abs().max(high.abs()), high - low)
        }
        Law::Normal => {
            let (mean, std) = (real("mean", Some(0.0))?, real("std", Some(1.0))?);
            (mean.abs().max(std), std)
        }
        Law::LogNormal => {
            let (mu, sigma) = (real("mu", Some(0.0))?, real("sigma", Some(1.0))?);
            let size = libm::exp(mu.abs() + 6.0 * sigma);
            (size, size * sigma / mu.abs().max(1.0))
        }
        Law::Exponential => [1.0 / real("rate", Some(1.0))?; 2].into(),
        Law::Gamma => match (real("alpha", None)?, real("scale", Some(1.0))?) {
            // A share of about 10^(-45 alpha) would come out as 0.
            (..0.1, _) => return Ok(Precision::F64),
            (alpha, scale) => (alpha * scale, alpha.sqrt() * scale),
        },
        _ => (1.0, 1.0),
    };
    let is_blurred = spread > 0.0 && spread < LEAST_SPREAD * size;
    let is_out_of_range = size > RANGE || (size > 0.0 && size < 1.0 / RANGE);
    Ok(if is_blurred || is_out_of_range { Precision::F64 } else { Precision::F32 })
}
