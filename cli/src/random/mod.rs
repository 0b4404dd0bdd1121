//! `astragal random`.

mod arguments;
mod precision;
mod raw;
mod summary;

pub(crate) use arguments::Arguments;

use crate::console::note;
use crate::console::progress_bar;
use crate::failure::Failure;
use crate::options::PrecisionFlag;
use crate::solving::{Report, Solving, extend};
use arguments::Kind;
use astragal_files::{NpyElement, write_npy_in_parts};
use astragal_gpu_runtime::{Buffer, Element, Seed};
use astragal_kernel::{Float, Stored};
use astragal_rng::{Choice, Distribution, Shuffle, Sobol};
use serde_json::{Value, json};
use summary::{Summary, Widen};

/// Values are made, looked at and written about so many at a time, so that an array need not fit in memory.
const PART: usize = 1 << 24;

const MOST_VALUES: u64 = 1 << 40;

/// Fills rows of `width` values, given the seed and the number of the first row.
struct Source<T: Element> {
    width: usize,
    fill: Box<Fill<T>>,
}

type Fill<T> = dyn Fn(&mut Buffer<T>, Seed, u64) -> astragal_rng::Result<()>;

impl<T: Element> Source<T> {
    fn new(
        width: usize,
        fill: impl Fn(&mut Buffer<T>, Seed, u64) -> astragal_rng::Result<()> + 'static,
    ) -> Self {
        Self { width, fill: Box::new(fill) }
    }

    fn of(distribution: Distribution<T>, width: usize) -> Self {
        Self::new(width, move |buffer, seed, row| distribution.fill(buffer, seed, row * width as u64))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.raw {
        return raw::run(arguments);
    }
    let (kind, mut given) = (arguments.kind(), arguments.parameters());
    let last = u32::try_from(arguments.shape.last().copied().unwrap_or(1));
    let last = || last.map_err(|_| Failure::Input("the last axis can have at most 2^32 - 1 elements".into()));
    match kind {
        Kind::Bernoulli => deliver(
            arguments,
            Source::of(Distribution::bernoulli(given.real("p", Some(0.5))?)?, 1),
            given.finish()?,
        ),
        Kind::Binomial => {
            let counts = Distribution::<i64>::binomial(given.count("n")?, given.real("p", Some(0.5))?)?;
            deliver(arguments, Source::of(counts, 1), given.finish()?)
        }
        Kind::Poisson => deliver(
            arguments,
            Source::of(Distribution::<i64>::poisson(given.real("mean", Some(1.0))?)?, 1),
            given.finish()?,
        ),
        Kind::Integers => {
            let range = given.integer("low", Some(0))?..given.integer("high", None)?;
            deliver(arguments, Source::of(Distribution::integers(range)?, 1), given.finish()?)
        }
        Kind::Choice => deliver(
            arguments,
            Source::of(Distribution::choice(&Choice::new(&given.list("weights")?)?), 1),
            given.finish()?,
        ),
        Kind::Permutation | Kind::Subset => {
            let arrangement = match kind {
                Kind::Subset => {
                    let too_many = |_| Failure::Input("--n can be at most 2^32 - 1 for a subset".into());
                    Shuffle::subset(given.count("n")?.try_into().map_err(too_many)?, last()?)?
                }
                _ => Shuffle::permutation(last()?),
            };
            deliver(
                arguments,
                Source::new(last()? as usize, move |rows, seed, first| arrangement.fill(rows, seed, first)),
                given.finish()?,
            )
        }
        _ => match arguments.precision.map_or_else(|| precision::default_for(arguments), Ok)? {
            PrecisionFlag::F32 => floats::<f32>(arguments),
            PrecisionFlag::F64 => floats::<f64>(arguments),
        },
    }
}

fn floats<F: Float + Stored + NpyElement + Widen>(arguments: &Arguments) -> Result<(), Failure> {
    let (mut given, last) = (arguments.parameters(), arguments.shape.last().copied().unwrap_or(1) as usize);
    let mut real = |name, default| given.real(name, default);
    let source = match arguments.kind() {
        Kind::Uniform => {
            Source::of(Distribution::<F>::uniform(real("low", Some(0.0))?, real("high", Some(1.0))?)?, 1)
        }
        Kind::Normal => {
            Source::of(Distribution::normal(real("mean", Some(0.0))?, real("std", Some(1.0))?)?, 1)
        }
        Kind::LogNormal => {
            Source::of(Distribution::log_normal(real("mu", Some(0.0))?, real("sigma", Some(1.0))?)?, 1)
        }
        Kind::Exponential => Source::of(Distribution::exponential(real("rate", Some(1.0))?)?, 1),
        Kind::Gamma => Source::of(Distribution::gamma(real("alpha", None)?, real("scale", Some(1.0))?)?, 1),
        Kind::Circle if last == 2 => Source::of(Distribution::circle(), last),
        Kind::Sphere if last == 3 => Source::of(Distribution::sphere(), last),
        Kind::Circle | Kind::Sphere => {
            return Err(Failure::Input(format!(
                "a circle needs a last axis of 2 and a sphere one of 3, and the shape is {:?}",
                arguments.shape
            )));
        }
        _ => {
            // A single axis counts points.
            let dimensions = if arguments.shape.len() == 1 { 1 } else { last };
            let sobol = Sobol::new(dimensions)?;
            if arguments.values() / dimensions as u64 > 1 << 32 {
                return Err(Failure::Input("there are only 2^32 Sobol points".into()));
            }
            Source::new(dimensions, move |points, seed, first| sobol.fill(points, seed, first))
        }
    };
    deliver(arguments, source, given.finish()?)
}

fn deliver<T: Element + NpyElement + Widen>(
    arguments: &Arguments,
    source: Source<T>,
    parameters: Value,
) -> Result<(), Failure> {
    let Arguments { shape, common, .. } = arguments;
    if arguments.values() > MOST_VALUES {
        return Err(Failure::Input(format!("the shape {shape:?} has more than 2^40 elements")));
    }
    let (name, element) = (arguments.name(), std::any::type_name::<T>());
    if arguments.precision.is_some_and(|precision| precision.name() != element) {
        return Err(Failure::Input(format!("{name} gives whole numbers, and so takes no --precision")));
    }
    let (seed, rows) = (Seed::new(common.seed), arguments.values() / source.width as u64);
    let mut solving = Solving::start(common)?;
    let mut buffer =
        Buffer::zeros(solving.device(), &[(PART / source.width).clamp(1, rows as usize), source.width])?;
    if solving.device().is_gpu() {
        // This compiles, outside the time of the solve.
        (source.fill)(&mut buffer, seed, 0)?;
    }

    let (mut summary, mut done, bar) = (Summary::default(), 0, progress_bar("random"));
    bar.set_length(rows);
    let mut next_part = || -> Result<Option<Vec<T>>, Failure> {
        if done == rows || solving.look_for_interrupt() {
            return Ok(None);
        }
        if rows - done < buffer.shape()[0] as u64 {
            buffer = Buffer::zeros(solving.device(), &[(rows - done) as usize, source.width])?;
        }
        solving.timed(|| Ok((source.fill)(&mut buffer, seed, done)?))?;
        done += buffer.shape()[0] as u64;
        bar.set_position(done);
        let values = buffer.to_vec()?;
        summary.add(&values);
        if summary.has_overflowed() {
            let remedy = if element == "f32" { "use --precision f64" } else { "scale the distribution down" };
            return Err(Failure::Input(format!("some values are beyond the range of {element}; {remedy}")));
        }
        Ok(Some(values))
    };
    let mut failure = Ok(());
    let parts = std::iter::from_fn(|| next_part().map_err(|error| failure = Err(error)).ok().flatten());
    let written = match &common.out {
        Some(folder) => write_npy_in_parts(&folder.join("random.npy"), shape, parts),
        None => {
            parts.for_each(drop);
            Ok(())
        }
    };
    bar.finish_and_clear();
    failure?;
    let whole = !solving.is_interrupted();
    match whole {
        true => written?,
        false => common.out.iter().for_each(|_| note("the array is not whole, and so is not written")),
    }

    let settings = extend(json!({ "distribution": name, "shape": shape, "type": element }), parameters);
    let lines = [vec![("array", format!("{name}, {element}, in shape {shape:?}"))], summary.lines()].concat();
    let report = Report { settings, results: summary.json(), digest: summary.digest(), lines };
    solving.conclude(
        report,
        |folder| if whole { summary.plot(&name, &folder.join("random.png")) } else { Ok(()) },
    )
}
