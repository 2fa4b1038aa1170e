//! The two memories that a core sees.

use std::ops::Range;

use asc_ir::{Dtype, Role};

use crate::racy_copy::racy_copy;

/// Words in the allocation behind a Unified Buffer. It is a power of two above the real size, so that a masked index
/// needs no bounds check, and so that whole SIMD vectors can be read at the very end.
pub const UB_WORDS: usize = 1 << 15;

#[repr(C, align(64))]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Line([u64; 8]);

/// By default it has no memory, which is how a core that waits at a barrier leaves it.
#[derive(Default)]
pub struct UnifiedBuffer(Box<[Line]>);

impl UnifiedBuffer {
    pub fn allocate() -> Option<Self> {
        bytemuck::try_zeroed_slice_box(UB_WORDS / 8).ok().map(Self)
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    #[inline(always)]
    pub fn words(&mut self) -> &mut [u64; UB_WORDS] {
        bytemuck::cast_slice_mut(&mut self.0).try_into().expect("it was allocated with this many")
    }

    /// `len` elements from a byte address that is aligned to them.
    #[inline(always)]
    pub fn slice<T: bytemuck::Pod>(&mut self, address: usize, len: usize) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes()[address..][..len * size_of::<T>()])
    }

    /// The bits of the `size`-byte element at `address`.
    pub fn get(&mut self, address: usize, size: usize) -> u64 {
        u64::from_le_bytes(bytemuck::pod_read_unaligned(&self.bytes()[address..][..8])) & (u64::MAX >> (64 - 8 * size))
    }

    pub fn set(&mut self, address: usize, size: usize, bits: u64) {
        self.bytes()[address..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

/// A word that is full of the `size`-byte element with these bits.
pub fn repeated(bits: u64, size: usize) -> u64 {
    bits.wrapping_mul(u64::MAX / (u64::MAX >> (64 - 8 * size)))
}

/// A global address is the tensor's position among the arguments, shifted by this, plus a byte offset.
pub const TENSOR_SHIFT: u32 = 48;

/// A tensor argument. Every core of a launch can reach it at once.
pub struct GlobalTensor<'a> {
    pub name: &'a str,
    pub dtype: Dtype,
    pub role: Role,
    pub data: *mut u8,
    pub len: usize,
}

// SAFETY: the memory is borrowed for the whole launch, and is reached only through `racy_copy`. Cores that write the
// same bytes leave them unspecified, as the hardware would, and the sanitizer reports it.
unsafe impl Sync for GlobalTensor<'_> {}

impl GlobalTensor<'_> {
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        assert!(offset <= self.len && into.len() <= self.len - offset);
        // SAFETY: the range was just checked, and `into` is a core's own memory, so the two do not overlap.
        unsafe { racy_copy(self.data.add(offset), into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, offset: usize, from: &[u8]) {
        assert!(self.role.is_writable() && offset <= self.len && from.len() <= self.len - offset);
        // SAFETY: as for `read`; and a writable tensor came from an exclusive borrow.
        unsafe { racy_copy(from.as_ptr(), self.data.add(offset), from.len()) }
    }

    /// A range of bytes, as elements, for messages.
    pub fn describe(&self, bytes: Range<u64>) -> String {
        let size = self.dtype.size() as u64;
        format!("`{}[{}..{}]`", self.name, bytes.start / size, bytes.end.div_ceil(size))
    }
}
