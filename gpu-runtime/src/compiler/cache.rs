//! Compiled kernels on disk: one file a key, with a checksum, replaced atomically.

use crate::Digest;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

pub(super) fn default_folder() -> Option<PathBuf> {
    match env::var_os("ASTRAGAL_CACHE_DIR") {
        Some(folder) if folder.is_empty() => None,
        Some(folder) => Some(folder.into()),
        None => Some(dirs::cache_dir()?.join("astragal")),
    }
}

fn path(folder: &Path, key: Digest) -> PathBuf {
    folder.join(format!("{key}.cubin"))
}

/// The cubin stored under `key`, unless it is missing or damaged.
pub(super) fn load(folder: &Path, key: Digest) -> Option<Vec<u8>> {
    let bytes = fs::read(path(folder, key)).ok()?;
    Some(Digest::unseal(&bytes)?.strip_suffix(key.to_string().as_bytes())?.to_vec())
}

pub(super) fn store(folder: &Path, key: Digest, cubin: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Digest::seal([cubin, key.to_string().as_bytes()].concat()))?;
    file.persist(path(folder, key))?;
    Ok(())
}
