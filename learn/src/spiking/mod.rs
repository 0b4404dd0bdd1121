//! Spiking neurons.
