//! RR sets on the host, for other uses than ours.

use super::draws::Purpose;
use super::live_arcs::Direction;
use super::pool::{Budget, Held};
use super::search::{self, Search};
use super::{FIRST, NODE, Network, REVISION, check_count};
use crate::{Error, Result};
use astragal_files::write_npy;
use astragal_gpu_runtime::{Device, Digest, Hasher, Job, JobShape, Seed, Worker, zeroed_vec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;
use std::path::Path;

/// Reverse-reachable sets, end to end as the rows of a sparse matrix. Each has its root first, and then its other
/// nodes in ascending order. They take 8 bytes a set and 4 a member.
#[derive(Clone, PartialEq, Eq)]
pub struct RrSets {
    offsets: Vec<u64>,
    members: Vec<u32>,
}

impl RrSets {
    /// The number of sets.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are none, as after a run that was cancelled at once.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The members of the set at `index`.
    pub fn get(&self, index: usize) -> Option<&[u32]> {
        (index < self.len())
            .then(|| &self.members[self.offsets[index] as usize..self.offsets[index + 1] as usize])
    }

    /// The sets in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        self.offsets.windows(2).map(|ends| &self.members[ends[0] as usize..ends[1] as usize])
    }

    /// Where each set starts among the [members](RrSets::members), and then their number.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// The nodes of all sets.
    pub fn members(&self) -> &[u32] {
        &self.members
    }

    /// Saves the [offsets](RrSets::offsets) and the [members](RrSets::members) as two .npy files, which are the
    /// `indptr` and `indices` of SciPy's `csr_array`.
    pub fn write_npy(&self, offsets: impl AsRef<Path>, members: impl AsRef<Path>) -> Result<()> {
        write_npy(members, &self.members)?;
        Ok(write_npy(offsets, &self.offsets)?)
    }

    /// A hash of all sets.
    pub fn digest(&self) -> Digest {
        Hasher::new()
            .bytes(bytemuck::cast_slice(&self.offsets))
            .bytes(bytemuck::cast_slice(&self.members))
            .finish()
    }
}

impl fmt::Debug for RrSets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RrSets").field("sets", &self.len()).field("members", &self.members.len()).finish()
    }
}

impl Network {
    /// Samples RR sets, fewer than 2^32. With the same seed, these are the sets that choose the seeds of an
    /// [`InfluenceProblem`](super::InfluenceProblem), and more sets begin with the same ones.
    pub fn sample(&self, device: &Device, seed: Seed, sets: u64) -> Result<RrSets> {
        self.sample_job(seed, sets)?.solve(device)
    }

    /// [`sample`](Self::sample) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn sample_job(
        &self,
        seed: Seed,
        sets: u64,
    ) -> Result<impl Job<Output = RrSets, Error = Error> + use<>> {
        check_count("sets", sets)?;
        Ok(SamplingJob { network: self.clone(), seed, sets })
    }
}

struct SamplingJob {
    network: Network,
    seed: Seed,
    sets: u64,
}

/// Sorted sets, with [`FIRST`] on each root.
#[derive(Default, Serialize, Deserialize)]
struct Words {
    sets: u64,
    words: Vec<u32>,
}

impl Words {
    fn append(&mut self, later: Self) {
        self.sets += later.sets;
        if self.words.is_empty() { self.words = later.words } else { self.words.extend(later.words) }
    }
}

impl Job for SamplingJob {
    type State = Words;
    type Partial = Words;
    type Output = RrSets;
    type Error = Error;

    fn name(&self) -> &str {
        "reverse-reachable sets"
    }

    fn revision(&self) -> u64 {
        REVISION
    }

    fn fingerprint(&self) -> Result<Digest> {
        Ok(self.network.hasher(self.seed).finish())
    }

    fn shape(&self) -> JobShape {
        JobShape::OneRound { grain: 1 }
    }

    fn start(&self) -> Words {
        Words::default()
    }

    fn round(&self, done: &Words) -> Option<Range<u64>> {
        (done.sets != self.sets).then_some(done.sets..self.sets)
    }

    fn worker(&self, device: &Device) -> Result<Box<dyn Worker<Self> + '_>> {
        let search = search::open(&self.network, device, Direction::Reverse)?;
        // A member's word, and the room by which their vector may have grown.
        let budget = Budget::new(&Device::cpu(), self.network.graph().nodes(), 6, 8)?;
        Ok(Box::new(SamplingWorker {
            job: self,
            device: device.clone(),
            search,
            budget,
            made: Words::default(),
        }))
    }

    fn merge(&self, earlier: &mut Words, later: Words) {
        earlier.append(later);
    }

    fn step(&self, done: &mut Words, result: Words) {
        done.append(result);
    }

    fn output(&self, mut done: Words, unfinished: Words) -> Result<RrSets> {
        done.append(unfinished);
        let (mut offsets, mut members, mut sets) = (zeroed_vec(done.sets as usize + 1)?, done.words, 0);
        for (position, word) in (0..).zip(&mut members) {
            offsets[sets] = position;
            sets += usize::from(*word & FIRST != 0);
            *word &= NODE;
        }
        offsets[sets] = members.len() as u64;
        members.shrink_to_fit();
        Ok(RrSets { offsets, members })
    }
}

struct SamplingWorker<'j> {
    job: &'j SamplingJob,
    device: Device,
    search: Box<dyn Search>,
    budget: Budget,
    made: Words,
}

impl Worker<SamplingJob> for SamplingWorker<'_> {
    fn least_batch(&self) -> u64 {
        self.search.least_batch()
    }

    fn run(&mut self, _: &Words, mut items: Range<u64>) -> Result<()> {
        let Words { sets, words } = &mut self.made;
        while !items.is_empty() {
            let held = Held { sets: *sets, members: words.len() as u64 };
            self.budget.check(held, held.sets + (self.job.sets - items.start))?;
            let step = self.budget.step(held, held.sets + (items.end - items.start));
            self.search.append_sets(
                Purpose::Choosing.key(self.job.seed),
                items.start..items.start + step,
                words,
            )?;
            let fresh = words[held.members as usize..].par_chunk_by_mut(|_, next| next & FIRST == 0);
            self.device.install(|| fresh.for_each(|set| set[1..].sort_unstable()));
            *sets += step;
            items.start += step;
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Words> {
        Ok(std::mem::take(&mut self.made))
    }
}
