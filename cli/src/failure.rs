//! Why a command ends early, and the exit status for each cause.

use crate::console::note;
use crate::running::interrupted_status;
use std::fmt;
use std::path::Path;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The user's input or flags.
    Input(String),
    Other(String),
    /// With what the user has of the work.
    Interrupted(&'static str),
    /// No failure: a shard is saved and reported, and the rest of the command is for `merge`.
    Sharded,
}

impl Failure {
    /// What is wrong with the text of a flag.
    pub(crate) fn of_flag(flag: &str, text: &str, problem: impl fmt::Display) -> Self {
        Self::Input(format!("--{flag} {}: {problem}", astragal_files::excerpt(text)))
    }

    /// What is wrong with the contents of a file.
    pub(crate) fn of_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Other(_) => 1,
            Self::Interrupted(_) => interrupted_status(),
            Self::Sharded => 0,
        }
    }

    /// Tells the user, and gives the exit status.
    pub(crate) fn report(self) -> u8 {
        match self {
            Self::Input(_) | Self::Other(_) => note(format!("error: {self}")),
            Self::Interrupted(_) => note(&self),
            Self::Sharded => {}
        }
        self.status()
    }

    pub(crate) fn status_of(outcome: Result<(), Self>) -> u8 {
        outcome.map_or_else(Self::report, |()| 0)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(message) | Self::Other(message) => f.write_str(message),
            Self::Interrupted(outlook) => write!(f, "interrupted; {outlook}"),
            Self::Sharded => f.write_str("a shard has no result of its own"),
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
        match error {
            astragal_gpu_runtime::Error::Snapshot(_) => Self::Input(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_montecarlo::Error> for Failure {
    fn from(error: astragal_montecarlo::Error) -> Self {
        match error {
            astragal_montecarlo::Error::File(error) => error.into(),
            astragal_montecarlo::Error::Runtime(error) => error.into(),
            astragal_montecarlo::Error::Invalid(problem) => Self::Input(problem),
            astragal_montecarlo::Error::NoAnswer(_) => Self::Input(error.to_string()),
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
            astragal_graph::Error::Runtime(error) => error.into(),
            astragal_graph::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_blas::Error> for Failure {
    fn from(error: astragal_blas::Error) -> Self {
        use astragal_blas::Error::{Invalid, NoSolution, NotFinite, Overflow, Singular};
        match error {
            astragal_blas::Error::Runtime(error) => error.into(),
            Invalid(_) | NotFinite { .. } | Singular { .. } | NoSolution | Overflow(_) => {
                Self::Input(error.to_string())
            }
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_evo::Error> for Failure {
    fn from(error: astragal_evo::Error) -> Self {
        match error {
            astragal_evo::Error::File(error) => error.into(),
            astragal_evo::Error::Runtime(error) => error.into(),
            astragal_evo::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<astragal_learn::Error> for Failure {
    fn from(error: astragal_learn::Error) -> Self {
        match error {
            astragal_learn::Error::File(error) => error.into(),
            astragal_learn::Error::Runtime(error) => error.into(),
            astragal_learn::Error::Algebra(error) => error.into(),
            astragal_learn::Error::Search(error) => error.into(),
            astragal_learn::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}
