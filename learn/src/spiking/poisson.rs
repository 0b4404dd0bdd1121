//! Inputs that spike at random.

use super::spikes::{check_neurons, run_trains, trace_train};
use super::{Spikes, check_time_step};
use crate::Result;
use crate::error::require;
use astragal_gpu_runtime::{Buffer, Device, Seed};
use astragal_kernel::Kernel;
use astragal_rng::{Random, Stream};
use ndarray::{Array2, AsArray, Ix2};

/// Neurons that each spike in each step with the probability rate x time step, independently of all else.
///
/// ```
/// use astragal_gpu_runtime::{Device, Seed};
/// use astragal_learn::spiking::PoissonGroup;
/// use ndarray::array;
///
/// let group = PoissonGroup::new(&array![[0.0, 50.0, 1000.0]], 0.001)?;
/// let rates = group.simulate(&Device::auto().0, Seed::new(1), 100_000)?.rates();
/// assert!(rates[0] == 0.0 && (rates[1] - 50.0).abs() < 3.0 && rates[2] == 1000.0);
/// # Ok::<(), astragal_learn::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PoissonGroup {
    /// A neuron spikes if a random word is below this.
    bounds: Array2<u64>,
    time_step: f64,
}

impl PoissonGroup {
    /// `rates` is in hertz, from 0 to 1 / `time_step`. It has a column for each neuron and a row for each step, and the
    /// last row holds for all later steps. The time step is in seconds.
    pub fn new<'a>(rates: impl AsArray<'a, f64, Ix2>, time_step: f64) -> Result<Self> {
        let (rates, most) = (rates.into(), 1.0 / time_step);
        check_time_step(time_step)?;
        check_neurons(rates.ncols())?;
        require!(rates.nrows() > 0, "the rates need at least one row");
        for ((step, neuron), rate) in rates.indexed_iter() {
            require!(
                (0.0..=most).contains(rate),
                "the rate of neuron {neuron} in step {step} is {rate} Hz, and must be 0 to 1 / time step = {most} Hz"
            );
        }
        Ok(Self { bounds: rates.mapv(|rate| (rate * time_step * 4_294_967_296.0).round() as u64), time_step })
    }

    /// The spikes of 1 to 1e8 steps. A loop whose rates are not known ahead gives each of its calls a [`Seed::child`].
    pub fn simulate(&self, device: &Device, seed: Seed, steps: u32) -> Result<Spikes> {
        let (kernel, (rows, neurons)) = (kernel()?, self.bounds.dim());
        let bounds = Buffer::<u64>::from_array(device, &self.bounds)?;
        let job = kernel.job(seed, 0..neurons as u64).array("bounds", &bounds);
        run_trains(job, device, [rows, neurons], steps, self.time_step)
    }
}

fn kernel() -> Result<Kernel> {
    Ok(Kernel::trace("poisson_group", |k| {
        let (bounds, rng) = (k.array::<u64, 2>("bounds"), Stream::for_item(k, "poisson spikes"));
        trace_train(k, |row| rng.next_u32().cast::<u64>().lt(bounds.get([row, k.item().cast()])));
    })?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernel_compiles() {
        astragal_testing::assert_compiles(super::kernel().unwrap().cuda());
    }
}
