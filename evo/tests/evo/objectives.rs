//! The ways to give an objective, constraints, NaN and failures.

use crate::{SEED, assert_refused, cube};
use astragal_evo::*;
use astragal_gpu_runtime::{Buffer, Control, Device, Job, Run, Seed};
use astragal_kernel::{Arguments, Kernel, LoopedFormula, Variables};
use astragal_rng::Random;
use astragal_testing::{on_every_device, same_on_every_device};
use std::collections::HashSet;
use std::sync::Mutex;

type Point = Genes<Reals<f64>>;

fn optimizer(genome: Reals<f64>) -> Optimizer<Reals<f64>> {
    Optimizer::differential(genome, Differential::default()).unwrap()
}

fn solve(
    genome: Reals<f64>,
    objective: &Objective<'_, Reals<f64>>,
    generations: u64,
) -> SearchResult<Reals<f64>> {
    let optimizer = optimizer(genome);
    let solve =
        |device: &Device| optimizer.solve(device, SEED, objective, Stop::generations(generations)).unwrap();
    same_on_every_device(|device| solve(device).digest());
    solve(&Device::cpu())
}

/// Problem g06 of the CEC 2006 suite, whose feasible region is 0.007 % of the box.
#[test]
fn constraints_lead_to_the_published_optimum() {
    let parse = |text| LoopedFormula::parse(text, &Variables::new().vector("x", 2)).unwrap();
    let constraints = ["100 - (x[0] - 5)^2 - (x[1] - 5)^2", "(x[0] - 6)^2 + (x[1] - 5)^2 - 82.81"].map(parse);
    let formula = Objective::formula(&parse("(x[0] - 10)^3 + (x[1] - 20)^3"), &constraints);
    let closure = Objective::new(|x: &[f64]| {
        let (cube, square) = (|x: f64| x * x * x, |x: f64| x * x);
        let score = Score::new(cube(x[0] - 10.0) + cube(x[1] - 20.0))
            .subject_to(100.0 - square(x[0] - 5.0) - square(x[1] - 5.0));
        score.subject_to(square(x[0] - 6.0) + square(x[1] - 5.0) - 82.81)
    });
    let traced = Objective::traced(|_, x: &Point| {
        constraints.iter().for_each(|constraint| x.subject_to(constraint.apply(|i| x.get(i))));
        parse("(x[0] - 10)^3 + (x[1] - 20)^3").apply(|i| x.get(i))
    });
    let [projected, solution, same] = [&formula, &traced, &closure]
        .map(|objective| solve(Reals::new(&[(13.0, 100.0), (0.0, 100.0)]).unwrap(), objective, 400));
    for score in [projected.score, solution.score] {
        assert!(score.is_feasible() && (score.value + 6961.81387558).abs() < 1e-5, "{score:?}");
    }
    assert!(solution.history[0].best.violation > 0.0);
    assert_eq!(solution.digest(), same.digest());
    assert_refused(
        optimizer(cube(1.0, 3)).solve(&Device::cpu(), SEED, &formula, Stop::generations(1)),
        "2 inputs, and there are 3",
    );
}

/// Sandgren's gear train, whose best teeth are known by enumeration.
#[test]
fn integers_find_the_best_gear_train() {
    let objective = Objective::traced(|_, x: &Point| {
        (1.0 / 6.931 - x.get(0) * x.get(1) / (x.get(2) * x.get(3))).square()
    });
    let optimizer = optimizer(Reals::new(&[(12.0, 60.0); 4]).unwrap().with_integers(0..4).unwrap())
        .with_population(2000)
        .unwrap();
    let best = same_on_every_device(|device| {
        optimizer.solve(device, SEED, &objective, Stop::generations(500).or_target(2.71e-12)).unwrap().best
    });
    assert_eq!((best[0] * best[1], best[2] * best[3]), (16.0 * 19.0, 43.0 * 49.0));
}

#[test]
fn nan_is_worst_and_counted() {
    let root = solve(cube(1.0, 1), &Objective::traced(|_, x: &Point| x.get(0).sqrt()), 60);
    let negatives = Mutex::new(0);
    let counting = Objective::new(|x: &[f64]| {
        *negatives.lock().unwrap() += u64::from(x[0] < 0.0);
        x[0].sqrt()
    });
    assert_eq!(
        optimizer(cube(1.0, 1))
            .solve(&Device::cpu(), SEED, &counting, Stop::generations(60))
            .unwrap()
            .digest(),
        root.digest()
    );
    assert!(root.nan_evaluations > 10 && root.nan_evaluations == *negatives.lock().unwrap());
    assert!(root.score.value < 1e-3 && root.history.iter().all(|it| it.mean.is_finite()));

    let nothing = solve(cube(1.0, 1), &Objective::new(|_: &[f64]| Score::new(1.0).subject_to(f64::NAN)), 2);
    assert!(
        nothing.score.value.is_nan()
            && !nothing.score.is_feasible()
            && nothing.nan_evaluations == nothing.evaluations
    );
}

#[test]
fn a_traced_fit_reads_its_data_from_arguments() {
    let residuals = Objective::traced(|k, x: &Point| {
        let (heights, step) = (k.array::<f64, 1>("heights"), k.param::<f64>("step"));
        x.sum(heights.extent(0), |i| {
            (x.get(0) + x.get(1) * step * i.cast::<f64>() - heights.get([i])).square()
        })
    });
    let heights = Vec::from_iter((0..50).map(|i| 2.0 - 0.3 * f64::from(i)));
    for (step, device) in [0.1, 0.2].into_iter().zip(astragal_testing::devices().iter().cycle()) {
        let arguments = Arguments::new()
            .param("step", step)
            .array("heights", Buffer::from_slice(device, &heights).unwrap());
        let best = solve(cube(5.0, 2), &residuals.clone().with_arguments(arguments), 200).best;
        assert!((best[0] - 2.0).abs() < 1e-6 && (best[1] + 0.3 / step).abs() < 1e-6, "{best:?}");
    }
    on_every_device(|device| {
        assert_refused(
            optimizer(cube(5.0, 2)).solve(device, SEED, &residuals, Stop::generations(1)),
            "\"step\" (f64) is not set",
        )
    });
}

#[test]
fn a_population_is_scored_where_it_lies() {
    let kernel = Kernel::trace("norm", |k| {
        let (members, member) = (k.array::<f64, 2>("members"), k.item().cast::<u32>());
        k.rows::<f64>("scores").set(0, k.sum(members.extent(1), |i| members.get([member, i]).square()));
    })
    .unwrap();
    let whole = Objective::of_population(|members: &Population<Reals<f64>>, scores, seed| {
        let job = kernel
            .job(seed, 0..members.size() as u64)
            .array("members", members.buffer())
            .rows("scores", scores);
        job.solve(members.buffer().device()).map(drop)
    });
    let traced = Objective::traced(|_, x: &Point| x.sum(20, |i| x.get(i).square()));
    assert_eq!(solve(cube(1.0, 20), &whole, 40).digest(), solve(cube(1.0, 20), &traced, 40).digest());
}

#[test]
fn each_evaluation_has_randomness_of_its_own() {
    let seeds = Mutex::new(HashSet::new());
    let noting = Objective::fallible(|_: &[f64], seed: Seed| {
        Ok::<_, Error>(f64::from(seeds.lock().unwrap().insert(seed)))
    });
    let optimizer = optimizer(cube(1.0, 2)).with_population(100).unwrap();
    optimizer.solve(&Device::cpu(), SEED, &noting, Stop::generations(9)).unwrap();
    assert_eq!(seeds.lock().unwrap().len(), 900);

    // A member keeps the least of n uniforms, whose mean is 1 / (n + 1).
    let (optimizer, noise) = (
        optimizer.with_population(20_000).unwrap(),
        Objective::traced(|_, x: &Point| x.stream().uniform::<f64>()),
    );
    let history = same_on_every_device(|device| {
        optimizer.solve(device, SEED, &noise, Stop::generations(4)).unwrap().history
    });
    assert!(history.iter().all(|it| (it.mean - 1.0 / (it.number + 1) as f64).abs() < 0.008), "{history:?}");
}

#[test]
fn a_closure_fails_with_its_own_error_and_can_be_tried_again() {
    let optimizer = Optimizer::swarm(cube::<f64>(1.0, 2), Swarm::default()).unwrap();
    let sound = Objective::new(|x: &[f64]| -x[0]);
    let failing =
        Objective::fallible(|x: &[f64], _| if x[0] > 0.999 { "far".parse::<f64>() } else { Ok(-x[0]) });
    let evaluation = same_on_every_device(|device| {
        let mut search = optimizer.search(device, SEED).unwrap();
        let Err(Error::Objective { evaluation, cause, .. }) = search.run(&failing, Stop::generations(50))
        else {
            panic!("it has not failed")
        };
        assert!(cause.is::<std::num::ParseFloatError>());
        let first = search.ask().unwrap().column(0).iter().position(|&x| x > 0.999).unwrap();
        assert_eq!(evaluation, search.generations() * optimizer.population() as u64 + first as u64);
        search.run(&sound, Stop::generations(50)).unwrap();
        assert_eq!(
            search.result().unwrap().digest(),
            optimizer.solve(device, SEED, &sound, Stop::generations(50)).unwrap().digest()
        );
        evaluation
    });
    let job = optimizer.job(SEED, &failing, Stop::generations(50)).unwrap();
    let mut run = Run::new(&job);
    run.advance(&Device::cpu(), &Control::new()).unwrap_err();
    assert_eq!(run.into_output().unwrap().generations, evaluation / optimizer.population() as u64);
    assert!(evaluation > optimizer.population() as u64);
}

#[test]
fn a_traced_failure_names_one_candidate_on_every_device() {
    // Only near the optimum does an index go out of range, in some of the strands.
    let objective = Objective::traced(|_, x: &Point| {
        x.sum(12, |i| x.get(x.get(i).abs().lt(1e-7).select(i + 100, i)).square())
    });
    for optimizer in [optimizer(cube(1.0, 12)), Optimizer::swarm(cube(1.0, 12), Swarm::default()).unwrap()] {
        let message = same_on_every_device(|device| {
            let mut search = optimizer.search(device, SEED).unwrap();
            let message = search.run(&objective, Stop::generations(3000)).unwrap_err().to_string();
            assert_refused(search.step(&objective), "cannot go on");
            message
        });
        assert!(
            message.starts_with("item ")
                && message.contains("is out of range")
                && message.contains("objectives.rs"),
            "{message}"
        );
    }
}
