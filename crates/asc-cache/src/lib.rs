//! The cache of what C++ compilers have built, which any number of processes may share.
//!
//! A path in it holds a [`digest`] of all that the file depends on. So a file never changes once it is there, and it
//! appears whole or not at all.

mod scratch;

use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use crate::scratch::Scratch;

/// Why a file could not be put in the cache.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {} to the cache: {cause}; ASC_CACHE_DIR chooses another folder", path.display())]
pub struct CacheError {
    /// The file.
    pub path: PathBuf,
    /// Why.
    pub cause: std::io::Error,
}

/// Where compiled kernels are kept: `$ASC_CACHE_DIR`, or else `asc-build` in the user's cache folder.
pub fn cache_dir() -> PathBuf {
    let chosen = std::env::var_os("ASC_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let dir = chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or("target".into()).join("asc-build"));
    std::path::absolute(&dir).unwrap_or(dir)
}

/// A name that differs if any of the parts does.
pub fn digest(parts: &[&[u8]]) -> String {
    let hash = parts
        .iter()
        .fold(Sha256::new(), |hash, part| hash.chain_update(part.len().to_le_bytes()).chain_update(part))
        .finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes a file, unless it is there.
pub fn publish(path: &Path, contents: &str) -> Result<(), CacheError> {
    put_in_place(path, |partial| std::fs::write(partial, contents).map_err(failed(path)))
}

/// Has a compiler make a file, unless it is there. Gives what the compiler said, now or then.
///
/// `build` writes to the path that it is given. Others who want the same file meanwhile wait, and do not build it again.
pub fn build_once<E: From<CacheError>>(
    path: &Path,
    build: impl FnOnce(&Path) -> Result<String, E>,
) -> Result<String, E> {
    let log = path.with_extension("log");
    let _turn = (!path.exists()).then(|| wait_for_turn(path));
    put_in_place(path, |partial| Ok::<_, E>(publish(&log, &build(partial)?)?))?;
    Ok(std::fs::read_to_string(log).unwrap_or_default())
}

/// The lock ends with its process, so a killed build blocks nobody. It only saves work: where the file system has no
/// locks, each process builds for itself.
fn wait_for_turn(path: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(folder_of(path))?;
    let lock = File::options().create(true).append(true).open(path.with_extension("lock"))?;
    lock.lock().map(|()| lock)
}

fn put_in_place<E: From<CacheError>>(path: &Path, write: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    if path.exists() {
        return Ok(());
    }
    let folder = folder_of(path);
    let scratch = std::fs::create_dir_all(folder).and_then(|()| Scratch::new_in(folder)).map_err(failed(path))?;
    // It has its final name from the start, since compilers go by the extension.
    let partial = scratch.path().join(path.file_name().unwrap_or_default());
    write(&partial)?;
    // Without the sync, a power cut could leave an empty file under a name that is trusted for good.
    let stored = File::open(&partial).and_then(|file| file.sync_all());
    Ok(stored.and_then(|()| std::fs::rename(&partial, path)).map_err(failed(path))?)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

fn failed(path: &Path) -> impl Fn(std::io::Error) -> CacheError {
    move |cause| CacheError { path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_build_leaves_nothing_and_the_next_one_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("entry/libk.so");
        let build = |contents: &'static str, succeeds: bool| {
            build_once(&path, |partial| {
                std::fs::write(partial, contents).unwrap();
                if succeeds { Ok(format!("built {contents}")) } else { Err(failed(partial)(std::io::Error::other(""))) }
            })
        };
        assert!(build("half", false).is_err());
        assert!(!path.exists());
        assert_eq!(build("whole", true).unwrap(), "built whole");
        assert_eq!(build("again", true).unwrap(), "built whole");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "whole");
    }
}
