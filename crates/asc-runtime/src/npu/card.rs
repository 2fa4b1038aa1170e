//! One card: copies to it and from it, launches, and its clock.

use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut as handle};
use std::sync::Arc;
use std::time::Duration;

use asc_ir::{Chip, Kernel};

use super::acl::{self, ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, Acl};
use super::context::Context;
use super::faults::{Faults, Writer};
use super::queue::Queue;
use super::{Framework, NpuError};
use crate::cann::Cann;
use crate::{Error, Memory};

/// The function of a launch library that [`asc_codegen::enqueue_symbol`] names.
pub type Enqueue = unsafe extern "C" fn(stream: *mut c_void, blocks: u32, words: *const u64) -> i32;

/// What a read does with a fault that its wait finds. Either way it fails if the fault may have touched its tensor.
#[derive(Clone, Copy)]
pub enum OnFault {
    Report,
    /// Leaves it for the next wait, since the reader has no way to pass it on.
    Keep,
}

/// The arguments of a launch.
#[derive(Default)]
pub struct Operands<'a> {
    pub words: Vec<u64>,
    /// Of the tensors whose contents matter to it, and of those that it writes.
    pub read: Vec<&'a Writer>,
    pub written: Vec<&'a Writer>,
}

pub struct Card {
    cann: Cann,
    context: Arc<Context>,
    framework: Box<dyn Framework>,
    faults: Arc<Faults>,
    /// With the core count that the device gave, which is less than the model's on a split card.
    pub chip: Chip,
}

impl Card {
    /// Without a framework, it has a stream and memory of its own.
    pub fn open(index: u16, framework: Option<Box<dyn Framework>>) -> Result<Self, Error> {
        let cann = Cann::find()?;
        let context = Arc::new(Context::of_device(Acl::load(&cann.runtime_library()?)?, index.into())?);
        let chip = context.enter(|acl| {
            let (name, mut cores) = (acl.aclrtGetSocName(), 0);
            if name.is_empty() {
                return Err(NpuError::Unnamed(acl.aclGetRecentErrMsg()));
            }
            let chip = Chip::named(&name).ok_or(NpuError::Chip(name))?;
            // SAFETY: the pointer is to a local.
            unsafe { acl.aclrtGetDeviceInfo(index.into(), ACL_DEV_ATTR_VECTOR_CORE_NUM, &mut cores) }?;
            let usable = u32::try_from(cores).ok().filter(|&cores| cores > 0);
            Ok(Chip { cores: usable.ok_or(NpuError::Cores(cores))?, ..chip })
        })?;
        let faults = Arc::<Faults>::default();
        let framework = match framework {
            Some(framework) => framework,
            None => Box::new(Queue::new(context.clone(), faults.clone())?),
        };
        Ok(Self { cann, context, framework, faults, chip })
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        self.framework.allocate(bytes)
    }

    /// The stream is asked for at the last moment: that is what makes a framework hand over the work that it has held back.
    fn on_stream<T>(&self, calls: impl FnOnce(&Acl, *mut c_void) -> Result<T, NpuError>) -> Result<T, Error> {
        let stream = self.framework.stream()?;
        Ok(self.context.enter(|acl| calls(acl, stream))?)
    }

    pub fn synchronize(&self) -> Result<(), Error> {
        self.on_stream(|acl, stream| {
            // SAFETY: the framework vouches for its stream.
            unsafe { self.faults.settle(acl, stream) };
            self.faults.report(stream)
        })
    }

    /// A copy is not ordered by the stream, so it waits: a queued kernel may still be using the memory as another tensor.
    pub fn upload(&self, bytes: &[u8]) -> Result<Memory, Error> {
        let (memory, len) = (self.allocate(bytes.len())?, bytes.len());
        if len > 0 {
            self.synchronize()?;
            let (to, from) = (handle(memory.address()), bytes.as_ptr().cast());
            // SAFETY: both sides have `len` bytes.
            self.context.enter(|acl| unsafe { acl.aclrtMemcpy(to, len, from, len, ACL_MEMCPY_HOST_TO_DEVICE) })?;
        }
        Ok(memory)
    }

    /// Waits for the stream, and fills `bytes` from the start of `memory`, which has at least as many.
    pub fn download(&self, memory: &Memory, writer: &Writer, bytes: &mut [u8], faults: OnFault) -> Result<(), Error> {
        match faults {
            OnFault::Report => self.synchronize()?,
            // SAFETY: the framework vouches for its stream.
            OnFault::Keep => _ = self.on_stream(|acl, stream| Ok(unsafe { self.faults.settle(acl, stream) }))?,
        }
        writer.check()?;
        let (to, from, len) = (bytes.as_mut_ptr().cast(), handle(memory.address()), bytes.len());
        if len > 0 {
            // SAFETY: both sides have `len` bytes.
            self.context.enter(|acl| unsafe { acl.aclrtMemcpy(to, len, from, len, ACL_MEMCPY_DEVICE_TO_HOST) })?;
        }
        Ok(())
    }

    /// Builds a kernel's launch library, or finds it in the cache, and loads it.
    pub fn load(&self, kernel: &Kernel) -> Result<Enqueue, Error> {
        let path = self.cann.build_library(kernel, &asc_codegen::emit_cpp(kernel))?.path;
        // CANN 8.5 registers a kernel at its first launch, but a release that does so on loading would need a context.
        let library = self.context.enter(|_| acl::load_for_good(&path))?;
        // SAFETY: our launcher defines the function with this type.
        Ok(unsafe { acl::function(&library, &path, &asc_codegen::enqueue_symbol(kernel)) }?)
    }

    /// # Safety
    /// The words must meet the launch contract of the kernel of `enqueue`, with addresses on this card.
    pub unsafe fn launch(&self, name: &str, enqueue: Enqueue, blocks: u32, operands: Operands) -> Result<(), Error> {
        let Operands { words, read, written } = operands;
        self.on_stream(|acl, stream| {
            // SAFETY: the caller vouches for the words, and the framework for its stream.
            self.faults.launch(stream, &read, &written, || match unsafe { enqueue(stream, blocks, words.as_ptr()) } {
                acl::ACL_SUCCESS => Ok(()),
                code => acl.check(&format!("the launch of `{name}`"), code),
            })
        })
    }

    /// The time on the card between the start and the end of what `work` queues.
    pub fn time(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<Duration, Error> {
        let (start, end, mut milliseconds) = (Event::new(self)?, Event::new(self)?, 0.0);
        start.record()?;
        let worked = work().and_then(|()| end.record());
        worked.and(self.synchronize())?;
        // SAFETY: both events have been reached, and the pointer is to a local.
        self.context.enter(|acl| unsafe { acl.aclrtEventElapsedTime(&mut milliseconds, start.handle, end.handle) })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }

    pub fn index(&self) -> i32 {
        self.context.index
    }
}

struct Event<'a> {
    card: &'a Card,
    handle: acl::Handle,
}

impl<'a> Event<'a> {
    fn new(card: &'a Card) -> Result<Self, NpuError> {
        card.context.enter(|acl| {
            let mut handle = null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { acl.aclrtCreateEvent(&mut handle) }.map(|()| Self { card, handle })
        })
    }

    fn record(&self) -> Result<(), Error> {
        // SAFETY: the event is ours, and the framework vouches for its stream.
        self.card.on_stream(|acl, stream| unsafe { acl.aclrtRecordEvent(self.handle, stream) })
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the runtime puts off destroying one that is still queued.
        _ = self.card.context.enter(|acl| unsafe { acl.aclrtDestroyEvent(self.handle) });
    }
}
