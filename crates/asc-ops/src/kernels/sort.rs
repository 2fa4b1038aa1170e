//! The first launch of every sort.

use asc_kernel::prelude::*;

use super::keys::{Key, are_scores};
use super::order::Batch;
use super::runs::{Destination, Level, tile_len};
use super::words::divide;
use crate::MAX_AXIS;

#[device]
fn first_level<T: Element>(cols: usize, k: usize) -> Level {
    Level { cols, k, span: const { tile_len(size_of::<T>()) } }
}

/// Sorts each tile of each row and keeps its best `k`. Rows that fit a tile are sorted several at a time, and are then
/// finished; longer ones are left as runs for `merge_runs`.
#[kernel(
    sort_tiles_f16 = <f16>, sort_tiles_bf16 = <bf16>, sort_tiles_f32 = <f32>, sort_tiles_f64 = <f64>,
    sort_tiles_i16 = <i16>, sort_tiles_i32 = <i32>, sort_tiles_i64 = <i64>, sort_tiles_u8 = <u8>,
    snapshot(sort_tiles_f32),
    blocks = (rows * cols.div_ceil(first_level::<T>(cols, k).span)).min(core_count()),
    sample(rows = 480, cols = 1000, k = 1000, descending = false, wants_values = false),
)]
pub fn sort_tiles<T: Element + Key>(
    #[shape(rows, cols)] x: Input<T>,
    #[shape(rows, first_level::<T>(cols, k).intermediate_len())] low: Output<i32>,
    #[shape(rows, first_level::<T>(cols, k).high_len::<T>())] high: Output<i32>,
    #[shape(rows, first_level::<T>(cols, k).intermediate_len())] positions: Output<i32>,
    #[shape(rows, first_level::<T>(cols, k).row_len_if(wants_values))] values: Output<T::Bits>,
    #[shape(rows, first_level::<T>(cols, k).result_len())] indices: Output<i64>,
    rows: usize,
    cols: usize,
    k: usize,
    descending: bool,
    wants_values: bool,
) {
    require!(k >= 1 && k <= cols && cols <= MAX_AXIS);
    let level = first_level::<T>(cols, k);
    let tile = level.span;
    let destination = Destination { low, high, positions, values, indices, is_last: level.is_last() };
    // A batch is as large as fits, unless that would leave cores idle.
    let batch_rows = (tile / cols.next_multiple_of(32)).min(rows.div_ceil(block_count())).max(1);
    let tiles_per_row = cols.div_ceil(tile);
    let batch = Batch::new(batch_rows, cols, tile);
    let row_starts = Tile::<i32>::new(tile);
    let is_kept = Mask { bits: Tile::new(tile / 8), len: tile };
    if batch_rows > 1 {
        let (row, col) = divide(iota(batch_rows * cols, tile), cols);
        muls(row_starts, row, cols as i32, row.len());
        if k < cols {
            is_kept.bits.copy_from((col < k as i32).bits);
        }
    }

    for item in my_share(0..rows.div_ceil(batch_rows) * tiles_per_row) {
        let (first_row, run) = (item / tiles_per_row * batch_rows, item % tiles_per_row);
        let width = (cols - run * tile).min(tile);
        let source = x.slice(first_row * cols + run * tile, batch_rows.min(rows - first_row) * width);
        let elements = Tile::load(source, tile);
        let at = first_row * level.row_len() + level.start_of(run);
        let is_f32 = const { T::DTYPE.is_float() && size_of::<T>() == 4 };
        let mut order = if is_f32 && level.is_last() && are_scores(elements.reinterpret()) {
            // Adding zero makes both zeros the positive one.
            batch.order_of(elements.reinterpret::<f32>() * if descending { 1.0 } else { -1.0 } + 0.0, width)
        } else {
            let keys = T::keys(elements);
            if !descending {
                keys.reverse_order();
            }
            let order = batch.order(keys, width);
            destination.store_keys(at, keys, order.with_len(k.min(width)));
            order
        };
        let mut origins = order >> 2;
        if batch_rows == 1 {
            (order, origins) = (order.with_len(k.min(width)), origins.with_len(k.min(width)));
            adds(origins, origins, (run * tile) as i32, origins.len());
        } else {
            sub(origins, origins, row_starts, origins.len());
            if k < cols {
                (order, origins) = (order.compress_in_place(is_kept), origins.compress_in_place(is_kept));
            }
        }
        destination.store_positions(at, origins);
        if wants_values {
            destination.store_values(at, Tile::load(source.reinterpret(), tile), order);
        }
    }
}
