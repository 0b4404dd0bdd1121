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
        mut bin: impl FnMut(D::Pattern) -> Estimate,
    ) -> Self {
        let shape = shape.into_shape_with_order();
        let mut spreads = Vec::with_capacity(if errors { shape.size() } else { 0 });
        let value = Array::from_shape_fn(shape.clone(), |index| {
            let Estimate { value, error } = bin(index);
            spreads.extend(errors.then_some(error));
            value
        });
        Self {
            value,
            error: errors.then(|| Array::from_shape_vec(shape, spreads).expect("each bin has one")),
        }
    }

    pub(crate) fn hash(&self, hasher: &mut Hasher) {
        for numbers in [&self.value].into_iter().chain(&self.error) {
            hasher.floats(numbers.as_standard_layout().as_slice().expect("the layout is standard"));
        }
    }
}
