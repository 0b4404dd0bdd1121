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
//! A [`Vector`], [`Matrix`] or [`Batch`] lives on a device, and work on it runs there: in cuBLAS and cuSOLVER, which are
//! loaded when first needed, or in faer and rayon. GPU work is enqueued on the device's stream, and a call waits only if
//! it returns something to the host.
//!
//! | for | start at | on different devices |
//! | --- | --- | --- |
//! | vector and matrix products | [`axpy`], [`dot`], [`gemv`], [`gemm`] | agrees to rounding |
//! | linear systems | [`solve`], [`Lu`] | agrees to rounding |
//! | pseudo-inverse, least squares | [`Svd`] | agrees to rounding |
//! | sparse regression | [`LassoProblem`] | agrees to its tolerance |
//! | millions of small systems | [`BatchLu`] | the same bits |
//! | distances | [`distances`] | the same bits |
//! | exact nearest neighbours | [`NeighborSearch`] | the same bits |
//!
//! Products pass NaN on, as BLAS does. Everything else refuses it and says where it is, except that a batch has a status
//! for each matrix.

mod batch;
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
mod survey;
mod svd;
mod vector;

#[doc(no_inline)]
pub use astragal_gpu_runtime::{self as runtime, Device};
pub use batch::{Batch, BatchLu, LuStatus};
pub use distance::{Metric, distances, distances_from};
pub use error::{Error, Result};
pub use lasso::{LassoProblem, LassoResult};
pub use level1::{axpy, axpy_into, copy, dot, norm, scal};
pub use lu::{Lu, LuMethod, Solution, solve};
pub use matrix::{Layout, Matrix, MatrixView};
pub use neighbors::{NeighborResult, NeighborSearch};
pub use product::{gemm, gemv, matmul};
pub use real::Real;
pub use svd::{Svd, Truncation};
pub use vector::{Vector, VectorView, VectorViewMut};
