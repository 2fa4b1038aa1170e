//! What Rust cannot overload: literals, constants, casts and comparisons.

use asc_ir::{Operand, ScalarOp};

use super::staged::for_each_tuple;
use crate::{Element, Primitive, Staged, Testable, Val};

pub fn lit<T: Primitive>(value: T) -> Val<T> {
    Val::new(Operand::Const(value.to_scalar()))
}

/// A plain Rust value that can enter a kernel.
#[diagnostic::on_unimplemented(message = "a constant of type `{Self}` cannot be used in a kernel")]
pub trait Constant {
    type Staged;

    fn stage(self) -> Self::Staged;
}

pub fn constant<T: Constant>(value: T) -> T::Staged {
    value.stage()
}

impl<T: Primitive> Constant for T {
    type Staged = Val<T>;

    fn stage(self) -> Val<T> {
        lit(self)
    }
}

impl<T: Constant, const N: usize> Constant for [T; N] {
    type Staged = [T::Staged; N];

    fn stage(self) -> Self::Staged {
        const { super::index::check_size::<Self::Staged>() };
        self.map(T::stage)
    }
}

/// A device value that `match` can take apart.
#[diagnostic::on_unimplemented(message = "a kernel matches on scalars and tuples of them, not on `{Self}`")]
pub trait Matchable: Staged {
    type Plain;
}

impl<T: Primitive> Matchable for Val<T> {
    type Plain = T;
}

/// Lets rustc check the patterns of a `match`, in code that never runs.
pub fn plain<T: Matchable>(_: T) -> T::Plain {
    unreachable!("it stands under `if false`")
}

macro_rules! tuple_conversions {
    ($($part:ident $field:tt)*) => {
        impl<$($part: Constant),*> Constant for ($($part,)*) {
            type Staged = ($($part::Staged,)*);

            #[allow(clippy::unused_unit)]
            fn stage(self) -> Self::Staged {
                ($(self.$field.stage(),)*)
            }
        }

        impl<$($part: Matchable),*> Matchable for ($($part,)*) {
            type Plain = ($($part::Plain,)*);
        }
    };
}
for_each_tuple!(tuple_conversions);

#[track_caller]
pub fn cast<To: Element, From: Primitive>(value: Val<From>) -> Val<To> {
    value.unary(ScalarOp::Cast)
}

#[diagnostic::on_unimplemented(message = "a kernel cannot compare `{Self}` with `{Other}`")]
pub trait Compare<Other> {
    type Output;

    #[track_caller]
    fn compare(self, test: ScalarOp, other: Other) -> Self::Output;
}

impl<T: Testable> Compare<Self> for Val<T> {
    type Output = Val<bool>;

    fn compare(self, test: ScalarOp, other: Self) -> Val<bool> {
        self.binary(test, other)
    }
}

macro_rules! comparisons {
    ($($name:ident $op:ident),*) => {$(
        #[track_caller]
        pub fn $name<A: Compare<B>, B>(a: A, b: B) -> A::Output {
            a.compare(ScalarOp::$op, b)
        }
    )*};
}
comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);
