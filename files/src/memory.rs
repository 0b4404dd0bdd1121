//! Files that exist only in memory, for callers that have a scene or a graph and no file of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The contents of files, by the paths that stand for them.
pub type MemoryFiles = BTreeMap<PathBuf, Arc<[u8]>>;

thread_local! {
    static FILES: RefCell<MemoryFiles> = const { RefCell::new(BTreeMap::new()) };
}

/// Does `work`, during which this thread's readers find these files.
pub fn with_memory_files<R>(files: &MemoryFiles, work: impl FnOnce() -> R) -> R {
    struct Restore(MemoryFiles);
    impl Drop for Restore {
        fn drop(&mut self) {
            FILES.set(std::mem::take(&mut self.0));
        }
    }
    let _earlier = Restore(FILES.replace(files.clone()));
    work()
}

pub(crate) fn contents(path: &Path) -> Option<Arc<[u8]>> {
    FILES.with_borrow(|files| files.get(path).cloned())
}

/// Whether a path leads to something that can be read: a file, a pipe, or contents in memory.
pub fn is_readable(path: &Path) -> bool {
    contents(path).is_some() || (path.exists() && !path.is_dir())
}
