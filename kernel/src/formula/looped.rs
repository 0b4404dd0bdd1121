//! A formula over vectors too long to write out.

use super::{Formula, Variables, emit};
use crate::{Float, Result, Val};
use astragal_gpu_runtime::Digest;

const MOST_OPERATIONS: usize = 20_000_000;

/// A [`Formula`] whose sums and products stay loops, and whose inputs are read as they are needed.
///
/// It may have 20 million operations. Its sums are [those of strands](crate::Tracer::sum), and may round
/// differently from those of a `Formula`.
#[derive(Debug, Clone, PartialEq)]
pub struct LoopedFormula(Formula);

impl LoopedFormula {
    /// Parses `text`, as [`Formula::parse`] does.
    pub fn parse(text: &str, variables: &Variables) -> Result<Self> {
        Formula::parse_up_to(text, variables, MOST_OPERATIONS).map(Self)
    }

    /// The formula's digest, as [`Formula::digest`] gives it.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The number of inputs: the scalars, and the elements of the vectors.
    pub fn inputs(&self) -> usize {
        self.0.inputs
    }

    /// Traces the formula in a kernel. `input` reads the input at a position, in the order of [`Formula::apply`].
    #[track_caller]
    pub fn apply<F: Float>(&self, input: impl Fn(Val<u32>) -> Val<F>) -> Val<F> {
        emit::looped(&self.0, &input)
    }

    /// Traces the formula without strands, and an approximate gradient. `add` gets the position of an input and a part of
    /// the derivative by it, once for each place where the formula reads it.
    #[doc(hidden)]
    #[track_caller]
    pub fn apply_with_gradient<F: Float>(
        &self,
        input: impl Fn(Val<u32>) -> Val<F>,
        add: impl Fn(Val<u32>, Val<F>),
    ) -> Val<F> {
        emit::with_gradient(&self.0, &input, &add)
    }
}
