//! The one writer of result folders.
//!
//! A run's files are written where nobody sees them, and then take the place of the earlier run's all at once. So after a
//! kill, a full disk or a second run at the same time, the folder has the files of one run.

use super::record::{Hashing, RECORD, Record, Run};
use super::stage::Stage;
use crate::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Each file without a name stays open until the end, and a process may have only some hundred open.
const MOST_UNNAMED: usize = 128;

type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

pub(super) struct Folder {
    path: PathBuf,
    /// The digest of each file that is written, by its name.
    files: BTreeMap<String, String>,
    /// Files that have no name yet, so that the system frees them if this process is killed.
    unnamed: Vec<(String, File)>,
    /// Where the files get their names. It is made as late as can be.
    stage: Option<Stage>,
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, files: BTreeMap::new(), unnamed: Vec::new(), stage: None }
    }

    fn blame<T>(&self, name: &str, result: io::Result<T>) -> Result<T> {
        let path = if name.is_empty() { self.path.clone() } else { self.path.join(name) };
        Ok(result.map_err(|cause| astragal_files::Error::Write { path, cause })?)
    }

    /// The names of those of some canonical paths that lie in the folder.
    pub(super) fn names_of(&self, paths: &[PathBuf]) -> Vec<String> {
        let folder = self.path.canonicalize().ok();
        let inside = paths.iter().filter(|path| path.parent() == folder.as_deref());
        inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect()
    }

    /// Makes the folder if there is none, clears up after killed runs, and checks that it takes files.
    pub(super) fn prepare(&mut self) -> Result<()> {
        self.blame("", std::fs::create_dir_all(&self.path))?;
        let _turn = wait_for_turn(&self.path);
        Stage::clear_abandoned(&self.path);
        self.blame("", tempfile::tempfile_in(&self.path).map(drop))
    }

    pub(super) fn write(&mut self, name: &str, contents: Contents<'_>) -> Result<()> {
        let written = self.try_write(name, contents);
        let digest = self.blame(name, written)?;
        self.files.insert(name.to_owned(), digest);
        Ok(())
    }

    fn try_write(&mut self, name: &str, contents: Contents<'_>) -> io::Result<String> {
        let unnamed = (self.unnamed.len() < MOST_UNNAMED).then(|| unnamed::create(&self.path)).flatten();
        let (is_unnamed, file) = match unnamed {
            Some(file) => (true, file),
            None => (false, File::create(self.stage()?.new_file(name))?),
        };
        let mut writer = BufWriter::with_capacity(1 << 16, Hashing::new(&file));
        contents(&mut writer)?;
        let digest = writer.into_inner()?.digest();
        file.sync_all()?;
        self.unnamed.extend(is_unnamed.then(|| (name.to_owned(), file)));
        Ok(digest)
    }

    fn stage(&mut self) -> io::Result<&Stage> {
        if self.stage.is_none() {
            self.stage = Some(Stage::new(&self.path)?);
        }
        Ok(self.stage.as_ref().expect("it was just made"))
    }

    /// Puts the files in the place of the earlier run's. `expected` has the names that this run might have written.
    pub(super) fn commit(
        mut self,
        solver: &str,
        expected: &BTreeSet<String>,
        inputs: &[PathBuf],
    ) -> Result<()> {
        let _turn = wait_for_turn(&self.path);
        Stage::clear_abandoned(&self.path);
        let (inputs, mut record) = (self.names_of(inputs), Record::read(&self.path));
        if let Some(name) = inputs.iter().find(|name| self.files.contains_key(*name)) {
            return Err(super::overwrite(name));
        }
        let run = Run { solver: solver.to_owned(), files: self.files.clone() };
        let stale = record.add(&self.path, run, expected, &inputs);
        if self.files.is_empty() && stale.is_empty() {
            return Ok(());
        }
        self.write(RECORD, Box::new(|file| Ok(serde_json::to_writer_pretty(file, &record)?)))?;
        let names = Vec::from_iter(self.files.keys().cloned().chain(stale));
        if let Some(name) =
            names.iter().find(|name| self.path.join(name).symlink_metadata().is_ok_and(|it| it.is_dir()))
        {
            return self.blame(name, Err(io::ErrorKind::IsADirectory.into()));
        }
        let switched = self.switch(&names);
        // The stage ends its work as it is dropped, and has to do so in this run's turn.
        self.stage = None;
        self.blame("", switched)
    }

    fn switch(&mut self, names: &[String]) -> io::Result<()> {
        let unnamed = std::mem::take(&mut self.unnamed);
        let stage = self.stage()?;
        unnamed.iter().try_for_each(|(name, file)| unnamed::name(file, &stage.new_file(name)))?;
        stage.switch(names, &mut || {})
    }
}

/// Waits until no other run changes the folder. The turn lasts as long as the value. Some systems cannot lock a folder.
fn wait_for_turn(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// A file in the folder's file system that can be named later, if that system has such files.
    pub(super) fn create(folder: &Path) -> Option<File> {
        let file =
            open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(0o666));
        file.ok().map(File::from).filter(|file| handle(file).exists())
    }

    pub(super) fn name(file: &File, path: &Path) -> std::io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::{fs::File, io, path::Path};

    pub(super) fn create(_: &Path) -> Option<File> {
        None
    }

    pub(super) fn name(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
