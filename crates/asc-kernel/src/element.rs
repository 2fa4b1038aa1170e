//! The scalar types, and the classes of them that operations accept.

use asc_ir::{Dtype, Scalar};
use half::{bf16, f16};

/// A scalar that a kernel can hold: a number or `bool`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a type that a kernel can hold")]
pub trait Primitive: Copy + Send + Sync + 'static {
    /// What the IR calls it.
    #[doc(hidden)]
    const DTYPE: Dtype;

    /// The IR constant with this value.
    #[doc(hidden)]
    fn to_scalar(self) -> Scalar;
}

/// A type that tensors can hold.
#[diagnostic::on_unimplemented(message = "tensors cannot hold `{Self}`", note = "they hold integers and floats")]
pub trait Element: Primitive + bytemuck::Pod {
    /// The unsigned integer of the same size.
    type Bits: Unsigned;
    /// The least value: minus infinity for a float.
    const LOWEST: Self;
    /// The greatest value: infinity for a float.
    const HIGHEST: Self;
}

/// A type that the scalar unit computes with.
#[diagnostic::on_unimplemented(
    message = "the scalar unit cannot compute with `{Self}`",
    note = "it has integers and `f32`; convert a 16-bit float with `as f32`"
)]
pub trait Number: Element + Testable {}

/// A type that the scalar unit compares: a [`Number`] or `bool`.
#[diagnostic::on_unimplemented(
    message = "the scalar unit cannot compare `{Self}`",
    note = "it has integers and `f32`; convert a 16-bit float with `as f32`"
)]
pub trait Testable: Primitive {}

/// A type that has `&`, `|`, `^` and `!`: an [`Integer`] or `bool`.
#[diagnostic::on_unimplemented(message = "`{Self}` has no bitwise operators")]
pub trait Logical: Primitive {}

/// An integer.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer")]
pub trait Integer: Number + Logical {}

/// A number that can be negative.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a signed number")]
pub trait Signed: Number {}

/// An unsigned integer.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an unsigned integer")]
pub trait Unsigned: Integer {}

impl Primitive for bool {
    const DTYPE: Dtype = Dtype::Bool;

    fn to_scalar(self) -> Scalar {
        Scalar::bool(self)
    }
}

impl Testable for bool {}
impl Logical for bool {}

macro_rules! elements {
    ($($ty:ty: $dtype:ident $bits:ty, $lowest:ident $highest:ident, $($class:ident)*;)*) => {$(
        impl Primitive for $ty {
            const DTYPE: Dtype = Dtype::$dtype;

            fn to_scalar(self) -> Scalar {
                Scalar::from_bits(Self::DTYPE, bytemuck::cast::<Self, $bits>(self) as u64)
            }
        }

        impl Element for $ty {
            type Bits = $bits;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;
        }

        $(#[diagnostic::do_not_recommend] impl $class for $ty {})*
    )*};
}

// `f64` is a `Number` so that an unsuffixed float has the type that Rust gives it. Computing with one is then an error
// from the builder, where otherwise inference would quietly make it an `f32`.
elements! {
    u8: U8 u8, MIN MAX, Testable Number Logical Integer Unsigned;
    u16: U16 u16, MIN MAX, Testable Number Logical Integer Unsigned;
    u32: U32 u32, MIN MAX, Testable Number Logical Integer Unsigned;
    u64: U64 u64, MIN MAX, Testable Number Logical Integer Unsigned;
    usize: U64 u64, MIN MAX, Testable Number Logical Integer Unsigned;
    i8: I8 u8, MIN MAX, Testable Number Logical Integer Signed;
    i16: I16 u16, MIN MAX, Testable Number Logical Integer Signed;
    i32: I32 u32, MIN MAX, Testable Number Logical Integer Signed;
    i64: I64 u64, MIN MAX, Testable Number Logical Integer Signed;
    isize: I64 u64, MIN MAX, Testable Number Logical Integer Signed;
    f16: F16 u16, NEG_INFINITY INFINITY, ;
    bf16: BF16 u16, NEG_INFINITY INFINITY, ;
    f32: F32 u32, NEG_INFINITY INFINITY, Testable Number Signed;
    f64: F64 u64, NEG_INFINITY INFINITY, Testable Number Signed;
}

macro_rules! define_classes {
    ($($(#[$doc:meta])* $class:ident: $message:literal [$($rust:ident $dtype:ident),*] $($parent:ident)*;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = $message, label = "not for `{Self}`")]
        pub trait $class: $($parent +)* {}
        $(#[diagnostic::do_not_recommend] impl $class for $rust {})*
    )*};
}
asc_ir::dtype_classes!(define_classes);

/// A type that the `cast` instruction converts to `T`.
#[diagnostic::on_unimplemented(
    message = "the vector unit has no conversion from `{Self}` to `{T}`",
    note = "`Tile::cast` also goes by way of a third type where that is exact; `reinterpret` keeps the bits"
)]
pub trait CastsTo<T> {}

macro_rules! define_casts {
    ($($from:ident $from_dtype:ident => $to:ident $to_dtype:ident: $modes:ident;)*) => { $(impl CastsTo<$to> for $from {})* };
}
asc_ir::cast_table!(define_casts);
