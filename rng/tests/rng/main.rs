//! Generators, distributions and arrays, against published answers, other programs and theory.

mod arrangements;
mod burst;
mod distributions;
mod extremes;
mod fills;
mod fit;
mod sobol;
mod states;
mod streams;
