//! A cluster of MPI's ranks.

use astragal_gpu_runtime::{Cluster, Error, Result};
use mpi::Threading;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Keeps our messages apart from the program's own.
const TAG: i32 = 0x5741;

/// MPI counts bytes in an `int`, so a message goes in pieces. A short piece is the last.
const PIECE: usize = 1 << 30;

/// All ranks of `MPI_COMM_WORLD`. Its messages have the tag 22337.
pub struct Mpi {
    /// `None` if the program has started MPI itself. The lock keeps threads from calling MPI at once.
    universe: Mutex<Option<Universe>>,
    rank: usize,
    size: usize,
    on_node: (usize, usize),
}

impl Mpi {
    /// Joins the other ranks, which must all call this. It starts MPI, and ends it when dropped, unless the program has
    /// started it already.
    pub fn start() -> Result<Self> {
        if mpi::environment::is_finalized() {
            return Err(Error::Invalid("MPI has ended, and cannot start again".into()));
        }
        let universe = mpi::initialize_with_threading(Threading::Serialized).map(|(universe, _)| universe);
        let world = SimpleCommunicator::world();
        let node = world.split_shared(world.rank());
        let on_node = (node.rank() as usize, node.size() as usize);
        Ok(Self {
            universe: Mutex::new(universe),
            rank: world.rank() as usize,
            size: world.size() as usize,
            on_node,
        })
    }

    /// This rank's number among those of its node, and how many those are: for sharing out the node's GPUs.
    pub fn on_node(&self) -> (usize, usize) {
        self.on_node
    }

    /// Ends all ranks with this exit status.
    pub fn abort(&self, status: i32) -> ! {
        self.world().1.abort(status)
    }

    fn world(&self) -> (MutexGuard<'_, Option<Universe>>, SimpleCommunicator) {
        (self.universe.lock().unwrap_or_else(PoisonError::into_inner), SimpleCommunicator::world())
    }

    fn checked(&self, rank: usize) -> Result<i32> {
        match rank < self.size {
            true => Ok(rank as i32),
            false => Err(Error::Invalid(format!("there is no rank {rank} among {}", self.size))),
        }
    }
}

impl Cluster for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn send(&self, to: usize, message: &[u8]) -> Result<()> {
        let ((_lock, world), to) = (self.world(), self.checked(to)?);
        for start in (0..=message.len()).step_by(PIECE) {
            world.process_at_rank(to).send_with_tag(&message[start..message.len().min(start + PIECE)], TAG);
        }
        Ok(())
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        let ((_lock, world), from) = (self.world(), self.checked(from)?);
        let piece = || world.process_at_rank(from).receive_vec_with_tag::<u8>(TAG).0;
        let (mut message, mut pieces) = (piece(), 1);
        while message.len() == pieces * PIECE {
            message.extend(piece());
            pieces += 1;
        }
        Ok(message)
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mpi(rank {} of {})", self.rank, self.size)
    }
}
