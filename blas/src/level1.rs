//! Operations on vectors, which may be rows or columns of a matrix.

use crate::gpu::{Cublas, Kernel, THREADS, size, source};
use crate::host::{Shape, with_fma};
use crate::{Real, Result, VectorView, VectorViewMut, sums};
use rayon::prelude::*;

pub(crate) const CUDA: &str = include_str!("level1.cu");

/// The elements that a CPU thread takes at a time.
const CHUNK: usize = 1 << 15;

/// Adds `a x` to `y`.
///
/// ```
/// use astragal_blas::{Matrix, axpy};
/// use astragal_gpu_runtime::Device;
/// use ndarray::array;
///
/// let mut m = Matrix::<f32>::from_array(&Device::auto().0, &array![[1.0, 2.0], [3.0, 4.0]])?;
/// let first = m.column(0)?.to_vector()?;
/// axpy(-2.0, &first, m.column_mut(1)?)?;
/// assert_eq!(m.to_array()?, array![[1.0, 0.0], [3.0, -2.0]]);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
pub fn axpy<'a, T: Real>(
    a: T,
    x: impl Into<VectorView<'a, T>>,
    y: impl Into<VectorViewMut<'a, T>>,
) -> Result<()> {
    let (x, y) = (x.into(), y.into());
    x.matches(y.view())?;
    if !x.device().is_gpu() {
        update(y, [x], move |y, [x]| a.mul_add(x, y));
        return Ok(());
    }
    let blas = Cublas::of(y.buffer.device())?;
    // SAFETY: views lie in their buffers, and have one length.
    unsafe { blas.axpy(a, blas.read(x.buffer)?.run(x.shape), blas.write(y.buffer)?.run(y.shape)) }
}

/// Sets `z` to `a x + y`.
pub fn axpy_into<'a, T: Real>(
    a: T,
    x: impl Into<VectorView<'a, T>>,
    y: impl Into<VectorView<'a, T>>,
    z: impl Into<VectorViewMut<'a, T>>,
) -> Result<()> {
    let (x, y, z) = (x.into(), y.into(), z.into());
    x.matches(y).and(x.matches(z.view()))?;
    if !x.device().is_gpu() {
        update(z, [x, y], move |_, [x, y]| a.mul_add(x, y));
        return Ok(());
    }
    let kernel = Kernel::new(z.buffer.device(), &source::<T>(&[], CUDA), "axpy_into")?;
    let mut arguments = vec![size(x.len()), a.into()];
    for (buffer, shape) in
        [(x.buffer.into(), x.shape), (y.buffer.into(), y.shape), (z.buffer.into(), z.shape)]
    {
        arguments.extend([buffer, size(shape.offset), size(shape.steps[0])]);
    }
    // SAFETY: the arguments match. Views lie in their buffers, and have one length.
    unsafe { kernel.launch(x.len().div_ceil(2 * THREADS), THREADS, &arguments) }
}

/// Multiplies `x` by `a`.
pub fn scal<'a, T: Real>(a: T, x: impl Into<VectorViewMut<'a, T>>) -> Result<()> {
    let x = x.into();
    if !x.buffer.device().is_gpu() {
        update(x, [], move |x, []| a * x);
        return Ok(());
    }
    let blas = Cublas::of(x.buffer.device())?;
    // SAFETY: a view lies in its buffer.
    unsafe { blas.scal(a, blas.write(x.buffer)?.run(x.shape)) }
}

/// Sets `y` to `x`.
pub fn copy<'a, T: Real>(x: impl Into<VectorView<'a, T>>, y: impl Into<VectorViewMut<'a, T>>) -> Result<()> {
    let (x, y) = (x.into(), y.into());
    x.matches(y.view())?;
    if !x.device().is_gpu() {
        update(y, [x], |_, [x]| x);
        return Ok(());
    }
    let blas = Cublas::of(y.buffer.device())?;
    // SAFETY: views lie in their buffers, and have one length.
    unsafe { blas.copy(blas.read(x.buffer)?.run(x.shape), blas.write(y.buffer)?.run(y.shape)) }
}

/// The inner product, with the same bits on every device. It is summed in `f64`.
pub fn dot<'a, T: Real>(x: impl Into<VectorView<'a, T>>, y: impl Into<VectorView<'a, T>>) -> Result<T> {
    let (x, y) = (x.into(), y.into());
    x.matches(y)?;
    sums::inner(x, y).map(T::from_wide)
}

/// The Euclidean norm, with the same bits on every device. It does not overflow or underflow on the way.
pub fn norm<'a, T: Real>(x: impl Into<VectorView<'a, T>>) -> Result<T> {
    let x = x.into();
    // Only the squares of an `f64` can leave the range.
    let scale = match sums::inner(x, x)?.sqrt() {
        ..1e-140 if size_of::<T>() == 8 => libm::ldexp(1.0, 600),
        f64::INFINITY if size_of::<T>() == 8 => libm::ldexp(1.0, -600),
        norm => return Ok(T::from_wide(norm)),
    };
    let scaled = x.as_column().t().gather(None, Some(&[T::from_wide(scale)]))?;
    Ok(T::from_wide(sums::inner(scaled.row(0)?, scaled.row(0)?)?.sqrt() / scale))
}

/// Replaces each element on the CPU by a function of itself and of those of the sources.
fn update<T: Real, const N: usize>(
    target: VectorViewMut<'_, T>,
    sources: [VectorView<'_, T>; N],
    new: impl Fn(T, [T; N]) -> T + Sync + Copy,
) {
    let (device, Shape { offset, rows: length, steps: [step, _], .. }) =
        (target.buffer.device().clone(), target.shape);
    let Some(values) = target.buffer.as_mut_slice().filter(|_| length > 0) else { return };
    let sources = sources.map(|view| (view.buffer.as_slice().expect("operands share a device"), view.shape));
    let work = |(chunk, values): (usize, &mut [T])| {
        let sources =
            sources.map(|(values, shape)| (&values[shape.index(chunk * CHUNK, 0)..], shape.steps[0]));
        with_fma(
            #[inline(always)]
            || {
                if step == 1 && sources.iter().all(|source| source.1 == 1) {
                    let sources = sources.map(|source| &source.0[..values.len()]);
                    for (index, value) in values.iter_mut().enumerate() {
                        *value = new(*value, std::array::from_fn(|source| sources[source][index]));
                    }
                } else {
                    for (index, value) in values.iter_mut().step_by(step).enumerate() {
                        *value = new(*value, sources.map(|(values, step)| values[index * step]));
                    }
                }
            },
        )
    };
    device.install(|| {
        values[offset..=offset + (length - 1) * step].par_chunks_mut(CHUNK * step).enumerate().for_each(work)
    });
}
