//! Drops the checks that cannot fail and the minimums that change nothing, and guards each number that might not fit
//! its instruction's field.
//!
//! The C++ passes a `usize` to a narrower parameter, and the vendor's headers then mask it to the hardware's field. A
//! number that is too large would not fail there, but would stand for another one.

use asc_ir::instruction::ParamKind;
use asc_ir::{Call, Dtype, Inst, Kernel, Op, Operand, Region, ScalarOp, Site, Type, Value, Var};
use cranelift_entity::SecondaryMap;

use crate::analysis::{Interval, Part, Proofs, Prover, Ranges};
use crate::exits::falls_through;
use crate::simplify::Variables;

pub fn guard_numbers(kernel: &mut Kernel) -> Proofs {
    let (ranges, mut stores) = (Ranges::of(kernel), SecondaryMap::<Var, Vec<Interval>>::new());
    asc_ir::walk(&kernel.body, &mut |inst| {
        if let Op::Store(var) = inst.op {
            stores[var].push(ranges.get(inst.args[0]));
        }
    });
    let (body, prover) = (std::mem::take(&mut kernel.body), Prover::new(kernel));
    let (variables, contents, replacements, parts) = Default::default();
    let mut walk = Walk { kernel, prover, variables, contents, replacements, parts };
    for (var, stores) in stores.iter() {
        walk.contents[var] = Contents::of(stores);
    }
    walk.kernel.body = walk.region(body, None);
    Proofs { prover: walk.prover, parts: walk.parts }
}

/// What one variable may hold.
#[derive(Clone, Default)]
struct Contents {
    /// Covers the stores that the walk has passed.
    passed: Option<Interval>,
    /// Roughly covers the last store, the last two, and so on for as many as are still ahead.
    ahead: Vec<Interval>,
}

impl Contents {
    fn of(stores: &[Interval]) -> Self {
        let mut ahead: Vec<Interval> = Vec::with_capacity(stores.len());
        for &store in stores.iter().rev() {
            ahead.push(ahead.last().map_or(store, |later| later.hull(store)));
        }
        Self { passed: None, ahead }
    }

    fn pass_store(&mut self, stored: Interval) {
        self.ahead.pop();
        self.passed = Some(self.passed.map_or(stored, |passed| passed.hull(stored)));
    }

    fn range(&self) -> Option<Interval> {
        self.passed.into_iter().chain(self.ahead.last().copied()).reduce(Interval::hull)
    }
}

/// The outcome of a branch's condition that leads into a region.
struct Outcome {
    condition: Operand,
    truth: bool,
}

struct Walk<'a> {
    kernel: &'a mut Kernel,
    prover: Prover,
    variables: Variables,
    contents: SecondaryMap<Var, Contents>,
    replacements: SecondaryMap<Value, Option<Operand>>,
    parts: SecondaryMap<Value, Option<Box<Part>>>,
}

impl Walk<'_> {
    fn region(&mut self, region: Region, entered_if: Option<Outcome>) -> Region {
        let (assumed, learned) = (self.prover.mark(), self.variables.mark());
        if let Some(Outcome { condition, truth }) = entered_if {
            self.prover.assume(self.kernel, condition, truth);
        }
        let mut result = Region::with_capacity(region.len());
        region.into_iter().for_each(|inst| self.statement(inst, &mut result));
        self.prover.forget_since(assumed);
        self.variables.forget_since(learned);
        result
    }

    fn statement(&mut self, mut inst: Inst, result: &mut Region) {
        for arg in &mut inst.args {
            *arg = arg.as_value().and_then(|value| self.replacements[value]).unwrap_or(*arg);
        }
        self.prover.define(self.kernel, &inst);
        match inst.op {
            Op::Scalar(op @ (ScalarOp::Min | ScalarOp::Max)) => {
                self.replacements[inst.results[0]] = self.settled_choice(op, inst.args[0], inst.args[1]);
            }
            Op::Check(_) | Op::Guard if self.prover.shows(self.kernel, inst.args[0], true) => return,
            Op::Check(_) | Op::Guard => self.prover.assume(self.kernel, inst.args[0], true),
            Op::Call(call) => self.guard_arguments(&inst, call, result),
            Op::If => self.branch(&mut inst),
            Op::For { .. } | Op::Loop(_) => {
                self.variables.forget_stored_in(&inst.regions[0]);
                inst.regions[0] = self.region(std::mem::take(&mut inst.regions[0]), None);
            }
            Op::Slice => {
                let [offset, len] = [1, 2].map(|position| self.prover.polynomial(inst.args[position]));
                self.parts[inst.results[0]] = Some(Box::new(Part { offset, len }));
            }
            Op::Load(var) if !self.kernel.vars[var].ty.is_view() => self.load(var, &inst),
            Op::Store(var) if !self.kernel.vars[var].ty.is_view() => {
                self.contents[var].pass_store(self.prover.range(inst.args[0]));
                self.variables.holds(var, &inst.args[1..], Some(inst.args[0]));
            }
            _ => {}
        }
        result.push(inst);
    }

    /// The operand that a minimum or maximum always gives.
    fn settled_choice(&self, op: ScalarOp, a: Operand, b: Operand) -> Option<Operand> {
        let [lesser, greater] =
            [[b, a], [a, b]].into_iter().find(|&[lower, upper]| self.shows_at_most(lower, upper))?;
        Some(if op == ScalarOp::Min { lesser } else { greater })
    }

    fn branch(&mut self, inst: &mut Inst) {
        let condition = inst.args[0];
        for (arm, truth) in inst.regions.iter_mut().zip([true, false]) {
            *arm = self.region(std::mem::take(arm), Some(Outcome { condition, truth }));
        }
        // What follows is reached only through an arm that does not jump away.
        let [then, otherwise] = [0, 1].map(|arm| falls_through(&inst.regions[arm]));
        if then != otherwise {
            self.prover.assume(self.kernel, condition, then);
        }
    }

    fn load(&mut self, var: Var, inst: &Inst) {
        let loaded = inst.results[0];
        if let Some(present) = self.variables.present(var, &inst.args) {
            return self.prover.define_as(loaded, present);
        }
        if let Some(range) = self.contents[var].range() {
            self.prover.define_within(loaded, range);
        }
        self.variables.loaded(var, &inst.args, loaded);
    }

    fn guard_arguments(&mut self, inst: &Inst, call: Call, result: &mut Region) {
        for (param, &arg) in call.spec().params.iter().zip(&inst.args) {
            let ParamKind::Number(number) = &param.kind else { continue };
            let (dtype, mut guard) = (self.kernel.type_of(arg).dtype(), Guard { walk: self, site: inst.site, result });
            let [zero, most] = [0, number.most_passed(call)].map(|limit| Operand::int(dtype, limit.into()));
            if guard.walk.prover.range(arg).least < 0 {
                guard.require(ScalarOp::Ge, arg, zero);
            }
            if !guard.walk.shows_at_most(arg, most) {
                guard.require(ScalarOp::Le, arg, most);
            }
            // The headers divide such a count by its unit, and drop the rest.
            let unit = number.multiple(call);
            if unit > 1 && guard.walk.prover.trailing_zeros(arg) < unit.ilog2() {
                let rest = guard.compute(ScalarOp::Rem, [arg, Operand::count(unit)], dtype);
                guard.require(ScalarOp::Eq, rest, zero);
            }
        }
    }

    fn shows_at_most(&self, lower: Operand, upper: Operand) -> bool {
        match self.kernel.type_of(lower).dtype() {
            Dtype::U64 => self.prover.shows_at_most(lower, upper),
            _ => self.prover.range(lower).most <= self.prover.range(upper).least,
        }
    }
}

/// Writes guards before one instruction.
struct Guard<'a, 'kernel> {
    walk: &'a mut Walk<'kernel>,
    site: Site,
    result: &'a mut Region,
}

impl Guard<'_, '_> {
    fn compute(&mut self, op: ScalarOp, args: [Operand; 2], dtype: Dtype) -> Operand {
        let value = self.walk.kernel.new_value(Type::Scalar(dtype));
        let inst = Inst::new(Op::Scalar(op), args, self.site).defining(value);
        self.walk.prover.define(self.walk.kernel, &inst);
        self.result.push(inst);
        value.into()
    }

    fn require(&mut self, test: ScalarOp, a: Operand, b: Operand) {
        let holds = self.compute(test, [a, b], Dtype::Bool);
        self.walk.prover.assume(self.walk.kernel, holds, true);
        self.result.push(Inst::new(Op::Guard, [holds], self.site));
    }
}
