//! Points all over the box and on all scales, and climbs from them until no new peak turns up.

use super::climb::Peak;
use super::landscape::{Landscape, Span, is_positive};
use astragal_gpu_runtime::Seed;
use astragal_rng::{HostStream, Random};

/// A landscape with more peaks than this is *crowded*: it has a ridge, or it is periodic. In one dimension, climbs and
/// channels are cheap.
fn most_peaks(land: Landscape<'_>) -> usize {
    if land.spans.len() == 1 { 384 } else { 48 }
}

/// The search ends after so many climbs in a row to known peaks, for each peak.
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

    /// A point as plain sampling takes it.
    pub(super) fn plain_point(&self, spans: &[Span]) -> Vec<f64> {
        spans.iter().map(|span| span.plain(self.unit(), 1.0)).collect()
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
            [from + offset, from - offset]
                .into_iter()
                .find(is_inside)
                .unwrap_or_else(|| span.plain(self.unit(), 1.0))
        };
        spans.iter().map(coordinate).collect()
    }
}

/// A point, and the logarithm of a landscape there.
pub(super) type Probe = (Vec<f64>, f64);

/// The peaks of one landscape.
#[derive(Default)]
pub(super) struct Peaks {
    pub found: Vec<Peak>,
    /// Whether there seem to be many more.
    pub is_crowded: bool,
    /// The number of climbs, including those that were spared.
    climbs: usize,
}

impl Peaks {
    /// Climbs from the highest probes, and then from others, but not from one that lies on the flank of a known peak.
    pub(super) fn search(
        &mut self,
        land: Landscape<'_>,
        probes: &[Probe],
        most_starts: usize,
        may_go_on: &dyn Fn() -> bool,
    ) {
        let usable = probes.iter().filter(|probe| is_positive(probe.1));
        let mut highest: Vec<_> = probes.iter().filter(|probe| probe.1 > f64::NEG_INFINITY).collect();
        highest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let starts = highest.into_iter().take(most_starts / 8).chain(usable).take(most_starts);
        let mut repeats = 0;
        for (number, (start, _)) in starts.enumerate() {
            if self.is_crowded || (number > 0 && !may_go_on()) || repeats >= 4 * MOST_REPEATS {
                break;
            }
            // The highest probes are often on one peak, so their repeats must not end the search.
            let is_skipped = repeats >= MOST_REPEATS && number < most_starts / 8;
            // A peak in a corner may be the end of a ridge, to which all ways lead uphill.
            let is_forced = (most_starts / 8..most_starts / 8 + 3).contains(&number);
            if is_forced || !(is_skipped || self.is_on_known_flank(land, start)) {
                repeats = if self.climb(land, start) { 0 } else { repeats + 1 };
            }
        }
    }

    /// Where there are several peaks, climbs from new points until all seem to be known.
    pub(super) fn complete(&mut self, land: Landscape<'_>, draws: &Draws, may_go_on: &dyn Fn() -> bool) {
        // All ways lead uphill to any point of a level band, so flanks are passed over only once a climb finds nothing new.
        let (mut repeats, mut is_forced) = (0, self.found.iter().any(|peak| peak.is_plateau(land)));
        for tried in 0.. {
            let is_done = !is_forced && (self.found.len() < 3 || repeats >= MOST_REPEATS * self.found.len());
            if is_done || self.is_crowded {
                break;
            } else if tried == 12 * most_peaks(land) || !may_go_on() {
                self.is_crowded = self.found.len() >= MOST_REPEATS && repeats < self.found.len();
                break;
            }
            let start = draws.plain_point(land.spans);
            let is_known = !is_forced && self.is_on_known_flank(land, &start);
            self.climbs += usize::from(is_known);
            let is_new = !is_known && land.at(&start) > f64::NEG_INFINITY && self.climb(land, &start);
            repeats = if is_new { 0 } else { repeats + 1 };
            is_forced = is_new || (repeats == 1 && self.found.len() >= 3);
        }
    }

    fn is_on_known_flank(&self, land: Landscape<'_>, point: &[f64]) -> bool {
        self.nearest(point).into_iter().any(|peak| peak.is_uphill_from(land, point))
    }

    /// Whether the climb ends on a new peak.
    pub(super) fn climb(&mut self, land: Landscape<'_>, start: &[f64]) -> bool {
        let is_new = |peak: &Peak| !self.found.iter().any(|known| known.coincides_with(peak));
        let peak = Peak::above(land, start).filter(is_new);
        self.climbs += 1;
        let Some(peak) = peak else { return false };
        self.found.push(peak);
        // If most climbs end on known peaks, the few that are left are worth finding.
        self.is_crowded =
            self.found.len() >= most_peaks(land) * if self.climbs > 2 * self.found.len() { 2 } else { 1 };
        true
    }

    /// The three peaks that are nearest to a point, in units of their widths.
    fn nearest(&self, point: &[f64]) -> Vec<&Peak> {
        let distance = |peak: &Peak| -> f64 {
            (0..point.len())
                .map(|axis| libm::log1p((point[axis] - peak.point[axis]).abs() / peak.breadth(axis)))
                .sum()
        };
        let mut peaks: Vec<_> = self.found.iter().map(|peak| (distance(peak), peak)).collect();
        if peaks.len() > 3 {
            peaks.select_nth_unstable_by(3, |a, b| a.0.total_cmp(&b.0));
        }
        peaks.into_iter().take(3).map(|(_, peak)| peak).collect()
    }
}
