//! The lasso as a job. A round is some sweeps, a leap to where they are heading, and a look at all columns, which gives
//! the duality gap and widens the working set. The first round is only the look. One round of pivoting follows where the
//! descent cannot show that it has reached the minimum, or where it costs next to nothing. Pivoting is not divided, because a resumed
//! run would have to build its basis anew, with other rounding.

use super::columns::Columns;
use super::descent::Descent;
use super::design::{Design, Standardization};
use super::pivoting::{self, Pivoting};
use super::point::{Penalty, Point, Progress, allowed_gap, objective};
use super::vectors::{add_multiple, dot};
use super::working::widen;
use super::{LassoProblem, LassoResult};
use crate::{Error, Real, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Worker};
use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

const REVISION: u64 = 3;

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
    /// The lowest objective and gap so far.
    lowest: (f64, f64),
    phase: Phase,
}

/// Saved runs store it as one number.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
enum Phase {
    /// Coordinate descent, with the rounds since the objective or the gap last fell.
    Descent(u64),
    Pivoting,
    /// Pivoting has found the minimum.
    Done,
}

impl From<u64> for Phase {
    fn from(code: u64) -> Self {
        match code {
            ..PATIENCE => Self::Descent(code),
            PATIENCE => Self::Pivoting,
            _ => Self::Done,
        }
    }
}

impl From<Phase> for u64 {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Descent(idle_rounds) => idle_rounds,
            Phase::Pivoting => PATIENCE,
            Phase::Done => PATIENCE + 1,
        }
    }
}

impl<T: Real> LassoProblem<T> {
    /// The coefficients of all columns.
    fn spread(&self, point: &Point) -> Vec<T> {
        point.spread(self.matrix.columns()).into_iter().map(T::from_wide).collect()
    }
}

impl<T: Real> LassoJob<'_, T> {
    /// Whether the gap shows that a point is the minimum.
    fn is_within_tolerance(&self, point: &Point) -> bool {
        point.gap <= allowed_gap(self.lasso.tolerance, self.lasso.scale, self.penalty, &point.coefficients)
    }

    /// What the next round does, were there no limit on the sweeps.
    fn next_phase(&self, State { point, sweeps, phase, .. }: &State) -> Phase {
        let (rows, used) = (self.lasso.matrix.rows(), point.nonzeros());
        // Pivoting from nothing costs about as much as a few sweeps for each column that ends up in use.
        let is_slow = *sweeps >= 300 + 4 * rows.min(used) as u64;
        match *phase {
            Phase::Descent(_) if point.gap == 0.0 && used == 0 => Phase::Done,
            // A start that is merely close enough would hide the columns that only just enter.
            Phase::Descent(_) if *sweeps > 0 && self.is_within_tolerance(point) => {
                if pivoting::is_cheap(rows, self.lasso.matrix.columns(), used) {
                    Phase::Pivoting
                } else {
                    Phase::Done
                }
            }
            Phase::Descent(_) if is_slow => Phase::Pivoting,
            phase => phase,
        }
    }
}

impl<T: Real> Job for LassoJob<'_, T> {
    type State = State;
    type Partial = Option<Progress>;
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
        State { point, sweeps: 0, lowest: (f64::INFINITY, f64::INFINITY), phase: Phase::Descent(0) }
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        (state.sweeps < self.lasso.most_sweeps.max(1) && self.next_phase(state) != Phase::Done)
            .then_some(0..1)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let copy = (!device.shares_memory_with(self.lasso.device()))
            .then(|| self.lasso.to_device(device))
            .transpose()?;
        let descent = Descent::new(copy.as_ref().unwrap_or(self.lasso))?;
        Ok(Box::new(LassoWorker { job: self, copy, descent, device: device.clone(), reached: None }))
    }

    fn merge(&self, earlier: &mut Option<Progress>, later: Option<Progress>) {
        *earlier = later.or(earlier.take());
    }

    fn step(&self, state: &mut State, reached: Option<Progress>) {
        let Some(Progress { point, sweeps, is_minimum }) = reached else { return };
        let lowest = (point.objective.min(state.lowest.0), point.gap.min(state.lowest.1));
        let phase = match self.next_phase(state) {
            _ if is_minimum => Phase::Done,
            Phase::Descent(idle_rounds) => {
                Phase::from(if lowest == state.lowest { idle_rounds + 1 } else { 0 })
            }
            phase => phase,
        };
        *state = State { point, sweeps: state.sweeps + sweeps, lowest, phase };
    }

    fn output(&self, state: State, _: Option<Progress>) -> Result<LassoResult<T>> {
        let State { point, sweeps, phase, .. } = state;
        let converged = phase == Phase::Done || self.is_within_tolerance(&point);
        let coefficients = self.lasso.spread(&point).into();
        Ok(LassoResult { coefficients, objective: point.objective, gap: point.gap, converged, sweeps })
    }
}

struct LassoWorker<'j, T: Real> {
    job: &'j LassoJob<'j, T>,
    /// The problem, if the job has it on another device.
    copy: Option<LassoProblem<T>>,
    descent: Descent<T>,
    /// The runner's handle of the device, which knows of a cancel.
    device: Device,
    reached: Option<Progress>,
}

impl<'l, T: Real> Worker<LassoJob<'l, T>> for LassoWorker<'_, T> {
    fn run(&mut self, state: &State, _: Range<u64>) -> Result<()> {
        let lasso = self.copy.as_ref().unwrap_or(self.job.lasso);
        let (penalty, start) = (self.job.penalty, &state.point);
        let progress = lasso.device().install(|| match self.job.next_phase(state) {
            Phase::Pivoting => pivot(lasso, penalty, state, &self.device),
            _ => descend(lasso, &mut self.descent, penalty, start),
        })?;
        self.reached = Some(progress);
        Ok(())
    }

    fn collect(&mut self) -> Result<Option<Progress>> {
        Ok(self.reached.take())
    }
}

/// The round of pivoting, on a copy of the problem on the host.
fn pivot<T: Real>(lasso: &LassoProblem<T>, penalty: f64, state: &State, device: &Device) -> Result<Progress> {
    let side = lasso.side.to_vec()?.into_iter().map(T::wide).collect();
    let data = Columns::of_array(lasso.matrix.to_array()?.view(), T::wide, side)?;
    let design = Design::new(Arc::new(data), 0..0, Standardization::default());
    let pivoting = Pivoting::new(&design, Penalty { l1: penalty, ridge: 0.0 }, &state.point);
    pivoting.run(lasso.most_sweeps.saturating_sub(state.sweeps), |x| T::from_wide(x).wide(), device)
}

/// A round of the descent.
fn descend<T: Real>(
    lasso: &LassoProblem<T>,
    descent: &mut Descent<T>,
    penalty: f64,
    start: &Point,
) -> Result<Progress> {
    let (coefficients, squares, sweeps) = if start.is_start() {
        (start.coefficients.clone(), descent.start_at(lasso, &lasso.spread(start))?, 0)
    } else {
        descent.load_new_blocks(lasso, &start.working)?;
        let coefficients = improve(lasso, descent, penalty, &start.coefficients)?;
        let squares = descent.go_to(lasso, &coefficients)?;
        (coefficients, squares, SWEEPS as u64 + 1)
    };
    let correlations = descent.correlations(lasso)?;
    let mut point = Point::new(start.working.clone(), coefficients, squares, &correlations, penalty)?;
    widen(&mut point.working, &point.coefficients, &correlations, penalty);
    point.coefficients.resize(point.working.len(), 0.0);
    Ok(Progress { point, sweeps, is_minimum: false })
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
    let step = |pair: &[Vec<f64>]| Vec::from_iter(pair[1].iter().zip(&pair[0]).map(|(new, old)| new - old));
    let steps = Vec::from_iter(trail.windows(2).map(step));
    let ridge = 1e-13 * steps.iter().map(|step| dot(step, step)).sum::<f64>();
    // The weights solve (S^T S + ridge) w = 1. That matrix is positive definite, so elimination needs no exchanges.
    let equation = |i: usize| {
        let products = (0..SWEEPS).map(|j| dot(&steps[i], &steps[j]) + if i == j { ridge } else { 0.0 });
        Vec::from_iter(products.chain([1.0]))
    };
    let mut system = Vec::from_iter((0..SWEEPS).map(equation));
    for i in 0..SWEEPS {
        let pivot = Some(system[i].clone()).filter(|pivot| pivot[i] > 0.0)?;
        for (_, other) in system.iter_mut().enumerate().filter(|other| other.0 != i) {
            let factor = -other[i] / pivot[i];
            add_multiple(other, factor, &pivot);
        }
    }
    let weights = Vec::from_iter((0..SWEEPS).map(|i| system[i][SWEEPS] / system[i][i]));
    let (mut leap, total) = (vec![0.0; trail[0].len()], weights.iter().sum::<f64>());
    weights.iter().zip(&trail[1..]).for_each(|(weight, x)| add_multiple(&mut leap, weight / total, x));
    Some(leap)
}
