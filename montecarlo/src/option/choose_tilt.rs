//! Choosing the [`Tilt`]: whether the market's own paths would show the payoff, and where to send them if not.

use super::paths::Plan;
use super::tilt::{AverageTilt, Direction, Gaussian, Tilt};
use super::{Average, Contract, Market, Style};
use crate::logarithms::log_sum;
use astragal_gpu_runtime::Estimate;
use libm::{exp, log};

/// With a higher kurtosis than this, a few paths make most of a variance, and its estimate is too small more often than not.
const MOST_KURTOSIS: f64 = 100.0;

/// Beyond so many standard deviations, the normal density is too small for `f64`.
const FARTHEST: f64 = 37.0;

/// The share of the paths that stay the market's.
const KEPT: f64 = 0.2;

/// A further share that does, if only the Greeks or a variance reduction depend on rare paths.
const SLIGHT: f64 = 0.5;

/// The shifts at which a payoff of one's own is tried.
pub(super) const TRIED: std::ops::RangeInclusive<i32> = -12..=12;

/// The market's Gaussian, and Gaussians at the heaviest of some places, which are given with their masses. `spare` of the paths
/// are left over.
fn gaussians(mut places: Vec<(f64, f64)>, spare: f64) -> Vec<Gaussian> {
    places.retain(|place| place.1 > 0.0);
    places.sort_by(|a, b| b.1.total_cmp(&a.1));
    places.truncate(6);
    let total: f64 = places.iter().map(|place| place.1.sqrt()).sum();
    let shifted =
        places.iter().map(|&(shift, mass)| Gaussian::at(shift, (1.0 - KEPT - spare) * mass.sqrt() / total));
    [Gaussian::at(0.0, KEPT)].into_iter().chain(shifted).collect()
}

/// For a payoff of one's own, from its mean and standard deviation on a few paths at each of the shifts that are tried.
pub(super) fn from_trials(trials: &[(f64, Estimate)], steps: u32) -> Tilt {
    let typical = trials.iter().find(|trial| trial.0 == 0.0).map_or(0.0, |trial| trial.1.value);
    let deviation = |it: Estimate| libm::hypot(it.value - typical, it.error);
    let mass = |shift: f64, deviation: f64| deviation * exp(-shift * shift / 2.0);
    let places: Vec<_> = trials.iter().map(|&(shift, it)| (shift, mass(shift, deviation(it)))).collect();
    let largest = trials.iter().map(|trial| deviation(trial.1)).fold(f64::MIN_POSITIVE, f64::max);
    let variances = trials
        .iter()
        .map(|&(shift, it)| (shift, mass(shift, (deviation(it) / largest) * (deviation(it) / largest))));
    let (moment, total) =
        variances.fold((0.0, 0.0), |sums, (shift, mass)| (sums.0 + shift.abs() * mass, sums.1 + mass));
    match moment > 1.5 * total {
        true => Tilt { typical: [typical, 0.0], ..Tilt::level(gaussians(places, 0.0), steps) },
        false => Tilt::none(),
    }
}

/// A standard contract, seen as a function of one standard normal y.
pub(super) struct TiltChooser<'a> {
    pub market: &'a Market,
    pub contract: &'a Contract,
    pub plan: Plan,
}

impl TiltChooser<'_> {
    fn vanilla(&self, price: f64) -> f64 {
        (self.contract.right.sign() * (price - self.contract.strike)).max(0.0)
    }

    /// The mean and the standard deviation of the logarithm's change up to maturity.
    fn change(&self) -> (f64, f64) {
        let (Market { rate, dividend, volatility, .. }, maturity) = (*self.market, self.contract.maturity);
        ((rate - dividend - volatility * volatility / 2.0) * maturity, volatility * maturity.sqrt())
    }

    /// Whether a European or a barrier option has to take a single step. With more, the paths that matter could be rare
    /// in ways that the tilt does not mend: those that go to a far barrier and come back, or stay off a near one.
    pub(super) fn needs_single_step(&self, tilt: &Tilt) -> bool {
        let apart = |from: f64, to: f64| log(to / from).abs() / self.change().1;
        match self.contract.style {
            Style::Asian { .. } => false,
            Style::Barrier { level, .. } if !tilt.is_active() => {
                let back = if self.vanilla(level) > 0.0 || self.contract.strike == 0.0 {
                    0.0
                } else {
                    apart(level, self.contract.strike)
                };
                let there = apart(self.market.spot, level);
                there < 0.1 || there + back + self.change().0.abs() / self.change().1 > 2.5
            }
            _ => tilt.is_active(),
        }
    }

    pub(super) fn tilt(&self) -> Tilt {
        match self.contract.style {
            Style::Asian { average, fixings, from_spot } => {
                let steps = fixings - u32::from(from_spot);
                match average {
                    Average::Geometric => self.geometric(fixings.into(), steps.into()),
                    Average::Arithmetic => self.arithmetic(fixings.into(), steps),
                }
            }
            _ => self.single_step(),
        }
    }

    fn single_step(&self) -> Tilt {
        let ((mean, deviation), spot) = (self.change(), self.market.spot);
        let last = |y: f64| spot * exp(mean + deviation * y);
        let place = |price: f64| (log(price / spot) - mean) / deviation;
        let Style::Barrier { knock, level, rebate } = self.contract.style else {
            return self.profiled(
                &|y| [self.vanilla(last(y)), last(y)],
                &[place(self.contract.strike)],
                true,
            );
        };
        let paid = |y: f64| {
            let is_untouched = if knock.is_down() { spot > level } else { spot < level };
            let power = -2.0 * (log(level / spot) * (place(level) - y) / deviation).max(0.0);
            let [touched, untouched] =
                if is_untouched { [exp(power), -libm::expm1(power)] } else { [1.0, 0.0] };
            let [alive, rebated] = if knock.is_out() { [untouched, touched] } else { [touched, untouched] };
            [alive * self.vanilla(last(y)) + rebated * rebate, self.vanilla(last(y))]
        };
        self.profiled(&paid, &[place(self.contract.strike), place(level)], true)
    }

    /// The logarithm of a geometric average is normal, and each step counts by the fixings after it.
    fn geometric(&self, fixings: f64, steps: f64) -> Tilt {
        let (mean, deviation) = self.change();
        let length = (steps * (steps + 1.0) * (2.0 * steps + 1.0) / 6.0).sqrt();
        let (mean, deviation) =
            (mean * (steps + 1.0) / (2.0 * fixings), deviation / steps.sqrt() * length / fixings);
        let paid = |y: f64| [self.vanilla(self.market.spot * exp(mean + deviation * y)), 0.0];
        let kink = (log(self.contract.strike / self.market.spot) - mean) / deviation;
        let direction = Direction::Ramp { level: (steps + 1.0) / length, slope: -1.0 / length };
        Tilt { direction, ..self.profiled(&paid, &[kink], false) }
    }

    /// From the payoff and the control as functions of y, which are smooth but for some `kinks`.
    fn profiled(&self, paid: &dyn Fn(f64) -> [f64; 2], kinks: &[f64], may_narrow: bool) -> Tilt {
        if self.change().1 == 0.0 {
            return Tilt::none();
        }
        let near_kinks = kinks.iter().flat_map(|kink| {
            (2..24).flat_map(move |power| [-1.0, 1.0].map(|side| kink + libm::scalbn(side, -power)))
        });
        let mut nodes: Vec<_> = (-148..=148).map(|node| f64::from(node) / 4.0).chain(near_kinks).collect();
        nodes.retain(|y| y.abs() <= FARTHEST);
        nodes.sort_by(f64::total_cmp);
        nodes.dedup();
        let (values, typical) = (nodes.iter().map(|&y| paid(y)).collect::<Vec<_>>(), paid(0.0));
        // The multiple of the control that the payoff follows near the middle.
        let beside = paid(0.01);
        let follows = ((beside[0] - typical[0]) / (beside[1] - typical[1])).round();
        let slope_between = |from: f64, to: f64| (paid(to)[0] - paid(from)[0]) / (to - from);
        let typical_slope = slope_between(-1e-3, 1e-3);
        // What has to be sampled well: the payoff, what the control leaves of it, its slope for the Greeks, and what
        // antithetic paths leave of the slope.
        let cell = |(ends, values): (&[f64], &[[f64; 2]])| {
            let [payoff, control] =
                [0, 1].map(|which| values[0][which].midpoint(values[1][which]) - typical[which]);
            let noise = 1e-12 * (values[0][0] + values[0][1] + self.contract.strike);
            let left = Some(payoff - follows * control)
                .filter(|left| self.plan.control_variate && left.abs() > noise);
            let slope = (values[1][0] - values[0][0]) / (ends[1] - ends[0]) - typical_slope;
            let even =
                self.plan.antithetic.then(|| slope + slope_between(-ends[1], -ends[0]) - typical_slope);
            Cell {
                y: ends[0].midpoint(ends[1]),
                width: ends[1] - ends[0],
                sizes: [payoff, left.unwrap_or(0.0), slope, even.unwrap_or(0.0)].map(f64::abs),
            }
        };
        let cells: Vec<_> = nodes.windows(2).zip(values.windows(2)).map(cell).collect();
        let profiles = [0, 1, 2, 3].map(|which| Profile::of(&cells, which));
        let is_rare = |profile: &Profile| profile.log_kurtosis > log(MOST_KURTOSIS);
        if !profiles.iter().flatten().any(is_rare) {
            return Tilt::none();
        }
        // If the market's own paths show the payoff, most stay so, and the others go only where those seldom do.
        let is_slight = !profiles[0].as_ref().is_some_and(is_rare);
        let masses = |cell: usize| match is_slight {
            true if cells[cell].y.abs() < 2.0 => 0.0,
            _ => profiles
                .iter()
                .flatten()
                .filter(|it| !is_slight || is_rare(it))
                .map(|it| it.masses[cell])
                .sum(),
        };
        let mut places = vec![(0.0, 0.0); 2 * FARTHEST as usize];
        for (number, cell) in cells.iter().enumerate() {
            let place = &mut places[((cell.y + FARTHEST) / 1.5) as usize];
            *place = (place.0 + masses(number) * cell.y, place.1 + masses(number));
        }
        let places =
            places.into_iter().filter(|place| place.1 > 1e-9).map(|(moment, mass)| (moment / mass, mass));
        let narrow = profiles[0]
            .as_ref()
            .map(|profile| profile.gaussian(&cells, 0.3))
            .filter(|gaussian| may_narrow && !is_slight && gaussian.scale < 0.7);
        let mut gaussians =
            gaussians(places.collect(), narrow.map_or(if is_slight { SLIGHT } else { 0.0 }, |it| it.share));
        gaussians.extend(narrow);
        gaussians[0].share += if is_slight { SLIGHT } else { 0.0 };
        Tilt { typical, ..Tilt::level(gaussians, 1) }
    }

    /// Toward the likeliest path on which the average is the strike, and by the fixings.
    fn arithmetic(&self, fixings: f64, steps: u32) -> Tilt {
        let ((mean, spread), count, spot) = (self.change(), f64::from(steps), self.market.spot);
        let (drift, deviation) = (mean / count, spread / count.sqrt());
        let growth = drift + deviation * deviation / 2.0;
        let sum_of = |rate: f64| {
            if rate == 0.0 { count } else { exp(rate) * libm::expm1(rate * count) / libm::expm1(rate) }
        };
        let average = |sum: f64| spot * (sum + fixings - count) / fixings;
        let typical = [average(sum_of(drift)), spot * exp(mean * (count + 1.0) / (2.0 * fixings))]
            .map(|it| self.vanilla(it));
        let wanted = self.contract.strike / spot * fixings - (fixings - count);
        let mut it =
            AverageTilt { direction: vec![0.0], share: 0.0, growth, mean_sum: sum_of(growth), deviation };
        let mut gaussians = vec![Gaussian::at(0.0, KEPT)];
        // The logarithm of an average varies by more than half as much as the last price's does, except on far paths.
        let is_near = log(wanted / sum_of(drift)).abs() < 0.5 * spread && spread < 1.0;
        if typical[0] == 0.0 && wanted > 0.0 && spread > 0.0 && !is_near {
            let (direction, shift) = likeliest_path(drift, deviation, steps as usize, wanted);
            if (1.0..FARTHEST).contains(&shift.abs()) {
                it.direction = direction;
                gaussians.extend([0.0, 1.0].map(|beyond| Gaussian::at(shift + beyond * shift.signum(), 0.3)));
            }
        }
        // With the spot among the fixings, a put whose strike is below that share of it can never pay.
        if (gaussians.len() == 1 && spread < 1.0) || (wanted <= 0.0 && typical[0] == 0.0) {
            return Tilt { direction: Direction::Average(it), ..Tilt::none() };
        } else if gaussians.len() == 1 {
            gaussians = vec![Gaussian::at(0.0, 0.25); 2];
        }
        it.share = 1.0 - gaussians.iter().map(|it| it.share).sum::<f64>();
        Tilt { direction: Direction::Average(it), typical, gaussians }
    }
}

/// The direction and the signed length of the shortest vector of normals for which the prices after all steps, over the
/// spot, add up to `wanted`. At that vector, the gradient of their sum has its direction.
fn likeliest_path(drift: f64, deviation: f64, steps: usize, wanted: f64) -> (Vec<f64>, f64) {
    let unit = |mut vector: Vec<f64>| {
        let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
        vector.iter_mut().for_each(|x| *x /= length);
        vector
    };
    let (mut direction, mut shift) = (unit((0..steps).map(|step| (steps - step) as f64).collect()), 0.0);
    for _ in 0..30 {
        let mut log_price = 0.0;
        let prices = direction.iter().map(|part| {
            log_price += drift + deviation * shift * part;
            exp(log_price)
        });
        let mut gradient: Vec<_> = prices.collect();
        (1..steps).rev().for_each(|step| gradient[step - 1] += gradient[step]);
        let sum = gradient[0];
        let slope = deviation * gradient.iter().zip(&direction).map(|(a, b)| a * b).sum::<f64>() / sum;
        let step = log(wanted / sum) / slope;
        shift = (shift + step).clamp(-2.0 * FARTHEST, 2.0 * FARTHEST);
        let turned: Vec<_> = unit(gradient.into_iter().map(|part| part / sum).collect());
        let alike: f64 = turned.iter().zip(&direction).map(|(a, b)| a * b).sum();
        if step.abs() < 0.01 && (1.0 - alike) * shift * shift < 1e-3 {
            break;
        }
        direction = unit(direction.iter().zip(turned).map(|(old, new)| old + new).collect());
    }
    (direction, shift)
}

/// An interval of y, and the sizes of some quantities on it.
struct Cell {
    y: f64,
    width: f64,
    sizes: [f64; 4],
}

/// Where the mean size of a quantity comes from.
struct Profile {
    /// The part of each cell.
    masses: Vec<f64>,
    log_kurtosis: f64,
}

impl Profile {
    /// The profile of a quantity; `None` if the quantity is 0 as far as `f64` can tell.
    fn of(cells: &[Cell], which: usize) -> Option<Self> {
        let logs: Vec<_> = cells
            .iter()
            .map(|cell| (log(cell.sizes[which]), log(0.4 * cell.width) - cell.y * cell.y / 2.0))
            .collect();
        let log_moment = |power: f64| log_sum(logs.iter().map(|(size, chance)| power * size + chance));
        let total = Some(log_moment(1.0)).filter(|total| (-680.0..f64::INFINITY).contains(total))?;
        let masses = logs.iter().map(|(size, chance)| exp(size + chance - total)).collect();
        Some(Self { masses, log_kurtosis: log_moment(4.0) - 2.0 * log_moment(2.0) })
    }

    /// A Gaussian that is somewhat wider than the profile.
    fn gaussian(&self, cells: &[Cell], share: f64) -> Gaussian {
        let mean_of = |value: &dyn Fn(&Cell) -> f64| {
            cells.iter().zip(&self.masses).map(|(cell, mass)| mass * value(cell)).sum::<f64>()
        };
        let shift = mean_of(&|cell| cell.y);
        let variance = mean_of(&|cell| (cell.y - shift) * (cell.y - shift) + cell.width * cell.width / 12.0);
        Gaussian { share, shift, scale: 1.5 * variance.sqrt() }
    }
}
