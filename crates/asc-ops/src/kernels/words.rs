//! Moving elements of any width. The vector unit gathers and compacts only 16- and 32-bit lanes.

use asc_kernel::prelude::*;

/// An unsigned integer that stands for any element of its width.
#[device]
pub trait Word: Element {
    /// The elements at `offsets`, which count four bytes for each element whatever its width.
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self>;

    /// The elements whose bit is set, in order.
    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self>;
}

#[device]
impl Word for u32 {
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self> {
        tile.gather_bytes(offsets.reinterpret(), 0)
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.compress(keep)
    }
}

#[device]
impl Word for u16 {
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self> {
        tile.gather_bytes((offsets >> 1).reinterpret(), 0)
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.compress(keep)
    }
}

/// Every byte is exactly an `f16`.
#[device]
impl Word for u8 {
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self> {
        tile.cast::<f16>().gather_bytes((offsets >> 1).reinterpret(), 0).cast()
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        tile.cast::<f16>().compress(keep).cast()
    }
}

#[device]
impl Word for u64 {
    /// Gathers both halves of each element, by offsets that are each repeated.
    fn gather(tile: Tile<Self>, offsets: Tile<i32>) -> Tile<Self> {
        let lanes = iota(2 * offsets.len(), 2 * offsets.capacity());
        let elements = lanes >> 1;
        let halves = (offsets.gather(elements) + (lanes - elements * 2) * 2) * 2;
        tile.reinterpret::<u32>().gather_bytes(halves.reinterpret(), 0).reinterpret()
    }

    fn compress(tile: Tile<Self>, keep: Mask) -> Tile<Self> {
        Word::gather(tile, (tile.positions() * 4).compress(keep))
    }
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
