//! Tasks that a scheduler starts side by side.

use crate::{Outcome, astragal, folder};

const PHOTONS: &str = "photon skin.mci --photons 10 --device cpu --json";

fn run(variables: &str, arguments: &str) -> Outcome {
    let variables = variables.split(' ').filter_map(|setting| setting.split_once('='));
    let folder = folder();
    Outcome::of(astragal(arguments).current_dir(&folder).envs(variables))
}

#[test]
fn copies_of_a_whole_job_are_refused() {
    for variables in [
        "SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_PROCID=0",
        "SLURM_NTASKS=4 SLURM_PROCID=3",
        "MV2_COMM_WORLD_SIZE=2",
        "PALS_RANKID=1",
    ] {
        run(variables, PHOTONS).assert_failed(2, "each would do the whole job");
        assert_eq!(
            run(variables, &format!("{PHOTONS} --shard 1/4 --out shards")).json()["runner"]["shard"],
            "1/4"
        );
        assert_eq!(run(variables, "devices").status, Some(0));
    }
}

#[test]
fn tasks_with_jobs_of_their_own_run_once_they_follow_the_advice() {
    let task = "SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS=4 PMIX_RANK=2 SLURM_STEP_ID=0 SLURM_PROCID=2";
    run(task, PHOTONS).assert_failed(2, "`unset SLURM_STEP_NUM_TASKS SLURM_NTASKS PMIX_RANK`");
    assert_eq!(run("SLURM_STEP_ID=0 SLURM_PROCID=2", PHOTONS).json()["runner"]["ranks"], 1);
}

#[test]
fn a_lone_process_in_a_job_of_several_tasks_runs() {
    let (script, one_task) =
        ("SLURM_NTASKS=4 SLURM_PROCID=0", "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=2");
    for variables in [script, one_task, "SLURM_NTASKS=4 SLURM_STEP_ID=4294967290"] {
        assert_eq!(run(variables, PHOTONS).json()["runner"]["ranks"], 1);
    }
}
