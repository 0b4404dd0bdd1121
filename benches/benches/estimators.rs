//! Integrals in evaluations, options in steps, and the Buddhabrot in points per second. A sample is a whole solve.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_gpu_runtime::{Precision, Seed};
use astragal_kernel::{Formula, Variables};
use astragal_montecarlo::buddhabrot::{BuddhabrotProblem, Window};
use astragal_montecarlo::integral::{Goal, IntegralProblem, Method};
use astragal_montecarlo::option::{Average, Contract, Market, OptionProblem, Right, Style};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn estimators(criterion: &mut Criterion) {
    let seed = Seed::new(1);
    let gaussian =
        Formula::parse("exp(-4 * sum(i, (x[i] - 0.5)^2))", &Variables::new().vector("x", 5)).unwrap();
    let market = Market { spot: 100.0, rate: 0.05, dividend: 0.0, volatility: 0.2 };
    let style = Style::Asian { average: Average::Arithmetic, fixings: 365, from_spot: false };
    let asian =
        OptionProblem::new(market, Contract { right: Right::Call, strike: 100.0, maturity: 1.0, style })
            .unwrap();
    let buddhabrot = BuddhabrotProblem::new(Window::WHOLE, [800, 800], [5000, 500, 50]).unwrap();

    for device in common::devices() {
        let mut group = common::group(criterion, "estimators", &device);
        let mut time = |name: String, work: u64, solve: &dyn Fn()| {
            group.throughput(Throughput::Elements(work)).bench_function(name, |bencher| bencher.iter(solve));
        };
        let size = if device.is_gpu() { 1024 } else { 1 };
        for precision in [Precision::F32, Precision::F64] {
            for method in [Method::Plain, Method::Sobol, Method::Vegas] {
                let problem =
                    IntegralProblem::from_formula(&gaussian, &[(0.0, 1.0); 5], method, precision).unwrap();
                let goal = Goal::samples(size << 22);
                time(format!("genz {method:?} {precision:?}"), size << 22, &|| {
                    _ = problem.solve(&device, seed, goal).unwrap()
                });
            }
            let plain = asian.clone().with_precision(precision).unwrap();
            for (name, problem) in [("asian", plain.clone()), ("asian greeks", plain.with_greeks(true))] {
                time(format!("{name} {precision:?}"), 365 * (size << 15), &|| {
                    _ = problem.solve(&device, seed, size << 15).unwrap()
                });
            }
        }
        time("buddhabrot".into(), size << 20, &|| _ = buddhabrot.solve(&device, seed, size << 20).unwrap());
        // What a fit pays for each call, beyond its paths.
        time("one path".into(), 1, &|| _ = asian.solve(&device, seed, 1).unwrap());
    }
}

criterion_group!(benches, estimators);
criterion_main!(benches);
