//! `astragal integrate`.

use crate::console::note;
use crate::failure::Failure;
use crate::formula_input::Constants;
use crate::options::{Common, PrecisionFlag, positive_count};
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving, estimate_cells, number_json};
use astragal_files::write_whole;
use astragal_gpu_runtime::Seed;
use astragal_kernel::{Formula, Variables};
use astragal_montecarlo::Error;
use astragal_montecarlo::integral::{Goal, IntegralProblem, IntegralResult, Method};
use clap::ValueEnum;
use serde_json::{Map, json};
use std::path::Path;

const DEFAULT_SAMPLES: u64 = 1 << 20;
const MOST_BY_DEFAULT: u64 = 1 << 32;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Such as `exp(-x^2) * sin(3*y)` or `prod(i, cos(x[i]))`
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// A variable and its limits, such as `x=0:1`, `t=0:2*pi` or `y=-inf:inf`. `x[5]=0:1` gives `x[0]` to `x[4]`
    #[arg(long, value_name = "NAME=FROM:TO", required = true)]
    over: Vec<String>,
    /// A named constant, such as a=2
    #[arg(long = "let", value_name = "NAME=VALUE")]
    constants: Vec<String>,
    /// Evaluations of the formula, or with a wanted error the most [default: 2^20, or 2^32]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    samples: Option<u64>,
    /// Stop once the standard error is this small
    #[arg(long, value_name = "ABS", allow_negative_numbers = true)]
    absolute_error: Option<f64>,
    /// How the points are chosen
    #[arg(long, default_value = "vegas")]
    method: MethodFlag,
    /// The float type that the formula is evaluated in
    #[arg(long, default_value = "f64")]
    precision: PrecisionFlag,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodFlag {
    /// Independent points
    Plain,
    /// Scrambled Sobol points, best for smooth integrands
    Sobol,
    /// Sobol points that gather where the integrand is large
    Vegas,
}

/// The variables and constants of the flags.
struct Space {
    variables: Variables,
    constants: Constants,
    names: Vec<String>,
    limits: Vec<(f64, f64)>,
}

impl Space {
    fn add_variable(&mut self, text: &str) -> Result<(), String> {
        let parts =
            text.split_once('=').and_then(|(name, limits)| Some((name.trim(), limits.split_once(':')?)));
        let (name, (from, to)) = parts.ok_or("expected NAME=FROM:TO, such as x=0:1")?;
        let limit = |text| match Formula::parse(text, &self.variables) {
            Ok(_) => self.constants.value(text).map_err(|_| {
                "a limit must be a constant; for another region, multiply by a condition such as (y < x)"
                    .into()
            }),
            Err(error) => Err(error.to_string()),
        };
        let limits = (limit(from)?, limit(to)?);
        let variables = self.variables.clone();
        match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((name, length)) => {
                let length = self
                    .constants
                    .value(length)
                    .ok()
                    .filter(|length| (1.0..=100.0).contains(length) && length.fract() == 0.0);
                let length =
                    length.ok_or("the number in brackets is the vector's length, from 1 to 100")? as usize;
                self.variables = variables.vector(name, length);
                self.names.extend((0..length).map(|index| format!("{name}[{index}]")));
            }
            None => {
                self.variables = variables.scalar(name);
                self.names.push(name.to_owned());
            }
        }
        self.limits.resize(self.names.len(), limits);
        Ok(())
    }

    /// Names the variables of a point.
    fn explain(&self, error: Error, precision: PrecisionFlag) -> Failure {
        if let Error::Diverges { variable, at, .. } = error {
            let (name, at) = (&self.names[variable], at as f32);
            return Failure::Input(match at.is_finite() {
                true => format!(
                    "the integral diverges: the integrand has a pole at {name} = {at:?} that is too strong. Leave the \
                     pole out with --over"
                ),
                false => format!(
                    "the integral diverges, or exists only as a limit of cancelling parts: the integrand's magnitude \
                     falls too slowly as {name} goes to {at}. Give a finite limit with --over"
                ),
            });
        }
        let Error::NotFinite { point, value, .. } = &error else { return error.into() };
        let exact = |x: f64| {
            if let PrecisionFlag::F32 = precision { format!("{:?}", x as f32) } else { format!("{x:?}") }
        };
        let point: Vec<_> =
            self.names.iter().zip(point).map(|(name, &x)| format!("{name} = {}", exact(x))).collect();
        let weighted = if value.is_finite() { ", which overflows when weighted" } else { "" };
        Failure::Input(format!(
            "the integrand is {} at {}{weighted}. Change the limits or the formula so that it is finite between them",
            exact(*value),
            point.join(", ")
        ))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { absolute_error, precision, common, .. } = arguments;
    let error = &common.run.error;
    let constants = Constants::new(&arguments.constants)?;
    let mut space =
        Space { variables: constants.variables.clone(), constants, names: Vec::new(), limits: Vec::new() };
    for text in &arguments.over {
        space.add_variable(text).map_err(|problem| Failure::of_flag("over", text, problem))?;
    }
    let formula = Formula::parse(&arguments.formula, &space.variables)
        .map_err(|error| Failure::Input(error.to_string()))?;
    let (method, method_name) = match arguments.method {
        MethodFlag::Plain => (Method::Plain, "plain"),
        MethodFlag::Sobol => (Method::Sobol, "sobol"),
        MethodFlag::Vegas => (Method::Vegas, "vegas"),
    };
    let wants_error = error.or(*absolute_error).is_some();
    let samples = arguments.samples.unwrap_or(if wants_error { MOST_BY_DEFAULT } else { DEFAULT_SAMPLES });
    let goal = error.iter().fold(Goal::samples(samples), |goal, &fraction| goal.or_relative_error(fraction));
    let goal = absolute_error.iter().fold(goal, |goal, &size| goal.or_absolute_error(size));
    let problem = IntegralProblem::from_formula(&formula, &space.limits, method, precision.precision())?;
    let job = problem.job(Seed::new(common.seed), goal).map_err(|error| space.explain(error, *precision))?;

    let mut solving = Solving::start(common)?;
    let (result, _) = solving.solve(
        &job,
        Task::new("integral").up_to(samples).explained_by(|error| space.explain(error, *precision)),
    )?;
    solving.note_error(result.reached_goal);
    if !result.reached_goal && !solving.has_stopped_short() {
        note(format!("the wanted error is not reached after {samples} samples; --samples allows more"));
    }
    let over = space
        .names
        .iter()
        .zip(&space.limits)
        .map(|(name, &(from, to))| (name.clone(), json!([number_json(from), number_json(to)])));
    let report = Report {
        settings: json!({
            "formula": arguments.formula,
            "over": over.collect::<Map<_, _>>(),
            "let": space.constants.values,
            "method": method_name,
            "samples": samples,
            "error": error,
            "absolute_error": absolute_error,
            "precision": precision.name(),
        }),
        results: json!({ "integral": result.integral, "samples": result.samples, "reached_goal": result.reached_goal, "disagreement": result.disagreement, "unresolved": result.unresolved }),
        digest: result.digest(),
        lines: vec![
            ("integral", result.integral.to_string()),
            ("samples", format!("{}, by {method_name}", result.samples)),
        ],
    };
    solving.conclude(report, |folder| write(folder, &result))
}

fn write(folder: &Path, result: &IntegralResult) -> Result<(), Failure> {
    write_whole(folder.join("integral.csv"), |file| {
        writeln!(file, "samples,value,error")?;
        result.history.iter().try_for_each(|&(samples, integral)| {
            writeln!(file, "{samples},{}", estimate_cells(Some(integral)))
        })
    })?;
    let errors = result
        .history
        .iter()
        .map(|(samples, integral)| (libm::log10(*samples as f64), libm::log10(integral.error)));
    let plot = Curves {
        title: &format!("The integral is {}", result.integral),
        across: "decimal logarithm of the samples",
        up: "decimal logarithm of the standard error",
        axes: Axes::Fitted,
        curves: vec![(String::new(), errors.collect())],
    };
    plot.write(&folder.join("integral.png"))
}
