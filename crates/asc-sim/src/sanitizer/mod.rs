//! Finds what would go wrong on the card, from the addresses and flags that really occur.
//!
//! It shares nothing with the compiler's synchronisation pass, so that one mistake cannot hide in both.

mod accesses;
mod cache;
mod history;
mod pipes;
mod segments;
mod strided;
mod undefined;

use std::ops::Range;

use asc_ir::Pipe;

use self::accesses::Accesses;
use self::cache::DataCache;
pub use self::history::{ByteSet, GlobalAccess, GlobalKind, History};
use self::pipes::Pipes;
pub use self::pipes::{Race, Stamp};
pub use self::strided::Strided;
pub use self::undefined::{Gap, Undefined};
use crate::fault::{Result, SiteId};
use crate::memory::{GlobalTensor, TENSOR_SHIFT};

/// What a core has done to each memory. Nothing in it matters after a barrier, so it is part of the storage that is lent.
#[derive(Default)]
pub struct Logs {
    local: Accesses,
    global: Accesses,
}

impl Logs {
    pub fn clear(&mut self) {
        self.local.clear();
        self.global.clear();
    }
}

/// What is known about one core.
pub struct Sanitizer {
    block: u32,
    pub pipes: Pipes,
    pub undefined: Undefined,
    pub cache: DataCache,
    /// The last merge that wrote the counts.
    pub counts_written: Stamp,
    /// The global accesses since the last barrier.
    log: Vec<GlobalAccess>,
    /// The bytes that the first so many entries of the log have defined.
    defined: (usize, ByteSet),
    /// Whether the host has had no memory for an entry of the log. What is found after that means nothing.
    has_lost_entries: bool,
}

impl Sanitizer {
    pub fn new(block: u32, assumes_auto_sync: bool) -> Self {
        let (cache, counts_written, log, defined) = Default::default();
        Self {
            block,
            pipes: Pipes::new(assumes_auto_sync),
            undefined: Undefined::everything(),
            cache,
            counts_written,
            log,
            defined,
            has_lost_entries: false,
        }
    }

    /// Notes an access to the Unified Buffer by the instruction that is being issued.
    #[inline(always)]
    pub fn access_local(&mut self, logs: &mut Logs, rows: Strided, writes: bool) -> std::result::Result<(), Race> {
        logs.local.access(rows, writes, &mut self.pipes)
    }

    /// Notes an access to a writable tensor.
    pub fn access_global(&mut self, logs: &mut Logs, rows: Strided, kind: GlobalKind) -> std::result::Result<(), Race> {
        if rows.count == 1 {
            self.log(rows.hull(), kind);
        } else {
            let (bytes, site) = (rows.start..rows.start + rows.len, self.pipes.current().site());
            self.append(GlobalAccess { bytes, repeats: (rows.count - 1, rows.pitch), kind, block: self.block, site });
        }
        logs.global.access(rows, kind != GlobalKind::Read, &mut self.pipes)
    }

    #[inline]
    pub fn log(&mut self, bytes: Range<u64>, kind: GlobalKind) {
        let (site, settled) = (self.pipes.current().site(), self.defined.0);
        let recent = self.log.len().saturating_sub(4).max(settled);
        let continued =
            self.log[recent..].iter_mut().rev().find(|last| (last.kind, last.site, last.repeats.0) == (kind, site, 0));
        match continued.filter(|last| (last.bytes.start..=last.bytes.end).contains(&bytes.start)) {
            Some(last) => last.bytes.end = last.bytes.end.max(bytes.end),
            None => self.append(GlobalAccess { bytes, repeats: (0, 0), kind, block: self.block, site }),
        }
    }

    #[inline]
    fn append(&mut self, access: GlobalAccess) {
        self.has_lost_entries = self.has_lost_entries || self.log.try_reserve(1).is_err();
        if !self.has_lost_entries {
            self.log.push(access);
        }
    }

    /// What the host could not give for the log to grow.
    pub fn lacking_bytes(&self) -> Option<usize> {
        self.has_lost_entries.then(|| size_of_val(&self.log[..]))
    }

    /// The parts of `bytes` that neither the caller, nor any core before the last barrier, nor this core has defined.
    pub fn undefined_global(&mut self, bytes: Range<u64>, history: &History) -> Vec<Range<u64>> {
        if history.is_defined(bytes.clone()) {
            return Vec::new();
        }
        let (settled, own) = &mut self.defined;
        history::define(own, &self.log[*settled..]);
        *settled = self.log.len();
        let mut gaps = Vec::new();
        history.defined.gaps(&bytes).for_each(|gap| gaps.extend(own.gaps(&gap)));
        gaps
    }

    /// Writing a line back is a write by the scalar unit, which a later copy must be ordered after.
    pub fn flush_data_cache(&mut self, logs: &mut Logs, address: Option<u64>) {
        for line in self.cache.flush(address) {
            // Each store was checked when it was made, so this only renews their stamps.
            logs.global.access(line.into(), true, &mut self.pipes).ok();
        }
    }

    pub fn take_global_accesses(&mut self) -> Vec<GlobalAccess> {
        self.defined = Default::default();
        std::mem::take(&mut self.log)
    }

    pub fn arrive_at_barrier(&mut self, tensors: &[GlobalTensor<'_>]) -> Result {
        self.pipes.barrier(None);
        self.cache.check_flushed(tensors, "a barrier, so other cores may not see it")
    }

    pub fn leave_barrier(&mut self, history: &History) {
        self.cache.note_other_cores(self.block, history);
    }

    pub fn finish(&self, tensors: &[GlobalTensor<'_>]) -> Result {
        self.pipes.check_flags_clear()?;
        self.cache.check_flushed(tensors, "the end of the kernel, so it may be lost")
    }

    /// Starts an instruction.
    #[inline]
    pub fn issue(&mut self, first_pipe: Pipe, pipe: Pipe, site: SiteId) {
        self.pipes.issue(first_pipe, pipe, site);
    }
}

/// A range of global addresses, as the elements of its tensor.
pub fn describe_global(tensors: &[GlobalTensor<'_>], bytes: Range<u64>) -> String {
    let base = bytes.start >> TENSOR_SHIFT << TENSOR_SHIFT;
    tensors[(bytes.start >> TENSOR_SHIFT) as usize].describe(bytes.start - base..bytes.end - base)
}
