//! Constant folding, common subexpressions, loop-invariant motion and dead code.
//!
//! Hardware instructions are never moved or dropped: what the author wrote is what a reviewer finds in the C++.

mod dead;
mod peephole;
mod variables;

use asc_ir::{Args, Dtype, Inst, Kernel, Op, Operand, Region, ScalarOp, Type, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

pub use self::dead::remove_dead_code;
use self::peephole::Rewrite;
pub use self::variables::Variables;
use crate::analysis::Ranges;
use crate::exits::falls_through;

/// A round can uncover work for the next; in practice the third finds none.
const MAX_ROUNDS: usize = 4;

pub fn simplify(kernel: &mut Kernel) {
    for _ in 0..MAX_ROUNDS {
        let body = std::mem::take(&mut kernel.body);
        let mut round = Round {
            ranges: Ranges::of_parameters(kernel),
            variables: Variables::of(kernel, &body),
            replacements: SecondaryMap::with_capacity(kernel.values.len()),
            definitions: SecondaryMap::with_capacity(kernel.values.len()),
            available: FxHashMap::default(),
            in_scope: EntitySet::with_capacity(kernel.values.len()),
            reshaped: false,
            kernel,
        };
        for param in &round.kernel.params {
            round.in_scope.insert(param.value);
        }
        let body = round.region(body);
        let reshaped = round.reshaped;
        kernel.body = body;
        remove_dead_code(kernel);
        if !reshaped {
            break;
        }
    }
    if variables::reload_before_stores(kernel) {
        remove_dead_code(kernel);
    }
}

/// One forward walk.
struct Round<'a> {
    kernel: &'a mut Kernel,
    ranges: Ranges,
    variables: Variables,
    replacements: SecondaryMap<Value, Option<Operand>>,
    definitions: SecondaryMap<Value, Option<(Op, Args)>>,
    /// The last value that each pure computation gave, which may have gone out of scope.
    available: FxHashMap<(Op, Args, Type), Value>,
    in_scope: EntitySet<Value>,
    /// Whether a branch, loop or variable changed, which another round may profit from.
    reshaped: bool,
}

impl Round<'_> {
    fn region(&mut self, region: Region) -> Region {
        let mut result = Region::with_capacity(region.len());
        let mark = self.variables.mark();
        self.append(region, &mut result);
        self.variables.forget_since(mark);
        for &value in result.iter().flat_map(|inst| &inst.results) {
            self.in_scope.remove(value);
        }
        result
    }

    fn append(&mut self, region: Region, result: &mut Region) {
        for mut inst in region {
            for arg in &mut inst.args {
                *arg = arg.as_value().and_then(|value| self.replacements[value]).unwrap_or(*arg);
            }
            match inst.op {
                Op::If => self.branch(inst, result),
                Op::For { .. } | Op::Loop(_) => self.repetition(inst, result),
                _ => result.extend(self.operation(inst)),
            }
            if !falls_through(result) {
                break;
            }
        }
    }

    fn is_usable(&self, operand: Operand) -> bool {
        operand.as_value().is_none_or(|value| self.in_scope.contains(value))
    }

    fn replace(&mut self, value: Value, with: Operand) -> Option<Inst> {
        self.replacements[value] = Some(with);
        if let Some(survivor) = with.as_value() {
            let (old, kept) = (&self.kernel.values[value], &self.kernel.values[survivor]);
            let is_parameter = self.kernel.params.iter().any(|param| param.value == survivor);
            if kept.name.is_none() || (old.is_named_by_author && !kept.is_named_by_author && !is_parameter) {
                self.kernel.values[survivor] = old.clone();
            }
        }
        None
    }

    /// Gives the operation back, unless something simpler stands in for it.
    fn operation(&mut self, mut inst: Inst) -> Option<Inst> {
        if inst.op == Op::Pick
            && inst.args[0].as_int().is_none()
            && let Some(var) = self.array_of(&inst.args[1..])
        {
            inst.op = Op::Load(var);
            inst.args.truncate(1);
        }
        match inst.op {
            Op::Check(_) if inst.args[0].as_int() == Some(1) => return None,
            Op::Store(var) => self.variables.stored(var, &inst.args),
            Op::Load(var) => {
                let known =
                    self.variables.known(var, &inst.args).into_iter().flatten().find(|&known| self.is_usable(known));
                if let Some(known) = known {
                    let is_reload =
                        known.as_value().is_some_and(|value| matches!(self.definitions[value], Some((Op::Load(_), _))));
                    if !is_reload {
                        self.reshaped = true;
                        let (var, loaded) = (&self.kernel.vars[var], &mut self.kernel.values[inst.results[0]]);
                        loaded.name = loaded.name.take().or_else(|| var.name.clone().filter(|_| var.len.is_none()));
                    }
                    return self.replace(inst.results[0], known);
                }
                self.variables.loaded(var, &inst.args, inst.results[0]);
                self.definitions[inst.results[0]] = Some((inst.op.clone(), inst.args.clone()));
            }
            _ if inst.is_pure() => {
                let value = inst.results[0];
                while let Some(rewrite) = self.peephole(&inst) {
                    match rewrite {
                        Rewrite::Operand(operand) => return self.replace(value, operand),
                        Rewrite::Operation(op, args) => (inst.op, inst.args) = (op, args),
                    }
                }
                let key = (inst.op.clone(), inst.args.clone(), self.kernel.values[value].ty);
                if let Some(&earlier) = self.available.get(&key).filter(|&&earlier| self.in_scope.contains(earlier)) {
                    return self.replace(value, earlier.into());
                }
                self.definitions[value] = Some((key.0.clone(), key.1.clone()));
                self.available.insert(key, value);
            }
            _ => {}
        }
        self.ranges.define(self.kernel, &inst);
        for &value in &inst.results {
            self.in_scope.insert(value);
        }
        Some(inst)
    }

    fn branch(&mut self, mut inst: Inst, result: &mut Region) {
        if let Some(condition) = inst.args[0].as_int() {
            self.reshaped = true;
            return self.append(inst.regions.swap_remove(usize::from(condition == 0)), result);
        }
        inst.regions = inst.regions.into_iter().map(|arm| self.region(arm)).collect();
        if inst.regions[0].is_empty() && !inst.regions[1].is_empty() {
            let negated = self.kernel.new_value(Type::Scalar(Dtype::Bool));
            result.extend(
                self.operation(Inst::new(Op::Scalar(ScalarOp::Not), [inst.args[0]], inst.site).defining(negated)),
            );
            inst.args[0] = self.replacements[negated].unwrap_or(negated.into());
            inst.regions.swap(0, 1);
        }
        result.push(inst);
    }

    fn repetition(&mut self, mut inst: Inst, result: &mut Region) {
        if let [start, end, _] = inst.args[..]
            && (start == end || self.ranges.get(start).least >= self.ranges.get(end).most)
        {
            self.reshaped = true;
            return;
        }
        let mut body = std::mem::take(&mut inst.regions[0]);
        self.variables.forget_stored_in(&body);
        self.ranges.define(self.kernel, &inst);
        inst.results.iter().for_each(|&counter| _ = self.in_scope.insert(counter));
        body = self.region(body);
        inst.results.iter().for_each(|&counter| _ = self.in_scope.remove(counter));
        if matches!(body.last(), Some(Inst { op: Op::Continue(_), .. })) {
            body.pop();
        }
        for step in body {
            let is_invariant = step.used_values().all(|value| self.in_scope.contains(value));
            if is_invariant && step.is_speculable(|value| self.kernel.values[value].ty.dtype()) {
                self.in_scope.insert(step.results[0]);
                result.push(step);
            } else {
                inst.regions[0].push(step);
            }
        }
        result.push(inst);
    }
}
