//! Address space that is set aside for when the process meets its limit.
//!
//! Rust ends the process if an ordinary allocation fails. What grows with the data is allocated in ways that may fail,
//! but compiling and bookkeeping are not. So the allocator gives up some of the reserve and tries again, and the call
//! raises `MemoryError` at its next checkpoint unless the reserve can be had back. Its pages are never touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use pyo3::PyResult;
use pyo3::exceptions::PyMemoryError;

/// It is given up a slice at a time, so that no other allocation can take much of it.
const SLICE_BYTES: usize = 2 << 20;
/// Several times what compiling the largest operator takes.
const SLICE_COUNT: usize = 16;

static SLICES: [AtomicPtr<c_void>; SLICE_COUNT] = [const { AtomicPtr::new(null_mut()) }; SLICE_COUNT];
static MAY_LACK_SLICES: AtomicBool = AtomicBool::new(true);

/// Gets back whatever has been given up.
pub fn replenish() -> PyResult<()> {
    if !MAY_LACK_SLICES.load(Ordering::Relaxed) {
        return Ok(());
    }
    MAY_LACK_SLICES.swap(false, Ordering::Acquire);
    for slice in SLICES.iter().filter(|slice| slice.load(Ordering::Relaxed).is_null()) {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping changes no other.
        let mapped = unsafe { libc::mmap(null_mut(), SLICE_BYTES, access, kind, -1, 0) };
        if mapped == libc::MAP_FAILED {
            MAY_LACK_SLICES.store(true, Ordering::Release);
            return Err(PyMemoryError::new_err("the process is at the limit of its memory"));
        }
        exchange(slice, mapped);
    }
    Ok(())
}

/// Puts `new` in the place of a slice, and unmaps that. Says whether there was one.
fn exchange(slice: &AtomicPtr<c_void>, new: *mut c_void) -> bool {
    let old = slice.swap(new, Ordering::AcqRel);
    // SAFETY: the swap has made this mapping ours alone, and nothing points into it.
    !old.is_null() && unsafe { libc::munmap(old, SLICE_BYTES) } == 0
}

#[inline]
fn drawing_on_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    // A larger allocation would leave nothing for the small ones that follow it.
    let may_draw = bytes <= SLICE_BYTES * SLICE_COUNT / 2;
    loop {
        let allocated = allocate();
        if !(allocated.is_null() && may_draw && SLICES.iter().any(|slice| exchange(slice, null_mut()))) {
            return allocated;
        }
        MAY_LACK_SLICES.store(true, Ordering::Release);
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every request goes to the system's allocator as it came, and one that has failed has changed nothing.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that it asks for.
        drawing_on_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        drawing_on_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as for `alloc`.
        drawing_on_reserve(bytes, || unsafe { System.realloc(old, layout, bytes) })
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(old, layout) }
    }
}
