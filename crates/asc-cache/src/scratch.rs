//! Folders for files that are not yet whole, which a process can clear away even when a signal ends it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The folder of every [`Scratch`] that is alive.
fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hidden folder, which is removed when this is dropped or by [`Scratch::abandon_all`].
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes one in `parent`, so that its files can be renamed to there.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let mut live = live();
        let path = tempfile::Builder::new().prefix(".asc-partial").tempdir_in(parent)?.keep();
        live.push(path.clone());
        Ok(Self(path))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Holds [`Self::abandon_all`] off while `work` moves files into place. `work` may not make or drop a `Scratch`.
    pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
        let _live = live();
        work()
    }

    /// Removes them all, for a process that is about to end. Any thread that then makes or drops one waits for ever.
    pub fn abandon_all() {
        let live = live();
        live.iter().for_each(|folder| remove(folder));
        std::mem::forget(live);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut live = live();
        remove(&self.0);
        live.retain(|folder| *folder != self.0);
    }
}

/// A writer that is still running may add a file between the listing and the removal.
fn remove(folder: &Path) {
    _ = (0..3).any(|_| std::fs::remove_dir_all(folder).is_ok());
}
