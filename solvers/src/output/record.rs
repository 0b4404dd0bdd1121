//! Which files of a result folder belong to which run.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3Default;

/// The record's file in a result folder.
pub(super) const RECORD: &str = ".astragal.json";

/// The runs whose files are in a folder.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    runs: Vec<Run>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub solver: String,
    /// The digest of each file, by its name.
    pub files: BTreeMap<String, String>,
}

impl Record {
    /// Without a readable record, all files count as the user's.
    pub(super) fn read(folder: &Path) -> Self {
        std::fs::read(folder.join(RECORD))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// Adds a run, and gives the files that have to go.
    ///
    /// The run replaces an earlier one as a whole if both are of one solver and have the name of a file in common, unless it
    /// has read one of the earlier files. A file that was changed since it was written is the user's, and stays.
    pub(super) fn add(
        &mut self,
        folder: &Path,
        run: Run,
        expected: &BTreeSet<String>,
        inputs: &[String],
    ) -> Vec<String> {
        let is_replaced = |earlier: &mut Run| {
            earlier.solver == run.solver
                && earlier.files.keys().any(|name| expected.contains(name) || run.files.contains_key(name))
                && !inputs.iter().any(|name| earlier.files.contains_key(name))
        };
        let is_left = |name: &String| {
            !run.files.contains_key(name)
                && Path::new(name).file_name() == Some(name.as_ref())
                && folder.join(name).symlink_metadata().is_ok_and(|file| file.is_file())
        };
        let replaced = self.runs.extract_if(.., is_replaced).flat_map(|earlier| earlier.files);
        let stale = replaced.filter(|(name, digest)| {
            is_left(name) && digest_of(&folder.join(name)).is_ok_and(|it| it == *digest)
        });
        let stale = stale.map(|file| file.0).collect();
        self.runs.iter_mut().for_each(|earlier| earlier.files.retain(|name, _| is_left(name)));
        self.runs.push(run);
        self.runs.retain(|run| !run.files.is_empty());
        stale
    }
}

/// Passes bytes on, and hashes them.
pub(super) struct Hashing<W>(W, Xxh3Default);

impl<W> Hashing<W> {
    pub(super) fn new(writer: W) -> Self {
        Self(writer, Xxh3Default::new())
    }

    pub(super) fn digest(&self) -> String {
        format!("{:032x}", self.1.digest128())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn digest_of(path: &Path) -> io::Result<String> {
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut File::open(path)?, &mut hashing)?;
    Ok(hashing.digest())
}
