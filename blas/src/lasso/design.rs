//! The columns as one fit sees them: without the rows that it holds out, centred and scaled.
//!
//! Full columns are shared by all fits, and centred as they are read. A sparse column cannot be centred without filling it.
//! So a *row vector*, such as a residual, stands for its entries less their mean, and carries their sum in one more place at
//! its end. Adding a sparse column then touches only that column's rows and the sum. Held-out rows stay at zero.

use super::columns::{Column, Columns, Entry};
use super::vectors::{dot, sum_over, update};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// What is done to the columns before they are fitted.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Standardization {
    pub centres: bool,
    pub scales: bool,
}

/// A fit uses `factor (column - mean)` in place of a column.
#[derive(Clone)]
pub(super) struct Term {
    /// The mean over the fit's rows, or 0 without an intercept.
    pub mean: f64,
    /// One over the standard deviation if columns are scaled, and else 1. It is 0 for a column that centring wipes out.
    pub factor: f64,
    /// The squared length of what the fit uses.
    pub squares: f64,
    /// Whether the column's values differ by no more than rounding.
    pub is_constant: bool,
    /// For a sparse column, its places among the design's entries.
    entries: Option<Range<usize>>,
}

pub(super) struct Design {
    pub data: Arc<Columns>,
    pub held_out: Range<usize>,
    /// One for each column, and last one for the response, which is never scaled.
    pub terms: Vec<Term>,
    centres: bool,
    /// The entries of the sparse columns in the fit's rows.
    entries: Vec<Entry>,
}

impl Design {
    pub(super) fn new(data: Arc<Columns>, held_out: Range<usize>, how: Standardization) -> Self {
        let (mut entries, mut spans) = (Vec::new(), vec![None; data.all.len()]);
        for (column, span) in data.all.iter().zip(&mut spans) {
            if let Column::Sparse(all) = column {
                let start = entries.len();
                entries.extend(all.iter().filter(|entry| !held_out.contains(&(entry.row as usize))));
                *span = Some(start..entries.len());
            }
        }
        let mut design = Self { data, held_out, terms: Vec::new(), centres: how.centres, entries };
        let spans = spans.into_par_iter().enumerate().with_min_len(design.columns_per_task());
        design.terms = spans.map(|(column, span)| design.term(column, span, how.scales)).collect();
        design
    }

    fn term(&self, column: usize, entries: Option<Range<usize>>, scales: bool) -> Term {
        let rows = self.rows() as f64;
        let (mean, spread) = match &entries {
            Some(span) => {
                let values = || self.entries[span.clone()].iter().map(|entry| entry.value);
                let mean = values().sum::<f64>() / rows;
                let spread: f64 = values().map(|value| (value - mean) * (value - mean)).sum();
                (mean, spread + (rows - span.len() as f64) * mean * mean)
            }
            None => {
                let [above, below] = self.parts().map(|part| &self.full(column)[part]);
                // Measured from one of the values, a mean far from 0 keeps its digits.
                let first = above.first().or(below.first()).copied().unwrap_or(0.0);
                let sum = |part| sum_over(part, part, move |value, _| value - first);
                let mean = first + (sum(above) + sum(below)) / rows;
                let spread = |part| sum_over(part, part, move |value, _| (value - mean) * (value - mean));
                (mean, spread(above) + spread(below))
            }
        };
        let (deviation, is_response) = ((spread / rows).sqrt(), column == self.columns());
        let is_constant = deviation <= 2.0 * f64::EPSILON * mean.abs();
        let factor = match is_constant {
            true if self.centres => 0.0,
            false if scales && !is_response => 1.0 / deviation,
            _ => 1.0,
        };
        let (mean, squares) = if self.centres { (mean, spread) } else { (0.0, spread + rows * mean * mean) };
        Term { mean, factor, squares: squares * factor * factor, is_constant, entries }
    }

    /// The number of rows that are fitted.
    pub(super) fn rows(&self) -> usize {
        self.data.rows - self.held_out.len()
    }

    pub(super) fn columns(&self) -> usize {
        self.data.count()
    }

    /// The most columns that can be independent.
    pub(super) fn most_independent(&self) -> usize {
        self.rows() - usize::from(self.centres)
    }

    /// The fitted rows, above and below those that are held out.
    pub(super) fn parts(&self) -> [Range<usize>; 2] {
        [0..self.held_out.start, self.held_out.end..self.data.rows]
    }

    /// The length of a row vector.
    pub(super) fn vector_length(&self) -> usize {
        self.data.rows + 1
    }

    /// About so many columns fit in a core's cache, if the sparse ones are not counted.
    pub(super) fn columns_per_task(&self) -> usize {
        (self.data.all.len().saturating_mul(1 << 15) / self.data.in_full.max(1)).clamp(1, 4096)
    }

    fn full(&self, column: usize) -> &[f64] {
        match &self.data.all[column] {
            Column::Full(values) => values,
            Column::Sparse(_) => unreachable!("a sparse column has entries"),
        }
    }

    /// The product of a column and a row vector.
    #[inline]
    pub(super) fn correlation(&self, column: usize, vector: &[f64]) -> f64 {
        let &Term { mean, factor, ref entries, .. } = &self.terms[column];
        let Some(span) = entries else {
            let values = self.full(column);
            let over = |part: Range<usize>| {
                sum_over(&values[part.clone()], &vector[part], move |a, v| (a - mean) * v)
            };
            let [above, below] = self.parts();
            return factor * (over(above) + over(below));
        };
        let product = |entry: &Entry| entry.value * vector[entry.row as usize];
        // Four sums side by side hide the latency of one.
        let (mut sums, (groups, rest)) = ([0.0; 4], self.entries[span.clone()].as_chunks::<4>());
        groups.iter().for_each(|group| (0..4).for_each(|lane| sums[lane] += product(&group[lane])));
        let sum =
            rest.iter().fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, entry| sum + product(entry));
        factor * (sum - mean * vector[self.data.rows])
    }

    /// The products of all columns with a row vector.
    pub(super) fn correlations(&self, vector: &[f64]) -> Vec<f64> {
        let columns = (0..self.columns()).into_par_iter().with_min_len(self.columns_per_task());
        columns.map(|column| self.correlation(column, vector)).collect()
    }

    /// Adds a multiple of a column to a row vector.
    #[inline]
    pub(super) fn add(&self, column: usize, multiple: f64, vector: &mut [f64]) {
        let &Term { mean, factor, ref entries, .. } = &self.terms[column];
        let multiple = multiple * factor;
        if let Some(span) = entries {
            self.entries[span.clone()].iter().for_each(|it| vector[it.row as usize] += multiple * it.value);
            vector[self.data.rows] += multiple * mean * self.rows() as f64;
        } else {
            for part in self.parts() {
                update(&mut vector[part.clone()], &self.full(column)[part], move |v, a| {
                    v + multiple * (a - mean)
                });
            }
        }
    }

    /// The squared length of a row vector.
    pub(super) fn squares(&self, vector: &[f64]) -> f64 {
        let (entries, sum) = (&vector[..self.data.rows], vector[self.data.rows]);
        dot(entries, entries) - sum * (sum / self.rows() as f64)
    }

    /// The sum of these multiples of columns, as a row vector whose entries have their mean taken off.
    pub(super) fn combination(&self, multiples: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut vector = vec![0.0; self.vector_length()];
        multiples.into_iter().for_each(|(column, multiple)| self.add(column, multiple, &mut vector));
        if self.centres {
            vector[self.data.rows] = 0.0;
            let mean = sum_over(&vector, &vector, |value, _| value) / self.rows() as f64;
            self.parts()
                .into_iter()
                .for_each(|part| vector[part].iter_mut().for_each(|value| *value -= mean));
        }
        vector
    }

    /// The multiples of the response and the columns that make the residual of these coefficients.
    pub(super) fn residual_terms(
        &self,
        coefficients: impl IntoIterator<Item = (usize, f64)>,
    ) -> impl Iterator<Item = (usize, f64)> {
        [(self.columns(), 1.0)].into_iter().chain(coefficients.into_iter().map(|(column, x)| (column, -x)))
    }

    /// The intercept that goes with these coefficients.
    pub(super) fn intercept(&self, coefficients: impl IntoIterator<Item = (usize, f64)>) -> f64 {
        let share = |(column, x): (usize, f64)| x * self.terms[column].factor * self.terms[column].mean;
        coefficients.into_iter().map(share).fold(self.terms[self.columns()].mean, |rest, share| rest - share)
    }

    /// The squared length, over the held-out rows, of the sum of these multiples of columns.
    pub(super) fn held_out_squares(&self, multiples: &[(usize, f64)]) -> f64 {
        let (mut misses, mut shift) = (vec![0.0; self.held_out.len()], 0.0);
        for &(column, multiple) in multiples {
            let &Term { mean, factor, ref entries, .. } = &self.terms[column];
            // A response may be constant in the fitted rows alone.
            let multiple = if column == self.columns() { multiple } else { multiple * factor };
            let (now, later) = if entries.is_some() { (0.0, mean) } else { (mean, 0.0) };
            self.data.all[column].add_rows(self.held_out.clone(), now, multiple, &mut misses);
            shift += multiple * later;
        }
        sum_over(&misses, &misses, move |miss, _| (miss - shift) * (miss - shift))
    }
}
