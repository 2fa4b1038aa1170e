//! Prefix sums.

use half::f16;

use super::{Tile, iota};
use crate::instructions::*;
use crate::{Sequence, VectorNumber, device};

/// Lanes of `f32` in a repeat.
const ROW: usize = 64;
/// How many lanes are gathered at a time, which bounds the scratch memory.
const PIECE: usize = 2048;
/// The lanes of a repeat that are in the upper half of a pair, of a four, and so on.
const UPPER_HALVES: [u64; 6] = [
    0xAAAA_AAAA_AAAA_AAAA,
    0xCCCC_CCCC_CCCC_CCCC,
    0xF0F0_F0F0_F0F0_F0F0,
    0xFF00_FF00_FF00_FF00,
    0xFFFF_0000_FFFF_0000,
    0xFFFF_FFFF_0000_0000,
];

#[device]
impl<T: VectorNumber> Tile<T> {
    /// Each lane plus all before it. Integers wrap, and floats are added as `f32`.
    ///
    /// As in a loop that adds them one by one, a sum never falls at a lane that is not negative, and stays the same at
    /// a zero. [`Self::sum`] adds in another order, so a sampler should take its total from the last lane of this.
    #[doc(alias = "CumSum")]
    pub fn prefix_sum(self) -> Self {
        if const { !T::DTYPE.is_float() } {
            return scan_integers(self);
        }
        let sums = Tile::<f32>::new(self.capacity().next_multiple_of(ROW)).with_fitting_len(self.len());
        if const { size_of::<T>() == 4 } {
            scan_floats(sums.copy_from(self.reinterpret()))
                .reinterpret()
                .slice(0, self.capacity())
                .with_fitting_len(self.len())
        } else {
            cast(sums, self.reinterpret::<f16>(), RoundMode::NONE, self.len());
            let (sums, narrow) = (scan_floats(sums), self.like::<f16>());
            cast(narrow, sums, RoundMode::RINT, self.len());
            narrow.reinterpret()
        }
    }
}

/// Works in place, on a tile of whole rows.
///
/// Rounding keeps the order of neighbours only if the same number is added to both, or if the later one is the earlier
/// plus its own part. So each step adds the last sum of one stretch to all of the next.
#[device]
fn scan_floats(sums: Tile<f32>) -> Tile<f32> {
    let (len, most) = (sums.len(), sums.capacity().min(PIECE));
    // For each lane of a piece, the byte at which its pair of stretches starts.
    let (starts, carries) = (iota(len.min(most), most), Tile::<f32>::new(most));
    muls(starts, starts, 4, starts.len());
    for (round, upper_halves) in UPPER_HALVES.enumerate() {
        let (stretch, upper) = (1usize << round, [upper_halves, 0]);
        if stretch >= len {
            break;
        }
        adds(starts, starts, -4 * stretch as i32, (upper, starts.len().div_ceil(ROW), UnaryRepeatParams::contiguous()));
        for piece in (0..len).chunks(PIECE) {
            let part = sums.tail(piece.start);
            gather(carries, part, starts.reinterpret(), 4 * (stretch - 1), piece.len);
            add(part, part, carries, (upper, piece.len.div_ceil(ROW), BinaryRepeatParams::contiguous()));
        }
    }
    if len > ROW {
        let mut carry = sums[ROW - 1];
        for row in (ROW..len).chunks(ROW) {
            let total = sums[row.end() - 1];
            adds(sums[row], sums[row], carry, row.len);
            carry += total;
        }
    }
    sums
}

/// Integers can be added in any order, which takes half as many gathers and no wait of the scalar unit.
#[device]
fn scan_integers<T: VectorNumber>(lanes: Tile<T>) -> Tile<T> {
    // Each round adds the sums to themselves at twice the distance. Zeros in front supply what shifts in.
    let (block, len) = (32 / size_of::<T>(), lanes.len());
    let padded = Tile::<T>::new(block + lanes.capacity());
    padded[..block].fill(0 as T);
    let sums = padded.skip(block).copy_from(lanes);
    let offsets = (lanes.positions() * size_of::<T>() as i32).reinterpret();
    let mut distance = 1;
    while distance < block.min(len) {
        let shifted = padded.gather_bytes(offsets, (block - distance) * size_of::<T>());
        add(sums, sums, shifted, len);
        distance *= 2;
    }
    // From a block on, a shift is only another view.
    while distance < len {
        let shifted = sums.with_len(len - distance).copied();
        add(sums.skip(distance), sums.skip(distance), shifted, shifted.len());
        distance *= 2;
    }
    sums
}
