//! Reading and writing, on files made here.

mod arrays;
mod data;
mod tables;
mod text;
