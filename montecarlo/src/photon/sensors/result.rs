//! The hits, and how well each source explains observed ones.

use crate::unseen::Samples;
use crate::{Error, Result};
use astragal_gpu_runtime::{Digest, Estimate};
use astragal_kernel::Tallies;
use ndarray::{Array2, Array3, ArrayView1, Axis};

/// What the sensors have caught from each source.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SensorResult {
    /// The photons followed from each source. In a stopped run they may differ by 1.
    pub photons: Vec<u64>,
    /// The steps of all photons: one for each scattering, and for each pause to look for sensors.
    pub steps: u64,
    /// The photons caught, by source and sensor.
    pub hits: Array2<u64>,
    /// The photons caught, by source, sensor and time bin.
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
    /// The standard error that the simulation's own noise gives the log likelihood. It falls as photons are added.
    pub error: f64,
    /// The source's brightness, as given or fitted.
    pub brightness: f64,
}

impl Fit {
    /// Whether the simulation's noise leaves open which of two sources is likelier: whether their log likelihoods differ by
    /// less than three standard errors.
    pub fn rivals(&self, other: &Self) -> bool {
        (self.log_likelihood - other.log_likelihood).abs() < 3.0 * libm::hypot(self.error, other.error)
    }
}

impl Observation {
    /// An observation of unknown brightness, without background.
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
        if self.brightness.is_none() && self.hits.iter().all(|&hits| hits == 0.0) {
            return Err(
                "no hits were observed, which a dark flash explains anywhere; give its brightness".into()
            );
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

    /// The fit of a source that has these hits of so many photons.
    fn fit(&self, simulated: ArrayView1<'_, u64>, photons: f64) -> Option<Fit> {
        let total = Some(simulated.sum() as f64 / photons).filter(|&total| total > 0.0)?;
        let seen = self.hits.iter().zip(simulated).filter(|sensor| *sensor.0 > 0.0);
        let seen =
            Vec::from_iter(seen.map(|(&hits, &simulated)| (hits, (simulated as f64).max(0.5) / photons)));
        let mean = |brightness: f64, chance: f64| brightness * chance + self.background;

        // The likelihood is concave in the brightness, and greatest no higher than it would be without background.
        let rises = |brightness| {
            seen.iter().map(|&(hits, chance)| hits * chance / mean(brightness, chance)).sum::<f64>() > total
        };
        let halve = |(low, high): (f64, f64), _| {
            if rises(low.midpoint(high)) { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
        };
        let brightness = self
            .brightness
            .unwrap_or_else(|| (0..50).fold((0.0, self.hits.iter().sum::<f64>() / total), halve).1);

        let terms = seen
            .iter()
            .map(|&(hits, chance)| hits * libm::log(mean(brightness, chance)) - libm::lgamma(hits + 1.0));
        // A simulated count n has the variance n. That scatters the log likelihood, and lowers it where it is curved.
        let noise = self.hits.iter().zip(simulated).map(|(&hits, &simulated)| {
            let count = (simulated as f64).max(if hits > 0.0 { 0.5 } else { 0.0 });
            let flash = brightness / photons;
            let pull = if hits > 0.0 { flash / mean(brightness, count / photons) } else { 0.0 };
            let slope = hits * pull - flash;
            [slope * slope * count, hits * pull * pull * count / 2.0]
        });
        let [variance, bias] = noise.fold([0.0; 2], |sums, terms| [sums[0] + terms[0], sums[1] + terms[1]]);
        Some(Fit {
            error: (variance + bias * bias).sqrt(),
            log_likelihood: terms.sum::<f64>()
                - brightness * total
                - self.background * self.hits.len() as f64,
            brightness,
        })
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

    /// The probability that a photon from `source` ends in any sensor.
    pub fn detected(&self, source: usize) -> Estimate {
        self.share(source, self.hits.row(source).sum())
    }

    fn share(&self, source: usize, hits: u64) -> Estimate {
        let photons = self.photons[source] as f64;
        let value = hits as f64 / photons;
        let error = (value * (1.0 - value) / (photons - 1.0)).sqrt();
        Samples::new(self.photons[source], 1.0).cover(Estimate { value, error })
    }

    /// The fit of each source; `None` for one from which no photon has reached a sensor.
    ///
    /// A sensor that has seen hits, and got none in the simulation, is given half of one, so that no source is ruled out
    /// for want of photons. Each fit's `error` tells how far the simulation's noise leaves it open.
    pub fn likelihood(&self, observation: &Observation) -> Result<Vec<Option<Fit>>> {
        observation.validate(self.hits.ncols()).map_err(Error::Invalid)?;
        Ok(self
            .hits
            .rows()
            .into_iter()
            .zip(&self.photons)
            .map(|(hits, &photons)| observation.fit(hits, photons as f64))
            .collect())
    }

    /// A hash of every bit of the result.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
