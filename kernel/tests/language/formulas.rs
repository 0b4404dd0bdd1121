//! Formulas against libm and against values worked out by hand.

use astragal_gpu_runtime::{Buffer, Job, Seed};
use astragal_kernel::{Error, Formula, Function, Kernel, LoopedFormula, Val, Variables};
use astragal_testing::{on_every_device, seeded};
use proptest::prelude::*;
use std::f64::consts::{E, PI};

const INPUTS: [f64; 6] = [0.5, -3.0, 1.0, 2.0, 4.0, 7.0];

fn parse(text: &str) -> astragal_kernel::Result<Formula> {
    Formula::parse(text, &variables())
}

fn variables() -> Variables {
    Variables::new().scalar("x").scalar("θ").constant("g", 9.81).vector("v", 4)
}

fn value(text: &str) -> f64 {
    parse(text).unwrap_or_else(|error| panic!("{error}")).evaluate(&INPUTS).unwrap()
}

#[rustfmt::skip]
const EXACT: [(&str, f64); 37] = [
    ("-2^2", -4.0), ("2^3^2", 512.0), ("2**-1", 0.5), ("-θ**2", -9.0), ("(-2)^3", -8.0), ("θ^-2 * 9", 1.0), ("0^0", 1.0),
    ("1 - 2 - 3", -4.0), ("8 / 4 / 2", 1.0), ("1/2*x", 0.25), ("1 + 2 * 3", 7.0), ("2 * -+-3", 6.0), ("3 − 2 × 4", -5.0),
    (".5e1 + 2.E-1 + 1E+2", 105.2), ("g", 9.81), ("2*e", 2.0 * E), ("tau - π", PI), ("1/inf", 0.0),
    ("1 + 1 == 2", 1.0), ("0 < x <= 0.4", 0.0), ("θ < x < 1 != 2", 1.0), ("not x > 1 and 1 or 0 and 0", 1.0), ("!1 || 0 && 1", 0.0),
    ("if(θ >= 0, sqrt(θ), 7)", 7.0), ("min(3, θ, 5) + max(x, 0)", -2.5), ("mod(θ, 2) + mod(7, -2)", 0.0),
    ("sign(θ) + sign(0) + round(2.5) + floor(-x) + ceil(x) + abs(θ)", 4.0), ("cbrt(-27) + hypot(3, 4) + hypot(0, 0)", 2.0),
    ("v[0] + v[len(v) - 1]", 8.0), ("sum(i, v[i]^2)", 70.0), ("prod(i, v[i] + i)", 180.0), ("sum(i, v[i+1] - v[i])", 6.0),
    ("sum(k, v[2*k] * v[k-1])", 4.0), ("sum(i, 1, 100, i)", 5050.0), ("sum(i, 0, 3, sum(j, 0, i, v[i-j]))", 25.0),
    ("sum(i, 1, 0, i) + prod(i, v[i+4])", 1.0), ("sum(i, v[i] * v[mod(i-1, len(v))])", 45.0),
];

#[test]
fn operators_and_sums_have_their_usual_meaning() {
    for (text, expected) in EXACT {
        assert_eq!(value(text), expected, "{text}");
    }
    assert!(
        ["min(1, 0/0)", "max(0/0, 1)", "hypot(0/0, 1)", "hypot(1, 0/0)", "θ^0.5"]
            .iter()
            .all(|text| value(text).is_nan())
    );
}

type Truth = fn(f64) -> f64;

#[rustfmt::skip]
const FUNCTIONS: [(&str, Truth); 23] = [
    ("asinh(x)", libm::asinh), ("acosh(x)", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }), ("atanh(x)", libm::atanh),
    ("sqrt(x)", libm::sqrt), ("cbrt(x)", libm::cbrt), ("exp(x)", libm::exp), ("expm1(x)", libm::expm1), ("log(x)", libm::log),
    ("log1p(x)", libm::log1p), ("log2(x)", libm::log2), ("log10(x)", libm::log10), ("sin(x)", libm::sin), ("cos(x)", libm::cos),
    ("tan(x)", libm::tan), ("asin(x)", libm::asin), ("arccos(x)", libm::acos), ("atan2(x, 1)", libm::atan), ("sinh(x)", libm::sinh),
    ("cosh(x)", libm::cosh), ("tanh(x)", libm::tanh), ("erf(x)", libm::erf), ("x^7", |x| libm::pow(x, 7.0)), ("hypot(x, 2)", |x| libm::hypot(x, 2.0)),
];

#[test]
fn functions_agree_with_libm() {
    for (text, truth) in FUNCTIONS {
        for x in [0.0, 1e-20, 1e-5, 0.3, 0.99, 2.0, 30.0, 700.0, 1e300, f64::INFINITY]
            .into_iter()
            .flat_map(|x| [x, -x])
        {
            let (got, truth) = (parse(text).unwrap().evaluate(&[x; 6]).unwrap(), truth(x));
            assert!(
                got == truth || (got / truth - 1.0).abs() < 1e-15 || (got.is_nan() && truth.is_nan()),
                "{text} at {x}: {got}, not {truth}"
            );
        }
    }
}

#[test]
fn every_device_gives_the_hosts_bits() {
    let texts: Vec<_> = EXACT.iter().map(|case| case.0).chain(FUNCTIONS.iter().map(|case| case.0)).collect();
    let kernel = super::kernel(|k| {
        let inputs = INPUTS.map(|input| input + k.item().cast::<f64>());
        k.records("values", texts.len())
            .push(&texts.iter().map(|text| parse(text).unwrap().apply(&inputs)).collect::<Vec<_>>());
    });
    let values =
        super::solve(|| kernel.job(Seed::default(), 0..1)).unwrap().records::<f64>("values").unwrap().fields;
    for (got, text) in values.iter().zip(texts) {
        assert_eq!(got.to_bits(), value(text).to_bits(), "{text}");
    }

    let single =
        Function::trace("f", |_, inputs: [Val<f32>; 6]| parse("sum(i, v[i] * x)").unwrap().apply(&inputs))
            .unwrap();
    on_every_device(|device| {
        assert_eq!(single.map(device, &[INPUTS.map(|input| input as f32)]).unwrap(), [7.0])
    });
}

#[test]
fn errors_point_at_the_column() {
    let cases = [
        ("", 1, "a value is expected, but the formula ends"),
        ("θ + (x", 7, "')' is expected"),
        ("θ + x)", 6, "not opened"),
        ("2x", 2, "a product needs its *"),
        ("x(1)", 1, "there is no function x; a product"),
        ("1 + * 2", 5, "'*' follows"),
        ("θ + y", 5, "y is not a variable; those are x, θ, g, v"),
        ("sin x", 1, "needs its argument in brackets"),
        ("1 + atan2(x)", 5, "takes 2 arguments, not 1"),
        ("1.2.3", 1, "not a number"),
        ("1e999", 1, "too large"),
        ("x = 1", 3, "written =="),
        ("x; system(1)", 2, "';' has no meaning"),
        ("v + 1", 1, "v is a vector"),
        ("x[0]", 1, "x is not a vector"),
        ("1 + v[4]", 5, "v[4] does not exist"),
        ("v[x]", 3, "only whole numbers"),
        ("sum(i, 0, 3, v[i-1])", 14, "v[-1] does not exist"),
        ("sum(i, i)", 5, "no subscript tells the range of i"),
        ("sum(x, v[x])", 5, "x is in use"),
        ("sum(i, i, 3, 1)", 8, "only whole numbers"),
        ("1 + sum(i, 0, 1e18, i)", 5, "more than 50000 operations"),
    ];
    for (text, expected, part) in cases {
        let Err(Error::Formula { column, problem, .. }) = parse(text) else { panic!("{text} is accepted") };
        assert!(column == expected && problem.contains(part), "{text}: column {column}, {problem}");
    }
    assert!(parse("1 +\t$").unwrap_err().to_string().ends_with("\n    1 + $\n        ^"));
    for variables in [
        Variables::new().scalar("2x"),
        Variables::new().scalar("or"),
        Variables::new().scalar("x").vector("x", 2),
    ] {
        assert!(matches!(Formula::parse("1", &variables), Err(Error::Invalid(_))));
    }
    let unequal = Formula::parse("sum(i, a[i] * b[i])", &Variables::new().vector("a", 3).vector("b", 2));
    assert!(unequal.unwrap_err().to_string().contains("a has 3 elements, and b has 2"));
    let miscounted = Kernel::trace("f", |_| _ = parse("x").unwrap().apply::<f32>(&[]));
    assert!(miscounted.unwrap_err().to_string().contains("has 6 inputs, and 0 are given"));
}

#[test]
fn length_and_depth_have_limits_that_fit_a_small_stack() {
    let nested = |open: &str, close: &str, depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
    let check = move || {
        for (open, close) in
            [("(", ")"), ("-", ""), ("x^", ""), ("not ", ""), ("sin(0 or 1 and 1 < 2 + 3 * ", ")")]
        {
            assert!(value(&nested(open, close, 64)).is_finite());
            assert!(parse(&nested(open, close, 65)).unwrap_err().to_string().contains("64 levels"));
        }
        assert_eq!(value(&nested("x+", "", 4999)), 2500.0);
        assert!(parse(&nested("x+", "", 5000)).unwrap_err().to_string().contains("longer than 10000"));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn no_name_reaches_the_cuda_source() {
    let formula = Formula::parse(
        "sum(zebra, quagga[zebra]) * okapi",
        &Variables::new().vector("quagga", 2).constant("okapi", 3.0),
    )
    .unwrap();
    let kernel =
        Kernel::trace("f", |k| k.total("t").add(formula.apply(&[k.item().cast::<f32>(); 2]))).unwrap();
    assert!(!["zebra", "quagga", "okapi"].iter().any(|name| kernel.cuda().contains(name)));
    assert_eq!(
        kernel
            .job(Seed::default(), 0..3)
            .solve(&astragal_gpu_runtime::Device::cpu())
            .unwrap()
            .total("t")
            .unwrap()
            .value,
        6.0
    );
}

#[test]
fn no_text_makes_the_parser_panic() {
    let pieces =
        "x θ v[ v[i] i j ] ( ) , sum(i, prod(j, len( if( mod( min( sin( + - * / ^ < == and not 0 2 1e18 1e . $"
            .split(' ');
    let texts = proptest::collection::vec(proptest::sample::select(pieces.collect::<Vec<_>>()), 0..12);
    proptest!(seeded(20_000), |(pieces in texts)| {
        let text = pieces.join(" ");
        match parse(&text) {
            Ok(formula) => prop_assert!(formula.evaluate(&INPUTS).is_ok()),
            Err(error) => prop_assert!(matches!(error, Error::Formula { column, .. } if column <= text.chars().count() + 1), "{}", text),
        }
    });
}

#[test]
fn looped_formulas_mean_the_same_and_may_be_long() {
    let long = Variables::new().vector("v", 100_000);
    let too_long = LoopedFormula::parse("sum(i, sum(j, v[i] * v[j]))", &long).unwrap_err();
    assert!(too_long.to_string().contains("more than 20000000 operations"));
    let long = LoopedFormula::parse("sum(i, cos(0 * v[i + 1]) * i)", &long).unwrap();
    let kernel = crate::kernel(|k| {
        let (inputs, values) = (k.array::<f64, 1>("inputs"), k.rows::<f64>("values"));
        for (column, (text, _)) in (0u32..).zip(EXACT) {
            values.set(
                column,
                LoopedFormula::parse(text, &variables()).unwrap().apply(|input| inputs.get([input])),
            );
        }
        values.set(EXACT.len() as u32, long.apply(|input| input.cast::<f64>()));
    });
    on_every_device(|device| {
        let (inputs, mut values) =
            (Buffer::from_slice(device, &INPUTS).unwrap(), Buffer::<f64>::zeros(device, &[1, 38]).unwrap());
        kernel
            .job(Seed::default(), 0..1)
            .array("inputs", inputs)
            .rows("values", &mut values)
            .solve(device)
            .unwrap();
        let expected = EXACT.map(|case| case.1).into_iter().chain([99_998.0 * 99_999.0 / 2.0]);
        assert_eq!(values.to_vec().unwrap(), Vec::from_iter(expected));
    });
}
