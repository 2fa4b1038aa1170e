use asc_kernel::prelude::*;

#[kernel]
fn huge(#[shape(1)] out: Output<u32>, n: usize) {
    out[0] = [[0; 1000]; 1000][n][n];
}

fn main() {}
