//! Kernels for Ascend NPUs. `snapshots/` holds the AscendC that each compiles to.

use asc_kernel::prelude::*;

const MAX_COLS: usize = 2048;

/// Writes the `k` largest scores of each row, largest first.
#[kernel(sample(rows = 480, cols = 1000, k = 100))]
pub fn top_scores(
    #[shape(rows, cols)] scores: Input<f32>,
    #[shape(rows, k)] best: Output<f32>,
    rows: usize,
    cols: usize,
    k: usize,
) {
    require!(k <= cols && cols <= MAX_COLS);
    let positions = iota(cols, MAX_COLS);
    for row in my_share(0..rows).pipelined(2) {
        let tile = Tile::load(scores.row(row), MAX_COLS);
        let sorted = sort_descending(tile, positions);
        best.row(row).store(sorted.with_len(k).scores());
    }
}
