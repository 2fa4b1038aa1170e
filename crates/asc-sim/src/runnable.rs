//! Whether IR from anywhere can be turned into machine code.
//!
//! A [`Kernel`] is plain data, which may come from a file or have been put together by hand. Code is generated on the
//! faith that it is well formed, so that is checked first. Whether it is right is left to the sanitizer.

use asc_ir::chip::UB_BYTES;
use asc_ir::{Diagnostic, Dtype, Inst, Kernel, Label, Op, Operand, Role, Scalar, ScalarOp, Space, Type};
use rustc_hash::FxHashSet;

/// No array that the device's stack could hold has more elements.
const LONGEST_ARRAY: u32 = 1 << 16;

type Verdict = Result<(), &'static str>;

fn require(holds: bool, complaint: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint) }
}

/// Checks that a kernel has the form that the passes leave.
///
/// # Errors
/// With the first way in which it does not.
pub fn check_runnable(kernel: &Kernel) -> Result<(), Box<Diagnostic>> {
    let refusal = |reason: &str| {
        let refusal = Diagnostic::new(format!("the IR of `{}` cannot be run: {reason}", kernel.name.escape_debug()));
        Box::new(refusal.help("only what `asc_codegen::compile` has returned can be"))
    };
    // The verifier takes these for granted.
    check_tables(kernel).and_then(|()| check_region(kernel, &kernel.body, None)).map_err(refusal)?;
    check_contract(kernel).map_err(refusal)?;
    match asc_ir::verify(kernel).first() {
        Some(malformed) => Err(refusal(malformed.message.trim_start_matches("internal error: "))),
        None => Ok(()),
    }
}

fn check_tables(kernel: &Kernel) -> Verdict {
    // It goes into the names of files, and into `#include` lines.
    let is_plain = |letter: char| letter == '_' || letter.is_ascii_alphanumeric() || !letter.is_ascii();
    require(kernel.name.chars().all(is_plain), "its name is not an identifier")?;
    require(kernel.errors.is_empty(), "it has mistakes")?;
    let are_called_in_order = kernel.sites.iter().all(|(site, info)| info.caller < Some(site));
    require(kernel.sites.is_valid(Kernel::ORIGIN) && are_called_in_order, "its source locations are damaged")?;
    let are_short = kernel.vars.values().filter_map(|var| var.len).all(|len| len <= LONGEST_ARRAY);
    require(are_short, "an array is too long")?;
    for (offset, buffer) in kernel.placed_buffers() {
        let fits = buffer.capacity <= UB_BYTES && u64::from(offset) + buffer.bytes() <= UB_BYTES;
        require(fits, "a buffer lies beyond the Unified Buffer")?;
    }
    let mut values = FxHashSet::default();
    kernel.params.iter().try_for_each(|param| {
        let ty =
            if param.role == Role::Scalar { Type::Scalar(param.dtype) } else { Type::View(Space::Global, param.dtype) };
        let is_typed = kernel.values.get(param.value).is_some_and(|value| value.ty == ty);
        require(is_typed && values.insert(param.value), "a parameter does not match its value")
    })
}

fn exists(kernel: &Kernel, operand: Operand) -> bool {
    match operand {
        Operand::Const(scalar) => scalar == Scalar::from_bits(scalar.dtype(), scalar.bits()),
        Operand::Value(value) => kernel.values.is_valid(value),
    }
}

fn check_references(kernel: &Kernel, inst: &Inst) -> Verdict {
    let mut operands = inst.args.iter().copied().chain(inst.results.iter().map(|&result| result.into()));
    let is_known = match inst.op {
        Op::Load(var) | Op::Store(var) => kernel.vars.is_valid(var),
        Op::Alloc(buffer) => kernel.buffers.is_valid(buffer),
        _ => true,
    };
    let all_exist = is_known && kernel.sites.is_valid(inst.site) && operands.all(|operand| exists(kernel, operand));
    require(all_exist, "an operation refers to something that does not exist")
}

fn check_region(kernel: &Kernel, region: &[Inst], innermost: Option<Label>) -> Verdict {
    region.iter().try_for_each(|inst| {
        check_references(kernel, inst)?;
        let is_final = match inst.op {
            Op::Block(_) | Op::CoreCount => false,
            Op::Break(label) | Op::Continue(label) => Some(label) == innermost,
            Op::Alloc(buffer) => kernel.buffers[buffer].offset.is_some(),
            _ => true,
        };
        require(is_final, "it has not been through the passes")?;
        let makes_bool = |result| kernel.values[result].ty == Type::Scalar(Dtype::Bool);
        let forges_bool = inst.op == Op::Scalar(ScalarOp::Bitcast) && inst.results.iter().copied().any(makes_bool);
        require(!forges_bool, "it takes bits for a `bool`")?;
        inst.regions.iter().try_for_each(|inner| check_region(kernel, inner, inst.loop_label().or(innermost)))
    })
}

fn check_contract(kernel: &Kernel) -> Verdict {
    const DAMAGED: &str = "its launch contract is damaged";
    let contract = &kernel.contract;
    let mut known: FxHashSet<_> = kernel.scalar_params().map(|param| param.value).collect();
    for step in &contract.steps {
        check_references(kernel, step)?;
        let arity = match step.op {
            Op::Scalar(op) => op.arity(),
            Op::Select => 3,
            Op::BlockCount | Op::CoreCount => 0,
            _ => return Err(DAMAGED),
        };
        let has_operands = step.args.len() == arity && step.used_values().all(|value| known.contains(&value));
        require(has_operands && step.results.len() == 1 && known.insert(step.results[0]), DAMAGED)?;
    }
    let is_known = |operand: Operand, dtype| {
        operand.as_value().is_none_or(|value| known.contains(&value)) && kernel.type_of(operand) == Type::Scalar(dtype)
    };
    let mut counts = kernel.params.iter().flat_map(|param| &param.shape).chain(&contract.blocks);
    require(counts.all(|&count| is_known(count, Dtype::U64)), DAMAGED)?;
    let mut requirements = contract.requirements.iter();
    require(requirements.all(|each| is_known(each.condition, Dtype::Bool) && kernel.sites.is_valid(each.site)), DAMAGED)
}
