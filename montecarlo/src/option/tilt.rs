//! Importance sampling: paths that drift toward where the payoff is, and the weights that undo the drift.
//!
//! A path's normals z have one *direction* e, a unit vector along which the payoff changes most. The path draws y = e . z
//! from one of several Gaussians, and is weighted by the density of y in the market over that of all Gaussians together.
//! One Gaussian is the market's own, so no weight is large.

use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Array, Float, KernelJob, Tracer, Val, Var};
use astragal_rng::{Key, Random, Words};

/// One more than a tilt may have.
const MOST_GAUSSIANS: usize = 9;

const GAUSSIANS: &str = "option: bells";
const IS_IDLE: &str = "option: tilt is idle";
const TABLE: &str = "option: direction";

/// The mean of y, and its standard deviation, for a share of the paths.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Gaussian {
    pub share: f64,
    pub shift: f64,
    /// The standard deviation, which is 1 unless a path has a single step.
    pub scale: f64,
}

impl Gaussian {
    pub(super) fn at(shift: f64, share: f64) -> Self {
        Self { share, shift, scale: 1.0 }
    }
}

/// How the paths of a solve are drawn.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Tilt {
    /// The mixture's Gaussians. With only one, paths have no weights.
    pub gaussians: Vec<Gaussian>,
    pub direction: Direction,
    /// A typical payoff and control. Only a path's difference from them is weighted, so that what hardly varies gains no
    /// noise from the weights.
    pub typical: [f64; 2],
}

/// The unit vector along which the Gaussians shift a path's normals.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Direction {
    /// A direction whose part at step i, from 1, is `level + slope * i`.
    Ramp { level: f64, slope: f64 },
    /// The direction for an arithmetic Asian option.
    Average(AverageTilt),
}

/// Some paths of an arithmetic Asian option rise by the variance until one fixing, which is chosen by its forward price.
/// Their density over the market's is the sum of the prices over its mean, so the weighted average is bounded.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct AverageTilt {
    /// The direction at each step. Its last entry holds for all later steps.
    pub direction: Vec<f64>,
    /// The share of the paths that rise until a fixing.
    pub share: f64,
    /// The logarithm of the growth of the forward price in one step.
    pub growth: f64,
    /// The mean of the sum of the prices after each step, over the spot.
    pub mean_sum: f64,
    /// The standard deviation of the logarithm in one step.
    pub deviation: f64,
}

fn name(what: &str, number: usize) -> String {
    format!("option: tilt {what} {number}")
}

impl Tilt {
    /// Gaussians along the direction in which all steps rise alike.
    pub(super) fn level(gaussians: Vec<Gaussian>, steps: u32) -> Self {
        let direction = Direction::Ramp { level: 1.0 / f64::from(steps).sqrt(), slope: 0.0 };
        Self { gaussians, direction, typical: [0.0; 2] }
    }

    /// Paths as the market has them.
    pub(super) fn none() -> Self {
        Self::level(vec![Gaussian::at(0.0, 1.0)], 1)
    }

    pub(super) fn is_active(&self) -> bool {
        self.gaussians.len() > 1
    }

    /// The most standard deviations by which a large share of the paths is shifted.
    pub(super) fn reach(&self) -> f64 {
        self.gaussians.iter().filter(|it| it.share > 0.05).map(|it| it.shift.abs()).fold(0.0, f64::max)
    }

    pub(super) fn supply<'a, F: Float>(&self, job: KernelJob<'a>) -> crate::Result<KernelJob<'a>> {
        let is_idle = self.gaussians == Self::none().gaussians;
        let mut job = job.param(GAUSSIANS, self.gaussians.len() as u32).param(IS_IDLE, u32::from(is_idle));
        for number in 0..MOST_GAUSSIANS {
            let Gaussian { share, shift, scale } =
                self.gaussians.get(number).copied().unwrap_or(Gaussian::at(0.0, 0.0));
            // The weights have to be those of the Gaussian that is really drawn from.
            let [shift, scale] = [shift, scale].map(|value| F::from_f64(value).to_f64());
            job = job
                .param(&name("share", number), share)
                .param(&name("shift", number), shift)
                .param(&name("scale", number), scale);
        }
        for number in 0..2 {
            job = job.param(&name("typical", number), F::from_f64(self.typical[number]));
        }
        Ok(match &self.direction {
            &Direction::Ramp { level, slope } => {
                job.param(&name("ramp", 0), F::from_f64(level)).param(&name("ramp", 1), F::from_f64(slope))
            }
            Direction::Average(it) => [it.share, it.growth, it.mean_sum, it.deviation]
                .into_iter()
                .enumerate()
                .fold(job, |job, (number, value)| job.param(&name("average", number), value))
                .array(TABLE, Buffer::<f64>::from_array(&Device::cpu(), &it.direction)?),
        })
    }
}

/// A [`Tilt`] in a kernel: the Gaussian that an item has drawn, and y of each of its paths.
pub(super) struct Tilting<'k, F> {
    k: &'k Tracer,
    is_active: Val<bool>,
    /// Whether all paths are the market's own, so that their steps need no [`normal`](Self::normal).
    pub is_idle: Val<bool>,
    /// The share, shift and scale of each Gaussian.
    gaussians: [[Val<f64>; 3]; MOST_GAUSSIANS],
    direction: TracedDirection<F>,
    shift: Val<F>,
    scale: Val<F>,
    projections: Vec<Var<Val<F>>>,
    pub typical: [Val<F>; 2],
}

enum TracedDirection<F> {
    Ramp([Val<F>; 2]),
    /// The fields are those of an [`AverageTilt`]. The item rises up to the step `until`.
    Average {
        table: Array<f64, 1>,
        share: Val<f64>,
        mean_sum: Val<f64>,
        deviation: Val<F>,
        until: Val<u32>,
    },
}

impl<'k, F: Float> Tilting<'k, F> {
    /// For an item of so many `paths`, each of so many `steps`.
    pub(super) fn open(k: &'k Tracer, paths: usize, steps: Val<u32>, is_average: bool) -> Self {
        let gaussians = std::array::from_fn(|number| {
            ["share", "shift", "scale"].map(|what| k.param::<f64>(&name(what, number)))
        });
        let (is_active, key) = (k.param::<u32>(GAUSSIANS).gt(1), Key::open(k, "option: tilt"));
        let average = is_average.then(|| [0, 1, 2, 3].map(|number| k.param::<f64>(&name("average", number))));
        let (chosen, until) = (k.var([gaussians[0][1], gaussians[0][2]]), k.var(0u32));
        k.when(is_active, || {
            let mut rest: Val<f64> = Words::<_, 4>::of(key, k.item(), Val::new(0)).uniform_open();
            // The last Gaussian is unused, and so the market's. Paths that rise until a fixing get it.
            for [share, shift, scale] in gaussians {
                chosen.set(rest.ge(0.0).select([shift, scale], chosen.get()));
                rest -= share;
            }
            if let Some([share, growth, ..]) = average {
                // A geometric distribution that is cut off at the last step.
                let (part, steps) = (rest / share, steps.cast::<f64>());
                let step =
                    growth.eq(0.0).select(part * steps, (part * (growth * steps).exp_m1()).ln_1p() / growth);
                until.set(rest.gt(0.0).select(step.ceil().clamp(1.0, steps).cast::<u32>(), 0));
            }
        });
        let direction = match average {
            None => TracedDirection::Ramp([0, 1].map(|number| k.param(&name("ramp", number)))),
            Some([share, _, mean_sum, deviation]) => TracedDirection::Average {
                table: k.array(TABLE),
                share,
                mean_sum,
                deviation: deviation.cast(),
                until: until.get(),
            },
        };
        let [shift, scale] = chosen.get().map(|value: Val<f64>| value.cast::<F>());
        let projections = (0..paths).map(|_| k.var(Val::<F>::ZERO)).collect();
        let typical = [0, 1].map(|number| k.param(&name("typical", number)));
        Self {
            k,
            is_active,
            is_idle: k.param::<u32>(IS_IDLE).eq(1),
            gaussians,
            direction,
            shift,
            scale,
            projections,
            typical,
        }
    }

    /// The normal of one step of one of the item's paths, from one that is standard.
    pub(super) fn normal(&self, step: Val<u32>, path: usize, sign: f64, standard: Val<F>) -> Val<F> {
        let (direction, rise) = match self.direction {
            TracedDirection::Ramp([level, slope]) => (step.cast::<F>().mul_add(slope, level), Val::ZERO),
            TracedDirection::Average { table, deviation, until, .. } => {
                (table.get([step.min(table.extent(0)) - 1]).cast(), step.le(until).select(deviation, 0.0))
            }
        };
        let normal = standard.mul_add(self.scale * sign, direction.mul_add(self.shift, rise));
        self.projections[path].update(|y| direction.mul_add(normal, y));
        normal
    }

    /// The weight of a path that has ended. An arithmetic Asian option has the `sum` of its prices over the spot.
    pub(super) fn weight(&self, path: usize, sum: Option<Val<F>>) -> Val<F> {
        let (k, y) = (self.k, self.projections[path].get().cast::<f64>());
        let weight = k.var(Val::<F>::from(1.0));
        k.when(self.is_active, || {
            let density = k.var(match (&self.direction, sum) {
                (&TracedDirection::Average { share, mean_sum, .. }, Some(sum)) => {
                    share / mean_sum * sum.cast::<f64>()
                }
                _ => Val::ZERO,
            });
            for [share, shift, scale] in self.gaussians {
                k.when(share.gt(0.0), || {
                    let ratio = (0.5 * (y.square() - ((y - shift) / scale).square())).exp() / scale;
                    density.update(|density| share.mul_add(ratio, density));
                });
            }
            weight.set((1.0 / density.get()).cast::<F>());
        });
        weight.get()
    }
}
