//! A path as a job. A round takes every fit to the next penalty, so a run that is stopped has whole results for the larger
//! penalties. The fits of a round run side by side, and none depends on another.

use super::descent::correlate;
use super::fit::{Attempt, Earlier, Fit, Request};
use super::gram::Gram;
use super::{CrossValidation, Folds, LassoPathProblem, LassoPathResult, LassoStep};
use crate::lasso::columns::Columns;
use crate::lasso::design::Design;
use crate::lasso::point::{Point, Progress};
use crate::{Error, Result};
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Worker};
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

const REVISION: u64 = 1;

pub(super) struct PathJob<'p> {
    pub problem: &'p LassoPathProblem,
    /// In descending order.
    pub penalties: Vec<f64>,
    pub folds: Option<Folds>,
}

/// What one fit has found at one penalty.
#[derive(Serialize, Deserialize)]
pub(super) struct Found {
    progress: Progress,
    /// The mean squared error over the held-out rows, or 0 if there are none.
    error: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The fit to all rows, at each penalty so far.
    path: Vec<Progress>,
    /// The error of each fold, penalty after penalty.
    errors: Vec<f64>,
    /// The minimum of each fold at the last penalty, and at the one before it.
    recent: [Vec<Point>; 2],
    /// A fit whose sweeps have run out at the next penalty.
    unsolved: Option<Progress>,
}

impl PathJob<'_> {
    fn fold_count(&self) -> usize {
        self.folds.as_ref().map_or(0, Folds::count)
    }

    /// What is asked next of a fold's fit, or of the fit to all rows.
    fn request<'s>(&'s self, state: &'s State, fold: Option<usize>) -> Request<'s> {
        let earlier = [0, 1].map(|back| {
            let place = state.path.len().checked_sub(back + 1)?;
            let point = fold.map_or(&state.path[place].point, |fold| &state.recent[back][fold]);
            Some(Earlier { penalty: self.penalties[place], point })
        });
        let (penalty, is_alone) = (self.penalties[state.path.len()], self.penalties.len() == 1);
        Request { problem: self.problem, penalty, earlier, is_alone }
    }
}

impl Job for PathJob<'_> {
    type State = State;
    /// The fit to all rows, and then that of each fold.
    type Partial = Vec<Found>;
    type Output = LassoPathResult;
    type Error = Error;

    fn name(&self) -> &str {
        "lasso-path"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        let (mut hasher, problem) = (Hasher::new(), self.problem);
        problem.data.hash(&mut hasher);
        hasher.floats(&self.penalties).float(problem.l1_ratio).float(problem.tolerance);
        hasher.integer(problem.standardization.centres.into()).integer(problem.standardization.scales.into());
        let folds = self.folds.iter().flat_map(Folds::of_rows).map(|&fold| fold as u64);
        Ok(folds.fold(&mut hasher, Hasher::integer).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::Undivided
    }

    fn start(&self) -> State {
        State::default()
    }

    fn round(&self, state: &State) -> Option<Range<u64>> {
        let has_given_up = state.unsolved.as_ref().is_some_and(|fit| fit.sweeps >= self.problem.most_sweeps);
        (state.path.len() < self.penalties.len() && !has_given_up).then_some(0..1)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        Ok(Box::new(PathWorker { job: self, device: device.clone(), fits: None, found: Vec::new() }))
    }

    fn merge(&self, earlier: &mut Vec<Found>, later: Vec<Found>) {
        earlier.extend(later);
    }

    fn step(&self, state: &mut State, mut found: Vec<Found>) {
        let failure = found.iter().position(|fit| !fit.progress.is_minimum);
        state.unsolved = failure.map(|place| found.swap_remove(place).progress);
        let mut found = found.into_iter();
        if let (None, Some(whole)) = (failure, found.next()) {
            state.path.push(whole.progress);
            let (points, errors): (Vec<_>, Vec<_>) = found.map(|fit| (fit.progress.point, fit.error)).unzip();
            state.errors.extend(errors);
            state.recent[1] = std::mem::replace(&mut state.recent[0], points);
        }
    }

    fn output(&self, state: State, _: Vec<Found>) -> Result<LassoPathResult> {
        let (design, solved) = (self.problem.design()?, state.path.len());
        let step = |(Progress { point, sweeps, .. }, &penalty): (&Progress, &f64)| LassoStep {
            penalty,
            intercept: design.intercept(point.used()),
            nonzeros: point.nonzeros(),
            objective: point.objective,
            gap: point.gap,
            sweeps: *sweeps,
        };
        let mut coefficients = Array2::zeros((solved, design.columns()));
        for (mut row, fit) in coefficients.rows_mut().into_iter().zip(&state.path) {
            fit.point.used().for_each(|(column, x)| row[column] = x * design.terms[column].factor);
        }
        let folds = self.fold_count();
        let errors =
            Array2::from_shape_fn((solved, folds), |(place, fold)| state.errors[place * folds + fold]);
        Ok(LassoPathResult {
            steps: state.path.iter().zip(&self.penalties).map(step).collect(),
            coefficients,
            validation: (folds > 0).then_some(errors).and_then(CrossValidation::new),
            unsolved: state.unsolved.as_ref().zip(self.penalties.get(solved)).map(step),
        })
    }
}

/// What a worker keeps from round to round. All of it follows from the job and the state, so a resumed run has the same bits.
struct Fits {
    whole: Fit,
    /// The data with the rows of each fold together, and where each fold lies.
    sorted: Arc<Columns>,
    spans: Vec<Range<usize>>,
    /// The fits of the first folds, as many as the memory has room for. The others are made anew in each round.
    kept: Vec<Fit>,
    /// For the fit to all rows and for each fold that is kept, the correlations that its last solve has left.
    correlations: Vec<Option<Vec<f64>>>,
    /// The number of penalties that were solved when those correlations were left.
    solved: usize,
}

impl Fits {
    fn new(job: &PathJob<'_>, device: &Device) -> Result<Self> {
        let (design, data) = (job.problem.design()?.clone(), &job.problem.data);
        let gram =
            Gram::pays(&design, job.penalties.len()).then(|| Gram::new(&design, device)).transpose()?;
        let (order, spans) = job.folds.as_ref().map(Folds::sorted).unwrap_or_default();
        let sorted = if order.is_sorted() { data.clone() } else { Arc::new(data.reordered(&order)) };

        let sparse = data.stored() + data.rows - data.in_full;
        let bytes = 12 * sparse + data.all.len() * (64 + gram.as_ref().map_or(0, |_| 16 * data.all.len()));
        let room = super::room_for(bytes as u64, spans.len())?;
        let mut fits = Self {
            whole: Fit { design, gram, held_out_gram: None },
            sorted,
            spans,
            kept: Vec::new(),
            correlations: Vec::new(),
            solved: 0,
        };
        fits.kept =
            (0..room).into_par_iter().map(|fold| fits.of_fold(job, fold, device)).collect::<Result<_>>()?;
        Ok(fits)
    }

    fn of_fold(&self, job: &PathJob<'_>, fold: usize, device: &Device) -> Result<Fit> {
        device.check_interrupt()?;
        let design = Design::new(self.sorted.clone(), self.spans[fold].clone(), job.problem.standardization);
        let gram =
            self.whole.gram.as_ref().map(|all| Gram::of_fold(&design, (&self.whole.design, all), device));
        let (gram, held_out_gram) = gram.transpose()?.unzip();
        Ok(Fit { design: Arc::new(design), gram, held_out_gram: held_out_gram.flatten() })
    }

    fn round(&mut self, job: &PathJob<'_>, state: &State, device: &Device) -> Result<Vec<Found>> {
        let mut earlier = std::mem::take(&mut self.correlations);
        earlier.retain(|_| self.solved == state.path.len());
        earlier.resize(self.kept.len() + 1, None);
        let fits = [(&self.whole, None)].into_iter().chain(self.kept.iter().zip((0..).map(Some)));
        let (mut found, correlations): (Vec<_>, _) =
            solve(job, state, &Vec::from_iter(fits), earlier, device)?.into_iter().unzip();
        let anew = |fold| {
            Ok(solve(job, state, &[(&self.of_fold(job, fold, device)?, Some(fold))], vec![None], device)?
                .remove(0)
                .0)
        };
        found.extend(
            (self.kept.len()..self.spans.len()).into_par_iter().map(anew).collect::<Result<Vec<_>>>()?,
        );
        (self.correlations, self.solved) = (correlations, state.path.len() + 1);
        Ok(found)
    }
}

/// Takes some fits, each with its fold, to the next penalty. Each gets and gives the correlations of its minimum, if they are known.
fn solve(
    job: &PathJob<'_>,
    state: &State,
    fits: &[(&Fit, Option<usize>)],
    earlier: Vec<Option<Vec<f64>>>,
    device: &Device,
) -> Result<Vec<(Found, Option<Vec<f64>>)>> {
    let each = || fits.par_iter().with_max_len(1);
    let attempts = each()
        .zip(earlier)
        .map(|(&(fit, fold), earlier)| Attempt::begin(fit, job.request(state, fold), earlier, device));
    let attempts = attempts.collect::<Result<Vec<_>>>()?;
    let correlations = correlate(&Vec::from_iter(attempts.iter().map(Attempt::descent)));
    let finished = each().zip(attempts).zip(correlations).map(|((&(fit, fold), attempt), correlations)| {
        let (progress, correlations) = attempt.finish(correlations, device)?;
        let error = fold.map_or(0.0, |_| fit.held_out_error(&progress.point));
        match error.is_finite() {
            true => Ok((Found { progress, error }, correlations)),
            false => Err(Error::Overflow("the error of a fold")),
        }
    });
    finished.collect()
}

struct PathWorker<'j> {
    job: &'j PathJob<'j>,
    device: Device,
    /// They are made in the first round, where a cancel is heeded.
    fits: Option<Fits>,
    found: Vec<Found>,
}

impl<'p> Worker<PathJob<'p>> for PathWorker<'_> {
    fn run(&mut self, state: &State, _: Range<u64>) -> Result<()> {
        let Self { job, device, fits, found } = self;
        *found = device.install(|| match fits {
            Some(fits) => fits.round(job, state, device),
            None => fits.insert(Fits::new(job, device)?).round(job, state, device),
        })?;
        Ok(())
    }

    fn collect(&mut self) -> Result<Vec<Found>> {
        Ok(std::mem::take(&mut self.found))
    }
}
