//! A copy that may race with others.
//!
//! A kernel's cores may touch the same bytes at once. That is the kernel's mistake, and must not be the host's undefined
//! behaviour, as it would be with an ordinary copy. So each byte is moved as if by a relaxed atomic load and store.

/// Copies `len` bytes.
///
/// Rust has no quick way to say this, but the machine code of `memcpy` does just that: its loads and stores are at least
/// as atomic as a byte. Calling it from assembly keeps the compiler from assuming what it does of a call to `memcpy`.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], but other threads may be in this function with the same bytes.
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
pub unsafe fn racy_copy(from: *const u8, to: *mut u8, len: usize) {
    use std::ffi::c_void;
    unsafe extern "C" {
        fn memcpy(to: *mut c_void, from: *const c_void, len: usize) -> *mut c_void;
    }
    let copy = memcpy as *const ();
    // SAFETY: it is a call in the C convention, and the caller vouches for the bytes.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("call {}", in(reg) copy, in("rdi") to, in("rsi") from, in("rdx") len, clobber_abi("C"));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("blr {}", in(reg) copy, in("x0") to, in("x1") from, in("x2") len, clobber_abi("C"));
    }
}

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub unsafe fn racy_copy(from: *const u8, to: *mut u8, len: usize) {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    for at in 0..len {
        // SAFETY: the caller vouches for the bytes, and a relaxed load may be of memory that is only readable.
        unsafe {
            AtomicU8::from_ptr(to.add(at)).store(AtomicU8::from_ptr(from.add(at).cast_mut()).load(Relaxed), Relaxed)
        }
    }
}
