//! The steps toward the minimum over a working set: sweeps of coordinate descent, which find the columns in use, and conjugate
//! gradients, which settle their coefficients.

use super::gram::Gram;
use crate::Result;
use crate::lasso::design::Design;
use crate::lasso::point::{Penalty, Point, duality_gap};
use crate::lasso::vectors::{add_multiple, dot, update};
use astragal_gpu_runtime::Device;
use rayon::prelude::*;

/// How the descent holds a combination of columns, such as the residual: as a row vector, or, given a Gram matrix, as its
/// products with all columns.
#[derive(Clone, Copy)]
pub(super) struct Space<'f> {
    pub design: &'f Design,
    pub gram: Option<&'f Gram>,
}

impl Space<'_> {
    #[inline]
    fn correlation(self, column: usize, vector: &[f64]) -> f64 {
        if self.gram.is_some() { vector[column] } else { self.design.correlation(column, vector) }
    }

    #[inline]
    fn add(self, column: usize, multiple: f64, vector: &mut [f64]) {
        match self.gram {
            Some(gram) => add_multiple(vector, multiple, gram.column(column)),
            None => self.design.add(column, multiple, vector),
        }
    }

    /// The squared length of a vector, which is the sum of these multiples of columns.
    fn squares(self, vector: &[f64], multiples: impl Iterator<Item = (usize, f64)>) -> f64 {
        match self.gram {
            Some(_) => multiples.map(|(column, multiple)| multiple * vector[column]).sum::<f64>().max(0.0),
            None => self.design.squares(vector),
        }
    }
}

/// For each of one or more descents on the same data, the products of all columns with its residual. They take turns on a few
/// columns at a time, so that the full columns, which they share, come from memory only once.
pub(super) fn correlate(descents: &[&Descent<'_>]) -> Vec<Vec<f64>> {
    let design = descents[0].space.design;
    let (columns, width) = (design.columns(), design.columns_per_task());
    let part = |first: usize| {
        let own = |it: &&Descent<'_>| {
            Vec::from_iter(
                (first..columns.min(first + width)).map(|column| it.space.correlation(column, &it.residual)),
            )
        };
        Vec::from_iter(descents.iter().map(own))
    };
    let parts: Vec<_> = (0..columns).into_par_iter().step_by(width).map(part).collect();
    (0..descents.len())
        .map(|place| Vec::from_iter(parts.iter().map(|part| &part[place][..])).concat())
        .collect()
}

/// The coefficients of all columns, and their residual.
pub(super) struct Descent<'f> {
    space: Space<'f>,
    pub penalty: Penalty,
    pub coefficients: Vec<f64>,
    residual: Vec<f64>,
    /// The residual's squared length when it was last computed afresh.
    squares: f64,
    /// The passes over the working set or the columns in use.
    pub sweeps: u64,
}

impl<'f> Descent<'f> {
    pub(super) fn new(space: Space<'f>, penalty: Penalty, coefficients: Vec<f64>) -> Self {
        let mut descent =
            Self { space, penalty, coefficients, residual: Vec::new(), squares: 0.0, sweeps: 0 };
        descent.refresh();
        descent
    }

    /// The columns in use, in ascending order, with their coefficients.
    pub(super) fn used(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.coefficients.iter().copied().enumerate().filter(|entry| entry.1 != 0.0)
    }

    /// Computes the residual afresh, so that rounding does not build up.
    pub(super) fn refresh(&mut self) {
        let Space { design, gram } = self.space;
        let terms = || design.residual_terms(self.used());
        let residual = match gram {
            None => design.combination(terms()),
            Some(_) => {
                let mut residual = vec![0.0; design.terms.len()];
                terms().for_each(|(column, multiple)| self.space.add(column, multiple, &mut residual));
                residual
            }
        };
        (self.squares, self.residual) = (self.space.squares(&residual, terms()), residual);
    }

    /// Where the descent is, given the products of all columns with its fresh residual. The elastic net is the lasso with a further
    /// row for each column, which holds the root of the ridge in that column, and 0 in the response.
    pub(super) fn point(&self, correlations: &[f64]) -> Result<Point> {
        let Penalty { l1, ridge } = self.penalty;
        let (working, coefficients): (Vec<_>, Vec<_>) =
            self.used().map(|(column, x)| (column as u32, x)).unzip();
        let pulls = Vec::from_iter(correlations.iter().zip(&self.coefficients).map(|(c, x)| c - ridge * x));
        let squares = self.squares + ridge * dot(&coefficients, &coefficients);
        Point::new(working, coefficients, squares, &pulls, l1)
    }

    /// Minus the derivative of the objective's smooth part by a coefficient.
    #[inline]
    fn pull(&self, column: usize) -> f64 {
        self.space.correlation(column, &self.residual) - self.penalty.ridge * self.coefficients[column]
    }

    /// The second derivative of the objective by a coefficient.
    #[inline]
    fn curvature(&self, column: usize) -> f64 {
        self.space.design.terms[column].squares + self.penalty.ridge
    }

    /// Gives each coefficient its best value in turn, by soft thresholding. Says how many have come into use or gone out of it.
    pub(super) fn sweep(&mut self, working: &[u32]) -> usize {
        let mut turnover = 0;
        for column in working.iter().map(|&column| column as usize) {
            let (x, curvature, l1) = (self.coefficients[column], self.curvature(column), self.penalty.l1);
            let pull = self.pull(column) + curvature * x;
            let best =
                if curvature > 0.0 && pull.abs() > l1 { (pull - l1.copysign(pull)) / curvature } else { 0.0 };
            if best != x {
                self.space.add(column, x - best, &mut self.residual);
                self.coefficients[column] = best;
                turnover += usize::from(best == 0.0 || x == 0.0);
            }
        }
        self.sweeps += 1;
        turnover
    }

    /// Lowers the objective over the columns in use, with their signs held, until the duality gap among them has fallen by
    /// `reduction` or is at most `enough`. Gives the gap over the whole working set.
    ///
    /// The objective is quadratic there, so this is the method of conjugate gradients, with the diagonal as its preconditioner. A
    /// coefficient that reaches zero stays there. The search goes on without it, by Polak and Ribière's rule.
    pub(super) fn settle(
        &mut self,
        working: &[u32],
        (reduction, mut enough): (f64, f64),
        most_steps: u64,
        device: &Device,
    ) -> Result<f64> {
        let working = || working.iter().map(|&column| column as usize);
        let columns = Vec::from_iter(working().filter(|&column| self.coefficients[column] != 0.0));
        let [mut pulls, mut slopes, mut steepest, mut direction] = [(); 4].map(|()| vec![0.0; columns.len()]);
        let [mut image, mut scratch] = [(); 2].map(|()| vec![0.0; self.residual.len()]);
        let (l1, mut last_steepness) = (self.penalty.l1, f64::INFINITY);
        for step in 0.. {
            device.check_interrupt()?;
            // One pass reads each column for both of its products.
            let (mut steepness, mut overlap) = (0.0, 0.0);
            scratch.fill(0.0);
            for (place, &column) in columns.iter().enumerate() {
                let x = self.coefficients[column];
                (pulls[place], steepest[place]) = (0.0, 0.0);
                if x != 0.0 {
                    pulls[place] = self.pull(column);
                    let slope = pulls[place] - l1.copysign(x);
                    steepest[place] = slope / self.curvature(column);
                    self.space.add(column, steepest[place], &mut scratch);
                    steepness += steepest[place] * slope;
                    overlap += steepest[place] * std::mem::replace(&mut slopes[place], slope);
                }
            }
            self.sweeps += 1;
            let gap = self.gap(&columns, &pulls, 0.0);
            if step == 0 {
                enough = enough.max(reduction * gap);
            }
            if gap <= enough || step >= most_steps {
                break;
            }
            let kept = ((steepness - overlap) / std::mem::replace(&mut last_steepness, steepness)).max(0.0);
            update(&mut direction, &steepest, move |old, new| new + kept * old);
            update(&mut image, &scratch, move |old, new| new + kept * old);
            if !self.advance(&columns, &slopes, &mut direction, [&mut image, &mut scratch]) {
                break;
            }
        }
        let unused = working().filter(|&column| self.coefficients[column] == 0.0);
        let strongest = unused.fold(0.0, |most: f64, column| most.max(self.pull(column).abs()));
        Ok(self.gap(&columns, &pulls, strongest))
    }

    /// The duality gap from the pulls of the columns in use, and the strongest pull of any other.
    fn gap(&self, columns: &[usize], pulls: &[f64], strongest: f64) -> f64 {
        let strongest = pulls.iter().fold(strongest, |most, pull| most.max(pull.abs()));
        let pairs = columns.iter().map(|&column| self.coefficients[column]).zip(pulls.iter().copied());
        duality_gap(self.squares, self.penalty.l1, strongest, pairs)
    }

    /// Goes to the lowest point along a direction, whose `image` is its combination of the columns. Coefficients stop at zero, and
    /// then leave the direction. Says whether the objective could be lowered.
    fn advance(
        &mut self,
        columns: &[usize],
        slopes: &[f64],
        direction: &mut [f64],
        [image, moved]: [&mut Vec<f64>; 2],
    ) -> bool {
        let (space, ridge) = (self.space, self.penalty.ridge);
        let bend = |steps: &[f64], image: &[f64]| {
            space.squares(image, columns.iter().copied().zip(steps.iter().copied()))
                + ridge * dot(steps, steps)
        };
        let mut distance = dot(slopes, direction) / bend(direction, image);
        // Stopping at zero bends the way, which may then lead uphill. A short enough step stops no coefficient.
        while distance > 0.0 && distance.is_finite() {
            let (mut steps, mut is_bent) =
                (Vec::from_iter(direction.iter().map(|step| distance * step)), false);
            update(moved, image, move |_, image| distance * image);
            for (&column, step) in columns.iter().zip(&mut steps) {
                let x = self.coefficients[column];
                if x != 0.0 && (x + *step) * x.signum() <= 0.0 {
                    space.add(column, -x - *step, moved);
                    (*step, is_bent) = (-x, true);
                }
            }
            if is_bent && dot(slopes, &steps) <= bend(&steps, moved) / 2.0 {
                distance /= 4.0;
                continue;
            }
            add_multiple(&mut self.residual, -1.0, moved);
            for ((&column, step), direction) in columns.iter().zip(steps).zip(direction) {
                self.coefficients[column] += step;
                if self.coefficients[column] == 0.0 && *direction != 0.0 {
                    space.add(column, -std::mem::take(direction), image);
                }
            }
            return true;
        }
        false
    }
}
