//! Batched LU on the CPU, the twin of `lu.cu`. Each entry takes the same operations in the same order.

use super::lu::{MOST_ROWS, NEARLY_SINGULAR, NOT_FINITE};
use super::singularity::{is_singular, is_suspect};
use crate::Real;
use crate::host::with_fma;
use rayon::prelude::*;
use std::cmp::Reverse;

/// The matrices that a thread takes at a time.
const CHUNK: usize = 256;

pub(super) fn factor<T: Real>(n: usize, matrices: &mut [T], permutations: &mut [u8], codes: &mut [u8]) {
    let chunks = (
        matrices.par_chunks_mut(CHUNK * n * n),
        permutations.par_chunks_mut(CHUNK * n),
        codes.par_chunks_mut(CHUNK),
    );
    chunks.into_par_iter().for_each(|(matrices, permutations, codes)| {
        with_fma(
            #[inline(always)]
            || {
                for (index, code) in codes.iter_mut().enumerate() {
                    let (matrix, rows) = (&mut matrices[index * n * n..], &mut permutations[index * n..]);
                    // Loops of a known length unroll.
                    *code = match n {
                        2 => factor_one(2, matrix, rows),
                        3 => factor_one(3, matrix, rows),
                        4 => factor_one(4, matrix, rows),
                        _ => factor_one(n, matrix, rows),
                    };
                }
            },
        )
    });
}

#[inline(always)]
fn factor_one<T: Real>(n: usize, matrix: &mut [T], rows: &mut [u8]) -> u8 {
    let (matrix, rows, mut code) = (&mut matrix[..n * n], &mut rows[..n], 0);
    let (mut least_pivot, mut largest) = (T::infinity(), T::zero());
    (0..).zip(rows.iter_mut()).for_each(|(index, row)| *row = index);
    for k in 0..n {
        let best =
            (k..n).max_by_key(|&row| (matrix[row * n + k].magnitude_bits(), Reverse(rows[row]))).unwrap_or(k);
        rows.swap(k, best);
        (0..n).for_each(|column| matrix.swap(k * n + column, best * n + column));
        let (above, below) = matrix.split_at_mut((k + 1) * n);
        let (pivot, upper) = (above[k * n + k], &above[k * n + k + 1..]);
        if !pivot.is_finite() {
            code = NOT_FINITE;
        } else if pivot.is_zero() && code == 0 {
            code = k as u8 + 1;
        }
        least_pivot = least_pivot.min(pivot.abs());
        largest = upper.iter().fold(largest.max(pivot.abs()), |largest, entry| largest.max(entry.abs()));
        for row in below.chunks_exact_mut(n) {
            let multiplier = if pivot.is_zero() { row[k] } else { row[k] / pivot };
            row[k] = multiplier;
            for (entry, &above) in row[k + 1..].iter_mut().zip(upper) {
                *entry = (-multiplier).mul_add(above, *entry);
            }
        }
    }
    if code == 0 && is_suspect(least_pivot, largest) && is_singular(n, matrix) {
        NEARLY_SINGULAR
    } else {
        code
    }
}

pub(super) fn solve<T: Real>(
    [n, columns]: [usize; 2],
    factors: &[T],
    permutations: &[u8],
    codes: &[u8],
    sides: &mut [T],
) {
    let systems =
        (factors.par_chunks(n * n), permutations.par_chunks(n), codes, sides.par_chunks_mut(n * columns));
    systems.into_par_iter().with_min_len(CHUNK).for_each(|(factors, rows, &code, sides)| {
        if code != 0 {
            return sides.fill(T::nan());
        }
        with_fma(
            #[inline(always)]
            || {
                let mut x = [T::zero(); MOST_ROWS];
                for column in 0..columns {
                    for (row, factors) in factors.chunks_exact(n).enumerate() {
                        x[row] = sides[usize::from(rows[row]) * columns + column];
                        for k in 0..row {
                            x[row] = (-factors[k]).mul_add(x[k], x[row]);
                        }
                    }
                    for (row, factors) in factors.chunks_exact(n).enumerate().rev() {
                        for k in (row + 1..n).rev() {
                            x[row] = (-factors[k]).mul_add(x[k], x[row]);
                        }
                        x[row] = x[row] / factors[row];
                        sides[row * columns + column] = x[row];
                    }
                }
            },
        )
    });
}
