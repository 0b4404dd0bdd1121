//! The choice of float type, for solvers that offer both.

/// The float type that a solver computes in. Each gives its own bits, the same on every device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Double precision.
    F64,
}
