//! The runtime and its devices, which belong to the whole process. A framework may be using them, so they are set up if
//! they are not yet, and taken down only when the program asks.

use std::ptr::null;
use std::sync::Mutex;

use super::NpuError;
use super::acl::{ACL_ERROR_REPEAT_INITIALIZE, Acl};
use crate::Error;
use crate::device::locked;

/// A runtime that nobody had initialised before us.
struct Initialised {
    acl: Acl,
    /// A device for each time that we set one, since the runtime counts them.
    devices: Vec<i32>,
}

static INITIALISED: Mutex<Option<Initialised>> = Mutex::new(None);

pub fn initialise(acl: &Acl) -> Result<(), NpuError> {
    let mut initialised = locked(&INITIALISED);
    // SAFETY: it takes null for no configuration.
    match unsafe { acl.aclInit(null()) } {
        Err(NpuError::Call { code: ACL_ERROR_REPEAT_INITIALIZE, .. }) => Ok(()),
        result => result.map(|()| *initialised = Some(Initialised { acl: acl.clone(), devices: Vec::new() })),
    }
}

/// Makes a device's default context the calling thread's.
pub fn set_device(acl: &Acl, index: i32) -> Result<(), NpuError> {
    // SAFETY: it takes no pointer.
    unsafe { acl.aclrtSetDevice(index) }?;
    locked(&INITIALISED).iter_mut().for_each(|initialised| initialised.devices.push(index));
    Ok(())
}

/// Resets the cards that [`crate::Device::npu`] opened and finalises the runtime, as the vendor asks of a program that is
/// about to end. It does nothing unless it was that function that initialised the runtime.
///
/// # Safety
/// Nothing in the process may use a card afterwards, and no [`crate::Device`] or [`crate::Tensor`] of one may be left.
pub unsafe fn finalize_npu_runtime() -> Result<(), Error> {
    let Some(Initialised { acl, devices }) = locked(&INITIALISED).take() else { return Ok(()) };
    // SAFETY: the caller vouches that they are no longer used.
    unsafe {
        let reset = devices.into_iter().map(|index| acl.aclrtResetDevice(index)).fold(Ok(()), Result::and);
        Ok(reset.and(acl.aclFinalize())?)
    }
}
