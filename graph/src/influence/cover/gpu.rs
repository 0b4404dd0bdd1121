//! The cover on a GPU: the launches of `cover.cu`.

use super::super::Network;
use super::super::live_arcs::Direction;
use super::super::search::{GpuSearch, Search};
use super::{Bid, Standing, Store};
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
    shortlist: Option<Shortlist>,
    uncover: Launcher,
    gather: Launcher,
    enlist: Launcher,
    index: Launcher,
    choose: Launcher,
    cover: Launcher,
}

/// A shortlist of bids, with its index. Slots count from 1, and a slot's entries lie from the cursor before its own to its own.
struct Shortlist {
    bids: Buffer<u64>,
    cursors: Buffer<u64>,
    entries: Buffer<u64>,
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
            shortlist: None,
            uncover: launcher("uncover")?,
            gather: launcher("gather")?,
            enlist: launcher("enlist")?,
            index: launcher("index_shortlist")?,
            choose,
            cover: launcher("cover")?,
        })
    }

    /// # Safety
    /// The pick of this step must be [`Bid::NONE`] or a bid of the shortlist, whose index must be the current one.
    unsafe fn cover_pick(&mut self, shortlist: &Shortlist, picks: &Buffer<u64>, step: u32) -> Result<()> {
        let arguments = [
            (&mut self.words).into(),
            self.length.into(),
            picks.into(),
            step.into(),
            (&self.slots).into(),
            (&shortlist.cursors).into(),
            (&shortlist.entries).into(),
            (&mut self.gains).into(),
        ];
        // SAFETY: the arguments match, and the caller answers for the index.
        unsafe { self.cover.launch(&arguments) }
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
        (self.length, self.shortlist) = (members, None);
        self.gains.clear()?;
        // SAFETY: the words are within the buffer, and each names a node.
        unsafe { self.uncover.launch(&[(&mut self.words).into(), members.into(), (&mut self.gains).into()]) }
    }

    fn gains(&mut self) -> Result<Vec<u32>> {
        Ok(self.gains.to_vec()?)
    }

    fn gains_of(&mut self, nodes: &[u32]) -> Result<Vec<u32>> {
        assert!(nodes.iter().all(|&node| (node as usize) < self.gains.len()));
        let mut list = Buffer::from_slice(self.words.device(), nodes)?;
        // SAFETY: the list has so many nodes.
        unsafe {
            self.gather.launch(&[(&mut list).into(), (nodes.len() as u32).into(), (&self.gains).into()])
        }?;
        Ok(list.to_vec()?)
    }

    fn enlist(&mut self, shortlist: &[Bid]) -> Result<()> {
        let (device, mut starts, mut total) = (self.words.device(), vec![0; CURSOR_STRIDE], 0);
        for bid in shortlist {
            starts.extend([total; CURSOR_STRIDE]);
            total += u64::from(bid.gain());
        }
        self.shortlist = None;
        let bids = Buffer::from_slice(device, &shortlist.iter().map(|bid| bid.0).collect::<Vec<_>>())?;
        let (mut cursors, mut entries) =
            (Buffer::from_slice(device, &starts)?, Buffer::zeros(device, &[total as usize])?);
        self.slots.clear()?;
        // SAFETY: the bids name nodes, and their gains are current, so the entries are just enough.
        unsafe {
            self.enlist.launch(&[
                (&bids).into(),
                (shortlist.len() as u32).into(),
                (&mut self.slots).into(),
            ])?;
            self.index.launch(&[
                (&self.words).into(),
                self.length.into(),
                (&self.slots).into(),
                (&mut cursors).into(),
                (&mut entries).into(),
            ])?;
        }
        self.shortlist = Some(Shortlist { bids, cursors, entries });
        Ok(())
    }

    fn pick(&mut self, rival: Bid, most: usize) -> Result<Vec<Bid>> {
        let mut shortlist = self.shortlist.take().expect("there is a shortlist");
        let (mut picks, count) =
            (Buffer::<u64>::zeros(self.words.device(), &[most])?, shortlist.bids.len() as u32);
        for step in 0..most as u32 {
            // SAFETY: `picks` has a place for the step, and the rest is as the index was made.
            unsafe {
                self.choose.launch(&[
                    (&mut shortlist.bids).into(),
                    count.into(),
                    (&self.gains).into(),
                    (&self.slots).into(),
                    rival.0.into(),
                    (&mut picks).into(),
                    step.into(),
                ])?;
                self.cover_pick(&shortlist, &picks, step)?;
            }
            if (step as usize + 1).is_multiple_of(PICKS_AT_A_TIME) && picks.get(step as usize)? == Bid::NONE.0
            {
                break;
            }
        }
        Ok(picks.to_vec()?.into_iter().map(Bid).take_while(|&pick| pick != Bid::NONE).collect())
    }

    fn cover(&mut self, node: u32) -> Result<()> {
        let pick = Buffer::from_slice(self.words.device(), &[Bid::new(Standing::Candidate, 0, node).0])?;
        let shortlist = self.shortlist.take().expect("there is a shortlist");
        // SAFETY: the node is on the shortlist.
        unsafe { self.cover_pick(&shortlist, &pick, 0) }?;
        self.shortlist = Some(shortlist);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernels_compile() {
        astragal_testing::assert_compiles(&super::source());
    }
}
