//! What `mpirun` and `srun` tell a process about the others that they have started with it.

/// Slurm numbers the steps of a batch script and of an interactive shell from here on. Each has one task.
const SPECIAL_STEPS: u64 = 0xffff_fff0;

/// The variables which show that this process is one of several. There are none if it is alone.
pub(super) fn signs_of_several() -> Vec<&'static str> {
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
