//! A seeded family of hard integrals with closed forms.

use astragal_gpu_runtime::{Precision, Seed};
use astragal_kernel::{Formula, Variables};
use astragal_montecarlo::integral::{Goal, IntegralProblem, Method};
use astragal_rng::{HostStream, Random};
use astragal_testing::devices;
use libm::{exp, exp10, lgamma, log, pow, tgamma};
use std::f64::consts::PI;

const INFINITY: f64 = f64::INFINITY;
const KINDS: u64 = 10;

/// A formula in `x[0]`, `x[1]` and so on, its limits, and its integral.
struct Case(String, Vec<(f64, f64)>, f64);

struct Maker {
    draws: HostStream,
    dimensions: usize,
    /// The unit of all lengths.
    scale: f64,
}

impl Maker {
    fn between(&self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.draws.uniform_open::<f64>().get()
    }

    fn joined(&self, operator: &str, part: impl Fn(usize) -> String) -> String {
        format!("({})", (0..self.dimensions).map(part).collect::<Vec<_>>().join(operator))
    }

    /// The squared distance from a place up to so many units from 0, in units of `width`.
    fn square(&self, spread: f64, width: f64) -> String {
        self.joined("+", |i| {
            format!("((x[{i}]-{:e})/{width:e})^2", self.scale * self.between(-spread, spread))
        })
    }

    /// A sum of one to five peaks, each of which `peak` writes with the integral 1.
    fn peaks(&self, limit: f64, peak: impl Fn() -> String) -> Case {
        let weights: Vec<_> =
            (0..self.between(1.0, 6.0) as usize).map(|_| exp10(self.between(-1.0, 1.0))).collect();
        let terms: Vec<_> = weights.iter().map(|weight| format!("{weight:e}*{}", peak())).collect();
        Case(terms.join("+"), vec![(-limit, limit); self.dimensions], weights.iter().sum())
    }

    /// A product of one function for each axis. `factor` gives its text, limits and integral.
    fn product(&self, factor: impl Fn(String) -> (String, (f64, f64), f64)) -> Case {
        let factors: Vec<_> = (0..self.dimensions).map(|i| factor(format!("x[{i}]"))).collect();
        let text = self.joined("*", |i| factors[i].0.clone());
        Case(text, factors.iter().map(|it| it.1).collect(), factors.iter().map(|it| it.2).product())
    }

    fn case(&self, kind: u64) -> Case {
        let (d, scale) = (self.dimensions as f64, self.scale);
        let (space, width) =
            (vec![(-INFINITY, INFINITY); self.dimensions], || scale * exp10(self.between(-2.0, 0.0)));
        let bell = |spread: f64| {
            let width = width();
            format!("exp(-{}/2)/{:e}", self.square(spread, width), pow(width * (2.0 * PI).sqrt(), d))
        };
        match kind {
            0 => self.peaks(INFINITY, || bell(100.0)),
            1 => self.peaks(30.0 * scale, || bell(20.0)),
            // Student's t.
            2 => self.peaks(INFINITY, || {
                let (width, freedom) = (width(), self.between(0.5, 4.0));
                let norm =
                    exp(lgamma(freedom / 2.0) - lgamma((freedom + d) / 2.0)) * pow(width * PI.sqrt(), d);
                format!("(1+{})^-{:e}/{norm:e}", self.square(10.0, width), (freedom + d) / 2.0)
            }),
            // A bell whose variables each follow the one before.
            3 => self.peaks(INFINITY, || {
                let widths: Vec<_> = (0..self.dimensions).map(|_| width()).collect();
                let square = self.joined("+", |i| {
                    let before = if i == 0 {
                        String::new()
                    } else {
                        format!("-{:e}*x[{}]", self.between(-1.0, 1.0), i - 1)
                    };
                    format!("((x[{i}]{before}-{:e})/{:e})^2", scale * self.between(-9.0, 9.0), widths[i])
                });
                format!("exp(-{square})/{:e}", widths.iter().map(|width| width * PI.sqrt()).product::<f64>())
            }),
            4 => self.product(|x| {
                let (width, decay) = (width(), self.between(0.05, 2.0));
                (format!("(1+{x}/{width:e})^-{:e}", 1.0 + decay), (0.0, INFINITY), width / decay)
            }),
            5 => self.product(|x| {
                let (width, shape) = (width(), exp10(self.between(-1.3, 0.7)));
                let limit = if self.between(0.0, 1.0) < 0.5 { INFINITY } else { 1e9 * width };
                (
                    format!("({x}/{width:e})^{:e}*exp(-{x}/{width:e})", shape - 1.0),
                    (0.0, limit),
                    width * tgamma(shape),
                )
            }),
            6 => self.product(|x| {
                let (at, decay) = (self.between(0.0, 1.0), self.between(0.05, 0.95));
                let integral = scale * (pow(at, decay) + pow(1.0 - at, decay)) / decay;
                (format!("abs({x}/{scale:e}-{at:e})^{:e}", decay - 1.0), (0.0, scale), integral)
            }),
            7 => self.product(|x| {
                let (a, b) = (self.between(0.1, 1.5), self.between(0.1, 1.5));
                let text = format!("({x}/{scale:e})^{:e}*(({scale:e}-{x})/{scale:e})^{:e}", a - 1.0, b - 1.0);
                (text, (0.0, scale), scale * exp(lgamma(a) + lgamma(b) - lgamma(a + b)))
            }),
            // A pole in all variables at once.
            8 => {
                let (square, decay) =
                    (self.square(self.between(-3.0, 3.0).max(0.0), scale), d * self.between(0.3, 0.9));
                let integral = exp(d * log(scale * PI.sqrt()) + lgamma(decay / 2.0) - lgamma(d / 2.0));
                Case(format!("{square}^{:e}*exp(-{square})", (decay - d) / 2.0), space, integral)
            }
            _ => self.peaks(30.0 * scale, || {
                let radius = width();
                format!(
                    "({}<1)/{:e}",
                    self.square(20.0, radius),
                    pow(radius * PI.sqrt(), d) / tgamma(d / 2.0 + 1.0)
                )
            }),
        }
    }
}

fn case(number: u64) -> Case {
    let mut maker =
        Maker { draws: HostStream::for_item(Seed::new(1), "family", number), dimensions: 0, scale: 0.0 };
    (maker.dimensions, maker.scale) = (1 + (number / KINDS % 10) as usize, exp10(maker.between(-12.0, 12.0)));
    maker.case(number % KINDS)
}

/// A GPU takes the default number of samples, and the CPU fewer.
#[test]
fn hard_integrals_are_answered_within_their_errors() {
    const CASES: u64 = 200;
    let device = devices().pop().unwrap();
    let goal = Goal::samples(if device.is_gpu() { 1 << 20 } else { 1 << 15 });
    let solve = |number: u64| {
        let Case(text, limits, truth) = case(number);
        let formula = Formula::parse(&text, &Variables::new().vector("x", limits.len())).unwrap();
        let problem =
            IntegralProblem::from_formula(&formula, &limits, Method::Vegas, Precision::F64).unwrap();
        (number, truth, problem.solve(&device, Seed::new(number), goal).map(|result| result.integral))
    };
    // A survey and a compile take one thread each.
    let threads = std::thread::available_parallelism().unwrap().get();
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let share =
            |first| scope.spawn(move || (first..CASES).step_by(threads).map(solve).collect::<Vec<_>>());
        let shares: Vec<_> = (0..threads as u64).map(share).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    let (mut declined, mut wrong, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (number, truth, outcome) in outcomes {
        match outcome {
            Ok(it) if (it.value - truth).abs() <= 4.0 * it.error => errors.push(it.error / truth),
            Ok(it) => wrong.push(format!("case {number} gives {it}, not {truth}")),
            Err(error) => declined.push(format!("case {number}: {error}")),
        }
    }
    errors.sort_by(f64::total_cmp);
    let median = errors[errors.len() / 2];
    println!("{} wrong, {} declined, median relative error {median:.1e}", wrong.len(), declined.len());
    assert!(100 * wrong.len() as u64 <= CASES, "{wrong:#?}");
    assert!(50 * declined.len() as u64 <= CASES, "{declined:#?}");
    assert!(median < 0.003, "{median}");
}
