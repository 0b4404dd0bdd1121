//! The flags, and which of them each distribution takes.

use crate::failure::Failure;
use crate::options::{Common, PrecisionFlag, name_of, positive_count};
use astragal_files::{excerpt, parse_count};
use clap::ValueEnum;
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Kind {
    /// From --low 0 to just below --high 1
    Uniform,
    /// With --mean 0 and --std 1
    Normal,
    /// The exponential of a normal with --mu 0 and --sigma 1
    #[value(alias = "lognormal")]
    LogNormal,
    /// With --rate 1
    Exponential,
    /// With the shape --alpha, and --scale 1
    Gamma,
    /// 1 with probability --p 0.5, else 0
    Bernoulli,
    /// The successes in --n trials of probability --p 0.5
    Binomial,
    /// With --mean 1
    Poisson,
    /// From --low 0 to just below --high
    #[value(alias = "integer")]
    Integers,
    /// Indices from 0, in proportion to --weights
    Choice,
    /// Unit vectors along a last axis of 2
    Circle,
    /// Unit vectors along a last axis of 3
    Sphere,
    /// Scrambled Sobol points, with their coordinates along the last axis
    Sobol,
    /// Each row is the numbers below its length, in any order
    Permutation,
    /// Each row is different numbers below --n, in ascending order
    Subset,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    #[arg(required_unless_present = "raw")]
    distribution: Option<Kind>,
    /// The lengths of the axes, such as 701,900,719
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', value_parser = positive_count)]
    #[arg(required_unless_present = "raw", conflicts_with = "raw", action = clap::ArgAction::Set)]
    pub(super) shape: Vec<u64>,
    /// The float type [default: f32, or f64 where f32 cannot hold the values or tell them apart]
    #[arg(long)]
    pub(super) precision: Option<PrecisionFlag>,
    /// Write the generator's 32-bit words to stdout without end, for a test battery
    #[arg(long, conflicts_with_all = ["json", "out"])]
    pub(super) raw: bool,
    /// With --raw: one word from each of so many neighbouring streams in turn, in place of the words that fills use
    #[arg(long, value_name = "N", requires = "raw", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    pub(super) streams: Option<u32>,
    #[command(flatten)]
    parameters: Flags,
    #[command(flatten)]
    pub(super) common: Common,
}

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// They are read once the distribution is known.
        #[derive(clap::Args)]
        #[command(next_help_heading = "Parameters", about = None, long_about = None)]
        struct Flags {
            $($(#[$doc])* #[arg(long, value_name = "X", allow_hyphen_values = true)] $name: Option<String>,)*
        }

        impl Flags {
            fn given(&self) -> Vec<(&'static str, &str)> {
                [$((stringify!($name), &self.$name)),*].into_iter().filter_map(|(name, text)| Some((name, text.as_deref()?))).collect()
            }
        }
    };
}

flags! {
    /// The least value of uniform and integers
    low,
    /// What their values stay below
    high,
    /// The mean of normal and poisson
    mean,
    /// The standard deviation of normal
    std,
    /// The mean of log-normal's logarithm
    mu,
    /// The standard deviation of that logarithm
    sigma,
    /// One over the mean of exponential
    rate,
    /// The shape of gamma
    alpha,
    /// The scale of gamma
    scale,
    /// The probability of bernoulli and binomial
    p,
    /// The trials of binomial, or the numbers that subset chooses from
    n,
    /// The weights of choice, such as 1,2,0.5
    weights,
}

impl Arguments {
    pub(super) fn kind(&self) -> Kind {
        self.distribution.unwrap_or(Kind::Uniform)
    }

    pub(super) fn name(&self) -> String {
        name_of(self.kind())
    }

    pub(super) fn values(&self) -> u64 {
        self.shape.iter().fold(1, |values, &length| values.saturating_mul(length))
    }

    pub(super) fn parameters(&self) -> Parameters<'_> {
        Parameters { distribution: self.name(), unread: self.parameters.given(), read: Map::new() }
    }
}

/// Hands out the flags of one distribution.
pub(super) struct Parameters<'a> {
    distribution: String,
    unread: Vec<(&'static str, &'a str)>,
    read: Map<String, Value>,
}

fn number(text: &str) -> Result<f64, String> {
    text.trim().parse().map_err(|_| format!("{} is not a number", excerpt(text)))
}

impl Parameters<'_> {
    fn take<T: Clone + Into<Value>>(
        &mut self,
        name: &str,
        default: Option<T>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<T, Failure> {
        let value = match self.unread.extract_if(.., |flag| flag.0 == name).next() {
            Some((_, text)) => {
                parse(text).map_err(|problem| Failure::Input(format!("--{name}: {problem}")))?
            }
            None => default.ok_or_else(|| Failure::Input(format!("{} needs --{name}", self.distribution)))?,
        };
        self.read.insert(name.to_owned(), value.clone().into());
        Ok(value)
    }

    pub(super) fn real(&mut self, name: &str, default: Option<f64>) -> Result<f64, Failure> {
        self.take(name, default, number)
    }

    pub(super) fn count(&mut self, name: &str) -> Result<u64, Failure> {
        self.take(name, None, parse_count)
    }

    pub(super) fn integer(&mut self, name: &str, default: Option<i64>) -> Result<i64, Failure> {
        self.take(name, default, |text| {
            let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
            let value = parse_count(digits).ok().and_then(|size| (sign * i128::from(size)).try_into().ok());
            value.ok_or_else(|| format!("{} is not a whole number that fits in i64", excerpt(text)))
        })
    }

    pub(super) fn list(&mut self, name: &str) -> Result<Vec<f64>, Failure> {
        self.take(name, None, |text| text.split(',').map(number).collect())
    }

    /// What was read, for the settings. A flag that was not is an error.
    pub(super) fn finish(self) -> Result<Value, Failure> {
        let Some((stray, _)) = self.unread.first() else { return Ok(self.read.into()) };
        let own: Vec<_> = self.read.keys().map(|name| format!("--{name}")).collect();
        let own = if own.is_empty() { "no parameters".into() } else { own.join(" and ") };
        Err(Failure::Input(format!("{} takes {own}, not --{stray}", self.distribution)))
    }
}
