//! What tiles and global tensors share: slicing, reinterpreting and indexing.

use std::ops::{RangeFrom, RangeFull, RangeTo, RangeToInclusive};

use asc_ir::{Dtype, Operand, Space, Type};

use crate::stage::{build_here, check, check_at_most, le, lit, lt, with_builder};
use crate::{Range, RangeInclusive, Span, Val};

/// How far a tensor goes.
#[derive(Clone, Copy)]
pub struct Extent {
    pub len: Val<usize>,
    /// Where a part of it must end: a tile's capacity, or a global tensor's length.
    pub bound: Val<usize>,
}

/// Something that selects a stretch of a tensor.
pub trait Bounds: Clone {
    /// The stretch. The kernel stops unless it lies within the tensor.
    #[track_caller]
    fn span(self, extent: Extent) -> Span;
}

const BEYOND: &str = "out of bounds: this part ends at element {lower}, but there is room for {upper}";

impl Bounds for Span {
    fn span(self, extent: Extent) -> Span {
        let Span { start, len } = self;
        let message = "out of bounds: this part starts at element {start} and has {len}, so its end wraps around";
        check(le(start, start + len), message, &[("start", start), ("len", len)]);
        check_at_most(start + len, extent.bound, BEYOND);
        self
    }
}

impl Bounds for Range<usize> {
    fn span(self, extent: Extent) -> Span {
        check_at_most(self.end, extent.bound, BEYOND);
        check_at_most(self.start, self.end, "out of bounds: this part starts at element {lower}, but ends at {upper}");
        Span { start: self.start, len: self.end - self.start }
    }
}

impl Bounds for RangeInclusive<usize> {
    fn span(self, extent: Extent) -> Span {
        let message = "out of bounds: this part takes element {last}, but there is room for {bound}";
        check(lt(self.end, extent.bound), message, &[("last", self.end), ("bound", extent.bound)]);
        Range { start: self.start, end: self.end + lit(1) }.span(extent)
    }
}

impl Bounds for RangeFrom<Val<usize>> {
    fn span(self, extent: Extent) -> Span {
        check_at_most(
            self.start,
            extent.len,
            "out of bounds: this part starts at element {lower}, but there are {upper}",
        );
        Span { start: self.start, len: extent.len - self.start }
    }
}

impl Bounds for RangeTo<Val<usize>> {
    fn span(self, extent: Extent) -> Span {
        Range { start: lit(0), end: self.end }.span(extent)
    }
}

impl Bounds for RangeToInclusive<Val<usize>> {
    fn span(self, extent: Extent) -> Span {
        RangeInclusive { start: lit(0), end: self.end }.span(extent)
    }
}

impl Bounds for RangeFull {
    fn span(self, extent: Extent) -> Span {
        Span { start: lit(0), len: extent.len }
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

#[track_caller]
pub fn reinterpret(view: Operand, to: Dtype) -> Operand {
    build_here(|builder| builder.reinterpret(view, to))
}

/// `len` elements of `from`, counted in elements of `to`.
#[track_caller]
pub fn rescale(len: Val<usize>, from: Dtype, to: Dtype) -> Val<usize> {
    if from.size() >= to.size() { len * lit(from.size() / to.size()) } else { len / lit(to.size() / from.size()) }
}

/// Gives a tensor type, which has the field `len` and the methods `extent`, `part` and `element`, its indexing.
macro_rules! indexing {
    ($tensor:ident $(, $set:ident)?) => {
        impl<T: Element> $tensor<T> {
            /// How many elements it has.
            pub fn len(self) -> Val<usize> {
                self.len
            }

            /// `len` elements from `start`. Nothing beyond them can be reached through the result.
            #[track_caller]
            pub fn slice(self, start: Val<usize>, len: Val<usize>) -> Self {
                $crate::stage::Indexed::__get(&self, $crate::Span { start, len })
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
                self.part(bounds.span(self.extent()))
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
