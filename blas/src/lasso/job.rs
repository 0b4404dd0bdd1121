//! The lasso as a job. A round is some sweeps, a leap to where they are heading, and a look at all columns, which gives
//! the duality gap and widens the working set. The first round is only the look.

use super::descent::Descent;
use super::working::widen;
use super::{LassoProblem, LassoResult};
use crate::{Error, Real, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Worker};
use bytemuck::cast_slice;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const REVISION: u64 = 1;

/// The sweeps from which a leap is made.
const SWEEPS: usize = 5;

/// After so many rounds in which neither the gap nor the objective has fallen, only rounding is left.
const PATIENCE: u64 = 20;

pub(super) struct LassoJob<'l, T: Real> {
    pub lasso: &'l LassoProblem<T>,
    pub penalty: f64,
    pub start: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    point: Point,
    sweeps: u64,
    /// The lowest objective and gap so far, and the rounds since either fell.
    lowest: (f64, f64),
    idle_rounds: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Point {
    working: Vec<u32>,
    /// Those of the working set, in its order.
    coefficients: Vec<f64>,
    objective: f64,
    gap: f64,
}

impl Point {
    fn is_start(&self) -> bool {
        self.gap.is_infinite()
    }
}

impl<T: Real> LassoProblem<T> {
    /// The coefficients of all columns.
    fn spread(&self, point: &Point) -> Vec<T> {
        let mut all = vec![T::zero(); self.matrix.columns()];
        for (&column, &x) in point.working.iter().zip(&point.coefficients) {
            all[column as usize] = T::from_wide(x);
        }
        all
    }
}

impl<T: Real> LassoJob<'_, T> {
    fn has_converged(&self, point: &Point) -> bool {
        point.gap <= self.lasso.tolerance * self.lasso.scale
    }
}

impl<T: Real> Job for LassoJob<'_, T> {
    type State = State;
    type Partial = Option<Point>;
    type Output = LassoResult<T>;
    type Error = Error;

    fn name(&self) -> &str {
        "lasso"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let mut hasher = Hasher::new();
        hasher
            .integer(self.lasso.matrix.layout() as u64)
            .bytes(cast_slice(&self.lasso.matrix.buffer().to_vec()?))
            .bytes(cast_slice(&self.lasso.side.to_vec()?));
        Ok(hasher.float(self.penalty).integer(size_of::<T>() as u64).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::Undivided
    }

    fn start(&self) -> State {
        let (working, coefficients) =
            (0..).zip(self.start.iter().copied()).filter(|entry| entry.1 != 0.0).unzip();
        let point = Point { working, coefficients, objective: f64::NAN, gap: f64::INFINITY };
        State { point, sweeps: 0, lowest: (f64::INFINITY, f64::INFINITY), idle_rounds: 0 }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let gives_up = state.sweeps >= self.lasso.most_sweeps.max(1) || state.idle_rounds >= PATIENCE;
        // A start that is merely close enough would hide the columns that only just pull.
        let is_done = self.has_converged(&state.point) && (state.sweeps > 0 || state.point.gap == 0.0);
        (!gives_up && !is_done).then_some(0..1)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let copy = (!device.shares_memory_with(self.lasso.device()))
            .then(|| self.lasso.to_device(device))
            .transpose()?;
        let descent = Descent::new(copy.as_ref().unwrap_or(self.lasso))?;
        Ok(Box::new(LassoWorker { job: self, copy, descent, reached: None }))
    }

    fn merge(&self, earlier: &mut Option<Point>, later: Option<Point>) {
        *earlier = later.or(earlier.take());
    }

    fn step(&self, state: &mut State, reached: Option<Point>) {
        let Some(point) = reached else { return };
        let lowest = (point.objective.min(state.lowest.0), point.gap.min(state.lowest.1));
        let idle_rounds = if lowest == state.lowest { state.idle_rounds + 1 } else { 0 };
        let sweeps = state.sweeps + if state.point.is_start() { 0 } else { SWEEPS as u64 + 1 };
        *state = State { point, sweeps, lowest, idle_rounds };
    }

    fn output(&self, State { point, sweeps, .. }: State, _: Option<Point>) -> Result<LassoResult<T>> {
        let (converged, coefficients) = (self.has_converged(&point), self.lasso.spread(&point).into());
        Ok(LassoResult { coefficients, objective: point.objective, gap: point.gap, converged, sweeps })
    }
}

struct LassoWorker<'j, T: Real> {
    job: &'j LassoJob<'j, T>,
    /// The problem, if the job has it on another device.
    copy: Option<LassoProblem<T>>,
    descent: Descent<T>,
    reached: Option<Point>,
}

impl<'l, T: Real> Worker<LassoJob<'l, T>> for LassoWorker<'_, T> {
    fn run(&mut self, state: &State, _: Range<u64>) -> Result<()> {
        let lasso = self.copy.as_ref().unwrap_or(self.job.lasso);
        let point =
            lasso.device().install(|| round(lasso, &mut self.descent, self.job.penalty, &state.point))?;
        self.reached = Some(point);
        Ok(())
    }

    fn collect(&mut self) -> Result<Option<Point>> {
        Ok(self.reached.take())
    }
}

fn round<T: Real>(
    lasso: &LassoProblem<T>,
    descent: &mut Descent<T>,
    penalty: f64,
    start: &Point,
) -> Result<Point> {
    let mut working = start.working.clone();
    let (mut coefficients, squares) = if start.is_start() {
        (start.coefficients.clone(), descent.start_at(lasso, &lasso.spread(start))?)
    } else {
        descent.take_up(lasso, &working)?;
        let coefficients = improve(lasso, descent, penalty, &start.coefficients)?;
        let squares = descent.go_to(lasso, &coefficients)?;
        (coefficients, squares)
    };

    // The residual, shrunk until no column's correlation with it exceeds the penalty, is a point of the dual. The gap
    // to it is written as terms that are each 0 or more, so that nothing large cancels.
    let correlations = descent.correlations(lasso)?;
    let shrink = penalty / correlations.iter().fold(penalty, |largest, c| c.abs().max(largest));
    let slack_of =
        |(x, &column): (&f64, &u32)| penalty * x.abs() - shrink * x * correlations[column as usize];
    let slack: f64 = coefficients.iter().zip(&working).map(slack_of).sum();
    let (objective, gap) =
        (objective(squares, penalty, &coefficients), squares / 2.0 * (1.0 - shrink) * (1.0 - shrink) + slack);
    if !gap.is_finite() {
        return Err(Error::Overflow("the lasso's objective"));
    }
    widen(&mut working, &coefficients, &correlations, penalty);
    coefficients.resize(working.len(), 0.0);
    Ok(Point { working, coefficients, objective, gap: gap.max(0.0) })
}

fn objective(squares: f64, penalty: f64, coefficients: &[f64]) -> f64 {
    squares / 2.0 + penalty * coefficients.iter().map(|x| x.abs()).sum::<f64>()
}

/// The sweeps and the leap.
fn improve<T: Real>(
    lasso: &LassoProblem<T>,
    descent: &mut Descent<T>,
    penalty: f64,
    start: &[f64],
) -> Result<Vec<f64>> {
    descent.go_to(lasso, start)?;
    let mut trail = vec![start.to_vec()];
    for _ in 0..SWEEPS {
        trail.push(descent.sweep(T::from_wide(penalty))?);
    }
    if let Some(leap) = extrapolate(&trail) {
        let (last, mut value) =
            (&trail[SWEEPS], |x| descent.go_to(lasso, x).map(|squares| objective(squares, penalty, x)));
        if value(last)?.partial_cmp(&value(&leap)?) != Some(std::cmp::Ordering::Greater) {
            descent.go_to(lasso, last)?;
        }
    }
    // A leap blurs the zeros, and a sweep brings them back.
    descent.sweep(T::from_wide(penalty))
}

/// Anderson's extrapolation (Bertrand and Massias 2021): the affine combination of the iterates whose steps cancel best.
fn extrapolate(trail: &[Vec<f64>]) -> Option<Vec<f64>> {
    let steps =
        DMatrix::from_fn(trail[0].len(), SWEEPS, |row, sweep| trail[sweep + 1][row] - trail[sweep][row]);
    let gram = steps.tr_mul(&steps);
    let ridge = DMatrix::from_diagonal_element(SWEEPS, SWEEPS, 1e-13 * gram.trace());
    let weights = (gram + ridge).cholesky()?.solve(&DVector::repeat(SWEEPS, 1.0));
    let combine = |row: usize| {
        weights.iter().zip(&trail[1..]).map(|(weight, x)| weight * x[row]).sum::<f64>() / weights.sum()
    };
    Some((0..trail[0].len()).map(combine).collect())
}
