//! Exact k nearest neighbours.
//!
//! A matrix product in `f32` or half precision [screens](screen) the points against each query's k-th distance so far. The few that pass
//! get their distance by the sum of [`distances`](crate::distances), and are ranked by that and then by row. The screen
//! may differ between devices, but the answer cannot.

mod cpu;
mod gpu;
pub mod half;
mod job;
mod result;
mod screen;

#[cfg(test)]
pub(crate) use gpu::{half_source, source};
pub use result::NeighborResult;

use crate::distance::Space;
use crate::error::{require, same_device};
use crate::{Error, Layout, Matrix, MatrixView, Metric, Real, Result};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use job::NeighborJob;
use screen::{Frame, MOST_DIMENSIONS, Packed, TILE};

const MOST_NEIGHBORS: usize = 2048;

/// The largest magnitude of a scaled entry. Beyond it, the squares of scaled entries could overflow in `f32`.
const MOST_MAGNITUDE: f64 = (1u64 << 50) as f64;

/// Points among which to find nearest neighbours: the same ones on every device, with ties going to the lowest row.
///
/// It keeps a copy of the points, and one in `f32` or half precision, on their device, and can be searched any number of
/// times. A search never holds all distances.
///
/// ```
/// use astragal_blas::{Matrix, Metric, NeighborSearch};
/// use astragal_gpu_runtime::Device;
/// use ndarray::array;
///
/// let device = Device::auto().0;
/// let points = Matrix::<f32>::from_array(&device, &array![[0.0, 0.0], [3.0, 4.0], [1.0, 0.0], [4.0, 4.0]])?;
/// let search = NeighborSearch::new(&points, Metric::Euclidean)?;
///
/// let found = search.nearest(&Matrix::from_array(&device, &array![[3.0, 3.0]])?, 3)?;
/// assert_eq!(found.indices, array![[1, 3, 2]]);
/// assert_eq!(found.classify(&["low", "high", "low", "high"])?, ["high"]);
/// assert_eq!(search.leave_one_out(1)?.indices, array![[2], [3], [0], [1]]);
/// # Ok::<(), astragal_blas::Error>(())
/// ```
#[derive(Debug)]
pub struct NeighborSearch<T: Real> {
    space: Space,
    /// All rows, row-major, as the space has placed them.
    points: Matrix<T>,
    /// The eligible rows, shuffled, so that the first ones tell how near the neighbours will be.
    rows: Buffer<u32>,
    frame: Frame<T>,
    packed: Packed,
}

impl<T: Real> NeighborSearch<T> {
    /// Searches among the rows of a matrix: fewer than 2^32, of 1 to 2^20 dimensions.
    pub fn new<'a>(points: impl Into<MatrixView<'a, T>>, metric: Metric) -> Result<Self> {
        Self::build(points.into(), metric, None)
    }

    /// Searches among those rows alone that are marked. They keep their indices.
    pub fn among<'a>(
        points: impl Into<MatrixView<'a, T>>,
        metric: Metric,
        eligible: &[bool],
    ) -> Result<Self> {
        Self::build(points.into(), metric, Some(eligible))
    }

    fn build(points: MatrixView<'_, T>, metric: Metric, eligible: Option<&[bool]>) -> Result<Self> {
        let (count, marks) = (points.rows(), eligible.map_or(points.rows(), <[bool]>::len));
        require!(marks == count, "the data has {count} rows, and the mask {marks}");
        require!(
            count < u32::MAX as usize - TILE && points.columns() <= MOST_DIMENSIONS,
            "a search takes fewer than 2^32 rows of up to 2^20 dimensions, not {}",
            points.size()
        );
        let mut rows: Vec<_> =
            (0..count as u32).filter(|&row| eligible.is_none_or(|eligible| eligible[row as usize])).collect();
        require!(!rows.is_empty(), "there are no rows to search among");
        for place in 1..rows.len() {
            let word = u128::from(Seed::default().child(place as u64).value());
            rows.swap(place, ((word * (place as u128 + 1)) >> 64) as usize);
        }
        let mut points = points.to_matrix(Layout::RowMajor)?;
        let space = Space::new::<T>(metric, points.largest_magnitude("the data")?);
        space.check_range(&points, "the data")?;
        space.place(&mut points, "the data")?;
        Self::pack(space, points, &rows)
    }

    fn pack(space: Space, points: Matrix<T>, rows: &[u32]) -> Result<Self> {
        let (frame, rows) = (Frame::new(points.view(), rows)?, Buffer::from_slice(points.device(), rows)?);
        Ok(Self { space, packed: Packed::new(&points, &rows, &frame, false)?, points, rows, frame })
    }

    /// The device that holds the points.
    pub fn device(&self) -> &Device {
        self.points.device()
    }

    /// A copy on any device.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Self::pack(self.space, self.points.to_device(device)?, &self.rows.to_vec()?)
    }

    /// The `k` nearest points of each row of `queries`, for a `k` up to 2,048.
    pub fn nearest<'a>(&self, queries: impl Into<MatrixView<'a, T>>, k: usize) -> Result<NeighborResult<T>> {
        self.job(Some(queries.into()), k)?.solve(self.device())
    }

    /// The `k` nearest other points of each row of the data, eligible or not.
    pub fn leave_one_out(&self, k: usize) -> Result<NeighborResult<T>> {
        self.job(None, k)?.solve(self.device())
    }

    /// Either of those as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    /// Without queries it leaves one out.
    pub fn job<'s>(
        &'s self,
        queries: Option<MatrixView<'_, T>>,
        k: usize,
    ) -> Result<impl Job<Output = NeighborResult<T>, Error = Error> + use<'s, T>> {
        let (choices, which) = match queries {
            Some(_) => (self.rows.len(), "rows"),
            None => (self.rows.len() - 1, "other rows"),
        };
        require!((1..=MOST_NEIGHBORS).contains(&k), "k must be 1 to {MOST_NEIGHBORS}, not {k}");
        require!(k <= choices, "k is {k}, and the number of {which} to search among is only {choices}");
        let queries = queries.map(|queries| self.place(queries)).transpose()?;
        Ok(NeighborJob { search: self, queries, k })
    }

    fn place(&self, queries: MatrixView<'_, T>) -> Result<Matrix<T>> {
        let (ours, theirs) = (self.points.columns(), queries.columns());
        require!(ours == theirs, "the data has {ours} columns, and the queries {theirs}");
        require!(queries.rows() < u32::MAX as usize, "a search takes fewer than 2^32 queries");
        same_device(self.device(), &[queries.device()])?;
        let (mut queries, what) = (queries.to_matrix(Layout::RowMajor)?, "the matrix of queries");
        let largest = queries.largest_magnitude(what)?;
        require!(
            self.space.metric == Metric::Cosine || largest * self.space.scale <= MOST_MAGNITUDE,
            "the queries reach {largest:e}, and beyond {:.0e} the data's points cannot be told apart",
            MOST_MAGNITUDE / self.space.scale
        );
        self.space.place(&mut queries, what)?;
        Ok(queries)
    }
}

/// Some queries, ready for a search.
struct Queries<'a, T: Real> {
    /// Row-major and placed.
    points: &'a Matrix<T>,
    first: usize,
    count: usize,
    packed: Packed,
    /// Whether a query is no neighbour of the point with its index.
    leaves_out: bool,
    k: usize,
}

/// For each query, its neighbours' rows and their sums of squared differences.
type Found<T> = (Vec<u32>, Vec<T>);
