//! The scalar unit's data cache. Simulated stores go straight to memory; this only notes what a real cache might
//! still hold, since it is coherent with neither copies nor other cores.

use std::collections::BTreeMap;
use std::ops::Range;

use asc_ir::chip::CACHE_LINE_BYTES;

use super::{History, Strided, describe_global};
use crate::fault::{Result, SiteId, fault};
use crate::memory::GlobalTensor;

const FLUSH: &str = "`DataCacheCleanAndInvalid` must come between them";

#[derive(Clone, Copy, Default)]
struct Line {
    /// The scalar store that has not been written back.
    dirtied: Option<SiteId>,
    /// The write that changed memory behind it.
    outdated: Option<SiteId>,
}

#[derive(Default)]
pub struct DataCache {
    /// By their addresses.
    lines: BTreeMap<u64, Line>,
    /// How many are dirty, so that a barrier need not look through the clean ones.
    dirty: usize,
}

/// The lines that hold `bytes`.
fn lines_of(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / CACHE_LINE_BYTES * CACHE_LINE_BYTES..bytes.end.next_multiple_of(CACHE_LINE_BYTES)
}

impl DataCache {
    /// A scalar load or store. Gives the line.
    pub fn access(
        &mut self,
        bytes: Range<u64>,
        store: Option<SiteId>,
        tensors: &[GlobalTensor<'_>],
    ) -> Result<Range<u64>> {
        let addresses = lines_of(&bytes);
        let line = self.lines.entry(addresses.start).or_default();
        if let Some(write) = line.outdated {
            let stale =
                fault(format!("the scalar unit's cache may hold an old copy of {}", describe_global(tensors, bytes)));
            return Err(stale.related("its line was changed here, after it had been cached", write).help(FLUSH));
        }
        self.dirty += usize::from(store.is_some() && line.dirtied.is_none());
        line.dirtied = store.or(line.dirtied);
        Ok(addresses)
    }

    /// A copy, which goes around the cache.
    #[inline]
    pub fn bypass(&mut self, rows: Strided, write: Option<SiteId>, tensors: &[GlobalTensor<'_>]) -> Result {
        if self.lines.is_empty() {
            return Ok(());
        }
        for bytes in rows.stretches() {
            for (_, line) in self.lines.range_mut(lines_of(&bytes)) {
                if let Some(store) = line.dirtied {
                    let message = format!(
                        "this copy touches {}, but a scalar store to it may still be in the cache",
                        describe_global(tensors, bytes)
                    );
                    return Err(fault(message).related("the store", store).help(FLUSH));
                }
                line.outdated = write.or(line.outdated);
            }
        }
        Ok(())
    }

    /// Drops the line at `address`, or all of them. Gives those that had to be written back.
    pub fn flush(&mut self, address: Option<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let dropped: BTreeMap<_, _> = match address {
            Some(address) => self.lines.remove_entry(&lines_of(&(address..address)).start).into_iter().collect(),
            None => std::mem::take(&mut self.lines),
        };
        self.dirty -= dropped.values().filter(|line| line.dirtied.is_some()).count();
        dropped.into_iter().filter(|(_, line)| line.dirtied.is_some()).map(|(start, _)| start..start + CACHE_LINE_BYTES)
    }

    pub fn note_other_cores(&mut self, block: u32, history: &History) {
        if !self.lines.is_empty() {
            for write in history.written.iter().filter(|write| write.block != block) {
                self.lines.range_mut(lines_of(&write.bytes)).for_each(|(_, line)| line.outdated = Some(write.site));
            }
        }
    }

    pub fn check_flushed(&self, tensors: &[GlobalTensor<'_>], before: &str) -> Result {
        if self.dirty == 0 {
            return Ok(());
        }
        self.lines.iter().find_map(|(&address, line)| Some((address, line.dirtied?))).map_or(
            Ok(()),
            |(address, store)| {
                let name = tensors[(address >> crate::memory::TENSOR_SHIFT) as usize].name;
                Err(fault(format!("this scalar store to `{name}` is not written back before {before}"))
                    .at(store)
                    .help(FLUSH))
            },
        )
    }
}
