//! Why a command ends early, and the exit status for each cause.

use crate::console::note;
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
    pub(crate) fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Input(message) => (format!("error: {message}"), 2),
            Self::Other(message) => (format!("error: {message}"), 1),
            Self::Interrupted => ("interrupted; the results cover the work done so far".into(), INTERRUPTED),
        };
        note(message);
        status.into()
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

impl From<astragal_graph::Error> for Failure {
    fn from(error: astragal_graph::Error) -> Self {
        match error {
            astragal_graph::Error::File(error) => error.into(),
            astragal_graph::Error::Invalid(problem) => Self::Input(problem),
            _ => Self::Other(error.to_string()),
        }
    }
}
