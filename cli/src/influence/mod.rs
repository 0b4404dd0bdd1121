//! `astragal influence`.

mod arguments;
mod output;
mod report;

pub(crate) use arguments::Arguments;

use crate::console::note;
use crate::failure::Failure;
use crate::graph_input::nodes;
use crate::running::Task;
use crate::solving::Solving;
use astragal_gpu_runtime::{Estimate, Seed};
use astragal_graph::influence::{
    CascadeResult, InfluenceProblem, InfluenceResult, Network, Probability, RrSets,
};
use astragal_graph::{Graph, Weights};

/// The curve of seeds that were not chosen here takes enough sets for this many to hold a seed: an error of 0.5 %.
const CURVE_HITS: f64 = 4e4;
/// But it takes no more than this, so that its cost follows that of the simulations.
const CURVE_SETS_A_CASCADE: u64 = 100;

/// Some seeds, and what is known about them.
#[derive(Default)]
struct Scored {
    /// Without the fixed ones.
    seeds: Vec<u32>,
    spread_by_k: Vec<Estimate>,
    cascades: Option<CascadeResult>,
}

/// All that a run has found.
#[derive(Default)]
struct Findings {
    fixed: Vec<u32>,
    /// `None` if the seeds were given.
    search: Option<InfluenceResult>,
    main: Scored,
    /// By their JSON keys.
    baselines: Vec<(&'static str, Scored)>,
    sets: Option<RrSets>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some(folder) = &arguments.common.out {
        output::spare_inputs(arguments, folder)?;
    }
    let (graph, probability) = read(arguments)?;
    let network = Network::new(&graph, arguments.model.model(), probability)?;
    let network = network
        .with_round_limit(arguments.rounds.and_then(|rounds| rounds.try_into().ok()).unwrap_or(u32::MAX));
    let listed =
        |flag, value: &Option<_>| value.as_deref().map(|value| nodes(&graph, flag, value)).transpose();

    let mut findings =
        Findings { fixed: listed("--fixed", &arguments.fixed)?.unwrap_or_default(), ..Findings::default() };
    let mut k = arguments.k.map_or(0, |k| k.try_into().unwrap_or(usize::MAX));
    if let Some(mut seeds) = listed("--score", &arguments.score)? {
        seeds.retain(|seed| !findings.fixed.contains(seed));
        if seeds.is_empty() {
            return Err(Failure::Input("--score lists no node that --fixed does not".into()));
        } else if k > 0 && k != seeds.len() {
            note(format!("--k is ignored: all {} seeds of --score are scored", seeds.len()));
        }
        (k, findings.main.seeds) = (seeds.len(), seeds);
    }
    let mut problem = InfluenceProblem::new(&network, k)?.with_fixed(&findings.fixed)?;
    let chooses = arguments.score.is_none() || arguments.baselines;
    if let Some(candidates) = listed("--candidates", &arguments.candidates)?.filter(|_| chooses) {
        problem = problem.with_candidates(&candidates)?;
    }
    let seed = Seed::new(arguments.common.seed);
    let search = arguments.score.is_none().then(|| problem.job(seed, arguments.effort())).transpose()?;
    if let Some(simulations) = arguments.simulations() {
        // A count that is out of range is refused before the search.
        network.simulate_job(seed, &[], simulations)?;
    }

    let mut solving = Solving::start(&arguments.common)?;
    if let Some(job) = search {
        let result = solving.solve(&job, Task::new("seeds"))?.0;
        (findings.main.seeds, findings.main.spread_by_k) = (result.seeds.clone(), result.spread_by_k.clone());
        if result.spread.error > 0.1 * result.spread.value {
            note("few sets hold a seed, so seeds and spread are rough; use more sets");
        }
        findings.search = Some(result);
    }
    // What has been found is reported even if a later step fails, and the report even if the files fail.
    let followed = follow_up(arguments, (&network, &problem), &mut solving, &mut findings);
    let written = solving.out().iter().try_for_each(|folder| output::write(folder, &graph, &findings));
    if findings.search.is_none() && findings.main.cascades.is_none() && followed.is_err() {
        return followed;
    }
    let summary = solving.summarise(&report::summary(&graph, &findings, &solving));
    let finished = solving.finish(
        arguments.settings(k, probability),
        report::digest(&findings),
        report::json(&graph, &findings),
    );
    followed.and(written).and(summary).and(finished)
}

/// The graph, and where its probabilities come from.
fn read(Arguments { input, probability, .. }: &Arguments) -> Result<(Graph, Probability), Failure> {
    let builder = match probability {
        Some(Probability::Weights) if input.unweighted => {
            return Err(Failure::Input(
                "--probability file needs the weights that --unweighted leaves out".into(),
            ));
        }
        Some(Probability::Weights) => input.weighted(|builder| builder.weights(Weights::Probabilities)),
        None if input.names_weights() => input.weighted(|builder| builder.weights(Weights::Probabilities)),
        None => input.weighted(|builder| builder.weights_if_named(Weights::Probabilities)),
        Some(_) => input.builder(),
    };
    let graph = input.read(&builder)?;
    let from_file = graph.weights(0).is_some();
    if input.mentions_weights() && !from_file {
        note("the file's weights are used only with --probability file");
    }
    let default = if from_file { Probability::Weights } else { Probability::WeightedCascade };
    Ok((graph, probability.unwrap_or(default)))
}

/// The simulations, baselines and sets that the flags ask for.
fn follow_up(
    arguments: &Arguments,
    (network, problem): (&Network, &InfluenceProblem),
    solving: &mut Solving<'_>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let Findings { fixed, search, main, baselines, sets } = findings;
    let seed = Seed::new(arguments.common.seed);
    if let Some(simulations) = arguments.simulations() {
        if arguments.baselines {
            let unscored = |seeds| Scored { seeds, ..Scored::default() };
            baselines.push(("top_degree", unscored(problem.top_degree_seeds()?)));
            baselines.push(("random", unscored(problem.random_seeds(seed)?)));
        }
        let mut curve_sets = None;
        for (name, scored) in
            [("cascades", main)].into_iter().chain(baselines.iter_mut().map(|(name, scored)| (*name, scored)))
        {
            if solving.is_interrupted() {
                return Ok(());
            }
            let seeds = [&fixed[..], &scored.seeds].concat();
            // Seeds that are only scored have no other job for the limits to apply to.
            let task = if search.is_none() && curve_sets.is_none() {
                Task::new(name)
            } else {
                Task::new(name).follow_up()
            };
            let cascades = solving.solve(&network.simulate_job(seed, &seeds, simulations)?, task)?.0;
            let sets = *curve_sets.get_or_insert_with(|| {
                let sets = CURVE_HITS * network.graph().nodes() as f64 / cascades.spread.value;
                (sets as u64).clamp(1, (CURVE_SETS_A_CASCADE * simulations).min(1 << 24))
            });
            scored.cascades = Some(cascades);
            if scored.spread_by_k.is_empty() && !solving.is_interrupted() {
                let curve = solving
                    .solve(
                        &network.spread_by_k_job(seed, &seeds, sets)?,
                        Task::new("spread against k").aside(),
                    )?
                    .0;
                scored.spread_by_k = curve[fixed.len()..].to_vec();
            }
        }
    }
    if let Some(result) = search.as_ref().filter(|_| arguments.save_sets && !solving.is_interrupted()) {
        *sets = Some(solving.solve(&network.sample_job(seed, result.sets)?, Task::new("sets").aside())?.0);
    }
    Ok(())
}
