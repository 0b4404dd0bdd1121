//! The algebra, through the public API.

mod batches;
mod equal_bits;
mod hard_problems;
mod interop;
mod lasso;
mod lasso_path;
mod lu;
mod neighbors;
mod products;
mod svd;

use astragal_blas::{Layout, Matrix, Real};
use astragal_files::{Data, DataReader};
use astragal_gpu_runtime::{Device, Seed};
use ndarray::{Array2, ShapeBuilder};

const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColumnMajor];

/// `f32` or `f64`.
trait Number: Real + Into<f64> {}
impl Number for f32 {}
impl Number for f64 {}

/// Runs a generic function on every device, in both types.
macro_rules! in_both_types {
    ($function:ident) => {
        astragal_testing::on_every_device(|device| {
            $function::<f32>(device);
            $function::<f64>(device);
        })
    };
}
use in_both_types;

/// Uniform in (-1, 1), and exact in `f32`.
fn random(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let word = |(row, column)| Seed::new(seed).child((row * columns + column) as u64).value();
    Array2::from_shape_fn((rows, columns), |at| ((word(at) >> 40) as f64 + 0.5) / f64::from(1 << 23) - 1.0)
        .mapv(|x| f64::from(x as f32))
}

fn upload<T: Number>(device: &Device, array: &Array2<f64>, layout: Layout) -> Matrix<T> {
    let mut ordered = Array2::zeros(array.raw_dim().set_f(layout == Layout::ColumnMajor));
    ordered.assign(array);
    Matrix::from_array(device, &ordered).unwrap().view().to_matrix(layout).unwrap()
}

fn download<T: Number>(matrix: &Matrix<T>) -> Array2<f64> {
    matrix.to_array().unwrap().mapv(T::into)
}

fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values
        .into_iter()
        .fold(0.0, |largest, value| if value.is_nan() { f64::INFINITY } else { value.abs().max(largest) })
}

/// Asserts agreement within so many epsilons of `T`, relative to the largest expected entry or to 1.
#[track_caller]
fn assert_close<T: Number>(got: &Array2<f64>, expected: &Array2<f64>, epsilons: f64) {
    assert_eq!(got.dim(), expected.dim());
    let miss = largest(&(got - expected)) / largest(expected).max(1.0) / T::epsilon().into();
    assert!(miss <= epsilons, "off by {miss} epsilons");
}

#[track_caller]
fn assert_refused<T>(result: astragal_blas::Result<T>, message: &str) {
    let error = result.map(drop).expect_err(message).to_string();
    assert!(error.contains(message), "expected {message:?} in {error:?}");
}

fn reader() -> DataReader {
    DataReader::new(1 << 30)
}

fn data(reader: DataReader, file: &str) -> Option<Data> {
    Some(reader.read(astragal_testing::data(file)?).unwrap())
}
