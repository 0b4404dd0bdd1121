//! Dense algebra in `f32` and `f64` on the CPU or a GPU, behind one API.
//!
//! ```
//! use astragal_blas::{Device, Lu, LuMethod, Matrix, Vector};
//! use ndarray::array;
//!
//! let device = Device::auto().0;
//! let a = Matrix::<f64>::from_array(&device, &array![[0.0, 2.0], [4.0, 1.0]])?;
//! let b = Vector::from_slice(&device, &[6.0, 7.0])?;
//!
//! let lu = Lu::new(&a, LuMethod::Blocked)?;
//! assert_eq!(lu.solve_vector(&b)?.to_vec()?, [1.0, 3.0]);
//! assert_eq!(lu.sign(), -1.0);
//! # Ok::<(), astragal_blas::Error>(())
//! ```
//!
//! A [`Vector`], [`Matrix`] or [`Batch`] lives on a device, and work on it runs there. GPU work is enqueued on the device's
//! stream, and a small call waits only if it returns something to the host. cuBLAS and cuSOLVER are loaded only by the
//! calls that need them.
//!
//! | for | start at | on different devices |
//! | --- | --- | --- |
//! | sums of vectors | [`axpy`], by cuBLAS | agrees to rounding |
//! | vector and matrix products | [`dot`], [`gemv`], [`gemm`] | the same bits |
//! | linear systems | [`solve`], [`Lu`] | the same bits |
//! | pseudo-inverse, least squares | [`Svd`], by cuSOLVER or faer | agrees to rounding |
//! | sparse regression | [`LassoProblem`], [`LassoPathProblem`] | the same bits |
//! | millions of small systems | [`BatchLu`] | the same bits |
//! | distances | [`distances`] | the same bits |
//! | exact nearest neighbours | [`NeighborSearch`] | the same bits |
//!
//! Products pass NaN on, as BLAS does. Everything else refuses it and says where it is, except that a batch has a status
//! for each matrix.

mod batch;
mod block;
mod chain;
mod distance;
mod error;
mod gpu;
mod host;
mod lasso;
mod level1;
mod lu;
mod matrix;
mod neighbors;
mod product;
mod real;
mod rearrange;
mod sums;
mod survey;
mod svd;
mod vector;

#[doc(no_inline)]
pub use astragal_gpu_runtime::{self as runtime, Device, Seed};
pub use batch::{Batch, BatchLu, LuStatus};
pub use distance::{Metric, distances, distances_from};
pub use error::{Error, Result};
pub use lasso::{
    CrossValidation, Folds, LassoPathProblem, LassoPathResult, LassoProblem, LassoResult, LassoStep,
};
pub use level1::{axpy, axpy_into, copy, dot, norm, scal};
pub use lu::{Lu, LuMethod, Solution, solve};
pub use matrix::{Layout, Matrix, MatrixView};
#[doc(hidden)]
pub use neighbors::half;
pub use neighbors::{NeighborResult, NeighborSearch};
pub use product::{ProductMethod, gemm, gemv, matmul};
pub use real::Real;
pub use svd::{Svd, Truncation};
pub use vector::{Vector, VectorView, VectorViewMut};
