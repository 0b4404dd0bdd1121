//! The cover on a GPU: the launches of `cover.cu`.

use super::super::Network;
use super::super::live_arcs::Direction;
use super::super::search::{GpuSearch, Search};
use super::{Bid, Store};
use crate::Result;
use crate::WORDS_CUDA;
use astragal_gpu_runtime::{Arg, Buffer, Device, Function, LaunchConfig, Module, Stream};
use astragal_kernel::Native;
use astragal_rng::Key;
use std::ops::Range;

/// Picks that are enqueued before the host looks whether the shortlist has run out.
const PICKS_AT_A_TIME: usize = 64;

/// Each cursor of the index has a line of memory to itself, since atomic operations on one line take turns.
const CURSOR_STRIDE: usize = 16;

pub(in super::super) struct GpuStore {
    search: GpuSearch,
    words: Buffer<u32>,
    /// The words under the cover.
    length: u64,
    gains: Buffer<u32>,
    slots: Buffer<u32>,
    uncover: Launcher,
    enlist: Launcher,
    index: Launcher,
    choose: Launcher,
    cover: Launcher,
}

struct Launcher(Function, LaunchConfig, Stream);

impl Launcher {
    /// # Safety
    /// As for [`Function::launch`].
    unsafe fn launch(&self, arguments: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the caller answers for the arguments.
        Ok(unsafe { self.0.launch(&self.2, self.1, arguments) }?)
    }
}

fn source() -> String {
    [WORDS_CUDA, &format!("constexpr u32 CURSOR_STRIDE = {CURSOR_STRIDE};\n"), include_str!("cover.cu")]
        .concat()
}

impl GpuStore {
    pub(in super::super) fn new(network: &Network, device: &Device) -> Result<Self> {
        let module = Module::compile(device, &source())?;
        let launcher = |name| -> Result<_> {
            let function = module.function(name)?;
            Ok(Launcher(function.clone(), function.resident(1024, 0)?, device.stream()))
        };
        let (nodes, mut choose) = (network.graph().nodes(), launcher("choose")?);
        choose.1.grid = [1; 3];
        Ok(Self {
            search: GpuSearch::new(network, device, Direction::Reverse)?,
            words: Buffer::zeros(device, &[0])?,
            length: 0,
            gains: Buffer::zeros(device, &[nodes])?,
            slots: Buffer::zeros(device, &[nodes])?,
            uncover: launcher("uncover")?,
            enlist: launcher("enlist")?,
            index: launcher("index_shortlist")?,
            choose,
            cover: launcher("cover")?,
        })
    }
}

impl Store for GpuStore {
    fn search(&mut self) -> &mut dyn Search {
        &mut self.search
    }

    fn capacity(&self) -> u64 {
        self.words.len() as u64
    }

    fn resize(&mut self, capacity: u64, members: u64) -> Result<()> {
        let device = self.words.device().clone();
        if members == 0 {
            self.words = Buffer::zeros(&device, &[0])?;
        }
        let mut words = Buffer::zeros(&device, &[capacity as usize])?;
        words.copy_from(0, &self.words, 0..members as usize)?;
        self.words = words;
        Ok(())
    }

    fn add(&mut self, key: Key<Native>, samples: Range<u64>, members: u64) -> Result<u64> {
        self.search.store(key, samples, &mut self.words, members)
    }

    fn uncover(&mut self, members: u64) -> Result<()> {
        assert!(members <= self.capacity());
        self.length = members;
        self.gains.clear()?;
        // SAFETY: the words are within the buffer, and each names a node.
        unsafe { self.uncover.launch(&[(&mut self.words).into(), members.into(), (&mut self.gains).into()]) }
    }

    fn gains(&mut self) -> Result<Vec<u32>> {
        Ok(self.gains.to_vec()?)
    }

    fn pick(&mut self, shortlist: &[Bid], rival: Bid, most: usize) -> Result<Vec<Bid>> {
        let Self { words, gains, slots, length, .. } = self;
        let (device, count, length) = (words.device().clone(), shortlist.len() as u32, *length);
        // Slots count from 1. Once the index is made, a slot's entries lie from the cursor before its own to its own.
        let (mut starts, mut total) = (vec![0; CURSOR_STRIDE], 0);
        for bid in shortlist {
            starts.extend([total; CURSOR_STRIDE]);
            total += u64::from(bid.gain());
        }
        let mut bids = Buffer::from_slice(&device, &shortlist.iter().map(|bid| bid.0).collect::<Vec<_>>())?;
        let mut cursors = Buffer::from_slice(&device, &starts)?;
        let mut entries = Buffer::<u64>::zeros(&device, &[total as usize])?;
        let mut picks = Buffer::<u64>::zeros(&device, &[most])?;
        slots.clear()?;
        // SAFETY: the bids name nodes, and their gains are current, so the entries are just enough.
        unsafe {
            self.enlist.launch(&[(&bids).into(), count.into(), slots.into()])?;
            self.index.launch(&[
                (&*words).into(),
                length.into(),
                (&*slots).into(),
                (&mut cursors).into(),
                (&mut entries).into(),
            ])?;
        }
        for step in 0..most as u32 {
            // SAFETY: `picks` has a place for the step, and the rest is as the index was made.
            unsafe {
                self.choose.launch(&[
                    (&mut bids).into(),
                    count.into(),
                    (&*gains).into(),
                    (&*slots).into(),
                    rival.0.into(),
                    (&mut picks).into(),
                    step.into(),
                ])?;
                self.cover.launch(&[
                    words.into(),
                    length.into(),
                    (&picks).into(),
                    step.into(),
                    (&*slots).into(),
                    (&cursors).into(),
                    (&entries).into(),
                    gains.into(),
                ])?;
            }
            if (step as usize + 1).is_multiple_of(PICKS_AT_A_TIME) && picks.get(step as usize)? == Bid::NONE.0
            {
                break;
            }
        }
        Ok(picks.to_vec()?.into_iter().map(Bid).take_while(|&pick| pick != Bid::NONE).collect())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source());
    }
}
