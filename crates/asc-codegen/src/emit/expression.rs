//! Expressions. Each has exactly the C++ type of its value and the meaning that it has in Rust; a plain operator is
//! used wherever the ranges show that it means the same.

use asc_ir::{Dtype, Inst, Op, Operand, Scalar, ScalarOp, Space, Type};

use super::helpers::Helper;
use super::plan::is_alias;
use super::{Emitter, element_type, is_held_as_bits, scalar_type};

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Choice,
    Logical,
    Comparison,
    /// Bitwise operators and shifts, which are always bracketed among others because few readers know their rank.
    Bits,
    Sum,
    Product,
    Prefix,
    Atom,
}

pub struct Expr {
    pub text: String,
    binding: Binding,
}

fn atom(text: String) -> Expr {
    Expr { text, binding: Binding::Atom }
}

fn converted(dtype: Dtype, value: &str) -> Expr {
    atom(format!("static_cast<{}>({value})", scalar_type(dtype)))
}

/// Whether C++ computes it in `int`.
fn is_narrow(dtype: Dtype) -> bool {
    dtype.size() < 4 && dtype != Dtype::Bool && !dtype.is_float()
}

impl Expr {
    fn at_least(self, binding: Binding) -> String {
        if self.binding >= binding { self.text } else { format!("({})", self.text) }
    }

    /// The text, fit to stand before `.` or `[`.
    pub fn bracketed(self) -> String {
        self.at_least(Binding::Atom)
    }

    /// The text, fit to stand beside `<`.
    pub fn comparand(self) -> String {
        self.at_least(Binding::Sum)
    }
}

fn infix(left: Expr, symbol: &str, right: Expr) -> Expr {
    use Binding::*;
    let (binding, left_needs, right_needs) = match symbol {
        "*" | "/" | "%" => (Product, Product, Prefix),
        "+" | "-" => (Sum, Sum, Product),
        "&" | "|" | "^" | "<<" | ">>" => (Bits, Prefix, Prefix),
        "&&" | "||" => (Logical, Comparison, Comparison),
        _ => (Comparison, Sum, Sum),
    };
    let continues_chain =
        binding == Logical && left.binding == Logical && !left.text.contains(if symbol == "&&" { "||" } else { "&&" });
    let left = if continues_chain { left.text } else { left.at_least(left_needs) };
    Expr { text: format!("{left} {symbol} {}", right.at_least(right_needs)), binding }
}

fn prefix(symbol: char, operand: Expr) -> Expr {
    Expr { text: format!("{symbol}{}", operand.bracketed()), binding: Binding::Prefix }
}

/// An integer with no regard to its C++ type, for where the context converts it.
fn plain_integer(scalar: Scalar) -> Expr {
    let value = scalar.as_int();
    let is_pattern = value > 0xFFFF && (value.trailing_zeros() >= 16 || value.trailing_ones() >= 16);
    let digits = if is_pattern { format!("{value:#X}") } else { value.to_string() };
    let text = match scalar.dtype() {
        Dtype::I32 if value == i32::MIN.into() => "INT32_MIN".into(),
        Dtype::I64 if value == i64::MIN.into() => "INT64_MIN".into(),
        _ if i32::try_from(value).is_ok_and(|small| small != i32::MIN) => digits,
        Dtype::U32 => digits + "U",
        Dtype::U64 => digits + "UL",
        _ => digits + "L",
    };
    Expr { binding: if text.starts_with('-') { Binding::Prefix } else { Binding::Atom }, text }
}

impl Emitter<'_> {
    /// An operand of exactly its type.
    pub(super) fn exact(&mut self, operand: Operand) -> Expr {
        match operand {
            Operand::Const(scalar) => self.literal(scalar),
            Operand::Value(value) => match self.plan.inlined(value) {
                Some(inst) => self.expression(inst),
                None => atom(self.names.value(value).to_owned()),
            },
        }
    }

    /// An operand where the context supplies the type, so that an integer needs no suffix or cast.
    pub(super) fn loose(&mut self, operand: Operand) -> Expr {
        match operand {
            Operand::Const(scalar) if scalar.dtype() != Dtype::Bool && !scalar.dtype().is_float() => {
                plain_integer(scalar)
            }
            _ => self.exact(operand),
        }
    }

    /// An operand where a narrow integer may as well be the `int` that C++ computes it in.
    pub(super) fn promoted(&mut self, operand: Operand) -> Expr {
        use ScalarOp::*;
        let dtype = self.kernel.type_of(operand).dtype();
        match operand.as_value().and_then(|value| self.plan.inlined(value)) {
            Some(Inst { op: Op::Scalar(op), args, .. })
                if is_narrow(dtype)
                    && (matches!(op, And | Or | Xor | Shr | Div | Rem)
                        || self.ranges.exact(*op, args, dtype).is_some_and(|range| range.fits(dtype))) =>
            {
                self.scalar(*op, args, dtype, false)
            }
            _ => self.loose(operand),
        }
    }

    fn literal(&mut self, scalar: Scalar) -> Expr {
        let dtype = scalar.dtype();
        let number =
            |text: String| Expr { binding: if text.starts_with('-') { Binding::Prefix } else { Binding::Atom }, text };
        let value = scalar.as_float();
        match dtype {
            Dtype::Bool => atom(scalar.to_string()),
            Dtype::F32 if value.is_finite() && !(value as f32).is_subnormal() => number(format!("{scalar}f")),
            Dtype::F16 if value.is_finite() => converted(dtype, &format!("{scalar}f")),
            _ if is_held_as_bits(dtype) => {
                atom(format!("{}{{{:#X}U}} /* {scalar} */", scalar_type(dtype), scalar.bits()))
            }
            _ if dtype.is_float() => {
                let (bits, pattern) = (scalar_type(dtype.unsigned()), scalar.bits());
                atom(format!(
                    "{}<{}, {bits}>({pattern:#X}U) /* {scalar} */",
                    self.helper(Helper::BitCast),
                    scalar_type(dtype)
                ))
            }
            Dtype::I32 => plain_integer(scalar),
            Dtype::U32 => number(plain_integer(scalar).text.trim_end_matches('U').to_owned() + "U"),
            _ => atom(format!("{}{{{}}}", scalar_type(dtype), plain_integer(scalar).text)),
        }
    }

    /// The right-hand side that computes a pure operation or a load.
    pub(super) fn expression(&mut self, inst: &Inst) -> Expr {
        let ty = self.kernel.values[inst.results[0]].ty;
        match inst.op {
            Op::Scalar(op) => self.scalar(op, &inst.args, ty.dtype(), true),
            Op::Select => {
                let [condition, a, b] = [0, 1, 2].map(|position| inst.args[position]);
                let is_wide = ty.dtype().size() >= 4;
                let condition = self.exact(condition).at_least(Binding::Logical);
                let (a, b) = if is_wide { self.pair(a, b) } else { (self.exact(a), self.exact(b)) };
                let text = format!("{condition} ? {} : {}", a.at_least(Binding::Logical), b.text);
                Expr { text, binding: Binding::Choice }
            }
            Op::BlockIndex => converted(Dtype::U64, "GetBlockIdx()"),
            Op::BlockCount => converted(Dtype::U64, "GetBlockNum()"),
            Op::Slice if is_alias(inst) => self.exact(inst.args[0]),
            Op::Slice => atom(format!("{}[{}]", self.exact(inst.args[0]).bracketed(), self.loose(inst.args[1]).text)),
            Op::Reinterpret => {
                let (view, to) = (self.exact(inst.args[0]), element_type(ty.dtype()));
                atom(match ty {
                    Type::View(Space::Global, _) => {
                        format!("{}<{to}>({})", self.helper(Helper::Reinterpret), view.text)
                    }
                    _ => format!("{}.ReinterpretCast<{to}>()", view.bracketed()),
                })
            }
            Op::Alloc(buffer) => {
                let info = &self.kernel.buffers[buffer];
                let mut offset = info.offset.expect("it was placed").to_string();
                if let Some(&slot) = inst.args.first() {
                    let slot = format!("{} * {}", self.loose(slot).bracketed(), info.slot_bytes());
                    offset = if offset == "0" { slot } else { format!("{offset} + {slot}") };
                }
                let elements = info.slot_bytes() / info.dtype.size() as u64;
                atom(format!("ub.GetWithOffset<{}>({elements}, {offset})", element_type(info.dtype)))
            }
            Op::Load(var) => atom(self.element(var, inst.args.first())),
            _ => unreachable!("{:?} is a statement", inst.op),
        }
    }

    pub(super) fn element(&mut self, var: asc_ir::Var, index: Option<&Operand>) -> String {
        let len = self.kernel.vars[var].len.unwrap_or(1) as usize;
        let index = index.map(|&index| format!("[{}]", self.index(index, len)));
        format!("{}{}", self.names.var(var), index.unwrap_or_default())
    }

    /// An index into an array of `len`, which traps where Rust would panic.
    pub(super) fn index(&mut self, index: Operand, len: usize) -> String {
        let text = self.loose(index).text;
        if self.ranges.get(index).most < len as i128 {
            text
        } else {
            format!("{}({text}, {len})", self.helper(Helper::Index))
        }
    }

    fn may_be(&self, operand: Operand, value: i128) -> bool {
        let range = self.ranges.get(operand);
        (range.least..=range.most).contains(&value)
    }

    /// `text`, which is that of an integer divisor, made to trap on zero.
    fn nonzero(&mut self, divisor: Operand, text: Expr) -> Expr {
        if self.may_be(divisor, 0) { atom(format!("{}({})", self.helper(Helper::NonZero), text.text)) } else { text }
    }

    /// Two operands of one type, of which one may take its type from the other.
    fn pair(&mut self, a: Operand, b: Operand) -> (Expr, Expr) {
        (if b.as_value().is_some() { self.loose(a) } else { self.exact(a) }, self.loose(b))
    }

    pub(super) fn call_helper(&mut self, helper: Helper, dtype: Dtype, args: &[Operand]) -> Expr {
        let is_deduced = args.iter().all(|arg| arg.as_value().is_some());
        let explicit = if is_deduced { String::new() } else { format!("<{}>", scalar_type(dtype)) };
        let mut texts: Vec<_> = args.iter().map(|&arg| self.loose(arg)).collect();
        if matches!(helper, Helper::DivCeil | Helper::NextMultipleOf) {
            let divisor = texts.remove(1);
            texts.push(self.nonzero(args[1], divisor));
        }
        let texts: Vec<_> = texts.into_iter().map(|arg| arg.text).collect();
        atom(format!("{}{explicit}({})", self.helper(helper), texts.join(", ")))
    }

    /// Unless `is_exact`, a narrow result may be left as an `int`.
    fn scalar(&mut self, op: ScalarOp, args: &[Operand], dtype: Dtype, is_exact: bool) -> Expr {
        use ScalarOp::*;
        let (a, b) = (args[0], args[args.len() - 1]);
        let from = self.kernel.type_of(a).dtype();
        let narrowed = |expr: Expr| if is_exact && is_narrow(dtype) { converted(dtype, &expr.text) } else { expr };
        let computed_in = if is_narrow(dtype) { Dtype::I32 } else { dtype };
        // C++ leaves signed overflow undefined.
        let overflows =
            computed_in.is_signed() && !self.ranges.exact(op, args, dtype).is_some_and(|range| range.fits(computed_in));
        let symbol = match op {
            Min => return self.call_helper(Helper::Min, dtype, args),
            Max => return self.call_helper(Helper::Max, dtype, args),
            DivCeil => return self.call_helper(Helper::DivCeil, dtype, args),
            NextMultipleOf => return self.call_helper(Helper::NextMultipleOf, dtype, args),
            Div | Rem if dtype.is_signed() && self.may_be(b, -1) && self.may_be(a, dtype.limits().0) => {
                return self.call_helper(if op == Div { Helper::CheckedDiv } else { Helper::CheckedRem }, dtype, args);
            }
            Add if overflows => return self.call_helper(Helper::WrappingAdd, dtype, args),
            Sub if overflows => return self.call_helper(Helper::WrappingSub, dtype, args),
            Mul if overflows => return self.call_helper(Helper::WrappingMul, dtype, args),
            Neg if overflows => return self.call_helper(Helper::WrappingSub, dtype, &[Operand::int(dtype, 0), a]),
            Neg => return narrowed(prefix('-', self.exact(a))),
            Not => return narrowed(prefix(if dtype == Dtype::Bool { '!' } else { '~' }, self.exact(a))),
            Shl | Shr => return self.shift(op, a, b, overflows, narrowed),
            CountOnes | LeadingZeros => return self.count_bits(op, a, from),
            Cast => return self.cast(a, from, dtype),
            Bitcast if [from, dtype].into_iter().any(|dtype| dtype.is_float() && !is_held_as_bits(dtype)) => {
                return atom(format!(
                    "{}<{}>({})",
                    self.helper(Helper::BitCast),
                    scalar_type(dtype),
                    self.exact(a).text
                ));
            }
            Bitcast => return converted(dtype, &self.exact(a).text),
            And if dtype == Dtype::Bool => "&&",
            Or if dtype == Dtype::Bool => "||",
            Xor if dtype == Dtype::Bool => "!=",
            Add => "+",
            Sub => "-",
            Mul => "*",
            Div => "/",
            Rem => "%",
            And => "&",
            Or => "|",
            Xor => "^",
            Eq => "==",
            Ne => "!=",
            Lt => "<",
            Le => "<=",
            Gt => ">",
            Ge => ">=",
        };
        let (left, right) = if is_narrow(from) { (self.promoted(a), self.promoted(b)) } else { self.pair(a, b) };
        // `!a == b` is a classic slip, which compilers warn of.
        let left = if left.text.starts_with('!') && !matches!(symbol, "&&" | "||") {
            atom(format!("({})", left.text))
        } else {
            left
        };
        let right = if matches!(op, Div | Rem) && !dtype.is_float() { self.nonzero(b, right) } else { right };
        narrowed(infix(left, symbol, right))
    }

    fn shift(
        &mut self,
        op: ScalarOp,
        value: Operand,
        amount: Operand,
        overflows: bool,
        narrowed: impl Fn(Expr) -> Expr,
    ) -> Expr {
        let dtype = self.kernel.type_of(value).dtype();
        let (range, most) = (self.ranges.get(amount), i128::from(dtype.bits()) - 1);
        let amount = match amount.as_int() {
            Some(known) => atom((known & most).to_string()),
            None if range.least >= 0 && range.most <= most => self.exact(amount),
            None => infix(self.exact(amount), "&", atom(most.to_string())),
        };
        if op == ScalarOp::Shl && (overflows || self.ranges.get(value).least < 0) {
            let (helper, value) = (self.helper(Helper::WrappingShl), self.loose(value));
            return atom(format!("{helper}<{}>({}, {})", scalar_type(dtype), value.text, amount.text));
        }
        let value = if is_narrow(dtype) { self.promoted(value) } else { self.exact(value) };
        narrowed(infix(value, if op == ScalarOp::Shl { "<<" } else { ">>" }, amount))
    }

    fn count_bits(&mut self, op: ScalarOp, value: Operand, dtype: Dtype) -> Expr {
        let value = self.exact(value);
        let bits = if dtype.is_signed() { converted(dtype.unsigned(), &value.text) } else { value }.text;
        converted(
            Dtype::U32,
            &match (op, 64 - dtype.bits()) {
                (ScalarOp::CountOnes, _) => format!("ScalarGetCountOfValue<1>({bits})"),
                (_, 0) => format!("ScalarCountLeadingZero({bits})"),
                (_, unused) => format!("ScalarCountLeadingZero({bits}) - {unused}"),
            },
        )
    }

    /// The scalar unit converts floats only to and from `float` and signed integers.
    pub(super) fn cast(&mut self, operand: Operand, from: Dtype, to: Dtype) -> Expr {
        if !from.is_float() && !to.is_float() {
            return converted(to, &self.promoted(operand).text);
        }
        let value = self.exact(operand);
        let float = match from {
            Dtype::F32 => value,
            Dtype::BF16 => atom(format!("{}({})", self.helper(Helper::Bfloat16ToFloat), value.text)),
            _ if from.is_signed() || from == Dtype::F16 => converted(Dtype::F32, &value.text),
            _ if self.ranges.get(operand).fits(Dtype::I64) => {
                converted(Dtype::F32, &converted(Dtype::I64, &value.text).text)
            }
            _ => atom(format!("{}({})", self.helper(Helper::UnsignedToFloat), value.text)),
        };
        match to {
            Dtype::F32 => float,
            Dtype::F16 => converted(to, &float.text),
            Dtype::BF16 => atom(format!("{}({})", self.helper(Helper::FloatToBfloat16), float.text)),
            _ => atom(format!("{}<{}>({})", self.helper(Helper::SaturatingCast), scalar_type(to), float.text)),
        }
    }

    /// The opposite of a condition.
    pub(super) fn negated(&mut self, condition: Operand) -> Expr {
        use ScalarOp::*;
        let inst = condition.as_value().and_then(|value| self.plan.inlined(value));
        match inst.map(|inst| (&inst.op, &inst.args[..])) {
            Some((Op::Scalar(Not), &[inner])) => self.exact(inner),
            Some((&Op::Scalar(test), args))
                if !self.kernel.type_of(args[0]).dtype().is_float() && test.opposite().is_some() =>
            {
                self.scalar(test.opposite().unwrap_or(test), args, Dtype::Bool, true)
            }
            _ => prefix('!', self.exact(condition)),
        }
    }

    /// An operand for a field of type `field`, which braces will not narrow to by themselves.
    pub(super) fn narrowed_to(&mut self, field: Dtype, operand: Operand) -> String {
        let inst = operand.as_value().and_then(|value| self.plan.inlined(value));
        match inst.map(|inst| (&inst.op, inst.args.first())) {
            _ if self.ranges.get(operand).fits(field) && operand.as_value().is_none() => self.loose(operand).text,
            Some((Op::Scalar(ScalarOp::Cast), Some(&source))) if self.kernel.type_of(source).dtype() == field => {
                self.exact(source).text
            }
            _ => converted(field, &self.loose(operand).text).text,
        }
    }
}
