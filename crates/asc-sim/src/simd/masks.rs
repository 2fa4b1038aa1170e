//! Making bit masks from lanes, and using them.

use asc_ir::Dtype;
use asc_ir::instruction::CmpMode;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, i32x8, u16x8, u32x8};
use half::f16;

use super::lanewise::{CHUNK, Lane};
use super::{load, store};

/// The second operand: lanes at an address, or the bits of one value.
#[derive(Clone, Copy)]
pub enum Second {
    Tensor(usize),
    Scalar(u64),
}

/// `count` is a multiple of 64.
#[expect(clippy::too_many_arguments, reason = "the operands of the instruction")]
pub fn compare(
    level: Level,
    ub: &mut [u8],
    dtype: Dtype,
    mode: CmpMode,
    dst: usize,
    first: usize,
    second: Second,
    count: usize,
) {
    macro_rules! by {
        ($lane:ty, $vector:ident, |$a:ident, $b:ident| $test:expr) => {
            dispatch!(level, simd => compare_chunks::<$lane>(ub, dst, first, second, count, #[inline(always)] |a, b| {
                let ($a, $b) = ($vector::from_slice(simd, a), $vector::from_slice(simd, b));
                $test.to_bitmask() as u8
            }))
        };
    }
    macro_rules! floats {
        ($lane:ty) => {
            match mode {
                CmpMode::LT => by!($lane, f32x8, |a, b| a.simd_lt(b)),
                CmpMode::GT => by!($lane, f32x8, |a, b| a.simd_gt(b)),
                CmpMode::EQ => by!($lane, f32x8, |a, b| a.simd_eq(b)),
                CmpMode::LE => by!($lane, f32x8, |a, b| a.simd_le(b)),
                CmpMode::GE => by!($lane, f32x8, |a, b| a.simd_ge(b)),
                CmpMode::NE => by!($lane, f32x8, |a, b| (a.simd_lt(b) | a.simd_gt(b))),
            }
        };
    }
    match dtype {
        Dtype::F16 => floats!(f16),
        Dtype::F32 => floats!(f32),
        _ => by!(i32, i32x8, |a, b| a.simd_eq(b)),
    }
}

#[inline(always)]
fn compare_chunks<T: Lane>(
    ub: &mut [u8],
    dst: usize,
    first: usize,
    second: Second,
    count: usize,
    test: impl Fn(&[T::Wide], &[T::Wide]) -> u8,
) where
    [T; CHUNK]: bytemuck::Pod,
{
    let spread = [T::from_bits(if let Second::Scalar(bits) = second { bits } else { 0 }); CHUNK];
    for lane in (0..count).step_by(CHUNK) {
        let a = T::widen(load(ub, first + lane * size_of::<T>()));
        let b = if let Second::Tensor(address) = second {
            T::widen(load(ub, address + lane * size_of::<T>()))
        } else {
            spread
        };
        let mut bits = [0; CHUNK / 8];
        for (byte, bits) in bits.iter_mut().enumerate() {
            *bits = test(&a[8 * byte..][..8], &b[8 * byte..][..8]);
        }
        store(ub, dst + lane / 8, bits);
    }
}

#[expect(clippy::too_many_arguments, reason = "the operands of the instruction")]
pub fn select(
    level: Level,
    ub: &mut [u8],
    size: usize,
    dst: usize,
    bits: usize,
    first: usize,
    second: Second,
    count: usize,
) {
    dispatch!(level, simd => match size {
        2 => select_lanes::<_, u16x8<_>>(simd, ub, dst, bits, first, second, count),
        _ => select_lanes::<_, u32x8<_>>(simd, ub, dst, bits, first, second, count),
    });
}

/// `V` has eight lanes, so that each byte of the mask serves one vector.
#[inline(always)]
fn select_lanes<S: Simd, V: SimdBase<S, Element: bytemuck::Pod, Array: bytemuck::Pod>>(
    simd: S,
    ub: &mut [u8],
    dst: usize,
    bits: usize,
    first: usize,
    second: Second,
    count: usize,
) {
    let bytes = size_of::<V::Array>();
    for group in 0..count.div_ceil(8) {
        let otherwise = match second {
            Second::Tensor(address) => V::load_array(simd, load(ub, address + group * bytes)),
            Second::Scalar(value) => V::splat(simd, load(&value.to_le_bytes(), 0)),
        };
        let mask = V::Mask::from_bitmask(simd, ub[bits + group].into());
        let chosen = mask.select(V::load_array(simd, load(ub, first + group * bytes)), otherwise).to_array();
        if group < count / 8 {
            store(ub, dst + group * bytes, chosen);
        } else {
            let rest = count % 8 * bytes / 8;
            ub[dst + group * bytes..][..rest].copy_from_slice(&bytemuck::bytes_of(&chosen)[..rest]);
        }
    }
}

/// Packs the lanes whose bit is set at the start of `packed`, and gives their number.
pub fn compress(
    level: Level,
    ub: &[u8],
    size: usize,
    source: usize,
    bits: usize,
    count: usize,
    packed: &mut Vec<u64>,
) -> usize {
    packed.resize(packed.len().max(count * size / 8 + 64), 0);
    let packed = bytemuck::cast_slice_mut(packed);
    dispatch!(level, simd => match size {
        2 => compress_lanes::<_, u16x8<_>>(simd, ub, source, bits, count, packed),
        _ => compress_lanes::<_, u32x8<_>>(simd, ub, source, bits, count, packed),
    })
}

#[inline(always)]
fn compress_lanes<S: Simd, V: SimdBase<S, Array: bytemuck::Pod>>(
    simd: S,
    ub: &[u8],
    source: usize,
    bits: usize,
    count: usize,
    packed: &mut [u8],
) -> usize {
    let (size, mut kept) = (size_of::<V::Element>(), 0);
    for start in (0..count).step_by(64) {
        let word = load::<u64>(ub, bits + start / 8) & (u64::MAX >> 64usize.saturating_sub(count - start));
        if word == 0 {
            continue;
        }
        for (group, byte) in word.to_le_bytes().into_iter().enumerate() {
            let lanes = V::load_array(simd, load(ub, source + (start + 8 * group) * size));
            store(packed, kept * size, lanes.compress(V::Mask::from_bitmask(simd, byte.into())).to_array());
            kept += byte.count_ones() as usize;
        }
    }
    kept
}
