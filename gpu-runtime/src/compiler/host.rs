//! The system's C compiler, for code that runs on the CPU.
//!
//! Libraries are cached in a folder that only their user can open. Each has a checksum beside it.

use super::cache::default_folder;
use crate::Hasher;
use libloading::Library;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Exact IEEE arithmetic, and integers that wrap.
const FLAGS: &str = "-std=gnu11 -O2 -w -shared -fPIC -pipe -fno-fast-math -ffp-contract=off -fno-math-errno \
                     -fno-trapping-math -fwrapv -fno-strict-aliasing -fno-stack-protector -fno-tree-vectorize";

/// Compiles the standard input to the library `$0.so`. It needs nothing more of this process, so even the work for a run
/// that has ended by then is there for the next.
const SCRIPT: &str =
    r#"ulimit -t 300; "$@" -x c - -o "$0.part" && cksum <"$0.part" >"$0.sum" && mv "$0.part" "$0.so""#;

/// The program that `ASTRAGAL_CC` names, or else `cc`.
#[derive(Debug)]
pub struct HostCompiler {
    program: OsString,
}

/// A loaded library.
#[derive(Debug)]
pub struct HostLibrary(Library);

impl HostLibrary {
    /// A function of the library.
    ///
    /// # Safety
    /// `F` must be its type, and it must not be called after the library is dropped.
    pub unsafe fn get<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: by this function's contract.
        unsafe { self.0.get::<F>(name).map(|function| *function).map_err(|error| error.to_string()) }
    }
}

impl HostCompiler {
    /// It is not looked for yet.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self { program: std::env::var_os("ASTRAGAL_CC").unwrap_or("cc".into()) }
    }

    /// The first line of what it says of itself.
    pub fn version(&self) -> Result<String, String> {
        let output =
            Command::new(&self.program).arg("--version").output().map_err(|error| self.blame(error))?;
        Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned())
    }

    fn blame(&self, problem: impl std::fmt::Display) -> String {
        format!("the C compiler {:?} does not work: {problem}", self.program)
    }

    fn key(&self, source: &str, flags: &[&str]) -> String {
        let command = format!("{} {:?} {FLAGS} {flags:?}", std::env::consts::OS, self.program);
        Hasher::new().bytes(command).bytes(source).finish().to_string()
    }

    /// Loads the library of a source, if the cache has it whole.
    ///
    /// # Safety
    /// Loading the source's library must be sound.
    pub unsafe fn cached(&self, source: &str, flags: &[&str]) -> Result<HostLibrary, String> {
        // SAFETY: by this function's contract.
        unsafe { load(&private_cache().ok_or("there is no cache")?.join(self.key(source, flags))) }
    }

    /// Loads the library of a source, and compiles it first unless the cache has it.
    ///
    /// # Safety
    /// Loading the source's library must be sound.
    pub unsafe fn compile(&self, source: &str, flags: &[&str]) -> Result<HostLibrary, String> {
        let (scratch, no_room) =
            (tempfile::Builder::new(), |error| format!("compiled code cannot be stored: {error}"));
        let (folder, _scratch) = match private_cache() {
            Some(folder) => (folder, None),
            None => private(scratch).tempdir().map(|it| (it.path().to_owned(), Some(it))).map_err(no_room)?,
        };
        let stem = folder.join(self.key(source, flags));
        // The compiler inherits the log and its lock, so one source is not compiled twice at a time.
        let log_path = stem.with_extension("log");
        let log = File::options().create(true).append(true).open(&log_path).map_err(no_room)?;
        _ = log.lock();
        // SAFETY: by this function's contract.
        let library = unsafe { load(&stem) }.or_else(|_| {
            let status = self.run(source, flags, &stem, &log).map_err(|error| self.blame(error))?;
            let said =
                fs::read_to_string(&log_path).unwrap_or_default().replace(&*stem.to_string_lossy(), "sh");
            let line = said.lines().find(|line| line.contains("error")).or(said.lines().next());
            match status.success() {
                // SAFETY: as above.
                true => unsafe { load(&stem) },
                false => Err(self.blame(line.map_or(status.to_string(), str::to_owned))),
            }
        });
        // Closing the log is not enough, if this process has forked meanwhile.
        _ = log.unlock();
        library
    }

    fn run(
        &self,
        source: &str,
        flags: &[&str],
        stem: &Path,
        log: &File,
    ) -> io::Result<std::process::ExitStatus> {
        let mut input = tempfile::tempfile_in(stem.parent().unwrap_or(stem))?;
        input.write_all(source.as_bytes()).and_then(|()| input.rewind()).and_then(|()| log.set_len(0))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).arg(stem).arg(&self.program).args(FLAGS.split(' ')).args(flags);
        // The code then needs no start files, and no particular C library.
        command.args(cfg!(target_os = "linux").then_some("-nostdlib"));
        command.stdin(input).stdout(Stdio::null()).stderr(log.try_clone()?).status()
    }
}

/// # Safety
/// Loading the library must be sound, if it is whole.
unsafe fn load(stem: &Path) -> Result<HostLibrary, String> {
    let path = stem.with_extension("so");
    let blame = |problem: &dyn std::fmt::Display| format!("{} cannot be loaded: {problem}", path.display());
    let bytes = fs::read(&path).map_err(|error| blame(&error))?;
    let stated = fs::read_to_string(stem.with_extension("sum")).map_err(|error| blame(&error))?;
    if !stated.split_whitespace().eq([checksum(&bytes).to_string(), bytes.len().to_string()]) {
        return Err(blame(&"it is damaged"));
    }
    // SAFETY: by this function's contract.
    unsafe { Library::new(&path) }.map(HostLibrary).map_err(|error| blame(&error))
}

/// The CRC that POSIX's `cksum` prints.
fn checksum(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * 0x04c1_1db7);
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold((byte as u32) << 24, shift));
    let length = (0..usize::BITS).step_by(8).map(|bits| bytes.len() >> bits).take_while(|&rest| rest > 0);
    let all = bytes.iter().copied().chain(length.map(|rest| rest as u8));
    !all.fold(0, |crc, byte| (crc << 8) ^ table[usize::from((crc >> 24) as u8 ^ byte)])
}

/// The cache's folder for libraries, unless somebody else could put one there.
#[cfg(unix)]
fn private_cache() -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let cache = default_folder()?;
    fs::create_dir_all(&cache).ok()?;
    let (cache, user) = (cache.canonicalize().ok()?, rustix::process::geteuid().as_raw());
    let folder = cache.join(format!("cpu-{user}"));
    _ = fs::DirBuilder::new().mode(0o700).create(&folder);
    // Whoever can write to a folder above it could swap it, unless that folder is sticky. A group is trusted.
    let is_safe = |above: &Path| above.metadata().is_ok_and(|it| it.mode() & 0o1002 != 0o002);
    let is_private = folder
        .symlink_metadata()
        .is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o777 == 0o700);
    (is_private && cache.ancestors().all(is_safe)).then_some(folder)
}

#[cfg(unix)]
fn private<'a, 'b>(mut folder: tempfile::Builder<'a, 'b>) -> tempfile::Builder<'a, 'b> {
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder
}

#[cfg(not(unix))]
fn private_cache() -> Option<PathBuf> {
    None
}

#[cfg(not(unix))]
fn private<'a, 'b>(folder: tempfile::Builder<'a, 'b>) -> tempfile::Builder<'a, 'b> {
    folder
}
