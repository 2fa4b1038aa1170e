use asc_kernel::prelude::*;

const TILE: usize = 4096;

/// `z = x + y`. Each tile is loaded, added and stored before the next is started.
#[kernel(sample(n = 1_000_000))]
pub fn vector_add(#[shape(n)] x: Input<f32>, #[shape(n)] y: Input<f32>, #[shape(n)] z: Output<f32>, n: usize) {
    for span in my_share((0..n).chunks(TILE)) {
        let a = Tile::load(x[span], TILE);
        let b = Tile::load(y[span], TILE);
        let sum = a + b;
        z[span].store(sum);
    }
}

/// `z = x + y`, double-buffered: one tile is loaded while another is added and a third is stored.
#[kernel(sample(n = 1_000_000))]
pub fn vector_add_pipelined(
    #[shape(n)] x: Input<f32>,
    #[shape(n)] y: Input<f32>,
    #[shape(n)] z: Output<f32>,
    n: usize,
) {
    for span in my_share((0..n).chunks(TILE)).pipelined(2) {
        let a = Tile::load(x[span], TILE);
        let b = Tile::load(y[span], TILE);
        let sum = a + b;
        z[span].store(sum);
    }
}
