//! The arguments of a launch: untyped, and as tuples that rustc checks against the kernel.

use asc_ir::{Dtype, Role, Scalar};
use asc_kernel::{Element, Primitive, Reads, Writes};

use crate::npu::Card;
use crate::storage::Contents;
use crate::{Error, Tensor};

/// One argument. Workspaces take none.
pub enum Arg<'a> {
    /// A number.
    Scalar(Scalar),
    /// The elements of an `Input`.
    Reads(Dtype, &'a [u8]),
    /// The elements of an `Output` or `InOut`.
    Writes(Dtype, &'a mut [u8]),
    /// The elements of a [`Tensor`] that is on a card.
    OnCard(Dtype, CardSpan<'a>),
}

/// Where a tensor is on a card.
pub struct CardSpan<'a> {
    pub(crate) card: &'a Card,
    pub(crate) address: usize,
    pub(crate) len: usize,
    pub(crate) is_writable: bool,
    pub(crate) contents: &'a Contents,
}

impl CardSpan<'_> {
    /// Even the same card is another device if it was opened apart, since the two have different streams.
    pub(crate) fn is_elsewhere(&self, name: &str) -> Error {
        Error::Argument(format!("`{name}` belongs to another `Device`, on NPU {}", self.card.index()))
    }
}

/// Something that can be passed for a parameter of kind `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a kernel parameter of kind `{P}`",
    note = "an `Input<T>` takes `&[T]`, `&Vec<T>` or `&Tensor`, an output takes the same as `&mut`, and a scalar its own type"
)]
pub trait Pass<'a, P> {
    /// The untyped argument.
    fn pass(self) -> Arg<'a>;
}

impl<T: Primitive> Pass<'_, T> for T {
    fn pass(self) -> Arg<'static> {
        Arg::Scalar(self.to_scalar())
    }
}

macro_rules! slices {
    ($([$($generics:tt)*] $container:ty),*) => {$(
        impl<'a, T: Element, $($generics)*> Pass<'a, Reads<T>> for &'a $container {
            fn pass(self) -> Arg<'a> {
                Arg::Reads(T::DTYPE, bytemuck::cast_slice(&self[..]))
            }
        }

        impl<'a, T: Element, $($generics)*> Pass<'a, Writes<T>> for &'a mut $container {
            fn pass(self) -> Arg<'a> {
                Arg::Writes(T::DTYPE, bytemuck::cast_slice_mut(&mut self[..]))
            }
        }
    )*};
}
slices!([] [T], [] Vec<T>, [const N: usize] [T; N]);

impl<'a, T> Pass<'a, Reads<T>> for &'a Tensor {
    fn pass(self) -> Arg<'a> {
        self.as_input(self.dtype())
    }
}

impl<'a, T> Pass<'a, Writes<T>> for &'a mut Tensor {
    fn pass(self) -> Arg<'a> {
        self.as_arg(self.dtype(), Role::InOut)
    }
}

/// A tuple of arguments for a kernel whose parameters are the tuple `Params`.
#[diagnostic::on_unimplemented(message = "`{Self}` does not match the kernel's parameters, `{Params}`")]
pub trait Arguments<'a, Params> {
    /// The untyped arguments.
    fn into_args(self) -> Vec<Arg<'a>>;
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_param:ident $($arg:ident $param:ident)*) => {
        impl<'a, $first: Pass<'a, $first_param>, $first_param, $($arg: Pass<'a, $param>, $param),*>
            Arguments<'a, ($first_param, $($param,)*)> for ($first, $($arg,)*)
        {
            #[allow(non_snake_case, reason = "each value is named as its type is")]
            fn into_args(self) -> Vec<Arg<'a>> {
                let ($first, $($arg,)*) = self;
                vec![$first.pass(), $($arg.pass()),*]
            }
        }
        tuples!($($arg $param)*);
    };
}
tuples!(A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11 A12 P12 A13 P13 A14 P14 A15 P15 A16 P16);

impl<'a> Arguments<'a, ()> for () {
    fn into_args(self) -> Vec<Arg<'a>> {
        Vec::new()
    }
}
