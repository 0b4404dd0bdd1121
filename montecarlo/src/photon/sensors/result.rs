//! The hits, and how well each source explains observed ones.

use crate::{Error, Result};
use astragal_gpu_runtime::{Digest, Estimate};
use astragal_kernel::Tallies;
use ndarray::{Array2, Array3, Axis};

/// What the sensors have caught from each source.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SensorResult {
    /// The photons followed from each source. In a stopped run they may differ by 1.
    pub photons: Vec<u64>,
    /// Their steps: one for each scattering, and for each pause to look for sensors.
    pub steps: u64,
    /// The photons caught, by source and sensor.
    pub hits: Array2<u64>,
    /// The same by source, sensor and time bin.
    pub arrivals: Array3<u64>,
    digest: Digest,
}

/// The hits that real sensors have seen from one flash.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Observation {
    /// One count for each sensor.
    pub hits: Vec<f64>,
    /// The photons of the flash times the sensors' efficiency. If it is not known, each source gets its likeliest.
    pub brightness: Option<f64>,
    /// The hits that each sensor expects without a flash.
    pub background: f64,
}

/// How well one source explains an [`Observation`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The natural logarithm of the probability of the hits, if they are independent Poisson counts.
    pub log_likelihood: f64,
    /// As given, or fitted.
    pub brightness: f64,
}

impl Observation {
    /// Of unknown brightness, and without background.
    pub fn new(hits: Vec<f64>) -> Self {
        Self { hits, brightness: None, background: 0.0 }
    }

    pub(super) fn validate(&self, sensors: usize) -> Result<(), String> {
        if self.hits.len() != sensors {
            return Err(format!("there are {} observed hits for {sensors} sensors", self.hits.len()));
        }
        if let Some(count) =
            self.hits.iter().find(|count| !(0.0..1e15).contains(*count) || count.fract() != 0.0)
        {
            return Err(format!("observed hits are whole numbers from 0 to 1e15, not {count:?}"));
        }
        match self.brightness.is_none_or(|brightness| (1e-30..=1e30).contains(&brightness))
            && (0.0..=1e15).contains(&self.background)
        {
            true => Ok(()),
            false => {
                Err("the brightness must be from 1e-30 to 1e30, and the background from 0 to 1e15".into())
            }
        }
    }

    /// The brightness at which the likelihood, which is concave in it, is greatest.
    fn likeliest_brightness(&self, chances: &[f64]) -> f64 {
        let total: f64 = chances.iter().sum();
        let rises = |brightness: f64| {
            self.hits
                .iter()
                .zip(chances)
                .map(|(hits, chance)| hits * chance / (brightness * chance + self.background))
                .sum::<f64>()
                > total
        };
        let without_background = self.hits.iter().sum::<f64>() / total;
        let halve = |(low, high): (f64, f64), _| {
            if rises(low.midpoint(high)) { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
        };
        if self.background == 0.0 {
            without_background
        } else {
            (0..50).fold((0.0, without_background), halve).1
        }
    }
}

impl SensorResult {
    pub(super) fn new(shape: (usize, usize, usize), tallies: &Tallies) -> Result<Self> {
        let (bins, items, sources) = (tallies.bins("arrivals")?, tallies.items(), shape.0 as u64);
        let arrivals =
            Array3::from_shape_vec(shape, (0..bins.len()).map(|bin| bins.sum(bin) as u64).collect())
                .expect("the bins fit");
        Ok(Self {
            photons: (0..sources)
                .map(|source| items / sources + u64::from(source < items % sources))
                .collect(),
            steps: tallies.steps(),
            hits: arrivals.sum_axis(Axis(2)),
            arrivals,
            digest: tallies.digest(),
        })
    }

    /// The probability that a source's photon ends in a sensor. An index out of range is a panic.
    pub fn probability(&self, source: usize, sensor: usize) -> Estimate {
        self.share(source, self.hits[[source, sensor]])
    }

    /// The probability that it ends in any sensor.
    pub fn detected(&self, source: usize) -> Estimate {
        self.share(source, self.hits.row(source).sum())
    }

    fn share(&self, source: usize, hits: u64) -> Estimate {
        let photons = self.photons[source] as f64;
        let value = hits as f64 / photons;
        Estimate { value, error: (value * (1.0 - value) / (photons - 1.0)).sqrt() }
    }

    /// The fit of each source.
    ///
    /// Each sensor's simulated hits get a half added, so that no source is ruled out for want of photons. The noise of
    /// the simulation is not counted: it should have many more photons than the flash.
    pub fn likelihood(&self, observation: &Observation) -> Result<Vec<Fit>> {
        observation.validate(self.hits.ncols()).map_err(Error::Invalid)?;
        let factorials: f64 = observation.hits.iter().map(|hits| libm::lgamma(hits + 1.0)).sum();
        let fit = |(simulated, &photons): (ndarray::ArrayView1<'_, u64>, &u64)| {
            let chances =
                Vec::from_iter(simulated.iter().map(|&hits| (hits as f64 + 0.5) / (photons as f64 + 1.0)));
            let brightness =
                observation.brightness.unwrap_or_else(|| observation.likeliest_brightness(&chances));
            let term = |(&hits, chance): (&f64, &f64)| {
                let mean = brightness * chance + observation.background;
                if hits > 0.0 { hits * libm::log(mean) - mean } else { -mean }
            };
            Fit {
                log_likelihood: observation.hits.iter().zip(&chances).map(term).sum::<f64>() - factorials,
                brightness,
            }
        };
        Ok(self.hits.rows().into_iter().zip(&self.photons).map(fit).collect())
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
