//! The `astragal` program: arguments, reports and plots. The numerics are in the library crates.

mod algebra;
mod arrange;
mod buddhabrot;
mod completions;
mod console;
mod devices;
mod diffusion;
mod evolution;
mod failure;
mod fields;
mod formula_input;
mod graph_input;
mod imaging;
mod influence;
mod integrate;
mod labels;
mod learn;
mod matrix_input;
mod neighbors;
mod neutron;
mod options;
mod path;
mod photon;
mod plot;
mod price;
mod random;
mod reset_words;
mod running;
mod scale;
mod sensors;
mod solving;
mod table_input;
mod verify;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use failure::Failure;
use std::ffi::OsString;
use std::process::ExitCode;

/// Solvers for GPUs and CPUs. One seed gives one answer, on any device.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the CPU and the GPUs, and say why a GPU cannot be used
    Devices(devices::Arguments),
    /// Follow photons through layers or voxels, from an MCML or MCX input file
    Photon(photon::Arguments),
    /// Follow light through fog or tissue, by way of a target, into a camera
    Imaging(imaging::Arguments),
    /// Simulate diffusion MRI with random walkers among walls
    Diffusion(diffusion::Arguments),
    /// Follow flashes of light among sensors, and locate a source from its hits
    Sensors(sensors::Arguments),
    /// Trace neutrons through an instrument
    Neutron(neutron::Arguments),
    /// Find the k nodes of a graph that start the largest cascade
    Influence(influence::Arguments),
    /// Find the best path between two nodes, within a budget or through given nodes
    Path(path::Arguments),
    /// Order a graph or a similarity matrix so that heavy links are short
    Arrange(arrange::Arguments),
    /// Find the shortest reset words of automata: of a file, of random ones, or of all of a size
    ResetWords(reset_words::Arguments),
    /// Factor a square matrix, and give its determinant and condition
    Lu(algebra::lu::Arguments),
    /// Solve a linear system, or a least-squares problem if it is not square
    Solve(algebra::solve::Arguments),
    /// Find a matrix's singular values, rank and pseudo-inverse
    Pinv(algebra::pinv::Arguments),
    /// Fit a sparse linear model
    Lasso(algebra::lasso::Arguments),
    /// Find exact nearest neighbours, and classify by their vote
    Neighbors(neighbors::Arguments),
    /// Fill an array with random numbers, or stream raw bits
    Random(random::Arguments),
    /// Integrate a formula over a box
    Integrate(integrate::Arguments),
    /// Price a European, Asian or barrier option
    Price(price::Arguments),
    /// Draw the orbits of points that escape the Mandelbrot set
    Buddhabrot(buddhabrot::Arguments),
    /// Minimise a formula by differential evolution, a particle swarm or a genetic algorithm
    Minimize(evolution::minimize::Arguments),
    /// Find cheap columns that cover all rows, from an OR-Library file
    Cover(evolution::cover::Arguments),
    /// Evolve a network's weights on a table, and test it on held-out rows
    EvolveNetwork(evolution::network::Arguments),
    /// Apply a saved network to a table
    Predict(evolution::predict::Arguments),
    /// Train a self-organising map on a table, or apply a saved one
    Som(learn::som::Arguments),
    /// Clean up noisy cues in an associative memory of spiking neurons
    Recall(learn::recall::Arguments),
    /// Pick the rows of a table that a nearest-neighbour classifier needs
    SelectInstances(learn::instances::Arguments),
    /// Put the shards of a job array together, and report as the whole run would
    Merge(running::merge::Arguments),
    /// Check every solver on this machine, against known answers and this release's digests
    Verify(verify::Arguments),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let command = parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    running::cluster::run(|| run(command)).into()
}

fn command() -> clap::Command {
    Arguments::command().mut_subcommands(running::restrict_flags)
}

fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Command, clap::Error> {
    let matches = command().try_get_matches_from(words)?;
    let mut command = Arguments::from_arg_matches(&matches)?.command;
    if let (Command::Photon(arguments), Some((_, flags))) = (&mut command, matches.subcommand()) {
        arguments.has_seed = flags.value_source("seed") == Some(clap::parser::ValueSource::CommandLine);
    }
    Ok(command)
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        // These have nothing to divide, and write by themselves.
        Command::Random(_) | Command::Predict(_) if running::cluster::is_follower() => Ok(()),
        Command::Devices(arguments) => devices::run(&arguments),
        Command::Photon(arguments) => photon::run(arguments),
        Command::Imaging(arguments) => imaging::run(&arguments),
        Command::Diffusion(arguments) => diffusion::run(&arguments),
        Command::Sensors(arguments) => sensors::run(&arguments),
        Command::Neutron(arguments) => neutron::run(&arguments),
        Command::Influence(arguments) => influence::run(&arguments),
        Command::Path(arguments) => path::run(&arguments),
        Command::Arrange(arguments) => arrange::run(&arguments),
        Command::ResetWords(arguments) => reset_words::run(&arguments),
        Command::Lu(arguments) => algebra::lu::run(&arguments),
        Command::Solve(arguments) => algebra::solve::run(&arguments),
        Command::Pinv(arguments) => algebra::pinv::run(&arguments),
        Command::Lasso(arguments) => algebra::lasso::run(&arguments),
        Command::Neighbors(arguments) => neighbors::run(&arguments),
        Command::Random(arguments) => random::run(&arguments),
        Command::Integrate(arguments) => integrate::run(&arguments),
        Command::Price(arguments) => price::run(&arguments),
        Command::Buddhabrot(arguments) => buddhabrot::run(&arguments),
        Command::Minimize(arguments) => evolution::minimize::run(&arguments),
        Command::Cover(arguments) => evolution::cover::run(&arguments),
        Command::EvolveNetwork(arguments) => evolution::network::run(&arguments),
        Command::Predict(arguments) => evolution::predict::run(&arguments),
        Command::Som(arguments) => learn::som::run(&arguments),
        Command::Recall(arguments) => learn::recall::run(&arguments),
        Command::SelectInstances(arguments) => learn::instances::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Merge(arguments) => {
            run(parse(running::merge::command_line(&arguments)?).map_err(running::merge::explain)?)
        }
    }
}
