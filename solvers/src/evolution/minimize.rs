//! The solver `minimize`.

use super::{HISTORY, PLOT, SearchSettings};
use crate::input::formula::{Constants, Constraints};
use crate::input::matrix::{COPIES, in_precision};
use crate::input::table::{TableSettings, read};
use crate::output::Stored;
use crate::prelude::*;
use crate::settings::Part;
use crate::settings::{Body, Expression, Function, Point};
use crate::text::number_json;
use astragal_evo::{
    Differential, Genes, Genetic, Genome, Objective, Optimizer, Population, Real, Reals, Swarm, Topology,
};
use astragal_gpu_runtime::{Buffer, Hasher};
use astragal_kernel::{LoopedFormula, Tracer};

const MOST_DIMENSIONS: u64 = 1_000_000;

settings! {
    /// Minimise a formula by differential evolution, a particle swarm or a genetic algorithm.
    pub(crate) struct Minimize {
        /// Of `x[0]` and on, such as `(x[0] - 1)^2 + x[1]^2` or `sum(i, x[i]^2 - cos(5*x[i]))`
        formula: Expression => positional.signed,
        /// The number of coordinates [default: that of the bounds, if there are several]
        dim: Option<u64> => positive.shown("D"),
        /// The range of all coordinates, such as -5:5 or 0:2*pi, or a range for each
        bounds: Vec<String> => required.signed.shown("LO:HI"),
        /// Coordinates that are whole numbers, counted from 0, or "all"
        integer: Vec<String> => commas.shown("I,J,..."),
        /// A constraint, such as `x[0] + x[1] <= 1` or `x[0] * x[1] == 2`
        subject_to: Vec<String> => signed.shown("CONSTRAINT"),
        /// A named constant, such as a=2
        r#let: Vec<String> => shown("NAME=VALUE"),
        /// How to search
        algorithm: Algorithm = Algorithm::De,
        /// The kind of swarm or of differential evolution [default: global, or adaptive]
        variant: Option<Variant>,
        /// A table or .npy file of points for the first generation, one in each row
        start: Option<Input>,
        table: TableSettings,
        /// The float type of the coordinates and the formula
        precision: Precision = Precision::F64,
        search: SearchSettings => heading("Search"),
    }
}

choices!(
    pub(crate) enum Algorithm {
        /// Differential evolution
        De,
        /// A particle swarm
        Pso,
        /// A genetic algorithm
        Ga,
    }
);

choices!(
    pub(crate) enum Variant {
        /// de: each member adapts its own settings
        Adaptive,
        /// de: rand/1
        Rand,
        /// de: best/1
        Best,
        /// pso: all follow the best particle
        Global,
        /// pso: each follows its two neighbours
        Ring,
    }
);

impl Solve for Minimize {
    const NAME: &str = "minimize";
    const RUNS: Runs = Runs::AsJobs;
    const FILES: &[&str] = &["x.npy", "population.npy", HISTORY, PLOT];

    fn solve(&self, session: &Session<'_>) -> Result<Report> {
        if self.start.is_none() {
            session.note_unused(TableSettings::names(), "without ‹start›");
        }
        in_precision!(self, session)
    }
}

fn of_function<'a, F: Real>(
    function: &'a Function,
    constraints: &Constraints,
) -> Result<Objective<'a, Reals<F>>> {
    let (Constraints { inequalities, equalities }, mut problem) = (constraints, Hasher::new());
    inequalities.iter().chain(equalities).for_each(|formula| _ = problem.digest(formula.digest()));
    let problem = problem.digest(function.digest).integer(equalities.len() as u64).finish();
    match &function.body {
        Body::Traced(trace) => {
            let trace =
                |k: &Tracer, x: &Genes<Reals<F>>| Ok(trace(k, Point::Indexed(&|index| x.get(index).cast())));
            Ok(Objective::constrained(problem, trace, inequalities, equalities))
        }
        Body::Host(_) if inequalities.len() + equalities.len() > 0 => {
            fail!(
                Setting,
                "with a function that is not traced, ‹subject_to› takes functions too, and no formulas"
            )
        }
        Body::Host(evaluate) => Ok(Objective::per_device(problem, move |_| {
            Ok(move |candidates: &Population<Reals<F>>, scores: &mut Buffer<f64>, _| {
                let found = evaluate(candidates.to_array()?.mapv(F::to_f64).view());
                Ok(scores.write(0, &Vec::from_iter(found.map_err(astragal_evo::Error::Invalid)?))?)
            })
        })),
    }
}

impl Minimize {
    fn ranges(&self, constants: &Constants) -> Result<Vec<(f64, f64)>> {
        let range = |text: &String| {
            let ends = text.split_once(':').ok_or_else(|| "expected LO:HI, such as -5:5".to_owned());
            let ends = ends.and_then(|(low, high)| Ok((constants.value(low)?, constants.value(high)?)));
            ends.map_err(|problem| Error::of_setting("bounds", text, problem))
        };
        let ranges = self.bounds.iter().map(range).collect::<Result<Vec<_>, _>>()?;
        let problem = match (self.dim, &ranges[..]) {
            (Some(dimension), _) if dimension > MOST_DIMENSIONS => {
                format!("‹dim› is {dimension}, and may be up to {MOST_DIMENSIONS}")
            }
            (Some(dimension), &[range]) => return Ok(vec![range; dimension as usize]),
            (None, [_]) => "‹dim› must give the number of coordinates".into(),
            (Some(dimension), _) if dimension != ranges.len() as u64 => {
                format!(
                    "there are {} ‹bounds› for {dimension} coordinates; give one for all, or one for each",
                    ranges.len()
                )
            }
            _ => return Ok(ranges),
        };
        Err(Error::new(ErrorKind::Setting, problem))
    }

    fn integers(&self, dimension: usize) -> Result<Vec<usize>> {
        if self.integer == ["all"] {
            return Ok((0..dimension).collect());
        }
        let coordinate = |text: &String| {
            text.trim().parse().map_err(|_| {
                Error::of_setting("integer", text, "expected a coordinate's number, or just \"all\"")
            })
        };
        self.integer.iter().map(coordinate).collect()
    }

    fn variant(&self) -> Option<Variant> {
        self.variant.or(match self.algorithm {
            Algorithm::De => Some(Variant::Adaptive),
            Algorithm::Pso => Some(Variant::Global),
            Algorithm::Ga => None,
        })
    }

    fn optimizer<F: Real>(
        &self,
        session: &Session<'_>,
        genome: Reals<F>,
        ranges: &[(f64, f64)],
    ) -> Result<Optimizer<Reals<F>>> {
        let differential = |kind| Optimizer::differential(genome.clone(), kind);
        let swarm = |topology| Optimizer::swarm(genome.clone(), Swarm::new(topology));
        let optimizer = match (self.algorithm, self.variant()) {
            (_, None) => Optimizer::genetic(genome.clone(), Genetic::suited_to(&genome)),
            (Algorithm::De, Some(Variant::Adaptive)) => differential(Differential::SelfAdapting),
            (Algorithm::De, Some(Variant::Rand)) => differential(Differential::RAND),
            (Algorithm::De, Some(Variant::Best)) => differential(Differential::BEST),
            (Algorithm::Pso, Some(Variant::Global)) => swarm(Topology::Global),
            (Algorithm::Pso, Some(Variant::Ring)) => swarm(Topology::Ring),
            (algorithm, Some(variant)) => {
                fail!(Setting, "‹algorithm={}› has no variant {}", algorithm.text(), variant.text())
            }
        };
        let optimizer = self.search.resize(optimizer?, Optimizer::with_population)?;
        let Some(path) = &self.start else { return Ok(optimizer) };
        let mut rows = read(session, path, self.table.reader(session, COPIES)?)?.values.clone();
        // One point is saved as a list, and that is read as a column.
        if rows.dim() == (genome.genes(), 1) {
            rows.swap_axes(0, 1);
        }
        // A point on a bound may round to just outside it.
        for ((mut column, &(low, high)), (first, last)) in
            rows.columns_mut().into_iter().zip(ranges).zip(genome.bounds())
        {
            column.mapv_inplace(|x| {
                if (low..=high).contains(&x) { x.clamp(first.to_f64(), last.to_f64()) } else { x }
            });
        }
        let size =
            if self.search.population.is_none() { rows.nrows() } else { 0 }.max(optimizer.population());
        let started = optimizer
            .with_population(size)
            .and_then(|optimizer| optimizer.with_start(&rows.mapv(F::from_f64)));
        started.map_err(|error| Error::of_file(path, error))
    }

    fn solve_in<F: Real + Stored>(&self, session: &Session<'_>) -> Result<Report> {
        let constants = Constants::new(&self.r#let)?;
        let ranges = self.ranges(&constants)?;
        let (dimension, integers) = (ranges.len(), self.integers(ranges.len())?);
        let variables = constants.variables.clone().vector("x", dimension);
        let constraints = || Constraints::new(&self.subject_to, &variables);
        let objective = match &self.formula {
            Expression::Formula(text) => {
                let (formula, it) = (LoopedFormula::parse(text, &variables)?, constraints()?);
                Objective::formula_with_equalities(&formula, &it.inequalities, &it.equalities)
            }
            Expression::Function(function) => of_function(function, &constraints()?)?,
        };

        let genome = Reals::<F>::new(&ranges)?.with_integers(integers.iter().copied())?;
        let optimizer = self.optimizer(session, genome, &ranges)?;
        let budget = self.search.budget(optimizer.population(), 10_000 * dimension.min(100) as u64);
        let job = optimizer.job(session.seed(), &objective, budget.stop())?;
        let solution = session.solve(&job, Task::new("search").up_to(budget.evaluations))?;

        let (score, x) = (solution.score, Vec::from_iter(solution.best.iter().map(|x| x.to_f64())));
        if score.value.is_nan() {
            fail!(
                NoAnswer,
                "the formula or a constraint is NaN at all {} points that were tried",
                solution.evaluations
            );
        }
        session.write(|out| {
            out.array("x", &solution.best, "", ["coordinate"])?;
            out.array("population", &solution.population, "", ["member", "coordinate"])
        });
        let mut lines = vec![("best", rounded(score.value)), ("x", first_few(x.iter().map(|&x| rounded(x))))];
        lines.extend((!score.is_feasible()).then(|| ("violation", rounded(score.violation))));
        let [best, violation] = [score.value, score.violation].map(number_json);
        let results =
            json!({ "best": best, "x": x, "feasible": score.is_feasible(), "violation": violation });
        let resolved = json!({
            "dim": dimension,
            "bounds": ranges[..self.bounds.len()],
            "integer": integers,
            "let": constants.values,
            "variant": self.variant().json(),
        });
        let report =
            budget.report(session, &solution, "value", Report::new(solution.digest(), results, lines));
        if !score.is_feasible() && !session.has_stopped_short() {
            let problem = "no point was found that meets the constraints, and the one reported only comes nearest. Check that \
                           they can all hold within ‹bounds›, or raise ‹evaluations›";
            session.fail_after_report(Error::new(ErrorKind::NoAnswer, problem));
        }
        Ok(report.resolved(resolved))
    }
}
