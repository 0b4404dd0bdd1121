//! Filling arrays with random numbers, and Numba's generator states.

use crate::memory::{Loan, Tensor};
use crate::waiting::device;
use crate::{OrRaise, bad_setting};
use astragal_gpu_runtime::{Element, Seed};
use astragal_kernel::Float;
use astragal_rng::{Distribution, Generator};
use astragal_solvers::Result;
use pyo3::prelude::*;

fn pour<T: Element>(law: Distribution<T>, target: &Loan, seed: u64, first: u64) -> Result<()> {
    // SAFETY: the buffer is dropped here.
    let mut buffer = unsafe { target.buffer() }?;
    device(None)?.install(|| law.fill(&mut buffer, Seed::new(seed), first))?;
    Ok(buffer.device().stream().synchronize()?)
}

fn of_floats<F: Float>(law: &str, [a, b]: [f64; 2]) -> Result<Distribution<F>> {
    Ok(match law {
        "uniform" => Distribution::uniform(a, b),
        "normal" => Distribution::normal(a, b),
        "lognormal" => Distribution::log_normal(a, b),
        "exponential" => Distribution::exponential(a),
        "gamma" => Distribution::gamma(a, b),
        _ => return Err(bad_setting(format!("{law} cannot fill an array of floats"))),
    }?)
}

/// Fills an array with the values of a law from number `first` on. Each law takes its parameters from one of the two lists.
#[pyfunction]
pub(crate) fn fill(
    py: Python<'_>,
    target: Loan,
    law: &str,
    reals: [f64; 2],
    wholes: [i64; 2],
    seed: u64,
    first: u64,
) -> PyResult<()> {
    let fill = || match (&target.element[..], law) {
        ("f32", _) => pour(of_floats::<f32>(law, reals)?, &target, seed, first),
        ("f64", _) => pour(of_floats::<f64>(law, reals)?, &target, seed, first),
        ("u8", "bernoulli") => pour(Distribution::bernoulli(reals[0])?, &target, seed, first),
        ("i64", "integers") => pour(Distribution::integers(wholes[0]..wholes[1])?, &target, seed, first),
        ("i64", "poisson") => pour(Distribution::<i64>::poisson(reals[0])?, &target, seed, first),
        ("i64", "binomial") => {
            pour(Distribution::<i64>::binomial(wholes[0] as u64, reals[1])?, &target, seed, first)
        }
        (element, _) => Err(bad_setting(format!("{law} cannot fill an array of {element}"))),
    };
    py.detach(fill).or_raise()
}

/// Two words for each of Numba's states from `first` to before `end`.
#[pyfunction]
pub(crate) fn numba_states(
    py: Python<'_>,
    seed: u64,
    first: u64,
    end: u64,
    gpu: Option<usize>,
) -> PyResult<Tensor> {
    py.detach(|| {
        let states =
            std::sync::Arc::new(Generator::Numba.states(&device(gpu)?, Seed::new(seed), first..end)?);
        Tensor::within(states.clone(), states.buffer())
    })
    .or_raise()
}
