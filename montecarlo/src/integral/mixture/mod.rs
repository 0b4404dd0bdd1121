//! A density with one *channel* for each feature that the survey has found, and one for the rest of the box.
//!
//! A sample is drawn from one channel, and is divided by the density of all channels together at its point. So a feature
//! is weighed rightly whichever channel has hit it (Kleiss and Pittau 1994).

mod kernel;
mod line;

pub(super) use kernel::{supply, trace};
pub(super) use line::Line;

use super::grid::BINS;
use super::survey::Zone;
use crate::logarithms::log_sum;
use libm::{lgamma, log};
use serde::{Deserialize, Serialize};

/// Saved runs store it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Mixture {
    pub channels: Vec<Channel>,
    pub zones: Vec<Zone>,
    /// One for each axis.
    pub cores: Vec<Core>,
    /// Whether the integrand has poles, so that a sample may hit one.
    pub has_poles: bool,
    /// Samples are in units of 2 to this power.
    pub exponent: i32,
}

/// The part of an axis in which the integrand matters. Elsewhere a value that is not finite counts as 0, since it is the work
/// of floats: `exp(x) / (1 + exp(x))^2` overflows where it has long vanished, and `x / (exp(x) - 1)` divides by 0 below
/// 1e-16.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Core {
    pub interval: [f64; 2],
    /// What is nearer than this to 0 or to a limit is left out.
    pub margin: f64,
}

/// Each variable is drawn from a line of its own, unless it is one of those of the sphere.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Channel {
    /// The probability that a sample comes from here.
    pub share: f64,
    /// One for each axis.
    pub lines: Vec<Line>,
    pub sphere: Option<Sphere>,
}

/// Several variables, drawn together as a direction and a distance from a centre.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Sphere {
    pub axes: Vec<SphereAxis>,
    /// Upper triangular, row by row. It takes an offset from the centre to a point of the round sphere.
    pub whitening: Vec<f64>,
    /// The inverse of the whitening.
    pub shaping: Vec<f64>,
    pub radius: Line,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct SphereAxis {
    pub axis: usize,
    pub centre: f64,
    /// 1 or -1 if the centre is on a limit, and all offsets have this sign. Otherwise 0.
    pub fold: f64,
}

impl Sphere {
    /// The logarithm of what turns the density of the radius, over the radius to the power of one dimension fewer, into
    /// the density of the point.
    pub(super) fn log_constant(&self) -> f64 {
        let (size, half) = (self.axes.len(), self.axes.len() as f64 / 2.0);
        let surface = log(2.0) + half * log(std::f64::consts::PI) - lgamma(half);
        let stretch =
            |(i, axis): (usize, &SphereAxis)| log(self.whitening[i * size + i] * (1.0 + axis.fold.abs()));
        self.axes.iter().enumerate().map(stretch).sum::<f64>() - surface
    }

    fn log_density(&self, point: &[f64]) -> f64 {
        let size = self.axes.len();
        let offset: Vec<_> = self.axes.iter().map(|it| point[it.axis] - it.centre).collect();
        let round = self.whitening.chunks(size).map(|row| row.iter().zip(&offset).map(|(a, b)| a * b).sum());
        // At the very centre the density is infinite, which says nothing of a peak there.
        let radius = round.map(|y: f64| y * y).sum::<f64>().sqrt().max(0.5);
        self.radius.log_density(radius) - (size - 1) as f64 * log(radius) + self.log_constant()
    }
}

impl Channel {
    pub(super) fn sphere_axis(&self, axis: usize) -> Option<&SphereAxis> {
        self.sphere.as_ref()?.axes.iter().find(|it| it.axis == axis)
    }

    /// The logarithm of its own density at a point.
    pub(super) fn log_density(&self, point: &[f64]) -> f64 {
        let lines =
            self.lines.iter().zip(point).enumerate().filter(|(axis, _)| self.sphere_axis(*axis).is_none());
        lines.map(|(_, (line, &x))| line.log_density(x)).sum::<f64>()
            + self.sphere.as_ref().map_or(0.0, |sphere| sphere.log_density(point))
    }
}

/// The logarithm of the density at a point, if all channels have equal shares.
pub(super) fn log_density(channels: &[Channel], point: &[f64]) -> f64 {
    log_sum(channels.iter().map(|channel| channel.log_density(point))) - log(channels.len().max(1) as f64)
}

impl Mixture {
    /// The logarithm of the density at a point.
    pub(super) fn log_density(&self, point: &[f64]) -> f64 {
        log_sum(self.channels.iter().map(|channel| log(channel.share) + channel.log_density(point)))
    }

    /// Moves all shares toward the least variance. `sums` has each channel's sum of training weights, and `squares` the sum of
    /// their squares in each bin: those of the channel's lines, and then those of its radius.
    pub(super) fn refine(&mut self, sums: &[f64], squares: &[f64]) {
        let (dimensions, count) = (self.cores.len(), self.channels.len() as f64);
        let mut wanted = Vec::new();
        for ((channel, sum), squares) in
            self.channels.iter_mut().zip(sums).zip(squares.chunks((dimensions + 1) * BINS))
        {
            let total: f64 = squares[..BINS].iter().sum();
            wanted.push((channel.share * total).sqrt());
            if total > 0.0 {
                let lines =
                    channel.lines.iter_mut().chain(channel.sphere.as_mut().map(|sphere| &mut sphere.radius));
                lines.zip(squares.chunks(BINS)).for_each(|(line, squares)| {
                    line.refine(squares, (sum * sum / total).max(1.0), dimensions as f64)
                });
            }
        }
        let total: f64 = wanted.iter().sum();
        for (channel, wanted) in self.channels.iter_mut().zip(wanted).filter(|_| total > 0.0) {
            // A tenth stays even, so that no feature is given up.
            channel.share = 0.9 * wanted / total + 0.1 / count;
        }
    }
}
