//! Instance selection.
