//! The file in which runs are saved as they go.

use super::lock::Lock;
use super::snapshot::{self, MAGIC};
use super::stopping::has_passed;
use crate::{Digest, Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SAVED_AS: &str = "checkpoint";

/// By default saves are so far apart, and at least so many times as long as the last one took.
const INTERVAL: Duration = Duration::from_secs(60);
const COSTS: u32 = 200;

/// A file that holds the runs of one program: see [`Run::with_checkpoint`](crate::Run::with_checkpoint).
///
/// Each save writes `FILE.astragal-part`, waits until that is on the disk, and renames it. So the file is always whole, whenever the
/// process dies. `FILE.astragal-lock` keeps other processes out as long as this lives.
pub struct Checkpoint {
    path: PathBuf,
    _lock: Lock,
    contents: Contents,
    /// Whether the file is known to be this program's.
    is_ours: bool,
    interval: Option<Duration>,
    /// When the last save ended, and how long it took.
    saved: (Instant, Duration),
    /// Whether the contents are ahead of the file.
    is_ahead: bool,
}

/// What a checkpoint file holds. The fields are a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Contents {
    note: String,
    runs: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    solver: String,
    fingerprint: Digest,
    /// The run, from [`Run::to_bytes`](crate::Run::to_bytes).
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// Says which file a refusal is about.
pub(super) fn refusal(path: &Path, problem: impl fmt::Display) -> Error {
    Error::Snapshot(format!("{}: {problem}", path.display()))
}

/// Adds the file to an error of the saved bytes themselves.
pub(super) fn name_file(path: &Path, error: Error) -> Error {
    if let Error::Snapshot(problem) = error { refusal(path, problem) } else { error }
}

impl Contents {
    pub(super) fn read(path: &Path) -> Result<Self> {
        Self::read_from(path, &File::open(path).map_err(|cause| refusal(path, cause))?)
    }

    fn read_from(path: &Path, mut file: &File) -> Result<Self> {
        let (mut bytes, unreadable) = (Vec::new(), |cause| refusal(path, cause));
        file.take(MAGIC.len() as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes != MAGIC {
            return Err(refusal(
                path,
                if bytes.is_empty() { "it is empty" } else { "it is not an Astragal checkpoint" },
            ));
        }
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        snapshot::decode(SAVED_AS, Digest::of(&[]), &bytes).map_err(|error| name_file(path, error))
    }

    /// Writes and closes a file, and waits until it is on the disk.
    fn write_to(&self, file: File) -> io::Result<()> {
        snapshot::write(&file, SAVED_AS, Digest::of(&[]), self)?;
        file.sync_all()
    }

    fn place_of(&self, solver: &str, fingerprint: Digest) -> Option<usize> {
        self.runs.iter().position(|run| run.solver == solver && run.fingerprint == fingerprint)
    }

    /// The saved run of this problem, or why the file is foreign to it.
    pub(super) fn find(&self, solver: &str, fingerprint: Digest) -> Result<&[u8], String> {
        match (self.place_of(solver, fingerprint), self.runs.first()) {
            (Some(place), _) => Ok(&self.runs[place].bytes),
            (None, Some(first)) if self.runs.iter().all(|run| run.solver != solver) => {
                Err(format!("it was saved by solver {:?}, not {solver:?}", first.solver))
            }
            (None, Some(_)) => Err("it was saved for another problem, other settings or another seed".into()),
            (None, None) => Err("it holds no work yet".into()),
        }
    }
}

impl Checkpoint {
    /// Opens the file, or starts one if there is none. One that is damaged, is no checkpoint, or is in use by another process
    /// is refused and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let named = path.as_ref();
        // A rename must replace the file, and not a link to it.
        let path =
            named.is_symlink().then(|| named.canonicalize().ok()).flatten().unwrap_or(named.to_owned());
        let in_use = || refusal(named, "another process is using it");
        let lock = Lock::take(&path).map_err(|cause| unwritable(named, &cause))?.ok_or_else(in_use)?;
        let contents = match File::options().read(true).write(true).open(&path) {
            Ok(file) => Contents::read_from(named, &file)?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => match create(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => return Err(in_use()),
                created => created.map_err(|cause| unwritable(named, &cause))?,
            },
            Err(cause) => return Err(refusal(named, cause)),
        };
        let (is_ours, saved) = (contents.runs.is_empty(), (Instant::now(), Duration::ZERO));
        Ok(Self { path, _lock: lock, contents, is_ours, interval: None, saved, is_ahead: false })
    }

    /// Saves this often. The default is once a minute, or more seldom where that would cost over 0.5 % of the time.
    #[must_use]
    pub fn with_interval(mut self, interval: Duration) -> Self {
        self.interval = Some(interval);
        self
    }

    /// Saves a text with the runs, such as the command that makes them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.contents.note = note.into();
        self
    }

    /// The text that a file was saved with.
    #[doc(hidden)]
    pub fn read_note(path: impl AsRef<Path>) -> Result<String> {
        Ok(Contents::read(path.as_ref())?.note)
    }

    /// Writes what is not in the file yet, and lets go of it. Dropping it does the same, but cannot tell of a failure.
    pub fn close(mut self) -> Result<()> {
        let written = self.write();
        self.is_ahead = false;
        written
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The saved run of a problem. The first problem that is asked for must be in a file that holds any.
    pub(super) fn claim(&mut self, solver: &str, fingerprint: Digest) -> Result<Option<&[u8]>> {
        let found = match self.contents.find(solver, fingerprint) {
            Err(problem) if !self.is_ours => return Err(refusal(&self.path, problem)),
            found => found.ok(),
        };
        self.is_ours = true;
        Ok(found)
    }

    pub(super) fn next_save(&self) -> Option<Instant> {
        self.saved.0.checked_add(self.interval.unwrap_or(INTERVAL.max(COSTS * self.saved.1)))
    }

    /// Takes a run's bytes, and writes the file `now` or if that is due.
    pub(super) fn save(
        &mut self,
        solver: &str,
        fingerprint: Digest,
        now: bool,
        encode: &dyn Fn() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let (started, is_due) = (Instant::now(), now || has_passed(self.next_save()));
        let written = encode().and_then(|bytes| {
            match self.contents.place_of(solver, fingerprint) {
                Some(place) => self.contents.runs[place].bytes = bytes,
                None => self.contents.runs.push(Entry { solver: solver.to_owned(), fingerprint, bytes }),
            }
            self.is_ahead = true;
            if is_due { self.write() } else { Ok(()) }
        });
        if is_due {
            self.saved = (Instant::now(), started.elapsed());
        }
        written
    }

    fn write(&mut self) -> Result<()> {
        if self.is_ahead {
            replace(&self.path, &self.contents)?;
            self.is_ahead = false;
        }
        Ok(())
    }
}

/// A file that has got no work is not left behind.
impl Drop for Checkpoint {
    fn drop(&mut self) {
        match self.contents.runs.is_empty() {
            true => _ = fs::remove_file(&self.path),
            false => _ = self.write(),
        }
    }
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::Checkpoint { path: path.to_owned(), cause: cause.to_string() }
}

/// Starts a file without work. Of two processes only one can, even where the file system has no locks.
fn create(path: &Path) -> io::Result<Contents> {
    let contents = Contents::default();
    contents.write_to(File::create_new(path)?).inspect_err(|_| _ = fs::remove_file(path))?;
    Ok(contents)
}

fn replace(path: &Path, contents: &Contents) -> Result<()> {
    let part = path.with_added_extension("astragal-part");
    // A process that was killed may have left one.
    let _ = fs::remove_file(&part);
    let written = File::create_new(&part).and_then(|file| contents.write_to(file));
    written.and_then(|()| fs::rename(&part, path)).map_err(|cause| {
        let _ = fs::remove_file(&part);
        unwritable(path, &cause)
    })
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("path", &self.path)
            .field("runs", &self.contents.runs.len())
            .finish()
    }
}
