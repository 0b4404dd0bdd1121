//! Generator states for kernels of one's own.

use crate::runner::snapshot;
use crate::{Arg, Buffer, Device, Digest, Error, Result, Seed};
use serde::{Deserialize, Serialize};

/// What the saved bytes are known by.
const SAVED_AS: &str = "generator states";

/// A generator state of 16 bytes for each thread of a kernel, and where those states came from.
///
/// `astragal_rng::Generator` makes and grows them, and has the CUDA header that draws from them. As an argument of a
/// [launch](crate::Function::launch), `&mut states` is a pointer to the first.
#[derive(Debug)]
pub struct RngStates {
    origin: Origin,
    words: Buffer<u64>,
}

/// Where the states came from. The fields are a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Origin {
    generator: String,
    seed: Seed,
    first: u64,
}

impl RngStates {
    /// No states yet. Those [appended](Self::append) are to be the streams of a generator from number `first` on.
    #[doc(hidden)]
    pub fn empty(device: &Device, generator: &str, seed: Seed, first: u64) -> Result<Self> {
        Ok(Self {
            origin: Origin { generator: generator.to_owned(), seed, first },
            words: Buffer::zeros(device, &[0, 2])?,
        })
    }

    /// Adds states of shape `[count, 2]`, and leaves the others as they are.
    #[doc(hidden)]
    pub fn append(&mut self, more: Buffer<u64>) -> Result<()> {
        let &[count, 2] = more.shape() else {
            return Err(Error::Invalid(format!("states have shape [count, 2], not {:?}", more.shape())));
        };
        if self.is_empty() && more.device().shares_memory_with(self.words.device()) {
            self.words = more;
            return Ok(());
        }
        let mut all = Buffer::zeros(self.words.device(), &[self.len() + count, 2])?;
        all.copy_from(0, &self.words, 0..self.words.len())?;
        all.copy_from(self.words.len(), &more, 0..more.len())?;
        self.words = all;
        Ok(())
    }

    /// The generator's name.
    pub fn generator(&self) -> &str {
        &self.origin.generator
    }

    /// The seed of the streams.
    pub fn seed(&self) -> Seed {
        self.origin.seed
    }

    /// The number of the stream that state 0 belongs to.
    pub fn first(&self) -> u64 {
        self.origin.first
    }

    /// The number of states.
    pub fn len(&self) -> usize {
        self.words.len() / 2
    }

    /// Whether there are no states.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The states, in shape `[len, 2]`.
    pub fn buffer(&self) -> &Buffer<u64> {
        &self.words
    }

    /// The states, in shape `[len, 2]`, for a kernel to draw from.
    pub fn buffer_mut(&mut self) -> &mut Buffer<u64> {
        &mut self.words
    }

    /// The states as they are now, as bytes that mean the same on every machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        snapshot::encode(SAVED_AS, Digest::of(&[]), &(&self.origin, self.words.to_vec()?))
    }

    /// Restores [saved](Self::to_bytes) states on any device. Damaged bytes are refused.
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        let (origin, saved): (Origin, Vec<u64>) = snapshot::decode(SAVED_AS, Digest::of(&[]), bytes)?;
        let mut words = Buffer::zeros(device, &[saved.len() / 2, 2])?;
        words.write(0, &saved)?;
        Ok(Self { origin, words })
    }
}

impl<'a> From<&'a mut RngStates> for Arg<'a> {
    fn from(states: &'a mut RngStates) -> Self {
        (&mut states.words).into()
    }
}
