//! Tiles: views of the Unified Buffer, and the functions on them that hide the hardware's limits.

mod arithmetic;
mod convert;
mod mask;
mod movement;
mod reduce;
mod scan;
mod sort;

use std::marker::PhantomData;

use asc_ir::{Operand, Space};

pub use self::arithmetic::TileOrScalar;
pub use self::convert::ConvertsTo;
pub use self::mask::{Mask, Ordered};
pub use self::movement::iota;
pub use self::sort::{Payload, Records, merge, sort_descending};
use crate::instructions::{Argument, Arguments, get_local};
use crate::stage::{Visitor, build_here, check_at_most, lit, with_builder};
use crate::view::{self, Extent, indexing};
use crate::{Element, Span, Staged, Val};

/// Elements in the Unified Buffer.
///
/// A tile has a *capacity*, fixed at compile time, and a *length* of at most that. It is a `Copy` handle, like
/// `&[Cell<T>]`: copies see each other's writes. Operators and most methods leave their operands alone and return a
/// new tile. The compiler gives each tile an address, and reuses it once the tile is dead.
///
/// Indexing by a range gives a part of the tile, and by a `usize` one element. A part that the vector unit works on
/// must start on a 32-byte boundary.
#[derive(Clone, Copy)]
#[doc(alias = "LocalTensor")]
pub struct Tile<T> {
    view: Operand,
    len: Val<usize>,
    /// What lengths and parts are checked against: the capacity, or less where only a run of the kernel can tell.
    bound: Val<usize>,
    element: PhantomData<T>,
}

impl<T: Element> Tile<T> {
    fn from_parts(view: Operand, Extent { len, bound }: Extent) -> Self {
        Self { view, len, bound, element: PhantomData }
    }

    /// A tile of `capacity` elements, with no defined contents.
    #[track_caller]
    pub fn new(capacity: Val<usize>) -> Self {
        let view = build_here(|builder| builder.alloc(T::DTYPE, capacity.operand));
        Self::from_parts(view, Extent { len: capacity, bound: capacity })
    }

    /// The same memory with another length. The kernel stops if that exceeds the capacity.
    #[track_caller]
    pub fn with_len(self, len: Val<usize>) -> Self {
        check_at_most(len, self.bound, "out of bounds: this is {lower} elements, but the tile has room for {upper}");
        self.with_fitting_len(len)
    }

    /// [`Self::with_len`], for a length that follows from one that was checked.
    fn with_fitting_len(self, len: Val<usize>) -> Self {
        Self { len, ..self }
    }

    /// The most elements that it can hold; a compile-time constant.
    pub fn capacity(self) -> Val<usize> {
        lit(with_builder(|builder| builder.capacity(self.view)) as usize)
    }

    /// The same bytes as elements of another type.
    #[doc(alias = "ReinterpretCast")]
    #[track_caller]
    pub fn reinterpret<U: Element>(self) -> Tile<U> {
        let (len, bound) = (view::rescale(self.len, T::DTYPE, U::DTYPE), view::rescale(self.bound, T::DTYPE, U::DTYPE));
        Tile::from_parts(view::reinterpret(self.view, U::DTYPE), Extent { len, bound })
    }

    /// A tile of this one's length and capacity, with no defined contents.
    #[track_caller]
    pub fn like<U: Element>(self) -> Tile<U> {
        Tile::new(self.capacity()).with_fitting_len(self.len)
    }

    /// The elements from `start` on, if any. Unlike `tile[start..]`, it still reaches the spare capacity beyond the
    /// length, and may start there.
    #[track_caller]
    pub fn skip(self, start: Val<usize>) -> Self {
        check_at_most(
            start,
            self.bound,
            "out of bounds: this skips {lower} elements, but the tile has room for {upper}",
        );
        Self { len: self.len.saturating_sub(start), bound: self.bound - start, ..self.tail(start) }
    }

    /// The memory from `start` on, for a caller that keeps within this tile. Its length and bound are still this tile's.
    #[track_caller]
    fn tail(self, start: Val<usize>) -> Self {
        Self { view: view::slice(self.view, start, lit(usize::MAX)), ..self }
    }

    fn extent(self) -> Extent {
        Extent { len: self.len, bound: self.bound }
    }

    #[track_caller]
    fn part(self, Span { start, len }: Span) -> Self {
        Self::from_parts(view::slice(self.view, start, len), Extent { len, bound: len })
    }

    #[track_caller]
    fn element(self, index: Val<usize>) -> Val<T> {
        get_local(self, index)
    }
}

indexing!(Tile, set_local);

impl<T: Element> Argument for Tile<T> {
    fn pass(self, arguments: &mut Arguments) {
        arguments.push(self.view);
    }
}

impl<T: Element> Staged for Tile<T> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.leaf(&mut self.view);
        visitor.field("len", &mut self.len);
        visitor.field("bound", &mut self.bound);
    }

    fn placeholder() -> Self {
        Self::from_parts(view::nowhere(Space::Local, T::DTYPE), Extent { len: lit(0), bound: lit(0) })
    }
}
