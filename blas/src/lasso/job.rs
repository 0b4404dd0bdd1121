//! The lasso as a job. A round is some sweeps, a leap to where they are heading, and a look at all columns, which gives
//! the duality gap and widens the working set. The first round is only the look. Rounds of pivoting follow where the
//! descent cannot show that it has reached the minimum, or where they cost next to nothing.

use super::descent::Descent;
use super::pivoting::Pivoting;
use super::point::{Point, Progress, objective};
use super::working::widen;
use super::{LassoProblem, LassoResult};
use crate::{Error, Real, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Worker};
use bytemuck::cast_slice;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const REVISION: u64 = 2;

/// The sweeps from which a leap is made.
const SWEEPS: usize = 5;

/// After so many rounds in which neither the gap nor the objective has fallen, only rounding is left.
const PATIENCE: u64 = 20;

/// Pivoting that starts with no more multiplications than this takes some milliseconds.
const CHEAP_PIVOTING: usize = 1 << 24;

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
        let mut all = vec![T::zero(); self.matrix.columns()];
        for (&column, &x) in point.working.iter().zip(&point.coefficients) {
            all[column as usize] = T::from_wide(x);
        }
        all
    }
}

impl<T: Real> LassoJob<'_, T> {
    /// Whether the gap shows that a point is the minimum. Among the many `x` that fit about equally well only the
    /// penalty term decides, so the gap must be small beside that term too, however small the penalty.
    fn is_within_tolerance(&self, point: &Point) -> bool {
        let (tolerance, penalty_term) =
            (self.lasso.tolerance, objective(0.0, self.penalty, &point.coefficients));
        point.gap <= (tolerance * self.lasso.scale).min(tolerance.sqrt() * penalty_term)
    }

    /// What the next round does, were there no limit on the sweeps.
    fn next_phase(&self, State { point, sweeps, phase, .. }: &State) -> Phase {
        let (rows, used) = (self.lasso.matrix.rows(), point.nonzeros());
        let start_of_pivoting = rows.saturating_mul(self.lasso.matrix.columns().saturating_add(used * used));
        // Pivoting from nothing costs about as much as a few sweeps for each column that ends up in use.
        let is_slow = *sweeps >= 300 + 4 * rows.min(used) as u64;
        match *phase {
            Phase::Descent(_) if point.gap == 0.0 && used == 0 => Phase::Done,
            // A start that is merely close enough would hide the columns that only just enter.
            Phase::Descent(_) if *sweeps > 0 && self.is_within_tolerance(point) => {
                if start_of_pivoting <= CHEAP_PIVOTING { Phase::Pivoting } else { Phase::Done }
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
        Ok(Box::new(LassoWorker { job: self, copy, descent, pivoting: None, reached: None }))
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
    pivoting: Option<Pivoting<T>>,
    reached: Option<Progress>,
}

impl<'l, T: Real> Worker<LassoJob<'l, T>> for LassoWorker<'_, T> {
    fn run(&mut self, state: &State, _: Range<u64>) -> Result<()> {
        let lasso = self.copy.as_ref().unwrap_or(self.job.lasso);
        let (penalty, start) = (self.job.penalty, &state.point);
        let pivots = self.job.next_phase(state) == Phase::Pivoting;
        let progress = lasso.device().install(|| match &mut self.pivoting {
            Some(pivoting) if pivots => pivoting.round(),
            pivoting if pivots => pivoting.insert(Pivoting::new(lasso, penalty, start)?).round(),
            _ => descend(lasso, &mut self.descent, penalty, start),
        })?;
        self.reached = Some(progress);
        Ok(())
    }

    fn collect(&mut self) -> Result<Option<Progress>> {
        Ok(self.reached.take())
    }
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
