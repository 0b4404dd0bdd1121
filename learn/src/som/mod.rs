//! Batch self-organising maps.
