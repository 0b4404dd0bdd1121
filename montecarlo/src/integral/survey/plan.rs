//! From the features of an integrand to a way of sampling it.

use super::census::Crowd;
use super::channels::{Builder, Built};
use super::landscape::{Landscape, Span};
use super::search::{Draws, Probe};
use super::{Feature, MissRisk, Survey, Zone};
use crate::integral::mixture::{self, Channel, Core, Mixture};
use crate::logarithms::log_sum;
use astragal_kernel::Magnitude;
use libm::{exp, log};

/// A feature whose mass is below this part of the whole, in the logarithm, is passed over.
const NEGLIGIBLE: f64 = -36.0;

/// Of a crowd of peaks, so many get channels. The broad channel has to find the rest.
const MOST_OF_CROWD: usize = 6;

/// A mixture with so many channels gets no more along ridges.
const MOST_FOR_RIDGES: usize = 64;

pub(super) struct Planner<'a> {
    pub whole: Landscape<'a>,
    /// The features, in descending order of mass.
    pub features: &'a [Feature],
    /// The number of terms, which is the source of the whole integrand's features.
    pub terms: usize,
    pub builder: Builder<'a>,
}

/// The logarithm of the density of plain sampling.
pub(super) fn log_of_plain_density(spans: &[Span], point: &[f64]) -> f64 {
    spans.iter().zip(point).map(|(span, &x)| span.log_of_plain_density(x, 1.0)).sum()
}

/// What the rounding of a formula whose terms cancel may add to its integral, from plain samples.
pub(super) fn cancellation(spans: &[Span], zones: &[Zone], formula: &Magnitude) -> Option<MissRisk> {
    const POINTS: usize = 256;
    let draws = Draws::new();
    let is_sampled = |point: &Vec<f64>| {
        let everywhere = [f64::NEG_INFINITY, f64::INFINITY];
        zones
            .iter()
            .map(|zone| (zone.narrowed(everywhere), point[zone.axis]))
            .all(|([low, high], x)| low <= x && x <= high)
    };
    let errors = (0..POINTS).map(|_| draws.plain_point(spans)).filter(is_sampled).filter_map(|point| {
        let density = log_of_plain_density(spans, &point);
        Some((formula.cancelled(&point)? * exp(-density) / POINTS as f64, point))
    });
    let errors: Vec<_> = errors.collect();
    let worst = errors.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(MissRisk { point: worst.1.clone(), mass: errors.iter().map(|error| error.0).sum(), chance: 0.0 })
}

impl Planner<'_> {
    /// Whether even samples would hit all peaks often, or the only one often enough for VEGAS to learn it. `plain` has such
    /// samples.
    pub(super) fn suits_even_grid(&self, plain: &[Probe]) -> bool {
        let spans = self.whole.spans;
        let mean = log_sum(plain.iter().map(|probe| probe.1)) - log(plain.len() as f64);
        let parts = |feature: &Feature| -> Vec<_> {
            spans.iter().enumerate().map(|(axis, span)| feature.peak.breadth(axis) / span.length()).collect()
        };
        let is_mild = |feature: &Feature| {
            let is_wide = parts(feature).iter().all(|part| *part >= 0.1)
                || parts(feature).iter().product::<f64>() >= 1e-4;
            feature.peak.log - mean < log(40.0) && (is_wide || feature.is_in_crowd)
        };
        let is_learnable =
            |it: &Feature| it.peak.log - mean < log(1e5) && parts(it).iter().all(|part| *part >= 0.01);
        spans.iter().all(|span| span.length().is_finite())
            && self.builder.zones.is_empty()
            && !self.features.iter().any(|feature| feature.peak.is_singular())
            && (self.features.iter().all(is_mild) || matches!(self.features, [only] if is_learnable(only)))
    }

    /// The miss risks for sampling that does not adapt.
    pub(super) fn plain_miss_risks(&self) -> Vec<MissRisk> {
        let density = |point: &[f64]| log_of_plain_density(self.whole.spans, point);
        let features = self.features.iter().filter(|feature| !feature.peak.is_singular());
        features.map(|feature| self.miss_risk(feature, density(&feature.peak.point))).collect()
    }

    /// A feature's mass by the whole integrand, in which its term may be cancelled.
    fn log_mass(&self, feature: &Feature) -> f64 {
        feature.log_mass + (self.whole.at(&feature.peak.point) - feature.peak.log).min(0.0)
    }

    fn miss_risk(&self, feature: &Feature, log_density: f64) -> MissRisk {
        let chance = exp(log_density + feature.peak.log_volume()).max(f64::MIN_POSITIVE);
        MissRisk { point: feature.peak.point.clone(), mass: exp(self.log_mass(feature)), chance }
    }

    /// What rounding the variables may do to the mass of a feature.
    fn rounding(&self, feature: &Feature) -> MissRisk {
        let peak = &feature.peak;
        let parts = self
            .whole
            .spans
            .iter()
            .enumerate()
            .map(|(axis, span)| span.resolution(peak.point[axis]) / peak.breadth(axis));
        MissRisk {
            point: peak.point.clone(),
            mass: exp(self.log_mass(feature)) * parts.sum::<f64>().min(1.0),
            chance: 0.0,
        }
    }

    /// `term` gives the logarithm of a term by its number, and infinity for the whole integrand's.
    /// It also gives the sources whose peaks no single channel fits.
    pub(super) fn mixture(&self, term: &dyn Fn(usize, &[f64]) -> f64) -> (Survey, Vec<usize>) {
        let (spans, features) = (self.whole.spans, self.features.iter().collect::<Vec<_>>());
        let builder = &self.builder;
        let most_channels = (256 / spans.len()).clamp(12, 128);
        let (mut built, mut channels) = (Vec::<(&Feature, Built)>::new(), Vec::new());
        let (mut left, mut log_mass) = (Vec::new(), f64::NEG_INFINITY);
        // The terms first, since a peak of the whole is mostly one of theirs.
        let (of_terms, of_whole): (Vec<_>, Vec<_>) =
            self.features.iter().partition(|it| it.source < self.terms);
        for feature in of_terms.into_iter().chain(of_whole) {
            let kin: Vec<_> = built.iter().filter(|(other, _)| other.source == feature.source).collect();
            if self.is_covered(feature, &built, &channels, log_mass) {
                continue;
            }
            let is_surplus =
                feature.is_in_crowd && kin.iter().filter(|(_, it)| !it.is_product).count() >= MOST_OF_CROWD;
            if is_surplus
                || channels.len() >= most_channels
                || (feature.singularity.is_slanted && !kin.is_empty())
            {
                left.push(feature);
                continue;
            }
            let raw = |point: &[f64]| (self.whole.at(point) + 1.0).min(term(feature.source, point));
            // Those after it come first, since only the first few get anchors and the earlier ones are covered.
            let mut same_source: Vec<_> =
                self.features.iter().filter(|it| it.source == feature.source).collect();
            let place = same_source.iter().position(|it| std::ptr::eq(*it, feature));
            same_source.rotate_left(place.unwrap_or(0));
            let log_of_kin = log_sum(kin.iter().map(|(_, it)| it.log_mass));
            let room = most_channels.min(MOST_FOR_RIDGES).saturating_sub(channels.len());
            let it = builder.feature(Landscape { raw: &raw, ..self.whole }, &same_source, log_of_kin, room);
            log_mass = log_sum([log_mass, it.log_mass]);
            channels.extend(it.channels.iter().cloned());
            built.push((feature, it));
        }
        let is_all_seen = self.whole.is_formula
            && left.is_empty()
            && matches!(&built[..], [(only, it)] if it.is_product && !only.is_in_crowd);
        if !is_all_seen {
            channels.push(builder.broad(&self.hulls(&channels, &left), &features));
        }
        let share = 1.0 / channels.len() as f64;
        channels.iter_mut().for_each(|channel| channel.share = share);

        let missable = left.iter().filter(|feature| !feature.peak.is_singular());
        let missable = missable.map(|feature| {
            // The peaks of a crowd are alike, so hits on some speak for the others.
            let alike = left.iter().filter(|it| it.is_in_crowd && it.source == feature.source).count().max(1);
            self.miss_risk(feature, mixture::log_density(&channels, &feature.peak.point) + log(alike as f64))
        });
        let rounded =
            built.iter().filter(|(it, _)| !it.peak.is_singular()).map(|(feature, _)| self.rounding(feature));
        let miss_risks = missable.chain(rounded).collect();
        // A profile steps over a peak that is as narrow as one float.
        let log_mass =
            built.iter().fold(log_mass, |most, (feature, _)| most.max(self.log_mass(feature) - 200.0));
        let mixture = Mixture {
            channels,
            zones: self.builder.zones.to_vec(),
            cores: (0..spans.len()).map(|axis| core(&built, &left, axis, &spans[axis])).collect(),
            has_poles: !self.builder.zones.is_empty()
                || features.iter().any(|feature| feature.peak.is_singular()),
            exponent: if log_mass.is_finite() { (log_mass / log(2.0)).clamp(-1e5, 1e5) as i32 } else { 0 },
        };
        let bent = built.iter().filter(|(_, it)| it.is_misfit).map(|(feature, _)| feature.source);
        (Survey { mixture: Some(mixture), miss_risks, crowds: Vec::new() }, bent.collect())
    }

    /// Where the mass of a crowd lies. The spheres of a mixture tell how far it reaches.
    pub(super) fn census(&self, mixture: Option<&Mixture>, crowd: &dyn Fn(&[f64]) -> f64) -> Crowd {
        let places = self.builder.census(Landscape { raw: crowd, ..self.whole }, |axis, origin| {
            let peaks = self.features.iter().take(MOST_OF_CROWD).map(|it| it.peak.reach_from(axis, origin));
            let spheres = mixture.iter().flat_map(|it| &it.channels).filter_map(|it| it.sphere_axis(axis));
            peaks.chain(spheres.map(|it| (it.centre - origin).abs())).reduce(f64::max).unwrap_or(1.0)
        });
        Crowd::of(places, |point| self.builder.zoned(self.whole, point))
    }

    /// Whether a feature needs no channel beside those that are built, whose mass is given.
    fn is_covered(
        &self,
        feature: &Feature,
        built: &[(&Feature, Built)],
        channels: &[Channel],
        log_mass: f64,
    ) -> bool {
        let (peak, is_first_of_source) =
            (&feature.peak, built.iter().all(|(other, _)| other.source != feature.source));
        if is_first_of_source && (feature.source < self.terms || built.is_empty()) {
            // The tails of a term may outweigh its peak, so its mass is not known yet.
            return false;
        }
        let point = &feature.singularity.base;
        let density = mixture::log_density(channels, point);
        let is_light = self.whole.at(point) - density < log_mass + log(16.0) + log(channels.len() as f64);
        let is_of_its_form =
            built.iter().any(|(other, it)| it.is_shell || (other.source == feature.source && it.is_product));
        let is_often_hit = density + peak.log_volume() > log(1e-4);
        (!peak.is_singular() && feature.log_mass < log_mass + NEGLIGIBLE)
            || built.iter().any(|(other, _)| other.peak.coincides_with(peak))
            || (is_light && feature.singularity.joint.is_empty() && (is_of_its_form || is_often_hit))
    }

    /// For each axis, an interval that holds the bulk of each channel and the features that have none.
    fn hulls(&self, channels: &[Channel], left: &[&Feature]) -> Vec<[f64; 2]> {
        let hull = |(axis, span): (usize, &Span)| {
            let bulks = channels
                .iter()
                .flat_map(|channel| [0.05, 0.95].map(|part| channel.lines[axis].quantile(part)));
            let places = bulks.chain(left.iter().map(|feature| feature.peak.point[axis]));
            let ordinary = || [span.clamp(span.clamp(0.0) - 1.0), span.clamp(span.clamp(0.0) + 1.0)];
            places.map(|x| [x, x]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_else(ordinary)
        };
        self.whole.spans.iter().enumerate().map(hull).collect()
    }
}

/// Twice the interval of an axis in which the features matter, or all of the axis if there are none.
fn core(built: &[(&Feature, Built)], left: &[&Feature], axis: usize, span: &Span) -> Core {
    let cores =
        built.iter().map(|(_, it)| it.cores[axis]).chain(left.iter().map(|it| [it.peak.point[axis]; 2]));
    let bulk = |(_, it): &(_, Built)| {
        it.channels[0].lines[axis].quantile(0.55) - it.channels[0].lines[axis].quantile(0.05)
    };
    let has_joint_pole = built.iter().any(|(it, _)| it.singularity.joint.contains(&axis));
    let margin =
        built.iter().map(bulk).reduce(f64::min).filter(|_| !has_joint_pole).map_or(0.0, |bulk| 1e-7 * bulk);
    match cores.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) {
        Some([low, high]) if low <= high => {
            let apart =
                span.special_points().map(|at| (low - at).max(at - high)).fold(f64::INFINITY, f64::min);
            let margin = margin.max(apart / 4.0);
            Core { interval: [low - (high - low) / 2.0, high + (high - low) / 2.0], margin }
        }
        _ => Core { interval: [f64::NEG_INFINITY, f64::INFINITY], margin },
    }
}
