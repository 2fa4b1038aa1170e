use asc_kernel::prelude::*;

const MAX_COLS: usize = 4096;

/// Writes, for each row of `scores`, the positions of its values from largest to smallest.
#[kernel(sample(rows = 50, cols = 1000), sample(rows = 100, cols = 2200))]
pub fn argsort_rows(
    #[shape(rows, cols)] scores: Input<f32>,
    #[shape(rows, cols)] order: Output<i64>,
    rows: usize,
    cols: usize,
) {
    require!(cols <= MAX_COLS);
    let positions = iota(cols, MAX_COLS);
    for row in my_share(0..rows) {
        let tile = Tile::load(scores.row(row), MAX_COLS);
        let sorted = sort_descending(tile, positions);
        order.row(row).store(sorted.payloads().cast::<i64>());
    }
}
