//! `astragal minimize`.

use super::{HISTORY, PLOT, SearchFlags, write_history};
use crate::console::{first_few, rounded};
use crate::failure::Failure;
use crate::formula_input::{Constants, Constraints};
use crate::matrix_input::COPIES;
use crate::options::{Common, PrecisionFlag, name_of, positive_count};
use crate::running::Task;
use crate::solving::{Report, Solving, number_json};
use crate::table_input::{self, TableFlags};
use astragal_evo::{Differential, Genetic, Genome, Objective, Optimizer, Real, Reals, Swarm, Topology};
use astragal_files::{NpyElement, write_npy};
use astragal_gpu_runtime::Seed;
use astragal_kernel::LoopedFormula;
use clap::ValueEnum;
use serde_json::json;
use std::path::PathBuf;

const FILES: [&str; 4] = ["x.npy", "population.npy", HISTORY, PLOT];
const MOST_DIMENSIONS: u64 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Of `x[0]` and on, such as `(x[0] - 1)^2 + x[1]^2` or `sum(i, x[i]^2 - cos(5*x[i]))`
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// The number of coordinates [default: that of the bounds, if there are several]
    #[arg(long, value_name = "D", value_parser = positive_count, allow_negative_numbers = true)]
    dim: Option<u64>,
    /// The range of all coordinates, such as -5:5 or 0:2*pi. Or repeat it, once for each
    #[arg(long, value_name = "LO:HI", required = true, allow_hyphen_values = true)]
    bounds: Vec<String>,
    /// Coordinates that are whole numbers, counted from 0, or "all"
    #[arg(long, value_name = "I,J,...", value_delimiter = ',')]
    integer: Vec<String>,
    /// A constraint, such as `x[0] + x[1] <= 1` or `x[0] * x[1] == 2`
    #[arg(long, value_name = "CONSTRAINT", allow_hyphen_values = true)]
    subject_to: Vec<String>,
    /// A named constant, such as a=2
    #[arg(long = "let", value_name = "NAME=VALUE")]
    constants: Vec<String>,
    /// How to search
    #[arg(long, default_value = "de")]
    algorithm: Algorithm,
    /// The kind of swarm or of differential evolution [default: global, or adaptive]
    #[arg(long)]
    variant: Option<Variant>,
    /// A table or .npy file of points for the first generation, one in each row
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    /// The float type of the coordinates and the formula
    #[arg(long, default_value = "f64")]
    precision: PrecisionFlag,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum Algorithm {
    /// Differential evolution
    De,
    /// A particle swarm
    Pso,
    /// A genetic algorithm
    Ga,
}

#[derive(Clone, Copy, ValueEnum)]
enum Variant {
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

impl Arguments {
    fn ranges(&self, constants: &Constants) -> Result<Vec<(f64, f64)>, Failure> {
        let range = |text: &String| {
            let ends = text.split_once(':').ok_or_else(|| "expected LO:HI, such as -5:5".to_owned());
            let ends = ends.and_then(|(low, high)| Ok((constants.value(low)?, constants.value(high)?)));
            ends.map_err(|problem| Failure::of_flag("bounds", text, problem))
        };
        let ranges = self.bounds.iter().map(range).collect::<Result<Vec<_>, _>>()?;
        let problem = match (self.dim, &ranges[..]) {
            (Some(dimension), _) if dimension > MOST_DIMENSIONS => {
                format!("--dim is {dimension}, and may be up to {MOST_DIMENSIONS}")
            }
            (Some(dimension), &[range]) => return Ok(vec![range; dimension as usize]),
            (None, [_]) => "--dim must give the number of coordinates".into(),
            (Some(dimension), _) if dimension != ranges.len() as u64 => {
                format!(
                    "there are {} --bounds for {dimension} coordinates; give one for all, or one for each",
                    ranges.len()
                )
            }
            _ => return Ok(ranges),
        };
        Err(Failure::Input(problem))
    }

    fn integers(&self, dimension: usize) -> Result<Vec<usize>, Failure> {
        if self.integer == ["all"] {
            return Ok((0..dimension).collect());
        }
        let coordinate = |text: &String| {
            text.trim().parse().map_err(|_| {
                Failure::of_flag("integer", text, "expected a coordinate's number, or just \"all\"")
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
        genome: Reals<F>,
        ranges: &[(f64, f64)],
    ) -> Result<Optimizer<Reals<F>>, Failure> {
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
                return Err(Failure::Input(format!(
                    "--algorithm {} has no variant {}",
                    name_of(algorithm),
                    name_of(variant)
                )));
            }
        };
        let optimizer = self.search.resize(optimizer?, Optimizer::with_population)?;
        let Some(path) = &self.start else { return Ok(optimizer) };
        let mut rows =
            table_input::read(&self.table.reader(COPIES)?, path, self.common.out.as_deref(), &FILES)?.values;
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
        started.map_err(|error| Failure::of_file(path, error))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match arguments.precision {
        PrecisionFlag::F32 => run_in::<f32>(arguments),
        PrecisionFlag::F64 => run_in::<f64>(arguments),
    }
}

fn run_in<F: Real + NpyElement>(arguments: &Arguments) -> Result<(), Failure> {
    let constants = Constants::new(&arguments.constants)?;
    let ranges = arguments.ranges(&constants)?;
    let (dimension, integers) = (ranges.len(), arguments.integers(ranges.len())?);
    let variables = constants.variables.clone().vector("x", dimension);
    let formula = LoopedFormula::parse(&arguments.formula, &variables)
        .map_err(|error| Failure::Input(error.to_string()))?;
    let Constraints { inequalities, equalities } = Constraints::new(&arguments.subject_to, &variables)?;

    let optimizer =
        arguments.optimizer(Reals::<F>::new(&ranges)?.with_integers(integers.iter().copied())?, &ranges)?;
    let budget = arguments.search.budget(optimizer.population(), 10_000 * dimension.min(100) as u64);
    let job = optimizer.job(
        Seed::new(arguments.common.seed),
        &Objective::formula_with_equalities(&formula, &inequalities, &equalities),
        budget.stop(),
    )?;
    let mut solving = Solving::start(&arguments.common)?;
    let solution = solving.solve(&job, Task::new("search").up_to(budget.evaluations))?.0;

    let (score, x) = (solution.score, Vec::from_iter(solution.best.iter().map(|x| x.to_f64())));
    if score.value.is_nan() {
        return Err(Failure::Input(format!(
            "the formula or a constraint is NaN at all {} points that were tried",
            solution.evaluations
        )));
    }
    let mut lines = vec![("best", rounded(score.value)), ("x", first_few(x.iter().map(|&x| rounded(x))))];
    if !score.is_feasible() {
        lines.push(("violation", rounded(score.violation)));
    }
    let report = Report {
        settings: json!({
            "formula": arguments.formula,
            "dim": dimension,
            "bounds": ranges[..arguments.bounds.len()],
            "integer": integers,
            "subject_to": arguments.subject_to,
            "let": constants.values,
            "algorithm": name_of(arguments.algorithm),
            "variant": arguments.variant().map(name_of),
            "start": arguments.start.as_ref().map(|path| path.to_string_lossy()),
            "precision": arguments.precision.name(),
        }),
        results: json!({ "best": number_json(score.value), "x": x, "feasible": score.is_feasible(), "violation": number_json(score.violation) }),
        digest: solution.digest(),
        lines,
    };
    let has_failed = !score.is_feasible() && !solving.has_stopped_short();
    solving.conclude(budget.report(&solution, report), |folder| {
        write_npy(&folder.join(FILES[0]), &solution.best)?;
        write_npy(&folder.join(FILES[1]), &solution.population)?;
        write_history(folder, &solution, "value")
    })?;
    match has_failed {
        true => Err(Failure::Input(
            "no point was found that meets the constraints, and the one reported only comes nearest. Check that they can \
             all hold within --bounds, or raise --evaluations"
                .into(),
        )),
        false => Ok(()),
    }
}
