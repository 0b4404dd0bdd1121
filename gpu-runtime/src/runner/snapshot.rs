//! The bytes of a saved run.
//!
//! `ASTRAGAL`, the format version (u32, little-endian), a [`Header`] and the run's position in
//! postcard's encoding, and a 16-byte checksum of all that.

use crate::{Digest, Error, Hasher, Result};
use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufWriter, Write};

pub(super) const MAGIC: &[u8; 8] = b"ASTRAGAL";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header<'a> {
    solver: &'a str,
    fingerprint: Digest,
}

/// All but the checksum.
fn envelope(solver: &str, fingerprint: Digest, position: &impl Serialize) -> impl Serialize {
    (MAGIC, VERSION.to_le_bytes(), Header { solver, fingerprint }, position)
}

pub(crate) fn encode(solver: &str, fingerprint: Digest, position: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(&envelope(solver, fingerprint, position))
        .map(Digest::seal)
        .map_err(|error| Error::Invalid(format!("the state of {solver} cannot be saved: {error}")))
}

/// Writes what [`encode`] gives, without a copy of it in memory.
pub(super) fn write(
    sink: impl Write,
    solver: &str,
    fingerprint: Digest,
    position: &impl Serialize,
) -> io::Result<()> {
    let sealer = Sealer { sink: BufWriter::new(sink), hasher: Hasher::new(), written: Ok(()) };
    postcard::serialize_with_flavor(&envelope(solver, fingerprint, position), sealer)
        .map_err(io::Error::other)?
}

struct Sealer<W> {
    sink: W,
    hasher: Hasher,
    /// The first failure, since postcard's errors have no room for its cause.
    written: io::Result<()>,
}

impl<W: Write> Flavor for Sealer<W> {
    type Output = io::Result<()>;

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if self.written.is_ok() {
            self.hasher.0.update(bytes);
            self.written = self.sink.write_all(bytes);
        }
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(mut self) -> postcard::Result<Self::Output> {
        self.try_extend(&self.hasher.finish().0)?;
        Ok(self.written.and_then(|()| self.sink.flush()))
    }
}

pub(crate) fn decode<P: DeserializeOwned>(solver: &str, fingerprint: Digest, bytes: &[u8]) -> Result<P> {
    let refuse = |problem: String| Err(Error::Snapshot(problem));
    let damaged = || Error::Snapshot("the saved state is damaged or cut short".into());
    if !bytes.starts_with(MAGIC) {
        return refuse("these bytes are not a saved Astragal run".into());
    }
    let contents =
        Digest::unseal(bytes).and_then(|contents| contents.strip_prefix(MAGIC)?.split_first_chunk());
    let (version, rest) = contents.ok_or_else(damaged)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        return refuse(format!("the saved state has format {version}, and this release reads {VERSION}"));
    }
    let (header, rest) = postcard::take_from_bytes::<Header<'_>>(rest).map_err(|_| damaged())?;
    if header.solver != solver {
        return refuse(format!("the state was saved by solver {:?}, not {solver:?}", header.solver));
    }
    if header.fingerprint != fingerprint {
        return refuse("the state was saved for another problem or seed".into());
    }
    postcard::from_bytes(rest).map_err(|_| damaged())
}

/// A value in postcard's encoding.
pub(super) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value)
        .map_err(|error| Error::Invalid(format!("a run's state cannot be encoded: {error}")))
}

pub(super) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| Error::Invalid(format!("a run's state cannot be decoded: {error}")))
}
