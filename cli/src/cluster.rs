//! Running a command to its exit status, as one of the ranks of `mpirun` or `srun` if it is one. All ranks run the whole
//! command; rank 0 prints and writes.

use crate::{console, signals};
use astragal_gpu_runtime::Cluster;
use astragal_solvers::{Error, ErrorKind, Result};

/// The ranks of which this process is one.
#[derive(Clone, Copy)]
pub(crate) struct Ranks<'a> {
    pub cluster: &'a dyn Cluster,
    /// This rank's number among those of its node, and how many those are.
    pub on_node: (usize, usize),
}

fn status(error: &Error) -> u8 {
    match error.kind {
        ErrorKind::Interrupted => signals::interrupted_status(),
        _ if error.is_bad_input() => 2,
        _ => 1,
    }
}

/// Tells the user, and gives the exit status.
fn report(error: Error) -> u8 {
    console::remark(format!("{}{error}", if error.kind == ErrorKind::Interrupted { "" } else { "error: " }));
    status(&error)
}

/// Runs the command, as a rank if this is one, and gives its exit status. A failure ends all ranks.
#[cfg(feature = "mpi")]
pub(crate) fn run(command: impl FnOnce(Option<Ranks<'_>>) -> Result<()>) -> u8 {
    /// Where Open MPI, MPICH's family and Slurm with PMIx say that they have started this process.
    const LAUNCHERS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"];
    let is_launched = LAUNCHERS.iter().any(|name| std::env::var_os(name).is_some());
    let mpi = match is_launched.then(astragal_mpi::Mpi::start).transpose() {
        Ok(Some(mpi)) => mpi,
        Ok(None) => return command(None).map_or_else(report, |()| 0),
        Err(error) => return report(error.into()),
    };
    match (command(Some(Ranks { cluster: &mpi, on_node: mpi.on_node() })), mpi.rank()) {
        (Ok(()), _) | (Err(Error { kind: ErrorKind::Interrupted, .. }), 1..) => 0,
        (Err(error), _) if error.kind == ErrorKind::Interrupted => report(error),
        (Err(error), 0) => mpi.abort(report(error).into()),
        (Err(error), rank) => {
            // Most failures meet all ranks, and rank 0 then ends the others before they repeat its message.
            std::thread::sleep(std::time::Duration::from_secs(2));
            console::remark(format!("error: rank {rank}: {error}"));
            mpi.abort(status(&error).into())
        }
    }
}

/// Runs the command, and gives its exit status.
#[cfg(not(feature = "mpi"))]
pub(crate) fn run(command: impl FnOnce(Option<Ranks<'_>>) -> Result<()>) -> u8 {
    command(None).map_or_else(report, |()| 0)
}
