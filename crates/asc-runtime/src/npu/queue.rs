//! A stream and its memory, for a program that has no framework to lend them.
//!
//! The runtime frees memory at once, even under a kernel that is still queued. So a dropped tensor's block is kept for
//! later tensors, which only later launches on the same stream can touch.

use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut as handle};
use std::sync::{Arc, Mutex};

use super::acl::{ACL_ERROR_RT_MEMORY_ALLOCATION, ACL_MEM_MALLOC_HUGE_FIRST, Acl};
use super::context::Context;
use super::faults::Faults;
use super::{Framework, NpuError};
use crate::device::locked;
use crate::{Error, Memory};

pub struct Queue {
    context: Arc<Context>,
    faults: Arc<Faults>,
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
    pub fn new(context: Arc<Context>, faults: Arc<Faults>) -> Result<Arc<Self>, NpuError> {
        context.enter(|acl| {
            let mut stream = null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { acl.aclrtCreateStream(&mut stream) }?;
            let (context, stream) = (context.clone(), stream.expose_provenance());
            Ok(Arc::new(Self { context, faults, stream, spare: Mutex::default() }))
        })
    }

    /// Frees the spare blocks. The stream may still be at work after a wait that failed, so only a clean one will do.
    fn release(&self, acl: &Acl) -> Result<(), NpuError> {
        let (blocks, stream) = (std::mem::take(&mut *locked(&self.spare)), handle(self.stream));
        // SAFETY: the stream is ours.
        let is_idle = || unsafe { self.faults.settle(acl, stream) };
        if !is_idle() && !is_idle() {
            locked(&self.spare).extend(blocks);
            return self.faults.report(stream);
        }
        // SAFETY: the blocks are ours, and no kernel uses them now.
        blocks.into_iter().map(|(_, address)| unsafe { acl.aclrtFree(handle(address)) }).fold(Ok(()), Result::and)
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
