//! Constraints that are thin or curved, against optima that are published or follow from Lagrange's multipliers.

use crate::{SEED, assert_refused, cube};
use astragal_evo::*;
use astragal_gpu_runtime::{Device, Seed};
use astragal_kernel::{LoopedFormula, Variables};
use astragal_testing::same_on_every_device;

struct Problem {
    formula: &'static str,
    bounds: Vec<(f64, f64)>,
    inequalities: &'static [&'static str],
    equalities: &'static [&'static str],
    least: f64,
}

fn equal(
    formula: &'static str,
    bounds: &[(f64, f64)],
    equalities: &'static [&'static str],
    least: f64,
) -> Problem {
    Problem { formula, bounds: bounds.to_vec(), inequalities: &[], equalities, least }
}

fn below(
    formula: &'static str,
    bounds: &[(f64, f64)],
    inequalities: &'static [&'static str],
    least: f64,
) -> Problem {
    Problem { formula, bounds: bounds.to_vec(), inequalities, equalities: &[], least }
}

impl Problem {
    fn objective<F: Real>(&self) -> Objective<'static, Reals<F>> {
        let parse = |text: &&str| {
            LoopedFormula::parse(text, &Variables::new().vector("x", self.bounds.len())).unwrap()
        };
        let [inequalities, equalities] =
            [self.inequalities, self.equalities].map(|it| Vec::from_iter(it.iter().map(parse)));
        Objective::formula_with_equalities(&parse(&self.formula), &inequalities, &equalities)
    }

    /// With the program's default budget.
    #[track_caller]
    fn assert_met<F: Real>(&self, optimizer: &Optimizer<Reals<F>>, seeds: u64, tolerance: f64) {
        let (objective, stop) = (self.objective(), Stop::evaluations(10_000 * self.bounds.len() as u64));
        for seed in 0..seeds {
            let score = optimizer.solve(&Device::cpu(), Seed::new(seed), &objective, stop).unwrap().score;
            let is_near = (score.value - self.least).abs() <= tolerance * self.least.abs();
            assert!(score.is_feasible() && is_near, "{}, seed {seed}: {score:?}", self.formula);
        }
        same_on_every_device(|device| {
            optimizer.solve(device, SEED, &objective, Stop::generations(30)).unwrap().digest()
        });
    }

    fn by_default<F: Real>(&self) -> Optimizer<Reals<F>> {
        Optimizer::differential(Reals::new(&self.bounds).unwrap(), Differential::default()).unwrap()
    }
}

const PLANE: &str = "x[0] + 2*x[1] + 2*x[2]";
const AREA: &str = "2*(x[0]*x[1] + x[1]*x[2] + x[0]*x[2])";

#[test]
fn a_thin_band_leads_to_the_optimum_however_it_is_written() {
    let on_sphere = -3.0 * 9.0001f64.sqrt();
    for problem in [
        below(PLANE, &[(-5.0, 5.0); 3], &["abs(sum(i, x[i]^2) - 9) - 1e-4"], on_sphere),
        below(PLANE, &[(-5.0, 5.0); 3], &["sum(i, x[i]^2) - 9.0001", "8.9999 - sum(i, x[i]^2)"], on_sphere),
        below(PLANE, &[(-5.0, 5.0); 3], &["(sum(i, x[i]^2) - 9)^2 - 1e-8"], on_sphere),
        below(PLANE, &[(-5.0, 5.0); 3], &["abs(sum(i, x[i]^2) - 9) - 1e-12"], -9.0),
        below(
            AREA,
            &[(1.0, 50.0); 3],
            &["abs(prod(i, x[i]) - 1000) - 0.01"],
            6.0 * libm::pow(999.99, 2.0 / 3.0),
        ),
    ] {
        problem.assert_met::<f64>(&problem.by_default(), 4, 1e-7);
    }
}

#[test]
fn equalities_lead_to_the_optimum() {
    // Problems 71 of Hock and Schittkowski (1981), and g05 of the CEC 2006 suite with exact equalities.
    let both = Problem {
        inequalities: &["25 - prod(i, x[i])"],
        ..equal(
            "x[0]*x[3]*(x[0] + x[1] + x[2]) + x[2]",
            &[(1.0, 5.0); 4],
            &["sum(i, x[i]^2) - 40"],
            17.0140173,
        )
    };
    let power_flow = Problem {
        inequalities: &["abs(x[2] - x[3]) - 0.55"],
        ..equal(
            "3*x[0] + 1e-6*x[0]^3 + 2*x[1] + 2e-6/3*x[1]^3",
            &[(0.0, 1200.0), (0.0, 1200.0), (-0.55, 0.55), (-0.55, 0.55)],
            &[
                "1000*sin(-x[2] - 0.25) + 1000*sin(-x[3] - 0.25) + 894.8 - x[0]",
                "1000*sin(x[2] - 0.25) + 1000*sin(x[2] - x[3] - 0.25) + 894.8 - x[1]",
                "1000*sin(x[3] - 0.25) + 1000*sin(x[3] - x[2] - 0.25) + 1294.8",
            ],
            5126.4981,
        )
    };
    for problem in [
        equal(PLANE, &[(-5.0, 5.0); 3], &["sum(i, x[i]^2) - 9"], -9.0),
        equal(AREA, &[(1.0, 50.0); 3], &["prod(i, x[i]) - 1000"], 600.0),
        equal(AREA, &[(1e-10, 5e-9); 3], &["prod(i, x[i]) - 1e-27"], 6e-18),
        equal("sum(i, x[i] * ln(x[i]))", &[(0.0, 1.0); 12], &["sum(i, x[i]) - 1"], -libm::log(12.0)),
        equal("sum(i, (i + 1) * x[i])", &[(0.0, 1.0); 6], &["sum(i, x[i]) - 1.5"], 2.0),
        equal(
            "x[0] + x[1]",
            &[(-3.0, 3.0); 2],
            &["hypot(x[0], x[1]) - 2", "2 - sqrt(x[0]^2 + x[1]^2)"],
            -8f64.sqrt(),
        ),
        both,
        power_flow,
    ] {
        problem.assert_met::<f64>(&problem.by_default(), 4, 1e-7);
    }
}

#[test]
fn every_algorithm_and_precision_follows_an_equality() {
    let (sphere, genome) =
        (equal(PLANE, &[(-5.0, 5.0); 3], &["sum(i, x[i]^2) - 9"], -9.0), cube::<f64>(5.0, 3));
    sphere.assert_met::<f32>(&sphere.by_default(), 2, 1e-5);
    sphere.assert_met(&Optimizer::swarm(genome.clone(), Swarm::default()).unwrap(), 2, 1e-7);
    sphere.assert_met(&Optimizer::genetic(genome.clone(), Genetic::suited_to(&genome)).unwrap(), 2, 1e-4);
    // The best whole x[0] on the sphere is -1, as without that condition.
    let mixed = Optimizer::differential(genome.with_integers([0]).unwrap(), Differential::default()).unwrap();
    sphere.assert_met(&mixed, 2, 1e-7);
}

#[test]
fn an_equality_holds_as_finely_as_floats_allow() {
    let times = equal("x[1] - x[0]", &[(1.7e9, 1.8e9); 2], &["x[1] - x[0] - 0.001"], 0.001);
    times.assert_met::<f64>(&times.by_default(), 2, 0.01);
}

#[test]
fn too_many_equalities_are_refused() {
    let wide = equal("x[0]", &[(0.0, 1.0); 1500], &["sum(i, x[i]) - 1"], 0.0);
    let outcome =
        wide.by_default::<f64>().solve(&Device::cpu(), SEED, &wide.objective(), Stop::generations(1));
    assert_refused(outcome, "1500 coordinates can have at most 0 equalities");
}

/// A problem in which the first `integers` coordinates are whole, and whose least value has to be reached.
#[track_caller]
fn assert_reached(texts: (&str, &[String], &[String]), bounds: &[(f64, f64)], integers: usize, least: f64) {
    let parse = |text: &str| LoopedFormula::parse(text, &Variables::new().vector("x", bounds.len())).unwrap();
    let [inequalities, equalities] =
        [texts.1, texts.2].map(|it| Vec::from_iter(it.iter().map(|it| parse(it))));
    let objective = Objective::formula_with_equalities(&parse(texts.0), &inequalities, &equalities);
    let genome = Reals::<f64>::new(bounds).unwrap().with_integers(0..integers).unwrap();
    let optimizer = Optimizer::differential(genome, Differential::default()).unwrap();
    let stop = Stop::evaluations(10_000 * bounds.len() as u64).or_target(least + 1e-6);
    for seed in 0..4 {
        let score = optimizer.solve(&Device::cpu(), Seed::new(seed), &objective, stop).unwrap().score;
        assert!(
            score.is_feasible() && (score.value - least).abs() <= 1e-6,
            "seed {seed}: {score:?}, not {least}"
        );
    }
    same_on_every_device(|device| {
        optimizer.solve(device, SEED, &objective, Stop::generations(10)).unwrap().digest()
    });
}

/// The sum of each factor times its coordinate, less `total`.
fn linear(terms: impl IntoIterator<Item = (usize, usize)>, total: usize) -> String {
    let terms = Vec::from_iter(terms.into_iter().map(|(index, factor)| format!("{factor}*x[{index}]")));
    format!("{} - {total}", terms.join(" + "))
}

#[test]
fn change_is_made_with_the_fewest_coins() {
    for (coins, total) in [(&[1, 7, 23, 101][..], 1000), (&[13, 29, 47, 83, 131, 197], 5003)] {
        let mut fewest = vec![0.0];
        for sum in 1..=total {
            let before = coins.iter().filter(|&&coin| coin <= sum).map(|coin| fewest[sum - coin]);
            fewest.push(1.0 + before.fold(f64::INFINITY, f64::min));
        }
        let (excess, bounds) =
            (linear(coins.iter().copied().enumerate(), total), vec![(0.0, 1000.0); coins.len()]);
        let band = [excess.clone(), format!("-({excess})")];
        assert_reached(("sum(i, x[i])", &[], &[excess]), &bounds, coins.len(), fewest[total]);
        assert_reached(("sum(i, x[i])", &band, &[]), &bounds, coins.len(), fewest[total]);
    }
}

#[test]
fn an_assignment_is_the_cheapest_of_all() {
    fn cheapest(costs: &[usize], taken: u32) -> usize {
        let free = (0..5).filter(|job| taken >> job & 1 == 0);
        free.map(|job| costs[job] + cheapest(&costs[5..], taken | 1 << job)).min().unwrap_or(0)
    }
    let costs = [5, 19, 3, 9, 4, 16, 15, 16, 13, 7, 4, 16, 1, 13, 14, 20, 1, 15, 9, 8, 19, 4, 11, 1, 1];
    let once = |line: usize| {
        [(5, 1), (1, 5)].map(|(by, along)| linear((0..5).map(|at| (line * by + at * along, 1)), 1))
    };
    let (cost, equalities) =
        (linear(costs.into_iter().enumerate(), 0), Vec::from_iter((0..5).flat_map(once)));
    assert_reached((&cost, &[], &equalities), &[(0.0, 1.0); 25], 25, cheapest(&costs, 0) as f64);
}

#[test]
fn whole_points_of_a_sphere_are_searched() {
    let points = (0..46 * 46 * 46).map(|number: i32| [number % 46, number / 46 % 46, number / (46 * 46)]);
    let most =
        points.filter(|[a, b, c]| a * a + b * b + c * c == 2026).map(|[a, b, c]| a + 2 * b + 2 * c).max();
    let sphere = ["sum(i, x[i] * x[i]) - 2026".into()];
    assert_reached((PLANE, &[], &sphere), &[(-100.0, 100.0); 3], 3, -f64::from(most.unwrap()));
}

#[test]
fn three_of_six_plants_meet_a_demand_most_cheaply() {
    // The plants are in the order of their prices, so those that are open fill up in that order.
    let (fixed, prices, sizes) = ([40, 30, 25, 12, 10, 5], [3, 4, 5, 6, 7, 9], [14, 12, 11, 8, 10, 9]);
    let cost_of = |open: u32| {
        let (left, cost) =
            (0..6).filter(|plant| open >> plant & 1 == 1).fold((29, 0), |(left, cost), plant| {
                let made = sizes[plant].min(left);
                (left - made, cost + fixed[plant] + made * prices[plant])
            });
        (left == 0 && open.count_ones() == 3).then_some(cost)
    };
    let cost = linear(fixed.into_iter().chain(prices).enumerate(), 0);
    let limits =
        Vec::from_iter((0..6).map(|plant| format!("x[{}] - {}*x[{plant}]", plant + 6, sizes[plant])));
    let totals = [linear((0..6).map(|index| (index, 1)), 3), linear((6..12).map(|index| (index, 1)), 29)];
    let bounds = [[(0.0, 1.0); 6], [(0.0, 15.0); 6]].concat();
    assert_reached((&cost, &limits, &totals), &bounds, 6, (0..64).filter_map(cost_of).min().unwrap() as f64);
}

#[test]
fn a_search_leaves_a_corner_that_is_only_locally_best() {
    // Problem g01 of the CEC 2006 suite.
    let formula = "5*(x[0] + x[1] + x[2] + x[3] - x[0]^2 - x[1]^2 - x[2]^2 - x[3]^2) \
                   + x[0] + x[1] + x[2] + x[3] - sum(i, x[i])";
    let limits = Vec::from_iter((0..3).flat_map(|one| {
        let (other, large) = ((one + 1) % 3, one + 9);
        [
            format!("2*x[{one}] + 2*x[{other}] + x[{large}] + x[{}] - 10", other + 9),
            format!("x[{large}] - 8*x[{one}]"),
            format!("x[{large}] - 2*x[{}] - x[{}]", 2 * one + 3, 2 * one + 4),
        ]
    }));
    let mut bounds = [(0.0, 1.0); 13];
    bounds[9..12].fill((0.0, 100.0));
    assert_reached((formula, &limits, &[]), &bounds, 0, -15.0);
}
