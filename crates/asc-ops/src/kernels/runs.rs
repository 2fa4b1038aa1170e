//! Sorted runs in global memory, which one launch leaves for the next.

use asc_kernel::prelude::*;

use super::keys::Keys;
use super::words::Word;

/// How many elements of this width are sorted at once in the Unified Buffer.
pub const fn tile_len(width: usize) -> usize {
    if width == 8 { 2048 } else { 4096 }
}

/// How the runs of a row lie after some launch. Each is the best `k` of `span` inputs.
#[device]
pub struct Level {
    pub cols: usize,
    pub k: usize,
    pub span: usize,
}

#[device]
impl Level {
    /// How long each run is, but for the last.
    pub fn run_len(self) -> usize {
        self.k.min(self.span)
    }

    /// Where a run starts in its row; for one past the last, where the row ends.
    pub fn start_of(self, run: usize) -> usize {
        (run * self.run_len()).min(self.row_len())
    }

    pub fn row_len(self) -> usize {
        self.cols / self.span * self.run_len() + self.k.min(self.cols % self.span)
    }

    /// After four runs have been merged into one.
    pub fn next(self) -> Self {
        Self { span: 4 * self.span, ..self }
    }

    /// Whether each row is one run, which is then the result.
    pub fn is_last(self) -> bool {
        self.span >= self.cols
    }

    /// The row length of a tensor that exists only under some condition.
    pub fn row_len_if(self, exists: bool) -> usize {
        self.row_len() * exists as usize
    }

    /// The row length of the keys and positions, which only a later launch needs.
    pub fn intermediate_len(self) -> usize {
        self.row_len_if(!self.is_last())
    }

    /// The row length of the keys' high halves, for elements of type `T`.
    pub fn high_len<T: Element>(self) -> usize {
        if size_of::<T>() == 8 { self.intermediate_len() } else { 0 }
    }

    /// The row length of the indices.
    pub fn result_len(self) -> usize {
        self.row_len_if(self.is_last())
    }
}

/// Where a launch puts its runs. The last writes `indices` where the others write keys and `positions`.
#[device]
pub struct Destination<W: Word> {
    pub low: Output<i32>,
    pub high: Output<i32>,
    pub positions: Output<i32>,
    pub values: Output<W>,
    pub indices: Output<i64>,
    pub is_last: bool,
}

#[device]
impl<W: Word> Destination<W> {
    /// Stores the keys in `order`, if a later launch needs them.
    pub fn store_keys(self, at: usize, keys: Keys, order: Tile<i32>) {
        if !self.is_last {
            let sorted = keys.gather(order);
            self.low.slice(at, order.len()).store(sorted.low);
            if keys.is_wide() {
                self.high.slice(at, order.len()).store(sorted.high);
            }
        }
    }

    /// Stores where each element came from in its row.
    pub fn store_positions(self, at: usize, positions: Tile<i32>) {
        if self.is_last {
            self.indices.slice(at, positions.len()).store(positions.cast());
        } else {
            self.positions.slice(at, positions.len()).store(positions);
        }
    }

    /// Stores `values` in `order`.
    pub fn store_values(self, at: usize, values: Tile<W>, order: Tile<i32>) {
        self.values.slice(at, order.len()).store(W::gather(values, order));
    }
}
