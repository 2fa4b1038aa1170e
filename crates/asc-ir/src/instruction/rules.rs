//! The documented limits on an instruction's numbers. The compiler applies them to constants and the simulator to
//! everything, so both say the same thing.

use std::ops::RangeInclusive;

use super::{CmpMode, Number, ParamKind, RoundMode, Strides};
use crate::chip::UB_BYTES;
use crate::{Call, Diagnostic, Dtype, Form, Opcode};

/// A broken rule, with no place attached yet.
pub type Violation = Box<Diagnostic>;

/// The rounding modes with which `Cast` converts `from` to `to`; none if it cannot.
pub fn cast_modes(from: Dtype, to: Dtype) -> &'static [RoundMode] {
    use RoundMode::*;
    const EXACT: &[RoundMode] = &[NONE];
    const ROUNDED: &[RoundMode] = &[RINT, FLOOR, CEIL, ROUND, TRUNC];
    const ROUNDED_OR_NONE: &[RoundMode] = &[NONE, RINT, FLOOR, CEIL, ROUND, TRUNC];
    const ANY: &[RoundMode] = RoundMode::ALL;
    macro_rules! look_up {
        ($($from_rust:ident $from:ident => $to_rust:ident $to:ident: $modes:ident;)*) => {
            match (from, to) {
                $((Dtype::$from, Dtype::$to) => $modes,)*
                _ => &[],
            }
        };
    }
    crate::cast_table!(look_up)
}

fn broken(message: String, help: Option<&str>) -> Result<(), Violation> {
    Err(Box::new(Diagnostic { help: help.map(str::to_owned), ..Diagnostic::new(message) }))
}

impl Number {
    /// The values that it may take in a given call.
    pub fn range(&self, call: Call) -> RangeInclusive<u64> {
        let lane_bits = u64::from(call.types[0].bits().max(call.types[1].bits()));
        let limit = self.limit_bits.map_or(u64::MAX, |bits| if bits == 0 { lane_bits } else { bits / lane_bits });
        *self.range.start()..=limit.min(*self.range.end())
    }

    /// The most that reaches the hardware whole. C++ and the vendor's headers cut a greater one to its field silently.
    pub fn most_passed(&self, call: Call) -> u64 {
        let most = *self.range(call).end();
        if self.is_within_a_tile { most.min(UB_BYTES) } else { most }
    }

    /// What it must be a multiple of in a given call; a power of two.
    pub fn multiple(&self, call: Call) -> u64 {
        (self.whole_bytes / call.types[0].size() as u64).max(1)
    }
}

impl Call {
    /// Checks the element types and form.
    pub fn check_types(self) -> Result<(), Violation> {
        let spec = self.spec();
        for (class, dtype) in spec.classes.iter().zip(self.types) {
            if !class.contains(dtype) {
                return broken(format!("`{}` does not take {dtype}, only {class}", spec.name), None);
            }
        }
        if self.opcode == Opcode::Cast && cast_modes(self.types[1], self.types[0]).is_empty() {
            return broken(format!("`cast` has no conversion from {} to {}", self.types[1], self.types[0]), None);
        }
        if self.form == Form::Count && matches!(spec.lanes, Some((_, Strides::Copy))) {
            return broken("`copy` has no count form on this chip".into(), None);
        }
        Ok(())
    }

    /// Checks one number against its own range.
    pub fn check_number(self, position: usize, value: u64) -> Result<(), Violation> {
        let spec = self.spec();
        let (name, param) = (spec.name, spec.params[position].name);
        match &spec.params[position].kind {
            ParamKind::Number(number) if !number.range(self).contains(&value) => {
                let (least, most) = number.range(self).into_inner();
                let value = value as i64;
                broken(format!("`{name}` is given {value} for `{param}`, which must be {least} to {most}"), number.help)
            }
            ParamKind::Number(number) if !value.is_multiple_of(number.multiple(self)) => {
                let (bytes, unit) = (value * self.types[0].size() as u64, number.whole_bytes);
                broken(
                    format!(
                        "`{name}` is given {value} elements, {bytes} bytes, but it works in whole units of {unit} bytes"
                    ),
                    Some("the hardware would skip the rest silently; the methods of `Tile` take any length"),
                )
            }
            ParamKind::Choice(spellings) if value as usize >= spellings.len() => {
                broken(format!("`{name}` has no `{param}` numbered {value}"), None)
            }
            _ => Ok(()),
        }
    }

    /// Checks the rules that tie several operands together, as far as `known` gives their values by position.
    #[inline]
    pub fn check_combination(self, known: impl Fn(usize) -> Option<u64>) -> Result<(), Violation> {
        let [t, u] = self.types;
        let name = || self.spec().name;
        match self.opcode {
            Opcode::MrgSort => return check_merge(|field| known(5 + field)),
            Opcode::Cast => {
                let allowed = cast_modes(u, t);
                if let Some(mode) = known(2).map(|mode| RoundMode::ALL[mode as usize]).filter(|m| !allowed.contains(m))
                {
                    return broken(
                        format!("`cast` from {u} to {t} cannot round by {mode:?}, only by {allowed:?}"),
                        None,
                    );
                }
            }
            Opcode::Compare | Opcode::CompareScalar
                if t == Dtype::I32 && known(3).is_some_and(|mode| mode != CmpMode::EQ as u64) =>
            {
                let help = "the comparisons of `Tile` order i32 too";
                return broken(format!("`{}` tests i32 only for equality", name()), Some(help));
            }
            Opcode::DataCopyPadIn | Opcode::DataCopyPadOut | Opcode::DataCopyApart | Opcode::DataCopyAtomic => {
                if let Some(bytes) = known(3).filter(|bytes| bytes & (t.size() as u64 - 1) != 0) {
                    let message =
                        format!("`{}` is given rows of {bytes} bytes, which is no whole number of {t}", name());
                    return broken(message, Some("`block_len` counts bytes"));
                }
                if self.opcode == Opcode::DataCopyPadIn && t.size() == 8 && known(9).is_some_and(|value| value != 0) {
                    return broken(format!("`{}` can pad {t} only with 0", name()), None);
                }
            }
            Opcode::GatherMask | Opcode::GatherMaskBits if known(3) == Some(1) && known(4) == Some(0) => {
                return broken(format!("`{}` needs a `mask` of at least 1 in reduce mode", name()), None);
            }
            _ => {}
        }
        if self.form == Form::Count { Ok(()) } else { self.check_masked(known) }
    }

    fn check_masked(self, known: impl Fn(usize) -> Option<u64>) -> Result<(), Violation> {
        let spec = self.spec();
        let Some((first, _)) = spec.lanes else { return Ok(()) };
        let mask_words = if self.form == Form::Bits { 2 } else { 1 };
        if known(first + mask_words + 1) == Some(0) {
            return broken(
                format!("`{}` is given a destination block stride of 0, which is undefined", spec.name),
                None,
            );
        }
        let lanes = 256 / self.types[0].size().max(self.types[1].size());
        let beyond =
            |word: usize| known(first + word).is_some_and(|bits| u128::from(bits) << (64 * word) >> lanes != 0);
        if self.form == Form::Bits && lanes < 128 && (beyond(0) || beyond(1)) {
            return broken(format!("the mask of `{}` selects lanes beyond the {lanes} of a repeat", spec.name), None);
        }
        Ok(())
    }
}

/// `field` gives the members of `MrgSort4Info`: four lengths, suspension, `valid_bit` and repeats.
fn check_merge(field: impl Fn(usize) -> Option<u64>) -> Result<(), Violation> {
    let (suspends, valid_bit, repeats) = (field(4), field(5), field(6));
    if let Some(other) = valid_bit.filter(|bits| ![3, 7, 15].contains(bits)) {
        let help = "3, 7 and 15 enable the first two, three and four queues; copy a single queue instead";
        return broken(format!("`mrg_sort` is given a `valid_bit` of {other}, which must be 3, 7 or 15"), Some(help));
    }
    let enabled = valid_bit.map_or(2, u64::count_ones) as usize;
    if let Some(queue) = (0..enabled).find(|&queue| field(queue) == Some(0)) {
        let message = format!("queue {} of `mrg_sort` is enabled but empty, whose effect is undocumented", queue + 1);
        return broken(message, Some("move the queues that have records to the front, and lower `valid_bit`"));
    }
    let unequal = (1..4).any(|queue| field(queue).zip(field(0)).is_some_and(|(len, first)| len != first));
    if repeats.is_some_and(|repeats| repeats > 1)
        && (unequal || suspends == Some(1) || valid_bit.is_some_and(|bits| bits != 15))
    {
        return broken("`mrg_sort` can repeat only on four queues of equal length, without suspension".into(), None);
    }
    Ok(())
}
