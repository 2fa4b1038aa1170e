//! The host memory behind a tensor.

use memmap2::MmapMut;

/// From this size on, memory is mapped in huge pages: faulting in small ones costs more than sorting them.
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed bytes, aligned for every element type.
pub enum Storage {
    Heap(Vec<u64>),
    /// With the offset of the first huge page.
    Mapped(MmapMut, usize),
}

impl Storage {
    /// At least `bytes`, if the host has them.
    pub fn zeroed(bytes: usize) -> Option<Self> {
        if bytes < HUGE_PAGE / 2 {
            return bytemuck::try_zeroed_vec(bytes.div_ceil(8)).ok().map(Self::Heap);
        }
        let map = MmapMut::map_anon(bytes.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?).ok()?;
        // It is only advice, which a kernel without huge pages refuses.
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        let start = map.as_ptr().align_offset(HUGE_PAGE);
        Some(Self::Mapped(map, start))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Heap(words) => bytemuck::cast_slice(words),
            Self::Mapped(map, start) => &map[*start..],
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(words) => bytemuck::cast_slice_mut(words),
            Self::Mapped(map, start) => &mut map[*start..],
        }
    }
}
