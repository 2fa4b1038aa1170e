//! Moving elements of any width. The vector unit gathers and compacts only 16- and 32-bit lanes.

use asc_kernel::prelude::*;

/// An unsigned integer that stands for any element of its width.
#[device]
pub trait Word: Element {
    /// What [`Self::gather_by`] takes to give the elements at `offsets`, which count four bytes for each whatever its width.
    fn table(offsets: Tile<i32>) -> Tile<u32>;

    /// The elements that a table picks.
    fn gather_by(tile: Tile<Self>, table: Tile<u32>) -> Tile<Self>;

    /// The elements at `offsets`, by a table that is used once.
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self> {
        Self::gather_by(tile, Self::table(offsets))
    }

    /// The elements whose bit is set, in order.
    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self>;
}

#[device]
impl Word for u32 {
    fn table(offsets: Tile<i32>) -> Tile<u32> {
        offsets.reinterpret()
    }

    fn gather_by(tile: Tile<Self>, table: Tile<u32>) -> Tile<Self> {
        tile.gather_bytes(table, 0)
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.compress(keep)
    }
}

#[device]
impl Word for u16 {
    fn table(offsets: Tile<i32>) -> Tile<u32> {
        (offsets >> 1).reinterpret()
    }

    fn gather_by(tile: Tile<Self>, table: Tile<u32>) -> Tile<Self> {
        tile.gather_bytes(table, 0)
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.compress(keep)
    }
}

/// Every byte is exactly an `f16`.
#[device]
impl Word for u8 {
    fn table(offsets: Tile<i32>) -> Tile<u32> {
        u16::table(offsets)
    }

    fn gather_by(tile: Tile<Self>, table: Tile<u32>) -> Tile<Self> {
        tile.cast::<f16>().gather_bytes(table, 0).cast()
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.cast::<f16>().compress(keep).cast()
    }
}

#[device]
impl Word for u64 {
    /// The offsets of both halves of each element.
    fn table(offsets: Tile<i32>) -> Tile<u32> {
        let lanes = iota(2 * offsets.len(), 2 * offsets.capacity());
        let elements = lanes >> 1;
        ((pick(offsets, elements) + (lanes - elements * 2) * 2) * 2).reinterpret()
    }

    fn gather_by(tile: Tile<Self>, table: Tile<u32>) -> Tile<Self> {
        tile.reinterpret::<u32>().gather_bytes(table, 0).reinterpret()
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        Word::gather(tile, (tile.positions() * 4).compress(keep))
    }
}

/// [`Tile::gather`] for indices that are known to be in range, which saves an instruction.
#[device]
pub fn pick(tile: Tile<i32>, indices: Tile<i32>) -> Tile<i32> {
    tile.gather_bytes((indices * 4).reinterpret(), 0)
}

/// The quotient and remainder of each lane, for lanes below 2^16. The vector unit divides only floats.
#[device]
pub fn divide(lanes: Tile<i32>, divisor: usize) -> (Tile<i32>, Tile<i32>) {
    let quotients = ((lanes.cast::<f32>() + 0.5) * (1.0 / divisor as f32)).cast::<i32>();
    (quotients, lanes - quotients * divisor as i32)
}

/// The low and the high halves of 64-bit elements.
#[device]
pub fn halves<T: Element>(tile: Tile<T>) -> (Tile<i32>, Tile<i32>) {
    let pairs = Records::<f32>::from_raw(tile.reinterpret());
    (pairs.scores().reinterpret(), pairs.payloads())
}
