//! `astragal merge`: the problem that some shards store, with their work in place of its own.

use crate::{flags, grammar};
use astragal_solvers::{Error, ErrorKind, Given, Problem, Result, Settings, Shards, Solver, Stored, solver};
use clap::ArgMatches;
use serde_json::Value;
use std::ffi::OsString;

/// The settings that say how one shard was run, and not what it solved. Format 1 may hold them.
const OF_THE_PROCESS: [&str; 6] = ["shard", "checkpoint", "checkpoint_every", "time", "threads", "out"];

pub(crate) fn problem(given: &ArgMatches) -> Result<Problem> {
    let shards = Shards::find(&Vec::from_iter(given.get_many("files").into_iter().flatten().cloned()))?;
    let (solver, mut settings) = match shards.stored.clone() {
        Stored::Settings { solver: name, settings } => {
            (solver(&name)?, Settings::from_json(settings.into())?)
        }
        Stored::Words(words) => {
            let solver = solver(words.first().map_or("", String::as_str))?;
            let settings = flags::settings(
                &solver.parameters,
                &parse(&solver, words.into_iter().skip(1).map(OsString::from))?,
            );
            (solver, settings)
        }
    };
    OF_THE_PROCESS.into_iter().for_each(|name| settings.set(name, Given::Value(Value::Null)));
    settings.set("device", Given::Value("cpu".into()));
    let added = parse(&solver, given.get_many("added").into_iter().flatten().cloned())?;
    if flags::is_set(&added, "json") {
        return Err(Error::new(ErrorKind::Setting, "--json is a flag of merge itself, so give it before --"));
    }
    settings.extend(flags::settings(&solver.parameters, &added));
    match given.get_one("out") {
        Some(folder) => settings.set("out", Given::Path(std::path::PathBuf::clone(folder))),
        None if solver.parameters.iter().any(|it| it.is_for_outputs && settings.get(it.name).is_some()) => {
            return Err(Error::new(
                ErrorKind::Setting,
                "the shards' command writes files, so give --out DIR",
            ));
        }
        None => {}
    }
    Ok(Problem::new(solver.name, settings)?.merging(&shards))
}

/// Some of a solver's flags, which need not be all that it requires.
fn parse(solver: &Solver, words: impl Iterator<Item = OsString>) -> Result<ArgMatches> {
    let command = grammar::solver(solver).no_binary_name(true);
    let command = command.mut_args(|arg| arg.required(false).requires(clap::builder::Resettable::Reset));
    let refuse = |error| {
        Error::new(
            ErrorKind::Setting,
            format!(
                "the shards' command cannot be run:
{error}"
            ),
        )
    };
    command.try_get_matches_from(words).map_err(refuse)
}
