//! Times kernels on one thread, and prints as JSON what the sanitizer and then the timing model multiply that by.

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

/// Nothing but single elements.
#[kernel]
fn scalar_1k(#[shape(n)] x: Input<f32>, #[shape(n)] y: Output<f32>, n: usize) {
    for span in my_share((0..n).chunks(256)) {
        let tile = Tile::load(x[span], 256);
        for lane in 0..span.len {
            tile[lane] += 1.0;
        }
        y[span].store(tile);
    }
}

type Unary = fn() -> Kernel<(Reads<f32>, Writes<f32>, usize)>;

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    let x: Vec<f32> = (0..1 << 22).map(|_| rng.f32()).collect();
    let mut y = vec![0.0; x.len()];
    let mut seconds = |kernel: Unary, variant: usize| {
        let device = Device::simulator().threads(1).sanitize(variant > 0);
        let (device, start) = (if variant == 2 { device.profile() } else { device }, Instant::now());
        device.launch(kernel, (&x, &mut y, x.len())).expect("it runs");
        start.elapsed().as_secs_f64()
    };
    let kernels: [Unary; 8] = [add_1k, add_8k, add_32k, softmax_1k, softmax_8k, sort_1k, sort_8k, scalar_1k];
    let ratios = kernels.map(|kernel| {
        let [bare, plain, profiled] = (0..15)
            .fold([f64::INFINITY; 3], |best, _| [0, 1, 2].map(|variant| seconds(kernel, variant).min(best[variant])));
        (kernel().definition().name, [plain / bare, profiled / plain])
    });
    println!("{}", ratios.into_iter().collect::<serde_json::Value>());
}
