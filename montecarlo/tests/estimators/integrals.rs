//! Integrals.

use super::{assert_refused, resumed, stopped};
use astragal_gpu_runtime::{Buffer, Control, Device, Precision, Run, Seed};
use astragal_kernel::{Arguments, Formula, Val, Variables};
use astragal_montecarlo::integral::{Goal, IntegralProblem, IntegralResult, Method};
use astragal_montecarlo::{Error, Result};
use astragal_testing::{
    assert_agrees, assert_compiles, devices, on_every_device, same_on_every_device, seeded,
};
use proptest::prelude::*;
use std::f64::consts::PI;

const METHODS: [Method; 3] = [Method::Plain, Method::Sobol, Method::Vegas];
const INFINITY: f64 = f64::INFINITY;
const SEED: Seed = Seed::new(1);

/// Genz's six families in five dimensions, with their closed forms.
const GENZ: [(&str, f64); 6] = [
    ("cos(pi + 2 * sum(i, x[i]))", -0.1196732738),
    ("prod(i, 1 / (0.25 + (x[i] - 0.5)^2))", 306.0196848),
    ("(1 + 2 * sum(i, x[i]))^-6", 9.620009620e-5),
    ("exp(-4 * sum(i, (x[i] - 0.5)^2))", 0.2323227374),
    ("exp(-2 * sum(i, abs(x[i] - 0.5)))", 0.1009251903),
    ("if(x[0] <= 0.5 and x[1] <= 0.5, exp(2 * sum(i, x[i])), 0)", 24.06295288),
];

fn in_precision(
    text: &str,
    limits: &[(f64, f64)],
    method: Method,
    precision: Precision,
) -> Result<IntegralProblem> {
    IntegralProblem::from_formula(
        &Formula::parse(text, &Variables::new().vector("x", limits.len()))?,
        limits,
        method,
        precision,
    )
}

fn problem(text: &str, limits: &[(f64, f64)], method: Method) -> IntegralProblem {
    in_precision(text, limits, method, Precision::F64).unwrap()
}

fn solve(problem: &IntegralProblem, goal: Goal) -> IntegralResult {
    same_on_every_device(|device| problem.solve(device, SEED, goal).unwrap())
}

#[test]
fn genz_families_are_met() {
    for (text, truth) in GENZ {
        for precision in [Precision::F32, Precision::F64] {
            let slack = if precision == Precision::F32 { 3e-7 } else { 1e-9 } * truth.abs();
            let [plain, sobol, vegas] = METHODS.map(|method| {
                let integral = solve(
                    &in_precision(text, &[(0.0, 1.0); 5], method, precision).unwrap(),
                    Goal::samples(1 << 19),
                )
                .integral;
                assert_agrees(&format!("{text}, {method:?}, {precision:?}"), integral, truth, slack);
                integral.error
            });
            assert!(
                plain < 0.02 * truth.abs() && sobol < plain / 2.0 && vegas < plain / 5.0,
                "{text}: {plain}, {sobol}, {vegas}"
            );
        }
    }
}

/// A GPU takes 2^20 samples of every family. The CPU takes fewer, of one family for each method.
#[test]
fn intervals_cover_the_truth() {
    let device = devices().pop().unwrap();
    let samples = if device.is_gpu() { 1 << 20 } else { 1 << 15 };
    for (index, method) in METHODS.into_iter().enumerate() {
        for (family, (text, truth)) in
            GENZ.into_iter().enumerate().filter(|(family, _)| device.is_gpu() || *family == 2 * index + 1)
        {
            let problem = problem(text, &[(0.0, 1.0); 5], method);
            let estimates = (0..200).map(|seed| {
                problem.solve(&device, Seed::new(seed), Goal::samples(samples)).unwrap().integral
            });
            let covered = estimates.filter(|it| (it.value - truth).abs() <= 1.96 * it.error).count();
            println!("family {family}, {method:?}: {covered} of 200");
            assert!((180..=199).contains(&covered), "{text}, {method:?}: {covered} of 200");
        }
    }
}

#[test]
fn tiny_and_huge_integrands_keep_their_accuracy() {
    let (text, truth) = GENZ[3];
    for method in METHODS {
        let integral = |scale: &str| {
            solve(&problem(&format!("{scale} * {text}"), &[(0.0, 1.0); 5], method), Goal::samples(1 << 17))
                .integral
        };
        let error = integral("1").error;
        for scale in [1e-200, 1e200] {
            let scaled = integral(&format!("{scale:e}")).scaled(1.0 / scale);
            assert_agrees(&format!("{method:?}, {scale:e}"), scaled, truth, 0.0);
            assert!((0.5..2.0).contains(&(scaled.error / error)), "{method:?}, {scale:e}: {scaled}");
        }
    }
    // The volume alone is out of range.
    assert_agrees(
        "volume",
        solve(&problem("1e-300", &[(0.0, 1e200); 2], Method::Plain), Goal::samples(10)).integral,
        1e100,
        1e85,
    );
}

#[test]
fn limits_may_be_infinite_descending_or_singular() {
    let cases = [
        ("exp(-x[0]^2 - abs(x[1]))", vec![(-INFINITY, INFINITY); 2], 2.0 * PI.sqrt()),
        ("1 / (1 + x[0]^2) / x[1]^2", vec![(-INFINITY, 0.0), (2.0, INFINITY)], PI / 4.0),
        ("x[0]^3 / expm1(x[0])", vec![(INFINITY, 0.0)], -PI * PI * PI * PI / 15.0),
        ("ln(x[0] - 1) * ln(3 - x[1])", vec![(1.0, 2.0), (3.0, 2.0)], -1.0),
        ("x[0] + x[1]", vec![(0.0, 1.0), (5.0, 5.0)], 0.0),
    ];
    for (text, limits, truth) in cases {
        for (method, precision) in
            METHODS.into_iter().flat_map(|method| [(method, Precision::F32), (method, Precision::F64)])
        {
            let text = if precision == Precision::F32 {
                text.replace("x[0]^3", "min(x[0], 99)^3")
            } else {
                text.replace("x[0]^3", "min(x[0], 999)^3")
            };
            let integral =
                solve(&in_precision(&text, &limits, method, precision).unwrap(), Goal::samples(1 << 17))
                    .integral;
            assert_agrees(
                &format!("{text}, {method:?}, {precision:?}"),
                integral,
                truth,
                1e-6 * f64::abs(truth),
            );
            assert!(integral.error <= 0.01 * f64::abs(truth));
        }
    }
}

#[test]
fn vegas_finds_a_narrow_peak() {
    let peak =
        problem("prod(i, exp(-(x[i] - 0.3)^2 / 0.002) / sqrt(0.002 * pi))", &[(0.0, 1.0); 8], Method::Vegas);
    let integral = solve(&peak, Goal::samples(1 << 19)).integral;
    assert_agrees("peak", integral, 1.0, 0.0);
    assert!(integral.error < 1e-3, "{integral}");
}

#[test]
fn vegas_makes_up_for_what_the_precision_cannot_reach() {
    let cases = [
        ("x[0]^-1.1", (1.0, INFINITY), Precision::F64, 10.0),
        ("(x[0] - 1)^-0.9", (1.0, 2.0), Precision::F64, 10.0),
        ("x[0]^-1.5", (1.0, INFINITY), Precision::F32, 2.0),
    ];
    for (text, limits, precision, truth) in cases {
        let result =
            solve(&in_precision(text, &[limits], Method::Vegas, precision).unwrap(), Goal::samples(1 << 19));
        assert_agrees(text, result.integral, truth, 0.0);
        assert!(result.integral.error < 1e-4 * truth, "{result:?}");
    }
    let smooth = solve(&problem(GENZ[3].0, &[(0.0, 1.0); 5], Method::Vegas), Goal::samples(100_000));
    assert!(smooth.unresolved < 1e-15 && (0.2..4.0).contains(&smooth.disagreement.unwrap()), "{smooth:?}");
}

#[test]
fn vegas_keeps_the_edge_of_a_narrow_step() {
    let step = problem("x[0] < 0.001", &[(0.0, 1.0)], Method::Vegas);
    for seed in 0..30 {
        assert_agrees(
            "step",
            step.solve(&Device::cpu(), Seed::new(seed), Goal::samples(1 << 17)).unwrap().integral,
            0.001,
            0.0,
        );
    }
}

#[test]
fn a_wanted_error_stops_at_the_first_look_that_reaches_it() {
    for (method, wanted) in METHODS.into_iter().zip([2e-3, 2e-5, 2e-5]) {
        let problem = problem(GENZ[3].0, &[(0.0, 1.0); 5], method);
        let result = solve(&problem, Goal::relative_error(wanted));
        let [.., (_, before), (samples, last)] = result.history[..] else { panic!() };
        assert!(
            result.reached_goal && last.error <= wanted * last.value && before.error > wanted * before.value
        );
        assert_eq!(solve(&problem, Goal::samples(samples)).digest(), result.digest());
        assert_eq!(solve(&problem, Goal::absolute_error(last.error)).samples, samples);
        let capped = solve(&problem, Goal::samples(40_000).or_relative_error(1e-9));
        assert_eq!((capped.reached_goal, capped.samples), (false, 40_000));
    }
}

#[test]
fn a_sample_that_is_not_finite_gives_its_point() {
    for method in METHODS {
        let found = |text| {
            same_on_every_device(|device| {
                match problem(text, &[(0.0, 1.0), (2.0, 4.0)], method).solve(
                    device,
                    SEED,
                    Goal::samples(100_000),
                ) {
                    Err(Error::NotFinite { point, value, .. }) => (point, value.to_string()),
                    other => panic!("{other:?}"),
                }
            })
        };
        let (point, value) = found("sqrt(x[0] - 0.001) * x[1]");
        assert!(point[0] < 0.001 && (2.0..4.0).contains(&point[1]) && value == "NaN");
        let (point, value) = found("-exp(200 * x[1])");
        assert!(point[1] > 3.548 && value == "-inf");
    }
}

#[test]
fn a_closure_takes_parameters_and_arrays() {
    let line = IntegralProblem::new("line", &[(0.0, 2.0)], Method::Sobol, |k, x: &[Val<f32>]| {
        k.param::<f32>("slope") * x[0] + k.array::<f32, 1>("heights").get([x[0].cast()])
    })
    .unwrap();
    assert_refused(line.solve(&Device::cpu(), SEED, Goal::samples(9)), "is not set");
    on_every_device(|device| {
        let with = |slope: f32| {
            line.clone().with_arguments(
                Arguments::new()
                    .param("slope", slope)
                    .array("heights", Buffer::from_slice(device, &[1f32, 5.0]).unwrap()),
            )
        };
        for slope in [1.0, -4.0] {
            assert_agrees(
                "line",
                with(slope).solve(device, SEED, Goal::samples(4096)).unwrap().integral,
                6.0 + 2.0 * f64::from(slope),
                0.0,
            );
        }
        let (_, bytes) = stopped(&with(1.0).job(SEED, Goal::samples(4096)).unwrap(), 2000);
        assert_refused(
            resumed(&with(2.0).job(SEED, Goal::samples(4096)).unwrap(), &bytes),
            "another problem",
        );
    });
}

/// When these change, the solver's revision has to rise, and the changelog has to say so.
#[test]
fn pinned_results_on_every_device() {
    let result = |method| {
        let problem = problem("exp(-x[0]^2) * sin(3 * x[1])", &[(-INFINITY, INFINITY), (0.0, 1.0)], method);
        assert_compiles(problem.kernel().cuda());
        let result = solve(&problem, Goal::samples(100_000));
        assert_agrees("pinned", result.integral, PI.sqrt() * (1.0 - libm::cos(3.0)) / 3.0, 0.0);
        format!("{}, {}", result.integral, result.digest())
    };
    assert_eq!(
        METHODS.map(result),
        [
            "1.1793 ± 0.0029, 5be64a797bfa911a518af8bc56b85d8b",
            "1.17568 ± 0.00012, a142949475dd9980341223f191ea32fc",
            "1.17576 ± 0.00015, e8ef79486c0549fb14c012f1b184b237"
        ]
    );
}

#[test]
fn a_run_that_is_stopped_or_extended_ends_as_an_unbroken_one() {
    let problems = METHODS.map(|method| problem(GENZ[4].0, &[(0.0, 1.0); 5], method));
    proptest!(seeded(6), |(first in 3000..20_000u64, more in 1..20_000u64)| {
        for problem in &problems {
            let [short, long] = [first, first + more].map(|samples| problem.job(SEED, Goal::samples(samples)).unwrap());
            let expected = problem.solve(&Device::cpu(), SEED, Goal::samples(first + more)).unwrap().digest();
            let (so_far, bytes) = stopped(&short, 1500);
            prop_assert!(!so_far.reached_goal && so_far.samples < first);
            assert_agrees("so far", so_far.integral, GENZ[4].1, 0.0);
            prop_assert_eq!(resumed(&long, &bytes).unwrap().digest(), expected);

            let mut finished = Run::new(&short);
            finished.advance(&Device::cpu(), &Control::new()).unwrap();
            prop_assert_eq!(resumed(&long, &finished.to_bytes().unwrap()).unwrap().digest(), expected);
        }
    });
}

#[test]
fn what_cannot_be_integrated_is_refused() {
    let over = |limits: &[(f64, f64)], precision| in_precision("1", limits, Method::Sobol, precision);
    assert_refused(over(&[], Precision::F64), "1 to 100 variables, not 0");
    assert_refused(over(&[(0.0, 1.0); 101], Precision::F64), "not 101");
    assert_refused(over(&[(0.0, f64::NAN)], Precision::F64), "enclose nothing");
    assert_refused(over(&[(-1e308, 1e308)], Precision::F64), "too far out");
    assert_refused(over(&[(0.0, 1e39)], Precision::F32), "too far out");
    assert_refused(over(&[(1.0, 1.0 + 1e-9)], Precision::F32), "no number between");
    let widest = over(&[(0.0, 1e10); 100], Precision::F64).unwrap();
    assert_refused(widest.solve(&Device::cpu(), SEED, Goal::samples(2)), "too large for f64");
    assert_refused(widest.job(SEED, Goal::samples(0)), "not 0");
    assert_refused(widest.job(SEED, Goal::samples(1 << 38)), "samples, not");
    assert_refused(widest.job(SEED, Goal::relative_error(-1.0)), "positive");
}
