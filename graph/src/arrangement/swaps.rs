//! A round of swaps that never raises the cost.

use super::level::{Level, places};
use super::{ArrangementProblem, ArrangementResult};
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use astragal_kernel::{Kernel, Val};
use astragal_rng::{Random, Stream};
use std::sync::LazyLock;

/// The nodes that each node is tried with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partners {
    /// All other nodes. The work is the nodes times the links.
    All,
    /// Some partners, drawn at random.
    Random {
        /// The number of partners for each node.
        count: u32,
        /// The seed of the draws.
        seed: Seed,
    },
}

/// For each node, the best change of the cost and the partner that gives it.
static SCORE: LazyLock<Kernel> = LazyLock::new(|| {
    let kernel = Kernel::trace("score swaps", |k| {
        let [offsets, targets, places] = ["offsets", "targets", "places"].map(|name| k.array::<u32, 1>(name));
        let (weights, rng, node) =
            (k.array::<i64, 1>("weights"), Stream::for_item(k, "partners"), k.item().cast::<u32>());
        let (tried, best) = (k.var(0u32), k.var((Val::<i64>::ZERO, node)));
        k.history(|| {
            let partner = k.param::<bool>("random").choose(|| rng.below(places.extent(0)), || tried.get());
            let change = k.var(0i64);
            for (mover, other) in [(node, partner), (partner, node)] {
                let [from, to] = [mover, other].map(|node| places.get([node]).cast::<i32>());
                k.for_range(offsets.get([mover]), offsets.get([mover + 1]), |link: Val<u32>| {
                    let target = targets.get([link]);
                    let place = places.get([target]).cast::<i32>();
                    let longer =
                        target.eq(other).select(Val::ZERO, (to - place).abs() - (from - place).abs());
                    change.update(|change| change + weights.get([link]) * longer.cast::<i64>());
                });
            }
            best.update(|best| change.get().lt(best.0).select((change.get(), partner), best));
            tried.update(|tried| tried + 1);
            k.when(tried.get().ge(k.param::<u32>("count")), || k.finish());
        });
        k.when(best.get().0.lt(0), || {
            k.records::<i64>("swaps", 2).push(&[best.get().0, best.get().1.cast()])
        });
    });
    kernel.expect("the kernel keeps the rules")
});

impl ArrangementProblem {
    /// Finds each node's best swap on the device, and makes the best of those that share no node. Swaps still interact, so
    /// each is scored again in its turn, and made only if it lowers the cost.
    pub fn swap(&self, device: &Device, order: &[u32], partners: Partners) -> Result<ArrangementResult> {
        let (initial_cost, level) = (self.cost(order)?, &*self.0.level);
        let (count, seed) = match partners {
            Partners::All => (self.nodes() as u32, None),
            Partners::Random { count: 0, .. } => {
                return Err(Error::Invalid("each node needs at least 1 partner".into()));
            }
            Partners::Random { count, seed } => (count, Some(seed)),
        };
        let mut places = places(order);
        let mut job = SCORE
            .job(seed.unwrap_or(Seed::new(0)), 0..self.nodes() as u64)
            .step_limit(u32::MAX)
            .param("count", count)
            .param("random", seed.is_some());
        for (name, values) in [("offsets", &level.offsets), ("targets", &level.targets), ("places", &places)]
        {
            job = job.array(name, Buffer::from_slice(device, values)?);
        }
        let found = job
            .array("weights", Buffer::from_slice(device, &level.weights)?)
            .solve(device)?
            .records::<i64>("swaps")?;
        let mut swaps = Vec::from_iter(
            found
                .items
                .iter()
                .zip(found.fields.rows())
                .map(|(&node, fields)| (fields[0], node as usize, fields[1] as usize)),
        );
        swaps.sort_unstable();

        let (mut new_order, mut has_moved) = (order.to_vec(), vec![false; order.len()]);
        for (_, node, partner) in swaps {
            if !has_moved[node]
                && !has_moved[partner]
                && change(level, &places, node, partner) + change(level, &places, partner, node) < 0
            {
                new_order.swap(places[node] as usize, places[partner] as usize);
                places.swap(node, partner);
                (has_moved[node], has_moved[partner]) = (true, true);
            }
        }
        // The search has rounded the weights, and the true ones have the last word.
        let cost = self.cost_of(&new_order);
        Ok(if cost <= initial_cost {
            ArrangementResult { order: new_order, cost, initial_cost }
        } else {
            ArrangementResult { order: order.to_vec(), cost: initial_cost, initial_cost }
        })
    }
}

/// What the links of one node of a swap add to the cost.
fn change(level: &Level, places: &[u32], mover: usize, other: usize) -> i64 {
    let distance = |node: usize, target: u32| i64::from(places[node].abs_diff(places[target as usize]));
    level
        .links(mover as u32)
        .filter(|link| link.0 as usize != other)
        .map(|(target, weight)| weight * (distance(other, target) - distance(mover, target)))
        .sum()
}
