//! The IR as text, for snapshots and `--emit ir`.
//!
//! Values keep the author's names. Unnamed ones are named after their operation, and a repeated name gets a suffix
//! that counts only what is in scope, so that an edit changes few lines.

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::instruction::ParamKind;
use crate::{Inst, Kernel, Label, Op, Operand, Role, Value, Var};

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer {
            kernel: self,
            values: SecondaryMap::new(),
            vars: SecondaryMap::new(),
            uses: FxHashMap::default(),
            scope: Vec::new(),
            labels: Vec::new(),
        };
        printer.kernel(out)
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    values: SecondaryMap<Value, String>,
    vars: SecondaryMap<Var, String>,
    /// How many things in scope have each name.
    uses: FxHashMap<String, u32>,
    scope: Vec<String>,
    labels: Vec<Label>,
}

fn snake_case(name: &str) -> String {
    let mut text = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

impl Printer<'_> {
    fn kernel(&mut self, out: &mut impl Write) -> fmt::Result {
        let kernel = self.kernel;
        let params: Vec<_> = kernel.params.iter().map(|param| self.define(param.value, &param.name)).collect();
        writeln!(out, "kernel {}({}) {{", kernel.name, params.join(", "))?;
        self.contract(out)?;
        for (offset, buffer) in kernel.placed_buffers() {
            let slots = if buffer.slots > 1 { format!(" x {}", buffer.slots) } else { String::new() };
            writeln!(out, "    buffer {}: [{}; {}]{slots} at {offset}", buffer.name, buffer.dtype, buffer.capacity)?;
        }
        self.region(out, &kernel.body, 1)?;
        writeln!(out, "}}")
    }

    fn contract(&mut self, out: &mut impl Write) -> fmt::Result {
        let (kernel, outer) = (self.kernel, self.scope.len());
        writeln!(out, "    contract {{")?;
        kernel.contract.steps.iter().try_for_each(|step| self.inst(out, step, 2))?;
        for param in kernel.params.iter().filter(|param| param.role != Role::Scalar) {
            let role = snake_case(&format!("{:?}", param.role));
            writeln!(out, "        {role} {}[{}]", param.name, self.operands(&param.shape))?;
        }
        for requirement in &kernel.contract.requirements {
            writeln!(out, "        require {}", self.operand(requirement.condition))?;
        }
        if let Some(blocks) = kernel.contract.blocks {
            writeln!(out, "        blocks {}", self.operand(blocks))?;
        }
        self.leave_scope(outer);
        writeln!(out, "    }}")
    }

    fn unique(&mut self, name: &str) -> String {
        let uses = self.uses.entry(name.to_owned()).or_default();
        *uses += 1;
        if *uses == 1 { name.to_owned() } else { format!("{name}.{uses}") }
    }

    fn leave_scope(&mut self, outer: usize) {
        for name in self.scope.drain(outer..) {
            *self.uses.get_mut(&name).expect("it was counted when defined") -= 1;
        }
    }

    fn define(&mut self, value: Value, fallback: &str) -> String {
        let info = &self.kernel.values[value];
        let name = info.name.as_ref().map_or_else(|| format!("%{fallback}"), ToString::to_string);
        self.values[value] = self.unique(&name);
        self.scope.push(name);
        format!("{}: {}", self.values[value], info.ty)
    }

    fn var(&mut self, var: Var, index: &[Operand]) -> String {
        if self.vars[var].is_empty() {
            self.vars[var] = self.unique(&format!("${}", self.kernel.vars[var].name.as_deref().unwrap_or("result")));
        }
        let name = &self.vars[var];
        if index.is_empty() { name.clone() } else { format!("{name}[{}]", self.operands(index)) }
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Const(scalar) => scalar.to_string(),
            Operand::Value(value) => self.values[value].clone(),
        }
    }

    fn operands(&self, operands: &[Operand]) -> String {
        operands.iter().map(|&operand| self.operand(operand)).collect::<Vec<_>>().join(", ")
    }

    fn jump(&self, label: Label) -> String {
        match self.labels.iter().rev().position(|&enclosing| enclosing == label) {
            Some(0) | None => String::new(),
            Some(levels) => format!("{} levels", levels + 1),
        }
    }

    fn region(&mut self, out: &mut impl Write, region: &[Inst], depth: usize) -> fmt::Result {
        let outer = self.scope.len();
        region.iter().try_for_each(|inst| self.inst(out, inst, depth))?;
        self.leave_scope(outer);
        Ok(())
    }

    /// The operation's name, and its operands.
    fn describe(&mut self, inst: &Inst) -> (String, String) {
        let args = self.operands(&inst.args);
        let (name, detail) = match &inst.op {
            Op::Scalar(op) => return (snake_case(&format!("{op:?}")), args),
            &Op::Alloc(buffer) => ("alloc", format!("{} {args}", self.kernel.buffers[buffer].name)),
            &Op::Load(var) => ("load", self.var(var, &inst.args)),
            &Op::Store(var) => ("store", format!("{}, {}", self.var(var, &inst.args[1..]), self.operand(inst.args[0]))),
            Op::Call(call) => {
                let args =
                    call.spec().params.iter().zip(&inst.args).map(|(param, &arg)| match (&param.kind, arg.as_int()) {
                        (ParamKind::Choice(spellings), Some(index)) => spellings[index as usize].to_owned(),
                        _ => self.operand(arg),
                    });
                (call.spec().name, args.collect::<Vec<_>>().join(", "))
            }
            Op::For { depth: 1, .. } => ("for", args),
            Op::For { depth, .. } => ("for", format!("{args} pipelined {depth}")),
            Op::Loop(_) => ("loop", args),
            Op::Block(_) => ("block", args),
            &Op::Break(label) => ("break", self.jump(label)),
            &Op::Continue(label) => ("continue", self.jump(label)),
            Op::Print(pieces) => ("print", format!("{:?} {args}", pieces.join("{}"))),
            Op::Panic(pieces) => ("panic", format!("{:?} {args}", pieces.join("{}"))),
            Op::Check(_) => ("check", self.operand(inst.args[0])),
            Op::SetFlag(event, _) => ("set_flag", format!("{event} {args}")),
            Op::WaitFlag(event, _) => ("wait_flag", format!("{event} {args}")),
            Op::Barrier(pipe) => ("barrier", pipe.to_string()),
            plain => return (snake_case(&format!("{plain:?}")), args),
        };
        (name.to_owned(), detail)
    }

    fn inst(&mut self, out: &mut impl Write, inst: &Inst, depth: usize) -> fmt::Result {
        let (indent, outer) = ("    ".repeat(depth), self.scope.len());
        let (name, detail) = self.describe(inst);
        let results: Vec<_> = inst.results.iter().map(|&result| self.define(result, &name)).collect();
        let assignment = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
        write!(out, "{indent}{}", format!("{assignment}{name} {detail}").trim_end())?;
        if inst.regions.is_empty() {
            return writeln!(out);
        }
        let outer_labels = self.labels.len();
        if let Op::For { label, .. } | Op::Loop(label) | Op::Block(label) = inst.op {
            self.labels.push(label);
        }
        writeln!(out, " {{")?;
        self.region(out, &inst.regions[0], depth + 1)?;
        if let Some(otherwise) = inst.regions.get(1).filter(|region| !region.is_empty()) {
            writeln!(out, "{indent}}} else {{")?;
            self.region(out, otherwise, depth + 1)?;
        }
        self.labels.truncate(outer_labels);
        self.leave_scope(outer);
        writeln!(out, "{indent}}}")
    }
}
