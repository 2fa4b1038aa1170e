//! Tiles: views of the Unified Buffer, and the functions on them that hide the hardware's limits.

mod arithmetic;
mod convert;
mod mask;
mod movement;
mod reduce;
mod sort;

use std::marker::PhantomData;

use asc_ir::{Operand, Space};

pub use self::arithmetic::TileOrScalar;
pub use self::convert::ConvertsTo;
pub use self::mask::{Mask, Ordered};
pub use self::movement::iota;
pub use self::sort::{Payload, Records, merge, sort_descending};
use crate::instructions::{Argument, Arguments, get_local};
use crate::stage::{Visitor, build_here, lit, with_builder};
use crate::view::{self, indexing};
use crate::{Element, Staged, Val};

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
    element: PhantomData<T>,
}

impl<T: Element> Tile<T> {
    fn from_parts(view: Operand, len: Val<usize>) -> Self {
        Self { view, len, element: PhantomData }
    }

    /// A tile of `capacity` elements, with no defined contents.
    #[track_caller]
    pub fn new(capacity: Val<usize>) -> Self {
        Self::from_parts(build_here(|builder| builder.alloc(T::DTYPE, capacity.operand)), capacity)
    }

    /// The same memory with another length, which must not exceed the capacity.
    pub fn with_len(self, len: Val<usize>) -> Self {
        Self { len, ..self }
    }

    /// The most elements that it can hold; a compile-time constant.
    pub fn capacity(self) -> Val<usize> {
        lit(with_builder(|builder| builder.capacity(self.view)) as usize)
    }

    /// `len` elements from `start`. Nothing beyond them can be reached through the result.
    #[track_caller]
    pub fn slice(self, start: Val<usize>, len: Val<usize>) -> Self {
        Self::from_parts(view::slice(self.view, start, len), len)
    }

    /// The same bytes as elements of another type.
    #[doc(alias = "ReinterpretCast")]
    #[track_caller]
    pub fn reinterpret<U: Element>(self) -> Tile<U> {
        let (view, len) = view::reinterpret(self.view, self.len, T::DTYPE, U::DTYPE);
        Tile::from_parts(view, len)
    }

    /// A tile of this one's length and capacity, with no defined contents.
    #[track_caller]
    pub fn like<U: Element>(self) -> Tile<U> {
        Tile::new(self.capacity()).with_len(self.len)
    }

    /// The elements from `start` on. Unlike `tile[start..]`, it still reaches the spare capacity beyond the length.
    #[track_caller]
    pub fn skip(self, start: Val<usize>) -> Self {
        Self::from_parts(view::slice(self.view, start, lit(usize::MAX)), self.len - start)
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
    }

    fn placeholder() -> Self {
        Self::from_parts(view::nowhere(Space::Local, T::DTYPE), lit(0))
    }
}
