//! The channels for one top, and the broad channel that keeps looking elsewhere.

use super::curvature::{Curvature, times, upper_inverse};
use super::landscape::{Landscape, Span, direction};
use super::profile::{Anchor, Fit, MOST_ANCHORS, Profile};
use super::search::Draws;
use super::{Feature, Zone, log_sum};
use crate::integral::mixture::{Channel, Line, Sphere, SphereAxis};
use libm::{log, log1p};
use ndarray::Array2;

/// The directions along which a sphere's radius is profiled.
const RAYS: usize = 8;

/// What channels are built from.
pub(super) struct Builder<'a> {
    pub spans: &'a [Span],
    pub zones: &'a [Zone],
    pub draws: &'a Draws,
}

/// The channels of a feature, and what its profiles have shown.
pub(super) struct Built {
    pub channels: Vec<Channel>,
    /// The logarithm of a rough integral.
    pub log_mass: f64,
    /// Whether the integrand is a product of functions of one variable there.
    pub is_product: bool,
    pub cores: Vec<[f64; 2]>,
}

/// The logarithm of a density that is level within `scale` of 0, and falls as a power beyond, on a half line.
fn log_of_spread(distance: f64, scale: f64) -> f64 {
    -log(scale) - 2.0 * log1p(distance.abs() / scale)
}

impl Builder<'_> {
    fn range(&self, axis: usize) -> [f64; 2] {
        let Span { limits, ends, .. } = self.spans[axis];
        let range = [0, 1].map(|side| if limits[side].is_finite() { limits[side] } else { ends[side] });
        self.zones.iter().filter(|zone| zone.axis == axis).fold(range, |range, zone| zone.narrowed(range))
    }

    /// The logarithm of the integrand as the kernel takes it.
    fn zoned(&self, land: Landscape<'_>, point: &[f64]) -> f64 {
        let (mut moved, mut log_factor) = (point.to_vec(), 0.0);
        for (axis, x) in moved.iter_mut().enumerate() {
            let zone = self.zones.iter().find(|zone| zone.axis == axis && zone.contains(*x));
            log_factor += zone.map_or(0.0, |zone| zone.log_factor);
            *x = self.spans[axis].clamp(zone.and_then(|zone| zone.edge).unwrap_or(*x));
        }
        land.at(&moved) + log_factor
    }

    /// The anchors of the zones on an axis, and those of the first few features that differ there.
    fn anchors(&self, axis: usize, features: &[&Feature]) -> Vec<Anchor> {
        let mut anchors: Vec<_> =
            self.zones.iter().filter(|zone| zone.axis == axis).map(Zone::anchor).collect();
        anchors.truncate(MOST_ANCHORS - 1);
        for Feature { top, .. } in features {
            let span = &self.spans[axis];
            let reach = top.widths[axis].map(|width| width.max(64.0 * span.resolution(top.point[axis])));
            let anchor = Anchor { at: top.point[axis], reach, is_pole: false };
            let is_near = |other: &Anchor| {
                let (ours, theirs) = (reach[0] + reach[1], other.reach[0] + other.reach[1]);
                (other.at - anchor.at).abs() <= theirs / 2.0 && (other.is_pole || theirs <= 4.0 * ours)
            };
            if anchors.len() < MOST_ANCHORS && !anchors.iter().any(is_near) {
                anchors.push(anchor);
            }
        }
        anchors
    }

    /// The channels of the first feature. The others are tops of the same landscape.
    pub(super) fn feature(&self, land: Landscape<'_>, features: &[&Feature]) -> Built {
        let (feature, dimensions) = (features[0], self.spans.len());
        let base = &feature.singularity.base;
        let along = |axis: usize, x: f64| {
            let mut point = base.clone();
            point[axis] = x;
            self.zoned(land, &point)
        };
        let anchors: Vec<_> = (0..dimensions).map(|axis| self.anchors(axis, features)).collect();
        let fit = |axis: usize, log: &dyn Fn(f64) -> f64| {
            Profile { log, power: 0.0, range: self.range(axis), anchors: &anchors[axis] }.fit()
        };
        let fits: Vec<Fit> = (0..dimensions).map(|axis| fit(axis, &|x| along(axis, x))).collect();
        let mut lines: Vec<_> = fits.iter().map(|fit| fit.line(dimensions)).collect();
        let height = self.zoned(land, base);
        let differs = |point: Vec<f64>| {
            let product = height + (0..dimensions).map(|axis| along(axis, point[axis]) - height).sum::<f64>();
            let actual = self.zoned(land, &point);
            product.max(actual) > height - 200.0 && (product - actual).abs().min(1.0) > 0.05
        };
        let drawn = (0..32).map(|_| lines.iter().map(|line| line.quantile(self.draws.unit())).collect());
        let others = features.iter().take(8).map(|other| other.singularity.base.clone());
        let is_product = dimensions == 1 || !drawn.chain(others).any(differs);
        let mut log_mass = height + fits.iter().map(|fit| fit.log_mass() - height).sum::<f64>();
        let mut channels = Vec::new();
        if !is_product {
            // A cut through the top is no guide to the rest, so part of each line spreads wider, for passes to adjust.
            let part = log((2.0 / dimensions as f64).min(0.3) / 2.0);
            for (axis, line) in lines.iter_mut().enumerate() {
                let [low, centre, high] = [0.1, 0.5, 0.9].map(|part| line.quantile(part));
                let (mass, scale) = (
                    fits[axis].log_mass().max(-1e100),
                    (high - low).max(self.spans[axis].resolution(centre)),
                );
                let wider =
                    |x: f64| log_sum([along(axis, x) - mass, part + log_of_spread(x - centre, scale)]);
                *line = fit(axis, &wider).line(dimensions);
            }
            if let Some((sphere, mass)) = self.sphere(land, feature) {
                let is_whole = sphere.axes.len() == dimensions;
                log_mass = if is_whole { mass } else { log_mass };
                channels.push(Channel { share: 0.0, lines: lines.clone(), sphere: Some(sphere) });
            }
        }
        channels.push(Channel { share: 0.0, lines, sphere: None });
        Built { channels, log_mass, is_product, cores: fits.iter().map(|fit| fit.core).collect() }
    }

    /// A sphere around the feature, and the logarithm of a rough integral over its axes.
    fn sphere(&self, land: Landscape<'_>, feature: &Feature) -> Option<(Sphere, f64)> {
        let Feature { top, singularity, .. } = feature;
        let is_joint = !singularity.joint.is_empty();
        let free = (0..self.spans.len()).filter(|&axis| singularity.walls[axis].is_none());
        let axes: Vec<_> = if is_joint { singularity.joint.clone() } else { free.collect() };
        if axes.len() < 2 || singularity.is_slanted {
            return None;
        }
        let sphere_axis = |&axis: &usize| {
            let (span, centre) = (&self.spans[axis], top.poles[axis].map_or(top.point[axis], |pole| pole.at));
            let is_at_limit = |&side: &usize| {
                span.limits[side].is_finite() && span.room(centre, side) <= 0.01 * top.breadth(axis)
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
            (self.top_shape(land, feature, &axes), 1.0)
        };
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
            let mut point = singularity.base.clone();
            axes.iter().zip(ray).for_each(|(it, offset)| point[it.axis] = it.centre + radius * offset);
            let is_inside = axes
                .iter()
                .all(|it| (self.range(it.axis)[0]..=self.range(it.axis)[1]).contains(&point[it.axis]));
            if is_inside { self.zoned(land, &point) } else { f64::NEG_INFINITY }
        };
        let mean = |radius: f64| {
            (log_sum(rays.iter().map(|ray| 2.0 * on_ray(ray, radius))) - log(RAYS as f64)) / 2.0
        };
        let (power, anchors) =
            ((axes.len() - 1) as f64, [Anchor { at: 0.0, reach: [0.0, reach], is_pole: is_joint }]);
        let fit =
            |log: &dyn Fn(f64) -> f64| Profile { log, power, range: [0.0, 1e150], anchors: &anchors }.fit();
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
        Some((sphere, log_mass))
    }

    /// The whitening of an ordinary top: by its curvature along the axes that have room, and by its widths along others.
    fn top_shape(
        &self,
        land: Landscape<'_>,
        Feature { top, singularity, .. }: &Feature,
        axes: &[SphereAxis],
    ) -> Array2<f64> {
        let width = |it: &SphereAxis| top.breadth(it.axis) / (2.0 - it.fold.abs());
        let mut whitening =
            Array2::from_diag(&axes.iter().map(|it| 1.0 / width(it)).collect::<ndarray::Array1<_>>());
        let step =
            |place: usize| top.widths[axes[place].axis].into_iter().fold(f64::INFINITY, f64::min) / 2.0;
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
        Feature { top, singularity, .. }: &Feature,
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
            top.poles[it.axis].map_or(self.spans[it.axis].resolution(it.centre), |pole| pole.blur)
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

    /// A channel over the whole box. It is densest on the `hulls`, one interval for each axis, and has some samples on
    /// every scale.
    pub(super) fn broad(&self, hulls: &[[f64; 2]], features: &[&Feature]) -> Channel {
        let dimensions = self.spans.len();
        let line = |(axis, &[low, high]): (usize, &[f64; 2])| -> Line {
            let span = &self.spans[axis];
            let (centre, scale) = (low.midpoint(high), (high - low).max(1e3 * span.resolution(low)));
            let origin = span
                .special_points()
                .fold(f64::INFINITY, |best, x| if x.abs() < best.abs() { x } else { best });
            let least = (1e3 * span.resolution(origin)).max(1e-30);
            let density = |x: f64| {
                let apart = (x - origin).abs() + least;
                let scales = log(1e-3 / dimensions as f64) - log(apart) - log1p(apart / 1e30);
                let around =
                    log_of_spread(((x - centre).abs() - scale / 2.0).max(0.0), scale / 2.0) - log(4.0);
                log_sum([-log(span.length()), around, scales])
            };
            let mut anchors = self.anchors(axis, features);
            anchors.extend([(centre, scale / 2.0), (origin, least)].map(|(at, reach)| Anchor {
                at,
                reach: [reach; 2],
                is_pole: false,
            }));
            Profile { log: &density, power: 0.0, range: self.range(axis), anchors: &anchors }.fit().line(100)
        };
        Channel { share: 0.0, lines: hulls.iter().enumerate().map(line).collect(), sphere: None }
    }
}
