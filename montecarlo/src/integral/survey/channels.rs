//! The channels for one peak, and the broad channel that keeps looking elsewhere.

use super::landscape::{Landscape, Span};
use super::poles::Corner;
use super::profile::{Anchor, Fit, MOST_ANCHORS, Profile};
use super::ridges::{Misfit, log_of_bell};
use super::search::Draws;
use super::{Feature, MOST_CURVED, Zone};
use crate::integral::mixture::{Channel, Line};
use crate::logarithms::log_sum;
use libm::{log, log1p};
use std::cell::Cell;

/// What channels are built from.
pub(super) struct Builder<'a> {
    pub spans: &'a [Span],
    pub zones: &'a [Zone],
    pub draws: &'a Draws,
    /// The operations that evaluating landscapes has taken.
    pub work: &'a Cell<u64>,
}

/// The channels of a feature, and what its profiles have shown.
pub(super) struct Built {
    pub channels: Vec<Channel>,
    /// The logarithm of a rough integral.
    pub log_mass: f64,
    /// Whether the integrand is a product of functions of one variable there.
    pub is_product: bool,
    /// Whether the feature is one of many on the surface of a sphere, or in a plane.
    pub is_shell: bool,
    /// Whether it is a peak that one sphere does not fit.
    pub is_misfit: bool,
    pub cores: Vec<[f64; 2]>,
}

/// The logarithm of a density that is level within `scale` of 0, and falls as a power beyond, on a half line.
pub(super) fn log_of_spread(distance: f64, scale: f64) -> f64 {
    -log(scale) - 2.0 * log1p(distance.abs() / scale)
}

impl Builder<'_> {
    pub(super) fn range(&self, axis: usize) -> [f64; 2] {
        let Span { limits, ends, .. } = self.spans[axis];
        let range = [0, 1].map(|side| if limits[side].is_finite() { limits[side] } else { ends[side] });
        self.zones.iter().filter(|zone| zone.axis == axis).fold(range, |range, zone| zone.narrowed(range))
    }

    /// The logarithm of the integrand as the kernel takes it.
    pub(super) fn zoned(&self, land: Landscape<'_>, point: &[f64]) -> f64 {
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
        for Feature { peak, .. } in features {
            let span = &self.spans[axis];
            let reach = peak.widths[axis].map(|width| width.max(64.0 * span.resolution(peak.point[axis])));
            let anchor = Anchor { at: peak.point[axis], reach, is_pole: false };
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

    /// The channels of the first feature. The others are peaks of the same landscape. Ridges get up to `most` channels,
    /// as far as they matter beside the mass of the landscape's earlier features, whose logarithm is `log_of_kin`.
    pub(super) fn feature(
        &self,
        land: Landscape<'_>,
        features: &[&Feature],
        log_of_kin: f64,
        most: usize,
    ) -> Built {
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
        let shell = if is_product || feature.peak.is_singular() {
            None
        } else {
            self.sheet(land, features).or_else(|| self.shell(land, features))
        };
        let is_shell = shell.is_some();
        if !is_product {
            // A cut through the peak is no guide to the rest, so part of each line spreads wider, for passes to adjust.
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
            if let Some((sphere, mass)) = shell.or_else(|| self.sphere(land, feature)) {
                let is_whole = sphere.axes.len() == dimensions;
                log_mass = if is_whole { mass } else { log_mass };
                channels.push(Channel { share: 0.0, lines: lines.clone(), sphere: Some(sphere) });
            }
        }
        let corner = feature.singularity.corner.as_ref().filter(|corner| {
            let has_sphere =
                |it: &Channel| corner.poles.iter().all(|(axis, _)| it.sphere_axis(*axis).is_some());
            !is_product && !channels.iter().any(has_sphere)
        });
        let corner = corner.map(|corner| self.corner(corner, lines.clone(), &anchors));
        channels.push(Channel { share: 0.0, lines, sphere: None });
        channels.extend(corner);
        let is_ordinary = !is_shell && !feature.peak.is_singular() && dimensions <= MOST_CURVED;
        let sphere =
            channels[0].sphere.as_ref().filter(|sphere| is_ordinary && sphere.axes.len() == dimensions);
        let misfit = sphere.and_then(|sphere| self.misfit(land, sphere));
        if let Some(sphere) = sphere.filter(|_| misfit == Some(Misfit::Bent)) {
            log_mass = log_mass.min(log_of_bell(sphere, feature.peak.log));
            self.follow_ridges(land, &mut channels, log_mass.max(log_of_kin), most);
        }
        let cores = fits.iter().map(|fit| fit.core).collect();
        Built { channels, log_mass, is_product, is_shell, is_misfit: misfit.is_some(), cores }
    }

    /// The `lines`, with a power law on each axis of a corner, so that their product rises as steeply as the integrand.
    fn corner(&self, corner: &Corner, mut lines: Vec<Line>, anchors: &[Vec<Anchor>]) -> Channel {
        let power = (corner.decay / corner.poles.len() as f64).min(1.0) - 1.0;
        for &(axis, pole) in &corner.poles {
            let ends = [0.1, 0.9].map(|part| (lines[axis].quantile(part) - pole.at).abs());
            let (scale, least) = (ends[0].max(ends[1]).max(pole.blur), 16.0 * pole.blur);
            let log = |x: f64| power * log((x - pole.at).abs() + least) + log_of_spread(x - pole.at, scale);
            let anchors =
                [&anchors[axis][..], &[Anchor { at: pole.at, reach: [least; 2], is_pole: true }]].concat();
            lines[axis] =
                Profile { log: &log, power: 0.0, range: self.range(axis), anchors: &anchors }.fit().line(100);
        }
        Channel { share: 0.0, lines, sphere: None }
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
