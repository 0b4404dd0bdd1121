//! Neurons that together stand for a vector, as in the Neural Engineering Framework.

use super::neuron::advance;
use super::spikes::{check_neurons, run_trains, trace_train};
use super::{Lif, Spikes, check_dimensions, check_entries};
use crate::Result;
use crate::error::require;
use astragal_blas::{Matrix, Svd, Truncation};
use astragal_gpu_runtime::{Buffer, Device, Seed, zeroed_vec};
use astragal_kernel::{Kernel, Val};
use ndarray::{Array2, ArrayView2, AsArray, Ix2};

const CONSTANTS: [&str; 3] = ["leak", "membrane", "refractory"];

/// Leaky integrate-and-fire neurons, each with the current gain x (encoder . input) + bias.
///
/// ```
/// use astragal_gpu_runtime::Device;
/// use astragal_learn::spiking::{Ensemble, Lif};
/// use ndarray::{Array2, array};
///
/// // Sixty neurons square a number.
/// let encoders = Array2::from_shape_fn((60, 1), |(neuron, _)| if neuron % 2 == 0 { 1.0 } else { -1.0 });
/// let intercepts: Vec<_> = (0..60).map(|neuron| f64::from(neuron) / 32.0 - 0.95).collect();
/// let ensemble = Ensemble::new(Lif::default(), &encoders, &[300.0; 60], &intercepts)?;
/// let points = Array2::from_shape_fn((201, 1), |(point, _)| point as f32 / 100.0 - 1.0);
/// let decoders = ensemble.decoders(&points, &(&points * &points), 0.05)?;
///
/// let spikes = ensemble.simulate(&Device::auto().0, &array![[-0.7]], 500)?;
/// assert!((spikes.decode(&decoders, 0.05)?[[499, 0]] - 0.49).abs() < 0.03);
/// # Ok::<(), astragal_learn::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Ensemble {
    neuron: Lif,
    encoders: Array2<f32>,
    gains: Vec<f32>,
    biases: Vec<f32>,
}

impl Ensemble {
    /// Each neuron has a row of `encoders`, usually of length 1. It starts to fire where encoder . input is its intercept,
    /// from -1 to below 1, and has its maximum rate in hertz where that is 1.
    pub fn new<'a>(
        neuron: Lif,
        encoders: impl AsArray<'a, f32, Ix2>,
        max_rates: &[f64],
        intercepts: &[f64],
    ) -> Result<Self> {
        let encoders = encoders.into();
        let counts = [encoders.nrows(), max_rates.len(), intercepts.len()];
        neuron.check()?;
        check_neurons(counts[0])?;
        check_dimensions("the encoders", encoders.ncols())?;
        require!(
            counts == [counts[0]; 3],
            "each neuron needs an encoder, a maximum rate and an intercept, and there are {counts:?} of them"
        );
        check_entries("the encoders", encoders)?;
        let tune = |(&max_rate, &intercept)| neuron.gain_and_bias(max_rate, intercept);
        let (gains, biases) = max_rates.iter().zip(intercepts).map(tune).collect::<Result<_>>()?;
        Ok(Self { neuron, encoders: encoders.to_owned(), gains, biases })
    }

    /// Each neuron's gain.
    pub fn gains(&self) -> &[f32] {
        &self.gains
    }

    /// Each neuron's current without input, in units of its threshold.
    pub fn biases(&self) -> &[f32] {
        &self.biases
    }

    fn check_inputs(&self, what: &str, inputs: ArrayView2<'_, f32>) -> Result<()> {
        let (ours, theirs) = (self.encoders.ncols(), inputs.ncols());
        require!(ours == theirs, "the encoders have {ours} dimensions, and {what} {theirs}");
        require!(inputs.nrows() > 0, "{what} need at least one row");
        check_entries(what, inputs)
    }

    /// The steady rates in hertz: a row for each row of `points`, and a column for each neuron.
    pub fn rates<'a>(&self, points: impl AsArray<'a, f32, Ix2>) -> Result<Array2<f64>> {
        let points = points.into();
        self.check_inputs("the points", points)?;
        let shape = (points.nrows(), self.gains.len());
        let mut rates = zeroed_vec(shape.0.saturating_mul(shape.1))?;
        for (point, rates) in points.rows().into_iter().zip(rates.chunks_exact_mut(shape.1)) {
            for (neuron, rate) in rates.iter_mut().enumerate() {
                let terms = self.encoders.row(neuron).into_iter().zip(point);
                let drive: f64 = terms.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
                *rate =
                    self.neuron.rate(f64::from(self.gains[neuron]) * drive + f64::from(self.biases[neuron]));
            }
        }
        Ok(Array2::from_shape_vec(shape, rates).expect("the length fits"))
    }

    /// The weights on the rates that best give each row of `targets` at that row of `points`, in a row for each neuron.
    ///
    /// They come from the pseudo-inverse of the rates, on the CPU. `noise`, from 0 to 1, is how uncertain a rate is as a
    /// share of the highest one: singular values below noise x highest rate x sqrt(points) are left out.
    pub fn decoders<'a>(
        &self,
        points: impl AsArray<'a, f32, Ix2>,
        targets: impl AsArray<'a, f32, Ix2>,
        noise: f64,
    ) -> Result<Array2<f32>> {
        let (points, targets, cpu) = (points.into(), targets.into(), Device::cpu());
        let count = points.nrows();
        require!((0.0..=1.0).contains(&noise), "the noise must be 0 to 1, not {noise}");
        require!(count == targets.nrows(), "there are {count} points, and {} targets", targets.nrows());
        check_dimensions("the targets", targets.ncols())?;
        check_entries("the targets", targets)?;
        let rates = self.rates(points)?;
        let highest = rates.fold(0.0, |highest: f64, &rate| highest.max(rate));
        let truncation = Truncation::new().with_smallest(noise.max(1e-12) * highest * (count as f64).sqrt());
        let svd = Svd::new(&Matrix::<f64>::from_array(&cpu, &rates)?)?;
        require!(
            svd.rank(truncation)? > 0,
            "at these points no rate stands out of a noise of {noise}, so nothing can be decoded"
        );
        let decoders = svd.least_squares(&Matrix::from_array(&cpu, targets)?, truncation)?;
        Ok(decoders.to_array()?.mapv(|decoder| decoder as f32))
    }

    /// The spikes of 1 to 1e8 steps from rest. `inputs` has a row for each step, and its last row holds for all later steps.
    pub fn simulate<'a>(
        &self,
        device: &Device,
        inputs: impl AsArray<'a, f32, Ix2>,
        steps: u32,
    ) -> Result<Spikes> {
        let (inputs, kernel, neurons) = (inputs.into(), kernel()?, self.gains.len());
        self.check_inputs("the inputs", inputs)?;
        let job = kernel
            .job(Seed::default(), 0..neurons as u64)
            .array("inputs", Buffer::<f32>::from_array(device, inputs)?)
            .array("encoders", Buffer::<f32>::from_array(device, &self.encoders)?)
            .array("gains", Buffer::from_slice(device, &self.gains)?)
            .array("biases", Buffer::from_slice(device, &self.biases)?);
        let constants = CONSTANTS.into_iter().zip(self.neuron.constants());
        let job = constants.fold(job, |job, (name, value)| job.param(name, value));
        run_trains(job, device, [inputs.nrows(), neurons], steps, self.neuron.time_step)
    }
}

fn kernel() -> Result<Kernel> {
    Ok(Kernel::trace("ensemble", |k| {
        let [inputs, encoders] = ["inputs", "encoders"].map(|name| k.array::<f32, 2>(name));
        let neuron = k.item().cast::<u32>();
        let [gain, bias] = ["gains", "biases"].map(|name| k.array::<f32, 1>(name).get([neuron]));
        let (constants, state) = (CONSTANTS.map(|name| k.param::<f32>(name)), k.var([Val::<f32>::ZERO; 2]));
        trace_train(k, |row| {
            let drive = k.var(0f32);
            k.for_range(0, encoders.extent(1), |column: Val<u32>| {
                drive.update(|sum| encoders.get([neuron, column]).mul_add(inputs.get([row, column]), sum));
            });
            let (next, spiked) = advance(constants, gain.mul_add(drive.get(), bias), state.get());
            state.set(next);
            spiked
        });
    })?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernel_compiles() {
        astragal_testing::assert_compiles(super::kernel().unwrap().cuda());
    }
}
