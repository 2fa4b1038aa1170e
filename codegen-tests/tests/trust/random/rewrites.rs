//! Every pair of operations, in every arrangement that a rewrite looks for, keeps its value at the extremes.

use std::panic::Location;

use asc_ir::builder::Builder;
use asc_ir::{Dtype, Kernel, Op, Operand, Role, Scalar, ScalarOp, Type};

use super::interpret::interpret;

const BINARY: [ScalarOp; 18] = {
    use ScalarOp::*;
    [Add, Sub, Mul, Div, Rem, DivCeil, NextMultipleOf, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Ge]
};

/// Every operation on `subject`, alone or with one of `others`, that is sure not to trap.
fn applied(builder: &mut Builder, subject: Operand, others: &[Operand]) -> Vec<Operand> {
    use ScalarOp::*;
    let dtype = builder.kernel().type_of(subject).dtype();
    let mut apply = |op, args: &[Operand], to| builder.compute(Op::Scalar(op), args, Type::Scalar(to));
    let mut results = vec![apply(Not, &[subject], dtype)];
    results.extend([Dtype::U8, Dtype::I8, Dtype::I32, Dtype::U64].map(|to| apply(Cast, &[subject], to)));
    for op in BINARY.into_iter().filter(|op| !dtype.is_signed() || !matches!(op, DivCeil | NextMultipleOf)) {
        let arrangements = others.iter().flat_map(|&other| [[subject, other], [other, subject]]);
        let to = if op.is_comparison() { Dtype::Bool } else { dtype };
        results.extend(arrangements.filter(|args| !op.may_trap(args, dtype)).map(|args| apply(op, &args, to)));
    }
    results
}

/// It prints each second operation on each first. With a `limit`, it requires that `a` is at most that.
fn all_pairs(dtype: Dtype, limit: Option<i128>) -> Kernel {
    let mut builder = Builder::new("pairs", "pairs", "", Location::caller());
    let [a, b] = ["a", "b"].map(|name| builder.param(name, dtype, Role::Scalar));
    if let Some(limit) = limit {
        let is_small = builder.scalar(ScalarOp::Le, &[a, Operand::int(dtype, limit)], Dtype::Bool);
        builder.require(is_small, "a is small");
    }
    let others = [vec![a, b], [0, 1, 2, 8, -1].map(|constant| Operand::int(dtype, constant)).into()].concat();
    for first in applied(&mut builder, a, &others) {
        let is_of_the_type = builder.kernel().type_of(first).dtype() == dtype;
        let seconds = applied(&mut builder, first, if is_of_the_type { &others } else { &[] });
        builder.effect(Op::Print(vec![String::new(); seconds.len() + 1]), &seconds);
    }
    builder.finish()
}

#[test]
fn no_pair_of_operations_changes_its_value() {
    for (dtype, limit) in [(Dtype::U64, None), (Dtype::U64, Some(7)), (Dtype::I8, None), (Dtype::I8, Some(7))] {
        let (built, (least, most)) = (all_pairs(dtype, limit), dtype.limits());
        let compiled = asc_codegen::compile(built.clone()).unwrap();
        for pair in [(least, most), (most, 1), (most / 2 + 2, most), (7, least), (0, 3), (least / 2 + 3, 3)] {
            let arguments = [pair.0.min(limit.unwrap_or(most)), pair.1].map(|number| Scalar::from_int(dtype, number));
            let [before, after] =
                [&built, &compiled].map(|kernel| interpret(kernel, &mut Vec::new(), &arguments, 1).remove(0).printed);
            let changed = before.iter().zip(&after).position(|(before, after)| before != after);
            assert_eq!((changed, after.len()), (None, before.len()), "{dtype} {pair:?} within {limit:?}");
        }
    }
}
