//! Why a command ends early, and the exit status for each cause.

use crate::console::note;
use std::fmt;
use std::process::ExitCode;

pub(crate) const INTERRUPTED: u8 = 130;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The user's input or flags.
    Input(String),
    Other(String),
    Interrupted,
}

impl Failure {
    /// What is wrong with the text of a flag.
    pub(crate) fn of_flag(flag: &str, text: &str, problem: impl fmt::Display) -> Self {
        Self::Input(format!("--{flag} {}: {problem}", astragal_files::excerpt(text)))
    }

    pub(crate) fn report(self) -> ExitCode {
        let (start, status) = match self {
            Self::Input(_) => ("error: ", 2),
            Self::Other(_) => ("error: ", 1),
            Self::Interrupted => ("", INTERRUPTED),
        };
        note(format!("{start}{self}"));
        status.into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(message) | Self::Other(message) => f.write_str(message),
            Self::Interrupted => f.write_str("interrupted; the results cover the work done so far"),
        }
    }
}

impl From<astragal_files::Error> for Failure {
    fn from(error: astragal_files::Error) -> Self {
        match error {
            astragal_files::Error::Write { .. } => Self::Other(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<astragal_gpu_runtime::Error> for Failure {
    fn from(error: astragal_gpu_runtime::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<astragal_montecarlo::Error> for Failure {
    fn from(error: astragal_montecarlo::Error) -> Self {
        match error {
            astragal_montecarlo::Error::File(error) => error.into(),
            astragal_montecarlo::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_rng::Error> for Failure {
    fn from(error: astragal_rng::Error) -> Self {
        match error {
            astragal_rng::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_graph::Error> for Failure {
    fn from(error: astragal_graph::Error) -> Self {
        match error {
            astragal_graph::Error::File(error) => error.into(),
            astragal_graph::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_blas::Error> for Failure {
    fn from(error: astragal_blas::Error) -> Self {
        use astragal_blas::Error::{Invalid, NotFinite, Overflow, Singular};
        match error {
            Invalid(_) | NotFinite { .. } | Singular { .. } | Overflow(_) => Self::Input(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_evo::Error> for Failure {
    fn from(error: astragal_evo::Error) -> Self {
        match error {
            astragal_evo::Error::File(error) => error.into(),
            astragal_evo::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_learn::Error> for Failure {
    fn from(error: astragal_learn::Error) -> Self {
        match error {
            astragal_learn::Error::File(error) => error.into(),
            astragal_learn::Error::Algebra(error) => error.into(),
            astragal_learn::Error::Search(error) => error.into(),
            astragal_learn::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}
