//! Launches that are recorded once and run many times.

use crate::cuda::{Allocation, Entry, Graph};
use crate::launch::Passed;
use crate::{Arg, Device, Error, Function, LaunchConfig, Result};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// Passes in one graph. With fewer, the cost of launching the graph shows.
const PASSES: u64 = 32;

/// Kernel launches that run in order, any number of times, with the same arguments and without the host in between.
///
/// It is for rounds of a few microseconds, which cost more to launch than to run. Whatever changes from pass to pass
/// has to be in a buffer. The sequence keeps the memory of its buffers, and writes to it whenever it runs.
pub struct Sequence {
    device: Device,
    /// The CUDA graph. It comes before `launches`, so that it is dropped first.
    graph: Option<Graph>,
    launches: Vec<Launch>,
    /// Each with whether it is written.
    memory: Vec<(Arc<Allocation>, bool)>,
}

struct Launch {
    entry: Entry,
    config: LaunchConfig,
    arguments: Vec<Vec<u8>>,
}

impl Launch {
    fn pointers(&self) -> Vec<*mut c_void> {
        self.arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect()
    }
}

impl Sequence {
    /// An empty sequence on a device's stream.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), graph: None, launches: Vec::new(), memory: Vec::new() }
    }

    /// The device on which the sequence runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Adds a launch at the end.
    ///
    /// # Safety
    /// As [`Function::launch`], with what the buffers will hold in every pass.
    pub unsafe fn push(
        &mut self,
        function: &Function,
        config: LaunchConfig,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        let stream = self.device.stream();
        let queue = function.queue_of(&stream)?;
        let mut bytes_of = |(index, argument): (usize, &Arg<'_>)| match argument.0 {
            Passed::Bytes(bytes) => Ok(bytes.to_vec()),
            Passed::Scalar(bytes) => Ok(bytes.to_vec()),
            Passed::Memory { allocation: Some(allocation), write } => {
                let address = allocation.acquire(queue, false)?;
                self.memory.push((allocation.clone(), write));
                Ok(address.to_ne_bytes().to_vec())
            }
            Passed::Memory { allocation: None, .. } => Err(Error::on_the_cpu(index)),
        };
        let arguments = arguments.iter().enumerate().map(&mut bytes_of).collect::<Result<_>>()?;
        if !config.grid.contains(&0) {
            self.launches.push(Launch { entry: function.0.clone(), config, arguments });
            self.graph = None;
        }
        Ok(())
    }

    /// Enqueues this many passes and returns.
    pub fn run(&mut self, passes: u64) -> Result<()> {
        let Some(queue) = self.device.stream().queue.filter(|_| !self.launches.is_empty()) else {
            return Ok(());
        };
        self.memory
            .iter()
            .try_for_each(|(allocation, write)| allocation.acquire(&queue, *write).map(drop))?;
        let repeated = |passes| (0..passes).flat_map(|_| &self.launches);
        if passes >= PASSES && self.graph.is_none() {
            let nodes = repeated(PASSES).map(|launch| (&launch.entry, launch.config, launch.pointers()));
            // SAFETY: the callers of `push` have answered for the launches, whose memory and kernels are kept here.
            self.graph = Some(unsafe { Graph::new(&queue.context, nodes)? });
        }
        if let Some(graph) = &mut self.graph {
            (0..passes / PASSES).try_for_each(|_| graph.launch(&queue))?;
        }
        // SAFETY: as for the graph.
        repeated(passes % PASSES).try_for_each(|launch| unsafe {
            launch.entry.launch(&queue, &launch.config, &mut launch.pointers())
        })
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence")
            .field("device", &self.device)
            .field("launches", &self.launches.len())
            .finish()
    }
}
