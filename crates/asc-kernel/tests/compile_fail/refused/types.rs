#![allow(unused)]

use asc_kernel::prelude::*;

#[device]
fn element_types(ints: Tile<i32>, longs: Tile<i64>, shorts: Tile<u16>, half: f16) {
    sort32(ints, ints, ints.reinterpret(), 1);
    add(longs, longs, longs, 8);
    exp(ints, ints, 8);
    bitwise_and(ints, ints, ints, 8);
    cast(longs, shorts, RoundMode::NONE, 8);
    half < half;
}

#[device]
fn values(x: Input<f32>, n: u32) {
    let host = String::new();
    x[0] = 1.0;
    for _ in n {}
    if n {}
}

#[device]
fn unmatched(n: u8) {
    match n {
        0..=254 => {}
    }
}

fn main() {}
