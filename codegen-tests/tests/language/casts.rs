//! Every conversion between tiles, in every rounding mode, against exact arithmetic.

use asc_ir::instruction::{RoundMode as Mode, cast_modes};
use asc_ir::{Dtype, Scalar};
use asc_kernel::prelude::*;
use asc_runtime::{Device, Tensor};

use crate::harness::{devices, edges};

const LANES: usize = 128;
const MODES: [RoundMode; 7] = [
    RoundMode::NONE,
    RoundMode::RINT,
    RoundMode::FLOOR,
    RoundMode::CEIL,
    RoundMode::ROUND,
    RoundMode::TRUNC,
    RoundMode::ODD,
];

/// Limits, and ties at the precision of each float.
fn sources(dtype: Dtype) -> Vec<Scalar> {
    let ties = [2049, 2051, 65519, 65520, (1 << 24) + 1, (1 << 24) + 3, (1 << 40) + (1 << 16) + 1];
    let integers = edges().into_iter().chain(ties).chain(ties.map(|tie| -tie));
    let fractions = [0.3, 0.5, 1.5, 2.5, 2.6, 127.5, 255.5, 1.003_906_25, 1.000_488_281_25, 3e-8, 1e-6, f64::INFINITY];
    let fractions = fractions.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]).map(|x| Scalar::from_float(dtype, x));
    integers.map(|x| Scalar::from_int(dtype, x.into())).chain(fractions).cycle().take(LANES).collect()
}

/// `x` rounded to a multiple of `unit`, a power of two.
fn round(x: f64, unit: f64, mode: Mode) -> f64 {
    let steps = x / unit;
    unit * match mode {
        Mode::NONE | Mode::RINT => steps.round_ties_even(),
        Mode::FLOOR => steps.floor(),
        Mode::CEIL => steps.ceil(),
        Mode::ROUND => steps.round(),
        Mode::ODD if steps.fract() != 0.0 && steps.trunc() % 2.0 == 0.0 => steps.trunc() + steps.signum(),
        Mode::TRUNC | Mode::ODD => steps.trunc(),
    }
}

/// What the instruction gives, or `None` where the vendor does not say: overflow in a mode other than the nearest, and
/// the sign of a zero from rounding to a whole `f32`.
fn convert(source: Scalar, to: Dtype, mode: Mode) -> Option<Scalar> {
    let (mut x, (digits, least_exponent)) = (
        source.as_float(),
        match to {
            Dtype::F16 => (10, -14),
            Dtype::BF16 => (7, -126),
            _ => (23, -126),
        },
    );
    if !source.dtype().is_float() {
        if !to.is_float() {
            return Some(Scalar::from_int(to, source.as_int().clamp(to.limits().0, to.limits().1)));
        }
        // An `f64` cannot hold every `i64`, so the lowest bits are folded into one that still breaks ties.
        if source.as_int().abs() >= 1 << 53 {
            x = ((source.as_int() & !0xFFF) | i128::from(source.as_int() & 0xFFF != 0) << 11) as f64;
        }
    }
    let exponent = (x.to_bits() >> 52 & 0x7FF) as i32 - 1023;
    let is_whole = !to.is_float() || source.dtype() == to;
    let unit = if is_whole || !x.is_finite() { 1.0 } else { 2f64.powi(exponent.max(least_exponent) - digits) };
    let result = Scalar::from_float(to, round(x, unit, mode));
    let overflows = x.is_finite() && result.as_float().is_infinite();
    let loses_sign = source.dtype() == to && x < 0.0 && result.as_float() == 0.0;
    (!loses_sign && (!overflows || matches!(mode, Mode::NONE | Mode::RINT))).then_some(result)
}

/// The inputs and outputs of all conversions lie in rows of 64-bit words, so that one kernel can make them.
fn check(
    cases: &[(Dtype, Dtype, Mode)],
    launch: impl Fn(&Device, &Tensor, &mut Tensor),
    reference: fn(Scalar, Dtype, Mode) -> Option<Scalar>,
) {
    let mut inputs = Tensor::zeros(Dtype::U64, &[cases.len(), LANES]).unwrap();
    for (row, &(from, ..)) in inputs.bytes_mut().chunks_mut(8 * LANES).zip(cases) {
        for (bytes, source) in row.chunks_mut(from.size()).zip(sources(from)) {
            bytes.copy_from_slice(&source.bits().to_le_bytes()[..from.size()]);
        }
    }
    for device in devices() {
        let mut outputs = inputs.clone();
        launch(&device, &inputs, &mut outputs);
        for (row, &(from, to, mode)) in outputs.bytes().chunks(8 * LANES).zip(cases) {
            for (bytes, source) in row.chunks(to.size()).zip(sources(from)) {
                let actual = Scalar::from_bits(to, bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
                let expected = reference(source, to, mode).unwrap_or(actual);
                assert_eq!(actual.to_string(), expected.to_string(), "{source} from {from} to {to} by {mode:?}");
            }
        }
    }
}

#[device]
fn load_row<T: Element>(inputs: Input<u64>, row: usize) -> Tile<T> {
    Tile::load(inputs.row(row).reinterpret::<T>()[..LANES], LANES)
}

/// A bit for each mode that the instruction has for this pair.
fn modes_of<T: Element, U: Element>() -> Val<u32> {
    asc_kernel::stage::lit(cast_modes(T::DTYPE, U::DTYPE).iter().map(|&mode| 1 << mode as u32).sum())
}

#[device]
fn in_every_mode<T: Element + CastsTo<U>, U: Element>(inputs: Input<u64>, outputs: Output<u64>, row: &mut usize) {
    for (bit, mode) in MODES.enumerate().unrolled() {
        if modes_of::<T, U>() >> bit & 1 == 1 {
            outputs.row(*row).reinterpret::<U>().store(load_row::<T>(inputs, *row).cast_with(mode));
            *row += 1;
        }
    }
}

macro_rules! instruction_test {
    ($($from:ident $from_dtype:ident => $to:ident $to_dtype:ident: $modes:ident;)*) => {
        #[test]
        fn the_instruction_rounds_as_each_mode_says() {
            #[kernel(blocks = 1)]
            fn cast_all(#[shape(n, LANES)] inputs: Input<u64>, #[shape(n, LANES)] outputs: InOut<u64>, n: usize) {
                let mut row = 0;
                $(in_every_mode::<$from, $to>(inputs, outputs, &mut row);)*
            }
            let pairs = [$((Dtype::$from_dtype, Dtype::$to_dtype)),*];
            let cases =
                pairs.iter().flat_map(|&(from, to)| cast_modes(from, to).iter().map(move |&mode| (from, to, mode)));
            let cases: Vec<_> = cases.collect();
            check(&cases, |device, x, y| device.launch(cast_all, (x, y, cases.len())).unwrap(), convert);
        }
    };
}
asc_ir::cast_table!(instruction_test);

macro_rules! tile_cast_test {
    ($($from:ident => $($to:ident)*;)*) => {
        #[test]
        fn tile_cast_is_a_saturating_as() {
            #[kernel(blocks = 1)]
            fn cast_all(#[shape(n, LANES)] inputs: Input<u64>, #[shape(n, LANES)] outputs: InOut<u64>, n: usize) {
                let mut row = 0;
                $($(outputs.row(row).reinterpret::<$to>().store(load_row::<$from>(inputs, row).cast()); row += 1;)*)*
            }
            let cases = [$($(($from::DTYPE, $to::DTYPE, Mode::NONE),)*)*];
            check(&cases, |device, x, y| device.launch(cast_all, (x, y, cases.len())).unwrap(), |source, to, _| {
                let mode = if to.is_float() { Mode::RINT } else { Mode::TRUNC };
                if source.dtype() == to { Some(source) } else { convert(source, to, mode) }
            });
        }
    };
}

tile_cast_test! {
    u8 => u8 i8 i16 i32 i64 f16 bf16 f32;
    i8 => u8 i8 i16 i32 i64 f16 bf16 f32;
    i16 => u8 i8 i16 i32 i64 f16 bf16 f32;
    i32 => u8 i8 i16 i32 i64 f16 f32;
    i64 => u8 i8 i16 i32 i64 f16 f32;
    f16 => u8 i8 i16 i32 i64 f16 bf16 f32;
    bf16 => u8 i8 i16 i32 i64 f16 bf16 f32;
    f32 => u8 i8 i16 i32 i64 f16 bf16 f32;
}
