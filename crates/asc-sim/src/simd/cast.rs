//! Conversions between element types, in every rounding mode.

use asc_ir::instruction::RoundMode;
use asc_ir::{Dtype, Scalar};
use fearless_simd::Level;
use half::f16;

use super::lanewise::{Run, map};

pub fn cast(level: Level, ub: &mut [u8], run: &Run) {
    use Dtype::*;
    let mode = RoundMode::ALL[run.scalar as usize];
    let is_nearest = matches!(mode, RoundMode::NONE | RoundMode::RINT);
    match (run.types[1], run.types[0]) {
        (I32, I64) => map::<i32, i64, 1>(level, ub, run, |[lane]| lane.into()),
        (I64, I32) => map::<i64, i32, 1>(level, ub, run, |[lane]| lane.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        (I32, I16) => map::<i32, i16, 1>(level, ub, run, |[lane]| lane.clamp(i16::MIN.into(), i16::MAX.into()) as i16),
        (I16, F32) => map::<i16, f32, 1>(level, ub, run, |[lane]| lane.into()),
        (U8, F16) => map::<u8, f16, 1>(level, ub, run, |[lane]| lane.into()),
        (I8, F16) => map::<i8, f16, 1>(level, ub, run, |[lane]| lane.into()),
        (F16, F32) => map::<f16, f32, 1>(level, ub, run, |[lane]| lane),
        (BF16, F32) => map::<u16, u32, 1>(level, ub, run, |[lane]| u32::from(lane) << 16),
        (I32, F32) if is_nearest => map::<i32, f32, 1>(level, ub, run, |[lane]| lane as f32),
        (I16, F16) if is_nearest => map::<i16, f16, 1>(level, ub, run, |[lane]| lane.into()),
        (F32, F16) if is_nearest => map::<f32, f16, 1>(level, ub, run, |[lane]| lane),
        (F32, BF16) if is_nearest => map::<f32, u16, 1>(level, ub, run, |[lane]| half::bf16::from_f32(lane).to_bits()),
        (F32, I32) if mode == RoundMode::TRUNC => map::<f32, i32, 1>(level, ub, run, |[lane]| truncate(lane)),
        (F32, I32) if is_nearest => map::<f32, i32, 1>(level, ub, run, |[lane]| truncate(lane.round_ties_even())),
        (F32, I16) if mode == RoundMode::TRUNC => {
            map::<f32, i16, 1>(level, ub, run, |[lane]| truncate(lane).clamp(-32768, 32767) as i16)
        }
        (F16, U8) if mode == RoundMode::TRUNC => {
            map::<f16, u8, 1>(level, ub, run, |[lane]| truncate(lane).clamp(0, 255) as u8)
        }
        (from, to) => {
            for lane in 0..run.count {
                let value = Scalar::from_bits(from, super::load(ub, run.sources[0] + lane * from.size()));
                ub[run.dst + lane * to.size()..][..to.size()]
                    .copy_from_slice(&convert(value, to, mode).bits().to_le_bytes()[..to.size()]);
            }
        }
    }
}

/// `value as i32`, in a form that vectorises.
#[inline(always)]
fn truncate(value: f32) -> i32 {
    const LIMIT: f32 = (1u32 << 31) as f32;
    let in_range = if value.is_nan() { 0.0 } else { value.clamp(-LIMIT, LIMIT.next_down()) };
    // SAFETY: it is neither NaN nor beyond the range of `i32`.
    if value >= LIMIT { i32::MAX } else { unsafe { in_range.to_int_unchecked() } }
}

fn convert(value: Scalar, to: Dtype, mode: RoundMode) -> Scalar {
    let exact = if value.dtype().is_float() { value.as_float() } else { with_sticky_bit(value.as_int() as i64) };
    if !to.is_float() || to == value.dtype() {
        let whole = match mode {
            RoundMode::FLOOR => exact.floor(),
            RoundMode::CEIL => exact.ceil(),
            RoundMode::ROUND => exact.round(),
            RoundMode::TRUNC => exact.trunc(),
            _ => exact.round_ties_even(),
        };
        // From `f32` to `f32`, the vendor documents that -0 becomes +0.
        return Scalar::from_float(to, whole + 0.0);
    }
    let nearest = Scalar::from_float(to, exact);
    if nearest.as_float() == exact || exact.is_nan() {
        return nearest;
    }
    // Neighbouring floats of one sign have neighbouring bit patterns.
    let inner = Scalar::from_bits(to, nearest.bits() - u64::from(nearest.as_float().abs() > exact.abs()));
    let outer = Scalar::from_bits(to, inner.bits() + 1);
    let goes_out = match mode {
        RoundMode::FLOOR => exact < 0.0,
        RoundMode::CEIL => exact > 0.0,
        RoundMode::TRUNC => false,
        RoundMode::ODD => inner.bits() & 1 == 0,
        RoundMode::ROUND => nearest == outer || exact - inner.as_float() == outer.as_float() - exact,
        RoundMode::NONE | RoundMode::RINT => return nearest,
    };
    if goes_out { outer } else { inner }
}

/// An `f64` that rounds to `f32` as `value` does: bits that do not fit are folded into the last that does.
fn with_sticky_bit(value: i64) -> f64 {
    let magnitude = value.unsigned_abs();
    let kept =
        if magnitude >> 53 == 0 { magnitude } else { magnitude & !0x7FF | u64::from(magnitude & 0x7FF != 0) << 11 };
    (kept as f64).copysign(value as f64)
}
