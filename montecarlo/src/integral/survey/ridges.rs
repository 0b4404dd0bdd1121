//! More spheres for a peak that one sphere does not fit, such as a curved ridge or a funnel.
//!
//! The variance of the samples is the integral of f^2 / q, for the integrand f and their density q. So a sphere is added
//! wherever a climb on f^2 / q, from the flank of another sphere, ends with much variance.

use super::Feature;
use super::channels::Builder;
use super::climb::{Peak, climb};
use super::curvature::times;
use super::landscape::{Landscape, is_positive};
use super::poles::Singularity;
use crate::integral::mixture::{self, Channel, Sphere};
use libm::log;
use ndarray::Array2;
use std::collections::VecDeque;

/// The climbs that start from the flanks of each sphere.
const CLIMBS: usize = 6;

/// A stretch with less than this part of the mass gets no sphere.
const LEAST_PART: f64 = 1e-6;

/// How a peak differs from its sphere.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Misfit {
    /// The peak slopes unevenly.
    Bent,
    /// The peak is level up to a cliff, so it has no curvature by which to shape more spheres.
    Jagged,
}

/// The logarithm of the integral of a bell curve with this height and the shape of a sphere. The mass of a sphere's profile
/// is far too large where one of its rays has followed a ridge.
pub(super) fn log_of_bell(sphere: &Sphere, height: f64) -> f64 {
    let diagonal = sphere.shaping.iter().step_by(sphere.axes.len() + 1);
    height + diagonal.map(|width| log(width * std::f64::consts::TAU.sqrt())).sum::<f64>()
}

impl Builder<'_> {
    /// How a peak differs from its sphere; `None` if the integrand has about one height all around the sphere.
    pub(super) fn misfit(&self, land: Landscape<'_>, sphere: &Sphere) -> Option<Misfit> {
        let heights = (0..16).map(|_| land.at(&self.flank(sphere)));
        let (inside, outside): (Vec<_>, Vec<_>) = heights.partition(|height| is_positive(*height));
        match inside.iter().all(|height| (height - inside[0]).abs() < 1.0) {
            true => (!inside.is_empty() && !outside.is_empty()).then_some(Misfit::Jagged),
            false => Some(Misfit::Bent),
        }
    }

    /// Adds spheres to the `channels` of a peak, of which the first is a sphere, until there are at most `most`.
    /// `log_mass` is the logarithm of a rough integral.
    pub(super) fn follow_ridges(
        &self,
        land: Landscape<'_>,
        channels: &mut Vec<Channel>,
        log_mass: f64,
        most: usize,
    ) {
        let flanks = |it: &Channel, count: usize| -> VecDeque<_> {
            it.sphere.iter().flat_map(|it| (0..count).map(|_| self.flank(it))).collect()
        };
        let mut starts = flanks(&channels[0], 2 * CLIMBS);
        while let Some(mut point) = starts.pop_front().filter(|_| channels.len() < most) {
            let density = |point: &[f64]| mixture::log_density(channels, point) + log(channels.len() as f64);
            let variance = |point: &[f64]| 2.0 * land.at(point) - density(point).max(-1e100);
            let poles = climb(Landscape { raw: &variance, ..land }, &mut point, None, 6);
            let (height, weight) = (land.at(&point), land.at(&point) - density(&point));
            if poles.iter().any(Option::is_some) || !is_positive(height) || weight < log_mass {
                continue;
            }
            let widths = (0..point.len()).map(|axis| land.widths(&point, axis)).collect();
            let singularity = Singularity::none_at(&point);
            let feature =
                Feature::new(land, Peak { point, log: height, widths, poles }, singularity, 0, false);
            let Some((sphere, mass)) = self.sphere(land, &feature) else { continue };
            let mass = mass.min(log_of_bell(&sphere, height));
            if mass + weight > 2.0 * log_mass - 2.0 && mass > log_mass + log(LEAST_PART) {
                channels.push(Channel { sphere: Some(sphere), ..channels[0].clone() });
                starts.extend(flanks(&channels[channels.len() - 1], CLIMBS));
            }
        }
    }

    /// A random point at the radius that holds most of a sphere's samples.
    fn flank(&self, sphere: &Sphere) -> Vec<f64> {
        let size = sphere.axes.len();
        let normals: Vec<_> = (0..size).map(|_| self.draws.normal()).collect();
        let stretch = sphere.radius.quantile(0.8) / normals.iter().map(|z| z * z).sum::<f64>().sqrt();
        let offsets =
            times(&Array2::from_shape_fn((size, size), |(i, j)| sphere.shaping[i * size + j]), &normals);
        let place = |(it, offset): (&mixture::SphereAxis, f64)| {
            let offset = if it.fold == 0.0 { offset } else { it.fold * offset.abs() };
            self.spans[it.axis].clamp(it.centre + stretch * offset)
        };
        sphere.axes.iter().zip(offsets).map(place).collect()
    }
}
