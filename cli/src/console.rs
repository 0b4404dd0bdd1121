//! Printing that does not panic when nobody reads it.

use astragal_solvers::{Error, ErrorKind, Result, respell};
use std::fmt::Display;
use std::io::{self, Write};

/// Writes to stdout, and says whether anybody still reads. A closed pipe is no failure: the result files are still wanted.
pub(crate) fn write(bytes: &[u8]) -> Result<bool> {
    match io::stdout().write_all(bytes) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::new(ErrorKind::Write, format!("cannot write to stdout: {error}"))),
    }
}

/// Prints a remark on stderr.
pub(crate) fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "astragal: {}", with_flags(&text.to_string()));
}

/// The flag of a setting, without its dashes.
pub(crate) fn flag(setting: &str) -> String {
    setting.replace('_', "-")
}

/// A message in which settings are spelled as flags.
pub(crate) fn with_flags(message: &str) -> String {
    respell(message, |name, value| {
        format!("--{}{}", flag(name), value.map_or(String::new(), |it| format!(" {it}")))
    })
}
