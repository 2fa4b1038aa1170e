//! The kernels that the vendor has published times for, with its tiles, its strides and its bank conflicts.

use asc_kernel::prelude::*;

/// Adds by the vector unit, or one element at a time. The second source starts `GAP` elements after the first ends.
///
/// The vendor's double-buffered tiles of 16384 and 16256 reach into its own scratch area, so ours are a little shorter.
#[kernel(
    add_by_scalars = <4096, 0, 1, false>, add_small = <4096, 0, 1, true>, add_large = <16384, 0, 1, true>,
    add_buffered = <15616, 0, 2, true>, add_spread = <15360, 128, 2, true>,
)]
pub fn add_matrices<const TILE: usize, const GAP: usize, const DEPTH: usize, const BY_VECTORS: bool>(
    #[shape(rows, cols)] x: Input<f16>,
    #[shape(rows, cols)] y: Input<f16>,
    #[shape(rows, cols)] z: Output<f16>,
    rows: usize,
    cols: usize,
) {
    let share = my_share(0..rows).range();
    for span in (share.start * cols..share.end * cols).chunks(TILE).pipelined(DEPTH) {
        let sources = Tile::<f16>::new(2 * TILE + GAP);
        let (a, b) = (sources[..TILE].load_from(x[span]), sources[TILE + GAP..].load_from(y[span]));
        let sums = Tile::new(TILE).with_len(span.len);
        if BY_VECTORS {
            add(sums, a, b, span.len);
        } else {
            for lane in 0..span.len {
                sums[lane] = (a[lane] as f32 + b[lane] as f32) as f16;
            }
        }
        z[span].store(sums);
    }
}

/// Loads a part of a matrix, a tile of `height` by `width` at a time, with nothing between the copies.
#[device]
fn read_part(x: Input<f16>, pitch: usize, rows: Range<usize>, cols: Range<usize>, (height, width): (usize, usize)) {
    let tile = Tile::<f16>::new(65536);
    for top in rows.step_by(height) {
        for part in cols.chunks(width) {
            let (block_len, src_stride) = (2 * part.len, 2 * (pitch - part.len));
            let rows = DataCopyExtParams { block_count: height, block_len, src_stride, dst_stride: 0 };
            data_copy_pad_in(tile, x[top * pitch + part.start..], rows, DataCopyPadExtParams::none());
        }
    }
}

/// Each core reads its rows: each of `parts` stretches of columns `times` times.
#[kernel]
pub fn read_matrix(
    #[shape(rows, cols)] x: Input<f16>,
    rows: usize,
    cols: usize,
    height: usize,
    width: usize,
    parts: usize,
    times: usize,
) {
    for part in (0..cols).chunks(cols / parts) {
        for _ in 0..times {
            read_part(x, cols, my_share(0..rows).range(), part.start..part.end(), (height, width));
        }
    }
}

/// Each core reads all of the matrix, starting at its own share if `is_staggered`.
#[kernel]
pub fn read_everywhere(#[shape(rows, cols)] x: Input<f16>, rows: usize, cols: usize, is_staggered: bool) {
    let share = rows / block_count();
    for turn in 0..block_count() {
        let top = (turn + if is_staggered { block_index() } else { 0 }) % block_count() * share;
        read_part(x, cols, top..top + share, 0..cols, (128, 64));
    }
}

/// Rewrites a matrix as columns of 16, by tiles of 144 by 128 on 6 by 8 cores. A `pitch` of 144 puts all eight blocks
/// of a repeat in one bank group.
#[kernel]
pub fn relayout(#[shape(n, n)] x: Input<f16>, #[shape(n, n)] z: Output<f16>, n: usize, pitch: usize) {
    let (down, across, band) = (n.div_ceil(144), n / 128 / 8, block_index() / 8);
    let (first, count) = (band * (down / 6) + band.min(down % 6), down / 6 + (band < down % 6) as usize);
    for item in (0..count * across).pipelined(2) {
        let (top, left) = ((first + item / across) * 144, (block_index() % 8 * across + item % across) * 128);
        let (rows, columns, height) = (Tile::new(144 * 128), Tile::new(145 * 128), (n - top).min(144));
        let loaded = DataCopyParams { block_count: height, block_len: 8, src_gap: (n - 128) / 16, dst_gap: 0 };
        data_copy_rows_in(rows, x[top * n + left..], loaded);
        let strides =
            UnaryRepeatParams { dst_block_stride: pitch, dst_repeat_stride: 1, ..UnaryRepeatParams::contiguous() };
        copy(columns, rows, (128, height, strides));
        let stored = DataCopyParams { block_count: 8, block_len: height, src_gap: pitch - height, dst_gap: n - height };
        data_copy_rows_out(z[top * 16 + left * n..], columns, stored);
    }
}

/// The best `k` of the first 1024 of each row, two rows at a time, with a copy back after each merge and one at the end.
#[kernel(top_of_rows_f32 = <f32>, top_of_rows_f16 = <f16>)]
pub fn top_of_rows<T: Score>(
    #[shape(rows, 1280)] x: Input<T>,
    #[shape(rows, k)] values: Output<T>,
    #[shape(rows, k)] indices: Output<i32>,
    rows: usize,
    k: usize,
) {
    let positions = iota(1024, 1024).reinterpret();
    for pair in my_share(0..rows / 2).pipelined(2) {
        let (scores, block_len) = (Tile::<T>::new(2048), 1024 * size_of::<T>() / 32);
        data_copy_rows_in(
            scores,
            x.rows(2 * pair, 2),
            DataCopyParams { block_count: 2, block_len, src_gap: block_len / 4, dst_gap: 0 },
        );
        let (best, origins) = (Tile::<T>::new(2048).with_len(2 * k), Tile::<i32>::new(2048).with_len(2 * k));
        for row in 0..2 {
            let (runs, spare, kept) =
                (Records::<T>::new(1024), Records::<T>::new(1024), Records::<T>::new(1024).with_len(k));
            sort32(runs.raw(), scores.skip(1024 * row), positions, 32);
            for run in [32, 128, 512].unrolled() {
                spare.merge_runs(runs, run);
                data_copy_local(runs.raw(), spare.raw(), runs.raw().len());
            }
            data_copy_local(kept.raw(), runs.raw(), kept.raw().len());
            let pattern = if size_of::<T>() == 4 { 1 } else { 3 };
            gather_mask(best.skip(k * row), kept.raw(), pattern, true, kept.raw().len(), GatherMaskParams::once());
            gather_mask(origins.skip(k * row), kept.raw().reinterpret(), 2, true, 2 * k, GatherMaskParams::once());
        }
        values.rows(2 * pair, 2).store(best);
        indices.rows(2 * pair, 2).store(origins);
    }
}
