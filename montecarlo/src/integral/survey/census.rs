//! Where the mass of a *crowd* lies: of a ridge, or of more peaks than climbs can count.
//!
//! Walkers start all over the box. In each round the lower half of them is dropped, and the upper half is doubled and
//! moves about without sinking to that level. That halves the volume which they stand for, so they measure the volume of
//! regions that no sample hits. The method is known as subset simulation, and as nested sampling.

use super::channels::Builder;
use super::landscape::{Landscape, Span, is_positive};
use super::search::Draws;
use super::{MOST_WORK, MissRisk};
use crate::logarithms::log_sum;
use libm::{exp, log};

/// The walkers have arrived if their heights differ by less than this, in the logarithm.
const LEVEL: f64 = 0.1;

/// About so many places of a census are kept.
const KEPT: f64 = 1000.0;

/// The mass of a region may be this many times what a census finds.
const MARGIN: f64 = 2.0;

/// Where a walker was dropped.
#[derive(Debug, Clone)]
pub(super) struct Place {
    pub point: Vec<f64>,
    /// The logarithm of the volume that it stands for.
    pub log_volume: f64,
}

#[derive(Clone)]
struct Walker {
    /// For each axis, the number in (0, 1) that gives its place.
    parts: Vec<f64>,
    point: Vec<f64>,
    height: f64,
}

struct Walk<'a> {
    crowd: &'a dyn Fn(&[f64]) -> f64,
    /// Each with the unit of its [plain](Span::plain) points, from which the walkers start.
    axes: Vec<(Span, f64)>,
    draws: &'a Draws,
}

impl Builder<'_> {
    /// Places all over a landscape, which are densest where it is highest. On an infinite range, `reach` gives for an axis
    /// and an origin about how far from it the landscape matters.
    pub(super) fn census(&self, land: Landscape<'_>, reach: impl Fn(usize, f64) -> f64) -> Vec<Place> {
        let origin = |span: &Span| span.limits.into_iter().find(|limit| limit.is_finite()).unwrap_or(0.0);
        let axes = self.spans.iter().enumerate().map(|(axis, span)| (*span, 2.0 * reach(axis, origin(span))));
        let crowd = |point: &[f64]| self.zoned(land, point);
        let (mut walk, until) = (
            Walk { crowd: &crowd, axes: axes.collect(), draws: self.draws },
            self.work.get() + MOST_WORK / 2,
        );
        let may_go_on = || self.work.get() < until;
        let mut places = walk.run(may_go_on);
        // Few walkers start far beyond the unit, so a walk that finds mass there is repeated with a longer one.
        for _ in 0..3 {
            let masses: Vec<_> = places.iter().map(|place| crowd(&place.point) + place.log_volume).collect();
            let least = log_sum(masses.iter().copied()) - log(1e4);
            let mut has_grown = false;
            for (axis, (span, unit)) in
                walk.axes.iter_mut().enumerate().filter(|it| it.1.0.length().is_infinite())
            {
                let heavy = places.iter().zip(&masses).filter(|(_, mass)| **mass > least);
                let farthest =
                    heavy.map(|(place, _)| (place.point[axis] - origin(span)).abs()).fold(0.0, f64::max);
                has_grown |= farthest > *unit;
                *unit = unit.max(3.0 * farthest);
            }
            if !has_grown || self.work.get() + MOST_WORK / 4 > until {
                break;
            }
            places = walk.run(may_go_on);
        }
        places
    }
}

impl Walk<'_> {
    fn run(&self, may_go_on: impl Fn() -> bool) -> Vec<Place> {
        let count = (1024 / self.axes.len()).max(64);
        let mut walkers: Vec<_> = (0..count).map(|_| self.start()).collect();
        let (mut places, mut log_share) = (Vec::new(), -log(count as f64));
        let mut reaches = vec![1.0; self.axes.len()];
        for _ in 0..48 + 16 * self.axes.len() {
            walkers.sort_by(|a, b| a.height.total_cmp(&b.height));
            let (floor, peak) = (walkers[count / 2 - 1].height, walkers[count - 1].height);
            if floor == peak || (is_positive(floor) && peak - floor < LEVEL) || !may_go_on() {
                break;
            }
            let kept = walkers.split_off(walkers.partition_point(|walker| walker.height <= floor));
            places.extend(walkers.drain(..).map(|walker| self.place(walker, log_share)));
            log_share += log(kept.len() as f64 / count as f64);
            walkers.extend(kept.iter().cycle().take(count).cloned());
            for (axis, reach) in reaches.iter_mut().enumerate() {
                let steps = walkers.iter_mut().map(|walker| self.step(walker, axis, *reach, floor));
                *reach = (16.0 * steps.sum::<f64>() / count as f64).clamp(1e-14, 1.0);
            }
        }
        places.extend(walkers.into_iter().map(|walker| self.place(walker, log_share)));
        places
    }

    fn log_density_of_starts(&self, point: &[f64]) -> f64 {
        self.axes.iter().zip(point).map(|((span, unit), &x)| span.log_of_plain_density(x, *unit)).sum()
    }

    fn height(&self, point: &[f64]) -> f64 {
        (self.crowd)(point) - self.log_density_of_starts(point)
    }

    /// `log_share` is the logarithm of the share of all starts that the walker stands for.
    fn place(&self, walker: Walker, log_share: f64) -> Place {
        Place { log_volume: log_share - self.log_density_of_starts(&walker.point), point: walker.point }
    }

    fn start(&self) -> Walker {
        let parts: Vec<_> = self.axes.iter().map(|_| self.draws.unit()).collect();
        let point: Vec<_> =
            self.axes.iter().zip(&parts).map(|((span, unit), &part)| span.plain(part, *unit)).collect();
        Walker { height: self.height(&point), parts, point }
    }

    /// Moves a walker along an axis to a random place above the floor, and gives the length of the step. Tries come from an
    /// interval as long as `reach`, which shrinks toward the walker.
    fn step(&self, walker: &mut Walker, axis: usize, reach: f64, floor: f64) -> f64 {
        let ((span, unit), from, before) = (self.axes[axis], walker.parts[axis], walker.point[axis]);
        let low = from - reach * self.draws.unit();
        let mut ends = [low.max(0.0), (low + reach).min(1.0)];
        while ends[1] - ends[0] > 4.0 * f64::EPSILON {
            let part = ends[0] + self.draws.unit() * (ends[1] - ends[0]);
            walker.point[axis] = span.plain(part, unit);
            let height = self.height(&walker.point);
            if height > floor {
                (walker.parts[axis], walker.height) = (part, height);
                return (part - from).abs();
            }
            ends[usize::from(part > from)] = part;
        }
        walker.point[axis] = before;
        0.0
    }
}

/// Some places of a census, which stand for all.
#[derive(Debug, Clone)]
pub(in crate::integral) struct Crowd(Vec<(Place, f64)>);

impl Crowd {
    /// `height` is the logarithm of the integrand. Light places are thinned out, and those that stay grow to make up for it.
    pub(super) fn of(places: Vec<Place>, height: impl Fn(&[f64]) -> f64) -> Self {
        let places: Vec<_> = places.into_iter().map(|place| (height(&place.point), place)).collect();
        let log_root = |(height, place): &(f64, Place)| (height + place.log_volume) / 2.0;
        let (total, mut owed) = (log_sum(places.iter().map(log_root)), 0.5);
        let kept = places.into_iter().filter(|it| is_positive(it.0)).filter_map(|it| {
            let chance = (KEPT * exp(log_root(&it) - total)).min(1.0);
            owed += chance;
            (owed >= 1.0).then(|| {
                owed -= 1.0;
                (Place { log_volume: it.1.log_volume - log(chance), ..it.1 }, it.0)
            })
        });
        Self(kept.collect())
    }

    /// What samples may miss, if this is the logarithm of their density.
    pub(super) fn miss_risks(&self, density: impl Fn(&[f64]) -> f64) -> Vec<MissRisk> {
        let miss_risk = |(Place { point, log_volume }, height): &(Place, f64)| MissRisk {
            point: point.clone(),
            mass: MARGIN * exp(height + log_volume),
            chance: exp(density(point) + log_volume).max(f64::MIN_POSITIVE),
        };
        let mut miss_risks: Vec<_> = self.0.iter().map(miss_risk).filter(|it| it.mass.is_normal()).collect();
        // A hit on any place where samples are at least as large speaks for a place.
        miss_risks.sort_by(|a, b| (b.mass / b.chance).total_cmp(&(a.mass / a.chance)));
        let mut chance = 0.0;
        for miss_risk in &mut miss_risks {
            chance += miss_risk.chance;
            miss_risk.chance = chance;
        }
        miss_risks
    }
}
