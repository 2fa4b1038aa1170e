//! Times kernels with and without the sanitizer on one thread, and prints the ratios as JSON.

use std::time::Instant;

use asc_kernel::prelude::*;
use asc_kernel::{Kernel, Reads, Writes};
use asc_runtime::Device;

/// Nearly all copying, so the checks have the least work to hide behind.
#[kernel(add_1k = <256>, add_8k = <2048>, add_32k = <8192>)]
fn add_one<const TILE: usize>(#[shape(n)] x: Input<f32>, #[shape(n)] y: Output<f32>, n: usize) {
    for span in my_share((0..n).chunks(TILE)).pipelined(2) {
        y[span].store(Tile::load(x[span], TILE) + 1.0);
    }
}

/// Many cheap instructions on each tile.
#[kernel(softmax_1k = <256>, softmax_8k = <2048>)]
fn softmax<const TILE: usize>(#[shape(n)] x: Input<f32>, #[shape(n)] y: Output<f32>, n: usize) {
    for span in my_share((0..n).chunks(TILE)) {
        let tile = Tile::load(x[span], TILE);
        let powers = (tile - tile.reduce_max()).exp();
        y[span].store(powers * (1.0 / powers.sum()));
    }
}

#[kernel(sort_1k = <256>, sort_8k = <2048>)]
fn sort<const TILE: usize>(#[shape(n)] x: Input<f32>, #[shape(n)] y: Output<f32>, n: usize) {
    let positions = iota(TILE, TILE);
    for span in my_share((0..n).chunks(TILE)) {
        y[span].store(sort_descending(Tile::load(x[span], TILE), positions).scores());
    }
}

type Unary = fn() -> Kernel<(Reads<f32>, Writes<f32>, usize)>;

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    let x: Vec<f32> = (0..1 << 22).map(|_| rng.f32()).collect();
    let mut y = vec![0.0; x.len()];
    let mut seconds = |kernel: Unary, sanitize: bool| {
        let (device, start) = (Device::simulator().threads(1).sanitize(sanitize), Instant::now());
        device.launch(kernel, (&x, &mut y, x.len())).expect("it runs");
        start.elapsed().as_secs_f64()
    };
    let kernels: [Unary; 7] = [add_1k, add_8k, add_32k, softmax_1k, softmax_8k, sort_1k, sort_8k];
    let ratios = kernels.map(|kernel| {
        let best = (0..15).fold([f64::INFINITY; 2], |best, _| {
            [true, false].map(|on| seconds(kernel, on).min(best[usize::from(!on)]))
        });
        (kernel().definition().name, best[0] / best[1])
    });
    println!("{}", ratios.into_iter().collect::<serde_json::Value>());
}
