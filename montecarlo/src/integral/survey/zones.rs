//! The last stretch before a pole or infinity, which floats cannot sample.
//!
//! Where the integrand follows a power law there, its value at the edge of the stretch stands in for the rest. Where it
//! does not, what is missed counts as an error.

use super::climb::{Peak, climb};
use super::landscape::{Landscape, Span, direction, is_positive};
use super::poles::Pole;
use super::profile::Anchor;
use crate::{Error, Result};
use libm::{exp, log};

/// An integral whose shells decay more slowly than this power of the distance is taken to diverge,
/// unless they follow a pure power.
pub(super) const LEAST_DECAY: f64 = 0.004;

/// The least decay of a pure power that is told from 0.
const LEAST_PURE_DECAY: f64 = 1e-5;

/// An interval on one axis, and what happens to samples in it.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(in crate::integral) struct Zone {
    pub axis: usize,
    pub interval: [f64; 2],
    /// Where the integrand is evaluated for such a sample. With `None`, at the sample.
    pub edge: Option<f64>,
    /// The logarithm of the factor by which the sample is multiplied.
    pub log_factor: f64,
    /// The fraction of the sample that counts as an error.
    pub error: f64,
    /// Whether it stands in for all that lies farther from 0.
    is_last: bool,
}

impl Zone {
    /// The zone on one side of a pole. `is_exact` says whether its law holds all along the pole.
    pub(super) fn at_pole(
        axis: usize,
        pole: Pole,
        side: usize,
        law: PowerLaw,
        is_exact: bool,
        span: &Span,
    ) -> Self {
        if !is_exact {
            return Self::around(axis, pole, law.decay);
        }
        let edge = pole.at + direction(side) * law.distance;
        let edge = if span.is_double() { edge } else { f64::from(edge as f32) };
        law.cap(axis, [pole.at.min(edge), pole.at.max(edge)], edge, pole.blur / law.distance)
    }

    /// A zone of uncertainty around a pole.
    pub(super) fn around(axis: usize, pole: Pole, decay: f64) -> Self {
        Self::uncertain(axis, [-4096.0, 4096.0].map(|blurs| pole.at + blurs * pole.blur), decay)
    }

    /// A zone whose far end is 256 times as far, or as near, as samples can be trusted to go.
    fn uncertain(axis: usize, interval: [f64; 2], decay: f64) -> Self {
        let beyond = exp(-decay.max(LEAST_PURE_DECAY) * log(256.0));
        Self { axis, interval, edge: None, log_factor: 0.0, error: beyond / (1.0 - beyond), is_last: false }
    }

    pub(in crate::integral) fn contains(&self, x: f64) -> bool {
        self.interval[0] <= x && x <= self.interval[1]
    }

    /// Gives a line edges where the zone has them.
    pub(super) fn anchor(&self) -> Anchor {
        let ([low, high], length) = (self.interval, self.interval[1] - self.interval[0]);
        match self.edge {
            Some(edge) if (edge == high) != self.is_last => {
                Anchor { at: low, reach: [0.0, length], is_pole: true }
            }
            Some(_) => Anchor { at: high, reach: [length, 0.0], is_pole: true },
            None if low * high > 0.0 && length > low.abs().min(high.abs()) => {
                let at = if low > 0.0 { low } else { high };
                Anchor { at, reach: [at.abs() / 2.0; 2], is_pole: false }
            }
            None => Anchor { at: low.midpoint(high), reach: [length / 512.0; 2], is_pole: true },
        }
    }

    /// The part of a range that is left to be sampled.
    pub(in crate::integral) fn narrowed(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        match self.is_last {
            true if self.interval[0] > 0.0 => [low, self.interval[1]],
            true => [self.interval[0], high],
            false => [low, high],
        }
    }
}

/// Keeps the first of zones that overlap. If a later one has found another law, neither is trusted.
pub(super) fn merged(found: Vec<Zone>) -> Vec<Zone> {
    let mut zones: Vec<Zone> = Vec::new();
    for zone in found {
        let overlaps = |known: &&mut Zone| {
            known.axis == zone.axis
                && known.interval[0].max(zone.interval[0]) < known.interval[1].min(zone.interval[1])
        };
        match zones.iter_mut().find(overlaps) {
            Some(known) if known.edge.is_some() && zone.edge.is_none() => *known = zone,
            Some(known) if zone.edge.is_some() && known.edge.is_some() => {
                known.error = known.error.max(libm::expm1(zone.log_factor - known.log_factor).abs());
            }
            Some(known) if zone.edge.is_none() => known.error = known.error.max(zone.error),
            Some(_) => {}
            None => zones.push(zone),
        }
    }
    zones
}

/// How the integral over a shell falls toward a pole or infinity, measured over two steps that end at `distance`.
#[derive(Debug, Clone, Copy)]
pub(super) struct PowerLaw {
    pub distance: f64,
    /// The ratio of the distances of one step: above 1 away from a pole, and below 1 away from infinity.
    step: f64,
    /// The power over the last step.
    pub decay: f64,
    /// How much larger that is than the power over the step before.
    drift: f64,
}

impl PowerLaw {
    /// `log` gives the logarithm of the integrand at a distance.
    pub(super) fn from(flank: &dyn Fn(f64) -> f64, start: f64, step: f64) -> Self {
        let distances = [start, start * step, start * step * step];
        let [first, second, third] = distances.map(|distance| flank(distance) + log(distance));
        let [before, decay] = [second - first, third - second].map(|rise| rise / log(step).abs());
        Self { distance: distances[2], step, decay, drift: decay - before }
    }

    /// This law, measured at the last distance, up to `end`, to which it holds within `noise`.
    pub(super) fn extended(
        mut self,
        flank: &dyn Fn(f64) -> f64,
        end: f64,
        noise: impl Fn(f64) -> f64,
    ) -> Self {
        loop {
            let next = Self::from(flank, self.distance / self.step, self.step);
            let is_short_of_end = (next.distance <= end) == (self.step > 1.0);
            if !(is_short_of_end && next.drift.abs() <= noise(self.distance / self.step)) {
                return self;
            }
            self = next;
        }
    }

    pub(super) fn holds_on(&self, flank: &dyn Fn(f64) -> f64, noise: f64) -> bool {
        (Self::from(flank, self.distance / (self.step * self.step), self.step).decay - self.decay).abs()
            <= noise
    }

    /// For shells that go as ln(r)^-n, this is 1 / n. It is 0 for a pure power.
    fn slowing(&self) -> f64 {
        self.drift / log(self.step).abs() / (self.decay * self.decay)
    }

    pub(super) fn diverges(&self) -> bool {
        let least = if self.slowing().abs() < 1e-3 { LEAST_PURE_DECAY } else { LEAST_DECAY };
        self.decay < least || (self.decay < 0.05 && self.slowing() > 0.9)
    }

    /// A zone as long as `distance`, whose samples make up all that lies beyond the `edge`.
    fn cap(&self, axis: usize, interval: [f64; 2], edge: f64, rounding: f64) -> Zone {
        let slowing = self.slowing().clamp(-1.0, 0.9);
        let decay = (self.decay + self.drift / 2.0).max(LEAST_PURE_DECAY) * (1.0 - slowing);
        Zone {
            axis,
            interval,
            edge: Some(edge),
            log_factor: -log(decay),
            error: slowing.abs() + rounding,
            is_last: self.step < 1.0,
        }
    }
}

/// The logarithm of a rough integral over all axes but one, from the widths at `point`. It is `None` where rounding hides
/// a width.
pub(super) fn log_of_slab(land: Landscape<'_>, point: &[f64], axis: usize) -> Option<f64> {
    let log_breadth = |other: usize| {
        let breadth: f64 = land.widths(point, other).iter().sum();
        (breadth > 64.0 * land.spans[other].resolution(point[other])).then(|| log(breadth))
    };
    Some(
        land.at(point)
            + (0..point.len()).filter(|&other| other != axis).map(log_breadth).sum::<Option<f64>>()?,
    )
}

/// The zone toward one infinite limit, if the integrand still matters there. `base` is a point in its bulk.
pub(super) fn tail_zone(
    land: Landscape<'_>,
    base: &[f64],
    peaks: &[&Peak],
    axis: usize,
    side: usize,
) -> Result<Option<Zone>> {
    let (span, sign) = (&land.spans[axis], direction(side));
    let sizes =
        peaks.iter().map(|peak| peak.point[axis].abs() + peak.breadth(axis)).chain([base[axis].abs()]);
    let scale = sizes.chain(span.special_points().map(f64::abs)).fold(0.0, f64::max);
    let (scale, far) = (if scale > 0.0 { scale } else { 1.0 }, span.ends[side].abs() / 4.0);
    let scale = scale.min(far / 1e6);
    // The noise has peaks of its own.
    let bulk = peaks.first().map_or(scale, |peak| base[axis].abs() + peak.breadth(axis));
    if let Some(law) = law_before_noise(land, base, axis, sign * bulk, far) {
        let [near, beyond] = [1.0, 2.0].map(|by| sign * by * law.distance);
        return match law.decay < 0.02 {
            true => Err(Error::Diverges { variable: axis, at: sign * f64::INFINITY }),
            false => Ok(Some(law.cap(
                axis,
                [near.min(beyond), near.max(beyond)],
                near,
                law.drift.abs() / law.decay + bulk / law.distance,
            ))),
        };
    }
    let ridge = |distance: f64| {
        let mut point = base.to_vec();
        point[axis] = sign * distance;
        if (2..=super::MOST_CURVED).contains(&base.len()) {
            let poles = climb(land, &mut point, Some(axis), 3);
            (0..base.len())
                .filter(|&other| poles[other].is_some())
                .for_each(|other| point[other] = base[other]);
        }
        // The crest, if the integrand oscillates.
        let along = land.along(&point, axis);
        let crests = (0..32).map(|step| sign * distance * (1.0 + f64::from(step) * 1e-4));
        point[axis] = crests.fold(point[axis], |best, x| if along(x) > along(best) { x } else { best });
        point
    };
    let mut fallen = None;
    let mut reach = log(far / scale);
    while reach > log(1e4) {
        let (distance, step) = (scale * exp(reach), exp(-reach / 8.0));
        let crest = ridge(distance);
        let height = land.at(&crest);
        reach *= 0.7;
        // Far out, the parts of traced code overflow and cancel.
        if !land.is_formula
            && (height == f64::INFINITY || (height == f64::NEG_INFINITY && distance > 1e30 * scale))
        {
            continue;
        } else if height < -span.log_of_largest() {
            // A ridge may go on between the floats.
            let is_coarse = |other: usize| {
                let breadth =
                    peaks.first().map_or(1.0, |peak| peak.breadth(other)).max(1e-6 * base[other].abs());
                land.spans[other].resolution(crest[other]) > breadth
            };
            fallen = Some(distance)
                .filter(|_| !(0..base.len()).any(|other| other != axis && is_coarse(other)))
                .or(fallen);
            continue;
        }
        let slab = |distance| log_of_slab(land, &ridge(distance), axis).unwrap_or(f64::NAN);
        let law = PowerLaw::from(&slab, distance, step);
        // A power law that would still be in range where nothing was found has been cut off.
        let slope = (height - land.at(&ridge(distance * step))) / -log(step);
        let is_cut_off = fallen
            .is_some_and(|fallen| height + slope * log(fallen / distance) > 5.0 - span.log_of_largest());
        match law.decay - law.drift {
            _ if is_cut_off => return Ok(None),
            outer if law.diverges() && outer < 0.05 => {
                return Err(Error::Diverges { variable: axis, at: sign * f64::INFINITY });
            }
            0.5.. => return Ok(None),
            0.0.. => return Ok(Some(slow_tail(land, base, axis, sign, [scale, distance], law.decay))),
            _ => {}
        }
    }
    Ok(None)
}

/// The power law of a formula's tail, if farther out its terms cancel to nothing but rounding noise.
fn law_before_noise(
    land: Landscape<'_>,
    base: &[f64],
    axis: usize,
    start: f64,
    far: f64,
) -> Option<PowerLaw> {
    let along = land.along(base, axis);
    let flank = |distance: f64| along(distance.copysign(start));
    let is_noise = |distance: f64| {
        [1.0, 1.3, 1.7, 2.2, 2.9, 3.7].into_iter().all(|by| flank(by * distance) == f64::NEG_INFINITY)
    };
    let distances = (0..140).map(|doublings| libm::scalbn(start.abs(), doublings));
    let edge = distances
        .take_while(|distance| land.is_formula && *distance < far)
        .find(|&distance| is_noise(distance))?;
    Some(PowerLaw::from(&flank, (edge / 4096.0).max(2.0 * (edge * start.abs()).sqrt()), 0.5))
        .filter(|law| law.distance > start.abs() && law.drift.abs() < 0.02 + 0.1 * law.decay)
}

/// The zone of a tail with the given decay, which has been seen from `scale` out to `distance`.
fn slow_tail(
    land: Landscape<'_>,
    base: &[f64],
    axis: usize,
    sign: f64,
    [scale, distance]: [f64; 2],
    decay: f64,
) -> Zone {
    let (span, along) = (&land.spans[axis], land.along(base, axis));
    let nearest = distance.min(scale * if span.is_double() { 1e20 } else { 1e7 });
    let flank = |distance: f64| along(sign * distance);
    // Close in, so that the parts of a formula do not overflow.
    let law = PowerLaw::from(&flank, 256.0 * nearest, 1.0 / 16.0);
    let sorted = |ends: [f64; 2]| if sign > 0.0 { ends } else { [-ends[1], -ends[0]] };
    if is_positive(flank(nearest))
        && law.slowing().abs() < 0.6
        && (law.decay - decay).abs() < 0.01 + 20.0 * law.drift.abs().min(1e-2)
    {
        law.cap(axis, sorted([law.distance, 2.0 * law.distance]), sign * law.distance, 0.0)
    } else {
        Zone::uncertain(axis, sorted([nearest / 256.0, span.ends[usize::from(sign > 0.0)].abs()]), decay)
    }
}
