//! The host memory behind a tensor.

use std::sync::{Mutex, MutexGuard};

use memmap2::MmapMut;

use crate::device::locked;

/// Large tensors are mapped in huge pages: faulting in small ones costs more than sorting them.
const HUGE_PAGE: usize = 2 << 20;
/// How many bytes of freed mappings are kept. Even huge pages cost more to fault in than to clear.
const SPARE_BYTES: usize = 128 << 20;

/// Freed mappings, oldest first.
fn spares() -> MutexGuard<'static, Vec<MmapMut>> {
    static SPARES: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());
    locked(&SPARES)
}

/// Bytes that are aligned for every element type.
pub enum HostMemory {
    Heap(Vec<u64>),
    /// With the offset of the first huge page. Only dropping takes the mapping out.
    Mapped(Option<MmapMut>, usize),
}

impl HostMemory {
    /// At least `bytes`, if the host has them.
    pub fn zeroed(bytes: usize) -> Option<Self> {
        Self::new(bytes, true)
    }

    /// Unless `clears`, it may hold what an earlier tensor did.
    pub fn new(bytes: usize, clears: bool) -> Option<Self> {
        if bytes < HUGE_PAGE / 2 {
            return bytemuck::try_zeroed_vec(bytes.div_ceil(8)).ok().map(Self::Heap);
        }
        let len = bytes.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?;
        let spare = {
            let mut spares = spares();
            spares.iter().rposition(|map| map.len() == len).map(|index| spares.remove(index))
        };
        let is_used = spare.is_some();
        let mut map = spare.or_else(|| MmapMut::map_anon(len).ok())?;
        let start = map.as_ptr().align_offset(HUGE_PAGE);
        if is_used && clears {
            map[start..][..len - HUGE_PAGE].fill(0);
        }
        // It is only advice, which a kernel without huge pages refuses.
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        Some(Self::Mapped(Some(map), start))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Heap(words) => bytemuck::cast_slice(words),
            Self::Mapped(map, start) => map.as_ref().map_or(&[], |map| &map[*start..]),
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(words) => bytemuck::cast_slice_mut(words),
            Self::Mapped(map, start) => map.as_mut().map_or(&mut [], |map| &mut map[*start..]),
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Self::Mapped(map, _) = self {
            let mut spares = spares();
            spares.extend(map.take());
            while spares.iter().map(|map| map.len()).sum::<usize>() > SPARE_BYTES {
                spares.remove(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use asc_ir::{Dtype, Role};

    use super::*;

    #[test]
    fn reused_memory_is_zeroed() {
        let len = 3 * HUGE_PAGE + 5;
        for _ in 0..3 {
            let mut memory = HostMemory::zeroed(len).unwrap();
            assert!(memory.bytes()[..len].iter().all(|&byte| byte == 0));
            memory.bytes_mut()[..len].fill(7);
        }
    }

    #[test]
    fn a_tensor_is_cleared_wherever_a_kernel_could_show_its_past() {
        for (role, sanitize) in [(Role::PartialOutput, true), (Role::Output, false), (Role::Workspace, false)] {
            let device = crate::Device::simulator().sanitize(sanitize);
            for _ in 0..2 {
                let mut tensor = device.empty_for(role, Dtype::U8, &[HUGE_PAGE]).unwrap();
                assert!(tensor.bytes().iter().all(|&byte| byte == 0));
                tensor.bytes_mut().fill(7);
            }
        }
    }
}
