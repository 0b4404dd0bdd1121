//! The sums of `dot`, `norm` and `gemv`, in one order on every device and in either layout.
//!
//! One chain would leave a GPU idle, so a row's terms are cut into *chunks*. Within a chunk, term k goes to sum k mod 32 by a
//! fused multiply-add. Those sums are folded in halves: sum i + 16 is added to sum i, then sum i + 8, and so on. The chunks
//! are added in their order. All of that is in `f64`.

use crate::block::{Block, pieces};
use crate::gpu::{Kernel, size};
use crate::host::{Shape, with_fma};
use crate::{MatrixView, Real, Result, VectorView, VectorViewMut};
use astragal_gpu_runtime::Buffer;
use rayon::prelude::*;
use std::borrow::Cow;

const CHUNK: usize = 4096;
const LANES: usize = 32;

/// The rows of a column-major matrix that a CPU thread takes at a time.
const BAND: usize = 1024;

pub(crate) fn source<T: Real>() -> String {
    crate::gpu::source::<T>(&[("CHUNK", CHUNK)], include_str!("sums.cu"))
}

/// The inner product of two vectors of one length and device.
pub(crate) fn inner<T: Real>(x: VectorView<'_, T>, y: VectorView<'_, T>) -> Result<f64> {
    Ok(partials(x.as_column().t(), y)?.to_vec()?.into_iter().fold(0.0, |sum, partial| sum + partial))
}

/// Sets `y` to `alpha a x + beta y`, for operands whose sizes and devices agree.
pub(crate) fn apply<T: Real>(
    alpha: T,
    a: MatrixView<'_, T>,
    x: VectorView<'_, T>,
    beta: T,
    y: VectorViewMut<'_, T>,
) -> Result<()> {
    let (alpha, beta, rows) = (alpha.wide(), beta.wide(), a.rows());
    if let Some(values) = y.buffer.as_mut_slice() {
        let partials = partials(a, x)?;
        let partials = partials.as_slice().expect("it is on the host");
        with_fma(
            #[inline(always)]
            || {
                for row in 0..rows {
                    let sum = partials[row..].iter().step_by(rows).fold(0.0, |sum, partial| sum + partial);
                    let value = &mut values[y.shape.index(row, 0)];
                    *value = T::from_wide(if beta == 0.0 {
                        alpha * sum
                    } else {
                        alpha.mul_add(sum, beta * value.wide())
                    });
                }
            },
        );
        return Ok(());
    }
    let target = Block::of_mut(y.buffer, y.shape)?;
    if a.columns() <= CHUNK {
        return launch(a, x, (target, alpha, beta), None);
    }
    let partials = partials(a, x)?;
    let arguments = [(&partials).into(), size(partials.shape()[0]), target.arg(), alpha.into(), beta.into()];
    // SAFETY: the arguments match, and the target has a row for each of the sums.
    unsafe { Kernel::new(a.device(), &source::<T>(), "add_chunks")?.launch_over(rows, &arguments) }
}

/// The sum of each chunk of each row, by chunk and row.
fn partials<T: Real>(a: MatrixView<'_, T>, x: VectorView<'_, T>) -> Result<Buffer<f64>> {
    let mut partials = Buffer::zeros(a.device(), &[a.columns().div_ceil(CHUNK).max(1), a.rows()])?;
    match (a.on_host(), x.as_column().on_host(), partials.as_mut_slice()) {
        _ if a.shape.is_empty() => {}
        (Some(matrix), Some(x), Some(partials)) => {
            a.device().install(|| (T::host().sum_chunks)(matrix, x, partials))
        }
        _ => launch(a, x, (Block::of(a)?, 0.0, 0.0), Some(&mut partials))?,
    }
    Ok(partials)
}

/// Writes the partial sums, or without a buffer for them, the target.
fn launch<T: Real>(
    a: MatrixView<'_, T>,
    x: VectorView<'_, T>,
    (y, alpha, beta): (Block<T>, f64, f64),
    partials: Option<&mut Buffer<f64>>,
) -> Result<()> {
    let (device, a, x) = (a.device(), Block::of(a)?, Block::of(x.as_column())?);
    let (source, chunks) = (source::<T>(), a.columns().div_ceil(CHUNK).max(1));
    let arguments =
        [a.arg(), x.arg(), y.arg(), alpha.into(), beta.into(), partials.map_or(0u64.into(), Into::into)];
    // SAFETY: the arguments match, views lie in their buffers, and their sizes agree.
    unsafe {
        match a.is_row_major() {
            true => {
                Kernel::new(device, &source, "sum_along")?.launch_over(LANES * a.rows() * chunks, &arguments)
            }
            false => Kernel::new(device, &source, "sum_across")?.launch(
                a.rows().div_ceil(32) * chunks,
                1024,
                &arguments,
            ),
        }
    }
}

/// The CPU's part of [`partials`], for a matrix with entries.
pub(crate) fn sum_chunks<T: Real>(
    (a, shape): (&[T], Shape),
    (x, x_shape): (&[T], Shape),
    partials: &mut [f64],
) {
    let is_column_major = shape.rows > 1 && shape.steps[0] == 1;
    let band = if is_column_major { BAND } else { (1 << 17) / shape.columns.clamp(LANES, CHUNK) };
    let work = |chunk: usize, top: usize, sums: &mut [f64]| {
        let (left, length) = (chunk * CHUNK, CHUNK.min(shape.columns - chunk * CHUNK));
        let (a, x) =
            (&a[shape.index(top, left)..], run(&x[x_shape.index(left, 0)..], length, x_shape.steps[0]));
        if is_column_major {
            return fold_across((a, shape.steps[1]), &x, (0, 1), sums, &mut vec![0.0; 5 * sums.len()]);
        }
        with_fma(
            #[inline(always)]
            || {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = fold_along(&run(&a[row * shape.steps[0]..], length, shape.steps[1]), &x);
                }
            },
        )
    };
    if shape.rows * shape.columns < 1 << 17 || rayon::current_num_threads() == 1 {
        for (chunk, sums) in partials.chunks_mut(shape.rows).enumerate() {
            pieces(shape.rows, band).for_each(|rows| work(chunk, rows.start, &mut sums[rows]));
        }
    } else {
        partials.par_chunks_mut(shape.rows).enumerate().for_each(|(chunk, sums)| {
            sums.par_chunks_mut(band).enumerate().for_each(|(number, sums)| work(chunk, number * band, sums))
        });
    }
}

/// So many values at even steps, side by side.
fn run<T: Real>(values: &[T], length: usize, step: usize) -> Cow<'_, [T]> {
    if step == 1 { values[..length].into() } else { (0..length).map(|index| values[index * step]).collect() }
}

#[inline(always)]
fn fold_along<T: Real>(a: &[T], x: &[T]) -> f64 {
    let (mut sums, (a_groups, a_rest), (x_groups, x_rest)) =
        ([0.0; LANES], a.as_chunks::<LANES>(), x.as_chunks::<LANES>());
    for (a, x) in a_groups.iter().zip(x_groups) {
        for lane in 0..LANES {
            sums[lane] = a[lane].wide().mul_add(x[lane].wide(), sums[lane]);
        }
    }
    for (sum, (a, x)) in sums.iter_mut().zip(a_rest.iter().zip(x_rest)) {
        *sum = a.wide().mul_add(x.wide(), *sum);
    }
    fold(sums)
}

/// Folds sums in halves, as `warp_sum` does. Inlined, this makes the compiler keep the lanes in pairs, and not in whole vectors.
#[inline(never)]
pub(crate) fn fold<const N: usize>(mut sums: [f64; N]) -> f64 {
    const { assert!(N.is_power_of_two()) };
    for half in (0..N.ilog2()).rev().map(|power| 1 << power) {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    sums[0]
}

/// Gives each row the folded sum of the lanes `lane`, `lane + distance` and so on. The columns lie `step` apart.
fn fold_across<T: Real>(
    (a, step): (&[T], usize),
    x: &[T],
    (lane, distance): (usize, usize),
    sums: &mut [f64],
    room: &mut [f64],
) {
    if distance < LANES {
        fold_across((a, step), x, (lane, 2 * distance), sums, room);
        // A lane without terms would add 0.
        if lane + distance < x.len() {
            let (others, room) = room.split_at_mut(sums.len());
            fold_across((a, step), x, (lane + distance, 2 * distance), others, room);
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += *other);
        }
        return;
    }
    sums.fill(0.0);
    with_fma(
        #[inline(always)]
        || {
            let mut k = lane;
            while k + 3 * LANES < x.len() {
                let terms = [0, 1, 2, 3].map(|term| k + term * LANES);
                add_four(sums, terms.map(|k| &a[k * step..]), terms.map(|k| x[k].wide()));
                k += 4 * LANES;
            }
            for k in (k..x.len()).step_by(LANES) {
                let factor = x[k].wide();
                for (sum, entry) in sums.iter_mut().zip(&a[k * step..]) {
                    *sum = entry.wide().mul_add(factor, *sum);
                }
            }
        },
    );
}

/// Adds multiples of four columns in their order. Zipped, the loop has no bounds to check, and is vectorised.
#[inline(always)]
fn add_four<T: Real>(sums: &mut [f64], [a, b, c, d]: [&[T]; 4], factors: [f64; 4]) {
    for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        let add = |sum, term: usize, entry: &T| entry.wide().mul_add(factors[term], sum);
        *sum = add(add(add(add(*sum, 0, a), 1, b), 2, c), 3, d);
    }
}
