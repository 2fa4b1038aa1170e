//! A stream and its memory, for a program that has no framework to lend them.
//!
//! The runtime frees memory at once, even under a kernel that is still queued. So a dropped tensor's block is kept for
//! later tensors, which only later launches on the same stream can touch.

use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut as handle};
use std::sync::{Arc, Mutex};

use super::acl::{ACL_ERROR_RT_MEMORY_ALLOCATION, ACL_MEM_MALLOC_HUGE_FIRST, Acl};
use super::context::Context;
use super::{Framework, NpuError};
use crate::device::locked;
use crate::{Error, Memory};

pub struct Queue {
    context: Arc<Context>,
    stream: usize,
    /// The size and address of each block that no tensor has.
    spare: Mutex<Vec<(usize, usize)>>,
}

/// Goes back to its queue when it is dropped.
struct Block {
    queue: Arc<Queue>,
    size: usize,
    address: usize,
}

impl Queue {
    pub fn new(context: Arc<Context>) -> Result<Arc<Self>, NpuError> {
        context.enter(|acl| {
            let mut stream = null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { acl.aclrtCreateStream(&mut stream) }?;
            Ok(Arc::new(Self { context: context.clone(), stream: stream.expose_provenance(), spare: Mutex::default() }))
        })
    }

    /// Frees the spare blocks. That is right even if the wait fails, since a stream that has failed runs nothing more.
    fn release(&self, acl: &Acl) -> Result<(), NpuError> {
        let blocks = std::mem::take(&mut *locked(&self.spare));
        // SAFETY: the stream and the blocks are ours, and after the wait no kernel uses those.
        unsafe {
            let waited = acl.aclrtSynchronizeStream(handle(self.stream));
            blocks.into_iter().fold(waited, |result, (_, address)| result.and(acl.aclrtFree(handle(address))))
        }
    }

    fn new_block(self: &Arc<Self>, acl: &Acl, size: usize) -> Result<Block, NpuError> {
        let mut address = null_mut();
        // SAFETY: the pointer is to a local.
        let mut allocate = || unsafe { acl.aclrtMalloc(&mut address, size, ACL_MEM_MALLOC_HUGE_FIRST) };
        match allocate() {
            Err(NpuError::Call { code: ACL_ERROR_RT_MEMORY_ALLOCATION, .. }) => {
                self.release(acl).and_then(|()| allocate())?
            }
            result => result?,
        }
        Ok(Block { queue: self.clone(), size, address: address.expose_provenance() })
    }
}

/// Sizes are rounded up by at most an eighth, so that a block fits many tensors.
fn size_class(bytes: usize) -> usize {
    let bytes = bytes.max(512);
    bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 3)).unwrap_or(bytes)
}

// SAFETY: there is one stream, and a block is given out again only to work that is queued on it later.
unsafe impl Framework for Arc<Queue> {
    fn stream(&self) -> Result<*mut c_void, Error> {
        Ok(handle(self.stream))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        let size = size_class(bytes);
        let spare = {
            let mut spare = locked(&self.spare);
            spare.iter().rposition(|&(other, _)| other == size).map(|position| spare.remove(position))
        };
        let block = match spare {
            Some((_, address)) => Block { queue: self.clone(), size, address },
            None => self.context.enter(|acl| self.new_block(acl, size))?,
        };
        Ok(Memory::new(block.address, block))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        locked(&self.queue.spare).push((self.size, self.address));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and `release` has waited for it.
        _ = self.context.enter(|acl| self.release(acl).and(unsafe { acl.aclrtDestroyStream(handle(self.stream)) }));
    }
}
