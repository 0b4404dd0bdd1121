//! One fit of a path, with all rows or without a fold, from each penalty to the next.

use super::LassoPathProblem;
use super::descent::{Descent, Space, correlate};
use super::gram::Gram;
use crate::Result;
use crate::lasso::design::Design;
use crate::lasso::pivoting::{self, Pivoting, TIE};
use crate::lasso::point::{Penalty, Point, Progress, allowed_gap};
use crate::lasso::working::widen;
use astragal_gpu_runtime::Device;
use std::sync::Arc;

/// The most steps of conjugate gradients between two sweeps.
const MOST_STEPS: u64 = 500;

/// Pivoting that takes no more multiplications than this ends within a minute.
const AFFORDABLE_PIVOTING: f64 = (1u64 << 36) as f64;

pub(super) struct Fit {
    pub design: Arc<Design>,
    /// The products of the columns over the fitted rows, and over the held-out rows.
    pub gram: Option<Gram>,
    pub held_out_gram: Option<Gram>,
}

/// The minimum at an earlier penalty.
#[derive(Clone, Copy)]
pub(super) struct Earlier<'s> {
    pub penalty: f64,
    pub point: &'s Point,
}

/// What a fit is asked for.
#[derive(Clone, Copy)]
pub(super) struct Request<'s> {
    pub problem: &'s LassoPathProblem,
    /// The penalty, as it counts for all rows.
    pub penalty: f64,
    /// The minima at the last penalty and at the one before it.
    pub earlier: [Option<Earlier<'s>>; 2],
    /// Whether this is the path's only penalty.
    pub is_alone: bool,
}

/// A fit on its way to the minimum at one penalty. Its residual is fresh, and awaits a look at all columns.
pub(super) struct Attempt<'f> {
    fit: &'f Fit,
    request: Request<'f>,
    descent: Descent<'f>,
    working: Vec<u32>,
    /// Whether the penalty is too large for any column.
    is_empty: bool,
    /// Whether the descent has given up, because pivoting would be quicker.
    is_slow: bool,
}

impl<'f> Attempt<'f> {
    /// Descends over the columns that are likely to be used. `correlations` may be what the last penalty's [`finish`](Self::finish)
    /// has given. That saves a pass, and changes no bit.
    pub(super) fn begin(
        fit: &'f Fit,
        request: Request<'f>,
        correlations: Option<Vec<f64>>,
        device: &Device,
    ) -> Result<Self> {
        let (Request { problem, earlier: [last, _], .. }, design) = (request, &*fit.design);
        let (space, penalty) =
            (Space { design, gram: fit.gram.as_ref() }, fit.penalty(problem, request.penalty));
        let start =
            last.map_or_else(|| vec![0.0; design.columns()], |last| last.point.spread(design.columns()));
        let correlations = correlations
            .unwrap_or_else(|| correlate(&[&Descent::new(space, penalty, start.clone())]).remove(0));
        let is_empty = start.iter().all(|&x| x == 0.0)
            && correlations.iter().all(|it| it.abs() <= penalty.l1 * (1.0 + TIE));
        let (descent, working) = (
            Descent::new(space, penalty, request.predict(start)),
            last.map_or(Vec::new(), |last| last.point.working.clone()),
        );
        let mut attempt = Self { fit, request, descent, working, is_empty, is_slow: false };
        if !is_empty {
            // The strong rule (Tibshirani and others 2012): a correlation seldom changes faster than the penalty.
            let threshold =
                last.map_or(penalty.l1, |last| 2.0 * penalty.l1 - fit.penalty(problem, last.penalty).l1);
            attempt.descend(&correlations, threshold, device)?;
        }
        Ok(attempt)
    }

    pub(super) fn descent(&self) -> &Descent<'f> {
        &self.descent
    }

    /// Goes on to the minimum, given the products of all columns with the residual. Gives those of the minimum too, if it has them.
    pub(super) fn finish(
        mut self,
        mut correlations: Vec<f64>,
        device: &Device,
    ) -> Result<(Progress, Option<Vec<f64>>)> {
        let (fit, problem, penalty) = (self.fit, self.request.problem, self.descent.penalty);
        loop {
            let (point, sweeps) = (self.descent.point(&correlations)?, self.descent.sweeps);
            let is_minimum = self.is_empty || point.gap <= self.allowed_gap();
            let is_small = self.request.is_alone
                && pivoting::is_cheap(self.pivoting_rows(), fit.design.columns(), point.nonzeros());
            let left = problem.most_sweeps.saturating_sub(sweeps);
            if left > 0 && !self.is_empty && if is_minimum { is_small } else { self.is_slow } {
                let progress = Pivoting::new(&fit.design, penalty, &point).run(left, |x| x, device)?;
                return Ok((Progress { sweeps: sweeps + progress.sweeps, ..progress }, None));
            }
            if is_minimum || left == 0 {
                return Ok((Progress { point, sweeps, is_minimum }, Some(correlations)));
            }
            self.descend(&correlations, penalty.l1, device)?;
            correlations = correlate(&[&self.descent]).remove(0);
        }
    }

    /// Adds the columns whose correlations exceed a threshold to the working set, and descends over it: to the tolerance if it has
    /// taken them all, and else roughly.
    fn descend(&mut self, correlations: &[f64], threshold: f64, device: &Device) -> Result<()> {
        let in_play =
            Vec::from_iter(self.working.iter().map(|&column| self.descent.coefficients[column as usize]));
        let is_complete = widen(&mut self.working, &in_play, correlations, threshold);
        self.working.sort_unstable();
        let stored: usize =
            self.working.iter().map(|&column| self.fit.design.data.all[column as usize].stored()).sum();
        let (most_sweeps, rows) = (self.request.problem.most_sweeps, self.pivoting_rows());
        loop {
            let turnover = self.descent.sweep(&self.working);
            let (allowed, used) = (self.allowed_gap(), self.descent.used().count());
            // While columns come and go, the minimum over those in use is not worth finding exactly.
            let reduction = if turnover == 0 { 1e-4 } else { 0.1 };
            let most_steps =
                MOST_STEPS.min(2 * used as u64 + 2).min(most_sweeps.saturating_sub(self.descent.sweeps));
            let gap = self.descent.settle(&self.working, (reduction, 0.7 * allowed), most_steps, device)?;

            let (sweeps, used) = (self.descent.sweeps as f64, used.min(rows) as f64);
            let pivoting = 8.0 * rows as f64 * used * used;
            self.is_slow = sweeps >= 300.0 + 4.0 * used
                && pivoting <= AFFORDABLE_PIVOTING.max(4.0 * sweeps * stored as f64);
            if gap <= allowed
                || !gap.is_finite()
                || !is_complete
                || self.is_slow
                || self.descent.sweeps >= most_sweeps
            {
                self.descent.refresh();
                return Ok(());
            }
        }
    }

    fn allowed_gap(&self) -> f64 {
        let scale = self.fit.design.terms[self.fit.design.columns()].squares / 2.0;
        allowed_gap(
            self.request.problem.tolerance,
            scale,
            self.descent.penalty.l1,
            &self.descent.coefficients,
        )
    }

    /// Pivoting takes the ridge as one more row for each column.
    fn pivoting_rows(&self) -> usize {
        self.fit.design.data.rows
            + if self.descent.penalty.ridge > 0.0 { self.fit.design.columns() } else { 0 }
    }
}

impl Fit {
    /// The mean squared error of a point over the held-out rows.
    pub(super) fn held_out_error(&self, point: &Point) -> f64 {
        let terms = Vec::from_iter(self.design.residual_terms(point.used()));
        let squares = self.held_out_gram.as_ref().and_then(|gram| gram.squares(&terms));
        squares.unwrap_or_else(|| self.design.held_out_squares(&terms)) / self.design.held_out.len() as f64
    }

    /// A fold's penalty shrinks with its rows, as its sum of squares does.
    fn penalty(&self, problem: &LassoPathProblem, penalty: f64) -> Penalty {
        let penalty = penalty * (self.design.rows() as f64 / self.design.data.rows as f64);
        Penalty { l1: penalty * problem.l1_ratio, ridge: penalty * (1.0 - problem.l1_ratio) }
    }
}

impl Request<'_> {
    /// Carries the last minimum on along the line from the one before. The lasso's path is straight until a column comes or goes.
    fn predict(&self, mut coefficients: Vec<f64>) -> Vec<f64> {
        if let [Some(last), Some(before)] = self.earlier {
            let reach = ((last.penalty - self.penalty) / (before.penalty - last.penalty)).min(2.0);
            let old = before.point.spread(coefficients.len());
            for (x, old) in coefficients.iter_mut().zip(old) {
                let ahead = *x + reach * (*x - old);
                *x = if *x != 0.0 && ahead * x.signum() > 0.0 { ahead } else { 0.0 };
            }
        }
        coefficients
    }
}
