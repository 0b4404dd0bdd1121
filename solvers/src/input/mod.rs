//! The inputs that several solvers share, with the settings by which they are read.

pub(crate) mod formula;
pub(crate) mod graph;
pub(crate) mod labels;
pub(crate) mod matrix;
pub(crate) mod scale;
pub(crate) mod table;
