//! Where the bytes for a path really go.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use asc_cache::Scratch;

use crate::WriteError;

/// What a path that is to be written stands for.
pub enum Destination {
    /// A pipe or a device, which cannot be replaced.
    Stream,
    /// A file, which need not exist yet.
    File {
        /// With every link followed, even one to nothing.
        path: PathBuf,
        /// The nearest folder above it that exists.
        folder: PathBuf,
    },
}

impl Destination {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let (path, is_spelled_as_folder) = (resolve(path)?, path.to_string_lossy().ends_with(std::path::is_separator));
        if is_spelled_as_folder || path.is_dir() {
            return Err(io::Error::other("it names a folder"));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self::Stream);
        }
        match path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path).to_owned() {
            folder if folder.is_dir() => Ok(Self::File { path, folder }),
            other => Err(io::Error::other(format!("{} is not a folder", other.display()))),
        }
    }

    /// Finds out, without changing anything, whether `path` could be written.
    pub fn tried(path: &Path) -> Result<Self, WriteError> {
        let try_it = || {
            let destination = Self::of(path)?;
            match &destination {
                Self::Stream if waits_for_a_reader(path) => {}
                Self::Stream => _ = File::options().write(true).open(path)?,
                // Moving another file into its place would get round the protection.
                Self::File { path, .. } if path.metadata().is_ok_and(|found| found.permissions().readonly()) => {
                    return Err(io::Error::other("it is read-only"));
                }
                Self::File { path, folder } => {
                    let scratch = Scratch::new_in(folder)?;
                    std::fs::create_dir_all(scratch.path().join(path.strip_prefix(folder).map_err(io::Error::other)?))?;
                }
            }
            Ok(destination)
        };
        try_it().map_err(|cause| WriteError { path: path.to_owned(), cause })
    }
}

#[cfg(unix)]
fn waits_for_a_reader(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_fifo(&found.file_type()))
}

#[cfg(not(unix))]
fn waits_for_a_reader(_: &Path) -> bool {
    true
}

/// [`Path::canonicalize`] for a path whose end may not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    // A link such as `/dev/stdout` may lead to a pipe that has no name.
    if path.exists() && path.canonicalize().is_err() {
        return std::path::absolute(path);
    }
    // As many as Linux follows.
    let mut links_left = 40;
    follow(&std::path::absolute(path)?, &mut links_left)
}

fn follow(path: &Path, links_left: &mut u32) -> io::Result<PathBuf> {
    let parent = match (path.canonicalize(), path.parent()) {
        (Err(error), Some(parent)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => parent,
        (whole, _) => return whole,
    };
    let parent = follow(parent, links_left)?;
    let Some(name) = path.file_name() else { return Ok(parent.parent().unwrap_or(&parent).to_owned()) };
    let Ok(target) = parent.join(name).read_link() else { return Ok(parent.join(name)) };
    *links_left = links_left.checked_sub(1).ok_or_else(|| io::Error::other("its links go round in a circle"))?;
    follow(&parent.join(target), links_left)
}
