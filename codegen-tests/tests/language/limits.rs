//! Kernels that are large but within the limits, on which no pass may recurse too deeply or take exponential time.

use asc_kernel::prelude::*;
use asc_runtime::Device;

fn lines_of_cpp<Params>(kernel: asc_kernel::Kernel<Params>) -> usize {
    asc_codegen::emit_cpp(&asc_codegen::compile(kernel.definition().build()).unwrap()).lines().count()
}

#[test]
fn a_long_chain_of_dependent_values() {
    #[kernel(blocks = 1)]
    fn chain(#[shape(1)] out: Output<u64>, #[shape(8)] x: Input<u64>, mut n: usize) {
        for _ in (0..10_000).unrolled() {
            n = n * n + 1;
        }
        out[0] = Tile::load(x[n..n + 1], 4)[0];
    }
    assert!(lines_of_cpp(chain()) > 1000);
}

#[test]
fn many_early_exits() {
    #[kernel(blocks = 1)]
    fn exits(#[shape(1)] out: Output<u32>, n: u32) {
        let mut last = 0;
        for i in (0..2000).unrolled() {
            if i * i > n {
                break;
            }
            last = i;
        }
        out[0] = last;
    }
    assert!(lines_of_cpp(exits()) > 2000);
}

#[test]
fn a_view_that_is_chosen_again_and_again() {
    #[device]
    fn narrowed(tile: Tile<f32>, bits: u64, rounds: u32) -> Tile<f32> {
        if rounds == 0 {
            tile
        } else {
            narrowed(if bits & 1 == 1 { tile.skip(8) } else { tile }, bits >> 1, rounds - 1)
        }
    }
    #[kernel(blocks = 1)]
    fn choose(#[shape(1)] out: Output<u64>, bits: u64) {
        out[0] = (narrowed(Tile::filled(0.0, 512), bits, 60) + 1.0).cast::<i32>().sum() as u64;
    }
    let mut out = [0];
    Device::simulator().launch(choose, (&mut out, 0b1011)).unwrap();
    assert_eq!(out, [512 - 3 * 8]);
}

#[test]
fn deeply_nested_loops() {
    #[device]
    fn nested(tile: Tile<i32>, n: u32, depth: u32) {
        for _ in 0..n {
            if depth == 0 { adds(tile, tile, 1, 8) } else { nested(tile, n, depth - 1) }
        }
    }
    #[kernel(blocks = 1)]
    fn nest(#[shape(8)] out: Output<i32>, n: u32) {
        let tile = Tile::filled(0, 8);
        nested(tile, n, 50);
        out.store(tile);
    }
    let mut out = [0; 8];
    Device::simulator().launch(nest, (&mut out, 1)).unwrap();
    assert_eq!(out, [1; 8]);
}

#[test]
fn the_largest_array() {
    #[kernel(blocks = 1)]
    fn histogram(#[shape(1)] out: Output<u32>, n: usize) {
        let mut counts = [0; 1024];
        for i in 0..n {
            counts[i * i % 1024] += 1;
        }
        out[0] = counts[n];
    }
    let mut out = [0];
    Device::simulator().launch(histogram, (&mut out, 256)).unwrap();
    assert_eq!(out[0] as usize, (0..256).filter(|i| i * i % 1024 == 256).count());
    assert!(lines_of_cpp(histogram()) < 100);
}

/// Doubles its statements for each `x`, and makes them a kernel's body.
macro_rules! doubled {
    ($name:ident $n:ident [] $($statement:tt)*) => {
        #[kernel(blocks = 1)]
        fn $name(#[shape(1)] out: Output<u32>, $n: u32) {
            $($statement)*
            out[0] = $n;
        }
    };
    ($name:ident $n:ident [x $($more:tt)*] $($statement:tt)*) => {
        doubled!($name $n [$($more)*] $($statement)* $($statement)*);
    };
}

#[test]
fn two_thousand_variables() {
    doubled!(count n [x x x x x x x x x x] let mut n = n + 1; n += 1; let (n, _) = (n + 1, 0););
    let mut out = [0];
    Device::simulator().launch(count, (&mut out, 5)).unwrap();
    assert_eq!(out, [5 + 3 * 1024]);
}

#[test]
fn many_stores_in_flight_are_still_waited_for() {
    const STORES: usize = 2000;
    #[kernel(blocks = 1)]
    fn scatter(#[shape(STORES, 8)] y: Output<i32>, #[shape(8)] first: Output<i32>) {
        let ones = Tile::filled(1, 8);
        for row in (0..STORES).unrolled() {
            y.row(row).store(ones);
        }
        first.store(Tile::load(y.row(0), 8));
        ones.fill(2);
    }
    let (mut y, mut first) = (vec![0; 8 * STORES], [0; 8]);
    Device::simulator().launch(scatter, (&mut y, &mut first)).unwrap();
    assert!(y.iter().chain(&first).all(|&element| element == 1));
    assert!(lines_of_cpp(scatter()) < STORES + STORES / 10);
}

/// Doubles its numbers for each `x`, and looks each up by a `match` and by a chain of `else if`s.
macro_rules! table {
    ($name:ident [] $($number:expr),*) => {
        #[kernel(blocks = 1)]
        fn $name(#[shape(2)] out: Output<u32>, n: u32) {
            out[0] = match n { $(chosen if chosen == $number => 3 * $number,)* 1000 => return, _ => 1 };
            out[1] = $(if n == $number { 5 * $number } else)* { 2 };
        }
    };
    ($name:ident [x $($more:tt)*] $($number:expr),*) => {
        table!($name [$($more)*] $(2 * $number, 2 * $number + 1),*);
    };
}

#[test]
fn a_table_of_256_arms() {
    table!(look_up [x x x x x x x x] 0);
    for (n, expected) in [(0, [0, 0]), (77, [231, 385]), (255, [765, 1275]), (256, [1, 2])] {
        let mut out = [9; 2];
        Device::simulator().launch(look_up, (&mut out, n)).unwrap();
        assert_eq!(out, expected);
    }
}
