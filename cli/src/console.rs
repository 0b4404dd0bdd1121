//! Printing that does not panic when nobody reads it, and the forms of what is printed.

use crate::failure::Failure;
use crate::running::cluster::is_follower;
use indicatif::{ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Prints a result. A closed pipe is no failure: the result files are still wanted.
pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    if is_follower() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Other(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a remark on stderr.
pub(crate) fn note(text: impl Display) {
    if !is_follower() {
        shout(text);
    }
}

/// Prints a remark on stderr, from any rank.
pub(crate) fn shout(text: impl Display) {
    let _ = writeln!(io::stderr(), "astragal: {text}");
}

/// It hides itself where stderr is no terminal.
pub(crate) fn progress_bar(label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3} %, {eta} left");
    ProgressBar::no_length().with_style(style.expect("the template is valid")).with_message(label.to_owned())
}

/// The first of some values, for the summary.
pub(crate) fn first_few(values: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 8;
    let more = if values.len() > SHOWN { " ..." } else { "" };
    values.take(SHOWN).collect::<Vec<_>>().join("  ") + more
}

/// A number to seven digits.
pub(crate) fn rounded(value: impl Into<f64>) -> String {
    astragal_gpu_runtime::Estimate::exact(value.into()).to_string()
}
