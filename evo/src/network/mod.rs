//! A dense network's weights as a genome.
//!
//! ```
//! use astragal_evo::Stop;
//! use astragal_evo::network::{Activation, Layer, NetworkProblem};
//! use astragal_gpu_runtime::{Digest, Device, Seed};
//! use ndarray::array;
//!
//! let inputs = array![[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
//! let labels = ["same", "differ", "differ", "same"];
//! let problem = NetworkProblem::<f32>::classification(&inputs, &labels, &[Layer::new(4, Activation::Tanh)])?;
//! let network = problem.solve(&Device::auto().0, Seed::new(1), Stop::generations(100))?.network;
//! assert_eq!(network.classify(&inputs)?, labels);
//! # Ok::<(), astragal_evo::Error>(())
//! ```

mod layers;
mod loss;
mod model;

pub use layers::{Activation, Layer};
pub use model::Network;

use crate::error::{require, require_size};
use crate::{
    Crossover, Error, Genetic, Genome, Mutation, Objective, Optimizer, Real, Reals, Result, SearchResult,
    Stop,
};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, Seed};
use layers::Shape;
use loss::{Examples, Loss};
use model::Scaling;
use ndarray::{Array2, ArrayView2, AsArray, Ix2};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A network to fit to examples, in `f32` or `f64`.
///
/// Inputs, and the targets of a regression, are scaled to mean 0 and variance 1. The loss is the mean over the examples,
/// plus the [decay](Self::with_decay) times the sum of the squared weights and biases.
#[derive(Debug, Clone)]
pub struct NetworkProblem<F: Real> {
    /// A network that has all but the weights.
    template: Network,
    examples: Arc<Examples<F>>,
    optimizer: Optimizer<Reals<F>>,
    decay: f64,
}

/// The best network found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NetworkResult<F: Real> {
    /// The best network found.
    pub network: Network,
    /// The search's record. A score is a loss.
    pub search: SearchResult<Reals<F>>,
}

impl<F: Real> NetworkResult<F> {
    /// A hash of every bit of this result.
    pub fn digest(&self) -> Digest {
        self.search.digest()
    }
}

impl<F: Real> NetworkProblem<F> {
    /// A network with these hidden layers that tells the label of each row. Its loss is the cross entropy of a softmax.
    pub fn classification<'a>(
        inputs: impl AsArray<'a, f64, Ix2>,
        labels: &[impl AsRef<str>],
        hidden: &[Layer],
    ) -> Result<Self> {
        let classes: Vec<_> =
            labels.iter().map(|label| label.as_ref()).collect::<BTreeSet<_>>().into_iter().collect();
        require!(
            classes.len() > 1,
            "a classification needs at least 2 different labels, and there are {}",
            classes.len()
        );
        let class =
            |(row, _)| classes.partition_point(|&class| class < AsRef::<str>::as_ref(&labels[row])) as f64;
        let (inputs, targets) = (inputs.into(), Array2::from_shape_fn((labels.len(), 1), class));
        let shape = Shape::new(inputs.ncols(), hidden, classes.len())?;
        Self::new(
            Network::template(
                shape,
                Scaling::of("input", inputs)?,
                model::Task::Classes(classes.into_iter().map(String::from).collect()),
            ),
            inputs,
            targets,
        )
    }

    /// A network with these hidden layers that gives a row of targets for each row. Its loss is the squared error.
    pub fn regression<'a, 'b>(
        inputs: impl AsArray<'a, f64, Ix2>,
        targets: impl AsArray<'b, f64, Ix2>,
        hidden: &[Layer],
    ) -> Result<Self> {
        let (inputs, targets) = (inputs.into(), targets.into());
        let (shape, scaling) =
            (Shape::new(inputs.ncols(), hidden, targets.ncols())?, Scaling::of("target", targets)?);
        let targets = scaling.apply(targets);
        Self::new(
            Network::template(shape, Scaling::of("input", inputs)?, model::Task::Values(scaling)),
            inputs,
            targets,
        )
    }

    fn new(template: Network, inputs: ArrayView2<'_, f64>, targets: Array2<f64>) -> Result<Self> {
        require!(
            inputs.nrows() == targets.nrows(),
            "there are {} rows of inputs, and {} labels or targets",
            inputs.nrows(),
            targets.nrows()
        );
        let examples =
            Examples::new(&template.scaling.apply(inputs), &targets, template.classes().is_some())?;
        let genome: Reals<F> = template.shape.genome()?;
        let mutation =
            Mutation::Gaussian { rate: (8.0 / genome.genes() as f64).clamp(0.01, 0.3), sigma: 0.15 };
        let settings = Genetic { crossover: Crossover::Groups, mutation, ..Genetic::suited_to(&genome) };
        Ok(Self {
            template,
            examples: Arc::new(examples),
            optimizer: Optimizer::new(genome, settings, 100)?,
            decay: 1e-3,
        })
    }

    /// Sets the weight decay, 0.001 by default.
    pub fn with_decay(self, decay: f64) -> Result<Self> {
        require_size("the decay", decay).map(|()| Self { decay, ..self })
    }

    /// Sets the number of members, 100 by default.
    pub fn with_population(self, population: usize) -> Result<Self> {
        Ok(Self { optimizer: self.optimizer.with_population(population)?, ..self })
    }

    /// Searches in another way, with an optimizer over [this genome](Self::genome).
    ///
    /// The default is a genetic algorithm that takes each unit whole from either parent, and makes normal mutations in
    /// proportion to each layer's starting range.
    pub fn with_optimizer(self, optimizer: Optimizer<Reals<F>>) -> Result<Self> {
        let (given, wanted) = (optimizer.genome.genes(), self.genome().genes());
        require!(
            given == wanted,
            "the optimizer has {given} genes, and the network {wanted} weights and biases"
        );
        Ok(Self { optimizer, ..self })
    }

    /// The weights, layer by layer and unit by unit, each unit's bias last.
    ///
    /// Each layer starts in Glorot's range, or He's before a ReLU. Each unit is a [group](Crossover::Groups).
    pub fn genome(&self) -> &Reals<F> {
        &self.optimizer.genome
    }

    /// The number of members.
    pub fn population(&self) -> usize {
        self.optimizer.population
    }

    /// The loss, which scores a whole population on all examples at once.
    pub fn objective(&self) -> Objective<'_, Reals<F>> {
        let mut problem = Hasher::new();
        self.template.shape.hash(problem.digest(self.examples.digest()).float(self.decay));
        Objective::prepared(problem.finish(), |device| {
            let mut loss = Loss::new(&self.template.shape, &self.examples, self.decay, device)?;
            Ok(Box::new(move |batch| loss.run(&batch.candidates.rows, batch.scores)))
        })
    }

    /// The network that has these genes as its weights.
    pub fn network(&self, weights: &[F]) -> Result<Network> {
        self.template
            .with_weights(weights.iter().map(|weight| weight.to_f64()).collect())
            .map_err(Error::Invalid)
    }

    /// Searches until `stop`.
    pub fn solve(&self, device: &Device, seed: Seed, stop: Stop) -> Result<NetworkResult<F>> {
        self.job(seed, stop)?.solve(device)
    }

    /// The search as a job, for progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        stop: Stop,
    ) -> Result<impl Job<Output = NetworkResult<F>, Error = Error> + '_> {
        self.optimizer.solver_job(
            "network",
            0,
            seed,
            &self.objective(),
            stop,
            |search: SearchResult<Reals<F>>| {
                Ok(NetworkResult { network: self.network(&search.best)?, search })
            },
        )
    }
}
