//! What tiles and global tensors share: slicing, reinterpreting and indexing.

use std::ops::{RangeFrom, RangeFull, RangeTo};

use asc_ir::{Dtype, Operand, Space, Type};

use crate::stage::{build_here, lit, with_builder};
use crate::{Range, RangeInclusive, Span, Val};

/// Something that selects a stretch of a tensor.
pub trait Bounds: Clone {
    /// The stretch, in a tensor of `len` elements.
    #[track_caller]
    fn span(self, len: Val<usize>) -> Span;
}

impl Bounds for Span {
    fn span(self, _: Val<usize>) -> Span {
        self
    }
}

impl Bounds for Range<usize> {
    fn span(self, _: Val<usize>) -> Span {
        Span { start: self.start, len: self.end - self.start }
    }
}

impl Bounds for RangeInclusive<usize> {
    fn span(self, _: Val<usize>) -> Span {
        Span { start: self.start, len: self.end - self.start + lit(1) }
    }
}

impl Bounds for RangeFrom<Val<usize>> {
    fn span(self, len: Val<usize>) -> Span {
        Span { start: self.start, len: len - self.start }
    }
}

impl Bounds for RangeTo<Val<usize>> {
    fn span(self, _: Val<usize>) -> Span {
        Span { start: lit(0), len: self.end }
    }
}

impl Bounds for RangeFull {
    fn span(self, len: Val<usize>) -> Span {
        Span { start: lit(0), len }
    }
}

/// A stand-in view, for code that cannot be reached.
pub fn nowhere(space: Space, dtype: Dtype) -> Operand {
    with_builder(|builder| builder.placeholder(Type::View(space, dtype)))
}

#[track_caller]
pub fn slice(view: Operand, start: Val<usize>, len: Val<usize>) -> Operand {
    build_here(|builder| builder.slice(view, start.operand, len.operand))
}

/// `view` as elements of `to`, and `len` elements of `from` counted in those.
#[track_caller]
pub fn reinterpret(view: Operand, len: Val<usize>, from: Dtype, to: Dtype) -> (Operand, Val<usize>) {
    (build_here(|builder| builder.reinterpret(view, to)), rescale(len, from, to))
}

#[track_caller]
pub fn rescale(len: Val<usize>, from: Dtype, to: Dtype) -> Val<usize> {
    if from.size() >= to.size() { len * lit(from.size() / to.size()) } else { len / lit(to.size() / from.size()) }
}

/// Gives a tensor type, which has the fields `view` and `len` and the methods `slice` and `element`, its indexing.
macro_rules! indexing {
    ($tensor:ident $(, $set:ident)?) => {
        impl<T: Element> $tensor<T> {
            /// How many elements it has.
            pub fn len(self) -> Val<usize> {
                self.len
            }

            /// Whether it has none.
            #[track_caller]
            pub fn is_empty(self) -> Val<bool> {
                $crate::stage::eq(self.len, $crate::stage::lit(0))
            }
        }

        impl<T: Element> $crate::stage::Indexed<Val<usize>> for $tensor<T> {
            type Element = Val<T>;

            fn __get(&self, index: Val<usize>) -> Val<T> {
                self.element(index)
            }
        }

        impl<T: Element, B: $crate::view::Bounds> $crate::stage::Indexed<B> for $tensor<T> {
            type Element = Self;

            fn __get(&self, bounds: B) -> Self {
                let span = bounds.span(self.len);
                self.slice(span.start, span.len)
            }
        }

        impl<T: Element, I> $crate::stage::IndexedMut<I> for $tensor<T>
        where
            Self: $crate::stage::Indexed<I> + $crate::view::Assign<I>,
        {
            fn __set(&mut self, index: I, value: Self::Element) {
                $crate::view::Assign::assign(self, index, value);
            }
        }

        impl<T: Element, B: $crate::view::Bounds> $crate::view::Assign<B> for $tensor<T> {
            fn assign(&self, _: B, _: Self) {
                let message = "a slice of a tensor cannot be assigned; use `copy_from` or `store`";
                $crate::stage::error(asc_ir::Diagnostic::new(message));
            }
        }

        impl<T: Element> $crate::view::Assign<Val<usize>> for $tensor<T> {
            #[allow(unused_variables, unreachable_code, reason = "only one of the two bodies applies")]
            fn assign(&self, index: Val<usize>, value: Val<T>) {
                $(return $crate::instructions::$set(*self, index, value);)?
                $crate::stage::error(asc_ir::Diagnostic::new("an `Input` is only read; declare it `InOut` to write to it"));
            }
        }

        $(impl<T: Element> $crate::stage::Memory<Val<usize>> for $tensor<T> {
            fn store(&self, index: Val<usize>, value: Val<T>) {
                $crate::instructions::$set(*self, index, value);
            }
        })?
    };
}
pub(crate) use indexing;

/// Assignment through a `mut` handle. Every kind of index needs it, because any may be the receiver of a method.
pub trait Assign<I>: crate::stage::Indexed<I> {
    #[track_caller]
    fn assign(&self, index: I, value: Self::Element);
}
