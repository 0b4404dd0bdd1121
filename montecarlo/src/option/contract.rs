//! The market, and the standard contracts.

use crate::{Error, Result};

/// The most steps of a path. A GPU cannot pause inside one.
const MOST_STEPS: u32 = 100_000;

/// An asset whose price follows geometric Brownian motion. Rates are continuous, and per unit of the maturity's time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Market {
    /// The price now; positive.
    pub spot: f64,
    /// The interest rate: 0.05 for 5 %.
    pub rate: f64,
    /// The dividend yield.
    pub dividend: f64,
    /// The standard deviation of the log price after one unit of time: 0.2 for 20 %.
    pub volatility: f64,
}

/// A standard option.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Contract {
    /// Call or put.
    pub right: Right,
    /// The strike price; not negative.
    pub strike: f64,
    /// The time until the option is paid; not negative.
    pub maturity: f64,
    /// How the path matters.
    pub style: Style,
}

/// Which side of the strike is paid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    /// What lies above the strike.
    Call,
    /// A put pays what the price lacks of the strike.
    Put,
}

/// How an option depends on the path.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Style {
    /// An option on the last price alone.
    European,
    /// An average of prices takes the place of the last one.
    Asian {
        /// The kind of average.
        average: Average,
        /// The number of prices, evenly spaced. The last is at maturity.
        fixings: u32,
        /// Whether the first of them is the spot. If not, it comes one spacing from now.
        from_spot: bool,
    },
    /// A European option that ends or begins when the price touches a level, at any moment.
    Barrier {
        /// Where the level lies, and what touching it does. A spot on or past the level has touched it.
        knock: Knock,
        /// The barrier's level; positive.
        level: f64,
        /// Paid in place of an option that is knocked out, at that moment, or of one that is never knocked in, at maturity.
        rebate: f64,
    },
}

/// The average of an Asian option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Average {
    /// The arithmetic mean.
    Arithmetic,
    /// The exponential of the mean logarithm.
    Geometric,
}

/// The kinds of barrier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Knock {
    /// The option ends when the price falls to the level.
    DownAndOut,
    /// The option begins when the price falls to the level.
    DownAndIn,
    /// The option ends when the price rises to the level.
    UpAndOut,
    /// The option begins when the price rises to the level.
    UpAndIn,
}

impl Knock {
    pub(super) fn is_down(self) -> bool {
        matches!(self, Self::DownAndOut | Self::DownAndIn)
    }

    pub(super) fn is_out(self) -> bool {
        matches!(self, Self::DownAndOut | Self::UpAndOut)
    }
}

impl Right {
    /// The payoff is the positive part of this times the price less the strike.
    pub(super) fn sign(self) -> f64 {
        if self == Self::Call { 1.0 } else { -1.0 }
    }
}

/// Amounts stay inside this factor of 1, so that `f32` holds them and their paths.
const REACH: f64 = 1e15;

fn within(what: &str, value: f64, least: f64, most: f64) -> Result<()> {
    match (least..=most).contains(&value) {
        true => Ok(()),
        false => Err(Error::Invalid(format!("the {what} must be from {least:?} to {most:?}, not {value:?}"))),
    }
}

pub(super) fn validate_steps(what: &str, steps: u32, least: u32) -> Result<()> {
    match (least..=MOST_STEPS).contains(&steps) {
        true => Ok(()),
        false => Err(Error::Invalid(format!("there must be {least} to {MOST_STEPS} {what}, not {steps}"))),
    }
}

impl Market {
    pub(super) fn validate(&self, maturity: f64) -> Result<()> {
        within("spot", self.spot, 1.0 / REACH, REACH)?;
        within("maturity", maturity, 0.0, REACH)?;
        within("rate", self.rate, -REACH, REACH)?;
        within("dividend yield", self.dividend, -REACH, REACH)?;
        within("volatility", self.volatility, 0.0, REACH)?;
        let hint = |error: Error| {
            Error::Invalid(format!("{error}; rates and volatilities are fractions, so 20 % is 0.2"))
        };
        within("volatility times the root of the maturity", self.volatility * maturity.sqrt(), 0.0, 4.0)
            .map_err(hint)?;
        within("rate times the maturity", self.rate * maturity, -10.0, 10.0).map_err(hint)?;
        within("dividend yield times the maturity", self.dividend * maturity, -10.0, 10.0).map_err(hint)
    }
}

impl Contract {
    pub(super) fn validate(&self) -> Result<()> {
        within("strike", self.strike, 0.0, REACH)?;
        match self.style {
            Style::European => Ok(()),
            Style::Asian { fixings, from_spot, .. } => {
                validate_steps("fixings", fixings, 1 + u32::from(from_spot))
            }
            Style::Barrier { level, rebate, .. } => {
                within("barrier", level, 1.0 / REACH, REACH).and(within("rebate", rebate, 0.0, REACH))
            }
        }
    }
}
