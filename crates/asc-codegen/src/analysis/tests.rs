//! Each rule of the ranges and of the prover, against concrete evaluation at the extremes of each type.

use asc_ir::{Dtype, Inst, Kernel, Label, Op, Operand, Scalar, ScalarOp, Type, Value};
use cranelift_entity::EntityRef;

use super::prover::Side;
use super::{Interval, Polynomial, Prover, Ranges};

/// The ends of a type, the numbers around zero, and those around its middle and its square root.
fn extremes(dtype: Dtype) -> Vec<i128> {
    let (least, most) = dtype.limits();
    let mut numbers = vec![least, least + 1, -1, 0, 1, 3, 1 << (dtype.bits() / 2), most / 2 + 1, most - 1, most];
    numbers.retain(|number| (least..=most).contains(number));
    numbers.sort();
    numbers.dedup();
    numbers
}

/// Each stretch of up to three neighbouring extremes, and all of them.
fn stretches(numbers: &[i128]) -> impl Iterator<Item = &[i128]> {
    (1..=3).flat_map(|len| numbers.windows(len)).chain([numbers])
}

fn check_range(op: ScalarOp, from: Dtype, to: Dtype) {
    let mut kernel = Kernel::default();
    let [a, b, result] = [from, from, to].map(|dtype| kernel.new_value(Type::Scalar(dtype)));
    let inst = Inst::new(Op::Scalar(op), [a.into(), b.into()].into_iter().take(op.arity()), Kernel::ORIGIN);
    let (inst, numbers, mut ranges) = (inst.defining(result), extremes(from), Ranges::of_parameters(&kernel));
    for (lefts, rights) in stretches(&numbers).flat_map(|a| stretches(&numbers).map(move |b| (a, b))) {
        ranges.set(a, Interval::new(lefts[0], lefts[lefts.len() - 1]));
        ranges.set(b, Interval::new(rights[0], rights[rights.len() - 1]));
        ranges.define(&kernel, &inst);
        let (range, only) = (ranges.get(result.into()), ranges.exact(op, &inst.args, to));
        for (&left, &right) in lefts.iter().flat_map(|a| rights.iter().map(move |b| (a, b))) {
            let args = [left, right].map(|number| Scalar::from_int(from, number));
            let Ok(actual) = op.evaluate(&args[..op.arity()], to) else { continue };
            let case = || format!("{op:?} of {from} {left} in {lefts:?} and {right} in {rights:?} is {actual}");
            assert!((range.least..=range.most).contains(&actual.as_int()), "{}, not in {range:?}", case());
            if let Some(only) = only.filter(|range| range.least == range.most) {
                assert_eq!(Scalar::from_int(to, only.least), actual, "{}", case());
            }
        }
    }
}

#[test]
fn every_result_lies_in_its_range() {
    use ScalarOp::*;
    let integers = || Dtype::ALL.into_iter().filter(|dtype| !dtype.is_float() && *dtype != Dtype::Bool);
    for from in integers() {
        [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, Neg, Not]
            .into_iter()
            .for_each(|op| check_range(op, from, from));
        [Eq, Ne, Lt, Le, Gt, Ge].into_iter().for_each(|op| check_range(op, from, Dtype::Bool));
        [CountOnes, LeadingZeros].into_iter().for_each(|op| check_range(op, from, Dtype::U32));
        integers().for_each(|to| check_range(Cast, from, to));
        integers().filter(|to| to.size() == from.size()).for_each(|to| check_range(Bitcast, from, to));
        [DivCeil, NextMultipleOf].into_iter().filter(|_| !from.is_signed()).for_each(|op| check_range(op, from, from));
    }
    [And, Or, Xor, Not, Eq, Ne, Lt].into_iter().for_each(|op| check_range(op, Dtype::Bool, Dtype::Bool));
}

/// Checks what the prover says of an operation on `usize`s, in a run where these values have these numbers.
fn check_bounds(kernel: &Kernel, inst: &Inst, run: &[(Value, i128)]) {
    let mut exact = Ranges::of_parameters(kernel);
    run.iter().for_each(|&(value, number)| exact.set(value, Interval::new(number, number)));
    let (result, evaluate) = (inst.results[0], |polynomial: &Polynomial| polynomial.least(&exact));
    // With nothing known of the operands, and with each known from either side.
    let known: [fn(i128) -> Interval; 3] = [
        |_| Interval::of_type(Dtype::U64),
        |number| Interval::new(0, number),
        |number| Interval::new(number, u64::MAX.into()),
    ];
    for (first, second) in known.into_iter().flat_map(|first| known.map(|second| (first, second))) {
        let mut prover = Prover::new(kernel);
        run.iter().zip([first, second]).for_each(|(&(value, number), known)| prover.ranges.set(value, known(number)));
        prover.define(kernel, inst);
        let (actual, range) = (exact.get(result.into()), prover.range(result.into()));
        assert_eq!(range.meet(actual), Some(actual), "{inst:?} with {run:?}");
        assert_eq!(evaluate(&prover.polynomial(result.into())), Some(actual.least), "{inst:?} with {run:?}");
        assert!(
            prover.trailing_zeros(result.into()) <= (actual.least as u64).trailing_zeros(),
            "{inst:?} with {run:?}"
        );
        // This also gives the proofs that some bounds need their steps.
        assert!(prover.proves(&Polynomial::constant(0)));
        for bound in [Side::Above, Side::Below].into_iter().flat_map(|side| prover.bounds(result, side)) {
            assert!(evaluate(&bound).is_none_or(|number| number >= 0), "{bound:?} of {inst:?} with {run:?}");
        }
    }
}

#[test]
fn every_bound_of_the_prover_holds() {
    use ScalarOp::*;
    let mut kernel = Kernel::default();
    let [a, b, result] = [(); 3].map(|()| kernel.new_value(Type::Scalar(Dtype::U64)));
    let numbers = [extremes(Dtype::U64), vec![2, 5, 6]].concat();
    for (&left, &right) in numbers.iter().flat_map(|left| numbers.iter().map(move |right| (left, right))) {
        let args = [left, right].map(|number| Scalar::from_int(Dtype::U64, number));
        for second in [b.into(), Operand::Const(args[1])] {
            for op in [Add, Sub, Mul, Div, Rem, DivCeil, NextMultipleOf, Min, Max, And, Or, Xor, Shl, Shr] {
                let Ok(actual) = op.evaluate(&args, Dtype::U64) else { continue };
                let inst = Inst::new(Op::Scalar(op), [a.into(), second], Kernel::ORIGIN).defining(result);
                check_bounds(&kernel, &inst, &[(a, left), (b, right), (result, actual.as_int())]);
            }
            let op = Op::For { label: Label::new(0), depth: 1 };
            let inst = Inst::new(op, [a.into(), second, Operand::count(1)], Kernel::ORIGIN).defining(result);
            for counter in [left, right - 1].into_iter().filter(|_| left < right) {
                check_bounds(&kernel, &inst, &[(a, left), (b, right), (result, counter)]);
            }
        }
    }
}
