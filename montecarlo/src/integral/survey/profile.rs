//! Fitting the bins of a line to a function of one variable.

use super::landscape::is_positive;
use crate::integral::grid::BINS;
use crate::integral::mixture::Line;
use crate::logarithms::log_sum;
use libm::{exp, log};

/// With more, too few bins would be left to follow the function.
pub(super) const MOST_ANCHORS: usize = 20;

/// A place around which a function changes on a small scale.
#[derive(Debug, Clone, Copy)]
pub(super) struct Anchor {
    pub at: f64,
    /// The distance over which the function changes, below and above the place.
    pub reach: [f64; 2],
    /// Whether the function has no meaningful value nearer than that.
    pub is_pole: bool,
}

/// What a line is to follow.
pub(super) struct Profile<'a> {
    /// The logarithm of the function.
    pub log: &'a dyn Fn(f64) -> f64,
    /// The function is multiplied by its variable to this power.
    pub power: f64,
    pub range: [f64; 2],
    /// The anchors; at least one. Between them, the function should have no narrow peak.
    pub anchors: &'a [Anchor],
}

#[derive(Clone, Copy)]
struct Bin {
    ends: [f64; 2],
    /// The logarithm of the function at each end.
    logs: [f64; 2],
    /// The logarithm of what splitting it could gain.
    need: f64,
}

/// Bins that follow a profile.
pub(super) struct Fit {
    edges: Vec<f64>,
    /// For each bin, the logarithm of its width times the root mean square of the function.
    masses: Vec<f64>,
    /// Where the function matters.
    pub core: [f64; 2],
}

impl Profile<'_> {
    /// Starts from the anchors, and keeps splitting the bin in which the function's integral is least certain.
    pub(super) fn fit(&self) -> Fit {
        let mut places: Vec<_> = self.anchors.iter().map(|anchor| anchor.at).collect();
        places.sort_by(f64::total_cmp);
        // Halfway between two peaks of a comb may be a third.
        let between = places.windows(2).map(|pair| pair[0] + 0.481_211_825 * (pair[1] - pair[0]));
        let mut edges: Vec<_> = between.chain(self.range).collect();
        edges.extend(self.anchors.iter().flat_map(|it| [it.at - it.reach[0], it.at, it.at + it.reach[1]]));
        edges.retain(|edge| (self.range[0]..=self.range[1]).contains(edge));
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let mut bins: Vec<_> = edges.windows(2).map(|pair| self.first_bin([pair[0], pair[1]])).collect();
        while bins.len() < BINS {
            let worst = (0..bins.len()).max_by(|&a, &b| bins[a].need.total_cmp(&bins[b].need)).unwrap_or(0);
            let Bin { ends, logs, need } = bins[worst];
            if need == f64::NEG_INFINITY {
                break;
            }
            let (middle, log) = (self.middle(ends), self.at(self.middle(ends)));
            bins[worst] = self.bin([ends[0], middle], [logs[0], log]);
            bins.insert(worst + 1, self.bin([middle, ends[1]], [log, logs[1]]));
        }
        self.weighed(&bins)
    }

    fn at(&self, x: f64) -> f64 {
        Some((self.log)(x)).filter(|log| is_positive(*log) && log.is_finite()).unwrap_or(f64::NEG_INFINITY)
    }

    fn log_of_power(&self, x: f64) -> f64 {
        if self.power == 0.0 { 0.0 } else { self.power * log(x) }
    }

    fn first_bin(&self, [low, high]: [f64; 2]) -> Bin {
        let is_at_pole =
            |it: &Anchor| it.is_pole && it.at - it.reach[0] <= low && high <= it.at + it.reach[1];
        match self.anchors.iter().any(is_at_pole) {
            true => {
                Bin { ends: [low, high], logs: [self.at(low.midpoint(high)); 2], need: f64::NEG_INFINITY }
            }
            // From within, since the function may step at an edge.
            false => self.bin([low, high], [low.next_up(), high.next_down()].map(|x| self.at(x))),
        }
    }

    fn bin(&self, ends: [f64; 2], logs: [f64; 2]) -> Bin {
        let most = logs[0].max(logs[1]) + self.log_of_power(ends[1]);
        let least = logs[0].min(logs[1]) + self.log_of_power(ends[0]);
        // Level bins are split too, so that passes of samples have something to adjust.
        let need = most + log((ends[1] - ends[0]) * ((most - least).min(1.0) + 0.02));
        let can_split = ends[1] - ends[0] > 64.0 * f64::EPSILON * ends[0].abs().max(ends[1].abs());
        Bin { ends, logs, need: if can_split { need.max(f64::NEG_INFINITY) } else { f64::NEG_INFINITY } }
    }

    /// The geometric mean of the distances from the nearest anchor if they differ much, or else the midpoint.
    fn middle(&self, [low, high]: [f64; 2]) -> f64 {
        let gap = |at: &f64| (low - at).max(at - high);
        let nearest = self
            .anchors
            .iter()
            .map(|anchor| anchor.at)
            .min_by(|a, b| gap(a).total_cmp(&gap(b)))
            .unwrap_or(low);
        let (near, far) = (gap(&nearest), gap(&nearest) + (high - low));
        match near > 0.0 && far > 3.0 * near {
            true => nearest + (near.sqrt() * far.sqrt()).copysign(low - nearest),
            false => low.midpoint(high),
        }
    }

    fn weighed(&self, bins: &[Bin]) -> Fit {
        let heights = |bin: &Bin| [0, 1].map(|end| bin.logs[end] + self.log_of_power(bin.ends[end]));
        let means: Vec<_> =
            bins.iter().map(|bin| (log_sum(heights(bin).map(|it| 2.0 * it)) - log(2.0)) / 2.0).collect();
        let mass = |(place, bin): (usize, &Bin)| {
            // Both ends of a bin may lie on zeros of a function that oscillates.
            let beside =
                means[place.saturating_sub(1)].min(means[(place + 1).min(bins.len() - 1)]) - log(4.0);
            means[place].max(beside) + log(bin.ends[1] - bin.ends[0])
        };
        let masses: Vec<_> = bins.iter().enumerate().map(mass).collect();
        let least = log_sum(masses.iter().copied()) - 30.0;
        let matters = |bin: &Bin, end: usize| heights(bin)[end] + log(bin.ends[1] - bin.ends[0]) > least;
        let core =
            bins.iter().flat_map(|bin| (0..2).filter(|&end| matters(bin, end)).map(|end| bin.ends[end]));
        Fit {
            edges: bins.iter().map(|bin| bin.ends[0]).chain([self.range[1]]).collect(),
            core: core.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)]),
            masses,
        }
    }
}

impl Fit {
    /// The logarithm of the integral.
    pub(super) fn log_mass(&self) -> f64 {
        log_sum(self.masses.iter().copied())
    }

    /// A density that is somewhat flatter than the function, so that samples in its tails weigh little. That costs
    /// efficiency on every axis, so each does less of it in more dimensions.
    pub(super) fn line(&self, dimensions: usize) -> Line {
        let (total, part) = (self.log_mass(), 1.0 / dimensions as f64);
        let weight =
            |mass: &f64| exp((1.0 - 0.4 * part) * (mass - total)).max(0.0) + 1e-3 * part / BINS as f64;
        Line::new(&self.edges, &self.masses.iter().map(weight).collect::<Vec<_>>())
    }
}
