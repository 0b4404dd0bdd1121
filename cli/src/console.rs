//! Printing that does not panic when nobody reads it.

use crate::failure::Failure;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Prints a result. A closed pipe is no failure: the result files are still wanted.
pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Other(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a remark on stderr.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "astragal: {text}");
}
