//! A caller's numbers as scalar arguments. One that does not fit its type is refused, where a cast would wrap it,
//! saturate it or make it infinite. A float is rounded as usual.

use asc_ir::{Dtype, Scalar};

/// `value`, if `dtype` is a type of integers that holds it.
pub fn from_int(dtype: Dtype, value: i128) -> Option<Scalar> {
    let (least, most) = dtype.limits();
    let fits = !dtype.is_float() && dtype != Dtype::Bool && (least..=most).contains(&value);
    fits.then(|| Scalar::from_int(dtype, value))
}

/// `value`, if `dtype` is a type of floats and rounding does not take it to infinity.
pub fn from_float(dtype: Dtype, value: f64) -> Option<Scalar> {
    let rounded = dtype.is_float().then(|| Scalar::from_float(dtype, value))?;
    (rounded.as_float().is_finite() == value.is_finite()).then_some(rounded)
}

/// What `text` says, if that fits `dtype`.
pub fn parse(dtype: Dtype, text: &str) -> Option<Scalar> {
    match dtype {
        Dtype::Bool => text.parse().ok().map(Scalar::bool),
        _ if dtype.is_float() => {
            // Digits that are beyond `f64` are read as infinity too.
            let has_digits = text.contains(|letter: char| letter.is_ascii_digit());
            from_float(dtype, text.parse().ok().filter(|value: &f64| value.is_finite() || !has_digits)?)
        }
        _ => from_int(dtype, text.parse().ok()?),
    }
}

/// The numbers that fit, as in "it must be …".
pub fn describe(dtype: Dtype) -> String {
    match dtype {
        Dtype::Bool => "`true` or `false`".to_owned(),
        _ if dtype.is_float() => {
            let most = Scalar::from_bits(dtype, Scalar::from_float(dtype, f64::INFINITY).bits() - 1);
            format!("a number from -{most} to {most}")
        }
        _ => format!("a whole number from {} to {}", dtype.limits().0, dtype.limits().1),
    }
}

#[cfg(test)]
mod tests {
    use Dtype::*;

    use super::*;

    #[test]
    fn what_fits_keeps_its_value() {
        for (dtype, text, value) in [
            (I8, "-128", -128.0),
            (U8, "255", 255.0),
            (U64, "18446744073709551615", u64::MAX as f64),
            (F16, "65519", 65504.0),
            (F16, "-inf", f64::NEG_INFINITY),
            (F32, "3.4028235e38", f32::MAX.into()),
            (Bool, "true", 1.0),
        ] {
            assert_eq!(parse(dtype, text).map(Scalar::as_float), Some(value), "{text} as {dtype}");
        }
        assert!(parse(BF16, "NaN").unwrap().as_float().is_nan());
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for (dtype, texts) in [
            (I8, &["128", "-129", "1.5", "1.0", "true", "NaN", ""][..]),
            (U64, &["-1", "18446744073709551616"]),
            (F16, &["65520", "-65520", "true"]),
            (BF16, &["3.4e38"]),
            (F32, &["3.5e38", "1e400"]),
            (F64, &["-1e400"]),
            (Bool, &["1", "2"]),
        ] {
            texts.iter().for_each(|text| assert_eq!(parse(dtype, text), None, "{text} as {dtype}"));
        }
        assert_eq!(describe(F16), "a number from -65504.0 to 65504.0");
    }
}
