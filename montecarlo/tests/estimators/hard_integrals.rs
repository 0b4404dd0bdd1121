//! Integrals with several peaks, odd scales and poles, and those that have no answer.

use super::assert_refused;
use astragal_gpu_runtime::{Device, Precision, Seed};
use astragal_kernel::{Formula, Val, Variables};
use astragal_montecarlo::integral::{Goal, IntegralProblem, Method};
use astragal_montecarlo::{Error, Result};
use astragal_testing::{assert_agrees, assert_compiles, same_on_every_device};

const SEED: Seed = Seed::new(1);
const GOAL: u64 = 1 << 16;

fn constant(text: &str) -> f64 {
    Formula::parse(text, &Variables::new()).unwrap().evaluate(&[]).unwrap()
}

/// The variables are `x`, `y` and `z`, or else the vector `x`. `over` has their limits, such as `0:1 0:inf`, or `4 x 0:1`.
fn parsed(text: &str, over: &str) -> (Formula, Vec<(f64, f64)>) {
    let (count, over) =
        over.split_once(" x ").map_or((1, over), |(count, over)| (count.parse().unwrap(), over));
    let limits = over.split(' ').map(|limits| limits.split_once(':').unwrap());
    let limits = limits.map(|(from, to)| (constant(from), constant(to))).collect::<Vec<_>>().repeat(count);
    let variables = match text.contains("x[") {
        true => Variables::new().vector("x", limits.len()),
        false => ["x", "y", "z"][..limits.len()].iter().fold(Variables::new(), |all, name| all.scalar(name)),
    };
    (Formula::parse(text, &variables).unwrap(), limits)
}

fn by_method(text: &str, over: &str, method: Method) -> Result<IntegralProblem> {
    let (formula, limits) = parsed(text, over);
    IntegralProblem::from_formula(&formula, &limits, method, Precision::F64)
}

fn as_formula(text: &str, over: &str) -> IntegralProblem {
    by_method(text, over, Method::Vegas).unwrap()
}

/// The solver sees only what the code computes.
fn as_code(text: &str, over: &str) -> IntegralProblem {
    let (formula, limits) = parsed(text, over);
    IntegralProblem::new("code", &limits, Method::Vegas, |_, x: &[Val<f64>]| formula.apply(x)).unwrap()
}

/// Each case has its text, limits and integral. Errors have to be below `accuracy` times the integral.
#[track_caller]
fn assert_met(problem: fn(&str, &str) -> IntegralProblem, accuracy: f64, cases: &[[&str; 3]]) {
    for [text, over, truth] in cases {
        let (problem, truth) = (problem(text, over), constant(truth));
        let solve = |device: &Device| problem.solve(device, SEED, Goal::samples(GOAL));
        let integral =
            same_on_every_device(|device| solve(device).unwrap_or_else(|error| panic!("{text}: {error}")))
                .integral;
        assert_agrees(text, integral, truth, 0.0);
        assert!(integral.error < accuracy * truth.abs(), "{text}: {integral}");
    }
}

#[test]
fn every_peak_is_found_in_a_formula_and_in_code() {
    let cases = [
        ["(exp(-400*sum(i,(x[i]-1/3)^2)) + exp(-400*sum(i,(x[i]-2/3)^2))) * (400/pi)^2", "4 x 0:1", "2"],
        ["(exp(-400*sum(i,(x[i]-1/3)^2)) + exp(-400*sum(i,(x[i]-2/3)^2))) * (400/pi)^4.5", "9 x 0:1", "2"],
        ["(exp(-sum(i,(x[i]-4)^2)/2) + exp(-sum(i,(x[i]+4)^2)/2)) / (2*pi)^2", "4 x -inf:inf", "2"],
        ["prod(i, exp(-1e4*(x[i]-5)^2)) + prod(i, exp(-1e6*(x[i]+70)^2))", "2 x -inf:inf", "1.01e-4*pi"],
        ["1 + 1e6 * exp(-((x - 0.37) / 1e-7)^2)", "0:1", "1 + 0.1*sqrt(pi)"],
        ["(1 + sum(i, x[i]^2))^-2.5 + 1e9 * (1 + 1e6*sum(i, (x[i] - 3)^2))^-2.5", "3 x -inf:inf", "8*pi/3"],
        ["sum(i, 1, 20, exp(-((x - i*i) / 1e-3)^2))", "0:inf", "0.02*sqrt(pi)"],
    ];
    assert_met(as_formula, 2e-3, &cases);
    assert_met(as_code, 2e-3, &cases);
}

#[test]
fn every_scale_is_found_in_a_formula_and_in_code() {
    let cases = [
        ["4 * x^2 * exp(-2*x/5.29e-11) / 5.29e-11^3", "0:inf", "1"],
        ["exp(-((x - 550e-9) / 20e-9)^2 / 2) / (20e-9 * sqrt(2*pi))", "0:inf", "1"],
        ["exp(-x)", "0:1e10", "1"],
        ["exp(-(x - 800)^2 / 2) / sqrt(2*pi)", "-inf:inf", "1"],
        ["exp(-ln(x / 1e-20)^2 / 18) / x", "0:inf", "3*sqrt(2*pi)"],
        ["1 / (exp((x - 1e-18) / 4e-21) + 1)", "0:inf", "1e-18"],
        ["1 / x", "1e-200:1", "200*ln(10)"],
        // The parts of these overflow or cancel where the whole no longer matters.
        ["x^-5 / (exp(2.5e-6 / x) - 1)", "0:inf", "pi^4/15 / 2.5e-6^4"],
        ["x^4 * exp(x) / (exp(x) - 1)^2", "0:inf", "4*pi^4/15"],
        ["exp(x) / (1 + exp(x))^2", "-inf:inf", "1"],
    ];
    assert_met(as_formula, 3e-3, &cases);
    assert_met(as_code, 3e-3, &cases);
}

#[test]
fn conditions_steps_and_ridges_of_a_formula_are_found() {
    let cases = [
        ["sum(i, x[i]^2) < 1", "20 x -1:1", "pi^10/3628800"],
        ["sum(i, x[i]) < 1", "10 x 0:1", "1/3628800"],
        ["max(0, 1 - abs(x - 123456))", "-inf:inf", "1"],
        ["tanh(100 * (x - 1e6 + 1)) - tanh(100 * (x - 1e6 - 1))", "-inf:inf", "4"],
        ["1 + (x == 0.5)", "0:1", "1"],
        ["exp(-((x - y) / 1e-4)^2)", "2 x 0:1", "1e-4*sqrt(pi) - 1e-8"],
        ["exp(-((sqrt(x^2 + y^2) - 1) / 1e-5)^2)", "2 x -2:2", "2e-5*pi^1.5"],
        ["exp(-x^2 - 100 * (y - x^2)^2)", "2 x -inf:inf", "pi/10"],
        ["prod(i, exp(-100*(x[i]-5)^2) + exp(-100*(x[i]+5)^2))", "6 x -inf:inf", "(pi/25)^3"],
        ["exp(-sum(i, x[i]^2))", "100 x -inf:inf", "pi^50"],
    ];
    assert_met(as_formula, 0.02, &cases);
}

#[test]
fn curved_ridges_thin_bands_and_combs_are_followed_or_declined() {
    let cases = [
        ["exp(-(1 - x)^2 - 100 * (y - x^2)^2)", "2 x -inf:inf", "pi/10"],
        ["exp(-x^2/18 - y^2 * exp(-x)/2 - x/2)", "2 x -inf:inf", "6*pi"],
        ["1 + 1e7 * (abs(y - x) < 1e-7)", "2 x 0:1", "3 - 1e-7"],
        ["1 + 1e7 * (abs(x + y + z - 1) < 1e-7)", "3 x 0:1", "2"],
        ["1 + 1e6 * (mod(x, 0.001) < 1e-9)", "0.0005:0.1005", "0.2"],
        ["1 + 1e6 * (mod(x, 0.001) < 1e-9)", "0.0005:0.4005", "0.8"],
        ["1 + 1e6 * exp(-1e12 * sin(x)^2)", "1:1+30*pi", "30*pi + 30*sqrt(pi)"],
    ];
    assert_met(as_formula, 0.03, &cases);
    let cases = [
        ("1 + 1e7 * (abs(y - x^2) < 1e-7)", "2 x 0:1"),
        ("(sin(1e5*x) / sin(x))^2 * exp(-x^2/200)", "-inf:inf"),
        ("1 + 1e6 * (mod(x, 0.001) < 1e-9)", "0.0005:10.0005"),
    ];
    let fading = as_formula("(mod(x, 1) < 1e-4) * exp(-x/50)", "0:inf").solve(
        &Device::cpu(),
        SEED,
        Goal::samples(GOAL),
    );
    assert_agrees("a fading comb", fading.unwrap().integral, 0.00505016, 0.0);
    for (text, over) in cases {
        let outcome = as_formula(text, over).solve(&Device::cpu(), SEED, Goal::samples(GOAL));
        assert_refused(outcome, "that the samples miss");
    }
}

#[test]
fn a_comparison_in_code_leads_to_where_it_holds() {
    let cases = [
        ["((x - 7)^2 + (y + 9)^2 < 1) + 1e8 * ((x + 300)^2 + (y - 50)^2 < 1e-8)", "2 x -1e3:1e3", "2*pi"],
        ["max(0, 1 - abs(x - 123456))", "-inf:inf", "1"],
    ];
    assert_met(as_code, 0.01, &cases);
}

#[test]
fn poles_and_slow_tails_with_an_integral_get_small_and_honest_errors() {
    let cases = [
        ["x^-0.9", "0:1", "10"],
        ["(1 - x)^-0.99", "0:1", "100"],
        ["x^-1.01", "1:inf", "100"],
        ["x^-1.001", "1:inf", "1000"],
        ["x^-0.999 * exp(-x)", "0:inf", "999.4237724845955"],
        ["x^-0.6 / (x + y)", "2 x 0:1", "6.81914"],
        ["1 / sqrt(1 - x^2)", "-1:1", "pi"],
        ["abs(x^2 - 2)^-0.5", "0:2", "pi/2 + acosh(sqrt(2))"],
        ["sqrt(tan(x))", "0:pi/2", "pi/sqrt(2)"],
        ["ln(x) * x^-0.9", "0:1", "-100"],
        ["(sin(x) / x)^2", "-inf:inf", "pi"],
        ["1 / (1 - x*y)", "2 x 0:1", "pi^2/6"],
        ["1 / sqrt(x^2 + y^2)", "2 x 0:1", "2*asinh(1)"],
        ["x^(y - 1)", "0:1 0.1:1", "ln(10)"],
        ["ln(abs(x - y))", "2 x 0:1", "-1.5"],
    ];
    assert_met(as_formula, 2e-3, &cases);
    assert_met(as_code, 2e-3, &cases);
    // Some have terms that diverge by themselves. The last has the electrons of helium.
    let cases = [
        ["(exp(-x) - exp(-2*x)) / x", "0:inf", "ln(2)"],
        ["1 - exp(-1 / x^2)", "-inf:inf", "2*sqrt(pi)"],
        ["1 / (x * ln(x)^2)", "0:0.5", "1/ln(2)"],
        ["(x*y)^-0.5 / (x + y)^0.75", "2 x 0:1", "13.29434"],
        ["x^2 * (sqrt(x^4 + 2*x^2) - x^2 - 1 + 1/(2*x^2))", "0:inf", "8*sqrt(2)/15"],
        ["abs(x - y)^-0.5", "2 x 0:1", "8/3"],
        [
            "exp(-2*sqrt(sum(i,0,2,x[i]^2)) - 2*sqrt(sum(i,3,5,x[i]^2))) / sqrt(sum(i,0,2,(x[i]-x[i+3])^2))",
            "6 x -inf:inf",
            "5*pi^2/8",
        ],
    ];
    assert_met(as_formula, 0.02, &cases);
}

#[test]
fn terms_that_cancel_give_the_integral_or_no_answer() {
    let cases = [
        ["1 - x / sqrt(x^2 + 1)", "0:inf", "1"],
        ["(sqrt(x^2 + 1) - x)^2", "0:inf", "2/3"],
        ["1 / (exp(x) - 1) - 1 / x", "0:1", "ln(1 - 1/e)"],
        ["(ln(1 + x) - x) / x^2", "0:1", "1 - 2*ln(2)"],
        ["exp(-(50*(x - 2)^2 + 50) / (2*y^2)) / y^51", "-inf:inf 0:inf", "1.25714e-12"],
    ];
    assert_met(as_formula, 2e-3, &cases);
    let cases = [
        ("exp(x^2) * (1 - erf(x))", "0:10", "cancel"),
        ("1 - erf(x / sqrt(2))", "7.5:inf", "cancel"),
        ("x^2 * (1 - exp(-1 / x^3))", "1:inf", "diverges"),
        ("ln(1 + 1/x)", "1:inf", "diverges"),
    ];
    for (text, over, cause) in cases {
        assert_refused(as_formula(text, over).solve(&Device::cpu(), SEED, Goal::samples(GOAL)), cause);
    }
}

#[test]
fn an_integral_that_diverges_is_declined_with_the_place() {
    let cases = [
        ("1/x", "-1:2", 0, "0"),
        ("tan(x)", "0:2", 0, "pi/2"),
        ("1/x^2", "0:1", 0, "0"),
        ("1/(x * abs(ln(x)))", "0:0.5", 0, "0"),
        ("1/x", "1:inf", 0, "inf"),
        ("1", "-inf:0", 0, "-inf"),
        ("sin(x)/x", "0:inf", 0, "inf"),
        ("exp(-x^2)", "-inf:inf 0:inf", 1, "inf"),
        ("exp(-x*y)", "0:inf 0:1", 0, "inf"),
        ("exp(-(x - y)^2)", "2 x 0:inf", 0, "inf"),
        ("exp(-x - y - z) / (x*y + y*z + x*z)^1.5", "3 x 0:inf", 2, "0"),
        ("1/((x - 0.3)^2 + (y - 0.4)^2)", "2 x 0:1", 1, "0.4"),
    ];
    for (text, over, number, place) in cases {
        for method in [Method::Plain, Method::Sobol, Method::Vegas] {
            let outcome =
                by_method(text, over, method).unwrap().solve(&Device::cpu(), SEED, Goal::samples(GOAL));
            let Err(Error::Diverges { variable, at, .. }) = outcome else { panic!("{text}: {outcome:?}") };
            assert_eq!((variable, at as f32), (number, constant(place) as f32), "{text}");
        }
    }
    assert_refused(
        as_code("1/(x - y)", "2 x 0:1").solve(&Device::cpu(), SEED, Goal::samples(GOAL)),
        "diverges",
    );
}

#[test]
fn an_estimate_without_an_honest_error_is_no_answer() {
    let cases = [
        ("x > 2", "0:1", Method::Vegas, "all 65536 samples are 0"),
        ("exp(-(x - 1e12)^2 / 1e-12)", "-inf:inf", Method::Vegas, "narrower than floats"),
        ("1 / (x * ln(x))", "2:inf", Method::Vegas, "may diverge"),
        ("prod(i, x[i] < x[i+1])", "12 x 0:1", Method::Vegas, "samples"),
        ("1 + 1e6 * exp(-((x - 0.37) / 1e-7)^2)", "0:1", Method::Sobol, "peak at (0.37)"),
        ("x^-0.95", "0:1", Method::Plain, "Use the method vegas"),
    ];
    for (text, over, method, cause) in cases {
        let outcome = by_method(text, over, method).unwrap().solve(&Device::cpu(), SEED, Goal::samples(GOAL));
        assert!(matches!(outcome, Err(Error::NoAnswer(_))), "{text}: {outcome:?}");
        assert_refused(outcome, cause);
    }
    let zero =
        as_formula("0 * x", "0:inf").solve(&Device::cpu(), SEED, Goal::samples(GOAL)).unwrap().integral;
    assert_eq!((zero.value, zero.error), (0.0, 0.0));
    assert_refused(
        as_formula("sqrt(x - 2) * exp(-x)", "0:inf").solve(&Device::cpu(), SEED, Goal::samples(GOAL)),
        "is NaN",
    );
}

#[test]
fn a_goal_is_reached_only_by_an_answer() {
    let far = as_formula("exp(-(x - 800)^2 / 2) / sqrt(2*pi)", "-inf:inf");
    let result = same_on_every_device(|device| far.solve(device, SEED, Goal::absolute_error(1e-4)).unwrap());
    assert!(result.reached_goal && result.integral.error <= 1e-4);
    assert_agrees("far", result.integral, 1.0, 0.0);
    assert_eq!(
        far.solve(&Device::cpu(), SEED, Goal::samples(result.samples)).unwrap().digest(),
        result.digest()
    );
    let nothing = as_formula("x > 2", "0:1").solve(&Device::cpu(), SEED, Goal::absolute_error(1e-4));
    assert_refused(nothing, "all 16777216 samples are 0");
}

#[test]
fn mixtures_compile_in_one_dimension_and_in_many() {
    for over in ["1 x -inf:inf", "3 x -inf:inf", "20 x -inf:inf"] {
        assert_compiles(as_formula("exp(-sqrt(sum(i, x[i]^2)))", over).kernel().cuda());
    }
}
