//! Replacing many files of a folder in one step.
//!
//! No system renames several files at once, but one symbolic link can be swapped. A *stage* is a hidden folder with the
//! folders `old` and `new`, and the link `current` to one of them.
//!
//! 1. Each file to be replaced gets a second name in `old`, and its first name becomes a link through `current`.
//! 2. `current` turns from `old` to `new`.
//! 3. Each link is replaced by the file that it leads to, or removed if it leads to none.
//!
//! Only step 2 changes what a reader finds. If a process is killed on the way, the next run does step 3 for it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

const PREFIX: &str = ".astragal-stage-";

pub(super) struct Stage {
    folder: PathBuf,
    /// The stage's name in the folder.
    name: PathBuf,
    /// It is locked while its process lives.
    _lock: File,
}

impl Stage {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        let path =
            tempfile::Builder::new().prefix(PREFIX).make_in(folder, |path| fs::create_dir(path))?.keep()?.1;
        // The lock gets its name once it is held, so that nobody takes the stage for abandoned.
        let lock = File::create(path.join("unlocked")).inspect_err(|_| _ = fs::remove_dir(&path))?;
        let is_locked = lock.lock().is_ok();
        let stage = Self {
            folder: folder.to_owned(),
            name: path.file_name().unwrap_or_default().into(),
            _lock: lock,
        };
        if is_locked {
            fs::rename(stage.inner("unlocked"), stage.inner("lock"))?;
        }
        ["old", "new"].into_iter().try_for_each(|name| fs::create_dir(stage.inner(name)))?;
        Ok(stage)
    }

    /// Ends the work of the stages in a folder whose processes are gone.
    pub(super) fn clear_abandoned(folder: &Path) {
        let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for name in Vec::from_iter(names.filter(|name| name.to_string_lossy().starts_with(PREFIX))) {
            let lock = File::options().write(true).open(folder.join(&name).join("lock"));
            if let Some(lock) = lock.ok().filter(|lock| lock.try_lock().is_ok()) {
                drop(Self { folder: folder.to_owned(), name: name.into(), _lock: lock });
            }
        }
    }

    fn inner(&self, name: &str) -> PathBuf {
        self.folder.join(&self.name).join(name)
    }

    /// Where a new file of this name has to be before the switch.
    pub(super) fn new_file(&self, name: &str) -> PathBuf {
        self.inner("new").join(name)
    }

    /// Makes `path` a symbolic link in one step, whatever it was.
    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        #[cfg(unix)]
        let made = std::os::unix::fs::symlink(target, self.inner("link"));
        #[cfg(not(unix))]
        let made = Err(io::Error::other(format!("no link can lead to {}", target.display())));
        made.and_then(|()| fs::rename(self.inner("link"), path))
    }

    /// Gives these names the new files, and removes those that have none. Dropping the stage then does step 3. `look` is called
    /// after each change to the folder.
    pub(super) fn switch(&self, names: &[String], look: &mut dyn FnMut()) -> io::Result<()> {
        let present = || names.iter().filter(|name| self.folder.join(name).symlink_metadata().is_ok());
        let keep_old = |name: &String| fs::hard_link(self.folder.join(name), self.inner("old").join(name));
        if self
            .link(&self.inner("current"), "old".as_ref())
            .and_then(|()| present().try_for_each(keep_old))
            .is_err()
        {
            // Without links, a kill may leave some of one run's files, but never those of two.
            present().try_for_each(|name| fs::remove_file(self.folder.join(name)))?;
            let mut new = names.iter().filter(|name| self.new_file(name).exists());
            return new.try_for_each(|name| fs::rename(self.new_file(name), self.folder.join(name)));
        }
        for name in names {
            self.link(&self.folder.join(name), &self.name.join("current").join(name))?;
            look();
        }
        self.link(&self.inner("current"), "new".as_ref())
    }

    /// Step 3.
    fn settle(&self, look: &mut dyn FnMut()) -> io::Result<()> {
        let entries =
            fs::read_dir(&self.folder)?.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
        for link in Vec::from_iter(entries.map(|entry| entry.path())) {
            if let Some(target) = link.read_link().ok().filter(|target| target.starts_with(&self.name)) {
                let file = self.folder.join(target);
                if file.symlink_metadata().is_ok() { fs::rename(file, link) } else { fs::remove_file(link) }?;
                look();
            }
        }
        Ok(())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // While links lead into the stage, it has to stay. Its lock goes last, so that a kill leaves it to the next run.
        if self.settle(&mut || {}).is_ok() {
            for name in ["old", "new", ""] {
                _ = fs::remove_dir_all(self.inner(name));
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::process::Command;

    const OLD: [Option<&str>; 4] = [Some("old"), Some("old"), None, Some("mine")];
    const NEW: [Option<&str>; 4] = [Some("new"), None, Some("new"), Some("mine")];
    const NAMES: [&str; 4] = ["both", "stale", "added", "notes"];

    /// Whether a folder has the new files. It must have those, or else the old ones.
    fn is_new(folder: &Path) -> bool {
        let texts = NAMES.map(|name| fs::read_to_string(folder.join(name)).ok());
        let texts = texts.each_ref().map(Option::as_deref);
        assert!(texts == OLD || texts == NEW, "{texts:?}");
        texts == NEW
    }

    #[test]
    fn a_kill_after_any_step_leaves_one_run_and_the_next_run_clears_up() {
        let home = tempfile::tempdir().unwrap();
        let (folder, copy) = (home.path().join("results"), home.path().join("copy"));
        fs::create_dir(&folder).unwrap();
        let stage = Stage::new(&folder).unwrap();
        for ((name, old), new) in NAMES.into_iter().zip(OLD).zip(NEW) {
            old.inspect(|text| fs::write(folder.join(name), text).unwrap());
            new.filter(|&text| text == "new").inspect(|text| fs::write(stage.new_file(name), text).unwrap());
        }
        let mut seen = Vec::new();
        // Nobody holds the lock of a copy, as after a kill.
        let mut look = || {
            assert!(Command::new("cp").arg("-RP").args([&folder, &copy]).status().unwrap().success());
            Stage::clear_abandoned(&folder);
            Stage::clear_abandoned(&copy);
            assert_eq!(is_new(&copy), is_new(&folder));
            let kinds =
                fs::read_dir(&copy).unwrap().map(|entry| entry.unwrap().file_type().unwrap().is_file());
            assert_eq!(Vec::from_iter(kinds), [true; 3]);
            fs::remove_dir_all(&copy).unwrap();
            seen.push(is_new(&folder));
        };
        stage.switch(&Vec::from_iter(NAMES[..3].iter().map(|&name| name.to_owned())), &mut look).unwrap();
        look();
        stage.settle(&mut look).unwrap();
        assert_eq!(seen, [false, false, false, true, true, true, true]);
    }
}
