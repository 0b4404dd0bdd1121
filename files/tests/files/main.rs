//! Reading and writing, on files made here.

mod data;
mod tables;
mod text;
