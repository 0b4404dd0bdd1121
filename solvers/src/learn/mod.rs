//! The solvers of `astragal-learn`.

mod instances;
mod recall;
mod som;

pub(crate) use {instances::SelectInstances, recall::Recall, som::TrainMap};

/// A table is held as it is read, and once more in `f32`.
const COPIES: u64 = 2;
