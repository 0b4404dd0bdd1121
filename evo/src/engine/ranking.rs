//! Scores in order. The twin is `ranking.cu`.

use crate::Result;
use astragal_gpu_runtime::{Buffer, Device, LaunchConfig, Module, Sequence};
use rayon::prelude::*;

const SOURCE: &str = include_str!("ranking.cu");

/// Each buffer is one column. Of equal scores the lower index comes first.
pub(crate) struct Ranking {
    /// The indices, best first.
    pub order: Buffer<u32>,
    /// The place of each index in that order.
    pub places: Buffer<u32>,
    spare: Buffer<u32>,
}

impl Ranking {
    pub(crate) fn new(device: &Device, size: usize) -> Result<Self> {
        let column = || Buffer::zeros(device, &[size, 1]);
        Ok(Self { order: column()?, places: column()?, spare: column()? })
    }

    pub(crate) fn sort(&mut self, scores: &Buffer<u64>) -> Result<()> {
        let (Some(order), Some(places), Some(ranks)) =
            (self.order.as_mut_slice(), self.places.as_mut_slice(), scores.as_slice())
        else {
            let mut sequence = Sequence::new(scores.device());
            self.record(scores, &mut sequence)?;
            return Ok(sequence.run(1)?);
        };
        let mut sorted: Vec<_> = ranks.as_chunks::<2>().0.iter().copied().zip(0u32..).collect();
        scores.device().install(|| sorted.par_sort_unstable());
        for (place, (_, index)) in sorted.into_iter().enumerate() {
            (order[place], places[index as usize]) = (index, place as u32);
        }
        Ok(())
    }

    pub(crate) fn record(&mut self, scores: &Buffer<u64>, sequence: &mut Sequence) -> Result<()> {
        let merge = Module::compile(sequence.device(), SOURCE)?.function("merge")?;
        let size = self.order.len() as u32;
        // Wide merges save launches, and narrow ones searches.
        let ways: u32 = if size <= 8192 { 32 } else { 8 };
        let passes = (size.max(2) - 1).ilog(ways) + 1;
        let config = LaunchConfig::covering(&[(size * ways).next_multiple_of(32) as usize], 256)?;
        for pass in 0..passes {
            let (from, to) = if (passes - pass) % 2 == 1 {
                (&self.spare, &mut self.order)
            } else {
                (&self.order, &mut self.spare)
            };
            let arguments = [
                scores.into(),
                from.into(),
                to.into(),
                (&mut self.places).into(),
                size.into(),
                ways.pow(pass).into(),
                ways.into(),
            ];
            // SAFETY: these are the parameters of `merge`. The first pass reads no order, and each leaves a permutation.
            unsafe { sequence.push(&merge, config, &arguments)? };
        }
        Ok(())
    }
}

#[test]
fn the_twin_compiles() {
    astragal_testing::assert_compiles(SOURCE);
}
