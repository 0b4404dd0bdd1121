//! Channels that draw a direction and a distance, for features that are no product of functions of one variable.

use super::Feature;
use super::channels::{Builder, log_of_spread};
use super::climb::Peak;
use super::curvature::{Curvature, solve_positive, times, upper_inverse};
use super::landscape::{Landscape, direction};
use super::profile::{Anchor, Profile};
use crate::integral::mixture::{Sphere, SphereAxis};
use crate::logarithms::log_sum;
use libm::log;
use ndarray::Array2;

/// The directions along which a sphere's radius is profiled.
const RAYS: usize = 8;

impl Builder<'_> {
    /// A sphere around the feature, and the logarithm of a rough integral over its axes.
    pub(super) fn sphere(&self, land: Landscape<'_>, feature: &Feature) -> Option<(Sphere, f64)> {
        let Feature { peak, singularity, .. } = feature;
        let is_joint = !singularity.joint.is_empty();
        let free = (0..self.spans.len()).filter(|&axis| singularity.walls[axis].is_none());
        let axes: Vec<_> = if is_joint { singularity.joint.clone() } else { free.collect() };
        if axes.len() < 2 || singularity.is_slanted {
            return None;
        }
        let sphere_axis = |&axis: &usize| {
            let (span, centre) =
                (&self.spans[axis], peak.poles[axis].map_or(peak.point[axis], |pole| pole.at));
            let is_at_limit = |&side: &usize| {
                span.limits[side].is_finite() && span.room(centre, side) <= 0.01 * peak.breadth(axis)
            };
            match (0..2).find(is_at_limit) {
                Some(side) => SphereAxis { axis, centre: span.limits[side], fold: -direction(side) },
                None => SphereAxis { axis, centre, fold: 0.0 },
            }
        };
        let axes: Vec<_> = axes.iter().map(sphere_axis).collect();
        let (whitening, reach) = if is_joint {
            self.pole_shape(land, feature, &axes)
        } else {
            (self.peak_shape(land, feature, &axes), 1.0)
        };
        let anchor = Anchor { at: 0.0, reach: [0.0, reach], is_pole: is_joint };
        Some(self.profiled(land, &singularity.base, axes, whitening, &[anchor]))
    }

    /// A sphere whose surface holds all these features, if there is one, and the logarithm of a rough integral.
    pub(super) fn shell(&self, land: Landscape<'_>, features: &[&Feature]) -> Option<(Sphere, f64)> {
        let (size, count) = (self.spans.len(), features.len() as f64);
        let points =
            Some(features.iter().map(|it| &it.peak.point)).filter(|_| features.len() > 2 * size + 2)?;
        let mean: Vec<_> =
            (0..size).map(|axis| points.clone().map(|x| x[axis]).sum::<f64>() / count).collect();
        let from =
            |centre: &[f64], point: &[f64]| point.iter().zip(centre).map(|(x, c)| x - c).collect::<Vec<_>>();
        let square = |offset: &[f64]| offset.iter().map(|x| x * x).sum::<f64>();
        // Least squares for |x|^2 = 2 c x + k, with x measured from the mean.
        let offsets: Vec<_> = points.clone().map(|point| from(&mean, point)).collect();
        let matrix = Array2::from_shape_fn((size, size), |(i, j)| offsets.iter().map(|x| x[i] * x[j]).sum());
        let right: Vec<_> = (0..size).map(|i| offsets.iter().map(|x| x[i] * square(x) / 2.0).sum()).collect();
        let centre: Vec<_> =
            solve_positive(&matrix, &right)?.iter().zip(&mean).map(|(c, mean)| c + mean).collect();
        let radii: Vec<_> = points.map(|point| square(&from(&centre, point)).sqrt()).collect();
        let (radius, thickness) =
            (radii.iter().sum::<f64>() / count, (0..size).map(|axis| features[0].peak.breadth(axis)));
        let thickness = thickness.fold(f64::INFINITY, f64::min);
        let axes = centre.iter().enumerate().map(|(axis, &centre)| SphereAxis { axis, centre, fold: 0.0 });
        let anchors = [0.0, radius].map(|at| Anchor { at, reach: [thickness; 2], is_pole: false });
        (radii.iter().all(|it| (it - radius).abs() < thickness) && thickness < radius)
            .then(|| self.profiled(land, &centre, axes.collect(), Array2::eye(size), &anchors))
    }

    /// A sphere that is flattened to the plane in which all these plateaus lie, if there is one, and the logarithm of a
    /// rough integral.
    pub(super) fn sheet(&self, land: Landscape<'_>, features: &[&Feature]) -> Option<(Sphere, f64)> {
        let (size, count) = (self.spans.len(), features.len() as f64);
        let peaks = Some(features.iter().map(|it| &it.peak)).filter(|_| features.len() > 2 * size + 2)?;
        let mean = |value: &dyn Fn(&Peak) -> f64| peaks.clone().map(value).sum::<f64>() / count;
        let centre: Vec<_> = (0..size).map(|axis| mean(&|peak| peak.point[axis])).collect();
        // Gram and Schmidt's method factors the covariance without squaring the sheet's thinness. The last rows stand for
        // the widths of the peaks.
        let (mut shaping, mut basis) = (Array2::zeros((size, size)), vec![Vec::new(); size]);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let mut is_flat = false;
        for axis in (0..size).rev() {
            let width = mean(&|peak| peak.breadth(axis)) / 2.0;
            let offsets = peaks.clone().map(|peak| (peak.point[axis] - centre[axis]) / count.sqrt());
            let widths = (0..size).map(|other| if other == axis { width / 2.0 } else { 0.0 });
            let mut column: Vec<_> = offsets.chain(widths).collect();
            let spread = dot(&column, &column).sqrt();
            for later in axis + 1..size {
                let part = dot(&column, &basis[later]);
                column.iter_mut().zip(&basis[later]).for_each(|(x, unit)| *x -= part * unit);
                shaping[[axis, later]] = part;
            }
            let thickness = dot(&column, &column).sqrt();
            is_flat |= thickness < (2.0 * width).min(spread / 8.0);
            (shaping[[axis, axis]], basis[axis]) =
                (thickness, column.iter().map(|x| x / thickness).collect());
        }
        let axes = centre.iter().enumerate().map(|(axis, &centre)| SphereAxis { axis, centre, fold: 0.0 });
        let anchor = Anchor { at: 0.0, reach: [0.0, 1.0], is_pole: false };
        (is_flat && size <= super::MOST_CURVED && features[0].peak.is_plateau(land))
            .then(|| self.profiled(land, &centre, axes.collect(), upper_inverse(&shaping), &[anchor]))
    }

    /// Fits the radius to the integrand along rays. The axes that are not the sphere's are at `base`.
    fn profiled(
        &self,
        land: Landscape<'_>,
        base: &[f64],
        axes: Vec<SphereAxis>,
        whitening: Array2<f64>,
        anchors: &[Anchor],
    ) -> (Sphere, f64) {
        let shaping = upper_inverse(&whitening);
        let ray = |_| {
            let normals: Vec<_> = axes.iter().map(|_| self.draws.normal()).collect();
            let length = normals.iter().map(|z| z * z).sum::<f64>().sqrt();
            let offsets = times(&shaping, &normals).into_iter().zip(&axes);
            offsets
                .map(|(offset, it)| if it.fold == 0.0 { offset } else { it.fold * offset.abs() } / length)
                .collect()
        };
        let rays: Vec<Vec<f64>> = (0..RAYS).map(ray).collect();
        let on_ray = |ray: &[f64], radius: f64| {
            let mut point = base.to_vec();
            axes.iter().zip(ray).for_each(|(it, offset)| point[it.axis] = it.centre + radius * offset);
            let is_inside = axes
                .iter()
                .all(|it| (self.range(it.axis)[0]..=self.range(it.axis)[1]).contains(&point[it.axis]));
            if is_inside { self.zoned(land, &point) } else { f64::NEG_INFINITY }
        };
        let mean = |radius: f64| {
            (log_sum(rays.iter().map(|ray| 2.0 * on_ray(ray, radius))) - log(RAYS as f64)) / 2.0
        };
        let power = (axes.len() - 1) as f64;
        let fit = |log: &dyn Fn(f64) -> f64| Profile { log, power, range: [0.0, 1e150], anchors }.fit();
        let first = fit(&mean);
        let (mass, scale) = (first.log_mass().max(-1e100), first.line(100).quantile(0.7));
        // The rays may all miss a direction in which the integrand reaches farther.
        let wider = |radius: f64| {
            let spread = log(0.05) + log_of_spread(radius, scale) - power * log(radius.max(scale / 2.0));
            log_sum([mean(radius) - mass, spread])
        };
        let radius = fit(&wider).line(2);
        let sphere = Sphere {
            axes,
            whitening: whitening.into_iter().collect(),
            shaping: shaping.into_iter().collect(),
            radius,
        };
        let log_mass = mass - sphere.log_constant();
        (sphere, log_mass)
    }

    /// The whitening of an ordinary peak: by its curvature along the axes that have room, and by its widths along others.
    fn peak_shape(
        &self,
        land: Landscape<'_>,
        Feature { peak, singularity, .. }: &Feature,
        axes: &[SphereAxis],
    ) -> Array2<f64> {
        let width = |it: &SphereAxis| peak.breadth(it.axis) / (2.0 - it.fold.abs());
        let mut whitening =
            Array2::from_diag(&axes.iter().map(|it| 1.0 / width(it)).collect::<ndarray::Array1<_>>());
        let step =
            |place: usize| peak.widths[axes[place].axis].into_iter().fold(f64::INFINITY, f64::min) / 2.0;
        let curved: Vec<_> = (0..axes.len())
            .filter(|&place| axes[place].fold == 0.0 && step(place) > 0.05 * width(&axes[place]))
            .collect();
        let (numbers, steps): (Vec<_>, Vec<_>) =
            curved.iter().map(|&place| (axes[place].axis, step(place))).unzip();
        if let Some(it) = Curvature::at(land, &singularity.base, &numbers, &steps)
            .filter(|_| self.spans.len() <= super::MOST_CURVED)
        {
            it.whitening
                .indexed_iter()
                .for_each(|((i, j), entry)| whitening[[curved[i], curved[j]]] = *entry);
        }
        whitening
    }

    /// The whitening of a pole, from the distances at which it has one height along each axis, and the radius within which
    /// floats cannot follow it.
    fn pole_shape(
        &self,
        land: Landscape<'_>,
        Feature { peak, singularity, .. }: &Feature,
        axes: &[SphereAxis],
    ) -> (Array2<f64>, f64) {
        let mut centre = singularity.base.clone();
        axes.iter().for_each(|it| centre[it.axis] = self.spans[it.axis].clamp(it.centre));
        let height = |it: &SphereAxis, distance: f64| {
            land.along(&centre, it.axis)(
                it.centre + if it.fold == 0.0 { distance } else { it.fold * distance },
            )
        };
        let distance_at = |it: &SphereAxis, level: f64| {
            let span = &self.spans[it.axis];
            let (mut near, mut far) = (span.resolution(it.centre), span.length().min(1e40));
            while far > 1.05 * near {
                let middle = near.sqrt() * far.sqrt();
                *(if height(it, middle) < level { &mut far } else { &mut near }) = middle;
            }
            far
        };
        let blur = |it: &SphereAxis| {
            peak.poles[it.axis].map_or(self.spans[it.axis].resolution(it.centre), |pole| pole.blur)
        };
        let near = |it: &SphereAxis| height(it, 16.0 * blur(it));
        let innermost = axes.iter().map(near).fold(self.spans[0].log_of_largest() - 20.0, f64::min);
        let level = axes
            .iter()
            .map(|it| height(it, 1e-3 * (singularity.base[it.axis] - it.centre).abs()))
            .fold(f64::NEG_INFINITY, f64::max);
        let scales: Vec<_> = axes.iter().map(|it| distance_at(it, level.min(innermost))).collect();
        let reach = axes
            .iter()
            .zip(&scales)
            .map(|(it, scale)| distance_at(it, innermost) / scale)
            .fold(1e-140, f64::max);
        (Array2::from_diag(&scales.iter().map(|scale| 1.0 / scale).collect::<ndarray::Array1<_>>()), reach)
    }
}
