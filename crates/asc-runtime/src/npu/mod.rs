//! Runs kernels on a card, through the ACL runtime and a launch library for each. None of it has met a device.

mod acl;
mod card;
mod context;
mod device;
mod faults;
mod launch;
mod process;
mod queue;

use std::ffi::c_void;
use std::path::{Path, PathBuf};

pub(crate) use self::card::{Card, Enqueue, OnFault};
pub(crate) use self::faults::Writer;
pub use self::process::finalize_npu_runtime;
use crate::{Error, Memory};

/// A program that already uses the card, and lends its stream and memory. See [`crate::Device::npu_within`].
///
/// # Safety
/// Streams and memory must be those of the device that it is used with. Memory is dropped as soon as its last launch is
/// queued, so it may then be reused only by work that is ordered after that launch, as in a framework's caching allocator.
pub unsafe trait Framework: Send + Sync {
    /// The `aclrtStream` to use. It is asked for just before each launch.
    fn stream(&self) -> Result<*mut c_void, Error>;

    /// At least this many bytes, on a 64-byte boundary, for a result or a workspace.
    fn allocate(&self, bytes: usize) -> Result<Memory, Error>;
}

/// Why a card did not do its part.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NpuError {
    /// A library could not be loaded, or lacks a function.
    #[error("cannot load {}: {cause}; check that the driver is installed and `set_env.sh` has been run", path.display())]
    Load {
        /// The library.
        path: PathBuf,
        /// What the loader said.
        cause: String,
    },
    /// The runtime returned an error.
    #[error("{call} failed with ACL error {code}{}{message}", if message.is_empty() { "" } else { ": " })]
    Call {
        /// The function, or the launch.
        call: String,
        /// Its `aclError`.
        code: i32,
        /// The runtime's own text.
        message: String,
    },
    /// The runtime does not know what the card is.
    #[error("aclrtGetSocName gave no name: {0}")]
    Unnamed(String),
    /// The card is of another kind.
    #[error("the card is a `{0}`, but only the Ascend 910B and 910_93 families are supported")]
    Chip(String),
    /// A tensor was cloned from one that could not be read, for this reason.
    #[error("the tensor is a clone of one that could not be read from the card: {0}")]
    NotCloned(String),
    /// The card has nothing to run on.
    #[error("the card reports {0} vector cores")]
    Cores(i64),
}

impl NpuError {
    fn load(path: &Path, error: &libloading::Error) -> Self {
        let cause = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
        Self::Load { path: path.to_owned(), cause }
    }
}
