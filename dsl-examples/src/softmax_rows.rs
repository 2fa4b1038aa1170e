use asc_kernel::prelude::*;

const MAX_COLS: usize = 4096;

/// The softmax of each row.
#[kernel(sample(rows = 200, cols = 1000))]
pub fn softmax_rows(
    #[shape(rows, cols)] scores: Input<f32>,
    #[shape(rows, cols)] weights: Output<f32>,
    rows: usize,
    cols: usize,
) {
    require!(cols <= MAX_COLS);
    for row in my_share(0..rows).pipelined(2) {
        let tile = Tile::load(scores.row(row), MAX_COLS);
        let largest = tile.reduce_max();
        let powers = (tile - largest).exp();
        let total = powers.sum();
        let normalised = powers * (1.0 / total);
        weights.row(row).store(normalised);
    }
}
