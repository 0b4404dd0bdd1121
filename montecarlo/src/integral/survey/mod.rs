//! A search of the integrand on the host, before any sample is taken.
//!
//! Samples cannot report a peak that they never hit, nor tell a strong pole from a weak one. So `search` climbs to the
//! tops of the integrand, and of each term of a formula, and `poles` and `zones` measure how it behaves at poles and toward
//! infinity. If even sampling would hit every top often, VEGAS starts from an even grid. Otherwise `plan` gives it a
//! mixture with channels for the tops. The survey depends on neither the seed nor the device.

mod channels;
mod climb;
mod curvature;
mod landscape;
mod plan;
mod poles;
mod profile;
mod search;
mod spheres;
mod zones;

pub(super) use curvature::{MOST_CURVED, times};
pub(super) use landscape::Span;
pub(super) use zones::Zone;

use super::mixture::Mixture;
use crate::{Error, Result};
use astragal_kernel::Magnitude;
use climb::Top;
use landscape::{Landscape, is_something};
use libm::log;
use poles::Singularity;
use search::{Draws, Probe, Tops};
use std::cell::Cell;
use std::collections::BTreeSet;

/// No new climb starts after this many operations, which take a few seconds.
const MOST_WORK: u64 = 200_000_000;

/// Of traced code, so many powers and products of them are searched.
const MOST_POWERS: usize = 256;

/// The logarithm of an integrand's magnitude at a point, and the operations that it took.
type Log<'a> = Box<dyn Fn(&[f64]) -> (f64, u64) + 'a>;

/// The base and the exponent of each power in traced code and then its value, or nothing if it fails, and the operations
/// that it took.
pub(super) type Code<'a> = &'a dyn Fn(&[f64]) -> (Vec<f64>, u64);

/// What a survey has found.
#[derive(Debug, Clone, Default)]
pub(super) struct Survey {
    /// For VEGAS, unless an even grid will do.
    pub mixture: Option<Mixture>,
    /// Tops that the samples may miss.
    pub witnesses: Vec<Witness>,
}

/// A top, by what it adds to the integral and how hard it is to hit.
#[derive(Debug, Clone)]
pub(super) struct Witness {
    pub point: Vec<f64>,
    /// A rough integral of the magnitude over it.
    pub mass: f64,
    /// The probability that a sample lies on it, or 0 if floats are too coarse to show it.
    pub chance: f64,
}

/// A top that matters to the whole integrand.
struct Feature {
    top: Top,
    singularity: Singularity,
    /// The number of its term. The whole integrand comes after the terms.
    source: usize,
    /// Whether its source has many more tops than were found.
    is_in_crowd: bool,
    /// The logarithm of a rough integral over it.
    log_mass: f64,
}

impl Survey {
    /// Of a formula, whose terms are searched one by one. `adapts` says whether the method is VEGAS.
    pub(super) fn of_formula(spans: &[Span], formula: &Magnitude, adapts: bool) -> Result<Self> {
        let boxed = |part: Magnitude| -> Log<'_> {
            let size = part.size() as u64;
            Box::new(move |point| (part.log(point), size))
        };
        let [terms, landmarks] = [formula.terms(), formula.landmarks()]
            .map(|parts| parts.into_iter().map(boxed).collect::<Vec<_>>());
        let mut survey =
            Surveyor::new(spans, true).survey(&boxed(formula.clone()), &terms, &landmarks, adapts)?;
        let zones = survey.mixture.as_ref().map_or(&[][..], |mixture| &mixture.zones);
        survey.witnesses.extend(plan::cancellation(spans, zones, formula));
        Ok(survey)
    }

    /// Of traced code. It is 0 wherever it underflows, so the logarithms of its powers show the way to its peaks.
    pub(super) fn of_code(spans: &[Span], code: Code<'_>, adapts: bool) -> Result<Self> {
        let surveyor = Surveyor::new(spans, false);
        let whole: Log<'_> = Box::new(|point| {
            let (values, work) = code(point);
            (log(values.last().map_or(0.0, |value| value.abs())), work)
        });
        let sum_of = |powers: &[usize]| -> Log<'_> {
            let powers = powers.to_vec();
            Box::new(move |point| {
                let (values, work) = code(point);
                let logs = powers.iter().map(|power| values.get(2 * power..2 * power + 2));
                (logs.map(|pair| pair.map_or(f64::NAN, |pair| pair[1] * log(pair[0].abs()))).sum(), work)
            })
        };
        let values = code(&surveyor.draws.plain_point(spans)).0;
        let (exponentials, others): (Vec<_>, Vec<_>) =
            (0..values.len() / 2).partition(|power| values[2 * power] as f32 == std::f32::consts::E);
        // A peak may be one exponential, a product of one for each axis, a product of all, or another power.
        let sizes = BTreeSet::from([1, spans.len(), exponentials.len().max(1)]).into_iter().rev();
        let groups = sizes.flat_map(|size| exponentials.chunks_exact(size)).chain(others.chunks(1));
        surveyor.survey(&whole, &[], &groups.take(MOST_POWERS).map(sum_of).collect::<Vec<_>>(), adapts)
    }
}

struct Surveyor<'a> {
    spans: &'a [Span],
    is_formula: bool,
    draws: Draws,
    work: Cell<u64>,
}

impl<'a> Surveyor<'a> {
    fn new(spans: &'a [Span], is_formula: bool) -> Self {
        Self { spans, is_formula, draws: Draws::new(), work: Cell::new(0) }
    }

    fn counted<'s>(&'s self, log: &'s Log<'_>) -> impl Fn(&[f64]) -> f64 + 's {
        move |point| {
            let (log, work) = log(point);
            self.work.set(self.work.get() + work + point.len() as u64);
            log
        }
    }

    fn landscape<'s>(&'s self, raw: &'s dyn Fn(&[f64]) -> f64) -> Landscape<'s> {
        Landscape { spans: self.spans, raw, is_formula: self.is_formula }
    }

    fn may_go_on(&self) -> bool {
        self.work.get() < MOST_WORK
    }

    /// Plain points and points on all scales in turn, with NaN kept.
    fn scatter(&self, land: Landscape<'_>, pairs: usize) -> Vec<Probe> {
        let until = self.work.get() + MOST_WORK / 4;
        let pairs = (0..pairs).take_while(|&pair| pair < 8 || self.work.get() < until);
        let points =
            pairs.flat_map(|_| [self.draws.plain_point(self.spans), self.draws.scaled_point(self.spans)]);
        points.map(|point| ((land.raw)(&point), point)).map(|(log, point)| (point, log)).collect()
    }

    fn survey(
        &self,
        whole: &Log<'_>,
        terms: &[Log<'_>],
        landmarks: &[Log<'_>],
        adapts: bool,
    ) -> Result<Survey> {
        let whole = self.counted(whole);
        let land = self.landscape(&whole);
        let mut probes = self.scatter(land, if self.is_formula { 1 << 10 } else { 1 << 12 });
        if !self.is_formula && probes.iter().filter(|probe| is_something(probe.1)).count() < 64 {
            probes.extend(self.scatter(land, 1 << 17));
        }
        let terms: Vec<_> = terms.iter().map(|term| self.counted(term)).collect();
        let (features, zones) = self.features(land, &terms, landmarks, &probes)?;
        let plain: Vec<_> = probes.into_iter().step_by(2).collect();
        let planner = plan::Planner {
            whole: land,
            features: &features,
            terms: terms.len(),
            zones: &zones,
            draws: &self.draws,
        };
        let survey = match adapts {
            true if planner.suits_even_grid(&plain) => Survey::default(),
            // A term may be large where another cancels it.
            true => {
                planner.mixture(&|source, point| terms.get(source).map_or(f64::INFINITY, |term| term(point)))
            }
            false => Survey { mixture: None, witnesses: planner.plain_witnesses() },
        };
        // The kernel of a mixture takes NaN for 0 outside its cores. That is meant for overflow, which a formula's
        // logarithm does not suffer.
        let is_undefined = |(point, log): &Probe| {
            let is_in_core = |mixture: &Mixture| {
                point
                    .iter()
                    .zip(&mixture.cores)
                    .all(|(x, core)| (core.interval[0]..=core.interval[1]).contains(x))
            };
            log.is_nan()
                && survey.mixture.as_ref().is_some_and(|mixture| self.is_formula || is_in_core(mixture))
        };
        match plain.into_iter().find(is_undefined) {
            Some((point, value)) => Err(Error::NotFinite { point, value }),
            None => Ok(survey),
        }
    }

    /// The features in descending order of mass, and the zones.
    fn features(
        &self,
        whole: Landscape<'_>,
        terms: &[impl Fn(&[f64]) -> f64],
        landmarks: &[Log<'_>],
        probes: &[Probe],
    ) -> Result<(Vec<Feature>, Vec<Zone>)> {
        let tops_of = |part: Landscape<'_>, starts: usize| {
            let mut tops = Tops::default();
            let probes = self.scatter(part, if self.may_go_on() { 64 } else { 4 });
            tops.search(part, &probes, starts, &|| self.may_go_on());
            tops
        };
        let mut own = Tops::default();
        let mut all: Vec<_> = terms.iter().map(|term| tops_of(self.landscape(term), 48)).collect();
        for tops in &mut all {
            // Where terms cancel, only the whole can say what is left.
            let is_cancelled = |top: &Top| {
                top.runs_away(self.spans) || (top.is_singular() && whole.at(&top.point) < top.log - 3.0)
            };
            tops.found.retain(|top| !is_cancelled(top));
        }
        for landmark in landmarks.iter().take_while(|_| self.work.get() < 2 * MOST_WORK) {
            let landmark = self.counted(landmark);
            tops_of(self.landscape(&landmark), 8)
                .found
                .iter()
                .take(8)
                .for_each(|top| _ = own.climb(whole, &top.point));
        }
        let starts = if self.is_formula && self.spans.len() > 1 { 128 } else { 1024 };
        own.search(whole, probes, starts, &|| self.may_go_on());
        own.found.retain(|top| !top.runs_away(self.spans));
        all.push(own);

        let (mut features, mut found) = (Vec::new(), Vec::new());
        for (source, tops) in all.into_iter().enumerate() {
            for top in tops.found {
                let singularity = Singularity::of(whole, &top, &mut found)?;
                features.push(Feature::new(whole, top, singularity, source, tops.is_crowded));
            }
        }
        features.sort_by(|a, b| b.log_mass.total_cmp(&a.log_mass));
        // Far out on a ridge or a wave, floats are too coarse to say anything.
        let resolved = features
            .iter()
            .filter(|feature| feature.top.is_singular() || feature.top.is_resolved(self.spans));
        let plain =
            probes.iter().step_by(2).take(64).max_by(|a, b| a.1.max(f64::MIN).total_cmp(&b.1.max(f64::MIN)));
        let base = resolved
            .clone()
            .next()
            .map_or(&plain.unwrap_or(&probes[0]).0, |feature| &feature.singularity.base);
        let tops: Vec<_> = resolved.map(|feature| &feature.top).collect();
        for (axis, side) in (0..self.spans.len()).flat_map(|axis| [(axis, 0), (axis, 1)]) {
            if self.spans[axis].limits[side].is_infinite() {
                found.extend(zones::tail_zone(whole, base, &tops, axis, side)?);
            }
        }
        Ok((features, zones::merged(found)))
    }
}

impl Feature {
    fn new(
        whole: Landscape<'_>,
        top: Top,
        singularity: Singularity,
        source: usize,
        is_in_crowd: bool,
    ) -> Self {
        let base = &singularity.base;
        let breadth = |axis: usize| log(top.breadth(axis).max((base[axis] - top.point[axis]).abs()));
        let height = if top.is_singular() { whole.at(base) } else { top.log };
        Self {
            log_mass: height + (0..base.len()).map(breadth).sum::<f64>(),
            top,
            singularity,
            source,
            is_in_crowd,
        }
    }
}
