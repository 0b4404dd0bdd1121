//! The exact minimum by an active-set method (Osborne, Presnell and Turlach 2000), on the host in `f64`.
//!
//! With the columns in use `A_S = Q R` and their signs `s`, the minimum at a penalty `mu` has
//!
//! ```text
//! x = R^-1 (Q^T b - mu R^-T s),    r = (b - Q Q^T b) + mu Q R^-T s.
//! ```
//!
//! A column leaves when its coefficient reaches zero on the way there, and one enters when its correlation with `r`
//! exceeds the penalty. The two parts of `r` are computed apart, so the correlations keep their digits however small the penalty is.
//! The penalty comes down in stages, each of which changes few columns.

use super::LassoProblem;
use super::basis::{Basis, Split, add_multiple, dot, length};
use super::point::{Point, Progress, objective};
use crate::{Layout, Real, Result};
use astragal_gpu_runtime::Seed;
use rayon::prelude::*;
use std::collections::HashSet;

/// The penalty of a stage over that of the stage before.
const STAGE: f64 = 0.5;

/// A correlation that exceeds the penalty by no more than this share is a tie.
const TIE: f64 = 1e-10;

/// A part of the fit below this share of `b` is lost in rounding.
const NEGLIGIBLE: f64 = 1e-13;

/// The multiplications after which a round ends.
const ROUND_WORK: usize = 1 << 27;

/// A column in use.
#[derive(Clone, Copy)]
struct Active {
    column: usize,
    sign: f64,
    x: f64,
}

pub(super) struct Pivoting<T> {
    /// The matrix, in column-major order.
    matrix: Vec<T>,
    lengths: Vec<f64>,
    side: Vec<f64>,
    penalty: f64,
    /// The penalty that is being solved for on the way down.
    stage: f64,
    /// The columns that have entered in this stage, each with a hash of the basis that it entered.
    tried: HashSet<(usize, u64)>,
    /// Each pivot lowers the objective, so only rounding leads to one a second time. Its column then sits out the stage.
    barred: HashSet<usize>,
    /// Columns of the starting point that have yet to join the basis, the most important last.
    waiting: Vec<Active>,
    /// The columns in use, in the order of the basis.
    active: Vec<Active>,
    basis: Basis,
}

/// The minimum over the columns in use, with their signs held, for any penalty.
struct Fit {
    /// The coefficients without a penalty, and their loss for each unit of it.
    unpenalised: Vec<f64>,
    slopes: Vec<f64>,
    /// The residual without a penalty. It is zero if only rounding is left.
    rest: Vec<f64>,
    /// `R^-T s`.
    signs: Vec<f64>,
}

impl<T: Real> Pivoting<T> {
    /// Starts from the columns that a point uses, unless they are too many to be independent.
    pub(super) fn new(lasso: &LassoProblem<T>, penalty: f64, start: &Point) -> Result<Self> {
        let matrix = lasso.matrix.view().to_matrix(Layout::ColumnMajor)?.buffer().to_vec()?;
        let side = Vec::from_iter(lasso.side.to_vec()?.into_iter().map(T::wide));
        let (lengths, tried, barred, waiting, active, basis) = Default::default();
        let mut this =
            Self { matrix, lengths, side, penalty, stage: penalty, tried, barred, waiting, active, basis };
        this.lengths = (0..lasso.matrix.columns()).map(|column| length(&this.widened(column))).collect();
        if start.nonzeros() <= this.side.len() {
            let used = start.working.iter().zip(&start.coefficients).filter(|entry| *entry.1 != 0.0);
            let active =
                |(&column, &x): (&u32, &f64)| Active { column: column as usize, sign: x.signum(), x };
            let mut waiting: Vec<_> = used.map(active).collect();
            waiting.sort_by(|a, b| this.share(a.column, a.x).total_cmp(&this.share(b.column, b.x)));
            this.waiting = waiting;
        }
        this.stage = this.correlations(&this.residual()).iter().fold(penalty, |most, c| most.max(c.abs()));
        Ok(this)
    }

    pub(super) fn round(&mut self) -> Result<Progress> {
        let (rows, mut work, mut pivots) = (self.side.len(), 0, 0);
        while work < ROUND_WORK {
            work += 8 * rows * self.active.len() + 1000;
            if let Some(next) = self.waiting.pop() {
                let split = self.basis.split(self.widened(next.column));
                if self.dependence(next.column, &split).is_none() {
                    self.basis.push(split);
                    self.active.push(next);
                }
                continue;
            }
            let fit = self.fit();
            if self.move_toward(&fit) {
                continue;
            }
            work += self.matrix.len();
            let is_cycling = self.is_cycling(&fit);
            if !is_cycling && self.admit(&fit) {
                pivots += 1;
            } else if !is_cycling && self.stage > self.penalty && !self.is_at_end_of_path(&fit) {
                self.stage = (self.stage * STAGE).max(self.penalty);
                (self.tried, self.barred) = Default::default();
            } else {
                return Ok(Progress { point: self.minimum(&fit), sweeps: pivots, is_minimum: true });
            }
        }
        let residual = self.residual();
        let (working, coefficients) = self.used().map(|it| (it.column as u32, it.x)).unzip();
        let squares = dot(&residual, &residual);
        let point = Point::new(working, coefficients, squares, &self.correlations(&residual), self.penalty)?;
        Ok(Progress { point, sweeps: pivots, is_minimum: false })
    }

    fn column(&self, column: usize) -> &[T] {
        &self.matrix[column * self.side.len()..][..self.side.len()]
    }

    fn widened(&self, column: usize) -> Vec<f64> {
        self.column(column).iter().map(|entry| entry.wide()).collect()
    }

    /// The length of what a column with this coefficient adds to the fit.
    fn share(&self, column: usize, x: f64) -> f64 {
        x.abs() * self.lengths[column]
    }

    /// The summed lengths of what the columns in use add to the fit with these coefficients.
    fn shares(&self, coefficients: &[f64]) -> f64 {
        self.active.iter().zip(coefficients).map(|(it, &x)| self.share(it.column, x)).sum()
    }

    fn used(&self) -> impl Iterator<Item = &Active> {
        self.active.iter().chain(&self.waiting)
    }

    fn residual(&self) -> Vec<f64> {
        let mut residual = self.side.clone();
        self.used().for_each(|it| add_multiple(&mut residual, -it.x, self.column(it.column)));
        residual
    }

    /// `A^T r`.
    fn correlations(&self, residual: &[f64]) -> Vec<f64> {
        let columns =
            (0..self.lengths.len()).into_par_iter().with_min_len((1 << 18) / (residual.len() + 1) + 1);
        columns.map(|column| dot(self.column(column), residual)).collect()
    }

    fn fit(&self) -> Fit {
        let Split { along, across: mut rest } = self.basis.split(self.side.clone());
        let signs = self.basis.solve_transposed(self.active.iter().map(|it| it.sign).collect());
        if length(&rest) <= NEGLIGIBLE * length(&self.side) {
            rest.fill(0.0);
        }
        Fit { unpenalised: self.basis.solve(along), slopes: self.basis.solve(signs.clone()), rest, signs }
    }

    /// The residual of a fit at a penalty.
    fn residual_at(&self, fit: &Fit, penalty: f64) -> Vec<f64> {
        let mut residual = fit.rest.clone();
        self.basis.add_combination(&mut residual, penalty, &fit.signs);
        residual
    }

    /// Moves to a fit's minimum, or as far as the signs hold. Says whether a column has left on the way.
    fn move_toward(&mut self, fit: &Fit) -> bool {
        let targets = fit.unpenalised.iter().zip(&fit.slopes).map(|(x, slope)| x - self.stage * slope);
        let targets: Vec<_> = targets.collect();
        let steps: Vec<_> = targets.iter().zip(&self.active).map(|(target, it)| target - it.x).collect();
        match self.first_zero(&steps).filter(|&(_, distance)| distance < 1.0) {
            Some((place, distance)) => self.leave(place, distance, &steps),
            None => {
                self.active.iter_mut().zip(targets).for_each(|(it, target)| it.x = target);
                return false;
            }
        }
        true
    }

    /// The coefficient that reaches zero first along these steps, and after how many of them.
    fn first_zero(&self, steps: &[f64]) -> Option<(usize, f64)> {
        let falling =
            self.active.iter().zip(steps).enumerate().filter(|(_, (it, step))| it.sign * **step < 0.0);
        falling.map(|(place, (it, step))| (place, (-it.x / step).max(0.0))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn leave(&mut self, place: usize, distance: f64, steps: &[f64]) {
        self.active.iter_mut().zip(steps).for_each(|(it, step)| it.x += distance * step);
        self.active.remove(place);
        self.basis.remove(place);
    }

    /// The combination of the columns in use that makes a column, if there is one.
    fn dependence(&self, column: usize, split: &Split) -> Option<Vec<f64>> {
        let weights = self.basis.solve(split.along.clone());
        let rounding = 16.0 * f64::EPSILON * (self.lengths[column] + self.shares(&weights));
        (self.active.len() == self.side.len() || length(&split.across) <= rounding).then_some(weights)
    }

    /// Brings in the column whose correlation is largest for its length. Says whether there was one.
    fn admit(&mut self, fit: &Fit) -> bool {
        let (mut correlations, limit) =
            (self.correlations(&self.residual_at(fit, self.stage)), self.stage * (1.0 + TIE));
        self.active.iter().for_each(|it| correlations[it.column] = 0.0);
        let excess = |column: usize| (correlations[column].abs() - self.stage) / self.lengths[column];
        let mut candidates =
            Vec::from_iter((0..correlations.len()).filter(|&column| correlations[column].abs() > limit));
        candidates.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        let code = |it: &Active| Seed::new(it.column as u64).child((it.sign > 0.0).into()).value();
        let basis = self.active.iter().map(code).fold(0, u64::wrapping_add);
        candidates.into_iter().any(|column| {
            self.barred.extend(self.tried.contains(&(column, basis)).then_some(column));
            !self.barred.contains(&column) && self.enter(column, fit) && self.tried.insert((column, basis))
        })
    }

    /// Brings in a column, unless its correlation proves to be rounding.
    fn enter(&mut self, column: usize, fit: &Fit) -> bool {
        let mut split = self.basis.split(self.widened(column));
        let weights = self.dependence(column, &split);
        let mut correlation = self.stage * dot(&split.along, &fit.signs);
        if weights.is_none() {
            correlation += dot(&split.across, &fit.rest);
        }
        if correlation.abs() <= self.stage * (1.0 + TIE) {
            return false;
        }
        let (sign, mut x) = (correlation.signum(), 0.0);
        // It takes over from the columns that make it, at a lower penalty for the same fit, until one of them is spent.
        if let Some(weights) = weights {
            let is_real = |it: &Active, weight| self.share(it.column, weight) > TIE * self.lengths[column];
            let step =
                |(it, &weight): (&Active, &f64)| if is_real(it, weight) { -sign * weight } else { 0.0 };
            let steps: Vec<_> = self.active.iter().zip(&weights).map(step).collect();
            let Some((place, distance)) = self.first_zero(&steps) else { return false };
            self.leave(place, distance, &steps);
            (split, x) = (self.basis.split(self.widened(column)), sign * distance);
        }
        self.basis.push(split);
        self.active.push(Active { column, sign, x });
        true
    }

    /// Whether the fit is exact and a lower penalty would move it by next to nothing. Further stages would then trade
    /// columns by the signs of rounding errors.
    fn is_at_end_of_path(&self, fit: &Fit) -> bool {
        fit.rest.iter().all(|&entry| entry == 0.0) && self.is_penalty_spent(fit)
    }

    /// Whether columns go on being traded although the penalty hardly matters, so that rounding must be choosing them.
    fn is_cycling(&self, fit: &Fit) -> bool {
        self.tried.len() > 100 + 10 * self.side.len().min(self.lengths.len()) && self.is_penalty_spent(fit)
    }

    fn is_penalty_spent(&self, fit: &Fit) -> bool {
        self.stage * self.shares(&fit.slopes) <= 1000.0 * NEGLIGIBLE * length(&self.side)
    }

    /// The answer in the caller's type. The fit's own residual is the point of the dual that bounds its error.
    fn minimum(&mut self, fit: &Fit) -> Point {
        let floor = NEGLIGIBLE * length(&self.side);
        for (place, (x, slope)) in fit.unpenalised.iter().zip(&fit.slopes).enumerate() {
            let (x, Active { column, sign, .. }) = (x - self.penalty * slope, self.active[place]);
            let counts = x * sign > 0.0 && self.share(column, x) > floor;
            self.active[place].x = if counts { T::from_wide(x).wide() } else { 0.0 };
        }
        let (working, coefficients): (_, Vec<_>) = self.used().map(|it| (it.column as u32, it.x)).unzip();
        let mut residual = self.residual();
        let objective = objective(dot(&residual, &residual), self.penalty, &coefficients);
        add_multiple(&mut residual, -1.0, &self.residual_at(fit, self.penalty));
        let gap = dot(&residual, &residual) / 2.0 + f64::EPSILON * objective;
        Point { working, coefficients, objective, gap }
    }
}
