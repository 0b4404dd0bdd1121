//! What `mpirun` and `srun` tell a process about the others that they have started with it.

/// Slurm numbers the steps of a batch script and of an interactive shell from here on. Each has one task.
const SPECIAL_STEPS: u64 = 0xffff_fff0;

/// The variable which shows that this process is one of several, if there is one.
pub(super) fn sign_of_several() -> Option<&'static str> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<u64>().ok();
    let sign = |name, least| number(name).map(|number| (number >= least).then_some(name));
    // A batch script has the job's SLURM_NTASKS too, but is itself one process.
    let is_task =
        number("SLURM_PROCID") > Some(0) || number("SLURM_STEP_ID").is_some_and(|step| step < SPECIAL_STEPS);
    let is_shell = number("SLURM_PTY_PORT").is_some();
    // The first that is set decides: `mpirun` passes on the variables of the Slurm step that has started it.
    sign("OMPI_COMM_WORLD_SIZE", 2)
        .or_else(|| sign("PMI_SIZE", 2))
        .or_else(|| sign("MV2_COMM_WORLD_SIZE", 2))
        .or_else(|| sign("SLURM_STEP_NUM_TASKS", 2).filter(|_| !is_shell))
        .or_else(|| sign("SLURM_NTASKS", 2).filter(|_| is_task && !is_shell))
        .or_else(|| sign("PMIX_RANK", 1))
        .flatten()
}
