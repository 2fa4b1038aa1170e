//! What can go wrong with a launch.

use std::fmt;

use asc_ir::Diagnostics;
use asc_sim::{Interruption, Stop};

/// Why a kernel did not run to its end.
#[derive(thiserror::Error)]
pub enum Error {
    /// The kernel has mistakes.
    #[error(transparent)]
    Compile(Diagnostics),
    /// The arguments break the kernel's launch contract.
    #[error(transparent)]
    Refused(Diagnostics),
    /// The simulator stopped it.
    #[error(transparent)]
    Fault(Diagnostics),
    /// An argument is not what the kernel takes.
    #[error("{0}")]
    Argument(String),
    /// The check of [`crate::Device::interruptible`] ended the call.
    #[error(transparent)]
    Interrupted(Interruption),
    /// The host has too little memory.
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(u128),
    /// Its C++ could not be built for the host.
    #[error(transparent)]
    Host(#[from] asc_sim::HostError),
    /// CANN was not found, or its compiler failed.
    #[error(transparent)]
    Cann(#[from] crate::cann::CannError),
    /// The card or its runtime failed.
    #[error(transparent)]
    Npu(#[from] crate::NpuError),
    /// A [`crate::Framework`] gave no stream or no memory.
    #[error(transparent)]
    Framework(Box<dyn std::error::Error + Send + Sync>),
    /// Cranelift could not compile it.
    #[error("the simulator cannot compile for this machine: {0}")]
    Jit(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Whether a C++ file lacks the kernel that was asked for.
    pub fn names_no_kernel(&self) -> bool {
        matches!(self, Self::Host(asc_sim::HostError::NoKernel { .. }))
    }

    /// The reports with source lines, if it has any.
    pub fn diagnostics(&self) -> Option<&Diagnostics> {
        match self {
            Self::Compile(diagnostics) | Self::Refused(diagnostics) | Self::Fault(diagnostics) => Some(diagnostics),
            _ => None,
        }
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Fault(fault) => Self::Fault((*fault).into()),
            Stop::Interrupted(reason) => Self::Interrupted(reason),
            Stop::OutOfMemory(bytes) => Self::OutOfMemory(bytes as u128),
        }
    }
}

/// The message, so that `unwrap` in a test shows the author's line.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
