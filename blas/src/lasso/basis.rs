//! Independent columns as `Q R`, kept up to date while columns come and go.

use super::vectors::{add_multiple, dot, length};

/// `Q` has orthonormal columns, and `R` is upper triangular.
#[derive(Default)]
pub(super) struct Basis {
    q: Vec<Vec<f64>>,
    /// Column j has j + 1 entries.
    r: Vec<Vec<f64>>,
}

/// A vector as `Q along + across`, with `across` at right angles to the basis.
pub(super) struct Split {
    pub along: Vec<f64>,
    pub across: Vec<f64>,
}

impl Basis {
    /// Gram and Schmidt's method, twice, which leaves no more than rounding along the basis.
    pub(super) fn split(&self, mut across: Vec<f64>) -> Split {
        let mut along = vec![0.0; self.q.len()];
        for _ in 0..2 {
            for (share, q) in along.iter_mut().zip(&self.q) {
                let more = dot(q, &across);
                add_multiple(&mut across, -more, q);
                *share += more;
            }
        }
        Split { along, across }
    }

    /// Adds a column that is independent of the others.
    pub(super) fn push(&mut self, Split { mut along, mut across }: Split) {
        let length = length(&across);
        across.iter_mut().for_each(|entry| *entry /= length);
        along.push(length);
        self.q.push(across);
        self.r.push(along);
    }

    /// Takes a column out. Givens's rotations make `R` triangular again.
    pub(super) fn remove(&mut self, place: usize) {
        self.r.remove(place);
        for j in place..self.r.len() {
            let length = libm::hypot(self.r[j][j], self.r[j][j + 1]);
            let (cos, sin) = (self.r[j][j] / length, self.r[j][j + 1] / length);
            let rotate = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            for column in &mut self.r[j..] {
                (column[j], column[j + 1]) = rotate(column[j], column[j + 1]);
            }
            self.r[j].pop();
            let (left, right) = self.q.split_at_mut(j + 1);
            left[j].iter_mut().zip(&mut right[0]).for_each(|(a, b)| (*a, *b) = rotate(*a, *b));
        }
        self.q.pop();
    }

    /// `R^-1 y`.
    pub(super) fn solve(&self, mut y: Vec<f64>) -> Vec<f64> {
        for (j, column) in self.r.iter().enumerate().rev() {
            y[j] /= column[j];
            let value = y[j];
            add_multiple(&mut y[..j], -value, column);
        }
        y
    }

    /// `R^-T y`.
    pub(super) fn solve_transposed(&self, mut y: Vec<f64>) -> Vec<f64> {
        for (j, column) in self.r.iter().enumerate() {
            y[j] = (y[j] - dot(&column[..j], &y[..j])) / column[j];
        }
        y
    }

    /// Adds `factor Q y` to `target`.
    pub(super) fn add_combination(&self, target: &mut [f64], factor: f64, y: &[f64]) {
        self.q.iter().zip(y).for_each(|(q, share)| add_multiple(target, factor * share, q));
    }
}
