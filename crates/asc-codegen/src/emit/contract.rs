//! The launch contract as C++ for the host. It comes to what [`Kernel::plan_launch`] does.
//!
//! The kernel's own expressions cannot serve here: they are simplified on the ground that the contract holds.

use asc_ir::chip::MAX_BLOCKS;
use asc_ir::{ContractError, Dtype, Inst, Kernel, MAX_TENSOR_ELEMENTS, Op, Operand, Role, ScalarOp, Value};
use rustc_hash::FxHashMap;

use super::names::Names;
use super::scalar_type;
use super::text::{Text, string_literal};

/// The type of a number on the host. C has no 16-bit floats, so they travel as their bits.
pub fn host_type(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::F16 => scalar_type(Dtype::U16),
        Dtype::F64 => "double",
        _ => scalar_type(dtype),
    }
}

/// The functions that a launcher may call, by name. Not every host compiler has a 16-bit float of its own.
const HELPERS: [(&str, &str); 4] = [
    (
        "SameBits",
        "template <typename To, typename From> To SameBits(From value)
{
    To bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}",
    ),
    (
        "IsLarger",
        "// An empty dimension counts as 1, since the kernel was compiled for a limit on each.
template <int rank> bool IsLarger(const uint64_t (&dims)[rank], uint64_t limit)
{
    for (const uint64_t dim : dims) {
        if (dim > limit) return true;
        limit /= dim == 0 ? 1 : dim;
    }
    return false;
}",
    ),
    (
        "FromHalfBits",
        "inline float FromHalfBits(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float sign = bits >> 15 ? -1.0f : 1.0f;
    if (exponent == 31) return fraction == 0 ? sign * __builtin_inff() : __builtin_nanf(\"\");
    return sign * (exponent == 0 ? __builtin_ldexpf(fraction, -24) : __builtin_ldexpf(1024 + fraction, exponent - 25));
}",
    ),
    (
        "ToHalfBits",
        "inline uint16_t ToHalfBits(float value)
{
    const float size = __builtin_fabsf(value);
    const int sign = __builtin_signbit(value) ? 0x8000 : 0;
    if (!(size < 65520.0f)) return sign | (size == size ? 0x7C00 : 0x7E00);
    const int exponent = size < 0x1p-14f ? -14 : __builtin_ilogbf(size);
    return sign | ((exponent + 14) * 1024 + int(__builtin_nearbyintf(__builtin_ldexpf(size, 10 - exponent))));
}",
    ),
];

/// The definitions of those that `functions` mentions.
pub fn helpers_of(functions: &str) -> String {
    let used: Vec<_> = HELPERS.into_iter().filter(|(name, _)| functions.contains(name)).map(|(_, text)| text).collect();
    if used.is_empty() { String::new() } else { format!("namespace {{\n{}\n}}  // namespace\n\n", used.join("\n\n")) }
}

/// A C++ constant or literal.
#[derive(Clone)]
struct Computed {
    value: String,
    /// The condition under which Rust would have panicked on the way to it, if there is one.
    traps: Option<String>,
}

/// Writes the body of a function that returns why a launch is refused, or else fills in `sizes`.
pub struct ContractWriter<'a> {
    kernel: &'a Kernel,
    names: &'a mut Names,
    text: &'a mut Text,
    steps: FxHashMap<Value, &'a Inst>,
    known: FxHashMap<Value, Computed>,
    cores: &'a str,
    blocks: String,
}

impl<'a> ContractWriter<'a> {
    /// The scalar parameters must have their names.
    pub fn new(kernel: &'a Kernel, names: &'a mut Names, text: &'a mut Text, cores: &'a str) -> Self {
        let steps = kernel.contract.steps.iter().map(|step| (step.results[0], step)).collect();
        let plain = |value| (value, Computed { value: names.value(value).to_owned(), traps: None });
        let known = kernel.scalar_params().map(|param| plain(param.value)).collect();
        Self { kernel, names, text, steps, known, cores, blocks: format!("uint64_t{{{cores}}}") }
    }

    pub fn write(mut self, sizes: &str) {
        let kernel = self.kernel;
        let blocks = kernel.contract.blocks.map(|blocks| self.compute(blocks));
        blocks.iter().for_each(|blocks| self.blocks = blocks.value.clone());
        // Conditions come first: one of them may be what rules out a division by zero.
        for requirement in &kernel.contract.requirements {
            let condition = self.checked(requirement.condition);
            let unmet = ContractError::Unmet { text: requirement.text.clone(), site: requirement.site };
            self.refuse_if(&format!("!{condition}"), &unmet.to_string());
        }
        kernel.contract.blocks.map(|blocks| self.checked(blocks));
        let blocks = self.blocks.clone();
        self.refuse_if(&format!("{blocks} > {MAX_BLOCKS}"), &format!("a launch has at most {MAX_BLOCKS} blocks"));
        if kernel.syncs_cores() {
            let reason = "it has a barrier across cores, which would hang with more blocks than cores";
            self.refuse_if(&format!("{blocks} > {}", self.cores), reason);
        }
        for param in kernel.params.iter().filter(|param| param.role != Role::Scalar) {
            let dims: Vec<_> = param.shape.iter().map(|&dim| self.checked(dim)).collect();
            if !dims.is_empty() {
                let is_too_large = format!("IsLarger({{{}}}, {MAX_TENSOR_ELEMENTS:#X})", dims.join(", "));
                self.refuse_if(&is_too_large, &ContractError::TooLarge(param.name.clone()).to_string());
            }
            let factors = [dims, vec![param.dtype.size().to_string()]].concat();
            self.text.line(&format!("{sizes}->{}_bytes = {};", self.names.value(param.value), factors.join(" * ")));
        }
        self.text.line(&format!("{sizes}->blocks = static_cast<uint32_t>({blocks});"));
        self.text.line("return nullptr;");
    }

    fn refuse_if(&mut self, condition: &str, reason: &str) {
        let message = string_literal(&format!("cannot launch `{}`: {reason}", self.kernel.name));
        self.text.open(&format!("if ({condition})"));
        self.text.line(&format!("return \"{message}\";"));
        self.text.close("}");
    }

    /// An operand that the launch depends on.
    fn checked(&mut self, operand: Operand) -> String {
        let Computed { value, traps } = self.compute(operand);
        traps.inspect(|traps| self.refuse_if(traps, "a division in its launch contract is by zero, or overflows"));
        value
    }

    /// Defines a step when it is first needed. One that would trap is given a value all the same, since it may stand in
    /// the arm of an `if` that is not taken.
    fn compute(&mut self, operand: Operand) -> Computed {
        let value = match operand {
            Operand::Value(value) => value,
            Operand::Const(scalar) => return Computed { value: literal(scalar), traps: None },
        };
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let (step, info) = (self.steps[&value], &self.kernel.values[value]);
        let args: Vec<_> = step.args.iter().map(|&arg| self.compute(arg)).collect();
        let (dtype, mut traps) = (info.ty.dtype(), Vec::new());
        let mut result = match (&step.op, &args[..]) {
            (Op::CoreCount, _) => self.cores.to_owned(),
            (Op::BlockCount, _) => self.blocks.clone(),
            (Op::Select, [condition, a, b]) => {
                traps.extend(condition.traps.clone());
                if a.traps.is_some() || b.traps.is_some() {
                    let [a, b] = [a, b].map(|arm| arm.traps.as_deref().unwrap_or("false"));
                    traps.push(format!("({} ? {a} : {b})", condition.value));
                }
                format!("{} ? {} : {}", condition.value, a.value, b.value)
            }
            (&Op::Scalar(op), _) => {
                let (a, b) = (&args[0].value, &args[args.len() - 1].value);
                traps.extend(args.iter().filter_map(|arg| arg.traps.clone()));
                if op.may_trap(&step.args, dtype) {
                    traps.push(format!("{b} == 0"));
                    let least = literal(asc_ir::Scalar::from_int(dtype, dtype.limits().0));
                    traps.extend(dtype.is_signed().then(|| format!("({b} == -1 && {a} == {least})")));
                }
                operation(op, a, b, self.kernel.type_of(step.args[0]).dtype(), dtype)
            }
            _ => unreachable!("the builder admits nothing else to a contract"),
        };
        let fallback = if dtype == Dtype::Bool { "condition" } else { "value" };
        let name = self.names.declare(info.name.as_deref().unwrap_or(fallback));
        let traps = (!traps.is_empty()).then(|| {
            let flag = self.names.declare(&format!("{name}_traps"));
            self.text.line(&format!("const bool {flag} = {};", traps.join(" || ")));
            result = format!("{flag} ? 0 : {result}");
            flag
        });
        self.text.line(&format!("const {} {name} = {result};", host_type(dtype)));
        self.known.entry(value).or_insert(Computed { value: name, traps }).clone()
    }
}

fn literal(scalar: asc_ir::Scalar) -> String {
    let (dtype, bits) = (scalar.dtype(), scalar.bits());
    match dtype {
        Dtype::Bool => scalar.to_string(),
        Dtype::F16 | Dtype::BF16 => format!("uint16_t{{{bits:#X}}}"),
        Dtype::F32 | Dtype::F64 => {
            format!("SameBits<{}>({}{{{bits:#X}}})", host_type(dtype), host_type(dtype.unsigned()))
        }
        Dtype::U64 => format!("{bits}UL"),
        _ if scalar.as_int() == i64::MIN.into() => "INT64_MIN".into(),
        _ => format!("{}{{{scalar}}}", host_type(dtype)),
    }
}

/// An expression that gives the result once it is converted to `to`. Each operand is a name or a literal.
fn operation(op: ScalarOp, a: &str, b: &str, from: Dtype, to: Dtype) -> String {
    use ScalarOp::*;
    // Integers are computed in 64 unsigned bits, where C++ wraps as Rust does.
    let wide =
        |text: &str| if from == Dtype::U64 || from.is_float() { text.into() } else { format!("uint64_t({text})") };
    let wrapping = |symbol: &str| format!("{} {symbol} {b}", wide(a));
    let plain = |symbol: &str| format!("{} {symbol} {}", widened(a, from), widened(b, from));
    let (amount, unsigned) = (format!("({b} & {})", from.bits() - 1), format!("{}({a})", host_type(from.unsigned())));
    match op {
        Add => wrapping("+"),
        Sub => wrapping("-"),
        Mul => wrapping("*"),
        Div => plain("/"),
        Rem => plain("%"),
        DivCeil => format!("{a} / {b} + ({a} % {b} != 0)"),
        NextMultipleOf => format!("({} / {b} + ({a} % {b} != 0)) * {b}", wide(a)),
        Min => format!("{a} < {b} ? {a} : {b}"),
        Max => format!("{a} > {b} ? {a} : {b}"),
        And => plain("&"),
        Or => plain("|"),
        Xor => plain("^"),
        Shl => format!("{} << {amount}", wide(a)),
        Shr => format!("{a} >> {amount}"),
        Neg => format!("-{}", wide(a)),
        Not => format!("{}{a}", if to == Dtype::Bool { '!' } else { '~' }),
        CountOnes => format!("__builtin_popcountll({unsigned})"),
        LeadingZeros => format!("({a} == 0 ? 64 : __builtin_clzll({unsigned})) - {}", 64 - from.bits()),
        Eq => plain("=="),
        Ne => plain("!="),
        Lt => plain("<"),
        Le => plain("<="),
        Gt => plain(">"),
        Ge => plain(">="),
        Bitcast => format!("SameBits<{}>({a})", host_type(to)),
        Cast => cast(&widened(a, from), from, to),
    }
}

/// The number that a 16-bit float's bits stand for, or any other operand as it is.
fn widened(operand: &str, dtype: Dtype) -> String {
    match dtype {
        Dtype::F16 => format!("FromHalfBits({operand})"),
        Dtype::BF16 => format!("SameBits<float>(uint32_t{{{operand}}} << 16)"),
        _ => operand.to_owned(),
    }
}

fn cast(a: &str, from: Dtype, to: Dtype) -> String {
    match to {
        Dtype::F16 => format!("ToHalfBits(float({a}))"),
        Dtype::BF16 => {
            let bits = format!("SameBits<uint32_t>(float({a}))");
            format!("({a} != {a} ? {bits} | 0x400000 : {bits} + 0x7FFF + ({bits} >> 16 & 1)) >> 16")
        }
        _ if from.is_float() && !to.is_float() => {
            let (least, most) = to.limits();
            let [low, high] = [least, most].map(|limit| literal(asc_ir::Scalar::from_int(to, limit)));
            let within = format!("{}({a})", host_type(to));
            format!("{a} != {a} ? 0 : {a} <= {least}.0 ? {low} : {a} >= {}.0 ? {high} : {within}", most + 1)
        }
        _ => a.to_owned(),
    }
}
