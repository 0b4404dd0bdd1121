//! A binned result.

use astragal_gpu_runtime::{Estimate, Hasher};
use ndarray::{Array, Dimension, ShapeBuilder};

/// A value in each bin, and its standard error if the problem asked for those.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field<D: Dimension> {
    /// The estimates.
    pub value: Array<f64, D>,
    /// One standard error of each.
    pub error: Option<Array<f64, D>>,
}

impl<D: Dimension> Field<D> {
    pub(crate) fn from_fn(
        shape: impl ShapeBuilder<Dim = D>,
        errors: bool,
        bin: impl FnMut(D::Pattern) -> Estimate,
    ) -> Self {
        let estimates = Array::from_shape_fn(shape, bin);
        Self { value: estimates.map(|bin| bin.value), error: errors.then(|| estimates.map(|bin| bin.error)) }
    }

    pub(crate) fn hash(&self, hasher: &mut Hasher) {
        self.value.iter().chain(self.error.iter().flatten()).for_each(|&number| _ = hasher.float(number));
    }
}
