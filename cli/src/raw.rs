//! `astragal random --raw`: an endless stream of words, for test batteries.

use crate::terminal::Terminal;
use crate::{console, flags};
use astragal_gpu_runtime::{Buffer, Seed};
use astragal_rng::{Distribution, HostStream, Random};
use astragal_solvers::{Devices, Error, ErrorKind, Result, Settings, solver};
use clap::ArgMatches;
use std::io::{self, IsTerminal};

const PART: usize = 1 << 20;

/// Writes little-endian words until the reader closes the pipe.
pub(crate) fn run(settings: &Settings, given: &ArgMatches, terminal: &Terminal<'_>) -> Result<()> {
    let refuse = |problem: &str| Err(Error::new(ErrorKind::Setting, problem));
    let text = |name| given.get_one::<String>(name).map(String::as_str);
    let is_stray = |name| {
        settings.get(name).is_some()
            && !["distribution", "precision", "seed", "device", "threads"].contains(&name)
    };
    if text("distribution").is_some_and(|name| name != "uniform")
        || solver("random")?.parameters.iter().any(|it| is_stray(it.name))
    {
        return refuse("--raw gives the generator's own words, and so takes no distribution or parameters");
    } else if io::stdout().is_terminal() {
        return refuse(
            "--raw writes binary without end; pipe it into a program, such as dieharder -a -g 200",
        );
    }
    let seed = match text("seed").map_or(Ok(0), astragal_files::parse_count) {
        Ok(seed) => Seed::new(seed),
        Err(problem) => return refuse(&format!("--seed: {problem}")),
    };
    match given.get_one::<u32>("streams") {
        Some(&count) => {
            let streams: Vec<_> =
                (0..count.into()).map(|item| HostStream::for_item(seed, "raw", item)).collect();
            let mut turns = streams.iter().cycle();
            pour(|_| Ok(turns.by_ref().take(PART).map(|stream| stream.next_u32().get()).collect()))
        }
        None => {
            let devices = Devices::open(&flags::settings(&Devices::parameters(), given), terminal)?;
            let (words, mut buffer) =
                (Distribution::<u32>::integers(..)?, Buffer::zeros(&devices[0], &[PART])?);
            pour(|part| {
                words.fill(&mut buffer, seed, part * PART as u64)?;
                Ok(buffer.to_vec()?)
            })
        }
    }
}

fn pour(mut part: impl FnMut(u64) -> Result<Vec<u32>>) -> Result<()> {
    for number in 0.. {
        let bytes: Vec<_> = part(number)?.into_iter().map(u32::to_le_bytes).collect();
        if !console::write(bytes.as_flattened())? {
            break;
        }
    }
    Ok(())
}
