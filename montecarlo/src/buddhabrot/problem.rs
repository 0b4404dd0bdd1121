//! A validated picture, and its job.

use super::{BuddhabrotResult, orbit};
use crate::precision::{f32_if, resolves};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Hasher, Job, Precision, Seed};
use astragal_kernel::Kernel;
use std::sync::LazyLock;

const MOST_PIXELS: u64 = 1 << 25;
const MOST_SIDE: u32 = 1 << 16;
/// In `f32`, longer orbits begin to fall into false cycles.
const MOST_IN_F32: u32 = 10_000;

const MOST_ITERATIONS: u32 = 100_000_000;

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 1;

/// The part of the complex plane that a picture shows. The real axis runs to the right, and the imaginary one up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    /// The left and right edges.
    pub real: (f64, f64),
    /// The bottom and top edges.
    pub imaginary: (f64, f64),
}

impl Window {
    /// A square around the whole figure.
    pub const WHOLE: Self = Self { real: (-2.0, 1.2), imaginary: (-1.6, 1.6) };
}

/// A picture of the orbits of z -> z^2 + c, for points c drawn evenly from the square from -2 - 2i to 2 + 2i.
///
/// An orbit starts with c, and escapes at the first iteration whose magnitude is above 2. A colour counts the points before
/// that, of the orbits that escape within its limit.
#[derive(Debug, Clone, PartialEq)]
pub struct BuddhabrotProblem {
    window: Window,
    size: [u32; 2],
    limits: [u32; 3],
    least: u32,
    precision: Option<Precision>,
}

impl BuddhabrotProblem {
    /// `size` is the width and height, of up to 2^25 pixels. `limits` are the iterations for red, green and blue, up to 1e8.
    pub fn new(window: Window, size: [u32; 2], limits: [u32; 3]) -> Result<Self> {
        for (what, (low, high)) in [("real", window.real), ("imaginary", window.imaginary)] {
            if !(high - low >= 1e-12 && low >= -1e6 && high <= 1e6) {
                let problem = format!(
                    "the window's {what} edges must ascend by 1e-12 or more, within 1e6 of 0, and are {low} and {high}"
                );
                return Err(Error::Invalid(problem));
            }
        }
        let [width, height] = size;
        if size.iter().any(|side| !(1..=MOST_SIDE).contains(side))
            || u64::from(width) * u64::from(height) > MOST_PIXELS
        {
            let problem = format!(
                "a picture has sides of 1 to {MOST_SIDE} and at most {MOST_PIXELS} pixels, not {width} x {height}"
            );
            return Err(Error::Invalid(problem));
        }
        if let Some(limit) = limits.iter().find(|limit| !(2..=MOST_ITERATIONS).contains(limit)) {
            return Err(Error::Invalid(format!(
                "a limit must be 2 to {MOST_ITERATIONS} iterations, not {limit}"
            )));
        }
        Ok(Self { window, size, limits, least: 0, precision: None })
    }

    /// This problem without the orbits that escape in fewer iterations. Those make a haze around the figure.
    pub fn with_least_iterations(self, least: u32) -> Result<Self> {
        match self.limits.iter().any(|&limit| least <= limit) {
            true => Ok(Self { least, ..self }),
            false => Err(Error::Invalid(format!(
                "no orbit has at least {least} iterations and is within the limits {:?}",
                self.limits
            ))),
        }
    }

    /// Sets the [precision](Self::precision).
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The float type of a solve. Unless it has been set, it is `f32` where that resolves the pixels and no limit is
    /// above 10,000, and else `f64`.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_else(|| {
            // An orbit is rounded as numbers near 1 are, wherever it is.
            let tells_apart =
                |(low, high): (f64, f64), pixels: u32| resolves((high - low) / f64::from(pixels), 1.0);
            f32_if(
                tells_apart(self.window.real, self.size[0])
                    && tells_apart(self.window.imaginary, self.size[1])
                    && self.limits.iter().all(|&limit| limit <= MOST_IN_F32),
            )
        })
    }

    /// Follows the orbits of this many points.
    pub fn solve(&self, device: &Device, seed: Seed, points: u64) -> Result<BuddhabrotResult> {
        self.job(seed, points)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run). One that is cancelled has the picture so far.
    pub fn job(
        &self,
        seed: Seed,
        points: u64,
    ) -> Result<impl Job<Output = BuddhabrotResult, Error = Error> + use<>> {
        if points == 0 {
            return Err(Error::Invalid("the number of points must be at least 1".into()));
        }
        let (Self { window, size, limits, least, .. }, precision) = (self.clone(), self.precision());
        let mut ascending = limits;
        ascending.sort_unstable();
        let supply = if precision == Precision::F32 { orbit::supply::<f32> } else { orbit::supply::<f64> };
        let job = supply(self.kernel()?.job(seed, 0..points), window, size, ascending, least);

        let mut hasher = Hasher::new();
        hasher.float(window.real.0).float(window.real.1).float(window.imaginary.0).float(window.imaginary.1);
        size.into_iter()
            .chain(limits)
            .chain([least, (precision == Precision::F64).into()])
            .for_each(|count| _ = hasher.integer(count.into()));
        let bands = limits.map(|limit| 1 + ascending.partition_point(|&other| other < limit));
        Ok(job.into_solver(REVISION, hasher.finish(), move |tallies| {
            BuddhabrotResult::new(&tallies, size, bands)
        }))
    }

    /// The kernel that follows the orbits, for reading its [CUDA](Kernel::cuda).
    pub fn kernel(&self) -> Result<Kernel> {
        static SINGLE: LazyLock<astragal_kernel::Result<Kernel>> = LazyLock::new(orbit::trace::<f32>);
        static DOUBLE: LazyLock<astragal_kernel::Result<Kernel>> = LazyLock::new(orbit::trace::<f64>);
        Ok(if self.precision() == Precision::F32 { SINGLE.clone()? } else { DOUBLE.clone()? })
    }
}
