//! One process at a time for a checkpoint.
//!
//! The lock is on a file of its own. Every save replaces the checkpoint, so a lock on that would have gaps, and Windows
//! does not rename over a file that is open.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// Holds `FILE.astragal-lock`, and removes it when dropped. One that a killed process has left is taken over.
pub(super) struct Lock {
    path: PathBuf,
    file: Option<File>,
}

impl Lock {
    /// `None` if another process has it.
    pub(super) fn take(guarded: &Path) -> io::Result<Option<Self>> {
        let (path, mut options) = (guarded.with_added_extension("astragal-lock"), File::options());
        // Sharing all but deletion keeps the last holder from removing it under us.
        #[cfg(windows)]
        std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 3);
        let mut tries = 0..8;
        loop {
            let file = options.write(true).create(true).truncate(false).open(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Ok(()) if is_replaced(&file, &path) && tries.next().is_some() => {}
                // Some clusters' file systems have no locks, and that is no reason to refuse.
                _ => return Ok(Some(Self { path, file: Some(file) })),
            }
        }
    }
}

/// Whether the last holder has removed the file since it was opened.
#[cfg(unix)]
fn is_replaced(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|ours| !path.metadata().is_ok_and(|named| named.ino() == ours.ino()))
}

#[cfg(not(unix))]
fn is_replaced(_: &File, _: &Path) -> bool {
    false
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Unix removes it while it is locked, and Windows cannot.
        drop(self.file.take_if(|_| cfg!(windows)));
        let _ = fs::remove_file(&self.path);
    }
}
