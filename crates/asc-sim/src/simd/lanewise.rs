//! Elementwise arithmetic on runs of consecutive lanes.
//!
//! A chunk of lanes is loaded whole, computed and stored. That is right in place, and the compiler turns it into
//! vector code without having to prove that the operands are apart.

use asc_ir::{Call, Dtype, Opcode};
use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{load, store};

pub const CHUNK: usize = 32;

/// Lanes that are consecutive in every operand.
pub struct Run {
    pub dst: usize,
    pub sources: [usize; 2],
    pub count: usize,
    /// The bits of the scalar operand, or the rounding mode.
    pub scalar: u64,
    pub types: [Dtype; 2],
}

pub type LaneFn = fn(Level, &mut [u8], &Run);

/// An element type, and the type that the host computes it in.
pub trait Lane: Pod {
    type Wide: Copy;

    fn widen(lanes: [Self; CHUNK]) -> [Self::Wide; CHUNK];

    fn narrow(lanes: [Self::Wide; CHUNK]) -> [Self; CHUNK];

    #[inline(always)]
    fn from_bits(bits: u64) -> Self::Wide {
        Self::widen([load(&bits.to_le_bytes(), 0); CHUNK])[0]
    }
}

macro_rules! native_lanes {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            type Wide = Self;

            #[inline(always)]
            fn widen(lanes: [Self; CHUNK]) -> [Self; CHUNK] {
                lanes
            }

            #[inline(always)]
            fn narrow(lanes: [Self; CHUNK]) -> [Self; CHUNK] {
                lanes
            }
        }
    )*};
}
native_lanes!(u8, i8, u16, i16, u32, i32, u64, i64, f32, [u32; 4]);

/// `f32` has more than twice the precision, so rounding twice gives the correctly rounded result.
impl Lane for f16 {
    type Wide = f32;

    #[inline(always)]
    fn widen(lanes: [Self; CHUNK]) -> [f32; CHUNK] {
        let mut wide = [0.0; CHUNK];
        lanes.convert_to_f32_slice(&mut wide);
        wide
    }

    #[inline(always)]
    fn narrow(lanes: [f32; CHUNK]) -> [Self; CHUNK] {
        let mut narrow = [Self::ZERO; CHUNK];
        narrow.convert_from_f32_slice(&lanes);
        narrow
    }
}

/// Applies `function` to the lanes of the first `N` sources. The last chunk reads past its lanes, into the slack that
/// follows the Unified Buffer.
#[inline(always)]
pub fn map<S: Lane, D: Lane, const N: usize>(
    level: Level,
    ub: &mut [u8],
    run: &Run,
    function: impl Fn([S::Wide; N]) -> D::Wide,
) where
    [S; CHUNK]: Pod,
    [D; CHUNK]: Pod,
    D::Wide: Default,
{
    dispatch!(level, _ => {
        let (dst, sources, count) = (run.dst, run.sources, run.count);
        let mut lane = 0;
        while lane + CHUNK <= count {
            let results = map_chunk::<S, D, N>(ub, sources, lane, &function);
            store(ub, dst + lane * size_of::<D>(), results);
            lane += CHUNK;
        }
        if lane < count {
            let results = map_chunk::<S, D, N>(ub, sources, lane, &function);
            ub[dst + lane * size_of::<D>()..dst + count * size_of::<D>()].copy_from_slice(bytemuck::cast_slice(&results[..count - lane]));
        }
    });
}

#[inline(always)]
fn map_chunk<S: Lane, D: Lane, const N: usize>(
    ub: &[u8],
    sources: [usize; 2],
    lane: usize,
    function: &impl Fn([S::Wide; N]) -> D::Wide,
) -> [D; CHUNK]
where
    [S; CHUNK]: Pod,
    D::Wide: Default,
{
    let first =
        S::widen(if N > 0 { load(ub, sources[0] + lane * size_of::<S>()) } else { bytemuck::Zeroable::zeroed() });
    let second = if N > 1 { S::widen(load(ub, sources[1] + lane * size_of::<S>())) } else { first };
    let mut results = [D::Wide::default(); CHUNK];
    for (index, result) in results.iter_mut().enumerate() {
        *result = function(std::array::from_fn(|source| if source == 0 { first[index] } else { second[index] }));
    }
    D::narrow(results)
}

/// The vector unit's maximum: NaN wins, and +0 is above -0.
#[inline(always)]
pub fn nan_max(a: f32, b: f32) -> f32 {
    let (one_way, other_way) = (if a > b { a } else { b }, if b > a { b } else { a });
    if a.is_nan() | b.is_nan() { f32::NAN } else { f32::from_bits(one_way.to_bits() & other_way.to_bits()) }
}

#[inline(always)]
pub fn nan_min(a: f32, b: f32) -> f32 {
    let (one_way, other_way) = (if a < b { a } else { b }, if b < a { b } else { a });
    if a.is_nan() | b.is_nan() { f32::NAN } else { f32::from_bits(one_way.to_bits() | other_way.to_bits()) }
}

/// Within two units in the last place, the same on every host, and without a call for each lane.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding this leaves a small number rounded to an integer in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// `ln 2` in two parts, the first with so few bits that its multiples are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.clamp(-104.0, 89.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let (whole, power) = (shifted - ROUNDER, (shifted.to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32));
    let rest = x - whole * LN_2_HIGH - whole * LN_2_LOW;
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]
        .iter()
        .fold(1.0 / 5040.0, |sum, term| sum * rest + term);
    // In two halves, since the whole power of two may be beyond the normal range.
    let scale = |power: i32| f32::from_bits((power.wrapping_add(127) << 23) as u32);
    series * scale(power >> 1) * scale(power - (power >> 1))
}

/// The function for an elementwise instruction, or none for any other.
pub fn function_for(call: Call) -> Option<LaneFn> {
    use Opcode::*;
    macro_rules! lanes {
        ($ty:ty, |$($source:ident),*| $($scalar:ident)? => $body:expr) => {
            |level, ub, run| {
                $(let $scalar = <$ty as Lane>::from_bits(run.scalar);)?
                map::<$ty, $ty, _>(level, ub, run, #[inline(always)] move |[$($source),*]| $body)
            }
        };
    }
    macro_rules! integers {
        ($ty:ty) => {
            match call.opcode {
                Add => lanes!($ty, |a, b| => a.wrapping_add(b)),
                Sub => lanes!($ty, |a, b| => a.wrapping_sub(b)),
                Mul => lanes!($ty, |a, b| => a.wrapping_mul(b)),
                Min => lanes!($ty, |a, b| => a.min(b)),
                Max => lanes!($ty, |a, b| => a.max(b)),
                Adds => lanes!($ty, |a| b => a.wrapping_add(b)),
                Muls => lanes!($ty, |a| b => a.wrapping_mul(b)),
                Mins => lanes!($ty, |a| b => a.min(b)),
                Maxs | Relu => lanes!($ty, |a| b => a.max(b)),
                ShiftLeft => lanes!($ty, |a| by => a.unbounded_shl(by as u32) & <$ty>::MAX | a & <$ty>::MIN),
                ShiftRight => lanes!($ty, |a| by => a.unbounded_shr(by as u32)),
                _ => return None,
            }
        };
    }
    macro_rules! floats {
        ($ty:ty) => {
            match call.opcode {
                Add => lanes!($ty, |a, b| => a + b),
                Sub => lanes!($ty, |a, b| => a - b),
                Mul => lanes!($ty, |a, b| => a * b),
                Div => lanes!($ty, |a, b| => a / b),
                Min => lanes!($ty, |a, b| => nan_min(a, b)),
                Max => lanes!($ty, |a, b| => nan_max(a, b)),
                Adds => lanes!($ty, |a| b => a + b),
                Muls => lanes!($ty, |a| b => a * b),
                Mins => lanes!($ty, |a| b => nan_min(a, b)),
                Maxs | Relu => lanes!($ty, |a| b => nan_max(a, b)),
                Abs => lanes!($ty, |a| => a.abs()),
                Exp => lanes!($ty, |a| => exp(a)),
                Ln => lanes!($ty, |a| => a.ln()),
                Sqrt => lanes!($ty, |a| => a.sqrt()),
                _ => return None,
            }
        };
    }
    let function: LaneFn = match (call.opcode, call.types[0], call.types[0].size()) {
        (Cast, ..) => super::cast::cast,
        (Duplicate, _, 2) => |level, ub, run| map::<u16, u16, 0>(level, ub, run, |[]| run.scalar as u16),
        (Duplicate, ..) => |level, ub, run| map::<u32, u32, 0>(level, ub, run, |[]| run.scalar as u32),
        (Copy, ..) => {
            |_, ub, run| ub.copy_within(run.sources[0]..run.sources[0] + run.count * run.types[0].size(), run.dst)
        }
        (And, ..) => lanes!(u16, |a, b| => a & b),
        (Or, ..) => lanes!(u16, |a, b| => a | b),
        (Not, ..) => lanes!(u16, |a| => !a),
        (ShiftLeft, Dtype::U16, _) => lanes!(u16, |a| by => a.unbounded_shl(by.into())),
        (ShiftRight, Dtype::U16, _) => lanes!(u16, |a| by => a.unbounded_shr(by.into())),
        (ShiftLeft, Dtype::U32, _) => lanes!(u32, |a| by => a.unbounded_shl(by)),
        (ShiftRight, Dtype::U32, _) => lanes!(u32, |a| by => a.unbounded_shr(by)),
        (_, Dtype::I16, _) => integers!(i16),
        (_, Dtype::I32, _) => integers!(i32),
        (_, Dtype::F16, _) => floats!(f16),
        (_, Dtype::F32, _) => floats!(f32),
        _ => return None,
    };
    Some(function)
}

/// Copies every `step`th element of `size` bytes.
pub fn copy_strided(level: Level, ub: &mut [u8], size: usize, step: usize, dst: usize, source: usize, count: usize) {
    let run = &Run { dst, sources: [source, 0], count, scalar: 0, types: [Dtype::U8; 2] };
    match (size, step) {
        (2, 2) => map::<u32, u16, 1>(level, ub, run, |[pair]| pair as u16),
        (2, 4) => map::<u64, u16, 1>(level, ub, run, |[four]| four as u16),
        (4, 2) => map::<u64, u32, 1>(level, ub, run, |[pair]| pair as u32),
        (4, 4) => map::<[u32; 4], u32, 1>(level, ub, run, |[four]| four[0]),
        _ => ub.copy_within(source..source + count * size, dst),
    }
}
