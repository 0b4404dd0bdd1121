//! An endless stream of words, for test batteries.

use super::arguments::{Arguments, Kind};
use crate::failure::Failure;
use astragal_gpu_runtime::{Buffer, Seed};
use astragal_rng::{Distribution, HostStream, Random};
use std::io::{self, ErrorKind, IsTerminal, Write};

const PART: usize = 1 << 20;

/// Writes little-endian words until the reader closes the pipe.
pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.kind() != Kind::Uniform || arguments.parameters().finish().is_err() {
        return Err(Failure::Input(
            "--raw gives the generator's own words, and so takes no distribution or parameters".into(),
        ));
    }
    if io::stdout().is_terminal() {
        return Err(Failure::Input(
            "--raw writes binary without end; pipe it into a program, such as dieharder -a -g 200".into(),
        ));
    }
    let seed = Seed::new(arguments.common.seed);
    match arguments.streams {
        Some(count) => {
            let streams: Vec<_> =
                (0..count.into()).map(|item| HostStream::for_item(seed, "raw", item)).collect();
            let mut turns = streams.iter().cycle();
            pour(|_| Ok(turns.by_ref().take(PART).map(|stream| stream.next_u32().get()).collect()))
        }
        None => {
            let words = Distribution::<u32>::integers(..)?;
            let mut buffer = Buffer::zeros(&arguments.common.open_devices(|_| Ok(()))?[0], &[PART])?;
            pour(|part| {
                words.fill(&mut buffer, seed, part * PART as u64)?;
                Ok(buffer.to_vec()?)
            })
        }
    }
}

fn pour(mut part: impl FnMut(u64) -> Result<Vec<u32>, Failure>) -> Result<(), Failure> {
    for number in 0.. {
        let bytes: Vec<_> = part(number)?.into_iter().map(u32::to_le_bytes).collect();
        match io::stdout().write_all(bytes.as_flattened()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written.map_err(|error| Failure::Other(format!("cannot write to stdout: {error}")))?,
        }
    }
    Ok(())
}
