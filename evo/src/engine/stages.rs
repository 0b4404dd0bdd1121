//! The steps of a generation, as kernels.

use super::{Scope, Slot, Stage, Step};
use crate::objective::{Project, Trace};
use crate::score::{self, Rank};
use crate::{Genes, Genome, Optimizer, Result};
use astragal_kernel::{Arguments, Traced, Val};
use std::cell::Cell;

const PROPOSED: [Slot; 2] = [Slot::Candidates, Slot::Memory];
const ACCEPTED: [Slot; 3] = [Slot::Members, Slot::Scores, Slot::Memory];

/// All steps for a traced objective, in as few kernels as can be. And a kernel that only writes its values.
pub(super) fn generation<G: Genome>(
    optimizer: &Optimizer<G>,
    trace: &Trace<'_, G>,
    projection: Option<&Project<'_, G>>,
    arguments: &Arguments,
) -> Result<(Vec<Step>, Stage)> {
    let Optimizer { genome, algorithm, .. } = optimizer;
    let evaluate = |scope: &Scope| {
        let genes = Genes::new(scope, genome, scope.own(Slot::Candidates, genome.width()));
        trace(&scope.k, &genes).map(|value| (value, genes))
    };
    let score = |scope: &Scope| {
        evaluate(scope).map(|(value, genes)| set_trial(scope, score::rank(value, genes.violation())))
    };

    let has_strands = Cell::new(false);
    let alone = Stage::of_search("objective", &[Slot::Values], arguments, |scope| {
        let (value, genes) = evaluate(scope)?;
        has_strands.set(genes.has_strands());
        (0u32..)
            .zip([value, genes.violation()])
            .for_each(|(column, number)| scope.rows(Slot::Values, 2).set(column, number));
        Ok(())
    })?;

    // Without strands of its own, a part of a joint kernel would be worked out eight times over.
    let joint = has_strands.get() && G::HAS_STRANDS && projection.is_none();
    let accepts_too = joint && algorithm.reads_only_own_member();
    let mut steps = preparation(optimizer);
    if joint {
        let written = [&PROPOSED[..], &[Slot::Trials], if accepts_too { &ACCEPTED } else { &[] }].concat();
        steps.push(Step::Objective(Stage::of_search("generation", &written, arguments, |scope| {
            propose(optimizer, scope);
            score(scope)?;
            if accepts_too {
                accept(optimizer, scope);
            }
            Ok(())
        })?));
    } else {
        steps.push(proposal(optimizer)?);
        if let Some(project) = projection {
            steps.extend(project(optimizer)?.into_iter().map(Step::Kernel));
        }
        steps.push(Step::Objective(Stage::of_search("score", &[Slot::Trials], arguments, score)?));
    }
    steps.extend(if accepts_too { vec![Step::Survey] } else { conclusion(optimizer)? });
    Ok((steps, alone))
}

/// The steps before and after values from outside.
pub(super) fn halves<G: Genome>(optimizer: &Optimizer<G>) -> Result<[Vec<Step>; 2]> {
    let (mut before, mut after) = (preparation(optimizer), conclusion(optimizer)?);
    before.push(proposal(optimizer)?);
    let judge = kernel("judge", &[Slot::Trials], |scope| {
        let values = scope.own(Slot::Values, 2);
        set_trial(scope, score::rank(values.get(0), values.get(1)));
    });
    after.insert(0, judge?);
    Ok([before, after])
}

fn kernel(name: &str, written: &[Slot], body: impl Fn(&Scope)) -> Result<Step> {
    let stage = Stage::of_search(name, written, &Arguments::new(), |scope| {
        body(scope);
        Ok(())
    });
    stage.map(Step::Kernel)
}

fn preparation<G: Genome>(Optimizer { algorithm, .. }: &Optimizer<G>) -> Vec<Step> {
    Vec::from_iter(
        (algorithm.selects_by_place() || algorithm.survival().ranks_members()).then_some(Step::RankMembers),
    )
}

fn proposal<G: Genome>(optimizer: &Optimizer<G>) -> Result<Step> {
    kernel("propose", &PROPOSED, |scope| propose(optimizer, scope))
}

fn conclusion<G: Genome>(optimizer: &Optimizer<G>) -> Result<Vec<Step>> {
    let ranking = optimizer.algorithm.survival().ranks_candidates().then_some(Step::RankCandidates);
    Ok(ranking
        .into_iter()
        .chain([kernel("accept", &ACCEPTED, |scope| accept(optimizer, scope))?, Step::Survey])
        .collect())
}

fn propose<G: Genome>(optimizer: &Optimizer<G>, scope: &Scope) {
    let Optimizer { genome, algorithm, population, .. } = optimizer;
    let candidate = scope.rows(Slot::Candidates, genome.width());
    let given: Val<u32> = scope.setting("starting rows", optimizer.given_rows() as u32);
    let first = || {
        scope.k.when(scope.member.ge(given), || genome.scatter(scope, candidate));
        algorithm.begin(scope, genome);
    };
    scope
        .k
        .if_else(scope.generation.eq(0), first, || algorithm.propose(scope, genome, *population, candidate));
}

fn set_trial(scope: &Scope, rank: Rank<Traced>) {
    (0u32..).zip(rank).for_each(|(column, word)| scope.rows(Slot::Trials, 2).set(column, word));
}

fn accept<G: Genome>(Optimizer { genome, algorithm, population, .. }: &Optimizer<G>, scope: &Scope) {
    algorithm.survival().apply(scope, genome, *population, || algorithm.on_success(scope));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Bits, Differential, Genetic, Permutations, Reals, Swarm};

    fn compile<G: Genome>(optimizer: Result<Optimizer<G>>) {
        let trace = |_: &_, genes: &Genes<G>| Ok(genes.sum(genes.length(), |i| genes.get(i).cast::<f64>()));
        for step in generation(&optimizer.unwrap(), &trace, None, &Arguments::new()).unwrap().0 {
            if let Step::Kernel(stage) | Step::Objective(stage) = step {
                astragal_testing::assert_compiles(stage.cuda());
            }
        }
    }

    #[test]
    fn generations_compile() {
        let (reals, bits, tours) = (
            Reals::<f32>::new(&[(0.0, 1.0); 40]).unwrap(),
            Bits::new(70).unwrap(),
            Permutations::new(9).unwrap(),
        );
        compile(Optimizer::swarm(reals.clone(), Swarm::default()));
        compile(Optimizer::differential(reals.clone(), Differential::default()));
        compile(Optimizer::genetic(reals.clone(), Genetic::suited_to(&reals)));
        compile(Optimizer::genetic(bits, Genetic::suited_to(&bits)));
        compile(Optimizer::genetic(tours, Genetic::suited_to(&tours)));
    }
}
