//! Operators, methods and casts at the edges of each type, where C++ differs from Rust.

use crate::harness::edges;

macro_rules! integers {
    ($test:ident($a:ident, $b:ident): $ty:ident; $($more:tt)*) => {
        same_as_rust! {
            $test($a: $ty, $b: $ty) in edges();
            [
                $a + $b => $a.wrapping_add($b),
                $a - $b => $a.wrapping_sub($b),
                $a * $b => $a.wrapping_mul($b),
                $a + 1 > $a => $a.wrapping_add(1) > $a,
                $a * 4 / 2 => $a.wrapping_mul(4) / 2,
                ($a + $b) >> 1 => $a.wrapping_add($b) >> 1,
                $a << $b => $a.wrapping_shl($b as u32),
                $a >> $b => $a.wrapping_shr($b as u32),
                1 << ($b as i8) | $a => (1 as $ty).wrapping_shl($b as u32) | $a,
                $a.pow($b as u32) => $a.wrapping_pow($b as u32),
                $a.pow(5) => $a.wrapping_pow(5),
                if divides($a, $b) { ($a / $b) ^ ($a % $b).rotate_left(3) } else { 0 },
                if divides($a, $b) { $a.div_euclid($b) ^ $a.rem_euclid($b).rotate_left(3) } else { 0 },
                $a / 7, $a % 8, $a & $b, $a | $b, $a ^ $b, !$a, !$a >> 1,
                $a < $b, $a <= $b, $a == $b, !($a > $b), $a >= $ty::MAX, $a != $ty::MIN,
                $a.min($b), $ty::max($a, $b), $a.clamp($b.min(9), $b.max(9)), $a.abs_diff($b),
                $a.wrapping_neg(), $a.saturating_add($b), $a.saturating_sub($b),
                $a.rotate_left($b as u32), $a.rotate_right($b as u32),
                $a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.trailing_zeros(), $a.max(1).ilog2(),
                $a as u8, $a as i8, $a as u16, $a as i16, $a as u32, $a as i32, $a as i8 as u32, $a as u16 as i32,
                ($a as f32).to_bits(),
                $($more)*
            ]
            fn divides(a: $ty, b: $ty) -> bool { b != 0 && (a != $ty::MIN || b != !0) }
        }
    };
}

macro_rules! signed {
    ($($test:ident $ty:ident),*) => {$(
        integers! {
            $test(a, b): $ty;
            -a => a.wrapping_neg(),
            a.abs() => a.wrapping_abs(),
            a.wrapping_abs(), a.unsigned_abs(), a.signum(), a.is_negative(), a.is_positive(), a.cast_unsigned(),
        }
    )*};
}
signed!(int8 i8, int16 i16, int32 i32, int64 i64);

macro_rules! unsigned {
    ($($test:ident $ty:ident),*) => {$(
        integers! {
            $test(a, b): $ty;
            a.next_multiple_of(b.max(1)) => a.div_ceil(b.max(1)).wrapping_mul(b.max(1)),
            a.next_power_of_two() => a.checked_next_power_of_two().unwrap_or(0),
            a.div_ceil(b.max(1)), a.div_ceil(32), a.is_multiple_of(b), a.is_power_of_two(), a.cast_signed(),
        }
    )*};
}
unsigned!(uint8 u8, uint16 u16, uint32 u32, uint64 u64);

fn float_bits() -> Vec<i64> {
    let limits = [127.5, 255.9, 32768.0, 65520.0, 2147483648.0, 4294967296.0, 9.223372e18, 1.5e19, 1.8446744e19];
    let others = [0.0, 1e-40, 0.1, 0.9, 1.0, 1.003_906_3, 2.5, f32::MAX, f32::INFINITY, f32::NAN];
    limits.into_iter().chain(others).flat_map(|x| [x, -x]).map(|x| x.to_bits().into()).collect()
}

same_as_rust! {
    floats(a: u32, b: u32) in float_bits();
    [
        bits(f(a) + f(b)), bits(f(a) - f(b)), bits(f(a) * f(b)), bits(f(a) / f(b)), bits(f(a) * f(b) + 0.1),
        bits(f(a) + 0.0), bits(f(a) * 0.0), bits(f(a) - f(a)), bits(f(a) * 1e-40), bits(f(a).recip()),
        (-f(a)).to_bits(), f(a).abs().to_bits(), bits(f(a).clamp(-1.0, 2.0)),
        // Adding zero hides which of two zeros was chosen, which Rust leaves open.
        bits(f(a).min(f(b)) + 0.0), bits(f(a).max(f(b)) + 0.0), bits(f(a).max(f32::NEG_INFINITY)),
        f(a) < f(b), f(a) >= f(b), !(f(a) < f(b)), f(a) == f(a), f(a) != f(b),
        { let mut n = 0; while !(f(a) <= f(b)) && n < 2 { n += 1; } n },
        match f(a) { 0.0 => 1, 0.5..=2.5 => 2, _ => 3 },
        f(a).is_nan(), f(a).is_finite(), f(a).is_infinite(), f(a).is_sign_negative(), f(a).is_sign_positive(),
        f(a) as u8, f(a) as i8, f(a) as u16, f(a) as i16, f(a) as u32, f(a) as i32, f(a) as u64, f(a) as i64,
        bits(f16::from_f32(f(a)).to_f32()), bits(bf16::from_f32(f(a)).to_f32()),
        bits(f16::from_bits(b as u16).to_f32()), bits(f32::from(a as i16)),
        (a > b) as u8, (a > b) ^ (a > 5), (a > b) < (a > 5), !(a > b) == (b > 5),
        0xFFFF_FFFF as u64, -1i32 as u32, 300.7 as u8, b'a',
    ]
    fn f(bits: u32) -> f32 { f32::from_bits(bits) }
    fn bits(x: f32) -> u32 { if x.is_nan() { 1 } else { x.to_bits() } }
}
