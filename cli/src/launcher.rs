//! What `mpirun` and `srun` tell a process about the others that they have started with it.

use astragal_solvers::{Error, ErrorKind, Result};

/// Slurm numbers the steps of a batch script and of an interactive shell from here on. Each has one task.
const SPECIAL_STEPS: u64 = 0xffff_fff0;

/// The variables which show that this process is one of several. There are none if it is alone.
fn signs_of_several() -> Vec<&'static str> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<u64>().ok();
    let sign = |name, least| number(name).map(|number| (name, number >= least));
    // A batch script has the job's SLURM_NTASKS too, but is itself one process.
    let is_task =
        number("SLURM_PROCID") > Some(0) || number("SLURM_STEP_ID").is_some_and(|step| step < SPECIAL_STEPS);
    let is_shell = number("SLURM_PTY_PORT").is_some();
    let signs = [
        sign("OMPI_COMM_WORLD_SIZE", 2),
        sign("PMI_SIZE", 2),
        sign("MV2_COMM_WORLD_SIZE", 2),
        sign("SLURM_STEP_NUM_TASKS", 2).filter(|_| !is_shell),
        sign("SLURM_NTASKS", 2).filter(|_| is_task && !is_shell),
        // PMIx, and Cray's PALS and ALPS, may tell only the rank.
        sign("PMIX_RANK", 1),
        sign("PMI_RANK", 1),
        sign("PALS_RANKID", 1),
        sign("ALPS_APP_PE", 1),
    ];
    // The first that is set decides: `mpirun` passes on the variables of the Slurm step that has started it.
    let is_alone = signs.iter().flatten().next().is_none_or(|&(_, is_several)| !is_several);
    let shown = signs.into_iter().flatten().filter(|&(_, is_several)| is_several && !is_alone);
    shown.map(|(name, _)| name).collect()
}

/// Refuses to be one of several processes that know nothing of each other, where MPI has joined so many. Each would do the whole
/// job, and all would write the same files.
pub(crate) fn refuse_copies(ranks: usize) -> Result<()> {
    let names = signs_of_several().join(" ");
    if ranks > 1 || names.is_empty() {
        return Ok(());
    }
    let remedy = match cfg!(feature = "mpi") {
        true => {
            "MPI has not joined them; use `srun --mpi=pmix` or the mpirun of the MPI that astragal was built with"
        }
        false => "astragal was built without MPI; install it with `--features mpi`",
    };
    let problem = format!(
        "this is one of several tasks, and each would do the whole job: {remedy}, give each task its own --shard, \
         or `unset {names}` if their jobs differ"
    );
    Err(Error::new(ErrorKind::Setting, problem))
}
