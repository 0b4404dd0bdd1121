//! The outputs of an outcome.

use super::{Output, Outputs};
use crate::Result;
use std::fmt;
use std::sync::LazyLock;

/// Gives outputs some time after the solve.
pub(super) type Maker = Box<dyn FnOnce(&mut Outputs) -> Result<()> + Send>;

type Made = Result<Vec<Output>>;

/// Outputs, of which some are made only when they are first asked for. A fit that reads one number of each solve is then
/// spared its files and plots.
pub(crate) struct Kept(LazyLock<Made, Box<dyn FnOnce() -> Made + Send>>);

impl Kept {
    pub(super) fn new(mut outputs: Outputs) -> Self {
        Self(LazyLock::new(Box::new(move || {
            std::mem::take(&mut outputs.later).into_iter().try_for_each(|make| make(&mut outputs))?;
            Ok(outputs.kept.unwrap_or_default())
        })))
    }

    pub(crate) fn get(&self) -> Result<&[Output]> {
        self.0.as_deref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
