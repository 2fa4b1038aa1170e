//! The cache of what C++ compilers have built, which any number of processes may share.
//!
//! A path in it holds a [`digest`] of all that the file depends on. So a file need never change once it is there, and it
//! appears whole or not at all. One that has been damaged since, by a full disk or a copy that was cut short, is made
//! again: loading such a library would end the process.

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

/// Writes a file, unless it is there and intact.
pub fn publish(path: &Path, contents: &str) -> Result<(), CacheError> {
    if std::fs::read(path).is_ok_and(|found| found == contents.as_bytes()) {
        return Ok(());
    }
    put_in_place(path, |partial| std::fs::write(partial, contents).map_err(failed(path)))
}

/// Has a compiler make a file, unless it is there and intact. Gives what the compiler said, now or then.
///
/// `build` writes to the path that it is given. Others who want the same file meanwhile wait, and do not build it again.
pub fn build_once<E: From<CacheError>>(
    path: &Path,
    build: impl FnOnce(&Path) -> Result<String, E>,
) -> Result<String, E> {
    if let Some(said) = said_of_intact(path) {
        return Ok(said);
    }
    let _turn = wait_for_turn(path);
    if let Some(said) = said_of_intact(path) {
        return Ok(said);
    }
    put_in_place(path, |partial| {
        let said = build(partial)?;
        let built = std::fs::read(partial).map_err(failed(path))?;
        publish(&receipt_of(path), &format!("{}\n{said}", digest(&[&built, said.as_bytes()])))?;
        Ok(said)
    })
}

/// A receipt has the digest of a built file and of what the compiler said, and then those words.
fn receipt_of(path: &Path) -> PathBuf {
    path.with_added_extension("receipt")
}

fn said_of_intact(path: &Path) -> Option<String> {
    let receipt = std::fs::read_to_string(receipt_of(path)).ok()?;
    let (expected, said) = receipt.split_once('\n')?;
    (digest(&[&std::fs::read(path).ok()?, said.as_bytes()]) == expected).then(|| said.to_owned())
}

/// The lock ends with its process, so a killed build blocks nobody. It only saves work: where the file system has no
/// locks, each process builds for itself.
fn wait_for_turn(path: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(folder_of(path))?;
    let lock = File::options().create(true).append(true).open(path.with_extension("lock"))?;
    lock.lock().map(|()| lock)
}

fn put_in_place<T, E: From<CacheError>>(path: &Path, write: impl FnOnce(&Path) -> Result<T, E>) -> Result<T, E> {
    let folder = folder_of(path);
    let scratch = std::fs::create_dir_all(folder).and_then(|()| Scratch::new_in(folder)).map_err(failed(path))?;
    // It has its final name from the start, since compilers go by the extension.
    let partial = scratch.path().join(path.file_name().unwrap_or_default());
    let written = write(&partial)?;
    std::fs::rename(&partial, path).map_err(failed(path))?;
    Ok(written)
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

    #[test]
    fn a_damaged_file_is_made_again() {
        let dir = tempfile::tempdir().unwrap();
        let (library, header) = (dir.path().join("libk.so"), dir.path().join("k.h"));
        let make = || {
            publish(&header, "header").unwrap();
            let build =
                |partial: &Path| std::fs::write(partial, "library").map(|()| "said".into()).map_err(failed(partial));
            let said = build_once(&library, build).unwrap();
            let [library, header] = [&library, &header].map(|path| std::fs::read_to_string(path).unwrap());
            assert_eq!([library, header, said], ["library", "header", "said"]);
        };
        make();
        for path in [&library, &header, &receipt_of(&library)] {
            let whole = std::fs::read(path).unwrap();
            for damaged in [&whole[..whole.len() - 1], &[], &vec![0; whole.len()]] {
                std::fs::write(path, damaged).unwrap();
                make();
            }
            std::fs::remove_file(path).unwrap();
            make();
        }
    }
}
