//! The arithmetic of vector instructions, on the host's SIMD unit.
//!
//! Each function is written once, and compiled for every instruction set that `fearless_simd` knows. Callers have
//! checked their addresses.

mod cast;
pub mod gather;
pub mod lanewise;
pub mod masks;
pub mod sort_unit;

use fearless_simd::{Level, Simd};

/// The instruction sets that this machine has, best first.
pub fn supported_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser =
        [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2), best.as_sse2().map(Level::Sse2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser: [Option<Level>; 0] = [];
    let mut levels: Vec<_> = std::iter::once(best).chain(lesser.into_iter().flatten()).collect();
    levels.dedup_by_key(|level| level_name(*level));
    levels
}

/// What an instruction set is called, as in `Avx2`.
pub fn level_name(level: Level) -> &'static str {
    fn name_of<S: Simd>(_: S) -> &'static str {
        std::any::type_name::<S>().rsplit("::").next().unwrap_or_default()
    }
    fearless_simd::dispatch!(level, simd => name_of(simd))
}

/// Reads a value from any byte address.
#[inline(always)]
fn load<T: bytemuck::Pod>(bytes: &[u8], address: usize) -> T {
    bytemuck::pod_read_unaligned(&bytes[address..address + size_of::<T>()])
}

#[inline(always)]
fn store<T: bytemuck::Pod>(bytes: &mut [u8], address: usize, value: T) {
    bytes[address..address + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}
