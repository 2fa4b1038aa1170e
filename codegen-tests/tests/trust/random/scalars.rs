//! The folding rules, the ranges and the prover, against concrete evaluation.
//!
//! A kernel is made for one set of arguments, with the value of everything known. So it can be given conditions that
//! only just hold, from which the passes learn, and claims that only just fail, which they must never prove.

use std::panic::Location;

use asc_ir::builder::Builder;
use asc_ir::{Dtype, Inst, Kernel, Op, Operand, Region, Role, Scalar, ScalarOp, Type, Var};

use super::choices::{Choices, for_many};
use super::interpret::interpret;

const INTEGERS: [Dtype; 8] = {
    use Dtype::*;
    [U64, I64, U32, I32, U16, I16, U8, I8]
};
const TESTS: [ScalarOp; 6] = [ScalarOp::Le, ScalarOp::Lt, ScalarOp::Ge, ScalarOp::Gt, ScalarOp::Eq, ScalarOp::Ne];
const MAX_DEPTH: usize = 3;

/// An operand, and what it is in the run that the kernel is made for. In a loop, that is its last iteration.
#[derive(Clone, Copy)]
struct Known {
    operand: Operand,
    value: Scalar,
}

impl Known {
    fn constant(value: Scalar) -> Self {
        Self { operand: Operand::Const(value), value }
    }

    fn int(dtype: Dtype, value: i128) -> Self {
        Self::constant(Scalar::from_int(dtype, value))
    }
}

struct Generator {
    builder: Builder,
    choices: Choices,
    /// The type of most of the arithmetic.
    main: Dtype,
    in_scope: Vec<Known>,
    vars: Vec<(Var, Scalar)>,
    depth: usize,
    /// Set from the first loop on, where values differ between iterations. Guesses still make conditions that are close.
    is_guessing: bool,
    /// What the run is to print before that.
    expected: Vec<Operand>,
    claims: usize,
}

impl Generator {
    fn any(&mut self) -> Known {
        let len = self.in_scope.len();
        // Recent values make long chains, on which the rules meet.
        let back = if self.choices.bool() { self.choices.below(len) } else { self.choices.below(len.min(3)) };
        self.in_scope[len - 1 - back]
    }

    fn of_type(&mut self, dtype: Dtype) -> Known {
        match self.any() {
            _ if self.choices.one_in(4) => Known::constant(self.choices.extreme(dtype)),
            known if known.value.dtype() == dtype => known,
            known => self.apply(ScalarOp::Cast, &[known], dtype),
        }
    }

    /// Sometimes past the builder's own folding, so that the pass has to do it.
    fn apply(&mut self, op: ScalarOp, args: &[Known], dtype: Dtype) -> Known {
        let value = op.evaluate(&Vec::from_iter(args.iter().map(|arg| arg.value)), dtype).expect("it does not trap");
        let operands: Vec<_> = args.iter().map(|arg| arg.operand).collect();
        let operand = match self.choices.one_in(4) {
            true => self.builder.compute(Op::Scalar(op), &operands, Type::Scalar(dtype)),
            false => self.builder.scalar(op, &operands, dtype),
        };
        Known { operand, value }
    }

    fn arithmetic(&mut self) {
        use ScalarOp::*;
        let dtype = if self.choices.one_in(8) { self.choices.pick(&INTEGERS) } else { self.main };
        let (a, mut b) = (self.of_type(dtype), self.of_type(dtype));
        let common = [Add, Sub, Mul, Add, Sub, Mul, Min, Max, Div];
        let others = [Rem, DivCeil, NextMultipleOf, And, Or, Xor, Shl, Shr, Not, Neg, CountOnes, LeadingZeros, Bitcast];
        let op = if self.choices.one_in(3) { self.choices.pick(&others) } else { self.choices.pick(&common) };
        if matches!(op, Div | Rem | DivCeil | NextMultipleOf) {
            b = self.apply(Max, &[b, Known::int(dtype, 1)], dtype);
        }
        let result = match op {
            DivCeil | NextMultipleOf if dtype.is_signed() => return,
            Neg if !dtype.is_signed() => return,
            CountOnes | LeadingZeros => self.apply(op, &[a], Dtype::U32),
            Bitcast => self.apply(op, &[a], dtype.unsigned()),
            _ => self.apply(op, &[a, b][..op.arity()], dtype),
        };
        self.in_scope.push(result);
    }

    /// A condition that is `truth` in the run, and often would not be with an operand changed by one.
    fn condition(&mut self, truth: bool) -> Known {
        use ScalarOp::*;
        if self.choices.one_in(8) {
            let (op, first, second) = (self.choices.pick(&[And, Or]), self.choices.bool(), self.choices.bool());
            let parts = [self.condition(first), self.condition(second)];
            let both = self.apply(op, &parts, Dtype::Bool);
            return if (both.value.bits() == 1) == truth { both } else { self.apply(Not, &[both], Dtype::Bool) };
        }
        let a = self.any();
        let dtype = a.value.dtype();
        let near = Known::int(dtype, a.value.as_int() + self.choices.pick(&[0, 1, -1, 100, -100]));
        let b = if self.choices.one_in(3) { near } else { self.of_type(dtype) };
        let holds = |test: &ScalarOp| test.evaluate(&[a.value, b.value], Dtype::Bool) == Ok(Scalar::bool(truth));
        let test = self.choices.pick(&Vec::from_iter(TESTS.into_iter().filter(holds)));
        self.apply(test, &[a, b], Dtype::Bool)
    }

    fn choice(&mut self) {
        let truth = self.choices.bool();
        let (condition, a, b) = (self.condition(truth), self.of_type(self.main), self.of_type(self.main));
        let operand = self.builder.select(condition.operand, a.operand, b.operand);
        self.in_scope.push(Known { operand, value: if truth { a.value } else { b.value } });
    }

    fn push(&mut self, op: Op, args: &[Operand], regions: Vec<Region>) {
        let site = self.builder.site();
        self.builder.push(Inst::new(op, args.iter().copied(), site).containing(regions));
    }

    /// A check that holds.
    fn fact(&mut self) {
        if !self.is_guessing {
            let holds = self.condition(true);
            self.builder.effect(Op::Check(vec!["a fact".into()]), &[holds.operand]);
        }
    }

    /// A check that fails, in a branch of its own so that nothing is concluded from it.
    fn claim(&mut self) {
        let (fails, opaque) = (self.condition(false), self.builder.kernel().params[0].value);
        let site = self.builder.site();
        self.claims += 1;
        let check = Inst::new(Op::Check(vec![format!("claim {}", self.claims)]), [fails.operand], site);
        self.push(Op::If, &[opaque.into()], vec![vec![check], Region::new()]);
    }

    fn print(&mut self) {
        let known = self.any();
        self.builder.effect(Op::Print(vec![String::new(); 2]), &[known.operand]);
        self.expected.extend((!self.is_guessing).then_some(Operand::Const(known.value)));
    }

    fn variable(&mut self) {
        let position = self.choices.below(self.vars.len());
        let (var, value) = self.vars[position];
        if self.choices.bool() {
            let stored = self.of_type(self.main);
            self.builder.store(var, None, stored.operand);
            self.vars[position].1 = stored.value;
        } else {
            let operand = self.builder.load(var, None);
            self.in_scope.push(Known { operand, value });
        }
    }

    fn region(&mut self, begin: impl FnOnce(&mut Self)) -> Region {
        let outer = self.in_scope.len();
        self.depth += 1;
        self.builder.open();
        begin(self);
        self.statements(8);
        self.depth -= 1;
        self.in_scope.truncate(outer);
        self.builder.close().insts
    }

    fn branch(&mut self) {
        let truth = self.choices.bool();
        let (condition, taken) = (self.condition(truth), self.region(|_| {}));
        let site = self.builder.site();
        let other = Vec::from_iter((self.choices.bool() && !self.is_guessing).then(|| Inst::new(Op::Return, [], site)));
        self.push(Op::If, &[condition.operand], if truth { vec![taken, other] } else { vec![other, taken] });
    }

    /// A few iterations, from anywhere in the type. From here on, values are guesses.
    fn repetition(&mut self) {
        let (dtype, step) = (self.main, self.choices.pick(&[1, 2, 100]));
        let (start, length) = (self.of_type(dtype), self.choices.pick(&[0, 1, 3]) * step.min(40));
        let end = self.apply(ScalarOp::Add, &[start, Known::int(dtype, length)], dtype);
        let (label, counter) = (self.builder.new_label(), self.builder.new_value(Type::Scalar(dtype)));
        let last = Scalar::from_int(dtype, start.value.as_int() + (length - 1).max(0) / step * step);
        self.is_guessing = true;
        let body = self.region(|this| this.in_scope.push(Known { operand: counter.into(), value: last }));
        let (args, site) = ([start.operand, end.operand, Operand::int(dtype, step)], self.builder.site());
        self.builder.push(Inst::new(Op::For { label, depth: 1 }, args, site).defining(counter).containing([body]));
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.choices.below(most + 1) {
            match self.choices.below(20) {
                0..=7 => self.arithmetic(),
                8..=11 => self.claim(),
                12 | 13 => self.fact(),
                14 => self.print(),
                15 => self.choice(),
                16 | 17 => self.variable(),
                18 if self.depth < MAX_DEPTH => self.branch(),
                _ if self.depth < MAX_DEPTH && self.choices.bool() => self.repetition(),
                _ => {}
            }
        }
    }
}

/// A kernel, the arguments that it is made for, and how its printing starts.
struct Case {
    kernel: Kernel,
    arguments: Vec<Scalar>,
    printed_first: Vec<Operand>,
}

fn generate(mut choices: Choices) -> Case {
    // The prover works on `usize`.
    let main = if choices.one_in(3) { choices.pick(&INTEGERS) } else { Dtype::U64 };
    let mut builder = Builder::new("random", "random", "", Location::caller());
    builder.param("opaque", Dtype::Bool, Role::Scalar);
    let in_scope: Vec<_> = ["a", "b", "c"]
        .map(|name| Known { operand: builder.param(name, main, Role::Scalar), value: choices.extreme(main) })
        .into();
    let arguments = [Scalar::bool(true)].into_iter().chain(in_scope.iter().map(|known| known.value)).collect();
    let (vars, expected) = Default::default();
    let mut generator =
        Generator { builder, choices, main, in_scope, vars, depth: 0, is_guessing: false, expected, claims: 0 };
    for _ in 0..generator.choices.below(4) {
        generator.arithmetic();
        let holds = generator.condition(true);
        generator.builder.require(holds.operand, "a requirement");
    }
    for _ in 0..2 {
        let (first, var) = (generator.of_type(main), generator.builder.new_var(Type::Scalar(main), None));
        generator.builder.store(var, None, first.operand);
        generator.vars.push((var, first.value));
    }
    generator.statements(40);
    generator.in_scope.clone().iter().rev().take(4).for_each(|known| {
        generator.builder.effect(Op::Print(vec![String::new(); 2]), &[known.operand]);
    });
    Case { kernel: generator.builder.finish(), arguments, printed_first: generator.expected }
}

#[test]
fn no_value_changes_and_no_false_claim_is_proved() {
    for_many(20.0, 900, |choices| {
        let Case { kernel, arguments, printed_first } = generate(choices);
        let run = |kernel: &Kernel| interpret(kernel, &mut Vec::new(), &arguments, 1).remove(0);
        let before = run(&kernel);
        let case = |compiled: &Kernel| format!("with {}\n{kernel}\n{compiled}", kernel.describe_arguments(&arguments));
        if !before.printed.starts_with(&printed_first) || before.failed.iter().any(|check| check == "a fact") {
            return Err(format!("the builder has changed a value {}", case(&kernel)));
        }
        let compiled = asc_codegen::compile(kernel.clone()).map_err(|errors| format!("{errors}\n{kernel}"))?;
        let after = run(&compiled);
        if (&before.printed, &before.failed) != (&after.printed, &after.failed) {
            return Err(format!(
                "{:?} fail before the passes and {:?} after, or a value differs, {}",
                before.failed,
                after.failed,
                case(&compiled)
            ));
        }
        Ok(())
    });
}
