//! `astragal path`.

use crate::console::{first_few, note, rounded};
use crate::failure::Failure;
use crate::graph_input::{self, GraphInput};
use crate::options::{Common, small_count};
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving, extend, remove_stale, spare_inputs};
use astragal_files::{csv_cell, excerpt, write_whole};
use astragal_gpu_runtime::Seed;
use astragal_graph::path::{PathProblem, PathResult, Swarm, Verdict};
use astragal_graph::{Graph, GraphBuilder, Repeats, Weights};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: GraphInput,
    /// The first node
    #[arg(long, value_name = "NODE", help_heading = None)]
    from: String,
    /// The last node
    #[arg(long, value_name = "NODE", help_heading = None)]
    to: String,
    /// Nodes to visit in any order: ids with commas, or a file
    #[arg(long, value_name = "NODES", help_heading = None)]
    via: Option<PathBuf>,
    /// What each arc uses: a column or attribute of the graph, a file with the same arcs, or "hops"
    #[arg(long, value_name = "COLUMN|FILE|hops", requires = "budget", help_heading = None)]
    resource: Option<String>,
    /// The most of the resource that the path may use
    #[arg(long, requires = "resource", help_heading = None)]
    budget: Option<f64>,
    /// A table of node, x, y and perhaps z, or a DIMACS .co file; an arc then costs its length
    #[arg(long, value_name = "FILE", help_heading = None)]
    coordinates: Option<PathBuf>,
    /// The size of the swarm [default: 128]
    #[arg(long, value_name = "N", value_parser = small_count, help_heading = None)]
    particles: Option<u32>,
    /// The most iterations
    #[arg(long, value_name = "N", value_parser = small_count, default_value_t = Swarm::default().iterations, help_heading = None)]
    iterations: u32,
    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { input, from, to, via, resource, budget, coordinates, particles, iterations, common } =
        arguments;
    let inputs =
        [Some(input.graph.clone()), via.clone(), coordinates.clone(), resource.as_ref().map(PathBuf::from)];
    spare_inputs(inputs.into_iter().flatten(), common.out.as_deref(), &["path.csv"])?;
    let builder = if coordinates.is_some() {
        input.builder()
    } else {
        input.weighted(|builder| builder.weights_if_any(Weights::Lengths))
    };
    let graph = input.read(&builder)?;
    let node = |flag, id: &str| {
        graph.find(id.trim()).ok_or_else(|| Failure::of_flag(flag, id, "the graph has no such node"))
    };
    let (start, end) = (node("from", from)?, node("to", to)?);
    let mut problem = PathProblem::new(&graph, start, end)?;
    match coordinates {
        Some(path) => problem = problem.with_coordinates(&graph.read_coordinates(path)?)?,
        None if graph.weights(start).is_none() && !input.unweighted => {
            note("the graph has no weights, so each arc costs 1")
        }
        None => {}
    }
    let visits = via
        .iter()
        .map(|nodes| graph_input::nodes(&graph, "--via", nodes))
        .next()
        .transpose()?
        .unwrap_or_default();
    problem = problem.with_visits(&visits)?;
    if let Some((resource, budget)) = resource.as_ref().zip(*budget) {
        problem = problem.with_budget(&read_uses(input, &builder, resource)?, budget)?;
    }

    let mut swarm = Swarm::default();
    (swarm.particles, swarm.iterations) = (*particles, *iterations);
    let mut solving = Solving::start(common)?;
    let job = solving.timed(|| Ok(problem.job(Seed::new(common.seed), swarm)?))?;
    let best = solving.solve(&job, Task::new("particles"))?.0;

    if best.verdict == Verdict::NotFound && !solving.has_stopped_short() {
        solving.out().iter().try_for_each(|folder| write(folder, &graph, &best))?;
        return Err(Failure::Input(
            "no path was found that meets all demands, though there may be one; raise --iterations or --particles, and \
             check that no node of --via lies in a dead end"
                .into(),
        ));
    }

    let name = |node: u32| graph.label(node).to_string();
    let (verdict, text) = match best.verdict {
        Verdict::Found => (
            "found",
            format!(
                "{} nodes: {}",
                best.path.len(),
                first_few(best.path.iter().map(|&node| name(node).escape_debug().to_string()))
            ),
        ),
        Verdict::Unreachable(node) => (
            "unreachable",
            format!(
                "none: no way leads {} {}",
                if node == end { "to" } else { "through" },
                excerpt(&name(node))
            ),
        ),
        Verdict::OverBudget => ("over_budget", "none: every way is over the budget".into()),
        _ => ("not_found", "none was found that meets all demands, though there may be one".into()),
    };
    let mut lines = vec![("graph", graph_input::summary(&graph)), ("path", text)];
    let numbers = [("cost", best.cost), ("used", best.used), ("lower_bound", best.lower_bound)];
    lines.extend(numbers.into_iter().filter_map(|(key, number)| Some((key, rounded(number?)))));
    lines.extend(best.gap().map(|gap| ("gap", format!("{:.2} %", 100.0 * gap))));
    let report = Report {
        settings: extend(
            input.settings(),
            json!({
                "from": from,
                "to": to,
                "via": graph_input::labels(&graph, &visits),
                "resource": resource,
                "budget": budget,
                "coordinates": coordinates.as_ref().map(|path| path.to_string_lossy()),
                "particles": particles,
                "iterations": iterations,
            }),
        ),
        results: extend(
            graph_input::description(&graph),
            json!({
                "verdict": verdict,
                "path": best.cost.map(|_| graph_input::labels(&graph, &best.path)),
                "cost": best.cost,
                "used": best.used,
                "lower_bound": best.lower_bound,
                "gap": best.gap(),
                "iterations": best.history.len(),
            }),
        ),
        digest: best.digest(),
        lines,
    };
    solving.conclude(report, |folder| write(folder, &graph, &best))
}

fn read_uses(input: &GraphInput, costs: &GraphBuilder, resource: &str) -> Result<Graph, Failure> {
    let lengths = input.builder().weights(Weights::Lengths);
    let (builder, path) = match resource {
        "hops" => return Ok(input.builder().read(&input.graph)?),
        _ if Path::new(resource).is_file() => (lengths, Path::new(resource)),
        _ => (lengths.weight_column(resource), input.graph.as_path()),
    };
    let uses = builder.read(path)?;
    let varies = |builder: &GraphBuilder, path: &Path| {
        let [least, most] =
            [Repeats::Min, Repeats::Max].map(|repeats| builder.clone().repeats(repeats).read(path));
        Ok::<_, Failure>(least? != most?)
    };
    // Merged, they could make an arc that has the cost of one and the resource of another.
    if uses.origin().repeated_arcs > 0 && varies(&builder, path)? && varies(costs, &input.graph)? {
        return Err(Failure::Input("some arcs have the same ends, and differ in cost and resource; give each a node of its own halfway".into()));
    }
    Ok(uses)
}

fn write(folder: &Path, graph: &Graph, best: &PathResult) -> Result<(), Failure> {
    let [table, plot] = ["path.csv", "convergence.png"].map(|name| folder.join(name));
    let Some(bound) = best.lower_bound.filter(|_| best.cost.is_some()) else {
        return remove_stale(&table).and(remove_stale(&plot));
    };
    write_whole(&table, |file| {
        writeln!(file, "step,node")?;
        best.path.iter().enumerate().try_for_each(|(step, &node)| {
            writeln!(file, "{step},{}", csv_cell(&graph.label(node).to_string()))
        })
    })?;
    let costs = Vec::from_iter((1..).map(f64::from).zip(best.history.iter().copied()));
    let bounds = vec![(0.0, bound), (costs.len() as f64, bound)];
    let curves = vec![("the swarm's best".into(), costs), ("Dijkstra's bound".into(), bounds)];
    Curves { title: "Cost of the path", across: "iteration", up: "cost", axes: Axes::Fitted, curves }
        .write(&plot)
}
