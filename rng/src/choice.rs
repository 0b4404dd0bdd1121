//! Weighted choice by Walker's alias method, with Vose's construction in integers.

use crate::error::require;
use crate::random::draw;
use crate::{Random, Result};
use astragal_gpu_runtime::{Buffer, Device, reserve, zeroed_vec};
use astragal_kernel::{Array, Mode, Native, Traced, Val};
use std::sync::Arc;

/// What a column of the table holds in all.
const FULL: u64 = 1 << 32;

/// A table from which an index is drawn in proportion to its weight, in constant time.
///
/// ```
/// use astragal_gpu_runtime::{Device, Job, Seed};
/// use astragal_kernel::Kernel;
/// use astragal_rng::{Choice, Stream};
///
/// let loaded_die = Choice::new(&[1.0, 1.0, 1.0, 1.0, 1.0, 5.0])?;
/// let throws = Kernel::trace("throws", |k| {
///     let rng = Stream::for_item(k, "die");
///     k.histogram("faces", 6).count(Choice::draw(k.array("die"), &rng));
/// })?;
/// let tallies = throws.job(Seed::new(1), 0..10_000).array("die", loaded_die.table()).solve(&Device::cpu())?;
/// assert!((tallies.bins("faces")?.mean(5).value - 0.5).abs() < 0.02);
/// # Ok::<(), astragal_rng::Error>(())
/// ```
///
/// # Precision
///
/// With n weights, each probability is rounded to a multiple of 2^-32 / n. A weight of 0 is never drawn.
#[derive(Debug, Clone)]
pub struct Choice(Arc<Buffer<u32>>);

impl Choice {
    /// From 1 to 2^31 weights that are finite, not negative, and not all 0.
    pub fn new(weights: &[f64]) -> Result<Self> {
        let count = weights.len();
        require!((1..=1 << 31).contains(&count), "a choice needs 1 to 2^31 weights, not {count}");
        let mut shares = shares(weights)?;
        let mut table = Buffer::zeros(&Device::cpu(), &[count, 2])?;
        let columns = table.as_mut_slice().unwrap_or_default().as_chunks_mut().0;
        let (mut short, mut tall) = (Vec::new(), Vec::new());
        [&mut short, &mut tall].into_iter().try_for_each(|list| reserve(list, count))?;
        for (index, &share) in (0..).zip(&shares) {
            columns[index as usize] = [0, index];
            if share < FULL { short.push(index) } else { tall.push(index) }
        }
        // The shares add up exactly, so there is a tall one for as long as there is a short one.
        while let (Some(taker), Some(&giver)) = (short.pop(), tall.last()) {
            columns[taker as usize] = [shares[taker as usize] as u32, giver];
            shares[giver as usize] -= FULL - shares[taker as usize];
            if shares[giver as usize] < FULL {
                short.extend(tall.pop());
            }
        }
        Ok(Self(Arc::new(table)))
    }

    /// The array to supply to a kernel that [draws](Self::draw). It is on the CPU; a copy on a GPU serves as well.
    pub fn table(&self) -> Arc<Buffer<u32>> {
        self.0.clone()
    }

    /// An index in a kernel.
    #[track_caller]
    pub fn draw(table: Array<u32, 2>, rng: &impl Random) -> Val<u32> {
        type M = Traced;
        draw!("choice", {
            let column = rng.below(table.extent(0));
            let [own, alias] = [0, 1].map(|part| table.get([column, Val::new(part)]));
            rng.next_u32().lt(own).select(column, alias)
        })
    }

    /// Draws an index on the host.
    pub fn draw_on_host(&self, rng: &impl Random<Native>) -> u32 {
        let column = rng.below(self.len()).get();
        resolve(self.columns(), column, rng.next_u32().get())
    }

    pub(crate) fn len(&self) -> u32 {
        self.0.shape()[0] as u32
    }

    /// Each has the share that is its own, and the index that the rest goes to.
    pub(crate) fn columns(&self) -> &[[u32; 2]] {
        self.0.as_slice().unwrap_or_default().as_chunks().0
    }
}

#[inline(always)]
pub(crate) fn resolve(columns: &[[u32; 2]], column: u32, word: u32) -> u32 {
    let [own, alias] = columns[column as usize];
    std::hint::select_unpredictable(word < own, column, alias)
}

/// Whole numbers in proportion to the weights, whose mean is exactly [`FULL`].
fn shares(weights: &[f64]) -> Result<Vec<u64>> {
    for (index, weight) in weights.iter().enumerate() {
        require!(
            weight.is_finite() && *weight >= 0.0,
            "weight {index} is {weight}, and must be finite and not negative"
        );
    }
    let largest = weights.iter().fold(0f64, |largest, &weight| largest.max(weight));
    require!(largest > 0.0, "all weights are 0");
    let fixed = |weight: &f64| (weight / largest * (1u64 << 63) as f64) as u128;
    let (total, all) = (weights.iter().map(fixed).sum::<u128>(), weights.len() as u128 * u128::from(FULL));
    // What one share loses to rounding is carried to the next.
    let (mut shares, mut carried) = (zeroed_vec(weights.len())?, 0);
    for (share, weight) in shares.iter_mut().zip(weights) {
        carried += fixed(weight) * all;
        *share = (carried / total) as u64;
        carried %= total;
    }
    Ok(shares)
}
