//! Writes a set of files so that none is ever seen half written.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Why a file could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// Why.
    pub cause: io::Error,
}

/// Files that are written in full under temporary names, and then all put in place.
#[derive(Default)]
pub struct Staging(Vec<(TempPath, PathBuf)>);

impl Staging {
    /// Writes what will become `path`.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
        let stage = || {
            if path.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
            std::fs::create_dir_all(dir)?;
            // Opened as any new file is, so that the umask decides who may read it.
            let create = |name: &Path| std::fs::File::create_new(name);
            let mut file = BufWriter::new(tempfile::Builder::new().prefix(".asc-partial").make_in(dir, create)?);
            write(&mut file)?;
            Ok(file.into_inner()?.into_temp_path())
        };
        self.0.push((stage().map_err(|cause| WriteError { path: path.to_owned(), cause })?, path.to_owned()));
        Ok(())
    }

    /// [`Self::add`] for bytes. A file that already has them is left alone, so that build tools see no change.
    pub fn add_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<(), WriteError> {
        if std::fs::read(path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            self.add(path, |file| file.write_all(bytes))
        }
    }

    /// Puts every file in place.
    pub fn commit(self) -> Result<(), WriteError> {
        self.0.into_iter().try_for_each(|(staged, path)| {
            staged.persist(&path).map_err(|error| WriteError { path, cause: error.error })
        })
    }
}
