//! Keeps the faults that the runtime reports only once.
//!
//! A stream goes on after a kernel fails, and the next wait reports the failure and clears it. Which launch failed is not
//! known, so all that was written since the wait before is in doubt, and must never be read as a result. The runtime can
//! stop at a failure instead, but then every stream of the context stops for good, a framework's too.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::NpuError;
use super::acl::Acl;
use crate::device::locked;

/// How the launches between two waits ended. It is empty until one is known to have failed.
type Outcome = Arc<OnceLock<NpuError>>;

/// The launch that last wrote a tensor, if one did.
#[derive(Default)]
pub struct Writer(Mutex<Option<Outcome>>);

impl Writer {
    /// Fails if the tensor's contents are known to be in doubt.
    pub fn check(&self) -> Result<(), NpuError> {
        locked(&self.0).as_ref().and_then(|outcome| outcome.get()).cloned().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
struct StreamFaults {
    /// Of the launches since the last wait.
    pending: Outcome,
    unreported: Option<NpuError>,
}

/// Every launch on a card, and every wait for one, goes through this.
#[derive(Default)]
pub struct Faults(Mutex<FxHashMap<usize, Arc<Mutex<StreamFaults>>>>);

impl Faults {
    /// A stream is locked for a whole launch or wait, so that a launch is certain to belong to the wait that follows it.
    fn with<T>(&self, stream: *mut c_void, work: impl FnOnce(&mut StreamFaults) -> T) -> T {
        let faults = locked(&self.0).entry(stream.addr()).or_default().clone();
        work(&mut locked(&faults))
    }

    /// Has `enqueue` queue a launch, unless what it would read is in doubt.
    pub fn launch(
        &self,
        stream: *mut c_void,
        read: &[&Writer],
        written: &[&Writer],
        enqueue: impl FnOnce() -> Result<(), NpuError>,
    ) -> Result<(), NpuError> {
        self.with(stream, |faults| {
            read.iter().try_for_each(|writer| writer.check())?;
            enqueue()?;
            written.iter().for_each(|writer| *locked(&writer.0) = Some(faults.pending.clone()));
            Ok(())
        })
    }

    /// Waits for a stream, and keeps any failure for [`Self::report`]. Says whether there was none.
    ///
    /// # Safety
    /// The stream must be one of the current context.
    pub unsafe fn settle(&self, acl: &Acl, stream: *mut c_void) -> bool {
        self.with(stream, |faults| {
            let outcome = std::mem::take(&mut faults.pending);
            // SAFETY: the caller vouches for the stream.
            let Err(failure) = (unsafe { acl.aclrtSynchronizeStream(stream) }) else { return true };
            faults.unreported.get_or_insert_with(|| failure.clone());
            outcome.get_or_init(|| failure);
            false
        })
    }

    /// The first failure on a stream that no caller has been told of.
    pub fn report(&self, stream: *mut c_void) -> Result<(), NpuError> {
        self.with(stream, |faults| faults.unreported.take().map_or(Ok(()), Err))
    }
}
