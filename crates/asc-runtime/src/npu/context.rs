//! A device's context, which is made current only for the length of a call.

use std::ptr::null_mut;

use super::acl::{Acl, Handle};
use super::{NpuError, process};

pub struct Context {
    acl: Acl,
    handle: Handle,
    pub index: i32,
}

// SAFETY: the runtime lets any number of threads use one context.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// The calling thread's context if that is on this device, and otherwise the device's default one.
    pub fn of_device(acl: Acl, index: i32) -> Result<Self, NpuError> {
        let (theirs, mut their_index, mut handle) = (current(&acl), -1, null_mut());
        // SAFETY: each pointer is to a local, and `theirs` was current a moment ago.
        unsafe {
            match theirs {
                Some(_) => acl.aclrtGetDevice(&mut their_index)?,
                None => process::initialise(&acl)?,
            }
            if let Some(handle) = theirs.filter(|_| their_index == index) {
                return Ok(Self { acl, handle, index });
            }
            let found = process::set_device(&acl, index).and_then(|()| acl.aclrtGetCurrentContext(&mut handle));
            found.and(theirs.map_or(Ok(()), |theirs| acl.aclrtSetCurrentContext(theirs)))?;
        }
        Ok(Self { acl, handle, index })
    }

    /// Makes calls in this context, and then gives the thread its own back.
    pub fn enter<T>(&self, calls: impl FnOnce(&Acl) -> Result<T, NpuError>) -> Result<T, NpuError> {
        let theirs = current(&self.acl);
        if theirs == Some(self.handle) {
            return calls(&self.acl);
        }
        // SAFETY: both contexts came from the runtime.
        let switch_to = |context| unsafe { self.acl.aclrtSetCurrentContext(context) };
        switch_to(self.handle)?;
        let result = calls(&self.acl);
        let restored = theirs.map_or(Ok(()), switch_to);
        result.and_then(|value| restored.map(|()| value))
    }
}

/// The runtime takes it for an error that a thread has no context.
fn current(acl: &Acl) -> Option<Handle> {
    let mut context = null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { acl.aclrtGetCurrentContext(&mut context) }.ok().map(|()| context).filter(|context| !context.is_null())
}
