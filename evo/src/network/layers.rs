//! The layers of a network, and a pass through them.

use crate::error::require;
use crate::{Real, Reals, Result};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::{Float, Mode, Native, Val};
use serde::{Deserialize, Serialize};

/// Examples that go through a network together.
pub(super) const TILE: usize = 128;

/// A value for each example of a tile.
pub(super) type Tile<F> = [F; TILE];

const MOST_WEIGHTS: u128 = 1 << 24;
const MOST_UNITS: usize = 1 << 16;

/// What a unit makes of its weighted sum x.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activation {
    /// The identity: x itself.
    Identity,
    /// The rectifier, max(x, 0).
    Relu,
    /// The hyperbolic tangent, tanh x.
    Tanh,
    /// 1 / (1 + exp(-x)).
    Sigmoid,
}

impl Activation {
    /// All activations. Their places are their codes, in fingerprints and on a GPU.
    pub(super) const ALL: [Self; 4] = [Self::Identity, Self::Relu, Self::Tanh, Self::Sigmoid];

    #[inline(always)]
    pub(super) fn apply<F: Float, M: Mode>(self, x: Val<F, M>) -> Val<F, M> {
        match self {
            Self::Identity => x,
            Self::Relu => x.le(0.0).select(Val::ZERO, x),
            Self::Tanh => x.tanh(),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        }
    }
}

/// Units that each see all of the layer before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layer {
    /// The number of units, from 1 to 65,536.
    pub units: usize,
    /// The activation of all the layer's units.
    pub activation: Activation,
}

impl Layer {
    /// A layer of so many units.
    pub fn new(units: usize, activation: Activation) -> Self {
        Self { units, activation }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shape {
    pub inputs: usize,
    /// The last is the output.
    pub layers: Vec<Layer>,
}

impl Shape {
    pub(super) fn new(inputs: usize, hidden: &[Layer], outputs: usize) -> Result<Self> {
        Self { inputs, layers: [hidden, &[Layer::new(outputs, Activation::Identity)]].concat() }.checked()
    }

    pub(super) fn checked(self) -> Result<Self> {
        require!(self.inputs > 0 && !self.layers.is_empty(), "a network needs at least 1 input and 1 layer");
        for Layer { units, .. } in &self.layers {
            require!((1..=MOST_UNITS).contains(units), "a layer has 1 to {MOST_UNITS} units, not {units}");
        }
        let weights: u128 =
            self.with_inputs().map(|(inputs, layer)| (inputs as u128 + 1) * layer.units as u128).sum();
        require!(
            weights <= MOST_WEIGHTS,
            "the network has {weights} weights and biases, and may have {MOST_WEIGHTS}"
        );
        Ok(self)
    }

    /// Each layer, after the number of its inputs.
    pub(super) fn with_inputs(&self) -> impl Iterator<Item = (usize, Layer)> {
        [self.inputs]
            .into_iter()
            .chain(self.layers.iter().map(|layer| layer.units))
            .zip(self.layers.iter().copied())
    }

    pub(super) fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].units
    }

    pub(super) fn widest(&self) -> usize {
        self.layers.iter().map(|layer| layer.units).max().unwrap_or(0)
    }

    pub(super) fn weights(&self) -> usize {
        self.with_inputs().map(|(inputs, layer)| (inputs + 1) * layer.units).sum()
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        hasher.integer(self.inputs as u64);
        self.layers
            .iter()
            .for_each(|layer| _ = hasher.integer(layer.units as u64).integer(layer.activation as u64));
    }

    pub(super) fn genome<F: Real>(&self) -> Result<Reals<F>> {
        /// Far beyond any weight that scaled inputs call for.
        const BOUND: f64 = 1000.0;
        let (mut ranges, mut groups) = (Vec::new(), Vec::new());
        let units =
            self.with_inputs().flat_map(|(inputs, layer)| std::iter::repeat_n((inputs, layer), layer.units));
        for (unit, (inputs, layer)) in (0..).zip(units) {
            let fan = if layer.activation == Activation::Relu { inputs } else { inputs + layer.units };
            let reach = (6.0 / fan as f64).sqrt();
            ranges.resize(ranges.len() + inputs + 1, (-reach, reach));
            groups.resize(ranges.len(), unit);
        }
        Reals::new(&vec![(-BOUND, BOUND); ranges.len()])?.with_start_ranges(&ranges)?.with_groups(&groups)
    }

    /// The outputs for a tile of inputs. A unit starts from its bias, and adds its inputs in order with fused products.
    #[inline(always)]
    pub(super) fn forward<'s, F: Real>(
        &self,
        mut weights: &[F],
        inputs: &[Tile<F>],
        [last, next]: &'s mut [Vec<Tile<F>>; 2],
    ) -> &'s [Tile<F>] {
        for (depth, (fan_in, layer)) in self.with_inputs().enumerate() {
            let below = if depth == 0 { inputs } else { &last[..] };
            next.clear();
            for _ in 0..layer.units {
                let unit = weights.split_off(..fan_in + 1).expect("there are weights for each unit");
                let mut sums = [unit[fan_in]; TILE];
                for (&weight, values) in unit.iter().zip(below) {
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum = Val::native(value).mul_add(Val::native(weight), Val::native(*sum)).get();
                    }
                }
                // With the choice outside, each loop is vectorised.
                match layer.activation {
                    Activation::Identity => {}
                    Activation::Relu => activate(Activation::Relu, &mut sums),
                    Activation::Tanh => activate(Activation::Tanh, &mut sums),
                    Activation::Sigmoid => activate(Activation::Sigmoid, &mut sums),
                }
                next.push(sums);
            }
            std::mem::swap(last, next);
        }
        last
    }
}

#[inline(always)]
fn activate<F: Real>(activation: Activation, sums: &mut Tile<F>) {
    for sum in sums {
        *sum = activation.apply::<F, Native>(Val::native(*sum)).get();
    }
}

/// The rows of a table in tiles, each with all columns in turn. The last is filled up with zeros.
pub(super) fn tiles<F: Real>(table: &ndarray::Array2<f64>) -> Result<Vec<Tile<F>>> {
    let columns = table.ncols();
    let mut tiles: Vec<Tile<F>> = astragal_gpu_runtime::zeroed_vec(table.nrows().div_ceil(TILE) * columns)?;
    table.indexed_iter().for_each(|((row, column), &value)| {
        tiles[row / TILE * columns + column][row % TILE] = F::from_f64(value)
    });
    Ok(tiles)
}
