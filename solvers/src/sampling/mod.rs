//! Random numbers, and the solvers that estimate by sampling.

mod buddhabrot;
mod integrate;
mod price;
mod random;

pub(crate) use {buddhabrot::Buddhabrot, integrate::Integrate, price::Price, random::Random};
