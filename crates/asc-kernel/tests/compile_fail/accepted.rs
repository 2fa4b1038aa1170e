//! Staged code raises no warning of its own.
#![deny(warnings)]

use asc_kernel::prelude::*;

#[kernel]
fn largest_array(#[shape(1)] out: Output<u32>, n: usize) {
    let mut table = [0; 1024];
    table[n] = 1;
    out[0] = table[table.len() - 1];
}

fn main() {
    assert!(largest_array().definition().build().errors.is_empty());
}
