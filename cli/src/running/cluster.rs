//! The ranks that `mpirun` or `srun` has started. All run the whole command; rank 0 prints and writes.

use crate::failure::Failure;
use astragal_gpu_runtime::Cluster;
use std::sync::{Arc, OnceLock, Weak};

/// Where Open MPI, MPICH's family and Slurm with PMIx say that they have started this process.
#[cfg(feature = "mpi")]
const LAUNCHERS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"];

/// Set in a rank of several.
static PLACE: OnceLock<Place> = OnceLock::new();

struct Place {
    /// It ends with [`run`].
    cluster: Weak<dyn Cluster + Send>,
    rank: usize,
    on_node: (usize, usize),
}

pub(super) fn current() -> Option<Arc<dyn Cluster + Send>> {
    PLACE.get()?.cluster.upgrade()
}

pub(crate) fn is_follower() -> bool {
    PLACE.get().is_some_and(|place| place.rank > 0)
}

/// This rank's number among those of its node, and how many those are.
pub(super) fn on_node() -> (usize, usize) {
    PLACE.get().map_or((0, 1), |place| place.on_node)
}

/// Runs the command, as a rank if this is one, and gives its exit status. A failure ends all ranks.
#[cfg(feature = "mpi")]
pub(crate) fn run(command: impl FnOnce() -> Result<(), Failure>) -> u8 {
    use astragal_mpi::Mpi;
    let is_launched = LAUNCHERS.iter().any(|name| std::env::var_os(name).is_some());
    let mpi = match is_launched.then(Mpi::start).transpose() {
        Ok(Some(mpi)) => Arc::new(mpi),
        Ok(None) => return Failure::status_of(command()),
        Err(error) => return Failure::from(error).report(),
    };
    let (cluster, rank) = (Arc::downgrade(&mpi), mpi.rank());
    PLACE.get_or_init(|| Place { cluster, rank, on_node: mpi.on_node() });
    match command() {
        Ok(()) => 0,
        Err(Failure::Interrupted(_) | Failure::Sharded) if rank > 0 => 0,
        Err(ending @ (Failure::Interrupted(_) | Failure::Sharded)) => ending.report(),
        Err(failure) if rank == 0 => mpi.abort(failure.report().into()),
        Err(failure) => {
            // Most failures meet all ranks, and rank 0 then ends the others before they repeat its message.
            std::thread::sleep(std::time::Duration::from_secs(2));
            crate::console::shout(format!("error: rank {rank}: {failure}"));
            mpi.abort(failure.status().into())
        }
    }
}

/// Runs the command, and gives its exit status.
#[cfg(not(feature = "mpi"))]
pub(crate) fn run(command: impl FnOnce() -> Result<(), Failure>) -> u8 {
    Failure::status_of(command())
}

/// Refuses to be one of several processes that know nothing of each other. Each would do the whole job, and all would
/// write the same files.
pub(super) fn refuse_copies() -> Result<(), Failure> {
    let is_alone = current().is_none_or(|cluster| cluster.size() == 1);
    let names = super::launcher::signs_of_several().join(" ");
    if !is_alone || names.is_empty() {
        return Ok(());
    }
    let remedy = match cfg!(feature = "mpi") {
        true => {
            "MPI has not joined them; use `srun --mpi=pmix` or the mpirun of the MPI that astragal was built with"
        }
        false => "astragal was built without MPI; install it with `--features mpi`",
    };
    Err(Failure::Input(format!(
        "this is one of several tasks, and each would do the whole job: {remedy}, give each task its own --shard, \
         or `unset {names}` if their jobs differ"
    )))
}
