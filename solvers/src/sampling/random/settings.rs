//! The settings of `random`, and which of them each distribution takes.

use crate::prelude::*;
use crate::settings::Part;
use astragal_files::parse_count;
use serde_json::Map;

choices!(
    pub(crate) enum Law {
        /// From ‹low=0› to just below ‹high=1›
        Uniform,
        /// With ‹mean=0› and ‹std=1›
        Normal,
        /// The exponential of a normal with ‹mu=0› and ‹sigma=1›
        LogNormal,
        /// With ‹rate=1›
        Exponential,
        /// With the shape ‹alpha›, and ‹scale=1›
        Gamma,
        /// 1 with probability ‹p=0.5›, else 0
        Bernoulli,
        /// The successes in ‹n› trials of probability ‹p=0.5›
        Binomial,
        /// With ‹mean=1›
        Poisson,
        /// From ‹low=0› to just below ‹high›
        Integers,
        /// Indices from 0, in proportion to ‹weights›
        Choice,
        /// Unit vectors along a last axis of 2
        Circle,
        /// Unit vectors along a last axis of 3
        Sphere,
        /// Scrambled Sobol points, with their coordinates along the last axis
        Sobol,
        /// Each row is the numbers below its length, in any order
        Permutation,
        /// Each row is different numbers below ‹n›, in ascending order
        Subset,
    }
);

settings! {
    /// Fill an array with random numbers.
    pub(crate) struct Random {
        /// What the numbers follow
        distribution: Law => positional,
        /// The lengths of the axes, such as 701,900,719
        shape: Vec<u64> => required.positive.commas.shown("N,N,..."),
        /// The float type [default: f32, or f64 where f32 cannot hold the values or tell them apart]
        precision: Option<Precision>,
        parameters: LawSettings => heading("Parameters"),
    }
}

settings! {
    pub(crate) struct LawSettings {
        /// The least value of uniform and integers
        low: Option<Bound> => shown("X"),
        /// What the values of uniform and integers stay below
        high: Option<Bound> => shown("X"),
        /// The mean of normal and poisson
        mean: Option<f64> => shown("X"),
        /// The standard deviation of normal
        std: Option<f64> => shown("X"),
        /// The mean of log-normal's logarithm
        mu: Option<f64> => shown("X"),
        /// The standard deviation of log-normal's logarithm
        sigma: Option<f64> => shown("X"),
        /// One over the mean of exponential
        rate: Option<f64> => shown("X"),
        /// The shape of gamma
        alpha: Option<f64> => shown("X"),
        /// The scale of gamma
        scale: Option<f64> => shown("X"),
        /// The probability of bernoulli and binomial
        p: Option<f64> => shown("X"),
        /// The trials of binomial, or the numbers that subset chooses from
        n: Option<u64>,
        /// The weights of choice, such as 1,2,0.5
        weights: Vec<f64> => commas.shown("X,X,..."),
    }
}

/// An end of a range, which stays text until it is known to be a float or an integer of 64 bits.
#[derive(Clone, PartialEq)]
pub(crate) struct Bound(String);

setting!(Bound, Number, |text| f64::parse(text).map(|_| Self(text.trim().to_owned())), |bound| json!(
    bound.0
));

impl Random {
    pub(super) fn values(&self) -> u64 {
        self.shape.iter().fold(1, |values, &length| values.saturating_mul(length))
    }

    pub(super) fn parameters(&self) -> Parameters {
        let mut unread = Map::new();
        self.parameters.report("", &mut unread);
        unread.retain(|_, value| !value.is_null() && *value != json!([]));
        Parameters { distribution: self.distribution.text(), unread, read: Map::new() }
    }
}

/// Hands out the parameters of one distribution.
pub(super) struct Parameters {
    distribution: String,
    unread: Map<String, Value>,
    read: Map<String, Value>,
}

impl Parameters {
    fn take<T: Clone + Into<Value>>(
        &mut self,
        name: &str,
        default: Option<T>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<T> {
        let value =
            match (self.unread.remove(name).map(|value| crate::Given::Value(value).text(",")), default) {
                (Some(text), _) => parse(&text).map_err(|problem| Error::of_setting(name, &text, problem))?,
                (None, Some(default)) => default,
                (None, None) => fail!(Setting, "{} needs ‹{name}›", self.distribution),
            };
        self.read.insert(name.to_owned(), value.clone().into());
        Ok(value)
    }

    pub(super) fn real(&mut self, name: &str, default: Option<f64>) -> Result<f64> {
        self.take(name, default, f64::parse)
    }

    pub(super) fn count(&mut self, name: &str) -> Result<u64> {
        self.take(name, None, u64::parse)
    }

    pub(super) fn integer(&mut self, name: &str, default: Option<i64>) -> Result<i64> {
        self.take(name, default, |text| {
            let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
            let value = parse_count(digits).ok().and_then(|size| (sign * i128::from(size)).try_into().ok());
            value.ok_or_else(|| "it is not a whole number that fits in i64".into())
        })
    }

    pub(super) fn list(&mut self, name: &str) -> Result<Vec<f64>> {
        self.take(name, None, Vec::parse)
    }

    /// The parameters that were read, with their defaults. One that was given and not read is an error.
    pub(super) fn finish(self) -> Result<Value> {
        let Some(stray) = self.unread.keys().next() else { return Ok(self.read.into()) };
        let own: Vec<_> = self.read.keys().map(|name| format!("‹{name}›")).collect();
        let own = if own.is_empty() { "no parameters".into() } else { own.join(" and ") };
        fail!(Setting, "{} takes {own}, not ‹{stray}›", self.distribution)
    }
}
