//! Writes a set of files so that none is ever seen half written.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use asc_cache::Scratch;

use crate::Destination;

/// Why a file could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// Why.
    pub cause: io::Error,
}

/// Files that are written in full under temporary names, and then all put in place. Until then nothing shows, not even
/// their folders.
#[derive(Default)]
pub struct Staging(Vec<Staged>);

struct Staged {
    scratch: Scratch,
    /// Where it goes, with links followed.
    path: PathBuf,
}

impl Staged {
    fn partial(&self) -> PathBuf {
        self.scratch.path().join("partial")
    }

    fn put_in_place(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::rename(self.partial(), &self.path)
    }
}

impl Staging {
    /// Writes what will become `path`. A pipe or a device cannot be replaced, so it is written at once.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
        let stage = || {
            let file = match Destination::of(path)? {
                Destination::Stream => File::options().write(true).open(path)?,
                Destination::File { path, .. } if self.0.iter().any(|other| other.path == path) => {
                    return Err(io::Error::other(format!("another file is to be written to {}", path.display())));
                }
                Destination::File { path, folder } => {
                    let staged = Staged { scratch: Scratch::new_in(&folder)?, path };
                    let file = File::create_new(staged.partial())?;
                    staged.path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
                    self.0.push(staged);
                    file
                }
            };
            let mut file = BufWriter::new(file);
            write(&mut file)?;
            file.flush()
        };
        stage().or_else(|cause| match cause.kind() {
            // A reader that has seen enough is no fault.
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => {
                self.0.clear();
                Err(WriteError { path: path.to_owned(), cause })
            }
        })
    }

    /// [`Self::add`] for bytes. A file that already has them is left alone, so that build tools see no change.
    pub fn add_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<(), WriteError> {
        if path.is_file() && std::fs::read(path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            self.add(path, |file| file.write_all(bytes))
        }
    }

    /// Puts every file in place.
    pub fn commit(self) -> Result<(), WriteError> {
        let put =
            |staged: &Staged| staged.put_in_place().map_err(|cause| WriteError { path: staged.path.clone(), cause });
        Scratch::uninterrupted(|| self.0.iter().try_for_each(put))
    }
}
