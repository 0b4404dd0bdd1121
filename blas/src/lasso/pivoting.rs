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
//!
//! A ridge is one more row for each column, which holds the ridge's root in that column, and 0 in `b`.

use super::basis::{Basis, Split};
use super::design::Design;
use super::point::{Penalty, Point, Progress, objective};
use super::vectors::{add_multiple, dot, length};
use crate::Result;
use astragal_gpu_runtime::{Device, Seed};
use std::collections::HashSet;

/// The penalty of a stage over that of the stage before.
const STAGE: f64 = 0.5;

/// A correlation that exceeds the penalty by no more than this share is a tie.
pub(super) const TIE: f64 = 1e-10;

/// A part of the fit below this share of `b` is lost in rounding.
const NEGLIGIBLE: f64 = 1e-13;

/// So many multiplications are done even if the pivots have run out.
const LEAST_WORK: usize = 1 << 27;

/// Whether pivoting from a point with so many columns in use starts within some milliseconds.
pub(super) fn is_cheap(rows: usize, columns: usize, used: usize) -> bool {
    rows.saturating_mul(columns.saturating_add(used * used)) <= 1 << 24
}

/// A column in use.
#[derive(Clone, Copy)]
struct Active {
    column: usize,
    sign: f64,
    x: f64,
}

pub(super) struct Pivoting<'d> {
    design: &'d Design,
    ridge: f64,
    /// The most columns that can be independent.
    most_active: usize,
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

impl<'d> Pivoting<'d> {
    /// Starts from the columns that a point uses, unless they are too many to be independent.
    pub(super) fn new(design: &'d Design, Penalty { l1: penalty, ridge }: Penalty, start: &Point) -> Self {
        let lengths =
            design.terms[..design.columns()].iter().map(|term| (term.squares + ridge).sqrt()).collect();
        let most_active = if ridge > 0.0 { design.columns() } else { design.most_independent() };
        let (side, tried, barred, waiting, active, basis) = Default::default();
        let mut this = Self {
            design,
            ridge,
            most_active,
            lengths,
            side,
            penalty,
            stage: penalty,
            tried,
            barred,
            waiting,
            active,
            basis,
        };
        this.side = this.residual();
        if start.nonzeros() <= most_active {
            let mut waiting =
                Vec::from_iter(start.used().map(|(column, x)| Active { column, sign: x.signum(), x }));
            waiting.sort_by(|a, b| this.share(a.column, a.x).total_cmp(&this.share(b.column, b.x)));
            this.waiting = waiting;
        }
        this.stage = this.correlations(&this.residual()).iter().fold(penalty, |most, c| most.max(c.abs()));
        this
    }

    /// Goes to the minimum, or as far as about so many pivots lead. `round` gives a coefficient as the caller will store it.
    pub(super) fn run(
        mut self,
        most_pivots: u64,
        round: fn(f64) -> f64,
        device: &Device,
    ) -> Result<Progress> {
        let (rows, stored, mut work, mut pivots) = (self.side.len(), self.design.data.stored(), 0, 0);
        while pivots < most_pivots || work < LEAST_WORK {
            device.check_interrupt()?;
            work += 8 * rows * self.active.len() + 1000;
            if let Some(next) = self.waiting.pop() {
                let split = self.basis.split(self.column(next.column));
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
            work += stored;
            let is_cycling = self.is_cycling(&fit);
            if !is_cycling && self.admit(&fit) {
                pivots += 1;
            } else if !is_cycling && self.stage > self.penalty && !self.is_at_end_of_path(&fit) {
                self.stage = (self.stage * STAGE).max(self.penalty);
                (self.tried, self.barred) = Default::default();
            } else {
                return Ok(Progress { point: self.minimum(&fit, round), sweeps: pivots, is_minimum: true });
            }
        }
        let residual = self.residual();
        let (working, coefficients) = self.used().map(|it| (it.column as u32, it.x)).unzip();
        let squares = dot(&residual, &residual);
        let point = Point::new(working, coefficients, squares, &self.correlations(&residual), self.penalty)?;
        Ok(Progress { point, sweeps: pivots, is_minimum: false })
    }

    /// The sum of these multiples of columns, with the rows of the ridge.
    fn combination(&self, multiples: &[(usize, f64)]) -> Vec<f64> {
        let (mut vector, columns) =
            (self.design.combination(multiples.iter().copied()), self.design.columns());
        if self.ridge > 0.0 {
            let rows = vector.len();
            vector.resize(rows + columns, 0.0);
            for &(column, multiple) in multiples.iter().filter(|entry| entry.0 < columns) {
                vector[rows + column] = multiple * self.ridge.sqrt();
            }
        }
        vector
    }

    fn column(&self, column: usize) -> Vec<f64> {
        self.combination(&[(column, 1.0)])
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
        self.combination(&Vec::from_iter(self.design.residual_terms(self.used().map(|it| (it.column, it.x)))))
    }

    /// `A^T r`.
    fn correlations(&self, residual: &[f64]) -> Vec<f64> {
        let (rows, of_ridge) = residual.split_at(self.design.vector_length());
        let mut correlations = self.design.correlations(rows);
        add_multiple(&mut correlations, self.ridge.sqrt(), of_ridge);
        correlations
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
        (self.active.len() == self.most_active || length(&split.across) <= rounding).then_some(weights)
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
        let mut split = self.basis.split(self.column(column));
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
            (split, x) = (self.basis.split(self.column(column)), sign * distance);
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
        self.tried.len() > 100 + 10 * self.most_active.min(self.lengths.len()) && self.is_penalty_spent(fit)
    }

    fn is_penalty_spent(&self, fit: &Fit) -> bool {
        self.stage * self.shares(&fit.slopes) <= 1000.0 * NEGLIGIBLE * length(&self.side)
    }

    /// The answer in the caller's type. The fit's own residual is the point of the dual that bounds its error.
    fn minimum(&mut self, fit: &Fit, round: fn(f64) -> f64) -> Point {
        let floor = NEGLIGIBLE * length(&self.side);
        for (place, (x, slope)) in fit.unpenalised.iter().zip(&fit.slopes).enumerate() {
            let (x, Active { column, sign, .. }) = (x - self.penalty * slope, self.active[place]);
            let counts = x * sign > 0.0 && self.share(column, x) > floor;
            self.active[place].x = if counts { round(x) } else { 0.0 };
        }
        let (working, coefficients): (_, Vec<_>) = self.used().map(|it| (it.column as u32, it.x)).unzip();
        let mut residual = self.residual();
        let objective = objective(dot(&residual, &residual), self.penalty, &coefficients);
        add_multiple(&mut residual, -1.0, &self.residual_at(fit, self.penalty));
        let gap = dot(&residual, &residual) / 2.0 + f64::EPSILON * objective;
        Point { working, coefficients, objective, gap }
    }
}
