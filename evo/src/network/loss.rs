//! The loss of many networks on all examples. The twin is `loss.cu`.
//!
//! The twins sum each tile of examples, by adding its second half to its first until one number is left. A kernel in the
//! language then sums the tiles.

use super::layers::{Activation, Shape, TILE, Tile, tiles};
use crate::error::require;
use crate::{Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Digest, Function, Hasher, Job, LaunchConfig, Module, Seed};
use astragal_kernel::{Kernel, Native, Val};
use ndarray::Array2;
use rayon::prelude::*;

/// A GPU's blocks, unless their activations would take more values than this.
const MOST_BLOCKS: usize = 2048;
const MOST_ACTIVATIONS: usize = 1 << 27;

#[derive(Debug)]
pub(super) struct Examples<F> {
    rows: usize,
    inputs: Vec<Tile<F>>,
    /// A column of class numbers, or one for each output.
    targets: Vec<Tile<F>>,
    classifies: bool,
}

impl<F: Real> Examples<F> {
    pub(super) fn new(inputs: &Array2<f64>, targets: &Array2<f64>, classifies: bool) -> Result<Self> {
        let rows = inputs.nrows();
        require!(rows <= 1 << 30, "there are {rows} examples, and at most 2^30 are allowed");
        Ok(Self { rows, inputs: tiles(inputs)?, targets: tiles(targets)?, classifies })
    }

    pub(super) fn digest(&self) -> Digest {
        let [inputs, targets] =
            [&self.inputs, &self.targets].map(|tiles| bytemuck::cast_slice(tiles.as_flattened()));
        Hasher::new()
            .integer(self.rows as u64)
            .integer(self.classifies.into())
            .bytes(inputs)
            .bytes(targets)
            .finish()
    }

    fn tiles(&self) -> usize {
        self.rows.div_ceil(TILE)
    }

    #[inline(always)]
    fn loss_of_tile(
        &self,
        shape: &Shape,
        weights: &[F],
        tile: usize,
        scratch: &mut [Vec<Tile<F>>; 2],
    ) -> f64 {
        let outputs = shape.forward(weights, &self.inputs[tile * shape.inputs..][..shape.inputs], scratch);
        let value = Val::<F, Native>::native;
        let mut losses = [Val::<F, Native>::ZERO; TILE];
        if self.classifies {
            let (mut peaks, classes) = (outputs[0].map(value), &self.targets[tile]);
            outputs
                .iter()
                .for_each(|output| (0..TILE).for_each(|row| peaks[row] = peaks[row].max(value(output[row]))));
            for output in outputs {
                for row in 0..TILE {
                    losses[row] += (value(output[row]) - peaks[row]).exp();
                }
            }
            for row in 0..TILE {
                losses[row] =
                    losses[row].ln() + (peaks[row] - value(outputs[classes[row].to_f64() as usize][row]));
            }
        } else {
            for (output, target) in outputs.iter().zip(&self.targets[tile * outputs.len()..]) {
                for row in 0..TILE {
                    let error = value(output[row]) - value(target[row]);
                    losses[row] = error.mul_add(error, losses[row]);
                }
            }
        }
        let mut sums = losses.map(|loss| loss.get().to_f64());
        sums[(self.rows - tile * TILE).min(TILE)..].fill(0.0);
        for half in (0..TILE.ilog2()).rev().map(|level| 1 << level) {
            (0..half).for_each(|row| sums[row] += sums[row + half]);
        }
        sums[0]
    }
}

fn source<F: Real>() -> Result<String> {
    let traced = |name, body: &dyn Fn(Val<F>, Val<u32>) -> Val<F>| {
        astragal_kernel::Function::trace(name, |_, (x, code)| body(x, code))
    };
    let activate = traced("activate", &|x, code| {
        Activation::ALL.iter().fold(x, |result, &activation| {
            code.eq(activation as u32).choose(|| activation.apply(x), || result)
        })
    })?;
    let exp = astragal_kernel::Function::trace("our_exp", |_, x: Val<F>| x.exp())?;
    let ln = astragal_kernel::Function::trace("our_ln", |_, x: Val<F>| x.ln())?;
    let real = format!("typedef astragal::f{} Real;\n", 8 * size_of::<F>());
    Ok([activate.cuda(), exp.cuda(), ln.cuda(), &real, include_str!("loss.cu")].concat())
}

pub(super) struct Loss<'p, F: Real> {
    shape: &'p Shape,
    examples: &'p Examples<F>,
    decay: f64,
    total: Kernel,
    gpu: Option<OnGpu<F>>,
}

struct OnGpu<F: Real> {
    function: Function,
    /// The units and the activation of each layer.
    layers: Buffer<u32>,
    inputs: Buffer<F>,
    targets: Buffer<F>,
    /// Two layers for each block.
    activations: Buffer<F>,
}

impl<'p, F: Real> Loss<'p, F> {
    pub(super) fn new(
        shape: &'p Shape,
        examples: &'p Examples<F>,
        decay: f64,
        device: &Device,
    ) -> Result<Self> {
        let total = Kernel::trace("network loss", |k| {
            let member = k.item().cast::<u32>();
            let (weights, of_tiles) = (k.array::<F, 2>("weights"), k.array::<f64, 2>("tiles"));
            let fit =
                k.sum(of_tiles.extent(1), |tile| of_tiles.get([member, tile])) / k.param::<f64>("examples");
            let size = k.sum(weights.extent(1), |gene| weights.get([member, gene]).cast::<f64>().square());
            (0u32..)
                .zip([size.mul_add(k.param::<f64>("decay"), fit), Val::ZERO])
                .for_each(|(column, number)| k.rows("scores").set(column, number));
        })?;
        let on_gpu = || -> Result<_> {
            Module::compile(device, total.cuda())?;
            let layers: Vec<_> =
                shape.layers.iter().flat_map(|layer| [layer.units as u32, layer.activation as u32]).collect();
            let of_block = 2 * shape.widest() * TILE;
            Ok(OnGpu {
                function: Module::compile(device, &source::<F>()?)?.function("loss")?,
                layers: Buffer::from_slice(device, &layers)?,
                inputs: Buffer::from_slice(device, examples.inputs.as_flattened())?,
                targets: Buffer::from_slice(device, examples.targets.as_flattened())?,
                activations: Buffer::zeros(
                    device,
                    &[(MOST_ACTIVATIONS / of_block).min(MOST_BLOCKS), of_block],
                )?,
            })
        };
        Ok(Self { shape, examples, decay, gpu: device.is_gpu().then(on_gpu).transpose()?, total })
    }

    pub(super) fn run(&mut self, weights: &Buffer<F>, scores: &mut Buffer<f64>) -> Result<()> {
        let (device, size, genes) = (weights.device(), weights.shape()[0], weights.shape()[1]);
        let (Self { shape, examples, .. }, tiles) = (&*self, self.examples.tiles());
        let (shape, examples) = (*shape, *examples);
        require!(
            genes == shape.weights(),
            "there are {genes} genes for {} weights and biases",
            shape.weights()
        );
        let mut of_tiles = Buffer::<f64>::zeros(device, &[size, tiles])?;
        if let Some(OnGpu { function, layers, inputs, targets, activations }) = &mut self.gpu {
            let numbers = [
                genes,
                examples.rows,
                shape.inputs,
                shape.layers.len(),
                shape.widest(),
                examples.classifies.into(),
            ];
            device.in_short_launches(size * tiles, genes * TILE, |tasks| {
                let blocks = tasks.len().min(activations.shape()[0]) as u32;
                let mut arguments = vec![
                    weights.into(),
                    (&*layers).into(),
                    (&*inputs).into(),
                    (&*targets).into(),
                    (&mut *activations).into(),
                    (&mut of_tiles).into(),
                    (tasks.start as u64).into(),
                    (tasks.end as u64).into(),
                ];
                arguments.extend(numbers.map(|number| astragal_gpu_runtime::Arg::from(number as u32)));
                let config =
                    LaunchConfig { grid: [blocks, 1, 1], block: [TILE as u32, 1, 1], shared_bytes: 0 };
                // SAFETY: these are the parameters of `loss`, all sized from one shape, and class numbers are below the outputs.
                unsafe { function.launch(&device.stream(), config, &arguments) }
            })?;
        } else {
            let weights = weights.as_slice().expect("it is on the CPU");
            let sums = of_tiles.as_mut_slice().expect("it is on the CPU").par_iter_mut().enumerate();
            let work = |scratch: &mut _, (task, sum): (usize, &mut f64)| {
                *sum = Native::accelerated(
                    #[inline(always)]
                    || {
                        examples.loss_of_tile(
                            shape,
                            &weights[task / tiles * genes..][..genes],
                            task % tiles,
                            scratch,
                        )
                    },
                );
                device.check_interrupt()
            };
            device.install(|| sums.try_for_each_init(Default::default, work))?;
        }
        let job = self
            .total
            .job(Seed::default(), 0..size as u64)
            .param("examples", examples.rows as f64)
            .param("decay", self.decay);
        Ok(job
            .array("weights", weights)
            .array("tiles", &of_tiles)
            .rows("scores", scores)
            .solve(device)
            .map(drop)?)
    }
}

#[test]
fn the_twin_compiles() {
    astragal_testing::assert_compiles(&source::<f32>().unwrap());
    astragal_testing::assert_compiles(&source::<f64>().unwrap());
}
