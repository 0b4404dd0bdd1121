//! Where an integrand is infinite, and whether its integral is.
//!
//! At the distance r from a pole, the integral over a shell of relative thickness dr / r goes as r^a. The integral over
//! the pole is finite if this *decay* a is positive. Along one axis, |x|^-p has the decay 1 - p.

use super::climb::{Peak, climb_along};
use super::landscape::{Landscape, direction, is_positive};
use super::zones::{LEAST_DECAY, PowerLaw, Zone, log_of_slab};
use crate::{Error, Result};

/// A place on an axis toward which the integrand rises without bound.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pole {
    pub at: f64,
    /// Nearer than this, the integrand's value is lost to rounding.
    pub blur: f64,
    /// Whether it rises from below, and from above.
    pub sides: [bool; 2],
}

impl Pole {
    /// The pole at which `point` stands along an axis, if there is one.
    pub(super) fn near(land: Landscape<'_>, point: &[f64], axis: usize) -> Option<Self> {
        let (span, x, raw) = (&land.spans[axis], point[axis], land.raw_along(point, axis));
        let most_blur = libm::cbrt(span.epsilon) * span.ordinary(x);
        let at = span.special_points().find(|&special| {
            let apart = (x - special).abs();
            apart <= 64.0 * span.resolution(special)
                || (apart < most_blur && land.is_lost(raw(special + (x - special) / 8.0)))
        });
        let (at, mut blur) = (at.unwrap_or(x), span.resolution(at.unwrap_or(x)));
        let is_open = |side: usize, blur: f64| span.room(at, side) > 4096.0 * blur;
        let is_lost = |blur: f64| {
            (0..2).any(|side| is_open(side, blur) && land.is_lost(raw(at + direction(side) * 4.0 * blur)))
        };
        let rises = |blur: f64| {
            [0, 1].map(|side| {
                let flank = |blurs: f64| raw(at + direction(side) * blurs * blur);
                let [near, middle, far] = [16.0, 256.0, 4096.0].map(flank);
                // A wave that is shorter than the spacing of floats is no steady flank.
                let is_steady =
                    || [300.0, 700.0, 1100.0, 1900.0, 3100.0, 4096.0].map(flank).is_sorted_by(|a, b| a > b);
                // The flank of a peak that is merely narrow gets ever steeper.
                let is_power =
                    near - middle > 0.003 && (0.0..1.5).contains(&((middle - far) / (near - middle)));
                is_open(side, blur) && is_positive(far) && is_power && is_steady()
            })
        };
        while rises(blur) == [false; 2] && is_lost(blur) && blur < most_blur {
            blur *= 2.0;
        }
        Some(Self { at, blur, sides: rises(blur) }).filter(|pole| pole.sides != [false; 2])
    }

    /// A side on which it rises.
    pub(super) fn side(&self) -> usize {
        usize::from(self.sides[1])
    }

    /// The place so many blurs away, on a side where it rises.
    pub(super) fn beside(&self, blurs: f64) -> f64 {
        self.at + direction(self.side()) * blurs * self.blur
    }

    fn is_at(&self, other: &Self) -> bool {
        (self.at - other.at).abs() <= 16.0 * self.blur.max(other.blur)
    }

    /// The logarithm at a distance on one side, along the line through `point`.
    fn flank<'a>(
        self,
        land: &'a Landscape<'_>,
        point: &[f64],
        axis: usize,
        side: usize,
    ) -> impl Fn(f64) -> f64 + use<'a> {
        let along = land.along(point, axis);
        move |distance| along(self.at + direction(side) * distance)
    }

    /// Refuses a pole that is too strong along this line, which crosses it at no special place.
    fn require_integral(self, land: Landscape<'_>, point: &[f64], axis: usize) -> Result<()> {
        let near = self.blur * if land.spans[axis].is_double() { 4096.0 } else { 16.0 };
        let diverges =
            |side: usize| PowerLaw::from(&self.flank(&land, point, axis, side), near, 16.0).diverges();
        match (0..2).any(|side| self.sides[side] && diverges(side)) {
            true => Err(Error::Diverges { variable: axis, at: self.at }),
            false => Ok(()),
        }
    }
}

/// How a peak is singular.
#[derive(Debug, Clone, Default)]
pub(super) struct Singularity {
    /// A point beside the peak, at an ordinary distance from its poles.
    pub base: Vec<f64>,
    /// For each axis, a pole that stays at its place whatever the other variables are, as in `x^-0.5 * y`.
    pub walls: Vec<Option<Pole>>,
    /// The axes that must all be at the peak for the integrand to be infinite, as in `1 / sqrt(x^2 + y^2)`.
    pub joint: Vec<usize>,
    /// Whether the integrand is infinite on a surface that follows no axis, as in `abs(x - y)^-0.5`.
    pub is_slanted: bool,
    pub corner: Option<Corner>,
}

/// A point at which the poles of several axes meet.
#[derive(Debug, Clone)]
pub(super) struct Corner {
    /// Each with its axis.
    pub poles: Vec<(usize, Pole)>,
    /// The decay in a cone that points at the corner.
    pub decay: f64,
}

impl Corner {
    /// Measures the decay on the straight way from `base`, and refuses a corner that is too strong.
    fn of(land: Landscape<'_>, peak: &Peak, base: &[f64], axes: &[usize]) -> Result<Option<Self>> {
        let poles: Vec<_> = axes.iter().map(|&axis| (axis, pole_on(land, peak, axis))).collect();
        let blurs = if land.spans[0].is_double() { 65_536.0 } else { 64.0 };
        let parts = poles.iter().map(|(axis, pole)| blurs * pole.blur / (base[*axis] - pole.at).abs());
        let shell = |part: f64| {
            let mut point = base.to_vec();
            poles.iter().for_each(|&(axis, pole)| point[axis] = pole.at + part * (base[axis] - pole.at));
            let height = Some(land.at(&point)).filter(|height| is_positive(*height));
            height.unwrap_or(f64::NAN) + (axes.len() as f64 - 1.0) * libm::log(part)
        };
        let near = parts.fold(0.0, f64::max);
        let law = PowerLaw::from(&shell, near, 16.0);
        match law.decay.is_finite() && near < 1e-5 && axes.len() > 1 {
            true if law.diverges() => {
                let (variable, pole) = poles[poles.len() - 1];
                Err(Error::Diverges { variable, at: pole.at })
            }
            is_measured => Ok(is_measured.then_some(Self { poles, decay: law.decay })),
        }
    }
}

/// The pole of a peak along an axis. Where the climb has met none, it is where the peak is, or at 0 or a limit beside it.
fn pole_on(land: Landscape<'_>, peak: &Peak, axis: usize) -> Pole {
    peak.poles[axis].unwrap_or_else(|| {
        let (span, x) = (&land.spans[axis], peak.point[axis]);
        let at = span.special_points().find(|at| (x - at).abs() <= 64.0 * span.resolution(*at)).unwrap_or(x);
        let sides = [0, 1].map(|side| span.room(at, side) > 1e-3 * span.ordinary(at));
        Pole { at, blur: span.resolution(at), sides }
    })
}

impl Singularity {
    /// No singularity, for an ordinary peak.
    pub(super) fn none_at(point: &[f64]) -> Self {
        Self { base: point.to_vec(), walls: vec![None; point.len()], ..Self::default() }
    }

    /// Examines a peak of the whole integrand, or of one of its terms. `zones` gains those of its poles.
    pub(super) fn of(whole: Landscape<'_>, peak: &Peak, zones: &mut Vec<Zone>) -> Result<Self> {
        let dimensions = peak.point.len();
        let mut it = Self::none_at(&peak.point);
        let mut singular = Vec::new();
        if peak.is_singular() {
            singular = singular_axes(whole, peak);
            it.base = displaced(whole, peak, &singular);
        }
        for axis in 0..dimensions {
            let found = peak.poles[axis].map(|pole| pole.at);
            let mut point = it.base.clone();
            for place in found.into_iter().chain(whole.spans[axis].special_points()) {
                point[axis] = whole.spans[axis].clamp(place);
                let Some(pole) = Pole::near(whole, &point, axis) else { continue };
                // Through an ordinary peak, the line may hit a pole that no line beside it hits.
                let beside = nudged(whole, peak, &point, axis);
                if Pole::near(whole, &beside, axis).is_some_and(|again| again.is_at(&pole)) {
                    pole.require_integral(whole, &beside, axis)?;
                    it.walls[axis] = it.walls[axis].or(Some(pole).filter(|_| found == Some(place)));
                    zones.extend(wall_zones(whole, peak, pole, axis, [&point, &beside]));
                }
            }
        }
        it.corner = Corner::of(whole, peak, &it.base, &singular)?;
        singular.retain(|&axis| it.walls[axis].is_none());
        for &axis in &singular {
            let mut point = displaced(whole, peak, &(0..dimensions).collect::<Vec<_>>());
            let mut step = 1e-2 * (point[axis] - peak.point[axis]).abs();
            if let Some(pole) = climb_along(whole, &mut point, axis, &mut step) {
                it.is_slanted = true;
                pole.require_integral(whole, &point, axis)?;
            }
        }
        if !it.is_slanted && !singular.is_empty() {
            zones.extend(joint_zone(whole, peak, &it, &singular)?);
            it.joint = singular;
        }
        Ok(it)
    }
}

/// The axes with a pole, and those along which the peak is a few floats wide or narrows as it nears the poles.
fn singular_axes(land: Landscape<'_>, peak: &Peak) -> Vec<usize> {
    let mut farther = peak.point.clone();
    for (axis, (x, pole)) in farther.iter_mut().zip(&peak.poles).enumerate() {
        *x = pole.map_or(*x, |pole| pole.beside(65_536.0 * irregular(axis)));
    }
    let is_sharp = |axis: usize| peak.breadth(axis) < 1e4 * land.spans[axis].resolution(peak.point[axis]);
    let narrows = |axis: usize| {
        peak.breadth(axis) < 1e-3 * land.spans[axis].ordinary(peak.point[axis])
            && land.widths(&farther, axis).iter().sum::<f64>() > 4.0 * peak.breadth(axis)
    };
    (0..farther.len()).filter(|&axis| peak.poles[axis].is_some() || is_sharp(axis) || narrows(axis)).collect()
}

/// A number in (0.5, 1) that differs between axes, so that points are on no diagonal.
fn irregular(axis: usize) -> f64 {
    0.5 + ((axis + 1) as f64 * 0.618_033_988_749_895).fract() / 2.0
}

/// The peak's point, moved along each of some axes by the longest step after which the integrand is still there.
fn displaced(land: Landscape<'_>, peak: &Peak, axes: &[usize]) -> Vec<f64> {
    let mut point = peak.point.clone();
    for &axis in axes {
        let (span, x, along) = (&land.spans[axis], point[axis], land.along(&point, axis));
        let side =
            peak.poles[axis].map_or(usize::from(span.room(x, 1) >= span.room(x, 0)), |pole| pole.side());
        let mut step = irregular(axis) * (0.02 * span.ordinary(x)).min(span.room(x, side) / 2.0);
        // A power law loses as much over one decade as over the one before, and a cut-off far more.
        let log = |step: f64| along(x + direction(side) * step);
        while step > 1e4 * span.resolution(x)
            && !(is_positive(log(step))
                && log(step / 10.0) - log(step) < 30.0
                && log(step / 100.0) - log(step / 10.0) + 1.0 > log(step / 10.0) - log(step))
        {
            step /= 10.0;
        }
        point[axis] = x + direction(side) * step;
    }
    point
}

/// `point`, with every coordinate but one moved by a part of the peak's width or of its distance from the peak.
fn nudged(land: Landscape<'_>, peak: &Peak, point: &[f64], kept: usize) -> Vec<f64> {
    let nudge = |(axis, &x): (usize, &f64)| {
        let [below, above] = peak.widths[axis];
        let way = if x != peak.point[axis] {
            x - peak.point[axis]
        } else if above >= below {
            above
        } else {
            -below
        };
        if axis == kept { x } else { land.spans[axis].clamp(x + 0.4 * irregular(axis + 7) * way) }
    };
    point.iter().enumerate().map(nudge).collect()
}

/// The zones on each side of a wall, from its flanks along the lines through two points.
fn wall_zones(land: Landscape<'_>, peak: &Peak, pole: Pole, axis: usize, points: [&[f64]; 2]) -> Vec<Zone> {
    let span = &land.spans[axis];
    let (most_blurs, part) = if span.is_double() { (16_777_216.0, 1e-20) } else { (4096.0, 1e-7) };
    let farthest = (most_blurs * pole.blur).max(part * span.ordinary(pole.at));
    let zone = |side: usize| {
        let noise = |distance: f64| 16.0 * pole.blur / distance + 1e3 * span.epsilon;
        let flank = |point| pole.flank(&land, point, axis, side);
        let law = PowerLaw::from(&flank(points[0]), 16.0 * pole.blur, 16.0).extended(
            &flank(points[0]),
            farthest,
            noise,
        );
        // Where walls meet, the integrand may follow another law, as `x^-0.5 * (x + y)^-1.2` does.
        let corner: Vec<_> = (peak.poles.iter().zip(&peak.point))
            .map(|(pole, &x)| pole.map_or(x, |pole| pole.beside((law.distance / pole.blur).max(256.0))))
            .collect();
        let holds = |point| law.holds_on(&flank(point), noise(law.distance / 16.0) + 1e-6);
        Zone::at_pole(axis, pole, side, law, holds(points[1]) && holds(&corner), span)
    };
    (0..2).filter(|&side| pole.sides[side]).map(zone).collect()
}

/// The zone of a pole in several variables at once, from slabs across the axis that resolves it least.
fn joint_zone(land: Landscape<'_>, peak: &Peak, it: &Singularity, axes: &[usize]) -> Result<Option<Zone>> {
    let mut point = it.base.clone();
    axes.iter().for_each(|&axis| point[axis] = peak.poles[axis].map_or(peak.point[axis], |pole| pole.at));
    let Some((axis, pole)) = axes
        .iter()
        .map(|&axis| (axis, pole_on(land, peak, axis)))
        .max_by(|a, b| a.1.blur.total_cmp(&b.1.blur))
    else {
        return Ok(None);
    };
    let slab = |distance: f64| {
        let mut point: Vec<_> = point.iter().zip(land.spans).map(|(&x, span)| span.clamp(x)).collect();
        point[axis] = pole.beside(distance / pole.blur);
        log_of_slab(land, &point, axis).unwrap_or(f64::NAN)
    };
    let near = pole.blur * if land.spans[axis].is_double() { 65_536.0 } else { 256.0 };
    let law = PowerLaw::from(&slab, near, 16.0);
    match law.decay {
        decay if decay < 2.0 * LEAST_DECAY => Err(Error::Diverges { variable: axis, at: pole.at }),
        decay => Ok((decay < 1.0).then(|| Zone::around(axis, pole, decay))),
    }
}
