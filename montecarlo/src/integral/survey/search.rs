//! Points all over the box and on all scales, and climbs from them until no new top turns up.

use super::climb::Top;
use super::landscape::{Landscape, Span, is_something};
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};

/// A landscape with more tops than this is *crowded*: it has a ridge, or it is periodic. In one dimension, where climbs and
/// channels are cheap, the number is eight times as large.
const MOST_TOPS: usize = 48;

/// The search ends after so many climbs in a row to tops that are known.
const MOST_REPEATS: usize = 8;

/// Random draws that depend on neither the problem nor the seed, so that a problem has one survey.
pub(super) struct Draws(HostStream);

impl Draws {
    pub(super) fn new() -> Self {
        Self(HostStream::for_item(Seed::new(0), "integral: survey", 0))
    }

    /// A number in (0, 1).
    pub(super) fn unit(&self) -> f64 {
        self.0.uniform_open::<f64>().get()
    }

    pub(super) fn normal(&self) -> f64 {
        self.0.uniform_open::<f64>().inverse_normal().get()
    }

    /// A point as plain sampling takes it: even on a finite range, and within a few units of 0 or the limit on another.
    pub(super) fn plain_point(&self, spans: &[Span]) -> Vec<f64> {
        spans.iter().map(|span| self.plain(span)).collect()
    }

    fn plain(&self, span: &Span) -> f64 {
        let (u, [low, high]) = (self.unit(), span.limits);
        span.clamp(match (low.is_finite(), high.is_finite()) {
            (true, true) => low + u * (high - low),
            (true, false) => low + u / (1.0 - u),
            (false, true) => high - u / (1.0 - u),
            (false, false) => 0.25 * (1.0 / (1.0 - u) - 1.0 / u),
        })
    }

    /// A point at distances of any size from 0 or from limits. Half of them have one size on all axes.
    pub(super) fn scaled_point(&self, spans: &[Span]) -> Vec<f64> {
        let size = || libm::exp10((2.0 * self.unit() - 1.0) * if self.unit() < 0.75 { 15.0 } else { 40.0 });
        let common = (self.unit() < 0.5).then(size);
        let coordinate = |span: &Span| {
            let specials: Vec<_> = span.special_points().collect();
            let from = specials[(self.unit() * specials.len() as f64) as usize];
            let offset = common.unwrap_or_else(size) * self.normal();
            let is_inside = |x: &f64| span.ends[0] < *x && *x < span.ends[1];
            [from + offset, from - offset].into_iter().find(is_inside).unwrap_or_else(|| self.plain(span))
        };
        spans.iter().map(coordinate).collect()
    }
}

/// A point, and the logarithm of a landscape there.
pub(super) type Probe = (Vec<f64>, f64);

/// The tops of one landscape.
#[derive(Default)]
pub(super) struct Tops {
    pub found: Vec<Top>,
    /// Whether there seem to be many more.
    pub is_crowded: bool,
}

impl Tops {
    /// Climbs from the highest probes, and then from others, but not from one that lies on the flank of a known top.
    pub(super) fn search(
        &mut self,
        land: Landscape<'_>,
        probes: &[Probe],
        most_starts: usize,
        may_go_on: &dyn Fn() -> bool,
    ) {
        let usable = probes.iter().filter(|probe| is_something(probe.1));
        let mut highest: Vec<_> = probes.iter().filter(|probe| probe.1 > f64::NEG_INFINITY).collect();
        highest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let starts = highest.into_iter().take(most_starts / 8).chain(usable).take(most_starts);
        let mut repeats = 0;
        for (number, (start, _)) in starts.enumerate() {
            if self.is_crowded || (number > 0 && !may_go_on()) || repeats >= 4 * MOST_REPEATS {
                break;
            }
            // The highest probes are often on one top, so their repeats must not end the search.
            let is_skipped = repeats >= MOST_REPEATS && number < most_starts / 8;
            // A top in a corner may be the end of a ridge, to which all ways lead uphill.
            let is_forced = (most_starts / 8..most_starts / 8 + 3).contains(&number);
            if is_forced
                || !(is_skipped || self.nearest(start).into_iter().any(|top| top.is_uphill_from(land, start)))
            {
                repeats = if self.climb(land, start) { 0 } else { repeats + 1 };
            }
        }
    }

    /// Whether the climb ends on a new top.
    pub(super) fn climb(&mut self, land: Landscape<'_>, start: &[f64]) -> bool {
        let is_new = |top: &Top| !self.found.iter().any(|known| known.coincides_with(top));
        let Some(top) = Top::above(land, start).filter(is_new) else { return false };
        self.found.push(top);
        self.is_crowded = self.found.len() >= MOST_TOPS * if start.len() == 1 { 8 } else { 1 };
        true
    }

    /// The three tops that are nearest to a point, in units of their widths.
    fn nearest(&self, point: &[f64]) -> Vec<&Top> {
        let distance = |top: &Top| -> f64 {
            (0..point.len())
                .map(|axis| libm::log1p((point[axis] - top.point[axis]).abs() / top.breadth(axis)))
                .sum()
        };
        let mut tops: Vec<_> = self.found.iter().map(|top| (distance(top), top)).collect();
        tops.sort_by(|a, b| a.0.total_cmp(&b.0));
        tops.into_iter().take(3).map(|(_, top)| top).collect()
    }
}
